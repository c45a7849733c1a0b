"""The options that several commands share, and how they become settings."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from swarm_tui.commands.swarm_flags import FLAGS

Model = Annotated[str | None, Option(metavar="NAME", help="PROVIDER:NAME, or local.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="A Chat Completions server.")]
Mode = Annotated[
    str | None, Option("--mode", metavar="MODE", help="spec-draft, ask, auto or unsafe.")
]
Allow = Annotated[list[str] | None, Option(metavar="TOOLS", help="Tools that need no approval.")]
Guided = Annotated[bool, Option("--guided", help="Guide a model that cannot call tools.")]
BudgetTokens = Annotated[int | None, Option(metavar="N", help="Tokens that the run may use.")]
BudgetUsd = Annotated[float | None, Option(metavar="N", help="Dollars that the run may spend.")]
Apply = Annotated[bool, Option("--apply", help="Apply members' changes if the run succeeds.")]
Branch = Annotated[str | None, Option(metavar="NAME", help=FLAGS["branch"].help)]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help=FLAGS["cluster"].help)]
Setup = Annotated[str | None, Option(metavar="CMD", help=FLAGS["setup"].help)]
Members = Annotated[list[str] | None, Option("--member", metavar="ID", help="Only this member's.")]
Keys = Annotated[list[str] | None, Option("--key", metavar="KEY", help="Only this key's.")]
Attempts = Annotated[
    list[str] | None,
    Option("--attempt", metavar="ID", help="Only this attempt's, even if set aside."),
]
Paths = Annotated[
    list[str] | None, Option("--path", metavar="PATH", help="Only this file, folder or glob.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON event a line.")]
SessionId = Annotated[
    str, Argument(metavar="[ID]", help="The default is the last one here.", show_default=False)
]


def swarm_flag(name: str) -> Any:
    flag = FLAGS[name]
    return Option(f"--{name}", metavar=flag.value or None, help=flag.help, show_default=False)


def settings_in(context: typer.Context) -> dict[str, Any]:
    """The settings among a command's options, and among any given before the command's name."""
    layers = (context.find_root().params, context.params)
    given = {
        k: v
        for layer in layers
        for k, v in layer.items()
        if v is not False and v not in (None, (), [])
    }
    flags: dict[str, Any] = {
        name: given[name]
        for name in ("model", "base_url", "mode", "guided", "cluster", "setup")
        if name in given
    }
    if "allow" in given:
        flags["allow"] = ",".join(given["allow"])
    if budget := {
        unit: given[f"budget_{unit}"] for unit in ("usd", "tokens") if f"budget_{unit}" in given
    }:
        flags["budget"] = budget
    return flags


def joined(values: list[str] | None) -> str:
    return ",".join([*values, ""]) if values else ""
