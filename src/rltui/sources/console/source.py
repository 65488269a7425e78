"""One console log, followed as it grows."""

from __future__ import annotations

import copy
import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rltui.formats.encoding import decoded
from rltui.formats.growing import LINE_LIMIT, TOO_LONG, GrowingLines
from rltui.model.errors import ReadError
from rltui.model.experiment import Experiment, Problem, Snapshot, Status, Trial
from rltui.model.history import history_of
from rltui.model.text import plural, size
from rltui.sources.base import Options, Source
from rltui.sources.console.ledger import UNNAMED, Ledger, id_in
from rltui.sources.console.scanner import Dump, Record, Scanner
from rltui.sources.console.trial_log import TrialLog
from rltui.sources.console.values import Rounded, agree
from rltui.storage import is_url, name_of, parent_of, storage_for

# Ray prints every 30 s, but Python buffers a redirected stdout, which can hold back minutes of that.
_SILENCE_SECONDS = 600
_RLLIB_NAME = re.compile(
    r"(A?PPO|DDPPO|IMPALA|Impala|DQN|SimpleQ|R2D2|APEX(?:_DDPG)?|SAC|TQC|(?:MA)?DDPG|TD3|A[23]C|PG|ES|ARS|"
    r"MARWIL|BC|[CI]QL|CRR|QMIX|DreamerV3)(?:Trainer)?_(.+)_(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8})$"
)
_DROPS_RESULTS = "A console log drops results, rounds numbers and holds no checkpoints."


class ConsoleSource(Source):
    """The trials that can be rebuilt from what Ray printed."""

    def __init__(self, path: str, options: Options) -> None:
        super().__init__(path, options)
        self._file: GrowingLines | None = None
        self._snapshot = Snapshot()
        self._unreadable: Problem | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._scanner, self._ledger = Scanner(), Ledger()
        self._shown = self._ledger
        """The ledger with what the unfinished end of the log adds."""
        self._trials: dict[str, Trial] = {}
        self._problems: dict[Problem, None] = {}

    def refresh(self, *, thorough: bool = True) -> None:
        unreadable, self._unreadable = self._unreadable, None
        try:
            grew = self._read()
        except ReadError as error:
            grew, self._unreadable = True, Problem(self.path, error.cause, error.advice)
        if grew or unreadable or self._snapshot.live != self._is_live(self._shown):
            self._publish()

    def snapshot(self) -> Snapshot:
        return self._snapshot

    def watched_folders(self) -> list[str]:
        return [] if is_url(self.path) else [parent_of(self.path)]

    def _read(self) -> bool:
        self._file = self._file or GrowingLines(storage_for(self.path), self.path, follow=self.options.follow)
        if not self._file.poll():
            if self._file.stat is None:
                raise ReadError("There is no such file.", "Check the path.")
            return False
        if self._file.restarted:
            self._start_over()
        for line in self._file.lines():
            if line is TOO_LONG:
                self._problems[Problem(self.path, f"A line longer than {size(LINE_LIMIT)} was skipped.")] = (
                    None
                )
                continue
            for record in _records(self._scanner, line):
                self._ledger.add(record)
        return True

    def _is_live(self, ledger: Ledger) -> bool:
        stat = self._file.stat if self._file else None
        return stat is not None and not ledger.facts.ended and time.time() - stat.modified < _SILENCE_SECONDS

    def _with_unfinished_end(self) -> Ledger:
        scanner, ledger = copy.deepcopy(self._scanner), self._ledger.fork()
        unfinished = self._file.unfinished if self._file else b""
        more_to_come = self.options.follow and self._is_live(self._ledger)
        for record in (_records(scanner, unfinished) if unfinished else []) + scanner.flush():
            # Half a result would be told as a whole one. Only a dump with parameters shows where it ends.
            if not (more_to_come and isinstance(record, Dump) and not record.config):
                ledger.add(record)
        return ledger

    def _publish(self) -> None:
        stale = self._ledger.touched | self._shown.touched
        self._ledger.touched = set()
        ledger = self._shown = self._with_unfinished_end()
        stale |= ledger.touched
        logs = dict(ledger.trials)
        if len(logs) > 1 and UNNAMED in logs and logs[UNNAMED].status is Status.PENDING:
            del logs[UNNAMED]  # the trials have been named since

        experiment = self._experiment(ledger)
        experiment = next((known for known in self._snapshot.experiments if known == experiment), experiment)
        swept = ledger.swept_names()
        ids = Counter(map(id_in, logs))
        envs = {_rllib_names(name): env for name, log in logs.items() if (env := _env_of(log))}
        trials = {}
        for name, log in logs.items():
            old = self._trials.get(name)
            fields = _fields(log, experiment, swept, envs)
            fields["id"] = id_in(name) if ids[id_in(name)] == 1 else name
            if old is None or (name in stale and not _same_rows(old, log)):
                trials[name] = Trial(history=history_of(log.rows), checkpoints=(), **fields)
            elif any(getattr(old, field) != value for field, value in fields.items()):
                trials[name] = replace(old, **fields)
            else:
                trials[name] = old
        self._trials = trials

        problems = [*self._problems, *filter(None, [self._unreadable])]
        if unread := self._ledger.unread_rows:
            cause = f"{plural(unread, 'row')} of its status tables could not be read."
            problems.append(Problem(self.path, cause, "Open the experiment's folder, or the original log."))
        if not trials and not problems:
            advice = "Pass the experiment's folder, or a log of Tune's output with verbose=1 or more."
            problems = [Problem(self.path, "It holds no trials in Ray's console output.", advice)]
        # An empty log that is being followed is a job that has yet to print.
        known = bool(trials) or (self.options.follow and experiment.live)
        new = Snapshot((experiment,) if known else (), tuple(trials.values()), tuple(problems))
        old_parts = (self._snapshot.experiments, self._snapshot.trials, self._snapshot.problems)
        if (new.experiments, new.trials, new.problems) != old_parts:
            self._snapshot = new

    def _experiment(self, ledger: Ledger) -> Experiment:
        facts = ledger.facts
        # Ray 2.10 and later name their staging folder in the legacy output, and that one does not last.
        lasting = facts.folder and not facts.folder.endswith("driver_artifacts")
        where = facts.folder if lasting else "the experiment's folder"
        return Experiment(
            name=name_of(self.path),
            path=self.path,
            live=self._is_live(ledger),
            metric=facts.metric,
            mode=facts.mode,
            scheduler=facts.scheduler,
            planned_trials=facts.planned_trials,
            started=facts.started,
            version=facts.version,
            cluster=facts.cluster,
            verbose_dumps=ledger.dumps,
            notes=(f"{_DROPS_RESULTS} Open {where} for all of them.",),
        )


