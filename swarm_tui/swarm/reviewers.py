"""Reviewers: fresh, read-only members that a swarm makes to answer one question each."""

from collections.abc import Sequence
from dataclasses import dataclass

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.turn import run_turn
from swarm_tui.errors import Refusal
from swarm_tui.records import AgentType
from swarm_tui.swarm.planning import reviewers_model
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import reason_in, tidy, vote_line
from swarm_tui.text import one_line
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool
from swarm_tui.work.attempts import Work
from swarm_tui.workspace.root import Root

MAX_REASON_CHARS = 1000


@dataclass(frozen=True)
class Opinion:
    choice: str | None
    """None if the reviewer failed or would not choose."""
    reason: str
    """Why it chose so, or why there is no choice. It is never empty."""


class ReviewerVote(Arguments):
    answer: str
    reason: str = ""


def create_reviewer(
    work: Work, state: SwarmState, kind: AgentType, label: str, question: str
) -> str:
    """Add a member to the swarm's team, on the session's model, with the question waiting for it."""
    runtime = work.runtime
    member = runtime.create_member(kind, reviewers_model(runtime, state.plan), state.name, label)
    runtime.log.emit(ev.Told(member, question, "task"))
    return member


async def opinion_of(work: Work, reviewer: str, choices: Sequence[str]) -> Opinion | None:
    """Run the reviewer's turn, from wherever it stands. None means that the budget stopped it."""
    role = _ReviewerRole(work, reviewer, choices)
    async with work.places.occupied_by(reviewer):
        outcome = await run_turn(work.runtime, reviewer, role)
    if role.opinion:
        return role.opinion
    if outcome.ending == "budget":
        return None
    problem = "gave no answer. It said" if outcome.ending == "done" else "failed"
    return Opinion(None, one_line(f"{reviewer} {problem}: {outcome.text}", MAX_REASON_CHARS))


class _ReviewerRole(Role):
    def __init__(self, work: Work, member: str, choices: Sequence[str]) -> None:
        self.opinion: Opinion | None = None
        self._work = work
        self._member = member
        self._choices = {choice.casefold(): choice for choice in choices}
        self._how_to_answer = f"Call board_vote with the answer {' or '.join(choices)}."
        self._was_reminded = False

    async def tools(self) -> Sequence[Tool]:
        async def vote(arguments: ReviewerVote, context: ToolContext) -> ToolOutput:
            """Give your answer, once you have read what you need. This ends your turn."""
            if not self._take(arguments.answer, arguments.reason):
                raise Refusal(f"That is not one of the answers. {self._how_to_answer}")
            return ToolOutput("Your answer is recorded.")

        answer = {"enum": list(self._choices.values()), "description": "Your decision."}
        reason = f"Your evidence, for the user. It is cut at {MAX_REASON_CHARS:,} characters."
        plain = tool("board_vote", vote, uses_files=False)
        return [described(plain, arguments={"answer": answer, "reason": reason})]

    async def root(self) -> Root | None:
        return await self._work.places.root_for(self._member)

    def after_tools(self) -> bool:
        return self.opinion is not None

    async def before_ending(self) -> None:
        """A vote in words counts too. A reviewer that gave none is reminded once."""
        text = self._work.runtime.agents[self._member].last_text
        if self._take(vote_line(text) or "", reason_in(text)) or self._was_reminded:
            return
        self._was_reminded = True
        self._work.runtime.tell(self._member, f"You have not answered. {self._how_to_answer}")

    def _take(self, answer: str, reason: str) -> bool:
        """Record the answer if it is one of the choices, and say whether it was."""
        choice = self._choices.get(tidy(answer).casefold())
        if choice is None:
            return False
        self.opinion = Opinion(choice, one_line(reason, MAX_REASON_CHARS) or "It gave no reason.")
        return True
