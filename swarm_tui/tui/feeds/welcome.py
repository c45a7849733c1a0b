"""The first thing that a new session shows."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from textual.strip import Strip

from swarm_tui.models.names import LOCAL
from swarm_tui.settings import Settings
from swarm_tui.settings.programs import about_programs
from swarm_tui.tui.actions import Prefill
from swarm_tui.tui.drawing.blocks import BLANK, Block, Custom, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import hanging

_CODE = re.compile(r"[\w/-]+\.(py|ts|tsx|js|go|rs|java|kt|rb|c|cc|cpp|cs|php|swift|sh|ex|lua)")
_TYPEABLE = re.compile(r"\w[\w/.-]*")
_FILES_CONSIDERED = 5000


def example_commands(paths: Sequence[str]) -> list[str]:
    typeable = [path for path in paths[:_FILES_CONSIDERED] if _TYPEABLE.fullmatch(path)]
    code = [p for p in typeable if _CODE.fullmatch(p) and "__" not in p and "test" not in p.lower()]
    tops = Counter(path.partition("/")[0] for path in code if "/" in path)
    main_folder = f"{tops.most_common(1)[0][0]}/" if tops else ""
    ranked = sorted(
        code or typeable, key=lambda p: (not p.startswith(main_folder), p.count("/"), len(p))
    )
    if len(files := ranked[:3]) < 2:
        return [
            "/swarm --claim tests,docs,releases --hold 1 say what a new project needs for each key",
            "/swarm --until agree --choices Python,Go,Rust which language suits a small service?",
        ]
    return [
        f"/swarm --claim {','.join(files)} --hold 1 describe each file you take",
        f"/swarm --until agree --choices {','.join(files[:2])} which file most needs tests?",
    ]


def _example(command: str, width: int, look: Look) -> list[Strip]:
    style = look.style(look.members[0], click=Prefill(command))
    return hanging([("   ", style)], [("     ", style)], [(command, style)], width, look.style())


def welcome(model: str | None, examples: Sequence[str], settings: Settings) -> list[Block]:
    about_model = f"The model is {model}. /model changes it."
    if model is None:
        about_model = "No model is set yet. /model offers what it finds here."
    elif model == LOCAL:
        about_model = (
            "The model is local: small, guided, and run on this machine. It shows how a swarm works, "
            "but its answers are weak. /model changes it."
        )
    programs = about_programs(settings)
    first, second = (Custom(text, partial(_example, text)) for text in examples)
    return [
        BLANK,
        Plain("Teams of agents that you can watch, steer and stop.", "accent", emphasis="bold"),
        Plain(about_model, "muted"),
        *([Plain(programs, "muted")] if programs else []),
        BLANK,
        Plain("Ask the orchestrator anything, or divide a job among a swarm:"),
        first,
        BLANK,
        Plain("Or have one vote on a question:"),
        second,
        BLANK,
        Plain(
            "Click an example, or press ↑ to get it. /help lists all commands and keys.", "muted"
        ),
    ]
