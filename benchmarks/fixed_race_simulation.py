"""The error rates of a race with `--episodes`, on simulated checkpoints. Needs no Ray.

python benchmarks/fixed_race_simulation.py
"""

import statistics

import numpy as np

from rltui.evaluation.race.fixed import FixedRace
from rltui.evaluation.race.statistics import interval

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
LEVEL = 480 / 70.24
"""The best entrant's true mean, in sd. It puts the cap of the capped noise where CartPole's 500 is."""
# Each has mean 0 and standard deviation 1.
NOISES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "uniform": lambda random, shape: random.uniform(-(3**0.5), 3**0.5, shape),
    "coin": lambda random, shape: random.choice([-1.0, 1.0], shape),
    "exponential": lambda random, shape: 1 - random.exponential(size=shape),
    "lognormal": lambda random, shape: (random.lognormal(size=shape) - 1.6487) / 2.1612,
    # As on CartPole: nine episodes in ten score 500, and the tenth anything from 100 up.
    "capped": lambda random, shape: (
        (20 - (random.random(shape) < 0.1) * random.uniform(0, 400, shape)) / 70.24
    ),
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
    means = means + LEVEL
    scores = (means[:, None] + noise(random, (len(means), episodes))).tolist()
    played = [0] * len(means)

    def play(field, count):
        for one in field:
            played[one] = max(played[one], count)
        return {one: scores[one][:count] for one in field}

    outcome = FixedRace(range(len(means)), episodes, play).run()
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


def risky_wins(episodes: int, races: int = RACES) -> float:
    """The hardest case for a verdict: a capped entrant with a mean of 480, against a steady 490 (sd 5)."""
    random = np.random.default_rng(0)

    def wrong() -> bool:
        risky = 480 + 70.24 * NOISES["capped"](random, episodes)
        scores = [risky.tolist(), random.normal(490, 5, episodes).tolist()]
        outcome = FixedRace([0, 1], episodes, lambda field, n: {one: scores[one][:n] for one in field}).run()
        return outcome.decisive and outcome.winner == 0

    return statistics.fmean(wrong() for _ in range(races))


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
    for episodes in (20, 50):
        print(f"Risky against steady, {episodes} episodes: wrongly decisive in {risky_wins(episodes):.1%}")


if __name__ == "__main__":
    main()
