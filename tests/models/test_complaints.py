"""What providers say when they give no reply, and what is done about it."""

import json

import pytest

from swarm_tui.models.faults import status_error, stream_error
from tests.scripted import Fail, Raw, Say, delta

TOO_LARGE = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 41000."
IN_FLIGHT = {"metadata": {"reason": "in_flight_budget_exhausted"}}


def judged(status, message, **fields):
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return status_error(status, body, {}, server="s", key_variable="K")


@pytest.mark.parametrize(
    ("fault", "status", "message", "fields"),
    [
        ("fatal", 400, "You have reached your specified API usage limits.", {}),
        ("fatal", 429, "No.", {"details": {"error_code": "enforced_spend_limit_reached"}}),
        ("fatal", 429, "No.", {"code": "project_spend_limit_exceeded"}),
        ("fatal", 429, "Rate limit exceeded: free-models-per-day", {}),
        ("fatal", 400, "Budget has been exceeded!", {}),
        ("fatal", 402, "Add credits.", {}),
        ("fatal", 400, "There is no such thing.", {"code": "model_not_found"}),
        ("fatal", 400, "a/b is not a valid model ID", {}),
        ("fatal", 404, "No endpoints found matching your data policy", {}),
        ("fatal", 403, "Ended for violating our usage policies.", {"code": "access_terminated"}),
        ("rate-limit", 402, "Later.", IN_FLIGHT),
        ("rate-limit", 429, "You exceeded your current quota. Check your billing details.", {}),
        ("rate-limit", 429, "Too many tokens, please wait.", {}),
        ("overflow", 429, TOO_LARGE, {"code": "rate_limit_exceeded"}),
        ("overflow", 400, "This model's maximum prompt length is 131072", {}),
        ("overflow", 400, "Please reduce the length of the messages or completion.", {}),
        ("overflow", 400, "Your request exceeded model token limit: 262144", {}),
        ("overflow", 400, "prompt token count of 9 exceeds the limit of 8", {}),
        ("overflow", 400, "Provider returned error", {"metadata": {"raw": "prompt is too long"}}),
        ("refused", 400, "No.", {"code": "cyber_policy"}),
        ("refused", 400, "Your prompt was flagged.", {"code": "invalid_prompt"}),
        ("refused", 400, "No.", {"code": "content_filter"}),
        ("refused", 403, "m requires moderation. Your input was flagged.", {}),
        ("transient", 400, "Bad call.", {"code": "tool_use_failed"}),
        ("transient", 503, "No.", {"code": "content_filter_error"}),
        (
            "rejected",
            422,
            "Bad field.",
            {"input": "grep insufficient_quota, or the context length"},
        ),
    ],
)
def test_the_words_decide_on_a_page_and_in_a_stream(fault, status, message, fields):
    assert judged(status, message, **fields).fault == fault
    assert stream_error({"message": message, "status_code": status, **fields}).fault == fault


@pytest.mark.parametrize(
    ("message", "fields", "seconds"),
    [
        ("Please try again in 2.5s. Visit us.", {}, 2.5),
        ("Please try again in 250ms.", {}, 0.25),
        ("Please try again in 1m12.5s. Need more?", {}, 72.5),
        ("Please retry after 20 seconds.", {}, 20),
        ("Try again in 2 minutes", {}, 120),
        ("Later.", {"metadata": {"headers": {"Retry-After": "120"}}}, 120),
        ("Please try again in a while.", {}, None),
    ],
)
def test_a_wait_is_read_from_the_words(message, fields, seconds):
    assert judged(429, message, **fields).retry_after == seconds
    in_stream = stream_error({"message": message, "code": "rate_limit_exceeded", **fields})
    assert (in_stream.fault, in_stream.retry_after) == ("rate-limit", seconds)


def test_a_routers_error_names_the_providers_own_cause():
    raw = json.dumps({"error": {"message": "the real cause"}})
    assert "error: the real cause." in str(judged(400, "Provider error", metadata={"raw": raw}))


