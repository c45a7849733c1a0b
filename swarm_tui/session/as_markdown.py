"""A session as a Markdown report."""

import re
from collections import defaultdict
from collections.abc import Iterator

from swarm_tui import events as ev
from swarm_tui.agents.state import call_title
from swarm_tui.markdown import inert, literal, quoted
from swarm_tui.records import ORCHESTRATOR, Finding, Post, Step
from swarm_tui.session.contents import Contents
from swarm_tui.swarm.findings import place_of, ranked
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import one_line, printable
from swarm_tui.tools.images import with_placeholders
from swarm_tui.tools.todo import checklist
from swarm_tui.work.feedback import evidence_line

_SPEAKERS = {"user": "You", "task": "Task", "mail": "Mail", "command": "Your command"}
_HEADED_QUOTATION = re.compile(r"^([^>\n].*)\n(>.*(?:\n>.*)*)", re.MULTILINE)


def as_markdown(contents: Contents) -> str:
    parts = [f"# Session {contents.session}"]
    if contents.damaged_lines:
        parts.append(contents.damage_note)
    for step in contents.steps:
        parts += _step(step, contents.replacement_of(step))
    conversations = {
        agent: [part for event in events for part in _spoken(event)]
        for agent, events in contents.conversations.items()
    }
    chat = conversations.pop(ORCHESTRATOR, None)
    if chat:
        parts += ["## Chat", *chat]
    parts += ["## Spend", "\n".join(_spend_table(contents))]
    for swarm in contents.swarms:
        parts += _board(swarm, contents.reports.get(swarm.name))
        parts += map(_finding, ranked(contents.unreported[swarm.name].values()))
    verdicts = [_verdict(event) for event in contents.verdicts if event.reason or event.commit]
    if verdicts:
        parts += ["## Attempts", *verdicts]
    for member, conversation in conversations.items():
        parts += [f"## {literal(member)}", *conversation]
    return inert(printable("\n\n".join(parts))) + "\n"


def _step(step: Step, replacement: Step | None) -> Iterator[str]:
    yield f"## Step {step.number}: {literal(step.title)}"
    if replacement:
        yield f"This swarm was continued. Its report is step {replacement.number}."
    else:
        yield step.text


def _board(swarm: SwarmState, report: Step | None) -> Iterator[str]:
    yield f"## Board of {literal(one_line(swarm.plan.goal, 80) or swarm.name)}"
    in_report = _quoted_in(report.text, swarm.board.posts) if report else set()
    for post in swarm.board.posts:
        heading = _heading(
            f"**{post.id} {post.sender}**",
            post.kind,
            post.key and literal(post.key),
            post.to and f"to {post.to}",
            post.re and f"re {post.re}",
        )
        if report and post.id in in_report:
            yield f"{heading} · quoted in step {report.number}"
        else:
            yield f"{heading}\n{quoted(post.text)}"


def _quoted_in(report: str, posts: list[Post]) -> set[str]:
    """The ids of the posts that the report quotes whole, under the name of their sender."""
    by_quotation: dict[str, list[Post]] = defaultdict(list)
    for post in posts:
        by_quotation[quoted(post.text)].append(post)
    found = set()
    for heading, quotation in _HEADED_QUOTATION.findall(report):
        names = set(re.findall(r"[\w-]+", heading))
        same = by_quotation[quotation]
        own = [post for post in same if post.sender in names]
        named = [post for post in own if post.id in names or literal(post.key or "") in heading]
        if own:
            # One quotation stands for one post, though a member may say the same thing twice.
            meant = (named or own)[-1]
            same.remove(meant)
            found.add(meant.id)
    return found


def _finding(finding: Finding) -> str:
    heading = _heading(
        f"**Finding, {finding.severity}**",
        literal(place_of(finding)),
        ", ".join(finding.members),
        finding.status,
    )
    text = f"{heading}\n{quoted(finding.text)}"
    if finding.reason:
        text += f"\n\n{finding.verifier or 'The verifier'} said:\n{quoted(finding.reason)}"
    return text


def _verdict(event: ev.AttemptEnded) -> str:
    heading = _heading(
        f"**{event.attempt} {event.member}**",
        event.key and literal(event.key),
        event.verdict,
        (event.commit or "")[:8],
    )
    told = "\n".join(map(evidence_line, event.evidence)) or event.reason
    return f"{heading}\n{quoted(told)}" if told else heading


def _heading(*facts: str | None) -> str:
    return " · ".join(filter(None, facts))


def _spoken(event: ev.AgentEvent) -> Iterator[str]:
    match event:
        case ev.Told() if event.source in _SPEAKERS:
            text = with_placeholders(event.text, event.images)
            yield f"**{_SPEAKERS[event.source]}**\n{quoted(text)}"
        case ev.TodosSet() if event.todos:
            yield f"**To-do list of {event.agent}**\n{quoted(checklist(event.todos))}"
        case ev.Replied(message=message):
            if message.text.strip():
                yield f"**{event.agent}**\n{quoted(message.text)}"
            if message.tool_calls:
                yield "\n".join(f"- {literal(call_title(call))}" for call in message.tool_calls)
        case ev.ReplyAbandoned():
            yield f"**{event.agent}**, unfinished\n{quoted(event.text)}"
        case ev.TurnEnded() if event.problem:
            yield f"**The turn ended: {event.ending}**\n{quoted(event.problem)}"


def _spend_table(contents: Contents) -> Iterator[str]:
    yield "| agent | model | input | cached | output | cost |\n|---|---|--:|--:|--:|--:|"
    rows = [
        (name, literal(contents.models.get(name, "?")).replace("|", "/"), spent)
        for name, spent in contents.usage.items()
    ]
    for name, model, spent in [*rows, ("total", "", contents.total_usage)]:
        tokens = (spent.input_tokens, spent.cached_tokens, spent.output_tokens)
        cells = " | ".join(f"{spent.estimate_mark}{count:,}" for count in tokens)
        yield f"| {name} | {model} | {cells} | {spent.cost_text} |"
