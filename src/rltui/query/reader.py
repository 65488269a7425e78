"""Read as much of the experiments as a question needs, and rank what was read."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from rltui.analysis.pick.candidates import GivenPaths, Rule
from rltui.analysis.pick.warnings import source_notes, unreadable
from rltui.analysis.ranking import rank
from rltui.analysis.ranking.rank import Criterion, RankedTrial, Ranking
from rltui.analysis.ranking.selection import Fields, Getter
from rltui.model import NothingQualifies, ReadError, Snapshot, Trial, UsageError, metrics
from rltui.query.drivers import remember_drivers
from rltui.query.question import Question
from rltui.sources.base import DEFAULT_LIMITS, Detail, Limits, Options, no_progress
from rltui.sources.discovery import Target
from rltui.sources.source_set import SourceSet
from rltui.storage import absolute, storage_for

ProgressDisplay = Callable[[float | None], None]
"""Called with the share done of a long read, and with None at its end."""


def open_sources(
    question: Question,
    progress: ProgressDisplay = no_progress,
    *,
    follow: bool,
    targets: Sequence[Target] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    detail: Detail = Detail.NONE,
) -> SourceSet:
    """Return the question's sources after their first refresh. Raises `ReadError` if they hold nothing."""
    staging = absolute(question.staging) if question.staging else None
    if staging is not None and storage_for(staging).stat(staging) is None:
        advice = "Give Ray's temporary folder: /tmp/ray."
        raise ReadError(f"The staging folder {staging} does not exist.", advice)
    sources = SourceSet(question.paths, Options(follow, staging, limits, detail), targets)
    sources.refresh(progress=progress)
    progress(None)
    snapshot = sources.snapshot()
    remember_drivers(snapshot)
    if snapshot.problems and not snapshot.trials and not snapshot.live:
        raise ReadError(str(snapshot.problems[0]))
    return sources


def detail_to_pick(question: Question) -> Detail:
    """Return what a pick needs of every trial: nothing yet, if the question first narrows the trials down."""
    narrowing = (
        question.trial,
        question.where,
        question.trial_metric,
        question.trial_mode,
        question.trial_scope,
    )
    return Detail.CHECKPOINTS if set(narrowing) == {None} else Detail.NONE


