"""Saving the view as a picture, its curves as a figure, or its table as a file."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from rltui.export.destination import writing
from rltui.export.latex import latex_text
from rltui.export.tables import csv_text, markdown_text
from rltui.storage import absolute
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.dialogs.prompt import name_prompt
from rltui.tui.flows.base_screen import BaseScreen
from rltui.tui.state.session import Session
from rltui.views.figure.content import Plot
from rltui.views.figure.files import check_figure_file, require_matplotlib, save_figure

Table = Callable[[], tuple[Sequence[str], Sequence[Sequence[object]]]]
"""Returns a header and its rows."""

_PICTURE = Choice("svg", "SVG", "a picture of this view")
_FIGURE = Choice("png", "Figure", "Compare's curves, for a paper or a chat")
_TABLES = [
    Choice("csv", "CSV", "the table, with every row"),
    Choice("md", "Markdown", "the table, for a report"),
    Choice("tex", "LaTeX", "the table, for a paper"),
]
_WRITERS: dict[str, Callable[..., str]] = {"csv": csv_text, "md": markdown_text, "tex": latex_text}


async def save_view(
    screen: BaseScreen, session: Session, stem: str, table: Table, figure: Callable[[], Callable[[], Plot]]
) -> None:
    """Ask for a format and a file name, and write the file. `figure` returns the work for a thread."""
    choices = [
        _PICTURE,
        *(_TABLES if table()[1] else []),
        *([_FIGURE] if session.snapshot.metric_names else []),
    ]
    if not (ending := await screen.ask(Chooser("Save as", choices))):
        return
    if ending == "png":
        require_matplotlib()
    title = "Save to (.png, .pdf or .svg)" if ending == "png" else "Save to"
    if not (name := await screen.ask(name_prompt(title, re.sub(r"[^\w.-]+", "_", f"{stem}.{ending}")))):
        return
    if ending == "png":
        await _save_figure(screen, session, name, figure)
        return
    if ending == "svg":
        prompt_is_gone = asyncio.Event()
        screen.call_after_refresh(prompt_is_gone.set)
        await prompt_is_gone.wait()
        content = screen.app.export_screenshot(title="rltui")
    else:
        content = _WRITERS[ending](*table())

    def write() -> str:
        with writing(name) as temporary:
            temporary.write_bytes(content.encode(errors="replace"))
        return absolute(name)

    await screen.write(write, "Saved")


async def _save_figure(
    screen: BaseScreen, session: Session, name: str, figure: Callable[[], Callable[[], Plot]]
) -> None:
    target = check_figure_file(name)
    await screen.before_next_key(session.wait_for_load(), "Waiting until every result is read.")
    make, settings = figure(), session.settings

    def write() -> str:
        styled = replace(make(), smoothing=settings.smoothing, log_y=settings.log_scale)
        return "\n".join([target, *save_figure(styled, target)])

    await screen.write(write, "Saved")
