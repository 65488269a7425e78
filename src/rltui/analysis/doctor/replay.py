"""Replay buffers that will not fit, and memory that grows without them."""

from collections.abc import Iterator, Sequence

from rltui.analysis.doctor import spelling
from rltui.analysis.doctor.finding import Context, Symptom
from rltui.analysis.memory.buffer import fitting_at_once
from rltui.analysis.memory.plan import Need, needs_of
from rltui.model import text
from rltui.model.experiment import Experiment, Status, Trial

RAY_KILLS_AT = 95.0
"""Percent of a node's RAM."""
_WHOLE_NODE = "That figure is for the whole node, so other programs count too."


def memory(
    experiment: Experiment, trials: Sequence[Trial], context: Context
) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    needs = needs_of(trials, context.observations)
    for need in needs:
        if symptom := _leak(need) or _heading_over(need):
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
    if trend.verdict == "slowed":
        return Symptom(
            "memory-growth",
            "RAM grew mostly while the replay buffer filled. Since that was full it has gone on more slowly, "
            f"from {trend.first:.0f}% to {trend.last:.0f}%. {_WHOLE_NODE}",
            f"Consider a lower `{need.replay.buffer.setting}` for the first part. If the rest goes on, "
            "RLlib's `MemoryTrackingCallbacks` shows where.",
            _trend_evidence(need),
            weight=trend.last - trend.first,
        )
    return Symptom(
        "replay-memory",
        f"RAM rose steadily from {trend.first:.0f}% to {trend.last:.0f}% after the replay buffer was full, "
        f"which looks like a leak. {_WHOLE_NODE}",
        "A smaller buffer would not stop it. Consider RLlib's `MemoryTrackingCallbacks`, and looking for "
        "lists that grow in your env or callbacks.",
        _trend_evidence(need),
        "leak",
        trend.last - trend.first,
    )


def _heading_over(need: Need) -> Symptom | None:
    trend, buffer = need.trend, need.replay.buffer
    if (trend.when_full or 0) < RAY_KILLS_AT or need.trial.status is Status.TERMINATED:
        return None
    return Symptom(
        "replay-memory",
        f"RAM rose from {trend.first:.0f}% to {trend.last:.0f}% while the replay buffer filled to "
        f"{(need.replay.stored or 0) / buffer.capacity:.0%}. At that rate it runs out before the buffer is "
        f"full. {_WHOLE_NODE}",
        f"You are using a capacity of {buffer.capacity:,}. Consider a lower `{buffer.setting}`, or fewer "
        "trials at once; `rltui memory` says how many fit.",
        {**_trend_evidence(need), "node_ram_percent_when_full": trend.when_full},
        "filling",
        trend.when_full or 0,
    )


def _too_large(
    experiment: Experiment, needs: Sequence[Need], context: Context
) -> Iterator[tuple[Symptom, Sequence[Trial]]]:
    supply = context.clusters.get(experiment.path, {}).get("memory")
    if supply is None:
        return
    # A trial that finished has fitted here. Memory that the user states is a question about another run.
    sized = [
        (need, total)
        for need in needs
        if (total := need.total_bytes)
        and (supply.origin == "flag" or need.trial.status is not Status.TERMINATED)
    ]
    together = [(need, total) for need, total in sized if need.trial.status is Status.RUNNING]
    concerned = [(need, total) for need, total in sized if total > supply.amount]
    has = f"the cluster has {text.size(supply.amount)} (from {supply.source('memory')})"
    if concerned:
        largest, needed = max(concerned, key=lambda pair: pair[1])
        buffer = largest.replay.buffer
        message = f"With its replay buffer full, a trial needs about {text.size(needed)}; {has}."
        advice = (
            f"You are using a capacity of {buffer.capacity:,}. Consider a lower `{buffer.setting}` or "
            "smaller observations, because the trial does not fit even alone."
        )
    elif (needed := sum(total for _, total in together)) > supply.amount:
        concerned, largest = together, max(together, key=lambda pair: pair[1])[0]
        fitting = fitting_at_once([total for _, total in sized], supply.amount)
        message = f"With full replay buffers, the running trials need about {text.size(needed)}; {has}."
        advice = (
            f"Consider {spelling.concurrency(largest.trial, fitting)} or `rltui.tune.with_memory`, "
            "because Ray counts only the memory that a trial asks for."
        )
    else:
        return
    evidence = {"needed_bytes": needed, "available_bytes": supply.amount, "basis": largest.basis}
    symptom = Symptom("replay-memory", message, advice, evidence, experiment.path)
    yield symptom, [need.trial for need, _ in concerned]
