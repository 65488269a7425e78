"""Saving the view as a picture, or its table as a file."""

import asyncio
import re
from collections.abc import Callable, Sequence

from rltui.export.destination import writing
from rltui.export.tables import csv_text, markdown_text
from rltui.storage import absolute
from rltui.tui.dialogs.chooser import Choice, Chooser
from rltui.tui.dialogs.prompt import name_prompt
from rltui.tui.flows.base_screen import BaseScreen

_FORMATS = [
    Choice("svg", "SVG", "a picture of this view"),
    Choice("csv", "CSV", "the table, with every row"),
    Choice("md", "Markdown", "the table, for a report"),
]


async def save_view(
    screen: BaseScreen, stem: str, table: Callable[[], tuple[Sequence[str], Sequence[Sequence[object]]]]
) -> None:
    """Ask for a format and a file name, and write the file. `table` returns a header and its rows."""
    _, rows = table()
    if not (ending := await screen.ask(Chooser("Save as", _FORMATS if rows else _FORMATS[:1]))):
        return
    suggested = re.sub(r"[^\w.-]+", "_", f"{stem}.{ending}")
    if not (name := await screen.ask(name_prompt("Save to", suggested))):
        return
    if ending == "svg":
        prompt_is_gone = asyncio.Event()
        screen.call_after_refresh(prompt_is_gone.set)
        await prompt_is_gone.wait()
        content = screen.app.export_screenshot(title="rltui")
    else:
        content = (csv_text if ending == "csv" else markdown_text)(*table())

    def write() -> str:
        with writing(name) as temporary:
            temporary.write_bytes(content.encode(errors="replace"))
        return absolute(name)

    await screen.write(write, "Saved")
