"""Rules about the learner's statistics: losses, entropy, KL divergence and the value function."""

import math
import re
from itertools import groupby
from statistics import median

from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.series import finite_series, goodness_series, iteration_at, matching_metrics, noise
from rltui.analysis.doctor.sweep import Sweep
from rltui.analysis.rllib_config import positive
from rltui.model import Trial, metrics
from rltui.model.text import number

MIN_ITERATIONS = 10
COLLAPSED_ENTROPY_SHARE = 0.02
KL_FACTOR = 20
LOW_EXPLAINED_VARIANCE = 0.05

_LEARNER = r"^(?:info/learner|learners?)/(?:.*/)?"
_LOSS = re.compile(
    r"(?:^|[/_-])(?:(?:m?log)?loss(?:_avg|_mean|_epoch)?|mean_td_error|mean_q)$|^loss[/_]", re.I
)
_ENTROPY = re.compile(_LEARNER + r"(?:mean_)?entropy$")
_KL = re.compile(_LEARNER + r"(?:kl|mean_kl_loss)$")
_EXPLAINED = re.compile(_LEARNER + r"vf_explained_var$")


def _lower_lr_advice(trial: Trial) -> str:
    rate = positive(trial.config.get("lr"))
    return f"You are using lr={rate:g}. Consider a lower one" if rate else "Consider a lower learning rate"


def divergence_advice(trial: Trial) -> str:
    clipped = positive(trial.config.get("grad_clip")) or not ray_versions.is_rllib(trial)
    clipping = "" if clipped else f" or {ray_versions.config_setting(trial, 'training', 'grad_clip', 0.5)}"
    inputs = "observations and rewards" if ray_versions.is_rllib(trial) else "inputs"
    change = _lower_lr_advice(trial) + clipping
    return f"{change}, and check the {inputs} for NaN, because either can cause this."


def diverged(trial: Trial) -> Symptom | None:
    names = dict.fromkeys(
        filter(None, (*matching_metrics(trial.history.shapes, _LOSS), trial.experiment.metric))
    )
    losses = [name for name in names if trial.history.has(name) and not metrics.is_episode_statistic(name)]
    last = trial.history.last
    suspects = [name for name in losses if last is None or last.finite(name) is None]
    # A model that outputs NaN still has an accuracy, but one that does not change.
    is_learning = bool(suspects) and any(
        _LOSS.search(name) or (len(suspects) == 1 and len(set(trial.history.series(name).values)) > 1)
        for name in losses
        if name not in suspects
    )
    for name in sorted(suspects, key=lambda name: not name.endswith("total_loss")):
        rows, values = _losses_when_trained(trial, name)
        length = _diverged_length(values, optional=is_learning and not name.endswith("total_loss"))
        if not length:
            continue
        since = iteration_at(trial, rows[-length])
        label = name if name.count("/") < 2 else metrics.short_name(name)
        message = f"{label} has been {number(values[-1])} since iteration {since}."
        evidence = {"metric": name, "since_iteration": since}
        return Symptom("diverged", message, divergence_advice(trial), evidence, "loss", length)
    return None


def _diverged_length(values: list[float], *, optional: bool) -> int:
    """Count the last values that show divergence. An `optional` loss may never have been measured."""
    runs = [(finite, len(list(run))) for finite, run in groupby(map(math.isfinite, values))]
    if not runs or runs[-1][0]:
        return 0
    length = runs[-1][1]
    if math.isinf(values[-1]):
        return length
    # NaN can also mean "not measured", so it counts only if it lasts longer than any earlier gap.
    # A warm-up is not such a gap if unbroken measurements follow it.
    has_warm_up = len(runs) > 2 and not runs[0][0] and runs[1][1] > 1
    earlier = runs[1:-1] if has_warm_up else runs[:-1]
    longest_gap = max((size for finite, size in earlier if not finite), default=0)
    return 0 if length <= longest_gap or (optional and len(runs) == 1) else length


