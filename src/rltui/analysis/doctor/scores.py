"""Rules about a trial's returns, and about how far its scores can be trusted.

A return is judged by medians of 3 iterations, or of a twentieth of the run if that is more. Its noise is the
median change between iterations.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from rltui.analysis.doctor import ray_versions
from rltui.analysis.doctor.finding import Context, Symptom, Symptoms
from rltui.analysis.doctor.series import finite_series, first_reported, iteration_at, noise, rolling_medians
from rltui.analysis.doctor.sweep import Sweep, has_finished
from rltui.analysis.ranking.environments import environment_names
from rltui.analysis.ranking.rank import Ranking
from rltui.analysis.rllib_config import (
    ENVS_PER_RUNNER,
    RUNNERS,
    TUNE_PRODUCERS,
    count_of,
    episode_window,
    is_offline,
)
from rltui.analysis.zero_sum import RETURNS, ZeroSum, zero_sum
from rltui.model import Experiment, Series, Trial, metrics, text

COLLAPSE_ITERATIONS = 8
GAIN_LOST = 0.6
PLATEAU_ITERATIONS = 30
FEW_EPISODES = 10
UNSAVED_SHARE = 0.1
STEPS_WITHOUT_EPISODE = 2000
"""Steps of one env. MuJoCo's episodes, which are among the longer ones, have 1,000."""

_EPISODE_COUNTS = ("env_runners/num_episodes_lifetime", "episodes_total", "episodes_this_iter")


def course_of_return(trial: Trial, ranking: Ranking) -> Symptom | None:
    """Report a return that is fixed by the game, has collapsed, or has stopped improving."""
    if (name := first_reported(trial, metrics.RETURN)) is None:
        return None
    if game := zero_sum(trial.history, name, trial.config):
        return _fixed_by_the_game(ranking, name, game)
    if trial.stopped_early or len((returns := finite_series(trial, name)).values) < COLLAPSE_ITERATIONS:
        return None
    levels = rolling_medians(returns)
    return _collapsed(trial, name, returns, levels) or _plateau(trial, name, returns, levels)


def _fixed_by_the_game(ranking: Ranking, name: str, game: ZeroSum) -> Symptom | None:
    if ranking.metric and ranking.metric.name not in RETURNS:
        return None  # the run is already ranked by something else
    evidence = {"metric": name, "value": game.total}
    return Symptom("zero-sum", game.cause("in every row"), game.advice, evidence)


