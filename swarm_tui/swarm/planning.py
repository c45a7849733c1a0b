"""Checking a swarm's options, and setting it up once all of them are sound."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from inspect import iscoroutinefunction
from itertools import cycle, islice
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.agents.roster import BOARD, can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import UsageError
from swarm_tui.records import AgentType, SwarmPlan, Terms
from swarm_tui.swarm.keys import expand_keys
from swarm_tui.swarm.options import MAX_MEMBERS, MAX_ROUNDS, MAX_TRIES, SwarmOptions, items_of
from swarm_tui.swarm.votes import tidy
from swarm_tui.text import some_of
from swarm_tui.work.commands import PLACEHOLDER

Until = Literal["agree", "majority", "custom"] | None
GOAL_KEY = "goal"
"""The one key of a swarm that has a check and no --claim."""
_RULES: dict[str, Until] = {"agree": "agree", "majority": "majority"}


@dataclass(frozen=True)
class Draft:
    options: SwarmOptions
    seats: list[tuple[AgentType, str]]
    """Each member's type and model."""
    keys: tuple[str, ...]
    until: Until
    choices: tuple[str, ...]
    terms: Terms

    @property
    def has_writers(self) -> bool:
        return any(can_write(kind) for kind, _ in self.seats)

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
    draft = Draft(options, seats, keys, until, choices[::-1], Terms())
    draft = replace(draft, terms=_terms(runtime, draft))
    if draft.terms.check and not keys and _divides_keys(draft):
        draft = replace(draft, keys=(GOAL_KEY,), options=replace(options, deal=True))
    if options.branch is not None and not draft.has_writers:
        raise UsageError("--branch needs members that write. Add --agent worker.")
    for kind in types:
        if kind.lifetime == "task" and draft.rounds > 1:
            raise UsageError(
                f"{kind.name} has lifetime: task, so it would forget each round. "
                "Use --rounds 1 or another agent type."
            )
    return draft


def _divides_keys(draft: Draft) -> bool:
    return draft.until not in _RULES and any(draft.has_board(kind) for kind, _ in draft.seats)


def _terms(runtime: Runtime, draft: Draft) -> Terms:
    options, settings = draft.options, runtime.settings
    for flag, command in (("check", options.check), ("gate", options.gate)):
        if command is not None and (not command.strip() or "\0" in command):
            raise UsageError(f"--{flag} needs a command, such as --{flag} 'pytest -q'.")
    has_keys = bool(draft.keys) and _divides_keys(draft)
    check, gate = options.check, options.gate
    if draft.has_writers:
        is_usable = has_keys or PLACEHOLDER not in (settings.check or "")
        check, gate = check or (settings.check if is_usable else None), gate or settings.gate
    if check and PLACEHOLDER in check and not has_keys:
        raise UsageError(f"--check has {PLACEHOLDER}, so it needs --claim, a board and no vote.")
    if gate and PLACEHOLDER in gate:
        raise UsageError(
            f"--gate runs on the whole trunk, so it has no {PLACEHOLDER}. Use --check."
        )
    if not draft.has_writers and (gate or (check and not has_keys)):
        raise UsageError(
            f"--{'gate' if gate else 'check'} needs members that write. Add --agent worker."
        )
    if PLACEHOLDER in options.goal and check and PLACEHOLDER not in check and " " not in check:
        raise UsageError(
            f"The check is just `{check}`, and the rest is in the goal. Put it in quotes."
        )
    if options.escalate is not None:
        runtime.models.check(options.escalate)
    return Terms(check, gate, options.tries, options.escalate)


def _check_numbers(options: SwarmOptions) -> None:
    if not options.goal.strip():
        raise UsageError("The goal is empty. Say what the swarm should do, after the flags.")
    for flag, value, most in (
        ("members", options.members, MAX_MEMBERS),
        ("rounds", options.rounds, MAX_ROUNDS),
        ("concurrency", options.concurrency, MAX_MEMBERS),
        ("tries", options.tries, MAX_TRIES),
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
    # A writer has one copy, so with one key it is plain which changes are whose.
    usual_hold = 1 if draft.has_writers and draft.keys else fair_share
    plan = SwarmPlan(
        goal=options.goal.strip(),
        members=tuple(members),
        on_board=on_board,
        keys=draft.keys,
        hold=usual_hold if options.hold is None else options.hold,
        deal=options.deal,
        until=draft.until if on_board else None,
        choices=draft.choices,
        rounds=draft.rounds,
        concurrency=options.concurrency,
        terms=draft.terms,
        findings=options.findings or options.verify,
        verify=options.verify,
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
    if plan.terms.check and not draft.options.claim and plan.has_claims:
        yield "With no --claim the goal is the one key, so the members take turns at it."
    elif len(plan.members) > plan.concurrency:
        yield (
            f"{plan.concurrency} of the {len(plan.members)} members run at a time. "
            f"--concurrency {len(plan.members)} runs them all at once."
        )
    if plan.camps and (undefended := plan.keys[len(plan.on_board) :]):
        yield f"There are more positions than members, so nobody opens with {some_of(undefended)}."
