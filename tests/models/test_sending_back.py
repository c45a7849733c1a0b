"""The request after a tool call, which is where providers differ most."""

import pytest

from swarm_tui.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from tests.scripted import Fail, Raw, Say, call, delta

GO = UserMessage("go")
SEALED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALLED = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "ls", "arguments": "{}"}
SAID = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "status": "completed",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
}


def response(*items, status="completed"):
    return Raw.of({"type": f"response.{status}", "response": {"output": items}})


def round_of(*call_ids, extra=None):
    """A reply of some other model, and the results of its calls."""
    calls = tuple(ToolCall(call_id, "ls", "{}", extra) for call_id in call_ids)
    reply = AssistantMessage(tool_calls=calls, native={"model": "other"})
    return [reply, *(ToolResult(call_id, "found") for call_id in call_ids)]


async def test_responses_gets_every_item_back_in_order_with_its_id(server, run):
    items = [SEALED, SAID, SEALED | {"id": "rs_2"}, CALLED]
    server.plays(orchestrator=[response(*items)])
    await run("go", model="openai:gpt-5")
    first, second = server.requests
    assert second.messages[1:-1] == items
    assert first.body["prompt_cache_key"] == second.body["prompt_cache_key"]


async def test_reasoning_that_nothing_followed_is_not_sent_back(server, run):
    server.plays(orchestrator=[response(SEALED, status="incomplete")])
    await run("go", model="openai:gpt-5")
    assert "sealed" not in str(server.requests[1].messages)


async def test_open_reasoning_goes_back_too(server, run):
    content = [{"type": "reasoning_text", "text": "hm"}]
    thought = {"type": "reasoning", "id": "1", "summary": [], "content": content}
    server.plays(orchestrator=[response(thought | {"status": "completed"}, CALLED)])
    await run("go", model="openai:deepseek-v4-flash")
    assert server.requests[1].messages[1] == thought


@pytest.mark.parametrize(
    "stale",
    [
        Fail(400, "No.", fields={"code": "invalid_encrypted_content"}),
        Fail(404, "Item with id 'rs_1' not found."),
    ],
)
async def test_stale_reasoning_goes_with_its_ids_and_later_reasoning_stays(server, run, stale):
    later = [SEALED | {"id": "rs_2"}, CALLED | {"id": "fc_2", "call_id": "d"}]
    server.plays(orchestrator=[response(SEALED, SAID, CALLED), stale, response(*later)])
    assert (await run("go", model="openai:gpt-5")).ok
    last = server.requests[-1]
    assert [item["id"] for item in last.messages if "id" in item] == ["rs_2", "fc_2"]
    assert "Looking." in last.text


async def test_a_reply_from_an_older_journal_has_no_reasoning_without_its_message(ask):
    native = {"model": "gpt-5", "items": [SEALED], "phase": "final_answer"}
    seen = await ask("openai:gpt-5", GO, AssistantMessage("Hi.", native=native), GO)
    assert [(item["content"], item.get("phase")) for item in seen.messages[1:-1]] == [
        ("Hi.", "final_answer")
    ]


@pytest.mark.parametrize("model", ["openai:gpt-6.2-sol", "openrouter:openai/gpt-5.6-sol"])
async def test_members_share_a_cache_key_and_a_breakpoint_after_the_goal(server, swarm, model):
    await swarm("the goal", model=model, members=2, rounds=1)
    assert len({seen.body["prompt_cache_key"] for seen in server.requests}) == 1
    goal = next(sent for sent in server.requests[0].messages if sent["role"] == "user")["content"][
        0
    ]
    assert "the goal" in goal["text"]
    assert goal["prompt_cache_breakpoint"] == {"mode": "explicit"}


@pytest.mark.parametrize(
    "name", ["anthropic/claude-sonnet-4.6", "~anthropic/claude-sonnet-latest", "openrouter/auto"]
)
async def test_claude_behind_a_router_gets_four_cache_marks(ask, name):
    messages = [UserMessage("goal"), UserMessage("you"), *round_of("a", "b")]
    seen = await ask(f"openrouter:{name}", *messages, shared_messages=1)
    parts = [part for message in seen.messages for part in message["content"] or ()]
    marked = [part["text"] for part in parts if "cache_control" in part]
    assert marked == ["system", "goal", "you", "found"]


async def test_cache_marks_that_a_gateway_rejects_are_left_out(server, ask):
    server.plays(others=[Fail(400, "Unknown field cache_control")])
    assert (await ask("claude-x", GO)).messages[1] == {"role": "user", "content": "go"}


