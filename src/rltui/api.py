"""The Python API. It gives the same answers as the commands; `docs/api.md` describes it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal
from warnings import warn

from rltui.analysis.pick.warnings import about_checkpoint_table, mixed_environments
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.rank import Scope
from rltui.model import EvaluationError, Mode, UsageError, lookup
from rltui.query.answers import checkpoint_fields, ranking_fields, trial_fields
from rltui.query.best import best_config, candidates_of, pick_best, read_objectives
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.sources.discovery import Discovery
from rltui.sources.source_set import no_experiment
from rltui.storage import absolute

if TYPE_CHECKING:
    import pandas as pd

_TRIAL_COLUMNS = ["id", "experiment", "path", "status", "iteration", "env_steps", "value"]
_TRIAL_COLUMNS += ["checkpoints", "error"]
_CHECKPOINT_COLUMNS = ["path", "experiment", "trial", "iteration", "value", "evidence"]


@dataclass(frozen=True)
class Checkpoint(os.PathLike[str]):
    """A picked checkpoint. Pass it wherever a path is wanted."""

    path: str
    experiment: str
    trial: str
    iteration: int | None
    value: float | None
    evidence: str
    metric: str | None
    mode: str | None
    warnings: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class Evaluation:
    """One checkpoint's scores. `low` and `high` bound a 95% interval for the mean."""

    path: str
    trial: str | None
    episodes: int
    returns: list[float]
    mean: float
    sd: float | None
    low: float | None
    high: float | None
    training_value: float | None
    policies: dict[str, float]
    metrics: dict[str, float] = field(default_factory=dict)
    """The mean of `return`, `length` and each `info.KEY`."""
    cut: int = 0
    """How many episodes were stopped at the step limit."""
    env: str | None = None
    """The env that was played, in words."""
    settled: bool = False
    """After a race, whether no rival is better by more than the tolerance, at 95%."""
    rating: float | None = None
    """After cross-play, its rating."""


class Experiment:
    """What `load` returns. Each call looks at the disk again, and reads only what its answer needs."""

    def __init__(self, paths: tuple[str, ...], staging: str | None) -> None:
        self._paths = paths
        self._staging = staging

    def __repr__(self) -> str:
        return f"rltui.load({', '.join(map(repr, self._paths))})"

    def trials(
        self,
        metric: str | None = None,
        mode: Mode | None = None,
        *,
        scope: Scope = "last",
        trial: str | None = None,
        where: str | None = None,
    ) -> pd.DataFrame:
        """Return one row per trial, best first, with a column for each swept parameter."""
        reader = self._reader(metric=metric, mode=mode, scope=scope, trial=trial, where=where)
        trials = reader.trials(Detail.STATE | Detail.CHECKPOINTS)
        read_objectives(reader)
        ranked = reader.ranked_trials()
        rows = [trial_fields(entry, reader.snapshot) for entry in ranked]
        for row, (one, _, _) in zip(rows, ranked, strict=True):
            row["params"] |= {name: lookup(one.config, name) for name in one.differing_code}
        names = dict.fromkeys(name for row in rows for name in row["params"])
        params = {name: f"config/{name}" if name in _TRIAL_COLUMNS else name for name in names}
        for row in rows:
            own = row.pop("params")
            # A parameter called `name` keeps its column, as in 1.0.
            row.update({column: own.get(name, math.nan) for name, column in params.items()})
        ranking = reader.ranking
        _warn([*reader.warnings(), *mixed_environments(trials, ranking), *one_of_several(ranking)])
        return _frame(rows, [*_TRIAL_COLUMNS, *params.values()], {**ranking_fields(ranking), "scope": scope})

    def checkpoints(
        self,
        metric: str | None = None,
        mode: Mode | None = None,
        *,
        trial: str | None = None,
        where: str | None = None,
        trial_metric: str | None = None,
        trial_mode: Mode | None = None,
        trial_scope: Scope | None = None,
    ) -> pd.DataFrame:
        """Return one row per complete checkpoint, best first; the unscored come last."""
        two_step = {"trial_metric": trial_metric, "trial_mode": trial_mode, "trial_scope": trial_scope}
        reader = self._reader(metric=metric, mode=mode, trial=trial, where=where, **two_step)
        candidates = candidates_of(reader)
        rows = list(map(checkpoint_fields, candidates.ranked))
        _warn([*reader.warnings(), *about_checkpoint_table(reader.trials(), candidates.ranking)])
        return _frame(rows, _CHECKPOINT_COLUMNS, ranking_fields(candidates.ranking))

    def history(self, *, trial: str | None = None, where: str | None = None) -> pd.DataFrame:
        """Return a row per result and a column per metric. `superseded` marks rows a restart replaced."""
        from rltui.export.history import history_frame

        reader = self._reader(trial=trial, where=where)
        trials = reader.trials(Detail.HISTORY)
        _warn(reader.warnings())
        return history_frame([trial for trial in trials if trial.path is not None] or trials)

    def best_checkpoint(
        self,
        metric: str | None = None,
        mode: Mode | None = None,
        *,
        trial: str | None = None,
        where: str | None = None,
        trial_metric: str | None = None,
        trial_mode: Mode | None = None,
        trial_scope: Scope | None = None,
        latest: bool = False,
    ) -> Checkpoint:
        """Return the checkpoint that `rltui best` picks, with its warnings. Raises `rltui.Error` if none."""
        two_step = {"trial_metric": trial_metric, "trial_mode": trial_mode, "trial_scope": trial_scope}
        reader = self._reader(metric=metric, mode=mode, trial=trial, where=where, **two_step)
        pick = pick_best(reader, latest=latest)
        fields = {**checkpoint_fields(pick.entry), **ranking_fields(pick.ranking)}
        return Checkpoint(**fields, warnings=pick.warnings)

    def best_config(
        self,
        metric: str | None = None,
        mode: Mode | None = None,
        *,
        scope: Scope = "last",
        trial: str | None = None,
        where: str | None = None,
    ) -> dict[str, Any]:
        """Return the config that `rltui best --config` prints. Raises `rltui.Error` if no trial leads."""
        winner = best_config(self._reader(metric=metric, mode=mode, scope=scope, trial=trial, where=where))
        _warn(winner.warnings)
        return deepcopy(dict(winner.config))

    def _reader(self, **asked: Any) -> Reader:
        return Reader(Question(self._paths, self._staging, **asked))


