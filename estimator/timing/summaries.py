"""Medians and 90% intervals of weighted draws."""

from __future__ import annotations

import numpy as np

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.forecast import Interval

_FEWEST_EFFECTIVE = 0.08  # Of the draws.
_BOUNDS = 0.05, 0.95


def effective_share(logs: Floats) -> float:
    """The share of the draws that these log weights leave in play."""
    weights = np.exp(logs - logs.max())
    return float(weights.sum() ** 2 / (weights @ weights) / len(logs))


def weights_of(logs: Floats, fewest: float = _FEWEST_EFFECTIVE) -> Floats:
    """Flattened as far as it takes to keep that share of the draws in play."""
    while effective_share(logs) < fewest:
        logs = 0.7 * logs
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def resampled(weights: Floats, count: int) -> Ints:
    """So many row numbers, each about as often as its weight says."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])


def quantiles(draws: Floats, weights: Floats, middle: float = 0.5) -> Floats:
    """The median and the 90% interval of each column."""
    order = np.argsort(draws, axis=0)
    shares = np.cumsum(weights[order], axis=0)
    ranks = np.array([(shares < level).sum(axis=0) for level in (middle, *_BOUNDS)])
    return np.take_along_axis(draws, np.take_along_axis(order, ranks, axis=0), axis=0)


def interval(draws: Floats, weights: Floats, middle: float = 0.5) -> Interval:
    return Interval(*quantiles(draws[:, None], weights, middle)[:, 0].tolist())
