"""The rule for trials that have not started. It compares their requests with the cluster's size."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rltui.analysis.activity.stalls import start_time
from rltui.analysis.cluster import FLAGS, Cluster, Supply
from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.resources import (
    ProcessGroup,
    amount_text,
    breakdown,
    how_many_fit,
    process_groups,
    requested,
)
from rltui.model import Experiment, Status, Trial, cached_per_trial, text

STARTUP_SECONDS = 30.0
"""Trials are PENDING for up to this long in a healthy run, while their processes start."""

_REFUSED = "have been automatically set to"
_INSUFFICIENT = "Insufficient cluster resources"
_TIMED_OUT = "The worker group startup timed out"
_UNPLACED = re.compile(
    r"No trial is running and no new trial|No available node types can fulfill|cannot be scheduled right now"
)


class _Request(NamedTuple):
    totals: tuple[tuple[str, float], ...]
    ray_error: str  # Which of Ray's errors about resources the trial has, if any.


def resource_error(error: str) -> str:
    for phrase in (_REFUSED, _INSUFFICIENT):
        if phrase in error:
            return phrase
    if error.startswith(_TIMED_OUT):
        return _TIMED_OUT
    return "unplaced" if "Traceback" not in error and _UNPLACED.search(error) else ""


@cached_per_trial
def _request(trial: Trial) -> _Request:
    return _Request(tuple(requested(trial).items()), resource_error(trial.error or ""))


def waiting(experiment: Experiment, trials: Sequence[Trial], context: Context) -> Symptoms:
    groups: dict[_Request, list[Trial]] = {}
    totals_that_ran = set()
    for trial in trials:
        request = _request(trial)
        # A console log leaves a trial that never started PENDING.
        cut_off = trial.status is Status.INTERRUPTED and experiment.producer != "console"
        unstarted = not len(trial.history) and (trial.status is Status.PENDING or cut_off)
        if unstarted or request.ray_error:
            groups.setdefault(request, []).append(trial)
        elif len(trial.history) or trial.status in (Status.RUNNING, Status.ERROR):
            totals_that_ran.add(request.totals)
    cluster = context.clusters().get(experiment.path, {})
    running = sum(trial.status is Status.RUNNING for trial in trials)
    started = start_time(experiment, trials)
    wait = context.now - started if experiment.live and started else None
    for request, group in groups.items():
        # If an equal request ran, this one fits too, whatever the size seems to be.
        ran = request.totals in totals_that_ran
        known = {name: s for name, s in cluster.items() if s.origin == "flag" or not (ran or s.autoscales)}
        if request.ray_error == _REFUSED:
            yield _refused(group[0]), group
        elif request.ray_error == _TIMED_OUT:
            yield _timed_out(group[0], request, known), group
        elif symptom := _too_large(group[0], request, known, wait):
            yield symptom, group
        elif request.ray_error == _INSUFFICIENT:
            yield _insufficient(request), group
        elif _is_worth_explaining(experiment, group[0], wait, bool(totals_that_ran)):
            yield _pending(group, request, cluster, wait, running), group


def _is_worth_explaining(experiment: Experiment, trial: Trial, wait: float | None, any_ran: bool) -> bool:
    failed = experiment.driver_error and "KeyboardInterrupt" not in experiment.driver_error
    if failed or experiment.job_ending:
        return False  # `driver-error` says why the run ended before they started.
    if experiment.live:
        return wait is None or wait >= STARTUP_SECONDS
    return trial.status is Status.PENDING or not any_ran


def _evidence(request: _Request, cluster: Cluster, wait: float | None) -> dict[str, Any]:
    asked = dict(request.totals)
    evidence: dict[str, Any] = {"asked": asked}
    if known := {name: supply for name, supply in cluster.items() if name in asked}:
        evidence["available"] = {name: supply.amount for name, supply in known.items()}
        evidence["available_from"] = ", ".join(dict.fromkeys(s.source(name) for name, s in known.items()))
    if used := {name: supply.used for name, supply in known.items() if supply.used is not None}:
        evidence["in_use"] = used
    if demand := {name: supply.waiting for name, supply in known.items() if supply.waiting is not None}:
        evidence["pending_demand"] = demand
    if wait is not None:
        evidence["waited_seconds"] = round(max(wait, 0))
    return evidence


def _request_text(request: _Request) -> str:
    return " and ".join(amount_text(*total) for total in request.totals)


def _too_large(trial: Trial, request: _Request, cluster: Cluster, wait: float | None) -> Symptom | None:
    limited = [(name, asked, cluster[name]) for name, asked in request.totals if name in cluster]
    short = [(name, asked, supply) for name, asked, supply in limited if asked > supply.amount]
    if not short:
        return None
    sentences: list[str] = []
    advice, limits = [], []
    for name, asked, supply in short:
        has = text.size(supply.amount) if name == "memory" else f"{supply.amount:g}"
        sentences.append(
            f"{'It also' if sentences else 'Each trial'} asks for {amount_text(name, asked)}; "
            f"the cluster has {has} (from {supply.source(name)})."
        )
        if parts := breakdown(trial, name, asked):
            sentences.append(f"That is {parts}.")
        if change := _advice_to_fit(trial, name, asked, supply):
            advice.append(change)
        else:
            limits.append(amount_text(name, supply.amount))
    if limits:
        where = "its env runners and learners" if ray_versions.is_rllib(trial) else "`tune.with_resources`"
        advice.append(f"Consider asking for at most {' and '.join(limits)}, through {where}.")
    if request.ray_error == _INSUFFICIENT:
        sentences.append(f'That is why Ray reported "{_INSUFFICIENT}".')
    advice.append("Ray starts a trial only when all of its processes fit at once.")
    if any(supply.origin == "debug_state.txt" for _, _, supply in short):
        advice.append("If the cluster autoscales, as under KubeRay, it may still add nodes.")
    if elsewhere := [FLAGS[name] for name, _, supply in short if "if the run" in supply.origin]:
        advice.append(f"If it ran on another cluster, pass {' and '.join(elsewhere)}.")
    message = " ".join(sentences)
    return Symptom("unschedulable", message, " ".join(advice), _evidence(request, cluster, wait), message)


def _advice_to_fit(trial: Trial, resource: str, asked: float, supply: Supply) -> str | None:
    excess = asked - supply.amount
    found = process_groups(trial, resource, asked)
    for group in sorted(found, key=lambda group: group.role != "runners"):
        if group.total >= excess:
            change = _reduced_setting(trial, group, resource, excess, supply)
            return f"You are using {group}. Consider {change}, which fits."
    if found:
        names = dict.fromkeys(f"`{(group.processes or group.each).name}`" for group in found)
        return f"Consider lowering {' and '.join(names)}, to {amount_text(resource, supply.amount)} in all."
    if resource == "memory":
        return "Consider a smaller replay buffer or memory request, or a larger node."
    return None


def _reduced_setting(trial: Trial, group: ProcessGroup, resource: str, excess: float, supply: Supply) -> str:
    """Return the setting that lowers this group's request by `excess`."""
    _, processes, each = group
    if processes is None and resource == "GPU":
        return ray_versions.gpus_setting(trial, round(each.value - excess, 4) or 0)
    if processes is None:
        return f"`{each.name}={each.value - excess:g}`"
    if resource == "GPU" and not supply.amount:
        return f"`{each.name}={each.value - excess / processes.value:g}`"
    count = math.floor(processes.value - excess / each.value)
    if group.role == "runners":
        return ray_versions.runners_setting(trial, count)
    return f"`{processes.name}={count}`"


