"""Handing a long text to a model one part at a time."""

from swarm_tui.errors import Refusal


def page_of(text: str, offset: int, size: int) -> str:
    """Returns up to `size` characters from `offset`, with a note on how to get the next ones."""
    start = max(0, offset)
    if start and start >= len(text):
        raise Refusal(f"The text has only {len(text):,} characters. Use a lower offset.")
    end = start + size
    if end >= len(text):
        return text[start:]
    last_line_end = text.rfind("\n", start + size // 2, end)
    if last_line_end != -1:
        end = last_line_end + 1
    note = f"[Characters {start:,}-{end:,} of {len(text):,}. For more, use offset={end}.]"
    return f"{text[start:end]}\n{note}"
