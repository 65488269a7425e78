"""The race's error rates on simulated checkpoints whose true means are known. Needs no Ray.

python benchmarks/race_simulation.py
"""

import statistics

import numpy as np

from rltui.evaluation.race import Race
from rltui.evaluation.statistics import interval

RACES = 2000
FIELDS = {
    "2 equal": [0.0] * 2,
    "12 equal": [0.0] * 12,
    "2 equal leaders of 12": [0.0] * 2 + [-8.0] * 10,
    "leader by 0.3 sd of 12": [0.0, -0.3] + [-8.0] * 10,
    "leader by 2 sd of 2": [0.0, -2.0],
    "leader by 3 sd of 6": [0.0] + [-3.0] * 5,
    "36 spread over 6 sd": list(np.linspace(0, -6, 36)),
}
# Each has mean 0 and standard deviation 1.
NOISES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "uniform": lambda random, shape: random.uniform(-(3**0.5), 3**0.5, shape),
    "coin": lambda random, shape: random.choice([-1.0, 1.0], shape),
    "exponential": lambda random, shape: 1 - random.exponential(size=shape),
}


def simulate(means: list[float], noise: str, episodes: int, races: int = RACES) -> dict[str, float]:
    random = np.random.default_rng(0)
    return {
        name: statistics.fmean(values)
        for name, *values in zip(
            ("covered", "decisive", "wrong", "bias", "naive bias", "cost"),
            *(_one_race(random.permutation(means), NOISES[noise], episodes, random) for _ in range(races)),
            strict=True,
        )
    }


def _one_race(means, noise, episodes, random):
    scores = (means[:, None] + noise(random, (len(means), episodes))).tolist()
    played = [0] * len(means)

    def play(field, count):
        for one in field:
            played[one] = max(played[one], count)
        return {one: scores[one][:count] for one in field}

    outcome = Race(range(len(means)), episodes, play).run()
    truth, fresh = means[outcome.winner], scores[outcome.winner][outcome.chosen_on :]
    low, high = interval(fresh)
    strictly_best = (means >= truth).sum() == 1
    return (
        low <= truth <= high,
        outcome.decisive,
        outcome.decisive and not strictly_best,
        statistics.fmean(fresh) - truth,
        statistics.fmean(scores[outcome.winner]) - truth,
        sum(played) / (len(means) * episodes),
    )


def main() -> None:
    print(f"{RACES} races a row. Bias is the winner's reported mean less its true mean, in sd.")
    print(f"{'noise':12}{'episodes':>8}  {'field':24} covered decisive   wrong    bias  if reused   cost")
    for noise in NOISES:
        for episodes in (20, 50):
            for field, means in FIELDS.items():
                covered, decisive, wrong, bias, naive, cost = simulate(means, noise, episodes).values()
                print(
                    f"{noise:12}{episodes:8}  {field:24}{covered:8.1%}{decisive:9.1%}{wrong:8.1%}"
                    f"{bias:+8.2f}{naive:+11.2f}{cost:7.0%}"
                )


if __name__ == "__main__":
    main()
