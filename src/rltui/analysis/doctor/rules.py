"""Runs the doctor's rules, and merges their symptoms into findings."""

from collections.abc import Callable, Container, Sequence
from weakref import WeakKeyDictionary

from rltui.analysis.doctor import failures, learning, memory, scheduling, scores, speed, unfinished
from rltui.analysis.doctor.finding import CODES, Context, Finding, Symptom, Symptoms
from rltui.model import Experiment, Snapshot, Trial

TRIAL_RULES: tuple[Callable[[Trial], Symptom | None], ...] = (
    failures.failed,
    learning.diverged,
    learning.entropy_collapse,
    learning.kl_spike,
    learning.value_function,
    scores.course_of_return,
    scores.best_not_saved,
    scores.few_episodes,
    speed.framework,
    speed.idle_gpu,
    speed.time_split,
)
"""These depend on the trial alone, so their results are cached for each `Trial` object."""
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

_cache: WeakKeyDictionary[Trial, list[Symptom]] = WeakKeyDictionary()


def diagnose(snapshot: Snapshot, context: Context, only: Container[str] | None = None) -> list[Finding]:
    """Return the findings, the most severe first. A rule that raises gives a `check-failed` finding.

    `only` holds the keys of the trials to report on. Rules still compare them with the other trials.
    """
    alike: dict[tuple[str, str], list[tuple[Symptom, Sequence[Trial]]]] = {}
    for symptom, trials in _run_rules(snapshot, context):
        chosen = trials if only is None else [trial for trial in trials if trial.key in only]
        if chosen or not trials:
            alike.setdefault((symptom.code, symptom.kind), []).append((symptom, chosen))
    order = list(CODES)
    return sorted(map(_merge, alike.values()), key=lambda found: (order.index(found.code), -len(found.keys)))


def _run_rules(snapshot: Snapshot, context: Context) -> Symptoms:
    by_experiment: dict[str, list[Trial]] = {}
    for trial in snapshot.trials:
        by_experiment.setdefault(trial.experiment.path, []).append(trial)
        if (symptoms := _cache.get(trial)) is None:
            symptoms = _cache[trial] = [s for rule in TRIAL_RULES if (s := _check(rule, trial, context))]
        for symptom in symptoms:
            yield symptom, () if symptom.code == "check-failed" else (trial,)
    for experiment in snapshot.experiments:
        for rule in EXPERIMENT_RULES:
            try:
                yield from rule(experiment, by_experiment.get(experiment.path, ()), context)
            except Exception as error:
                yield _check_failed(rule.__name__, error, context), ()


def _check(rule: Callable[[Trial], Symptom | None], trial: Trial, context: Context) -> Symptom | None:
    try:
        return rule(trial)
    except Exception as error:
        return _check_failed(rule.__name__, error, context)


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
