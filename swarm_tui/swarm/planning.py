"""Checking a swarm's options, and setting it up once all of them are sound."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from inspect import iscoroutinefunction
from itertools import cycle, islice
from typing import Literal, cast, get_args

from swarm_tui import events as ev
from swarm_tui.agents.roster import BOARD, can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import UsageError
from swarm_tui.messages import Image
from swarm_tui.models.names import LOCAL
from swarm_tui.records import ORCHESTRATOR, AgentType, Pick, PlannedKey, SwarmPlan, Terms
from swarm_tui.settings.programs import is_program
from swarm_tui.swarm.keys import expand_keys
from swarm_tui.swarm.options import (
    DEFAULT_MEMBERS,
    MAX_BEST_OF,
    MAX_MEMBERS,
    MAX_ROUNDS,
    MAX_TRIES,
    SwarmOptions,
    items_of,
)
from swarm_tui.swarm.terms import as_fix, terms_for
from swarm_tui.swarm.votes import tidy
from swarm_tui.text import one_line, some_of

Until = Literal["agree", "majority", "custom"] | None
GOAL_KEY = "goal"
"""The one key of a swarm that has a check or --best-of, and no --claim."""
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
    details: dict[str, PlannedKey]
    pick: Pick = "smallest"
    images: tuple[Image, ...] = ()

    @property
    def own_checks(self) -> list[str]:
        return [own.check for own in self.details.values() if own.check]

    @property
    def commands(self) -> tuple[str, ...]:
        """All that the engine would run for it."""
        terms = self.terms
        named = (terms.tests, terms.check, terms.gate, *self.own_checks)
        return tuple(dict.fromkeys(filter(None, named)))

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
    if options.is_fix:
        options = await asyncio.to_thread(as_fix, runtime.workspace, options)
    _check_numbers(options)
    until = _until(options)
    choices = tuple({tidy(c).casefold(): c for c in reversed(items_of(options.choices))}.values())
    if options.choices and (until not in _RULES or len(choices) < 2):
        raise UsageError("--choices needs two or more answers, and --until agree or majority.")
    is_divided = options.tests is not None or options.best_of > 1
    if not (options.claim or options.keys or is_divided) and (options.deal or options.hold):
        raise UsageError(f"--{'deal' if options.deal else 'hold'} needs keys. Add --claim.")
    options = _implied(options)
    types = [runtime.roster.get(name) for name in items_of(options.agent) or ["member"]]
    models: list[str | None] = [*items_of(options.model)] or [None]
    dealt = islice(zip(cycle(types), cycle(models)), _member_count(options, types))
    seats = [(kind, runtime.model_for(kind, model)) for kind, model in dealt]
    expand = partial(expand_keys, runtime.workspace, options.claim, options.keys)
    keys, details = await asyncio.to_thread(expand)
    draft = Draft(options, seats, keys, until, choices[::-1], Terms(), details)
    if (is_divided or details) and not _divides_keys(draft):
        raise UsageError("--tests, --best-of and plans need members with a board, and no vote.")
    has_keys = bool(keys or is_divided) and _divides_keys(draft)
    terms = await asyncio.to_thread(
        terms_for, runtime, options, writes=draft.has_writers, has_keys=has_keys
    )
    draft = replace(draft, terms=terms)
    draft = replace(draft, pick=_pick(draft))
    if (terms.check or is_divided) and not (keys or terms.tests) and _divides_keys(draft):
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


def reviewers_model(runtime: Runtime, plan: SwarmPlan) -> str:
    """It is the session's model. With none set, a swarm of programs has its first one review."""
    own = runtime.agents[ORCHESTRATOR].model
    models = [runtime.agents[member].model for member in plan.members]
    is_unset = own == LOCAL and not runtime.settings.model
    return models[0] if is_unset and all(map(is_program, models)) else own


def _divides_keys(draft: Draft) -> bool:
    return draft.until not in _RULES and any(draft.has_board(kind) for kind, _ in draft.seats)


