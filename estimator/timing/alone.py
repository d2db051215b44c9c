"""The default time estimator on arrays: the same cost model and schedule, with no engine."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.inputs import amounts, whole_number
from skewcast.estimator.timing.backlog import SINGLE_GROUPS, Backlog, Progress, size_bins
from skewcast.estimator.timing.curve import Prior
from skewcast.estimator.timing.group_time import GroupTime
from skewcast.estimator.timing.host_speeds import host_prior
from skewcast.estimator.timing.posterior import EXTRAPOLATED, draws_for
from skewcast.estimator.timing.reduce_priors import SUPERLINEAR
from skewcast.estimator.timing.roster import Roster, Stint
from skewcast.estimator.timing.schedule import makespans
from skewcast.estimator.timing.summaries import interval, weights_of
from skewcast.instrument.records import MAX_PARTITIONS, Group, Key, ReduceRecord

_NO_KEY = Key("", "")
_RATE_SPREAD = 3.0


@dataclass(frozen=True)
class TimeLeft:
    """Seconds, with a 90% interval."""

    value: float
    low: float
    high: float
    extrapolated: bool = False  # Some group is over ten times the largest finished one.


def estimate_time(
    sizes: ArrayLike,
    seconds: ArrayLike,
    remaining: Iterable[ArrayLike],
    *,
    slots: int | None = None,
    elapsed: ArrayLike = (),
) -> TimeLeft:
    """Estimate the time until the last task ends, from the key groups that have finished.

    `sizes` and `seconds` describe the finished groups. `remaining` has, for each task in order of
    launch, the sizes of its unfinished groups. The first `slots` tasks are running; by default,
    all are. `elapsed` gives the seconds that the first tasks have spent on their first group.
    """
    done, took = amounts("sizes", sizes), amounts("seconds", seconds)
    if len(done) != len(took) or not len(done):
        raise ValueError(
            f"need as many seconds as sizes, at least 1, not {len(took)} and {len(done)}"
        )
    if not isinstance(remaining, Iterable):
        raise ValueError(f"remaining must hold a list of sizes for each task, not {remaining!r}")
    tasks = [amounts(f"remaining[{task}]", groups) for task, groups in enumerate(remaining)]
    if len(tasks) > MAX_PARTITIONS:
        raise ValueError(f"remaining is past the limit of {MAX_PARTITIONS:,} tasks")
    if any((groups < 1).any() for groups in (done, *tasks)):
        raise ValueError("the size of a group must be at least 1")
    running = len(tasks) if slots is None else min(whole_number("slots", slots, 1), len(tasks))
    spent = amounts("elapsed", elapsed)
    if len(spent) > running or not all(len(groups) for groups in tasks[: len(spent)]):
        raise ValueError("elapsed must be for running tasks only, each with a group remaining")
    if not any(len(groups) for groups in tasks):
        return TimeLeft(0.0, 0.0, 0.0)

    # The finished groups stand as one more task, which has ended.
    progress = [_finished(len(tasks), done, took)]
    for task, so_far in enumerate(spent.tolist()):
        flight = Group(_NO_KEY, round(tasks[task][0]), so_far)
        progress.append(Progress(ReduceRecord("", task, current=flight), np.zeros((0, 5))))
    stints = [Stint(one.record.task, "", 0.0, None) for one in progress]
    hosts = np.zeros(len(stints), dtype=np.int64)
    roster = Roster(stints, 1, hosts[:0], running, 0.0, np.zeros(0), hosts, host_prior([""], {}))
    rate = max(took.sum() / done.sum(), 1e-12)
    prior = Prior(rate, _RATE_SPREAD, SUPERLINEAR, done, np.ones(len(done)))
    backlog, model, count = _backlog(tasks, len(spent)), GroupTime(), draws_for(len(tasks))
    # The first pass learns how far the groups scatter.
    for _ in range(2):
        times = model.forecast(
            roster, progress, {}, backlog, prior, count, np.random.default_rng(0)
        )
    first, later = np.split(times.left[:, :-1], [running], axis=1)
    ends = makespans(first, np.ones_like(first), later, np.zeros(count))
    left = interval(ends, weights_of(times.pace.log_weights))
    beyond = max(groups.max(initial=0.0) for groups in tasks) > EXTRAPOLATED * done.max()
    return TimeLeft(left.value, left.low, left.high, bool(beyond))


def _finished(task: int, sizes: Floats, seconds: Floats) -> Progress:
    bins = size_bins(sizes)
    sums = [np.bincount(bins, column) for column in (None, sizes, seconds, seconds**2)]
    table = np.column_stack([np.arange(len(sums[0])), *sums]).astype(np.float64)
    largest = np.argsort(-sizes)[:SINGLE_GROUPS].tolist()
    notable = tuple(Group(_NO_KEY, round(sizes[i]), float(seconds[i])) for i in largest)
    return Progress(ReduceRecord("", task, notable=notable), table[table[:, 1] > 0])


def _backlog(tasks: list[Floats], flying: int) -> Backlog:
    unstarted = [groups[1:] if task < flying else groups for task, groups in enumerate(tasks)]
    owners: Ints = np.repeat(np.arange(len(tasks)), [len(groups) for groups in unstarted])
    sizes = np.concatenate(unstarted)
    singles, rest = np.split(np.argsort(-sizes), [SINGLE_GROUPS])
    used, bins = np.unique(size_bins(sizes[rest]), return_inverse=True)
    pool = np.zeros((len(tasks) + 1, len(used)))
    np.add.at(pool, (owners[rest], bins), sizes[rest])
    in_flight = {task: float(tasks[task][0]) for task in range(flying)}
    return Backlog(
        owners[singles], sizes[singles], pool, pool.sum(0) / np.bincount(bins), in_flight
    )
