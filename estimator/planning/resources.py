"""DREAMS_R (ROUTE, section 6.1): each reducer's resource share, and the largest's memory."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from skewcast.estimator.estimates import Floats, LoadEstimate, Unknown
from skewcast.estimator.planning.profile import Profile
from skewcast.estimator.planning.stage_work import StageWork

_MB = 2**20
_BARE_PYTHON = 32 * _MB
_SAME_SIZE = 1.05
_HEADROOM = 1.25
_STEP_MB = 256
_SPARE_MB = 128  # What a default container leaves for Python.
_HADOOP_JVM_MB = 1024  # Hadoop's default container, of which the heap is 80%.
_SPARK_OVERHEAD_MB = 384  # Spark's least, which its JVM needs for itself.


@dataclass(frozen=True)
class Memory:
    """The Python process of the hungriest reducer, in bytes."""

    low: int
    high: int  # Equal to `low` where it was measured.
    container_mb: int  # On Spark, the executor's overhead.
    setting: str | None  # None if the default is enough.


def shares(stage: StageWork) -> Floats | None:
    """By reduce task: by predicted time, or by load until there is a cost model."""
    loads = stage.outlook.loads
    if stage.reduces:
        amounts = stage.reduces.seconds
    elif isinstance(loads, LoadEstimate):
        amounts = loads.value
    else:
        return None
    return amounts / amounts.sum() if amounts.any() else None


def memory(stage: StageWork, earlier: StageWork | None) -> Memory | Unknown:
    """From the peaks of this run's reducers once all have ended, or else of the earlier run's."""
    measured = next((one for one in (stage, earlier) if one and one.measured), None)
    profile = stage.reduces and stage.reduces.profile
    if not (measured and measured.measured and profile):
        return Unknown("no run has finished these reducers yet")
    tasks = measured.outlook.stage.reduces.done
    peaks = np.array([tasks[t].record.peak_memory for t in range(len(measured.measured.tail))])
    if not peaks.any():
        return Unknown("its tasks did not report their memory")
    if measured.info.details.get("runner") == "inline":
        return Unknown("inline tasks share one process; run it with -r local")
    before, after = _largest_groups(measured.measured), _largest_groups(profile)
    growth = max(after.max() / before.max(), profile.records.max() / _most(measured.measured))
    low = high = float(peaks.max())
    if growth > _SAME_SIZE:
        # A reducer may stream its values or hold them all. What the tasks differ by is surely held.
        spread = before - before.mean()
        a_record = max(spread @ peaks / (spread @ spread), 0.0) if spread.any() else 0.0
        high += max(high - min(peaks.min(), _BARE_PYTHON), 0.0) * (growth - 1)
        low = min(low + a_record * max(after.max() - before.max(), 0.0), high)
    return _container(stage, round(low), round(high))


def _most(profile: Profile) -> float:
    return max(float(profile.records.max()), 1.0)


def _largest_groups(profile: Profile) -> Floats:
    sizes = np.ones(len(profile.tail))
    for key in profile.keys:
        sizes[key.task] = max(sizes[key.task], key.records)
    return sizes


def _container(stage: StageWork, low: int, high: int) -> Memory:
    jvm = _SPARK_OVERHEAD_MB if stage.info.in_spark else _HADOOP_JVM_MB
    if _HEADROOM * high <= _SPARE_MB * _MB:
        return Memory(low, high, jvm, None)
    size = _STEP_MB * math.ceil((jvm + _HEADROOM * high / _MB) / _STEP_MB)
    if stage.info.in_spark:
        return Memory(low, high, size, f"spark.executor.memoryOverhead={size}m")
    # Left alone, the heap would grow with the container and take Python's share.
    heap = f"mapreduce.reduce.java.opts=-Xmx{round(0.8 * jvm)}m"
    return Memory(low, high, size, f"mapreduce.reduce.memory.mb={size} {heap}")
