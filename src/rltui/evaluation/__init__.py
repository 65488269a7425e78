"""Restoring checkpoints and playing them in child processes, singly or in a race.

with Evaluator() as evaluator:
    standings = evaluator.evaluate(candidates, Settings(episodes=20))
"""

from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.client.recording import Frame, Recording
from rltui.evaluation.failure import Failure, FailureKind
from rltui.evaluation.race.candidates import Candidate, mixed_environments, spread
from rltui.evaluation.race.standings import Result, Standings
from rltui.evaluation.settings import CODE_NOTICE, Settings

__all__ = [
    "CODE_NOTICE",
    "Candidate",
    "Evaluator",
    "Failure",
    "FailureKind",
    "Frame",
    "Recording",
    "Result",
    "Settings",
    "Standings",
    "mixed_environments",
    "spread",
]