def _insufficient(request: _Request) -> Symptom:
    asks = f" Each asks for {_request_text(request)}." if request.totals else ""
    return Symptom(
        "unschedulable",
        f'Ray stopped with "{_INSUFFICIENT}": one trial asked for more than the cluster had.{asks}',
        "Consider fewer `num_workers` or `num_gpus`, because an RLlib trial takes a CPU for each worker and "
        "one for itself. If the cluster autoscales, `tune.run(..., queue_trials=True)` waits for new nodes.",
        _evidence(request, {}, None),
        _INSUFFICIENT + asks,
    )


def _timed_out(trial: Trial, request: _Request, cluster: Cluster) -> Symptom:
    asks = f" Together they ask for {_request_text(request)}." if request.totals else ""
    message = f"Ray Train could not start its workers. {trial.error}{asks}"
    advice = (
        "Check in `ray status` that the cluster has that much free, or lower `num_workers` or "
        "`resources_per_worker` in the `ScalingConfig`. If nodes are still being added, Ray Train "
        "retries until they come."
    )
    code = "pending" if trial.experiment.live else "unschedulable"
    return Symptom(code, message, advice, _evidence(request, cluster, None), message)


def _refused(trial: Trial) -> Symptom:
    noun = "num_env_runners" if ray_versions.has_env_runners(trial) else "num_workers"
    return Symptom(
        "unschedulable",
        "Ray refused `resources_per_trial`, because an RLlib algorithm works out its own resources.",
        "You are using `resources_per_trial`. Consider removing it, and setting the resources in the config: "
        f"`{noun}` for CPUs, and `num_gpus_per_learner` (`num_gpus` on the old API stack) for GPUs.",
        {"algorithm_asks": dict(totals)} if (totals := _request(trial).totals) else {},
        _REFUSED,
    )


