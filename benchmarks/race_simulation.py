"""The timed race's error rates on simulated checkpoints whose true means are known. Needs no Ray.

python -m benchmarks.race_simulation [RACES]
"""

import sys
from statistics import fmean

import numpy as np

from benchmarks.simulated_track import SimulatedTrack, timed_race

BEST = 0.7
FIELDS = {
    "2, just too far apart": [1.0, 0.949],
    "best, and 7 just too far behind": [1.0] + [0.949] * 7,
    "8 equal": [1.0] * 8,
    "12 spread": list(np.linspace(1, 0.3, 12)),
}
"""True means, as shares of the best. Those at 0.949 are the hardest to tell from good enough."""


def _rare_disaster(random, means, size):
    """All but the best score 10% more than their mean, apart from one episode in eleven that scores 0."""
    risky = 1.1 * means * (random.random(size) > 1 / 11)
    return np.where(means == BEST, means, risky) + 0.005 * random.normal(size=size)


def _rare_jackpot(random, means, size):
    """The best earns a third of its mean in one episode of twenty, and the others are steady."""
    lottery = means * (2 / 3 + 20 / 3 * (random.random(size) < 0.05))
    return np.where(means == BEST, lottery, means) + 0.005 * random.normal(size=size)


NOISES = {
    "normal": lambda random, means, size: means + 0.3 * random.normal(size=size),
    "shared by seed": lambda random, means, size: (
        means + 0.3 * random.normal(size=size[1]) + 0.05 * random.normal(size=size)
    ),
    "successes": lambda random, means, size: (random.random(size) < means) * 1.0,
    "exponential": lambda random, means, size: means * random.exponential(size=size),
    "lognormal": lambda random, means, size: means * random.lognormal(size=size) / np.exp(0.5),
    "rare disaster": _rare_disaster,
    "rare jackpot": _rare_jackpot,
}
BUDGETS = (300, 50_000)  # episodes that fit into the time


def _track(random, means, noise, budget):
    def draw(count):
        return NOISES[noise](random, means[:, None], (len(means), count))

    return SimulatedTrack(draw, [60 / budget] * len(means), 1.0 if noise == "successes" else None)


def error_rates(field, noise, budget, races):
    """Return the rates of a field whose promise says nothing, so that it favours the wrong ones too."""
    random, found = np.random.default_rng(0), []
    for _ in range(races):
        means = BEST * random.permutation(field)
        run = timed_race(_track(random, means, noise, budget), random.normal(size=len(means)))
        truth, (low, high) = means[run.winner], run.interval
        wrong = run.settled and truth < 0.95 * BEST
        found.append(
            (run.settled, wrong, low <= truth <= high, run.mean / truth - 1, (high - low) / 2 / truth)
        )
    return dict(zip(("settled", "wrong", "covered", "bias", "width"), np.mean(found, axis=0), strict=True))


def losses(fit, noise, budget, races):
    """Return the mean loss of the race's pick and of training's, where the two scores correlate by `fit`."""
    random, found = np.random.default_rng(0), []
    for _ in range(races):
        skill = random.normal(size=30)
        means = np.clip(0.5 + 0.1 * skill, 0.01, 0.99)
        promise = fit * skill + np.sqrt(1 - fit**2) * random.normal(size=30)
        winner = timed_race(_track(random, means, noise, budget), promise).winner
        found.append([1 - means[pick] / means.max() for pick in (winner, promise.argmax())])
    return tuple(np.mean(found, axis=0))


def main(races: int) -> None:
    print(f"{races} races a row. Bias and width (half the interval) are shares of the winner's true mean.")
    print(f"{'noise':16}{'budget':>7}  {'field':32} settled   wrong covered    bias   width")
    for noise in NOISES:
        for budget in BUDGETS:
            rows = {name: error_rates(field, noise, budget, races) for name, field in FIELDS.items()}
            rows["mean"] = {key: fmean(row[key] for row in rows.values()) for key in rows["8 equal"]}
            for name, row in rows.items():
                print(
                    f"{noise:16}{budget:7}  {name:32}" + "".join(f"{x:8.1%}" for x in row.values()),
                    flush=True,
                )
    print("\nSlow episodes, 30 entrants: the race's mean loss / that of picking by the training score.")
    for noise in ("normal", "successes"):
        for fit in (0.0, 0.5, 0.8, 0.95, 0.99):
            cells = (
                "{}: {:5.1%} / {:5.1%}".format(budget, *losses(fit, noise, budget, races))
                for budget in (6, 30, 150, 1000)
            )
            print(f"{noise:10} correlation {fit:4}  " + "   ".join(cells), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
