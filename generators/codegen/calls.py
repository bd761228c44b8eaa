"""One step as PySpark calls: by its own method if it came from Spark, and else node by node."""

import functools
from collections.abc import Callable
from typing import Any

from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.idioms import Idiom
from flowlaw.generators.codegen.values import Names, Unprintable, is_same
from flowlaw.generators.porting.operators import join_name
from flowlaw.generators.trace.edits import EditedStep, Node, Unit, parents_of
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import SPARK, Dialect
from flowlaw.spec.python.calls import call_text

_ADAPTED: dict[tuple[type, type], str] = {
    (plan.Map, adapters.OnValue): "mapValues",
    (plan.Map, adapters.KeyBy): "keyBy",
    (plan.FlatMap, adapters.FlatOnValue): "flatMapValues",
    (plan.MapPartitions, adapters.WithoutIndex): "mapPartitions",
}
_METHODS: dict[type, str] = {
    plan.Map: "map",
    plan.Filter: "filter",
    plan.FlatMap: "flatMap",
    plan.MapPartitions: "mapPartitionsWithIndex",
    plan.Union: "union",
    plan.Product: "cartesian",
    plan.Zip: "zip",
    plan.CoGroup: "cogroup",
    plan.GroupByKey: "groupByKey",
    plan.Distinct: "distinct",
    plan.Cache: "cache",
    plan.Enumerate: "zipWithIndex",
    plan.Collect: "collect",
    plan.Count: "count",
    plan.CountPartitions: "getNumPartitions",
}


class Calls:
    """With an `idiom`, each call is then spelled for that engine."""

    def __init__(
        self, names: Names, dialect: Dialect, plain: dict[str, Any], idiom: Idiom | None = None
    ) -> None:
        self.names, self.dialect, self.plain, self.idiom = names, dialect, plain, idiom

    def _then(self, chain: Chain, *calls: str) -> Chain:
        return functools.reduce(self.idiom.then if self.idiom else Chain.then, calls, chain)

    def argument(self, value: Any) -> str:
        given = (name for name, held in self.plain.items() if is_same(held, value))
        return next(given, None) or self.names.text(value)

    def _call(self, method: str, /, *arguments: Any, **keywords: Any) -> str:
        named = ((name, self.argument(value)) for name, value in keywords.items())
        return call_text(method, map(self.argument, arguments), named)

    def of_step(self, unit: Unit, operand: Callable[[plan.Plan], Chain]) -> Chain:
        step = unit.step
        if step.method == "randomSplit":
            raise Unprintable("it makes several datasets at once")
        is_sparks = self.dialect is SPARK and not isinstance(step, EditedStep)
        is_public = hasattr(RDD, step.method) and not step.method.startswith("_")
        if is_sparks and is_public and unit.operands and not isinstance(unit.last, plan.Cache):
            if step.method != "groupWith" or len(unit.operands) == 2:
                return self._as_written(step, [operand(x) for x in unit.operands])
        if (
            self.dialect.intersects_bags
            and step.method == "subtract"
            and not isinstance(step, EditedStep)
        ):
            left, right = map(operand, unit.operands)
            return self._then(left, f"subtract({right})")

        def chain(node: Node) -> Chain:
            if isinstance(node, plan.Plan) and node.step is not step:
                return operand(node)
            if isinstance(node, plan.Records):
                return self._records(node)
            first, *others = map(chain, parents_of(node))
            return self._then(first, *self._of_node(node, *others))

        return chain(unit.last)

    def _as_written(self, step: plan.Step, operands: list[Chain]) -> Chain:
        others = iter(operands[1:])

        def text(value: Any) -> str:
            return str(next(others)) if isinstance(value, Dataset) else self.argument(value)

        named = ((name, text(value)) for name, value in step.keywords.items())
        return self._then(operands[0], call_text(step.method, map(text, step.arguments), named))

    def _records(self, node: plan.Records) -> Chain:
        context = Chain(f"{self.names.imported('pyspark', 'SparkContext')}.getOrCreate()")
        if node.step.method == "textFile":
            return self._then(context, self._call("textFile", str(node.step.arguments[0])))
        count = [node.partitions] if node.partitions else []
        return self._then(context, self._call("parallelize", list(node.records), *count))

    def _of_node(self, node: Node, other: Chain | None = None) -> list[str]:
        call = self._call
        match node:
            case plan.Map(_, adapters.identity):
                return []
            case plan.Map(_, adapters.key_of):
                return ["keys()"]
            case plan.Map(_, adapters.value_of):
                return ["values()"]
            case plan.Elementwise(_, f) | plan.MapPartitions(_, f):
                method = _ADAPTED.get((type(node), type(f)))
                return [call(method, f.function) if method else call(_METHODS[type(node)], f)]  # type: ignore[attr-defined]
            case plan.Join():
                return [f"{join_name(node)}({other})"]
            case plan.SemiJoin(matched=False):
                return [f"subtractByKey({other})"]
            case plan.SemiJoin() if other:
                keys = self._then(other, "mapValues(lambda _: None)", "distinct()")
                return [f"join({keys})", "mapValues(lambda both: both[0])"]
            case plan.Combine():
                return [self._combine(node)]
            case plan.Sort(_, key, ascending):
                order = {} if ascending is True else {"ascending": ascending}
                by_key = key is adapters.key_of
                return [call("sortByKey", **order) if by_key else call("sortBy", key, **order)]
            case plan.Repartition(_, by, shuffle):
                ways = {"key": "partitionBy", "chance": "repartition", "neighbours": "coalesce"}
                place = [shuffle.place] if shuffle.place else []
                return [call(ways[by], shuffle.partitions, *place)] if shuffle.partitions else []
            case plan.Action():
                return [self._of_action(node)]
        return [f"{_METHODS[type(node)]}({other or ''})"]

    def _combine(self, node: plan.Combine) -> str:
        create, add, merge = node.create, node.add, node.merge
        if create is adapters.identity and self.argument(add) == self.argument(merge):
            return self._call("reduceByKey", merge)
        if type(create) is adapters.FromZero:
            if self.argument(create.function) == self.argument(add):
                return self._call("aggregateByKey", create.zero, add, merge)
        return self._call("combineByKey", create, add, merge)

    def _of_action(self, action: plan.Action) -> str:
        call = self._call
        match action:
            case plan.Take(_, count):
                return call("take", count)
            case plan.Top(_, count, key, largest):
                return call("top" if largest else "takeOrdered", count, *[key] * (key is not None))
            case plan.Reduce(_, f):
                return call("reduce", f)
            case plan.Fold(_, zero, add, merge, depth):
                return call("treeAggregate" if depth else "aggregate", zero, add, merge)
            case plan.Save(_, path, codec):
                return call("saveAsTextFile", path, *[codec] * (codec is not None))
        return f"{_METHODS[type(action)]}()"
