"""The one transcript widget, for the chat, child sessions, panes, the board and diffs."""

import asyncio
from dataclasses import replace
from itertools import islice, takewhile
from textwrap import dedent

from rich.cells import cell_len
from textual import events
from textual.strip import Strip

from swarm_tui.tui.actions import Run
from swarm_tui.tui.drawing.blocks import Fold
from swarm_tui.tui.drawing.look import DARK, action_of
from swarm_tui.tui.drawing.numbered import coloured, lacks_colour
from swarm_tui.tui.drawing.rows import restyled, row
from swarm_tui.tui.drawing.viewport import Place, Viewport
from swarm_tui.tui.feeds.feed import Feed
from swarm_tui.tui.feeds.review import ReviewFeed
from swarm_tui.tui.widgets.canvas import Canvas

WHEEL_ROWS = 3
Point = tuple[Place, int]


class Transcript(Canvas):
    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.feed = Feed()
        self.is_focused = False
        """The scroll keys are for this one. Textual's own `has_focus` stays with the prompt."""
        self.top: Place | None = None
        """None follows the tail."""
        self._is_parked = False
        """The top was put at the start of something long, and not by the user."""
        self._parked_length = 0
        self._places: list[Place | None] = []
        self._viewport = Viewport([], 1, 1, DARK)
        self._selection: tuple[Point, Point] | None = None
        self._is_dragging = False
        self._hint_row: int | None = None
        self._query = ""
        self._match: Place | None = None
        self._is_colouring = False

    def show(self, feed: Feed) -> None:
        if feed is not self.feed:
            self.feed, self._selection, self._query, self._is_parked = feed, None, "", False
            self.top = (0, 0) if feed.starts_at_top else None
        self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        feed, look = self.feed, self.look
        feed.sync()
        if isinstance(feed, ReviewFeed):
            feed.fit(width)
        header = feed.header(width, look, is_focused=self.is_focused)[: max(1, height * 2 // 3)]
        footer = feed.footer(width, look)
        room = max(0, height - len(header) - len(footer))
        view = self._viewport = Viewport(feed.blocks, width, room, look)
        self._follow_reveal(view)
        shown = list(islice(view.onward(self.top or view.last_top()), room))
        if isinstance(feed, ReviewFeed) and shown:
            feed.at = shown[0][0][0]
            # Its header names the file at the top, which is known only now.
            header = feed.header(width, look, is_focused=self.is_focused)[: len(header)]
            self._colour(range(feed.at, shown[-1][0][0] + 1))
        self._places = [*[None] * len(header), *(place for place, _ in shown)]
        is_marked = self._selection or self._query
        body = [self._marked(*entry) if is_marked else entry[1] for entry in shown]
        self._hint_row = None
        if self.top and body and view.settled(self.top):
            hint = [(" ↓ more ", look.style(look.accent, look.raised))]
            self._hint_row = len(header) + len(body) - 1
            body[-1] = Strip.join(
                [body[-1].crop(0, width - 8), row(hint, min(8, width), look.style())]
            )
        gap = [row([], width, look.style())] * (room - len(body))
        return header + body + gap + footer

    def _colour(self, in_view: range) -> None:
        """Lexing is too slow for the event loop, so colours follow a moment after the text."""
        blocks = self.feed.blocks
        lacking = {index: blocks[index] for index in in_view if lacks_colour(blocks[index])}

        async def colour() -> None:
            for index, block in lacking.items():
                blocks[index] = await asyncio.to_thread(coloured, block)
            self._is_colouring = False
            self.redraw()

        if lacking and not self._is_colouring:
            self._is_colouring = True
            self.run_worker(colour())

    def _follow_reveal(self, view: Viewport) -> None:
        feed = self.feed
        if feed.reveal is not None and (self.top is None or self._is_parked):
            self.top, self._is_parked = (feed.reveal, 0), True
            self._parked_length = len(feed.blocks)
        feed.reveal = None
        if self._is_parked and len(feed.blocks) != self._parked_length:
            self.top, self._is_parked = None, False
        if self.top and not feed.starts_at_top:
            self.top = view.settled(self.top)

    def _marked(self, place: Place, strip: Strip) -> Strip:
        look = self.look
        if self._query:
            text, at = strip.text.lower(), -1
            found = look.style(
                look.background, look.warning if place == self._match else look.muted
            )
            while (at := text.find(self._query, at + 1)) >= 0:
                start = cell_len(text[:at])
                strip = restyled(strip, start, start + cell_len(self._query), found)
        if span := self._selected_span(place):
            strip = restyled(strip, *span, look.style(look.background, look.accent))
        return strip

    def scroll_rows(self, count: int) -> None:
        view, self._is_parked = self._viewport, False
        before, self.top = self.top, view.scrolled(self.top, count)
        if self.top is None and self.feed.starts_at_top:
            # A jump can leave the top beyond the last full page, and down must not go up.
            self.top = max(view.last_top(), before or (0, 0)) if count > 0 else view.last_top()
        self.redraw()

    def scroll_pages(self, count: int) -> None:
        self.scroll_rows(count * max(1, self._viewport.height - 1))

    def follow(self) -> None:
        self.top, self._is_parked = None, False
        self.redraw()

    def go_to_start(self) -> None:
        self.go_to(0)

    def go_to(self, block: int) -> None:
        self.top, self._is_parked, self._selection = (block, 0), False, None
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        # Once a file is applied, the next one's link may be under the second of two clicks.
        if event.chain > 1 and isinstance(action_of(event.style), Run):
            event.prevent_default()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(WHEEL_ROWS)

    def toggle_folds(self) -> None:
        feed = self.feed
        is_open = feed.are_folds_open = not feed.are_folds_open
        feed.blocks[:] = [
            replace(b, is_open=is_open) if isinstance(b, Fold) else b for b in feed.blocks
        ]
        self.redraw()

    def find(self, query: str) -> bool:
        """Go to the match before the current one, wrapping round. An empty query ends the search."""
        query, blocks = query.lower(), self.feed.blocks
        before = self._match if query == self._query and self._match else (len(blocks), 0)
        self._query, self._match = query, None
        if query:
            self._match = self._last_match(before) or self._last_match((len(blocks), 0))
        if self._match:
            view, self._is_parked = self._viewport, False
            self.top = view.back(self._match, view.height // 2)
        self.redraw()
        return self._match is not None

    @property
    def is_searching(self) -> bool:
        return bool(self._query)

    def _last_match(self, before: Place) -> Place | None:
        blocks = self.feed.blocks
        for index in range(min(before[0], len(blocks) - 1), -1, -1):
            if self._query in (block := blocks[index]).text.lower():
                if isinstance(block, Fold) and not block.is_open:
                    blocks[index] = replace(block, is_open=True)
                rows = enumerate(self._viewport.rows_at(index))
                # A match that a wrap or Markdown has split is shown by its block.
                lines = [line for line, strip in rows if self._query in strip.text.lower()] or [0]
                if earlier := [(index, line) for line in lines if (index, line) < before]:
                    return earlier[-1]
        return None

    def _point_at(self, event: events.MouseEvent) -> Point | None:
        places = self._places
        place = places[max(0, min(event.y, len(places) - 1))] if places else None
        return (place, max(0, event.x)) if place else None

    def _selected_span(self, place: Place) -> tuple[int, int] | None:
        if self._selection is None or self._selection[0] == self._selection[1]:
            return None
        (first, start), (last, end) = sorted(self._selection)
        if not first <= place <= last:
            return None
        return start if place == first else 0, end + 1 if place == last else self.size.width

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.y == self._hint_row and event.x >= self.size.width - 8:
            return self.scroll_pages(1) if self.feed.starts_at_top else self.follow()
        point = self._point_at(event) if event.y < len(self._places) else None
        self._selection, self._is_dragging = point and (point, point), point is not None
        if point:
            self.capture_mouse()
        return self.redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._is_dragging and self._selection:
            if not 0 <= event.y < self.size.height:
                self.scroll_rows(-1 if event.y < 0 else 1)
            self._selection = (self._selection[0], self._point_at(event) or self._selection[1])
            self.redraw()

    def on_mouse_up(self) -> None:
        self.release_mouse()
        was_dragging, self._is_dragging = self._is_dragging, False
        if not (was_dragging and self._selection):
            return
        start, end = sorted(self._selection)
        if start != end:
            self.app.copy_to_clipboard(self._selected_text(start[0], end[0]))
            return
        self._selection, (index, line) = None, start[0]
        blocks = self.feed.blocks
        if line == 0 and index < len(blocks) and isinstance(fold := blocks[index], Fold):
            self.top = next(filter(None, self._places))
            blocks[index] = replace(fold, is_open=not fold.is_open)
        self.redraw()

    def _selected_text(self, first: Place, last: Place) -> str:
        lines = []
        for place, strip in takewhile(lambda entry: entry[0] <= last, self._viewport.onward(first)):
            start, end = self._selected_span(place) or (0, 0)
            lines.append(" " * start + strip.crop(start, end).text.rstrip())
        return dedent("\n".join(lines)).strip()
