"""The report on a swarm's keys: what failed and why, then what is done and how that is known."""

from collections.abc import Iterator

from swarm_tui.markdown import fenced, literal, quoted
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import counted, some_of
from swarm_tui.work.feedback import evidence_line
from swarm_tui.work.items import Item
from swarm_tui.work.state import WorkState

FAILURE_LINES = 12
FAILURE_CHARS = 1200


def open_keys(state: SwarmState) -> list[str]:
    claims = state.claims
    return [key for key in claims.keys if key not in claims.done and key not in claims.failed]


def why_it_failed(item: Item) -> str:
    last = item.attempts[-1]
    if item.broken_by and last.verdict == "landed":
        return f"It landed, but later work broke it again. {evidence_line(item.broken_by)}"
    return last.reason


def tries_text(item: Item | None) -> str:
    """Which try a key is on or ended with, such as `2/3`."""
    if item is None:
        return ""
    is_on_a_try = item.is_done or not item.attempts[-1].verdict
    return f"{min(item.tries_used + is_on_a_try, item.about.terms.tries)}/{item.about.terms.tries}"


def keys_report(state: SwarmState, work: WorkState) -> Iterator[str]:
    claims = state.claims
    failed = f", {len(claims.failed):,} failed" if claims.failed else ""
    count = f"**{len(claims.done):,} of {counted(len(claims.keys), 'key')} done{failed}.**"
    yield f"{count} {_assurance(state, work)}".strip()
    for key in (key for key in claims.keys if key in claims.failed):
        yield _failed_key(key, work.items[state.item_id(key)])
    for key in (key for key in claims.keys if key in claims.done):
        post, item = state.board.get(state.results[key]), work.items.get(state.item_id(key))
        assert post
        yield (
            " · ".join([literal(key), post.sender, *_facts(item, work)]) + f"\n{quoted(post.text)}"
        )
    if left := open_keys(state):
        yield f"**Not done:** {some_of(list(map(literal, left)), 50)}"


def _assurance(state: SwarmState, work: WorkState) -> str:
    terms = state.plan.terms
    if not state.claims.done:
        return ""
    gate = f" The gate {literal(terms.gate)} passes on the trunk." if terms.gate else ""
    if not terms.check:
        return f"They were reported done, and not checked.{gate}"
    where = "on the trunk as it ended" if state.rechecked == work.tip else "when it landed"
    return f"Each passed {literal(terms.check)} {where}.{gate}"


def _facts(item: Item | None, work: WorkState) -> Iterator[str]:
    if item is None:
        return
    last = item.attempts[-1]
    if last.paths and last.commit:
        yield f"commit {work.public_id(last.commit)[:8]}"
    elif last.base:
        yield "no change"
    if item.tries_used:
        yield f"try {item.tries_used + 1}"
    yield item.usage.brief_text


def _failed_key(key: str, item: Item) -> str:
    tries = (attempt for attempt in item.attempts if attempt.verdict != "stopped")
    story = some_of([f"{attempt.member} {attempt.verdict}" for attempt in tries], 12)
    failures = [item.broken_by, *item.attempts[-1].evidence]
    failure = next((run for run in reversed(failures) if run and not run.passed), None)
    told = why_it_failed(item)
    if failure and failure.output.strip():
        lines = failure.output.strip()[-FAILURE_CHARS:].split("\n")[-FAILURE_LINES:]
        told += "\n" + fenced("\n".join(lines))
    return f"**Failed:** {literal(key)} · {story} · {item.usage.brief_text}\n{quoted(told)}"
