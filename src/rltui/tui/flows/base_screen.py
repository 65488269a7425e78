"""What every screen offers to flows (dialogs, threads and waits), and the keys that work everywhere."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from textual import on
from textual.screen import Screen

from rltui.analysis.ranking.key_metrics import is_rl
from rltui.tui.actions import MOVES, bindings, distance, key_for, keys_of, offered
from rltui.tui.dialogs.base import Dialog
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.flows.key_router import KeyRouter, LongWait
from rltui.tui.flows.messages import OrderedMessage, RunFlow
from rltui.tui.state.session import Session
from rltui.tui.themes import palette_of
from rltui.tui.widgets.background import Writes
from rltui.tui.widgets.errors import Guarded, showing_errors
from rltui.tui.widgets.lines import Lines
from rltui.tui.widgets.table import RowTable
from rltui.userdata.config import UserConfig
from rltui.userdata.settings import SettingsFile

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
AnyScreen = TypeVar("AnyScreen", bound="BaseScreen")

_SHORT_WAIT = 0.3  # A wait of up to this many seconds is not announced, and no key interrupts it.


class BaseScreen(Screen[None], Guarded, inherit_bindings=False):
    AUTO_FOCUS = ""
    BINDINGS = (
        bindings("theme help palette quit")
        + bindings(" ".join(MOVES), through="move")
        + bindings("columns_left columns_right", through="sideways")
    )

    table: RowTable[Any]

    def __init__(self, router: KeyRouter, writes: Writes) -> None:
        super().__init__()
        self.router = router
        self.writes = writes

    @property
    def config(self) -> UserConfig:
        return cast("UserConfig", cast("Any", self.app).config)

    @property
    def offered_actions(self) -> dict[str, str]:
        """The help of the actions that suit the run on this screen, or of all if it shows no run."""
        session: Session | None = getattr(self, "session", None)
        return offered(can_score=session.can_score, is_rl=is_rl(session.snapshot)) if session else offered()

    def start_flow(
        self: AnyScreen,
        flow: Callable[Concatenate[AnyScreen, Arguments], Awaitable[object]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Run `flow(self, ...)` in a worker. Later keys wait until it ends, asks, or starts a thread."""

        async def run() -> None:
            try:
                with showing_errors(self.app, "handling a key"):
                    await flow(self, *args, **kwargs)
            finally:
                self.router.release()

        self.router.hold()
        self.run_worker(run(), "flow")

    async def ask(self, dialog: Dialog) -> str | None:
        """Show a dialog and return its answer, or None if it is cancelled."""
        await self.show(dialog)
        return await self.answer_of(dialog)

    async def show(self, dialog: Dialog) -> None:
        await self._close_dialog()  # a thread's result may arrive while another dialog is open
        await dialog.open_over(self)
        self.router.last_dialog = dialog

    async def answer_of(self, dialog: Dialog) -> str | None:
        with self.router.released():
            return await dialog.answer

    async def in_thread(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Call a function in a thread. Keys are handled as usual meanwhile."""
        with self.router.released():
            return await asyncio.to_thread(work, *args, **kwargs)

    async def write(self, write: Callable[[], str], title: str) -> None:
        """Like `in_thread`, for a function that writes something. Show the path that it returns."""
        with self.router.released():
            self.notify(await self.writes.run(write), title=title)

    async def before_next_key(
        self, work: Coroutine[Any, Any, Result], notice: str, *, typing_cancels: bool = True
    ) -> Result:
        """Await work that later keys depend on. If it is slow, show `notice`, and let Esc cancel the flow."""
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([task], timeout=_SHORT_WAIT)
            if not task.done():
                self.notify(f"{notice} Esc cancels.")
                with self.router.setting_aside(LongWait(task.cancel, typing_cancels, [])):
                    await task
                await self._close_dialog()
                self.app.clear_notifications()
            return task.result()
        except asyncio.CancelledError:
            self.notify("The key that was waiting is cancelled.")
            raise
        except Exception:
            self.router.drop_typed_ahead()  # an Enter after a failed b must not pick something else
            raise

    async def _close_dialog(self) -> None:
        if self.router.dialog is not None:
            await self.router.dialog.close()

    @on(OrderedMessage)
    def _acknowledge(self, message: OrderedMessage) -> None:
        message.received.set()

    def on_run_flow(self, message: RunFlow) -> None:
        self.start_flow(message.flow)

    def before_key(self) -> None:
        """Called before each key that no dialog takes."""

    def redraw(self) -> None:
        raise NotImplementedError

    def action_move(self, move: str) -> None:
        """Scroll the focused text, or else move the table's cursor."""
        pane = self.focused if isinstance(self.focused, Lines) else self.table
        pane.move(distance(move, pane.page))

    async def action_sideways(self, action: str) -> None:
        """Scroll the table's columns, even while another pane has the focus."""
        await self.table.run_action(action)

    def action_theme(self) -> None:
        self.app.theme = "light" if self.app.theme == "dark" else "dark"
        self.redraw()
        SettingsFile([]).save({"theme": self.app.theme, "theme_stamp": self.config.theme_stamp})

    def action_help(self) -> None:
        from rltui.tui.dialogs.help import HelpDialog

        self.app.clear_notifications()
        self.start_flow(BaseScreen.ask, HelpDialog(self.offered_actions, self.config, palette_of(self.app)))

    def action_palette(self) -> None:
        self.start_flow(_run_action_by_name)

    def action_quit(self) -> None:
        self.app.exit()


async def _run_action_by_name(screen: BaseScreen) -> None:
    active = {found.binding.id: found for found in screen.active_bindings.values()}
    helps = screen.offered_actions
    ids = (id for id in helps if id in active and id != "palette")
    choices = [Choice(id, helps[id], key_for(id) if keys_of(id) else "") for id in ids]
    if chosen := await screen.ask(Chooser("Actions", choices)):
        await screen.app.run_action(active[chosen].binding.action, active[chosen].node)
