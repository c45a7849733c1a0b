"""Members that are right, wrong, lying, conflicting, stopped or dropped, and kills at any point.

CRASH_SEEDS=200 runs more seeds than the usual few.
"""

import asyncio
import json
import os
import random
import re
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from swarm_tui import events as ev
from swarm_tui.session.journal import Journal
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.wire_json import encode
from tests.scripted import Fail, call
from tests.support import PROGRAM, at, cli, git, last_json
from tests.work.workers import CHECK, bash, broken_project, files_on, give_up, on_branch, result

SEEDS = int(os.getenv("CRASH_SEEDS", "2"))
KEYS = [f"key{number}" for number in range(5)]
GATE = "! { test -e left && test -e right; } && ! grep -q '^<<<<<<<' shared"
RESOLVE = "sed -i '/^[<=>]\\{7\\}/d' shared"
MOMENTS = [
    "check_started",
    "check_started",
    "check_ended",
    "attempt_submitted",
    "attempt_ended",
    "attempt_placed",
    "replied",
    "tool_finished",
]


def random_members(seed):
    """Each move leaves a note of its own, by which its work can be told apart afterwards."""

    def script(seen):
        chance, note = (
            random.Random(f"{seed} {seen.agent} {seen.number}"),
            f"note-{seen.agent}-{seen.number}",
        )
        if seen.key is None:
            return (
                call("board_take")
                if "Free keys" in seen.last and "board_take" in seen.tools
                else "done"
            )
        mend = f"touch {note}; {RESOLVE}; echo fixed > {seen.key}"
        moves = {
            "right": [bash(mend), result()],
            "conflicting": [bash(f"{mend}; sed -i '1s/.*/{note}/' shared"), result()],
            "breaking together": [
                bash(f"{mend}; touch {chance.choice(['left', 'right'])}"),
                result(),
            ],
            "wrong": [bash(f"touch {note}; echo wrong > {seen.key}"), result()],
            "lying": [bash(f"touch {note}"), result()],
            "giving up": [bash(mend), give_up()],
            "releasing": [bash(mend), call("board_release", key=seen.key)],
            "unfinished": [bash(mend), call("check")],
            "silent": "It is done.",
            "failing": Fail(400),
        }
        return chance.choices(list(moves.values()), [3, 5, 3, 2, 2, 1, 1, 1, 1, 1])[0]

    return script


def passes(workspace, commit, command):
    folder = workspace.parent / f"checkout-{commit}"
    if not folder.exists():
        git(workspace, "worktree", "add", "--detach", folder, commit)
    return subprocess.run(["bash", "-c", command], cwd=folder).returncode == 0


def notes_that_may_land(events):
    """Those of landed attempts, and of the same member's earlier ones that it kept going with."""
    notes, follows, open_attempt, allowed, needed = {}, {}, {}, set(), set()
    verdicts, given_back = {}, set()
    for event in events:
        if isinstance(event, ev.AttemptStarted):
            open_attempt[event.member], notes[event.attempt] = event.attempt, []
            follows[event.attempt] = event.follows
        elif isinstance(event, ev.Replied) and event.agent in open_attempt:
            written = " ".join(made.arguments for made in event.message.tool_calls)
            notes[open_attempt[event.agent]] += re.findall(r"touch (note-[\w-]+)", written)
        elif isinstance(event, ev.KeyReleased | ev.MemberLeft):
            given_back.add(open_attempt.get(event.member))
        elif isinstance(event, ev.AttemptEnded):
            verdicts[event.attempt] = event.verdict
    for attempt in (name for name, verdict in verdicts.items() if verdict == "landed"):
        needed.update(notes[attempt][-1:])
        while attempt:
            assert verdicts[attempt] != "gave-up"
            assert attempt not in given_back or verdicts[attempt] == "landed"
            allowed.update(notes[attempt])
            attempt = follows[attempt]
    return allowed, needed


def assert_the_trunk_is_sound(workspace, outcome):
    landed = [attempt for attempt in outcome["attempts"] if attempt["verdict"] == "landed"]
    assert Counter(attempt["key"] for attempt in landed) == dict.fromkeys(outcome["done"], 1)
    commits = git(workspace, "rev-list", "out", "^HEAD").split()
    assert sorted(commits) == sorted(attempt["commit"] for attempt in landed)
    for attempt in landed:
        assert passes(workspace, attempt["commit"], CHECK.format(key=attempt["key"]))
    assert passes(workspace, "out", GATE)
    assert [key for key in KEYS if on_branch(workspace, key) != "broken\n"] == sorted(
        outcome["done"]
    )
    allowed, needed = notes_that_may_land(Journal.find(workspace, None).events())
    assert needed <= {name for name in files_on(workspace) if name.startswith("note-")} <= allowed
    assert sorted([*outcome["done"], *outcome["failed"], *outcome["open"]]) == KEYS
    assert outcome["ok"] == (len(outcome["done"]) == len(KEYS))
    assert outcome["stopped_by"] in ("coverage", "tries", "rounds", "members")
    assert git(workspace, "status", "--porcelain") == ""


def kill_at(workspace, chance, *arguments):
    moment, times = chance.choice(MOMENTS), chance.randint(1, 6)
    with subprocess.Popen(
        [*PROGRAM, *arguments, "--json"], cwd=workspace, stdout=subprocess.PIPE
    ) as process:
        for line in process.stdout:
            times -= json.loads(line)["type"].replace("_chosen", "_submitted") == moment
            if not times:
                break
        process.kill()


@pytest.mark.parametrize("best_of", [1, 2], ids=["alone", "in races"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_killed_at_random_points(server, workspace, seed, best_of):
    broken_project(workspace, *KEYS)
    server.script, chance = random_members(seed), random.Random(seed)
    flags = ["--agent", "worker", "--mode", "unsafe", "--claim", "key*", *["--deal"] * (seed % 2)]
    terms = ["--check", CHECK, "--gate", GATE, "--branch", "out", "--best-of", str(best_of)]
    kill_at(workspace, chance, "swarm", *at(server), *flags, *terms, "go")
    kill_at(workspace, chance, "resume")
    assert_the_trunk_is_sound(workspace, last_json(cli(workspace, "resume", "--json")))


@pytest.mark.parametrize("best_of", [1, 2], ids=["alone", "in races"])
@pytest.mark.parametrize("seed", range(SEEDS * 2))
async def test_stopped_and_continued_at_random_points(
    server, open_session, resume, workspace, seed, best_of
):
    broken_project(workspace, *KEYS)
    server.script, chance = random_members(seed), random.Random(seed)
    session, events = await open_session(mode="unsafe"), asyncio.Queue()
    session.subscribe(events.put_nowait)
    options = SwarmOptions(
        "go", 3, "worker", claim=KEYS, deal=bool(seed % 2), check=CHECK, gate=GATE, branch="out"
    )
    options = replace(
        options, best_of=best_of, pick=["first", "smallest"][seed % 2] if best_of > 1 else None
    )
    await session.start_swarm(options)
    for _ in range(4):
        for _ in range(chance.randint(1, 60)):
            if not session.state.swarm.ended:
                await events.get()
        if session.state.swarm.ended:
            break
        member = f"worker-{chance.randint(1, 3)}"
        if chance.random() < 0.5:
            session.stop(member)
        else:
            session.stop_all()
            if chance.random() < 0.5:
                await session.rested()
        session.go_on()
    await session.close()
    assert not [
        e for e in Journal.find(workspace, None).events() if getattr(e, "level", "") == "error"
    ]
    assert_the_trunk_is_sound(workspace, json.loads(encode(await resume())))
