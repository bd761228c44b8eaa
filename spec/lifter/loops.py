"""Iteration. A loop over rows of any number runs its body once, on a row that stands for all."""

import dataclasses
import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import bags, comparisons
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Jump, Machine, Path, Raise, Result, UnknownError
from flowlaw.spec.symbolic.values import Box, Cell, Collection, Items, Lazy, Order, Poison, Row

Body = Callable[[Any], None]
LONGEST_UNROLLING = 10_000
LEFT_OVER = Poison("a variable is used after the loop that assigned it")


@dataclass(frozen=True)
class Growing(Poison):
    """The content of a list or set while a loop adds to it: only the additions are known."""

    added: Items = Items()  # noqa: RUF009


class Absent(enum.Enum):
    """The value of a key that a dict does not have."""

    KEY = enum.auto()


@dataclass(frozen=True)
class Slot(Poison):
    """The content of a dict while a loop fills it: each round sees the value of one key."""

    value: Any = Absent.KEY
    key: tuple[Any, ...] = ()  # empty until the round has named its key


class Cursor(Lazy):
    """An iterator over listed rows. It knows what is left, and so can be used again."""


def entries(m: Machine, table: Collection) -> Items:
    """Return the pairs of a dict. A TypedDict, or a copy of one, has its keys in any order."""
    items: Items = m.read(table)
    if m.unordered_keys and items.order is Order.LISTED:
        held = {row.value[0] for row in items.rows if type(row.value[0]) is str}
        if any(len(keys & held) > 1 for keys in m.unordered_keys):
            return bags.unordered(items.rows)
    return items


def elements(m: Machine, collection: Collection) -> Items:
    """Return what iterating over `collection` gives."""
    items: Items = m.read(collection)
    if issubclass(collection.cls, dict):
        return bags.project(entries(m, collection), lambda pair: pair[0])
    if collection.cls in (set, frozenset):
        members = bags.distinct(m, items)
        return members if m.searching or len(members.rows) < 2 else bags.unordered(members.rows)
    return dataclasses.replace(items, collected=False)


def extend(m: Machine, collection: Collection, more: Items) -> None:
    content = collection.content
    if isinstance(content, Growing):
        added = bags.concatenate(m, content.added, more)
        m.write(collection, dataclasses.replace(content, added=added))
    else:
        m.write(collection, bags.concatenate(m, m.read(collection), more))


def drain(m: Machine, iterable: Any) -> Items:
    iterable = m.force(iterable)
    if isinstance(iterable, Collection):
        return elements(m, iterable)
    result = Collection(list, Items())
    handed_over: list[tuple[Collection, Any]] = []

    def keep(value: Any) -> None:
        handed_over.extend((x, x.content) for x in v.walk(value) if isinstance(x, Collection))
        extend(m, result, Items.of([value]))

    each(m, iterable, keep)
    # Whoever reads the items as they come would see them as they were then.
    if any(box.content is not content for box, content in handed_over):
        m.refuse("an iterator changes an item after it has yielded it")
    return m.read(result)  # type: ignore[no-any-return]


def listed(m: Machine, items: Items) -> list[Any] | None:
    """Return the values on this path, if their number and order can be known."""
    if items.order is not Order.LISTED:
        return None
    return [row.value for row in items.rows if m.branch(row.guard)]


