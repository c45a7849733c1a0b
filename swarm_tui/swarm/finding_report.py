"""Findings in words: what members are told of them, and their part of the report."""

from collections import Counter
from collections.abc import Iterator, Sequence

from swarm_tui.markdown import literal, quoted
from swarm_tui.records import Finding
from swarm_tui.swarm.findings import SEVERITIES, place_of, ranked, still_standing
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.work.state import WorkState

FINDINGS_BRIEF = (
    "Report each problem that you find with board_finding, one call for each, before you report "
    "your result. A problem that is only in your result is lost. Report only what you have seen in "
    "the files. To find nothing is a good result too."
)
FINDINGS_SHOWN = 100
REFUTED_SHOWN = 20


def findings_report(state: SwarmState) -> Iterator[str]:
    findings = ranked(state.findings.values())
    standing = still_standing(findings)
    refuted = findings[len(standing) :]
    yield _headline(standing, len(refuted), was_verified=state.plan.verify)
    for finding in standing[:FINDINGS_SHOWN]:
        yield _in_full(finding, was_verified=state.plan.verify)
    if len(standing) > FINDINGS_SHOWN:
        more = len(standing) - FINDINGS_SHOWN
        yield f"And {more:,} more. For all of them: `swarm-tui export --format json`"
    if refuted:
        more = len(refuted) - REFUTED_SHOWN
        heading = f"**Refuted** ({more:,} more are not shown)" if more > 0 else "**Refuted**"
        yield f"{heading}\n" + quoted("\n".join(map(_in_brief, refuted[:REFUTED_SHOWN])))


def quiet_keys(state: SwarmState, work: WorkState) -> list[str]:
    """The done keys that have nothing to show: no finding that stands, and no changed file."""
    standing = still_standing(state.findings.values())
    loud = {finding.key for finding in standing} | {finding.path for finding in standing}
    for attempt in work.attempts.values():
        if attempt.paths and attempt.item.about.swarm == state.name:
            loud.add(attempt.key)
    return [key for key in state.claims.keys if key in state.claims.done and key not in loud]


def quiet_line(keys: Sequence[str]) -> str:
    return f"**No findings in {counted(len(keys), 'key')}:** {some_of(list(map(literal, keys)))}"


def _headline(standing: Sequence[Finding], refuted: int, *, was_verified: bool) -> str:
    counts = Counter(finding.severity for finding in standing)
    by_severity = ", ".join(f"{counts[name]:,} {name}" for name in SEVERITIES if counts[name])
    total = f"{counted(len(standing), 'finding')}: {by_severity}" if standing else "No findings"
    sentences = [f"**{total}.**"]
    if standing and was_verified:
        confirmed = sum(finding.status == "confirmed" for finding in standing)
        sentences.append(f"{confirmed:,} confirmed.")
    if refuted:
        sentences.append(f"{refuted:,} refuted and not counted.")
    return " ".join(sentences)


def _in_full(finding: Finding, *, was_verified: bool) -> str:
    facts = [f"**{finding.severity}**", literal(place_of(finding)), some_of(finding.members, 4)]
    text = finding.text
    if finding.status == "confirmed":
        facts.append("confirmed")
        text += f"\n\n{finding.verifier}: {finding.reason}"
    elif was_verified:
        facts.append("not verified")
        text += f"\n\n{finding.reason}"
    return " · ".join(filter(None, facts)) + f"\n{quoted(text)}"


def _in_brief(finding: Finding) -> str:
    claim, reason = one_line(finding.text, 100), one_line(finding.reason, 160)
    return f"- {literal(place_of(finding))} · {claim} · {finding.verifier}: {reason}"
