"""How much the running tasks' speed changes from one moment to the next, as on shared cores."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from skewcast.estimator.estimates import Floats
from skewcast.estimator.timing.backlog import Progress
from skewcast.estimator.timing.curve import Draws
from skewcast.estimator.timing.survival import seconds

_WATCHED_TASKS = 16
_FEWEST_GROUPS = 10  # With fewer, a change of speed cannot be told from the groups' own noise.
_PRIOR = 0.12
_PRIOR_ON_ONE_HOST = 0.25  # Where the tasks also share their cores with the engine and the driver.
_PRIOR_WEIGHT = 2.0
_PERSISTS = 0.7  # The part of a moment's change that holds for long enough to matter.
_EASED_SHARE = 0.3
_MOST_EASING = 0.6  # In log speed.


def eased(left: Floats, random: np.random.Generator) -> Floats:
    """Speed some draws up: on one host, tasks far more often beat their early pace than lag it."""
    chosen, amount = random.random((2, len(left)))
    return left * np.exp(-_MOST_EASING * amount * (chosen < _EASED_SHARE))


class Weather:
    def __init__(self) -> None:
        self._before: dict[int, Floats] = {}
        self._squares = 0.0
        self._count = _PRIOR_WEIGHT

    def gusts(self, *, one_host: bool) -> float:
        """The spread of log speed."""
        prior = _PRIOR_ON_ONE_HOST if one_host else _PRIOR
        return _PERSISTS * math.sqrt((self._squares + _PRIOR_WEIGHT * prior**2) / self._count)

    def observe(self, running: Sequence[Progress], draws: Draws, speeds: Floats) -> None:
        """Compare the groups that ended since the last look with their task's usual pace."""
        curve = draws.curves.mean(axis=0)
        for progress, speed in zip(running[:_WATCHED_TASKS], speeds):
            record, sums = progress.record, progress.sums()
            before = self._before.get(record.task)
            new = sums if before is None else sums - before
            groups, records, spent = new[new[:, 0] >= _FEWEST_GROUPS].T
            if spent.sum() > 0 and records.all():
                self._before[record.task] = sums
                if before is not None:
                    usual = groups @ seconds(draws.grid.read(curve, records / groups) + speed)
                    self._squares += min(math.log(spent.sum() / max(usual, 1e-12)) ** 2, 0.5)
                    self._count += 1
