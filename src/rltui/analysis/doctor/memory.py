"""Rules for replay buffers that will not fit in memory, and for memory leaks."""

from collections.abc import Sequence

from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.memory.plan import Need, fitting_at_once, needs_of
from rltui.model import Experiment, Status, Trial, text

RAY_KILLS_AT = 95.0  # Percent of a node's RAM.
_WHOLE_NODE = "That figure is for the whole node, so other programs count too."


def replay_memory(experiment: Experiment, trials: Sequence[Trial], context: Context) -> Symptoms:
    needs = needs_of(trials, context.observations())
    for need in needs:
        if symptom := _leak(need) or _will_run_out(need):
            yield symptom, (need.trial,)
    yield from _too_large(experiment, needs, context)


def _trend_evidence(need: Need) -> dict[str, float | None]:
    return {
        "capacity": need.replay.buffer.capacity,
        "stored_steps": need.replay.stored,
        "node_ram_percent_from": need.trend.first,
        "node_ram_percent_to": need.trend.last,
    }


def _leak(need: Need) -> Symptom | None:
    trend = need.trend
    if trend.verdict not in ("leak", "slowed") or trend.first is None or trend.last is None:
        return None
    rise, weight = f"from {trend.first:.0f}% to {trend.last:.0f}%", trend.last - trend.first
    if trend.verdict == "slowed":
        message = f"RAM use grew mostly while the replay buffer filled, and more slowly since then, {rise}."
        advice = (
            f"A lower `{need.replay.buffer.setting}` would reduce the early growth. If the slow growth "
            f"continues, {_tracer(need.trial)} can show where it comes from."
        )
        return Symptom("memory-growth", f"{message} {_WHOLE_NODE}", advice, _trend_evidence(need), "", weight)
    message = f"RAM use rose steadily {rise} after the replay buffer was full, which looks like a leak."
    advice = (
        "A smaller buffer would not stop it. Look for lists that grow in your env or callbacks; "
        f"{_tracer(need.trial)} can show which lines allocate the memory."
    )
    return Symptom("replay-memory", f"{message} {_WHOLE_NODE}", advice, _trend_evidence(need), "leak", weight)


def _tracer(trial: Trial) -> str:
    # RLlib's callback takes the old stack's arguments, and raises on the new one. Early Rays lack it.
    version = ray_versions.ray_version(trial) or (0, 0)
    new_stack = trial.config.get("enable_env_runner_and_connector_v2", version >= (2, 22))
    has_callback = ray_versions.is_rllib(trial) and version >= (1, 13) and not new_stack
    return "RLlib's `MemoryTrackingCallbacks`" if has_callback else "Python's `tracemalloc`"


def _will_run_out(need: Need) -> Symptom | None:
    trend, buffer = need.trend, need.replay.buffer
    if (trend.when_full or 0) < RAY_KILLS_AT or need.trial.status is Status.TERMINATED:
        return None
    return Symptom(
        "replay-memory",
        f"RAM rose from {trend.first:.0f}% to {trend.last:.0f}% while the replay buffer filled to "
        f"{(need.replay.stored or 0) / buffer.capacity:.0%}. At that rate RAM runs out before the buffer is "
        f"full. {_WHOLE_NODE}",
        f"You are using a capacity of {buffer.capacity:,}. Consider a lower `{buffer.setting}`, or fewer "
        "trials at once; `rltui memory` says how many fit.",
        {**_trend_evidence(need), "node_ram_percent_when_full": trend.when_full},
        "filling",
        trend.when_full or 0,
    )


def _too_large(experiment: Experiment, needs: Sequence[Need], context: Context) -> Symptoms:
    supply = context.clusters().get(experiment.path, {}).get("memory")
    if supply is None:
        return
    # A finished trial evidently fitted. It counts only with --memory, which asks about another machine.
    counted = [n for n in needs if supply.origin == "flag" or n.trial.status is not Status.TERMINATED]
    sized = [(need, total) for need in counted if (total := need.total_bytes)]
    together = [(need, total) for need, total in sized if need.trial.status is Status.RUNNING]
    concerned = [(need, total) for need, total in sized if total > supply.amount]
    has = f"the cluster has {text.size(supply.amount)} (from {supply.source('memory')})"
    if concerned:
        largest, needed = max(concerned, key=lambda pair: pair[1])
        buffer = largest.replay.buffer
        message = f"With its replay buffer full, a trial needs about {text.size(needed)}; {has}."
        advice = (
            f"You are using a capacity of {buffer.capacity:,}. Consider a lower `{buffer.setting}` or "
            "smaller observations, because the trial does not fit even by itself."
        )
    elif (needed := sum(total for _, total in together)) > supply.amount:
        concerned, largest = together, max(together, key=lambda pair: pair[1])[0]
        fitting = fitting_at_once([total for _, total in sized], supply.amount)
        message = f"With full replay buffers, the running trials need about {text.size(needed)}; {has}."
        advice = (
            f"Consider {ray_versions.concurrency_setting(largest.trial, fitting)} or "
            "`rltui.tune.with_memory`, because Ray counts only the memory that a trial asks for."
        )
    else:
        return
    evidence = {"needed_bytes": needed, "available_bytes": supply.amount, "basis": largest.basis}
    symptom = Symptom("replay-memory", message, advice, evidence, experiment.path)
    yield symptom, [need.trial for need, _ in concerned]
