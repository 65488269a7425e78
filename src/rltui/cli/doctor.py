"""`rltui doctor`."""

import click

from rltui.analysis.doctor.rules import trial_count
from rltui.analysis.ranking.rank import require_trial_metric
from rltui.cli import output
from rltui.cli.options import cluster_options, json_option, question_options
from rltui.query.diagnosis import findings_for, unseen_failures
from rltui.query.question import Question
from rltui.sources.base import Detail
from rltui.views.panels.findings import findings_lines

_FAILING_SEVERITIES = {None: (), "error": ("error",), "warning": ("error", "warning")}


@click.command("doctor")
@question_options()
@cluster_options
@click.option("--fail-on", type=click.Choice(["warning", "error"]), help="Exit 1 at this severity or above.")
@json_option
def command(question: Question, cluster_size: dict[str, float], fail_on: str | None, as_json: bool) -> int:
    """Explain what is wrong, and what to change."""
    reader = output.open_reader(question)
    trials = reader.trials(Detail.ALL)
    require_trial_metric(reader.ranking)
    findings = findings_for(reader.snapshot, cluster_size, {t.key for t in trials}, question.criterion)
    warnings = [*reader.warnings(), *unseen_failures(trials)]
    if not trials and not findings:
        cause = "The experiment has no trials yet. If its script failed, only the script's output says why."
        warnings.append(f"{cause} Save that to a file, and run `rltui doctor` on the file.")
    if as_json:
        output.print_json({"findings": [finding.as_json() for finding in findings]}, warnings)
    else:
        output.print_lines(
            findings_lines(findings, trial_count(trials), output.console().width, output.PALETTE)
        )
        output.warn(warnings)
    return int(any(finding.severity in _FAILING_SEVERITIES[fail_on] for finding in findings))
