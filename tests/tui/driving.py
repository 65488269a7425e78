"""Drives the real app without a terminal."""

import asyncio
import time
from contextlib import asynccontextmanager

from rltui.query.question import Question
from rltui.tui.app import RltuiApp
from rltui.tui.screens.main import MainScreen
from rltui.tui.state.request import Request


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def main(self):
        return next(screen for screen in reversed(self.app.screen_stack) if isinstance(screen, MainScreen))

    @property
    def rows(self):
        return self.main.tab.table.items

    @property
    def ids(self):
        return [entry.trial.id for entry in self.rows]

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def toasts(self):
        return " ".join(f"{note.title} {note.message}" for note in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)

    async def enter(self, typed):
        await self.press(*typed, "enter")

    async def until(self, condition, seconds=15):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"It never came true:\n{self.text()}\n{self.toasts()}"
            await asyncio.sleep(0.02)
        return result

    async def sees(self, text, seconds=15):
        await self.until(lambda: text in self.text() or text in self.toasts(), seconds)

    async def loaded(self):
        await self.until(lambda: self.main.session.loading is None and self.main.painted)
        await self.until(lambda: self.main.session.findings is not None)

    async def refused(self):
        """Return whether the last key gave an error."""
        await self.pilot.pause()
        return any(note.severity != "information" for note in self.app._notifications)

    async def answer(self):
        return await self.until(lambda: self.app.return_value)


@asynccontextmanager
async def opened(*paths, size=(140, 40), picking=False, wait=True, **asked):
    app = RltuiApp(Request(Question(tuple(map(str, paths)), **asked), picking))
    async with app.run_test(size=size) as pilot:
        driver = Driver(app, pilot)
        if wait:
            await driver.loaded()
        yield driver
