"""How to split a key and keep the result, in each engine's terms.

A record holds only a key's shortened text, so code says `hot` and never spells a key out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from skewcast.estimator.findings.fixes import columns_of, partition_count
from skewcast.instrument.records import Key, StageRecord

_IF_MERGEABLE = "if its partial results can be merged, as sums and maxima can"
_OTHERWISE = "If they cannot be merged, only faster code for one group helps."
_HOT = " `hot` is the set of keys to split."
_IS_HOT = " `is_hot` is a condition that picks the keys to split."
_SMALLEST_SPLIT_BYTES = 1024


@dataclass(frozen=True)
class Split:
    keys: int
    parts: int
    tasks: int
    slots: int
    more_tasks: bool  # There are too few partitions for the parts to fill the slots.
    slope: float | None  # Of time by size, where it suggests that values meet in pairs.
    outsized_bytes: float  # Of the largest key's partition, if that is far above the median.
    merged: bool  # Its parts must be brought together again.

    @property
    def what(self) -> str:
        return "this key" if self.keys == 1 else "each of these keys"

    @property
    def blocks(self) -> int:
        """The fewest whose pairs, a block with itself included, make enough parts."""
        return max(math.ceil((math.sqrt(8 * self.parts + 1) - 1) / 2), 2)


def is_join(info: StageRecord) -> bool:
    return "join_type" in info.details or info.operator == "join"


def fix(info: StageRecord, split: Split) -> str:
    if info.operator == "window":
        return _window(info)
    if is_join(info):
        return _sql_join(info, split) if info.engine == "sql" else _rdd_join(info, split)
    if info.placement == "range" and info.in_spark:
        return _sort(info)
    if info.operator == "repartition" and info.engine == "sql":
        return (
            f"Leave the columns out, as in `df.repartition({split.tasks})`, if nothing later needs "
            "a key's rows in one partition."
        )
    text = _pairs(info, split) if split.slope else _salt(info, split)
    if split.more_tasks and info.engine != "sql" and info.placement != "range":
        text += f" The parts need a partition a slot: {partition_count(info, split.tasks)}."
    return text


def null_fix(info: StageRecord, key: Key, split: Split) -> str:
    """Only SQL's NULL matches nothing. None in an RDD, NaN and "" all match themselves."""
    join = info.details.get("join_type", "").lower()
    if not (info.engine == "sql" and "outer" in join and (key.text == "null" or not key.id)):
        return f"{fix(info, split)} Do not drop these records: they are part of the result."
    side, other = ("right", "left") if "right" in join else ("left", "right")
    how = "full" if "full" in join else side
    matched = f"{side}.where(k.isNotNull())"
    joined = f"{other}.join({matched}" if side == "right" else f"{matched}.join({other}"
    both = " Do the same for the right side's nulls." if how == "full" else ""
    return (
        "Take the null rows round the join, since under `=` they match nothing, and add them back: "
        f'`{joined}, on, "{how}").unionByName({side}.where(k.isNull()), '
        f"allowMissingColumns=True)`, where `k` is the {side} side's key column.{both}"
    )


def _salt(info: StageRecord, split: Split) -> str:
    parts = split.parts
    how = {
        "mrjob": (
            f"have the mapper yield `(key, n % {parts} if key in hot else 0), value`, where `n` "
            "counts its records, and merge each key's parts in one more step"
        ),
        "streaming": (
            f"have the mapper end the key with `#` and its count of lines modulo {parts}, and "
            "merge each key's parts in one more job"
        ),
        "rdd": (
            f"put `{_rdd_salt(parts)}` before the grouping, then take the salt off and merge each "
            "key's parts with `reduceByKey`"
        ),
        "sql": (
            f'group `df.withColumn("salt", {_sql_salt(parts)})'
            f'.repartition({split.tasks}, {columns_of(info)}, "salt")` by the salt too, '
            "then merge each key's parts in a second `groupBy`"
        ),
    }[info.engine]
    hot = _IS_HOT if info.engine == "sql" else "" if info.engine == "streaming" else _HOT
    if info.mergeable:
        return f"Salt {split.what} {parts} ways, since its partial results merge: {how}.{hot}"
    return f"Salt {split.what} {parts} ways, {_IF_MERGEABLE}: {how}.{hot} {_OTHERWISE}"


def _rdd_salt(parts: int) -> str:
    """Not random, since a task that is run again must send each record the same way."""
    return (
        f".mapPartitions(lambda rows: (((k, n % {parts} if k in hot else 0), v) "
        "for n, (k, v) in enumerate(rows)))"
    )


