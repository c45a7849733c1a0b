"""Work items and their attempts, with the rules for tries."""

from collections.abc import Callable
from dataclasses import dataclass, field

from swarm_tui.messages import Usage
from swarm_tui.records import AttemptReport, Evidence, Snapshot, Verdict, WorkItem

FREE_CONFLICTS = 8
"""Conflicts that cost an item no try."""
FAILED_CHECKS: tuple[Verdict, ...] = ("check-failed", "gate-failed")


@dataclass(slots=True)
class Item:
    about: WorkItem
    attempts: list["Attempt"] = field(default_factory=list, compare=False, repr=False)
    tries_used: int = 0
    conflicts: int = 0
    failed_checks: int = 0
    is_done: bool = False
    broken_by: Evidence | None = None
    """Its check's failure on the trunk, some time after it had landed."""

    @property
    def tries_left(self) -> int:
        return self.about.terms.tries - self.tries_used

    @property
    def is_out_of_tries(self) -> bool:
        return not self.is_done and self.tries_left <= 0

    @property
    def model(self) -> str | None:
        """The model for the present try, if that is not the member's own."""
        return self.about.terms.escalate if self.tries_left == 1 else None

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    @property
    def landed(self) -> "Attempt | None":
        return next((a for a in reversed(self.attempts) if a.verdict == "landed"), None)

    def count(self, verdict: Verdict) -> None:
        if verdict == "outdone":
            return
        self.is_done = verdict == "landed"
        self.conflicts += verdict == "conflict"
        self.failed_checks += verdict in FAILED_CHECKS
        is_dear_conflict = verdict == "conflict" and self.conflicts > FREE_CONFLICTS
        self.tries_used += is_dear_conflict or verdict in (*FAILED_CHECKS, "gave-up")
        if self.is_done:
            self.broken_by = None

    def reopen(self, failure: Evidence) -> None:
        self.is_done, self.broken_by = False, failure
        self.tries_used += 1

    def stays_with_author(self, verdict: Verdict) -> bool:
        """Whether a key's holder keeps it after this verdict, which has just been counted."""
        if self.is_out_of_tries:
            return False
        if verdict == "conflict":
            return self.conflicts <= FREE_CONFLICTS
        return verdict in FAILED_CHECKS and self.failed_checks == 1


@dataclass(slots=True)
class Attempt:
    id: str
    item: Item
    member: str
    model: str
    follows: "Attempt | None" = field(compare=False, repr=False)
    began_at: float
    usage: Usage = field(default_factory=Usage)

    base: str | None = None
    commit: str | None = None
    """Its changes are those from `base` to here. Once it has landed, both are on the trunk."""
    paths: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    copy: str | None = None
    """The copy that may hold changes of its own that are newer than `commit`."""
    snapshot: Snapshot | None = None
    """The user's project as it stood when the member was given its files."""

    is_submitted: bool = False
    summary: str = ""
    verdict: Verdict | None = None
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()

    is_entered: bool = False
    """It is one of several at its key and has passed, so its member has gone on."""
    lines_changed: int = 0
    why_chosen: str = ""

    is_moved: bool = False
    """The trunk was made again, so its commit is not the one that was checked."""
    applied: set[str] = field(default_factory=set)
    is_taken_over: bool = False
    """Another attempt has gone on with its changes."""
    is_discarded: bool = False

    @property
    def key(self) -> str | None:
        return self.item.about.key

    @property
    def predecessor(self) -> "Attempt | None":
        """The nearest of those that it follows that got as far as having files."""
        earlier = self.follows
        while earlier and not earlier.base:
            earlier = earlier.follows
        return earlier

    @property
    def unapplied(self) -> tuple[str, ...]:
        if self.is_discarded:
            return ()
        return tuple(path for path in self.paths if path not in self.applied)

    def report(self, public_id: Callable[[str], str]) -> AttemptReport:
        commit = self.commit if self.paths or self.verdict == "landed" else None
        return AttemptReport(
            id=self.id,
            key=self.key,
            member=self.member,
            model=self.model,
            commit=commit and public_id(commit),
            usage=self.usage,
            verdict=self.verdict or "stopped",
            reason=self.reason,
        )
