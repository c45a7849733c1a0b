"""Reading an agent file's front matter, also where it is not quite YAML."""

import re
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_KEYS = (
    "name|description|tools|disallowedTools|model|lifetime|extends|colou?r|permissionMode|skills"
)
_KEY_LINE = re.compile(rf"^({_KEYS})[ \t]*:", re.IGNORECASE | re.MULTILINE)


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The fields, with lower-case keys, and the body. Raises `ValueError` with the cause."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        raise ValueError("it has no front matter between two --- lines")
    fields = _yaml(match[1])
    if not isinstance(fields, dict) or not any(_KEY_LINE.match(f"{key}:") for key in fields):
        fields = _field_by_field(match[1])
    return {str(key).lower(): value for key, value in fields.items()}, match[2].strip()


def _yaml(text: str) -> Any:
    try:
        # The base loader leaves every value a string, so that `name: no` is not False.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None


def _field_by_field(header: str) -> dict[str, Any]:
    """An unquoted description that holds `: ` breaks YAML, yet other tools accept it."""
    _, *pairs = _KEY_LINE.split(header)
    if header.strip() and not pairs:
        raise ValueError("its front matter has no name, description or tools")
    fields: dict[str, Any] = {}
    for key, raw in zip(pairs[::2], pairs[1::2], strict=True):
        if key.lower() == "description":
            fields[key] = raw.strip()
        else:
            value = re.split(r"\n(?=[^\s-])", raw)[0].replace("\t", " ")
            parsed = _yaml(f"value: {value}")
            fields[key] = parsed["value"] if isinstance(parsed, dict) else value.strip()
    return fields


def names_in(value: object) -> list[str]:
    """From `Read, Grep`, `read grep` or a list."""
    if isinstance(value, dict):
        value = [name for name, wanted in value.items() if str(wanted).lower() == "true"]
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return re.findall(r"[^\s,;()\[\]\"']+(?:\([^)]*\))?", text)
