"""Runs a plan on partitioned columns. A step that does not lift runs row by row, and is noted."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, assert_never

import numpy as np

from flowlaw.semantics.outcomes.comparison import Rows, normalise, outcome_of
from flowlaw.semantics.placement import shipping
from flowlaw.semantics.reference.backend import FileReader
from flowlaw.semantics.reference.steps import stream
from flowlaw.semantics.vector import columns, functions, keys, operators, sorts
from flowlaw.semantics.vector.columns import Column, Fields, Numbers, from_python
from flowlaw.semantics.vector.folds import fold_groups, summed_by_key
from flowlaw.semantics.vector.keys import Groups
from flowlaw.semantics.vector.operators import Pairs
from flowlaw.semantics.vector.threads import each, pooled
from flowlaw.spec.errors import Refused, Unsupported
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.dask.graph import Item
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.spark.modules import task_error
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.dialect import SPARK, Dialect
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.jobs.job import Job

T = TypeVar("T")
_ON_COLUMNS: dict[type, Callable[[Any, Column], Column]] = {
    plan.Map: functions.mapped,
    plan.Filter: functions.filtered,
    plan.FlatMap: functions.flat_mapped,
}
_ON_ROWS: dict[type, Callable[[Any, Iterable[Any]], Iterator[Any]]] = {
    plan.Map: lambda f, rows: (f(row) for row in rows),
    plan.Filter: lambda f, rows: (row for row in rows if f(row)),
    plan.FlatMap: lambda f, rows: (item for row in rows for item in f(row)),
}


def _rows(parts: Iterable[Any]) -> int:
    return sum(len(part) if isinstance(part, Column) else _rows(part) for part in parts)


class _AsColumn(plan.Collect):
    """Collects without making Python records. As an action, it passes through a job's edits."""


