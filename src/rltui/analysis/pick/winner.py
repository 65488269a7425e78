"""Names the best trial. Its config is a result even when it saved no checkpoint."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rltui.analysis.pick import warnings
from rltui.analysis.pick.candidates import Rule, leading_trial
from rltui.analysis.ranking.objectives import one_of_several
from rltui.analysis.ranking.parameters import real_differences
from rltui.analysis.ranking.rank import RankedTrial, Ranking, mode_note, value_of
from rltui.model import Config, Snapshot, Status, Trial, flattened

_UNFINISHED = {
    Status.ERROR: "failed",
    Status.INTERRUPTED: "was interrupted",
    Status.RUNNING: "is still running",
    Status.PAUSED: "is paused",
}


class Winner(NamedTuple):
    entry: RankedTrial
    config: Config
    ranking: Ranking
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def pick_trial(snapshot: Snapshot, trials: Sequence[Trial], rule: Rule) -> Winner:
    """Return the trial that leads by the rule, or raise an `Error` that says why none does."""
    ranking = rule.trials.ranking(snapshot)
    trial, notes = (trials[0], []) if len(trials) == 1 else leading_trial(snapshot, trials, rule)
    found = [*warnings.unreadable(snapshot, trials), *warnings.mixed_environments(trials, ranking)]
    if len(trials) > 1:
        found += one_of_several(ranking, trial.history.last, trials)
        notes += mode_note(ranking)
    found += [*_did_not_finish(trial), *_not_as_it_ran(trial)]
    notes += warnings.source_notes(snapshot)
    return Winner(value_of(trial, ranking), trial.config, ranking, tuple(found), tuple(dict.fromkeys(notes)))


def _did_not_finish(trial: Trial) -> Iterator[str]:
    if trial.stopped_early:
        yield f"The scheduler stopped {trial.id} at {trial.stop_text}."
    elif trial.status in _UNFINISHED:
        yield f"{trial.id} {_UNFINISHED[trial.status]}, so its value is not a final one."


def _not_as_it_ran(trial: Trial) -> Iterator[str]:
    """Warn if training with this config would not repeat the trial."""
    if trial.exploits or real_differences([dict(config) for _, config in trial.configs]):
        yield "Its config changed during training, and this is only the last one."
    if trial.experiment.producer == "console":
        yield "A log rounds numbers, shortens text and leaves out keys. The trial's params.json is exact."
        if lost := [name for name, value in flattened(trial.config) if _may_be_cut(value)]:
            yield f"The log may not show the real value of {', '.join(lost)}."


def _may_be_cut(value: object) -> bool:
    """Return whether this is how Ray prints a long text, or a number below 0.000005."""
    return value.startswith("...") if isinstance(value, str) else isinstance(value, float) and value == 0
