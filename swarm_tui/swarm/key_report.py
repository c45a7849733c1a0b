"""The report on a swarm's keys: what failed and why, then what is done and how that is known."""

from collections.abc import Collection, Iterator

from swarm_tui.markdown import fenced, literal, quoted
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.work.feedback import evidence_line
from swarm_tui.work.items import Item
from swarm_tui.work.state import WorkState

COMMAND_CHARS = 160
FAILURE_LINES = 12
FAILURE_CHARS = 1200


def open_keys(state: SwarmState) -> list[str]:
    claims = state.claims
    return [key for key in claims.keys if key not in claims.done and key not in claims.failed]


def why_it_failed(state: SwarmState, work: WorkState, key: str) -> str:
    if earlier := state.claims.failed[key]:
        return f"It was not tried, because it comes after {earlier}, which failed."
    item = work.items[state.item_id(key)]
    if item.broken_by and item.attempts[-1].verdict in ("landed", "outdone"):
        return f"It landed, but later work broke it again. {evidence_line(item.broken_by)}"
    return item.attempts[-1].reason


def failure_reasons(state: SwarmState, work: WorkState) -> dict[str, str]:
    return {key: why_it_failed(state, work, key) for key in state.claims.failed}


def tries_text(item: Item | None) -> str:
    """Which try a key is on or ended with, such as `2/3`."""
    if item is None:
        return ""
    is_on_a_try = item.is_done or not item.attempts[-1].verdict
    return f"{min(item.tries_used + is_on_a_try, item.about.terms.tries)}/{item.about.terms.tries}"


def keys_report(state: SwarmState, work: WorkState, quiet: Collection[str] = ()) -> Iterator[str]:
    """`quiet` are done keys that are not to be listed."""
    claims = state.claims
    failed = f", {len(claims.failed):,} failed" if claims.failed else ""
    count = f"**{len(claims.done):,} of {counted(len(claims.keys), 'key')} done{failed}.**"
    if state.tests and not claims.keys:
        yield f"**No test fails** among {state.tests.total:,}, so there is nothing to mend."
    elif claims.keys:
        yield f"{count} {_assurance(state, work)}".strip()
    if state.tests and work.flaky:
        yield f"**Flaky,** and nobody's fault: {some_of(list(map(literal, work.flaky)), 20)}"
    for key in (key for key in claims.keys if key in claims.failed):
        yield _failed_key(state, work, key)
    by_result: dict[str, list[str]] = {}
    for key in (key for key in claims.keys if key in claims.done and key not in quiet):
        by_result.setdefault(state.results[key], []).append(key)
    for result, keys in by_result.items():
        yield _done_keys(state, work, result, keys)
    if left := open_keys(state):
        yield f"**Not done:** {some_of(list(map(literal, left)), 50)}"


def _done_keys(state: SwarmState, work: WorkState, result: str, keys: list[str]) -> str:
    post = state.board.get(result)
    assert post
    key = post.key if post.key in keys else keys[0]
    facts = _facts(work.items.get(state.item_id(key)), work)
    lines = [" · ".join([literal(key), post.sender, *facts]), quoted(post.text)]
    if others := [literal(other) for other in keys if other != key]:
        lines.append(f"\nThat also mended {counted(len(others), 'test')}: {some_of(others, 3)}")
    return "\n".join(lines)


def _assurance(state: SwarmState, work: WorkState) -> str:
    plan, terms = state.plan, state.plan.terms
    if not state.claims.done:
        return ""
    gate = f" The gate {_command(terms.gate)} passes on the trunk." if terms.gate else ""
    if terms.tests:
        return (
            f"Each passes under {_command(terms.tests)}, and so does all that passed before.{gate}"
        )
    checks = {key: plan.terms_of(key).check for key in state.claims.done}
    unchecked = [literal(key) for key, check in checks.items() if not check]
    if len(unchecked) == len(checks):
        return f"They were reported done, and not checked.{gate}"
    what = (
        _command(terms.check)
        if terms.check and {*checks.values()} == {terms.check}
        else "its check"
    )
    where = "on the trunk as it ended" if state.rechecked == work.tip else "when it landed"
    but = f", but for {some_of(unchecked)}: reported done, and not checked" if unchecked else ""
    return f"Each passed {what} {where}{but}.{gate}"


def _command(command: str) -> str:
    return literal(one_line(command, COMMAND_CHARS))


def _facts(item: Item | None, work: WorkState) -> Iterator[str]:
    if item is None or (landed := item.landed) is None:
        return
    if landed.paths and landed.commit:
        yield f"commit {work.public_id(landed.commit)[:8]}"
    elif landed.base:
        yield "no change"
    if landed.why_chosen:
        why = one_line(landed.why_chosen, 300).rstrip(".")
        yield f"kept of {counted(len(item.attempts), 'attempt')}: {literal(why)}"
    elif item.tries_used:
        yield f"try {item.tries_used + 1}"
    yield item.usage.brief_text


def _failed_key(state: SwarmState, work: WorkState, key: str) -> str:
    told, item = why_it_failed(state, work, key), work.items.get(state.item_id(key))
    if item is None:
        return f"**Failed:** {literal(key)}\n{quoted(told)}"
    tries = (attempt for attempt in item.attempts if attempt.verdict != "stopped")
    story = some_of([f"{attempt.member} {attempt.verdict}" for attempt in tries], 12)
    failures = [item.broken_by, *item.attempts[-1].evidence]
    failure = next((run for run in reversed(failures) if run and not run.passed), None)
    if failure and failure.output.strip():
        lines = failure.output.strip()[-FAILURE_CHARS:].split("\n")[-FAILURE_LINES:]
        told += "\n" + fenced("\n".join(lines))
    return f"**Failed:** {literal(key)} · {story} · {item.usage.brief_text}\n{quoted(told)}"
