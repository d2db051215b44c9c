"""Settings and changes in each engine's terms. `splitting` has those that cut a key up."""

from __future__ import annotations

from skewcast.estimator.wording import printable
from skewcast.instrument.records import StageRecord

_LOCAL_RUNNERS = ("local", "inline")
_RDD_COUNT_ARGUMENT = "numPartitions"


def runs_locally(info: StageRecord) -> bool:
    return info.details.get("runner") in _LOCAL_RUNNERS


def on_spark(info: StageRecord) -> bool:
    return info.in_spark or info.details.get("runner") == "spark"


def columns_of(info: StageRecord) -> str:
    """The key columns as Python arguments; a stand-in unless all are plain names."""
    names = info.details.get("key_columns", "").split(", ")
    plain = all(name.isidentifier() for name in names)
    return ", ".join(f'"{name}"' for name in names) if plain else "*keys"


def partition_count(info: StageRecord, count: int) -> str:
    """How to get this many reduce tasks, as a clause."""
    if info.engine == "sql":
        if info.placement == "range" or info.operator in ("join", "aggregate"):
            return (
                f"set `spark.sql.shuffle.partitions={count}` and "
                "`spark.sql.adaptive.coalescePartitions.enabled=false`"
            )
        place = "" if info.operator == "repartition" else " just before the grouping"
        return f"call `.repartition({count}, {columns_of(info)})`{place}"
    if info.details.get("runner") == "spark":
        return f"pass `--jobconf mapreduce.job.reduces={count}`"
    if info.engine == "rdd":
        call = f"`{printable(info.operator)}`" if info.operator else "the shuffle"
        site = info.details.get("defined_at")
        return f"pass `{_RDD_COUNT_ARGUMENT}={count}` to {call}" + (
            f" at {printable(site)}" if site else ""
        )
    setting = f"pass `-D mapreduce.job.reduces={count}`"
    return f"set `SKEWCAST_REHEARSE=1` and {setting}" if info.placement == "range" else setting


def ungather(info: StageRecord, count: int) -> str:
    """For a DataFrame's shuffle that has no key."""
    if info.operator == "repartition":
        return f"Use `.repartition({count})`, if nothing relies on how many files are written."
    if info.operator == "window":
        return "Give the window a `partitionBy`, if its rows fall into independent groups."
    return "Filter or aggregate the rows first, since Spark gathers them all in one task here."


def balance(info: StageRecord) -> str:
    """How to have skewcast place the keys, as a clause; empty where it cannot."""
    if info.placement == "hash" and info.engine == "rdd" and "runner" not in info.details:
        return "run it again under `watch(spark, balance=True)`"
    if info.engine != "mrjob" or on_spark(info) or info.placement in ("custom", "planned"):
        return ""
    rehearse = "SKEWCAST_REHEARSE=1 " if info.placement == "range" else ""
    return f"run it again with `{rehearse}SKEWCAST_BALANCE=1`"


def cheapen(info: StageRecord) -> str:
    code = "the function that gets the group" if on_spark(info) else "the reducer"
    return (
        f"Profile {code} on this key's values, and look for a slow call, a retry or an outsized "
        "value; moving or splitting records will not make it cheaper."
    )


def avoid_host(info: StageRecord) -> str:
    if on_spark(info):
        return (
            "Repair or replace the host. Until then, if tasks have no side effects, set "
            "`spark.speculation=true` so that others rerun its tasks."
        )
    return (
        "Repair the host, or list it in the file that `yarn.resourcemanager.nodes.exclude-path` "
        "names. Until then, if tasks have no side effects, pass "
        "`-D mapreduce.map.speculative=true -D mapreduce.reduce.speculative=true`."
    )


def inspect_task(info: StageRecord) -> str:
    if on_spark(info):
        return (
            "Run `py-spy dump` on its Python worker, and read the executor's log. If the host is "
            "at fault and tasks have no side effects, `spark.speculation=true` reruns such a task."
        )
    if runs_locally(info):
        return (
            "Run `py-spy dump` on the task's process, and check that it is not stopped or swapping."
        )
    return (
        "Read its log with `yarn logs -applicationId ID`. If the host is at fault, "
        "`mapred job -kill-task ATTEMPT` has Hadoop run it again."
    )


def slot_count(info: StageRecord, count: int) -> str:
    """How to get this many slots, as a clause."""
    if on_spark(info):
        return f"give Spark {count} cores in all (`local[{count}]`, or executors × their cores)"
    if runs_locally(info):
        return f"pass `-r local --num-cores {count}` on a machine that has them"
    return f"give the job {count} containers at once"
