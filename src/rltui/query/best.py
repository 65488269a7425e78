"""Reads what the picker needs and calls it, and checks a checkpoint again before it is exported."""

from collections.abc import Iterable

from rltui.analysis.pick.candidates import Candidates, Rule, best_trial, find_candidates
from rltui.analysis.pick.picker import Pick, pick_checkpoint
from rltui.analysis.pick.winner import Winner, pick_trial
from rltui.analysis.ranking.objectives import objective_rankings
from rltui.analysis.ranking.rank import RankedCheckpoint, RankedTrial, needs_history
from rltui.model import Checkpoint, NothingQualifies, ReadError, Trial, metrics
from rltui.query.question import Question
from rltui.query.reader import Reader
from rltui.sources.base import Detail
from rltui.userdata.evaluations import stored_results
from rltui.userdata.played import StoredResults


def pick_best(reader: Reader, *, latest: bool = False) -> Pick:
    """Return the checkpoint that the reader's question picks. `latest` takes the best trial's newest."""
    rule = reader.rule._replace(latest=latest)
    stored = _read_for(reader, rule)
    return pick_checkpoint(reader.snapshot, reader.trials(), rule, stored)


def best_config(reader: Reader) -> Winner:
    """Return the best trial with its config. Ranked by `played`, it is that of the best checkpoint."""
    rule = reader.rule
    if reader.ranking.by_play:
        pick = pick_best(reader)
        trial, checkpoint = reader.again(pick.entry.trial, Detail.ALL), pick.entry.checkpoint
        entry, notes = RankedTrial(trial, pick.entry.value, checkpoint.iteration), (*pick.notes, pick.summary)
        return Winner(entry, trial.config_at(checkpoint), pick.ranking, pick.warnings, notes)
    reader.read(Detail.STATE)
    reader.read_values(reader.ranking_by(rule.trials))
    read_objectives(reader)
    reader.read(Detail.HISTORY, [pick_trial(reader.snapshot, reader.trials(), rule).entry.trial])
    winner = pick_trial(reader.snapshot, reader.trials(), rule)
    if not winner.config:
        advice = _why_no_config(winner.entry.trial)
        raise NothingQualifies(f"No config is recorded for the best trial, {winner.entry.trial.id}.", advice)
    return winner


def _why_no_config(trial: Trial) -> str:
    if trial.is_train_run:
        return "Ray Train does not save it. If Tune started this run, give the Tune experiment's folder."
    return "If Tune ran it, give the experiment's own folder, with the trial's params.json."


def read_objectives(reader: Reader) -> None:
    """Read the rows that the Pareto front needs. It is that of all trials, whichever the question chose."""
    for ranking in objective_rankings(reader.snapshot):
        if unread := [trial for trial in reader.snapshot.trials if needs_history(trial, ranking)]:
            reader.read(Detail.HISTORY, unread)


def candidates_of(reader: Reader) -> Candidates:
    """Return the checkpoints that `pick_best` chooses among."""
    stored = _read_for(reader, reader.rule)
    return find_candidates(reader.snapshot, reader.trials(), reader.rule, stored)


def stored_results_of(trials: Iterable[Trial]) -> StoredResults:
    """Return the results of rltui's own evaluations of these trials' checkpoints."""
    return stored_results(checkpoint.path for trial in trials for checkpoint in trial.checkpoints or ())


def _read_for(reader: Reader, rule: Rule) -> StoredResults:
    """Read the rows and checkpoints that this rule looks at, and return the stored evaluations."""
    ranking = reader.ranking
    # Only the earlier rows show whether a row repeats an older evaluation.
    needs_rows = ranking.metric is not None and ranking.metric.is_evaluation
    detail = Detail.CHECKPOINTS | (Detail.HISTORY if needs_rows else Detail.NONE)
    if rule.trial_first or rule.latest:
        reader.read_values(reader.ranking_by(rule.trials))
        done: set[str] = set()
        # Reading one trial can bring newer rows, which may put another trial ahead.
        while (best := best_trial(reader.snapshot, reader.trials(), rule)[0]).key not in done:
            reader.read(detail, [best])
            done.add(best.key)
    else:
        reader.trials(detail)
        reader.read_values(ranking)  # a warning compares the pick with the leading trial
    read_objectives(reader)
    return stored_results_of(reader.trials())


def confirm(entry: RankedCheckpoint, staging: str | None = None) -> None:
    """Read the checkpoint again, and raise `NothingQualifies` if it is gone or has been overwritten."""
    try:
        trials = Reader(Question((entry.trial.path or entry.path,), staging)).trials(Detail.CHECKPOINTS)
    except ReadError:
        trials = []
    now = next((c for trial in trials for c in trial.checkpoints or () if c.path == entry.path), None)
    if now is None:
        advice = "Ray may have pruned it; choose another."
        raise NothingQualifies(f"{entry.path} is gone or incomplete.", advice)
    if _overwritten(entry.checkpoint, now):
        raise NothingQualifies(f"{entry.path} has been overwritten.", "Check its new score and choose again.")


def _overwritten(before: Checkpoint, after: Checkpoint) -> bool:
    if None not in (before.iteration, after.iteration) and before.iteration != after.iteration:
        return True
    if before.row is None:
        return False
    if after.row is None:
        return True
    # A timestamp is in whole seconds, so the time trained tells quick repeats apart.
    stamp, stamp_now = before.row.finite(metrics.TIMESTAMP), after.row.finite(metrics.TIMESTAMP)
    times = {row.finite(metrics.TIME_TOTAL) for row in (before.row, after.row)}
    return stamp not in (None, stamp_now) or len(times) > 1
