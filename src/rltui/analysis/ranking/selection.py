"""Selects trials by `--trial` and `--where`, and resolves the names in filters and added columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rltui.analysis.ranking.expression import Expression
from rltui.analysis.ranking.metric import Metric, UnknownMetric, matches, resolve, suggestion
from rltui.analysis.ranking.objectives import pareto_front
from rltui.analysis.ranking.parameters import setting_of
from rltui.analysis.ranking.rank import Ranking, value_of
from rltui.model import NothingQualifies, Snapshot, Trial, UsageError, flattened, lookup, metrics
from rltui.model.text import listing, setting
from rltui.storage import name_of

Getter = Callable[[Trial], Any]


class _Shown(str):
    """Text that also equals what the table shows for it, as in `optimizer == "Adam"` for a class."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other in (str(self), setting(str(self)))

    def __ne__(self, other: object) -> bool:
        return not self == other


class _AnyCase(_Shown):
    """A status that compares without regard to case, and equals the table's word: `status == "done"`."""

    __hash__ = str.__hash__
    word = ""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, str):
            return False
        if other.upper() == "DONE":  # A stopped trial is TERMINATED too, but the table does not call it done.
            return self.word == "TERMINATED"
        return other.upper() in (str(self), self.word)


def _status(trial: Trial) -> str:
    status = _AnyCase(trial.status.value)
    status.word = status_word(trial)
    return status


def status_word(trial: Trial) -> str:
    return trial.outcome.upper()


def _setting(trial: Trial, name: str) -> Any:
    value = setting_of(trial, name)
    return _Shown(value) if isinstance(value, str) and value.startswith("<") else value


_FACTS: dict[str, Getter] = {
    "id": lambda trial: trial.id,
    "trial": lambda trial: trial.id,
    "experiment": lambda trial: trial.experiment.name,
    "status": _status,
    "iteration": lambda trial: trial.iteration,
    "iter": lambda trial: trial.iteration,
    "env_steps": lambda trial: trial.env_steps,
    "checkpoints": lambda trial: trial.checkpoint_count,
    "algorithm": lambda trial: trial.algorithm,
    "error": lambda trial: trial.error,
}
_PRESENT_OR_NOT = ("error", "checkpoints", "ckpts")
"""As a filter, each of these matches the trials that have one."""
_LAST_FACTS: dict[str, Getter] = {
    "ckpts": _FACTS["checkpoints"],
    "steps": _FACTS["env_steps"],
    "name": lambda trial: trial.name,
    "stopped_early": lambda trial: trial.stopped_early,
}
"""A parameter, metric or config key of the same name takes precedence over these."""


