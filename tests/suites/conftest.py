import os
import sys
from pathlib import Path

import pytest

from swarm_tui.settings import schema
from swarm_tui.suites import plan_run, read_outcomes
from swarm_tui.workspace.project import find_project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.runner import LocalRunner
from swarm_tui.workspace.sandbox import Sandbox
from swarm_tui.workspace.shells import Command, Shells
from swarm_tui.workspace.snapshot import take_snapshot
from tests.support import make_repository, write_files


class Suites:
    """Commits files, and runs commands on them as a check is run."""

    def __init__(self, top):
        self.top = top
        self.shells = Shells(Sandbox(schema.Sandbox(readable=[sys.prefix]), []))

    async def run(self, command, files, folder="."):
        if (self.top / ".git").exists():
            write_files(self.top, files)
        else:
            make_repository(self.top, {"README": "", **files})
        repository = Repository(self.top.parent / "store", find_project(self.top / folder))
        repository.create()
        snapshot = take_snapshot(repository)
        runner = LocalRunner(repository, self.shells)
        self.ran = await runner.run(snapshot, snapshot.commit, command, lambda text: None)
        return self.ran

    async def outcomes(self, command, files):
        write_files(self.top, files)
        plan = plan_run(command, self.top)
        to_run = Command(plan.text, 60, plan.env, is_one_off=True, wants_report=True)
        ran = await self.run(to_run, {})
        return read_outcomes(ran.report, ran, command)


@pytest.fixture
async def suites(workspace, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    made = Suites(workspace)
    yield made
    await made.shells.close()


def statuses(outcomes):
    return {name: outcome.status for name, outcome in outcomes.items()}
