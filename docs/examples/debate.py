"""A debate with camps: each member opens for one database, and the vote ends it."""

import asyncio

from swarm_tui import AgentType, Event, events, run_swarm

DATABASES = ["SQLite", "PostgreSQL", "DuckDB"]
debater = AgentType(
    "debater",
    prompt="Argue from what this repository needs. Give way only to a better argument.",
    tools=("read", "grep", "board"),
)


def print_votes(event: Event) -> None:
    if isinstance(event, events.Posted) and event.post.vote:
        print(f"round {event.post.round}: {event.post.sender} votes {event.post.vote}")


result = asyncio.run(
    run_swarm(
        "Which database should this project use?",
        agent="debater",
        agent_types=[debater],
        claim=DATABASES,
        choices=DATABASES,
        until="agree",
        on_event=print_votes,
    )
)
print(f"Agreed on {result.answer}" if result.ok else "Not agreed")