class Reader:
    """Reads the experiments once, for one question. Raises `Error` for what the user must correct.

    `detail` is what the question is known to need of every trial.
    """

    def __init__(
        self,
        question: Question,
        progress: ProgressDisplay = no_progress,
        limits: Limits = DEFAULT_LIMITS,
        detail: Detail = Detail.NONE,
    ) -> None:
        self.question = question
        self._progress = progress
        self._sources = open_sources(question, progress, follow=False, limits=limits, detail=detail)
        unread = self._sources.unread_bytes()
        if not self._sources.remote and unread <= limits.rows_bytes:
            # Loading makes the sources assemble every trial again, so it is skipped if all is read.
            if unread or not detail:
                self.read(Detail.HISTORY)
        elif any(trial.is_train_run for trial in self.snapshot.trials):
            # An earlier row may show that a Ray Train run is part of one of these trials.
            self.read(Detail.HISTORY, [trial for trial in self.snapshot.trials if not trial.checkpoint_count])

    @property
    def snapshot(self) -> Snapshot:
        """All that has been read so far, whichever trials the question chose."""
        return self._sources.snapshot()

    def read(self, detail: Detail, trials: Collection[Trial] | None = None) -> None:
        """Read more detail. Trials are immutable, so fetch them again afterwards."""
        self._sources.load(detail, trials, self._progress)
        self._progress(None)

    def refresh(self) -> None:
        """Read what has changed. `--trial` and `--where` keep the trials that they first chose."""
        self._sources.refresh()

    def trials(self, detail: Detail = Detail.NONE) -> list[Trial]:
        """Return the trials that the question chose, with this detail read."""
        keys = self._chosen_keys
        if detail:
            self.read(detail, None if keys is None else self._having(keys))
        return self._having(keys)

    def again(self, trial: Trial, detail: Detail) -> Trial:
        """Return the trial with this detail read."""
        self.read(detail, [trial])
        return next(iter(self._having({trial.key})), trial)

    @cached_property
    def ranking(self) -> Ranking:
        """The ranking by `--metric`, `--mode` and `--scope`."""
        return self.ranking_by(self.question.criterion)

    @cached_property
    def rule(self) -> Rule:
        """The question's rule for picking a checkpoint."""
        self.ranking_by(self.question.criterion)  # the rule depends on the metrics' names
        given = GivenPaths(tuple(self._sources.paths), tuple(self._sources.named_checkpoints))
        return self.question.rule(self.snapshot, given)

    def ranking_by(self, criterion: Criterion) -> Ranking:
        """Return the ranking, after reading all rows if the last ones leave its metric in doubt."""
        if self._sources.unread_bytes() and not self._last_rows_decide(criterion.metric):
            self.read(Detail.HISTORY)
        return criterion.ranking(self.snapshot)

    def read_values(self, ranking: Ranking) -> None:
        """Read all rows of each chosen trial whose last row does not give its value."""
        if incomplete := [trial for trial in self.trials() if rank.needs_history(trial, ranking)]:
            self.read(Detail.HISTORY, incomplete)

    def ranked_trials(self) -> list[RankedTrial]:
        """Return the chosen trials, best first."""
        self.read_values(rank.require_trial_metric(self.ranking))
        return rank.rank_trials(self.trials(), self.ranking)

    def field(self, text: str) -> Getter:
        """Return a name or an expression as a function of a trial. Fetch the trials after this call."""
        known = self.snapshot.metric_names
        fields = Fields(self.snapshot, self.ranking)
        try:
            getter = fields.expression(text)
        except UsageError:
            if not self._sources.unread_bytes():
                raise
        else:
            if fields.needs_checkpoints:
                self.read(Detail.CHECKPOINTS)  # any row may name one of Ray Train's
            exact = all(metric.name in known and metric.name in text for metric in fields.metrics_used)
            rankings = [self.ranking, *(Ranking(metric, None) for metric in fields.metrics_used)]
            doubtful = any(rank.needs_history(t, r) for r in rankings for t in self.snapshot.trials)
            if exact and not doubtful and not fields.needs_every_row:
                return getter
        self.read(Detail.HISTORY)
        return Fields(self.snapshot, self.ranking).expression(text)

    def warnings(self, trials: Sequence[Trial] | None = None) -> list[str]:
        """Return a warning for each file that could not be read."""
        return unreadable(self.snapshot, self.trials() if trials is None else trials)

    def notes(self) -> list[str]:
        """Return what these sources cannot show."""
        return source_notes(self.snapshot)

    def _last_rows_decide(self, metric: str | None) -> bool:
        """Return False if the name or the default could mean another metric once all rows are read."""
        known = self.snapshot.metric_names
        if metric is not None:
            return metric in known or any(name in known for name in metrics.ALIASES.get(metric, ()))
        default = rank.choose_ranking(self.snapshot).metric
        recorded = any(e.metric or e.objectives for e in self.snapshot.experiments)
        return default is not None and default.name in known and (recorded or default.name in metrics.RETURN)

    @cached_property
    def _chosen_keys(self) -> set[str] | None:
        question = self.question
        if question.trial is None and question.where is None:
            return None
        if question.where is not None:
            self.field(question.where)  # reads the rows that the filter needs
        ranking = Ranking(None, None) if question.where is None else self.ranking
        if not (trials := Fields(self.snapshot, ranking).select(question.trial, question.where)):
            raise NothingQualifies(f"No trial matches `{question.where}`.", "`rltui ls` shows their values.")
        return {trial.key for trial in trials}

    def _having(self, keys: Collection[str] | None) -> list[Trial]:
        return [trial for trial in self.snapshot.trials if keys is None or trial.key in keys]
