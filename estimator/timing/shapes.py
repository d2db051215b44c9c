"""What cost curves look like before any timing is seen.

A curve is log seconds at nodes half an octave apart in size: one of the shapes a + s + d·sᶜ,
times a scale, plus a Gaussian process for what no shape explains.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skewcast.estimator.estimates import Floats, Ints

STEP = math.log(2) / 2
_MAX_NODES = 62  # OpenBLAS factors a larger matrix on many threads.

# Each exponent, its spread, and its share of the superlinear prior. All pairs is by far the
# commonest case, and triangles and matrix products the next.
_EXPONENTS = (
    (1.15, 0.06, 0.14),
    (1.4, 0.12, 0.11),
    (1.5, 0.005, 0.12),
    (1.75, 0.12, 0.08),
    (2.0, 0.005, 0.42),
    (2.3, 0.2, 0.05),
    (3.0, 0.05, 0.08),
)
_CONSTANT_TERMS = 10
_POWER_TERMS = 8
_CROSSING_DECAY = 0.35
_KNEE_DECAY = 0.25
_LAST_KNEE = 10
_PLAY = 0.5  # A standard deviation, as a share of the way to the next shape.

# Prior chance; then the amplitude of smooth bends, and of abrupt steps.
_ROUGHNESS = ((0.94, 0.025, 0.012), (0.045, 0.25, 0.08), (0.015, 0.3, 0.7))
_BEND_LENGTH = 3.0
_STEP_LENGTH = 2.0
_CLIFF_CHANCE = 0.05
_CLIFF_EDGES = 7
_CLIFF_HEIGHT = 1.0
_REMOTE = 0.012


@dataclass(frozen=True)
class Grid:
    """Nodes from `first` to `last` half-octaves. Smaller sizes cost what the first node does."""

    first: int
    last: int

    @classmethod
    def spanning(cls, smallest: float, largest: float) -> Grid:
        # Coarse ends keep the grid, and so the cached shapes, the same as estimates move.
        last = 2 * (int(math.log(max(largest, 1.0)) / STEP) // 2) + 2
        first = 2 * (int(math.log(max(smallest, 1.0)) / STEP) // 2)
        return cls(min(max(first, last - _MAX_NODES), last - 2), last)

    @property
    def nodes(self) -> Floats:
        return STEP * np.arange(self.first, self.last + 1, dtype=np.float64)

    def locate(self, sizes: Floats) -> tuple[Ints, Floats]:
        """The node below each size, and how far the size is towards the next."""
        places = np.maximum(np.log(np.maximum(sizes, 1.0)) / STEP - self.first, 0.0)
        below = np.minimum(places.astype(np.int64), self.last - self.first - 1)
        return below, places - below

    def read(self, curves: Floats, sizes: Floats) -> Floats:
        """Curves, given at the nodes along their last axis, at these sizes."""
        below, part = self.locate(sizes)
        return curves[..., below] * (1 - part) + curves[..., below + 1] * part


class Shapes(NamedTuple):
    """A row for each shape, which stands for all those nearer to it than to another."""

    curves: Floats
    # By shape, then for a, d and c: how far the curve moves with one standard deviation of each.
    play: Floats
    chances: Floats  # Log prior.

    def rows(self, kept: Ints) -> Shapes:
        return Shapes(self.curves[kept], self.play[kept], self.chances[kept])


@lru_cache(maxsize=16)
def shapes_on(grid: Grid, superlinear: float) -> Shapes:
    """`superlinear` is the prior chance of a power term."""
    x = grid.nodes
    # The sizes at which the constant is overtaken, and at which the power overtakes the linear.
    knees = np.linspace(x[0] - 2, min(x[-1], x[0] + _LAST_KNEE) + 1, _CONSTANT_TERMS)
    crossings = np.append(x[0] - 6, np.linspace(x[0], x[-1] - 1, _POWER_TERMS - 1))
    # One step of a nested loop rarely costs a thousandth of what reading a record does.
    nearness = np.exp(-_CROSSING_DECAY * np.maximum(crossings - x[0], -2.0))
    powers = [(1.0, 0.0, np.inf, 1 - superlinear)] + [
        (exponent, spread, crossing, superlinear * chance * near / nearness.sum())
        for exponent, spread, chance in (_EXPONENTS if superlinear else ())
        for crossing, near in zip(crossings, nearness)
    ]
    exponents, spreads, starts, chances = np.array(powers).T[:, :, None]
    has_power = np.isfinite(starts)
    starts = np.where(has_power, starts, 0.0)
    sizes = np.concatenate([x, knees])
    power = has_power * np.exp(sizes + (exponents - 1) * (sizes - starts))
    growth, constants = np.split(np.exp(sizes) + power, [len(x)], axis=1)
    constant = constants.T[:, :, None]
    total = constant + growth
    power_share = power[:, : len(x)] / total
    play = [
        constant / total * np.gradient(np.log(constant), axis=0) * _PLAY,
        power_share * (exponents - 1) * (crossings[-1] - crossings[-2]) * _PLAY,
        power_share * spreads * (x - np.maximum(starts, np.maximum(knees, x[0])[:, None, None])),
    ]
    knee_chances = np.exp(-_KNEE_DECAY * knees)
    return Shapes(
        np.log(total).reshape(-1, len(x)),
        np.stack(play, axis=2).reshape(-1, len(play), len(x)),
        np.log(np.outer(knee_chances / knee_chances.sum(), chances)).ravel(),
    )


@lru_cache(maxsize=64)
def kernels(count: int, top: int) -> list[tuple[float, Floats]]:
    """The log prior and the covariance of each roughness, over this many nodes.

    `top` is the node of the largest size timed. Far below it a shape may be further off, so that
    the largest groups decide how the curve goes on.
    """
    gaps = STEP * np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    reach = math.sqrt(3) * gaps / _BEND_LENGTH
    matern, rough = (1 + reach) * np.exp(-reach), np.exp(-gaps / _STEP_LENGTH)
    remote = _REMOTE * STEP * np.maximum(top - np.arange(count), 0)
    loose = np.outer(remote, remote) * rough
    return [(math.log(p), b**2 * matern + step**2 * rough + loose) for p, b, step in _ROUGHNESS]


def cliffs(count: int, top: int) -> list[tuple[float, Floats]]:
    """As `kernels`, for a smooth curve that jumps once near the top, as when groups spill."""
    smooth = kernels(count, top)[0][1]
    edges = range(max(top - _CLIFF_EDGES + 2, 1), top + 2)
    chance = math.log(_CLIFF_CHANCE / _CLIFF_EDGES)
    steps = ((np.arange(count) >= edge).astype(float) for edge in edges)
    ramps = (np.clip((np.arange(count) - edge + 1) / 2, 0, 1) for edge in edges)
    return [(chance, smooth + _CLIFF_HEIGHT**2 * np.outer(s, s)) for s in (*steps, *ramps)]
