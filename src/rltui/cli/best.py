"""`rltui best`."""

from __future__ import annotations

import click

from rltui.analysis.ranking import RankedCheckpoint
from rltui.cli import output
from rltui.cli.options import asking, json_option
from rltui.model.errors import NothingQualifies
from rltui.query.answers import checkpoint_fields, ranking_fields
from rltui.query.best import pick_best
from rltui.query.question import Question
from rltui.sources.base import Detail

FORMATS = ("path", "shell", "python")


@click.command("best")
@asking(checkpoints=True)
@click.option("--latest", is_flag=True, help="The best trial's newest checkpoint instead, scored or not.")
@click.option("--strict", is_flag=True, help="Exit 1 on a warning, and export nothing.")
@click.option("--link", metavar="FILE", type=click.Path(), help="Point this symlink at the checkpoint.")
@click.option("--copy", metavar="DIR", type=click.Path(), help="Copy or download the checkpoint here.")
@click.option("--format", "form", type=click.Choice(FORMATS), default="path", help="What to print. [path]")
@json_option
def command(
    question: Question,
    latest: bool,
    strict: bool,
    link: str | None,
    copy: str | None,
    form: str,
    as_json: bool,
) -> None:
    """Print the path of the best checkpoint of all trials."""
    reader = output.open_reader(question)
    if form == "python":
        reader.read(Detail.STATE)
    pick = pick_best(reader, latest=latest)
    for line in (*pick.notes, pick.summary):
        output.note(line)
    if strict and pick.warnings:
        output.warn(pick.warnings)
        raise NothingQualifies("--strict refuses a pick with warnings.")
    deliver(pick.entry, link, copy)
    if as_json:
        output.print_json({**ranking_fields(pick.ranking), **checkpoint_fields(pick.entry)}, pick.warnings)
    else:
        output.warn(pick.warnings)
        print_as(pick.entry, form)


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
