"""Build `Trial` objects from a `ConsoleState`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rltui.model import Experiment, Status, Trial, history_of
from rltui.sources.console.state import UNNAMED, ConsoleState, id_in
from rltui.sources.console.trial_log import TrialLog
from rltui.sources.console.values import Rounded, agree

_RLLIB_NAME = re.compile(
    r"(A?PPO|DDPPO|IMPALA|Impala|DQN|SimpleQ|R2D2|APEX(?:_DDPG)?|SAC|TQC|(?:MA)?DDPG|TD3|A[23]C|PG|ES|ARS|"
    r"MARWIL|BC|[CI]QL|CRR|QMIX|DreamerV3)(?:Trainer)?_(.+)_(?:[0-9a-f]{5}_\d{5}|[0-9a-f]{8})$"
)
_NESTING_LIMIT = 32


def trials_in(state: ConsoleState, experiment: Experiment, before: Mapping[str, Trial]) -> dict[str, Trial]:
    """Return the trials by Ray's name. Those that equal their entry in `before` stay the same object."""
    logs = dict(state.trials)
    if len(logs) > 1 and UNNAMED in logs and logs[UNNAMED].status is Status.PENDING:
        del logs[UNNAMED]  # the trials have been named since
    swept = state.swept_names()
    ids = Counter(map(id_in, logs))
    envs = {_rllib_names(name): env for name, log in logs.items() if (env := _env_of(log))}
    trials = {}
    for name, log in logs.items():
        old = before.get(name)
        fields = _fields(log, experiment, swept, envs)
        fields["id"] = id_in(name) if ids[id_in(name)] == 1 else name
        if old is None or not _same_rows(old, log):
            trials[name] = Trial(history=history_of(log.rows), checkpoints=(), **fields)
        elif any(getattr(old, field) != value for field, value in fields.items()):
            trials[name] = replace(old, **fields)
        else:
            trials[name] = old
    return trials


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
