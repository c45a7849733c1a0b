"""`--verify`: before a swarm ends, a fresh member confirms or refutes each of its findings."""

from functools import partial

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.records import AgentType, Finding
from swarm_tui.swarm.findings import place_of, ranked
from swarm_tui.swarm.reviewers import create_reviewer, opinion_of
from swarm_tui.swarm.state import SwarmState
from swarm_tui.work.attempts import Work
from swarm_tui.work.scheduler import Job

VERIFIER = AgentType(
    "verifier",
    "You check one finding that another agent has reported in a code repository. Such reports are "
    "often wrong, so read the code yourself, with whatever calls it, before you decide.",
    "Confirms or refutes one finding. Read-only.",
)


class Verification:
    """Its progress is all in the findings: `verifier` is set at the start, `reason` at the end."""

    def __init__(self, work: Work, state: SwarmState) -> None:
        self._work = work
        self._state = state
        self._log = work.runtime.log

    def owed(self) -> list[Job]:
        """The worst findings go first."""
        waiting = self._waiting()
        begun = {finding.verifier: finding.id for finding in waiting if finding.verifier}
        # At the budget none can start, and one owed job tells the swarm that it was cut short.
        room = 1 if self._work.scheduler.halted() else self._state.plan.concurrency
        for finding in waiting:
            if finding.verifier is None and len(begun) < room:
                begun[self._assign(finding)] = finding.id
        return [self._job(verifier, finding_id) for verifier, finding_id in begun.items()]

    def _waiting(self) -> list[Finding]:
        if not self._state.plan.verify:
            return []
        findings = self._state.findings.values()
        return ranked(f for f in findings if f.status == "unverified" and not f.reason)

    def _job(self, verifier: str, finding_id: str) -> Job:
        return Job(verifier, partial(self._verify, verifier, finding_id), "turn", self._state.name)

    def _assign(self, finding: Finding) -> str:
        question = (
            f"The goal of the member that reported it was: {self._state.plan.goal}\n\n"
            f"The finding, at {place_of(finding)}, of {finding.severity} severity:\n{finding.text}"
            "\n\nCall board_vote with the answer confirmed if the code shows that this is so, or "
            "refuted if it does not. A refuted finding is not counted or mended, so if only its "
            "line or severity is off, confirm it and say so. Give your evidence as the reason."
        )
        label = f"Verify {place_of(finding)}"
        verifier = create_reviewer(self._work, self._state, VERIFIER, label, question)
        self._log.emit(ev.FindingPosted(replace(finding, verifier=verifier)))
        return verifier

    async def _verify(self, verifier: str, finding_id: str) -> None:
        opinion = await opinion_of(self._work, verifier, ("confirmed", "refuted"))
        if opinion is None:
            return
        finding, status = self._state.findings[finding_id], opinion.choice or "unverified"
        self._log.emit(ev.FindingPosted(replace(finding, status=status, reason=opinion.reason)))
