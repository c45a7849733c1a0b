"""`--from STEP[:severity]`: the findings of an earlier step, as the keys of a new swarm."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from swarm_tui.errors import UsageError
from swarm_tui.records import Finding, PlannedKey, Step
from swarm_tui.session.archive import last_audit
from swarm_tui.session.steps import step_named
from swarm_tui.swarm.findings import SEVERITIES, place_of, still_standing
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.text import one_line, some_of


async def with_source(
    options: SwarmOptions, steps: Sequence[Step], workspace: Path
) -> SwarmOptions:
    """A session with no steps of its own takes those of the last stored audit."""
    if options.source is None:
        return options
    name, _, severity = one_line(str(options.source), 40).lower().partition(":")
    if severity and severity not in SEVERITIES:
        raise UsageError(f"--from takes high, medium or low after the colon, not {severity!r}.")
    if name in SEVERITIES:
        raise UsageError(f"--from takes a step first, such as --from last:{name}.")
    if not steps and (audit := await asyncio.to_thread(last_audit, workspace)):
        steps = audit.steps
    if not steps:
        raise UsageError("--from has no step to take findings from. Run a swarm with --findings.")
    findings = _findings_of(step_named(steps, name), severity or "low", steps)
    return replace(options, source=None, keys=(*options.keys, *_as_keys(findings)))


def _findings_of(step: Step, mildest: str, steps: Sequence[Step]) -> list[Finding]:
    if not step.findings:
        others = [str(other.number) for other in steps if other.findings]
        advice = (
            f"Steps with some: {some_of(others)}." if others else "Run a swarm with --findings."
        )
        raise UsageError(
            f"Step {step.number} ({one_line(step.title, 50)}) has no findings. {advice}"
        )
    standing = still_standing(step.findings)
    if not standing:
        raise UsageError(
            f"Every finding of step {step.number} was refuted, so none is left to fix."
        )
    wanted = SEVERITIES[: SEVERITIES.index(mildest) + 1]
    worst = standing[0].severity
    if worst not in wanted:
        raise UsageError(
            f"The worst finding of step {step.number} is {worst}. Use --from {step.number}:{worst}."
        )
    return [finding for finding in standing if finding.severity in wanted]


def _as_keys(findings: Sequence[Finding]) -> Iterator[PlannedKey]:
    times = Counter[str]()
    for finding in findings:
        place = place_of(finding)
        times[place] += 1
        key = place if times[place] == 1 else f"{place}#{times[place]}"
        brief = f"A finding of {finding.severity} severity at {place}: {finding.text}"
        if finding.status == "confirmed":
            brief += f"\nA second reader confirmed it: {finding.reason}"
        yield PlannedKey(key, brief)
