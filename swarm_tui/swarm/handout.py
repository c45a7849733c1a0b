"""What each member is told as its turn begins: the news, and where it stands."""

from collections.abc import Sequence

from swarm_tui.messages import Message, UserMessage
from swarm_tui.records import Post, SwarmPlan
from swarm_tui.swarm import votes
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import some_of
from swarm_tui.work.commands import shown

MAX_NEWS_CHARS = 24_000
MAX_RESULT_NEWS_CHARS = 3_000
"""Others' finished keys are seldom needed, and there may be thousands."""
SHORT_GOAL_CHARS = 500
FREE_KEYS_SHOWN = 12
YOUR_KEY = "Your key:"


def handout(state: SwarmState, member: str) -> list[str]:
    """Return its messages. A dealt key has one of its own, which can go when the key is done."""
    plan = state.plan
    if member not in plan.on_board:
        return [f"You are {member}, one of {len(plan.members)} who work apart."]
    is_briefed, held = member in state.briefed, state.claims.held_by(member)
    lines = [
        f"You are {member}, one of {len(plan.on_board)}. Round {state.round} of {plan.rounds}."
    ]
    if is_briefed and len(plan.goal) <= SHORT_GOAL_CHARS:
        lines.append(f"Goal: {plan.goal}")
    if not is_briefed and (camp := plan.camps.get(member)):
        lines.append(f"Your opening position is {camp}. Make its case; your vote stays free.")
    if key := state.interrupted.get(member):
        lines.append(
            f"{key} needs no more work: it was settled while you were at it. Any changes that you "
            "made for it are set aside."
        )
    elif is_briefed and held:
        lines.append("A key is done only when you board_post a result with it.")
    elif is_briefed and plan.has_vote:
        lines.append("Weigh what the others have said, and vote again.")
    if posts := news(state, member):
        lines.append(posts)
    elif is_briefed and not plan.has_claims:
        lines.append("There are no new posts.")
    opening, place = "\n".join(lines), standing(state, member)
    return [opening, place] if held and plan.deal else [f"{opening}\n{place}".strip()]


def is_opening(message: Message, member: str) -> bool:
    """Say whether this is the handout with which one of the member's turns began."""
    return isinstance(message, UserMessage) and message.text.startswith(f"You are {member}, one of")


def news(state: SwarmState, member: str) -> str:
    unseen = state.unseen_by(member)
    answers = [post for post in unseen if state.board.answers(post, member)]
    rest = [post for post in unseen if not state.board.answers(post, member)]
    return "\n".join(
        _section("Answering you:", answers, MAX_NEWS_CHARS)
        + _section("New on the board:", [p for p in rest if not _is_on_key(p)], MAX_NEWS_CHARS)
        + _section("Finished by others:", [p for p in rest if p.finishes], MAX_RESULT_NEWS_CHARS)
    )


def posts_of_round(state: SwarmState, member: str, number: int) -> str:
    posts = [post for post in state.readable_by(member) if post.round == number]
    return talk_text(f"Posted in round {number}:", posts) or f"Round {number} has no posts for you."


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
        f"It builds on these keys, which are done: {some_of(own.after, 12)}" if own.after else "",
        f"Its own check, which must exit 0: {shown(own.check, key)}" if own.check else "",
    ]
    return "".join(f"\n{line}" for line in lines if line)


def standing(state: SwarmState, member: str, *, is_reminder: bool = False) -> str:
    """Where the member stands with keys or votes."""
    if state.plan.has_claims:
        held = state.claims.held_by(member)
        holding = f"You hold {some_of(held, FREE_KEYS_SHOWN)}. " if held else ""
        if held and state.plan.deal:
            return f"{YOUR_KEY} {held[0]}{'' if is_reminder else about_key(state.plan, held[0])}"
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
