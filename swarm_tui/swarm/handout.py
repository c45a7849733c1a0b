"""What members are told: the brief that all share, and each one's handout for a round."""

from collections.abc import Iterator, Sequence

from swarm_tui.records import Post, SwarmPlan
from swarm_tui.swarm import votes
from swarm_tui.swarm.finding_report import FINDINGS_BRIEF
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import some_of
from swarm_tui.work.commands import PLACEHOLDER, shown

MAX_NEWS_CHARS = 24_000
MAX_RESULT_NEWS_CHARS = 3_000
"""Others' finished keys are seldom needed, and there may be thousands."""
SHORT_GOAL_CHARS = 500
FREE_KEYS_SHOWN = 12


def brief(plan: SwarmPlan, *, has_board: bool, writes: bool) -> str:
    """The same bytes for every member, so that a provider can cache them."""
    parts = [f"Goal: {plan.goal}"]
    if not has_board:
        if plan.keys:
            parts.append(f"Keys: {', '.join(plan.keys)}")
        if plan.choices:
            parts.append(f"Answer with one of: {', '.join(plan.choices)}")
    elif plan.has_claims:
        getting = "You are dealt keys" if plan.deal else "Take keys with board_take"
        parts.append(
            f"{getting}. For each, do the work, then board_post a result with its key, or "
            "kind=failed if you cannot do it."
        )
    elif plan.has_vote:
        parts.append(votes.instruction(plan.choices))
    else:
        parts.append(
            "The others see only the board. Post what you find as a result, then end your turn."
        )
    if plan.findings:
        parts.append(FINDINGS_BRIEF)
    if plan.best_of > 1:
        parts.append(
            f"Each key gets {plan.best_of} attempts by members who cannot see each other, and one is "
            "kept. Your result is your only entry for that key, so be sure of it first."
        )
    return "\n\n".join(
        [*parts, *_on_landing(plan, has_keys=has_board and plan.has_claims, writes=writes)]
    )


def _on_landing(plan: SwarmPlan, *, has_keys: bool, writes: bool) -> Iterator[str]:
    terms, act = plan.terms, "A result" if has_keys else "Ending your turn"
    if writes:
        start = "Each key starts" if has_keys else "You start"
        yield (
            f"{start} from the trunk: the project with all the work that has landed so far. {act} "
            "submits all that you have changed in your copy. It is merged with the trunk, and a "
            "conflict comes back to you."
        )
    if terms.tests:
        yield (
            "Your work counts only if your key's test passes, and no test that passed before fails, "
            f"is skipped or has gone. The tests are run with:\n{terms.tests}"
        )
    if terms.protect:
        usual = "the tests or their runner's config"
        named = some_of([glob for glob in terms.protect if f"{glob}/**" in terms.protect], 20)
        yield f"Work is refused if it changes {named or usual}."
    if terms.check:
        key = f", with your key for {PLACEHOLDER}" if PLACEHOLDER in terms.check else ""
        yield f"Your work counts only if this check exits 0 on it{key}:\n{terms.check}"
    if terms.gate:
        yield f"This gate passes now, and must still pass with your changes:\n{terms.gate}"
    if plan.is_checked:
        yield "The `check` tool tries that without using up a try. Do not weaken what is tested."


def handout(state: SwarmState, member: str) -> str:
    plan = state.plan
    if member not in plan.on_board:
        return (
            f"You are {member}, one of {len(plan.members)} who work apart. Reply with your answer."
        )
    lines = [
        f"You are {member}, one of {len(plan.on_board)}. Round {state.round} of {plan.rounds}."
    ]
    if member in state.briefed and len(plan.goal) <= SHORT_GOAL_CHARS:
        lines.append(f"Goal: {plan.goal}")
    if member not in state.briefed and (camp := plan.camps.get(member)):
        lines.append(f"Your opening position is {camp}. Make its case; your vote stays free.")
    if key := state.interrupted.get(member):
        lines.append(f"{key} needs no more work, and your changes for it are set aside.")
    if member in state.briefed and state.claims.held_by(member):
        lines.append("A key is done only when you board_post a result with it.")
    return "\n".join(filter(None, [*lines, news(state, member), standing(state, member)]))


def news(state: SwarmState, member: str) -> str:
    unseen = state.unseen_by(member)
    answers = [post for post in unseen if state.board.answers(post, member)]
    rest = [post for post in unseen if not state.board.answers(post, member)]
    return "\n".join(
        _section("Answering you:", answers, MAX_NEWS_CHARS)
        + _section("New on the board:", [p for p in rest if not _is_on_key(p)], MAX_NEWS_CHARS)
        + _section("Finished by others:", [p for p in rest if p.finishes], MAX_RESULT_NEWS_CHARS)
    )


def _is_on_key(post: Post) -> bool:
    return bool(post.finishes or post.attempt)


def talk_text(title: str, posts: Sequence[Post]) -> str:
    return "\n".join(_section(title, posts, MAX_NEWS_CHARS))


def _section(title: str, posts: Sequence[Post], room: int) -> list[str]:
    lines: list[str] = []
    for post in reversed(posts):
        if (room := room - len(line := post_line(post))) < 0:
            lines.append(f"({len(posts) - len(lines)} earlier posts are left out.)")
            break
        lines.append(line)
    return [title, *reversed(lines)] if lines else []


def post_line(post: Post) -> str:
    about = [post.kind, post.key, post.to and f"to {post.to}", post.re and f"re {post.re}"]
    # Indented, so that no line of a post can pass for a post by somebody else.
    text = "\n  ".join(post.text.splitlines())
    return f"[{post.id}] {post.sender} ({', '.join(filter(None, about))}): {text}"


def about_key(plan: SwarmPlan, key: str) -> str:
    """What the plan says of it, on lines of its own."""
    own = plan.details.get(key)
    if own is None:
        return ""
    lines = [
        own.brief,
        f"It builds on {some_of(own.after, 12)}, which is done." if own.after else "",
        f"Its own check, which must exit 0: {shown(own.check, key)}" if own.check else "",
    ]
    return "".join(f"\n{line}" for line in lines if line)


def standing(state: SwarmState, member: str, *, is_reminder: bool = False) -> str:
    """Where the member stands with keys or votes."""
    if state.plan.has_claims:
        held = state.claims.held_by(member)
        holding = f"You hold {some_of(held, FREE_KEYS_SHOWN)}. " if held else ""
        if held and state.plan.deal:
            return f"Your key: {held[0]}{'' if is_reminder else about_key(state.plan, held[0])}"
        if not state.has_keys_to_work_on(member):
            return "No key is left for you. End your turn."
        briefs = (about_key(state.plan, key) for key in held if not is_reminder)
        return holding + state.claims.free_text(FREE_KEYS_SHOWN) + "".join(briefs)
    if state.plan.has_vote and not state.is_sealed:
        own = state.votes.latest.get(member)
        mine = f"Yours is {own}." if own else "You have not voted."
        question = state.votes.question_for(member)
        return f"Votes so far: {votes.tally(state.votes.latest)}. {mine} {question}".rstrip()
    return ""
