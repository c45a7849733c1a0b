"""A program that fails gets one message with its remedy, and the others go on."""

import pytest

from swarm_tui import events as ev
from swarm_tui.errors import UsageError
from tests.agents.programs.members import CHECKED, MEND_A, allowing, notices
from tests.scripted import call
from tests.support import FORBIDDEN, until
from tests.work.workers import broken_project, mend, on_branch

AT_THE_START = {
    "newer": ({"protocol": 7}, "speaks version 7", "Update"),
    "boardless": ({"http": False}, "cannot reach the board", "Update"),
    "stranger": ({"signed_out": True}, "is not signed in", "sign in"),
    "crasher": ({"at_start": "crash"}, "exited with 139. It said: Segmentation", "in a terminal"),
    "babbler": ({"at_start": "rubbish"}, "something other than", "programs.babbler.command"),
}


async def test_those_that_cannot_start_drop_out(swarm, server, workspace, small, install):
    broken_project(workspace, "a", "b")
    server.script = mend
    programs = {name: small(**quirks) for name, (quirks, *_) in AT_THE_START.items()}
    programs["absent"] = {"command": "no-such-program"}
    programs["codex"] = install("codex-acp", version="0.9.1")
    expected = {name: words for name, (_, *words) in AT_THE_START.items()}
    expected["absent"] = ["is not installed", "programs.absent.command"]
    expected["Codex"] = ["too old: it is 0.9.1", "npm install -g @agentclientprotocol/codex-acp"]
    flags = CHECKED | {"agent": [*programs, "worker"], "members": 8, "claim": "a,b"}
    events = []
    outcome = await swarm("mend", **flags, settings=allowing(**programs), on_event=events.append)
    for title, (cause, remedy) in expected.items():
        [message] = [text for text in notices(events) if text.startswith(title)]
        assert cause in message and remedy in message
        assert not set(message).intersection(FORBIDDEN)
    assert outcome.ok and [on_branch(workspace, key) for key in "ab"] == ["fixed\n"] * 2


async def test_alone_one_that_hangs_as_it_starts_fails_the_run(swarm, small):
    settings = allowing(small=small(at_start="hang")) | {"limits": {"program_silence_seconds": 0.1}}
    outcome = await swarm("look", agent="small", members=1, settings=settings)
    assert not outcome.ok and "did not answer" in outcome.error
    assert "programSilenceSeconds" in outcome.error


async def test_a_few_malformed_messages_pass_but_after_a_flood_it_is_started_again(
    swarm, server, workspace, small, capfd
):
    broken_project(workspace, "a")
    server.plays(
        small_1=[call("misbehave", how="malformed"), call("misbehave", how="rubbish"), mend]
    )
    settings, events = allowing(small=small()), []
    outcome = await swarm("mend", **CHECKED, settings=settings, on_event=events.append)
    [problem] = filter(None, map(problem_of, events))
    assert "something other than" in problem and server.requests[1].results == ["Survived."]
    assert outcome.ok and on_branch(workspace, "a") == "fixed\n"
    assert not capfd.readouterr().err


async def test_one_that_falls_silent_in_its_turn_is_ended(open_session, server, workspace, small):
    broken_project(workspace, "a")
    server.plays(small_1=[call("misbehave", how="hang")])
    session = await open_session(**allowing(small=small()))
    await session.start_swarm(MEND_A)
    await server.until(lambda: server.requests)
    session.settings.limits.program_silence_seconds = 0.01
    member = session.state.agents["small-1"]
    await until(session, lambda: any("did not answer" in problem_of(e) for e in member.history))


def problem_of(event):
    return event.problem if isinstance(event, ev.TurnEnded) else ""


async def test_an_unknown_program_is_refused_at_once(swarm, workspace):
    broken_project(workspace, "a")
    with pytest.raises(UsageError, match=r"no agent program 'claud'.*claude"):
        await swarm("mend", **CHECKED | {"agent": "worker", "escalate": "program:claud"})
