"""`--link`, `--copy` and `--format`: export the checkpoint that `best` or `eval` chose."""

from typing import Any

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.cli import output

FORMATS = ("path", "shell", "python", "continue")


def check_places(link: str | None, copy: str | None) -> None:
    """Refuse a link or a copy that would harm an experiment, before either is made."""
    for place in filter(None, (link, copy)):
        from rltui.export.destination import check_destination

        check_destination(place, follow_link=False)


def deliver(entry: RankedCheckpoint, link: str | None, copy: str | None) -> None:
    """Make the copy and the link that were asked for."""
    if link is None and copy is None:
        return
    from rltui.export import place

    if copy is not None:
        output.note(f"Copied to {place.copy(entry.path, copy)}")
    if link is not None:
        output.note(f"Linked as {place.link(entry.path, link)}")


def print_as(entry: RankedCheckpoint, form: str, **settings: Any) -> None:
    """Print the checkpoint in one of `FORMATS`. A snippet plays as an evaluation's `settings` say."""
    if form == "path":
        output.print_path(entry.path)
        return
    if form == "shell":
        from rltui.export import snippets

        output.print_path(snippets.shell(entry.path))
    elif form == "continue":
        from rltui.evaluation.continuation import continuation

        script, warnings = continuation(entry.trial, entry.checkpoint, **settings)
        output.warn(warnings)
        output.print_data(script)
    else:
        from rltui.evaluation.snippet import python_snippet

        output.print_data(python_snippet(entry.trial, entry.checkpoint, **settings))
