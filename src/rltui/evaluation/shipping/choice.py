"""Chooses the checkpoint that `rltui ship` exports."""

from collections.abc import Callable
from dataclasses import replace

from rltui.analysis.pick.warnings import about_checkpoint
from rltui.evaluation.entrants import Entrants, is_standalone, outside_an_experiment, picked, with_unranked
from rltui.evaluation.settings import EvaluationSettings
from rltui.model import ReadError, UsageError
from rltui.query.best import candidates_of
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.storage import absolute


def one_checkpoint(
    question: Question, open_reader: Callable[[Question], Reader], *, latest: bool, read_all: bool
) -> Entrants:
    """Return what `rltui best` picks, or a named checkpoint that is unscored or belongs to no experiment."""
    paths = tuple(dict.fromkeys(map(absolute, question.paths)))
    try:
        reader = open_reader(question)
    except ReadError:
        rest = tuple(path for path in paths if not is_standalone(path, question, EvaluationSettings()))
        if latest or rest == paths:
            raise
        if rest:
            open_reader(replace(question, paths=rest))  # This raises if one of them is mistyped.
        if len(paths) > 1:
            raise UsageError("Several checkpoints are named, and nothing ranks them.", "Name one.") from None
        return Entrants([outside_an_experiment(paths[0])], [], [])
    reader.read(Detail.ALL if read_all else Detail.STATE)
    if not latest and len(paths) == len(reader.rule.given.checkpoints) == 1:
        candidates = candidates_of(reader)
        named = with_unranked(candidates.ranked, reader)
        if len(named) == 1 and (named[0].value is None or not reader.ranking.decided):
            return Entrants(named, [], [*reader.warnings(), *about_checkpoint(named[0])], candidates.ranking)
    return picked(reader, latest=latest)
