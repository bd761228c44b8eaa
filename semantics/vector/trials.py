"""Runs one plan on many small datasets at once. Every row carries the number of its trial.

The reference is followed closely, but not exactly: a shuffle delivers to one partition, and empty
partitions are not seen. So a result here is only ever a hint of where to look.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowlaw.semantics.placement import shipping
from flowlaw.semantics.vector import columns, keys, operators, sorts
from flowlaw.semantics.vector.columns import (
    Array,
    Column,
    Fields,
    Mixed,
    Nested,
    Nothing,
    Numbers,
    Text,
)
from flowlaw.semantics.vector.folds import fold_groups
from flowlaw.semantics.vector.functions import Call, RowRaises
from flowlaw.semantics.vector.keys import Groups
from flowlaw.spec.errors import Refused, Unsupported
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.lifter import loops
from flowlaw.spec.lifter.operators import truth
from flowlaw.spec.symbolic.values import Choice, Collection

MOST_ROWS = 1_000_000
ROWS_PER_LIFT = 5_000  # lifting a function costs about as much as running it on so many rows
RAISED = np.uint64(0x5EED0FFA17)  # the hash of any trial that raises
_ACTIONS = (plan.Collect, plan.Count, plan.Reduce, plan.Fold)


@dataclass(frozen=True)
class Batch:
    """A dataset in each of many trials. The rows of one partition stand in their order."""

    trials: Array
    partitions: Array
    records: Column

    @staticmethod
    def whole(trials: Array, records: Column) -> "Batch":
        return Batch(trials, np.zeros(len(trials), np.int64), records)

    def __len__(self) -> int:
        return len(self.trials)

    def take(self, rows: Array) -> "Batch":
        return self.remade(rows, self.records.take(rows))

    def remade(self, rows: Array, records: Column) -> "Batch":
        return Batch(self.trials[rows], self.partitions[rows], records)


class _Pending:
    """The result of an action. It differs from trial to trial, so the driver may only return it."""

    def __init__(self, action: plan.Action) -> None:
        self.action = action

    def _refuse(self, *_: Any) -> Any:
        raise Refused("the driver looks into the result of an action")

    __bool__ = __eq__ = __iter__ = __repr__ = _refuse


class _Planner(Backend):
    def perform(self, action: plan.Action) -> Any:
        if isinstance(action, plan.Probe):
            return None
        if not isinstance(action, _ACTIONS):
            raise Refused("this action is not run in batches")
        return _Pending(action)

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        return shipping.snapshot(value)


def final_action(job: Job, count: int, plain: dict[int, Any]) -> plan.Action:
    """Return the action whose result `job` returns, given `count` inputs."""
    session = Session(_Planner())
    try:
        with job.running(session):
            result = job.function(*job.arguments(session, count, plain))
            result = result._collect() if isinstance(result, Dataset) else result
    except Refused as refusal:
        raise Unsupported(refusal.error.message) from None
    if not isinstance(result, _Pending):
        raise Unsupported("the program returns neither a dataset nor the result of one action")
    if any(
        isinstance(node, plan.MapPartitions | plan.Zip | plan.Enumerate)
        for node in plan.ancestors(result.action.source)
    ):
        raise Unsupported("a step depends on positions, or on a whole partition")
    return result.action


class Trials:
    """One evaluation of `count` trials. A record that raises marks its trial, and is dropped."""

    def __init__(self, sources: dict[int, Batch], count: int) -> None:
        self.sources, self.count = sources, count
        self.raised = np.zeros(count, bool)
        self.work = 0

    def outcomes(self, action: plan.Action, tolerant: bool = True) -> Array:
        """Return a hash of each trial's result, taken as a bag."""
        result = self.perform(action)
        sums = np.zeros(self.count, np.uint64)
        np.add.at(sums, result.trials, hashes(result.records, tolerant))
        sums[self.raised] = RAISED
        return sums

    def perform(self, action: plan.Action) -> Batch:
        """Return the records of each trial, or its result as one record."""
        data = self.evaluate(action.source)
        if isinstance(action, plan.Collect):
            return data
        sizes = np.bincount(data.trials, minlength=self.count)
        if isinstance(action, plan.Count):
            return Batch.whole(np.arange(self.count), Numbers(sizes))
        keyed = Batch(data.trials, data.partitions, Fields.of(Nothing(len(data)), data.records))
        if isinstance(action, plan.Reduce):
            self.raised |= sizes == 0
            f = action.function
            return _values(self._combine(keyed, adapters.identity, f, adapters.identity, f))
        assert isinstance(action, plan.Fold)
        create, restart = (adapters.FromZero(f, action.zero) for f in (action.add, action.merge))
        start = restart if action.depth is None else adapters.identity
        folded = _values(self._combine(keyed, create, action.add, start, action.merge))
        empty = np.flatnonzero(sizes == 0)
        zeros = columns.from_python([start(shipping.copy_record(action.zero))])
        return _union(folded, Batch.whole(empty, zeros.take(np.zeros_like(empty))))

    def evaluate(self, root: Plan) -> Batch:
        nodes = list(plan.ancestors(root))
        last_use = {parent: node for node in nodes for parent in node.parents}
        found: dict[Plan, Batch] = {}
        for node in nodes:
            found[node] = self._step(node, *(found[parent] for parent in node.parents))
            # Keys of several forms are told apart in Python.
            is_slow = hasattr(node, "shuffle") and _is_mixed(found[node].records)
            self.work += _affordable(len(found[node])) * (8 if is_slow else 1)
            for parent in (p for p in set(node.parents) if last_use[p] is node):
                del found[parent]
        return found[root]

    def _step(self, node: Plan, *sides: Batch) -> Batch:
        if isinstance(node, plan.Source):
            return self.sources[node.index]
        if isinstance(node, plan.Records):
            _affordable(len(node.records) * self.count)
            trials, rows = columns.spread(np.full(self.count, len(node.records)))
            return Batch.whole(trials, columns.from_python(node.records).take(rows))
        data = sides[0]
        if not any(map(len, sides)):
            return data
        match node:
            case plan.Map(_, f):
                return self.mapped(f, data)
            case plan.Filter(_, f):
                return self.filtered(f, data)
            case plan.FlatMap(_, f):
                return self._flat_mapped(f, data)
            case plan.Cache():
                return data
            case plan.Union():
                return _union(*sides)
            case plan.Repartition():
                return Batch.whole(data.trials, data.records)
            case plan.Distinct():
                rows = np.sort(Groups.of(Fields.of(Numbers(data.trials), data.records)).first)
                return Batch.whole(data.trials[rows], data.records.take(rows))
            case plan.Sort(_, key, ascending):
                data, call = self._call(key, data)
                if call is not None:
                    ranks = sorts.ranks(call.column(call.value), not ascending)
                    data = data.take(keys.stable_order(*ranks))
                return Batch.whole(data.trials, data.records)
            case plan.Combine(_, create, add, merge):
                return self._combine(data, create, add, adapters.identity, merge)
            case plan.Product():
                left, right = (
                    (Fields.of(Numbers(s.trials), Nothing(len(s))), s.records) for s in sides
                )
                return _values(_untagged(_joined(left, right, False, False)))
            case plan.Join(_, _, keep_left, keep_right):
                return _untagged(_joined(_tagged(data), _tagged(sides[1]), keep_left, keep_right))
            case plan.SemiJoin(_, _, matched):
                return _untagged(operators.semijoin(_tagged(data), _tagged(sides[1]), matched))
            case plan.GroupByKey() | plan.CoGroup():
                return _untagged(operators.group(*map(_tagged, sides)))
        raise Unsupported(f"{node.step.method} is not run in batches")

    # Functions

    def _call(self, f: Any, data: Batch, finish: Any = None) -> tuple[Batch, Call | None]:
        """Return the rows on which `f` returns, and its call on them if there are any."""
        while len(data):
            self.work += ROWS_PER_LIFT
            call = Call(f, data.records, finish=finish)
            raises = call.frame.mask(call.raises)
            if not raises.any():
                return data, call
            self.raised[data.trials[raises]] = True
            data = data.take(np.flatnonzero(~raises))
        return data, None

    def mapped(self, f: Any, data: Batch) -> Batch:
        data, call = self._call(f, data)
        return Batch(data.trials, data.partitions, call.column(call.value)) if call else data

    def filtered(self, f: Any, data: Batch) -> Batch:
        data, call = self._call(f, data, truth)
        return data.take(np.flatnonzero(call.frame.mask(call.value))) if call else data

    def _flat_mapped(self, f: Any, data: Batch) -> Batch:
        data, call = self._call(f, data, lambda m, x: Collection(list, loops.drain(m, x)))
        if call is None:
            return data
        if isinstance(text := data.records, Text):
            # Splitting has no kernel. The function lifts, so each distinct text needs it only once.
            used, codes = np.unique(text.codes, return_inverse=True)
            lists: Any = columns.from_python([list(f(x)) for x in text.words[used]]).take(codes)
            return data.remade(columns.spread(lists.sizes)[0], lists.flat())
        if isinstance(call.value, Choice):
            raise Unsupported("a function returns lists of several kinds")
        items, owners = call.flattened(call.value.content)
        return data.remade(owners, items)

    def _combine(self, data: Batch, create: Any, add: Any, start: Any, merge: Any) -> Batch:
        data = self._fold(data, create, add)
        if start is adapters.identity and not data.partitions.any():
            return data
        return self._fold(Batch.whole(data.trials, data.records), start, merge)

    def _fold(self, data: Batch, create: Any, add: Any) -> Batch:
        """Fold the values of each key within each partition."""
        if not len(data):
            return data
        key, values = _pair(data.records)
        groups = Groups.of(Fields.of(Numbers(data.trials), Numbers(data.partitions), key))
        self.work += len(data) + 3 * ROWS_PER_LIFT
        try:
            states = fold_groups(values, groups, create, add)
        except Exception as error:
            if isinstance(error, Unsupported) and not isinstance(error, RowRaises):
                raise
            return self._fold_by_rows(data, groups, create, add)
        folded = data.remade(groups.first, Fields.of(key.take(groups.first), states))
        return folded.take(np.argsort(groups.first))

    def _fold_by_rows(self, data: Batch, groups: Groups, create: Any, add: Any) -> Batch:
        """Some group raises, and only Python can tell which."""
        key, values = _pair(data.records)
        self.work += 30 * len(data)
        create, add = shipping.per_task((create, add))()
        states: dict[int, Any] = {}
        for row, (group, x) in enumerate(zip(groups.ids.tolist(), values.to_python(), strict=True)):
            try:
                states[group] = add(states[group], x) if group in states else create(x)
            except Exception:
                self.raised[data.trials[row]] = True
        rows = groups.first[list(states)]
        return data.remade(rows, Fields.of(key.take(rows), columns.from_python([*states.values()])))


