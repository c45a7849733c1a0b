"""The images that the user names in a prompt, with `@` or by dragging a file into the terminal.

A name may lead anywhere on the machine, so this must never be given text that a model wrote.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from swarm_tui.errors import Refusal, UsageError
from swarm_tui.messages import Image
from swarm_tui.tools.images import load_image

MAX_IMAGES = 10
_CODE = re.compile(r"^(`{3,})[^`\n]*\n.*?(?:^\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_SUFFIX = r"\.(?:png|jpe?g|gif|webp)(?![\w/-]|\.\w)"
_HAS_SUFFIX = re.compile(_SUFFIX, re.IGNORECASE)
# A name may hold spaces, so it runs from each possible start to the next suffix of an image.
_MENTION = re.compile(
    rf"""(?<![^\s(])(?=(?P<mark>@['"]?|['"]?(?=/|~/|file://))(?P<name>[^\n]{{1,400}}?{_SUFFIX}))""",
    re.IGNORECASE,
)


def attached_images(text: str, workspace: Path) -> tuple[Image, ...]:
    """Raises `UsageError` if an image that is named with `@` cannot be attached."""
    mentions = list(_mentions(text, workspace))
    named = {path for path, is_marked in mentions if is_marked}
    if len(named) > MAX_IMAGES:
        raise UsageError(f"The prompt names {len(named)} images. Attach {MAX_IMAGES} at most.")
    paths = list(dict.fromkeys(path for path, _ in mentions))
    if len(paths) > MAX_IMAGES:
        # So many bare paths are a pasted listing, and were not dragged in.
        paths = [path for path in paths if path in named]
    images = []
    for path in paths:
        if path in named:
            images.append(_load(path))
        else:
            # A bare path may be the subject of a question such as "why is this file broken?"
            with suppress(UsageError):
                images.append(_load(path))
    return tuple(images)


def _mentions(text: str, workspace: Path) -> Iterator[tuple[Path, bool]]:
    """Yields each image's path, and whether it was marked with `@`."""
    prose_lines = filter(_HAS_SUFFIX.search, _CODE.sub(" ", text).split("\n"))
    for mention in _MENTION.finditer("\n".join(prose_lines)):
        mark, name = mention["mark"], mention["name"]
        is_marked = mark.startswith("@")
        # In "@src/page.py shows logo.png", the words after the mark are not one name.
        is_one_name = mark != "@" or not re.search(r"(?<!\\)\s", name)
        if path := _find(name, workspace):
            yield path, is_marked
        elif is_marked and is_one_name:
            raise UsageError(
                f"There is no image {name} to attach. Correct the name, or leave out the @."
            )


def _find(name: str, workspace: Path) -> Path | None:
    """Terminals write a dragged file as it is, escaped or quoted for a shell, or as a URL."""
    spellings = [name, re.sub(r"\\(.)", r"\1", name), name.replace("'\\''", "'")]
    if name.startswith("file://"):
        spellings = [unquote(name.removeprefix("file://").removeprefix("localhost"))]
    for spelling in spellings:
        # Unlike those of `Path`, these two never raise for a name that is odd or too long.
        path = workspace / os.path.expanduser(spelling)  # noqa: PTH111
        if os.path.isfile(path):  # noqa: PTH113
            return path
    return None


def _load(path: Path) -> Image:
    try:
        image, _ = load_image(path, path.name)
    except Refusal as error:
        raise UsageError(str(error)) from None
    except OSError as error:
        raise UsageError(f"{path} cannot be attached: {error.strerror}.") from None
    return image
