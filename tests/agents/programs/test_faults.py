"""A program that fails gets one message with its remedy, and the others go on."""

import pytest

from swarm_tui import events as ev
from swarm_tui.errors import UsageError
from tests.agents.programs.members import CHECKED, MEND_A, allowing, notices
from tests.scripted import call
from tests.support import FORBIDDEN, until
from tests.work.workers import broken_project, mend, on_branch

BESIDE_A_WORKER = CHECKED | {"agent": "codex,worker", "members": 2, "claim": "a,b"}
REINSTALL = "npm install -g @agentclientprotocol/codex-acp"
AT_THE_START = {
    "missing": (None, "is not installed", "programs.codex.command"),
    "too old": ({"version": "0.9.1"}, "is too old: it is 0.9.1", REINSTALL),
    "other protocol": ({"protocol": 7}, "speaks version 7", "Update"),
    "no http": ({"http": False}, "cannot reach the board", "Update"),
    "signed out": ({"signed_out": True}, "is not signed in", "codex login"),
    "crash": ({"at_start": "crash"}, "exited with 139. It said: Segmentation", REINSTALL),
    "hang": ({"at_start": "hang"}, "did not answer", "programSilenceSeconds"),
    "rubbish": ({"at_start": "rubbish"}, "something other than the Agent Client", REINSTALL),
}


@pytest.mark.parametrize("fault", AT_THE_START)
async def test_one_that_cannot_start(swarm, server, workspace, install, fault):
    quirks, cause, remedy = AT_THE_START[fault]
    broken_project(workspace, "a", "b")
    server.script = mend
    entry = install("codex-acp", **quirks) if quirks else {"command": "no-such-program"}
    patience = {"limits": {"program_silence_seconds": 0.2 if fault == "hang" else 60}}
    settings, events = allowing(codex=entry) | patience, []
    outcome = await swarm("mend", **BESIDE_A_WORKER, settings=settings, on_event=events.append)
    [message] = [text for text in notices(events) if text.startswith("Codex")]
    assert cause in message and remedy in message
    assert not set(message).intersection(FORBIDDEN)
    assert outcome.ok and [on_branch(workspace, key) for key in "ab"] == ["fixed\n"] * 2


@pytest.mark.parametrize(
    ("how", "cause"), [("crash", "exited with 139"), ("rubbish", "something other than")]
)
async def test_one_that_fails_in_its_turn_is_started_again(
    swarm, server, workspace, small, how, cause
):
    broken_project(workspace, "a")
    server.plays(small_1=[call("misbehave", how=how), mend])
    settings, events = allowing(small=small()), []
    outcome = await swarm("mend", **CHECKED, settings=settings, on_event=events.append)
    [problem] = [e.problem for e in events if isinstance(e, ev.TurnEnded) and e.problem]
    assert cause in problem
    assert outcome.ok and on_branch(workspace, "a") == "fixed\n"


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


async def test_a_few_malformed_messages_do_no_harm(swarm, server, workspace, small, capfd):
    broken_project(workspace, "a")
    server.plays(small_1=[call("misbehave", how="malformed"), mend])
    assert (await swarm("mend", **CHECKED, settings=allowing(small=small()))).ok
    assert len({seen.body["session"] for seen in server.requests}) == 1
    assert not capfd.readouterr().err


async def test_alone_its_failure_is_the_runs(swarm, workspace, small):
    broken_project(workspace, "a")
    settings = allowing(small=small(signed_out=True))
    outcome = await swarm("mend", **CHECKED | {"members": 3}, settings=settings)
    assert not outcome.ok and "small is not signed in" in outcome.error


async def test_an_unknown_program_is_refused_at_once(swarm, workspace):
    broken_project(workspace, "a")
    with pytest.raises(UsageError, match=r"no agent program 'claud'.*claude"):
        await swarm("mend", **CHECKED | {"agent": "worker", "escalate": "program:claud"})