def _implied(options: SwarmOptions) -> SwarmOptions:
    """With what `--tests` and `--best-of` bring along."""
    if options.tests is not None:
        _refuse_beside("tests", claim=options.claim or options.keys, hold=options.hold)
    if options.best_of > 1:
        _refuse_beside("best-of", escalate=options.escalate, hold=options.hold)
    elif options.pick is not None:
        raise UsageError("--pick chooses among several attempts. Add --best-of 3.")
    if options.tests is None and options.best_of == 1:
        return options
    name = "best-of" if options.tests is None else "tests"
    _refuse_beside(name, until=isinstance(options.until, str), control=options.control)
    return replace(
        options, deal=True, hold=1, concurrency=max(options.concurrency, options.best_of)
    )


def _member_count(options: SwarmOptions, types: list[AgentType]) -> int:
    usual = DEFAULT_MEMBERS
    if any(is_program(kind.model) for kind in types):
        # Whoever names four programs, and no number, means all four.
        usual = max(usual, len(types))
    return max(options.members or usual, options.best_of)


def _refuse_beside(flag: str, **others: object) -> None:
    for other, value in others.items():
        if value:
            raise UsageError(f"--{flag} and --{other} do not go together. Leave one out.")


def _pick(draft: Draft) -> Pick:
    is_checked = draft.terms.check or draft.terms.tests or any(draft.own_checks)
    usual = "smallest" if is_checked else "judge"
    given = usual if draft.options.pick is None else draft.options.pick.strip().lower()
    if given not in get_args(Pick):
        raise UsageError(f"--pick takes smallest, first or judge, not {draft.options.pick!r}.")
    return cast("Pick", given)


def _check_numbers(options: SwarmOptions) -> None:
    if not options.goal.strip():
        raise UsageError("The goal is empty. Say what the swarm should do, after the flags.")
    for flag, value, most in (
        ("members", options.members, MAX_MEMBERS),
        ("rounds", options.rounds, MAX_ROUNDS),
        ("concurrency", options.concurrency, MAX_MEMBERS),
        ("tries", options.tries, MAX_TRIES),
        ("best-of", options.best_of, MAX_BEST_OF),
    ):
        if value is not None and not 1 <= value <= most:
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
        details=draft.details,
        best_of=options.best_of,
        pick=draft.pick,
        is_fix=options.is_fix,
        findings=options.findings or options.verify,
        verify=options.verify,
        images=draft.images,
    )
    runtime.log.emit(ev.SwarmStarted(plan))
    for remark in _remarks(draft, plan):
        runtime.log.emit(ev.Noticed(remark))


def _remarks(draft: Draft, plan: SwarmPlan) -> Iterator[str]:
    apart = {kind.name: None for kind, _ in draft.seats if not draft.has_board(kind)}
    if apart and not draft.options.control:
        yield f"{some_of(apart)} has no board among its tools, so its members run as a fan-out."
    if unseated := items_of(draft.options.agent)[len(plan.members) :]:
        wanted = len(items_of(draft.options.agent))
        yield f"{some_of(unseated)} gets no member. --members {wanted} would give each type one."
    if draft.until and not plan.until:
        yield "With no board there is no vote, so --until has no effect."
    if plan.is_fix:
        yield f"The failing tests of `{one_line(plan.terms.tests or '', 300)}` will be the keys."
    is_claimed = draft.options.claim or draft.options.keys
    if plan.keys == (GOAL_KEY,) and not is_claimed and plan.best_of == 1:
        yield "With no --claim the goal is the one key, so the members take turns at it."
    elif len(plan.members) > plan.concurrency:
        yield (
            f"{plan.concurrency} of the {len(plan.members)} members run at a time. "
            f"--concurrency {len(plan.members)} runs them all at once."
        )
    if plan.camps and (undefended := plan.keys[len(plan.on_board) :]):
        yield f"There are more positions than members, so nobody opens with {some_of(undefended)}."
