"""The queue of questions for the user, and what they have already allowed."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Literal

from swarm_tui.errors import Refusal
from swarm_tui.events import Log, QuestionAsked, QuestionClosed
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.settings import Mode
from swarm_tui.workspace.permissions import Action, verdict

Answer = Literal["once", "member", "run", "no"]
_EVERYBODY = "*"


@dataclass(frozen=True)
class _Open:
    question: QuestionAsked
    action: Action | None
    answer: asyncio.Future[Answer]


class Approvals:
    def __init__(self, log: Log, mode: Mode, allowed: Iterable[str], *, can_ask: bool) -> None:
        self.mode = mode
        self.can_ask = can_ask
        self._log = log
        self._allowed = {name.lower() for name in allowed}
        self._grants: set[tuple[str, str, str]] = set()
        self._open: dict[int, _Open] = {}
        self._ids = count(1)

    @property
    def questions(self) -> list[QuestionAsked]:
        """Oldest first."""
        return [entry.question for entry in self._open.values() if not entry.answer.done()]

    async def permit(self, agent: str, action: Action) -> None:
        ruling = self._ruling(agent, action)
        if ruling == "refuse":
            raise Refusal(
                f"The mode is spec-draft, which is read-only. You may not {action.title}."
            )
        if ruling == "allow":
            return
        if not self.can_ask:
            raise Refusal(
                f"Not approved: nobody is there to ask whether you may {action.title}. Do without "
                f"it, and tell the user that --allow {action.tool} would permit it."
            )
        title = f"{agent} wants to {action.title}"
        if await self.ask(agent, action.kind, title, action.detail, action) == "no":
            raise Refusal(f"The user does not allow you to {action.title}. Do not try it again.")

    def _ruling(self, agent: str, action: Action) -> str:
        ruling = verdict(self.mode, action, is_orchestrator=agent == ORCHESTRATOR)
        tool = action.tool.lower()
        is_granted = any(
            tool == name or tool.startswith(f"{name}__") for name in self._allowed
        ) or ({(who, action.tool, action.kind) for who in (agent, _EVERYBODY)} & self._grants)
        return "allow" if ruling == "ask" and is_granted else ruling

    async def ask(
        self, agent: str | None, kind: str, title: str, detail: str, action: Action | None = None
    ) -> Answer:
        """Cancelling this withdraws the question."""
        question = QuestionAsked(next(self._ids), agent, kind, title, detail)
        entry = self._open[question.id] = _Open(question, action, asyncio.Future())
        self._log.emit(question)
        try:
            return await entry.answer
        finally:
            del self._open[question.id]
            self._log.emit(QuestionClosed(question.id, agent))

    def answer(self, question_id: int, answer: Answer) -> None:
        entry = self._open.get(question_id)
        if entry is None or entry.answer.done():
            return
        entry.answer.set_result(answer)
        if entry.action and entry.question.agent and answer in ("member", "run"):
            who = entry.question.agent if answer == "member" else _EVERYBODY
            self._grants.add((who, entry.action.tool, entry.action.kind))
            self._settle_the_rest()

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self._settle_the_rest()

    def forget_grants(self) -> None:
        self._grants.clear()

    def _settle_the_rest(self) -> None:
        for entry in self._open.values():
            if entry.action and entry.question.agent and not entry.answer.done():
                ruling = self._ruling(entry.question.agent, entry.action)
                if ruling != "ask":
                    entry.answer.set_result("once" if ruling == "allow" else "no")
