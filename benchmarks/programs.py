"""Tries the real agent programs as members: `python -m benchmarks.programs [TRIAL…] [PROGRAM…]`.

It finds Claude Code, Codex, opencode and Gemini CLI on the PATH. They run with dummy keys and a
home of their own, against a scripted model, in a network namespace that has only loopback.
"""

import asyncio
import os
import socket
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.programs_home import Stage
from benchmarks.programs_model import ScriptedModel
from benchmarks.programs_trials import FOR_EACH, NOT_POSSIBLE, TOGETHER
from swarm_tui.settings.programs import KNOWN, find_command

TRIAL_SECONDS = 300
ISOLATED = ("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent")


def isolate(module):
    """Start again with only loopback, and with none of the user's variables."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "ISOLATED" not in os.environ:
        env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "ISOLATED": "1"}
        env["PYTHONPATH"] = str(Path(__file__).parent.parent)
        os.execvpe(ISOLATED[0], [*ISOLATED, sys.executable, "-m", module, *sys.argv[1:]], env)
    if missing := [program for program in KNOWN.values() if not find_command(program)]:
        sys.exit("\n".join(f"{each.title} is missing. {each.how_to_install}." for each in missing))


def passes(model, trial, *arguments):
    label = " ".join([trial.__name__, *arguments])
    with TemporaryDirectory(dir="/var/tmp") as folder:
        stage = Stage(Path(folder).resolve(), model)
        try:
            remark = asyncio.run(asyncio.wait_for(trial(stage, *arguments), TRIAL_SECONDS))
        except Exception:
            print(f"FAIL  {label}\n{traceback.format_exc(limit=-2)}{stage.errors.read_text()}")
            for request in model.requests[-1:]:
                print(
                    f"Request {len(model.requests)} ended with: {request.text[-1500:]}", flush=True
                )
            return False
    print(f"ok    {label:<28} {remark or ''}", flush=True)
    return True


def main(words):
    names = [trial.__name__ for trial in (*TOGETHER, *FOR_EACH)]
    if unknown := set(words).difference(names, KNOWN):
        sys.exit(f"Unknown: {', '.join(unknown)}. There are {', '.join([*names, *KNOWN])}.")
    wanted = set(words).intersection(names) or names
    programs = [name for name in KNOWN if name in words] or KNOWN
    runs = [(trial,) for trial in TOGETHER]
    runs += [(trial, program) for trial in FOR_EACH for program in programs]
    runs = [run for run in runs if run not in NOT_POSSIBLE]
    model = ScriptedModel()
    results = [passes(model, *run) for run in runs if run[0].__name__ in wanted]
    print(f"{sum(results)} of {len(results)} passed.")
    return int(not all(results))


if __name__ == "__main__":
    isolate("benchmarks.programs")
    sys.exit(main(sys.argv[1:]))