def _affordable(rows: int) -> int:
    if rows > MOST_ROWS:
        raise Unsupported("the datasets grow too large for a batch")
    return rows


def _is_mixed(column: Column) -> bool:
    return isinstance(column, Mixed) or any(map(_is_mixed, getattr(column, "fields", ())))


def _pair(records: Column) -> operators.Pairs:
    if not len(records):
        return Nothing(0), Nothing(0)
    if isinstance(records, Fields) and isinstance(records.example, tuple):
        if len(records.fields) == 2:
            return records.fields[0], records.fields[1]
    raise Unsupported("the records of a keyed step are not all pairs")


def _values(data: Batch) -> Batch:
    return Batch(data.trials, data.partitions, _pair(data.records)[1])


def _tagged(data: Batch) -> operators.Pairs:
    """Make the trial a part of each key, so that rows of different trials never meet."""
    key, values = _pair(data.records)
    return Fields.of(Numbers(data.trials), key), values


def _untagged(pairs: Column) -> Batch:
    if not len(pairs):
        return Batch.whole(np.zeros(0, np.int64), Nothing(0))
    tagged, values = _pair(pairs)
    trials, key = _pair(tagged)
    return Batch.whole(columns.to_arrays(trials), Fields.of(key, values))


def _joined(left: operators.Pairs, right: operators.Pairs, *kept: bool) -> Column:
    groups, cut = Groups.of(columns.concatenate([left[0], right[0]])), len(left[0])
    _affordable(int(np.bincount(groups.ids[cut:], minlength=groups.count)[groups.ids[:cut]].sum()))
    return operators.join(left, right, *kept)


