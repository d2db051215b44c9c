"""Times tasks by their input size alone: maps, and what reducers do outside their groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.timing.curve import Crew, Prior, Timings
from skewcast.estimator.timing.host_speeds import HostPrior
from skewcast.estimator.timing.pace import Flights, Pace, Sightings, learn, scatter
from skewcast.estimator.timing.survival import seconds

_NOISE = 0.2
_NOISE_WEIGHT = 3.0
_SHORTEST = 1e-3
# Short tasks are timed less well, as a share of their length.
_JITTER_SECONDS = 0.02


@dataclass(frozen=True)
class Started:
    """A column for each task that has started."""

    tasks: Ints
    hosts: Ints
    host_prior: HostPrior
    sizes: Floats
    consumed: Floats
    seconds: Floats
    ended: NDArray[np.bool_]


@dataclass(frozen=True)
class TaskTimes:
    """A row for each draw."""

    running: Floats  # The seconds left of each task that has not ended.
    waiting: Floats  # On the median host.
    pace: Pace


class WholeTasks:
    """Remembers how far tasks scatter, from one forecast to the next."""

    def __init__(self) -> None:
        self.noise = _NOISE
        self._sightings = Sightings()

    def forecast(
        self,
        started: Started,
        waiting: Floats,
        prior: Prior,
        count: int,
        random: np.random.Generator,
    ) -> TaskTimes:
        tasks = np.arange(len(started.sizes))
        sizes, spent = np.maximum(started.sizes, 1.0), np.maximum(started.seconds, _SHORTEST)
        done, going = started.ended, ~started.ended
        variances = self.noise**2 + np.minimum(_JITTER_SECONDS / spent[done], 0.5) ** 2
        ended = Timings(tasks[done], sizes[done], spent[done], variances)
        now = zip(started.tasks[going].tolist(), started.consumed[going], spent[going])
        before = np.array([self._sightings.earlier(task, task, *seen) for task, *seen in now])
        seen = started.consumed[going], spent[going], *before.reshape(-1, 2).T
        flights = Flights(tasks[going], sizes[going], *seen)
        crew = Crew(started.hosts, started.host_prior, 0.01, np.zeros(len(tasks)))
        pace = learn(ended, flights, crew, prior, self.noise, count, random)
        draws = pace.draws
        if done.sum() > 1:
            fitted = draws.grid.read(draws.curves.mean(axis=0), sizes) + draws.measured
            residuals = (np.log(spent) - fitted)[done] * np.sqrt(done.sum() / (done.sum() - 1))
            weights = np.minimum(spent[done] / np.mean(spent[done]), 1.0)
            self.noise = scatter(residuals, weights, _NOISE, _NOISE_WEIGHT)
        noise = self.noise * random.standard_normal((count, len(waiting)))
        return TaskTimes(pace.left, seconds(draws.at(waiting) + noise), pace)
