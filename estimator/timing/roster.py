"""Which tasks of one phase have ended, run and wait, and how the slots turn over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skewcast.estimator.estimates import Floats, Ints
from skewcast.estimator.timing.host_speeds import HostPrior, Slowness, host_prior
from skewcast.estimator.timing.schedule import makespans
from skewcast.estimator.timing.survival import outlast

_GAP_NOISE = 0.25
_STARTUP_TO_GAP = 1.2  # The engine's own work on a task comes on top of Python's start-up.


class Stint(NamedTuple):
    """A task's time in a slot, on the driver's clock."""

    task: int
    host: str
    started: float
    ended: float | None
    startup: float = 0.0


@dataclass(frozen=True)
class Roster:
    stints: list[Stint]  # Those that have ended come first.
    ended: int
    waiting: Ints  # In order of launch.
    slots: int
    gap: float  # From one task's end to the next one's start in its slot.
    idle: Floats  # How long each free slot that a waiting task will take has been free.
    hosts: Ints  # By stint.
    host_prior: HostPrior

    @property
    def running(self) -> list[Stint]:
        return self.stints[self.ended :]

    @property
    def one_host(self) -> bool:
        return not self.hosts.any()

    @property
    def first_wave(self) -> NDArray[np.bool_]:
        """By stint: whether it was the first in its slot."""
        return np.argsort(np.argsort([stint.started for stint in self.stints])) < self.slots

    def finish(
        self, running: Floats, waiting: Floats, host_speeds: Floats, random: np.random.Generator
    ) -> Floats:
        """Draws of the time until all end, from draws of each task's own seconds."""
        draws = len(running)
        if not len(self.waiting):
            return running.max(axis=1, initial=0.0)
        gaps = np.log(max(self.gap, 1e-3)) + _GAP_NOISE * random.standard_normal((draws, 1))
        launching, _ = outlast(gaps + np.zeros(len(self.idle)), _GAP_NOISE, self.idle, random)
        # A free slot is on the host of a task that ended lately, if any has.
        recent = self.hosts[: self.ended][::-1][: len(self.idle)]
        speeds = np.zeros((draws, running.shape[1] + len(self.idle)))
        placed = np.concatenate([self.hosts[self.ended :], recent])
        speeds[:, : len(placed)] = host_speeds[:, placed]
        gap = np.exp(gaps)
        free_at = np.hstack([running, launching - gap])
        return makespans(free_at, np.exp(speeds), waiting, gap[:, 0])


def roster_of(
    stints: Sequence[Stint],
    unheard: Ints,
    slots: int | None,
    opened: float,
    now: float,
    *,
    startup: float,
    silent: bool,
    slowness: Mapping[str, Slowness],
) -> Roster:
    """`opened` is when the first task could start. `silent` tasks do not say that they started."""
    ended = sorted((s for s in stints if s.ended is not None), key=lambda s: (s.ended, s.task))
    running = [stint for stint in stints if stint.ended is None]
    ends = np.array([stint.ended for stint in ended], dtype=np.float64)
    starts = np.sort([stint.started for stint in stints])
    slots = slots or _busy_slots(starts, ends, len(running)) or len(unheard)
    slots = max(slots, len(running), 1)
    if stints:
        startup = float(np.mean([stint.startup for stint in stints]))
    # The nth start waited for the (n - slots)th end.
    refills = min(len(starts) - slots, len(ends))
    gaps = starts[slots : slots + refills] - ends[:refills] if refills > 0 and not silent else []
    gap = max((np.sum(gaps) + _STARTUP_TO_GAP * startup) / (len(gaps) + 1), 0.0)

    free = min(slots - len(running), len(unheard))
    turns = len(stints) + np.arange(free)
    if silent:
        # Tasks launch in order, so one that is still unheard of may have had an early turn.
        turns = np.searchsorted(sorted(s.task for s in stints), unheard[:free]) + np.arange(free)
    freed_at = np.concatenate([np.full(min(slots, turns.max(initial=0) + 1), opened), ends])[turns]
    idle = np.maximum(now - np.maximum(freed_at, opened), 0.0)
    if silent:
        begun = int((idle > gap).sum())
        running += [Stint(int(t), "", now - i + gap, None) for t, i in zip(unheard, idle[:begun])]
        unheard, idle = unheard[begun:], idle[begun:]
    names = sorted({stint.host for stint in stints}) or [""]
    numbers: Mapping[str, int] = {name: number for number, name in enumerate(names)}
    # A task on an unknown host gets a host of its own, unless there is only one.
    unknown = len(names) if len(names) > 1 else 0
    hosts = np.array([numbers.get(stint.host, unknown) for stint in ended + running], np.int64)
    believed = host_prior([*names, ""][: hosts.max(initial=0) + 1], slowness)
    return Roster(ended + running, len(ended), unheard, slots, float(gap), idle, hosts, believed)


def _busy_slots(starts: Floats, ends: Floats, running: int) -> int:
    """How many tasks usually ran at once when one ended."""
    if not len(ends):
        return running
    busy = np.searchsorted(starts, ends, side="right") - np.arange(len(ends))
    return max(int(np.sort(busy)[len(busy) * 3 // 4]), running)
