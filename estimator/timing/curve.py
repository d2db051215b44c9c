"""Draws cost curves, host speeds and task speeds that fit the timings seen so far.

The model is log seconds = curve(size) + host + task + noise. Given a shape, all of it is Gaussian,
so the speeds are integrated out exactly, which leaves the evidence on the curve.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.products import product
from skewcast.estimator.timing.curve_fit import CurveFit, Evidence, log_sum
from skewcast.estimator.timing.host_speeds import HostPrior
from skewcast.estimator.timing.shapes import Grid, Shapes, shapes_on

_TIMED_HOST = 0.3  # A host whose log speed is known this well helps to say what is usual.
_RERUN_SPREAD = 0.25  # Between two runs of the same job.
_BENT_SHARE = 0.12  # Of the draws, whose slope changes beyond the largest size timed.
# Mostly down: a real giant is often a null or boilerplate, whose values repeat and cost less.
_BEND = -0.15, 0.3
_IMPATIENCE = 0.25
_IMPATIENCE_UNTIMED = 0.5


class Timings(NamedTuple):
    tasks: Ints
    sizes: Floats
    seconds: Floats
    variances: Floats  # Of log seconds.


@dataclass(frozen=True)
class Prior:
    rate: float  # Seconds for each unit of size, for the linear term.
    spread: float  # Of its logarithm.
    superlinear: float
    # The work to be done: sizes and how many of each. Shapes that make it endless are less likely,
    # since people do not run such jobs.
    sizes: Floats
    counts: Floats
    history: Timings | None = None


@dataclass(frozen=True)
class Crew:
    """The tasks that have started."""

    hosts: Ints
    host_prior: HostPrior
    lasting: float  # The spread of a task's own log speed that holds for its whole life,
    passing: Floats  # and, by task, of what was measured but will not hold.


@dataclass(frozen=True)
class Draws:
    """A row for each draw, all in log seconds. The curves are for the median host."""

    grid: Grid
    curves: Floats
    hosts: Floats
    tasks: Floats  # The host's part included.
    measured: Floats  # By task: the mean of its speed so far, the passing part included.

    def at(self, sizes: Floats) -> Floats:
        return self.grid.read(self.curves, sizes)

    def rows(self, kept: Ints) -> Draws:
        return replace(
            self, curves=self.curves[kept], hosts=self.hosts[kept], tasks=self.tasks[kept]
        )


class _Effects:
    """Gaussian offsets that are each shared by some timings, integrated out."""

    def __init__(
        self,
        weights: Floats,
        sums: Floats,
        loadings: Floats,
        variances: Floats,
        means: Floats | float = 0.0,
    ) -> None:
        """`variances` and `means` are the offsets' prior."""
        self.weights, self.sums, self.loadings = weights, sums, loadings
        self.prior_pull = means / variances
        self.doubt = 1 / (weights + 1 / variances)

    def removed_from(self, evidence: Evidence) -> Evidence:
        scaled = self.loadings.T * self.doubt
        return Evidence(
            evidence.precision - product(scaled, self.loadings),
            evidence.pull - product(scaled, self.sums + self.prior_pull),
        )

    def mean(self, curves: Floats) -> Floats:
        return (self.sums + self.prior_pull - product(curves, self.loadings.T)) * self.doubt


