"""Checking a swarm's options, and setting it up once all of them are sound."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import iscoroutinefunction
from itertools import cycle, islice
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.agents.roster import BOARD
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import UsageError
from swarm_tui.records import AgentType, SwarmPlan
from swarm_tui.swarm.keys import expand_keys
from swarm_tui.swarm.options import MAX_MEMBERS, MAX_ROUNDS, SwarmOptions, items_of
from swarm_tui.swarm.votes import tidy
from swarm_tui.text import some_of

Until = Literal["agree", "majority", "custom"] | None
_RULES: dict[str, Until] = {"agree": "agree", "majority": "majority"}


@dataclass(frozen=True)
class Draft:
    options: SwarmOptions
    seats: list[tuple[AgentType, str]]
    """Each member's type and model."""
    keys: tuple[str, ...]
    until: Until
    choices: tuple[str, ...]

    def has_board(self, definition: AgentType) -> bool:
        return BOARD in definition.tools and not self.options.control

    @property
    def rounds(self) -> int:
        return self.options.rounds if any(self.has_board(kind) for kind, _ in self.seats) else 1


async def draft_swarm(runtime: Runtime, options: SwarmOptions) -> Draft:
    """Raises `UsageError` for the first thing that is wrong, having changed nothing."""
    runtime.require_swarms()
    _check_numbers(options)
    until = _until(options)
    choices = tuple({tidy(c).casefold(): c for c in reversed(items_of(options.choices))}.values())
    if options.choices and (until not in _RULES or len(choices) < 2):
        raise UsageError("--choices needs two or more answers, and --until agree or majority.")
    if not options.claim and (options.deal or options.hold):
        raise UsageError(f"--{'deal' if options.deal else 'hold'} needs keys. Add --claim.")
    types = [runtime.roster.get(name) for name in items_of(options.agent) or ["member"]]
    models: list[str | None] = [*items_of(options.model)] or [None]
    dealt = islice(zip(cycle(types), cycle(models)), options.members)
    seats = [(kind, runtime.model_for(kind, model)) for kind, model in dealt]
    keys = await asyncio.to_thread(expand_keys, runtime.workspace, options.claim)
    draft = Draft(options, seats, keys, until, choices[::-1])
    for kind in types:
        if kind.lifetime == "task" and draft.rounds > 1:
            raise UsageError(
                f"{kind.name} has lifetime: task, so it would forget each round. "
                "Use --rounds 1 or another agent type."
            )
    return draft


def _check_numbers(options: SwarmOptions) -> None:
    if not options.goal.strip():
        raise UsageError("The goal is empty. Say what the swarm should do, after the flags.")
    for flag, value, most in (
        ("members", options.members, MAX_MEMBERS),
        ("rounds", options.rounds, MAX_ROUNDS),
        ("concurrency", options.concurrency, MAX_MEMBERS),
    ):
        if not 1 <= value <= most:
            raise UsageError(f"--{flag} must be from 1 to {most}, not {value}.")
    if (options.hold or 0) < 0:
        raise UsageError(f"--hold must be 0 (no bound) or more, not {options.hold}.")


def _until(options: SwarmOptions) -> Until:
    if iscoroutinefunction(options.until):
        raise UsageError("`until` must be a plain function, and not an async one.")
    if not isinstance(options.until, str):
        return None if options.until is None else "custom"
    if options.until.strip().lower() not in _RULES:
        raise UsageError(f"--until takes agree or majority, not {options.until!r}.")
    return _RULES[options.until.strip().lower()]


def set_up(runtime: Runtime, draft: Draft, team: str) -> None:
    options = draft.options
    members = {
        runtime.create_member(kind, model, team, options.goal): kind for kind, model in draft.seats
    }
    on_board = tuple(member for member, kind in members.items() if draft.has_board(kind))
    fair_share = -(-len(draft.keys) // max(1, len(on_board)))
    plan = SwarmPlan(
        goal=options.goal.strip(),
        members=tuple(members),
        on_board=on_board,
        keys=draft.keys,
        hold=fair_share if options.hold is None else options.hold,
        deal=options.deal,
        until=draft.until if on_board else None,
        choices=draft.choices,
        rounds=draft.rounds,
        concurrency=options.concurrency,
    )
    runtime.log.emit(ev.SwarmStarted(plan))
    for remark in _remarks(draft, plan):
        runtime.log.emit(ev.Noticed(remark))


def _remarks(draft: Draft, plan: SwarmPlan) -> Iterator[str]:
    apart = {kind.name: None for kind, _ in draft.seats if not draft.has_board(kind)}
    if apart and not draft.options.control:
        yield f"{some_of(apart)} has no board among its tools, so its members run as a fan-out."
    if draft.until and not plan.until:
        yield "With no board there is no vote, so --until has no effect."
    if len(plan.members) > plan.concurrency:
        yield (
            f"{plan.concurrency} of the {len(plan.members)} members run at a time. "
            f"--concurrency {len(plan.members)} runs them all at once."
        )
    if plan.camps and (undefended := plan.keys[len(plan.on_board) :]):
        yield f"There are more positions than members, so nobody opens with {some_of(undefended)}."
