"""What the orchestrator's team tools say of their arguments. Their docstrings say the rest."""

from collections.abc import Iterable, Mapping

from swarm_tui.settings import Settings
from swarm_tui.teams.agent_types import AgentTypes
from swarm_tui.teams.results import MAX_RESULT_CHARS
from swarm_tui.teams.schedules import MAX_JOBS
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import Tool

_TASK_OR_SWARM = "A task (task-001), or the latest swarm (swarm-1)."
_ONE_TEAM = "Only this team's tasks. Leave it out for all."


def with_manuals(tools: Iterable[Tool], types: AgentTypes, settings: Settings) -> list[Tool]:
    one_type = types.schema("An agent type, as for swarm_spawn.")
    manuals: dict[str, dict[str, str | Mapping[str, object]]] = {
        "swarm_spawn": {
            "agent_type": types.schema(types.listing),
            "task": "All that it will know of the job: the aim, the files, what you have learned, "
            f"how to test, and what to report. A session has {settings.limits.spawns} spawns.",
            "team": "Any name, to group tasks. The members of a team are told of each other. "
            f"{settings.swarm.max_team_size} of them run at once, and the rest queue.",
            "description": "A few words on the task, for the user's screen and for its team.",
        },
        "swarm_status": {
            "team": _ONE_TEAM,
            "task_id": _TASK_OR_SWARM,
            "offset": "The character to start from. A result that is cut says which is next.",
        },
        "swarm_collect": {
            "team": f"{_ONE_TEAM} Past {MAX_RESULT_CHARS:,} characters, results are cut and "
            "swarm_status has the rest.",
            "timeout": "How long to wait, such as 90s or 1h. The default is 10m. It stops no task.",
        },
        "swarm_continue": {
            "task_id": "A task (task-001), a member (worker-1), an attempt's id or a swarm's key.",
            "text": "What it is to change or do next.",
        },
        "swarm_handoff": {
            "task_id": "A task (task-001), running or ended.",
            "to_agent_type": one_type,
            "note": "What the new member is to do with it.",
        },
        "swarm_schedule": {
            "action": "add needs agent_type, task, and either every or daily_at. cancel needs "
            f"job_id. There can be {MAX_JOBS} jobs.",
            "agent_type": one_type,
            "task": "All that each run will know of the job.",
            "team": "The team of its runs.",
            "every": "The time between runs, such as 30m or 1h30m.",
            "daily_at": "A 24-hour local time, such as 09:00.",
            "first_delay": "The wait before the first run. The default is one interval, and 0s is now.",
            "max_runs": "Leave it out for no end.",
            "job_id": "Such as job-1.",
        },
        "swarm_stop": {"task_id": _TASK_OR_SWARM},
        "swarm_apply": {"task_id": _TASK_OR_SWARM},
    }
    return [described(tool, arguments=manuals[tool.spec.name]) for tool in tools]
