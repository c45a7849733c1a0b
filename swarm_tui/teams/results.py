"""Tasks and their results, written for the orchestrator."""

from collections.abc import Iterable
from time import localtime, strftime, time

from swarm_tui.agents.state import Agents
from swarm_tui.teams.state import Task
from swarm_tui.text import short_duration

MAX_RESULT_CHARS = 80_000
MAX_ROWS = 200
PREVIEW_CHARS = 300


def _clock(at: float) -> str:
    return strftime("%H:%M:%S", localtime(at))


def status_line(task: Task, agents: Agents) -> str:
    agent = agents[task.member]
    facts = [f"{task.id} {task.member} ({agent.definition.name}, team {task.team}): {task.status}"]
    if task.status == "running":
        last = max(agent.active_at, agent.live[-1].at if agent.live else 0)
        facts.append(f"now: {agent.activity}, last active {short_duration(time() - last)} ago")
    facts.append(f"created {_clock(task.created_at)}")
    if task.ended_at:
        facts.append(f"ended {_clock(task.ended_at)}")
    return f"{', '.join(facts)}. {task.description}"


def status_table(tasks: list[Task], agents: Agents) -> str:
    ended = [task.id for task in tasks if task.ended_at]
    left_out = set(ended[: max(0, len(tasks) - MAX_ROWS)])
    lines = [status_line(task, agents) for task in tasks if task.id not in left_out]
    return "\n".join(([f"[{len(left_out)} older tasks are left out.]"] if left_out else []) + lines)


def result_page(task: Task, offset: int, room: int = MAX_RESULT_CHARS) -> str:
    end = offset + room
    if len(task.result) <= end:
        return task.result[offset:]
    return (
        f"{task.result[offset:end]}\n[{len(task.result) - end:,} more characters. Get them with "
        f'swarm_status(task_id="{task.id}", offset={end}).]'
    )


def results_text(tasks: Iterable[Task]) -> str:
    """Whole results while they fit in the bound, and the start of each that does not."""
    sections: list[str] = []
    room = MAX_RESULT_CHARS
    for task in tasks:
        fits = len(task.result) <= room or not sections
        page = result_page(task, 0, room if fits else PREVIEW_CHARS)
        sections.append(f"## {task.id} {task.member}: {task.status}\n{page}")
        room = max(PREVIEW_CHARS, room - len(page))
    return "\n\n".join(sections)
