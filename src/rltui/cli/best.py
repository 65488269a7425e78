"""`rltui best`."""

import click

from rltui.cli import output
from rltui.cli.delivery import FORMATS, check_places, deliver, print_as
from rltui.cli.options import json_option, question_options
from rltui.model import NothingQualifies
from rltui.query.answers import checkpoint_fields, ranking_fields
from rltui.query.best import pick_best
from rltui.query.question import Question
from rltui.query.reader import detail_to_pick
from rltui.sources.base import Detail


@click.command("best")
@question_options(checkpoints=True)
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
    check_places(link, copy)
    reader = output.open_reader(question, Detail.NONE if latest else detail_to_pick(question))
    if strict:
        reader.read(Detail.ALL)  # damage in any row is a warning
    elif form == "python":
        reader.read(Detail.STATE)
    pick = pick_best(reader, latest=latest)
    output.note(*pick.notes, pick.summary)
    if strict and pick.warnings:
        output.warn(pick.warnings)
        raise NothingQualifies("--strict refuses a pick with warnings.")
    deliver(pick.entry, link, copy)
    if as_json:
        output.print_json({**ranking_fields(pick.ranking), **checkpoint_fields(pick.entry)}, pick.warnings)
    else:
        output.warn(pick.warnings)
        print_as(pick.entry, form)
