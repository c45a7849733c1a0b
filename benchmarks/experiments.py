"""What the board costs and buys, on the embedded model: small, guided and real."""

import asyncio
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import print_cells, print_header, spread
from benchmarks.tokens import SOURCES
from swarm_tui import events, run_swarm

DESCRIBE = {"goal": "describe each file you take", "claim": "*.py"}
QUESTION = {
    "goal": "which language should a new backend service be written in: Python, Go or Rust?"
}
ARMS = {
    "`--control`": DESCRIBE | {"control": True},
    "claims": DESCRIBE,
    "`--hold 1`": DESCRIBE | {"hold": 1},
    "`--deal`": DESCRIBE | {"deal": True},
    "round cap alone": QUESTION,
    "`--until agree`": QUESTION | {"until": "agree", "choices": "Python,Go,Rust"},
}


def trial(options):
    with TemporaryDirectory() as folder:
        for source in SOURCES[1:8]:
            shutil.copy(source, Path(folder))
        seen = []
        result = asyncio.run(
            run_swarm(**options, model="local", workspace=folder, on_event=seen.append)
        )
    # From the first request, so that loading the model is left out.
    seconds = time.time() - next(
        event.at for event in seen if isinstance(event, events.CallStarted)
    )
    read = {e.result.text for e in seen if isinstance(e, events.ToolFinished) and e.name == "read"}
    return (
        len(read),
        len(result.posts),
        result.turns,
        result.usage.total_tokens,
        seconds,
        result.stopped_by,
    )


def main(runs):
    print_header("arm", "files read", "results posted", "turns", "tokens", "seconds", "stopped by")
    for name, options in ARMS.items():
        *figures, endings = zip(*(trial(options) for _ in range(runs)), strict=True)
        print_cells(
            [
                name,
                *map(spread, figures),
                ", ".join(f"{e} {endings.count(e)}" for e in sorted(set(endings))),
            ]
        )
