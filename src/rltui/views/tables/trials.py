"""The columns of the trial table."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from rltui.analysis.activity.progress import is_stalled, progress
from rltui.analysis.activity.tracebacks import exception_line
from rltui.analysis.ranking.environments import environment_names
from rltui.analysis.ranking.key_metrics import user_metrics
from rltui.analysis.ranking.metric import LOGGED_EVALUATION, Metric, family, is_counter, named, own_metrics
from rltui.analysis.ranking.objectives import pareto_front
from rltui.analysis.ranking.parameters import by_relevance, is_seed, setting_of, short_names, shown_settings
from rltui.analysis.ranking.rank import RankedTrial, Ranking, value_of
from rltui.analysis.ranking.selection import Getter
from rltui.model import Snapshot, Status, Trial, metrics, text
from rltui.model.text import count
from rltui.views.glyphs import meter, outcome_counts, status_cell
from rltui.views.tables.layout import ESSENTIAL, REDUNDANT, Cell, Column, Tone, plain_cell
from rltui.views.tables.trends import per_history, trend_scale

TrialColumn = Column[RankedTrial]

METRIC, PARAMETER = "metric:", "config/"
"""The keys of these two kinds of column begin like this. Saved settings hold the keys."""

_TREND_WIDTHS = (8, 32)
_RECENT = 12  # The trend column sorts by the change over this many results.
_NAME_WIDTH = 22
_MOST_OWN_METRICS = 4
_MOST_USER_METRICS = 12
_SCOPE_WORDS = {
    "last": "last {}",
    "all": "best-ever {}",
    "avg": "mean {}",
    "last-5-avg": "{} over the last 5 results",
    "last-10-avg": "{} over the last 10 results",
}


def shortener(trials: Sequence[Trial]) -> Callable[[Trial], str]:
    """Return a function that names a trial without the id prefix that all the trials share."""
    prefix = trials[0].id[:6] if trials and len(trials[0].id) == 11 and trials[0].id[5] == "_" else ""
    shared = len(prefix) if all(trial.id.startswith(prefix) for trial in trials) else 0
    return lambda trial: text.printable(trial.id[shared:])


def trial_columns(
    snapshot: Snapshot,
    trials: Sequence[Trial],
    ranking: Ranking,
    name: Callable[[Trial], str] | None = None,
    *,
    curves: bool = True,
    whole_names: bool = False,
    leaders: Sequence[Trial] = (),
) -> list[TrialColumn]:
    """Return the columns worth showing for these trials.

    `curves` adds those that may need whole histories: the best value, the trend and more metrics.
    The trends' scale is sure to reach the values of the `leaders`.
    """
    live = any(trial.status.unfinished for trial in trials)
    name = name or (lambda trial: text.printable(trial.id))
    ids: TrialColumn = Column("trial", "trial", lambda e: e.trial.id, lambda e: Cell(name(e.trial)))
    columns: list[TrialColumn] = [
        *experiment_column(trials, whole=whole_names),
        replace(ids, priority=ESSENTIAL, widest=32, keeps_end=True),
        *_name_column(trials, whole=whole_names),
        Column("status", "status", lambda e: e.trial.status.value, _status, priority=95),
        *_param_columns(trials),
        *_length_columns(trials, live=live),
    ]
    if ranking.metric is not None:
        metric = ranking.metric  # scripts read this heading in `ls --csv`, so it has no `val/` in front
        title = text.printable(metric.name if metric.expression else metrics.short_name(metric.name))
        columns.append(Column("value", title, lambda e: e.value, _value, True, ESSENTIAL))
    columns += _curve_columns(trials, leaders, ranking) if curves and ranking.metric else []
    columns += _other_metric_columns(snapshot, ranking, every=curves)
    saved: TrialColumn = Column(
        "checkpoints", "ckpts", lambda e: e.trial.checkpoint_count, _checkpoints, True
    )
    columns.append(replace(saved, priority=45 if any(t.checkpoint_count for t in trials) else REDUNDANT - 9))
    if any(trial.stop for trial in trials):
        done: TrialColumn = Column("progress", "progress", lambda e: progress(e.trial), _progress)
        columns.append(replace(done, priority=55 if live else REDUNDANT - 7))
    columns.append(Column("age", "age", lambda e: age(e.trial), _age, True, 72 if live else REDUNDANT - 3))
    if any(trial.status is Status.ERROR for trial in trials):
        columns.append(Column("error", "error", _error, _error_cell, priority=40, widest=120, fills=True))
    return prioritised(columns)


def prioritised(columns: Sequence[TrialColumn], telling: Sequence[str] = ()) -> list[TrialColumn]:
    """Return the same columns, with the highest priorities on the parameters that matter most."""
    names = [column.key.removeprefix(PARAMETER) for column in columns if column.key.startswith(PARAMETER)]
    priorities = {
        PARAMETER + name: max(min(86 - 6 * at, 64), 47) if is_seed(name) else max(86 - 6 * at, 48)
        for at, name in enumerate(by_relevance(names, telling))
    }
    return [replace(c, priority=priorities[c.key]) if c.key in priorities else c for c in columns]


def _length_columns(trials: Sequence[Trial], *, live: bool) -> list[TrialColumn]:
    """Return the columns that say how long each trial trained. They say little if all trained alike."""
    alike = len({trial.iteration for trial in trials[:: len(trials) // 50 + 1]}) < 2
    priority = 85 if live else REDUNDANT - 1 if alike else 60
    columns: list[TrialColumn] = [
        Column("iteration", "iter", lambda e: e.trial.iteration, None, True, priority)
    ]
    if steps := {(t.iteration, count(t.env_steps)) for t in trials[:50] if t.env_steps is not None}:
        follows_iteration = len(steps) == len(dict(steps))
        priority = 50 if live or not follows_iteration else REDUNDANT - 2
        column: TrialColumn = Column("env_steps", "steps", lambda e: e.trial.env_steps, None, True, priority)
        columns.append(replace(column, shown=count))
    return columns


def experiment_column(trials: Iterable[Trial], *, whole: bool = False) -> list[Column[Any]]:
    """Return a column of experiment names if the trials come from several, for rows that have a `trial`."""
    names = {trial.experiment.path: trial.experiment.name for trial in trials}
    if len(names) < 2:
        return []
    if len(set(names.values())) < len(names):
        shared = len(_shared_start(list(names)).rpartition("/")[0])
        names = {path: path[shared:].lstrip("/") for path in names}
    labels = dict(zip(names, _told_apart(list(names.values()), whole), strict=True))

    def cell(entry: Any) -> Cell:
        return Cell(labels[entry.trial.experiment.path])

    return [Column("experiment", "experiment", lambda e: e.trial.experiment.name, cell, False, 87, 200)]


def _name_column(trials: Sequence[Trial], *, whole: bool) -> list[TrialColumn]:
    names = list({trial.name for trial in trials if trial.name})
    if all(trial.name in (None, trial.id) for trial in trials):
        return []
    labels = dict(zip(names, _told_apart(names, whole), strict=True))
    # A name that only repeats the id, or that all trials share, is the first thing to make room.
    says_more = len(names) > 1 and any(trial.distinct_name for trial in trials)
    priority = 82 if says_more else 15
    return [
        Column("name", "name", lambda e: e.trial.name, None, False, priority, 200, shown=labels.__getitem__)
    ]


def _shared_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071, since these are not all paths


def _told_apart(names: Sequence[str], whole: bool) -> list[str]:
    """Shorten long names to a column's width, and keep the part in which they differ."""
    names = list(map(text.printable, names))
    if whole or (longest := max(map(len, names))) <= _NAME_WIDTH:
        return list(names)
    shared = min(len(_shared_start(names)), longest - _NAME_WIDTH + 1)
    names = [f"…{name[shared:]}" if 1 < shared < len(name) else name for name in names]
    for start in (_NAME_WIDTH - 1, _NAME_WIDTH // 2, 0):
        end = _NAME_WIDTH - 1 - start
        cut = [n if len(n) <= _NAME_WIDTH else f"{n[:start]}…{n[len(n) - end :]}" for n in names]
        if len(set(cut)) == len(set(names)):
            break
    return cut


def _other_metric_columns(snapshot: Snapshot, ranking: Ranking, *, every: bool) -> list[TrialColumn]:
    """Return the other objectives with the Pareto front, or the user's metrics if Tune recorded none.

    With `every`, the user's metrics and RLlib's evaluation are there in any case.
    """
    names, known = [name for name, _ in snapshot.objectives], snapshot.metric_names
    is_rl = any(
        name in metrics.RETURN or name.startswith(("env_runners/", "info/", "learner")) for name in known
    )
    if not (names or is_rl or any(experiment.metric for experiment in snapshot.experiments)):
        names = [
            name for name in own_metrics(known) if name not in snapshot.param_names and not is_counter(name)
        ][:_MOST_OWN_METRICS]
    if every:
        names = list(dict.fromkeys([*names, *user_metrics(snapshot)[:_MOST_USER_METRICS]]))
    ranked = ranking.metric.spellings if ranking.metric else ()
    titles = short_names(names)
    columns = []
    if every and (logged := family(LOGGED_EVALUATION.spellings, known)) and logged.name not in ranked:
        columns.append(metric_column(logged, "eval", 73, METRIC + LOGGED_EVALUATION.name))
    for at, name in enumerate(name for name in names if name not in ranked):
        if name in dict(snapshot.objectives) or ranking.metric is None:
            priority = max(97 - 5 * at, 41)
        else:
            priority = max(70 - 4 * at, 41) if at else 84
        columns.append(metric_column(named(name), titles[name], priority, METRIC + name))
    if front := pareto_front(snapshot):
        mark: TrialColumn = Column("pareto", "front", lambda e: front.get(e.trial.key), priority=96)
        columns.append(replace(mark, shown=lambda on_it: "◆" if on_it else "", tone="accent"))
    return columns


def metric_column(metric: Metric, title: str, priority: int, key: str) -> TrialColumn:
    last = Ranking(metric, None)
    return Column(key, title, lambda e: value_of(e.trial, last).value, None, True, priority)


def added_column(name: str, getter: Getter, all_added: Sequence[str]) -> TrialColumn:
    title = text.printable(name) if len(name) <= 20 or " " in name else short_names(all_added)[name]
    return Column(name, title, lambda entry: getter(entry.trial), numeric=True, priority=90)


def by_environment(ranked: Sequence[RankedTrial]) -> list[RankedTrial]:
    """Group ranked trials by env, because returns from different envs are not comparable."""
    names = environment_names(entry.trial for entry in ranked)
    if len(set(names.values())) < 2:
        return list(ranked)
    together: dict[str | None, list[RankedTrial]] = {}
    for entry in ranked:
        together.setdefault(names.get(entry.trial.env), []).append(entry)
    return [entry for entries in together.values() for entry in entries]


def status_counts(trials: Sequence[Trial]) -> list[Cell]:
    return outcome_counts(Counter(trial.outcome for trial in trials))


def ranking_label(ranking: Ranking, *, scope: bool = True, full: bool = False, name: str = "") -> str:
    """Say what wins, as in `lowest last val_loss`. `full` names the metric and the mode as options do.

    The words have no arrow, because one in a title would be read against the arrow of the sorted column.
    """
    if ranking.metric is None:
        return "no metric"
    name = name or text.printable(ranking.metric.name if full else ranking.metric.label)
    if not full and ranking.mode is not None:
        what = _SCOPE_WORDS[ranking.scope].format(name) if scope else name
        return f"{'highest' if ranking.mode == 'max' else 'lowest'} {what}"
    if not full:
        return f"{name}, not ranked"
    direction = {"max": "↑ max", "min": "↓ min", None: "(no mode)"}[ranking.mode]
    scope_name = "best ever" if ranking.scope == "all" else ranking.scope
    return f"{name} {direction} · {scope_name}" if scope else f"{name} {direction}"


def stop_unit(trials: Iterable[Trial]) -> str:
    """Explain a status such as `stopped 2/11` if the scheduler does not count iterations."""
    trial = next((t for t in trials if t.stopped_early and t.experiment.clock != metrics.ITERATION), None)
    if trial is None:
        return ""
    clock = trial.experiment.clock
    unit = "seconds" if clock == metrics.TIME_TOTAL else text.printable(metrics.short_name(clock))
    return f"stopped {trial.stop_text} counts {unit}"


def age(trial: Trial) -> float | None:
    return None if trial.updated is None else round(max(time.time() - trial.updated, 0))


def _param_columns(trials: Sequence[Trial]) -> list[TrialColumn]:
    names = shown_settings(trials)
    titles = short_names(names)
    columns = []
    if "env" not in names and len({trial.env for trial in trials} - {None}) > 1:
        columns.append(Column[RankedTrial]("env", "env", lambda e: e.trial.env, priority=88, widest=20))
    for name in names:
        numeric = all(isinstance(setting_of(trial, name), (int, float, type(None))) for trial in trials[:50])
        columns.append(_param_column(name, titles[name], numeric))
    return columns


def _param_column(name: str, title: str, numeric: bool) -> TrialColumn:
    def value(entry: RankedTrial) -> Any:
        return setting_of(entry.trial, name)

    def cell(entry: RankedTrial) -> Cell:
        if name in entry.trial.first_params:
            return Cell(f"{text.setting(entry.trial.first_params[name])}→{text.setting(value(entry))}")
        return plain_cell(value(entry))

    return Column(PARAMETER + name, title, value, cell, numeric, widest=20)


def _curve_columns(trials: Sequence[Trial], leaders: Sequence[Trial], ranking: Ranking) -> list[TrialColumn]:
    """Return the best value and the trend, unless each trial has only one value."""
    metric = ranking.metric
    assert metric is not None
    if (scale := trend_scale(trials, leaders, metric, ranking.mode)) is None:
        return []
    # When ranking by the last value, also show the best one, and the other way round.
    other = replace(ranking, scope="last" if ranking.scope == "all" else "all")

    def other_value(entry: RankedTrial) -> float | None:
        return per_history(entry.trial, other, lambda: value_of(entry.trial, other).value)

    def recent_change(entry: RankedTrial) -> float | None:
        values = metric.series(entry.trial.history).values[-_RECENT:]
        return values[-1] - values[0] if values else None

    def trend(entry: RankedTrial, width: int) -> Cell:
        return Cell(scale.draw(entry.trial, width), "axis")

    title = "last" if other.scope == "last" else "best"
    least, most = (min(width, scale.longest) for width in _TREND_WIDTHS)
    return [
        Column("best", title, other_value, None, True, REDUNDANT, shown=text.number, tone="muted"),
        Column("trend", "trend", recent_change, priority=78, widest=most, drawn=trend, narrowest=least),
    ]


def _status(entry: RankedTrial) -> Cell:
    if is_stalled(entry.trial, time.time()):
        return Cell("● stalled", "warning")
    return status_cell(entry.trial)


def _value(entry: RankedTrial) -> Cell:
    if entry.value is None:
        return plain_cell(None)
    return Cell(text.number(entry.value), "bold" if entry.value - entry.value == 0 else "bad")


def _checkpoints(entry: RankedTrial) -> Cell:
    return plain_cell(entry.trial.checkpoint_count or None)


def _progress(entry: RankedTrial) -> Cell:
    if (share := progress(entry.trial)) is None:
        return plain_cell(None)
    tone = "accent" if entry.trial.status is Status.RUNNING else "muted"
    return Cell(f"{meter(share, 5)} {share:4.0%}", tone)


def _age(entry: RankedTrial) -> Cell:
    running = entry.trial.status is Status.RUNNING
    tone: Tone = "warning" if is_stalled(entry.trial, time.time()) else "" if running else "muted"
    return Cell(text.duration(age(entry.trial)), tone)


def _error(entry: RankedTrial) -> str | None:
    return exception_line(entry.trial) if entry.trial.status is Status.ERROR else None


def _error_cell(entry: RankedTrial) -> Cell:
    return Cell(text.printable(_error(entry) or ""), "bad")
