import json

import pytest
from msgspec.structs import replace

from swarm_tui import UsageError
from swarm_tui.records import Finding, Step
from swarm_tui.session.archive import export_session
from swarm_tui.session.sources import with_source
from swarm_tui.swarm.findings import merged
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import HANG, Fail, Say, call
from tests.support import cli, idle, make_repository, numbered_files
from tests.work.workers import WRITERS, on_branch, result, write

LEAK = Finding(id="f1", severity="low", path="a", line=5, text="The file is never closed.")


def finding(path, severity="high", text="It divides by zero.", **more):
    return call("board_finding", severity=severity, path=path, text=text, **more)


def vote(answer, reason="I read it."):
    return call("board_vote", answer=answer, reason=reason)


def audit(found, verify):
    """Members report what `found` has for their key, and verifiers answer with `verify`."""

    def script(seen):
        if seen.agent.startswith("verifier"):
            return verify(seen)
        return [*found.get(seen.key, ()), result(text="Read it.")] if seen.key else "done"

    return script


async def test_an_audit_leads_with_its_findings_and_exports_those_that_stand(
    server, swarm, workspace
):
    numbered_files(workspace, 64)
    found = {
        "f1.py": [finding("f1.py", "low", "A name is misspelt.")],
        "f2.py": [finding(str(workspace / "f2.py"), line=1)],
        "f3.py": [finding("./f3.py", text="Imagined.", line=1)],
    }
    server.script = audit(found, lambda s: vote("refuted" if "Imagined" in s.text else "Confirmed"))
    outcome = await swarm("audit", claim="*.py", deal=True, verify=True)
    assert outcome.ok
    assert [(f.path, f.key, f.status) for f in outcome.findings] == [
        ("f2.py", "f2.py", "confirmed"),
        ("f1.py", "f1.py", "confirmed"),
        ("f3.py", "f3.py", "refuted"),
    ]
    report = outcome.output
    assert report.startswith("**2 findings: 1 high, 1 low.** 2 confirmed. 1 refuted")
    assert report.index("divides") < report.index("misspelt") < report.index("Imagined")
    assert "**No findings in 62 keys:**" in report
    assert len(report.splitlines()) < 30
    assert outcome.usage.input_tokens == 100 * len(server.requests)
    (asked,) = server.of("verifier-1")
    assert asked.tools == ["read", "grep", "find", "ls", "board_vote"]
    sarif = json.loads(cli(workspace, "export", "--format", "sarif").stdout)
    assert [entry["level"] for entry in sarif["runs"][0]["results"]] == ["error", "note"]


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (finding("nowhere.py"), "There is no nowhere.py"),
        (finding("../other"), "outside the workspace"),
        (finding("f0.py", "dire"), "Wrong arguments"),
        (finding("f0.py", line=-1), "no line -1"),
        (finding("f0.py", text=" "), "no text"),
        (finding("f0.py", text="x" * 1501), "Shorten it"),
    ],
)
async def test_a_malformed_finding_is_refused(server, swarm, workspace, wrong, told):
    numbered_files(workspace, 1)
    server.plays(member_1=[wrong])
    outcome = await swarm("audit", members=1, rounds=1, findings=True)
    assert told in server.requests[1].last
    assert outcome.output.startswith("**No findings.**")


async def test_a_member_with_several_keys_says_which_a_finding_is_for(server, swarm, workspace):
    numbered_files(workspace, 1)
    takes = [call("board_take"), call("board_take")]
    reports = [finding("f0.py", key="speed"), result("safety"), result("speed")]
    server.plays(member_1=[[*takes, finding("f0.py")], reports])
    outcome = await swarm("audit", members=1, claim="safety,speed", findings=True)
    assert "Say which key" in server.requests[1].last
    assert "**No findings in 1 key:** `safety`" in outcome.output


@pytest.mark.parametrize("agent", ["member", "code-review"])
async def test_repeats_are_merged_with_or_without_a_board(server, swarm, workspace, agent):
    numbered_files(workspace, 1)
    server.plays(others=[finding("f0.py", line=1)])
    outcome = await swarm("audit", agent=agent, rounds=1, findings=True)
    assert [len(found.members) for found in outcome.findings] == [3]


@pytest.mark.parametrize(
    ("change", "is_repeat"),
    [
        ({"line": 6, "text": "This file is never closed again."}, True),
        ({"text": "The loop skips the last row."}, False),
        ({"line": 50}, False),
        ({"path": "b"}, False),
    ],
)
def test_a_repeat_is_near_and_in_like_words_and_keeps_the_worse_severity(change, is_repeat):
    old = replace(LEAK, members=("one",))
    new = replace(LEAK, id="f2", severity="high", members=("two",), **change)
    both = replace(old, severity="high", members=("one", "two"))
    assert merged(new, [old]) == (both if is_repeat else new)


