"""SIGKILL at a random event, then a resume. CRASH_SEEDS=200 runs more seeds than the usual three."""

import json
import os
import random
import signal
import subprocess
from collections import Counter

import psutil
import pytest

from tests.scripted import HANG, call, diligent
from tests.support import COLLECT, PROGRAM, at, cli, last_json, numbered_files, spawn

SEEDS = range(int(os.getenv("CRASH_SEEDS", "3")))


def start(workspace, *arguments):
    return subprocess.Popen([*PROGRAM, *arguments, "--json"], cwd=workspace, stdout=subprocess.PIPE)


def killed_after(workspace, lines, *arguments):
    """The events that it had shown. A journal exists once it has shown any."""
    with start(workspace, *arguments) as process:
        shown = [process.stdout.readline() for _ in range(lines)]
        process.kill()
        shown += process.stdout.readlines()
    return [json.loads(line) for line in shown if line.endswith(b"\n")]


def stored(workspace, kind):
    (journal,) = workspace.glob(".swarm-tui/sessions/*/journal.jsonl")
    return [
        event
        for line in journal.read_bytes().splitlines()
        if (event := json.loads(line))["type"] == kind
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_swarm_ends_with_one_result_a_key(server, workspace, seed):
    names, chance = numbered_files(workspace, 40), random.Random(seed)
    server.script = diligent
    shown = killed_after(
        workspace, chance.randint(1, 700), "swarm", *at(server), "--claim", "*.py", "go"
    )
    shown += killed_after(workspace, chance.randint(1, 100), "resume")
    finished = {event["post"]["key"] for event in shown if event["type"] == "posted"}
    reads = len(stored(workspace, "tool_finished"))
    result = last_json(cli(workspace, "resume", "--json"))
    assert result["stopped_by"] == "coverage"
    assert sorted(post["key"] for post in result["posts"]) == sorted(names)
    read_since = "".join(
        e["result"]["text"]
        for e in stored(workspace, "tool_finished")[reads:]
        if e["name"] == "read"
    )
    assert not [key for key in finished if f"content of {key}" in read_since]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_team_finishes_each_task_once_and_loses_no_mail(server, workspace, seed):
    def orchestrator(seen):
        if missing := 12 - sum("in team" in text and "##" not in text for text in seen.results):
            return [spawn()] * missing
        return "finished" if seen.text.count(": done\n") >= 12 else COLLECT

    def member(seen):
        if sum(text.startswith("Sent") for text in seen.results) == 2:
            return f"result of {seen.agent}"
        return call(
            "swarm_send", to="orchestrator", subject="s", body=f"<{seen.agent} {len(seen.results)}>"
        )

    server.plays(orchestrator=orchestrator, others=member)
    shown = killed_after(workspace, random.Random(seed).randint(1, 330), "run", *at(server), "go")
    tasks = {event["task"]: event["member"] for event in shown if event["type"] == "task_created"}
    finished = {
        tasks[e["task"]] for e in shown if e["type"] == "task_moved" and e["status"] == "done"
    }
    sent = len(server.requests)
    result = last_json(cli(workspace, "resume", "--json"))
    assert (result["ok"], result["output"]) == (True, "finished")
    assert not finished & {seen.agent for seen in server.requests[sent:]}
    done = Counter(e["task"] for e in stored(workspace, "task_moved") if e["status"] == "done")
    assert done == {f"task-{number:03}": 1 for number in range(1, 13)}
    bodies = [event["mail"]["body"] for event in stored(workspace, "mail_sent")]
    assert len(bodies) == 24
    assert all(server.of("orchestrator")[-1].text.count(body) == 1 for body in bodies)
    (inbox,) = workspace.glob(".swarm-tui/sessions/*/teams/default/inboxes/orchestrator.json")
    assert [mail["body"] for mail in json.loads(inbox.read_text())] == bodies


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_command_in_flight_ends_with_us_and_is_not_run_again(server, workspace, number):
    server.plays(orchestrator=[call("bash", command="echo x >> count; echo begun; sleep 600")])
    with start(workspace, "run", *at(server), "--allow", "bash", "go") as process:
        next(line for line in process.stdout if b"tool_progressed" in line)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        rest = process.stdout.readlines()
    if number != signal.SIGKILL:
        assert (process.returncode, json.loads(rest[-1])["stopped_by"]) == (130, "user")
    _, alive = psutil.wait_procs(children, 3)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert cli(workspace, "resume").returncode == 0
    assert "interrupted" in server.requests[-1].last
    assert (workspace / "count").read_text() == "x\n"


def test_two_programs_share_a_workspace_but_not_a_session(server, workspace):
    server.plays(member_1=[HANG])
    with start(workspace, "swarm", *at(server), "--members", "1", "go") as first:
        server.wait_until(lambda: server.open)
        refused = cli(workspace, "resume")
        other = cli(workspace, "run", *at(server), "hello")
        first.terminate()
        first.communicate()
    assert (refused.returncode, other.returncode) == (2, 0)
    assert "open in another" in refused.stderr
