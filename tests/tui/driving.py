"""Drives the real app without a terminal."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.strip import Strip

from rltui.query.question import Question
from rltui.tui.app import RltuiApp
from rltui.tui.screens.main import MainScreen
from rltui.tui.state.session import Request
from rltui.userdata.debug_log import log_path

PATIENCE = 8


class Driver:
    def __init__(self, app):
        self.app, self.pilot, self._toasts = app, None, []
        notify, clear = app.notify, app.clear_notifications

        def record(message, **options):
            notify(message, **options)
            self._toasts.append({"message": message, "title": "", "severity": "information", **options})

        app.notify, app.clear_notifications = record, lambda: (clear(), self._toasts.clear())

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
        """Return the screen as plain text, without scrollbars."""
        screen, (width, height) = self.app.screen, self.app.size
        lines = [Strip.blank(width)] * height
        shown = [(screen.find_widget(one), one) for one in screen.query("*") if one.region.area]
        for place, widget in sorted(shown, key=lambda pair: pair[0].order):
            area = place.visible_region
            for y, part in enumerate(widget.render_lines(area.translate(-place.region.offset)), area.y):
                lines[y] = Strip.join([lines[y].crop(0, area.x), part, lines[y].crop(area.right, width)])
        return "\n".join(line.text.rstrip() for line in lines)

    def toasts(self):
        return " ".join("{title} {message}".format(**toast) for toast in self._toasts)

    def send(self, *keys):
        """Send keys in one burst, without waiting for their effect."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.until(lambda: self.app.router.is_idle or self.app.return_code is not None)

    async def enter(self, typed):
        self.send(*typed)
        await self.press("enter")

    async def until(self, condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"It never came true:\n{self.text()}\n{self.toasts()}"
            await asyncio.sleep(0.02)
        return result

    async def sees(self, text, seconds=PATIENCE):
        await self.until(lambda: text in self.toasts() or text in self.text(), seconds)

    async def loaded(self):
        await self.until(lambda: self.main.session.loading is None and self.main.session.charts_ready)

    async def refused(self):
        """Return whether the last key gave an error."""
        await self.until(lambda: "Esc cancels" not in self.toasts() and self.app.router.is_idle)
        return any(toast["severity"] != "information" for toast in self._toasts)

    async def answer(self):
        return await self.until(lambda: self.app.return_value)


@asynccontextmanager
async def opened(*paths, size=(140, 40), picking=False, wait=True, faults=False, **asked):
    """Run the app. It survives its own exceptions, so one that it logs fails the test, unless `faults`."""
    driver = Driver(RltuiApp(Request(Question(tuple(map(str, paths)), **asked), picking)))
    async with driver.app.run_test(size=size) as driver.pilot:
        if wait:
            await driver.loaded()
        yield driver
    assert faults or not log_path().exists(), log_path().read_text()
