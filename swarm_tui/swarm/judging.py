"""`--pick judge`: reviewers compare rival attempts in pairs, without knowing whose they are."""

import re
from collections.abc import Sequence

from swarm_tui.markdown import fenced
from swarm_tui.records import AgentType
from swarm_tui.swarm.planning import GOAL_KEY
from swarm_tui.swarm.reviewers import create_reviewer, opinion_of
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import clip_middle
from swarm_tui.work.attempts import Work
from swarm_tui.work.items import Attempt
from swarm_tui.workspace.git import off_loop

MAX_SHOWN_CHARS = 20_000
JUDGE = AgentType(
    "judge",
    "You compare two attempts at the same job in a code repository. Prefer the one that is correct "
    "and complete, and then the one that is simpler. Their order and their length mean nothing. "
    "The files that you can read have the changes of neither.",
    "Chooses the better of two attempts. Read-only.",
)


async def best_of(
    work: Work, state: SwarmState, key: str, rivals: Sequence[Attempt]
) -> tuple[Attempt, str] | None:
    """The winner and the reason, or None at the budget. Each rival meets the best one so far."""
    best, reasons = rivals[0], list[str]()
    for challenger in rivals[1:]:
        question = await _question(work, state, key, best, challenger)
        judge = create_reviewer(work, state, JUDGE, f"Judge {key}", question)
        opinion = await opinion_of(work, judge, ("A", "B"))
        if opinion is None:
            return None
        pair = f"{best.member} (A) and {challenger.member} (B)"
        if opinion.choice is None:
            reasons.append(f"Of {pair}, the first was kept, because {opinion.reason}")
        else:
            reasons.append(f"Of {pair}, {judge} chose {opinion.choice}: {opinion.reason}")
        if opinion.choice == "B":
            best = challenger
    return best, "\n".join(reasons) or "It had no rival."


async def _question(work: Work, state: SwarmState, key: str, a: Attempt, b: Attempt) -> str:
    planned = state.plan.details.get(key)
    parts = [f"Goal: {state.plan.goal}"]
    if key != GOAL_KEY:
        parts += [f"Both attempts are at this part of it: {key}", planned.brief if planned else ""]
    if state.plan.terms_of(key).is_checked:
        parts.append("Both have passed the checks that were set for this work.")
    names = {*state.plan.members, a.model, b.model}
    names |= {re.split("[:/]", attempt.model)[-1] for attempt in (a, b)}
    for letter, attempt in (("A", a), ("B", b)):
        shown = clip_middle(await _work_of(work, attempt), MAX_SHOWN_CHARS)
        parts.append(f"Attempt {letter}:\n{fenced(_without(names, shown))}")
    parts.append(
        "Which meets the goal better? Call board_vote with A or B, and your reason. One of them "
        "will be kept, so choose even if they are equal or both poor, and say so."
    )
    return "\n\n".join(filter(None, parts))


async def _work_of(work: Work, attempt: Attempt) -> str:
    """Its diff, or if it changed nothing, what it reported."""
    base, commit = attempt.base, attempt.commit
    if not (attempt.paths and base and commit):
        return f"It changed no file, and reported:\n{attempt.summary}"
    repository = await work.trunk.repository()
    patch = await off_loop(lambda: repository.patch(repository.changes(base, commit)))
    return patch.decode(errors="replace")


def _without(names: set[str], text: str) -> str:
    longest_first = sorted(filter(None, names), key=len, reverse=True)
    any_name = "|".join(map(re.escape, longest_first))
    return re.sub(rf"(?<!\w)(?:{any_name})(?!\w)", "[name]", text, flags=re.IGNORECASE)
