"""The columns of the checkpoint table, and the panel that describes one checkpoint."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

from rltui.analysis.ranking.key_metrics import metric_labels
from rltui.analysis.ranking.metric import LOGGED_EVALUATION, Metric, named
from rltui.analysis.ranking.parameters import short_names
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking
from rltui.model import Trial, text
from rltui.userdata.played import Played
from rltui.userdata.records import INFO, RETURN
from rltui.views.glyphs import meter
from rltui.views.panels.digest import Readout, ReadoutGroup
from rltui.views.panels.trial import params_group, sentence
from rltui.views.tables.layout import ESSENTIAL, Cell, Column, plain_cell
from rltui.views.tables.trials import experiment_column

CheckpointColumn = Column[RankedCheckpoint]

_PARAMS_SHOWN = 8
_NAME = attrgetter("checkpoint.name")
_METRIC_COLUMNS = 5
_METRIC_READOUTS = 12


def checkpoint_columns(
    entries: Sequence[RankedCheckpoint],
    ranking: Ranking,
    size_of: Callable[[str], int | None],
    name: Callable[[Trial], str] = lambda trial: text.printable(trial.id),
    prefix: str = "",
    *,
    own: Sequence[str] = (),
    by_play: bool = False,
) -> list[CheckpointColumn]:
    """Return the columns for these checkpoints. `prefix` is removed from their names to save width.

    `own` names the user's metrics. With `by_play`, the played score leads, and `ranking` is shown beside it.
    """

    def folder(whole: str) -> str:
        return text.printable(whole.removeprefix(prefix))

    def trial(entry: RankedCheckpoint) -> Cell:
        return Cell(name(entry.trial))

    doubt = Column("doubt", "doubt", _doubt, priority=85, widest=100, fills=True, shown=str, tone="warning")
    titles = short_names(list(entries[0].trial.params) if entries else [])
    return [
        *_experiment_column(entries, name),
        Column("trial", "trial", lambda e: e.trial.id, trial, priority=ESSENTIAL, widest=24, keeps_end=True),
        Column("checkpoint", "checkpoint", _NAME, shown=folder, priority=90, widest=38, keeps_end=True),
        Column("iteration", "iter", lambda e: e.checkpoint.iteration, _iteration, numeric=True, priority=95),
        *_score_columns(entries, ranking, by_play or ranking.by_play),
        *_own_columns(entries, _besides(ranking, own)),
        *(_param_column(param, title) for param, title in list(titles.items())[:_PARAMS_SHOWN]),
        Column("size", "size", lambda e: size_of(e.path), None, True, 15, shown=text.size, tone="muted"),
        *([doubt] if any(map(_doubt, entries)) else []),
    ]


def with_bars(
    columns: Sequence[CheckpointColumn], entries: Sequence[RankedCheckpoint], width: int
) -> list[CheckpointColumn]:
    """Add a bar that is full for the best value, which is first, and empty from the median down.

    A scale that reached the worst value would let one diverged trial fill all the other bars.
    """
    values = [entry.value for entry in entries if entry.value is not None] or [0.0]
    best, median = values[0], values[len(values) // 2]
    if not 0 < abs(best - median) < math.inf:
        return list(columns)

    def bar(entry: RankedCheckpoint) -> Cell:
        share = None if entry.value is None else (entry.value - median) / (best - median)
        return Cell("" if share is None else meter(share, width), "accent")

    title = "lead over the median"
    return [*columns, Column("trend", title, attrgetter("value"), bar, priority=1, widest=width)]


def checkpoint_groups(
    entry: RankedCheckpoint,
    ranking: Ranking,
    training: Ranking,
    warnings: Sequence[str],
    own: Sequence[str] = (),
) -> list[ReadoutGroup]:
    """Return the panel for one checkpoint, which starts with the score that ranks it.

    `training` is a ranking by a logged metric, never by `played`. `own` names the user's metrics.
    """
    checkpoint, played = entry.checkpoint, list(_played_groups(entry, ranking.by_play))
    logged = list(_logged_groups(entry, training, own, leads=not (ranking.by_play and entry.played)))
    groups = [*played, *logged] if ranking.by_play else [*logged, *played]
    # The warnings come second, so that a low pane shows them without scrolling.
    groups[1:1] = [sentence("note", warning, "warning") for warning in warnings]
    if checkpoint.iteration is not None:
        guessed = ", a guess, since no file records it" if checkpoint.evidence == "guess" else ""
        groups.append(sentence("saved", f"at iteration {checkpoint.iteration}{guessed}"))
    if entry.trial.params:
        groups.append(params_group(entry.trial, checkpoint))
    return [*groups, ReadoutGroup("path", [Readout("", text.printable(entry.path), "muted")])]


def _logged_groups(
    entry: RankedCheckpoint, training: Ranking, own: Sequence[str], *, leads: bool
) -> Iterator[ReadoutGroup]:
    """Yield what training logged at this checkpoint. Unless it `leads`, that is one quiet line."""
    row, metric = entry.checkpoint.row, training.metric
    values = {name: value for name in _besides(training, own) if (value := named(name).of(row)) is not None}
    labels = list(metric_labels(values).items())[:_METRIC_READOUTS]
    readouts = [Readout(label, text.number(values[name])) for name, label in labels]
    value = metric.of(row) if metric else None
    if metric is not None and value is not None:
        episodes = metric.episodes(row, entry.trial.config)
        behind = (
            [] if episodes is None else [Readout("", f"over {text.plural(episodes, 'episode')}", "muted")]
        )
        if leads:
            yield ReadoutGroup(metric.label, [Readout("", text.number(value), "bold"), *behind])
        else:
            readouts.insert(0, Readout(metric.label, text.number(value)))
    elif leads and (metric is not None or row is None):
        why = "No result matches it." if row is None else "Its result lacks this metric."
        yield sentence("unscored", why, "muted")
    if readouts:
        yield ReadoutGroup("metrics" if leads else "training", readouts)


def _played_groups(entry: RankedCheckpoint, leads: bool) -> Iterator[ReadoutGroup]:
    if played := entry.played:
        words = f"over {played.amount}"
        if played.score != played.mean:
            words = f"as for the checkpoint that beat it; by itself {played.text(played.mean)} {words}"
        if played.low is not None:
            words += f", 95% interval {played.text(played.low)} to {played.text(played.high)}"
        about = sentence("played", f"{words} ({played.label})", "muted")
        yield about._replace(
            readouts=[Readout("", _score(played), "bold" if leads else "good"), *about.readouts]
        )
        if played.route:
            yield sentence("env", played.route, "muted")
    if old := entry.discarded:
        words = f"{old.text(old.mean)} over {old.amount}"
        why = (
            f"It failed after {words}: {old.reason}"
            if old.fault == "failed"
            else f"{words} is outdated: {old.reason}. Evaluate it again."
        )
        yield sentence("played", why, "warning")


def _score(played: Played) -> str:
    return ("" if played.score == played.mean else "≈") + played.text(played.score)


def _besides(ranking: Ranking, names: Sequence[str]) -> list[str]:
    return [name for name in names if ranking.metric is None or name not in ranking.metric.spellings]


def _experiment_column(
    entries: Sequence[RankedCheckpoint], name: Callable[[Trial], str]
) -> list[CheckpointColumn]:
    """Return the column of experiments, which is never dropped if only it tells two trials apart."""
    trials = {entry.trial for entry in entries}
    columns = experiment_column(trials)
    if columns and len(set(map(name, trials))) < len(trials):
        return [replace(columns[0], priority=ESSENTIAL, keeps_end=True)]
    return columns


def _own_columns(entries: Sequence[RankedCheckpoint], names: Sequence[str]) -> Iterator[CheckpointColumn]:
    for at, (name, label) in enumerate(metric_labels(names[:_METRIC_COLUMNS]).items()):
        value = partial(_value, named(name))
        if any(value(entry) is not None for entry in entries):
            # The first two come before the parameters, and the others after them.
            priority = (84, 60, 19, 18, 17)[at]
            yield Column(f"metric:{name}", label, value, None, True, priority, 20, shown=text.number)


def _score_columns(
    entries: Sequence[RankedCheckpoint], ranking: Ranking, by_play: bool
) -> list[CheckpointColumn]:
    """Return the columns of scores. The one that ranks comes first, and only it is bold."""
    metric, columns = ranking.metric, []
    if metric is not None and not ranking.by_play:
        value, title = partial(_value, metric), text.printable(metric.label)

        def episodes(entry: RankedCheckpoint) -> int | None:
            return metric.episodes(entry.checkpoint.row, entry.trial.config)

        if by_play:
            columns.append(
                Column("value", f"training {title}", value, None, True, 88, shown=text.number, tone="muted")
            )
        else:
            columns.append(
                Column("value", title, value, partial(_value_cell, metric), True, ESSENTIAL, widest=20)
            )
            if any(episodes(entry) is not None for entry in entries):
                columns.append(Column("episodes", "episodes", episodes, numeric=True, priority=80))
    logged = partial(_value, LOGGED_EVALUATION)
    if not (metric and metric.is_evaluation) and any(logged(entry) is not None for entry in entries):
        columns.append(
            Column("eval", "eval", logged, numeric=True, priority=70, tone="muted" if by_play else "")
        )
    results = [entry.played for entry in entries if entry.played]
    if by_play or results or any(entry.discarded for entry in entries):
        score = results[0].score_name if results else RETURN
        title = "played" if score == RETURN else f"played {text.printable(score.removeprefix(INFO))}"
        digits = len(str(max((result.episodes for result in results), default=0)))
        cell, priority = partial(_played, digits, "bold" if by_play else "good"), ESSENTIAL if by_play else 98
        played = Column("played", title, lambda e: e.played and e.played.score, cell, True, priority)
        columns.insert(0 if by_play else len(columns), played)
    return columns


def _param_column(name: str, title: str) -> CheckpointColumn:
    def value(entry: RankedCheckpoint) -> object:
        return entry.trial.param_at(name, entry.checkpoint)

    return Column(f"config/{name}", title, value, numeric=True, priority=20, widest=16)


def _iteration(entry: RankedCheckpoint) -> Cell:
    checkpoint = entry.checkpoint
    if checkpoint.iteration is not None and checkpoint.evidence == "guess":
        return Cell(f"{checkpoint.iteration}?", "warning")
    return plain_cell(checkpoint.iteration)


def _value(metric: Metric, entry: RankedCheckpoint) -> float | None:
    value = metric.of(entry.checkpoint.row)
    return value if value is not None and math.isfinite(value) else None


def _value_cell(metric: Metric, entry: RankedCheckpoint) -> Cell:
    value = _value(metric, entry)
    return Cell("unscored", "muted") if value is None else Cell(text.number(value), "bold")


def _played(digits: int, tone: str, entry: RankedCheckpoint) -> Cell:
    """Return the score and its count of episodes, which is padded to `digits` so that the scores line up."""
    played, old = entry.played, entry.discarded
    if old is not None:
        # An outdated score ranks nothing, so its number would look out of order.
        return Cell("failed", "bad") if old.fault == "failed" else Cell("outdated", "warning")
    if played is None:
        return plain_cell(None)
    return Cell(f"{_score(played)} ×{played.episodes:<{digits}}", tone)


def _doubt(entry: RankedCheckpoint) -> str:
    checkpoint = entry.checkpoint
    guessed = checkpoint.evidence == "guess" and checkpoint.iteration is not None
    return text.printable(checkpoint.caveat) or ("Its iteration is a guess." if guessed else "")
