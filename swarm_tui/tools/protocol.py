"""What a tool is, and what it is given when it runs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from inspect import cleandoc
from typing import Any, TypeVar, get_type_hints

import msgspec

from swarm_tui.errors import Refusal
from swarm_tui.messages import Image
from swarm_tui.models.protocol import ToolSpec
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import Root

MAX_OUTPUT_CHARS = 40_000


@dataclass(frozen=True)
class ToolContext:
    agent: str
    root: Root
    permit: Callable[[Action], Awaitable[None]]
    """Returns once the action may go ahead, and raises `Refusal` if it may not."""
    progress: Callable[[str], None]
    """Shows more output while the tool is still running."""
    seen: dict[str, str]
    """For each file that the agent has been shown, by its path from the root: a mark of its content then."""


@dataclass(frozen=True)
class ToolOutput:
    text: str
    """For the model."""
    diff: str = ""
    """For the screen."""
    is_error: bool = False
    made_progress: bool = False
    """The job moved on, as when a file changed. Reading is not progress."""
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[dict[str, Any], ToolContext], Awaitable[ToolOutput]]
    concurrent: bool = False
    """It changes nothing, so it may run beside its neighbours in one reply."""
    uses_files: bool = True
    """A tool that does not is given the workspace as its root, and no copy is made for it."""


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """A tool's arguments. The fields become the schema that the model sees."""


A = TypeVar("A", bound=Arguments)


def tool(
    name: str,
    run: Callable[[A, ToolContext], Awaitable[ToolOutput]],
    *,
    concurrent: bool = False,
    uses_files: bool = True,
) -> Tool:
    """Make a tool of a function. Its docstring and first parameter describe it to the model."""
    shape: type[A] = next(iter(get_type_hints(run).values()))
    parameters = _schema(shape)

    async def checked(arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        try:
            parsed = msgspec.convert(_tidied(arguments, parameters), shape, strict=False)
        except msgspec.ValidationError as error:
            expected = msgspec.json.encode(parameters).decode()
            raise Refusal(f"Wrong arguments for {name}: {error}. It takes {expected}") from None
        return await run(parsed, context)

    description = " ".join(cleandoc(run.__doc__ or "").split())
    return Tool(ToolSpec(name, description, parameters), checked, concurrent, uses_files)


def _tidied(value: Any, schema: dict[str, Any]) -> Any:
    """Models send null for what they mean to leave out, and some send a list as a JSON string."""
    if isinstance(value, str) and schema.get("type") in ("array", "object"):
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(value)
    if isinstance(value, list) and "items" in schema:
        return [_tidied(item, schema["items"]) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        given = ((name, part) for name, part in value.items() if part is not None)
        return {name: _tidied(part, schema["properties"].get(name, {})) for name, part in given}
    return value


@cache
def _schema(shape: type[Arguments]) -> dict[str, Any]:
    """Titles, defaults, unions and references are left out: they cost tokens, and some servers
    reject them.
    """
    (whole,), definitions = msgspec.json.schema_components([shape], ref_template="{name}")
    return _simplified(whole, definitions)


def _simplified(full: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    kinds = [kind for kind in full.get("anyOf", [{}]) if kind.get("type") != "null"]
    flat = next((kind for kind in kinds if kind.get("type") == "string"), kinds[0]) | full
    described = {"description": flat["description"]} if "description" in flat else {}
    # A class's docstring is for whoever reads the code, so only the field's own is kept.
    flat = definitions.get(flat.get("$ref", ""), flat)
    simple: dict[str, Any] = {"type": flat.get("type", "string")}
    if "enum" in flat:
        simple["enum"] = flat["enum"]
    if simple["type"] == "array":
        simple["items"] = _simplified(flat.get("items", {}), definitions)
    if "properties" in flat:
        fields = flat["properties"].items()
        simple["properties"] = {name: _simplified(field, definitions) for name, field in fields}
    if flat.get("required"):
        simple["required"] = flat["required"]
    return simple | described
