"""Turning outside text and numbers into something safe and short to show."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_UNPRINTABLE = re.compile(f"{_ESCAPE_SEQUENCE}|{_CONTROL}")
_HIDDEN = re.compile(_CONTROL)

CHARS_PER_TOKEN = 4
KEY_MASK = "[key removed]"
SHORTEST_SECRET = 8
"""Shorter keys are placeholders such as `x`, and masking them would garble ordinary text."""
_PLACEHOLDERS = (
    "lm-studio",
    "lmstudio",
    "not-needed",
    "sk-no-key-required",
    "no-key-required",
    "placeholder",
    "anything",
)


def printable(text: str) -> str:
    """Drop whatever a terminal would obey: escape sequences, controls and bidi overrides."""
    return _UNPRINTABLE.sub("", text)


def revealed(text: str) -> str:
    """Spell controls out, for a command or diff that the user must see exactly to approve."""
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def escaped_json(line: str) -> str:
    """The same JSON, with the controls that it may leave raw written as escapes."""
    return _HIDDEN.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def secrets_among(keys: Iterable[str]) -> list[str]:
    """The API keys that are worth masking, longest first, since one may hold another."""
    real = (key for key in keys if len(key) >= SHORTEST_SECRET and key.lower() not in _PLACEHOLDERS)
    return sorted(real, key=len, reverse=True)


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, KEY_MASK)
    return text


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text[: limit * 4]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def some_of(items: Collection[str], limit: int = 8) -> str:
    """`a, b, c and 12 more`."""
    shown = ", ".join(islice(items, limit))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_number(number: float) -> str:
    """`950`, `4.5k`, `1.2M`."""
    if number < 1000:
        return f"{number:.0f}"
    scaled, unit = (number / 1e3, "k") if number < 999_950 else (number / 1e6, "M")
    return f"{scaled:.1f}".removesuffix(".0") + unit


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def short_duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def storable_name(name: str) -> str:
    """A file name as the journal has it: with `?` for each byte that is not UTF-8."""
    return name.encode(errors="replace").decode()