def _sql_salt(parts: int) -> str:
    return f"F.when(is_hot, F.pmod(F.xxhash64(*df.columns), F.lit({parts})))"


def _pairs(info: StageRecord, split: Split) -> str:
    blocks = split.blocks
    copies = f"(key, min(i, j), max(i, j)) for j in range({blocks})"
    how = {
        "mrjob": f"have the mapper yield `(i, value)` under each `{copies}`",
        "streaming": f"have the mapper write `i` and the value under each `{copies}`",
        "rdd": f"`flatMap` `(i, value)` to each `{copies}`",
        "sql": (
            f"add `F.explode(F.sequence(F.lit(0), F.lit({blocks - 1})))` as `j`, and repartition "
            'and group by the key, `F.least("i", "j")` and `F.greatest("i", "j")`'
        ),
    }[info.engine]
    return (
        f"Split {split.what} into pairs of {blocks} blocks, if its values meet in pairs (time "
        f"grows as size^{split.slope:.1f}): put its n-th value in block `i = n % {blocks}`, then "
        f"{how}. Pair values across a group's two blocks, or within its one, and merge the "
        "results. A plain salt would lose pairs. If they do not meet so, only faster code helps."
    )


def _rdd_join(info: StageRecord, split: Split) -> str:
    join, parts = info.details.get("join_type", "join"), split.parts
    if join == "fullOuterJoin":
        return (
            f"Join {split.what} apart from the others, and `union` the results. If both sides "
            f"hold it, that is an inner join: spread one side's rows over {parts} salts, and copy "
            "the other's to every salt."
        )
    side = {"leftOuterJoin": "left", "rightOuterJoin": "right"}.get(join, "larger")
    return (
        f"Salt {split.what} {parts} ways: give the {side} side `{_rdd_salt(parts)}` and the other "
        f"`.flatMap(lambda kv: [((kv[0], n), kv[1]) for n in range({parts} if kv[0] in hot else "
        f"1)])`, join them, and take the salt off.{_HOT}"
    )


def _sql_join(info: StageRecord, split: Split) -> str:
    join, parts = info.details.get("join_type", "").lower(), split.parts
    if "full" in join:
        return (
            f"Spark cannot split a full outer join, so join {split.what} apart from the others, "
            "with its smaller side in `F.broadcast`, and `unionByName` the results."
        )
    kept = "right" if "right" in join else "left" if "left" in join else "larger"
    other = {"left": "right", "right": "left", "larger": "smaller"}[kept]
    broadcast = f"Or, if the {other} side fits in memory, wrap it in `F.broadcast`."
    # Spark splits a partition only for its bytes, and only between maps.
    if not split.outsized_bytes or (info.maps or 0) < split.slots:
        keys = f'{columns_of(info)}, "salt"'
        return (
            f'Salt {split.what} {parts} ways: give the {kept} side `.withColumn("salt", '
            f'{_sql_salt(parts)}.otherwise(0))` and the other `.withColumn("salt", '
            f"F.explode(F.sequence(F.lit(0), F.when(is_hot, {parts - 1}).otherwise(0))))`, call "
            f"`.repartition({split.tasks}, {keys})` on both, join on the salt too, and drop it. "
            f"`df` is the {kept} side.{_IS_HOT} {broadcast}"
        )
    size = max(round(split.outsized_bytes / parts), _SMALLEST_SPLIT_BYTES)
    settings = (
        "enabled=true",
        "skewJoin.enabled=true",
        "forceOptimizeSkewedJoin=true",
        f"skewJoin.skewedPartitionThresholdInBytes={size}",
        "skewJoin.skewedPartitionFactor=2",
        f"advisoryPartitionSizeInBytes={size}",
    )
    listing = ", ".join(f"`spark.sql.adaptive.{setting}`" for setting in settings)
    return f"Have Spark split it up to {parts} ways: set {listing}. {broadcast}"


def _window(info: StageRecord) -> str:
    return (
        f"Replace the window by a `groupBy({columns_of(info)})` that is joined back, if it only "
        "aggregates over whole keys: that starts on the map side. A window that ranks or lags "
        "needs all of a key's rows in one task, so there only fewer or narrower rows help."
    )


def _sort(info: StageRecord) -> str:
    how = "add a column to `orderBy`" if info.engine == "sql" else "sort by `(key, tiebreak)`"
    return f"Break the ties, so that a range can end inside the key: {how}. The order still holds."
