"""What the flows that play checkpoints share."""

from rltui.analysis.ranking.rank import RankedCheckpoint
from rltui.evaluation.client.evaluator import Evaluator
from rltui.evaluation.race.candidates import Candidate
from rltui.tui.state.session import Session


def evaluator_of(session: Session) -> Evaluator:
    session.evaluator = session.evaluator or Evaluator()
    return session.evaluator


def candidate_of(session: Session, entry: RankedCheckpoint) -> Candidate:
    metric = session.view.curve_ranking.metric
    return Candidate.of(entry.trial, entry.checkpoint, metric.of(entry.checkpoint.row) if metric else None)
