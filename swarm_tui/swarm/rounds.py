"""Running a swarm: rounds, turns, failures, and when to stop."""

import asyncio
from collections.abc import Callable
from functools import partial

from swarm_tui import events as ev
from swarm_tui.agents.loop import Outcome, Turn
from swarm_tui.agents.runtime import Runtime
from swarm_tui.records import USER, StoppedBy
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.handout import brief, handout, post_line
from swarm_tui.swarm.member import MemberRole
from swarm_tui.swarm.options import StopRule
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.tools import board_tools

FAILURES_TO_DROP_OUT = 2


class Swarm:
    def __init__(
        self,
        runtime: Runtime,
        state: SwarmState,
        until: StopRule | None,
        on_end: Callable[[], None],
    ) -> None:
        self.state = state
        self._runtime = runtime
        self._log = runtime.log
        self._until = until
        self._on_end = on_end
        self._acts = Acts(state, runtime.log)
        self._tools = board_tools(self._acts)
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._verdict: ev.SwarmEnded | None = None
        self._fatal_errors: dict[str, str] = {}
        self._is_active = False
        self._posts_judged = 0

    def go(self) -> None:
        """Start, or go on from wherever the state stands."""
        if self.state.ended:
            self._log.emit(ev.SwarmReopened())
        if not self._is_active:
            self._is_active, self._verdict = True, None
            self._fatal_errors.clear()
        self.advance()

    def suspend(self) -> None:
        """Let go without ending, so that a resume takes the swarm up."""
        self._is_active = False

    def end(self, stopped_by: StoppedBy, error: str | None = None, *, at_once: bool = True) -> None:
        if not self._is_active:
            return
        self._verdict = self._verdict or ev.SwarmEnded(stopped_by, error)
        if at_once:
            for turn in self._turns.values():
                turn.cancel()
        self.advance()

    def stop_member(self, member: str) -> None:
        if member not in self.state.out:
            self._log.emit(ev.MemberLeft(member, "stopped"))
        if turn := self._turns.get(member):
            turn.cancel()
        self.advance()

    def rejoin(self, member: str) -> None:
        if member in self.state.out:
            self._log.emit(ev.MemberRejoined(member))

    def post_as_user(self, text: str, to: str | None, re: str | None) -> None:
        post = self._acts.post(USER, "tell", text, to=to, re=re)
        for member in self.state.in_turn.intersection(self.state.plan.on_board):
            if post.to in (None, member):
                self._log.emit(ev.Told(member, f"The user posted:\n{post_line(post)}", "board"))

    def advance(self) -> None:
        """Start every turn that can start now, and close the round or the swarm when it is over."""
        state = self.state
        while self._is_active:
            self._judge_posts()
            if not self._verdict and state.is_round_open:
                self._start_turns()
            if self._turns:
                return
            if self._verdict:
                self._finish(self._verdict)
            elif verdict := self._verdict_on_roster():
                self._verdict = verdict
            elif state.is_round_open:
                self._log.emit(ev.RoundEnded(state.round))
            elif stopped_by := self._verdict_on_round():
                self._verdict = ev.SwarmEnded(stopped_by)
            else:
                self._log.emit(ev.RoundStarted(state.round + 1))

    def _judge_posts(self) -> None:
        posts = self.state.board.posts
        if self._verdict and self._verdict.stopped_by != "budget":
            return
        verdict = None
        if self.state.claims.is_covered:
            verdict = ev.SwarmEnded("coverage")
        elif self._until and len(posts) > self._posts_judged:
            self._posts_judged = len(posts)
            try:
                verdict = ev.SwarmEnded("finished") if self._until(tuple(posts)) else None
            except Exception as error:
                verdict = ev.SwarmEnded("error", f"The stop rule raised {error!r}.")
        if verdict:
            self._verdict = verdict
            for turn in self._turns.values():
                if turn is not asyncio.current_task():
                    turn.cancel()

    def _is_over(self) -> bool:
        self._judge_posts()
        return self._verdict is not None and self._verdict.stopped_by != "budget"

    def _verdict_on_roster(self) -> ev.SwarmEnded | None:
        state = self.state
        if len(state.out) < len(state.plan.members):
            return None
        if self._fatal_errors.keys() >= state.out.keys():
            return ev.SwarmEnded("error", next(iter(self._fatal_errors.values())))
        return ev.SwarmEnded("user" if "stopped" in state.out.values() else "members")

    def _verdict_on_round(self) -> StoppedBy | None:
        state, plan = self.state, self.state.plan
        if plan.has_vote and state.answer is not None:
            return "agreement" if plan.until == "agree" else "majority"
        if state.round < plan.rounds:
            return None
        return "rounds" if plan.on_board else "finished"

    def _finish(self, verdict: ev.SwarmEnded) -> None:
        self._is_active = False
        self._log.emit(ev.SwarmEnded(verdict.stopped_by, verdict.error))
        self._on_end()

    def _start_turns(self) -> None:
        state = self.state
        for member in state.plan.members:
            if len(self._turns) >= state.plan.concurrency:
                break
            if member not in self._turns and member not in state.out and self._has_work(member):
                if member not in state.in_turn:
                    self._hand_out(member)
                turn = self._turns[member] = self._runtime.start(self._play(member))
                turn.add_done_callback(partial(self._turn_over, member))

    def _has_work(self, member: str) -> bool:
        state = self.state
        is_steered = any(told.source == "user" for told in self._runtime.agents[member].queued)
        if member in state.in_turn or (is_steered and not state.failures[member]):
            return True
        if member in state.played:
            return False
        if member not in state.plan.on_board:
            return member not in state.last_turn or state.failures[member] > 0
        if not state.plan.has_claims or state.claims.free or state.claims.held_by(member):
            return True
        unseen = state.unseen_by(member)
        return any(state.board.answers(post, member) or post.sender == USER for post in unseen)

    def _hand_out(self, member: str) -> None:
        state = self.state
        has_board = member in state.plan.on_board
        if member not in state.greeted:
            self._log.emit(ev.Told(member, brief(state.plan, has_board=has_board), "task"))
        if has_board:
            self._acts.deal(member)
        self._log.emit(ev.Told(member, handout(state, member), "board"))
        self._acts.mark_seen(member)
        self._log.emit(ev.HandedOut(member))

    async def _play(self, member: str) -> None:
        role = MemberRole(self._runtime, self._acts, self._tools, member, self._is_over)
        outcome = await Turn(self._runtime, member, role).run()
        if outcome.ending != "budget":
            self._record(member, outcome)

    def _record(self, member: str, outcome: Outcome) -> None:
        self._log.emit(ev.TurnPlayed(member, outcome.ending, outcome.text))
        if outcome.fault == "fatal":
            is_news = outcome.text not in self._fatal_errors.values()
            self._fatal_errors[member] = outcome.text
            self._drop_all_on_model_of(member)
            if is_news and len(self.state.out) < len(self.state.plan.members):
                self._log.emit(ev.Noticed(outcome.text, "error"))
        elif self.state.failures[member] >= FAILURES_TO_DROP_OUT:
            self._log.emit(ev.MemberLeft(member, "dropped out"))

    def _drop_all_on_model_of(self, failed: str) -> None:
        """A bad key or an empty account is the same for all of them, so none tries it again."""
        agents = self._runtime.agents
        for member in self.state.plan.members:
            if agents[member].model == agents[failed].model and member not in self.state.out:
                self._fatal_errors[member] = self._fatal_errors[failed]
                self._log.emit(ev.MemberLeft(member, "dropped out"))
                if member != failed and member in self._turns:
                    self._turns[member].cancel()

    def _turn_over(self, member: str, _: asyncio.Task[None]) -> None:
        del self._turns[member]
        self.advance()
