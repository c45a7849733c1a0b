"""A swarm in a few lines for the orchestrator, however many keys and members it has."""

from collections import Counter
from collections.abc import Iterator
from time import time

from swarm_tui.records import Result, Step, StoppedBy
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.findings import place_of, still_standing
from swarm_tui.swarm.report import swarm_result
from swarm_tui.swarm.state import CUT_SHORT, SwarmState
from swarm_tui.text import clip_middle, counted, one_line, short_duration, some_of

MAX_ROWS = 10
MAX_ANSWER_CHARS = 4000
_ENDINGS: dict[StoppedBy, str] = {
    "coverage": "with every key done",
    "tries": "with a key out of tries",
    "agreement": "with all agreed",
    "majority": "with a majority",
    "finished": "with every turn played",
    "rounds": "after its last round",
    "members": "after too many members dropped out",
    "budget": "stopped by budget",
    "user": "stopped by user",
    "error": "stopped by error",
}


def progress(state: SessionState, swarm: SwarmState) -> str:
    took = short_duration(swarm.seconds(time()))
    how = f"ended, {_ENDINGS[swarm.ended.stopped_by]}" if swarm.ended else "is running"
    lines = [f"{swarm.name} {how} ({took}, {swarm.usage.brief_text}).", *_key_counts(swarm)]
    if not swarm.ended:
        at_work = [member for member in swarm.plan.members if member in swarm.in_turn]
        for member in at_work[:MAX_ROWS]:
            keys = one_line(some_of(swarm.claims.held_by(member), 3))
            lines.append(
                f"{member}{f' on {keys}' if keys else ''}: {state.agents[member].activity}"
            )
    return "\n".join(lines)


def short_report(state: SessionState, swarm: SwarmState, step: Step) -> str:
    result = swarm_result(swarm, state.work, "", time())
    lines = [progress(state, swarm)]
    if result.error:
        lines.append(f"Error: {one_line(result.error, 1000)}")
    lines += [*_unfinished_keys(result), *_findings(swarm, step)]
    has_changes = any(a.item.about.swarm == swarm.name for a in state.work.unapplied_on_trunk())
    # Where nothing was changed or found, what the members said is the result.
    if not (has_changes or swarm.findings):
        lines.append(clip_middle(step.text, MAX_ANSWER_CHARS))
    if has_changes:
        lines += _changes(state, swarm)
    lines.append(f'The whole report is step {step.number}: swarm_status(task_id="{swarm.name}").')
    if result.stopped_by == "error":
        lines.append("Put the cause right before you run a plan again, or tell the user.")
    elif result.stopped_by in CUT_SHORT:
        lines.append("It was cut short. Do not start it again: the user can continue it.")
    elif result.failed or has_changes:
        lines.append("To have a key's author change its work: swarm_continue(task_id=KEY, text).")
    return "\n".join(lines)


def _key_counts(swarm: SwarmState) -> Iterator[str]:
    claims = swarm.claims
    if claims.keys:
        failed = f", {len(claims.failed):,} failed" if claims.failed else ""
        basis = "checked" if swarm.plan.is_checked else "not checked"
        yield f"{len(claims.done):,} of {counted(len(claims.keys), 'key')} done ({basis}){failed}."


def _unfinished_keys(result: Result) -> Iterator[str]:
    for key, reason in list(result.failed.items())[:MAX_ROWS]:
        yield f"Failed: {one_line(key)}: {one_line(reason, 300)}"
    if len(result.failed) > MAX_ROWS:
        yield f"{len(result.failed) - MAX_ROWS:,} more failed."
    if result.open:
        yield f"Not done: {some_of([one_line(key, 100) for key in result.open], MAX_ROWS)}"
    if result.flaky:
        yield f"Flaky: {some_of([one_line(test, 100) for test in result.flaky], MAX_ROWS)}"


def _findings(swarm: SwarmState, step: Step) -> Iterator[str]:
    findings = still_standing(swarm.findings.values())
    if not findings:
        if swarm.plan.findings:
            yield "No finding stands."
        return
    counts = Counter(finding.severity for finding in findings)
    yield "Findings: " + ", ".join(f"{count} {severity}" for severity, count in counts.items())
    for finding in findings[:MAX_ROWS]:
        place, text = one_line(place_of(finding)), one_line(finding.text, 300)
        yield f"- {finding.severity}, {finding.status}, {place}: {text}"
    if len(findings) > MAX_ROWS:
        yield f"{len(findings) - MAX_ROWS:,} more are in the whole report."
    yield f'To have them fixed: swarm_run(goal, from="{step.number}", agent="worker").'


def _changes(state: SessionState, swarm: SwarmState) -> Iterator[str]:
    work = state.work
    paths = {one_line(p, 100): None for a in work.unapplied_on_trunk() for p in a.unapplied}
    yield f"Changed on the trunk, and not in the user's files: {some_of(paths, MAX_ROWS)}"
    branch = work.branches.get(work.wanted_branch or "")
    if branch:
        yield branch.error or f"The trunk is on the branch {branch.name}."
    yield f'If the user wants it in their files: swarm_apply(task_id="{swarm.name}").'
