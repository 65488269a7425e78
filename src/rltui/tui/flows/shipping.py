"""Shipping a checkpoint. If a setting could fix a failure, the flow asks for it and tries again."""

import re
from collections.abc import Sequence

from rich.text import Text

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.failure import Cancelled, PlayFailure
from rltui.evaluation.shipping.readme import check_sentence, score_sentence
from rltui.evaluation.shipping.shipment import SHIP_NOTICE, Shipment, check_new_folder, ship
from rltui.model import Error, WriteError, text
from rltui.query.best import confirm
from rltui.tui.dialogs.evaluation import ProgressDialog
from rltui.tui.dialogs.prompt import name_prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.evaluation_settings import FIXED_BY, ask_for_fix, evaluation_settings
from rltui.tui.flows.evaluator import evaluator_of
from rltui.tui.state.session import Session
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import wrap

_REDRAW = 0.2


class ShipDialog(ProgressDialog):
    def __init__(self, title: str) -> None:
        super().__init__(title, "wide")
        self.activity = "Starting"  # The shipping thread sets this.
        self.outcome: Shipment | Error | None = None

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_REDRAW, lambda: self.redraw(escape="cancel"))

    def finish(self, outcome: Shipment | Error) -> None:
        self.outcome = outcome
        self._ticker.stop()
        self.redraw()

    def lines(self, width: int, height: int) -> list[Text]:
        palette, outcome = palette_of(self.app), self.outcome
        if outcome is None:
            sentences = [(f"{self.activity}…", ""), (SHIP_NOTICE, palette.muted)]
        elif isinstance(outcome, Error):
            sentences = [(f"Nothing was written. {outcome.cause}", palette.bad), (outcome.advice, "")]
        else:
            sentences = [
                (f"Wrote {outcome.folder}", palette.good),
                (f"{score_sentence(outcome.fields)} {check_sentence(outcome.fields)}", ""),
                *((warning, palette.warning) for warning in outcome.fields["warnings"]),
                *((note, palette.muted) for note in [*outcome.notes, "Its README.md shows how to use it."]),
            ]
        parts = (wrap(self, text.printable(words), width, style) for words, style in sentences if words)
        return [line for part in parts for line in (Text(), *part)][1:]


async def ship_checkpoint(
    screen: BaseScreen, session: Session, entry: RankedCheckpoint, warnings: Sequence[str]
) -> None:
    """Ask for a folder, and ship the checkpoint behind a dialog that then shows the outcome."""
    # The name must be one that Python can import.
    suggested = re.sub(r"\W", "_", f"policy_{entry.trial.id}_{entry.checkpoint.name}")
    if not (name := await screen.ask(name_prompt("Ship to the new folder", suggested))):
        return
    check_new_folder(name)
    while True:
        await screen.in_thread(confirm, entry, session.question.staging)
        dialog = ShipDialog(f"Shipping {session.view.checkpoint_name(entry)}")
        await screen.show(dialog)
        try:
            outcome = await _ship(screen, session, entry, name, warnings, dialog)
        except Exception:
            await dialog.close()
            raise
        if not dialog.is_open:
            screen.notify(outcome.folder if isinstance(outcome, Shipment) else "Nothing was shipped.")
            return
        if not (isinstance(outcome, PlayFailure) and outcome.kind in FIXED_BY):
            dialog.finish(outcome)
            await screen.answer_of(dialog)
            return
        if not await ask_for_fix(screen, session, outcome):
            return


async def _ship(
    screen: BaseScreen,
    session: Session,
    entry: RankedCheckpoint,
    folder: str,
    warnings: Sequence[str],
    dialog: ShipDialog,
) -> Shipment | Error:
    settings, evaluator = evaluation_settings(session, for_rllib=True), evaluator_of(session)

    def report(activity: str) -> None:
        dialog.activity = activity

    def write() -> str:
        try:
            shipment = ship(
                evaluator,
                entry,
                folder,
                settings,
                warnings=warnings,
                on_activity=report,
                cancel=dialog.cancel,
            )
        except Cancelled:
            raise WriteError(f"Shipping was cancelled, so {folder} was not written.") from None
        shipped.append(shipment)
        return shipment.folder

    shipped: list[Shipment] = []
    try:
        with screen.router.released():
            await screen.writes.run(write)  # Quitting waits for a write to clean up.
    except Error as error:
        return error
    return shipped[0]