@pytest.mark.parametrize("model", ["deepseek-v4-pro", "an-alias"])
async def test_deepseek_gets_reasoning_content_on_every_reply(server, ask, model):
    def deepseek(seen):
        if all("reasoning_content" in m for m in seen.messages if m["role"] == "assistant"):
            return "fine"
        return Fail(400, "The `reasoning_content` in the thinking mode must be passed back.")

    server.script = deepseek
    own = AssistantMessage("Hi.", "hm", native={"model": model, "field": "reasoning_content"})
    seen = await ask(model, GO, own, GO, *round_of("a"))
    assert [m["reasoning_content"] for m in seen.messages if m["role"] == "assistant"] == ["hm", ""]
    assert len(server.requests) == (2 if model == "an-alias" else 1)


async def test_gemini_gets_a_stand_in_for_the_signature_of_another_models_call(ask):
    messages = [GO, *round_of("a", "b", extra={"google": {"thought_signature": "foreign"}})]
    calls = (await ask("gemini:gemini-3.8-flash", *messages)).messages[2]["tool_calls"]
    stand_in = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert [made.get("extra_content") for made in calls] == [stand_in, None]
    assert "extra_content" not in str((await ask("gpt-4o", *messages)).body)


async def test_mistrals_thinking_is_read_from_a_list_and_sent_back_in_one(server, run):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    parts = [thinking, {"type": "text", "text": "Looking."}]
    made = {"id": "abc123XYZ", "function": {"name": "ls", "arguments": "{}"}}
    server.plays(orchestrator=[Raw.of(delta(content=parts), delta("stop", tool_calls=[made]))])
    await run("go", model="magistral-medium-latest")
    reply = server.requests[1].messages[2]
    assert (reply["content"], reply["tool_calls"][0]["id"]) == (parts, "abc123XYZ")


async def test_mistral_gets_short_ids_and_no_user_straight_after_a_tool(ask):
    seen = await ask("mistral-large-latest", GO, *round_of("toolu_0123456789"), GO)
    _, _, reply, result, between, _ = seen.messages
    assert reply["tool_calls"][0]["id"] == result["tool_call_id"]
    assert (len(result["tool_call_id"]), between["role"]) == (9, "assistant")


async def test_reasoning_that_a_server_will_not_take_back_is_left_out(server, run):
    unsupported = Fail(400, "property 'reasoning_content' is unsupported")
    thoughtful = Say(calls=[call("ls")], reasoning="hm")
    server.plays(orchestrator=[thoughtful, unsupported, thoughtful])
    assert (await run("go")).ok
    assert "reasoning_content" not in str(server.requests[-1].messages)


@pytest.mark.parametrize("model", ["m", "anthropic:m"])
async def test_a_reply_with_nothing_said_is_not_sent_back(ask, model):
    blocks = [{"type": "thinking", "thinking": "hm", "signature": "s"}]
    seen = await ask(model, GO, AssistantMessage(native={"model": "m", "blocks": blocks}), GO)
    assert "assistant" not in [message["role"] for message in seen.messages]


async def test_anthropic_gets_each_call_id_once(ask):
    seen = await ask("anthropic:m", GO, *round_of("ls:0"), *round_of("ls:0"))
    blocks = [message["content"][0] for message in seen.messages[1:]]
    ids = [block.get("id") or block["tool_use_id"] for block in blocks]
    assert ids == ["ls_0", "ls_0", "ls_0--2", "ls_0--2"]


async def test_anthropic_streams_arguments_as_they_are_written_where_it_can(server, run):
    server.plays(orchestrator=[Fail(400, "tools.0.custom.eager_input_streaming: not permitted")])
    assert (await run("go", model="anthropic:m")).ok
    first, second = (seen.body["tools"] for seen in server.requests)
    assert all(tool["eager_input_streaming"] for tool in first)
    assert not any("eager_input_streaming" in tool for tool in second)


async def test_a_reply_that_is_whole_in_anthropics_first_event_is_read_and_sent_back(server, run):
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": "s"},
        {"type": "tool_use", "id": "t", "name": "ls", "input": {"path": "."}},
    ]
    usage = {"input_tokens": 70, "output_tokens": 9}
    whole = {"content": blocks, "stop_reason": "tool_use", "usage": usage}
    first = Raw.of({"type": "message_start", "message": whole}, {"type": "message_stop"})
    server.plays(orchestrator=[first, Say("done", usage=(1, 1))])
    outcome = await run("go", model="anthropic:m")
    assert server.requests[1].messages[1]["content"] == blocks
    assert (outcome.usage.input_tokens, outcome.usage.output_tokens) == (71, 10)


async def test_a_finished_item_counts_for_more_than_deltas_that_left_some_of_it_out(server, run):
    ending = {"type": "response.completed", "response": {"output": [SAID]}}
    server.plays(
        orchestrator=[Raw.of({"type": "response.output_text.delta", "delta": "Lo"}, ending)]
    )
    assert (await run("go", model="openai:gpt-5")).output == "Looking."
