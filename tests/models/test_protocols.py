"""All three protocols, with each request checked against the SDK's own types."""

from collections.abc import Iterator
from functools import cache

import pytest
from pydantic import TypeAdapter

from swarm_tui import UsageError
from tests.scripted import Fail, Raw, Say, call
from tests.support import write_files

MODELS = ["gpt-4o", "openai:gpt-5", "anthropic:claude-sonnet-4-6"]


@cache
def sdk_type(path):
    if path.endswith("messages"):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params
    elif path.endswith("responses"):
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsStreaming as Params,
        )
    else:
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsStreaming as Params,
        )
    return TypeAdapter(Params)


def drained(value):
    """Pydantic checks an iterable only as it is read, and drops keys that it does not know."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return [drained(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("model", MODELS)
async def test_parallel_calls_usage_and_cost(server, run, workspace, model):
    write_files(workspace, {"a": "first file", "b": "second file"})
    reads = Say("Reading.", [call("read", path="a"), call("read", path="b")], usage=(1000, 10, 0))
    reads.reasoning = "think" * (":" in model)
    server.plays(orchestrator=[reads, Say("Both read.", usage=(2000, 20, 900))])
    outcome = await run("go", model=model)
    usage = outcome.usage
    assert outcome.output == "Both read."
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens) == (3000, 30, 900)
    assert 0.001 < usage.cost_usd < 0.02
    assert "1\tfirst file\n1\tsecond file" in server.requests[1].text
    for seen in server.requests:
        assert drained(sdk_type(seen.path).validate_python(seen.body)) == seen.body


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", ["cut", "reset"])
async def test_half_a_reply_is_never_taken_for_a_whole_one(server, run, model, fault):
    server.plays(orchestrator=[Say("half of", then=fault), "all of it"])
    assert (await run("go", model=model)).output == "all of it"
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize("model", MODELS)
async def test_an_error_inside_the_stream_is_retried(server, run, model):
    server.plays(
        orchestrator=[Raw.of({"type": "error", "error": {"message": "Overloaded"}}), "fine"]
    )
    assert (await run("go", model=model)).output == "fine"


@pytest.mark.parametrize("model", MODELS)
async def test_a_call_cut_by_the_limit_is_not_run(server, run, model):
    server.plays(orchestrator=[Say(calls=[call("ls")], finish="length")])
    await run("go", model=model)
    assert "cut short" in server.requests[1].last


async def test_responses_gets_its_sealed_reasoning_back(server, run):
    server.plays(orchestrator=[Say(calls=[call("ls")], reasoning="think")])
    await run("go", model="openai:gpt-5")
    assert server.requests[1].messages[1]["encrypted_content"] == "sealed"
    assert server.requests[1].body["store"] is False


async def test_anthropic_gets_signed_thinking_back_until_it_calls_it_stale(server, run):
    stale = Fail(400, "Invalid `signature` in `thinking` block")
    server.plays(orchestrator=[Say(calls=[call("ls")], reasoning="think"), stale, "fine"])
    assert (await run("go", model="anthropic:x")).output == "fine"
    signed, plain = (seen.messages[1]["content"] for seen in server.requests[1:])
    assert signed[0] == {"type": "thinking", "thinking": "think", "signature": "signed"}
    assert plain == signed[1:]


async def test_anthropic_cache_marks_end_the_shared_part_and_the_conversation(server, swarm):
    await swarm("the goal", model="anthropic:x", members=1, rounds=1)
    body = server.requests[0].body
    goal, identity = body["messages"][0]["content"]
    assert "the goal" in goal["text"]
    assert all("cache_control" in block for block in (body["system"][0], goal, identity))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("own_key", ["", "own-key-12345"])
async def test_a_base_url_gets_its_own_key_and_never_a_providers(
    server, run, monkeypatch, model, own_key
):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "provider-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: provider-secret")
    monkeypatch.setenv("SWARM_TUI_API_KEY", own_key)
    await run("go", model=model)
    headers = server.requests[0].headers
    assert "provider-secret" not in str(headers)
    assert (
        headers.get("x-api-key", headers.get("authorization", "")).removeprefix("Bearer ")
        == own_key
    )


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_provider_gets_its_usual_key(server, run, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "provider-secret")
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
    await run("go", model=f"{provider}:x", settings={"base_url": None})
    assert "provider-secret" in str(server.requests[0].headers)


async def test_ollama_is_found_by_its_own_variable(server, run, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removesuffix("/v1"))
    server.plays(orchestrator=[Say("hi", usage=None)])
    await run("go", model="ollama:qwen3:8b", settings={"base_url": None})
    assert (server.requests[0].path, server.requests[0].body["model"]) == (
        "/v1/chat/completions",
        "qwen3:8b",
    )


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("antropic:x", "Did you mean anthropic"),
        ("gemini:x", "GEMINI_API_KEY"),
        ("local:no.gguf", "no model file"),
    ],
)
async def test_a_model_that_cannot_work_is_refused_at_once(run, model, advice):
    with pytest.raises(UsageError, match=advice):
        await run("go", model=model, settings={"base_url": None})