def _losses_when_trained(trial: Trial, name: str) -> tuple[list[int], list[float]]:
    """Return a loss's rows and values in the iterations that trained. RLlib reports NaN in the others."""
    rows, values = trial.history.series(name)
    counter = name.rpartition("/")[0] + "/num_module_steps_trained"
    trained = trial.history.column(counter) if trial.history.has(counter) else None
    kept = [at for at, row in enumerate(rows) if trained is None or trained[row] > 0]
    return [rows[at] for at in kept], [values[at] for at in kept]


def entropy_collapse(trial: Trial) -> Symptom | None:
    for name in matching_metrics(trial.history.shapes, _ENTROPY):
        values = finite_series(trial, name).values
        # A continuous policy's entropy can be negative, so healthy runs pass through zero.
        if len(values) < MIN_ITERATIONS or min(values) < 0 or values[0] <= 0:
            continue
        if (now := median(values[-5:])) < COLLAPSED_ENTROPY_SHARE * values[0]:
            bonus = max(2 * (positive(trial.config.get("entropy_coeff")) or 0), 0.01)
            change = ray_versions.config_setting(trial, "training", "entropy_coeff", bonus)
            fall = f"from {number(values[0])} to {number(now)}"
            message = f"Entropy fell {fall}: the policy has stopped exploring."
            advice = f"That is fine if the task is solved. If not, consider {change} or a lower `lr`."
            evidence = {"metric": name, "first": values[0], "now": now}
            return Symptom("entropy-collapse", message, advice, evidence, weight=-now)
    return None


def kl_spike(trial: Trial) -> Symptom | None:
    target = positive(trial.config.get("kl_target")) or 0.01
    for name in matching_metrics(trial.history.shapes, _KL):
        rows, values = trial.history.series(name)
        finite = finite_series(trial, name).values
        if len(finite) < MIN_ITERATIONS // 2 or max(values) <= KL_FACTOR * target:
            continue
        usual = median(finite)
        spikes = [at for at, value in enumerate(values) if value > KL_FACTOR * max(usual, target)]
        if spikes:
            first, size = iteration_at(trial, rows[spikes[0]]), values[spikes[0]]
            message = f"KL spiked to {number(size)} at iteration {first}; its median is {number(usual)}."
            advice = f"{_lower_lr_advice(trial)} or fewer epochs: one such update can undo earlier progress."
            evidence = {"metric": name, "iteration": first, "spikes": len(spikes), "median": usual}
            return Symptom("kl-spike", message, advice, evidence, weight=size)
    return None


def value_function(sweep: Sweep, _: Context) -> Symptoms:
    """Report a poor value function if even the best trial does not learn. Many learn well with one."""
    if (trial := sweep.leader()) is None or (symptom := _poor_value_function(trial)) is None:
        return
    values = goodness_series(trial, sweep.ranking).values
    ends = max(len(values) // 5, 2)
    if len(values) < 2 * ends or median(values[-ends:]) - median(values[:ends]) <= 3 * noise(values):
        yield symptom, (trial,)


def _poor_value_function(trial: Trial) -> Symptom | None:
    if trial.config.get("use_critic") is False:
        return None
    for name in matching_metrics(trial.history.shapes, _EXPLAINED):
        values = finite_series(trial, name).values
        later = values[len(values) // 2 :]
        if len(values) < MIN_ITERATIONS or (now := median(later)) >= LOW_EXPLAINED_VARIANCE:
            continue
        clip, score = positive(trial.config.get("vf_clip_param")), trial.latest(*metrics.RETURN)
        advice = (
            "That is fine if returns hardly vary. If they do, consider a higher `vf_loss_coeff` or smaller "
            "rewards, because without a baseline the policy's updates are noisy."
        )
        if clip and score and abs(score) > clip:
            advice = (
                f"You are using vf_clip_param={clip:g} with returns near {number(score)}. "
                "Consider raising it or scaling the rewards down, because clipped errors give no gradient."
            )
        shown = round(now, 2) or 0.0  # not -0.00
        message = f"The value function explains little: its explained variance is {shown:.2f}."
        return Symptom("value-function", message, advice, {"metric": name, "median": now}, weight=-now)
    return None
