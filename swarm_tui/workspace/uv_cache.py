"""Which unpacked wheels in uv's cache a project can use. A whole cache is too large to mirror."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_NAME = r"[A-Za-z0-9][\w.-]*"
_REQUIREMENT = re.compile(rf"^Requires-Dist: ({_NAME})(?!.*\bextra ==)", re.MULTILINE)
# Build backends ask for these while they run.
_UNDECLARED = ("editables", "setuptools", "wheel")


def unused_wheels(cache: Path, projects: list[Path]) -> list[Path]:
    """Return the wheels that these projects' files do not name, nor any wheel that they do."""
    wheels = defaultdict(list)
    for record in cache.glob("archive-v*/*/*.dist-info"):
        wheels[_normal(record.name.partition("-")[0])].append(record)
    wanted = list(_UNDECLARED)
    for project in projects:
        for name in ("pyproject.toml", "uv.lock", "requirements.txt"):
            wanted += re.findall(_NAME, _text(project / name))
    while wanted:
        for record in wheels.pop(_normal(wanted.pop()), []):
            wanted += _REQUIREMENT.findall(_text(record / "METADATA"))
    return [record.parent for records in wheels.values() for record in records]


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _text(path: Path) -> str:
    with suppress(OSError):
        # A member could have left a pipe or a link to a device under such a name.
        if path.is_file():
            return path.read_text(errors="replace")
    return ""
