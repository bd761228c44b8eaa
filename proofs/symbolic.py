"""The symbolic route: a backend whose datasets are rows of terms, and that stands for all layouts.

Whatever a layout decides, such as an order or a partition's members, is an arbitrary choice that
carries this run's name. Two runs that provably agree therefore agree in every pair of layouts.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.proofs import induction, promises, uniqueness
from flowlaw.proofs.bundles import Bundles
from flowlaw.proofs.folds import NO_ZERO, Fold, Prover, Reducer
from flowlaw.spec import comprehensions as c
from flowlaw.spec import plan
from flowlaw.spec import terms as t
from flowlaw.spec.backend import Backend, Group, repeat
from flowlaw.spec.errors import Location, function_name
from flowlaw.spec.frontends import adapters, beam_combining, pact
from flowlaw.spec.frontends.beam_values import BundleKeys
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.spark_modules import Py4JJavaError
from flowlaw.spec.lifter import bags, compare, containers, loops, operators, reductions
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.interpreter import Lifter
from flowlaw.spec.lifter.machine import Result, Step, UnknownError
from flowlaw.spec.lifter.values import Collection, Items, Order, Row
from flowlaw.spec.plan import Plan
from flowlaw.spec.terms import Term


@dataclass(frozen=True)
class Data:
    items: Items
    raises: Term = t.FALSE  # in a stage that runs whatever is read
    raises_if_read: Term = t.FALSE  # in the last stage, which `take` may leave unfinished

    @property
    def raises_anywhere(self) -> Term:
        return t.or_(self.raises, self.raises_if_read)


def _ends_an_aggregation(node: Plan) -> bool:
    after_grouping = isinstance(node, plan.Map) and isinstance(
        node.source, plan.GroupByKey | plan.CoGroup
    )
    return after_grouping or isinstance(node, plan.Combine | plan.Distinct)


class Symbolic(Backend):
    def __init__(self, machine: Lifter, prover: Prover, sources: Sequence[Any], api: str) -> None:
        self.m, self.prover, self.sources = machine, prover, list(sources)
        self.api, self.lifter = api, machine
        self.actions: list[plan.Action] = []
        self._task_error = Py4JJavaError if api == "spark" else UnknownError
        # Elsewhere a group may be a list.
        self._hashable = (frozenset, Group) if api in ("spark", "bag") else (frozenset,)
        self._known: dict[Plan, tuple[Data, set[Term]]] = {}  # each with what it rests on
        self._watched: list[tuple[v.Box, Any]] = []

    def locate(self) -> Location | None:
        return self.m.where

    def read(self, path: str, partitions: int | None, step: plan.Step) -> Plan:
        self.m.refuse("the program reads a file")

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        if not certain:
            self._watched += [(box, box.content) for box in v.walk(value) if isinstance(box, v.Box)]
        return v.detach(value)

    def iterate(self, step: Any, condition: Any, n: Any, data: Any) -> Any:
        m = self.m
        if not isinstance(n, Term):
            return m.call(repeat, step, condition, n, data)
        if n.sort != t.INT or not isinstance(data, Dataset):
            m.refuse("a loop of unknown length is modelled for a single dataset")

        def settled(dataset: Any) -> Items:
            if not isinstance(dataset, Dataset):
                m.refuse("a round of a loop of unknown length branches, or returns no dataset")
            found = self.data(dataset._build(certain=False))
            if found.items.sorted or any(term.tags for term in v.terms_in(found)):
                m.refuse("a loop of unknown length is sorted, or depends on the layout")
            if found.raises_anywhere is not t.FALSE:
                m.refuse("a loop of unknown length may raise")
            return bags.unordered(found.items.rows)

        def as_dataset(items: Items) -> Any:
            self.sources.append(items)
            return data._derive(
                plan.Source(len(self.sources) - 1, step=plan.Step("iterate", m.where))
            )

        def one_round(state: Items) -> tuple[Items, Term]:
            given = as_dataset(state)
            m.driver_level += 1
            try:
                test = m.summarise(
                    lambda: operators.truth(m, m.call(condition, given) if condition else True)
                )
                after = m.summarise(lambda: m.call(step, given))
            finally:
                m.driver_level -= 1
            if not m.proves(t.not_(t.or_(test.raises, after.raises))):
                m.refuse("a loop of unknown length may raise")
            if v.as_term(test.value).tags:
                m.refuse("when a loop stops depends on the layout")
            return settled(after.value), v.as_term(test.value)

        count = self._rounds(n)
        return as_dataset(induction.after_rounds(m, self.prover, count, settled(data), one_round))

    iterate.lowers = True  # type: ignore[attr-defined]

    def _rounds(self, n: Term) -> Term:
        if n.tags:
            self.m.refuse("the number of rounds of a loop depends on the layout")
        return bags.larger(n, t.ZERO)

    # Actions

    def perform(self, action: plan.Action) -> Any:
        m = self.m
        self.actions.append(action)
        if any(box.content is not content for box, content in self._watched):
            m.refuse("a captured variable changes, and the layout decides when it is pickled")
        if isinstance(action, plan.CountPartitions | plan.Save):
            m.refuse(f"{action.step.method} is not modelled")
        data = self.data(action.source)
        m.where = action.step.where
        raises = data.raises_anywhere
        if isinstance(action, plan.Probe) and raises is not t.FALSE:
            raises = t.and_(raises, m.maybe("a job runs here only if there are several partitions"))
        if isinstance(action, plan.Take) and data.raises_if_read is not t.FALSE:
            read = m.maybe("this action may stop before a record that raises")
            raises = t.or_(data.raises, t.and_(data.raises_if_read, read))
        m.raise_if(raises, self._task_error)
        return self._result(action, data.items)

    def _result(self, action: plan.Action, items: Items) -> Any:
        m = self.m
        match action:
            case plan.Probe():
                return None
            case plan.Count():
                return v.lower(bags.size(m, items))
            case plan.Collect():
                return Collection(list, replace(v.detach(items), collected=True))
            case plan.Take(_, count) if type(count) is int and count > 0:
                return Collection(list, reductions.first_few(v.detach(items), count))
            case plan.Top(_, count, key, largest) if type(count) is int and count > 0:
                pairs, raises = self.each(
                    items, lambda x: (x if key is None else m.call(key, x), x)
                )
                m.raise_if(raises, self._task_error)
                return Collection(list, reductions.first_few(self.ordered(pairs, largest), count))
            case plan.Reduce(_, f):
                m.raise_if(t.not_(bags.nonempty(m, items)), ValueError)
                return self._owned(self.fold(items, self.reducer(adapters.identity, f, f)))
            case plan.Fold(_, zero, add, merge):
                return self._aggregate(items, zero, add, merge)
        m.refuse(f"these arguments of {action.step.method} are not modelled")

    def _aggregate(self, items: Items, zero: Any, add: Any, merge: Any) -> Any:
        m = self.m
        reducer = self.reducer(adapters.FromZero(add, zero), add, merge, zero)
        m.raise_if(self._raises_on_some(items, reducer.create), self._task_error)
        result = self._owned(self.fold(items, reducer))
        for box in v.walk(zero) if self._mutates else ():
            if isinstance(box, v.Box):
                m.write(box, v.Poison("the zero is used after the driver has merged into it"))
        return result

    def _owned(self, result: Any) -> Any:
        """The driver may change an accumulator, unless two of its parts may be one object."""
        several = sum(isinstance(part, v.Box) for part in v.walk(result)) > 1
        return v.freeze(v.detach(result)) if several else v.detach(result)

    def ordered(self, pairs: Items, descending: bool) -> Items:
        return reductions.order_by(self.m, bags.unordered(pairs.rows), descending)

    def fold(self, items: Items, reducer: Reducer) -> Any:
        return Fold(self.prover, self.m, bags.unordered(items.rows), reducer).result()

    def reducer(self, create: Any, add: Any, merge: Any, zero: Any = NO_ZERO) -> Reducer:
        """Return the three functions on values. They may update their accumulator in place."""
        m, shares = self.m, False
        self._mutates = False

        def checked(result: Result) -> Result:
            nonlocal shares
            shares |= result.aliases
            if shares and self._mutates:
                m.refuse("an accumulator is updated in place, and may be shared with other records")
            return result

        def step(function: Any, owns_both: bool) -> Step:
            def run(state: Any, other: Any) -> Any:
                own = v.detach(state), v.detach(other) if owns_both else other
                before = [(box, box.content) for box in v.walk(own) if isinstance(box, v.Box)]
                result = m.call(function, *own)
                self._mutates |= any(box.content is not content for box, content in before)
                return result

            return lambda state, other: checked(m.summarise(lambda: run(state, other)))

        return Reducer(
            function_name(adapters.unwrap(merge)).replace("<lambda>", "the reducer"),
            lambda value: checked(m.summarise(lambda: m.call(create, value))),
            step(add, owns_both=False),
            step(merge, owns_both=True),
            zero,
        )

    def _raises_on_some(self, items: Items, apply: Callable[[Any], Result]) -> Term:
        rows = bags.opened(self.m, items.rows)
        return t.or_(*(self._possible(row, apply(row.value).raises) for row in rows))

    def _possible(self, row: Row, condition: Term) -> Term:
        """Return whether `condition` holds for some value of the open `row`."""
        if condition is t.FALSE or (not self.m.searching and self.m.proves(t.not_(condition))):
            return t.FALSE
        return c.exists(row.vars, t.and_(row.guard, condition))

    # Plans

    def data(self, root: Plan) -> Data:
        # A dataset that is computed twice may meet two layouts, so choices are not remembered.
        found: dict[Plan, Data] = {}
        for node in plan.ancestors(root):
            if self._recalled(node) is None:
                self.m.where = node.step.where
                found[node] = self._lower(node, *(self._take(p, found) for p in node.parents))
                if not any(term.tags for term in v.terms_in(found[node])):
                    self._known[node] = found[node], set(self.m.known)
        return self._take(root, found)

    def _recalled(self, node: Plan) -> Data | None:
        """What was lowered in a round of a loop, or in a branch of one, holds only there."""
        data, premises = self._known.get(node, (None, set()))
        return data if premises <= self.m.known.keys() else None

    def _take(self, node: Plan, found: dict[Plan, Data]) -> Data:
        if (known := self._recalled(node)) is not None:
            return known
        if node in found:
            return found.pop(node)
        where, again = self.m.where, self.data(node)
        self.m.where = where
        return again

    def _lower(self, node: Plan, *parents: Data) -> Data:
        m = self.m
        self.require_promises(node, *parents)
        shuffle = getattr(node, "shuffle", None)
        if shuffle is not None and shuffle.place is not None:
            m.refuse("a partitionFunc is not modelled")
        items, raises = self.transform(node, *(parent.items for parent in parents))
        if _ends_an_aggregation(node) and self.prover.sharing is not None:
            items = self.prover.sharing.representative(m, items)
        earlier = t.or_(*(parent.raises for parent in parents))
        pending = [parent.raises_if_read for parent in parents]
        if isinstance(node, plan.Product):
            if any(term.tags for term in v.terms_in(parents)):
                m.refuse("a product computes a side that depends on the layout many times")
            for side, other in ((0, 1), (1, 0)):
                if pending[side] is not t.FALSE:
                    read = m.maybe("a product need not read one side if the other is empty")
                    pending[side] = t.and_(
                        pending[side], t.or_(bags.nonempty(m, parents[other].items), read)
                    )
        is_stage = isinstance(node, plan.Sort) or (shuffle is not None and not shuffle.skipped)
        if is_stage and getattr(node, "by", None) != "neighbours":
            return Data(items, t.or_(earlier, *pending), raises)
        return Data(items, earlier, t.or_(*pending, raises))

    def require_promises(self, node: Plan, *parents: Data) -> None:
        """Prove the promises that the engine relies on: it skips shuffles if keys stay in place."""
        if pact.PRESERVES in pact.promises_of(node, self.api):
            promises.require_kept(self, node, pact.PRESERVES, parents[0].items)

    def transform(self, node: Plan, *inputs: Items) -> tuple[Items, Term]:
        """Return the rows of `node`, and when computing them raises."""
        m = self.m
        operands: tuple[Any, ...] = node, *inputs
        match operands:
            case (plan.Source(index),):
                return self.sources[index], t.FALSE
            case (plan.Records(records),):
                return self.shuffled(bags.whole(m, m.read(records)).rows), t.FALSE
            case plan.Map(_, f), items:
                return self.each(items, lambda x: m.call(f, x))
            case plan.Filter(_, f), items:
                return self._filter(items, f)
            case plan.FlatMap(_, f), items:
                return self.flatten(items, lambda x: m.call(f, x))
            case plan.MapPartitions(_, f), items:
                return self.map_partitions(items, f)
            case plan.Cache() | plan.Repartition(by="neighbours"), items:
                return items, t.FALSE
            case plan.Repartition(by="chance"), items:
                return self.shuffled(items.rows), t.FALSE
            case plan.Enumerate(), items:
                numbered = bags.indexed(m, bags.size(m, items), lambda i: (bags.at(m, items, i), i))
                return replace(numbered, sorted=items.sorted), t.FALSE
            case plan.Sort(_, key, ascending), items if type(ascending) is bool:
                pairs, raises = self.each(items, lambda x: (m.call(key, x), x))
                return replace(self.ordered(pairs, not ascending), sorted=True), raises
            case plan.Union(), left, right:
                return self.union(left, right), t.FALSE
            case plan.Product(), left, right:
                return self._pairings(left, right, lambda x, y: (t.TRUE, (x, y))), t.FALSE
            case plan.Distinct(), items:
                return self._distinct(items)
            case plan.Zip(), _, _:
                m.refuse("zip pairs records by their places in the layout")
        sides = [self.each(items, functools.partial(self._pair, node)) for items in inputs]
        items, raises = self._by_key(node, *(pairs for pairs, _ in sides))
        return items, t.or_(raises, *(raises for _, raises in sides))

    def _distinct(self, items: Items) -> tuple[Items, Term]:
        m = self.m
        both, raises = self.each(
            items, lambda x: (uniqueness.compared_part(m, x, self._hashable), x)
        )
        compared, records = (bags.project(both, operator.itemgetter(i)) for i in (0, 1))
        if m.searching or not uniqueness.never_repeat(m, records, compared):
            records = uniqueness.distinct(m, records)
        return self.shuffled(records.rows), raises

    def shuffled(self, rows: Sequence[Row]) -> Items:
        return bags.unordered(rows)

    def union(self, left: Items, right: Items) -> Items:
        return bags.unordered(left.rows + right.rows)

    def each(self, items: Items, f: Callable[[Any], Any]) -> tuple[Items, Term]:
        rows, raises = [], []
        for row in bags.opened(self.m, items.rows):
            result = self.m.summarise(functools.partial(f, row.value))
            raises.append(self._possible(row, result.raises))
            if not isinstance(result.value, v.Poison):
                rows.append(replace(row, value=result.value))
            elif result.raises is t.FALSE:
                self.m.refuse(result.value.reason)
        return replace(items, rows=tuple(rows)), t.or_(*raises)

    def _filter(self, items: Items, f: Any) -> tuple[Items, Term]:
        m = self.m
        tested, raises = self.each(items, lambda x: (operators.truth(m, m.call(f, x)), x))
        rows = [bags.restrict(row, v.as_term(row.value[0]), row.value[1]) for row in tested.rows]
        return replace(items, rows=bags.live(rows)), raises

    def flatten(self, items: Items, f: Callable[[Any], Any]) -> tuple[Items, Term]:
        m = self.m
        lists, raises = self.each(
            items, lambda x: Collection(list, bags.whole(m, loops.drain(m, f(x))))
        )
        rows, keeps_order = [], True
        for outer in lists.rows:
            options = v.variants(outer.value)
            for condition, option in options:
                emitted = loops.one_per_round(option.content)
                keeps_order &= (
                    len(options) == 1 >= len(emitted) and option.content.order is Order.LISTED
                )
                for inner in map(m.renamed, emitted):
                    both = Row(outer.vars + inner.vars, outer.guard, None, outer.rank)
                    rows.append(bags.restrict(both, t.and_(condition, inner.guard), inner.value))
        if keeps_order or items.order is Order.LISTED:
            return replace(items, rows=bags.live(rows)), raises
        if items.sorted:
            m.refuse("the order of a sorted dataset after flatMap is not modelled")
        return bags.unordered(rows), raises

    def map_partitions(self, items: Items, f: Any) -> tuple[Items, Term]:
        m = self.m
        if isinstance(f, pact.Combiner):
            promises.require_combinable(self, items, f.function)
            return bags.unordered(items.rows), t.FALSE
        if isinstance(f, beam_combining.Precombine):
            pairs, raises = self.each(items, functools.partial(m.call, BundleKeys()))
            Bundles(m, self.prover, pairs).require_reapplicable(f.function)
            return self.each(pairs, functools.partial(m.call, beam_combining.held))[0], raises
        if items.sorted:
            m.refuse("mapping the partitions of a sorted dataset is not modelled")
        why = "the result depends on which records share a partition"
        count, home = m.fresh(t.INT), m.fresh(t.INT)
        (count,) = m.arbitrary(why, [count], t.le(t.ONE, count))

        def is_partition(index: Term) -> Term:
            return t.and_(t.le(t.ZERO, index), t.lt(index, count))

        rows = bags.opened(m, items.rows)
        placed = [
            Row(r.vars, r.guard, (*m.arbitrary(why, [home], is_partition(home)), r.value))
            for r in rows
        ]

        def run(index: Term) -> Any:
            members = Collection(list, bags.matching(m, bags.unordered(placed), index))
            return m.call(f, index, containers.iterator(m, members))

        index = m.fresh(t.INT)
        return self.flatten(bags.unordered([Row((index,), is_partition(index), index)]), run)

    def _pair(self, node: Plan, record: Any) -> tuple[Any, Any]:
        m = self.m
        if isinstance(node, plan.Binary):
            key, value = (containers.get_item(m, record, i) for i in (0, 1))
        else:
            key, value = containers.destructure(m, record, 2, None)
        bags.require_hashable(m, key)
        return key, value

    def _pairings(self, left: Items, right: Items, pair: Callable[[Any, Any], Any]) -> Items:
        rows = []
        for x in map(self.m.renamed, left.rows):
            for y in map(self.m.renamed, right.rows):
                both = Row(x.vars + y.vars, t.and_(x.guard, y.guard), None)
                rows.append(bags.restrict(both, *pair(x.value, y.value)))
        return self.shuffled(rows)

    def _keys(self, *sides: Items) -> Items:
        pairs = self.shuffled([row for side in sides for row in side.rows])
        return bags.distinct(self.m, bags.project(pairs, lambda pair: pair[0]))

    def _by_key(self, node: Plan, left: Items, right: Items = Items()) -> tuple[Items, Term]:  # noqa: B008
        m = self.m

        def group(side: Items, key: Any) -> Collection:
            return Collection(Group, self.shuffled(bags.matching(m, side, key).rows))

        def per_key(value_of: Callable[[Any], Any]) -> Items:
            keys = bags.opened(m, self._keys(left, right).rows)
            return self.shuffled(
                [replace(row, value=(row.value, value_of(row.value))) for row in keys]
            )

        match node:
            case plan.Repartition():
                return self.shuffled(left.rows), t.FALSE
            case plan.GroupByKey():
                return per_key(lambda key: group(left, key)), t.FALSE
            case plan.CoGroup():
                return per_key(lambda key: (group(left, key), group(right, key))), t.FALSE
            case plan.Combine(_, create, add, merge):
                reducer = self.reducer(create, add, merge)
                combined = self.combine(left, reducer, per_key)
                if isinstance(merge, beam_combining.Merge) and merge.is_users and not m.searching:
                    Bundles(m, self.prover, left).require_merge(merge, reducer)
                return combined
            case plan.SemiJoin(_, _, matched):
                self._require_one_key_type(left, right)
                return self.shuffled(self._with_match(left, right, matched)), t.FALSE
        assert isinstance(node, plan.Join)
        self._require_one_key_type(left, right)
        equal = compare.Equality(m, compare.Mode.PYTHON).member
        rows = [
            *self._pairings(
                left, right, lambda x, y: (equal(x[0], y[0]), (x[0], (x[1], y[1])))
            ).rows
        ]
        if node.keep_left:
            rows += [
                replace(r, value=(r.value[0], (r.value[1], None)))
                for r in self._unmatched(left, right)
            ]
        if node.keep_right:
            rows += [
                replace(r, value=(r.value[0], (None, r.value[1])))
                for r in self._unmatched(right, left)
            ]
        return self.shuffled(rows), t.FALSE

    def _require_one_key_type(self, left: Items, right: Items) -> None:
        """A join emits the first of equal keys to arrive, as a dict keeps it."""
        pairs = Items(left.rows + right.rows)
        loops.require_one_key_type(self.m, pairs)
        if bags.may_show_sign(self.m, tuple(key for key, _ in v.values_of(pairs))):
            self.m.refuse("a join's key may be 0.0 or -0.0, and the program can tell them apart")

    def _with_match(self, pairs: Items, others: Items, matched: bool) -> list[Row]:
        rows = []
        for row in map(self.m.renamed, pairs.rows):
            found = bags.nonempty(self.m, bags.matching(self.m, others, row.value[0]))
            rows.append(bags.restrict(row, found if matched else t.not_(found), row.value))
        return rows

    def _unmatched(self, pairs: Items, others: Items) -> list[Row]:
        """Leave out rows that always find a match, as those of a self-join do."""
        m, rows = self.m, self._with_match(pairs, others, False)
        return [row for row in rows if m.searching or not m.proves(t.not_(compare.some(m, [row])))]

    def combine(self, pairs: Items, reducer: Reducer, per_key: Any) -> tuple[Items, Term]:
        raises = self._raises_on_some(pairs, lambda pair: reducer.create(pair[1]))
        return per_key(lambda key: self.fold(bags.matching(self.m, pairs, key), reducer)), raises
