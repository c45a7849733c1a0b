"""Somebody at the app, who sees only what is on the screen."""

import asyncio

from textual import events


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.prompt = pilot.app.main.prompt
        self._drawn = asyncio.Event()
        self.app.post_display_hook = self._drawn.set

    @property
    def view(self):
        return self.app.conductor.controls.view

    @property
    def session(self):
        return self.view.session

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    async def until(self, condition):
        try:
            async with asyncio.timeout(20):
                await self.app.is_ready.wait()
                while not condition():
                    self._drawn.clear()
                    await self._drawn.wait()
        except TimeoutError:
            raise AssertionError(f"waited in vain on this screen:\n{self.screen}") from None

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.screen)

    async def presses(self, *keys):
        await self.pilot.press(*keys)

    async def pastes(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def enters(self, line):
        await self.app.is_ready.wait()
        await self.pastes(line)
        await self.presses("enter")

    def place_of(self, text):
        """Its last place on the screen."""
        return [(line.rindex(text), y) for y, line in enumerate(self.lines) if text in line][-1]

    async def clicks(self, text):
        await self.sees(text)
        await self.pilot.pause()
        await self.pilot.click(offset=self.place_of(text))

    async def waits_for_rest(self):
        await self.until(lambda: not self.session.is_busy and "stop all" not in self.lines[-1])
