"""`rltui memory`."""

import click

from rltui.analysis.memory.plan import Need
from rltui.cli import output
from rltui.cli.options import Bytes, cluster_options, json_option, question_options
from rltui.query.memory import plan_memory
from rltui.query.question import Question
from rltui.sources.base import Detail
from rltui.views.tables.memory import plan_lines


@click.command("memory")
@question_options(ranks=False)
@cluster_options
@click.option("--observation-bytes", type=Bytes(), metavar="N", help="The size of one observation.")
@json_option
def command(
    question: Question, cluster_size: dict[str, float], observation_bytes: int | None, as_json: bool
) -> None:
    """Show the memory that each trial needs, and how many fit at once."""
    reader = output.open_reader(question)
    chosen = {trial.key for trial in reader.trials(Detail.STATE | Detail.HISTORY)}
    plan = plan_memory(reader.snapshot, cluster_size, observation_bytes, chosen)
    warnings = [*reader.warnings(), *plan.warnings]
    if as_json:
        fields = {
            "available_bytes": plan.available and int(plan.available.amount),
            "available_from": plan.available and plan.available.source("memory"),
            "max_concurrent_trials": plan.max_concurrent_trials,
            "trials": [_fields(need) for need in plan.needs],
        }
        output.print_json(fields, warnings)
    else:
        output.print_lines(plan_lines(plan, output.console().width, output.PALETTE))
        output.warn(warnings)


def _fields(need: Need) -> dict[str, object]:
    return {
        "id": need.trial.id,
        "buffer_bytes": need.buffer_bytes,
        "total_bytes": need.total_bytes,
        "basis": need.basis,
        "capacity": need.replay.buffer.capacity,
        "stored_steps": need.replay.stored,
        "observation_bytes": need.observation and need.observation.size,
        "ram_trend": need.trend.verdict,
    }
