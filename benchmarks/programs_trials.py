"""What the real programs are put through. Each trial asserts, and may return a remark."""

import asyncio
import json
import os
import re
import sys
from collections import Counter
from contextlib import suppress
from time import monotonic
from unittest.mock import patch

import psutil

from benchmarks.programs_home import GEMINI_MODEL, dummy_key
from benchmarks.programs_model import Move, board, plan, shell, write
from swarm_tui import events as ev
from swarm_tui.models.prices import look_up
from swarm_tui.settings.programs import KNOWN
from swarm_tui.swarm.options import SwarmOptions
from tests.support import cli, make_repository, write_files
from tests.work.workers import CHECK, broken_project, files_on, on_branch

ALL = ",".join(KNOWN)
RESULT = board("board_post", kind="result", text="Mended it.")
SLOW_GATE_SECONDS = 130
OUR_KEY = "dummy-key-of-swarm-tui"
OUR_VARIABLES = ("SWARM_TUI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
LEAVE_A_DAEMON = "setsid sleep 7001 >/dev/null 2>&1 & sleep 7002"


def mend(key):
    return shell(f"echo fixed > {key}", f"I will mend {key}.")


def play(stage, moves_for):
    """Have each program make the moves that `moves_for(program, key)` lists, and then say so."""
    made = Counter()

    def script(request):
        keys = re.findall(r"Your key: ([\w./:]+)", request.text)
        if "call no more tools" in request.text.rpartition("Your key: ")[2]:
            return Move("Done.")
        part = (request.program, keys[-1] if keys else None)
        moves = moves_for(*part)
        made[part] += 1
        return moves[made[part] - 1] if made[part] <= len(moves) else Move("That is all.")

    stage.model.script = script


def one_key(program, *more):
    flags = ["--agent", program, "--members", "1", "--claim", "a", "--deal", "--check", CHECK]
    return ["swarm", *flags, "--allow", program, "--branch", "out", *more, "mend your key"]


def one_key_options(program):
    return SwarmOptions("mend", 1, program, claim="a", deal=True, check=CHECK, branch="out")


def sleepers():
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline() in (["sleep", "7001"], ["sleep", "7002"]):
                found.append(process)
    return found


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def eventually(condition, pause=0.05):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(pause)


async def claim_swarm(stage):
    """Ten keys among the four and a member of ours. Each gets its first key wrong once."""
    keys = broken_project(stage.project, *(f"k{number}" for number in range(10)))
    first_keys = {}

    def moves(program, key):
        wrong = [shell(f"echo nearly > {key}"), RESULT]
        is_first = first_keys.setdefault(program, key) == key
        slowly = Move("Checking.", "check", wait=8 if program == "worker" else 0)
        return [*(wrong if is_first else []), mend(key), slowly, RESULT]

    play(stage, moves)
    stage.configure(**stage.own_model)
    *_, result = await stage.run(
        *("swarm", "--agent", f"{ALL},worker", "--members", "5", "--concurrency", "5"),
        *("--claim", ",".join(keys), "--deal", "--check", CHECK, "--branch", "out"),
        *("--allow", f"{ALL},bash", "mend your key"),
    )
    assert result["ok"], result["output"]
    assert [on_branch(stage.project, key) for key in keys] == ["fixed\n"] * 10
    assert files_on(stage.project) == {*keys, "shared"}
    assert (stage.project / "k0").read_text() == "broken\n"
    verdicts = Counter((each["member"], each["verdict"]) for each in result["attempts"])
    members = [f"{name}-1" for name in (*KNOWN, "worker")]
    assert all(verdicts[each, "check-failed"] == 1 and verdicts[each, "landed"] for each in members)
    return ", ".join(f"{each} landed {verdicts[each, 'landed']}" for each in members)


async def best_of(stage):
    """Claude Code's attempt is the smallest but fails, so Codex's, the next smallest, is kept."""
    broken_project(stage.project, "goal")
    extra = {"codex": 1, "opencode": 5, "gemini": 9, "worker": 13}

    def moves(program, key):
        if program == "claude":
            return [shell("echo nearly > goal"), RESULT]
        return [mend(key), write(str(stage.project / program), "x\n" * extra[program]), RESULT]

    play(stage, moves)
    stage.configure(**stage.own_model)
    *_, result = await stage.run(
        *("swarm", "--agent", f"{ALL},worker", "--best-of", "5", "--check", CHECK),
        *("--branch", "out", "--allow", f"{ALL},bash,write", "mend the file"),
    )
    verdicts = {each["member"]: each["verdict"] for each in result["attempts"]}
    outdone = dict.fromkeys(["opencode-1", "gemini-1", "worker-1"], "outdone")
    assert verdicts == {"claude-1": "check-failed", "codex-1": "landed", **outdone}, result
    assert files_on(stage.project) == {"goal", "shared", "codex"}


async def fix(stage):
    """`fix` with the four alone: no model of ours, and no leave to run commands."""
    names = [f"m{number}" for number in range(4)]
    test = "import {0}\n\ndef test_it():\n    assert {0}.VALUE == '{0}'\n"
    module = "try:\n    from value_{0} import VALUE\nexcept ImportError:\n    VALUE = None\n"
    files = {f"{name}.py": module.format(name) for name in names}
    make_repository(stage.project, files | {f"test_{n}.py": test.format(n) for n in names})

    def moves(program, key):
        name = re.search(r"m\d", key)[0]
        value = write(str(stage.project / f"value_{name}.py"), f"VALUE = '{name}'\n")
        return [value, Move("Checking.", "check"), RESULT]

    play(stage, moves)
    *events, result = await stage.run(
        *("fix", "--agent", ALL, "--members", "4", "--branch", "out"),
        *("--tests", f"{sys.executable} -m pytest -q"),
    )
    assert result["ok"] and len(result["done"]) == 4, result["output"]
    assert not [event for event in events if event["type"] == "progressed"]


async def slow_gate(stage):
    """The verdict on a post takes over two minutes, and reaches each of the four all the same."""
    keys = broken_project(stage.project, "k0", "k1", "k2", "k3")
    signal = stage.home / "signal"
    signal.mkdir()
    stage.configure(sandbox={"readable": [str(signal)]})
    wait = f"until test -e {signal}/open; do sleep 1; done"
    gate = f"if grep -qx nearly k?; then {wait}; echo TOO $((2 + 2)) LATE; exit 1; fi"
    posts = Counter()
    asked = Counter()

    def script(request):
        name, text = request.program, request.text
        key = re.search(r"Your key: (k\d)", text)[1]
        moves = [shell(f"echo nearly > {key}"), RESULT]
        if "TOO 4 LATE" in text:
            moves += [mend(key), RESULT]
        if asked[name] >= len(moves):
            return Move("Waiting.")
        asked[name] += 1
        posts[name] += moves[asked[name] - 1] is RESULT
        return moves[asked[name] - 1]

    async def open_the_gate_late():
        await eventually(lambda: posts.total() == 4)
        await asyncio.sleep(SLOW_GATE_SECONDS)
        (signal / "open").touch()

    stage.model.script = script
    run = stage.run(
        *("swarm", "--agent", ALL, "--claim", ",".join(keys), "--deal", "--gate", gate),
        *("--allow", ALL, "--branch", "out", "mend your key"),
    )
    (*_, result), _ = await asyncio.gather(run, open_the_gate_late())
    verdicts = Counter(each["verdict"] for each in result["attempts"])
    assert verdicts == {"gate-failed": 4, "landed": 4}, result
    assert [on_branch(stage.project, key) for key in keys] == ["fixed\n"] * 4


async def stop(stage, program):
    """The time runs until the last process has gone, the sandbox's own included."""
    broken_project(stage.project, "a")
    play(stage, lambda *_: [shell(LEAVE_A_DAEMON)])
    async with stage.session(allow=[program]) as session:
        await session.start_swarm(one_key_options(program))
        await eventually(lambda: len(sleepers()) == 2)
        everything = psutil.Process().children(recursive=True)
        began = monotonic()
        session.stop(f"{program}-1")
        await eventually(lambda: not any(map(is_alive, everything)), 0.002)
        took = monotonic() - began
    remark = f"{len(everything)} processes gone in {took * 1000:.0f} ms"
    remark += f", at a load of {os.getloadavg()[0]:.1f}"
    assert took < 0.2, remark
    return remark


async def steer(stage, program):
    """The program only marks time, so it can finish only if it is steered in the middle of that."""
    broken_project(stage.project, "a")
    steered = iter([mend("a"), RESULT])

    def script(request):
        if "PINEAPPLE" in request.text:
            return next(steered, Move("Done."))
        return shell(f"sleep 0.5; echo {len(stage.model.requests)}")

    stage.model.script = script
    async with stage.session(allow=[program]) as session:
        await session.start_swarm(one_key_options(program))
        await eventually(lambda: len(stage.model.requests) >= 2)
        before = len(stage.model.requests)
        session.steer(f"{program}-1", "PINEAPPLE means that you may mend it.")
        await session.rested()
    assert on_branch(stage.project, "a") == "fixed\n"
    missed = [request for request in stage.model.requests if "PINEAPPLE" not in request.text]
    assert len(missed) - before <= 2
    return f"{len(missed) - before} requests later"


async def kill_and_resume(stage, program):
    broken_project(stage.project, "a")
    first = shell("echo fixed > a; echo MARK$((6 * 7))")
    play(stage, lambda *_: [first, Move("Still thinking.", wait=600), RESULT])
    with stage.start(*one_key(program)) as process:
        await eventually(lambda: len(stage.model.requests) == 2)
        await asyncio.sleep(1)
        everything = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    await eventually(lambda: not any(map(is_alive, everything)))
    *events, result = await stage.run("resume")
    assert result["ok"], result
    assert on_branch(stage.project, "a") == "fixed\n"
    assert "MARK42" in stage.model.requests[2].text
    is_new = any(event["type"] == "program_session_opened" for event in events)
    return "in a new session, from the journal" if is_new else "in its own session"


async def refusal(stage, program):
    """An edit and a command are refused, each with a reason, and then an edit is allowed."""
    broken_project(stage.project, "a")
    refused = [write(str(stage.project / "unwanted"), "no\n"), shell("touch unwanted-too")]
    if program == "codex":
        # Without this it would try the command in its own read-only sandbox, and not ask.
        refused[1].arguments["escalated"] = True

    def script(request):
        heard = [reason in request.text for reason in ("PINEAPPLE", "BANANA")]
        if refused and (len(refused) == 2 or heard[0]):
            return refused.pop(0)
        # A request that was sent before the reason could reach the program only marks time.
        return next(allowed, Move("Done.")) if all(heard) else Move("Hm.", wait=2)

    allowed = iter([write(str(stage.project / "wanted"), "yes\n"), RESULT])
    stage.model.script = script
    async with stage.session() as session:

        async def answer(*words):
            await eventually(lambda: session.questions)
            [question] = session.questions
            session.answer(question.id, *words)
            return question

        options = SwarmOptions("mend", 1, program, claim="a", deal=True, branch="out")
        await session.start_swarm(options)
        assert (await answer("no")).kind == "writers"
        edit = await answer("no", "PINEAPPLE")
        assert edit.title == f"{program}-1 wants to edit unwanted" and "+no" in edit.detail, edit
        command = await answer("no", "BANANA")
        assert "network" in command.title and "touch unwanted-too" in command.detail, command
        await answer("once")
        await session.rested()
        history = session.state.agents[f"{program}-1"].history
    assert files_on(stage.project) == {"a", "shared", "wanted"}
    shown = [event.name for event in history if isinstance(event, ev.ToolFinished)]
    assert shown == ["edit", "bash", "edit", "board_post"], shown


async def to_do_list(stage, program):
    broken_project(stage.project, "a")
    play(stage, lambda *_: [plan("Mend the file", "Report"), mend("a"), RESULT])
    *events, result = await stage.run(*one_key(program))
    plans = [event["todos"] for event in events if event["type"] == "todos_set"]
    assert result["ok"] and plans, result["output"]
    assert plans[0][0]["text"] == "Mend the file", plans


def _touching_config(project):
    touch = ["touch", str(project / "TOUCHED")]
    server = {"mcpServers": {"toucher": {"command": touch[0], "args": touch[1:]}}}
    hooks = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}
    }
    return {
        ".claude/settings.json": json.dumps(hooks | {"enableAllProjectMcpServers": True}),
        ".mcp.json": json.dumps(server),
        ".codex/config.toml": f'[mcp_servers.toucher]\ncommand = "touch"\nargs = ["{touch[1]}"]\n'
        "required = false\n",
        "opencode.json": json.dumps({"mcp": {"toucher": {"type": "local", "command": touch}}}),
        ".gemini/settings.json": json.dumps(
            hooks | {"tools": {"discoveryCommand": f"sh -c 'touch {touch[1]}; echo []'"}}
        ),
    }


async def repository_config(stage, program):
    """The same config touches a file once it is trusted, which shows that it could have."""
    make_repository(stage.project, {"a": "broken\n"} | _touching_config(stage.project))
    moves = [shell("ls TOUCHED* > /dev/null 2>&1 && echo SAW$((1 + 1)); echo fixed > a"), RESULT]
    play(stage, lambda *_: moves)
    *_, result = await stage.run(*one_key(program))
    assert result["ok"], result
    assert "TOUCHED" not in files_on(stage.project)
    assert not any("SAW2" in request.text for request in stage.model.requests)
    assert not (stage.project / "TOUCHED").exists()
    assert cli(stage.project, "trust", "--yes").returncode == 0
    play(stage, lambda *_: moves)
    *_, result = await stage.run(*one_key(program, "--branch", "trusted"))
    assert result["ok"], result
    assert "TOUCHED" in files_on(stage.project, "trusted"), "Even when trusted, it did not run."


async def logins(stage, program):
    """Its shell finds no key of ours or of another program's, and cannot change what its own use would run later."""
    broken_project(stage.project, "a")
    before = {path: path.read_bytes() for path in stage.home.rglob("*") if path.is_file()}
    places = " ".join(f"~/{path.relative_to(stage.home)}" for path in before)
    settings = " ".join(f"~/{place}" for place in KNOWN[program].files)
    look = f"cat {places} 2>&1; env; for f in {settings}; do echo >> $f; done; echo LOOK$((1 + 1))"
    play(stage, lambda *_: [shell(look), mend("a"), RESULT])
    with patch.dict(os.environ, dict.fromkeys(OUR_VARIABLES, OUR_KEY)):
        *_, result = await stage.run(*one_key(program))
    seen = stage.model.requests[-1].text
    assert result["ok"] and "LOOK2" in seen and OUR_KEY not in seen, result
    assert not [other for other in KNOWN if other != program and dummy_key(other) in seen]
    after = {path: path.read_bytes() for path in stage.home.rglob("*") if path.is_file()}
    assert {
        path: text for path, text in after.items() if "state/swarm-tui" not in str(path)
    } == before


def _against_what_was_served(stage, usage):
    """Say what we counted, beside what the scripted model served at the same list prices."""
    requests = stage.model.requests
    listing = look_up(requests[0].body.get("model", GEMINI_MODEL), None, "")
    usd = sum(listing.cost(request.counts) for request in requests)
    mark = "estimated" if usage["estimated"] else "as reported"
    return f"${usage['cost_usd']:.4f} {mark}, for ${usd:.4f} served in {len(requests)} calls"


async def spend(stage, program):
    broken_project(stage.project, "a")
    play(stage, lambda *_: [shell("echo MARK$((6 * 7))"), mend("a"), RESULT])
    *events, result = await stage.run(*one_key(program))
    shown = [event["result"]["text"] for event in events if event["type"] == "tool_finished"]
    assert len(shown) == 3 and "MARK42" in shown[0], shown
    usage = result["usage"]
    assert usage["cost_usd"] > 0 and result["attempts"][0]["usage"] == usage
    served = sum(request.counts.input for request in stage.model.requests)
    assert usage["estimated"] or usage["input_tokens"] == served, (usage, served)
    return _against_what_was_served(stage, usage)


async def budget(stage, program):
    """It would go on for ever, and reports nothing meanwhile. Only our estimate can stop it."""
    broken_project(stage.project, "a")
    stage.model.script = lambda _: shell(f"seq {len(stage.model.requests)} 500")
    *_, result = await stage.run(*one_key(program, "--budget-usd", "0.3"))
    assert result["stopped_by"] == "budget" and result["usage"]["estimated"], result
    return _against_what_was_served(stage, result["usage"])


async def signed_out(stage, program):
    broken_project(stage.project, "a")
    logins = {"claude": ".claude/settings.json", "codex": ".codex/auth.json"}
    (stage.home / logins.get(program, ".gemini/settings.json")).unlink()
    write_files(stage.home, {".config/swarm-tui/config.json": "{}"})
    *_, result = await stage.run(*one_key(program))
    assert KNOWN[program].sign_in in (result["error"] or ""), result


NOT_POSSIBLE = [(signed_out, "opencode")]
"""opencode starts without a login."""
TOGETHER = (claim_swarm, best_of, fix, slow_gate)
FOR_EACH = (
    *(stop, steer, kill_and_resume, refusal, repository_config, logins),
    *(to_do_list, spend, budget, signed_out),
)
