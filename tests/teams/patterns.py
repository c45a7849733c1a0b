"""Four ways to use teams. Each scripts the server, and returns a check for afterwards."""

import json

from tests.scripted import call
from tests.support import COLLECT, spawn, write_files

SEARCH = call("tool_search", query="swarm")


def parallel_exploration(server, workspace):
    spawns = [spawn(task=f"Map {part}", team="exploration") for part in ("auth", "db", "api")]
    server.plays(
        orchestrator=[SEARCH, spawns, call("swarm_collect", team="exploration"), "All finished."],
        others=[server.together(3, lambda seen: f"map by {seen.agent}")],
    )

    def check():
        collected = server.of("orchestrator")[3].last
        assert all(f"map by explorer-{number}" in collected for number in (1, 2, 3))

    return check


def implement_then_review(server, workspace):
    write_files(workspace, {"app.py": "x = 1\n"})
    handoff = call("swarm_handoff", task_id="task-001", to_agent_type="code-review", note="Check x")
    server.plays(
        orchestrator=[
            SEARCH,
            spawn("worker", "Make x 2"),
            COLLECT,
            handoff,
            COLLECT,
            "All finished.",
        ],
        worker_1=[call("edit", path="app.py", old="1", new="2"), "x is 2 now"],
        code_review_1=[call("read", path="app.py"), "looks right"],
    )

    def check():
        briefed, after_reading = server.of("code-review-1")
        assert all(part in briefed.text for part in ("Make x 2", "x is 2 now", "Check x", "+x = 2"))
        assert after_reading.last == "1\tx = 2\n"
        assert "looks right" in server.of("orchestrator")[-1].last
        assert (workspace / "app.py").read_text() == "x = 1\n"

    return check


def two_teams_with_mail(server, workspace):
    mail = call(
        "swarm_send", to="explorer-2", team="frontend", subject="API ready", body="GET /users"
    )

    def once_sent(seen):
        server.release("sent")
        return "backend done"

    server.plays(
        orchestrator=[
            SEARCH,
            [spawn(team="backend"), spawn(team="frontend")],
            COLLECT,
            "All finished.",
        ],
        explorer_1=[mail, once_sent],
        explorer_2=[server.after("sent", call("ls")), "frontend done"],
    )

    def check():
        assert "GET /users" in server.of("explorer-2")[-1].text
        (inbox,) = workspace.glob(".swarm-tui/sessions/*/teams/frontend/inboxes/explorer-2.json")
        (stored,) = json.loads(inbox.read_text())
        assert set(stored) == {"from", "to", "subject", "body", "type", "read", "time"}
        assert (stored["from"], stored["read"]) == ("explorer-1", True)

    return check


def recurring_job(server, workspace):
    job = {
        "agent_type": "explorer",
        "task": "Check",
        "team": "ci",
        "every": "30m",
        "first_delay": "0s",
    }
    server.plays(
        orchestrator=lambda seen: (
            "All finished."
            if "ci is green" in seen.text
            else [SEARCH, call("swarm_schedule", action="add", max_runs=1, **job), "Set."][
                seen.number
            ]
        ),
        others=["ci is green"],
    )

    def check():
        assert len(server.of("explorer-1")) == 1

    return check


PATTERNS = [parallel_exploration, implement_then_review, two_teams_with_mail, recurring_job]