class Vectorized(FileReader):
    def __init__(self, sources: Sequence[Sequence[Column]], dialect: Dialect = SPARK) -> None:
        self.sources, self._wraps_errors = sources, dialect.wraps_task_errors
        self._copies_collect = dialect.collects_by_copying
        self._fallbacks: dict[plan.Step, str] = {}
        self._kept: dict[Plan, list[Column]] = {}
        self._collected: dict[int, tuple[list[Any], list[Any], bool]] = {}

    @property
    def fallbacks(self) -> list[str]:
        """The steps that ran row by row, and why."""
        return [
            f"{s.where}: {s.method} ran row by row: {why}" for s, why in self._fallbacks.items()
        ]

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        return shipping.snapshot(value)

    def partition_count(self, plan: Plan) -> int:
        return _partition_counts(plan, self.sources)[plan]

    # Actions

    def perform(self, action: plan.Action) -> Any:
        if isinstance(action, plan.Save):
            raise Refused("the numpy engine does not save files; return the dataset")
        if isinstance(action, plan.CountPartitions):
            return self.partition_count(action.source)
        if isinstance(action, _AsColumn):
            return columns.concatenate(self.in_tasks(lambda: self.evaluate(action.source)))
        if (
            isinstance(action, plan.Probe)
            and (action.partitions or self.partition_count(action.source)) == 1
        ):
            return None
        partial = self.in_tasks(lambda: self._partial_results(action))
        if isinstance(action, plan.Fold):
            start = [action.zero] if action.depth is None or not partial else []
            return functools.reduce(action.merge, start + partial)
        if isinstance(action, plan.Reduce):
            if not partial:
                raise ValueError("Can not reduce() empty RDD")
            return functools.reduce(action.function, partial)
        if isinstance(action, plan.Collect):
            is_sorted = action.source.order.sort is not None
            self._collected[id(partial)] = partial, list(partial), is_sorted
        return partial

    def in_tasks(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except Exception as error:
            if not self._wraps_errors or isinstance(error, MemoryError):
                raise
            raise task_error(self)(f"a task raised {type(error).__name__}: {error}") from error

    def _partial_results(self, action: plan.Action) -> Any:
        if isinstance(action, plan.Take):
            return list(itertools.islice(self._lazily(action.source), max(action.count, 0)))
        parts = self.evaluate(action.source)
        match action:
            case plan.Count() | plan.Probe():
                return _rows(parts)
            case plan.Top(_, count, key, largest):
                whole = columns.concatenate(parts)
                by = whole if key is None else self._apply(plan.Map, key, action.step, whole)
                order = keys.stable_order(*sorts.ranks(by, largest))
                return whole.take(order[: max(count, 0)]).to_python()
            case plan.Reduce(_, f):
                fold = functools.partial(self._fold_all, action.step, adapters.identity, f)
                return [x for found in each(fold, parts, _rows(parts)) for x in found]
            case plan.Fold(_, zero, add):
                fold = functools.partial(
                    self._fold_all, action.step, adapters.FromZero(add, zero), add
                )
                return [
                    x[0] if x else shipping.copy_record(zero)
                    for x in each(fold, parts, _rows(parts))
                ]
        return [record for part in parts for record in part.to_python()]

    def _lazily(self, node: Plan) -> Iterator[Any]:
        """Yield records, running the last steps on no more of them than are asked for."""
        chain = []
        while isinstance(node, plan.Elementwise):
            chain.append(node)
            node = node.source
        chain.reverse()
        fresh = shipping.per_task(tuple(step.function for step in chain))
        for part in self.evaluate(node):
            rows = (
                x for i in range(0, len(part), 64) for x in part.take(slice(i, i + 64)).to_python()
            )
            yield from stream(chain, fresh(), rows) if chain else rows

    def as_rows(self, value: Any) -> Rows | None:
        value = value._collect() if isinstance(value, Dataset) else value
        is_any = self._copies_collect and type(value) is list  # as in the reference
        for key in reversed(self._collected) if is_any else [id(value)]:
            _, records, is_sorted = self._collected.get(key, (None, None, False))
            if records is not None and list(map(id, value)) == list(map(id, records)):
                return Rows(records, (1,) * len(records) if is_sorted else None)
        return None

    def as_arrays(self, value: Any) -> Any:
        """Return a dataset as arrays, or None for any other value."""
        if not isinstance(value, Dataset) or isinstance(value, Item):
            return None
        action = _AsColumn(value._plan(), step=value._step)
        return columns.to_arrays(value._session.backend.perform(action))

    # Plans

    def evaluate(self, root: Plan) -> list[Column]:
        """Return the partitions of `root`. Each dataset is dropped after its last use."""
        needed, stack = {root}, [root]
        while stack:
            parents = () if (node := stack.pop()) in self._kept else _read_by(node)
            stack += [parent for parent in parents if parent not in needed]
            needed.update(parents)
        nodes = [node for node in plan.ancestors(root) if node in needed]
        last_use = {parent: node for node in nodes for parent in _read_by(node)}
        counts = _partition_counts(root, self.sources)
        found: dict[Plan, list[Column]] = {}
        for node in nodes:
            if node in self._kept:
                found[node] = self._kept[node]
                continue
            inputs = [found[parent] for parent in _read_by(node)]
            for parent in (p for p in set(_read_by(node)) if last_use[p] is node):
                del found[parent]
            try:
                found[node] = self._partitions(node, counts[node], *inputs)
            except Exception as error:
                vars(error).setdefault("flowlaw_step", node.step)
                raise
            del inputs
            if isinstance(node, plan.Cache):
                self._kept[node] = found[node]
        return found[root]

    def _partitions(self, node: plan.Node, count: int, *inputs: list[Column]) -> list[Column]:
        size, parts = _rows(inputs), inputs[0] if inputs else []
        match node:
            case plan.Source(index):
                return list(self.sources[index])
            case plan.Records(records):
                return columns.split(from_python(records), count)
            case plan.Map(_, f) | plan.Filter(_, f) | plan.FlatMap(_, f):
                return each(functools.partial(self._apply, type(node), f, node.step), parts, size)
            case plan.MapPartitions():
                self._fallbacks.setdefault(node.step, "a function of a partition is not compiled")
                fresh = shipping.per_task(node.fused.function)
                return [
                    from_python(list(fresh()(i, iter(p.to_python())))) for i, p in enumerate(parts)
                ]
            case plan.Cache() | plan.Union():
                return [part for side in inputs for part in side]
            case plan.Product():
                return list(itertools.starmap(operators.product, itertools.product(*inputs)))
            case plan.Zip():
                if len({tuple(map(len, side)) for side in inputs}) > 1:
                    raise ValueError("Can only zip RDDs with the same partition sizes")
                return list(map(Fields.of, *inputs))
            case plan.Enumerate():
                starts = itertools.accumulate(map(len, parts), initial=0)
                return [
                    Fields.of(p, Numbers(np.arange(len(p)) + n))
                    for p, n in zip(parts, starts, strict=False)
                ]
            case plan.Repartition(_, "chance" | "neighbours"):
                return columns.split(columns.concatenate(parts), count)
            case plan.Sort(_, key, ascending):
                whole = columns.concatenate(parts)
                by = self._apply(plan.Map, key, node.step, whole)
                return sorts.sort(whole, by, not ascending, count)
        before, after = self._around_shuffle(node)
        sides = [each(before, side, size) for side in inputs]
        if count == 1 and len(parts) == 1 and isinstance(node, plan.Combine | plan.Distinct):
            return [Fields.of(*sides[0][0]) if isinstance(node, plan.Combine) else sides[0][0][0]]
        return each(
            lambda met: after(*met), operators.exchange(sides, count) if count else [], _rows(sides)
        )

    def _around_shuffle(
        self, node: plan.Keyed
    ) -> tuple[Callable[[Column], Pairs], Callable[..., Column]]:
        """Return what a keyed node does to each partition before its shuffle, and after it."""
        pairs = functools.partial(_as_pairs, strict=not isinstance(node, plan.Binary))
        match node:
            case plan.Distinct():
                return (
                    lambda part: (kept := operators.distinct(part), columns.Nothing(len(kept))),
                    lambda met: operators.distinct(met[0]),
                )
            case plan.Combine(_, create, add, merge):
                return (
                    lambda part: self._combine(node.step, create, add, *pairs(part)),
                    lambda met: Fields.of(
                        *self._combine(node.step, adapters.identity, merge, *met)
                    ),
                )
            case plan.Join(_, _, keep_left, keep_right):
                return pairs, lambda left, right: operators.join(left, right, keep_left, keep_right)
            case plan.SemiJoin(_, _, matched):
                return pairs, lambda left, right: operators.semijoin(left, right, matched)
            case plan.Repartition():
                return pairs, lambda met: Fields.of(*met)
            case plan.GroupByKey() | plan.CoGroup():
                return pairs, operators.group
            case _:
                assert_never(node)

    # Functions

    def _note(self, step: plan.Step, obstacle: Unsupported) -> None:
        if not isinstance(obstacle, functions.RowRaises):
            self._fallbacks.setdefault(step, obstacle.message)

    def _apply(self, kind: type, f: Any, step: plan.Step, part: Column) -> Column:
        if not len(part):
            return from_python([])
        try:
            return _ON_COLUMNS[kind](f, part)
        except Unsupported as obstacle:
            self._note(step, obstacle)
        return from_python(list(_ON_ROWS[kind](shipping.per_task(f)(), part.to_python())))

    def _fold(
        self, step: plan.Step, create: Any, add: Any, values: Column, groups: Groups
    ) -> Column:
        if not len(values):
            return values
        try:
            return fold_groups(values, groups, create, add)
        except Unsupported as obstacle:
            self._note(step, obstacle)
        create, add = shipping.per_task((create, add))()
        states: dict[int, Any] = {}
        for group, value in zip(groups.ids.tolist(), values.to_python(), strict=True):
            states[group] = add(states[group], value) if group in states else create(value)
        return from_python([states[group] for group in range(groups.count)])

    def _combine(
        self, step: plan.Step, create: Any, add: Any, key: Column, values: Column
    ) -> Pairs:
        if (sums := summed_by_key(key, values, create, add)) is not None:
            return sums
        groups = Groups.of(key)
        return key.take(groups.first), self._fold(step, create, add, values, groups)

    def _fold_all(self, step: plan.Step, create: Any, add: Any, part: Column) -> list[Any]:
        one_group = Groups(np.zeros(len(part), np.int64), np.zeros(1, np.int64))
        return self._fold(step, create, add, part, one_group).to_python()


def _as_pairs(part: Column, strict: bool) -> Pairs:
    if isinstance(part, Fields) and isinstance(part.example, tuple):
        if len(part.fields) == 2 or (len(part.fields) > 2 and not strict):
            return part.fields[0], part.fields[1]
    pairs = [adapters.strict_pair(x) if strict else (x[0], x[1]) for x in part.to_python()]
    return from_python([key for key, _ in pairs]), from_python([value for _, value in pairs])


def _partition_counts(root: Plan, sources: Sequence[Sequence[Column]]) -> dict[Plan, int]:
    """A shuffle keeps the larger side's count: adding them up would double it in each round."""
    counts: dict[Plan, int] = {}
    for node in plan.ancestors(root):
        before = [counts[parent] for parent in node.parents]
        asked = getattr(getattr(node, "shuffle", node), "partitions", None)
        if isinstance(node, plan.Source):
            counts[node] = len(sources[node.index])
        elif isinstance(node, plan.Union | plan.Product):
            counts[node] = sum(before) if isinstance(node, plan.Union) else before[0] * before[1]
        elif isinstance(node, plan.Repartition) and node.by == "neighbours":
            counts[node] = min(asked or 1, *before)
        else:
            counts[node] = max(before or [1, *map(len, sources)]) if asked is None else asked
    return counts


def partitioned(data: Any, parts: int | Sequence[Sequence[Any]]) -> list[Column]:
    """Return `data` in `parts` pieces, or else the pieces that `parts` holds."""
    if not isinstance(parts, int):
        return list(map(from_python, parts))
    fields = data if isinstance(data, tuple) and data else [data]
    are_arrays = all(isinstance(field, np.ndarray) for field in fields)
    with pooled():
        whole = columns.from_arrays(data) if are_arrays else from_python(list(data))
    return columns.split(whole, parts)


def execute(job: Job, plain: dict[int, Any], backend: Vectorized, as_columns: bool = False) -> Any:
    """Return the outcome of `job`, or `Raised`. With `as_columns`, a dataset comes as arrays."""
    session = Session(backend)

    def finished(value: Any) -> Any:
        if as_columns and type(value) is tuple:
            return tuple(map(finished, value))
        if as_columns and type(value) is dict:
            return {key: finished(item) for key, item in value.items()}
        arrays = backend.as_arrays(value) if as_columns else None
        return normalise(value, backend.as_rows) if arrays is None else arrays

    def run() -> Any:
        with job.running(session), pooled():
            result = finished(job.function(*job.arguments(session, len(backend.sources), plain)))
            written = {name: finished(frame) for name, frame in job.written(session).items()}
            return result if not written else written if result is None else (result, written)

    return outcome_of(run)


def _read_by(node: Plan) -> tuple[Plan, ...]:
    return (node.fused if isinstance(node, plan.MapPartitions) else node).parents
