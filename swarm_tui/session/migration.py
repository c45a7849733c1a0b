"""Bringing a session of an earlier journal format up to today's. All functions block.

Format 3 only added events and fields, so a journal of format 2 needs nothing but the new number.

Format 1 kept a copy for each member in the workspace, and knew no attempts. Each copy's changes
become commits in the session's repository: finished work lands on the trunk, and the rest is set
aside, or goes on with its task or key. The journal is replaced at one stroke and the old copies go
only after that, so a migration that is killed is simply done again.
"""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.agents.roster import can_write
from swarm_tui.errors import SwarmError
from swarm_tui.files import PROJECT_FOLDER, make_private_folder
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.records import ORCHESTRATOR, Snapshot, Verdict, WorkItem
from swarm_tui.session.journal import Damaged, Journal
from swarm_tui.session.state import CANNOT_FOLD, SessionState
from swarm_tui.text import one_line
from swarm_tui.work.candidates import stack
from swarm_tui.work.items import Attempt
from swarm_tui.work.trunk import changed_paths
from swarm_tui.workspace.copies import CopyFolder
from swarm_tui.workspace.project import find_project
from swarm_tui.workspace.repository import Repository, Version
from swarm_tui.workspace.snapshot import take_snapshot
from swarm_tui.workspace.store import store_of, throw_away


def migrate(journal: Journal, workspace: Path) -> list[str]:
    """Returns notes for the user. With a journal of today's format, it only finishes tidying up."""
    old_copies = workspace / PROJECT_FOLDER / "worktrees" / journal.session
    if old_copies.resolve() != old_copies:
        raise SwarmError(f"{old_copies} leads through a link, so it is not used.")
    notes: list[str] = []
    try:
        if journal.version() == 1:
            migration = _Migration(journal)
            if manifests := sorted(old_copies.glob("*/manifest.json")):
                notes = migration.take_in([manifest.parent for manifest in manifests], workspace)
            journal.rewrite(migration.events)
        elif journal.version() == 2:
            journal.rewrite(journal.events())
        throw_away(old_copies)
    except OSError as error:
        raise SwarmError(f"The session {journal.session} could not be upgraded: {error}.") from None
    return notes


@dataclass
class _Changes:
    member: str
    base: str
    files: dict[str, Version | None]


class _Migration:
    def __init__(self, journal: Journal) -> None:
        self.events: list[ev.Event] = []
        self._state = SessionState()
        self._session = journal.session
        self._writers: dict[str, str] = {}
        """The last member that could write in each copy."""
        self._first_tasks: dict[str, str] = {}
        self._edited_since_result: dict[str, set[str]] = {}
        events = list(journal.events())
        for number, event in enumerate(_completed(events), 2):
            try:
                self._add(self._with_its_task(event))
            except CANNOT_FOLD as error:
                raise Damaged(f"{journal.path} is damaged at line {number}: {error!r}.") from None
            self._note_edits(event)
            if isinstance(event, ev.TaskCreated):
                self._first_tasks.setdefault(event.member, event.text)
        self._find_writers()

    def _find_writers(self) -> None:
        """A copy has the name of the first member that wrote in it, and went along with each handoff."""
        copies: dict[str, str] = {}
        for agent in self._state.agents.members:
            task = self._first_tasks.get(agent.id, "")
            handoff = re.match(r"You take over task-\d+ from ([\w-]+)\.", task)
            copy = copies.get(handoff[1]) if handoff else None
            if can_write(agent.definition):
                copy = copy or agent.id
                self._writers[copy] = agent.id
            if copy:
                copies[agent.id] = copy

    def _add(self, event: ev.Event) -> None:
        self._state.apply(event)
        self.events.append(event)

    def _with_its_task(self, event: ev.Event) -> ev.Event:
        if not isinstance(event, ev.StepAdded):
            return event
        ended = self._state.teams.unreported_steps.values()
        tasks = (task.id for task in ended if event.step.title.startswith(f"{task.member}:"))
        return replace(event, task=next(tasks, None))

    def _note_edits(self, event: ev.Event) -> None:
        if isinstance(event, ev.Posted) and event.post.finishes:
            self._edited_since_result.pop(event.post.sender, None)
        elif isinstance(event, ev.ToolFinished) and event.diff:
            messages = self._state.agents[event.agent].messages
            calls = (call for message in messages for call in getattr(message, "tool_calls", ()))
            for call in (call for call in calls if call.id == event.result.call_id):
                path = Path(str(arguments_or_nothing(call).get("path"))).as_posix()
                self._edited_since_result.setdefault(event.agent, set()).add(path)

    def take_in(self, folders: list[Path], workspace: Path) -> list[str]:
        repository = Repository(store_of(self._session), find_project(workspace))
        repository.create()
        for objects in (folders[0].parent / ".base/objects", *(f / "git/objects" for f in folders)):
            _copy_objects(objects, repository.git_dir / "own")
        prefix = f"{workspace.relative_to(repository.project.top).as_posix()}/".removeprefix("./")
        snapshot = _with_originals(repository, take_snapshot(repository), folders, prefix)
        self._add(ev.TrunkMade(snapshot))
        notes, found = [], []
        for folder in (folder for folder in folders if folder.name in self._writers):
            changes, note = _read_copy(
                repository, snapshot, folder, self._writers[folder.name], prefix
            )
            found.append(changes)
            notes += [note] if note else []
        for changes in sorted(found, key=lambda c: self._state.agents[c.member].number):
            self._record(repository, changes, prefix)
        return notes

    def _record(self, repository: Repository, changes: _Changes, prefix: str) -> None:
        state, member = self._state, changes.member
        agent, swarm, task = state.agents[member], state.swarm, state.teams.latest.get(member)
        about = WorkItem(f"copy of {member}", agent.label)
        unfinished = set() if agent.status == "done" else set(changes.files)
        going_on = about
        if task:
            about = going_on = WorkItem(task.id, task.description)
        elif swarm and member in swarm.plan.members:
            title, held = one_line(swarm.plan.goal), swarm.claims.held_by(member)
            going_on = WorkItem(
                f"{swarm.name}/{member}/{swarm.good_turns[member] + 1}", title, swarm.name
            )
            if held:
                going_on = WorkItem(swarm.item_id(held[0]), title, swarm.name, held[0])
            if swarm.plan.has_claims and swarm.finished[member]:
                edited = self._edited_since_result.get(member, ())
                unfinished = {prefix + path for path in edited}
            elif not swarm.plan.has_claims and agent.ending == "done":
                unfinished = set()
            else:
                unfinished = set(changes.files)
        for item, is_finished in ((about, True), (going_on, False)):
            files = {p: v for p, v in changes.files.items() if (p not in unfinished) == is_finished}
            if files:
                attempt = self._attempt(repository, item, changes, files)
                self._judge(repository, attempt, is_finished=is_finished)

    def _attempt(
        self,
        repository: Repository,
        about: WorkItem,
        changes: _Changes,
        files: dict[str, Version | None],
    ) -> Attempt:
        member, base, work = changes.member, changes.base, self._state.work
        name = work.next_attempt
        commit = repository.commit(repository.tree_with(files, base), base, f"{name} of {member}")
        self._add(ev.ItemAdded(about))
        self._add(ev.AttemptStarted(name, about.id, member, self._state.agents[member].model))
        self._add(ev.AttemptSaved(name, base, commit, changed_paths(repository, base, commit)))
        return work.attempts[name]

    def _judge(self, repository: Repository, attempt: Attempt, *, is_finished: bool) -> None:
        ended = ev.AttemptEnded(attempt.id, attempt.member, attempt.key, "stopped")
        if is_finished:
            candidate = stack(repository, attempt, self._state.work.tip)
            verdict: Verdict = "conflict" if candidate.conflicts else "landed"
            ended = replace(
                ended, verdict=verdict, reason=candidate.problem, conflicts=candidate.conflicts
            )
            if verdict == "landed":
                ended = replace(ended, commit=candidate.commit, paths=candidate.paths)
        self._add(ended)


