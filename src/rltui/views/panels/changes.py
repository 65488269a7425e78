"""Says what changed between experiments that are open together, and whether it helped."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase
from typing import NamedTuple

from rich.cells import cell_len

from rltui.analysis.compare.budget import Budget
from rltui.analysis.compare.config_changes import SettingChange, Tried, config_changes
from rltui.analysis.compare.seeds import SeedGroup, best_of_each_experiment, chance_of_lead, group_seeds
from rltui.analysis.ranking.parameters import is_number, is_seed, short_names
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Trial, metrics, text
from rltui.views.panels.comparison import noun_for, verdict_on
from rltui.views.panels.group_labels import experiment_names
from rltui.views.tables.layout import ESSENTIAL, Cell, Column

_MOST_VALUES = 4


class ExperimentBest(NamedTuple):
    """An experiment, with the group of its best config."""

    name: str
    trials: Sequence[Trial]
    best: SeedGroup
    unfinished: int
    """How many of its trials have not trained as far as the budget, and so do not count."""


@dataclass(frozen=True, eq=False)
class Revision:
    """The step from one experiment to the one that started next."""

    old: ExperimentBest
    new: ExperimentBest
    settings: Sequence[SettingChange]
    ranking: Ranking
    budget: Budget | None
    noun: str

    @property
    def title(self) -> str:
        return f"{self.old.name} → {self.new.name}"

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """Each setting that changed, with its old and its new value."""
        names = short_names([change.name for change in self.settings])
        # RLlib stores some public settings under a private name.
        return [(names[change.name].lstrip("_"), *_shown(change)) for change in self.settings]

    @property
    def no_change(self) -> str:
        known = all(any(t.config or t.params for t in side.trials) for side in (self.old, self.new))
        return "Their configs are the same." if known else "Their configs are not both recorded."

    def config_line(self, width: int) -> str:
        """Return as many of the changes as fit, and count the rest."""
        parts = [f"{name} {old} → {new}" for name, old, new in self.rows]
        for kept in range(len(parts), 0, -1):
            line = " · ".join([*parts[:kept], *([f"{len(parts) - kept} more"] if kept < len(parts) else [])])
            if cell_len(line) <= width or kept == 1:
                return line
        return self.no_change

    @property
    def gain(self) -> float | None:
        """How much better the new experiment's best config is, if both have a value."""
        old, new = self.old.best.iqm, self.new.best.iqm
        if old is None or new is None or not self.ranking.decided:
            return None
        return self.ranking.goodness(new) - self.ranking.goodness(old)

    @property
    def outcome(self) -> str:
        """Gives the value of each experiment's best config."""
        if self.ranking.metric is None or not self.ranking.decided:
            return ""
        label = text.printable(self.ranking.metric.label)
        at = f" {'by' if self.budget.by_rungs else 'at'} {self.budget}" if self.budget else ""
        if (gain := self.gain) is None:
            if progress := self._since_the_checkpoint:
                return f"{self.new.name} continues {self.old.name}: its {label} went {progress}."
            lacking = self.old if self.old.best.iqm is None else self.new
            return f"{lacking.name} has no {label}{at}."
        word = "Better" if gain > 0 else "Worse" if gain < 0 else "The same"
        if (gain >= 0 and self.old.unfinished) or (gain <= 0 and self.new.unfinished):
            word = "Too early to say"  # the side that is not ahead has trials that could still win
        old, new = (text.number(side.best.iqm) for side in (self.old, self.new))
        return f"{word}: the best config's {label} went {old} → {new}{at}."

    @property
    def _since_the_checkpoint(self) -> str:
        """Says how the metric has moved, if the new experiment's best trial continues one of the old."""
        run, metric = self.new.best.seeds[0].trial, self.ranking.metric
        if metric is None or run.parent is None or run.parent.trial not in self.old.trials:
            return ""
        rows, values = metric.series(run.history)
        if not 0 < (inherited := bisect_left(rows, run.inherited_rows)) < len(rows):
            return ""
        then, now = text.number(values[inherited - 1]), text.number(values[-1])
        return f"{then} → {now} from iteration {run.parent.iteration} to {run.iteration}"

    @property
    def verdict(self) -> str:
        if (gain := self.gain) is None:
            return ""
        sides = (self.new, self.old) if gain >= 0 else (self.old, self.new)
        pair = [side.best for side in sides]
        return verdict_on(pair, [side.name for side in sides], chance_of_lead(pair, self.ranking), self.noun)

    @property
    def caveat(self) -> str:
        """Warns if the task itself changed, or if trials do not count."""
        names = [text.printable(change.name) for change in self.settings if change.changes_task]
        doubts = [f"The scores may not be comparable: {text.listing(names, 2)} changed."] if names else []
        for side in (self.old, self.new):
            if side.unfinished:
                doubts.append(f"Left out {text.plural(side.unfinished, 'shorter trial')} of {side.name}.")
        return " ".join(doubts)


