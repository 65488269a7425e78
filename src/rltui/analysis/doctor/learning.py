"""What the learner's own statistics say: losses, entropy, KL and the value function."""

import math
import re
from itertools import groupby
from statistics import median

from rltui.analysis.doctor import spelling
from rltui.analysis.doctor.curves import curve, iteration_at, names_like
from rltui.analysis.doctor.finding import Symptom
from rltui.analysis.rllib_config import positive
from rltui.model import metrics, text
from rltui.model.experiment import Trial

MIN_ITERATIONS = 10
ENTROPY_LEFT = 0.02
KL_FACTOR = 20
EXPLAINS_NOTHING = 0.05

_LEARNER = r"^(?:info/learner|learners?)/(?:.*/)?"
_LOSS = re.compile(r"(?:^|[/_])(?:loss(?:_avg|_mean)?|mean_td_error|mean_q)$|^loss[/_]", re.I)
_ENTROPY = re.compile(_LEARNER + r"(?:mean_)?entropy$")
_KL = re.compile(_LEARNER + r"(?:kl|mean_kl_loss)$")
_EXPLAINED = re.compile(_LEARNER + r"vf_explained_var$")


def _lower_rate(trial: Trial) -> str:
    """Begins the advice for updates that are too large."""
    rate = positive(trial.config.get("lr"))
    return f"You are using lr={rate:g}. Consider a lower one" if rate else "Consider a lower learning rate"


def steadier_updates(trial: Trial) -> str:
    clipped = positive(trial.config.get("grad_clip")) or not spelling.is_rllib(trial)
    clipping = "" if clipped else f" or {spelling.setting(trial, 'training', 'grad_clip', 0.5)}"
    inputs = "observations and rewards" if spelling.is_rllib(trial) else "inputs"
    return f"{_lower_rate(trial)}{clipping}, and check the {inputs} for NaN, because either can cause this."


def diverged(trial: Trial) -> Symptom | None:
    names = dict.fromkeys(filter(None, (*names_like(trial, _LOSS), trial.experiment.metric)))
    losses = [name for name in names if trial.history.has(name) and not metrics.is_episode_statistic(name)]
    last = trial.history.last
    suspects = [name for name in losses if last is None or last.finite(name) is None]
    for name in sorted(suspects, key=lambda name: not name.endswith("total_loss")):
        rows, values = _updates(trial, name)
        others_are_finite = len(suspects) < len(losses)
        length = _diverged_for(values, optional=others_are_finite and not name.endswith("total_loss"))
        if not length:
            continue
        since = iteration_at(trial, rows[-length])
        label = name if name.count("/") < 2 else metrics.short_name(name)
        message = f"{label} has been {text.number(values[-1])} since iteration {since}."
        evidence = {"metric": name, "since_iteration": since}
        return Symptom("diverged", message, steadier_updates(trial), evidence, "loss", length)
    return None


def _diverged_for(values: list[float], *, optional: bool) -> int:
    """How many of the last values show divergence. An `optional` loss may never have been measured."""
    runs = [(finite, len(list(run))) for finite, run in groupby(map(math.isfinite, values))]
    if not runs or runs[-1][0]:
        return 0
    length = runs[-1][1]
    if math.isinf(values[-1]):
        return length
    # NaN also stands for "not measured this time": between measurements, or before the first.
    # A warm-up that measurements follow in a row says nothing about the gaps between them.
    has_warm_up = len(runs) > 2 and not runs[0][0] and runs[1][1] > 1
    earlier = runs[1:-1] if has_warm_up else runs[:-1]
    longest_gap = max((size for finite, size in earlier if not finite), default=0)
    return 0 if length <= longest_gap or (optional and len(runs) == 1) else length


def _updates(trial: Trial, name: str) -> tuple[list[int], list[float]]:
    """A loss in the iterations that trained. RLlib reports NaN for one that did not."""
    rows, values = trial.history.series(name)
    counter = name.rpartition("/")[0] + "/num_module_steps_trained"
    trained = trial.history.column(counter) if trial.history.has(counter) else None
    kept = [at for at, row in enumerate(rows) if trained is None or trained[row] > 0]
    return [rows[at] for at in kept], [values[at] for at in kept]


def entropy_collapse(trial: Trial) -> Symptom | None:
    for name in names_like(trial, _ENTROPY):
        values = curve(trial, name).values
        # A continuous policy's entropy has no floor at zero, and passes it in healthy runs.
        if len(values) < MIN_ITERATIONS or min(values) < 0 or values[0] <= 0:
            continue
        if (now := median(values[-5:])) < ENTROPY_LEFT * values[0]:
            bonus = max(2 * (positive(trial.config.get("entropy_coeff")) or 0), 0.01)
            return Symptom(
                "entropy-collapse",
                f"Entropy fell from {text.number(values[0])} to {text.number(now)}: "
                "the policy has stopped exploring.",
                "That is fine if the task is solved. If not, consider "
                f"{spelling.setting(trial, 'training', 'entropy_coeff', bonus)} or a lower learning rate.",
                {"metric": name, "first": values[0], "now": now},
                weight=-now,
            )
    return None


def kl_spike(trial: Trial) -> Symptom | None:
    target = positive(trial.config.get("kl_target")) or 0.01
    for name in names_like(trial, _KL):
        rows, values = trial.history.series(name)
        finite = curve(trial, name).values
        if len(finite) < MIN_ITERATIONS // 2 or max(values) <= KL_FACTOR * target:
            continue
        usual = median(finite)
        spikes = [at for at, value in enumerate(values) if value > KL_FACTOR * max(usual, target)]
        if spikes:
            first, size = iteration_at(trial, rows[spikes[0]]), values[spikes[0]]
            return Symptom(
                "kl-spike",
                f"KL jumped to {text.number(size)} at iteration {first}; it is usually {text.number(usual)}.",
                f"{_lower_rate(trial)} or fewer epochs, because one such update can undo what was learnt.",
                {"metric": name, "iteration": first, "spikes": len(spikes), "median": usual},
                weight=size,
            )
    return None


def value_function(trial: Trial) -> Symptom | None:
    if trial.config.get("use_critic") is False:
        return None
    for name in names_like(trial, _EXPLAINED):
        values = curve(trial, name).values
        if len(values) < MIN_ITERATIONS or (now := median(values[len(values) // 2 :])) >= EXPLAINS_NOTHING:
            continue
        clip, score = positive(trial.config.get("vf_clip_param")), trial.latest(*metrics.RETURN)
        advice = (
            "That is fine if returns hardly vary. If they do, consider a higher `vf_loss_coeff` or smaller "
            "rewards, because without a baseline the policy's updates are noisy."
        )
        if clip and score and abs(score) > clip:
            advice = (
                f"You are using vf_clip_param={clip:g} with returns near {text.number(score)}. "
                "Consider raising it or scaling the rewards down, because larger errors teach it nothing."
            )
        shown = round(now, 2) or 0.0  # not -0.00
        message = f"The value function explains nothing: explained variance is {shown:.2f}."
        return Symptom("value-function", message, advice, {"metric": name, "median": now}, weight=-now)
    return None
