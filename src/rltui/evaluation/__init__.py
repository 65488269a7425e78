"""Restoring checkpoints and playing them in child processes, singly or in a race.

with Evaluator() as evaluator:
    standings = evaluator.evaluate(candidates, EvaluationSettings(episodes=20))
"""

from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.client.recording import EpisodeRecording, Frame
from rltui.evaluation.failure import FailureKind, PlayFailure
from rltui.evaluation.race.candidates import Candidate, mixed_environments, spread
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import CODE_NOTICE, EvaluationSettings

# Shorter names that the interface imports.
Failure = PlayFailure
Recording = EpisodeRecording
Settings = EvaluationSettings

__all__ = [
    "CODE_NOTICE",
    "Candidate",
    "EpisodeRecording",
    "EvaluationSettings",
    "Evaluator",
    "Failure",
    "FailureKind",
    "Frame",
    "PlayFailure",
    "Recording",
    "Result",
    "Settings",
    "Standings",
    "mixed_environments",
    "spread",
]
