"""Describing a tool to the model where a docstring cannot: by argument, and for one occasion."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from swarm_tui.tools.protocol import Tool


def described(
    tool: Tool,
    description: str = "",
    arguments: Mapping[str, str | Mapping[str, object]] | None = None,
    *,
    unlisted: Collection[str] = (),
) -> Tool:
    """Return the tool with another description, or with more said of its arguments.

    Each of `arguments` is a description, or fields for that argument's schema. An `unlisted`
    argument is of no use here, so it is left out of the schema, though it is still accepted.
    """
    properties = dict(tool.spec.parameters["properties"])
    for name, more in (arguments or {}).items():
        fields = {"description": more} if isinstance(more, str) else more
        properties[name] = {**properties[name], **fields}
    for name in unlisted:
        del properties[name]
    spec = replace(
        tool.spec,
        description=description or tool.spec.description,
        parameters={**tool.spec.parameters, "properties": properties},
    )
    return replace(tool, spec=spec)
