"""A long session lets go of memory, and of nothing that the user can open or export."""

import json

from swarm_tui.session import shelving
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import diligent
from tests.support import idle, numbered_files


async def test_an_earlier_swarm_leaves_memory_and_can_still_be_continued_and_exported(
    server, open_session, workspace, monkeypatch
):
    monkeypatch.setattr(shelving, "EVENTS_BETWEEN_SWEEPS", 5)
    names = numbered_files(workspace, 3)
    server.script = diligent
    session = await open_session()
    for _ in range(2):
        await session.start_swarm(SwarmOptions("describe", 1, claim="*.py", deal=True, hold=1))
        await idle(session)
    old = session.state.agents["member-1"]
    assert (old.history.in_memory, old._messages.in_memory) == (0, 0)
    assert all(f"content of {name}" in str(list(old.history)) for name in names)
    assert len(session.state.work.attempts) == 4

    server.script = lambda seen: "I did."
    session.steer("member-1", "Did you see them all?")
    await idle(session)
    assert "Goal: describe" in server.requests[-1].text
    assert "Done: f2.py" in server.requests[-1].text

    await session.export(workspace / "all.json")
    swarms = json.loads((workspace / "all.json").read_text())["swarms"]
    assert [[attempt["key"] for attempt in swarm["attempts"]] for swarm in swarms] == [names, names]
