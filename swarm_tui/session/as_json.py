"""A session as one JSON document. Scripts rely on its fields, so add to them and rename none."""

from collections.abc import Iterator
from typing import Any

from msgspec import to_builtins

from swarm_tui import events as ev
from swarm_tui.agents.state import call_title
from swarm_tui.records import ORCHESTRATOR, Step
from swarm_tui.session.contents import Contents
from swarm_tui.swarm.findings import ranked
from swarm_tui.swarm.state import SwarmState
from swarm_tui.tools.images import with_placeholders
from swarm_tui.tools.todo import checklist
from swarm_tui.work.state import WorkState

VERSION = 1


def as_json(contents: Contents) -> dict[str, Any]:
    work = contents.state.work
    chat = contents.conversations[ORCHESTRATOR]
    agents = [
        {"agent": agent, "model": contents.models.get(agent), "usage": to_builtins(usage)}
        for agent, usage in contents.usage.items()
    ]
    return {
        "format": "swarm-tui-session",  # It comes first, to mark a file that may be overwritten.
        "version": VERSION,
        "session": contents.session,
        "damaged_lines": contents.damaged_lines,
        "steps": [_step(step) for step in contents.steps if not contents.replacement_of(step)],
        "swarms": [_swarm(swarm, work) for swarm in contents.swarms],
        "attempts": list(_attempts(work, swarm=None)),
        "chat": [message for event in chat for message in _messages(event)],
        "spend": {"total": to_builtins(contents.total_usage), "agents": agents},
    }


def _step(step: Step) -> dict[str, Any]:
    return {
        "number": step.number,
        "title": step.title,
        "text": step.text,
        "ok": step.ok,
        "swarm": step.swarm,
    }


def _swarm(swarm: SwarmState, work: WorkState) -> dict[str, Any]:
    claims = swarm.claims
    stopped_by = swarm.ended.stopped_by if swarm.ended else None
    keys = [
        {"key": key, "state": claims.state_of(key), "member": claims.member_of(key)}
        for key in claims.keys
    ]
    return {
        "id": swarm.name,
        "goal": swarm.plan.goal,
        "members": list(swarm.plan.members),
        "stopped_by": stopped_by,
        "error": swarm.ended.error if swarm.ended else None,
        "rounds": swarm.round,
        "turns": swarm.turns,
        "keys": keys,
        "posts": to_builtins(swarm.board.posts),
        "votes": swarm.votes.latest,
        "answer": swarm.answer if stopped_by in ("agreement", "majority") else None,
        "findings": to_builtins(ranked(swarm.findings.values())),
        "attempts": list(_attempts(work, swarm.name)),
        "usage": to_builtins(swarm.usage),
    }


def _attempts(work: WorkState, swarm: str | None) -> Iterator[dict[str, Any]]:
    for attempt in work.attempts.values():
        if attempt.item.about.swarm == swarm:
            yield {
                **to_builtins(attempt.report(work.public_id)),
                "verdict": attempt.verdict,  # A session may be exported while the attempt runs.
                "paths": list(attempt.paths),
                "evidence": to_builtins(attempt.evidence),
            }


def _messages(event: ev.AgentEvent) -> Iterator[dict[str, Any]]:
    match event:
        case ev.Told(source="user" | "task" | "mail" | "command"):
            text = with_placeholders(event.text, event.images)
            yield {"kind": event.source, "text": text, "calls": []}
        case ev.TodosSet():
            yield {"kind": "todos", "text": checklist(event.todos), "calls": []}
        case ev.Replied(message=message):
            calls = [call_title(call) for call in message.tool_calls]
            yield {"kind": "reply", "text": message.text, "calls": calls}
        case ev.ReplyAbandoned():
            yield {"kind": "unfinished", "text": event.text, "calls": []}
        case ev.TurnEnded() if event.problem:
            yield {"kind": "problem", "text": event.problem, "calls": []}
