"""The screen as one session's commands and events see it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from time import monotonic

from swarm_tui import events as ev
from swarm_tui.commands.context import Panel, ShownFile
from swarm_tui.commands.listings import Listing
from swarm_tui.errors import UsageError
from swarm_tui.text import one_line, printable
from swarm_tui.tui import frames
from swarm_tui.tui.chooser import Chooser
from swarm_tui.tui.drawing import blocks
from swarm_tui.tui.feeds.attempts import AttemptsFeed
from swarm_tui.tui.feeds.changes import ChangesFeed
from swarm_tui.tui.feeds.files import changed_files
from swarm_tui.tui.feeds.pages import Page
from swarm_tui.tui.feeds.review import ReviewFeed
from swarm_tui.tui.hints import hints, placeholder
from swarm_tui.tui.screen import MainScreen
from swarm_tui.tui.stage import Stage
from swarm_tui.work.review import ShownCommit
from swarm_tui.work.selection import Selection

BELL_AFTER_SECONDS = 1


class SessionView:
    def __init__(
        self, screen: MainScreen, stage: Stage, switch: Callable[[str | None], Awaitable[None]]
    ) -> None:
        self.screen = screen
        self.stage = stage
        self.session = stage.session
        self.frames = frames.Frames(self._draw)
        self.last_line = ""
        self._switch = switch
        self._busy_since: float | None = None
        self._known_aside: set[str] = set()

    def on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.Streamed | ev.ToolProgressed):
            is_in_view = self.stage.shows_stream_of(event.agent)
            self.frames.request(frames.STREAM_IN_VIEW if is_in_view else frames.STREAM_ON_CARD)
            return
        if isinstance(event, ev.CheckProgressed):
            self.frames.request(frames.STREAM_IN_VIEW)
            return
        self.frames.request(frames.URGENT)
        self._busy_since = self._busy_since or (monotonic() if self.session.is_busy else None)
        if isinstance(event, ev.QuestionAsked) and len(self.session.questions) == 1:
            self._ring()
        elif isinstance(event, ev.SwarmEnded) and event.error and not self.screen.prompt.text:
            self.complain(
                event.error, self.last_line if self.last_line.startswith("/swarm") else ""
            )

    def _draw(self) -> None:
        screen, session, progress = self.screen, self.session, self.session.state.progress
        if not self.stage.is_attached:
            return
        if session.is_busy:
            self.frames.request(frames.CLOCK)
        elif self._busy_since:
            self._come_to_rest(monotonic() - self._busy_since)
        self.stage.chat_feed.is_at_rest = not session.is_busy
        self.stage.redraw()
        screen.message_line.progress = (progress.label, progress.fraction) if progress else None
        screen.message_line.alarm = session.storage_problem or ""
        screen.message_line.update()
        screen.footer.hints = list(
            hints(self.stage, is_prompt_covered=bool(screen.prompt.suggestions.options))
        )
        screen.footer.redraw()
        screen.header.redraw()
        if screen.prompt.placeholder != (wanted := placeholder(self.stage)):
            screen.prompt.placeholder = wanted

    def _come_to_rest(self, seconds: float) -> None:
        self._busy_since = None
        if seconds > BELL_AFTER_SECONDS:
            self._ring()
        self.mention_set_aside()

    def mention_set_aside(self) -> None:
        work = self.session.state.work
        aside = {attempt.id for attempt in work.outstanding()} - work.trunk.keys()
        if aside - self._known_aside:
            note = self.session.changes.note_on_set_aside()
            self.stage.chat.feed.add(blocks.plain(note, "warning", "± "), reveal=False)
        self._known_aside = aside

    def _ring(self) -> None:
        if self.session.settings.bell:
            self.screen.app.bell()

    def complain(self, problem: str, line: str = "") -> None:
        """The line goes back into the prompt, unless something new has been typed there."""
        if line and not self.screen.prompt.text:
            self.screen.prompt.put(line)
        self.screen.message_line.error = self.session.mask(problem)

    # What follows is the `View` of the slash commands.

    @property
    def opened_member(self) -> str | None:
        return self.stage.opened_member

    @property
    def shown_changes(self) -> Selection | None:
        feed = self.stage.page_feed
        return feed.selection if isinstance(feed, ChangesFeed) else None

    @property
    def shown_files(self) -> Sequence[ShownFile]:
        feed = self.stage.page_feed
        return feed.files if isinstance(feed, ReviewFeed) else ()

    def _print(self, shown: Sequence[blocks.Block]) -> None:
        if not self.opened_member:
            self.stage.close_page()
        self.stage.front.top = None
        (self.stage.page_feed or self.stage.chat.feed).add(shown)

    def say(self, text: str) -> None:
        self._print(blocks.plain(text, "muted", "· "))

    def show(self, *listings: Listing) -> None:
        self.stage.expand_chat()
        self._print([block for listing in listings for block in _listed(listing)][:-1])

    def show_page(self, title: str, *listings: Listing) -> None:
        shown = [block for listing in listings for block in _listed(listing)]
        self.stage.open_page(Page(title, shown))

    def close_page(self) -> None:
        self.stage.close_page()

    async def show_changes(self, commits: Sequence[ShownCommit], note: str) -> None:
        files = await asyncio.to_thread(changed_files, commits)
        await self._open_review(ChangesFeed(files, note, self.session.state.work))

    async def show_attempts(self, commits: Sequence[ShownCommit], first: str) -> None:
        feed = AttemptsFeed(await asyncio.to_thread(changed_files, commits))
        feed.fit(self.screen.size.width)
        feed.bring_into_view(first)
        await self._open_review(feed)

    async def _open_review(self, feed: ReviewFeed) -> None:
        await asyncio.to_thread(feed.colour_the_start)
        swarm = self.session.state.swarm
        is_cramped = self.stage.is_on("board") and self.stage.front.size.width < feed.wanted_width
        if is_cramped and swarm and swarm.ended:
            self.stage.set_panel("board", False)
        self.stage.open_page(feed)

    def go_to_file(self, file: ShownFile) -> None:
        feed = self.stage.page_feed
        if isinstance(feed, ReviewFeed):
            for found in (shown for shown in feed.files if shown is file):
                self.stage.page.go_to(feed.start_of(found))

    def note_in_review(self, text: str) -> None:
        if isinstance(self.stage.page_feed, ReviewFeed):
            self.stage.page_feed.notice = text

    def drop_applied(self, applied: Selection) -> None:
        feed = self.stage.page_feed
        if isinstance(feed, ChangesFeed):
            start = feed.drop(applied)
            if feed.files:
                return self.stage.page.go_to(start)
        return self.close_changes()

    def close_changes(self) -> None:
        if isinstance(self.stage.page_feed, ReviewFeed):
            self.stage.close_page()

    def open_member(self, member: str) -> None:
        self.stage.open_member(member)

    def select(self, member: str) -> None:
        self.stage.select(member)

    def set_panel(self, panel: Panel, is_on: bool | None) -> None:
        if is_on is None:
            is_on = not self.stage.is_on(panel)
        self.stage.set_panel(panel, is_on)
        if is_on and panel in ("split", "zoom") and not self.session.state.agents.members:
            self.say("Split panes are on. They appear once there are members.")

    def filter_board(self, member_or_kind: str | None) -> None:
        self.stage.filter_board(member_or_kind)

    def find(self, text: str) -> None:
        if not self.stage.reading.find(text) and text:
            raise UsageError(f"{text!r} is not in this transcript.")
        if text:
            self.screen.prompt.put(f"/find {text}")

    def copy_last(self) -> None:
        history = self.session.state.agents[self.opened_member or "orchestrator"].history
        for event in reversed(history):
            text = event.step.text if isinstance(event, ev.StepAdded) else ""
            if text := text or (event.message.text if isinstance(event, ev.Replied) else ""):
                self.screen.app.copy_to_clipboard(printable(text))
                return self.say(f"Copied: {one_line(text, 60)}")
        raise UsageError("There is no answer to copy yet.")

    def offer_link(self, url: str, text: str) -> None:
        self.screen.app.copy_to_clipboard(printable(url))
        self.say(f"{text}\n{url}")
        self.frames.now()

    def set_theme(self, name: str) -> None:
        self.screen.app.theme = f"swarm-{name}"

    def question_in_view(self) -> int | None:
        self.stage.bring_questions_back()
        return feed.question.id if (feed := self.stage.question_feed) else None

    def key_listing(self) -> Listing:
        return Listing("Keys", ("key", "does", "keymap name"), self.stage.keymap.rows())

    async def choose(
        self, title: str, options: Sequence[tuple[str, str]], detail: str = "", current: str = ""
    ) -> str | None:
        self.frames.now()
        return await self.screen.app.push_screen_wait(
            Chooser(title, options, detail, current, self.screen)
        )

    async def switch_session(self, resume: str | None) -> None:
        await self._switch(resume)

    def quit(self) -> None:
        self.screen.app.exit()


def _listed(listing: Listing) -> Iterator[blocks.Block]:
    yield blocks.Plain(listing.title, "accent", emphasis="bold")
    if listing.rows:
        yield from blocks.table(listing.header, listing.rows)
    for note in listing.notes:
        yield blocks.Plain(note, "muted" if listing.rows else "text")
    yield blocks.BLANK
