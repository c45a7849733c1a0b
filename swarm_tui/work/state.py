"""Work items, attempts and the trunk, folded from events."""

from collections import deque
from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.agents.state import LIVE_OUTPUT_CHARS, Agents
from swarm_tui.messages import Usage
from swarm_tui.records import Snapshot
from swarm_tui.text import one_line
from swarm_tui.work.items import Attempt, Item

WORK_TIMES_KEPT = 16


@dataclass
class RunningCheck:
    about: ev.CheckStarted
    output: str = ""

    @property
    def title(self) -> str:
        return one_line(self.about.title, 160)


@dataclass
class WorkState:
    items: dict[str, Item] = field(default_factory=dict)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    calling: dict[str, Attempt | None] = field(default_factory=dict)
    """For each member, the attempt that was open when its latest request began."""
    latest: dict[str, Attempt] = field(default_factory=dict)
    """Each member's last attempt."""
    open: dict[str, dict[str, Attempt]] = field(default_factory=dict)
    """Attempts with no verdict yet, by member and then by item."""
    queue: dict[str, Attempt] = field(default_factory=dict)
    """Submissions that wait to land, oldest first."""
    work_times: deque[float] = field(default_factory=lambda: deque(maxlen=WORK_TIMES_KEPT))
    """The seconds that the latest attempts took, from their start to their submission."""
    withdrawals: int = 0
    """How many submissions were stopped while they waited."""
    in_copies: dict[str, Attempt] = field(default_factory=dict)
    """Attempts that may have unsaved changes, by the copy that holds them."""
    checks: dict[int, RunningCheck] = field(default_factory=dict, compare=False)
    flaky: dict[str, None] = field(default_factory=dict)

    snapshot: Snapshot | None = None
    trunk: dict[str, Attempt] = field(default_factory=dict)
    """The attempts that have a commit on the trunk, in its order."""
    is_trunk_in_use: bool = False
    """A swarm is landing on it, so it must not be made again."""
    gate: str | None = None
    """That swarm's gate."""
    applies: list[ev.Applied] = field(default_factory=list)
    wanted_branch: str | None = None
    branches: dict[str, ev.BranchWritten] = field(default_factory=dict)

    @property
    def tip(self) -> str:
        assert self.snapshot
        last = next(reversed(self.trunk.values()), None)
        return last.commit if last and last.commit else self.snapshot.commit

    def public_id(self, commit: str) -> str:
        """The id that a commit of the trunk has on the user's branch, where that is another."""
        for written in reversed(self.branches.values()):
            if commit in written.other_ids:
                return written.other_ids[commit]
        return commit

    @property
    def next_attempt(self) -> str:
        last = next(reversed(self.attempts), "attempt-0")
        return f"attempt-{int(last.rpartition('-')[2]) + 1}"

    def open_of(self, member: str) -> list[Attempt]:
        return list(self.open.get(member, {}).values())

    def all_open(self) -> list[Attempt]:
        return [attempt for own in self.open.values() for attempt in own.values()]

    def unapplied_on_trunk(self) -> list[Attempt]:
        return [attempt for attempt in self.trunk.values() if attempt.unapplied]

    def is_set_aside(self, attempt: Attempt) -> bool:
        """It has changes that are neither on the trunk nor carried on by another attempt."""
        return not (attempt.id in self.trunk or attempt.is_taken_over) and bool(attempt.unapplied)

    def outstanding(self) -> list[Attempt]:
        """All whose changes the user may still want. A failed try at a key that is done is not."""
        aside = (attempt for attempt in self.attempts.values() if self.is_set_aside(attempt))
        wanted = [a for a in aside if a.verdict == "landed" or not a.item.is_done]
        return [*self.unapplied_on_trunk(), *wanted]

    def inherited_by(self, attempt: Attempt) -> Attempt | None:
        """The attempt that has this one's changes so far: itself, or one that it follows."""
        if attempt.base:
            return attempt
        earlier = attempt.predecessor
        return earlier if earlier and (earlier.copy or self.is_set_aside(earlier)) else None

    def begin_call(self, member: str) -> None:
        self.calling[member] = next(iter(self.open_of(member)), None)

    def spend(self, member: str, usage: Usage) -> None:
        """An agent program says what it has spent only after its attempt has ended."""
        if attempt := self.calling.get(member) or next(iter(self.open_of(member)), None):
            attempt.usage += usage

    def apply(self, event: ev.WorkEvent, agents: Agents) -> None:
        match event:
            case ev.ItemAdded(item=about):
                self.items[about.id] = Item(about)
            case ev.AttemptStarted():
                self._start(event)
            case ev.AttemptPlaced():
                self._place(event)
            case ev.AttemptSaved():
                attempt = self.attempts[event.attempt]
                attempt.base, attempt.commit, attempt.paths = event.base, event.commit, event.paths
                attempt.snapshot = attempt.snapshot or self.snapshot
                if attempt.copy and not event.keeps_copy:
                    del self.in_copies[attempt.copy]
                    attempt.copy = None
            case ev.AttemptSubmitted():
                attempt = self.queue[event.attempt] = self.attempts[event.attempt]
                attempt.is_submitted, attempt.summary = True, event.summary
                self.work_times.append(event.at - attempt.began_at)
                agents[attempt.member].set_status("checking", event.at)
            case ev.AttemptEntered():
                attempt = self.attempts[event.attempt]
                self._close(attempt)
                attempt.is_entered, attempt.summary = True, event.summary
                attempt.evidence, attempt.lines_changed = event.evidence, event.lines_changed
            case ev.AttemptChosen():
                attempt = self.queue[event.attempt] = self.attempts[event.attempt]
                attempt.is_submitted, attempt.why_chosen = True, event.reason
            case ev.TestsFlaked():
                self.flaky.update(dict.fromkeys(event.tests))
            case ev.AttemptEnded():
                self._end(event, agents)
            case ev.CheckStarted() | ev.CheckProgressed() | ev.CheckEnded():
                self._show_check(event, agents)
            case _:
                self._apply_to_trunk(event)

    def _start(self, event: ev.AttemptStarted) -> None:
        item, follows = self.items[event.item], self.attempts.get(event.follows or "")
        attempt = Attempt(event.attempt, item, event.member, event.model, follows, event.at)
        self.attempts[attempt.id] = self.latest[attempt.member] = attempt
        self.open.setdefault(attempt.member, {})[event.item] = attempt
        item.attempts.append(attempt)

    def _place(self, event: ev.AttemptPlaced) -> None:
        attempt = self.in_copies[event.copy] = self.attempts[event.attempt]
        attempt.base, attempt.commit, attempt.paths = event.base, event.commit, event.paths
        attempt.copy, attempt.conflicts = event.copy, event.conflicts
        attempt.snapshot = self.snapshot
        for other in (self.attempts[name] for name in event.takes_over):
            if other.verdict:
                other.is_taken_over = True
            else:
                other.base, other.commit, other.paths = None, None, ()

    def unqueue_chosen(self) -> None:
        """Their swarm has ended. If it goes on, it picks again."""
        for attempt in [attempt for attempt in self.queue.values() if attempt.is_entered]:
            del self.queue[attempt.id]
            attempt.is_submitted = False
            self.withdrawals += 1

    def _close(self, attempt: Attempt) -> None:
        del self.open[attempt.member][attempt.item.about.id]
        if not self.open[attempt.member]:
            del self.open[attempt.member]

    def _end(self, event: ev.AttemptEnded, agents: Agents) -> None:
        attempt, agent = self.attempts[event.attempt], agents[event.member]
        if not attempt.is_entered:
            self._close(attempt)
        if self.queue.pop(attempt.id, None):
            self.withdrawals += event.verdict in ("stopped", "outdone")
        if agent.status == "checking":
            agent.set_status("running" if agent.ending is None else "waiting", event.at)
        attempt.verdict, attempt.reason = event.verdict, event.reason
        attempt.evidence = event.evidence or attempt.evidence
        attempt.conflicts = event.conflicts or attempt.conflicts
        attempt.item.count(event.verdict)
        if event.verdict == "landed" and event.commit:
            self._land(attempt, event.commit, event.paths)

    def _land(self, attempt: Attempt, commit: str, paths: tuple[str, ...]) -> None:
        attempt.base, attempt.commit, attempt.paths = self.tip, commit, paths
        attempt.applied.clear()
        if paths:
            self.trunk[attempt.id] = attempt

    def _show_check(
        self, event: ev.CheckStarted | ev.CheckProgressed | ev.CheckEnded, agents: Agents
    ) -> None:
        """Beside its own place, a check is shown as a running call of each member that it is for."""
        if isinstance(event, ev.CheckStarted):
            self.checks[event.id] = RunningCheck(event)
        check, call = self.checks[event.id], f"check {event.id}"
        if isinstance(event, ev.CheckProgressed):
            check.output = (check.output + event.text)[-LIVE_OUTPUT_CHARS:]
        for member in check.about.members:
            agents[member].running_calls[call] = (check.title, check.output)
        if isinstance(event, ev.CheckEnded):
            del self.checks[event.id]
            for member in check.about.members:
                agents[member].running_calls.pop(call, None)

    def _apply_to_trunk(self, event: ev.WorkEvent) -> None:
        match event:
            case ev.TrunkMade():
                self._make_trunk(event)
            case ev.AttemptPicked():
                picked = self.attempts[event.attempt]
                for other in picked.item.attempts:
                    other.verdict = "outdone" if other.verdict == "landed" else other.verdict
                picked.verdict, picked.reason, picked.evidence = "landed", "", event.evidence
                self._land(picked, event.commit, event.paths)
            case ev.Applied():
                self.applies.append(event)
                for name, paths in event.paths.items():
                    self.attempts[name].applied.update(paths)
            case ev.Undone():
                for name, paths in self.applies.pop().paths.items():
                    self.attempts[name].applied.difference_update(paths)
            case ev.Discarded():
                for name in event.attempts:
                    self.attempts[name].is_discarded = True
            case ev.BranchWanted():
                self.wanted_branch = event.name
            case ev.BranchWritten():
                self.branches[event.name] = event

    def _make_trunk(self, event: ev.TrunkMade) -> None:
        for name, conflicts in event.set_aside.items():
            self.attempts[name].conflicts = conflicts
        before, self.trunk, self.snapshot = self.trunk, {}, event.snapshot
        for moved in event.commits:
            attempt = before.pop(moved.attempt)
            attempt.is_moved |= moved.commit != attempt.commit
            attempt.base, attempt.commit, attempt.paths = self.tip, moved.commit, moved.paths
            self.trunk[attempt.id] = attempt
        for attempt in before.values():
            if attempt.id not in event.set_aside:
                attempt.applied.update(attempt.paths)
