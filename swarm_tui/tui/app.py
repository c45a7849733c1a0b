"""The app. It composes the screen and wires it to a session, and does nothing else."""

import asyncio
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, SystemCommand
from textual.screen import Screen

from swarm_tui.errors import SwarmError
from swarm_tui.tui.actions import Action, Do
from swarm_tui.tui.drawing.look import DARK, LOOKS
from swarm_tui.tui.driver import TerminalDriver
from swarm_tui.tui.screen import MainScreen

if TYPE_CHECKING:
    from swarm_tui.teams.clock import Clock
    from swarm_tui.tui.conductor import Conductor

STYLES = Path(__file__).parent.parent / "styles"


class SwarmApp(App[SwarmError | None]):
    TITLE = "swarm-tui"
    CSS_PATH: ClassVar = [STYLES / "main.tcss", STYLES / "chooser.tcss"]

    def __init__(
        self,
        workspace: Path,
        flags: Mapping[str, Any],
        resume: str | None = None,
        clock: "Clock | None" = None,
    ) -> None:
        super().__init__(driver_class=TerminalDriver)
        self.conductor: Conductor | None = None
        self.is_ready = asyncio.Event()
        self.main = MainScreen(self._control)
        self._opening = (workspace, flags, clock)
        self._resume = resume
        self._early: list[Action] = []
        for look in LOOKS.values():
            self.register_theme(look.theme)
        self.theme = DARK.theme.name

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_ready(self) -> None:
        self.run_worker(self._load())

    async def _load(self) -> None:
        module = await asyncio.to_thread(import_module, "swarm_tui.tui.conductor")
        conductor: Conductor = module.Conductor(self.main, *self._opening)
        self.conductor = conductor
        try:
            await conductor.open(self._resume)
        except SwarmError as error:
            return self.exit(error)
        self.is_ready.set()
        for action in self._early:
            conductor.control(action)
        if all(action is Do.REDRAW for action in self._early):
            conductor.offer_models()
        return None

    def _control(self, action: Action) -> None:
        if self.conductor and self.is_ready.is_set():
            self.conductor.control(action)
        else:
            self._early.append(action)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        return self.conductor.palette() if self.conductor else ()

    async def on_unmount(self) -> None:
        if self.conductor:
            await self.conductor.close()
