"""Landing 40 submissions from 8 members behind a 5 s gate, against gating one at a time."""

import asyncio
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import is_wanted, keeping_on
from benchmarks.rows import figure, print_cells, print_header
from swarm_tui import events as ev
from swarm_tui import run_swarm
from tests.scripted import ScriptedServer
from tests.work.workers import WRITERS, bash, broken_project, result, write

KEYS = [f"key-{number:02}" for number in range(40)]
MEMBERS = 8
GATE_SECONDS = 5
GATE = f"sleep {GATE_SECONDS}; ! test -e bad"


def workers(bad_keys, longest_reply):
    """The first submission for a bad key breaks the gate, and the second is good."""
    still_bad = set(bad_keys)

    async def script(seen):
        if not seen.key:
            return "Nothing is left."
        await asyncio.sleep(random.Random(seen.key).uniform(0, longest_reply))
        if seen.key in still_bad:
            still_bad.remove(seen.key)
            return [write(seen.key), write("bad"), result()]
        if seen.key in bad_keys:
            return [bash("rm bad"), result()]
        return [write(seen.key), result()]

    return script


def measure(script):
    """Return the events of one swarm, from its first submission to its last verdict."""
    server, events = ScriptedServer(), []
    server.script = script
    with TemporaryDirectory() as folder:
        broken_project(Path(folder), *KEYS)
        options = WRITERS | {"settings": server.settings | WRITERS["settings"]}
        outcome = asyncio.run(
            run_swarm(
                "Mend each key.",
                claim=KEYS,
                members=MEMBERS,
                concurrency=MEMBERS,
                gate=GATE,
                workspace=folder,
                on_event=events.append,
                **options,
            )
        )
    server.close()
    assert len(outcome.done) == len(KEYS), outcome.output
    first = min(at for at, event in enumerate(events) if isinstance(event, ev.AttemptSubmitted))
    last = max(at for at, event in enumerate(events) if isinstance(event, ev.AttemptEnded))
    return events[first : last + 1]


def print_row(what, bad_keys, longest_reply, most):
    events = measure(workers(bad_keys, longest_reply))
    submissions = sum(isinstance(event, ev.AttemptSubmitted) for event in events)
    gates = sum(isinstance(event, ev.CheckStarted) for event in events)
    seconds = events[-1].at - events[0].at
    ratio = seconds / (submissions * GATE_SECONDS)
    figures = [str(submissions), str(gates), figure(seconds), f"{ratio:.2f}×"]
    print_cells([what, *figures, f"≤ {most}×", "met" if ratio <= most else "**missed**"])


def main(runs):
    print_header("what", "submissions", "gates run", "seconds", "ratio", "target", "")
    for what, *case in (
        ("all good, instant replies", [], 0, 0.25),
        ("all good, replies of 0 to 3 s", [], 3, 0.25),
        ("one key in ten is bad at first, instant replies", KEYS[5::10], 0, 0.5),
        ("one key in ten is bad at first, replies of 0 to 3 s", KEYS[5::10], 3, 0.5),
    ):
        if is_wanted(what):
            with keeping_on(what):
                print_row(what, *case)
