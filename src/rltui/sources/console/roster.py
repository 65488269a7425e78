"""Find the trial that a name in the log refers to. Ray lets several trials have the same custom name."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rltui.model import Status
from rltui.sources.console.namesakes import closest, has_id, same_values
from rltui.sources.console.trial_log import TrialLog

Values = Mapping[str, Any]


class Roster:
    def __init__(self) -> None:
        self.trials: dict[str, TrialLog] = {}  # The second trial that is called `a` is kept as `a#2`.
        self.strays: dict[str, TrialLog] = {}
        """By a shared name, what the log says of one of its trials without showing which."""
        self.configs_change = False  # Under PBT, another config does not mean another trial.
        self._unplaced: dict[str, tuple[Values, ...]] = {}  # The results of the strays.
        self._guessed: set[str] = set()
        self._sees_starts = False  # The older output does not say when a waiting trial starts.

    def copy(self) -> Roster:
        other = copy.copy(self)
        other.trials = {name: trial.copy() for name, trial in self.trials.items()}
        other.strays = {name: trial.copy() for name, trial in self.strays.items()}
        other._unplaced, other._guessed = dict(self._unplaced), set(self._guessed)
        return other

    @property
    def doubtful(self) -> list[str]:
        """The shared names of which a result or an error could not be given to one trial for certain."""
        unplaced = {name for name, results in self._unplaced.items() if results}
        # An error is certain if just one trial of that name has failed.
        failed = (name for name, stray in self.strays.items() if stray.error)
        unowned = {name for name in failed if sum(t.status is Status.ERROR for t in self.called(name)) != 1}
        return sorted(unplaced | self._guessed | unowned)

    def called(self, name: str) -> list[TrialLog]:
        found: list[TrialLog] = []
        while (trial := self.trials.get(_key(name, len(found)))) is not None:
            found.append(trial)
        return found

    def stray(self, name: str) -> TrialLog:
        return self.strays.setdefault(name, TrialLog(name))

    def at_work(self, name: str, config: Values) -> TrialLog:
        """Return the trial that reports, ends or fails under this name, or a stray if several may."""
        fitting = self._fitting(name, self.called(name), config) or [self._new(name)]
        running = [trial for trial in fitting if self._sees_starts and trial.status is Status.RUNNING]
        unfinished = [trial for trial in fitting if trial.status.unfinished]
        fitting = running or unfinished or fitting
        return fitting[0] if len(fitting) == 1 else self.stray(name)

    def starting(self, name: str, config: Values) -> TrialLog:
        """Return the trial that starts under this name. One that has completed does not start again."""
        self._sees_starts = True
        known = [one for one in self.called(name) if has_id(name) or one.status is not Status.TERMINATED]
        fitting = self._fitting(name, known, config) or [self._new(name)]
        return min(fitting, key=lambda one: (one.status is not Status.PENDING, one.status is Status.RUNNING))

    def in_table(self, rows: Sequence[tuple[str, Values, Values]]) -> list[TrialLog]:
        """Return the trial in each row of a table, given its name, parameters and result."""
        counts = Counter(name for name, _, _ in rows)
        found: list[TrialLog] = []
        for name, params, result in rows:
            known = self.called(name)
            # A name that stands once is no sign of a second trial, whatever its columns say.
            if len(known) == 1 and (counts[name] == 1 or has_id(name)):
                found += known
            else:
                taken = set(found) if known else ()
                found.append(self._in_row(name, [one for one in known if one not in taken], params, result))
        return found

    def _in_row(self, name: str, known: list[TrialLog], params: Values, result: Values) -> TrialLog:
        fitting = self._fitting(name, known, params) or [self._new(name)]
        if len(fitting) > 1:
            fitting = [one for one in fitting if same_values(result, one.last)] or fitting
            if result and any(one.config != fitting[0].config for one in fitting):
                self._guessed.add(name)
        return fitting[0]

    def hold(self, trial: TrialLog, result: Values) -> None:
        """Keep the result, if it is a stray's, until a table shows whose it is."""
        if self.strays.get(trial.name) is trial:
            self._unplaced[trial.name] = (*self._unplaced.get(trial.name, ())[-1000:], result)

    def claim(self, name: str, shown: Values) -> Values | None:
        """Return the held result that a row of a table shows, and forget it."""
        held = self._unplaced.get(name, ())
        found = next((result for result in held if same_values(shown, result)), None)
        if found is not None:
            self._unplaced[name] = tuple(result for result in held if result is not found)
        return found

    def forget_superseded(self) -> None:
        """Drop the held results of the names whose trials a table has shown with their last results."""
        for name in list(self._unplaced):
            if all(trial.listed and not trial.status.unfinished for trial in self.called(name)):
                del self._unplaced[name]

    def _fitting(self, name: str, known: list[TrialLog], config: Values) -> list[TrialLog]:
        if has_id(name):
            return known
        return closest(known, config) or (known if self.configs_change else [])

    def _new(self, name: str) -> TrialLog:
        trial = TrialLog(_key(name, len(self.called(name))))
        trial.printed_name = name
        self.trials[trial.name] = trial
        return trial


def _key(name: str, earlier: int) -> str:
    return f"{name}#{earlier + 1}" if earlier else name
