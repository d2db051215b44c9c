"""Weighs every shape and roughness of the cost curve by the evidence, and draws curves."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.products import product
from skewcast.estimator.timing.shapes import Shapes, cliffs, kernels
from skewcast.estimator.timing.summaries import resampled

_HISTORY_HOLDS = 0.9
_CLIFF_SHAPES = 200


class Evidence(NamedTuple):
    """A likelihood exp(pull·u - u·precision·u / 2) of the curve u."""

    precision: Floats
    pull: Floats


class CurveFit:
    """`spread` is that of the shapes' level, and `top` the node of the largest size timed."""

    def __init__(
        self, shapes: Shapes, spread: float, evidence: Evidence, past: Evidence | None, top: int
    ) -> None:
        self._nodes = shapes.curves.shape[1]
        roughness = kernels(self._nodes, top)

        def weigh(found: Evidence) -> list[_Posterior]:
            misfit = _Misfit(shapes, found)
            return [_Posterior(misfit, kernel + spread**2, chance) for chance, kernel in roughness]

        posteriors = weigh(evidence)
        if np.argmax([log_sum(posterior.logs) for posterior in posteriors]):
            # No smooth curve fits, so it is worth the time to look for a jump.
            shapes = shapes.rows(np.sort(np.argsort(-posteriors[-1].logs)[:_CLIFF_SHAPES]))
            roughness = roughness + cliffs(self._nodes, top)
            posteriors = weigh(evidence)
        logs = _logs(posteriors)
        if past:
            # Keep the last run's timings only as far as they help to explain this run's.
            both = weigh(Evidence(evidence.precision + past.precision, evidence.pull + past.pull))
            odds = math.log(_HISTORY_HOLDS / (1 - _HISTORY_HOLDS))
            logs = np.vstack([logs, _logs(both) - log_sum(_logs(weigh(past))) + odds])
            posteriors += both
        self._posteriors, self._weights = posteriors, np.exp(logs - logs.max())

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        which, shape = np.divmod(resampled(self._weights.ravel(), count), self._weights.shape[1])
        curves = np.empty((count, self._nodes))
        for index in sorted(set(which.tolist())):
            curves[which == index] = self._posteriors[index].draw(shape[which == index], random)
        return curves


class _Misfit:
    """What each shape leaves unexplained, and how its play bears on that."""

    def __init__(self, shapes: Shapes, evidence: Evidence) -> None:
        self.shapes, self.precision = shapes, evidence.precision
        self.unexplained = evidence.pull - product(shapes.curves, evidence.precision)
        fit = np.einsum("ij,ij->i", shapes.curves, evidence.pull + self.unexplained)
        self.logs = shapes.chances + fit / 2
        self.strain = _times(shapes.play, evidence.precision)
        self.play_pull = np.einsum("ikj,ij->ik", shapes.play, self.unexplained)
        self.play_precision = _gram(shapes.play, self.strain) + np.eye(shapes.play.shape[1])


class _Posterior:
    """Of the curve, for one kernel and every shape."""

    def __init__(self, misfit: _Misfit, kernel: Floats, chance: float) -> None:
        root = np.linalg.cholesky(kernel).astype(np.float64)
        informed = product(product(root.T, misfit.precision), root)
        gain = np.linalg.cholesky(np.eye(len(root)) + informed)
        self._root = np.linalg.solve(gain, root.T)  # The covariance is its transpose times it.
        self._shapes = misfit.shapes
        self._moves = product(misfit.unexplained, self._root.T)
        # The part of a shape's play that the Gaussian process would undo says nothing of it.
        self._undone = _times(misfit.strain, self._root.T)
        pull = misfit.play_pull - np.einsum("ikj,ij->ik", self._undone, self._moves)
        self._firmness = np.linalg.cholesky(
            misfit.play_precision - _gram(self._undone, self._undone)
        )
        self._turns = np.linalg.solve(self._firmness, pull[:, :, None])
        fit = np.einsum("ij,ij->i", self._moves, self._moves) + (self._turns**2).sum(axis=(1, 2))
        cost = np.log(np.diag(gain)).sum() + np.log(np.einsum("ikk->ik", self._firmness)).sum(
            axis=1
        )
        self.logs: Floats = misfit.logs + chance + fit / 2 - cost

    def draw(self, shapes: Ints, random: np.random.Generator) -> Floats:
        turns = self._turns[shapes] + random.standard_normal(self._turns[shapes].shape)
        turns = np.linalg.solve(self._firmness[shapes].swapaxes(1, 2), turns)[:, :, 0]
        played = np.einsum("ik,ikj->ij", turns, self._shapes.play[shapes])
        moves = self._moves[shapes] - np.einsum("ik,ikj->ij", turns, self._undone[shapes])
        bends = product(moves + random.standard_normal(moves.shape), self._root)
        return self._shapes.curves[shapes] + played + bends


def _logs(posteriors: list[_Posterior]) -> Floats:
    return np.array([posterior.logs for posterior in posteriors])


def _times(stack: Floats, matrix: Floats) -> Floats:
    return product(stack.reshape(-1, stack.shape[-1]), matrix).reshape(stack.shape)


def _gram(one: Floats, other: Floats) -> Floats:
    return one @ other.swapaxes(1, 2)


def log_sum(logs: Floats) -> float:
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))
