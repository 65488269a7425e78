"""`rltui show`."""

import math
from collections.abc import Sequence

import click
from rich.text import Text

from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import RankedTrial, leader, mode_note, undecided
from rltui.cli import output
from rltui.cli.options import json_option, question_options
from rltui.export.tables import strict_json
from rltui.model import NothingQualifies, Trial, text
from rltui.query.answers import last_values, trial_fields
from rltui.query.best import read_objectives
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.glyphs import status_cell
from rltui.views.panels.trial import panel_lines, panel_title
from rltui.views.tables.layout import style_of
from rltui.views.tables.trials import ranking_label


@click.command("show")
@question_options()
@click.option("--all", "everything", is_flag=True, help="List every metric's last value.")
@click.option("--config", is_flag=True, help="Print the trial's config as JSON.")
@json_option
def command(question: Question, everything: bool, config: bool, as_json: bool) -> None:
    """Show the best trial's latest result, or that of --trial, in about ten lines."""
    reader = output.open_reader(question)
    reader.read(Detail.STATE)
    read_objectives(reader)
    if not (ranked := reader.ranked_trials()):
        raise NothingQualifies("The experiment has no trials yet.")
    trial = reader.again(ranked[0].trial, Detail.ALL)
    entry = next(entry for entry in reader.ranked_trials() if entry.trial.key == trial.key)
    warnings = [*reader.warnings([trial]), *reader.notes()]
    if len(ranked) > 1:
        output.note(*mode_note(reader.ranking), _why_this_trial(ranked, reader))
        warnings += one_of_several(reader.ranking, trial.history.last, reader.trials())
    if as_json:
        fields = {**trial_fields(entry, reader.snapshot), "metrics": last_values(trial)}
        output.print_json({**fields, "config": dict(trial.config)} if config else fields, warnings)
        return
    if config:
        print(strict_json(dict(trial.config), indent=2))
    elif everything:
        output.print_lines([*_heading(trial), *_metric_lines(trial)])
    else:
        lines = panel_lines(trial, reader.ranking, output.PALETTE, min(output.console().width, 120))
        output.print_lines([*_heading(trial), *lines])
    output.warn(warnings)


def _why_this_trial(ranked: Sequence[RankedTrial], reader: Reader) -> str:
    ranking = reader.ranking
    if leader(ranked, ranking) is not None:
        return f"The best of {len(ranked)} trials by {ranking_label(ranking, full=True)}"
    reason = undecided(ranking, reader.snapshot) if any(len(e.trial.history) for e in ranked) else None
    return f"This is the first of {len(ranked)} trials. {reason or 'None has a value to rank it by.'}"


def _heading(trial: Trial) -> list[Text]:
    status = status_cell(trial)
    title = Text.assemble(
        (panel_title(trial, text.printable(trial.id)), "bold"),
        "  ",
        (status.text, style_of(status.tone, output.PALETTE)),
    )
    params = "  ".join(f"{text.printable(name)}={text.setting(v)}" for name, v in trial.params.items())
    return [title, Text(params, output.PALETTE.muted)] if params else [title]


def _metric_lines(trial: Trial) -> list[Text]:
    lines = []
    for name, value in last_values(trial).items():
        row = trial.history.newest(name, skip_nan=not math.isnan(value))
        earlier = f"  (iteration {row.iteration})" if row and row.iteration != trial.iteration else ""
        line = Text(f"{text.number(value):>11}  {text.printable(name)}")
        lines.append(line.append(earlier, output.PALETTE.muted))
    return lines
