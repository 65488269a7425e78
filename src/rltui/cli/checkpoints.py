"""`rltui checkpoints`."""

import functools

import click

from rltui.analysis.pick.picker import scored_count
from rltui.analysis.pick.spare import lists_the_pick, spare_checkpoints
from rltui.analysis.pick.warnings import about_checkpoint_table, about_played
from rltui.analysis.ranking.rank import RankedCheckpoint, mode_note, undecided
from rltui.cli import output
from rltui.cli.options import json_option, question_options
from rltui.model import text
from rltui.query.answers import checkpoint_fields, ranking_fields
from rltui.query.best import candidates_of, stored_results_of
from rltui.query.question import Question
from rltui.sources.base import Detail
from rltui.storage import size_on_disk
from rltui.views.tables.checkpoints import checkpoint_columns
from rltui.views.tables.layout import Column, table_lines
from rltui.views.tables.trials import ranking_label


@click.command("checkpoints")
@question_options(checkpoints=True)
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="Only the first N checkpoints.")
@click.option(
    "--beyond",
    type=click.IntRange(min=0),
    metavar="K",
    help="Print the paths outside each trial's best K and its latest, except those in use. Deletes nothing.",
)
@json_option
def command(question: Question, limit: int | None, beyond: int | None, as_json: bool) -> None:
    """List the checkpoints, best first."""
    reader = output.open_reader(question)
    if beyond is not None:
        reader.read(Detail.ALL)  # a path that is offered for deletion must rest on everything Ray recorded
    candidates = candidates_of(reader)
    ranked, ranking, trials = candidates.ranked, candidates.ranking, reader.trials()
    warnings = [*reader.warnings(), *reader.notes(), *about_checkpoint_table(trials, ranking)]
    warnings += about_played(ranked)
    unclear = undecided(ranking, reader.snapshot)
    if unclear and beyond is not None:
        raise unclear
    if unclear and any(len(trial.history) for trial in trials):
        warnings.append(f"The checkpoints are not ranked. {unclear}")
    output.note(*mode_note(ranking))
    output.note(f"Ranked by {ranking_label(ranking, scope=False, full=True)}; {scored_count(ranked)}")
    if played := [entry.played for entry in ranked if entry.played]:
        routes = {result.route for result in played if result.route}
        where = f" in {routes.pop()}" if len(routes) == 1 else ""
        output.note(f"Played{where}: {played[0].label}.")
    if beyond is not None:
        ranked, held_back = spare_checkpoints(reader.snapshot, ranked, beyond, stored_results_of(trials))
        output.note(*(f"Left out {text.plural(n, 'checkpoint')} that {why}." for why, n in held_back.items()))
        warnings += lists_the_pick(reader.snapshot, ranked[:limit])
    listed = ranked[:limit]
    size_of = functools.cache(size_on_disk)
    if as_json:
        fields = [{**checkpoint_fields(entry), "size": size_of(entry.path)} for entry in listed]
        output.print_json({**ranking_fields(ranking), "checkpoints": fields}, warnings)
        return
    if beyond is not None:
        for entry in listed:
            output.print_path(entry.path)
        output.note(f"These checkpoints take {text.size(sum(size_of(entry.path) or 0 for entry in listed))}.")
    elif listed:
        path = Column[RankedCheckpoint]("path", "path", lambda entry: entry.path, priority=0, widest=4096)
        columns = [*checkpoint_columns(listed, ranking, size_of), path]
        output.print_lines(table_lines(columns, listed, output.table_width(), output.PALETTE))
    output.warn(warnings)
