"""The backend of one run of a program that a proof traces. Nothing is computed.

An RDD that becomes a DataFrame is a `Detour`, and a value that is read is a subquery.
"""

import dis
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

from flowlaw.checkers.programs import printing
from flowlaw.checkers.programs.read_rows import (
    SEVERAL,
    AnyRow,
    ReadRows,
    ReadTable,
    Unread,
    WideRow,
)
from flowlaw.checkers.programs.read_values import EXACT, ReadValue, widened
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations.detours import Detour, Detours, Origin
from flowlaw.semantics.placement import shipping
from flowlaw.semantics.reference.traces import RESULT
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.errors import Location, Unsupported, caller_location, is_user_frame
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.columns import conversions, types
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.influence.instants import Site, site_at
from flowlaw.spec.inputs.rows import spark_names
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.python.captures import Reach, reach
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.symbolic.machine import Floats

MOST_CASES = 32
MOST_AT_ONCE = 3  # columns of a row, each of which may be null and so doubles the cases
_INSTANTS = {str: dt.STRING, date: dt.DATE, datetime: dt.TIMESTAMP}
ONE_INSTANT = "both programs read the clock at the same instant"


class Output(NamedTuple):
    relation: n.Relation
    form: str = "rows"  # outputs of different forms are never equal
    schema: DataType | None = None  # of a DataFrame

    @staticmethod
    def of(frame: Frame) -> "Output":
        return Output(frame.exposed.relation, schema=frame.schema)


class Collected(Unread):
    """The records that an action gives. They can only be returned."""

    def __init__(self, tracer: "Tracer", action: plan.Action) -> None:
        super().__init__(tracer, "the driver reads the records of an RDD")
        self._tracer, self.action = tracer, action

    def __len__(self) -> int:  # type: ignore[override]
        """`isEmpty` asks for the first record, which a DataFrame's own RDD has if that has rows."""
        action = self.action
        known = self._tracer.detours.relations.get(getattr(action.source, "index", -1))
        if known is None or not isinstance(action, plan.Take) or action.count != 1:
            self._refuse()
        return int(self._tracer.has_rows(known))

    def mapped(self, function: plan.Function) -> "Collected":
        """Return the list of what `function` makes of each record."""
        action, step = self.action, self.action.step
        if isinstance(action, plan.Top):
            key, ascends = action.key or adapters.identity, not action.largest
            ordered = plan.Sort(action.source, key, ascends, step=step)
            action = plan.Take(ordered, action.count, step=step)
        source = plan.Map(action.source, function, step=step)
        return Collected(self._tracer, replace(action, source=source))


class Stop(BaseException):
    """Ends a trace, past the program's own handlers."""


