"""Lists that the app and the command line both show."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import time

from swarm_tui.agents.roster import Roster
from swarm_tui.agents.state import AgentState
from swarm_tui.session.archive import list_sessions
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.key_report import tries_text, why_it_failed
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import one_line, short_duration
from swarm_tui.work.state import WorkState


@dataclass(frozen=True)
class Listing:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def roster_listing(roster: Roster) -> Listing:
    rows = [
        (
            name,
            entry.source,
            ", ".join(entry.definition.tools) or "none",
            entry.definition.model or "inherits",
            one_line(entry.definition.description, 120),
        )
        for name, entry in roster.entries.items()
    ]
    notes = [f"{name}: {note}" for name, entry in roster.entries.items() for note in entry.notes]
    header = ("type", "source", "tools", "model", "description")
    return Listing("Agent types", header, rows, [*notes, *roster.problems])


def sessions_listing(workspace: Path) -> Listing:
    rows = [(s.session, s.when, s.title) for s in list_sessions(workspace)]
    notes = [] if rows else ["There is no session here yet."]
    return Listing("Sessions", ("session", "last used", "began with"), rows, notes)


def members_listing(title: str, members: Sequence[AgentState], state: SessionState) -> Listing:
    now, tasks = time(), state.teams.latest
    rows = [
        (
            agent.id,
            f"{agent.team} {tasks[agent.id].id}" if agent.id in tasks else agent.team,
            one_line(agent.activity, 40),
            short_duration(agent.elapsed(now)),
            agent.usage.tokens_text,
            "" if agent.usage.cost_usd is None else agent.usage.cost_text,
            one_line(agent.label, 60),
        )
        for agent in members
    ]
    header = ("member", "team", "status", "time", "tokens", "cost", "task")
    return Listing(title, header, rows, [] if rows else ["None."])


def keys_listing(swarm: SwarmState, work: WorkState) -> Listing:
    claims, rows = swarm.claims, []
    for key in claims.keys:
        item = work.items.get(swarm.item_id(key))
        cost = item.usage.brief_text if item else ""
        why = why_it_failed(swarm, work, key) if key in claims.failed else ""
        rows.append(
            (key, claims.state_of(key), claims.member_of(key) or "", tries_text(item), cost, why)
        )
    header = ("key", "state", "by", "try", "cost", "why")
    return Listing("Keys", header, rows, [] if rows else ["This swarm has no keys."])
