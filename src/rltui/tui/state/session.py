"""The TUI's state: what it was started with, the latest snapshot, and the user's choices."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from rltui.analysis.pick.candidates import GivenPaths, Rule
from rltui.analysis.ranking.key_metrics import is_rl
from rltui.analysis.ranking.metric import implied_mode, named
from rltui.analysis.ranking.rank import Criterion
from rltui.live.follower import Update
from rltui.model import Mode, Snapshot, Trial, metrics
from rltui.query.question import Question
from rltui.query.reader import ProgressDisplay
from rltui.sources.base import no_progress
from rltui.tui.state.defaults import Defaults, configured_direction
from rltui.tui.state.saved_ranking import SavedRanking, as_stored, saved_ranking
from rltui.tui.state.view import TrialTable, View, resolve
from rltui.userdata.config import UserConfig
from rltui.userdata.settings import SettingsFile
from rltui.views.tables.layout import Cell

if TYPE_CHECKING:
    from rltui.analysis.cluster import Cluster
    from rltui.analysis.doctor.finding import Finding
    from rltui.analysis.memory.plan import Plan
    from rltui.evaluation.client.evaluator import Evaluator
    from rltui.model.errors import Error
    from rltui.tui.state.following import Following
    from rltui.userdata.followed import PastResults
    from rltui.userdata.played import StoredResults


class Request(NamedTuple):
    question: Question
    picking: bool = False
    """Whether stdout is captured, so that Enter on a checkpoint ends the TUI."""
    cluster: Mapping[str, float] = MappingProxyType({})
    """The cluster's size as the user stated it, by Ray's resource names."""
    progress: ProgressDisplay = no_progress
    """Shows how far a long log has been read, before the first screen."""
    config: UserConfig = UserConfig()


class Answer(NamedTuple):
    path: str
    warnings: tuple[str, ...] = ()


class Session:
    def __init__(self, request: Request, file: SettingsFile, update: Update, given: GivenPaths) -> None:
        self.question = question = request.question
        self.picking = request.picking
        self._config = config = request.config
        own = file.load()
        self._own_settings = own = dataclasses.replace(own, theme=config.remembered_theme(own))
        self._defaults = Defaults(config)
        # A script that captures the pick should not depend on a remembered filter, or on a saved ranking.
        self.filter = question.where or ("" if request.picking else own.filter)
        self._saved = SavedRanking() if request.picking else saved_ranking(question, own, config)
        self._asked = question.rule(update.snapshot, given)
        """The rule of the command line and of this session's keys. `rule` adds what was saved."""
        self.rule = self._saved.applied_to(self._asked, update.snapshot)
        self._filter_criterion = question.criterion
        self._checkpoints_follow_trials = False
        self.trial_key: str | None = None  # The trial under the cursor.
        self.checkpoint_rankings = (
            0  # Each new ranking by the user puts the picker's cursor on its first row.
        )
        self.stored: StoredResults = {}
        self.past: PastResults = {}
        self.notes: Mapping[str, str] = {}
        """The user's notes, by the trial's key."""
        self.budget: float | None = None
        """The amount of training to compare trials at, if the user has chosen one."""
        self.telling: tuple[str, ...] = ()
        """The parameters that matter most, once they have been weighed."""
        self.clusters: Mapping[str, Cluster] = {}
        """Each experiment's cluster, by its path, once the doctor has run."""
        self.following: Following | None = None
        self.has_followed = False
        self.findings: Sequence[Finding] | None = None
        self.badges: dict[str, Cell] = {}
        """The symbol for each trial that has a warning or an error, by the trial's key."""
        self.memory: Plan | None = None
        self.doctor_error: Error | None = None
        self.evaluator: Evaluator | None = None
        """Created by the first evaluation, and kept so that its worker processes stay warm."""
        self.charts_ready = False  # Whether numpy has been imported, which happens after the first paint.
        self.on_change: Callable[[], object] = lambda: None
        self.on_progress: Callable[[], object] = lambda: None
        self.on_unsaved: Callable[[], object] = lambda: None
        self.update = update
        self.view = self._view_of(self.table_for(update))
        self.settings = self._defaults.under(own, self.view.table)
        """What the user chose for this experiment, over the defaults of `config.toml`."""
        self.picked = self.view
        """The latest view whose picks are computed. The star on screen comes from it, and may lag briefly."""
        self._load_ended = asyncio.Event()
        self._unsaved: dict[str, Any] = {}
        self._file = file

    @property
    def snapshot(self) -> Snapshot:
        return self.update.snapshot

    @property
    def loading(self) -> float | None:
        return self.update.loading

    @property
    def trial(self) -> Trial | None:
        trials = self.view.ranked_trials
        return self.view.by_key.get(self.trial_key or "") or (trials[0].trial if trials else None)

    @property
    def marked(self) -> list[Trial]:
        marks = self.settings.marks
        return [trial for trial in self.snapshot.trials if trial.key in marks] if marks else []

    @property
    def groupings(self) -> list[str]:
        """The names that trials can be grouped by."""
        several = len(self.snapshot.experiments) > 1
        return list(dict.fromkeys([*(["experiment"] if several else []), *self.snapshot.param_names]))

    @property
    def group_by(self) -> list[str]:
        return [name for name in self.settings.group_by if name in self.groupings]

    @property
    def can_score(self) -> bool:
        """Whether to offer evaluations: the run is RL, or the user has a command that scores it."""
        return is_rl(self.snapshot) or bool(self.settings.command)

    def direction_of(self, name: str) -> Mode | None:
        """Return whether a metric is better high or low, if that is known of it or of its twin."""
        if known := self._own_direction(name):
            return known
        from rltui.views.chart.board import twin_of

        twin = twin_of(named(name), self.snapshot.metric_names)
        return self._own_direction(twin.metric.name) if twin else None

    def _own_direction(self, name: str) -> Mode | None:
        ranking = self.view.table.ranking
        if ranking.metric is not None and ranking.metric.name == name and ranking.mode:
            return ranking.mode
        recorded = {e.metric: e.mode for e in self.snapshot.experiments} | dict(self.snapshot.objectives)
        return recorded.get(name) or configured_direction(self._config.directions, name) or implied_mode(name)

    @property
    def saved_pick(self) -> str:
        """What `b` ranks by and why, if something saved makes that differ from `rltui best`. Else empty."""
        return self._saved.difference(self._asked, self.snapshot)

    def table_for(self, update: Update) -> TrialTable:
        return TrialTable(update.snapshot, self._rule_for(update).trials, loaded=update.loading is None)

    def _rule_for(self, update: Update) -> Rule:
        """Return the rule for an update, whose rows may be the first to hold a saved metric."""
        if not any(self._saved):
            return self.rule
        rule, before = self._saved.applied_to(self._asked, update.snapshot), self.rule
        # A criterion that is a new object counts as a new choice, which resets the cursor.
        return rule._replace(
            trials=before.trials if before.trials == rule.trials else rule.trials,
            checkpoints=before.checkpoints if before.checkpoints == rule.checkpoints else rule.checkpoints,
        )

    def apply(self, update: Update, table: TrialTable) -> None:
        """Take an update, with the table that the follower's thread has computed for it."""
        self.update, self.rule = update, self._rule_for(update)
        if update.loading is None or update.error is not None:
            self._load_ended.set()
        if self.table_for(update) == self.view.table:
            self.on_progress()
        else:
            self.view = self._view_of(table)
            self.changed()

    async def wait_for_load(self) -> None:
        """Return once everything is read, or raise the error that stopped the load."""
        await self._load_ended.wait()
        if self.loading is not None and self.update.error is not None:
            raise self.update.error

    def changed(self) -> None:
        """Bring the view and the screen up to date. Call this after setting an attribute."""
        table = self.table_for(self.update)
        if (view := self._view_of(self.view.table if table == self.view.table else table)) != self.view:
            self.view = view
        self.settings = self._defaults.under(self._own_settings, self.view.table)
        self.on_change()

    def set_stored(self, stored: StoredResults) -> None:
        if stored != self.stored:
            self.stored = stored
            self.changed()

    def set_filter(self, condition: str) -> None:
        self.filter = condition
        self.remember(filter=condition)

    def rank_trials(self, criterion: Criterion) -> None:
        """Rank the trials this way, and the checkpoints too if nothing else ranks them."""
        self._saved = self._saved._replace(trials=None)
        without = self._saved.applied_to(self._asked, self.snapshot).checkpoints
        self._checkpoints_follow_trials |= not resolve(without, self.snapshot)[0].decided
        self._filter_criterion = criterion
        self._choose(trials=criterion)
        if self._checkpoints_follow_trials:
            self._choose(checkpoints=criterion._replace(scope="last"))
            self.checkpoint_rankings += 1
        self.remember(sort="", descending=False, trial_ranking=as_stored(criterion))

    def rank_checkpoints(self, criterion: Criterion, *, keep_cursor: bool = False) -> None:
        self.checkpoint_rankings += not keep_cursor
        self._checkpoints_follow_trials = False
        self._choose(checkpoints=criterion)
        # A race's ranking would leave the checkpoints that are saved later unscored at the next start.
        self.remember(checkpoint_ranking=() if criterion.metric == metrics.PLAYED else as_stored(criterion))

    def _choose(self, **criteria: Any) -> None:
        """Let the user's choice for `trials` or `checkpoints` replace what was asked for and saved."""
        self._saved = self._saved._replace(**dict.fromkeys(criteria, cast("Any", None)))
        self._asked, self.rule = self._asked._replace(**criteria), self.rule._replace(**criteria)
        self.rule = self._rule_for(self.update)

    def remember(self, **changes: Any) -> None:
        """Change settings. The next `save` writes them."""
        changes = self._defaults.own_part(changes, self._own_settings)
        if "theme" in changes:
            changes["theme_stamp"] = self._config.theme_stamp
        self._own_settings = dataclasses.replace(self._own_settings, **changes)
        self._unsaved |= changes
        self.changed()
        self.on_unsaved()

    def save(self) -> None:
        """Write the changed settings, or raise `WriteError`."""
        changes, self._unsaved = self._unsaved, {}
        if changes:
            self._file.save(changes)

    def _view_of(self, table: TrialTable) -> View:
        follows_saved = self.rule.trials != self._asked.trials and self.filter != self.question.where
        criterion = self.rule.trials if follows_saved else self._filter_criterion
        notes = {} if self.picking else self.notes  # no saved note may decide what a script's filter matches
        return View(table, self.rule, self.stored, self.question, self.filter, criterion, notes)

    def colour(self, trial: Trial) -> int | None:
        """Return the number of a marked trial's colour. Colour 0 is for the trial under the cursor."""
        marks = self.settings.marks
        return marks.index(trial.key) + 1 if trial.key in marks else None

    def toggle_mark(self, trial: Trial) -> None:
        marks = list(self.settings.marks)
        if trial.key in marks:
            marks[marks.index(trial.key)] = ""
        elif "" in marks:
            marks[marks.index("")] = trial.key
        else:
            marks.append(trial.key)
        self.remember(marks=tuple(marks) if any(marks) else ())


def toggled(items: tuple[str, ...], item: str) -> tuple[str, ...]:
    """Return the items without this one if it is among them, and otherwise with it at the end."""
    return tuple(other for other in items if other != item) if item in items else (*items, item)
