import random
import time

import pytest

from swarm_tui import events as ev
from swarm_tui.models.faults import status_error
from swarm_tui.models.gate import Gate
from swarm_tui.models.http_model import HttpModel
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import HANG, HANG_UP, Call, Fail, Raw, Say, call, delta, diligent
from tests.support import numbered_files, until


async def test_a_swarm_finishes_with_a_fifth_of_its_requests_failing(
    server, swarm, workspace, monkeypatch
):
    numbered_files(workspace, 100)
    faults = [
        Fail(429, headers={"Retry-After": "0.05"}),
        Fail(500),
        Fail(400, "maximum context length exceeded"),
        Say("half", then="reset"),
        Say("half", then="cut"),
        HANG,
        Call("board_post", '{"kind": "res'),
    ]
    chance = random.Random(7)

    def script(seen):
        if chance.random() < 0.2:
            return chance.choice(faults)
        if "Summarize" in seen.last:
            return "notes"
        return diligent(seen)

    windows, sends = [], []
    cool_down, attempt = Gate.cool_down, HttpModel._attempt

    def note_window(gate, seconds):
        windows.append((time.monotonic(), time.monotonic() + seconds))
        cool_down(gate, seconds)

    def note_send(*arguments):
        sends.append(time.monotonic())
        return attempt(*arguments)

    monkeypatch.setattr(Gate, "cool_down", note_window)
    monkeypatch.setattr(HttpModel, "_attempt", note_send)
    server.script = script
    requests = {"backoff_seconds": 0.001, "stall_seconds": 0.5}
    outcome = await swarm(
        "go", claim="*.py", members=16, concurrency=16, settings={"requests": requests}
    )
    assert (outcome.stopped_by, len(outcome.posts), len(outcome.done)) == ("coverage", 100, 100)
    assert windows
    assert not [sent for sent in sends for start, end in windows if start < sent < end]


async def test_one_429_cools_down_everybody_and_shows_the_wait(server, swarm):
    def on_event(event):
        if isinstance(event, ev.Waited):
            waiting.add(event.agent)
            server.release("seen")

    waiting = set()
    meet = server.together(3, Fail(429, headers={"Retry-After": "0.6"}))

    async def bystander(seen):
        await meet(seen)
        return await server.after("seen", call("ls"))(seen)

    server.plays(member_1=[meet], others=[bystander])
    await swarm("go", rounds=1, on_event=on_event)
    limited_at = max(seen.at for seen in server.requests if seen.number == 0)
    assert all(seen.at >= limited_at + 0.6 for seen in server.requests if seen.number)
    assert "member-1" in waiting


async def test_a_429_halves_how_many_requests_go_at_once(server, open_session, monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda low, high: low)
    # All eight are refused together, and then nothing succeeds, which would raise the limit.
    refused = server.together(8, Fail(429, headers={"Retry-After": "0.5"}))
    server.plays(others=[refused, HANG])
    session = await open_session()
    events = []
    session.subscribe(events.append)
    await session.start_swarm(SwarmOptions("go", members=8, concurrency=8))
    members = session.state.agents.members
    await until(session, lambda: sum(bool(member.live) for member in members) >= 4)
    assert sum(isinstance(event, ev.CallStarted) for event in events) == 8 + 4


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (Fail(401, "bad key"), "SWARM_TUI_API_KEY"),
        (Fail(429, "insufficient_quota"), "quota"),
        (Fail(404), "model name"),
    ],
)
async def test_a_hopeless_failure_is_reported_once_and_not_retried(server, swarm, failure, advice):
    server.script = lambda seen: failure
    outcome = await swarm("go", members=8, concurrency=1)
    assert (outcome.stopped_by, outcome.exit_status, len(server.requests)) == ("error", 1, 1)
    assert advice in outcome.error


async def test_a_dropped_keep_alive_connection_is_no_fault(server, run):
    server.plays(orchestrator=[call("ls"), HANG_UP, "fine"])
    outcome = await run("go", settings={"requests": {"retries": 0}})
    assert outcome.output == "fine"


@pytest.mark.parametrize(
    ("status", "body", "headers", "fault", "wait"),
    [
        (
            429,
            '[{"error": {"details": [{"retryDelay": "37s"}], "message": "quota"}}]',
            {},
            "rate-limit",
            37,
        ),
        (429, "{}", {"retry-after-ms": "250"}, "rate-limit", 0.25),
        (529, '{"error": {"type": "overloaded_error"}}', {}, "transient", None),
        (502, "<html>Bad gateway</html>", {"retry-after": "junk"}, "transient", None),
        (400, '{"error": {"message": "Your credit balance is too low"}}', {}, "fatal", None),
        (400, '[{"error": {"message": "API key not valid"}}]', {}, "fatal", None),
        (400, '{"error": {"code": "context_length_exceeded"}}', {}, "overflow", None),
        (400, '{"error": "something else"}', {}, "rejected", None),
    ],
)
def test_complaints_are_told_apart(status, body, headers, fault, wait):
    error = status_error(status, body.encode(), headers, server="s", key_variable="K")
    assert (error.fault, error.retry_after) == (fault, wait)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw(b"<html>Log in</html>"), "no stream: <html>Log in"),
        (Raw.of(*[delta(content="x" * 100_000)] * 21), "ran past"),
    ],
    ids=["web page", "endless"],
)
async def test_what_is_no_usable_reply_is_named_and_not_retried(server, run, reply, cause):
    server.script = lambda seen: reply
    assert cause in (await run("go")).error
    assert len(server.requests) == 1
