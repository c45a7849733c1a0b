"""A session as a Markdown report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import aiofiles

from swarm_tui import events as ev
from swarm_tui.agents.state import call_title
from swarm_tui.errors import SwarmError
from swarm_tui.markdown import inert, literal, quoted
from swarm_tui.messages import Usage
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.session.journal import Journal
from swarm_tui.text import one_line, some_of
from swarm_tui.work.feedback import evidence_line

_SPEAKERS = {"user": "You", "task": "Task", "mail": "Mail", "command": "Your command"}


def export_markdown(journal: Journal) -> str:
    """Read from the journal, which has all that the state lets go of. Blocks."""
    conversations: dict[str, list[str]] = defaultdict(list)
    created: dict[str, ev.AgentCreated] = {}
    usage: dict[str, Usage] = defaultdict(Usage)
    steps: list[str] = []
    board: list[str] = []
    verdicts: list[str] = []
    damaged: list[int] = []
    for event in journal.events(on_damage=damaged.append):
        match event:
            case ev.AgentCreated():
                created[event.agent] = event
            case ev.Spent():
                usage[event.agent] += event.usage
            case ev.AgentEvent():
                conversations[event.agent] += _spoken(event)
            case ev.StepAdded(step=step):
                steps += [f"## Step {step.number}: {literal(step.title)}", step.text]
            case ev.SwarmStarted(plan=plan):
                board.append(f"## Board of {literal(one_line(plan.goal, 80))}")
            case ev.AttemptEnded() if event.reason or event.commit:
                subject = [f"**{event.attempt} {event.member}**", event.key and literal(event.key)]
                heading = " · ".join(
                    filter(None, [*subject, event.verdict, (event.commit or "")[:8]])
                )
                told = "\n".join(map(evidence_line, event.evidence)) or event.reason
                verdicts.append(f"{heading}\n{quoted(told)}" if told else heading)
            case ev.Posted(post=post):
                about = [post.kind, post.key and literal(post.key), post.to and f"to {post.to}"]
                about.append(post.re and f"re {post.re}")
                heading = " · ".join(filter(None, [f"**{post.id} {post.sender}**", *about]))
                board.append(f"{heading}\n{quoted(post.text)}")
    parts = [f"# Session {journal.session}", *steps]
    if damaged:
        parts.insert(
            1, f"The journal is damaged, and line {some_of(list(map(str, damaged)))} is left out."
        )
    if chat := conversations.pop(ORCHESTRATOR, None):
        parts += ["## Chat", *chat]
    parts += ["## Spend", "\n".join(_spend_table(created, usage)), *board]
    if verdicts:
        parts += ["## Attempts", *verdicts]
    for member, conversation in conversations.items():
        parts += [f"## {literal(member)}", *conversation]
    return inert("\n\n".join(parts)) + "\n"


def _spoken(event: ev.AgentEvent) -> Iterator[str]:
    match event:
        case ev.Told() if event.source in _SPEAKERS:
            yield f"**{_SPEAKERS[event.source]}**\n{quoted(event.text)}"
        case ev.Replied(message=message):
            if message.text.strip():
                yield f"**{event.agent}**\n{quoted(message.text)}"
            if message.tool_calls:
                yield "\n".join(f"- {literal(call_title(call))}" for call in message.tool_calls)
        case ev.ReplyAbandoned():
            yield f"**{event.agent}**, unfinished\n{quoted(event.text)}"
        case ev.TurnEnded() if event.problem:
            yield f"**The turn ended: {event.ending}**\n{quoted(event.problem)}"


def _spend_table(created: dict[str, ev.AgentCreated], usage: dict[str, Usage]) -> Iterable[str]:
    yield "| agent | model | input | cached | output | cost |\n|---|---|--:|--:|--:|--:|"
    rows = [
        (name, literal(created[name].model if name in created else "?").replace("|", "/"), u)
        for name, u in usage.items()
    ]
    for name, model, spent in [*rows, ("total", "", sum(usage.values(), Usage()))]:
        tokens = (spent.input_tokens, spent.cached_tokens, spent.output_tokens)
        cells = " | ".join(f"{spent.estimate_mark}{count:,}" for count in tokens)
        yield f"| {name} | {model} | {cells} | {spent.cost_text} |"


async def write_report(path: Path, text: str) -> None:
    """An existing file is replaced only if it is an earlier report."""
    try:
        if path.is_file():  # noqa: ASYNC240
            async with aiofiles.open(path, "rb") as existing:
                if await existing.read(10) not in (b"# Session ", b""):
                    raise SwarmError(f"{path} exists and is not a report. Name another file.")
        async with aiofiles.open(path, "w", encoding="utf-8") as file:
            await file.write(text)
    except OSError as error:
        raise SwarmError(f"Cannot write {path}: {error.strerror}.") from None
