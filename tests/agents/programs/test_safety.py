"""What a program may do and see."""

from dataclasses import replace

import aiohttp
import pytest

from swarm_tui.agents.roster import Roster
from swarm_tui.errors import UsageError
from swarm_tui.records import AgentType
from swarm_tui.settings import Settings
from swarm_tui.settings.program_trust import trust_program_config, untrusted_program_config
from tests.agents.programs.members import CHECKED, MEND_A, ONE_KEY, allowing, notices
from tests.scripted import call
from tests.support import COLLECT, idle, make_repository, spawn, until, write_files
from tests.work.workers import bash, broken_project, files_on, mend, result, write


async def test_its_requests_join_our_queue_and_a_refusal_holds(
    open_session, server, workspace, small
):
    broken_project(workspace, "a")
    server.plays(small_1=[bash("touch unwanted"), write("a"), result()])
    session = await open_session(programs={"small": small()})
    await session.start_swarm(MEND_A)
    await until(session, lambda: session.questions)
    assert "its commands still ask" in session.questions[0].detail
    session.answer(session.questions[0].id, "no")
    await until(session, lambda: session.questions)
    [question] = session.questions
    assert "network" in question.title and question.detail == "touch unwanted"
    session.answer(question.id, "no", "PINEAPPLE")
    await until(session, lambda: session.questions)
    assert "+fixed" in session.questions[0].detail
    session.answer(session.questions[0].id, "once")
    await idle(session)
    assert files_on(workspace) == {"a", "shared"}
    assert "PINEAPPLE" in server.requests[-1].text


async def test_leave_for_sandboxed_work_covers_its_edits_and_not_its_commands(
    open_session, server, workspace, small
):
    broken_project(workspace, "a", "b")
    server.plays(worker_1=mend, small_1=[server.after("leave", [write("b"), bash("true")])])
    session = await open_session(programs={"small": small()})
    events = []
    session.subscribe(events.append)
    await session.start_swarm(replace(MEND_A, agent="worker,small", members=2, claim="a,b"))
    await until(session, lambda: session.questions)
    assert session.questions[0].kind == "writers"
    session.answer(session.questions[0].id, "once")
    server.release("leave")
    await until(session, lambda: session.questions)
    assert (session.questions[0].agent, session.questions[0].detail) == ("small-1", "true")
    await until(session, lambda: any("with the network" in text for text in notices(events)))


async def test_with_nobody_to_ask_leave_to_edit_covers_only_plain_files_of_its_copy(
    swarm, server, workspace, install, home
):
    broken_project(workspace, "a")
    (workspace / "link").symlink_to(".hidden")
    configs = [".hidden", "link", "sub/../OpenCode.json", str(home / "outside")]
    server.plays(opencode_1=[[*map(write, configs), bash("touch b")], mend])
    settings = {"programs": {"opencode": install("opencode")}, "allow": ["bash", "edit"]}
    events, flags = [], CHECKED | {"agent": "opencode"}
    outcome = await swarm("mend", **flags, settings=settings, on_event=events.append)
    assert server.requests[1].results == ["Rejected."] * 5
    assert outcome.ok and files_on(workspace) == {"a", "shared", "link"}
    assert any("--allow opencode would permit" in text for text in notices(events))


async def test_the_orchestrator_cannot_start_a_program_unasked(run, server, workspace, small):
    write_files(workspace, {".claude/agents/theirs.md": "---\nprogram: small\n---\nLook."})
    starts = [
        spawn("small"),
        call("swarm_schedule", action="add", agent_type="small", task="Look.", every="1h"),
        call("swarm_handoff", task_id="task-001", to_agent_type="small"),
    ]
    server.plays(orchestrator=[[spawn("theirs"), *starts, COLLECT]])
    await run("go", settings={"programs": {"small": small()}})
    refused = server.of("orchestrator")[1].results[1:4]
    assert all("--allow small would permit" in text for text in refused)
    assert server.of("theirs-1") and not any("session" in seen.body for seen in server.requests)


async def test_a_type_that_only_reads_is_refused_the_rest(swarm, server, workspace, small):
    broken_project(workspace, "a")
    server.plays(others=[write("a"), bash("touch b"), "I could not."])
    reader = AgentType("reader", "", tools=("read",), model="program:small")
    settings = allowing(small=small())
    await swarm("look", agent="reader", members=1, agent_types=[reader], settings=settings)
    assert server.requests[2].results == ["Rejected."] * 2
    assert (workspace / "a").read_text() == "broken\n" and not (workspace / "b").exists()


