"""What one run may spend, across all of its agents."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError
from swarm_tui.messages import Usage
from swarm_tui.settings import Settings
from swarm_tui.text import dollars, short_number
from swarm_tui.workspace.approvals import Approvals

_DEFAULT_USD = Settings().budget.usd


class BudgetSpent(SwarmError):
    exit_status = 3


@dataclass
class Spending:
    usd_limit: float = float("inf")
    token_limit: int = 2**62
    usual: ev.BudgetSet | None = None
    """What each run starts with, and what a pause offers again."""
    run: Usage = field(default_factory=Usage)
    session: Usage = field(default_factory=Usage)

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Spent(usage=usage):
                self.run += usage
                self.session += usage
            case ev.RunStarted():
                self.run = Usage()
                if self.usual:
                    self.apply(self.usual)
            case ev.BudgetSet():
                self.usd_limit, self.token_limit = event.usd, event.tokens
                self.usual = self.usual if event.is_for_this_run else event

    @property
    def is_out_of_dollars(self) -> bool:
        return (self.run.cost_usd or 0) >= self.usd_limit

    @property
    def is_out_of_tokens(self) -> bool:
        return self.run.budget_tokens >= self.token_limit

    @property
    def fraction(self) -> float:
        by_cost = (self.run.cost_usd or 0) / self.usd_limit
        return max(by_cost, self.run.budget_tokens / self.token_limit)

    def __str__(self) -> str:
        tokens = (
            f"{short_number(self.run.budget_tokens)} of {short_number(self.token_limit)} tokens"
        )
        if self.run.cost_usd is None:
            return f"{self.run.estimate_mark}{tokens}, and no known cost against {dollars(self.usd_limit)}"
        return f"{self.run.cost_text} of {dollars(self.usd_limit)} and {tokens}"


class Budget:
    def __init__(
        self,
        spending: Spending,
        log: ev.Log,
        approvals: Approvals,
        halt: Callable[[], None],
        is_halted: Callable[[], bool],
    ) -> None:
        self._spending = spending
        self._log = log
        self._approvals = approvals
        self._halt = halt
        self._is_halted = is_halted
        self._asking = asyncio.Lock()
        self._has_warned = False

    async def admit(self, agent: str) -> None:
        """Returns when a request may be sent. In the app that can be a long pause."""
        self._warn_if_unpriced()
        if self._spending.fraction < 1:
            return
        if self._approvals.can_ask:
            self._log.emit(ev.Paused(agent))
        async with self._asking:
            while self._spending.fraction >= 1:
                if self._is_halted() or not await self._raised_by_user():
                    if not self._is_halted():
                        self._halt()
                    raise BudgetSpent(f"The budget is spent: {self._spending}.")

    def _warn_if_unpriced(self) -> None:
        spending = self._spending
        if (
            spending.run.unpriced_tokens
            and spending.usd_limit != _DEFAULT_USD
            and not self._has_warned
        ):
            self._has_warned = True
            tokens = short_number(spending.token_limit)
            text = f"A model in use has no known price, so only the budget of {tokens} tokens holds it."
            self._log.emit(ev.Noticed(text, "warning"))

    async def _raised_by_user(self) -> bool:
        if not self._approvals.can_ask:
            return False
        spending, step = self._spending, self._spending.usual
        assert step
        usd, tokens = spending.usd_limit, spending.token_limit
        more = []
        if spending.is_out_of_dollars:
            usd = (spending.run.cost_usd or 0) + step.usd
            more.append(dollars(step.usd))
        if spending.is_out_of_tokens:
            tokens = spending.run.budget_tokens + step.tokens
            more.append(f"{short_number(step.tokens)} tokens")
        detail = f"This run has used {spending}. Go on with {' and '.join(more)} more?"
        if await self._approvals.ask(None, "budget", "Paused at the budget", detail) == "no":
            return False
        if spending.fraction >= 1:
            self._log.emit(ev.BudgetSet(usd, tokens, is_for_this_run=True))
        return True
