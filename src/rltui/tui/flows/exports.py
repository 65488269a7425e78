"""Taking a checkpoint away. Each way checks the disk once more first."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.export import clipboard, place, snippets
from rltui.export.tables import strict_json
from rltui.model import text
from rltui.query.best import confirm
from rltui.tui.screens.dialog import Dialog
from rltui.tui.screens.prompt import name_prompt
from rltui.tui.state.request import Answer
from rltui.tui.themes import palette_of
from rltui.views.panels.trial import group_lines
from rltui.views.tables.checkpoints import checkpoint_groups

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen

_MENU = {
    "enter": "Print the path and quit",
    "y": "Copy the path",
    "l": "Point a symlink at it",
    "c": "Copy the checkpoint to another folder",
    "p": "Copy a Python snippet that restores it",
    "C": "Copy the trial's config, as JSON",
}


async def choose(main: MainScreen, entry: RankedCheckpoint) -> None:
    """Print the path at once if stdout is captured; otherwise offer the ways to export."""
    if main.picking:
        _print(main, entry)
        return
    view, palette = main.session.view, palette_of(main.app)
    groups = checkpoint_groups(entry, view.checkpoint_ranking, view.curve_ranking, view.warnings_for(entry))

    def layout(width: int, _height: int) -> list[Text]:
        menu = [
            Text.assemble((f"{'⏎' if key == 'enter' else key:>2}  ", f"bold {palette.accent}"), label)
            for key, label in _MENU.items()
        ]
        return [*menu, Text(), *group_lines(groups, palette, width)]

    ways: dict[str, Callable[[MainScreen, RankedCheckpoint], object]] = {
        "enter": _print,
        "y": copy_path,
        "l": _link,
        "c": _copy_folder,
        "p": _snippet,
        "C": _config,
    }
    title = f"Export {view.name(entry.trial)} · {text.printable(entry.checkpoint.name)}"
    await main.ask(Dialog(title, layout, dict.fromkeys(_MENU, "")), lambda key: ways[key](main, entry))


def copy_path(main: MainScreen, entry: RankedCheckpoint) -> None:
    def copied(_: None) -> None:
        main.say(entry.path, title=f"Copied with {_to_clipboard(main, entry.path)}")

    main.in_background(partial(_confirm, main, entry), copied)


def _print(main: MainScreen, entry: RankedCheckpoint) -> None:
    answer = Answer(entry.path, tuple(main.session.view.warnings_for(entry)))
    main.in_background(partial(_confirm, main, entry), lambda _: main.app.exit(answer))


async def _link(main: MainScreen, entry: RankedCheckpoint) -> None:
    prompt = name_prompt("Symlink to make or move", "best", must_be_new=False)
    await main.ask(prompt, partial(_place, main, entry, place.link, "Linked as"))


async def _copy_folder(main: MainScreen, entry: RankedCheckpoint) -> None:
    name = text.printable(f"{entry.trial.id}-{entry.checkpoint.name}")
    prompt = name_prompt("Copy to", name, must_be_new=True)
    await main.ask(prompt, partial(_place, main, entry, place.copy, "Copied to"))


def _place(
    main: MainScreen, entry: RankedCheckpoint, put: Callable[[str, str], str], done: str, where: str
) -> None:
    def work() -> str:
        _confirm(main, entry)
        return put(entry.path, where)

    main.in_background(work, lambda path: main.say(path, title=done))


def _snippet(main: MainScreen, entry: RankedCheckpoint) -> None:
    def work() -> str:
        _confirm(main, entry)
        return snippets.python(entry.trial, entry.checkpoint)

    main.in_background(work, partial(_show_copied, main, "Python"))


async def _config(main: MainScreen, entry: RankedCheckpoint) -> None:
    await _show_copied(main, "Config", strict_json(dict(entry.trial.config_at(entry.checkpoint)), indent=2))


async def _show_copied(main: MainScreen, what: str, content: str) -> None:
    """A terminal never says whether it honoured the copy, so the text is shown as well."""
    title = f"{what}, copied with {_to_clipboard(main, content)}"
    shown = text.printable_lines(content.rstrip())
    dialog: Dialog = Dialog(title, lambda width, _: dialog.prose(shown, width), classes="wide")
    await main.ask(dialog, lambda _: None)


def _confirm(main: MainScreen, entry: RankedCheckpoint) -> None:
    confirm(entry, main.session.question.staging)


def _to_clipboard(main: MainScreen, content: str) -> str:
    # Textual sends OSC 52 itself, so only the wish for it is passed on.
    return clipboard.copy(content, lambda _sequence: main.app.copy_to_clipboard(content))