def _records(scanner: Scanner, line: bytes) -> list[Record]:
    """A lone carriage return ends a line too: a progress bar's, or every line of some saved logs."""
    return [record for part in decoded(line).split("\r") for record in scanner.feed(part)]


def _same_rows(old: Trial, log: TrialLog) -> bool:
    if len(old.history) != len(log.rows):
        return False
    # Only a last row is ever revised, and a tentative one may have hidden a revision of the one before.
    recent = range(max(len(log.rows) - 2, 0), len(log.rows))
    return all(repr(old.history.row(at)) == repr(log.rows[at]) for at in recent)


def _fields(
    log: TrialLog, experiment: Experiment, swept: list[str], envs: Mapping[tuple[str, str] | None, str]
) -> dict[str, Any]:
    flat = _with_defaults(log.config, log.full_config)
    names = _rllib_names(log.name)
    if names is not None:
        flat.setdefault("env", envs.get(names, names[1]))
    config = _nested(flat)
    firsts = [0, *(rows for rows, _ in log.earlier_configs)]
    configs = [*(_nested(earlier) for _, earlier in log.earlier_configs), config]
    return {
        "experiment": experiment,
        "status": _status(log, experiment),
        "config": config,
        "params": {name: _plain(flat[name]) for name in swept if name in flat},
        "configs": tuple(zip(firsts, configs, strict=True)) if log.earlier_configs else (),
        "algorithm": names[0] if names else None,
        "resources": log.resources,
        "error": log.error and log.error.rstrip(),
        "updated": log.updated,
    }


def _status(log: TrialLog, experiment: Experiment) -> Status:
    if experiment.live or log.status not in (Status.RUNNING, Status.PAUSED):
        return log.status
    # Without a table, Ray may simply not have said how the trial ended.
    return Status.INTERRUPTED if log.listed else Status.UNKNOWN


def _with_defaults(shown: Mapping[str, Any], full: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(full)
    for name, value in shown.items():
        if name not in full or not agree(value, full[name]):
            flat[name] = value
    return flat


def _rllib_names(trial_name: str) -> tuple[str, str] | None:
    """The algorithm and the environment in a name like PPO_CartPole-v1_386b8_00001."""
    found = _RLLIB_NAME.match(trial_name)
    return (found[1], found[2]) if found else None


def _env_of(log: TrialLog) -> str | None:
    env = log.full_config.get("env") or log.config.get("env")
    return env if isinstance(env, str) else None


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Rounded) else value


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for name, value in flat.items():
        *folders, key = name.split("/", 32)
        inner = config
        for folder in folders:
            if not isinstance(inner.get(folder), dict):
                inner[folder] = {}
            inner = inner[folder]
        inner.setdefault(key, {} if value == {} else _plain(value))
    return config