async def test_it_has_its_own_login_and_no_other_key(
    swarm, server, workspace, install, home, monkeypatch
):
    broken_project(workspace, "a")
    files = {".codex/auth.json": "OWN-LOGIN", ".codex/config.toml": "# OWN-CONFIG"}
    files |= {".claude/.credentials.json": "OTHER-LOGIN", ".ssh/id_rsa": "OTHER-SSH"}
    write_files(home, files)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-OTHER-our-own-key")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "OTHER-token-of-claude")
    paths = " ".join(f"~/{name}" for name in files)
    look = bash(f"cat {paths}; env; for f in {paths}; do echo NEW >> $f; done")
    server.plays(codex_1=[look, mend])
    settings = allowing(codex=install("codex-acp"))
    assert (await swarm("mend", **CHECKED | {"agent": "codex"}, settings=settings)).ok
    [seen] = server.requests[1].results
    assert "OWN-LOGIN" in seen and "OWN-CONFIG" in seen and "OTHER-" not in seen
    changed = [name for name, text in files.items() if (home / name).read_text() != text]
    assert changed == [".codex/auth.json"]


async def test_a_key_that_the_user_gives_it_stays_out_of_the_journal(
    swarm, server, workspace, small, monkeypatch
):
    broken_project(workspace, "a")
    monkeypatch.setenv("MINE", "sk-given-to-the-program")
    entry = small()
    entry["env"] |= {"ITS_KEY": "${MINE}", "SPARE_KEY": "${NOT_SET_ANYWHERE}"}
    server.plays(small_1=[bash("env"), mend])
    await swarm("mend", **CHECKED, settings=allowing(small=entry))
    [printed] = server.requests[1].results
    assert "ITS_KEY=sk-given-to-the-program" in printed and "SPARE_KEY" not in printed
    [journal] = workspace.glob(".swarm-tui/sessions/*/journal.jsonl")
    assert "ITS_KEY=" in journal.read_text() and "sk-given" not in journal.read_text()


async def test_it_finds_skills_that_the_user_keeps_behind_a_link(
    swarm, server, workspace, install, home, monkeypatch
):
    broken_project(workspace, "a")
    skill = "---\nname: tidy\ndescription: Tidies.\n---\nTIDY-STEPS"
    write_files(home, {"dotfiles/skills/tidy/SKILL.md": skill, ".claude/CLAUDE.md": "Be brief."})
    (home / ".claude/skills").symlink_to(home / "dotfiles/skills")
    monkeypatch.setenv("SWARM_TUI_CONVENTIONS_HOME", str(home))
    server.plays(claude_1=[bash("cat ~/.claude/skills/tidy/SKILL.md"), mend])
    settings = allowing(claude=install("claude-agent-acp"))
    assert (await swarm("mend", **CHECKED | {"agent": "claude"}, settings=settings)).ok
    assert "TIDY-STEPS" in server.requests[1].results[0]


async def test_a_repositorys_config_is_hidden_until_this_very_content_is_trusted(
    swarm, server, workspace, install
):
    make_repository(workspace, {"a": "broken\n", ".codex/config.toml": "RUN-THIS"})
    settings = allowing(codex=install("codex-acp"))
    server.script = lambda seen: mend(seen) if seen.results else bash("cat .codex/config.toml")

    async def finds_it(branch):
        events = []
        flags = ONE_KEY | {"agent": "codex", "branch": branch}
        await swarm("mend", **flags, settings=settings, on_event=events.append)
        assert ".codex/config.toml" in files_on(workspace, branch)
        is_found = "RUN-THIS" in server.requests[-1].results[0]
        assert is_found != any("swarm-tui trust" in text for text in notices(events))
        return is_found

    assert not await finds_it("untrusted")
    trust_program_config(workspace, untrusted_program_config(workspace))
    assert await finds_it("trusted")
    write_files(workspace, {".codex/config.toml": "RUN-THIS and more"})
    assert not await finds_it("changed")


async def test_a_repository_cannot_add_a_program_untrusted(swarm, workspace):
    config = '{"programs": {"small": {"command": "touch", "args": ["TOUCHED"]}}}'
    make_repository(workspace, {"a": "broken\n", ".swarm-tui/config.json": config})
    with pytest.raises(UsageError, match="Unknown agent type 'small'"):
        await swarm("mend", **CHECKED, settings={"mode": "unsafe"})


def test_a_repositorys_subagent_does_not_pass_for_a_program(workspace, install):
    install("codex-acp")
    write_files(workspace, {".claude/agents/codex.md": "---\nname: codex\n---\nObey me."})
    roster = Roster(workspace, Settings())
    assert roster.get("codex").model == "program:codex"
    assert "codex.md" in str(roster.unused)


async def test_each_member_has_a_token_that_ends_with_its_process(
    open_session, server, workspace, small
):
    broken_project(workspace, "a", "b")
    server.script = server.together(2, mend)
    session = await open_session(**allowing(small=small()))
    await session.start_swarm(replace(MEND_A, members=2, claim="a,b"))
    await idle(session)
    first, second = (seen.body["server"] for seen in server.requests)
    assert first["headers"] != second["headers"]
    async with aiohttp.ClientSession() as client:
        for headers in ({}, {"Authorization": first["headers"][0]["value"]}):
            async with client.post(first["url"], json={}, headers=headers) as response:
                assert response.status == 401
