"""The queue of questions for the user, and what they have already allowed."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from swarm_tui.errors import Refusal
from swarm_tui.events import Log, Noticed, QuestionAsked, QuestionClosed
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.settings import Mode
from swarm_tui.workspace.permissions import ALWAYS_ASKED, Action, verdict
from swarm_tui.workspace.sandbox import sandbox_problem

Answer = Literal["once", "member", "run", "no"]
_EVERYBODY = "*"
_WRITERS = (
    "Each works in a copy of its own, in the sandbox, with no network. Nothing reaches your files "
    "until you apply it. If you say no, each edit and command asks."
)
_PROGRAMS = "An agent program does have the network, so its commands still ask."


@dataclass(frozen=True)
class Reply:
    answer: Answer
    reason: str = ""
    """Why it was refused, for the model."""


@dataclass(frozen=True)
class _Open:
    question: QuestionAsked
    action: Action | None
    answer: asyncio.Future[Reply]


class Approvals:
    def __init__(self, log: Log, mode: Mode, allowed: Iterable[str], *, can_ask: bool) -> None:
        self.mode = mode
        self.can_ask = can_ask
        self._log = log
        self._allowed = {name.lower() for name in allowed}
        self._grants: set[tuple[str, str, str, str]] = set()
        self._open: dict[int, _Open] = {}
        self._ids = count(1)
        self._may_writers_work: bool | None = None
        """The answer to the one question of a run. None until it has been asked."""
        self._asking_about_writers = asyncio.Lock()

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
            flag = "--mode unsafe" if action.is_unconfined else f"--allow {action.tool}"
            raise Refusal(
                f"Not approved: nobody is there to ask whether you may {action.title}. Do without "
                f"it, and tell the user that {flag} would permit it."
            )
        title = f"{agent} wants to {action.title}"
        reply = await self._ask(agent, action.kind, title, action.detail, action)
        if reply.answer == "no":
            why = f"They said: {reply.reason}" if reply.reason else "Find another way, or ask them."
            raise Refusal(f"The user refused this one call, to {action.title}. {why}")

    async def ask_about_writers(self, tools: Sequence[str], program: str | None) -> None:
        """Before the first writer of a run begins, ask once for all that they do in their copies."""
        is_all_allowed = self._allowed.issuperset(tools) or program in self._allowed
        if not self.can_ask:
            self._warn_if_helpless(tools, program)
        if not self.can_ask or is_all_allowed:
            return
        if await asyncio.to_thread(sandbox_problem):
            return
        async with self._asking_about_writers:
            if self._may_writers_work is None and self.mode in ("ask", "auto"):
                title = "May members edit and run sandboxed commands in their own copies?"
                detail = f"{_WRITERS} {_PROGRAMS}" if program else _WRITERS
                self._may_writers_work = await self.ask(None, "writers", title, detail) != "no"

    def _warn_if_helpless(self, tools: Sequence[str], program: str | None) -> None:
        may_work = any(map(self.never_asks_about, [*tools, program or ""]))
        if self._may_writers_work is None and not may_work:
            self._may_writers_work = False
            text = (
                "Nobody is there to approve the members' edits and commands, so each will be "
                f"refused. To permit them, give --allow {','.join(tools)}."
            )
            self._log.emit(Noticed(text, "warning"))

    def never_asks_about(self, tool: str) -> bool:
        return self.mode == "unsafe" or (self.mode != "spec-draft" and tool in self._allowed)

    def let_writers_work(self) -> None:
        """For a command that the user could not mean in any other way."""
        self._may_writers_work = True

    def _ruling(self, agent: str, action: Action) -> str:
        ruling = verdict(self.mode, action, is_orchestrator=agent == ORCHESTRATOR)
        return "allow" if ruling == "ask" and self._is_granted(agent, action) else ruling

    def _is_granted(self, agent: str, action: Action) -> bool:
        if action.kind in ALWAYS_ASKED:
            return False
        if (
            action.kind == "plan"
        ):  # Each plan has commands of its own, so no answer covers the next.
            return action.tool in self._allowed and not action.is_unconfined
        covered = (action.tool, action.kind, action.scope)
        if any((who, *covered) in self._grants for who in (agent, _EVERYBODY)):
            return True
        if action.is_unconfined:
            return False
        is_in_own_copy = agent != ORCHESTRATOR and action.kind in ("edit", "command")
        if is_in_own_copy and self._may_writers_work and not action.has_network:
            return True
        return not self._allowed.isdisjoint((action.tool.lower(), *action.also_called))

    async def ask(self, agent: str | None, kind: str, title: str, detail: str) -> Answer:
        """Cancelling this withdraws the question."""
        return (await self._ask(agent, kind, title, detail, None)).answer

    async def _ask(
        self, agent: str | None, kind: str, title: str, detail: str, action: Action | None
    ) -> Reply:
        question = QuestionAsked(next(self._ids), agent, kind, title, detail)
        entry = self._open[question.id] = _Open(question, action, asyncio.Future())
        self._log.emit(question)
        try:
            return await entry.answer
        finally:
            del self._open[question.id]
            self._log.emit(QuestionClosed(question.id, agent))

    def answer(self, question_id: int, answer: Answer, reason: str = "") -> None:
        entry = self._open.get(question_id)
        if entry is None or entry.answer.done():
            return
        entry.answer.set_result(Reply(answer, reason))
        if entry.action and entry.question.agent and answer in ("member", "run"):
            who = entry.question.agent if answer == "member" else _EVERYBODY
            self._grants.add((who, entry.action.tool, entry.action.kind, entry.action.scope))
            self._settle_the_rest()

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self._settle_the_rest()
        for question in self.questions:
            if question.kind == "writers" and mode in ("spec-draft", "unsafe"):
                self.answer(question.id, "no")

    def forget_grants(self) -> None:
        self._grants.clear()
        self._may_writers_work = None

    def _settle_the_rest(self) -> None:
        for entry in self._open.values():
            if entry.action and entry.question.agent and not entry.answer.done():
                ruling = self._ruling(entry.question.agent, entry.action)
                if ruling != "ask":
                    entry.answer.set_result(Reply("once" if ruling == "allow" else "no"))
