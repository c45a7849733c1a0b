"""The Python API."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from swarm_tui.events import Event
from swarm_tui.records import AgentType, Result
from swarm_tui.session.opening import LAST
from swarm_tui.session.unattended import Unattended
from swarm_tui.swarm.options import StopRule, SwarmOptions


class RunOptions(TypedDict, total=False):
    workspace: str | Path
    """The repository. The default is the current folder."""
    settings: Mapping[str, Any]
    """Any of the settings. These come before the environment and the config files."""
    apply: bool
    """Apply the members' changes if the run succeeds."""
    branch: str | None
    """Write the trunk to this new branch, however the run ends."""
    agent_types: Sequence[AgentType]
    """Added to the roster."""
    on_event: Callable[[Event], None]
    """Called with each event, once it is stored."""
    interrupt: asyncio.Event
    """Set it to stop early and still get a result."""


def _unattended(options: RunOptions, model: str | None = None) -> Unattended:
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return Unattended(
        Path(options.get("workspace", ".")),
        {**options.get("settings", {}), **({"model": model} if model else {})},
        options.get("apply", False),
        options.get("agent_types", ()),
        options.get("on_event"),
        options.get("interrupt") or asyncio.Event(),
        branch=options.get("branch"),
    )


async def run_swarm(
    goal: str,
    *,
    members: int = SwarmOptions.members,
    agent: Sequence[str] = SwarmOptions.agent,
    model: Sequence[str] = (),
    claim: Sequence[str] = (),
    hold: int | None = None,
    deal: bool = False,
    until: str | StopRule | None = None,
    choices: Sequence[str] = (),
    rounds: int = SwarmOptions.rounds,
    concurrency: int = SwarmOptions.concurrency,
    control: bool = False,
    check: str | None = None,
    gate: str | None = None,
    tries: int = SwarmOptions.tries,
    escalate: str | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Run a board swarm to its end. The arguments are the flags of `/swarm`."""
    return await _unattended(options).swarm(
        SwarmOptions(
            goal,
            members,
            agent,
            model,
            claim,
            hold,
            deal,
            until,
            choices,
            rounds,
            concurrency,
            control,
            check,
            gate,
            tries,
            escalate,
        )
    )


async def run(prompt: str, *, model: str | None = None, **options: Unpack[RunOptions]) -> Result:
    """Run one turn of the orchestrator, and the members that it starts."""
    return await _unattended(options, model).prompt(prompt)


async def resume(
    session: str | None = None, *, until: StopRule | None = None, **options: Unpack[RunOptions]
) -> Result:
    """Finish an interrupted run. The default is the last one in the workspace."""
    return await _unattended(options).resume(session or LAST, until)
