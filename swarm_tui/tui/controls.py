"""What each action does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from time import monotonic
from typing import assert_never

from swarm_tui.errors import UsageError
from swarm_tui.tui import actions
from swarm_tui.tui.actions import Action, Do
from swarm_tui.tui.drawing.numbered import comments_on_changes
from swarm_tui.tui.feeds.changes import ChangesFeed
from swarm_tui.tui.feeds.review import ReviewFeed
from swarm_tui.tui.view import SessionView
from swarm_tui.workspace.approvals import Answer

SECONDS_TO_NOTICE = 0.15
"""A key that repeats must not answer the request that follows the one it was meant for."""


@dataclass
class Controls:
    view: SessionView
    start: Callable[[str, str], None]
    """Runs a line. The second is what goes back into the prompt if that fails."""
    examples: list[str] = field(default_factory=list)
    _answered_at: float = 0

    def __post_init__(self) -> None:
        self._stage = self.view.stage
        self._session = self.view.session
        self._prompt = self.view.screen.prompt

    def perform(self, action: Action) -> None:
        stage, prompt = self._stage, self._prompt
        match action:
            case actions.Submit(line):
                self._submit(line)
            case actions.Run(line):
                self.run(line)
            case actions.Prefill(line):
                prompt.put_over_draft(line)
            case actions.AcceptSuggestion(index):
                prompt.accept(index)
            case actions.AnswerQuestion(answer):
                self._answer(answer)
            case actions.OpenMember(member):
                stage.open_member(member)
            case actions.Walk(step):
                self._walk(step)
            case actions.TurnPage(step):
                self._turn_page(step)
            case actions.Scroll(pages):
                stage.reading.scroll_pages(pages)
            case actions.Toggle(panel):
                self.view.set_panel(panel, None)
            case Do.APPLY_FILE:
                self._apply_file()
            case Do.BACK:
                self._back()
            case Do.BEGIN_COMMENT:
                self._begin_comment()
            case Do.BEGIN_FIND:
                self._begin_find()
            case Do.BEGIN_POST:
                prompt.put(f"/post {prompt.text}")
            case Do.CANCEL:
                self._cancel()
            case Do.CONTINUE_MEMBER:
                self.run(f"/continue {stage.selected}")
            case Do.OPEN_PALETTE:
                prompt.app.action_command_palette()
            case Do.QUIT:
                self.view.quit()
            case Do.REDRAW:
                pass  # A frame follows every action.
            case Do.SCROLL_TO_END:
                stage.reading.follow()
            case Do.SCROLL_TO_START:
                stage.reading.go_to_start()
            case Do.STOP_MEMBER:
                self._stop_member()
            case Do.SWITCH_SIDE:
                stage.switch_side()
            case Do.TOGGLE_FOLDS:
                stage.reading.toggle_folds()
            case _:
                assert_never(action)

    def run(self, line: str) -> None:
        self.start(line, "")

    def _submit(self, line: str) -> None:
        if line.strip():
            self.view.last_line = line
            self._stage.shrink_chat()
            if not line.startswith("/find"):
                self._stage.reading.find("")
                front = self._stage.front
                # A command about a review must not lose the reader's place in it.
                if not isinstance(front.feed, ReviewFeed):
                    front.top = (0, 0) if front.feed.starts_at_top else None
            self.start(line, line)
        elif self._stage.selected:
            self._stage.open_member(self._stage.selected)

    def _back(self) -> None:
        stage = self._stage
        if self._prompt.suggestions.options:
            self._prompt.suggestions.offer()
        elif stage.question_feed:
            stage.put_questions_away()
        elif stage.reading.is_searching or self._prompt.text.startswith("/find"):
            stage.reading.find("")
            if self._prompt.text.startswith("/find"):
                self._prompt.put("")
        elif stage.page_feed:
            stage.close_page()
        elif not self._session.stop_all():
            stage.deselect()

    def _cancel(self) -> None:
        if self._prompt.selected_text:
            self._prompt.app.copy_to_clipboard(self._prompt.selected_text)
        elif self._prompt.text:
            self._prompt.put_over_draft("")
        elif not self._session.stop_all():
            raise UsageError(
                f"Nothing is running. To leave, press {self._stage.keymap.keys('quit')[0]}."
            )

    def _walk(self, step: int) -> None:
        stage = self._stage
        if isinstance(stage.page_feed, ReviewFeed):
            stage.page.go_to(stage.page_feed.next_file(step))
            return
        ids = [agent.id for agent in stage.members()]
        if not ids:
            return
        at = ids.index(stage.selected) + step if stage.selected in ids else min(step, 0)
        (stage.open_member if stage.opened_member else stage.select)(ids[at % len(ids)])

    def _turn_page(self, step: int) -> None:
        stage = self._stage
        if isinstance(stage.page_feed, ReviewFeed):
            stage.page.go_to(stage.page_feed.turn(step))
            return
        members = stage.members_of_this_run() if stage.panes.display else stage.members()
        size = stage.panes.page_size if stage.panes.display else stage.cards.page_size
        at = next((n for n, agent in enumerate(members) if agent.id == stage.selected), 0)
        if members:
            stage.select(members[(at // size + step) % -(-len(members) // size) * size].id)

    def _apply_file(self) -> None:
        feed = self._stage.page_feed
        if not isinstance(feed, ChangesFeed):
            raise UsageError("No diff is open. Open one with /diff.")
        if feed.file_in_view is None:
            raise UsageError(
                f"Go to a file first, with {self._stage.keymap.keys('next-member')[0]}."
            )
        self.run(f"/apply {feed.file_in_view.reference}")

    def _begin_comment(self) -> None:
        """Each press moves on to the next changed line in view, and keeps what has been written."""
        if not isinstance(self._stage.page_feed, ReviewFeed):
            raise UsageError("No diff is open. Open one with /diff.")
        starts = comments_on_changes(self._stage.page.rows)
        if not starts:
            raise UsageError("No changed line is in view. Scroll to one.")
        text = self._prompt.text
        for start, following in pairwise([*starts, starts[0]]):
            if text.startswith(start):
                self._prompt.put(following + text.removeprefix(start))
                return
        self._prompt.put_over_draft(starts[0])

    def _stop_member(self) -> None:
        if self._stage.selected is None:
            raise UsageError(
                f"Select a member first, with {self._stage.keymap.keys('next-member')[0]}."
            )
        self._session.stop(self._stage.selected)

    def _answer(self, answer: Answer) -> None:
        feed, last, self._answered_at = self._stage.question_feed, self._answered_at, monotonic()
        if feed is None:
            self._stage.bring_questions_back()
        elif self._answered_at - last > SECONDS_TO_NOTICE:
            self._session.answer(feed.question.id, answer)

    def _begin_find(self) -> None:
        if not self._prompt.text.startswith("/find"):
            self._prompt.put_over_draft("/find ")
