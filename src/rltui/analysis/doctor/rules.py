"""Runs the doctor's rules, and merges their symptoms into findings."""

from collections.abc import Callable, Container, Sequence
from weakref import WeakKeyDictionary

from rltui.analysis.doctor import failures, learning, memory, scheduling, scores, speed, unfinished
from rltui.analysis.doctor.disk import disk_space
from rltui.analysis.doctor.finding import CODES, Context, Finding, Symptom, Symptoms
from rltui.analysis.doctor.hopeless import hopeless
from rltui.analysis.doctor.overfitting import overfitting
from rltui.analysis.doctor.range_edge import range_edge
from rltui.analysis.doctor.sweep import Sweep
from rltui.analysis.ranking.rank import Ranking
from rltui.model import Experiment, Snapshot, Trial

TRIAL_RULES: tuple[Callable[[Trial], Symptom | None], ...] = (
    failures.failed,
    learning.diverged,
    learning.entropy_collapse,
    learning.kl_spike,
    scores.no_episodes,
    speed.framework,
    speed.idle_gpu,
)
"""These depend on the trial alone, so their results are cached for each `Trial` object."""
RANKED_RULES: tuple[Callable[[Trial, Ranking], Symptom | None], ...] = (scores.course_of_return, overfitting)
"""These are cached too, until the ranking changes."""
EXPERIMENT_RULES: tuple[Callable[[Experiment, Sequence[Trial], Context], Symptoms], ...] = (
    failures.script_failed,
    unfinished.interrupted,
    unfinished.stalled,
    scheduling.waiting,
    memory.replay_memory,
    scores.mixed_envs,
    speed.verbose_output,
)
"""These run at every call, so they must not scan whole histories."""
SWEEP_RULES: tuple[Callable[[Sweep, Context], Symptoms], ...] = (
    disk_space,
    hopeless,
    range_edge,
    scores.best_not_saved,
    scores.few_episodes,
    learning.value_function,
    speed.time_split,
)
"""These compare an experiment's trials by the ranking, or speak once of its best trial."""

_OF_ANY_TRIAL = ("check-failed", "retried")
"""The codes that are still reported for a trial that was replaced."""
_OF_A_WHOLE_RUN = ("entropy-collapse", "kl-spike")
"""The codes that are not worth reporting for a trial that a scheduler has stopped."""

_cache: WeakKeyDictionary[Trial, tuple[Ranking, list[Symptom]]] = WeakKeyDictionary()


def diagnose(snapshot: Snapshot, context: Context, only: Container[str] | None = None) -> list[Finding]:
    """Return the findings, the most severe first. A rule that raises gives a `check-failed` finding.

    `only` holds the keys of the trials to report on. Rules still compare them with the other trials.
    """
    alike: dict[tuple[str, str], list[tuple[Symptom, Sequence[Trial]]]] = {}
    found = list(_run_rules(snapshot, context, only))

    def wanted(trials: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in trials if only is None or trial.key in only]

    # A log that is opened beside its experiment's folder adds only what the folder does not show.
    on_disk = {(one.code, name) for one, trials in found for name in _names_on_disk(wanted(trials))}
    for symptom, trials in found:
        chosen = [t for t in wanted(trials) if not (_is_from_a_log(t) and (symptom.code, t.id) in on_disk)]
        if chosen or not trials:
            alike.setdefault((symptom.code, symptom.kind), []).append((symptom, chosen))
    order = list(CODES)
    return sorted(map(_merge, alike.values()), key=lambda one: (order.index(one.code), -len(one.keys)))


def trial_count(trials: Sequence[Trial]) -> int:
    """Count the trials. One that is both in a folder and in a log counts once."""
    on_disk = _names_on_disk(trials)
    return sum(not (_is_from_a_log(trial) and trial.id in on_disk) for trial in trials)


def _names_on_disk(trials: Sequence[Trial]) -> set[str]:
    """Return the ids that a log may give the trials in folders. It uses a name that has no id in it."""
    return {name for trial in trials if not _is_from_a_log(trial) for name in (trial.id, trial.name) if name}


def _is_from_a_log(trial: Trial) -> bool:
    return trial.experiment.producer == "console"


def _run_rules(snapshot: Snapshot, context: Context, only: Container[str] | None) -> Symptoms:
    for experiment in snapshot.experiments:
        trials = snapshot.trials_of(experiment)
        sweep = Sweep(experiment, trials, context.criterion, only)
        for trial in trials:
            for symptom in _symptoms_of(trial, sweep.ranking, context):
                yield symptom, () if symptom.code == "check-failed" else (trial,)
        for rule in EXPERIMENT_RULES:
            yield from _check_many(rule, context, experiment, trials)
        for sweep_rule in SWEEP_RULES:
            yield from _check_many(sweep_rule, context, sweep)


def _symptoms_of(trial: Trial, ranking: Ranking, context: Context) -> list[Symptom]:
    if (known := _cache.get(trial)) is None or known[0] != ranking:
        found = [_check(rule, context, trial) for rule in TRIAL_RULES]
        found += [_check(rule, context, trial, ranking) for rule in RANKED_RULES]
        known = _cache[trial] = ranking, [one for one in found if one and _is_needed(one, trial)]
    return known[1]


def _is_needed(symptom: Symptom, trial: Trial) -> bool:
    if trial.replaced_by:
        return symptom.code in _OF_ANY_TRIAL
    return not (trial.stopped_early and symptom.code in _OF_A_WHOLE_RUN)


def _check(rule: Callable[..., Symptom | None], context: Context, *arguments: object) -> Symptom | None:
    try:
        return rule(*arguments)
    except Exception as error:
        return _check_failed(rule.__name__, error, context)


def _check_many(rule: Callable[..., Symptoms], context: Context, *arguments: object) -> Symptoms:
    try:
        yield from rule(*arguments, context)
    except Exception as error:
        yield _check_failed(rule.__name__, error, context), ()


def _check_failed(rule: str, error: Exception, context: Context) -> Symptom:
    fault = context.report_fault(error, f"running the doctor's rule `{rule}`")
    advice = f"{fault.advice} The other findings still hold."
    return Symptom("check-failed", fault.cause, advice, {"rule": rule}, rule)


def _merge(alike: list[tuple[Symptom, Sequence[Trial]]]) -> Finding:
    """Merge symptoms of one kind. If their messages differ, show the worst trial's and name that trial."""
    shown, its_trials = max(alike, key=lambda pair: pair[0].weight)
    trials = dict(sorted({trial.key: trial.id for _, concerned in alike for trial in concerned}.items()))
    message, evidence = shown.message, shown.evidence
    if its_trials and any(symptom.message != message for symptom, _ in alike):
        message, evidence = f"In {its_trials[0].id}: {message}", {"trial": its_trials[0].id, **evidence}
    ids, keys = tuple(trials.values()), tuple(trials)
    explained = shown.cause, shown.remedy
    return Finding(shown.code, CODES[shown.code], ids, message, evidence, shown.advice, keys, *explained)
