"""What one run may spend, across all of its agents."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError
from swarm_tui.messages import Usage
from swarm_tui.models.protocol import Cost, Forecast
from swarm_tui.settings import Settings
from swarm_tui.text import dollars, short_number
from swarm_tui.workspace.approvals import Approvals

_DEFAULT_USD = Settings().budget.usd
_OFFER_MARGIN = 2
"""A pause offers at least this many times the next request, whose cost is only a forecast."""
_OVERDRAFT = 0.05
"""The share of the budget by which reservations may pass it, so that the last reply has room."""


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
    is_stopped: bool = False
    """The budget has stopped the run, and has not been raised since."""

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Spent(usage=usage):
                self.run += usage
                self.session += usage
            case ev.RunStarted():
                self.run = Usage()
                self.is_stopped = False
                if self.usual:
                    self.apply(self.usual)
            case ev.BudgetSet():
                if event.usd > self.usd_limit or event.tokens > self.token_limit:
                    self.is_stopped = False
                self.usd_limit, self.token_limit = event.usd, event.tokens
                self.usual = self.usual if event.is_for_this_run else event
            case ev.Halted():
                self.is_stopped = event.by == "budget"
            case ev.Continued():
                self.is_stopped = False

    @property
    def left(self) -> Cost:
        """What remains for this run. It is negative where the limit has been passed."""
        usd = self.usd_limit - (self.run.cost_usd or 0)
        return Cost(usd, self.token_limit - self.run.budget_tokens)

    @property
    def why_stopped(self) -> str:
        if self.fraction >= 1:
            return f"The budget is spent: {self}."
        return f"The budget has too little left for the next request. This run has used {self}."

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
    """Sends a request only if it fits beside what is spent and what is reserved for the others.

    A reply is limited to the tokens that are reserved for it, so no length of reply overspends.
    """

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
        self._reserved: list[Cost] = []
        self._waiting: list[str] = []
        # Only the first in line watches for room, so a reply wakes one waiter and not hundreds.
        self._first_in_line = asyncio.Lock()
        self._room_changed = asyncio.Event()
        self._is_asking = False
        self._has_warned = False
        self._running_turns = 0

    @contextmanager
    def shared_with_turn(self) -> Iterator[None]:
        """Counts a running turn among those that share what is left."""
        self._running_turns += 1
        try:
            yield
        finally:
            self._running_turns -= 1

    @asynccontextmanager
    async def admit(self, agent: str, forecast: Callable[[], Forecast]) -> AsyncIterator[int]:
        """Reserves the cost of one request, and gives the tokens that its reply may have.

        In the app, entering can be a long pause.
        """
        self._warn_if_unpriced()
        if self._is_asking:
            self._log.emit(ev.Paused(agent))
        self._waiting.append(agent)
        try:
            async with self._first_in_line:
                reply_tokens, reservation = await self._wait_for_room(forecast)
                self._reserved.append(reservation)
        finally:
            self._waiting.remove(agent)
        try:
            yield reply_tokens
        finally:
            self._reserved.remove(reservation)
            self._room_changed.set()

    def has_room(self, cost: Cost) -> bool:
        """For an agent program, which sends its requests without asking."""
        left = self._spending.left
        fits = cost.usd <= left.usd and cost.tokens <= left.tokens
        return fits and not self._spending.is_stopped

    def reconsider(self) -> None:
        """Call this when the user has set a new budget, so that whoever waits tries again."""
        self._room_changed.set()
        for question in self._approvals.questions:
            if question.kind == "budget":
                self._approvals.answer(question.id, "once")

    async def _wait_for_room(self, forecast: Callable[[], Forecast]) -> tuple[int, Cost]:
        """Returns the limit for the reply and what to reserve, or raises `BudgetSpent`."""
        while not self._spending.is_stopped:
            # Made anew each time, because every reply that has arrived improves it.
            expected = forecast()
            if reply_tokens := self._reply_limit(expected):
                return reply_tokens, expected.high(reply_tokens)
            if self._reserved:
                self._room_changed.clear()
                await self._room_changed.wait()
            elif self._is_halted():
                break
            elif not await self._raised_by_user(expected.likely):
                if not self._is_halted():
                    self._halt()
                break
        raise BudgetSpent(self._spending.why_stopped)

    def _reply_limit(self, expected: Forecast) -> int | None:
        """Returns how many tokens the reply may have, or None if there is no room to send now."""
        if not self._fits(expected.likely):
            return None
        usual, *higher = expected.reply_limits
        for limit in reversed(higher):
            cost = expected.high(limit)
            if self._is_modest(cost) and self._fits(cost):
                return limit

        def overdraws(limit: int) -> bool:
            return not self._fits(expected.high(limit), _OVERDRAFT)

        if not overdraws(usual):
            return usual
        if self._reserved:
            return None
        # Nobody will give room back, so the reply gets all that there is.
        affordable = bisect_left(range(usual), True, key=overdraws) - 1
        return max(affordable, expected.least_reply)

    def _is_modest(self, cost: Cost) -> bool:
        """Say whether half of what is left would stay free if every running turn reserved this."""
        left, shares = self._spending.left, 2 * max(1, self._running_turns)
        return cost.usd * shares <= left.usd and cost.tokens * shares <= left.tokens

    def _fits(self, cost: Cost, overdraft: float = 0) -> bool:
        spending = self._spending
        usd = cost.usd + sum(reserved.usd for reserved in self._reserved)
        tokens = cost.tokens + sum(reserved.tokens for reserved in self._reserved)
        usd_room, token_room = spending.left.usd, float(spending.left.tokens)
        if overdraft:
            usd_room += spending.usd_limit * overdraft
            token_room += spending.token_limit * overdraft
        return usd <= usd_room and tokens <= token_room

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

    async def _raised_by_user(self, need: Cost) -> bool:
        if not self._approvals.can_ask:
            return False
        spending, step = self._spending, self._spending.usual
        assert step
        usd, tokens, left = spending.usd_limit, spending.token_limit, spending.left
        needed, offered = [], []
        if need.usd > left.usd:
            more_usd = max(step.usd, need.usd * _OFFER_MARGIN)
            usd = max(usd, spending.run.cost_usd or 0) + more_usd
            needed.append(dollars(need.usd))
            offered.append(dollars(more_usd))
        if need.tokens > left.tokens:
            more_tokens = max(step.tokens, need.tokens * _OFFER_MARGIN)
            tokens = max(tokens, spending.run.budget_tokens) + more_tokens
            needed.append(f"{short_number(need.tokens)} tokens")
            offered.append(f"{short_number(more_tokens)} tokens")
        detail = f"This run has used {spending}."
        if spending.fraction < 1:
            detail += f" The next request needs about {' and '.join(needed)}."
        if not await self._ask(f"{detail} Go on with {' and '.join(offered)} more?"):
            return False
        # If the user set a budget of their own in the meantime, that one counts.
        if spending.usual is step:
            self._log.emit(ev.BudgetSet(usd, tokens, is_for_this_run=True))
        return True

    async def _ask(self, detail: str) -> bool:
        for agent in self._waiting:
            self._log.emit(ev.Paused(agent))
        self._is_asking = True
        try:
            return await self._approvals.ask(None, "budget", "Paused at the budget", detail) != "no"
        finally:
            self._is_asking = False