class CostModel:
    """The curve, hosts and tasks, as these timings leave them."""

    def __init__(self, timings: Timings, crew: Crew, prior: Prior, grid: Grid) -> None:
        self._crew, self._grid = crew, grid
        self._variances = crew.lasting**2 + crew.passing**2
        evidence, by_task = _gather(timings, grid, self._variances)
        membership = crew.hosts, crew.host_prior.shares.shape[1]
        kept = by_task.doubt / self._variances
        by_host = _Effects(
            _sum_by(*membership, kept * by_task.weights),
            _sum_by(*membership, kept * by_task.sums),
            _sum_by(*membership, kept[:, None] * by_task.loadings),
            crew.host_prior.variance,
            crew.host_prior.mean,
        )
        self._by_task, self._by_host = by_task, by_host
        evidence = by_host.removed_from(evidence)
        history = prior.history
        past = _gather(history, grid, np.array([_RERUN_SPREAD**2]))[0] if history else None
        timed = np.concatenate([timings.sizes, history.sizes if history else []])
        top = timed.max(initial=1.0)
        self._beyond = np.maximum(grid.nodes - math.log(top), 0.0) * bool(len(timed))
        shapes = _likely_shapes(prior, grid, timed=bool(len(timed)))
        top_node = int(grid.locate(np.array([top]))[0][0])
        self._fit = CurveFit(shapes, prior.spread, evidence, past, top_node)

    def draw(self, count: int, random: np.random.Generator) -> Draws:
        crew, by_task = self._crew, self._by_task
        curves = self._fit.draw(count, random)
        hosts = _draw_hosts(self._by_host, crew.host_prior, curves, random)
        own = by_task.mean(curves) - by_task.doubt * by_task.weights * hosts[:, crew.hosts]
        measured = (own + hosts[:, crew.hosts]).mean(axis=0)
        lasts = crew.lasting**2 / self._variances
        doubt = lasts**2 * by_task.doubt + lasts * crew.passing**2
        own = lasts * own + np.sqrt(doubt) * random.standard_normal(own.shape)

        bends = random.normal(*_BEND, count) * (random.random(count) < _BENT_SHARE)
        usual = np.sort(hosts, axis=1)[:, (hosts.shape[1] - 1) // 2, None]
        curves += np.outer(bends, self._beyond) + usual
        hosts -= usual
        return Draws(self._grid, curves, hosts, own + hosts[:, crew.hosts], measured - usual.mean())


def _likely_shapes(prior: Prior, grid: Grid, *, timed: bool) -> Shapes:
    shapes = shapes_on(grid, prior.superlinear)
    below, part = grid.locate(prior.sizes)
    amounts = np.bincount(below + (part > 0.5), prior.counts, len(grid.nodes)).astype(np.float64)
    work = np.log(np.maximum(product(np.exp(shapes.curves), amounts), 1e-9))
    chances = shapes.chances - (_IMPATIENCE if timed else _IMPATIENCE_UNTIMED) * work
    return Shapes(shapes.curves + math.log(prior.rate), shapes.play, chances - log_sum(chances))


def _draw_hosts(
    by_host: _Effects, prior: HostPrior, curves: Floats, random: np.random.Generator
) -> Floats:
    """The curves were drawn as if speeds were Gaussian; given a curve, they need not be."""
    means = by_host.mean(curves)
    if means.shape[1] == 1:
        return means + np.sqrt(by_host.doubt) * random.standard_normal(means.shape)
    weights = by_host.weights
    offsets = (means - prior.likeliest)[:, weights > _TIMED_HOST**-2]
    usual = np.sort(offsets)[:, (offsets.shape[1] - 1) // 2, None] if offsets.size else 0.0
    pulls = means / by_host.doubt - by_host.prior_pull - weights * usual
    shares, centres, variances = np.array(prior)[:, :, None]
    doubts = 1 / (weights + 1 / variances)
    fitted = (pulls + centres / variances) * doubts
    logs = np.log(shares * np.sqrt(doubts / variances))
    logs = logs + (fitted**2 / doubts - centres**2 / variances) / 2
    kinds = np.argmax(logs + random.gumbel(size=logs.shape), axis=0)
    drawn = fitted + np.sqrt(doubts) * random.standard_normal(means.shape)
    return usual + np.take_along_axis(drawn, kinds[None], axis=0)[0]


def _gather(timings: Timings, grid: Grid, variances: Floats) -> tuple[Evidence, _Effects]:
    """What timings say of the curve once their tasks' own speeds are allowed for."""
    nodes, tasks = len(grid.nodes), len(variances)
    below, part = grid.locate(timings.sizes)
    weights, logs = 1 / timings.variances, np.log(timings.seconds)
    precision, pull, loadings = np.zeros(nodes**2), np.zeros(nodes), np.zeros(tasks * nodes)
    sides = (below, 1 - part), (below + 1, part)
    for node, share in sides:
        pull += np.bincount(node, weights * share * logs, nodes)
        loadings += np.bincount(timings.tasks * nodes + node, weights * share, tasks * nodes)
        for other, other_share in sides:
            precision += np.bincount(node * nodes + other, weights * share * other_share, nodes**2)
    by_task = _Effects(
        _sum_by(timings.tasks, tasks, weights),
        _sum_by(timings.tasks, tasks, weights * logs),
        loadings.reshape(tasks, nodes),
        variances,
    )
    return by_task.removed_from(Evidence(precision.reshape(nodes, nodes), pull)), by_task


def _sum_by(groups: Ints, count: int, values: Floats) -> Floats:
    sums = np.zeros((count, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums
