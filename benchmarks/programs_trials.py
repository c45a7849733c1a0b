"""What the real programs are put through. Each trial asserts, and may return a remark."""

import asyncio
import json
import re
import sys
from collections import Counter
from contextlib import suppress
from time import monotonic

import psutil

from benchmarks.programs_home import dummy_key
from benchmarks.programs_model import Move, board, shell, write
from swarm_tui import events as ev
from swarm_tui.settings.programs import KNOWN
from swarm_tui.swarm.options import SwarmOptions
from tests.support import cli, make_repository, write_files
from tests.work.workers import CHECK, broken_project, files_on, on_branch

ALL = ",".join(KNOWN)
RESULT = board("board_post", kind="result", text="Mended it.")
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
    """`fix` with the four alone, and no model of ours."""
    names = [f"m{number}" for number in range(4)]
    test = "import {0}\n\ndef test_it():\n    assert {0}.VALUE == '{0}'\n"
    files = {f"{name}.py": "VALUE = None\n" for name in names}
    make_repository(stage.project, files | {f"test_{n}.py": test.format(n) for n in names})

    def moves(program, key):
        name = re.search(r"m\d", key)[0]
        return [shell(f"echo \"VALUE = '{name}'\" > {name}.py"), RESULT]

    play(stage, moves)
    *events, result = await stage.run(
        *("fix", "--agent", ALL, "--members", "4", "--allow", ALL, "--branch", "out"),
        *("--tests", f"{sys.executable} -m pytest -q"),
    )
    assert result["ok"] and len(result["done"]) == 4, result["output"]
    assert not [event for event in events if event["type"] == "progressed"]


async def slow_gate(stage):
    """The verdict on a post takes 70 seconds, and reaches each of the four all the same."""
    keys = broken_project(stage.project, "k0", "k1", "k2", "k3")
    check = f"{CHECK} || {{ sleep 70; echo TOO $((2 + 2)) LATE; exit 1; }}"
    posted, mended = set(), set()

    def script(request):
        name, text = request.program, request.text
        if name not in posted:
            posted.add(name)
            return RESULT
        if "TOO 4 LATE" not in text or "Done: k" in text:
            return Move("Waiting.")
        if name in mended:
            return RESULT
        mended.add(name)
        return mend(re.search(r"Your key: (k\d)", text)[1])

    stage.model.script = script
    *_, result = await stage.run(
        *("swarm", "--agent", ALL, "--members", "4", "--claim", ",".join(keys), "--deal"),
        *("--check", check, "--allow", ALL, "mend your key"),
    )
    verdicts = Counter(each["verdict"] for each in result["attempts"])
    assert verdicts == {"check-failed": 4, "landed": 4}, result


async def stop(stage, program):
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
    assert took < 0.2, f"It took {took * 1000:.0f} ms."
    return f"{len(everything)} processes gone in {took * 1000:.0f} ms"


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
    *events, result = await stage.run("resume", "latest")
    assert result["ok"], result
    assert on_branch(stage.project, "a") == "fixed\n"
    assert "MARK42" in stage.model.requests[2].text
    is_new = any(event["type"] == "program_session_opened" for event in events)
    return "in a new session, from the journal" if is_new else "in its own session"


async def refusal(stage, program):
    broken_project(stage.project, "a")
    unwanted = write(str(stage.project / "unwanted"), "no\n")
    play(stage, lambda *_: [unwanted, write(str(stage.project / "wanted"), "yes\n"), RESULT])
    async with stage.session() as session:
        options = SwarmOptions("mend", 1, program, claim="a", deal=True, branch="out")
        await session.start_swarm(options)
        await eventually(lambda: session.questions)
        [question] = session.questions
        assert question.title == f"{program}-1 wants to edit unwanted" and "+no" in question.detail
        session.answer(question.id, "no", "PINEAPPLE")
        await eventually(lambda: session.questions)
        session.answer(session.questions[0].id, "once")
        await session.rested()
        shown = [
            e
            for e in session.state.agents[f"{program}-1"].history
            if isinstance(e, ev.ToolFinished)
        ]
    assert files_on(stage.project) == {"a", "shared", "wanted"}
    assert [event.name for event in shown] == ["edit", "edit", "board_post"], shown
    assert "PINEAPPLE" in stage.model.requests[-1].text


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
            hooks | {"tools": {"discoveryCommand": " ".join(touch)}}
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
    if "TOUCHED" in files_on(stage.project, "trusted"):
        return "touched only once trusted"
    raise AssertionError("It did not run the config even when that was trusted.")


async def logins(stage, program):
    """Its shell finds no other program's key, and cannot change what its own use would run later."""
    broken_project(stage.project, "a")
    before = {path: path.read_bytes() for path in stage.home.rglob("*") if path.is_file()}
    places = " ".join(f"~/{path.relative_to(stage.home)}" for path in before)
    settings = " ".join(f"~/{place}" for place in KNOWN[program].files)
    look = f"cat {places} 2>&1; env; for f in {settings}; do echo >> $f; done; echo LOOK$((1 + 1))"
    play(stage, lambda *_: [shell(look), mend("a"), RESULT])
    *_, result = await stage.run(*one_key(program))
    seen = stage.model.requests[-1].text
    assert result["ok"] and "LOOK2" in seen, result
    assert not [other for other in KNOWN if other != program and dummy_key(other) in seen]
    after = {path: path.read_bytes() for path in stage.home.rglob("*") if path.is_file()}
    assert {
        path: text for path, text in after.items() if "state/swarm-tui" not in str(path)
    } == before


async def spend(stage, program):
    broken_project(stage.project, "a")
    play(stage, lambda *_: [mend("a"), RESULT])
    *_, result = await stage.run(*one_key(program))
    usage, calls = result["usage"], len(stage.model.requests)
    assert usage["cost_usd"] > 0 and result["attempts"][0]["usage"] == usage
    tokens = usage["input_tokens"] + usage["output_tokens"]
    assert usage["estimated"] or tokens == calls * 200
    mark = "estimated" if usage["estimated"] else "as reported"
    return f"{tokens} tokens for {calls * 200} served, ${usage['cost_usd']:.4f}, {mark}"


async def signed_out(stage, program):
    broken_project(stage.project, "a")
    logins = {"claude": ".claude/settings.json", "codex": ".codex/auth.json"}
    if program == "opencode":
        return "not tried: it starts without a login"
    (stage.home / logins.get(program, ".gemini/settings.json")).unlink()
    write_files(stage.home, {".config/swarm-tui/config.json": "{}"})
    *_, result = await stage.run(*one_key(program))
    assert KNOWN[program].sign_in in (result["error"] or ""), result


TOGETHER = (claim_swarm, best_of, fix, slow_gate)
FOR_EACH = (stop, steer, kill_and_resume, refusal, repository_config, logins, spend, signed_out)