def _completed(events: list[ev.Event]) -> Iterator[ev.Event]:
    """Format 1 knew a fault of the model only by its being the orchestrator's too."""
    endings = [e for e in events if isinstance(e, ev.TurnEnded) and e.agent == ORCHESTRATOR]
    shared = endings[-1].problem if endings else ""
    for event in events:
        is_shared = isinstance(event, ev.TurnEnded) and shared and event.problem == shared
        yield replace(event, is_fatal=True) if is_shared else event


def _copy_objects(source: Path, target: Path) -> None:
    """A pack's index comes after the pack, and each file appears whole or not at all."""
    for path in sorted(source.glob("*/*"), reverse=True):
        place = target / path.relative_to(source)
        if path.parent.name != "info" and path.is_file() and not path.is_symlink():
            unfinished = make_private_folder(place.parent) / "unfinished"
            shutil.copyfile(path, unfinished)
            unfinished.replace(place)


def _with_originals(
    repository: Repository, snapshot: Snapshot, folders: list[Path], prefix: str
) -> Snapshot:
    """With the ignored files that members edited as they were then, so that an apply can merge."""
    originals: dict[str, Version | None] = {}
    for folder in (folder / "originals" for folder in folders if (folder / "originals").is_dir()):
        with repository.scratch() as scratch:
            names = [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]
            tree = repository.index(folder, scratch.file).record(names)
        originals |= {prefix + path: version for path, version in repository.versions(tree).items()}
    return replace(snapshot, generated=repository.tree_with(originals, snapshot.generated))


def _read_copy(
    repository: Repository, snapshot: Snapshot, folder: Path, member: str, prefix: str
) -> tuple[_Changes, str]:
    """An old copy holds the workspace alone, which `prefix` puts in its place in the project."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    if not (repository.has(manifest["commit"]) and manifest["commit"].isalnum()):
        raise SwarmError(f"{folder} is damaged: the files that it started from are gone.")

    def within_workspace(tree: str | None) -> dict[str, Version | None]:
        versions = repository.versions(tree).items()
        return {path.removeprefix(prefix): v for path, v in versions if path.startswith(prefix)}

    generated = repository.tree_with(within_workspace(snapshot.generated))
    as_it_was = replace(snapshot, generated=generated, dependencies=tuple(manifest["dependencies"]))
    copy = CopyFolder(repository, folder)
    copy.adopt(member, as_it_was, manifest["commit"], folder / "git/index")
    changes = repository.changes(manifest["commit"], copy.save() or manifest["commit"])
    started_from: dict[str, Version | None] = dict.fromkeys(within_workspace(snapshot.tree))
    started_from |= repository.versions(manifest["commit"])
    base_tree = repository.tree_with(
        {prefix + p: v for p, v in started_from.items()}, snapshot.tree
    )
    base = repository.commit(base_tree, snapshot.head, f"The files that {member} started from")
    return _Changes(member, base, {prefix + c.path: c.after for c in changes}), copy.shelve()
