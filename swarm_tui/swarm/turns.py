"""A member's turn in a swarm: handing it out, playing it, and what its failure means."""

import asyncio
from collections.abc import Callable
from functools import partial

from swarm_tui import events as ev
from swarm_tui.agents.seam import Outcome
from swarm_tui.agents.turn import run_turn
from swarm_tui.records import USER, WorkItem
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.brief import brief
from swarm_tui.swarm.forgetting import forget_middle_rounds, still_needed
from swarm_tui.swarm.handout import handout
from swarm_tui.swarm.key_work import KeyWork, gave_up_with
from swarm_tui.swarm.member import KeyHolderRole, MemberRole
from swarm_tui.swarm.tools import board_tools, check_tool, finding_tool
from swarm_tui.text import one_line
from swarm_tui.work.attempts import Work
from swarm_tui.work.vouching import require_vouched
from swarm_tui.workspace.sandbox import sandbox_problem

FAILURES_TO_DROP_OUT = 2


class Turns:
    def __init__(self, work: Work, acts: Acts, keys: KeyWork) -> None:
        self._work = work
        self._acts = acts
        self._keys = keys
        self._state = acts.state
        self._log = acts.log
        self._agents = work.runtime.agents
        self._board_tools = board_tools(acts, keys)
        plan = acts.state.plan
        self._check_tools = [check_tool(keys, plan)] if plan.is_checked else []

    def hand_out_what_fits(self) -> None:
        state = self._state
        for member in state.plan.members:
            if len(state.in_turn) >= state.plan.concurrency:
                return
            is_away = member in state.in_turn or member in state.out
            if (
                not is_away
                and not self._work.scheduler.is_running(member)
                and self._has_work(member)
            ):
                self._hand_out(member)

    def _has_work(self, member: str) -> bool:
        state = self._state
        if self._agents[member].is_steered and not state.failures[member]:
            return True
        if member not in state.plan.on_board:
            is_owed = member not in state.last_turn or state.failures[member] > 0
            return is_owed and member not in state.played
        if member in state.played:
            return member in state.ran_dry and state.has_keys_to_work_on(member)
        if not state.plan.has_claims or state.has_keys_to_work_on(member):
            return True
        unseen = state.unseen_by(member)
        return any(state.board.answers(post, member) or post.sender == USER for post in unseen)

    def _hand_out(self, member: str) -> None:
        state, agent = self._state, self._agents[member]
        has_board = member in state.plan.on_board
        if member not in state.briefed:
            text = brief(state.plan, has_board=has_board, writes=self._keys.writes(member))
            self._log.emit(ev.Told(member, text, "task", state.plan.images))
        if member in state.interrupted and agent.messages:
            self._log.emit(ev.ContextCut(member, still_needed(agent.messages, ())))
        if has_board:
            forget_middle_rounds(state, agent, self._log)
            self._acts.deal(member)
        for text in handout(state, member):
            self._log.emit(ev.Told(member, text, "board"))
        self._acts.mark_seen(member)
        self._log.emit(ev.HandedOut(member))

    async def play(self, member: str, is_over: Callable[[], bool]) -> Outcome:
        has_board = member in self._state.plan.on_board
        tools = [*(self._board_tools if has_board else ()), *self._check_tools]
        if self._state.plan.findings and not has_board:
            tools.append(finding_tool(self._acts))
        if self._state.plan.is_fix:
            await self._let_fixers_work()
        async with self._work.places.occupied_by(member):
            if has_board and self._state.plan.has_claims:
                holder = KeyHolderRole(self._work, self._acts, self._keys, tools, member, is_over)
                return await self._play_for_keys(member, holder)
            role = MemberRole(self._work, self._acts, tools, member, is_over)
            turn = partial(self._play_without_keys, member, role)
            if not self._keys.writes(member):
                return await turn()
            return await self._work.carry_through(self._item_of(member), member, None, turn)

    async def _let_fixers_work(self) -> None:
        """Running `fix` is the user's leave for its workers to edit and run commands in their copies."""
        tests = self._state.plan.terms.tests
        if not tests:
            return
        require_vouched(self._work.trunk.store, tests)
        # With no sandbox the tests would run a member's edits unconfined, so each is asked about.
        if not await asyncio.to_thread(sandbox_problem):
            self._work.runtime.approvals.let_writers_work()

    async def _play_for_keys(self, member: str, role: KeyHolderRole) -> Outcome:
        """Under checks, going round in circles costs the key a try, and the member goes on."""
        state = self._state
        while True:
            outcome = await run_turn(self._work.runtime, member, role)
            is_stuck = outcome.ending == "capped" and state.claims.held_by(member)
            if not (is_stuck and state.plan.is_checked):
                return outcome
            await self._keys.give_up(member, outcome.text)
            if not state.has_keys_to_work_on(member):
                return Outcome("done", "")
            role.move_on()

    async def _play_without_keys(self, member: str, role: MemberRole) -> Outcome:
        outcome = await run_turn(self._work.runtime, member, role)
        posts = self._state.turn_posts.get(member, ())
        reports = [post for post in posts if post.kind in ("result", "failed")]
        if outcome.ending != "done" or not reports or reports[-1].kind == "result":
            return outcome
        reason = gave_up_with(reports[-1])
        for attempt in self._work.state.open_of(member):
            await self._work.hand_in_and_end(attempt, "gave-up", reason)
        return Outcome("failed", reason)

    def _item_of(self, member: str) -> WorkItem:
        state = self._state
        name = f"{state.name}/{member}/{state.good_turns[member] + 1}"
        return WorkItem(name, one_line(state.plan.goal), state.name, None, state.plan.terms)

    def record(self, member: str, outcome: Outcome) -> None:
        self._log.emit(ev.TurnPlayed(member, outcome.ending, outcome.text))
        if outcome.fault == "fatal":
            self._drop_all_on_model_of(member, outcome.text)
        elif self._state.failures[member] >= FAILURES_TO_DROP_OUT:
            self._log.emit(ev.MemberLeft(member, "dropped out"))

    def _drop_all_on_model_of(self, failed: str, error: str) -> None:
        """A bad API key or an empty account is the same for all of them, so none tries it again."""
        state, agents = self._state, self._agents
        is_news = error not in state.errors.values()
        for member in state.plan.members:
            if agents[member].model == agents[failed].model and member not in state.out:
                self._log.emit(ev.MemberLeft(member, "dropped out", error))
        if is_news and len(state.out) < len(state.plan.members):
            self._log.emit(ev.Noticed(error, "error"))
