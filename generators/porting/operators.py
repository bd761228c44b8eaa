"""The operations of the model, and each engine's operator for them.

The columns for Spark, Beam and LINQ follow the table of de Souza Neto et al., "An Abstract View of
Big Data Processing Programs". Rows from `count` on are outside that table. Flink's operators are
those of a DataStream in batch mode, where a window is one that holds all records.
"""

from flowlaw.generators.trace.edits import Unit
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam import combiners, values
from flowlaw.spec.ir import plan

TARGETS = {"spark": "Spark", "beam": "Beam", "dask": "Dask", "flink": "Flink", "linq": "LINQ"}

_TABLE = """
map            map             Map              map             map               Select
flatMap        flatMap         FlatMap          map.flatten     flat_map          SelectMany
filter         filter          Filter           filter          filter            Where
groupBy        groupBy         GroupBy          groupby         window.apply      GroupBy
groupByKey     groupByKey      GroupByKey       groupby         window.apply      GroupBy
union          union           Flatten          concat          union             Union
intersection   intersection    -                -               -                 Intersect
subtract       subtract        -                -               -                 Except
distinct       distinct        Distinct         distinct        -                 Distinct
reduce         reduce          CombineGlobally  fold            key_by.reduce     Aggregate
fold           aggregate       CombineGlobally  fold            window.aggregate  Aggregate
sum            sum             CombineGlobally  sum             key_by.reduce     Aggregate
reduceByKey    reduceByKey     CombinePerKey    foldby          key_by.reduce     Aggregate
foldByKey      aggregateByKey  CombinePerKey    foldby          window.aggregate  Aggregate
combineByKey   combineByKey    CombinePerKey    -               window.aggregate  Aggregate
join           join            CoGroupByKey     join            -                 Join
leftOuterJoin  leftOuterJoin   CoGroupByKey     -               -                 Join
rightOuterJoin rightOuterJoin  CoGroupByKey     -               -                 Join
fullOuterJoin  fullOuterJoin   CoGroupByKey     -               -                 Join
sort           sortBy          -                -               -                 OrderBy
count          count           Count.Globally   count           -                 Count
cogroup        cogroup         CoGroupByKey     -               -                 -
subtractByKey  subtractByKey   -                -               -                 -
product        cartesian       -                product         -                 SelectMany
top            top             Top.Of           topk            -                 OrderBy.Take
take           take            -                take            -                 Take
mapPartitions  mapPartitions   -                map_partitions  -                 -
repartition    repartition     Reshuffle        repartition     rebalance         -
"""
_OPERATORS = {
    (operation, target): operator
    for operation, *row in map(str.split, _TABLE.strip().splitlines())
    for target, operator in zip(TARGETS, row, strict=True)
    if operator != "-"
}
# Whether each join keeps the unmatched records of its left side, and of its right.
JOINS = {
    "join": (False, False),
    "leftOuterJoin": (True, False),
    "rightOuterJoin": (False, True),
    "fullOuterJoin": (True, True),
}
BY_KEY = ("reduceByKey", "foldByKey", "combineByKey")
GROUPINGS = ("groupBy", "groupByKey", "cogroup")
# A step of several nodes is named after the first of these that it holds.
_BY_NODE: dict[type, str] = {
    plan.Fold: "fold",
    plan.Reduce: "reduce",
    plan.Top: "top",
    plan.Take: "take",
    plan.CountPartitions: "getNumPartitions",
    plan.SemiJoin: "subtract",
    plan.Join: "join",
    plan.CoGroup: "cogroup",
    plan.Combine: "combineByKey",
    plan.GroupByKey: "groupByKey",
    plan.Sort: "sort",
    plan.Distinct: "distinct",
    plan.Product: "product",
    plan.Zip: "zip",
    plan.Enumerate: "zipWithIndex",
    plan.MapPartitions: "mapPartitions",
    plan.Union: "union",
    plan.Repartition: "repartition",
    plan.FlatMap: "flatMap",
    plan.Filter: "filter",
    plan.Map: "map",
    plan.Count: "count",
}


def operator_for(operation: str, target: str) -> str | None:
    return _OPERATORS.get((operation, target))


def is_descending(unit: Unit) -> bool:
    return any(
        (isinstance(node, plan.Top) and node.largest)
        or (isinstance(node, plan.Sort) and not node.ascending)
        for node in unit.nodes
    )


def join_name(join: plan.Join) -> str:
    return next(name for name, keeps in JOINS.items() if keeps == (join.keep_left, join.keep_right))


def operation_of(unit: Unit) -> str | None:
    """Return what a step does, or None if it only reads, keeps or delivers records."""
    found = (node for cls in _BY_NODE for node in unit.nodes if isinstance(node, cls))
    method = unit.step.method
    functions = [f for node in unit.nodes if isinstance(node, plan.Plan) for f in node.functions]
    if any(f is combiners.without_key for f in functions):
        return "fold"
    if any(isinstance(f, combiners.Precombine) for f in functions):
        return "combineByKey"
    if any(isinstance(f, values.Separated) for f in functions):
        return "cogroup"
    match node := next(found, None):
        case None:
            return None
        case plan.Fold() | plan.Reduce() if method == "sum":
            return "sum"
        case plan.SemiJoin(matched=True):
            return "intersection"
        case plan.SemiJoin() if method == "subtractByKey":
            return method
        case plan.CoGroup() if method in JOINS and method != "join":
            return method
        case plan.Join():
            return join_name(node)
        case plan.Combine(create=adapters.identity | combiners.Alone()):
            return "reduceByKey"
        case plan.Combine(create=adapters.FromZero()):
            return "foldByKey"
        case plan.GroupByKey() if any(isinstance(f, adapters.KeyBy) for f in functions):
            return "groupBy"
    return _BY_NODE[type(node)]
