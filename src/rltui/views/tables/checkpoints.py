"""The columns of the checkpoint table, and the panel that describes one checkpoint."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter

from rltui.analysis.ranking.metric import LOGGED_EVALUATION, Metric
from rltui.analysis.ranking.parameters import short_names
from rltui.analysis.ranking.rank import RankedCheckpoint, Ranking
from rltui.model import Trial, lookup, text
from rltui.userdata.records import INFO, RETURN
from rltui.views.panels.digest import Figure, FigureGroup
from rltui.views.panels.trial import params_group, sentence
from rltui.views.tables.layout import ESSENTIAL, Cell, Column, plain_cell
from rltui.views.tables.trials import experiment_column

CheckpointColumn = Column[RankedCheckpoint]

_PARAMS_SHOWN = 4
_NAME = attrgetter("checkpoint.name")
_EVIDENCE = {
    "row": "from the result that names this checkpoint",
    "record": "from Tune's record of its checkpoints",
    "metadata": "from the checkpoint's metadata",
    "number": "from the checkpoint's name",
    "guess": "a guess, since no file records it",
}


def checkpoint_columns(
    entries: Sequence[RankedCheckpoint],
    ranking: Ranking,
    size_of: Callable[[str], int | None],
    name: Callable[[Trial], str] = lambda trial: text.printable(trial.id),
    prefix: str = "",
) -> list[CheckpointColumn]:
    """Return the columns for these checkpoints. `prefix` is removed from their names to save width."""

    def folder(whole: str) -> str:
        return text.printable(whole.removeprefix(prefix))

    def trial(entry: RankedCheckpoint) -> Cell:
        return Cell(name(entry.trial))

    titles = short_names(list(entries[0].trial.params) if entries else [])
    return [
        *experiment_column(entry.trial for entry in entries),
        Column("trial", "trial", lambda e: e.trial.id, trial, priority=ESSENTIAL, widest=24, keeps_end=True),
        Column("checkpoint", "checkpoint", _NAME, shown=folder, priority=90, widest=38, keeps_end=True),
        Column("iteration", "iter", lambda e: e.checkpoint.iteration, _iteration, numeric=True, priority=95),
        *_score_columns(entries, ranking),
        Column(
            "size",
            "size",
            lambda e: size_of(e.path),
            None,
            True,
            60,
            shown=text.size,
            tone="muted",
        ),
        Column("evidence", "evidence", lambda e: e.checkpoint.evidence, _evidence, priority=65),
        *(_param_column(param, title) for param, title in list(titles.items())[:_PARAMS_SHOWN]),
    ]


def checkpoint_groups(
    entry: RankedCheckpoint, ranking: Ranking, training: Ranking, warnings: Sequence[str]
) -> list[FigureGroup]:
    """Return the panel for one checkpoint. `training` is a ranking by a logged metric, never by `played`."""
    checkpoint, groups = entry.checkpoint, []
    value = training.metric.of(checkpoint.row) if training.metric else None
    if training.metric is not None and value is not None:
        episodes = training.metric.episodes(checkpoint.row, entry.trial.config)
        behind = [] if episodes is None else [Figure("", f"over {text.plural(episodes, 'episode')}", "muted")]
        groups.append(FigureGroup(training.metric.label, [Figure("", text.number(value), "bold"), *behind]))
    elif not (ranking.by_play and entry.played):
        why = "No result matches it." if checkpoint.row is None else "Its result lacks this metric."
        groups.append(sentence("unscored", why, "muted"))
    if played := entry.played:
        words = f"{played.text(played.mean)} over {text.plural(played.episodes, 'episode')}"
        if played.score != played.mean:
            words = f"{played.text(played.score)}, as for the checkpoint that beat it; by itself {words}"
        if played.low is not None:
            words += f", 95% interval {played.text(played.low)} to {played.text(played.high)}"
        groups.append(sentence("played", f"{words} ({played.label})", "good"))
        groups += [sentence("env", text.printable(played.route), "muted")] if played.route else []
    if old := entry.discarded:
        words = f"{old.text(old.mean)} over {text.plural(old.episodes, 'episode')}"
        why = (
            f"It failed after {words}: {old.reason}"
            if old.fault == "failed"
            else f"{words} is outdated: {old.reason}. Play it again."
        )
        groups.append(sentence("played", text.printable(why), "warning"))
    if checkpoint.iteration is not None:
        groups.append(sentence("iter", f"{checkpoint.iteration} ({_EVIDENCE[checkpoint.evidence]})"))
    groups += [sentence("note", warning, "warning") for warning in warnings]
    if entry.trial.params:
        groups.append(params_group(entry.trial, entry.trial.config_at(checkpoint)))
    return [*groups, FigureGroup("path", [Figure("", text.printable(entry.path), "muted")])]


def _score_columns(entries: Sequence[RankedCheckpoint], ranking: Ranking) -> Iterator[CheckpointColumn]:
    metric = ranking.metric
    if metric is not None and not ranking.by_play:
        value, cell = partial(_value, metric), partial(_value_cell, metric)
        yield Column("value", text.printable(metric.label), value, cell, True, ESSENTIAL, widest=20)

        def episodes(entry: RankedCheckpoint) -> int | None:
            return metric.episodes(entry.checkpoint.row, entry.trial.config)

        if any(episodes(entry) is not None for entry in entries):
            yield Column("episodes", "episodes", episodes, numeric=True, priority=80)
    logged = partial(_value, LOGGED_EVALUATION)
    if not (metric and metric.is_evaluation) and any(logged(entry) is not None for entry in entries):
        yield Column("eval", "eval", logged, numeric=True, priority=70)
    if ranking.by_play or any(entry.played or entry.discarded for entry in entries):
        score = next((entry.played.score_name for entry in entries if entry.played), RETURN)
        title = "played" if score == RETURN else f"played {text.printable(score.removeprefix(INFO))}"
        yield Column("played", title, lambda e: e.played and e.played.score, _played, True, priority=98)


def _param_column(name: str, title: str) -> CheckpointColumn:
    def value(entry: RankedCheckpoint) -> object:
        now = entry.trial.params.get(name)
        return lookup(entry.trial.config_at(entry.checkpoint), name, now) if entry.trial.configs else now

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


def _played(entry: RankedCheckpoint) -> Cell:
    played, old = entry.played, entry.discarded
    if old is not None:
        return (
            Cell("failed", "bad")
            if old.fault == "failed"
            else Cell(f"{old.text(old.mean)} outdated", "warning")
        )
    if played is None:
        return plain_cell(None)
    level = "" if played.score == played.mean else "≈"
    return Cell(f"{level}{played.text(played.score)} ×{played.episodes}", "good")


def _evidence(entry: RankedCheckpoint) -> Cell:
    evidence = entry.checkpoint.evidence
    return Cell(evidence, "warning" if evidence == "guess" else "muted")
