"""Best of N: entering an attempt for its key, and choosing among those that passed."""

from collections.abc import Iterator
from functools import partial

from swarm_tui import events as ev
from swarm_tui.swarm.judging import best_of
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import counted
from swarm_tui.work.attempts import Work
from swarm_tui.work.candidates import lines_changed
from swarm_tui.work.items import FREE_CONFLICTS, Attempt
from swarm_tui.work.scheduler import Job
from swarm_tui.workspace.git import off_loop


async def enter(work: Work, attempt: Attempt, summary: str) -> None:
    """It is checked as if it were to land. Then it has a verdict, or waits for its rivals."""
    log = work.runtime.log
    if not work.needs_landing(attempt):
        log.emit(ev.AttemptEntered(attempt.id, summary))
        return
    candidate = await work.rehearse(attempt, work.state.tip)
    event: ev.WorkEvent = candidate.ending()
    if candidate.has_passed:
        repository = await work.trunk.repository()
        lines = await off_loop(partial(lines_changed, repository, candidate))
        event = ev.AttemptEntered(attempt.id, summary, candidate.evidence, lines)
    # Its key may have been done while it was checked.
    if not attempt.verdict:
        log.emit(event)


class Races:
    def __init__(self, work: Work, state: SwarmState) -> None:
        self._work = work
        self._state = state
        self._log = work.runtime.log

    @property
    def has_contenders(self) -> bool:
        return bool(self._state.contenders)

    def owed(self, *, is_closing: bool = False) -> list[Job]:
        """When the swarm is closing, no more rivals are waited for."""
        if self._state.plan.best_of == 1:
            return []
        keys = list(self._state.claims.entrants)
        return [job for key in keys for job in self._settle(key, is_closing=is_closing)]

    def dismiss_losers(self) -> None:
        state = self._state
        for key, rivals in list(state.contenders.items()):
            if not state.claims.is_open(key):
                winner = self._work.state.items[state.item_id(key)].landed
                why = f"{winner.id} was kept: {winner.why_chosen}" if winner else "Its key is done."
                for rival in list(rivals):
                    self._work.end(rival, "outdone", why)

    def _settle(self, key: str, *, is_closing: bool) -> Iterator[Job]:
        state, rule = self._state, self._state.plan.pick
        rivals = state.contenders.get(key, [])
        is_over = is_closing or self._is_over(key)
        if any(rival.is_submitted for rival in rivals):
            return
        if not rivals:
            if is_over and not is_closing:
                self._log.emit(ev.RaceLost(key, self._conflicted(key)))
        elif rule == "first":
            self._choose(rivals[0], "it was the first to pass.")
        elif is_over and len(rivals) == 1:
            self._choose(rivals[0], "no other attempt was left.")
        elif is_over and rule == "smallest":
            least = min(rivals, key=lambda rival: (not rival.paths, rival.lines_changed))
            self._choose(least, f"it is the smallest, at {counted(least.lines_changed, 'line')}.")
        elif is_over:
            yield Job(f"judging {key}", partial(self._judge, key), "turn", state.name)

    def _is_over(self, key: str) -> bool:
        state, claims = self._state, self._state.claims
        absent = (m for m in state.plan.on_board if m not in claims.entrants[key])
        is_awaited = key in claims.free and any(member not in state.out for member in absent)
        return not (is_awaited or claims.member_of(key))

    def _conflicted(self, key: str) -> str | None:
        """The attempt of this race that only a conflict kept off the trunk, if it can go back."""
        state, item = self._state, self._work.state.items.get(self._state.item_id(key))
        if item is None or item.conflicts > FREE_CONFLICTS:
            return None
        for attempt in item.attempts:
            is_left = attempt.why_chosen and attempt.verdict == "conflict"
            was_sent = any(other.follows is attempt for other in item.attempts)
            if is_left and not was_sent and attempt.member not in state.out:
                return attempt.id
        return None

    async def _judge(self, key: str) -> None:
        rivals = list(self._state.contenders[key])
        if ruling := await best_of(self._work, self._state, key, rivals):
            winner, why = ruling
            if not winner.verdict:
                self._choose(winner, why)

    def _choose(self, attempt: Attempt, why: str) -> None:
        self._log.emit(ev.AttemptChosen(attempt.id, why))
        if not self._work.needs_landing(attempt):
            self._work.end(attempt, "landed")
