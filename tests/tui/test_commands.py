import json

import pytest

from swarm_tui.tui import controls
from swarm_tui.tui.actions import Submit
from swarm_tui.tui.app import SwarmApp
from tests.scripted import HANG, Say, call
from tests.support import COLLECT, FakeClock, spawn, write_files


def write(path):
    return call("write", path=path, content=f"text of {path}\n")


@pytest.fixture(autouse=True)
def quick_answers(monkeypatch):
    monkeypatch.setattr(controls, "SECONDS_TO_NOTICE", 0)


async def test_typing_never_answers_an_approval_and_the_queue_is_answered_in_turn(app, server):
    server.plays(
        orchestrator=[[spawn("worker")] * 4, COLLECT], others=[lambda seen: write(seen.agent)]
    )
    async with app() as user:
        await user.enters("go")
        await user.clicks("no, ask each time")
        await user.sees("wants to create worker-", "+ text of worker-", "3 more waiting")
        await user.presses("y", "space", "enter")
        assert len(user.session.questions) == 4
        await user.presses("escape")
        await user.sees("show 4 requests")
        await user.presses("ctrl+y", "ctrl+y")
        await user.sees("2 more waiting")
        await user.enters("/deny")
        await user.sees("1 more waiting")
        await user.enters("/approve")
        await user.no_longer_sees("more waiting")
        await user.clicks("^n deny")
        await user.waits_for_rest()
        assert len(user.session.changes.outstanding().pieces) == 2


@pytest.mark.parametrize(("key", "files"), [("ctrl+g", 2), ("ctrl+r", 2), ("ctrl+n", 0)])
async def test_the_other_answer_keys(app, server, workspace, key, files):
    server.plays(orchestrator=[[write("a"), write("b")][: files or 1]])
    async with app() as user:
        await user.enters("go")
        await user.sees("orchestrator wants to")
        await user.presses(key)
        await user.waits_for_rest()
    assert len(list(workspace.glob("[ab]"))) == files


async def test_diff_apply_and_discard(app, server, workspace):
    server.plays(
        orchestrator=[[spawn("worker")] * 3, COLLECT],
        others=lambda seen: "ok" if seen.number else write(seen.agent),
    )
    async with app() as user:
        await user.enters("/mode unsafe")
        await user.enters("go")
        await user.sees("not in your files yet")
        await user.enters("/diff")
        await user.sees("3 files in 3 commits", "+ text of worker-2")
        await user.enters("/apply worker-1")
        await user.sees("Applied 1 file of worker-1")
        await user.enters("/discard worker-2")
        await user.sees("Discarded")
        await user.enters("/discard")
        await user.sees("Discard the changes of worker-3?")
        await user.presses("enter")
        await user.enters("/diff worker-3")
        await user.clicks("apply")
        await user.sees("Applied 1 file of worker-3")
    assert sorted(path.name for path in workspace.glob("worker-*")) == ["worker-1", "worker-3"]


async def test_the_budget_pauses_and_can_be_raised_by_key_or_command(app, server):
    server.plays(orchestrator=[call("ls"), call("ls", path="./"), "the end"])
    async with app() as user:
        await user.enters("/budget 100 tokens")
        await user.enters("go")
        await user.sees("Paused at the budget", "0 of 100 tokens")
        await user.enters("/budget 200 tokens")
        await user.sees("0 of 200 tokens", "tokens more")
        await user.presses("ctrl+y")
        await user.sees("the end")
        await user.waits_for_rest()
        await user.enters("again")
        assert user.session.state.spending.token_limit == 200


async def test_steps_and_chains(app, server):
    server.script = lambda seen: f"output of {seen.agent}"
    async with app() as user:
        await user.enters("/step explorer look around")
        await user.sees("Step 1: explorer-1")
        await user.enters("/step --from 1 code-review check it")
        await user.sees("Step 2")
        await user.enters("/chain explorer,member dig in")
        await user.sees("Step 4")
        await user.enters("/chain")
        await user.sees("4     done")
    assert "output of explorer-1" in server.of("code-review-1")[0].text
    assert "output of explorer-2" in server.of("member-1")[0].text
    assert not server.of("orchestrator")


async def test_the_listings(app, server):
    job = call(
        "swarm_schedule", action="add", agent_type="explorer", task="nightly", daily_at="9:00"
    )
    server.plays(orchestrator=[[spawn(task="map auth"), job], "Started."], others=[HANG])
    async with app((160, 50), clock=FakeClock()) as user:
        await user.enters("go")
        await user.sees("Started.")
        for line, shown in {
            "/ps": "default task-001",
            "/specialists": "Specialists",
            "/agents": "built in",
            "/schedules": "daily at 09:00",
            "/schedules cancel job-1": "None. Ask the orchestrator",
            "/help": "/swarm [flags] GOAL",
        }.items():
            await user.enters(line)
            await user.sees(shown)
        await user.presses("ctrl+end")
        await user.sees("allow-once")


