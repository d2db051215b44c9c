"""The time that reduce tasks will yet spend inside their groups."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skewcast.estimator.estimates import Floats
from skewcast.estimator.products import product
from skewcast.estimator.timing.backlog import Backlog, Progress
from skewcast.estimator.timing.curve import Crew, Prior, Timings
from skewcast.estimator.timing.pace import Flights, Pace, Sightings, learn, scatter
from skewcast.estimator.timing.recent import Split
from skewcast.estimator.timing.roster import Roster
from skewcast.estimator.timing.survival import outlast, seconds
from skewcast.estimator.timing.weather import Weather
from skewcast.instrument.records import CostBin

_NOISE = 0.1
_NOISE_WEIGHT = 3.0
_NOISE_GROUPS = 40
_LASTING = 0.09
# The part of a speed measured over a moment that will not hold is the machine's jitter, up to
# this. It fades as the task's timings add up.
_PASSING = 0.2
_PASSING_SECONDS = 1.0
_LISTING_SECONDS = 0.5  # A younger group may only be listing its values, with its work to come.
_STEADY_SECONDS = 1.5
_MOMENT = 0.2  # Seconds: about how long a busy machine keeps one speed.
_JITTER = 0.2
_JITTER_WEIGHT = 5.0
_JITTER_GAIN = 2.0  # Neighbouring bins share some of it, which the line through them hides.
_LEAST_JITTER = 0.05
_TICK = 1e-7  # Seconds: no clock resolves less.


@dataclass(frozen=True)
class GroupTimes:
    left: Floats  # By draw and task: on its own host if it has started, or else on the median one.
    pace: Pace
    flying: list[int]  # The task of each of `pace`'s flights.
    flights: Flights
    largest_left: float
    gusts: float


class GroupTime:
    """Remembers how far groups scatter, from one forecast to the next."""

    def __init__(self) -> None:
        self.noise = _NOISE
        self.weather = Weather()
        self._sightings = Sightings()

    def forecast(
        self,
        roster: Roster,
        progress: Sequence[Progress],
        splits: Mapping[int, Split],
        backlog: Backlog,
        prior: Prior,
        count: int,
        random: np.random.Generator,
    ) -> GroupTimes:
        """`progress` is by stint of the roster."""
        tables = [one.bins for one in progress]
        owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        table = np.vstack([np.zeros((0, 5)), *tables])
        inside = np.bincount(owners, table[:, 3], len(tables))
        flying = [
            (
                index,
                task,
                backlog.in_flight[task],
                *group[1:],
                *self._sightings.earlier(task, *group),
            )
            for index, task in enumerate(stint.task for stint in roster.stints)
            if task in backlog.in_flight and (group := progress[index].record.current)
        ]
        columns = np.array(flying, dtype=np.float64).reshape(-1, 7).T
        flights = Flights(columns[0].astype(np.int64), *columns[2:])
        pool_groups = backlog.pool / backlog.pool_sizes
        prior = replace(
            prior,
            sizes=np.concatenate([backlog.sizes, flights.sizes, backlog.pool_sizes]),
            counts=np.concatenate([np.ones(len(backlog.sizes) + len(flying)), pool_groups.sum(0)]),
        )
        ended, jitter = timings_of(owners, table, self.noise)
        passing = min(jitter, _PASSING) * np.sqrt(_PASSING_SECONDS / (_PASSING_SECONDS + inside))
        crew = Crew(roster.hosts, roster.host_prior, _LASTING, passing)
        pace = learn(ended, flights, crew, prior, self.noise, count, random, _LISTING_SECONDS)
        self._learn_noise(progress, pace)

        draws = pace.draws
        self.weather.observe(progress[roster.ended :], draws, draws.measured[roster.ended :])
        left = product(seconds(draws.at(backlog.pool_sizes) + self.noise**2 / 2), pool_groups.T)
        # Small groups are many, so their noise cancels, but their sizes are only a sample.
        left *= np.exp(backlog.doubt * random.standard_normal(left.shape))
        if backlog.shared_doubt:
            left *= np.exp(backlog.shared_doubt * random.standard_normal((count, 1)))
        for task, split in splits.items():
            left[:, task] *= split.slowdown(draws, self.noise)
        each, _ = outlast(
            draws.at(backlog.sizes), np.hypot(self.noise, backlog.single_doubt), 0.0, random
        )
        np.add.at(left.T, backlog.tasks, each.T)
        speeds = _LASTING * random.standard_normal(left.shape)
        speeds[:, [stint.task for stint in roster.stints]] = draws.tasks
        left *= seconds(speeds)
        flight_tasks = columns[1].astype(np.int64)
        left[:, flight_tasks] += pace.left
        largest = prior.sizes[prior.counts >= 0.5].max(initial=0.0)
        gusts = self.weather.gusts(one_host=roster.one_host)
        return GroupTimes(left, pace, flight_tasks.tolist(), flights, float(largest), gusts)

    def _learn_noise(self, progress: Sequence[Progress], pace: Pace) -> None:
        """From the largest finished groups, since it is large groups that decide the end."""
        largest = [
            (group.records, group.seconds, index)
            for index, one in enumerate(
                progress[-_NOISE_GROUPS:], max(len(progress) - _NOISE_GROUPS, 0)
            )
            for group in sorted(one.record.notable, key=lambda group: -group.records)[:8]
            if group.seconds > 0
        ]
        if len(largest) > 2:
            sizes, times, owners = np.array(sorted(largest)[-_NOISE_GROUPS:], dtype=np.float64).T
            draws = pace.draws
            fitted = draws.grid.read(draws.curves.mean(axis=0), sizes)
            residuals = np.log(times) - fitted - draws.measured[owners.astype(np.int64)]
            # The noise of a brief group is the machine's, and averages out over a long one.
            weights = (times / (times + _STEADY_SECONDS)) ** 2
            self.noise = scatter(residuals, weights, _NOISE, _NOISE_WEIGHT)


def table_of(bins: Sequence[CostBin]) -> Floats:
    return np.array([row for row in bins if row.groups], dtype=np.float64).reshape(-1, 5)


def timings_of(owners: np.ndarray, table: Floats, noise: float) -> tuple[Timings, float]:
    """Each bin as one timing, its median group; and the jitter that the timings show."""
    _, groups, records, total, squares = table.T
    sizes, means = np.maximum(records / groups, 1.0), np.maximum(total / groups, _TICK)
    spread = np.log(np.clip(squares / groups / means**2, 1.0, 1e3))
    # Small groups say little of large ones, however many they are; nor does a moment say much.
    remote = 0.03 + 0.01 * np.log(sizes.max(initial=1.0) / sizes)
    variances = np.maximum(noise**2, np.expm1(spread)) / groups + remote**2
    timings = Timings(owners, sizes, means * np.exp(-(noise**2) / 2 * (1 - 1 / groups)), variances)
    brevity = _MOMENT / (_MOMENT + total)
    jitter = _jitter(timings, brevity)
    return timings._replace(variances=variances + brevity * jitter**2), jitter


def _jitter(timings: Timings, brevity: Floats) -> float:
    """The spread that comes of sharing a machine, which shakes a brief timing most.

    It is measured without the curve, by how far each bin is off the line through its neighbours.
    """
    x, y, tasks = np.log(timings.sizes), np.log(timings.seconds), timings.tasks
    mid = 1 + np.flatnonzero((tasks[:-2] == tasks[2:]) & (x[2:] > x[:-2]))
    part = np.clip((x[mid] - x[mid - 1]) / (x[mid + 1] - x[mid - 1]), 0, 1)
    squares = np.minimum((y[mid] - (1 - part) * y[mid - 1] - part * y[mid + 1]) ** 2, 1.0)

    def summed(each: Floats) -> float:
        return float((each[mid] + (1 - part) ** 2 * each[mid - 1] + part**2 * each[mid + 1]).sum())

    excess = max(squares.sum() - summed(timings.variances), 0.0)
    level = (excess + _JITTER_WEIGHT * _JITTER**2) / (summed(brevity) + _JITTER_WEIGHT)
    return max(math.sqrt(_JITTER_GAIN * level), _LEAST_JITTER)
