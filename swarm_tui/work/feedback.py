"""What members and users are told of verdicts, and the message of a commit on the trunk."""

from collections.abc import Collection
from textwrap import fill

from swarm_tui.records import Evidence
from swarm_tui.text import clip_middle, one_line, printable, some_of
from swarm_tui.work.items import Attempt, Item

SUBJECT_CHARS = 72
MIN_GIST_CHARS = 30
MESSAGE_CHARS = 2000
EARLIER_OUTPUT_CHARS = 2000


def evidence_line(evidence: Evidence) -> str:
    return (
        f"The {evidence.kind} `{one_line(evidence.command, 600)}` {evidence.problem or 'passed'}."
    )


def evidence_text(evidence: Evidence, limit: int = 10_000) -> str:
    output = clip_middle(evidence.output.strip(), limit)
    if evidence.mended:
        # The suite's other tests may still fail, which "passed" alone would hide.
        return f"{evidence_line(evidence)} {output}".strip()
    if evidence.passed or not output:
        return evidence_line(evidence)
    return f"{evidence_line(evidence)} Its output:\n{output}"


def markers_note(paths: Collection[str]) -> str:
    return (
        f"Your copy is now merged with the trunk, and there is a conflict in {some_of(paths, 30)}. "
        "Between the markers, `trunk` is what is there already and `yours` is your change. Where a "
        "file has no markers, it is binary or one side deleted it. Read each file, keep what both "
        "sides meant to do, and remove the markers."
    )


def why_it_came_back(attempt: Attempt) -> str:
    """For the author of a submission that did not land."""
    if attempt.verdict == "conflict":
        return f"{attempt.reason} {markers_note(attempt.conflicts)}"
    failures = [evidence_text(evidence) for evidence in attempt.evidence if not evidence.passed]
    if not failures:
        return attempt.reason or "It was stopped before it had a verdict."
    return f"It was tested on your changes merged with the trunk. {failures[0]}"


def earlier_tries(item: Item) -> str:
    """For whoever takes a key up with a fresh conversation."""
    entries = []
    for attempt in item.attempts:
        if attempt.verdict in (None, "stopped", "outdone"):
            continue
        changed = some_of(attempt.paths) or "nothing"
        lines = [f"- {attempt.member} changed {changed}."]
        if attempt.summary:
            lines.append(f"It said: {one_line(attempt.summary, 600)}")
        failures = [evidence for evidence in attempt.evidence if not evidence.passed]
        lines += [evidence_text(evidence, EARLIER_OUTPUT_CHARS) for evidence in failures]
        if attempt.verdict == "landed":
            lines.append("That is on the trunk, but work that landed later broke the check again.")
        elif not failures:
            lines.append(attempt.reason)
        entries.append("\n".join(lines).replace("\n", "\n  "))
    if item.broken_by:
        entries.append(f"On the trunk now: {evidence_text(item.broken_by, EARLIER_OUTPUT_CHARS)}")
    return "\n".join(entries[-5:])


def tries_left(item: Item) -> str:
    return "1 try left" if item.tries_left == 1 else f"{item.tries_left:,} tries left"


def commit_message(attempt: Attempt) -> str:
    about, summary = attempt.item.about, printable(attempt.summary).strip()
    subject = one_line(about.title, SUBJECT_CHARS)
    if about.key:
        key = one_line(about.key, 500)
        room = max(1, SUBJECT_CHARS - len(key) - 2)
        gist = one_line(summary.partition("\n")[0], room).rstrip(".")
        subject = f"{key}: {gist}" if gist else key
        # A test's id would leave no room to say what was done.
        if about.terms.tests or room < MIN_GIST_CHARS:
            subject = one_line(summary.partition("\n")[0], SUBJECT_CHARS).rstrip(".") or key
    lines = clip_middle(summary, MESSAGE_CHARS).split("\n")
    body = "\n".join(fill(line, 72, break_long_words=False) for line in lines)
    facts = {
        "Goal": about.title if about.key and not about.terms.tests else None,
        "Key": about.key,
        "Tests": about.terms.tests,
        "Check": about.terms.check,
        "Gate": about.terms.gate,
        "Member": f"{attempt.member} ({attempt.model})",
    }
    trailers = "\n".join(f"{name}: {one_line(fact, 600)}" for name, fact in facts.items() if fact)
    is_said = subject.endswith(summary.rstrip("."))
    return "\n\n".join([subject, *([] if is_said else [body]), trailers])
