"""The brief: how this swarm works, as each of its members is told once."""

from collections.abc import Iterator

from swarm_tui.records import SwarmPlan
from swarm_tui.swarm import votes
from swarm_tui.swarm.finding_report import FINDINGS_BRIEF
from swarm_tui.swarm.planning import GOAL_KEY
from swarm_tui.text import counted, some_of
from swarm_tui.work.commands import PLACEHOLDER

MEMBERS_NAMED = 12


def brief(plan: SwarmPlan, *, has_board: bool, writes: bool) -> str:
    """Write the brief. It is the same for all members of one type, so a provider can cache it."""
    has_keys = has_board and plan.has_claims
    parts = [f"Goal: {plan.goal}"]
    if not has_board:
        parts += _on_working_apart(plan)
    elif has_keys:
        parts += [_on_company(plan), _on_keys(plan)]
    else:
        parts += [_on_company(plan), _on_voting(plan) if plan.has_vote else _on_talking(plan)]
    if plan.findings:
        parts.append(FINDINGS_BRIEF)
    if writes:
        parts.append(_on_landing(has_keys=has_keys))
    parts += _on_terms(plan)
    if plan.is_checked and (writes or has_keys):
        parts.append(_on_tries(plan, has_keys=has_keys))
    return "\n\n".join(parts)


def _on_working_apart(plan: SwarmPlan) -> Iterator[str]:
    yield (
        "Each member gets this same brief, and none sees another's conversation or answer. Your "
        "last message is your answer, and the user reads it."
    )
    if plan.keys:
        yield (
            f"Keys: {', '.join(plan.keys)}\nThese are the parts of the goal. Cover them all, unless "
            "the goal says how to divide them."
        )
    if plan.choices:
        yield f"Answer with one of: {', '.join(plan.choices)}"


def _on_company(plan: SwarmPlan) -> str:
    if plan.best_of > 1:
        kept = {
            "smallest": "the one that changes the fewest lines",
            "first": "the first",
            "judge": "the one that a reviewer finds most correct, complete and simple",
        }
        return (
            f"Each key gets {plan.best_of} attempts, by members who see nothing of each other, not "
            f"even posts. Of those that pass, {kept[plan.pick]} is kept. Your result is your only "
            "entry for that key, so be sure of it first."
        )
    if len(plan.on_board) == 1:
        return "You are the only member on this swarm's board. The user reads what you post there."
    return (
        f"This swarm's members are {some_of(plan.on_board, MEMBERS_NAMED)}. They and the user read "
        "what you post on the board. No member sees your conversation."
    )


def _on_keys(plan: SwarmPlan) -> str:
    if plan.keys == (GOAL_KEY,):
        meaning = f"The whole goal is one piece of work, which has the key `{GOAL_KEY}`."
    else:
        meaning = (
            "The goal is divided into parts, called keys. Do only yours, but read what you need."
        )
    if plan.deal:
        getting = "You are dealt one key at a time, and the reply to your report names the next."
    else:
        getting = "Take keys with board_take, and go on until none is free."
        if plan.hold != 1:
            getting += " If each is quick to do, take several in one reply and report in another."
    return (
        f"{meaning} {getting} For each, do the work, then board_post a result, or kind=failed if "
        "you cannot do it. Your work on a key then leaves this conversation. One turn may cover any "
        "number of keys, and later rounds are only for what is left over."
    )


def _on_voting(plan: SwarmPlan) -> str:
    needed = votes.votes_needed(len(plan.on_board), plan.until)
    return (
        "Each round gives you one turn. Look at what you need in order to decide, and then vote. "
        f"{votes.instruction(plan.choices)} The first round is sealed: you see the others' posts "
        f"and votes from the second. It ends after a round in which one answer has "
        f"{counted(needed, 'vote')}, or with no verdict after {counted(plan.rounds, 'round')}."
    )


def _on_talking(plan: SwarmPlan) -> str:
    text = "Post what you come to as a result, and make that the last act of your turn."
    if len(plan.on_board) > 1:
        text += " If the work has parts, first say in a tell which you take."
    if plan.rounds > 1:
        text += (
            " Each round gives you one turn. In later ones, answer, correct or add to what was "
            "posted. If you have nothing to add, say so in a few words and post nothing."
        )
    return text


def _on_landing(*, has_keys: bool) -> str:
    start = "Each key starts" if has_keys else "You start"
    act = "A result" if has_keys else "Ending your turn"
    return (
        f"{start} from the trunk: the project with all the work that has landed so far. {act} "
        "submits all that you have changed in your copy, so delete any scratch files first. It is "
        "merged with the trunk, and a conflict comes back to you."
    )


def _on_terms(plan: SwarmPlan) -> Iterator[str]:
    terms = plan.terms
    if terms.tests:
        yield (
            "Your work counts only if your key's test passes, and no test that passed before fails, "
            "is skipped or has gone. Other tests that already fail are other keys: they may go on "
            "failing, and any that your change also mends are done with it. The tests are run "
            f"with:\n{terms.tests}"
        )
    if terms.protect:
        usual = "the tests or their runner's config"
        named = some_of([glob for glob in terms.protect if f"{glob}/**" in terms.protect], 20)
        yield f"Work is refused if it changes or adds to {named or usual}."
    if terms.check:
        key = f", with your key for {PLACEHOLDER}" if PLACEHOLDER in terms.check else ""
        yield f"Your work counts only if this check exits 0 on it{key}:\n{terms.check}"
    if terms.gate:
        yield (
            "This command is the gate. It passes now, and must still pass with your changes:\n"
            f"{terms.gate}"
        )


def _on_tries(plan: SwarmPlan, *, has_keys: bool) -> str:
    if plan.best_of > 1:
        cost = "an entry that fails drops out"
    else:
        whose = "the key's" if has_keys else "your"
        cost = f"a failure uses one of {whose} tries ({plan.terms.tries} in all)"
    return (
        f"What you submit is checked for you, and {cost}. The `check` tool runs the same checks "
        "without submitting. Do not weaken what is tested."
    )
