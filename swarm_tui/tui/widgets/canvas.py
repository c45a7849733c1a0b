"""A widget that draws its own rows, and repaints only those that have changed."""

from dataclasses import dataclass

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from swarm_tui.tui.actions import Action
from swarm_tui.tui.drawing.look import DARK, LOOKS, Look, action_of
from swarm_tui.tui.drawing.rows import row


@dataclass
class ActionRequested(Message):
    """A widget posts this, and it bubbles up to the main screen."""

    action: Action


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.rows: list[Strip] = []
        self._fitted_height: int | None = None

    @property
    def look(self) -> Look:
        return LOOKS.get(self.app.theme, DARK)

    def draw(self, width: int, height: int) -> list[Strip]:
        return []

    def fit_height(self, height: int) -> None:
        """A layout pass is slow, so it is asked for only when the height really changes."""
        if height != self._fitted_height:
            self._fitted_height = self.styles.height = height
            self.display = height > 0

    def redraw(self) -> None:
        width, height = self.size
        if not (width and height):
            return
        rows = self.draw(width, height)[:height]
        if len(rows) < height:
            rows += [row([], width, self.look.style())] * (height - len(rows))
        old, self.rows = self.rows, rows
        if len(old) != height:
            self.refresh()
        elif changed := [y for y in range(height) if rows[y] is not old[y] and rows[y] != old[y]]:
            runs = [[changed[0], 0]]
            for y in changed:
                if y > sum(runs[-1]):
                    runs.append([y, 0])
                runs[-1][1] += 1
            self.refresh(*(Region(0, top, width, count) for top, count in runs))

    def on_click(self, event: events.Click) -> None:
        if action := action_of(event.style):
            event.stop()
            self.post_message(ActionRequested(action))

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def render_line(self, y: int) -> Strip:
        return self.render_lines(Region(0, y, self.size.width, 1))[0]

    def render_lines(self, crop: Region) -> list[Strip]:
        """The rows already have their colours and width, so Textual's styling pass is skipped."""
        rows = self.rows[crop.y : crop.bottom]
        rows += [Strip([])] * (crop.height - len(rows))
        if crop.x or any(strip.cell_length != crop.width for strip in rows):
            fill = self.look.style()
            rows = [strip.crop_extend(crop.x, crop.right, fill) for strip in rows]
        if self.app.no_color:
            for line_filter in self.app.get_line_filters():
                rows = [
                    strip.apply_filter(line_filter, self.background_colors[1]) for strip in rows
                ]
        return rows
