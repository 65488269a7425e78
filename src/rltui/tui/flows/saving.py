"""Saving the view as a picture, or its table as a file."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rltui.export.tables import csv_text, markdown_text
from rltui.model.errors import WriteError
from rltui.tui.screens.chooser import Choice, Chooser
from rltui.tui.screens.prompt import name_prompt

if TYPE_CHECKING:
    from rltui.tui.screens.main import MainScreen

_FORMS = [
    Choice("svg", "SVG", "a picture of this view"),
    Choice("csv", "CSV", "the table, with every row"),
    Choice("md", "Markdown", "the table, for a report"),
]


async def save(main: MainScreen) -> None:
    _, rows = main.tab.exportable()
    forms = _FORMS if rows else _FORMS[:1]
    await main.ask(Chooser("Save as", forms), partial(_name_it, main))


async def _name_it(main: MainScreen, form: str) -> None:
    experiments = main.session.snapshot.experiments
    stem = re.sub(r"[^\w.-]+", "_", f"{experiments[0].name if experiments else 'rltui'}-{main.tab_name}")
    prompt = name_prompt("File to write", f"{stem}.{form}", must_be_new=True)
    # The dialog must be off the screen before its picture is taken.
    await main.ask(prompt, lambda name: main.call_after_refresh(main.attempt, _write, main, form, name))


def _write(main: MainScreen, form: str, name: str) -> None:
    if form == "svg":
        content = main.app.export_screenshot(title="rltui")
    else:
        content = (csv_text if form == "csv" else markdown_text)(*main.tab.exportable())
    path = Path(name).expanduser().absolute()
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(content)
    except (OSError, ValueError) as error:
        raise WriteError(
            f"Cannot write {path}: {getattr(error, 'strerror', error)}.", "Choose another place."
        ) from None
    main.say(str(path), title="Saved")
