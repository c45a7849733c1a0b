"""A swarm as the scheduler's policy: which turns are owed, when a round is over, and when it all is."""

from collections.abc import Collection
from functools import partial

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError
from swarm_tui.records import USER, StoppedBy
from swarm_tui.swarm import verifying
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.handout import post_line
from swarm_tui.swarm.key_work import KeyWork
from swarm_tui.swarm.options import StopRule
from swarm_tui.swarm.races import Races
from swarm_tui.swarm.state import CUT_SHORT, SwarmState
from swarm_tui.swarm.turns import Turns
from swarm_tui.swarm.verification import Verification
from swarm_tui.swarm.votes import shortfall
from swarm_tui.work.attempts import Work
from swarm_tui.work.items import Attempt
from swarm_tui.work.scheduler import Job


class Swarm:
    def __init__(self, work: Work, state: SwarmState, until: StopRule | None) -> None:
        self.state = state
        self.until = until
        self._work = work
        self._scheduler = work.scheduler
        self._log = work.runtime.log
        self._acts = Acts(state, self._log)
        self._keys = KeyWork(work, self._acts)
        self._turns = Turns(work, self._acts, self._keys)
        self._races = Races(work, state)
        self._verification = Verification(work, state)
        self._called_off: ev.SwarmEnded | None = None
        """An ending that the state does not show: by the stop rule, or by a check that cannot run."""
        self._posts_judged = 0
        self._finishing: set[str] = set()
        """Members that have seen the end come, and make no more model calls."""

    def owed(self) -> list[Job]:
        state = self.state
        self._keys.stop_orphans()
        self._races.dismiss_losers()
        if state.ended:
            return []
        if ending := self._ending():
            return self._wind_down(ending)
        if not state.is_ready:
            if verifying.needs_trunk(self._work, state):
                return [Job("getting ready", self._get_ready, "check")]
            self._log.emit(ev.SwarmReady())
        judging = self._races.owed()
        if state.is_settled:
            return []
        if state.is_round_open:
            self._turns.hand_out_what_fits()
        if state.in_turn or self._running() or judging or self._queued():
            return [*self._jobs(state.in_turn), *judging]
        if state.is_round_open:
            self._log.emit(ev.RoundEnded(state.round))
        else:
            self._log.emit(ev.RoundStarted(state.round + 1))
        return []

    def stop_member(self, member: str) -> None:
        if self.state.ended and self.state.ended_short_of_voters:
            return  # The rest only waited, so they go on with whoever is continued.
        if member not in self.state.out:
            self._log.emit(ev.MemberLeft(member, "stopped"))

    def rejoin(self, member: str) -> None:
        if member not in self.state.out:
            return
        self._log.emit(ev.MemberRejoined(member))
        last = self._work.state.latest.get(member)
        if last and last.key and last.verdict == "stopped" and (last.paths or last.copy):
            text = f"You lost {last.key} when you left. Your changes for it are no longer in your copy."
            self._log.emit(ev.Told(member, text, "board"))

    def post_as_user(self, text: str, to: str | None, re: str | None) -> None:
        post = self._acts.add(self._acts.draft(USER, "tell", text, to=to, re=re, key=None))
        for member in self.state.in_turn.intersection(self.state.plan.on_board):
            if post.to in (None, member):
                self._log.emit(ev.Told(member, f"The user posted:\n{post_line(post)}", "board"))

    def _running(self) -> list[str]:
        return self._scheduler.running_for(self.state.name)

    def _queued(self) -> list[Attempt]:
        queue = self._work.state.queue.values()
        return [attempt for attempt in queue if attempt.item.about.swarm == self.state.name]

    def _jobs(self, members: Collection[str]) -> list[Job]:
        in_order = (member for member in self.state.plan.members if member in members)
        return [
            Job(member, partial(self._play, member), "turn", self.state.name) for member in in_order
        ]

    async def _get_ready(self) -> None:
        try:
            await verifying.get_ready(self._work, self.state)
        except SwarmError as error:
            self._called_off = ev.SwarmEnded("error", str(error))
        else:
            self._log.emit(ev.SwarmReady())

    async def _play(self, member: str) -> None:
        try:
            outcome = await self._turns.play(member, partial(self._is_over_for, member))
        finally:
            self._finishing.discard(member)
        escalated = any(attempt.item.model for attempt in self._work.state.open_of(member))
        if outcome.fault == "fatal" and escalated:
            self._called_off = ev.SwarmEnded(
                "error", f"The model of --escalate failed: {outcome.text}"
            )
        elif outcome.ending != "budget":
            self._turns.record(member, outcome)

    def _is_over_for(self, member: str) -> bool:
        ending = self._ending()
        if ending is None or ending.stopped_by == "budget":
            return False
        self._finishing.add(member)
        return True

    def _ending(self) -> ev.SwarmEnded | None:
        state, halted = self.state, self._scheduler.halted()
        self._judge_posts()
        if halted and halted.by != "budget":
            return ev.SwarmEnded(halted.by, halted.error)
        if state.is_settled:
            return ev.SwarmEnded("tries" if state.claims.failed else "coverage")
        if self._called_off:
            return self._called_off
        if halted:
            return ev.SwarmEnded("budget")
        if len(state.out) == len(state.plan.members):
            if state.errors.keys() >= state.out.keys():
                return ev.SwarmEnded("error", next(iter(state.errors.values())))
            return ev.SwarmEnded("user" if "stopped" in state.out.values() else "members")
        stopped_by = self._verdict_on_round() if state.round and not state.is_round_open else None
        return ev.SwarmEnded(stopped_by) if stopped_by else None

    def _judge_posts(self) -> None:
        posts = self.state.board.posts
        if self._called_off or not self.until or len(posts) == self._posts_judged:
            return
        self._posts_judged = len(posts)
        try:
            if self.until(tuple(posts)):
                self._called_off = ev.SwarmEnded("finished")
                self._finishing.add(posts[-1].sender)
        except Exception as error:
            self._called_off = ev.SwarmEnded("error", f"The stop rule raised {error!r}.")

    def _verdict_on_round(self) -> StoppedBy | None:
        state, plan = self.state, self.state.plan
        if plan.has_vote and state.answer is not None:
            return "agreement" if plan.until == "agree" else "majority"
        if state.round < plan.rounds:
            return shortfall(plan, state.out)
        return "rounds" if plan.on_board else "finished"

    def _wind_down(self, ending: ev.SwarmEnded) -> list[Job]:
        """What has been paid for may finish: submissions, and at the budget, requests in flight."""
        state, queued = self.state, self._queued()
        running = set(self._running()).intersection(state.plan.members)
        if ending.stopped_by in ("user", "error"):
            queued, spared = [], set()
        elif ending.stopped_by == "budget":
            spared = state.in_turn
        else:
            spared = (
                {attempt.member for attempt in queued} | self._finishing | {*state.unheard_verdicts}
            )
        if running or queued:
            return self._jobs((spared & running).difference(state.out, state.interrupted))
        if ending.stopped_by not in CUT_SHORT:
            emitted, jobs = self._log.emitted, self._last_jobs()
            is_unpaid = self._scheduler.halted() and any(job.kind == "turn" for job in jobs)
            if (jobs and not is_unpaid) or self._log.emitted != emitted:
                return jobs
            ending = ev.SwarmEnded("budget") if is_unpaid else ending
        if not self._running():
            self._called_off = None
            self._log.emit(ending)
        return []

    def _last_jobs(self) -> list[Job]:
        work, state = self._work, self.state
        if self._races.has_contenders:
            return self._races.owed(is_closing=True)
        if state.tests and state.tests.commit != work.state.tip:
            return [Job("reading the tests", partial(verifying.read_tests, work, state), "check")]
        if verifying.needs_recheck(work, state):
            return [Job("rechecking", partial(verifying.recheck, work, state), "check")]
        return self._verification.owed()
