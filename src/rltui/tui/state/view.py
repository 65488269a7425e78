"""What is derived from a snapshot and the user's choices: rankings, the filtered trials, the pick."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from rltui.analysis.pick.candidates import Candidates, Rule, find_candidates
from rltui.analysis.pick.picker import NoneScored, Pick, pick_checkpoint
from rltui.analysis.pick.warnings import about_checkpoint
from rltui.analysis.ranking import rank
from rltui.analysis.ranking.rank import Criterion, RankedCheckpoint, RankedTrial, Ranking
from rltui.analysis.ranking.selection import Fields
from rltui.analysis.ranking.words import are_words, with_words
from rltui.model import Error, Snapshot, Status, Trial, UsageError, text
from rltui.query.question import Question
from rltui.userdata.played import StoredResults
from rltui.views.tables.trials import TrialColumn, by_environment, shortener, stop_unit, trial_columns

_LEADERS = 10


@dataclass(frozen=True)
class TrialTable:
    """All trials in ranked order. It ignores the filter, so typing one does not rank them again."""

    snapshot: Snapshot
    criterion: Criterion
    loaded: bool

    @cached_property
    def ranking(self) -> Ranking:
        return resolve(self.criterion, self.snapshot)[0]

    @cached_property
    def name(self) -> Callable[[Trial], str]:
        return shortener(self.snapshot.trials)

    @cached_property
    def unread(self) -> set[Trial]:
        """The trials whose value depends on rows that are not loaded yet."""
        trials = () if self.loaded else self.snapshot.trials
        return {trial for trial in trials if rank.needs_history(trial, self.ranking)}

    @cached_property
    def ranked(self) -> list[RankedTrial]:
        read = (trial for trial in self.snapshot.trials if trial not in self.unread)
        unread = [RankedTrial(trial, None, None) for trial in self.unread]
        return rank.in_order([*(rank.value_of(trial, self.ranking) for trial in read), *unread], self.ranking)

    @cached_property
    def rows(self) -> Sequence[RankedTrial]:
        return by_environment(self.ranked)

    @cached_property
    def columns(self) -> Sequence[TrialColumn]:
        leaders = [entry.trial for entry in self.ranked[:_LEADERS]]
        return trial_columns(self.snapshot, self.snapshot.trials, self.ranking, self.name, leaders=leaders)

    @cached_property
    def has_failures(self) -> bool:
        return any(trial.status is Status.ERROR for trial in self.snapshot.trials)

    @cached_property
    def ended(self) -> int:
        """The number of trials that will not train further."""
        return sum(not trial.status.unfinished for trial in self.snapshot.trials)

    @cached_property
    def stop_unit(self) -> str:
        return stop_unit(self.snapshot.trials)


@dataclass(frozen=True)
class View:
    """Computes each part on first use. The session keeps a view for as long as a new one would be equal."""

    table: TrialTable
    rule: Rule
    stored: StoredResults
    question: Question
    filter: str
    filter_criterion: Criterion
    """What `value` and `best` mean in the filter."""
    notes: Mapping[str, str]
    _picks: dict[bool, Pick | Error] = field(default_factory=dict, compare=False)

    @cached_property
    def checkpoint_ranking(self) -> Ranking:
        ranking = resolve(self.rule.checkpoints, self.table.snapshot)[0]
        return self.candidates.ranking if ranking.by_play else ranking  # stored results give its mode

    @cached_property
    def curve_ranking(self) -> Ranking:
        """The ranking to chart checkpoints by. `played` has no curve, so the trials' ranking stands in."""
        return self.table.ranking if self.checkpoint_ranking.by_play else self.checkpoint_ranking

    @cached_property
    def fields(self) -> Fields:
        return Fields(self.table.snapshot, resolve(self.filter_criterion, self.table.snapshot)[0])

    @cached_property
    def filter_is_words(self) -> bool:
        """Whether the filter is bare words. `--where` never is, so a misspelt name in it stays an error."""
        return self.filter != self.question.where and are_words(self.filter, self.fields)

    @property
    def filter_label(self) -> str:
        """The filter as it follows a count in a title, as in ` where lr < 0.01`."""
        word = "matching" if self.filter_is_words else "where"
        return f" {word} {text.printable(self.filter)}" if self.filter else ""

    @cached_property
    def _filtered(self) -> Sequence[Trial] | Error:
        if not self.table.snapshot.trials:
            return ()
        try:
            if self.filter_is_words:
                found = with_words(self.fields.select(self.question.trial, None), self.filter, self.notes)
                # A name that no row holds, such as `lr`, is the start of an expression, and gets its advice.
                if found or not self.fields.is_one_name(self.filter):
                    return found
            return self.fields.select(self.question.trial, self.filter or None)
        except Error as error:
            return error

    @property
    def trials(self) -> Sequence[Trial]:
        """The trials that match the filter. An invalid filter matches none."""
        return () if isinstance(self._filtered, Error) else self._filtered

    @property
    def filter_error(self) -> Error | None:
        return self._filtered if isinstance(self._filtered, Error) else None

    @cached_property
    def by_key(self) -> dict[str, Trial]:
        return {trial.key: trial for trial in self.trials}

    def checkpoint_name(self, entry: RankedCheckpoint) -> str:
        return f"{self.table.name(entry.trial)} · {text.printable(entry.checkpoint.name)}"

    @cached_property
    def ranked_trials(self) -> Sequence[RankedTrial]:
        return [entry for entry in self.table.ranked if entry.trial.key in self.by_key]

    @cached_property
    def leader(self) -> RankedTrial | None:
        """The best trial that matches the filter, or None while an unread trial could be better."""
        all_read = self.table.unread.isdisjoint(self.trials)
        return rank.leader(self.ranked_trials, self.table.ranking) if all_read else None

    def checkpoints_of(self, trial: Trial) -> list[RankedCheckpoint]:
        """Return one trial's checkpoints, best first."""
        return self._ranked([trial], self.rule.checkpoints).ranked

    def pick_within(self, trial: Trial) -> Pick:
        """Return what `rltui best --trial` picks, or with `--latest` if none of its checkpoints is scored."""
        pick = partial(pick_checkpoint, self.table.snapshot, [trial], stored=self.stored)
        try:
            return pick(Rule(self.rule.checkpoints, given=self.rule.given))
        except (NoneScored, UsageError):
            return pick(Rule(latest=True, given=self.rule.given))

    def by_training(self, trials: Sequence[Trial]) -> list[RankedCheckpoint]:
        """Rank checkpoints by a training metric, because `played` has no value for those yet to play."""
        criterion = self.rule.trials if self.checkpoint_ranking.by_play else self.rule.checkpoints
        return self._ranked(trials, criterion).ranked

    def with_current_results(self, entry: RankedCheckpoint) -> RankedCheckpoint:
        """Return the same checkpoint of the same state of its trial, with this view's evaluation results."""
        return next((now for now in self.checkpoints_of(entry.trial) if now.path == entry.path), entry)

    def compute_picks(self) -> None:
        """Run the picker for `b` and `B`. This visits every checkpoint, so call it in a thread."""
        for trial_first in {self.rule.trial_first, True} if self.table.loaded else ():
            rule = self.rule._replace(trial_first=trial_first)
            try:
                self._picks[trial_first] = self.filter_error or pick_checkpoint(
                    self.table.snapshot, self.trials, rule, self.stored
                )
            except Error as error:
                self._picks[trial_first] = error

    def pick(self, *, trial_first: bool) -> Pick:
        """Return what `rltui best` picks with the same options, or raise its error. Needs `compute_picks`."""
        pick = self._picks[trial_first or self.rule.trial_first]
        if isinstance(pick, Error):
            raise pick
        return pick

    @property
    def best_path(self) -> str | None:
        pick = self._picks.get(self.rule.trial_first)
        return pick.entry.path if isinstance(pick, Pick) else None

    @property
    def picks_on_screen(self) -> object:
        """What the screen shows of the picks. While it stays equal, new picks need no redraw."""
        picks = [
            (pick.entry.path, pick.warnings, pick.peaked)
            for pick in self._picks.values()
            if isinstance(pick, Pick)
        ]
        return picks, self.table.loaded, self._filter_reminder()

    def warnings_for(self, entry: RankedCheckpoint) -> list[str]:
        """Return the picker's warnings if this is the pick, or its trial's, and else those about it alone."""
        if not self.table.loaded:
            return ["Not every checkpoint has been read yet.", *about_checkpoint(entry)]
        for pick in map(self._picks.get, (False, True)):
            if isinstance(pick, Pick) and pick.entry.path == entry.path:
                return [*self._filter_reminder(), *pick.warnings]
        with suppress(Error):
            if (pick := self.pick_within(entry.trial)).entry.path == entry.path:
                return list(pick.warnings)
        return about_checkpoint(entry)

    def notes_for(self, entry: RankedCheckpoint) -> Sequence[str]:
        """Return why this is the best checkpoint although another trial leads, if that is so."""
        pick = self._picks.get(False)
        return pick.peaked if isinstance(pick, Pick) and pick.entry.path == entry.path else ()

    def _filter_reminder(self) -> list[str]:
        total = len(self.table.snapshot.trials)
        hidden = total - len(self.trials)
        needed = hidden and self.filter != (self.question.where or "")  # the user knows of their own --where
        return [f"The filter hides {hidden} of the {total} trials."] if needed else []

    @cached_property
    def candidates(self) -> Candidates:
        """The checkpoints of the trials that match the filter."""
        return self._ranked(self.trials, self.rule.checkpoints)

    def _ranked(self, trials: Sequence[Trial], criterion: Criterion) -> Candidates:
        try:
            return find_candidates(self.table.snapshot, trials, Rule(criterion), self.stored)
        except Error:  # the metric has no row yet, so the checkpoints are listed unscored
            unranked = Ranking(None, None)
            return Candidates(rank.rank_checkpoints(trials, unranked), unranked, trials)


def resolve(criterion: Criterion, snapshot: Snapshot) -> tuple[Ranking, str]:
    """Return the criterion's ranking, or an undecided one with the reason, such as a metric not seen yet."""
    try:
        return criterion.ranking(snapshot), ""
    except Error as error:
        return Ranking(None, None, criterion.scope), text.printable(str(error))
