"""Tools' schemas, in the shapes that providers take.

An MCP server may offer any JSON schema, and a provider rejects a whole request for one tool.
"""

from collections.abc import Mapping
from typing import Any

from swarm_tui import wire_json

Schema = Mapping[str, Any]
_NOT_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const")
_DEEPEST = 4
"""How far references and unions at the root are followed. One may lead back to itself."""


def plain_object(schema: Schema) -> Schema:
    """Returns the schema as one object with properties, which is all that providers take as a root.

    A union becomes an object with the fields of all its branches. Its description gives the rule.
    """
    plain = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_ROOT}
    if len(plain) == len(schema):
        return {**plain, "type": "object", "properties": schema.get("properties") or {}}
    fields, required = _fields(schema, schema, _DEEPEST)
    rule = {key: schema[key] for key in _NOT_AT_THE_ROOT if key in schema}
    properties = {
        name: kinds[0] if len(kinds) == 1 else {"anyOf": kinds} for name, kinds in fields.items()
    }
    # It would forbid nothing that it did before, or too much.
    plain.pop("additionalProperties", None)
    return plain | {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name in required],
        "description": f"{schema.get('description', '')} {in_words(rule)}".strip(),
    }


def in_words(schema: Schema) -> str:
    """Returns a sentence that tells the model of a schema which cannot be sent as one."""
    return f"The arguments must fit this JSON schema: {wire_json.encode(schema).decode()}"


def _fields(schema: Any, root: Schema, depth: int) -> tuple[dict[str, list[Any]], set[str]]:
    """Returns each field with the schemas that it may have, and the fields that are always there."""
    if not isinstance(schema, Mapping) or not depth:
        return {}, set()
    fields = {name: [kind] for name, kind in (schema.get("properties") or {}).items()}
    required = set(schema.get("required") or ())
    parts = [*schema.get("allOf", ()), _referred_to(schema.get("$ref"), root)]
    # Each group is a choice among branches, and all groups must hold.
    groups = [schema.get("anyOf", ()), schema.get("oneOf", ()), *([part] for part in parts)]
    for group in filter(None, groups):
        branches = [_fields(branch, root, depth - 1) for branch in group]
        required |= set.intersection(*(needed for _, needed in branches))
        for branch_fields, _ in branches:
            for name, kinds in branch_fields.items():
                known = fields.setdefault(name, [])
                known += [kind for kind in kinds if kind not in known]
    return fields, required


def _referred_to(reference: str | None, root: Schema) -> Any:
    if not reference:
        return None
    found: Any = root
    for step in reference.split("/")[1:]:
        found = found.get(step) if isinstance(found, Mapping) else None
    return found
