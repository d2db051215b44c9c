"""Learns from what has ended and what is in flight: key groups, or whole tasks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.timing.curve import CostModel, Crew, Draws, Prior, Timings
from skewcast.estimator.timing.shapes import Grid
from skewcast.estimator.timing.summaries import effective_share, resampled, weights_of
from skewcast.estimator.timing.survival import outlast, seconds

_ALL_READ = 0.98
_SHORTEST_SIGHTING = 0.02  # Seconds.
# Values that went by this much faster than the curve says were only being listed.
_LISTING = np.log(0.4)
_NOISE_DOUBT = 0.3
_FLATTEST = 0.8  # The least exponent of a cost that is paid as the input is read.
_STREAM_NOISE = 0.08
_FIRST_SIGHT = 0.25  # Seconds of streaming at which its own pace counts as much as the curve.
# A second, larger set of draws, as a multiple of the first.
_FEWEST_SPARES = 2
_MOST_SPARES = 10
_MOST_CELLS = 100_000  # Draws times tasks.
_FEWEST_KEPT = 24


class Flights(NamedTuple):
    tasks: Ints
    sizes: Floats
    consumed: Floats
    seconds: Floats
    # The same flight about half its age ago; zeros if it was not seen then.
    consumed_before: Floats
    seconds_before: Floats


class Sightings:
    """Remembers where each task's flight had got to."""

    def __init__(self) -> None:
        self._trails: dict[int, tuple[object, list[tuple[float, float]]]] = {}

    def earlier(
        self, task: int, name: object, consumed: float, spent: float
    ) -> tuple[float, float]:
        known, trail = self._trails.get(task, (None, []))
        if known != name or (trail and spent < trail[-1][1]):
            trail = []
        self._trails[task] = name, trail
        if not trail or spent > 1.05 * trail[-1][1]:
            trail.append((consumed, spent))
        while len(trail) > 1 and trail[1][1] <= spent / 2:
            del trail[0]
        return trail[0] if trail[0][1] < 0.8 * spent else (0.0, 0.0)


@dataclass(frozen=True)
class Pace:
    """A row for each draw and a column for each flight."""

    draws: Draws
    left: Floats  # Seconds.
    expected: Floats  # Whole log seconds by the curve, had the flight not been seen.
    log_weights: Floats  # By draw: the chance that the flights are all still going.
    largest_timed: float
    noise: float


def learn(
    ended: Timings,
    flights: Flights,
    crew: Crew,
    prior: Prior,
    noise: float,
    count: int,
    random: np.random.Generator,
    shortest_stream: float = _SHORTEST_SIGHTING,
) -> Pace:
    """`noise` is the spread of one flight's log seconds around the curve.

    A flight's pace through its input is trusted once it is `shortest_stream` seconds old.
    """
    known = [ended.sizes, flights.sizes, prior.sizes[prior.counts > 0]]
    sizes = np.concatenate([*known, prior.history.sizes if prior.history else []])
    partway = (flights.consumed > 1) & (flights.consumed < _ALL_READ * flights.sizes)
    # A count that has stuck is no guide to the pace.
    moving = flights.consumed > flights.consumed_before
    streams = partway & moving & (flights.seconds > shortest_stream)
    smallest = min(sizes.min(initial=np.inf), flights.consumed[streams].min(initial=np.inf))
    largest = sizes.max(initial=1.0)
    grid = Grid.spanning(min(smallest, largest), largest)
    model = CostModel(ended, crew, prior, grid)
    draws = model.draw(count, random)
    spent = np.log(np.maximum(flights.seconds, 1e-9))
    if streams.any() and (len(ended.sizes) or prior.history):
        so_far = draws.at(flights.consumed) + draws.tasks[:, flights.tasks]
        streams &= spent > np.sort(so_far, axis=0)[count // 10] + _LISTING
    if streams.any():
        # A reducer that works as it reads has timed a smaller group: the part it has read.
        unsure = noise**2 + (_FIRST_SIGHT / flights.seconds[streams]) ** 2 / 10
        seen = flights.tasks[streams], flights.consumed[streams], flights.seconds[streams], unsure
        ended = Timings._make(map(np.concatenate, zip(ended, seen)))
        model = CostModel(ended, crew, prior, grid)
        draws = model.draw(count, random)

    unseen = draws.at(flights.sizes) + draws.tasks[:, flights.tasks]
    left, chances = _flights_left(draws, flights, streams, noise, random)
    # Where the flights refute most draws, more are made, so that enough of them remain.
    wanted = count / max(effective_share(chances), 1 / _MOST_SPARES)
    more = int(min(wanted, _MOST_CELLS / max(len(crew.hosts), 1)))
    if more > _FEWEST_SPARES * count:
        draws = model.draw(more, random)
        left, chances = _flights_left(draws, flights, streams, noise, random)
        kept = resampled(weights_of(chances, _FEWEST_KEPT / more), count)
        draws, left, chances = draws.rows(kept), left[kept], np.zeros(count)
    timed = float(ended.sizes.max(initial=0.0))
    return Pace(draws, left, unseen, chances, timed, noise)


def _flights_left(
    draws: Draws,
    flights: Flights,
    streams: NDArray[np.bool_],
    noise: float,
    random: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Each flight's seconds left, and each draw's log chance that all are still going."""
    speeds = draws.tasks[:, flights.tasks]
    expected = draws.at(flights.sizes) + speeds
    left, chances = outlast(expected, noises(noise, len(speeds), random), flights.seconds, random)
    if streams.any():
        so_far = draws.at(flights.consumed) + speeds
        trust = flights.seconds / (flights.seconds + _FIRST_SIGHT)
        # Its pace of late follows the machine's load, and corrects the curve's slope.
        # Flights of one age can make the curve look flat, but reading on is never free.
        read = np.log(np.maximum([flights.consumed_before, flights.consumed, flights.sizes], 1.0))
        steps = _FLATTEST * np.diff(read, axis=0)
        before = np.minimum(draws.at(flights.consumed_before) + speeds, so_far - steps[0])
        whole = np.maximum(expected, so_far + steps[1])
        since = np.where(flights.consumed_before > 0, -np.expm1(np.minimum(before - so_far, 0)), 1)
        lately = np.log(np.maximum(flights.seconds - flights.seconds_before, 1e-9))
        own = 0.9 * trust * (lately - so_far - np.log(np.maximum(since, 1e-3)))
        spread = np.hypot(_STREAM_NOISE, noise * (1 - 0.6 * trust))
        own += spread * random.standard_normal(own.shape)
        share = -np.expm1(np.minimum(so_far - whole, 0.0))
        left = np.where(streams, share * seconds(whole + own), left)
        chances = np.where(streams, 0.0, chances)
    return left, chances.sum(axis=1)


def noises(noise: float, count: int, random: np.random.Generator) -> Floats:
    """A column of draws of a spread that is itself only an estimate."""
    return noise * np.exp(_NOISE_DOUBT * random.standard_normal((count, 1)))


def scatter(residuals: Floats, weights: Floats, prior: float, prior_weight: float) -> float:
    """The spread of log residuals, with outliers reined in, shrunk towards `prior`."""
    spread = prior
    for _ in range(3):
        squares = weights @ np.minimum(residuals**2, (3 * spread) ** 2)
        spread = float(
            np.sqrt((squares + prior_weight * prior**2) / (weights.sum() + prior_weight))
        )
    return spread
