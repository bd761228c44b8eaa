"""Which fields of a record a function reads, writes and copies.

The function is lifted on a record in which each field depends on a variable of its own, so the free
variables of a term name the fields that it came from. Reads and writes are over-approximated, and
a copy is reported only where every path of the function makes it.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import plan, types
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import loops, operators, unknowns
from flowlaw.spec.lifter.interpreter import Lifter
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Deferred

# The positions and names that lead to a field. A list or an optional value is one field.
Path = tuple[Any, ...]
Fields = frozenset[Path]
Role = Literal["map", "filter", "flatMap"]

ROLES: dict[type, Role] = {plan.Map: "map", plan.Filter: "filter", plan.FlatMap: "flatMap"}


@dataclass(frozen=True)
class Access:
    record: types.Type
    result: types.Type | None  # of the records emitted, if it can be told
    copies: Mapping[Path, Path]  # for an output field, the input field that it always equals
    computes: Mapping[Path, Fields]  # for each other output field, those that it depends on
    emits: tuple[int, int | None] = (1, 1)  # the fewest and most records a call; None: no limit
    decides: Fields = frozenset()  # what their number depends on
    raises: Fields | None = None  # what raising depends on; None: it never raises

    @property
    def constant(self) -> Fields:
        """The fields that are copied to the place where they were."""
        return frozenset(path for path, origin in self.copies.items() if path == origin)

    @property
    def reads(self) -> Fields:
        moved = (origin for path, origin in self.copies.items() if path != origin)
        return self.decides.union(moved, self.raises or (), *self.computes.values())

    @property
    def writes(self) -> Fields:
        """The fields that are added, changed or dropped."""
        return frozenset([*leaves(self.record), *self.copies, *self.computes]) - self.constant

    @property
    def uses(self) -> Fields:
        """The fields that the function needs, to read or to pass on."""
        return self.reads | self.constant

    def origin(self, path: Path) -> Path | None:
        """Return the part of the input that the output at `path` is a copy of, as a whole."""
        if path in self.copies or self.result is None:
            return self.copies.get(path)
        kind = type_at(self.result, path)
        if kind is None or not (inner := list(leaves(kind))) or path + inner[0] not in self.copies:
            return None
        start = self.copies[path + inner[0]][: -len(inner[0])]
        is_whole = all(self.copies.get(path + rest) == start + rest for rest in inner)
        return start if is_whole and type_at(self.record, start) == kind else None


def leaves(kind: types.Type, path: Path = ()) -> Iterator[Path]:
    """Yield the fields of a record of type `kind`, each with `path` in front."""
    if isinstance(kind, types.Struct) and kind.fields:
        for name, field in zip(kind.names, kind.fields, strict=True):
            yield from leaves(field, (*path, name))
    else:
        yield path


def type_at(kind: types.Type, path: Path) -> types.Type | None:
    for name in path:
        if not isinstance(kind, types.Struct) or name not in kind.names:
            return None
        kind = kind.fields[kind.names.index(name)]
    return kind


def is_within(path: Path, whole: Path) -> bool:
    return path[: len(whole)] == whole


def describe(paths: Iterable[Path]) -> str:
    """Return words such as "field 1" or "fields 1.price and 2"."""
    *others, last = sorted(".".join(map(str, path)) for path in paths)
    if others:
        return f"fields {', '.join(others)} and {last}"
    return f"field {last}" if last else "the whole record"


def access(function: Any, record_type: types.Type, role: Role = "map") -> Access:
    """Return what `function` does to records of this type. It must lift, or is `Unsupported`."""
    return _Analysis(record_type).of(function, role)


def access_of(node: plan.Elementwise, record_type: types.Type) -> Access:
    return access(node.function, record_type, ROLES[type(node)])


@dataclass(frozen=True)
class _Emitted:
    """A record that one path of the function may emit."""

    condition: Term
    row: v.Row


class _Analysis:
    def __init__(self, kind: types.Type) -> None:
        self._m = Lifter()
        self._kind = kind
        self._field_of: dict[Term, Path] = {}
        self._inputs: dict[Path, Any] = {}

    def of(self, function: Any, role: Role) -> Access:
        m, record = self._m, self._unknown(self._kind, ())

        def emit() -> v.Items:
            result = m.call(function, record)
            if role == "filter":
                return v.Items((v.Row((), v.as_term(operators.truth(m, result)), record),))
            return v.Items.of([result]) if role == "map" else loops.drain(m, result)

        paths = m.explore(emit)
        returning = [path for path in paths if path.error is None]
        if any(path.writes for path in paths):
            raise Unsupported("a function changes its argument or a variable that it captured")
        emitted = [
            _Emitted(path.condition, row)
            for path in returning
            for row in path.value.rows
            if row.guard is not t.FALSE
        ]
        counts = [_count(path.value) for path in returning] or [(0, 0)]
        mosts = [most for _, most in counts if most is not None]
        emits = min(few for few, _ in counts), max(mosts) if len(mosts) == len(counts) else None
        # Where all other paths raise, the one that returns has nothing to choose.
        choosing = self._sources([path.condition for path in returning if len(returning) > 1])
        guards = self._sources([(e.row.guard, e.row.rank) for e in emitted])
        failures = [path.condition for path in paths if path.error is not None]
        copies, computes = self._outputs(emitted, choosing | guards)
        return Access(
            self._kind,
            self._kind if role == "filter" else self._type([e.row.value for e in emitted]),
            copies,
            computes,
            emits,
            frozenset() if emits[0] == emits[1] else choosing | guards,
            self._sources(failures) if failures else None,
        )

    def _unknown(self, kind: types.Type, path: Path) -> Any:
        if isinstance(kind, types.Struct) and kind.fields:
            named = zip(kind.names, kind.fields, strict=True)
            parts = [self._unknown(field, (*path, name)) for name, field in named]
            given = tuple(types.Constant(part, type(part)) for part in parts)
            return unknowns.unknown(self._m, dataclasses.replace(kind, fields=given), "record")
        variable = self._m.fresh(t.INT)
        self._field_of[variable] = path
        self._inputs[path] = unknowns.unknown(self._m, kind, f"field {path}", [variable])
        return self._inputs[path]

    def _sources(self, values: Sequence[Any]) -> Fields:
        found: set[Path] = set()
        for part in v.walk(tuple(values)):
            if isinstance(part, Term):
                if part.tags:
                    raise Unsupported("the function depends on the order of a group or set")
                found.update(self._field_of[x] for x in part.free if x in self._field_of)
            elif isinstance(part, v.Lazy):
                raise Unsupported("a function returns an iterator inside its result")
            elif isinstance(part, v.Poison):
                held = [p for p, x in self._inputs.items() if any(y is part for y in v.walk(x))]
                if not held:
                    raise Unsupported(part.reason)
                found.update(held)
        return frozenset(found)

    def _outputs(
        self, emitted: Sequence[_Emitted], choosing: Fields
    ) -> tuple[dict[Path, Path], dict[Path, Fields]]:
        copies, computes = {}, {}
        for path, values in _columns([e.row.value for e in emitted]):
            candidates = [path, *self._inputs] if path in self._inputs else self._inputs
            for origin in candidates:
                held = self._inputs[origin]
                # A field of one possible value equals much that was not copied from it.
                is_known = isinstance(type_at(self._kind, origin), types.Constant | types.Struct)
                pairs = zip(values, emitted, strict=True)
                if (origin == path or not is_known) and all(
                    _is_copy(value, held, e.condition) for value, e in pairs
                ):
                    copies[path] = origin
                    break
            else:
                varies = not all(_is_same(value, values[0]) for value in values)
                computes[path] = self._sources(values) | (choosing if varies else frozenset())
        return copies, computes

    def _type(self, values: Sequence[Any]) -> types.Type | None:
        options = [self._type_of(value) for value in values]
        known = [option for option in options if option is not None]
        return _joined(known) if known and len(known) == len(options) else None

    def _type_of(self, value: Any) -> types.Type | None:
        for path, held in self._inputs.items():
            if _is_same(value, held):
                return type_at(self._kind, path)
        if isinstance(value, v.Choice):
            return self._type([option for _, option in value.options])
        cls = v.class_of(value)
        if (named := _named(value)) is not None:
            fields = tuple(filter(None, map(self._type_of, named.values())))
            return types.Struct(cls, tuple(named), fields) if len(fields) == len(named) else None
        if isinstance(value, v.Collection) and cls in (*types.COLLECTIONS, dict):
            element = self._type(v.values_of(value.content))
            return element and types.Many(cls, element)
        if value is None:
            return types.NONE
        return types.Scalar(cls) if cls in types.SCALARS else None


def _count(items: v.Items) -> tuple[int, int | None]:
    rows = [row for row in items.rows if row.guard is not t.FALSE]
    sure = 0 if items.limit is not None else sum(r.guard is t.TRUE and not r.vars for r in rows)
    return sure, None if any(row.vars for row in rows) else len(rows)


def _joined(options: Sequence[types.Type]) -> types.Type:
    """Return the type of any of `options`, as one record if they all have one shape."""
    structs = [option for option in options if isinstance(option, types.Struct)]
    if len(structs) < len(options) or len({(s.cls, s.names) for s in structs}) > 1:
        return types.one_of(options)
    columns = zip(*(struct.fields for struct in structs), strict=True)
    return dataclasses.replace(structs[0], fields=tuple(map(_joined, columns)))


def _named(value: Any) -> dict[Any, Any] | None:
    """Return the parts of a tuple, dataclass or dict with fixed keys."""
    if isinstance(value, v.Collection):
        is_record = value.cls is dict and bags.is_fixed(value)
        return dict(v.values_of(value.content)) if is_record else None
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if v.is_record(value) and not isinstance(value, v.Closure | v.Method | v.Match | Deferred):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _columns(values: Sequence[Any], path: Path = ()) -> Iterator[tuple[Path, Sequence[Any]]]:
    """Yield each field that all `values` have, and what each of them holds there."""
    records = [named for value in values if (named := _named(value))]
    shapes = {tuple(named) for named in records}
    if len(records) == len(values) and len(shapes) == len(set(map(v.class_of, values))) == 1:
        for name in records[0]:
            yield from _columns([named[name] for named in records], (*path, name))
    elif values:
        yield path, values


def _is_same(a: Any, b: Any) -> bool:
    def outline(value: Any) -> list[Any]:
        return [
            (type(part), part) if part is None or v.is_scalar(part) else
            (v.class_of(part), len(inner)) if (inner := v.parts(part)) is not None else
            id(part)
            for part in v.walk(value)
        ]  # fmt: skip

    return a is b or outline(a) == outline(b)


def _is_copy(value: Any, held: Any, condition: Term) -> bool:
    """Return whether `value` is the input `held`, or the option that it is on this path."""
    known = set(t.conjuncts(condition))
    return _is_same(value, held) or any(
        known.issuperset(t.conjuncts(guard)) and _is_same(value, option)
        for guard, option in (held.options if isinstance(held, v.Choice) else ())
    )