class Fields:
    """Resolves a name to a trial's fact, swept parameter, metric or config key, tried in that order."""

    def __init__(self, snapshot: Snapshot, ranking: Ranking) -> None:
        self.metrics_used: list[Metric] = []
        self.needs_every_row = False
        self.needs_checkpoints = False
        self.snapshot = snapshot
        self._ranking = ranking

    def knows(self, name: str) -> bool:
        try:
            return Fields(self.snapshot, self._ranking)._find(name) is not None
        except UnknownMetric:
            return False
        except UsageError:
            return True  # an ambiguous name is reported when it is used

    def getter(self, name: str) -> Getter:
        """Return the function that gives a trial's value for this name."""
        if (getter := self._find(name)) is not None:
            return getter
        known, swept = self.snapshot.metric_names, self.snapshot.param_names
        advice = suggestion(name, [*_FACTS, *swept, *metrics.ALIASES, *known, *config_names(self.snapshot)])
        if name.upper() in ("RUNNING", "PENDING", "PAUSED", "TERMINATED", "ERROR", "INTERRUPTED"):
            advice = f'Text goes in quotes: status == "{name.upper()}".'
        raise UnknownMetric(f"No trial has a parameter or metric `{name}`.", advice)

    def _find(self, name: str) -> Getter | None:
        known, swept = self.snapshot.metric_names, self.snapshot.param_names
        self.needs_checkpoints |= name in ("checkpoints", "ckpts")
        if name in _FACTS and (name not in (*known, *swept) or name in ("status", "env_steps")):
            return _FACTS[name]
        if name in swept:
            return partial(_setting, name=name)
        if name in known or name in metrics.ALIASES:
            return self._metric(resolve(name, known))
        if name == "value":
            return lambda trial: value_of(trial, self._ranking).value
        key = name.removeprefix("config/")
        if any(lookup(trial.config, key, self) is not self for trial in self.snapshot.trials):
            return partial(_setting, name=key)
        if len(found := matches(name, swept)) == 1:
            return partial(_setting, name=found[0])
        if matches(name, known):
            return self._metric(resolve(name, known))
        settings = config_names(self.snapshot)
        if len(found := matches(name, settings)) == 1:
            return partial(_setting, name=found[0])
        if found:
            choices = listing(found, 6)
            raise UsageError(f"`{name}` is the ending of several settings.", f"Choose one: {choices}.")
        if name in _LAST_FACTS:
            return _LAST_FACTS[name]
        if name == "pareto" and self.snapshot.objectives:
            self.needs_every_row = True
            return lambda trial: pareto_front(self.snapshot).get(trial.key)
        if name == "best":
            self.needs_every_row = True
            return lambda trial: value_of(trial, replace(self._ranking, scope="all")).value
        return None

    def expression(self, text: str) -> Getter:
        """Return the function that gives a trial's value for a name or an expression."""
        if self.is_one_name(text):
            return self.getter(text)
        expression = Expression(text, self.knows)
        getters = {name: self.getter(name) for name in expression.names}
        return lambda trial: expression(lambda name: getters[name](trial))

    def condition(self, text: str) -> Getter:
        """Return the function that says whether a trial matches a filter. Raises `UsageError`."""
        matches_filter = self.expression(text)
        tested = [text] if self.is_one_name(text) else Expression(text, self.knows).require_condition()
        for name in tested:
            values = map(self.getter(name), self.snapshot.trials)
            example = next((value for value in values if value not in (None, False, True)), None)
            if example is not None and name not in _PRESENT_OR_NOT:
                raise UsageError(
                    f"The filter `{text}` is not a condition: `{name}` is not true or false.",
                    f"Compare it with a value, as in {name} == {example!r:.40}.",
                )
        return matches_filter

    def select(self, trial: str | None, where: str | None) -> Sequence[Trial]:
        """Return the trials that `--trial` and `--where` choose."""
        matches_filter = None if where is None else self.condition(where)
        trials = self.snapshot.trials if trial is None else [find_trial(self.snapshot.trials, trial)]
        return list(filter(matches_filter, trials))

    def is_one_name(self, text: str) -> bool:
        known = text in self.snapshot.metric_names or text in self.snapshot.param_names
        return known or (not re.search(r"[\s<>=()]", text) and self.knows(text))

    def _metric(self, metric: Metric) -> Getter:
        self.metrics_used.append(metric)
        return lambda trial: metric.of(metric.newest(trial.history))


def config_names(snapshot: Snapshot) -> list[str]:
    """Return the config keys. A few trials of each experiment are enough, since the rest have the same."""
    samples = {(trial.experiment.path, len(trial.config)): trial for trial in snapshot.trials}
    return list(dict.fromkeys(name for trial in samples.values() for name, _ in flattened(trial.config)))


def find_trial(trials: Sequence[Trial], text: str) -> Trial:
    """Return the trial with this id, name, folder name or path, or a unique ending of one of those."""
    text = str(text).rstrip("/")  # the API may be given a number or a Path

    def names(trial: Trial) -> tuple[str, ...]:
        path = trial.path or ""
        return (
            trial.id,
            f"{trial.experiment.name}/{trial.id}",
            name_of(path or trial.id),
            path,
            trial.name or "",
        )

    found = (
        [trial for trial in trials if text in names(trial)]
        or [trial for trial in trials if trial.id.endswith(text)]
        or [trial for trial in trials if any(name.endswith(text) for name in names(trial))]
    )
    if len(found) == 1 and text:
        return found[0]
    several = len({trial.experiment.path for trial in trials}) > 1
    ids = [f"{t.experiment.name}/{t.id}" if several else t.id for t in found or trials]
    if found:
        raise UsageError(f"`{text}` fits {len(found)} trials.", f"Choose one: {listing(ids, 8)}.")
    advice = f"The trials are {listing(ids, 8)}." if ids else ""
    raise NothingQualifies(f"No trial is called `{text}`.", advice)