def load(
    path: str | os.PathLike[str], *more: str | os.PathLike[str], staging: str | os.PathLike[str] | None = None
) -> Experiment:
    """Open whatever the commands take as PATH. Raises `rltui.Error` if that holds no experiment."""
    paths = tuple(map(absolute, (path, *more)))
    for one in paths:
        if not Discovery().targets(one):
            raise no_experiment(one)
    return Experiment(paths, None if staging is None else absolute(staging))


def evaluate(
    checkpoint: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Experiment,
    episodes: int | None = None,
    *,
    seed: int = 0,
    explore: bool = False,
    max_steps: int | None = None,
    timeout: float = 600.0,
    python: str | None = None,
    ignore_version: bool = False,
    imports: Sequence[str] = (),
    env: str | None = None,
    env_config: Mapping[str, Any] | None = None,
    command: str | None = None,
    mode: Mode = "max",
    workers: int | None = None,
    address: str | None = None,
    cache: bool = True,
    script: str | None = None,
    env_from: Literal["training", "evaluation"] = "training",
    policy: str | None = None,
    score: str = "return",
    top: int | Literal["all"] | None = None,
    seconds: float | None = None,
    tolerance: str | float = "5%",
    versus: bool = False,
    follow: bool = False,
    copy: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Play a checkpoint in a child process, or race several and return the winner. This runs their code.

    With `top`, `versus` or `follow`, `checkpoint` may be an experiment.
    """
    given = dict(locals())
    from rltui.evaluation.client.evaluator import Evaluator
    from rltui.evaluation.entrants import entrants, refuse_while_following
    from rltui.evaluation.follow.following import follow as follow_run
    from rltui.evaluation.race.candidates import Candidate
    from rltui.evaluation.settings import EvaluationSettings, direction
    from rltui.evaluation.versus.tournament import cross_play
    from rltui.export import place
    from rltui.export.destination import check_destination

    given["mode"] = direction(mode, command=command, score=None if score == "return" else score)
    settings = EvaluationSettings(
        **{n: x for n, x in given.items() if n in EvaluationSettings.__dataclass_fields__}
    )
    paths = checkpoint._paths if isinstance(checkpoint, Experiment) else checkpoint
    several = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    question = Question(
        tuple(map(absolute, several)), mode=settings.mode if settings.has_own_direction else None
    )
    if not question.paths:
        raise UsageError("There is no checkpoint to evaluate.", "Name at least one.")
    if copy is not None:
        check_destination(copy, follow_link=False)
    if follow:
        refuse_while_following(top=top, versus=versus)
        standings = follow_run(question, settings, copy)
    else:
        candidates = [Candidate(question.paths[0])]
        if top is not None or versus or len(several) > 1 or paths is not checkpoint:
            found = entrants(question, None if top is None else str(top), settings, versus=versus)
            candidates = found.candidates
            _warn(found.warnings)
        elif isinstance(picked := several[0], Checkpoint):
            candidates = [Candidate(picked.path, picked.trial, picked.iteration, picked.value)]
        with Evaluator() as evaluator:
            standings = (cross_play if versus else Evaluator.evaluate)(evaluator, candidates, settings)
    if standings.best is None:
        raise standings.failure or EvaluationError(f"No episode of {question.paths[0]} finished.")
    _warn(standings.warnings)
    if copy is not None and not follow:
        place.copy(standings.best.path, copy)
    fields: dict[str, Any] = {"rating": None, **standings.best.to_json(), "settled": standings.settled}
    return Evaluation(**{name: fields[name] for name in Evaluation.__dataclass_fields__})


@contextmanager
def registered_by(
    script: str | None = None,
    *,
    imports: Sequence[str] = (),
    until: Sequence[str] = (),
    protect: str | os.PathLike[str] | None = None,
) -> Iterator[None]:
    """Run a training script in this process, under the guard, until it has registered the names in `until`.

    Until the block ends, nothing in this process writes into the experiment of the checkpoint `protect`.
    """
    from rltui.evaluation.settings import parse_script
    from rltui.evaluation.worker import script as runner
    from rltui.evaluation.worker.failure import Failed

    text = None if script is None else parse_script(script).text()
    checkpoint = None if protect is None else absolute(protect)
    try:
        with runner.registered_by(text, imports=imports, until=until, protect=checkpoint):
            yield
    except Failed as failure:
        raise EvaluationError(failure.cause, failure.advice) from failure.__cause__


def _frame(rows: list[dict[str, Any]], columns: list[str], about: Mapping[str, Any]) -> pd.DataFrame:
    import pandas as pd

    names = dict.fromkeys([*columns, *(name for row in rows for name in row)])
    frame = pd.DataFrame(rows, columns=list(names))
    counters = {name: "Int64" for name in ("iteration", "env_steps") if name in columns}
    frame = frame.astype({"value": "float64", **counters})
    frame.attrs.update(about)
    return frame


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        warn(warning, stacklevel=3)