@pytest.mark.parametrize(
    ("reply", "status", "reason"),
    [
        (Fail(401), "unverified", "verifier-1 failed"),
        ("Hard to say.", "unverified", "gave no answer. It said: Hard to say."),
        (vote("perhaps"), "unverified", "verifier-1 failed"),
        ("It is guarded.\nVOTE: refuted", "refuted", "It is guarded."),
    ],
)
async def test_a_verifier_that_does_not_use_its_tool_still_ends(
    server, swarm, workspace, reply, status, reason
):
    numbered_files(workspace, 1)
    server.script = audit({"f0.py": [finding("f0.py")]}, lambda seen: reply)
    outcome = await swarm("audit", claim="f0.py", deal=True, verify=True)
    (found,) = outcome.findings
    assert (outcome.ok, found.status, found.verifier) == (True, status, "verifier-1")
    assert reason in found.reason
    assert reason in outcome.output


@pytest.mark.parametrize("is_stopped", [True, False], ids=["stopped", "quit"])
async def test_a_resume_verifies_only_what_was_left(
    server, open_session, resume, workspace, is_stopped
):
    found = {name: [finding(name)] for name in numbered_files(workspace, 4)}
    server.script = audit(found, lambda s: vote("refuted") if s.agent == "verifier-1" else HANG)
    session = await open_session()
    await session.start_swarm(
        SwarmOptions("audit", claim="*.py", deal=True, verify=True, concurrency=2)
    )
    await server.until(lambda: server.of("verifier-2") and server.of("verifier-3"))
    assert "verifier-4" not in session.state.agents.by_id
    if is_stopped:
        session.stop_all()
        await idle(session)
        assert "not verified" in session.state.steps[-1].text
    await session.close()
    server.script = lambda seen: vote("confirmed")
    outcome = await resume(session.id)
    assert outcome.stopped_by == "coverage"
    assert {found.verifier: found.status for found in outcome.findings} == {
        "verifier-1": "refuted",
        **{f"verifier-{number}": "confirmed" for number in (2, 3, 4)},
    }


async def test_verification_stops_at_the_budget_and_goes_on_with_more(
    server, swarm, resume, workspace
):
    found = {name: [finding(name)] for name in numbered_files(workspace, 3)}
    server.script = audit(found, lambda seen: Say(calls=[vote("confirmed")], usage=(50_000, 10)))
    options = {"claim": "*.py", "deal": True, "verify": True, "concurrency": 1}
    cut = await swarm("audit", settings={"budget": {"tokens": 40_000}}, **options)
    assert (cut.stopped_by, cut.exit_status) == ("budget", 3)
    assert [found.status for found in cut.findings] == ["confirmed", "unverified", "unverified"]
    outcome = await resume(cut.session, settings={"budget": {"tokens": 1_000_000}})
    assert outcome.ok
    assert {found.status for found in outcome.findings} == {"confirmed"}


async def test_the_last_sessions_findings_become_the_keys_of_a_swarm_that_fixes_them(
    server, swarm, workspace
):
    make_repository(workspace, {"a": "broken\n", "b": "broken\n"})
    found = {"a": [finding("a", line=1)], "b": [finding("b", "low")]}
    server.script = audit(found, None)
    await swarm("audit", claim="a,b", deal=True, findings=True)
    server.script = lambda seen: [write("a"), result()]
    outcome = await swarm("fix it", source="last:medium", branch="out", **WRITERS)
    assert list(outcome.done) == ["a:1"]
    assert "It divides by zero." in server.requests[-1].text
    assert on_branch(workspace, "a") == "fixed\n"
    # The audit is no longer the last session, but it is still the last audit.
    again = await with_source(SwarmOptions("fix", source="last:medium"), [], workspace)
    assert [planned.key for planned in again.keys] == ["a:1"]
    assert "It divides by zero." in export_session(workspace, "", "sarif")


STEPS = [
    Step(1, "audit", "", findings=(LEAK, replace(LEAK, severity="medium", text="Worse."))),
    Step(2, "audit", "", findings=(replace(LEAK, status="refuted"),)),
    Step(3, "chat", ""),
]


async def test_findings_on_one_line_get_keys_of_their_own_worst_first(workspace):
    options = await with_source(SwarmOptions("fix", source="1"), STEPS, workspace)
    assert [planned.key for planned in options.keys] == ["a:5", "a:5#2"]
    assert "Worse." in options.keys[0].brief


@pytest.mark.parametrize(
    ("source", "steps", "told"),
    [
        ("last", [], "no step to take findings from"),
        ("9", STEPS, "There is no step 9"),
        ("1:dire", STEPS, "high, medium or low"),
        ("high", STEPS, "--from last:high"),
        ("1:high", STEPS, "Use --from 1:medium"),
        ("2", STEPS, "was refuted"),
        ("last", STEPS, "Steps with some: 1, 2"),
    ],
)
async def test_a_source_with_nothing_to_fix_says_why(workspace, source, steps, told):
    with pytest.raises(UsageError, match=told):
        await with_source(SwarmOptions("fix", source=source), steps, workspace)