async def test_credit_that_open_requests_hold_is_waited_for(server, swarm):
    server.plays(member_1=[Fail(402, "Later.", {"Retry-After": "0"}, IN_FLIGHT)])
    outcome = await swarm("go", members=2, rounds=1)
    assert outcome.ok
    assert len(server.of("member-1")) == 2


async def test_a_request_over_a_minutes_allowance_is_made_smaller(server, run):
    server.script = lambda seen: Fail(429, TOO_LARGE) if len(seen.last) > 8000 else "fine"
    assert (await run("word " * 2000)).output == "fine"
    assert len(server.requests) == 2


async def test_an_overflow_that_no_cut_can_help_is_sent_once(server, run):
    server.script = lambda seen: Fail(429, TOO_LARGE)
    assert "Limit 30000" in (await run("go")).error
    assert len(server.requests) == 1


async def test_a_reply_limit_over_a_minutes_allowance_is_dropped(server, run):
    server.script = lambda seen: Fail(429, TOO_LARGE) if "max_tokens" in seen.body else "fine"
    outcome = await run("go", model="gpt-4o", settings={"budget": {"usd": 1}})
    assert (outcome.output, server.requests[0].body["max_tokens"]) == ("fine", 32_000)


async def test_an_error_in_the_place_of_a_stream_is_read(server, run):
    server.plays(orchestrator=[Raw(b'\n {"error": {"code": 502, "message": "down"}}'), "fine"])
    assert (await run("go")).output == "fine"


def ending(kind, **response):
    usage = {"input_tokens": 700, "output_tokens": 5}
    return {"type": f"response.{kind}", "response": {"usage": usage, **response}}


CHAT_USAGE = {"usage": {"prompt_tokens": 700, "completion_tokens": 5}}
BLOCK = {"code": "bio_policy", "message": "Because."}
REFUSALS = {
    "stop reason": (
        "anthropic:claude-sonnet-4-6",
        {"type": "message_start", "message": {"usage": {"input_tokens": 700}}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "refusal", "stop_details": {"explanation": "Because."}},
            "usage": {"output_tokens": 5},
        },
    ),
    "refusal part": (
        "openai:gpt-5",
        {"type": "response.refusal.delta", "delta": "Because."},
        ending("completed"),
    ),
    "filtered response": (
        "openai:gpt-5",
        ending("incomplete", incomplete_details={"reason": "content_filter"}),
    ),
    "policy block": ("openai:gpt-5", {"type": "error", **BLOCK}, ending("failed", error=BLOCK)),
    "refusal field": ("gpt-4o", delta(refusal="Because."), delta("stop"), CHAT_USAGE),
    "filtered chat": ("gpt-4o", delta("content_filter: SAFETY", content="Half"), CHAT_USAGE),
}


@pytest.mark.parametrize("shape", REFUSALS)
async def test_a_refusal_is_sent_once_named_and_paid_for(server, run, shape):
    model, *chunks = REFUSALS[shape]
    server.script = lambda seen: Raw.of(*chunks)
    outcome = await run("go", model=model)
    assert "refused" in outcome.error
    assert ("filter" if "filtered" in shape else "Because") in outcome.error
    assert len(server.requests) == 1
    assert (outcome.usage.input_tokens, outcome.usage.output_tokens) == (700, 5)
    assert outcome.usage.cost_usd > 0


async def test_one_members_refusal_does_not_stop_the_others(server, swarm):
    server.plays(member_1=lambda seen: Say(finish="content_filter"))
    await swarm("go", members=3, concurrency=1, rounds=1)
    assert [seen.agent for seen in server.requests] == ["member-1", "member-2", "member-3"]


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "network_error"])
async def test_a_reply_that_the_server_gave_up_on_is_asked_for_again(server, run, reason):
    server.plays(orchestrator=[Say("half", finish=reason), "whole"])
    assert (await run("go")).output == "whole"


async def test_a_request_that_was_taken_on_and_never_answered_is_counted(server, run):
    server.plays(orchestrator=[Raw.of({"type": "response.created"}), Say("hi", usage=(1, 1))])
    usage = (await run("go", model="openai:gpt-5")).usage
    assert usage.estimated
    assert usage.input_tokens > 100
