"""The rows of the Metrics tab: a trial's error, metrics and settings, with Ray's bookkeeping set apart."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from rltui.analysis.ranking.key_metrics import from_rllib, user_metrics
from rltui.analysis.ranking.metric import Metric, named, own_metrics
from rltui.model import Snapshot, Trial, flattened, metrics, text
from rltui.views.chart.board import chart_titles
from rltui.views.glyphs import sparkline
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

_SMALL_CONFIG = 20  # A config with more keys than this is mostly defaults.


class Key(NamedTuple):
    kind: Literal["error", "metric", "config", "fold"]
    name: str
    label: str
    content: Any = None
    """A setting's value."""

    @property
    def full_name(self) -> str:
        """The name as it is written in a column or a search."""
        return f"config/{self.name}" if self.kind == "config" else self.name


def listed_keys(
    trial: Trial, snapshot: Snapshot, ranked: Metric | None, pinned: Sequence[str]
) -> tuple[list[Key], list[Key]]:
    """Return the rows that are listed at once, the most important first, and those that are folded away."""
    history, is_rllib = trial.history, from_rllib(snapshot.metric_names)
    aliases = {next(filter(history.has, names), ""): alias for alias, names in metrics.ALIASES.items()}
    aliases = {name: alias.replace("_", " ") for name, alias in aliases.items()}
    labels = aliases | chart_titles(snapshot)
    first = [*(ranked.spellings if ranked else ())]
    first = [*filter(history.has, first)][:1] + user_metrics(snapshot) + list(labels)
    names = dict.fromkeys([*filter(history.has, first), *metrics.by_interest(history.names)])
    usual = [Key("error", "error.txt", "error.txt")] if trial.error else []
    folded: list[Key] = []
    settings = sorted(flattened(trial.config), key=itemgetter(0))
    swept = [pair for pair in settings if _is_swept(pair[0], trial) or len(settings) <= _SMALL_CONFIG]
    usual += [Key("metric", n, labels.get(n) or text.printable(n)) for n in names if n in first]
    usual += [Key("config", name, text.printable(name), value) for name, value in swept]
    for name in (name for name in names if name not in first):
        is_folded = (is_rllib or name not in own_metrics([name])) and name not in pinned
        (folded if is_folded else usual).append(Key("metric", name, text.printable(name)))
    listed = {name for name, _ in swept}
    folded += [Key("config", n, text.printable(n), value) for n, value in settings if n not in listed]
    return usual, folded


def fold_key(count: int, *, is_open: bool) -> Key:
    return Key("fold", "More from Ray", f"{'▼' if is_open else '▶'} {count} more from Ray")


def _is_swept(name: str, trial: Trial) -> bool:
    return any(f"{name}/".startswith(f"{param}/") for param in trial.params)


def key_columns(trial: Trial) -> list[Column[Key]]:
    def value(key: Key) -> Any:
        if key.kind != "metric":
            return key.content if key.kind == "config" else None
        metric = named(key.name)
        return metric.of(metric.newest(trial.history))

    def cell(key: Key) -> Cell:
        if key.kind == "error":
            return Cell(key.kind, "bad")
        found = value(key)
        if key.kind == "fold":
            return Cell("")
        return Cell(text.MISSING if found is None and key.kind == "metric" else text.setting(found))

    def since(key: Key) -> int | None:
        row = named(key.name).newest(trial.history) if key.kind == "metric" else None
        return row.iteration if row else None

    def note(key: Key) -> Cell:
        if key.kind != "metric":
            return Cell("config" if key.kind == "config" else "", "muted")
        if (iteration := since(key)) not in (None, trial.iteration):
            return Cell(f"at {iteration}", "muted")
        return Cell(sparkline(named(key.name).series(trial.history).values, 8), "accent")

    def label(key: Key) -> Cell:
        return Cell(key.label, "muted" if key.kind == "fold" else "")

    return [
        Column("name", "name", lambda k: k.name, label, False, ESSENTIAL, 200, keeps_end=True, fills=True),
        Column("value", "value", value, cell, numeric=True, priority=ESSENTIAL, widest=11),
        Column("trend", "", since, note, priority=0 if not len(trial.history) else 50),
    ]