def _pending(
    group: Sequence[Trial], request: _Request, cluster: Cluster, wait: float | None, running: int
) -> Symptom:
    asked = dict(request.totals)
    state = "still pending" if group[0].experiment.live else "did not start"
    since = "" if wait is None else f", {text.duration(wait)} into the run"
    message = f"{text.plural(len(group), 'trial')} {state}{since}."
    if asked:
        parts = breakdown(group[0], "CPU", asked["CPU"]) if "CPU" in asked else ""
        message += f" Each asks for {_request_text(request)}{f' ({parts})' if ' + ' in parts else ''}."
    fitting = {
        name: how_many_fit(value, cluster[name].amount) for name, value in asked.items() if name in cluster
    }
    # More trials running than this machine has room for show that Ray was started with more.
    fitting = {
        name: count for name, count in fitting.items() if count >= running or not cluster[name].is_guess
    }
    if fitting:
        name = min(fitting, key=fitting.__getitem__)
        message += _size_and_use(name, cluster[name], fitting[name], live=group[0].experiment.live)
    advice = _why_waiting(group[0].experiment, asked, cluster, running)
    return Symptom("pending", message, advice, _evidence(request, cluster, wait), message)


def _size_and_use(resource: str, supply: Supply, fitting: int, *, live: bool) -> str:
    if not (fitting or supply.autoscales):
        return ""
    room = f"enough for {fitting} at a time" if fitting else "too few for one"
    words = (
        f" The cluster has {amount_text(resource, supply.amount)} (from {supply.source(resource)}), {room}."
    )
    if supply.used is not None:
        demand = f"; waiting for: {amount_text(resource, supply.waiting)}" if supply.waiting else ""
        words += f" In use{'' if live else ' then'}: {amount_text(resource, supply.used)}{demand}."
    return words


def _why_waiting(experiment: Experiment, asked: Mapping[str, float], cluster: Cluster, running: int) -> str:
    supplies = [(value, cluster[name]) for name, value in asked.items() if name in cluster]
    has_room = all(s.used is not None and how_many_fit(value, s.amount - s.used) for value, s in supplies)
    if experiment.live and supplies and all(supply.waiting == 0 for _, supply in supplies):
        return (
            "No request is waiting in Ray, so they are starting up, or a limit such as "
            "`max_concurrent_trials` holds them back. `rltui logs` shows what they have printed."
        )
    if any(supply.autoscales for _, supply in supplies) and not has_room:
        return "The autoscaler may add nodes. If none comes, check its node types and `max_workers`."
    if running:
        return f"They are queued behind {running} running. To run more at once, request less per trial."
    if flags := [FLAGS[name] for name in asked if name in FLAGS and name not in cluster]:
        return (
            "Ray records the cluster's size in its session folder, and none was found on this machine. "
            f"Pass that as --staging, or pass {' and '.join(flags)}, to check the request."
        )
    if experiment.live and supplies and all(supply.waiting for _, supply in supplies):
        if has_room:
            return "Enough is free in total, so check in `ray status -v` that one node fits each process."
        return "Too little is free. If these trials are not just starting, another job holds the rest."
    if supplies and not experiment.live and all(supply.used is not None for _, supply in supplies):
        return "The request fits the cluster, and the run ended before these trials had their turn."
    return (
        "The files do not show why, so check `ray status`. Ray may have been started with fewer "
        "resources, other jobs may be using them, or no single node may have enough."
    )
