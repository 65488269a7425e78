"""Build the experiment and its trials from a `ConsoleState`."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rltui.model import Experiment, Status, Trial, history_of
from rltui.model.metrics import TIMESTAMP
from rltui.sources.console.namesakes import id_in
from rltui.sources.console.state import UNNAMED, ConsoleState
from rltui.sources.console.trial_log import TrialLog, full_name
from rltui.sources.console.values import Rounded, agree
from rltui.sources.early_stopping import Ending, early_stops

_RLLIB_NAME = re.compile(
    r"(A?PPO|DDPPO|IMPALA|Impala|DQN|SimpleQ|R2D2|APEX(?:_DDPG)?|SAC|TQC|(?:MA)?DDPG|TD3|A[23]C|PG|ES|ARS|"
    r"MARWIL|BC|[CI]QL|CRR|QMIX|DreamerV3)(?:Trainer)?_(.+)_(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8})$"
)
_ENDS_IN_ID = re.compile(r"(.+)_(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8}|\d{5})$")
_NESTING_LIMIT = 32
# Ray prints every 30 s, but Python buffers a redirected stdout, which can hold back minutes of that.
_SILENCE_SECONDS = 600
_DROPS_RESULTS = "A console log drops results, rounds numbers and holds no checkpoints."
_ONLY_LEADER = "The log has no table of trials, so it shows only the best one."


def is_live(state: ConsoleState, modified: float) -> bool:
    """Return whether the run may be going on, given when its log last changed."""
    ended = state.facts.ended or state.ending.driver_error or state.ending.job_ending
    return not ended and time.time() - modified < _SILENCE_SECONDS


def experiment_in(state: ConsoleState, name: str, path: str, *, live: bool) -> Experiment:
    facts, shift = state.facts, state.facts.zone_shift or 0
    # Ray 2.10 and later name their temporary staging folder in the legacy output.
    lasting = facts.folder and not facts.folder.endswith("driver_artifacts")
    where = facts.folder if lasting else "the experiment's folder"
    if sum(log.train_version is not None for log in state.shown_trials.values()) > 1:
        where = "each run's folder"
    known = {field: value for field, value in vars(facts).items() if field in Experiment.__annotations__}
    # The log's dates cannot be compared with the timestamps of results unless its time zone is known.
    comparable = facts.zone_shift is not None or not any(map(_has_timestamp, state.trials.values()))
    only_leader = bool(state.shown_trials) and not state.trials and facts.metric is not None
    return replace(
        Experiment(name, path, "console", live, **known),
        started=facts.started and facts.started + shift,
        driver_error=state.ending.driver_error,
        job_ending=state.ending.job_ending,
        log_time=facts.now + shift if facts.now and comparable else None,
        verbose_dumps=state.dumps,
        notes=(f"{_DROPS_RESULTS} Open {where} for all of them.", *[_ONLY_LEADER] * only_leader),
    )


def trials_in(state: ConsoleState, experiment: Experiment, before: Mapping[str, Trial]) -> dict[str, Trial]:
    """Return the trials by Ray's name. Those that equal their entry in `before` stay the same object."""
    logs = dict(state.shown_trials)
    if len(logs) > 1 and UNNAMED in logs and logs[UNNAMED].status is Status.PENDING:
        del logs[UNNAMED]  # the trials have been named since
    swept = state.swept_names()
    ids = Counter(map(id_in, logs))
    envs = {_rllib_names(name): env for name, log in logs.items() if (env := _env_of(log))}
    stops = _early_stops(list(logs.values()), experiment)
    custom = _custom_names(list(logs.values()))
    trials = {}
    for name, log in logs.items():
        old = before.get(name)
        fields = _fields(log, experiment, swept, envs)
        fields["id"] = id_in(name) if ids[id_in(name)] == 1 else name
        fields["name"] = log.printed_name if log.printed_name in custom else None
        fields["stopped_before"] = stops.get(name)
        if log.status is Status.ERROR and not log.error and log.printed_name in state.roster.strays:
            fields["error"] = state.roster.strays[log.printed_name].error
        fields["updated"] = _updated(log, state)
        if old is None or not _same_rows(old, log):
            trials[name] = Trial(history=history_of(log.rows), checkpoints=(), **fields)
        elif any(getattr(old, field) != value for field, value in fields.items()):
            trials[name] = replace(old, **fields)
        else:
            trials[name] = old
    return trials


def _early_stops(run: list[TrialLog], experiment: Experiment) -> dict[str, int]:
    endings = [Ending(log.status, log.rows[-1] if log.rows else None, {}, log.config) for log in run]
    stops = early_stops(experiment, endings)
    return {run[at].name: whole for at, whole in stops.items()}


def _custom_names(run: list[TrialLog]) -> set[str]:
    """Return the names that `trial_name_creator` gave. Ray's own are the trainable's name and the id."""
    names = [
        log.printed_name for log in run if log.listed and not (log.train_version or _rllib_names(log.name))
    ]
    stems = [found[1] if (found := _ENDS_IN_ID.match(name)) else None for name in names]
    all_custom = len(set(stems)) > 1 and len(set(stems)) * 2 > len(names)
    return {name for name, stem in zip(names, stems, strict=True) if stem is None or all_custom}


def _has_timestamp(log: TrialLog) -> bool:
    return bool(log.rows) and log.updated is not None and log.updated == log.rows[-1].finite(TIMESTAMP)


def _updated(log: TrialLog, state: ConsoleState) -> float | None:
    if log.updated is None or (log.seen_at < state.status_tables and log.status is Status.RUNNING):
        return None  # it may have reported since a table last had room for it
    return log.updated if _has_timestamp(log) else log.updated + (state.facts.zone_shift or 0)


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
        "params": {name: _plain(flat[full]) for name in swept if (full := full_name(name, flat)) in flat},
        "configs": tuple(zip(firsts, configs, strict=True)) if log.earlier_configs else (),
        "algorithm": names[0] if names else None,
        "resources": log.resources,
        "error": log.error and log.error.rstrip(),
        "error_file": log.error_file,
        "logged_checkpoint": log.checkpoint,
        "train_version": log.train_version,
    }


def _status(log: TrialLog, experiment: Experiment) -> Status:
    if experiment.live or log.status not in (Status.RUNNING, Status.PAUSED):
        return log.status
    # Without a table, Ray may simply not have said how the trial ended.
    return Status.INTERRUPTED if log.listed else Status.UNKNOWN


def _with_defaults(shown: Mapping[str, Any], full: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(full)
    for short, value in shown.items():
        name = full_name(short, full)
        if name not in full or not agree(value, full[name]):
            flat[name] = value
    return flat


def _rllib_names(trial_name: str) -> tuple[str, str] | None:
    """Return the algorithm and the environment in a name like PPO_CartPole-v1_386b8_00001."""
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
        *folders, key = name.split("/", _NESTING_LIMIT)
        inner = config
        for folder in folders:
            if not isinstance(inner.get(folder), dict):
                inner[folder] = {}
            inner = inner[folder]
        inner.setdefault(key, {} if value == {} else _plain(value))
    return config
