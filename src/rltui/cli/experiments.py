"""`rltui ls --experiments`."""

from rltui.cli import output
from rltui.model import UsageError
from rltui.query.overview.listing import Listed, experiments_under, told_apart
from rltui.query.overview.survey import experiment_fields, surveyed
from rltui.query.question import Question
from rltui.sources.discovery import Discovery, Target
from rltui.sources.source_set import no_experiment
from rltui.storage import absolute
from rltui.views.tables.experiments import experiment_columns
from rltui.views.tables.layout import exported, table_lines


def list_experiments(question: Question, limit: int | None, form: str | None) -> None:
    listed, warnings = _listed(question.paths)
    rows = surveyed(listed[:limit], question, output.ProgressLine())
    summaries = [(row.listed.name, row.summary) for row in rows if row.summary]
    errors = [summary.error for _, summary in summaries if summary.error]
    # An option that suits no experiment is a mistake. One that suits only some is not.
    if errors and len(errors) == len(listed) and all(isinstance(error, UsageError) for error in errors):
        raise errors[0]
    for name, summary in summaries:
        warnings += [f"{name}: {said}" for said in (summary.error, *summary.warnings) if said]
    width = output.table_width()
    columns = experiment_columns(rows, width, news=False)
    if form == "json":
        fields = {"scope": question.criterion.scope, "experiments": list(map(experiment_fields, rows))}
        output.print_json(fields, warnings)
        return
    if form is not None:
        output.print_table(form, *exported(columns, rows))
    else:
        output.print_lines(table_lines(columns, rows, width, output.PALETTE))
    output.warn(warnings)


def _listed(paths: tuple[str, ...]) -> tuple[list[Listed], list[str]]:
    """Return the experiments under all the paths, newest first, and the folders that cannot be read."""
    found: dict[Target, Listed] = {}
    problems: list[str] = []
    for root in map(absolute, paths):
        discovery = Discovery()
        own = experiments_under(root, discovery=discovery)
        if not (own or discovery.problems):
            raise no_experiment(root)
        problems += map(str, discovery.problems)
        found |= {entry.target: entry for entry in own if entry.target not in found}
    return told_apart(found.values()), problems
