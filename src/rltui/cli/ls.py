"""`rltui ls`."""

import sys

import click

from rltui.analysis.pick.warnings import mixed_environments
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import mode_note, undecided
from rltui.cli import output
from rltui.cli.options import json_option, question_options, refuse_two_forms
from rltui.model import UsageError
from rltui.query.answers import ranking_fields, trial_fields
from rltui.query.best import read_objectives
from rltui.query.question import Question
from rltui.sources.base import Detail
from rltui.views.tables.layout import exported, table_lines
from rltui.views.tables.trials import (
    added_column,
    by_environment,
    ranking_label,
    status_counts,
    trial_columns,
)


@click.command("ls")
@question_options()
@click.option("--experiments", is_flag=True, help="List the experiments under PATH instead, newest first.")
@click.option("--columns", metavar="A,B", help="Show these parameters, metrics or expressions; +A adds one.")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="Only the first N rows.")
@click.option("--csv", "form", flag_value="csv", help="Print CSV.")
@click.option("--markdown", "form", flag_value="markdown", help="Print a Markdown table.")
@json_option
def command(
    question: Question,
    experiments: bool,
    columns: str | None,
    limit: int | None,
    form: str | None,
    as_json: bool,
) -> None:
    """List the trials, best first."""
    refuse_two_forms(form, as_json)
    form = "json" if as_json else form
    if not experiments:
        list_trials(question, columns, limit, form)
        return
    for option, value in (("--trial", question.trial), ("--where", question.where), ("--columns", columns)):
        if value is not None:
            advice = f"Leave out {option}, or leave out --experiments to list the trials."
            raise UsageError(f"{option} applies to trials, and --experiments lists experiments.", advice)
    from rltui.cli.experiments import list_experiments

    list_experiments(question, limit, form)


def list_trials(
    question: Question, columns: str | None = None, limit: int | None = None, form: str | None = None
) -> None:
    reader = output.open_reader(question)
    reader.read(Detail.STATE)
    names = _split_columns(columns.removeprefix("+")) if columns else []
    extra = {name: added_column(name, reader.field(name), names) for name in names}
    # The table counts only complete checkpoints, so their folders must be read.
    reader.trials(Detail.CHECKPOINTS)
    read_objectives(reader)
    ranking, ranked = reader.ranking, reader.ranked_trials()
    trials = [entry.trial for entry in ranked]
    warnings = [*reader.warnings(), *reader.notes(), *mixed_environments(trials, ranking)]
    if any(len(trial.history) for trial in trials) and (unclear := undecided(ranking, reader.snapshot)):
        warnings.append(f"The trials are not ranked. {unclear}")
    warnings += one_of_several(ranking)
    if not trials:
        warnings.append("The experiment has no trials yet.")
    output.note(*mode_note(ranking))
    if form == "json":
        listed = [trial_fields(entry, reader.snapshot) for entry in ranked[:limit]]
        for fields, entry in zip(listed, ranked if extra else (), strict=False):
            fields["columns"] = {name: column.value(entry) for name, column in extra.items()}
        objectives = [{"metric": name, "mode": mode} for name, mode in reader.snapshot.objectives]
        about = {**ranking_fields(ranking), "scope": ranking.scope, "objectives": objectives}
        output.print_json({**about, "trials": listed}, warnings)
        return
    shown = trial_columns(reader.snapshot, trials, ranking, curves=False, whole_names=not sys.stdout.isatty())
    if columns and not columns.startswith("+"):
        shown = [column for column in shown if column.key == "trial" and not {"trial", "id"} & extra.keys()]
    shown += extra.values()
    rows = by_environment(ranked[:limit])
    if form is not None:
        output.print_table(form, *exported(shown, rows))
    else:
        order = f"Ranked by {ranking_label(ranking, full=True)}" if ranking.decided else "Not ranked"
        counts = "  ".join(cell.text for cell in status_counts(trials))
        output.note(f"{order}  {counts}" if any(trial.stopped_early for trial in trials) else order)
        output.print_lines(table_lines(shown, rows, output.table_width(), output.PALETTE))
    output.warn(warnings)


def _split_columns(columns: str) -> list[str]:
    """Split at the commas outside brackets, since `max(a, b)` is one column."""
    names = [""]
    for part in columns.split(","):
        names[-1] += part
        unclosed = sum(map(names[-1].count, "([")) > sum(map(names[-1].count, ")]"))
        if unclosed:
            names[-1] += ","
        else:
            names.append("")
    return [name.strip() for name in names if name.strip()]
