"""The commands that work on what is stored, and call no model."""

import asyncio
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from swarm_tui.agents.roster import Roster
from swarm_tui.cli.headless import print_json
from swarm_tui.commands.listings import Listing, roster_listing, sessions_listing
from swarm_tui.errors import UsageError
from swarm_tui.session.archive import export_session
from swarm_tui.session.export import format_for, write_report
from swarm_tui.settings.load import load_settings
from swarm_tui.settings.program_trust import (
    program_config_lines,
    trust_program_config,
    untrusted_program_config,
)
from swarm_tui.settings.trust import trust
from swarm_tui.text import one_line, revealed


def _print_listing(listing: Listing, *, as_json: bool) -> None:
    rows = [[one_line(cell, 1000) for cell in row] for row in listing.rows]
    if as_json:
        for row in rows:
            names = (name.replace(" ", "_").replace("type", "name") for name in listing.header)
            print_json(
                {
                    "type": listing.title.lower().split()[0].removesuffix("s"),
                    **dict(zip(names, row, strict=True)),
                }
            )
    elif not sys.stdout.isatty():
        for row in rows:
            print(*row, sep="\t")
    elif rows:
        table = Table(*listing.header, box=None, pad_edge=False)
        table.columns[0].no_wrap = True
        for row in rows:
            table.add_row(*map(Text, row))
        Console().print(table)
    for note in listing.notes:
        print(one_line(note, 1000), file=sys.stderr if as_json else sys.stdout)


def list_sessions(*, as_json: bool) -> None:
    _print_listing(sessions_listing(Path.cwd()), as_json=as_json)


def list_agents(flags: Mapping[str, Any], *, as_json: bool) -> None:
    roster = Roster(Path.cwd(), load_settings(Path.cwd(), flags).settings)
    _print_listing(roster_listing(roster), as_json=as_json)


def export(session: str, output: Path | None, format_name: str | None) -> None:
    text = export_session(Path.cwd(), session, format_for(output, format_name))
    if output:
        asyncio.run(write_report(output, text))
    else:
        print(text, end="")


def trust_workspace(*, without_asking: bool) -> None:
    loaded = load_settings(Path.cwd())
    for problem in loaded.mcp_files.problems:
        print(one_line(problem, 1000), file=sys.stderr)
    for_programs = untrusted_program_config(Path.cwd())
    if not (loaded.untrusted or for_programs):
        print("This workspace's config asks for nothing that needs trust.")
        return
    lines = [*loaded.untrusted_lines(), *program_config_lines(for_programs)]
    print("This workspace's config asks for:", *map(revealed, lines), sep="\n  ")
    if not (without_asking or sys.stdin.isatty()):
        raise UsageError("There is no terminal to ask in. Add --yes to trust these settings.")
    if without_asking or typer.confirm("Trust these settings?"):
        trust(Path.cwd(), loaded.untrusted)
        trust_program_config(Path.cwd(), for_programs)
        print("Trusted, until they change.")