def each(m: Machine, iterable: Any, body: Body) -> None:
    """Call `body` on each item, interleaved with the iterable's own work just as in Python."""
    iterable = m.force(iterable)
    if isinstance(iterable, Cursor):
        while rows := m.read(iterable).rows:
            m.write(iterable, Items(rows[1:]))
            if m.branch(rows[0].guard):
                body(rows[0].value)
    elif isinstance(iterable, Lazy):
        produce = m.read(iterable)
        m.write(iterable, v.SPENT)
        produce(body)
    elif isinstance(iterable, tuple) or type(iterable) in (str, range):
        if len(iterable) > LONGEST_UNROLLING:
            m.refuse(f"a loop has more than {LONGEST_UNROLLING} rounds")
        for value in iterable:
            body(value)
    elif isinstance(iterable, Collection):
        content, extent = iterable.content, _extent(iterable)

        def checked(value: Any) -> None:
            body(value)
            if iterable.content is not content and not (extent and extent == _extent(iterable)):
                m.refuse("a collection is changed while it is iterated over")

        each_row(m, elements(m, iterable), checked)
    elif type(iterable) is enum.EnumType:
        each(m, m.call(iter, iterable), body)
    elif getattr(type(iterable), "flowlaw_iterates_as_computed", False):
        each(m, m.call(iterable.compute), body)
    elif v.class_of(iterable) is str:
        letters = bags.indexed(m, t.length(iterable), lambda i: t.substring(iterable, i, t.ONE))
        each_row(m, letters, body)
    elif v.class_of(iterable) in (bool, int, float, type(None)):
        raise Raise(TypeError)
    else:
        m.refuse(f"iterating over {v.class_name(iterable)} objects is not modelled")


def _extent(table: Collection) -> tuple[int, int] | None:
    """Return what stays the same while only the values of a dict change, as a loop may let them."""
    if table.cls is not dict or not table.is_plain:
        return None
    return len(table.content.rows), table.removals


def each_row(m: Machine, items: Items, body: Body) -> None:
    if items.order is Order.LISTED:
        for row in items.rows:
            if m.branch(row.guard):
                body(row.value)
    else:
        _Summary(m, bags.whole(m, items), body).apply()


