"""What is taken off the first wave of Spark's maps."""

import numpy as np
import pytest

from skewcast.estimator.timing.cold_start import cold_start
from skewcast.estimator.timing.roster import Stint, roster_of
from skewcast.estimator.timing.whole_tasks import Started


def on_two_slots(*seconds, waiting=4):
    """Tasks that have ended, in their order of launch. Gives the seconds taken off each."""
    free, stints = [0.0, 0.001], []
    for task, took in enumerate(seconds):
        start = min(free)
        free[free.index(start)] += took
        stints.append(Stint(task, "host", start, start + took))
    unheard = len(seconds) + np.arange(waiting)
    roster = roster_of(stints, unheard, 2, 0.0, max(free), startup=0.0, silent=False, slowness={})
    tasks = np.array([stint.task for stint in roster.stints])
    ones = np.ones(len(tasks))
    took = np.array(seconds)[tasks]
    started = Started(tasks, roster.hosts, roster.host_prior, ones, ones, took, ones > 0)
    found = cold_start(roster, started)
    return found.seconds[np.argsort(tasks)].tolist(), found.doubt


def test_the_guess_matters_for_short_tasks_and_hardly_for_long_ones():
    (short, short_doubt), (long, long_doubt) = on_two_slots(3.0, 3.0), on_two_slots(600.0, 600.0)
    assert (short, long) == ([1.5, 1.5], [2.0, 2.0])
    assert short_doubt > 0.5
    assert long_doubt < 0.01


@pytest.mark.parametrize(
    ("seconds", "taken_off"),
    [
        ((5.0, 5.0, 1.0), [4.0, 4.0, 0.0]),
        ((1.0, 1.0, 3.0), [0.0, 0.0, 0.0]),
        ((100.0, 100.0, 10.0), [6.0, 6.0, 0.0]),
        ((1.0, 9.0, 1.0), [0.9, 4.0, 0.0]),
    ],
    ids=["cold", "warm", "too long to be start-up", "a nearly empty task"],
)
def test_a_later_task_replaces_the_guess(seconds, taken_off):
    assert on_two_slots(*seconds) == (pytest.approx(taken_off), 0.0)


def test_a_stage_of_one_wave_is_left_alone():
    assert on_two_slots(3.0, 3.0, waiting=0) == ([0.0, 0.0], 0.0)
