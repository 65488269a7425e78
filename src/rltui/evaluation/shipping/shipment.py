"""Exports a checkpoint's policy, scores it, records it, and writes the folder whole or not at all."""

import base64
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.client.process import Event
from rltui.evaluation.client.recording import EpisodeRecording
from rltui.evaluation.failure import Cancelled, PlayFailure
from rltui.evaluation.race.candidates import Candidate
from rltui.evaluation.race.standings import Standings
from rltui.evaluation.settings import DEFAULT_EPISODES, EvaluationSettings
from rltui.evaluation.shipping.readme import readme
from rltui.evaluation.worker import shipping
from rltui.evaluation.worker.shipping.requirements import COPY_ADVICE
from rltui.export.destination import check_destination, writing
from rltui.export.tables import strict_json
from rltui.model import WriteError
from rltui.model.version import __version__

FORMAT_VERSION = 1
SHIP_NOTICE = "Restoring a checkpoint runs code from it: ship only checkpoints that you trust."
GIF = "episode.gif"
_GIF_STEPS = 500
_POLICY_CODE = Path(shipping.__file__).with_name("policy.py")
_ACTIVITIES = {
    "started": "Restoring it and playing it with RLlib",
    "script": "Running the training script",
    "exporting": "Exporting it and checking the export against RLlib",
}


class Shipment(NamedTuple):
    folder: str
    fields: dict[str, Any]
    """What policy.json holds."""
    notes: list[str]


def check_new_folder(destination: str | os.PathLike[str]) -> str:
    """Return the absolute path, or raise `WriteError` if something is there or it lies in a checkpoint."""
    target = check_destination(destination)
    if os.path.lexists(target):
        raise WriteError(f"{target} already exists.", "Name a new folder, or remove that one first.")
    return target


def ship(
    evaluator: Evaluator,
    entry: RankedCheckpoint,
    destination: str | os.PathLike[str],
    settings: EvaluationSettings,
    *,
    warnings: Sequence[str] = (),
    on_activity: Callable[[str], None] = lambda _: None,
    cancel: threading.Event | None = None,
) -> Shipment:
    """Write the folder, or raise `Error` and write nothing. Setting `cancel` raises `Cancelled`.

    `warnings` are about the pick, and go into the folder too.
    """
    target = check_new_folder(destination)
    # Stored results decide what `-m played` picks, and shipping a pick must not change it.
    settings = replace(settings, explore=False, store=False)
    candidate = Candidate.of(entry.trial, entry.checkpoint, None)
    on_activity("Starting")
    with evaluator.playing(candidate, settings, cancel) as player:
        exported: Event = {}
        try:
            for event in player.events(
                settings.seeds(max(settings.fixed_episodes, DEFAULT_EPISODES)), ship=True
            ):
                exported = event if event["event"] == "shipped" else exported
                if activity := _ACTIVITIES.get(event["event"]):
                    on_activity(activity)
        except PlayFailure as failure:
            if failure.kind != "command":
                raise
            raise PlayFailure("export", f"{failure.cause} So it cannot be shipped.", COPY_ADVICE) from None
        on_activity("Playing it for its score")
        standings = evaluator.evaluate([candidate], settings, cancel=cancel)
        if standings.best is None and not standings.cancelled:
            raise standings.failure or PlayFailure("episode", "No episode finished.")
        on_activity("Recording an episode")
        recording, notes = _recorded(evaluator, candidate, settings, cancel)
        if standings.cancelled or (cancel is not None and cancel.is_set()):
            raise Cancelled
        player.check_unchanged()
    found = [*warnings, *exported["warnings"], *_doubts(exported["fields"])]
    # The others, such as the calls that the guard skipped, mean nothing to whoever gets the folder.
    notes += [warning for warning in standings.warnings if warning not in found]
    fields = {
        "format_version": FORMAT_VERSION,
        "source": {**_source(entry), "script": settings.script},
        "played": _played(standings),
        **exported["fields"],
        "versions": {"rltui": __version__, **exported["fields"]["versions"]},
        "gif": GIF if recording else None,
        "warnings": list(dict.fromkeys(found)),
    }
    with writing(target) as folder:
        folder.mkdir()
        (folder / "policy.onnx").write_bytes(base64.b64decode(exported["onnx"]))
        shutil.copyfile(_POLICY_CODE, folder / "policy.py")
        (folder / "policy.json").write_text(strict_json(fields, indent=2) + "\n", encoding="utf-8")
        (folder / "README.md").write_text(readme(fields), encoding="utf-8")
        if recording:
            recording.save_gif(folder / GIF)
        check_new_folder(target)
    return Shipment(target, fields, notes)


def _recorded(
    evaluator: Evaluator, candidate: Candidate, settings: EvaluationSettings, cancel: threading.Event | None
) -> tuple[EpisodeRecording | None, list[str]]:
    """Return the first episode's frames, or else a note on why there are none."""
    short = replace(settings, max_steps=min(settings.max_steps or _GIF_STEPS, _GIF_STEPS))
    try:
        return evaluator.watch(candidate, short, cancel=cancel), []
    except PlayFailure as failure:
        return None, [f"There is no GIF. {failure.cause}"]


def _source(entry: RankedCheckpoint) -> dict[str, Any]:
    trial, checkpoint = entry.trial, entry.checkpoint
    return {
        "experiment": trial.experiment.name if trial.id else None,
        "trial": trial.id or None,
        "iteration": checkpoint.iteration,
        "checkpoint": checkpoint.path,
        "algorithm": trial.algorithm,
        "parameters": {name: trial.param_at(name, checkpoint) for name in trial.params},
    }


def _played(standings: Standings) -> dict[str, Any]:
    result = standings.results[0].to_json()
    figures = {name: result[name] for name in ("mean", "low", "high", "episodes", "cut", "returns")}
    return {"score": standings.settings.score, "seed": standings.settings.seed, **figures}


def _doubts(fields: dict[str, Any]) -> list[str]:
    doubts = []
    if fields["check"]["different_actions"] == 1:
        doubts.append("The policy took the same action at every step of the check. It may not have learned.")
    if fields["check"]["output_difference"] is None:
        doubts.append("The module returns actions but no logits, so only the actions were compared.")
    if any(one["class"].endswith(".NormalizeObservation") for one in fields["env"]["wrappers"]):
        doubts.append(
            "The wrapper NormalizeObservation learned statistics in training that no checkpoint holds, "
            "so the policy sees other values now. RLlib's MeanStdFilter is saved, and can be shipped."
        )
    return doubts
