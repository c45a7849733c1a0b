"""The Python API."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from swarm_tui.events import Event
from swarm_tui.records import AgentType, PlannedKey, Result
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
    cluster: str | None
    """Run checks and gates on the Dask cluster at this address."""
    setup: str | None
    """The command that installs the project's dependencies on a cluster's worker."""
    agent_types: Sequence[AgentType]
    """Added to the roster."""
    on_event: Callable[[Event], None]
    """Called with each event, once it is stored."""
    interrupt: asyncio.Event
    """Set it to stop early and still get a result."""


def _unattended(options: RunOptions, model: str | None = None) -> Unattended:
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {
        "model": model or None,
        "cluster": options.get("cluster"),
        "setup": options.get("setup"),
    }
    return Unattended(
        Path(options.get("workspace", ".")),
        {**options.get("settings", {}), **{k: v for k, v in given.items() if v is not None}},
        options.get("apply", False),
        options.get("agent_types", ()),
        options.get("on_event"),
        options.get("interrupt") or asyncio.Event(),
        branch=options.get("branch"),
    )


class SwarmFlags(RunOptions, total=False):
    """The flags of `/swarm`. Each list also takes one string, with commas between the items."""

    members: int
    agent: Sequence[str]
    model: Sequence[str]
    claim: Sequence[str]
    hold: int | None
    deal: bool
    until: str | StopRule | None
    choices: Sequence[str]
    rounds: int
    concurrency: int
    control: bool
    check: str | None
    gate: str | None
    tries: int
    escalate: str | None
    tests: str | None
    protect: Sequence[str]
    best_of: int
    pick: str | None
    findings: bool
    verify: bool
    source: str | None
    """`--from`."""
    keys: Sequence[PlannedKey]
    """A plan."""


async def _swarm(goal: str, flags: SwarmFlags, *, is_fix: bool) -> Result:
    rest: dict[str, Any] = dict(flags)
    names = SwarmFlags.__annotations__.keys() - RunOptions.__annotations__.keys()
    own = {name: rest.pop(name) for name in names & rest.keys()}
    return await _unattended(cast("RunOptions", rest)).swarm(
        SwarmOptions(goal, is_fix=is_fix, **own)
    )


async def run_swarm(goal: str, **flags: Unpack[SwarmFlags]) -> Result:
    """Run a board swarm to its end."""
    return await _swarm(goal, flags, is_fix=False)


async def fix(note: str = "", **flags: Unpack[SwarmFlags]) -> Result:
    """Mend the failing tests. With no `tests`, the project's own command is run."""
    return await _swarm(note, flags, is_fix=True)


async def run(prompt: str, *, model: str | None = None, **options: Unpack[RunOptions]) -> Result:
    """Run one turn of the orchestrator, and the members that it starts."""
    return await _unattended(options, model).prompt(prompt)


async def resume(
    session: str | None = None, *, until: StopRule | None = None, **options: Unpack[RunOptions]
) -> Result:
    """Finish an interrupted run. The default is the last one in the workspace."""
    return await _unattended(options).resume(session or LAST, until)
