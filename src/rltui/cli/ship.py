"""`rltui ship`."""

from typing import Any

import click

from rltui.cli import output
from rltui.cli.options import json_option, output_option, question_options
from rltui.cli.play_options import PlayingCommand, play_options, settings_from
from rltui.cli.playing import with_script_rerun
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.failure import PlayFailure
from rltui.evaluation.shipping.choice import one_checkpoint
from rltui.evaluation.shipping.readme import check_sentence, score_sentence
from rltui.evaluation.shipping.shipment import SHIP_NOTICE, check_new_folder, ship
from rltui.model import EvaluationError
from rltui.query.question import Question


@click.command("ship", cls=PlayingCommand, epilog=SHIP_NOTICE)
@question_options(checkpoints=True)
@output_option("folder", "DIR", "The new folder to write.")
@click.option("--latest", is_flag=True, help="The best trial's newest checkpoint instead, scored or not.")
@click.option("--strict", is_flag=True, help="Exit 1 on a warning about the pick, and write nothing.")
@click.option("--policy", metavar="ID", help="In a multi-agent run, ship this policy. [the trained one]")
@click.option("--episodes", metavar="N", type=int, help="Episodes to play for its score. [20]")
@play_options
@json_option
def command(question: Question, folder: str, latest: bool, strict: bool, as_json: bool, **given: Any) -> None:
    """Write the best checkpoint as a policy that runs without Ray."""
    settings = settings_from(given)
    check_new_folder(folder)
    found = one_checkpoint(question, output.open_reader, latest=latest, read_all=strict)
    output.note(*found.notes)
    output.refuse(found.warnings if strict else ())
    try:
        with Evaluator() as evaluator:
            shipment = ship(
                evaluator, found.entries[0], folder, settings, warnings=found.warnings, on_activity=_say
            )
    except PlayFailure as failure:
        message = with_script_rerun(failure) if failure.script else str(failure)
        # The worker's advice names the options of `eval`, and this command has the same.
        raise EvaluationError(
            f"Nothing was written. {message}".replace("`rltui eval --", "`rltui ship --")
        ) from None
    fields = shipment.fields
    output.note(*shipment.notes, check_sentence(fields), score_sentence(fields))
    if as_json:
        output.print_json({"path": shipment.folder, **fields}, fields["warnings"])
    else:
        output.warn(fields["warnings"])
        output.print_path(shipment.folder)


def _say(activity: str) -> None:
    output.note(f"{activity}…")