def _collapsed(trial: Trial, name: str, returns: Series, levels: Series) -> Symptom | None:
    peak, now = max(levels.values), levels.values[-1]
    at = levels.values.index(peak)
    gain, fall = peak - min(returns.values[0], *levels.values[: at + 1]), peak - now
    least_fall = max(5 * noise(returns.values), 0.3 * max(abs(peak), abs(now)))
    if fall <= max(GAIN_LOST * gain, least_fall):
        return None
    # A run that starts at its peak, as in fine-tuning, counts only if it stayed there for a while. Short
    # episodes finish first, so with a penalty per step even a healthy run starts with its highest returns.
    early = returns.values[: max(len(returns.values) // 5, 5)]
    if gain <= least_fall / 2 and not (peak > 0 and min(early) >= peak - fall / 10):
        return None
    iteration = iteration_at(trial, levels.rows[at])
    return Symptom(
        "collapsed",
        f"The return fell from about {text.number(peak)} near iteration {iteration} to {text.number(now)}.",
        "Take the checkpoint from `rltui best`, not the latest. Consider a lower or decaying learning rate, "
        "because large late updates are a common cause.",
        {"metric": name, "peak": peak, "peak_iteration": iteration, "now": now},
        weight=fall / max(gain, least_fall),
    )


def _plateau(trial: Trial, name: str, returns: Series, levels: Series) -> Symptom | None:
    if len(returns.values) < PLATEAU_ITERATIONS:
        return None
    half = len(levels.values) // 2
    before, since = max(levels.values[:half]), max(levels.values[half:])
    if since - before > max(0.02 * (before - min(levels.values)), noise(returns.values) / 2):
        return None
    iteration, level = iteration_at(trial, levels.rows[half]), median(levels.values[half:])
    return Symptom(
        "plateau",
        f"The return has not improved since iteration {iteration}; its median since is {text.number(level)}.",
        "If that is the best that the env allows, you can stop sooner. If not, consider another learning "
        "rate or more exploration, because longer training has not helped.",
        {"metric": name, "since_iteration": iteration, "level": level},
        weight=len(returns.values),
    )


def no_episodes(trial: Trial) -> Symptom | None:
    history, steps, iterations = trial.history, trial.env_steps or 0, trial.iteration or 0
    if not history.complete or iterations < 3 or not steps or is_offline(trial.config):
        return None
    # The new API stack leaves out the return until there is one.
    is_counted = first_reported(trial, (*metrics.RETURN, "env_runners/num_env_steps_sampled"))
    if not is_counted or trial.latest(*_EPISODE_COUNTS) or trial.experiment.producer not in TUNE_PRODUCERS:
        return None
    if any(finite_series(trial, name).values for name in metrics.RETURN if history.has(name)):
        return None
    envs = max(count_of(trial.config, RUNNERS), 1) * max(count_of(trial.config, ENVS_PER_RUNNER), 1)
    if not has_finished(trial) and (iterations < 10 or steps / envs < STEPS_WITHOUT_EPISODE):
        return None  # the first episodes may be about to end
    each = f" ({steps // envs:,} in each of {envs} envs)" if envs > 1 else ""
    message = f"No episode has ended in {iterations} iterations and {steps:,} env steps{each}."
    limit = "wrap it in `gymnasium.wrappers.TimeLimit(env, max_episode_steps=1000)`"
    if ray_versions.before_ray_2(trial):
        limit = 'set `"horizon": 1000`'
    advice = (
        "Unless episodes are longer than that, the env never terminates or truncates, so there is no return "
        f'to rank by. Check what `step` returns (with several agents, under `"__all__"`), or {limit}.'
    )
    return Symptom(
        "no-episodes", message, advice, {"iterations": iterations, "env_steps": steps}, weight=steps
    )


def best_not_saved(sweep: Sweep, _: Context) -> Symptoms:
    """Report the sweep's best result if it was not saved. The peaks of the other trials are no loss."""
    if (trial := sweep.leader(at_its_peak=True)) and (symptom := _unsaved_peak(trial, sweep.ranking)):
        yield symptom, (trial,)


def _unsaved_peak(trial: Trial, ranking: Ranking) -> Symptom | None:
    saved, mode = trial.checkpoints, ranking.mode
    name = first_reported(trial, ranking.metric.spellings) if ranking.metric else None
    if name is None or mode is None or not saved or not trial.history.complete:
        return None
    # A checkpoint without a row may have been saved at the peak.
    if any(checkpoint.row is None for checkpoint in saved):
        return None
    sign = 1 if mode == "max" else -1
    scores = [sign * value for found in saved if found.row and (value := found.row.finite(name)) is not None]
    rows, values = finite_series(trial, name)
    if not scores or len(values) < 2:
        return None
    peak = max(values) if sign > 0 else min(values)
    gap, spread = sign * peak - max(scores), max(values) - min(values)
    iteration = iteration_at(trial, rows[values.index(peak)])
    may_yet_be_saved = trial.status.unfinished and iteration >= max(found.iteration or 0 for found in saved)
    if gap <= max(UNSAVED_SHARE * spread, 0) or may_yet_be_saved:
        return None
    return Symptom(
        "best-not-saved",
        f"The best {metrics.short_name(name)} was {text.number(peak)}, at iteration {iteration}, "
        f"but the best checkpoint has only {text.number(sign * max(scores))}.",
        _advice_to_save_best(trial, name, mode, peak),
        {"metric": name, "peak": peak, "peak_iteration": iteration, "best_saved": sign * max(scores)},
        weight=gap,
    )


def _advice_to_save_best(trial: Trial, name: str, mode: str, peak: float) -> str:
    experiment = trial.experiment
    by_score = f'CheckpointConfig(checkpoint_score_attribute="{name}", checkpoint_score_order="{mode}")'
    if any(gone.train_run and gone.row and gone.row.finite(name) == peak for gone in trial.lost_checkpoints):
        return (
            "Ray Train saved it, but it is gone. If `num_to_keep` deleted it, "
            f"consider `ray.train.{by_score}` to keep the best."
        )
    if experiment.producer not in TUNE_PRODUCERS:
        return "Consider saving a checkpoint at each new best."
    old = ray_versions.before_ray_2(trial)
    if experiment.num_to_keep and experiment.kept_by != (name, mode):
        change = by_score
        if old:
            change = f'checkpoint_score_attr="{"min-" if mode == "min" else ""}{name}"'
        kept = f"with the best {experiment.kept_by[0]}" if experiment.kept_by else "saved last"
        checkpoints = text.plural(experiment.num_to_keep, "checkpoint")
        return f"Tune keeps only the {checkpoints} {kept}. Consider `{change}` to keep the best."
    change = "`checkpoint_freq=1`" if old else "`CheckpointConfig(checkpoint_frequency=1)`"
    # Tune refuses a frequency for a function, even one that runs RLlib. Only a class has a capital letter.
    if not (ray_versions.is_rllib(trial) and (trial.algorithm or "")[:1].isupper()):
        change = "saving more often"
    return f"Consider {change}, because only a saved iteration can be restored."


def few_episodes(sweep: Sweep, _: Context) -> Symptoms:
    """Report once that the leader's score may be luck."""
    if (trial := sweep.leader()) and (symptom := _few_episodes(trial, sweep.ranking)):
        yield symptom, (trial,)


def _few_episodes(trial: Trial, ranking: Ranking) -> Symptom | None:
    name = first_reported(trial, ranking.metric.spellings) if ranking.metric else None
    row = trial.history.newest(name, skip_nan=True) if name else None
    if name is None or row is None:
        return None
    # The old API stack averages over a window of episodes, and only `hist_stats` gives the window's size.
    new_stack = trial.config.get("enable_rl_module_and_learner") or not ray_versions.is_rllib(trial)
    counters = [c for c in metrics.episodes_behind(name) if new_stack or "hist_stats" in c]
    episodes = row.finite(*(counter for counter in counters if not counter.endswith("_this_iter")))
    episodes = episodes and max(episodes, episode_window(name, row, trial.config))
    if episodes is None or not 0 < episodes < FEW_EPISODES:
        return None
    remedy = "Run `rltui eval --top 5`" if ray_versions.is_rllib(trial) else "Evaluate on more episodes"
    count = round(episodes)
    message = f"The last {metrics.short_name(name)} is the mean of only {text.plural(count, 'episode')}."
    advice = f"With so few episodes, luck can decide which checkpoint is best. {remedy} before you choose."
    return Symptom("few-episodes", message, advice, {"metric": name, "episodes": count}, weight=-episodes)


def mixed_envs(experiment: Experiment, trials: Sequence[Trial], _: Context) -> Symptoms:
    ranked = [trial for trial in trials if trial.env and len(trial.history)]
    names = environment_names(ranked)
    envs = Counter(names[trial.env] for trial in ranked)
    if len(envs) > 1:
        message = f"Trials on {len(envs)} different envs are ranked together: {text.listing(list(envs), 4)}."
        where = f"""`--where 'env == "{next(iter(envs))}"'`"""
        advice = f"Consider {where}, because returns from different envs are not comparable."
        yield Symptom("mixed-envs", message, advice, {"trials_by_env": dict(envs)}, experiment.path), ranked
