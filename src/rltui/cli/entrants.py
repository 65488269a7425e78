"""Which checkpoints `rltui eval` plays: those named, the best, or the top few."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from rltui.analysis.ranking.metric import implied_mode
from rltui.analysis.ranking.rank import RankedCheckpoint, mode_note
from rltui.cli import output
from rltui.evaluation.race.candidates import spread, warning_of_mixed_envs
from rltui.evaluation.settings import EvaluationSettings
from rltui.evaluation.worker.layout import resembles_rllib
from rltui.model import Checkpoint, Experiment, ReadError, Trial, UsageError
from rltui.model.text import is_count
from rltui.query.best import candidates_of, pick_best
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.storage import absolute, name_of, parent_of, storage_for

_ALL = "all"
Entrants = tuple[list[RankedCheckpoint], list[str]]
"""The checkpoints, and warnings about how they were chosen."""


def entrants(question: Question, top: str | None, settings: EvaluationSettings) -> Entrants:
    """Return the checkpoints to play."""
    if top is not None and top != _ALL and not is_count(top):
        raise UsageError(f"--top is `{top}`.", "Give a whole number from 1 up, or all.")
    entries, warnings = _found(question, top, settings)
    if len(entries) > 1 and settings.has_own_direction:
        if question.mode is None and (settings.command or implied_mode(settings.score) != "max"):
            warnings.append("A higher score counts as better; --mode min reverses that.")
        elif question.metric is not None and question.mode == "min" and not settings.command:
            warnings.append(f"--mode min applies to {settings.score} too, so its lowest value wins.")
    elif len(entries) > 1 and question.mode == "min" and question.metric is None:
        warnings.append("The highest return wins. For the lowest, add --score return to --mode min.")
    if mixed := warning_of_mixed_envs(entries, settings):
        warnings.append(f"{mixed} Narrow the race with --where.")
    return entries, warnings


def _found(question: Question, top: str | None, settings: EvaluationSettings) -> Entrants:
    """Return the checkpoints chosen from experiments, then those that belong to no experiment."""
    paths = [absolute(path) for path in question.paths]
    try:
        reader = _reader(question, settings)
    except ReadError:
        standalone = [path for path in paths if _is_standalone(path, question, settings)]
        if not standalone:
            raise
    else:
        return _chosen(reader, paths, top)
    entries: list[RankedCheckpoint] = []
    warnings: list[str] = []
    if rest := tuple(path for path in paths if path not in standalone):
        entries, warnings = _chosen(_reader(dataclasses.replace(question, paths=rest), settings), rest, top)
    elif top is not None and len(standalone) == 1:
        warnings.append(f"{standalone[0]} is not an experiment, so it counts as one checkpoint.")
    return [*entries, *map(_outside_an_experiment, standalone)], warnings


def _reader(question: Question, settings: EvaluationSettings) -> Reader:
    if settings.has_own_direction and question.metric is None and question.mode is not None:
        reader = output.open_reader(dataclasses.replace(question, mode=None))
        if reader.ranking.decided:
            return reader
    return output.open_reader(question)


def _chosen(reader: Reader, paths: Sequence[str], top: str | None) -> Entrants:
    question = reader.question
    reader.read(Detail.STATE)
    candidates, named = candidates_of(reader), reader.rule.given.checkpoints
    ranked = candidates.ranked
    if len(named) == len(set(paths)):
        top = top or _ALL
        if not (question.trial or question.where or reader.rule.trial_first):
            # An incomplete one is not ranked, but playing it tells the user what it lacks.
            unranked = set(named) - {entry.path for entry in ranked}
            ranked = [*ranked, *map(_outside_an_experiment, sorted(unranked))]
    if not ranked or (top is None and (len(ranked) > 1 or reader.rule.trial_first)):
        pick = pick_best(reader)  # with none to pick, it raises the reason
        output.note(*pick.notes, pick.summary)
        return [pick.entry], list(pick.warnings)
    chosen = ranked if top is None or top == _ALL else spread(ranked, int(top))
    warnings = reader.warnings()
    if len(chosen) < len(ranked):
        output.note(*mode_note(reader.ranking))
        if not reader.ranking.decided:
            advice = "Add --metric and --mode."
            warnings.append(f"No metric ranks the checkpoints, so the newest are raced. {advice}")
    return chosen, warnings


def _is_standalone(path: str, question: Question, settings: EvaluationSettings) -> bool:
    """Return whether the path belongs to no experiment, but could be played as it is."""
    with suppress(ReadError):
        Reader(dataclasses.replace(question, paths=(path,), staging=None))
        return False
    storage = storage_for(path)
    if storage.stat(path) is None:
        return False
    return settings.command is not None or resembles_rllib([entry.name for entry in storage.entries(path)])


def _outside_an_experiment(path: str) -> RankedCheckpoint:
    folder = parent_of(path)
    trial = Trial("", Experiment(name_of(folder), folder))
    return RankedCheckpoint(trial, Checkpoint(path, None, "guess"), None)
