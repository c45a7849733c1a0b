"""What the tests of agent programs share."""

from swarm_tui import events as ev
from swarm_tui.swarm.options import SwarmOptions
from tests.work.workers import CHECK

ONE_KEY = {"agent": "small", "members": 1, "claim": "a", "deal": True, "branch": "out"}
CHECKED = ONE_KEY | {"check": CHECK}
MEND_A = SwarmOptions("mend", **CHECKED)


def allowing(**programs):
    """Return the settings that add these programs, and give them leave."""
    return {"programs": programs, "allow": [*programs, "write", "bash"]}


def notices(events):
    return [event.text for event in events if isinstance(event, ev.Noticed)]
