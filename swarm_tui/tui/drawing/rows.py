"""Fitting and wrapping styled text. All that is drawn passes here, where it is made printable."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from swarm_tui.text import printable

Span = tuple[str, Style]


def _clean(text: str) -> str:
    if text.isprintable():
        return text
    return printable(text).replace("\t", "    ").replace("\n", " ")


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(_clean(text)) for text, _ in spans)


def _segments(spans: Iterable[Span], width: int, fill: Style) -> list[Segment]:
    segments = []
    for text, style in spans:
        text = _clean(text)
        size = len(text) if text.isascii() else cell_len(text)
        if size > width:
            if width:
                segments.append(Segment(set_cell_size(text, width - 1) + "…", style))
            elif segments:
                last = segments[-1]
                segments[-1] = Segment(
                    set_cell_size(last.text, last.cell_length - 1) + "…", last.style
                )
            return segments
        if text:
            segments.append(Segment(text, style))
        width -= size
    return [*segments, Segment(" " * width, fill)] if width else segments


class Row(Strip):
    """A strip that is freed once it is out of use.

    Textual's own caches a reference to itself when it is painted whole, and then stays in memory
    until a full collection, which the app all but turns off.
    """

    __slots__ = ()

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        within = [cut for cut in cuts if cut <= self.cell_length]
        return [self] if within == [self.cell_length] else super().divide(within)


def row(spans: Iterable[Span], width: int, fill: Style, right: Sequence[Span] = ()) -> Strip:
    """One row, cut with an ellipsis or padded. `right` is set flush right, and cut last."""
    right_width = min(width, width_of(right)) if right else 0
    segments = _segments(spans, width - right_width, fill)
    return Row(segments + _segments(right, right_width, fill) if right else segments, width)


def wrap(spans: Iterable[Span], width: int, *, at_spaces: bool = True) -> list[list[Span]]:
    cleaned = [(_clean(text), style) for text, style in spans]
    plain = "".join(text for text, _ in cleaned)
    lines: list[list[Span]] = []
    index = offset = 0
    for start, end in _breaks(plain, max(2, width), at_spaces):
        lines.append([])
        while index < len(cleaned):
            text, style = cleaned[index]
            if piece := text[max(0, start - offset) : max(0, end - offset)]:
                lines[-1].append((piece, style))
            if offset + len(text) > end:
                break
            index, offset = index + 1, offset + len(text)
    return lines or [[]]


def _breaks(text: str, width: int, at_spaces: bool) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(text):
        ahead = text[start : start + 2 * width]
        end = start + (width if ahead.isascii() else max(1, len(chop_cells(ahead, width)[0])))
        space = text.rfind(" ", start + 1, end + 1) if at_spaces and end < len(text) else -1
        yield start, space if space > 0 else end
        start = space + 1 if space > 0 else end


def hanging(
    first: Sequence[Span],
    rest: Sequence[Span],
    spans: Iterable[Span],
    width: int,
    fill: Style,
    *,
    at_spaces: bool = True,
) -> list[Strip]:
    """Wrapped rows after a margin: `first` on the first, `rest` on the others."""
    lines = wrap(spans, width - max(width_of(first), width_of(rest)) - 1, at_spaces=at_spaces)
    return [row([*(rest if n else first), *line], width, fill) for n, line in enumerate(lines)]


def restyled(strip: Strip, start: int, end: int, style: Style) -> Strip:
    start, end = max(0, start), min(end, strip.cell_length)
    if start >= end:
        return strip
    middle = Strip(Segment.apply_style(strip.crop(start, end), post_style=style), end - start)
    return Strip.join([strip.crop(0, start), middle, strip.crop(end)])


def meter(fraction: float, width: int, filled: Style, empty: Style) -> list[Span]:
    cells = min(width, round(fraction * width))
    return [("━" * cells, filled), ("─" * (width - cells), empty)]
