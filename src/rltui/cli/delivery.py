"""`--link`, `--copy` and `--format`: handing over the checkpoint that `best` or `eval` chose."""

from __future__ import annotations

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.cli import output

FORMATS = ("path", "shell", "python")


def deliver(entry: RankedCheckpoint, link: str | None, copy: str | None) -> None:
    """Make the copy and the link that were asked for."""
    if link is None and copy is None:
        return
    from rltui.export import place

    if copy is not None:
        output.note(f"Copied to {place.copy(entry.path, copy)}")
    if link is not None:
        output.note(f"Linked as {place.link(entry.path, link)}")


def print_as(entry: RankedCheckpoint, form: str) -> None:
    if form == "path":
        output.print_path(entry.path)
        return
    from rltui.export import snippets

    text = snippets.shell(entry.path) if form == "shell" else snippets.python(entry.trial, entry.checkpoint)
    print(text.rstrip("\n"))
