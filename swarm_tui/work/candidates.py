"""An attempt's changes as a commit that could land, and its check."""

from dataclasses import dataclass

from swarm_tui import events as ev
from swarm_tui.records import Evidence, Verdict
from swarm_tui.text import some_of, storable_name
from swarm_tui.work.checks import Checks
from swarm_tui.work.feedback import commit_message, evidence_line
from swarm_tui.work.items import Attempt
from swarm_tui.work.trunk import changed_paths
from swarm_tui.workspace.listing import matching
from swarm_tui.workspace.repository import Repository


@dataclass
class Candidate:
    """An attempt's changes as a commit on top of `parent`."""

    attempt: Attempt
    parent: str
    commit: str
    paths: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    problem: str = ""
    """Why it cannot land, whatever its check would say."""
    evidence: tuple[Evidence, ...] = ()
    is_needless: bool = False
    """Its test passes without it."""

    @property
    def reason(self) -> str:
        failures = (evidence_line(run) for run in self.evidence if not run.passed)
        return self.problem or next(failures, "")

    @property
    def has_passed(self) -> bool:
        return not self.reason

    @property
    def verdict(self) -> Verdict:
        if self.has_passed:
            return "landed"
        if self.conflicts:
            return "conflict"
        if self.is_needless:
            return "outdone"
        has_failed_gate = any(run.kind == "gate" and not run.passed for run in self.evidence)
        return "gate-failed" if has_failed_gate else "check-failed"

    def ending(self) -> ev.AttemptEnded:
        attempt = self.attempt
        return ev.AttemptEnded(
            attempt.id,
            attempt.member,
            attempt.key,
            self.verdict,
            reason=self.reason,
            evidence=self.evidence,
            conflicts=self.conflicts,
            commit=self.commit if self.has_passed else None,
            paths=self.paths if self.has_passed else (),
        )


def stack(repository: Repository, attempt: Attempt, parent: str) -> Candidate:
    """Merge the attempt's changes onto a commit. This blocks."""
    if not (attempt.paths and attempt.base and attempt.commit):
        return Candidate(attempt, parent, parent)
    if attempt.conflicts and (marked := repository.still_marked(attempt.commit, attempt.conflicts)):
        problem = f"Conflict markers are still in {some_of(marked)}."
        return Candidate(attempt, parent, parent, (), marked, problem)
    merged = repository.merge(attempt.base, parent, attempt.commit)
    if conflicts := tuple(map(storable_name, merged.conflicts)):
        problem = f"It conflicts with the trunk in {some_of(conflicts)}."
        return Candidate(attempt, parent, parent, (), conflicts, problem)
    paths = changed_paths(repository, parent, merged.tree)
    globs = attempt.item.about.terms.protect
    if protected := sorted({path for glob in globs for path in matching(paths, glob)}):
        problem = (
            f"It changes {some_of(protected)}, which it may not. Those must stay as the trunk has "
            "them: `git checkout HEAD -- PATH` puts one back, and a new one must be deleted."
        )
        return Candidate(attempt, parent, parent, problem=problem)
    commit = repository.commit(merged.tree, parent, commit_message(attempt)) if paths else parent
    return Candidate(attempt, parent, commit, paths)


def lines_changed(repository: Repository, candidate: Candidate) -> int:
    """Blocks. A binary file counts as one line."""
    rows = repository.git("diff-tree", "-r", "--numstat", candidate.parent, candidate.commit)
    counts = (row.split(b"\t")[:2] for row in rows.splitlines())
    return sum(1 if added == b"-" else int(added) + int(removed) for added, removed in counts)


async def check(checks: Checks, candidate: Candidate) -> bool:
    """Run the candidate's tests and its check, keep their evidence on it, and say if it passed."""
    attempt, parent, commit = candidate.attempt, candidate.parent, candidate.commit
    about, terms = attempt.item.about, attempt.item.about.terms
    if terms.tests:
        suite, tests = checks.suite, terms.tests
        async with suite.reading_ahead(tests, commit, attempt.member):
            if about.swarm and about.key and await suite.passes(tests, about.key, parent):
                candidate.problem, candidate.is_needless = "Its test passes without it.", True
                candidate.evidence = (Evidence("check", tests, parent, "", 0, "", (about.key,)),)
                return False
            run = suite.judge(tests, about.key, parent, commit, attempt.member)
            candidate.evidence = (await run,)
    if terms.check and candidate.has_passed:
        run = checks.run("check", terms.check, about.key, commit, (attempt.member,))
        candidate.evidence += (await run,)
    return candidate.has_passed
