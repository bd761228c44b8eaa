"""The partitions in which `DataFrame.rdd` hands over its rows."""

from collections import defaultdict
from typing import Any

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.frontends.columns import conversions
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import IN_CHECK


def _count(relation: n.Relation) -> int | None:
    """Return the number of partitions, where the program has set it."""
    while isinstance(relation, n.Project | n.Filter | n.Generate) or (
        isinstance(relation, n.Sort) and not relation.is_whole
    ):
        relation = relation.source
    if isinstance(relation, n.Union):
        counts = [_count(side) or 0 for side in relation.inputs]
        return sum(counts) if all(counts) else None
    if not isinstance(relation, n.Repartition) or relation.count is None:
        return None
    before = None if relation.shuffles else _count(relation.source)
    return min(relation.count, before or relation.count)


def rdd_of(df: Any) -> Any:
    """A check leaves any number but 1 to the layout. Rows of one key stay together."""
    spark, count = df._spark, _count(df._frame.relation)
    count = None if IN_CHECK.get() and count != 1 else count
    if not df._keys:
        return spark.sparkContext.parallelize(df.collect(), count)
    groups = defaultdict(list)
    for *row, code in spark._rows(df.select("*", Column(s.Apply("hash", df._keys)))._frame):
        groups[code % count if count else code].append(conversions.to_python(row, df._frame.schema))
    parts = [groups[i] for i in range(count)] if count else list(groups.values())
    return spark.sparkContext.parallelize(parts, count).flatMap(list)
