"""Input tokens, counted from the requests of a scripted member that takes, reads and reports."""

import asyncio
import json
import re
import shutil
import traceback
from bisect import bisect
from functools import partial
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import print_cells, print_header
from swarm_tui import run_swarm
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS
from tests.scripted import ScriptedServer, call

SOURCES = sorted(
    (Path(json.__file__).parent.parent / "asyncio").glob("*.py"), key=lambda p: p.stat().st_size
)
"""Real code that the prompts were not tuned to."""
FINDING = (
    "It defines a few classes and functions. They are used by the event loop and have no state."
)
ARGUMENT = " ".join([FINDING] * 9)
ANY_NUMBER = 1000


def prompt_of(seen):
    return json.dumps([seen.body.get("tools"), seen.messages], separators=(",", ":"))


def tokens(requests):
    return sum(len(prompt_of(seen)) for seen in requests) / 4


def cacheable(requests):
    """The share of all input that repeats the start of an earlier request."""
    earlier, shared, total = [], 0, 0
    for prompt in map(prompt_of, requests):
        # In sorted order, the longest common start is with a neighbour.
        at = bisect(earlier, prompt)
        neighbours = earlier[max(0, at - 1) : at + 1]
        starts = (commonprefix([prompt, other]) for other in neighbours)  # noqa: RUF071
        shared += max(map(len, starts), default=0)
        total += len(prompt)
        earlier.insert(at, prompt)
    return shared / total


def billed(requests):
    """The input as it is charged where a cached token costs a tenth."""
    return tokens(requests) * (1 - 0.9 * cacheable(requests))


def reporter(calls_a_reply):
    """A member that reports on the files that it is shown, and takes more keys when it has none."""

    def script(seen):
        assert "For more, use offset=" not in seen.text, "a file is too large for one read"
        in_view = re.findall(r"^File (\S+):$", seen.text, re.MULTILINE)
        if keys := [key for key in in_view if key not in reported][:calls_a_reply]:
            reported.update(keys)
            return [call("board_post", kind="result", key=key, text=FINDING) for key in keys]
        free = re.findall(r"Free keys: (.*)", seen.last)
        if not free:
            return "Nothing is left."
        hold = int(re.search(r"You may hold (\d+)", json.dumps(seen.body["tools"]))[1])
        return [call("board_take")] * min(hold, free[-1].count(".py"), calls_a_reply)

    reported = set()
    return script


def by_hand(names):
    """Each of three members reads its whole share in one request, and then answers."""

    def script(seen):
        share = names[int(seen.agent.split("-")[1]) - 1 :: 3]
        if not seen.number:
            return [call("read", path=name) for name in share]
        return " ".join([FINDING] * len(share))

    return script


def measure(sources, calls_a_reply=ANY_NUMBER, **options):
    server = ScriptedServer()
    with TemporaryDirectory() as folder:
        names = [f"file_{number:03}.py" for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            shutil.copy(source, Path(folder, name))
        server.script = by_hand(names) if options.get("control") else reporter(calls_a_reply)
        goal = "Describe each file in two sentences."
        result = asyncio.run(
            run_swarm(goal, claim="*.py", workspace=folder, settings=server.settings, **options)
        )
    server.close()
    assert result.ok, result.output
    assert options.get("control") or len(result.done) == len(sources)
    return server.requests


def debate(rounds, speak):
    """Three members each say something new in every round, and never agree."""
    server = ScriptedServer()
    server.script = speak
    until = "agree" if speak is voting else None
    settings = server.settings | {"budget": {"tokens": 10**9}}
    with TemporaryDirectory() as folder:
        asyncio.run(
            run_swarm("Discuss.", rounds=rounds, until=until, workspace=folder, settings=settings)
        )
    server.close()
    assert len(server.requests) == 3 * rounds
    return server.requests


def answering(seen):
    return f"{seen.number}. {FINDING}"


def posting(seen):
    return call("board_post", kind="result", text=answering(seen))


def voting(seen):
    return call("board_vote", answer=seen.agent, reason=f"{seen.number}. {ARGUMENT}")


def row(what, requests, baseline, most):
    ratio = tokens(requests) / tokens(baseline)
    cells = [
        what,
        f"{ratio:.2f}× ({tokens(requests):,.0f} tokens, {len(requests)} requests)",
        f"{billed(requests) / billed(baseline):.2f}×",
    ]
    print_cells([*cells, *verdict(ratio, most)])


def verdict(ratio, most):
    return f"≤ {most}×", "met" if ratio <= most else "**missed**"


def file_rows(label, files):
    size = sum(path.stat().st_size for path in files) / len(files) / 1000
    control = measure(files, control=True)
    against = f"against a split by hand, 7 {label} files of {size:.1f} KB"
    row(f"input with `--deal` {against}", measure(files, deal=True), control, 1.1)
    row(f"input with claims {against}", measure(files), control, 1.5)
    if label == "typical":
        slow = "the same with claims, by a model that makes one call a reply"
        row(slow, measure(files, 1), control, 1.5)


def keys_row():
    file = SOURCES[len(SOURCES) // 2]
    few, many = (tokens(measure([file] * keys)) / keys for keys in (20, 200))
    shown = f"{many / few:.2f}× ({many:,.0f} tokens)"
    print_cells(["input a key at 200 keys against 20", shown, "", *verdict(many / few, 2)])


def rounds_row(what, speak):
    row(f"input for 100 rounds against 10, {what}", debate(100, speak), debate(10, speak), 15)


def main(runs):
    print_header("what", "measured", "with a prefix cache", "target", "")
    middle = len(SOURCES) // 2
    readable = [path for path in SOURCES if path.stat().st_size < MAX_OUTPUT_CHARS]
    rows = [
        partial(file_rows, "small", SOURCES[1:8]),
        partial(file_rows, "short", SOURCES[middle - 9 : middle - 2]),
        partial(file_rows, "typical", SOURCES[middle - 3 : middle + 4]),
        partial(file_rows, "long", SOURCES[middle + 3 : middle + 10]),
        partial(file_rows, "large", readable[-7:]),
        keys_row,
        partial(rounds_row, "an answer in words each", answering),
        partial(rounds_row, "a short post each", posting),
        partial(rounds_row, f"a vote with {len(ARGUMENT)} characters of argument each", voting),
    ]
    for print_rows in rows:
        try:
            print_rows()
        except Exception:
            traceback.print_exc()
