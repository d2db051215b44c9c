"""The learnt cost curve, read far beyond the groups that were timed."""

import numpy as np
import pytest

from skewcast.estimator import estimate_time
from skewcast.estimator.timing.curve import Crew, Prior, Timings
from skewcast.estimator.timing.host_speeds import host_prior
from skewcast.estimator.timing.pace import Flights, learn
from skewcast.estimator.timing.summaries import effective_share, quantiles, weights_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SIZES = np.repeat(np.geomspace(1, 100_000, 34).round(), 20)


@pytest.mark.parametrize("exponent", [1.0, 1.25, 1.4, 1.5, 1.65, 1.85, 2.0, 2.5])
@pytest.mark.parametrize("knee", [20, 150, 700, 4000])
def test_any_constant_and_power_is_carried_to_thirty_times_the_largest_group(exponent, knee):
    """At the knee, the cost of a group's size equals its fixed cost."""

    def cost(size):
        return 0.5 * (1 + (size / knee) ** exponent)

    left = estimate_time(SIZES, cost(SIZES), [[3_000_000]])
    assert left.low < cost(3_000_000) < left.high
    # A gentle power that shows only in the last few sizes can pass for a line.
    assert left.value == pytest.approx(cost(3_000_000), rel=0.2 if knee < 1000 else 0.4)


def test_groups_that_outlast_most_draws_still_leave_many_in_play():
    """One small group fits any exponent, but two long flights fit only the steep ones."""
    ones, tasks = np.ones(3), np.arange(3)
    ended = Timings(tasks[:1], np.array([1000.0]), np.array([0.1]), np.array([0.01]))
    flights = Flights(tasks[1:], *np.outer([20_000, 0, 30, 0, 0], ones[1:]))
    crew = Crew(0 * tasks, host_prior([""], {}), 0.09, 0 * ones)
    prior = Prior(1e-4, 1.0, 0.45, flights.sizes, ones[1:])
    pace = learn(ended, flights, crew, prior, 0.1, 300, np.random.default_rng(0))
    assert effective_share(pace.log_weights) > 0.5
    assert len(np.unique(pace.left[:, 0])) > 20
    learnt = quantiles(np.exp(pace.draws.at(flights.sizes)), weights_of(pace.log_weights))
    assert learnt[1, 0] > 15
    # What was expected of them does not move, so that a stall still shows.
    assert np.median(np.exp(pace.expected)) < 5
