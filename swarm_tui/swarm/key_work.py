"""A member's work on its keys: the attempts behind them, submitting, and hearing the verdict."""

import re

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.agents.roster import can_write
from swarm_tui.errors import Refusal
from swarm_tui.records import Post, Terms, WorkItem
from swarm_tui.swarm import races
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.handout import standing
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.protocol import ToolOutput
from swarm_tui.work.attempts import Work
from swarm_tui.work.feedback import evidence_text, tries_left, why_it_came_back
from swarm_tui.work.items import Attempt
from swarm_tui.workspace.root import Root

_HEADED_AS_FAILURE = re.compile(
    r"\W*(failed|not (fixed|done)|unfixed|g[ai]ve up)\W*?(:|\.|!|$)", re.I
)
_ADMITS_FAILURE = re.compile(
    r"\W*(\w+\W+){0,2}I (could ?n.t|can ?n.t|can.t|was unable to|failed to) (fix|finish|complete|solve)\b",
    re.IGNORECASE,
)
_LEFT = {"stopped": "was stopped", "dropped out": "dropped out"}


class KeyWork:
    def __init__(self, work: Work, acts: Acts) -> None:
        self._work = work
        self._acts = acts
        self._state = acts.state
        self._claims = acts.state.claims
        self._log = acts.log

    def writes(self, member: str) -> bool:
        return can_write(self._work.runtime.agents[member].definition)

    def attempts_of(self, member: str) -> dict[str, Attempt]:
        """By key. Any key that the member holds without an attempt gets one now."""
        state, work = self._state, self._work
        attempts = {attempt.key: attempt for attempt in work.state.open_of(member)}
        for key in self._claims.held_by(member):
            if key not in attempts:
                follows = state.carried.get((member, key))
                if keyless := attempts.pop(None, None):
                    work.end(keyless, "stopped", "Its changes went on under a key.")
                about = WorkItem(
                    state.item_id(key), self._title, state.name, key, state.plan.terms_of(key)
                )
                attempts[key] = work.begin(about, member, follows or keyless)
        return {key: attempt for key, attempt in attempts.items() if key is not None}

    async def root_for(self, member: str) -> Root | None:
        """What a writer changes before it has a key goes with the next key that it takes."""
        state, work = self._state, self._work
        if not self.attempts_of(member) and self.writes(member) and not work.state.open_of(member):
            about = WorkItem(
                f"{state.name}/no key/{member}", self._title, state.name, None, Terms()
            )
            work.begin(about, member)
        return await work.places.root_for(member)

    async def report(self, post: Post) -> ToolOutput:
        """A result is a submission, and returns its verdict. A `failed` gives the key up."""
        member = post.sender
        key = self._accept(post)
        attempt = self.attempts_of(member)[key]
        await self._work.places.hand_in(attempt)
        if attempt.verdict:
            raise Refusal(f"{key} needs no more work.{self.what_is_next(member)}")
        is_race = self._state.plan.best_of > 1
        needs_verdict = is_race or self._work.needs_landing(attempt)
        is_done_at_once = post.kind == "result" and not needs_verdict
        finishes = (key,) if is_done_at_once else ()
        made = self._acts.add(replace(post, key=key, attempt=attempt.id, finishes=finishes))
        if post.kind == "failed":
            self._work.end(attempt, "gave-up", gave_up_with(post))
            verdict = f"You gave up {key}.{self._where_changes_went(attempt)}"
        elif is_done_at_once:
            self._work.end(attempt, "landed")
            verdict = self._verdict_text(attempt)
        elif is_race:
            await races.enter(self._work, attempt, post.text)
            verdict = self._verdict_text(attempt)
        else:
            self._work.submit(attempt, post.text)
            await self._work.verdict_on(attempt)
            verdict = self.hear_verdicts(member)
        return ToolOutput(
            f"Posted {made.id}. {verdict}{self.what_is_next(member, attempt)}", made_progress=True
        )

    def _accept(self, report: Post) -> str:
        """Refuse a report before it has any effect, or return its key, which its sender now holds."""
        member = report.sender
        key = self._claims.reported(member, report.key)
        # It has no attempt yet. With any, the board checks it as a report, which has no cap.
        self._state.board.check(replace(report, attempt=key))
        if report.kind == "result":
            self._require_a_claim_of_success(report, key)
        if self._claims.holds(member, key):
            return key
        if self.writes(member):
            return self._acts.take(member, key)
        # A reader is through with the key at once, so --hold does not stand in its way.
        self._log.emit(ev.KeyTaken(member, key))
        return key

    async def give_up(self, member: str, reason: str) -> None:
        """For a member that has stopped working on its keys without a word."""
        for attempt in self.attempts_of(member).values():
            await self._work.hand_in_and_end(attempt, "gave-up", reason)

    async def release(self, member: str, given: str) -> str:
        key, attempts = self._claims.listed(given), self.attempts_of(member)
        if key not in attempts:
            raise Refusal(f"You do not hold {key}. You hold {some_of(attempts) or 'no key'}.")
        await self._work.places.hand_in(attempts[key])
        self._log.emit(ev.KeyReleased(member, key))
        self._work.end(attempts[key], "stopped", "Its member gave the key back.")
        return f"Released {key}{self._where_changes_went(attempts[key])}"

    async def try_out(self, member: str, given: str | None) -> ToolOutput:
        if not self._state.plan.has_claims or member not in self._state.plan.on_board:
            attempts = self._work.state.open_of(member)
            if not attempts:
                raise Refusal("You change no files, so there is nothing to check.")
            return await self._work.try_out(attempts[0])
        attempt = self.attempts_of(member).get(self._claims.reported(member, given))
        if attempt is None:
            raise Refusal("You can check only a key that you hold. Take it first.")
        return await self._work.try_out(attempt)

    def hear_verdicts(self, member: str) -> str:
        verdicts = [self._verdict_text(a) for a in self._state.unheard_verdicts.get(member, ())]
        self._log.emit(ev.VerdictsHeard(member))
        return "\n".join(verdicts)

    def what_is_next(self, member: str, attempt: Attempt | None = None) -> str:
        self._acts.deal(member)
        is_same = attempt is not None and self._claims.holds(member, attempt.key or "")
        return "\n" + standing(self._state, member, is_reminder=is_same)

    def stop_orphans(self) -> None:
        """End the attempts of members that are out, and all of them once the swarm has ended."""
        state = self._state
        for attempt in self._work.state.all_open():
            if attempt.item.about.swarm != state.name:
                continue
            post = state.board.get(state.results.get(attempt.key or ""))
            if post and post.attempt == attempt.id and attempt.key in self._claims.done:
                self._work.end(attempt, "landed")
            elif attempt.key in self._claims.done:
                self._work.end(attempt, "outdone", "Other work got its key done.")
            elif attempt.key and not self._claims.has(attempt.key):
                self._work.end(attempt, "outdone", "Its test is flaky.")
            elif attempt.member in state.out:
                self._work.end(
                    attempt, "stopped", f"Its member {_LEFT[state.out[attempt.member]]}."
                )
            elif attempt.key and not self._claims.holds(attempt.member, attempt.key):
                self._work.end(attempt, "stopped", "Its member lost the key.")
            elif state.ended:
                self._work.end(attempt, "stopped", "The swarm ended first.")

    @property
    def _title(self) -> str:
        return one_line(self._state.plan.goal)

    def _require_a_claim_of_success(self, post: Post, key: str) -> None:
        """With no check, a result's word is all that there is to go by."""
        terms = self._state.plan.terms_of(key)
        if terms.check or terms.tests:
            return
        is_headed_so = self.writes(post.sender) and _HEADED_AS_FAILURE.match(post.text)
        if is_headed_so or _ADMITS_FAILURE.match(post.text):
            raise Refusal(
                "Not posted: a result makes its key done, and this one reads as if it is not. To give "
                "the key up, post it with kind=failed. If it is done, begin by saying what you did."
            )

    def _verdict_text(self, attempt: Attempt) -> str:
        key, item = attempt.key or "", attempt.item
        if attempt.verdict == "landed":
            landed = f"On the trunk now: {some_of(attempt.paths)}." if attempt.paths else ""
            parts = [f"Done: {key}.", *map(evidence_text, attempt.evidence), landed]
            return " ".join(filter(None, parts))
        if attempt.is_entered:
            return f"Your attempt at {key} is entered. The best of those that pass will be kept."
        if attempt.verdict == "outdone":
            return f"{key} needs no more work. {attempt.reason}{self._where_changes_went(attempt)}"
        if not self._claims.holds(attempt.member, key):
            why = attempt.reason if attempt.verdict == "conflict" else why_it_came_back(attempt)
            fate = "It is out of tries" if item.is_out_of_tries else "It will get a fresh start"
            fate = "Your attempt drops out" if self._state.plan.best_of > 1 else fate
            aside = self._where_changes_went(attempt)
            return f"Not done: {key}. {why}\n{fate}, and the key is no longer yours.{aside}"
        cost = (
            "That cost no try."
            if attempt.verdict in ("conflict", "stopped")
            else f"It has {tries_left(item)}."
        )
        return (
            f"Not done: {key}. {why_it_came_back(attempt)}\n{cost} You keep the key and your changes. "
            "When it is right, post a result again that describes the whole change."
        )

    def _where_changes_went(self, attempt: Attempt) -> str:
        if not attempt.paths:
            return ""
        return f" Your changes to {some_of(attempt.paths)} are set aside, and are no longer in your copy."


def gave_up_with(post: Post) -> str:
    """Return the reason for an attempt's end, from the post with which its member gave up."""
    return f"It gave up: {one_line(post.text, 600)}"