class _Summary:
    """The effect of a loop: on its scratch variables, what it adds to, and the state it carries."""

    def __init__(self, machine: Machine, items: Items, body: Body) -> None:
        # A fold copies the items, and would miss a change to one.
        self.m, self.items, self.body = machine, v.freeze(items), body
        self.scratch: list[Box] = []
        self.growing: list[Collection] = []
        self.carried: list[Box] = []
        self.tables: list[Collection] = []
        self.shares_entries = False  # a value in the dict may be reached in another way too

    def apply(self) -> None:
        m = self.m
        rounds, state_vars = self._settle()
        for box in (*self.carried, *self.tables):
            v.freeze(box.content)
        self.shares_entries |= any(_boxes(table.content) for table in self.tables)
        gathered = [self._gathered(collection, rounds) for collection in self.growing]
        stops = [(p.condition, p.value) for _, paths in rounds for p in paths if p.jump]
        if v.mentions((*gathered, *stops), state_vars):
            m.refuse("what a loop emits, or where it stops, depends on its earlier rounds")
        if any(isinstance(part, Lazy) for part in v.walk((*gathered, *stops))):
            m.refuse("an iterator outlives its round of a loop")  # its terms cannot be renamed
        self._leave_early(rounds, state_vars)
        if self.tables:
            m.write(self.tables[0], self._guarded(self._filled(rounds, state_vars)))
        elif self.carried:
            self._store(m.theory.fold(m, self.items, self._state(), self._step))
            for box in self.carried:
                v.freeze(box.content)
        for collection, added in zip(self.growing, gathered, strict=True):
            extend(m, collection, added)
        for box in self.scratch:
            m.write(box, LEFT_OVER)

    def _state(self) -> tuple[Any, ...]:
        if self.tables:
            slot = self.tables[0].content
            return (slot.value if isinstance(slot, Slot) else self._any_entry(),)
        return tuple(
            Collection(box.cls, box.content, box.default)
            if isinstance(box, Collection)
            else box.content
            for box in self.carried
        )

    def _store(self, state: tuple[Any, ...]) -> None:
        if self.tables:
            reason = "a loop does more to a dict than update one key in each round"
            self.m.write(self.tables[0], Slot(reason, self._guarded(v.detach(state[0]))))
            return
        for box, value in zip(self.carried, state, strict=True):
            self.m.write(box, self.m.force(value).content if isinstance(box, Collection) else value)

    def _guarded(self, entries: Any) -> Any:
        """Entries are copies, so a change to one would not reach whatever shares it."""
        return v.freeze(entries) if self.shares_entries else entries

    def _is_shared(self, entry: Any, started: int) -> bool:
        added = tuple(getattr(box.content, "added", None) for box in self.growing)
        return v.may_be_shared(entry, started) or not _boxes(entry).isdisjoint(_boxes(added))

    def _any_entry(self) -> Any:
        values = [value for _, value in v.values_of(self.m.read(self.tables[0]))]
        return bags.any_of([Absent.KEY, *values], lambda: self.m.fresh(t.BOOL))

    def _filled(self, rounds: list[tuple[Row, list[Path]]], state_vars: list[Term]) -> Items:
        """Return the dict after the loop. The rounds that name one key are a loop of their own."""
        m, table, visits = self.m, self.tables[0], []
        for row, paths in rounds:
            # An error that hangs on what the dict holds is left to the fold, so its round counts.
            finished = [
                path
                for path in paths
                if not (path.jump or (path.error and path.condition.free.isdisjoint(state_vars)))
            ]
            named = [(p.condition, p.writes[table].key) for p in finished if p.writes[table].key]
            if not named:
                continue
            # Whether a round names a key, and which, must not hang on what the dict holds.
            always = len(named) == len(finished)
            guard, (key,) = t.TRUE if always else t.or_(*(g for g, _ in named)), v.choose(named)
            if not always and v.mentions(guard, state_vars):
                other = t.substitute(guard, {x: m.fresh(x.sort) for x in state_vars})
                if m.proves(t.eq(guard, other)):
                    guard = t.substitute(
                        guard, {x: t.const(v.CLASS_OF_SORT[x.sort](), x.sort) for x in state_vars}
                    )
            if v.mentions((guard, key), state_vars):
                m.refuse("which key a loop updates depends on its earlier rounds")
            visits.append(bags.restrict(row, guard, (key, row.value)))
        before: Items = m.read(table)
        visited = Items(tuple(visits), self.items.order)
        rows = []
        for row in bags.opened(m, bags.distinct(m, bags.project(visited, lambda x: x[0])).rows):
            require_one_key_type(m, before, row.value)
            old = bags.matching(m, before, row.value)
            present = bags.nonempty(m, old)
            known = bags.pick(m, bags.unordered(old.rows).rows)
            start = v.choose([(present, known), (t.not_(present), Absent.KEY)])
            (value,) = m.theory.fold(m, bags.matching(m, visited, row.value), (start,), self._step)
            kept = [(guard, x) for guard, x in v.options_of(value) if x is not Absent.KEY]
            rows.append(
                bags.restrict(row, t.or_(*(g for g, _ in kept)), (row.value, v.choose(kept)))
            )
        for row in map(m.renamed, before.rows):
            untouched = t.not_(bags.nonempty(m, bags.matching(m, visited, row.value[0])))
            rows.append(bags.restrict(row, untouched, row.value))
        return bags.unordered(rows)

    def _round(self, state: Any, value: Any) -> list[Path]:
        def run() -> Any:
            started = v.now()
            for box in self.scratch:
                self.m.write(box, LEFT_OVER)
            for box in self.growing:
                self.m.write(box, Growing("a collection is read in the loop that adds to it"))
            self._store(state)
            self.body(value)
            if self.tables:
                self.shares_entries |= self._is_shared(self._state(), started)
            return self._state()

        return self.m.explore(run)

    def _step(self, state: Any, value: Any) -> Result:
        return Result.of(self._round(state, value))

    def _settle(self) -> tuple[list[tuple[Row, list[Path]]], list[Term]]:
        """Run the body until it is known what it writes, and what types the state can have."""
        m, example = self.m, self._state()
        for _ in range(8):
            state, state_vars = bags.generic(m, example) or m.refuse(
                "a loop over a collection of unknown size carries a collection"
            )
            rounds = [
                (row, self._round(state, row.value)) for row in bags.opened(m, self.items.rows)
            ]
            paths = [path for _, paths in rounds for path in paths if path.error is None]
            if self._classify(paths):
                example = self._state()
                continue
            after = [path.value for path in paths if path.jump is None]
            wider = bags.any_of([example, *after], lambda: m.fresh(t.BOOL))
            if forms_of(wider) == forms_of(example):
                return rounds, state_vars
            example = wider
        m.refuse("the types of a loop's variables keep changing")

    def _classify(self, paths: list[Path]) -> bool:
        known = {*self.scratch, *self.growing, *self.carried, *self.tables}
        new = {
            box: content for path in paths if not path.jump for box, content in path.writes.items()
        }
        for box in (box for box in new if box not in known):
            if isinstance(box.content, v.Opaque):  # unlike other poison, the body can read it
                raise Unsupported(box.content.reason, box.content.where)
            if isinstance(box, Cell) and isinstance(box.content, Poison):
                self.scratch.append(box)
            elif isinstance(box, Cell) and not any(isinstance(p, Box) for p in v.walk(box.content)):
                self.carried.append(box)
            elif isinstance(box, Collection) and _is_table(box, new[box]):
                self.tables.append(box)
            elif isinstance(box, Collection):
                before, after = box.content, new[box]
                fixed = isinstance(before, Items) and before.is_plain and after.is_plain
                resized = not fixed or len(before.rows) != len(after.rows)
                (self.growing if resized else self.carried).append(box)
            else:
                self.m.refuse("a loop uses up an outer iterator, or rebinds a collection")
        if self.tables and (self.carried or len(self.tables) > 1):
            self.m.refuse("a loop updates a dict, and other variables too")
        return not known.issuperset(new)

    def _leave_early(self, rounds: list[tuple[Row, list[Path]]], state_vars: list[Term]) -> None:
        """Follow the paths on which some round raises, breaks or returns."""
        m = self.m

        def carries(path: Path) -> bool:
            return not path.condition.free.isdisjoint(state_vars)

        exits: dict[Any, list[Row]] = {}
        for row, paths in rounds:
            for path in paths:
                if (path.error or path.jump) and not carries(path):
                    how = path.error or (path.jump and path.jump.target)
                    changes = {b: x for b, x in path.writes.items() if b not in self.scratch}
                    effect = (path.value, tuple(changes.values())) if path.jump else None
                    key = how, tuple(changes) if path.jump else ()
                    exits.setdefault(key, []).append(bags.restrict(row, path.condition, effect))
        exits = {
            k: rows for k, rows in exits.items() if not m.proves(t.not_(comparisons.some(m, rows)))
        }
        errors = [how for how, _ in exits if isinstance(how, type)]
        if len(exits) > len(errors) and (
            len(exits) > 1 or self.carried or self.growing or self.tables
        ):
            m.refuse("a loop may stop early, so what it has done depends on the order")
        for (how, boxes), rows in exits.items():
            if not m.branch(comparisons.some(m, rows)):
                continue
            for box in (*self.scratch, *self.growing, *self.carried, *self.tables):
                m.write(box, LEFT_OVER)
            if errors:
                for box in (box for _, paths in rounds for path in paths for box in path.writes):
                    m.write(box, LEFT_OVER)  # the round that raises may write what no other does
                # An error that hangs on the state may come in an earlier round.
                classes = {*errors, *(p.error for _, paths in rounds for p in paths if carries(p))}
                raise Raise(how if classes <= {how, None} else UnknownError)
            self._jump(how, boxes, Items(tuple(rows), self.items.order))

    def _jump(self, target: object, boxes: tuple[Box, ...], rounds: Items) -> None:
        effects = [v.freeze(row.value) for row in rounds.rows]  # one may stand for an equal other
        if any(isinstance(box, Collection) for box in boxes):
            self.m.refuse("a loop changes a collection as it stops early")
        alike = all(
            not v.mentions(row.value, row.vars)
            and comparisons.same(self.m, row.value, effects[0]) is t.TRUE
            for row in rounds.rows
        )
        value, contents = effects[0] if alike else bags.at(self.m, rounds, t.ZERO)
        for box, content in zip(boxes, contents, strict=True):
            self.m.write(box, content)
        raise Jump(target, value)

    def _gathered(self, collection: Collection, rounds: list[tuple[Row, list[Path]]]) -> Items:
        rows: list[Row] = []
        keeps_order = True
        for row, paths in rounds:
            finished = [
                (p.condition, p.writes[collection]) for p in paths if not (p.error or p.jump)
            ]
            if not all(isinstance(content, Growing) for _, content in finished):
                self.m.refuse("a loop does more to a collection than add to it")
            options = [(g, Collection(list, content.added)) for g, content in finished]
            merged = v.variants(v.choose(options)) if options else []
            for condition, option in merged:
                added = bags.whole(self.m, option.content)
                emitted = one_per_round(added)
                # Where a round emits several items, rounds whose ranks tie must not interleave.
                single = added.order is Order.LISTED and len(emitted) <= 1
                keeps_order &= single or Order.PARTIAL not in (added.order, self.items.order)
                for inner in map(self.m.renamed, emitted):
                    rank = row.rank if single and len(merged) == 1 else row.rank + inner.rank
                    outer = Row(row.vars + inner.vars, row.guard, None, rank)
                    rows.append(bags.restrict(outer, t.and_(condition, inner.guard), inner.value))
                keeps_order &= len(merged) == 1 or self.items.order is not Order.PARTIAL
        return Items(bags.live(rows), self.items.order) if keeps_order else bags.unordered(rows)


