import json

import pytest

from swarm_tui.messages import UserMessage
from swarm_tui.models.protocol import ToolSpec
from swarm_tui.models.schemas import plain_object
from tests.models.test_protocols import MODELS
from tests.scripted import Fail

GO = UserMessage("go")
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
BY_NAME = {"properties": {"kind": TEXT, "id": TEXT, "name": TEXT}, "required": ["kind", "name"]}
BY_ID = {"properties": {"kind": TEXT, "id": NUMBER}, "required": ["kind", "id"]}
UNION = {"anyOf": [BY_NAME, {"$ref": "#/$defs/ById"}], "$defs": {"ById": BY_ID}}


def sent_schemas(seen):
    tools = [tool.get("function", tool) for tool in seen.body["tools"]]
    return [tool.get("input_schema") or tool["parameters"] for tool in tools]


@pytest.mark.parametrize("model", MODELS)
async def test_a_union_at_the_root_is_sent_as_one_object(ask, model):
    (schema,) = sent_schemas(await ask(model, GO, tools=[ToolSpec("find", "Finds.", UNION)]))
    assert (schema["type"], schema["required"], "anyOf" in schema) == ("object", ["kind"], False)
    assert schema["properties"] == {"kind": TEXT, "id": {"anyOf": [TEXT, NUMBER]}, "name": TEXT}
    assert "anyOf" in schema["description"]


@pytest.mark.parametrize(
    ("given", "required"),
    [({}, []), ({"$ref": "#"}, []), ({"allOf": [BY_NAME, BY_ID]}, ["kind", "id", "name"])],
)
def test_any_root_becomes_an_object(given, required):
    schema = plain_object(given)
    assert (schema["type"], schema.get("required", [])) == ("object", required)
    assert list(schema["properties"]) == required


@pytest.mark.parametrize(
    "complaint",
    [
        "tools.1.custom.input_schema: JSON schema is invalid.",
        "Invalid schema for function 'Odd': array schema missing items.",
        "tools[0].function_declarations[1].parameters.properties[a].items: missing field.",
    ],
)
async def test_a_schema_that_a_provider_rejects_is_given_in_words(server, ask, complaint):
    odd = {"type": "object", "properties": {"a": {"type": "array"}}}
    server.plays(others=[Fail(400, complaint)])
    seen = await ask("m", GO, tools=[ToolSpec("find", "", BY_ID), ToolSpec("Odd", "", odd)])
    assert [list(schema["properties"]) for schema in sent_schemas(seen)] == [["kind", "id"], []]
    assert '"array"' in seen.body["tools"][1]["function"]["description"]


async def test_a_guided_model_fills_in_a_list_of_objects(server, ask):
    items = {"type": "array", "description": "Each step.", "items": {"type": "object", **BY_ID}}
    tool = ToolSpec("plan", "Plans.", {"properties": {"items": items}, "required": ["items"]})
    chosen = {"items": [{"kind": "a", "id": 1}]}
    server.plays(others=['{"tool": "plan"}', json.dumps(chosen)])
    seen = await ask("m", GO, tools=[tool], guided=True)
    assert seen.body["response_format"]["json_schema"]["schema"]["properties"] == {"items": items}
    assert "Each step." in seen.last
    assert json.loads(ask.reply.message.tool_calls[0].arguments) == chosen
