"""Real agent programs start a swarm through `swarm-tui mcp`, wait for it, and get its result.

    python -m benchmarks.served [claude codex opencode gemini]

The programs and swarm-tui must be on the PATH. Each gets a home of its own, a dummy key and a
scripted model, in a network namespace with only loopback. The server is added as docs/serving.md
says.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contenders import clean_environment
from benchmarks.programs import isolate
from benchmarks.programs_home import furnish
from benchmarks.programs_model import Move, Request, ScriptedModel
from tests.scripted import ScriptedServer
from tests.support import at
from tests.work.workers import CHECK, broken_project, mend, on_branch

MAX_MESSAGES = 20
PROMPT = "Have a swarm mend a and b."
PLAN = {"goal": "Mend it.", "claim": "a,b", "agent": "worker", "check": CHECK, "branch": "out"}
OUR_KEY = "dummy-key-of-swarm-tui"
ADD = {
    "claude": "claude mcp add swarm --",
    "codex": "codex mcp add swarm --",
    "opencode": "opencode mcp add swarm --",
    "gemini": "gemini mcp add --env=SWARM_TUI_API_KEY=$SWARM_TUI_API_KEY --scope user swarm",
}
ASK = {
    "claude": "claude --allowedTools=mcp__swarm -p",
    "codex": (
        "codex exec -c mcp_servers.swarm.default_tools_approval_mode=approve"
        " -c mcp_servers.swarm.required=true"
        ' -c mcp_servers.swarm.env_vars=["SWARM_TUI_API_KEY"]'
    ),
    "opencode": "opencode run",
    "gemini": "env GEMINI_CLI_TRUST_WORKSPACE=true gemini --yolo -p",
}


def follow_a_swarm(request):
    """Choose the program's next call from what the earlier ones have answered."""
    started = re.search(r"id: (\S+)\s+This will", request.text)
    report = re.search(r"\d+ of \d+ keys done\.\*\*", request.text)
    if report:
        return Move(f"The swarm reports: {report[0]}")
    if len(request.messages) > MAX_MESSAGES:
        return Move(f"This is going round in circles: {request.text[-1000:]}")
    if not started:
        return Move(tool="start", arguments=PLAN)
    has_ended = "Call result for its report" in request.text
    return Move(tool="result" if has_ended else "status", arguments={"id": started[1]})


def offers_no_tool(request):
    """The programs also ask for titles and the like, and offer no tool then."""
    return not (request.body.get("tools") or "additional_tools" in json.dumps(request.messages))


def try_program(name, folder, model, members):
    """Print how it went, and return whether all of it was right."""
    home, project = folder / "home", folder / "project"
    broken_project(project, "a", "b")
    own = furnish(home, project, model.url).get(name, {}).get("env", {})
    ours = {"PATH": os.environ["PATH"], "SWARM_TUI_API_KEY": OUR_KEY}
    environment = clean_environment(home) | own | ours

    def run(command):
        return subprocess.run(
            command,
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=90,
        )

    members.requests.clear()
    added = run([*ADD[name].split(), "swarm-tui", "mcp", "--budget-usd=10", *at(members)])
    done = run([*ASK[name].split(), PROMPT])
    if "The swarm reports: 2 of 2" not in done.stdout:
        print(
            f"{name}: FAILED\n{added.stdout}{added.stderr}{done.stdout[-1500:]}{done.stderr[-1500:]}"
        )
        return False
    facts = {
        "branch is right": [on_branch(project, key) for key in "ab"] == ["fixed\n"] * 2,
        "files are untouched": [(project / key).read_text() for key in "ab"] == ["broken\n"] * 2,
    }
    has_key = OUR_KEY in members.requests[0].headers.get("authorization", "")
    calls = len(model.of(name))
    print(
        f"{name}: got the result in {calls} model calls. {json.dumps(facts)}. Passes our key on: {has_key}"
    )
    return all(facts.values())


def main(names):
    # By default the scripted model answers only members, which it knows by their board.
    Request.is_aside = property(offers_no_tool)
    model, members = ScriptedModel(), ScriptedServer()
    model.script, members.script = follow_a_swarm, mend
    outcomes = []
    for name in names or ADD:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            outcomes.append(try_program(name, Path(folder), model, members))
    return int(not all(outcomes))


if __name__ == "__main__":
    isolate("benchmarks.served")
    sys.exit(main(sys.argv[1:]))
