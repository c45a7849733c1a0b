"""What each key and click does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from swarm_tui.commands.context import Panel
from swarm_tui.errors import UsageError
from swarm_tui.tui.feeds.board import FILTERS
from swarm_tui.tui.feeds.pages import ChangesFeed
from swarm_tui.tui.view import SessionView
from swarm_tui.workspace.approvals import Answer

_ANSWERS: dict[str, Answer] = {
    "allow-once": "once",
    "allow-member": "member",
    "allow-run": "run",
    "deny": "no",
}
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

    def submit(self, line: str) -> None:
        if line.strip():
            self.view.last_line = line
            self._stage.shrink_chat()
            if not line.startswith("/find"):
                self._stage.reading.find("")
                self._stage.front.top = None if not self._stage.front.feed.starts_at_top else (0, 0)
            self.start(line, line)
        elif self._stage.selected:
            self._stage.open_member(self._stage.selected)

    def run(self, line: str) -> None:
        self.start(line, "")

    def complain(self, problem: str) -> None:
        self.view.complain(problem)

    def redraw(self) -> None:
        """A frame follows every control, so this has nothing more to do."""

    def back(self) -> None:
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

    def cancel(self) -> None:
        if self._prompt.selected_text:
            self._prompt.app.copy_to_clipboard(self._prompt.selected_text)
        elif self._prompt.text:
            self._prompt.put_over_draft("")
        elif not self._session.stop_all():
            raise UsageError(
                f"Nothing is running. To leave, press {self._stage.keymap.keys('quit')[0]}."
            )

    def quit(self) -> None:
        self.view.quit()

    def walk(self, step: int) -> None:
        stage = self._stage
        ids = [agent.id for agent in stage.members()]
        if not ids:
            return
        at = ids.index(stage.selected) + step if stage.selected in ids else min(step, 0)
        (stage.open_member if stage.opened_member else stage.select)(ids[at % len(ids)])

    def turn_page(self, step: int) -> None:
        stage = self._stage
        members = stage.members_of_this_run() if stage.panes.display else stage.members()
        size = stage.panes.page_size if stage.panes.display else stage.cards.page_size
        at = next((n for n, agent in enumerate(members) if agent.id == stage.selected), 0)
        if members:
            stage.select(members[(at // size + step) % -(-len(members) // size) * size].id)

    def open_number(self, number: int) -> None:
        self._stage.open_member(self._session.state.agents.members[number - 1].id)

    def stop_member(self) -> None:
        if self._stage.selected is None:
            raise UsageError(
                f"Select a member first, with {self._stage.keymap.keys('next-member')[0]}."
            )
        self._session.stop(self._stage.selected)

    def continue_member(self) -> None:
        self.run(f"/continue {self._stage.selected}")

    def toggle(self, panel: Panel) -> None:
        self.view.set_panel(panel, None)

    def answer(self, choice: str) -> None:
        feed, last, self._answered_at = self._stage.question_feed, self._answered_at, monotonic()
        if feed is None:
            self._stage.bring_questions_back()
        elif self._answered_at - last > SECONDS_TO_NOTICE:
            self._session.runtime.approvals.answer(feed.question.id, _ANSWERS[choice])

    def review(self, verb: str, number: int) -> None:
        if isinstance(feed := self._stage.page_feed, ChangesFeed):
            line = f"/{verb} {feed.names[number]}"
            # A stray click must not throw work away, so that one is only made ready.
            (self._prompt.put_over_draft if verb == "discard" else self.run)(line)

    def filter_kind(self, number: int) -> None:
        self.run(f"/board {FILTERS[number]}")

    def scroll(self, pages: int) -> None:
        self._stage.reading.scroll_pages(pages)

    def scroll_to_start(self) -> None:
        self._stage.reading.go_to_start()

    def scroll_to_end(self) -> None:
        self._stage.reading.follow()

    def switch_side(self) -> None:
        self._stage.switch_side()

    def toggle_folds(self) -> None:
        self._stage.reading.toggle_folds()

    def accept(self, index: int) -> None:
        self._prompt.accept(index)

    def use_example(self, number: int) -> None:
        self._prompt.put_over_draft(self.examples[number])

    def begin_post(self) -> None:
        self._prompt.put(f"/post {self._prompt.text}")

    def begin_find(self) -> None:
        if not self._prompt.text.startswith("/find"):
            self._prompt.put_over_draft("/find ")

    def open_palette(self) -> None:
        self._prompt.app.action_command_palette()
