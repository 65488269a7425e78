"""`rltui best`."""

import math

import click

from rltui.analysis.pick.winner import Winner
from rltui.cli import output
from rltui.cli.delivery import FORMATS, check_places, deliver, print_as
from rltui.cli.options import json_option, question_options
from rltui.model import UsageError, flattened
from rltui.model.text import listing
from rltui.query.answers import checkpoint_fields, ranking_fields
from rltui.query.best import best_config, pick_best
from rltui.query.question import Question
from rltui.query.reader import detail_to_pick
from rltui.sources.base import Detail


@click.command("best")
@question_options(checkpoints=True)
@click.option("--latest", is_flag=True, help="The best trial's newest checkpoint instead, scored or not.")
@click.option(
    "--config",
    is_flag=True,
    is_eager=True,
    help="Print the best trial's config as JSON. Needs no checkpoint.",
)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning, and export nothing.")
@click.option("--link", metavar="FILE", type=click.Path(), help="Point this symlink at the checkpoint.")
@click.option("--copy", metavar="DIR", type=click.Path(), help="Copy or download the checkpoint here.")
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS),
    default="path",
    help="Print the path, a shell assignment, or a script that restores it or trains on. [path]",
)
@json_option
def command(
    question: Question,
    latest: bool,
    config: bool,
    strict: bool,
    link: str | None,
    copy: str | None,
    form: str,
    as_json: bool,
) -> None:
    """Print the path of the best checkpoint of all trials."""
    if config and (latest or link or copy or form != "path"):
        advice = "Leave out --latest, --link, --copy and --format, which are for a checkpoint."
        raise UsageError("--config prints a trial's config.", advice)
    check_places(link, copy)
    reader = output.open_reader(question, Detail.NONE if latest or config else detail_to_pick(question))
    if strict:
        reader.read(Detail.ALL)  # damage in any row is a warning
    elif form in ("python", "continue"):
        reader.read(Detail.STATE)
    if config:
        _print_config(best_config(reader), strict, as_json)
        return
    pick = pick_best(reader, latest=latest)
    output.note(*pick.notes, pick.summary)
    output.refuse(pick.warnings if strict else ())
    deliver(pick.entry, link, copy)
    if as_json:
        output.print_json({**ranking_fields(pick.ranking), **checkpoint_fields(pick.entry)}, pick.warnings)
    else:
        output.warn(pick.warnings)
        print_as(pick.entry, form)


def _print_config(winner: Winner, strict: bool, as_json: bool) -> None:
    from rltui.export.tables import strict_json

    output.note(*winner.notes)
    floats = ((name, value) for name, value in flattened(winner.config) if isinstance(value, float))
    if lost := [f"{name}={value}" for name, value in floats if not math.isfinite(value)]:
        output.note(f"JSON cannot hold {listing(lost, 6)}, so null stands there.")
    output.refuse(winner.warnings if strict else ())
    trial, value, iteration = winner.entry
    if as_json:
        about = {
            "experiment": trial.experiment.name,
            "trial": trial.id,
            "iteration": iteration,
            "value": value,
        }
        fields = {**ranking_fields(winner.ranking), **about, "config": dict(winner.config)}
        output.print_json(fields, winner.warnings)
    else:
        output.warn(winner.warnings)
        print(strict_json(dict(winner.config), indent=2))
