"""`swarm-tui doctor`: each piece that the program needs, and the remedy if it is missing."""

import asyncio
import locale
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from swarm_tui.agents.roster import Roster
from swarm_tui.cli.conventions import convention_lines
from swarm_tui.cli.headless import print_json
from swarm_tui.cli.live_trial import try_model
from swarm_tui.errors import Diagnosis, SwarmError
from swarm_tui.models.addresses import proxy_for
from swarm_tui.models.local.fetch import stored_path
from swarm_tui.models.names import LOCAL, Embedded, Remote, api_keys, locate
from swarm_tui.settings import Settings
from swarm_tui.settings.load import load_settings
from swarm_tui.settings.programs import all_programs, find_command
from swarm_tui.text import masked, one_line, secrets_among
from swarm_tui.tools.mcp_checkup import mcp_lines
from swarm_tui.workspace.listing import ripgrep_path
from swarm_tui.workspace.sandbox import sandbox_problem


def examine(workspace: Path, flags: Mapping[str, Any], *, is_live: bool, as_json: bool) -> int:
    failed = set()
    secrets: list[str] = []

    def show(line: Diagnosis) -> None:
        grade, subject, text = line
        text = masked(text, secrets)
        if grade == "FAIL":
            failed.add(subject)
        if as_json:
            print_json({"type": "check", "subject": subject, "grade": grade.lower(), "text": text})
        else:
            print(f"{grade:<5} {subject:<9} {one_line(text, 600)}", flush=True)

    for line in (*_configuration(workspace, flags), *_programs(), _terminal()):
        show(line)
    if is_live and not failed & {"settings", "model"}:
        settings = load_settings(workspace, flags).settings
        secrets += secrets_among(api_keys(settings))
        asyncio.run(try_model(settings, show))
    return int(bool(failed))


def _configuration(workspace: Path, flags: Mapping[str, Any]) -> Iterator[Diagnosis]:
    try:
        loaded = load_settings(workspace, flags)
    except SwarmError as error:
        yield Diagnosis("FAIL", "settings", str(error))
        return
    if loaded.untrusted:
        yield Diagnosis(
            "note",
            "settings",
            "Part of this workspace's config is ignored. Run `swarm-tui trust`.",
        )
    else:
        yield Diagnosis("ok", "settings", f"The mode is {loaded.settings.mode}.")
    yield from mcp_lines(loaded, workspace)
    yield _model(loaded.settings)
    yield from _agent_programs(loaded.settings)
    roster = Roster(workspace, loaded.settings)
    yield from convention_lines(workspace, roster)
    for problem in roster.problems:
        yield Diagnosis("note", "agents", problem)
    if not os.access(workspace, os.W_OK):
        yield Diagnosis(
            "FAIL", "store", f"{workspace} is read-only, so no session can be stored. Use a copy."
        )


def _agent_programs(settings: Settings) -> Iterator[Diagnosis]:
    for program in all_programs(settings).values():
        if path := find_command(program):
            yield Diagnosis("ok", program.name, f"{program.title} is {path}. It was not started.")
        else:
            yield Diagnosis(
                "note", program.name, f"{program.title} is optional. {program.how_to_install}."
            )


def _model(settings: Settings) -> Diagnosis:
    if settings.base_url and not settings.model:
        return Diagnosis(
            "FAIL", "model", f"{settings.base_url} is set, but no model. Give --model NAME."
        )
    try:
        place = locate(settings.model or LOCAL, settings)
        return _embedded(place) if isinstance(place, Embedded) else _remote(place)
    except SwarmError as error:
        return Diagnosis("FAIL", "model", str(error))


def _embedded(place: Embedded) -> Diagnosis:
    probe = subprocess.run(
        [sys.executable, "-P", "-c", "import xllamacpp"], capture_output=True, text=True
    )
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        remedy = "Install libgomp (Debian: libgomp1), or choose another model."
        return Diagnosis("FAIL", "model", f"The embedded runtime does not load ({cause}). {remedy}")
    is_here = Path(place.source).is_file() or stored_path(place.source).exists()
    return Diagnosis(
        "ok", "model", f"local: {place.source}{'' if is_here else ', downloaded on first use'}."
    )


def _remote(place: Remote) -> Diagnosis:
    url = urlsplit(place.server.url)
    if proxy_for(place.server.url):
        return Diagnosis(
            "note", "model", f"{place.model} is reached through a proxy, so it was not tried."
        )
    try:
        port = url.port or (443 if url.scheme == "https" else 80)
        socket.create_connection((url.hostname, port), timeout=3).close()
    except OSError as error:
        remedy = "Start the server, or check its address and your network."
        return Diagnosis(
            "FAIL",
            "model",
            f"Cannot connect to {url.netloc} ({error.strerror or error}). {remedy}",
        )
    return Diagnosis(
        "ok", "model", f"{place.model} at {url.netloc}, which is up. No request was sent."
    )


def _programs() -> Iterator[Diagnosis]:
    if git := shutil.which("git"):
        yield Diagnosis("ok", "git", git)
    else:
        yield Diagnosis(
            "FAIL", "git", "git is not installed, so members cannot write. Install git."
        )
    try:
        yield Diagnosis("ok", "search", ripgrep_path())
    except SwarmError as error:
        yield Diagnosis("FAIL", "search", str(error))
    if problem := sandbox_problem():
        remedy = "Install bubblewrap, and allow it user namespaces."
        yield Diagnosis(
            "note", "sandbox", f"{problem}, so every command asks and runs unsandboxed. {remedy}"
        )
    else:
        yield Diagnosis(
            "ok",
            "sandbox",
            "sandbox-exec works." if sys.platform == "darwin" else "bubblewrap works.",
        )


def _terminal() -> Diagnosis:
    columns, rows = shutil.get_terminal_size()
    if not sys.stdout.isatty() or os.getenv("TERM", "dumb") == "dumb":
        return Diagnosis(
            "note",
            "terminal",
            "This is no terminal. The app needs one; `run` and `swarm` do not.",
        )
    if locale.getpreferredencoding().lower() != "utf-8":
        return Diagnosis("note", "terminal", "The locale is not UTF-8. Set LANG=C.UTF-8.")
    if columns < 80 or rows < 24:
        return Diagnosis(
            "note", "terminal", f"{columns}×{rows} is cramped. Make it at least 80×24."
        )
    return Diagnosis("ok", "terminal", f"{os.getenv('TERM')}, {columns}×{rows}.")
