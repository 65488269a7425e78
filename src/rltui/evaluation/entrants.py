"""Which checkpoints `rltui eval` and `rltui.evaluate` play: those named, the best, or the top few."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from rltui.analysis.ranking.metric import implied_mode
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking, mode_note
from rltui.evaluation.race.candidates import (
    FIELD_SIZE,
    Candidate,
    across_training,
    warning_of_mixed_envs,
)
from rltui.evaluation.race.promise import most_promising, with_promise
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


class Entrants(NamedTuple):
    entries: list[RankedCheckpoint]
    notes: list[str]
    """How they were chosen."""
    warnings: list[str]
    ranking: Ranking = Ranking(None, None)

    @property
    def candidates(self) -> list[Candidate]:
        return with_promise(self.entries, self.ranking)


def entrants(
    question: Question,
    top: str | None,
    settings: EvaluationSettings,
    open_reader: Callable[[Question], Reader] = Reader,
    *,
    versus: bool = False,
) -> Entrants:
    """Return the checkpoints to play."""
    if top is not None and top != _ALL and not is_count(top):
        raise UsageError(f"--top is `{top}`.", "Give a whole number from 1 up, or all.")
    found = _Search(top, settings, open_reader, versus).find(question)
    entries, warnings = found.entries, found.warnings
    if len(entries) > 1 and settings.has_own_direction:
        if question.mode is None and (settings.command or implied_mode(settings.score) != "max"):
            warnings.append("A higher score counts as better; --mode min reverses that.")
        elif question.metric is not None and question.mode == "min" and not settings.command:
            warnings.append(f"--mode min applies to {settings.score} too, so its lowest value wins.")
    elif len(entries) > 1 and question.mode == "min" and question.metric is None:
        warnings.append("The highest return wins. For the lowest, add --score return to --mode min.")
    if mixed := warning_of_mixed_envs(entries, settings):
        warnings.append(f"{mixed} Narrow the race with --where.")
    return found


def refuse_while_following(**options: object) -> None:
    """Raise `UsageError` if any of these options is set."""
    for name in filter(options.get, options):
        cause = f"--follow plays every checkpoint as it comes, so --{name} does not apply."
        raise UsageError(cause, "Use it when the run has ended.")


class _Search(NamedTuple):
    top: str | None
    settings: EvaluationSettings
    open_reader: Callable[[Question], Reader]
    versus: bool

    def find(self, question: Question) -> Entrants:
        """Return the checkpoints chosen from experiments, then those that belong to no experiment."""
        paths = [absolute(path) for path in question.paths]
        try:
            reader = self._reader(question)
        except ReadError:
            standalone = [path for path in paths if is_standalone(path, question, self.settings)]
            if not standalone:
                raise
        else:
            return self._chosen(reader, paths)
        found = Entrants([], [], [])
        if rest := tuple(path for path in paths if path not in standalone):
            found = self._chosen(self._reader(dataclasses.replace(question, paths=rest)), rest)
        elif self.top is not None and len(standalone) == 1:
            found.warnings.append(f"{standalone[0]} is not an experiment, so it counts as one checkpoint.")
        return found._replace(entries=[*found.entries, *map(outside_an_experiment, standalone)])

    def _reader(self, question: Question) -> Reader:
        if self.settings.has_own_direction and question.metric is None and question.mode is not None:
            reader = self.open_reader(dataclasses.replace(question, mode=None))
            if reader.ranking.decided:
                return reader
        return self.open_reader(question)

    def _chosen(self, reader: Reader, paths: Sequence[str]) -> Entrants:
        top = self.top
        reader.read(Detail.STATE)
        candidates, named = candidates_of(reader), reader.rule.given.checkpoints
        ranked = candidates.ranked
        if len(named) == len(set(paths)):
            top, ranked = top or _ALL, with_unranked(ranked, reader)
        elif self.versus:
            top = top or str(FIELD_SIZE)
        if not ranked or (top is None and (len(ranked) > 1 or reader.rule.trial_first)):
            return picked(reader)  # with none to pick, it raises the reason
        count = len(ranked) if top is None or top == _ALL else int(top)
        if self.versus:
            return Entrants(across_training(ranked, count), [], reader.warnings(), candidates.ranking)
        chosen = most_promising(ranked, count, candidates.ranking, self.settings)
        found = Entrants(chosen, [], reader.warnings(), candidates.ranking)
        if count < len(ranked):
            found.notes.extend(mode_note(reader.ranking))
            if not reader.ranking.decided:
                advice = "Add --metric and --mode."
                found.warnings.append(f"No metric ranks the checkpoints, so the newest are raced. {advice}")
        return found


def with_unranked(ranked: list[RankedCheckpoint], reader: Reader) -> list[RankedCheckpoint]:
    """Add the named checkpoints that are incomplete, since playing one tells the user what it lacks."""
    if reader.question.trial or reader.question.where or reader.rule.trial_first:
        return ranked
    unranked = set(reader.rule.given.checkpoints) - {entry.path for entry in ranked}
    return [*ranked, *map(outside_an_experiment, sorted(unranked))]


def picked(reader: Reader, *, latest: bool = False) -> Entrants:
    """Return the pick of `rltui best`, with its notes and warnings."""
    pick = pick_best(reader, latest=latest)
    return Entrants([pick.entry], [*pick.notes, pick.summary], list(pick.warnings), pick.ranking)


def is_standalone(path: str, question: Question, settings: EvaluationSettings) -> bool:
    """Return whether the path belongs to no experiment, but could be played as it is."""
    with suppress(ReadError):
        Reader(dataclasses.replace(question, paths=(path,), staging=None))
        return False
    storage = storage_for(path)
    if storage.stat(path) is None:
        return False
    return settings.command is not None or resembles_rllib([entry.name for entry in storage.entries(path)])


def outside_an_experiment(path: str) -> RankedCheckpoint:
    """Return an unscored entry for a checkpoint that no trial lists."""
    folder = parent_of(path)
    trial = Trial("", Experiment(name_of(folder), folder))
    return RankedCheckpoint(trial, Checkpoint(path, None, "guess"), None)