def revisions(
    trials: Sequence[Trial], ranking: Ranking, budget: float | None = None, unfiltered: Sequence[Trial] = ()
) -> list[Revision]:
    """Compare each experiment with the one that started before it, at the budget that Compare uses.

    Configs come from the `unfiltered` trials, if given, since a filter does not change what was tried.
    It needs whole histories, and is slow enough to belong in a thread.
    """
    names = experiment_names(trials)
    if len(names) < 2:
        return []
    grouping = group_seeds(trials, ranking, budget=budget, keep_parents=True)
    parents = {trial.parent.trial.key for trial in trials if trial.parent}
    short = Counter(
        seed.trial.experiment.path
        for group in grouping.groups
        for seed in group.seeds
        if seed.outcome == "short" and seed.trial.key not in parents
    )
    attempts = [
        ExperimentBest(
            names[path], [t for t in unfiltered or trials if t.experiment.path == path], best, short[path]
        )
        for path, best in best_of_each_experiment(grouping, ranking).items()
    ]
    attempts.sort(key=lambda attempt: (_start_of(attempt.trials), attempt.name))
    noun = noun_for(trials)
    return [
        Revision(old, new, config_changes(old.trials, new.trials), ranking, grouping.budget, noun)
        for old, new in pairwise(attempts)
    ]


def attempt_columns(
    attempts: Sequence[ExperimentBest], colours: Mapping[str, int]
) -> list[Column[ExperimentBest]]:
    """Return the columns for a row for each experiment. `colours` has those that are charted, by name."""
    keys = dict(zip((one.name for one in attempts if one.name in colours), ascii_lowercase, strict=False))

    def swatch(attempt: ExperimentBest) -> Cell:
        return Cell(f"━{keys[attempt.name]}", colours[attempt.name]) if attempt.name in keys else Cell("")

    def best_config(attempt: ExperimentBest) -> str | None:
        params = attempt.best.seeds[0].trial.params
        names = short_names([name for name in params if not is_seed(name)])
        return " ".join(f"{short}={text.setting(params[name])}" for name, short in names.items()) or None

    def interval(attempt: ExperimentBest) -> str | None:
        return " to ".join(map(text.number, attempt.best.interval or ())) or None

    repeats = any(len(attempt.best.values) > 1 for attempt in attempts)
    columns: list[Column[ExperimentBest]] = [
        Column("curve", "", lambda _: None, swatch, priority=90),
        Column("experiment", "experiment", lambda a: a.name, priority=ESSENTIAL, widest=40, keeps_end=True),
        Column("trials", "trials", lambda a: len(a.trials), numeric=True, priority=70),
        Column(
            "value", "IQM" if repeats else "best", lambda a: a.best.iqm, None, True, ESSENTIAL, tone="bold"
        ),
        Column("n", "n", lambda a: len(a.best.values) if repeats else None, numeric=True, priority=80),
        Column("interval", "95% interval", interval, priority=60),
        Column("config", "best config", best_config, priority=75, widest=200, fills=True),
    ]
    optional = ("n", "interval", "config")
    return [c for c in columns if c.key not in optional or any(map(c.value, attempts))]


def _start_of(trials: Sequence[Trial]) -> float:
    stamps = [trial.history.row(0).finite(metrics.TIMESTAMP) for trial in trials if len(trial.history)]
    return min(filter(None, [trials[0].experiment.started, *stamps]), default=0.0)


def _shown(change: SettingChange) -> tuple[str, str]:
    old, new = _described(change.old), _described(change.new)
    if old == new and len(change.old.values) == len(change.new.values) == 1:
        return text.printable(repr(change.old.values[0])), text.printable(repr(change.new.values[0]))
    return old, new


def _described(tried: Tried) -> str:
    values = tried.values
    if tried.sampled:
        span = f"{text.number(tried.sampled.low)}..{text.number(tried.sampled.high)}"
        return f"log {span}" if tried.sampled.log else span
    if len(values) <= 1:
        return text.setting(values[0]) if values else "unset"
    if len(values) > _MOST_VALUES and all(map(is_number, values)):
        return f"{text.setting(values[0])}..{text.setting(values[-1])}"
    return f"{{{text.listing(list(map(text.setting, values)), _MOST_VALUES)}}}"
