import pytest
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from swarm_tui import events as ev
from swarm_tui.records import AgentType
from swarm_tui.session.state import SessionState

ALLOWED = {
    "pending": {"running", "stopped", "handed-off"},
    "running": {"done", "failed", "stopped", "handed-off"},
}


class TaskRules(RuleBasedStateMachine):
    tasks = Bundle("tasks")

    def __init__(self):
        super().__init__()
        self.state, self.expected = SessionState(), {}
        self.state.apply(ev.AgentTypeUsed(AgentType("worker", "")))

    @rule(target=tasks)
    def create(self):
        task, member = f"task-{len(self.expected)}", self.state.agents.next_id("worker")
        self.state.apply(ev.AgentCreated(member, "worker", "m"))
        self.state.apply(ev.TaskCreated(task, member, "team", "text", "", "spawn"))
        self.expected[task] = "pending"
        return task

    @rule(task=tasks, status=st.sampled_from(["pending", "running", *sorted(ALLOWED["running"])]))
    def move(self, task, status):
        if status in ALLOWED.get(self.expected[task], ()):
            self.state.apply(ev.TaskMoved(task, status))
            self.expected[task] = status
        else:
            with pytest.raises(ValueError, match="cannot go"):
                self.state.apply(ev.TaskMoved(task, status))

    @invariant()
    def the_queue_is_the_unfinished_tasks_in_order(self):
        teams = self.state.teams
        assert {name: task.status for name, task in teams.tasks.items()} == self.expected
        assert list(teams.unfinished) == [
            t for t, status in self.expected.items() if status in ALLOWED
        ]


TestTaskRules = TaskRules.TestCase