async def test_with_no_model_the_app_offers_what_it_finds_and_remembers(
    app, user_config, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    async with app(model=None, base_url=None) as user:
        await user.sees("Choose a model", "OPENAI_API_KEY is set", "no key", "SmolLM3-3B")
        await user.presses("enter")
        await user.sees("The model is openai:")
        assert json.loads((user_config / "config.json").read_text())["model"].startswith("openai:")
        await user.enters("/model openai:other")
        await user.enters("hello")
        await user.sees("ok")
    assert server.requests[0].body["model"] == "other"


async def test_typing_into_a_dialog_that_has_just_appeared_goes_to_the_prompt(app):
    async with app() as user:
        await user.enters("/mode")
        await user.sees("Choose a mode")
        await user.presses("h", "i")
        await user.sees("❯ hi")
        assert user.session.mode == "ask"


async def test_quit_and_reopen_brings_the_whole_team_back_and_adopts_its_tasks(app, server):
    server.plays(
        orchestrator=[spawn(), "Started.", "All in."],
        others=[Say("first words", [call("ls")]), HANG, "found it"],
    )
    async with app() as user:
        await user.enters("my question")
        await user.sees("Started.", "Working on it")
        await user.enters("/quit")
    async with app(resume="") as user:
        await user.sees("my question", "All in.")
        await user.enters("/open explorer-1")
        await user.sees("first words", "Working on it", "found it")
        assert list(user.session.state.teams.tasks) == ["task-001"]


async def test_new_sessions_export_and_compact(app, server, workspace):
    server.plays(orchestrator=["one", "two", "the notes"])
    async with app() as user:
        for text, answer in (("first question", "one"), ("second question", "two")):
            await user.enters(text)
            await user.sees(f" {answer} ")
            await user.waits_for_rest()
        await user.enters("/compact")
        await user.sees("compacted")
        await user.enters("/export out.md")
        await user.sees("Wrote out.md")
        assert "> second question" in (workspace / "out.md").read_text()
        await user.enters("/new")
        await user.no_longer_sees("second question")
        await user.enters("/sessions")
        await user.sees("Open a session", "first question")
        await user.presses("enter")
        await user.sees("second question")


async def test_trust_shows_the_settings_before_they_count(app, workspace):
    write_files(workspace, {".swarm-tui/config.json": '{"mode": "unsafe"}'})
    async with app() as user:
        await user.sees("not trusted", " ask ·")
        await user.enters("/trust")
        await user.sees('mode: "unsafe"')
        await user.presses("down", "enter")
        await user.sees(" unsafe ·")


async def test_the_palette_the_theme_and_the_keymap(app):
    async with app(keymap={"help": "ctrl+t"}) as user:
        await user.enters("/theme light")
        await user.until(lambda: user.app.theme == "swarm-light")
        await user.presses("ctrl+p", *"/agents")
        await user.sees("List the agent types")
        await user.no_longer_sees("Run a board swarm")
        await user.presses("enter")
        await user.sees("built in", "^t help")
        await user.presses("ctrl+t")
        await user.sees("/swarm [flags] GOAL")
        await user.presses("ctrl+q")
    assert user.app.return_code == 0


async def test_a_wrong_setting_ends_the_app_with_its_cause(workspace):
    app = SwarmApp(workspace, {"keymap": {"hlep": "f1"}})
    async with app.run_test():
        await app.workers.wait_for_complete()
    assert "Did you mean help" in str(app.return_value)


async def test_a_line_straight_after_new_goes_to_the_new_session(app, server):
    async with app() as user:
        for line in ("/new", "/new", "hello"):
            user.app.conductor.control(Submit(line))
        await user.sees("❯ hello", " ok ")


async def test_a_bare_apply_takes_only_the_diff_in_view(app, server, workspace):
    server.plays(
        orchestrator=[[spawn("worker")] * 2, COLLECT],
        others=lambda seen: "ok" if seen.number else write(seen.agent),
    )
    async with app(mode="unsafe") as user:
        await user.enters("go")
        await user.sees("not in your files yet")
        await user.enters("/diff worker-2")
        await user.sees("Not applied")
        await user.enters("/apply")
        await user.sees("Applied 1 file")
        await user.enters("/new")
        await user.sees("has unapplied changes")
    assert [path.name for path in workspace.glob("worker-*")] == ["worker-2"]


async def test_esc_leaves_help_and_find_and_only_the_stop_key_works_through_a_dialog(app, server):
    server.script = lambda seen: HANG
    async with app() as user:
        await user.enters("/swarm go")
        await user.presses("f1")
        await user.sees("Commands")
        await user.presses("escape", "ctrl+f", "escape")
        await user.enters("/mode")
        await user.sees("Choose a mode")
        assert not user.session.state.halted
        await user.presses("f10")
        await server.until(lambda: not server.open)
        await user.presses("enter")
        await user.sees("The mode is ask")
