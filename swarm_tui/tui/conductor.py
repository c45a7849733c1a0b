"""Ties sessions to the screen: opening one, running typed lines in it, and closing it."""

import asyncio
import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from textual.app import SystemCommand

from swarm_tui.commands.completion import FileIndex, complete
from swarm_tui.commands.context import Context
from swarm_tui.commands.table import COMMANDS, run_line
from swarm_tui.errors import SwarmError
from swarm_tui.session.session import Session
from swarm_tui.settings import user_state
from swarm_tui.teams.clock import Clock
from swarm_tui.tui.actions import Action, Do, Run
from swarm_tui.tui.controls import Controls
from swarm_tui.tui.drawing.blocks import plain
from swarm_tui.tui.drawing.warm_up import warm_up
from swarm_tui.tui.feeds.welcome import example_commands, welcome
from swarm_tui.tui.keys import Keymap
from swarm_tui.tui.screen import MainScreen
from swarm_tui.tui.stage import Stage
from swarm_tui.tui.view import SessionView
from swarm_tui.workspace.listing import list_files

HISTORY_LINES = 200
FILE_INDEX_SECONDS = 20


class Conductor:
    def __init__(
        self, screen: MainScreen, workspace: Path, flags: Mapping[str, Any], clock: Clock | None
    ) -> None:
        self.controls: Controls | None = None
        self._screen = screen
        self._workspace = workspace
        self._flags = flags
        self._clock = clock
        self._is_open = asyncio.Event()
        self._files = FileIndex()
        self._indexed_at = 0.0
        self._history: list[str] = user_state.recall("history", workspace) or []

    async def open(self, resume: str | None) -> None:
        self._is_open.clear()
        try:
            await self._open(resume)
        finally:
            self._is_open.set()

    async def _open(self, resume: str | None) -> None:
        """If the new session cannot be opened, the old one stays, unless it is the same one."""
        if self.controls and self.controls.view.session.id == resume:
            await self.close()
        session = await Session.open(
            self._workspace, self._flags, resume=resume, can_ask=True, clock=self._clock
        )
        try:
            keymap = Keymap.checked(session.settings.keymap)
            await self._index_files()
        except BaseException:
            await session.close()
            raise
        farewell = (
            self.farewell() if self.controls and self.controls.view.session.id != resume else ""
        )
        await self.close()
        screen, stage = self._screen, Stage(session, keymap)
        # A long chat takes a while to lay out, and nothing changes the state until `take_up`.
        await asyncio.to_thread(stage.chat_feed.sync)
        view = SessionView(screen, stage, self.open)
        controls = self.controls = Controls(view, self._start, example_commands(self._files.paths))
        screen.header.session = session
        screen.prompt.completer = partial(self._complete, session)
        screen.prompt.past = [*reversed(controls.examples), *self._history]
        screen.app.set_keymap(keymap.overrides)
        view.set_theme(session.settings.theme)
        await screen.stage_area.remove_children()
        await screen.stage_area.mount(stage)
        self._greet(controls, is_new=resume is None)
        if farewell:
            view.say(farewell)
        session.subscribe(view.on_event)
        session.take_up()
        view.frames.now()
        screen.run_worker(self._get_ready(session), group="getting ready", exclusive=True)

    def _greet(self, controls: Controls, *, is_new: bool) -> None:
        view = controls.view
        session, chat = view.session, view.stage.chat_feed
        if is_new:
            model = session.state.orchestrator.model if session.has_model else None
            chat.greet(welcome(model, controls.examples, session.settings))
        if names := session.config.untrusted_names:
            text = f"This workspace is not trusted, so its config does not set {names}. /trust shows them."
            chat.add(plain(text, "warning", "! "), reveal=False)
        view.mention_set_aside()

    async def _get_ready(self, session: Session) -> None:
        """Load what the first reply needs while the user is still typing."""
        try:
            await session.load_model()
        except SwarmError as error:
            assert self.controls
            self.controls.view.complain(str(error))
            self.controls.view.frames.now()
        await asyncio.to_thread(warm_up)
        # All that is loaded stays, and a collection that walked it would make a key wait.
        gc.freeze()

    def offer_models(self) -> None:
        if (
            self.controls
            and not self.controls.view.session.has_model
            and not self._screen.prompt.text
        ):
            self.controls.run("/model")

    async def _index_files(self) -> None:
        self._indexed_at = monotonic()
        self._files = await asyncio.to_thread(lambda: FileIndex(list_files(self._workspace)))

    def _complete(self, session: Session, text: str) -> tuple[str, Sequence[tuple[str, str]]]:
        is_about_files = "@" in text or "--claim" in text
        if is_about_files and monotonic() - self._indexed_at > FILE_INDEX_SECONDS:
            self._indexed_at = monotonic()
            self._screen.run_worker(self._index_files())
        completion = complete(text, session, self._files)
        return completion.typed, [(found.text, found.remark) for found in completion.suggestions]

    def control(self, action: Action) -> None:
        assert self.controls
        view = self.controls.view
        if action is not Do.REDRAW:
            view.screen.message_line.error = ""
        halted_before = view.session.state.halted
        try:
            self.controls.perform(action)
        except SwarmError as error:
            view.complain(str(error))
        if view.session.state.halted is halted_before:
            view.frames.now()
        else:
            view.frames.request(0)  # A stop closes its connections before it is drawn.

    def _start(self, line: str, typed: str) -> None:
        assert self.controls
        if typed and self._history[-1:] != [typed]:
            self._screen.prompt.past.append(typed)
            self._history.append(self.controls.view.session.mask(typed))
        self._screen.run_worker(self._run(line, typed))

    async def _run(self, line: str, typed: str) -> None:
        # A line typed straight after /new is for the new session.
        while not self._is_open.is_set():
            await self._is_open.wait()
        assert self.controls
        view = self.controls.view
        try:
            await run_line(Context(view.session, view), line)
        except (SwarmError, OSError) as error:
            view.complain(str(error), typed)
        except Exception as error:  # A fault in one command must not end everybody's work.
            view.complain(view.session.describe_fault(error), typed)
        if self.controls:
            self.controls.view.frames.now()

    def farewell(self) -> str:
        """How to get back to what the open session leaves unfinished, if it leaves anything."""
        if self.controls is None:
            return ""
        session = self.controls.view.session
        state = session.state
        is_unfinished = (
            state.teams.unfinished
            or state.teams.jobs
            or state.owes_answer
            or (state.swarm and not state.swarm.ended)
        )
        left = (["unfinished work"] if is_unfinished else []) + (
            ["unapplied changes"] if state.work.outstanding() else []
        )
        return (
            f"A session has {' and '.join(left)}. To reopen it: swarm-tui --resume {session.id}"
            if left
            else ""
        )

    def palette(self) -> Iterator[SystemCommand]:
        for command in COMMANDS.values():
            name = f"/{command.name}"
            pick = (
                partial(self._screen.prompt.put_over_draft, f"{name} ")
                if command.needs_argument
                else partial(self.control, Run(name))
            )
            yield SystemCommand(name, command.summary, pick)

    async def close(self) -> None:
        if self.controls:
            view = self.controls.view
            view.session.unsubscribe(view.on_event)
            view.frames.cancel()
            await view.session.close()
            with suppress(SwarmError):
                kept = [line for line in self._history if len(line) < 10_000][-HISTORY_LINES:]
                user_state.remember("history", self._workspace, kept)