class Tracer(Backend):
    """`instants` are the places where the program makes a literal of the clock.

    If it `is_excused`, an empty RDD without a schema gives no rows, where Spark raises.
    """

    def __init__(
        self,
        attempt: Attempt,
        detours: Detours,
        decisions: list[bool],
        instants: dict[Site, str],
        is_excused: bool = False,
    ) -> None:
        self.attempt, self.detours, self._decisions = attempt, detours, decisions
        self._instants, self._is_excused = instants, is_excused
        self.prints, self.loop = False, None
        self._columns: dict[n.Relation, set[int]] = {}  # that were read of each only row
        self.caller: FrameType | None = None
        self.tokens: list[tuple[Any, str]] = []  # each printed value, and how it was formatted
        self.tests: dict[x.Expr, bool] = {}
        self.reads: list[n.Relation] = []
        self.written: dict[str, Frame] = {}
        self.obstacle: Unsupported | None = None
        self.has_given_values = False
        self.doubt: Unsupported | None = None  # that the program took such a value for a real one

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the ways in which the program can tell a `ReadValue` from what it stands for."""

        def seen(frame: FrameType, event: str, detail: Any) -> Any:
            code = frame.f_code
            if not is_user_frame(frame):
                return None
            frame.f_trace_lines = False
            is_error = event == "exception" and issubclass(detail[0], TypeError | AttributeError)
            if is_error or {"type", "id"} & _globals_read(code):
                what = "the driver may look at the class of a value that it has read"
                self.doubt = Unsupported(what, Location(code.co_filename, frame.f_lineno))
            return seen

        before = sys.gettrace()
        sys.settrace(seen)
        try:
            yield
        finally:
            sys.settrace(before)

    def decide(self, test: x.Expr) -> bool:
        if test not in self.tests:
            if len(self.tests) == MOST_CASES:
                self.refuse("a loop on the driver depends on the rows")
            self._decisions += [True] * (len(self.tests) == len(self._decisions))
            self.tests[test] = self._decisions[len(self.tests)]
        return self.tests[test]

    def refuse(self, reason: str) -> NoReturn:
        self.obstacle = self.obstacle or Unsupported(reason, caller_location())
        raise Stop

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        if not certain and reach(value) is not Reach.FIXED:
            self.refuse("the layout decides when a function of an RDD is pickled")
        return shipping.snapshot(value)

    def rows_of(self, frame: Frame) -> list[tuple[Any, ...]]:
        if _may_have_several(relation := frame.exposed.relation):
            self.refuse(SEVERAL)
        one = self._only_row(relation)
        return [] if one is None else [self._row(one)]

    def _only_row(self, relation: n.Relation) -> n.Relation | None:
        if n.has_one_row(whole := _unlimited(relation)):
            return whole
        return relation if self.has_rows(relation) else None

    def first_of(self, frame: Frame) -> list[Any]:
        """Return the list of Rows of a DataFrame that has at most one."""
        self.has_given_values = True
        if (one := self._only_row(frame.exposed.relation)) is None:
            return []
        row = WideRow(self, one, frame.schema)
        return [row if len(row) > MOST_AT_ONCE else row._whole()]

    def listed(self, frame: Frame, rows: Callable[[], list[Any]]) -> Any:
        self.has_given_values = True
        is_long = _may_have_several(frame.exposed.relation)
        return ReadRows(self, frame.exposed) if is_long else self.first_of(frame)

    def in_pandas(self, frame: Frame, table: Callable[[], Any]) -> Any:
        self.has_given_values = True
        return ReadTable(self, frame.exposed)

    def token(self, value: Any, manner: str) -> int:
        if not (self.prints and printing.is_printing()):
            self.refuse("this use of a value that the driver has read is not modelled in proofs")
        self.tokens.append((value, manner))
        return printing.FIRST_TOKEN + len(self.tokens) - 1

    def literal(self, value: Any) -> Any:
        frame = printing.user_frame() if self._instants else None
        if frame is None or (text := self._instants.get(site_at(frame))) is None:
            return value
        if type(value) not in _INSTANTS:
            self.refuse(f"a {type(value).__name__} that is made of the clock is not modelled")
        self.attempt.m.assume(ONE_INSTANT)
        return ReadValue(self, self.detours.value(text, _INSTANTS[type(value)]))

    def argument(self, index: int) -> Any:
        """Return a plain argument. Each of its constants and classes is a case."""
        self.has_given_values = True
        *others, last = self.or_stop(self.detours.options, self.attempt, index)
        value = next((value for test, value in others if self.decide(test)), last[1])
        if not isinstance(value, x.Expr):
            return value
        is_ordinary = self.attempt.m.floats is not Floats.UNBOUNDED
        return (
            self.decide(value) if value.type is dt.BOOLEAN else ReadValue(self, value, is_ordinary)
        )

    def has_rows(self, relation: n.Relation) -> bool:
        return self.decide(x.Subquery(dt.BOOLEAN, False, (), relation, True))

    def _row(self, relation: n.Relation) -> tuple[Any, ...]:
        return tuple(self.value_in(relation, i) for i in range(len(relation.columns)))

    def value_in(self, relation: n.Relation, index: int) -> Any:
        """Return a value of the only row of `relation`."""
        self.has_given_values, column = True, relation.columns[index]
        (read := self._columns.setdefault(relation, set())).add(index)
        if len(read) > 1:  # they must go together
            self.reads.append(n.project(relation, [relation.columns[i] for i in sorted(read)]))
        expr = x.Subquery(column.type, True, (), n.project(relation, [column]), False)
        if not _is_a_count(relation, column) and self.decide(apply("isnull", EXACT, expr)):
            return None
        return self.decide(expr) if column.type is dt.BOOLEAN else ReadValue(self, expr)

    def plan_of(self, frame: Frame) -> plan.Plan:
        index = self.or_stop(self.detours.source, frame.exposed.relation, frame.schema)
        return plan.Source(index, step=plan.Step("rdd", caller_location()))

    def frame_of(self, rdd: Any, schema: Any) -> Frame:
        records = rdd._plan()
        if schema is not None and not isinstance(schema, list | tuple):
            if (kind := types.as_schema(schema)).name != "struct":
                self.refuse("a DataFrame of an RDD of bare values is not modelled in proofs")
            return Frame.of(self.detours.scan(Detour(records, kind)), kind.names)
        kind = self.or_stop(self.detours.inferred, self.attempt, records)
        if kind.name != "struct" or len(schema or ()) > len(kind.names):
            self.refuse("the names of the columns do not fit the records of the RDD")
        scan = self.detours.scan(Detour(records, kind, is_inferred=True))
        if not (self._is_excused or self.has_rows(scan)):
            raise NoSchema("RDD is empty")
        return Frame.of(scan, [*(schema or ()), *kind.names[len(schema or ()) :]])

    def perform(self, action: plan.Action) -> Any:
        if isinstance(action, plan.Collect | plan.Top | plan.Take):
            return Collected(self, action)
        if isinstance(action, plan.Probe):
            return None  # a proof shows that no step raises
        relation, is_tuple = self.or_stop(self.detours.result, self.attempt, action)
        return self._row(relation) if is_tuple else self._row(relation)[0]

    def or_stop(self, step: Any, *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except Unsupported as obstacle:
            self.obstacle = self.obstacle or obstacle
            raise Stop from None

    def outputs(self, result: Any, name: str = RESULT) -> Iterator[tuple[str, Output]]:
        cls = type(result)
        if cls is ReadValue or cls in (bool, int, float, str):
            expr = result._expr if cls is ReadValue else widened(conversions.literal_of(result))
            form = "a number" if expr.type.is_numeric else f"a {expr.type}"
            yield name, Output(n.project(n.ONE_ROW, [expr]), form)
        elif cls is ReadRows:
            form = "first collected rows" if result._frame.relation.sort else "collected rows"
            yield name, Output(result._frame.relation, form, result._frame.schema)
        elif cls is ReadTable:
            relation, schema = result._frame.relation, result._frame.schema
            if relation.sort is None and _may_have_several(relation):
                raise Unsupported("a table of pandas is made of rows that have no order")
            yield name, Output(relation, f"{'first ' * bool(relation.sort)}in pandas {schema.bare}")
        elif cls is WideRow:
            yield from self.outputs(result._whole(), name)
        elif cls in (set, dict) and [*map(type, result)] == [AnyRow]:
            yield name, self._entries(next(iter(result)), result)
        elif cls is list and [*map(type, result)] == [AnyRow]:
            relation = result[0]._relation
            if relation.sort is None:
                raise Unsupported("a list is made of rows that have no order")
            kinds = [column.type.bare for column in relation.columns]
            yield (
                name,
                Output(relation, f"first of {kinds if result[0]._index is None else kinds[0]}"),
            )
        elif isinstance(result, Unread) and cls is not Collected:
            raise Unsupported(result.reason)
        elif (frame := frame_of(result)) is not None:
            yield name, Output.of(frame)
        elif cls is Collected or isinstance(result, Dataset):
            yield name, self._records(result.action if cls is Collected else result._plan())
        elif (cls in (tuple, list, dict) or spark_names(cls)) and result:
            for key, part in result.items() if cls is dict else enumerate(result):
                yield from self.outputs(part, f"{name}, {cls.__name__}[{key!r}]")
        elif result is None:
            yield from [(name, Output(n.ONE_ROW, "None"))] * (name != RESULT)
        else:
            raise Unsupported(
                f"a result of the class {cls.__name__} is not modelled beside queries"
            )

    def _entries(self, key: AnyRow, whole: Any) -> Output:
        """Return a set or a dict that a comprehension has made. No key may have two values."""
        source, value = (
            key._frame.relation,
            next(iter(whole.values())) if type(whole) is dict else None,
        )
        picked: list[Any] = [key, *[value] * (type(value) is AnyRow)]
        columns = [source.columns[row._index] for row in picked if row._index is not None]
        if len(columns) < len(picked) or any(
            c.type.is_nested or c.type.is_floating for c in columns[:1]
        ):
            raise Unsupported("a set or a dict of rows or floats is not modelled in proofs")
        entries = n.Aggregate((source,), tuple(columns), ())
        if picked[1:]:
            pairs = n.Join((entries, entries), "inner", x.TRUE)
            first, one, second, other = pairs.columns
            differs = apply("not", EXACT, apply("<=>", EXACT, one, other))
            clashes = apply("and", EXACT, apply("<=>", EXACT, first, second), differs)
            if self.has_rows(n.Filter((pairs,), clashes)):
                self.refuse("a dict is made of rows of which two may have one key")
        constant = "" if picked[1:] else repr(value)
        return Output(
            entries, f"a {type(whole).__name__} of {[c.type.bare for c in columns]}{constant}"
        )

    def _records(self, origin: Origin) -> Output:
        relation, are_tuples = self.detours.result(self.attempt, origin)
        if isinstance(origin, plan.Top | plan.Take):
            # A list keeps its order, whatever a check does with that of a dataset.
            return Output(relation, "first rows" if are_tuples else "first values")
        return Output(relation, "rows" if are_tuples else "values")


@functools.lru_cache(maxsize=256)
def _globals_read(code: CodeType) -> frozenset[str]:
    return frozenset(op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")


class NoSchema(ValueError):
    """Spark infers no schema from an empty RDD."""


def _unlimited(relation: n.Relation) -> n.Relation:
    is_start = isinstance(relation, n.Limit) and relation.count and not relation.offset
    return relation.source if is_start else relation


def _may_have_several(relation: n.Relation) -> bool:
    is_first = isinstance(relation, n.Limit) and relation.count == 1
    return not (is_first or n.has_one_row(_unlimited(relation)))


def _is_a_count(relation: n.Relation, expr: x.Expr) -> bool:
    while isinstance(relation, n.Project | n.Aggregate) and isinstance(expr, x.Ref):
        relation, expr = relation.source, relation.expressions[expr.index]
    return getattr(expr, "name", "") == "count"
