"""Input tokens, counted from the requests of a scripted member that takes, reads and reports."""

import asyncio
import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import print_cells, print_header
from swarm_tui import run_swarm
from tests.scripted import ScriptedServer, call, diligent

SOURCES = sorted(
    (Path(json.__file__).parent.parent / "asyncio").glob("*.py"), key=lambda p: p.stat().st_size
)
"""Real code that the prompts were not tuned to."""
FINDING = (
    "It defines a few classes and functions. They are used by the event loop and have no state."
)


def prompt_of(seen):
    return json.dumps([seen.body.get("tools"), seen.messages], separators=(",", ":"))


def tokens(requests):
    return sum(len(prompt_of(seen)) for seen in requests) / 4


def cacheable(requests):
    """The share of all input that repeats the start of an earlier request."""
    prompts = [prompt_of(seen) for seen in requests]
    shared = (
        max((len(os.path.commonprefix([prompt, earlier])) for earlier in prompts[:at]), default=0)  # noqa: RUF071
        for at, prompt in enumerate(prompts)
    )
    return sum(shared) / sum(map(len, prompts))


def reporting(seen):
    reply = diligent(seen)
    if getattr(reply, "name", "") == "board_post":
        reply.arguments["text"] = FINDING
    return reply


def by_hand(names):
    """Each of three members reads its whole share in one request, and then answers."""

    def script(seen):
        share = names[int(seen.agent.split("-")[1]) - 1 :: 3]
        if not seen.number:
            return [call("read", path=name) for name in share]
        return " ".join([FINDING] * len(share))

    return script


def measure(sources, **options):
    server = ScriptedServer()
    with TemporaryDirectory() as folder:
        names = [f"file_{number:03}.py" for number in range(len(sources))]
        for name, source in zip(names, sources, strict=True):
            shutil.copy(source, Path(folder, name))
        server.script = by_hand(names) if options.get("control") else reporting
        goal = "Describe each file in two sentences."
        result = asyncio.run(
            run_swarm(goal, claim="*.py", workspace=folder, settings=server.settings, **options)
        )
    server.close()
    assert result.ok, result.output
    return result, server.requests


def tokens_of_rounds(rounds):
    """Three members each post a finding in every round."""
    server = ScriptedServer()
    server.script = lambda seen: f"{seen.number}. {FINDING}"
    with TemporaryDirectory() as folder:
        asyncio.run(
            run_swarm("Discuss.", rounds=rounds, workspace=folder, settings=server.settings)
        )
    server.close()
    assert len(server.requests) == 3 * rounds
    return tokens(server.requests)


def row(what, shown, value, most, requests=None):
    cached = f"{cacheable(requests):.0%}" if requests else ""
    print_cells([what, shown, cached, f"≤ {most}×", "met" if value <= most else "**missed**"])


def main(runs):
    print_header("what", "measured", "a prefix cache can serve", "target", "")
    middle = len(SOURCES) // 2
    for label, files in (
        ("small", SOURCES[1:8]),
        ("short", SOURCES[middle - 9 : middle - 2]),
        ("typical", SOURCES[middle - 3 : middle + 4]),
    ):
        size = sum(path.stat().st_size for path in files) / len(files) / 1000
        control = tokens(measure(files, control=True)[1])
        for flag, options, most in (("`--deal`", {"deal": True}, 1.1), ("claims", {}, 1.5)):
            result, requests = measure(files, **options)
            assert len(result.posts) == 7
            ratio = tokens(requests) / control
            what = f"input with {flag} against a split by hand, 7 {label} files of {size:.1f} KB"
            row(
                what,
                f"{ratio:.2f}× ({tokens(requests):,.0f} tokens, 7 results)",
                ratio,
                most,
                requests,
            )
    few, many = (tokens(measure([SOURCES[middle]] * keys)[1]) / keys for keys in (20, 200))
    row(
        "input a key at 200 keys against 20",
        f"{many / few:.2f}× ({many:,.0f} tokens)",
        many / few,
        2,
    )
    short, long = tokens_of_rounds(10), tokens_of_rounds(100)
    shown = f"{long / short:.1f}× ({long:,.0f} tokens)"
    row("input for 100 rounds against 10", shown, long / short, 15)
