"""`rltui plot`."""

from collections.abc import Sequence
from dataclasses import replace

import click

from rltui.analysis.ranking.rank import Criterion, undecided
from rltui.cli import output
from rltui.cli.compare import compared, comparison_options
from rltui.cli.options import json_option, output_option, question_options
from rltui.model import UsageError
from rltui.model.metrics import Axis
from rltui.model.text import plural
from rltui.query.question import Question
from rltui.storage import absolute
from rltui.views.figure.content import USUAL_GROUPS, Plot, figure_fields, of_groups
from rltui.views.figure.files import check_figure_file, save_figure

_AXES: dict[str, Axis] = {"steps": "env steps", "iteration": "iteration", "time": "time"}


@click.command("plot")
@question_options(several_metrics=True)
@output_option("file", "FILE", "The file to write: .png, .pdf or .svg.")
@comparison_options
@click.option(
    "--limit", type=click.IntRange(1, 32), metavar="N", help=f"Only the best N groups. [{USUAL_GROUPS}]"
)
@click.option(
    "--x", "axis", type=click.Choice(list(_AXES)), default="steps", help="The x axis. [env steps, if any]"
)
@click.option(
    "--smooth",
    metavar="W",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="Smooth with this weight, as TensorBoard does. [0]",
)
@click.option("--log", is_flag=True, help="Draw the values on a log scale.")
@click.option(
    "--width",
    metavar="INCHES",
    type=click.FloatRange(2, 30),
    help="The figure's width. [4.5; for several panels, 6.75]",
)
@click.option(
    "--label", "labels", metavar="TEXT", multiple=True, help="Rename the groups, best first. Repeat it."
)
@click.option("--no-caption", is_flag=True, help="Leave out the line that says what is drawn.")
@json_option
def command(
    question: Question,
    more_metrics: tuple[str, ...],
    file: str,
    group_by: tuple[str, ...],
    budget: float | None,
    limit: int | None,
    axis: str,
    smooth: float,
    log: bool,
    width: float | None,
    labels: tuple[str, ...],
    no_caption: bool,
    as_json: bool,
) -> None:
    """Draw the curves that `compare` shows as a figure."""
    check_figure_file(file)
    reader = output.open_reader(question)
    comparison, warnings = compared(reader, group_by, budget, _AXES[axis], needs_mode=False)
    # A direction is needed only to choose among the groups, or to tell which label is whose.
    has_choice = len(comparison.groups) > (1 if labels else limit or USUAL_GROUPS)
    if has_choice and (error := undecided(reader.ranking, reader.snapshot)):
        raise error
    # Only the first metric ranks, so the others need no direction.
    rankings = [reader.ranking, *(reader.ranking_by(Criterion(name, "max")) for name in more_metrics)]
    shown = list(dict.fromkeys(ranking.metric for ranking in rankings if ranking.metric))
    figure = replace(
        of_groups(comparison, shown, limit), smoothing=smooth, log_y=log, has_caption=not no_caption
    )
    if labels:
        figure = _renamed(figure, labels)
    if len(comparison.groups) > len(figure.legend) and limit is None:
        output.note(f"These are the best {USUAL_GROUPS} of {len(comparison.groups)}; --limit draws more.")
    warnings += [*comparison.group_warnings(intervals=False), *save_figure(figure, file, width)]
    if as_json:
        output.print_json({"path": absolute(file), "panels": figure_fields(figure)}, warnings)
    else:
        output.warn(warnings)
        output.print_path(absolute(file))


def _renamed(figure: Plot, labels: Sequence[str]) -> Plot:
    if len(labels) != len(figure.legend):
        cause = f"The figure has {plural(len(figure.legend), 'group')}, but {plural(len(labels), 'label')}."
        raise UsageError(cause, f"Give one --label for each, in this order: {'; '.join(figure.legend)}.")
    output.note(*(f"{old} is labelled {new}" for old, new in zip(figure.legend, labels, strict=True)))
    return replace(figure, legend=labels)
