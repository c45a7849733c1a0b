"""The trunk as a branch of the user's repository."""

import asyncio
from collections.abc import Iterator
from functools import partial

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.text import counted, some_of
from swarm_tui.work.attempts import Work
from swarm_tui.work.scheduler import Job
from swarm_tui.workspace.branching import Written, check_branch_name, write_branch
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.project import find_project


class Branches:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._state = work.state
        self._log = work.runtime.log
        self._writing = asyncio.Lock()

    async def check_name(self, name: str) -> None:
        """Raises `UsageError` if the trunk could not be written there."""
        workspace, ours = self._work.runtime.workspace, self._left_at(name)
        await off_loop(lambda: check_branch_name(find_project(workspace), name, ours))

    async def write(self, name: str) -> str:
        state = self._state
        if state.snapshot is None:
            raise UsageError("There is no trunk yet. It begins when a member that writes does.")
        repository = await self._work.trunk.repository()
        async with self._writing:
            snapshot, tip = state.snapshot, state.tip
            commits = [attempt.commit or "" for attempt in state.trunk.values()]
            written = await off_loop(
                partial(write_branch, repository, snapshot, commits, name, self._left_at(name))
            )
            self._log.emit(ev.BranchWritten(name, tip, written.tip, written.commits))
        text = _account(name, len(commits), written)
        self._log.emit(ev.Noticed(text))
        return text

    def chores(self) -> Iterator[Job]:
        """The branch that a run was asked for follows the trunk, whenever nobody is at work on it."""
        state, scheduler = self._state, self._work.scheduler
        if not (state.wanted_branch and state.snapshot):
            return
        if scheduler.is_on and (state.is_trunk_in_use or state.open):
            return
        # A run that could not even begin must not use the name up.
        if not (state.trunk or any(a.usage.total_tokens for a in state.attempts.values())):
            return
        last = state.branches.get(state.wanted_branch)
        if last is None or last.trunk != state.tip:
            yield Job("branch", partial(self._write_wanted, state.wanted_branch), "chore")

    async def _write_wanted(self, name: str) -> None:
        try:
            await self.write(name)
        except SwarmError as error:
            text = f"The branch {name} was not written: {error}"
            self._log.emit(ev.BranchWritten(name, self._state.tip, self._left_at(name), error=text))
            self._log.emit(ev.Noticed(text, "error"))

    def _left_at(self, name: str) -> str | None:
        last = self._state.branches.get(name)
        return last.commit if last else None


def _account(name: str, commits: int, written: Written) -> str:
    sentences = [f"Wrote the branch {name}, with {counted(commits, 'commit')} by the members."]
    if written.has_uncommitted_work:
        sentences.append("Your uncommitted work is its first commit, before those.")
    if written.left_out:
        left_out = some_of(dict.fromkeys(written.left_out))
        sentences.append(
            f"It lacks the changes to {left_out}: your git ignores that, or it is in a submodule."
        )
    return " ".join(sentences)
