"""The ways to take a checkpoint away. Those that use its files check first that it is unchanged on disk."""

from collections.abc import Sequence

from rich.text import Text

from rltui.analysis.ranking.key_metrics import is_rl, user_metrics
from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.snippet import python_snippet
from rltui.export import clipboard, place
from rltui.export.tables import strict_json
from rltui.model import Checkpoint, Error, Trial, text
from rltui.query.best import confirm
from rltui.tui.actions import key_for
from rltui.tui.dialogs.prompt import name_prompt
from rltui.tui.dialogs.text import TextDialog
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.flows.evaluation_settings import evaluation_settings
from rltui.tui.flows.picking import update_picks
from rltui.tui.state.session import Answer, Session
from rltui.tui.state.view import View
from rltui.tui.themes import palette_of
from rltui.tui.widgets.lines import wrap
from rltui.views.panels.trial import group_lines
from rltui.views.tables.checkpoints import checkpoint_groups

_MENU = {
    "enter": "Print the path and quit",
    "y": "Copy the path",
    "l": "Point a symlink at it",
    "c": "Copy the checkpoint to another folder",
    "p": "Copy a Python snippet that restores and plays it",
    "t": "Copy a script that trains on from it",
    "s": "Ship it: write a policy that runs without Ray",
    "C": "Copy the trial's config, as JSON",
}


async def export(screen: BaseScreen, session: Session, entry: RankedCheckpoint) -> None:
    """Print the path at once if stdout is captured. Otherwise offer the ways to export."""
    view = await _fresh_view(screen, session)
    entry = view.with_current_results(entry)
    warnings = view.warnings_for(entry)
    key = "enter" if session.picking else await screen.ask(_menu(screen, view, entry, warnings))
    if key == "enter":
        await _confirm(screen, session, entry)
        screen.app.exit(Answer(entry.path, tuple(warnings)))
    elif key == "y":
        await copy_path(screen, session, entry)
    elif key == "l":
        await _link(screen, session, entry)
    elif key == "c":
        await _copy_folder(screen, session, entry)
    elif key == "p":
        await _confirm(screen, session, entry)
        settings = evaluation_settings(session, 1)
        script = await screen.in_thread(python_snippet, entry.trial, entry.checkpoint, settings)
        await _copy_text(screen, "Python", script)
    elif key == "t":
        from rltui.evaluation.continuation import continuation

        await _confirm(screen, session, entry)
        settings = evaluation_settings(session, 1)
        found = await screen.in_thread(continuation, entry.trial, entry.checkpoint, settings)
        await _copy_text(screen, "Script to train on", found.script, found.warnings)
    elif key == "s":
        from rltui.tui.flows.shipping import ship_checkpoint

        await ship_checkpoint(screen, session, entry, warnings)
    elif key == "C":
        await copy_config(screen, entry.trial, entry.checkpoint)


async def copy_config(screen: BaseScreen, trial: Trial | None, checkpoint: Checkpoint | None = None) -> None:
    """Copy the trial's config as JSON. Under PBT, a checkpoint's may be an earlier one."""
    if trial is None:
        raise Error("No trial is under the cursor.", f"Press {key_for('trials')} and choose one.")
    if not (config := trial.config_at(checkpoint) if checkpoint else trial.config):
        raise Error(f"No config is recorded for {trial.id}.")
    await _copy_text(screen, f"Config of {text.printable(trial.id)}", strict_json(dict(config), indent=2))


async def copy_path(screen: BaseScreen, session: Session, entry: RankedCheckpoint) -> None:
    view = await _fresh_view(screen, session)
    await _confirm(screen, session, entry)
    method = clipboard.copy(entry.path, screen.app.copy_to_clipboard)
    screen.notify("\n".join([entry.path, *view.warnings_for(entry)]), title=f"Copied with {method}")


async def _fresh_view(screen: BaseScreen, session: Session) -> View:
    return await screen.before_next_key(update_picks(session, reread=True), "Reading the evaluation results.")


def _menu(screen: BaseScreen, view: View, entry: RankedCheckpoint, warnings: list[str]) -> TextDialog:
    palette, snapshot = palette_of(screen.app), view.table.snapshot
    groups = checkpoint_groups(
        entry, view.checkpoint_ranking, view.curve_ranking, warnings, user_metrics(snapshot)
    )
    menu = _MENU if is_rl(snapshot) else _MENU | {"p": "Copy a Python snippet that opens it"}
    if not is_rl(snapshot) or entry.trial.experiment.producer == "di-engine":
        menu = {key: label for key, label in menu.items() if key != "s"}
    lines = [
        Text.assemble((f"{'⏎' if key == 'enter' else key:>2}  ", f"bold {palette.accent}"), label)
        for key, label in menu.items()
    ]
    title, keys = f"Export {view.checkpoint_name(entry)}", list(menu)
    return TextDialog(title, lambda width, _: [*lines, Text(), *group_lines(groups, palette, width)], keys)


async def _link(screen: BaseScreen, session: Session, entry: RankedCheckpoint) -> None:
    if name := await screen.ask(name_prompt("Symlink to make or move", "best", must_be_new=False)):
        await _confirm(screen, session, entry)
        await screen.write(lambda: place.link(entry.path, name), "Linked as")


async def _copy_folder(screen: BaseScreen, session: Session, entry: RankedCheckpoint) -> None:
    suggested = text.printable(f"{entry.trial.id}-{entry.checkpoint.name}")
    if name := await screen.ask(name_prompt("Copy to", suggested)):
        screen.notify("Quitting now would cancel the copy.", title="Copying…")
        await _confirm(screen, session, entry)
        await screen.write(lambda: place.copy(entry.path, name, screen.writes.cancel), "Copied to")


async def _copy_text(screen: BaseScreen, what: str, content: str, warnings: Sequence[str] = ()) -> None:
    """Copy text and show it too, since a terminal never says whether it accepted the copy."""
    title = f"{what}, copied with {clipboard.copy(content, screen.app.copy_to_clipboard)}"
    shown = text.printable_lines(content.rstrip())

    def lines(width: int, _height: int) -> list[Text]:
        style = palette_of(screen.app).warning
        above = [line for warning in warnings for line in (*wrap(screen, warning, width, style), Text())]
        return [*above, *wrap(screen, shown, width)]

    await screen.ask(TextDialog(title, lines, classes="wide"))


async def _confirm(screen: BaseScreen, session: Session, entry: RankedCheckpoint) -> None:
    await screen.in_thread(confirm, entry, session.question.staging)
