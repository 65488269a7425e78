"""What the full screens share: running actions, asking in dialogs, and working in the background."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from textual.binding import BindingType
from textual.screen import Screen

from rltui.model.errors import Error
from rltui.model.text import printable_lines
from rltui.tui.actions import ACTIONS, bindings
from rltui.userdata.settings import SettingsFile

if TYPE_CHECKING:
    from rltui.tui.screens.asking import Asking

Outcome = TypeVar("Outcome")


class ActingScreen(Screen[None], inherit_bindings=False):
    """An `Error` from any action, answer or background work becomes a toast."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = bindings()

    asking: Asking | None = None
    """The open dialog, which gets every key."""

    def actors(self) -> Iterator[object]:
        """Who may have a `do_<action>` method, nearest first."""
        yield from (self.focused, self)

    def handler(self, action: str) -> Callable[[], object] | None:
        return next(filter(None, (getattr(actor, f"do_{action}", None) for actor in self.actors())), None)

    async def action_do(self, action: str) -> None:
        if handler := self.handler(action):
            await self.attempt(handler)

    async def attempt(self, work: Callable[..., object], *arguments: object) -> None:
        try:
            if inspect.isawaitable(outcome := work(*arguments)):
                await outcome
        except Error as error:
            self.complain(error)

    async def ask(
        self,
        dialog: Asking,
        then: Callable[[str], object],
        otherwise: Callable[[], object] | None = None,
    ) -> None:
        async def answered(answer: str | None) -> None:
            self.asking = None
            if answer is not None:
                await self.attempt(then, answer)
            elif otherwise is not None:
                await self.attempt(otherwise)

        if self.asking is not None:  # a result from the background may come while another question is open
            await self.asking.answer(None)
        dialog.answered, self.asking = answered, dialog
        await dialog.show_over(self)

    def in_background(
        self,
        work: Callable[[], Outcome],
        then: Callable[[Outcome], object],
        failed: Callable[[], object] | None = None,
    ) -> None:
        """`then` runs back on the interface's thread. The work never holds up quitting."""

        def run() -> None:
            try:
                outcome = work()
            except Exception as error:
                self.call_later(self.complain, error)
                if failed is not None:
                    self.call_later(self.attempt, failed)
            else:
                self.call_later(self.attempt, then, outcome)

        threading.Thread(target=run, daemon=True).start()

    def say(self, message: str, title: str = "", severity: Any = "information") -> None:
        self.app.clear_notifications()
        self.app.notify(printable_lines(message), title=title, severity=severity, markup=False, timeout=8)

    def complain(self, error: Exception) -> None:
        self.say(str(error) if isinstance(error, Error) else f"A fault in rltui: {error!r}", severity="error")

    def redraw(self) -> None:
        raise NotImplementedError

    def do_theme(self) -> None:
        self.app.theme = "light" if self.app.theme == "dark" else "dark"
        self.redraw()
        SettingsFile([]).save({"theme": self.app.theme})

    async def do_help(self) -> None:
        from rltui.tui.screens.dialog import help_dialog

        await self.ask(help_dialog(), lambda _: None)

    async def do_palette(self) -> None:
        from rltui.tui.screens.chooser import Choice, Chooser

        usable = [action for action in ACTIONS.values() if action.id != "palette" and self.handler(action.id)]
        await self.ask(Chooser("Actions", [Choice(a.id, a.help, a.shown) for a in usable]), self.action_do)

    def do_quit(self) -> None:
        self.app.exit()
