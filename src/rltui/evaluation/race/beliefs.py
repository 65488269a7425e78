"""Estimates each entrant's true mean from its episodes and its promise. Only choices rest on this.

No score or claim that rltui reports comes from here, so a misleading promise can only cost time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rltui.model.numbers import Floats

_FITS = np.array([0.0, 0.5, 0.8, 0.95, 0.995])
"""How well promise may correlate with the true means. The episodes decide among these."""
_FIT_WEIGHTS = np.array([0.1, 0.1, 0.2, 0.3, 0.3])
_SPREADS = 2.0 ** np.arange(-4.0, 1.5, 0.5)
"""The true means' possible standard deviations, as multiples of that of the observations."""
_BORROWED_EPISODES = 10  # An entrant's variance starts as if this many episodes had shown the field's.
_DOUBTING_EPISODES = 4
_TINY = 1e-12


class Beliefs(NamedTuple):
    """A mixture of normal distributions. The axes of each array are the fit, the spread and the entrant.

    One normal with the mixture's variance would not do, since it gives the least promising a long upper tail.
    """

    weights: Floats
    centres: Floats
    variances: Floats

    @property
    def means(self) -> Floats:
        return self._averaged(self.centres)

    def chances_over(self, leader: int) -> Floats:
        """Return the chance that each entrant is better than the leader."""
        return self._averaged(self._against(leader)[2])

    def gains_over(self, leader: int) -> Floats:
        """Return the expected amount by which each entrant is better than the leader, or else 0."""
        spread, z, chance = self._against(leader)
        return self._averaged(spread * (z * chance + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))

    def _against(self, leader: int) -> tuple[Floats, Floats, Floats]:
        from scipy.special import ndtr

        spread = np.sqrt(self.variances + self.variances[:, :, [leader]])
        z = (self.centres - self.centres[:, :, [leader]]) / spread
        return spread, z, ndtr(z)

    def _averaged(self, values: Floats) -> Floats:
        return np.asarray((self.weights * values).sum(axis=(0, 1)))


def from_episodes(scores: Sequence[Floats], promise: Floats) -> Beliefs:
    """Return the beliefs after these episodes, which begin at the same seed and are not all NaN."""
    counts = np.array([np.count_nonzero(~np.isnan(own)) for own in scores])
    means, variances = np.zeros(len(scores)), np.full(len(scores), np.inf)
    played = np.flatnonzero(counts).tolist()
    filled = [np.where(np.isnan(scores[one]), np.nanmean(scores[one]), scores[one]) for one in played]
    means[played], noise = _without_luck_of_seeds(filled)
    variances[played] = noise / counts[played]
    return _posterior(means, variances, promise)


def _posterior(means: Floats, variances: Floats, promise: Floats) -> Beliefs:
    """Return the posterior of a normal model in which the true means follow the promise to some degree.

    `variances` are those of the observed `means`, and infinite where nothing was observed.
    """
    seen, promise = np.isfinite(variances), _standardised(promise)
    scale = np.sqrt(means[seen].var() + variances[seen].mean()) or 1.0
    variances = np.maximum(variances, _TINY * scale**2)
    fit, spread = _FITS[:, None, None], scale * _SPREADS[None, :, None]
    trend, scatter = fit * spread * promise, spread**2 * (1 - fit**2)
    precision = 1 / (scatter + variances)
    total = precision.sum(axis=2, keepdims=True)
    expected = trend + (precision * (means - trend)).sum(axis=2, keepdims=True) / total
    surprise = (precision * (means - expected) ** 2 - np.log(np.where(seen, precision, 1))).sum(axis=2)
    log_weights = np.log(_FIT_WEIGHTS)[:, None] - (surprise + np.log(total[:, :, 0])) / 2
    weights = np.exp(log_weights - np.logaddexp.reduce(log_weights, axis=None))[:, :, None]
    trust = scatter * precision
    doubt = np.maximum(scatter * (1 - trust), _TINY * scale**2)
    return Beliefs(weights, expected + trust * (means - expected), doubt)


def _without_luck_of_seeds(scores: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return each entrant's mean, and the variance of one episode, with easy and hard seeds allowed for.

    A seed's ease is a random effect, and the means are the generalised least squares estimates.
    """
    counts = np.array([len(own) for own in scores])
    values, seeds = np.concatenate(scores), np.concatenate([np.arange(count) for count in counts])
    residuals = np.concatenate([own - own.mean() for own in scores])
    squares = np.array([own.var() * len(own) for own in scores])
    # Until repeats show otherwise, all the differences between episodes are taken to be noise.
    repeats = np.minimum(counts - 1, _BORROWED_EPISODES)
    overall = values.var(ddof=1) if len(values) > 1 else 0.0
    usual = np.average(
        [overall, *squares / np.maximum(counts - 1, 1)], weights=[_DOUBTING_EPISODES, *repeats]
    )
    noise = (squares + _BORROWED_EPISODES * usual) / (counts - 1 + _BORROWED_EPISODES)

    players = np.bincount(seeds)
    freedom = (players - 1).sum() - (len(scores) - 1)
    shared = 0.0  # the part of an episode's variance that comes from its seed
    if freedom > 0 and squares.any():
        products = (np.bincount(seeds, residuals) ** 2).sum() - squares.sum()
        alone = (np.bincount(seeds, residuals**2) * (players - 1)).sum()
        shared = min(max(products / (alone or 1.0), 0) * freedom / (freedom + 4), 0.999)
    weights = shared / (1 + shared * (players - 1))
    overlap = np.cumsum(weights)[np.minimum.outer(counts, counts) - 1]
    luck = np.cumsum(weights * np.bincount(seeds, values))[counts - 1]
    means = np.linalg.solve(np.diag(counts) - overlap, np.array([own.sum() for own in scores]) - luck)
    return np.asarray(means, float), noise * (1 - shared)


def _standardised(values: Floats) -> Floats:
    """Return the values with a mean of 0 and a standard deviation of 1, or zeros if they are all equal."""
    values = values / (np.abs(values).max() or 1.0)
    return (values - values.mean()) / (values.std() or 1.0) if np.ptp(values) else np.zeros(len(values))
