"""`rltui compare`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import click

from rltui.analysis.compare.budget import parse_budget
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import mode_note, undecided
from rltui.cli import output
from rltui.cli.options import json_option, question_options, refuse_two_forms
from rltui.model import NothingQualifies
from rltui.model.metrics import Axis
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.views.panels.comparison import Comparison, compare, comparison_fields
from rltui.views.tables.comparison import group_columns, page
from rltui.views.tables.layout import exported


def _parse_budget(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    return None if text is None else parse_budget(text)


def comparison_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--group-by` and `--budget`, for `compared`."""
    group_by = click.option(
        "--group-by", metavar="A,B", multiple=True, help="Group by these parameters or settings only."
    )
    budget = click.option(
        "--budget",
        metavar="N",
        callback=_parse_budget,
        help="Compare at this many env steps, or iterations if there are none. [the shortest whole trial's]",
    )
    return group_by(budget(command))


def compared(
    reader: Reader,
    group_by: Sequence[str],
    budget: float | None,
    axis: Axis = "env steps",
    *,
    needs_mode: bool = True,
) -> tuple[Comparison, list[str]]:
    """Return the comparison, and the warnings about what was read for it."""
    trials = reader.trials(Detail.STATE | Detail.HISTORY)
    if not any(len(trial.history) for trial in trials):
        output.warn(reader.warnings())
        raise NothingQualifies("No trial has reported a result.", "`rltui ls` shows their statuses.")
    ranking = reader.ranking if needs_mode else replace(reader.ranking, mode=reader.ranking.mode or "max")
    if error := undecided(ranking, reader.snapshot):
        raise error
    names = [name.strip() for given in group_by for name in given.split(",") if name.strip()]
    trials = [entry.trial for entry in reader.ranked_trials()]
    comparison = compare(trials, ranking, group_by=names, budget=budget, axis=axis)
    output.note(*mode_note(reader.ranking))
    return comparison, [*reader.warnings(), *reader.notes(), *one_of_several(reader.ranking)]


@click.command("compare")
@question_options()
@comparison_options
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N groups.")
@click.option("--charts/--no-charts", default=None, help="Draw the curves. [on a terminal]")
@click.option("--csv", "form", flag_value="csv", help="Print the groups as CSV.")
@click.option("--markdown", "form", flag_value="markdown", help="Print the groups as a Markdown table.")
@click.option("--latex", "form", flag_value="latex", help="Print the groups as a LaTeX table.")
@json_option
def command(
    question: Question,
    group_by: tuple[str, ...],
    budget: float | None,
    limit: int | None,
    charts: bool | None,
    form: str | None,
    as_json: bool,
) -> None:
    """Group trials over seeds, and say which parameters matter."""
    refuse_two_forms(form, as_json)
    comparison, warnings = compared(output.open_reader(question), group_by, budget)
    warnings += comparison.warnings
    if as_json:
        output.print_json(comparison_fields(comparison, limit), warnings)
    else:
        _print(comparison, form, limit, sys.stdout.isatty() if charts is None else charts)
        output.warn(warnings)
    if not any(group.values for group in comparison.groups):
        advice = "Try another --metric or --budget."
        raise NothingQualifies(f"No trial has a value of {comparison.basis}.", advice)


def _print(comparison: Comparison, form: str | None, limit: int | None, charts: bool) -> None:
    if form == "latex":
        from rltui.export.latex import latex_text

        # A list of every seed's value would not fit a page.
        columns = [column for column in group_columns(comparison) if column.key != "seeds"]
        output.print_data(latex_text(*exported(columns, comparison.groups[:limit]), comparison.basis))
        return
    if form is not None:
        output.print_table(
            form, *exported(group_columns(comparison, exporting=True), comparison.groups[:limit])
        )
        return
    console = output.console()
    colour = console.color_system is not None and not console.no_color
    width = console.width if charts else output.table_width()
    output.print_lines(page(comparison, width, output.PALETTE, limit=limit, charts=charts, colour=colour))