def _union(left: Batch, right: Batch) -> Batch:
    after = left.partitions.max(initial=0) + 1
    return Batch(
        np.concatenate([left.trials, right.trials]),
        np.concatenate([left.partitions, right.partitions + after]),
        columns.concatenate([left.records, right.records]),
    )


# Hashes


def _mix(values: Array, salt: int) -> Array:
    mixed = values.astype(np.uint64) + np.uint64(salt * 0x9E3779B97F4A7C15 % 2**64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(30)
        mixed *= np.uint64(multiplier)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def _bits(values: Array, tolerant: bool) -> Array:
    """Return 64 bits for each number, the same for 2 as for 2.0."""
    if values.dtype.kind == "O":
        return np.array([x % 2**64 for x in values], np.uint64)
    if values.dtype.kind != "f":
        return values
    with np.errstate(all="ignore"):
        if tolerant:
            # Half of the digits are enough, and the rest may be rounding.
            fraction, exponent = np.frexp(values.round(9))
            rounded = np.ldexp(np.rint(fraction * 2**26), exponent - 26)
            values = np.where(values == np.rint(values), values, rounded)
        values = np.where(np.isnan(values), np.nan, values)
        is_whole = (values == np.rint(values)) & (np.abs(values) < 2**62)
        return np.where(is_whole, values.astype(np.int64), values.view(np.int64))


def hashes(column: Column, tolerant: bool) -> Array:
    """Return a hash of each record, which does not depend on how the column holds it."""
    if not len(column) or isinstance(column, Nothing):
        return _mix(np.zeros(len(column), np.uint64), 1)
    if isinstance(column, Numbers):
        return _mix(_bits(column.values, tolerant), 2)
    if isinstance(column, Text):
        codes = [zlib.crc32(word.encode("utf-8", "surrogatepass")) for word in column.words]
        return _mix(np.array(codes)[column.codes], 3)
    if isinstance(column, Mixed):
        options = np.stack([hashes(option, tolerant) for option in column.options])
        return np.take_along_axis(options, column.tags[None], 0).ravel()
    sums = np.zeros(len(column), np.uint64)
    if isinstance(column, Fields):
        fields: Sequence[Column] = column.fields
        if type(column.example) is dict:
            named = dict(zip(column.example, fields, strict=True))
            fields = [named[name] for name in sorted(named, key=repr)]
        for field in fields:
            sums = _mix(sums + hashes(field, tolerant), 4)
        return sums
    if isinstance(column, Nested):
        owners, positions = columns.spread(column.sizes)
        items = hashes(column.flat(), tolerant)
        if column.cls is list:
            items = _mix(items + positions.astype(np.uint64), 5)
        np.add.at(sums, owners, items)
        return _mix(sums, 6)
    raise Unsupported("the results hold objects that have no column")
