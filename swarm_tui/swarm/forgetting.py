"""What leaves a member's conversation: the work on finished keys, and the middle of a long debate.

The member's transcript keeps everything. Only its later requests get shorter.
"""

from collections.abc import Sequence

from swarm_tui import events as ev
from swarm_tui.agents.state import AgentState
from swarm_tui.messages import AssistantMessage, Message, ToolResult, UserMessage
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.records import USER, Post, SwarmPlan
from swarm_tui.settings.programs import is_program
from swarm_tui.swarm.claims import named_whole
from swarm_tui.swarm.handout import YOUR_KEY, is_opening, talk_text
from swarm_tui.swarm.key_files import has_file_of, has_files
from swarm_tui.swarm.state import SwarmState

MORE_TO_DO = "There is more to do."
STILL_HELD = "You have not reported on"
TRIED_BEFORE = "This key has been tried before:"
_ABOUT_ONE_KEY = (
    YOUR_KEY,
    MORE_TO_DO,
    STILL_HELD,
    TRIED_BEFORE,
    "Your copy is now merged",
    "Not done:",
)
"""How the messages begin that are of no use once their key is behind the member."""

MAX_TURNS_IN_VIEW = 10
FIRST_TURNS_KEPT = 2
"""A member makes its case in the first, and reads the others' cases in the second."""
LAST_TURNS_KEPT = 2
ROUNDS_TO_PAY_OFF = 3
"""What follows a cut misses the provider's cache once. It takes this many rounds to win that back."""


def still_needed(messages: Sequence[Message], held: Sequence[str]) -> tuple[int, ...]:
    """What stays when a key is done: instructions, work on keys still held, and the last reply."""
    files = [message for message in messages if has_files(message)]
    if files and all(has_file_of(message, held) for message in files):
        # Little could go, and the files would then miss the provider's cache.
        return tuple(range(len(messages)))
    exchanges: list[list[int]] = []
    for position, message in enumerate(messages):
        if isinstance(message, ToolResult):
            exchanges[-1].append(position)
        else:
            exchanges.append([position])
    return tuple(
        position
        for exchange in exchanges
        if exchange is exchanges[-1] or _is_needed(messages[exchange[0]], held)
        for position in exchange
    )


def _is_needed(message: Message, held: Sequence[str]) -> bool:
    if has_files(message):
        return has_file_of(message, held)
    if isinstance(message, UserMessage):
        return not message.text.startswith(_ABOUT_ONE_KEY)
    assert isinstance(message, AssistantMessage)
    return any(
        named_whole(" ".join(map(str, arguments_or_nothing(call).values())), held)
        for call in message.tool_calls
        if not call.name.startswith("board_")
    )


def forgets_rounds(plan: SwarmPlan) -> bool:
    return not plan.has_claims and plan.rounds >= MAX_TURNS_IN_VIEW + ROUNDS_TO_PAY_OFF


def forget_middle_rounds(state: SwarmState, agent: AgentState, log: ev.Log) -> None:
    """Cut several turns at once, so that most requests still begin as the one before them did."""
    rounds_left = state.plan.rounds - state.round + 1
    if not forgets_rounds(state.plan) or rounds_left < ROUNDS_TO_PAY_OFF:
        return
    if is_program(agent.model):
        return  # It looks after its own conversation, and a cut would start that anew.
    messages = agent.messages
    turn_starts = [at for at, message in enumerate(messages) if is_opening(message, agent.id)]
    if len(turn_starts) < MAX_TURNS_IN_VIEW:
        return
    middle = range(turn_starts[FIRST_TURNS_KEPT], turn_starts[-LAST_TURNS_KEPT])
    told = (event for event in agent.history if isinstance(event, ev.Told))
    routine = {event.text for event in told if event.source in ("board", "engine")}
    keep = tuple(
        at
        for at, message in enumerate(messages)
        if at not in middle or (isinstance(message, UserMessage) and message.text not in routine)
    )
    log.emit(ev.ContextCut(agent.id, keep))
    log.emit(ev.Told(agent.id, _note_on_middle_rounds(state, agent.id), "board"))


def _note_on_middle_rounds(state: SwarmState, member: str) -> str:
    """Say what has gone, and repeat the posts that still stand: the user's, and each last word."""
    readable = state.readable_by(member)
    from_user = [post for post in readable if post.sender == USER]
    last_words: dict[str, Post] = {post.sender: post for post in readable if post.sender != USER}
    first_round_kept = state.round - LAST_TURNS_KEPT
    out_of_view = [post for post in last_words.values() if post.round < first_round_kept]
    lines = [
        f"To save room, this conversation now has only your first {FIRST_TURNS_KEPT} turns and your "
        f"last {LAST_TURNS_KEPT}. board_read with `round` returns the posts of any earlier round.",
        talk_text("The user has posted:", from_user),
        talk_text("The last posts of those who have been silent since:", out_of_view),
    ]
    return "\n".join(filter(None, lines))
