"""Photographs a mixed swarm in tmux: `python -m screenshots.programs`.

The four real agent programs and a member of our own work against a scripted model, set up as in
`benchmarks/programs.py`. PNGs need rsvg-convert and the Fira Code font.
"""

import io
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from benchmarks.programs import isolate
from benchmarks.programs_home import Stage
from benchmarks.programs_model import Move, ScriptedModel, board, plan, shell
from benchmarks.programs_trials import ALL, play
from tests.support import PROGRAM, make_repository

HERE = Path(__file__).parent
NAMES = ("csv", "env", "ini", "json", "ldif", "make", "sql", "toml", "tsv", "xml", "yaml", "zone")
SWARM = (
    f"/swarm --agent {ALL},worker --concurrency 5 --claim 'parsers/*.py' --deal "
    f"--check 'python3 {{key}}' make each parser accept tabs"
)
PARSER = 'def split(line):\n    return line.split(" ")\n\nassert split("a\\tb") == ["a", "b"]\n'
FIRA_CODE_WIDTH = 8 / 13
SIZES = {"programs_wide": (200, 50), "programs_small": (80, 24)}


class Tmux:
    def __init__(self, socket):
        self._command = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket)]

    def __call__(self, *words):
        return subprocess.check_output([*self._command, *map(str, words)], text=True)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 120
        while not re.search(pattern, screen := self("capture-pane", "-p")):
            if time.monotonic() > deadline:
                sys.exit(f"The screen never showed {pattern!r}:\n{screen}")
            time.sleep(0.3)

    def enter(self, line):
        self("send-keys", "-l", line)
        time.sleep(1)  # An enter straight after text would be taken for a part of a paste.
        self("send-keys", "Enter")

    def photograph(self, name, width, height):
        self("resize-window", "-x", width, "-y", height)
        time.sleep(3)
        console = Console(file=io.StringIO(), record=True, width=width, color_system="truecolor")
        screen = self("capture-pane", "-p", "-e", "-N").removesuffix("\n")
        console.print(Text.from_ansi(screen), no_wrap=True)
        svg = console.export_svg(title="swarm-tui", font_aspect_ratio=FIRA_CODE_WIDTH)
        svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
        subprocess.run(["rsvg-convert", "-o", HERE / f"{name}.png"], input=svg.encode(), check=True)


def script(stage):
    """Each member lands one key, and is still at work on its second. Return those at work."""
    first_keys, at_work = {}, set()

    def moves(program, key):
        mend = shell(f"""sed -i 's/split(" ")/split()/' {key}""", "It splits on spaces only.")
        if first_keys.setdefault(program, key) == key:
            done = board("board_post", kind="result", text=f"Split on any whitespace in {key}")
            return [mend, done]
        at_work.add(program)
        steps = plan("Read the parser", "Accept tabs", "Run the check")
        read = shell(f"cat {key}", f"I will read {key} first.")
        return [steps, read, mend, Move(wait=600)]

    play(stage, moves)
    return at_work


def photograph(stage, tmux):
    make_repository(stage.project, {f"parsers/{name}_format.py": PARSER for name in NAMES})
    stage.configure(**stage.own_model, allow=[*ALL.split(","), "bash", "write", "edit"])
    at_work = script(stage)
    app = f"COLORTERM=truecolor {shlex.join(PROGRAM)}"
    tmux("new-session", "-d", "-x", 200, "-y", 50, "-c", stage.project, app)
    try:
        tmux.wait_for("can be members")
        tmux.enter(SWARM)
        tmux.wait_for(r"5/12|5 of 12")
        while len(at_work) < 5:
            time.sleep(0.3)
        time.sleep(10)
        for name, size in SIZES.items():
            tmux.photograph(name, *size)
    finally:
        tmux("kill-server")


if __name__ == "__main__":
    isolate("screenshots.programs")
    with TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        photograph(Stage(Path(folder), ScriptedModel()), Tmux(Path(folder, "tmux")))
