"""Reading a JSON object as people write it: with comments and trailing commas."""

import json
import re
from pathlib import Path
from typing import Any

from swarm_tui.errors import UsageError
from swarm_tui.files import read_user_file
from swarm_tui.markdown import unfenced

# A JSON5 reader is no substitute: it takes the `\d` in a command for `d`, without a word.
_STRING = r'("(?:\\.|[^"\\\n])*"?)'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|(\Z))")
_STRING_OR_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")


def read_json_object(path: Path, example: str) -> dict[str, Any]:
    """Returns what the file holds. One that is missing or empty holds nothing."""
    if not path.exists():
        return {}
    try:
        values = parse_json(read_user_file(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold a JSON object, such as {example}.")
    return values


def parse_json(text: str) -> object:
    """Returns what the text holds, or raises `ValueError`. Blank text is an empty object."""
    text = _STRING_OR_COMMENT.sub(_blank_if_comment, unfenced(text))
    text = _STRING_OR_TRAILING_COMMA.sub(r"\1", text)
    return json.loads(text) if text.strip() else {}


def _blank_if_comment(match: re.Match[str]) -> str:
    """A comment leaves its room behind, so that an error names the right line and column."""
    string, end_of_file = match.groups()
    if end_of_file is not None:
        raise ValueError("a comment that starts with /* has no */")
    return string or re.sub(r"[^\n]", " ", match[0])


def plain_key(name: str) -> str:
    """Returns the spelling that `maxTeamSize`, `max_team_size` and `MaxTeamSize` share."""
    return re.sub(r"[\s_-]", "", name).lower()
