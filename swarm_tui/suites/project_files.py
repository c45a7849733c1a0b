"""Reading the small files in which a project says how its tests are run."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

SMALL_FILE_BYTES = 256 * 1024
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_WORD = re.compile(r"[\w.:/-]+")
_RULE = re.compile(r"^([\w./ -]+)::?(?!=)(.*(?:\n(?:\t.*|#.*|(?=\n)))*)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(?:export +)?(\w+) *[:?+]*=(.*)", re.MULTILINE)


class Package(msgspec.Struct):
    scripts: dict[str, object] = {}
    packageManager: str = ""


def small_text(path: Path) -> str:
    """Return the file's text, or nothing if it is missing or large."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= SMALL_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def package_in(folder: Path) -> Package:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(small_text(folder / "package.json"), type=Package)
    return Package()


def makefile_in(folder: Path) -> str:
    return next(filter(None, (small_text(folder / name) for name in _MAKEFILES)), "")


def up_to_the_top(workspace: Path) -> list[Path]:
    """Return the workspace and the folders above it, as far as the top of its repository."""
    folders = [workspace, *workspace.parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: top + 1]


def follow(command: str, workspace: Path) -> tuple[str, list[Path]]:
    """Return the command with every script and make rule that it names, and the scripts' files."""
    texts = [command]
    files = []
    bodies: dict[str, str] = {}
    seen = set()
    for text in texts:
        words = [word for word in dict.fromkeys(_WORD.findall(text)) if word not in seen]
        seen.update(words)
        folders = [workspace, *(workspace / word for word in words)]
        if {"npm", "pnpm", "yarn"} & set(words):
            for folder in folders:
                bodies |= {name: str(body) for name, body in package_in(folder).scripts.items()}
        if {"make", "gmake"} & set(words):
            for folder in folders:
                bodies |= _make_bodies(makefile_in(folder))
        texts += [bodies.pop(name) for name in sorted(seen & bodies.keys())]
        for word in words:
            script = small_text(workspace / word)
            if script and (word.endswith(".sh") or re.match(r"#!.*sh\b", script)):
                files.append(workspace / word)
                texts.append(script)
    return "\n".join(texts), files


def _make_bodies(makefile: str) -> dict[str, str]:
    bodies: dict[str, str] = {}
    rules = _RULE.findall(makefile)
    for names, body in [*rules, *_ASSIGNMENT.findall(makefile)]:
        for name in names.split():
            bodies[name] = f"{bodies.get(name, '')}\n{body}"
    # A bare `make` runs the first rule, and exported variables reach every rule.
    first = next((names for names, _ in rules if not names.startswith(".")), "")
    exports = re.findall(r"^export .*", makefile, re.MULTILINE)
    return bodies | {"make": "\n".join([first, *exports])}
