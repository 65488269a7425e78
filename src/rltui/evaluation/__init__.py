"""Restoring checkpoints and playing them in child processes, singly or in a race.

with Evaluator() as evaluator:
    standings = evaluator.evaluate(candidates, Settings(episodes=20))
"""

from rltui.evaluation.candidates import Candidate, mixed_environments, spread
from rltui.evaluation.evaluator import Evaluator
from rltui.evaluation.failure import Failure, FailureKind
from rltui.evaluation.recording import Frame, Recording
from rltui.evaluation.settings import CODE_NOTICE, Settings
from rltui.evaluation.standings import Result, Standings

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
