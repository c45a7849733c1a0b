"""An attempt's changes as a commit that could land, and its check."""

from dataclasses import dataclass

from swarm_tui.records import Evidence
from swarm_tui.text import some_of, storable_name
from swarm_tui.work.checks import Checks
from swarm_tui.work.feedback import commit_message, evidence_line
from swarm_tui.work.items import Attempt
from swarm_tui.work.trunk import changed_paths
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

    @property
    def reason(self) -> str:
        failures = (evidence_line(run) for run in self.evidence if not run.passed)
        return self.problem or next(failures, "")

    @property
    def has_passed(self) -> bool:
        return not self.reason


def stack(repository: Repository, attempt: Attempt, parent: str) -> Candidate:
    """Blocks."""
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
    commit = repository.commit(merged.tree, parent, commit_message(attempt)) if paths else parent
    return Candidate(attempt, parent, commit, paths)


async def check(checks: Checks, candidate: Candidate) -> bool:
    attempt = candidate.attempt
    if command := attempt.item.about.terms.check:
        run = checks.run("check", command, attempt.key, candidate.commit, (attempt.member,))
        candidate.evidence = (await run,)
    return candidate.has_passed