def _boxes(value: Any) -> set[Box]:
    return {part for part in v.walk(value) if isinstance(part, Box)}


def _is_table(collection: Collection, after: Any) -> bool:
    """Return whether a dict that a loop writes to has keys that are not known in advance."""
    if not issubclass(collection.cls, dict) or not isinstance(collection.content, Items):
        return False
    if not bags.is_fixed(collection) or not bags.is_fixed(Collection(collection.cls, after)):
        return True
    old, new = ([key for key, _ in v.values_of(items)] for items in (collection.content, after))
    return old != new


def require_one_key_type(m: Machine, table: Items, *added: Any) -> None:
    """A dict keeps the first of two equal keys, which shows if they differ in type."""
    given = *added, *(key for key, _ in v.values_of(table))
    keys = [form for key in given for _, form in v.variants(key)]
    kinds = {(bags.loose_shape(m, form), v.shape(form)) for form in keys}
    if len(kinds) > len({loose for loose, _ in kinds}):
        m.approximate("keys may be equal, yet of different types")


def one_per_round(added: Items) -> tuple[Row, ...]:
    """Return the ranked rows of `added`, as one row if at most one of them is ever there."""
    rows = added.rows
    exclusive = added.order is Order.LISTED and all(
        t.and_(a.guard, b.guard) is t.FALSE for i, a in enumerate(rows) for b in rows[:i]
    )
    if not exclusive or len(rows) < 2:
        return added.ranked
    value = v.choose((row.guard, row.value) for row in rows)
    return (Row((), t.or_(*(row.guard for row in rows)), value, (0,)),)


def forms_of(value: Any) -> Any:
    """Return the types that `value` can have, to tell when a wider value is no wider."""
    if isinstance(value, v.Choice):
        return frozenset(forms_of(option) for _, option in value.options)
    if isinstance(value, Collection) and isinstance(value.content, Items):
        rows = tuple(forms_of(row.value) for row in value.content.rows)
        return value.cls, rows if value.content.is_plain else frozenset(rows)
    fields = v.parts(value)
    return v.shape(value) if fields is None else (type(value), *map(forms_of, fields))
