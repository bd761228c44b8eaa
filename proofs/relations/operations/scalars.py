"""Expressions as cells. A function that is not modelled is uninterpreted."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, assert_never

from flowlaw.proofs.relations import cells as cs
from flowlaw.proofs.relations import zeros
from flowlaw.proofs.relations.blocks import Row
from flowlaw.proofs.relations.cells import Cell, present
from flowlaw.proofs.relations.context import Context
from flowlaw.proofs.relations.operations import (
    arithmetic,
    dates,
    floats,
    inverses,
    namesakes,
    synonyms,
    texts,
    udfs,
)
from flowlaw.proofs.relations.operations.arrays import Arrays
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.functions import registry, row_functions
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.expressions import Call, Expr

_CONDITIONAL = frozenset(["case", "coalesce", "and", "or"])
_ON_ITEMS = frozenset(["transform", "filter", "exists", "forall"])
_TRIMS = frozenset(["btrim", "trim_start", "trim_end"])
_IDEMPOTENT = _TRIMS | {"array_distinct", "upper", "lower", "round", "bround"}
_NEVER_NULL = frozenset(["hash", "xxhash64"])
MOST_SPECIAL_CASES = 12
_UNREPEATABLE = x.UNSTEADY | {"udf", x.Subquery}


def _refused(expr: Expr, _: Sequence[Cell]) -> Cell:
    raise Unsupported(f"{getattr(expr, 'name', 'a subquery')} is not modelled in this place")


class Scalars:
    """The expressions of one row. `special` gives a subquery, or a value that the layout draws."""

    def __init__(
        self,
        context: Context,
        row: Row,
        outer: Sequence[Cell] = (),
        special: Callable[[Expr, Sequence[Cell]], Cell] = _refused,
    ) -> None:
        self.context, self.row, self.outer, self._special = context, row, outer, special
        self._done: dict[Expr, Cell] = {}
        self._raises: dict[Expr, Term] = {}

    def cell(self, expr: Expr) -> Cell:
        if expr not in self._done:
            self._done[expr] = self._new(x.form_of(expr))
            if getattr(expr, "name", "") in _CONDITIONAL:
                self._require_no_guarded_udf(expr)
        return self._done[expr]

    def cells(self, exprs: Sequence[Expr]) -> list[Cell]:
        return [self.cell(expr) for expr in exprs]

    def _require_no_guarded_udf(self, expr: Expr) -> None:
        for part in x.parts(expr) if "udf" in expr.forms else ():
            if getattr(part, "name", "") == "udf" and not self.context.m.searching:
                self.cell(part)
                if not self.context.proves(t.not_(self._raises[part])):
                    raise Unsupported("a Python function may raise, and no condition guards one")

    def truth(self, expr: Expr, wanted: bool = True) -> Term:
        """Return whether `expr` is true, or whether it is false. Null is neither."""
        name = expr.name if isinstance(expr, Call) else ""
        if name == "not":
            return self.truth(expr.args[0], not wanted)
        if name in ("and", "or"):
            self._require_no_guarded_udf(expr)
            junction = t.and_ if (name == "and") == wanted else t.or_
            return junction(*(self.truth(arg, wanted) for arg in expr.args))
        cell = self.cell(expr)
        return t.and_(t.not_(cell.null), cell.value if wanted else t.not_(cell.value))

    def _new(self, expr: x.Form) -> Cell:
        match expr:
            case x.Ref():
                return self.row[expr.index]
            case x.Outer():
                return self.outer[expr.index]
            case x.Literal():
                return floats.constant(self.context.m, expr.value, expr.type)
            case x.Subquery():
                return self._special(expr, self.cells(expr.args))
            case Call():
                return self._call(expr)
            case x.Lambda() | x.Aggregation() | x.Over() | x.Generator():
                raise Unsupported(f"a {type(expr).__name__.lower()} is not modelled in this place")
            case _:
                assert_never(expr)

    def _call(self, call: Call) -> Cell:
        name = call.name
        if name in ("and", "or"):
            if all(cell.null is t.FALSE for cell in self.cells(call.args)):
                return present(self.truth(call))
            true = self.truth(call)
            return Cell(t.and_(t.not_(true), t.not_(self.truth(call, False))), true)
        if name == "case":
            found = self.cell(call.args[-1])
            for test, value in reversed(list(zip(call.args[::2], call.args[1::2], strict=False))):
                found = cs.chosen(self.truth(test), self.cell(value), found)
            return found
        if name in zeros.NAMES:
            return zeros.cell(call, self.cells(call.args))
        if name in x.UNSTEADY:
            return self._special(call, ())
        if (usual := synonyms.plainer(call, not self.context.meets_python)) is not None:
            return self.cell(usual)
        if (whole := self._whole_part(call)) is not None:
            return whole
        if any(isinstance(arg, x.Lambda) for arg in call.args):
            return self._with_lambda(call)
        args = self.cells(call.args)
        if (known := self._lenient(call, args)) is not None:
            return known
        registry.load()
        if not registry.CODE[name].is_strict:
            return self._uninterpreted(call, args)
        null = t.or_(*(arg.null for arg in args))
        if null is t.TRUE:
            return cs.missing(call.type)
        args = [arg._replace(null=t.FALSE) for arg in args]
        known = self._strict(call, args)
        if known is None or not (t.is_const(known.value) or call.type.is_nested):
            known = self._folded(call) or known
        return cs.nullified(known or self._uninterpreted(call, args), null)

    def _whole_part(self, call: Call) -> Cell | None:
        """Return the whole part of a quotient of ints, or of a multiple of `rand`: a bucket."""
        if call.name not in ("floor", "cast") or call.type not in (dt.INT, dt.BIGINT):
            return None
        inner = call.args[0]
        if not isinstance(inner, Call) or inner.type is not dt.DOUBLE or len(inner.args) != 2:
            return None
        a, b = inner.args
        a, b = (b, a) if inner.name == "*" and getattr(b, "name", "") == "rand" else (a, b)
        size = hazards.constant_number(b)
        if size is None or not 1 <= size < 2**31 or size % 1 or call.settings.is_postgres:
            return None
        if inner.name == "*" and getattr(a, "name", "") == "rand":
            drawn = self._special(call.but(name="rand"), ()).value
            return present(t.mod(drawn, t.const(int(size))))
        if inner.name != "/" or getattr(a, "name", "") != "cast" or not a.args[0].type.is_integral:
            return None
        number, quotient = self.cell(a.args[0]), self.cell(inner)
        otherwise = self._uninterpreted(call, [quotient._replace(null=t.FALSE)])
        found = arithmetic.whole_part(self.context, call, number.value, int(size), otherwise)
        return cs.nullified(found, number.null)

    def _lenient(self, call: Call, args: list[Cell]) -> Cell | None:
        """The functions that take nulls."""
        match call.name:
            case "isnull":
                return present(args[0].null)
            case "isnan" if floats.are_unbounded(self.context.m):
                is_nan = floats.parts(self.context.m, args[0].value).is_nan
                return present(t.and_(t.not_(args[0].null), is_nan))
            case "<=>":
                a, b = args
                if t.FALSE in (a.null, b.null):
                    return present(t.and_(t.not_(a.null), t.not_(b.null), cs.equal(a, b)))
                return present(cs.same([a], [b]))
            case "coalesce":
                return functools.reduce(lambda b, a: _unless_null(a, b), reversed(args))
            case "greatest" | "least":
                return functools.reduce(functools.partial(_extreme, call.name), args)
            case "struct":
                return Cell(t.FALSE, t.FALSE, tuple(args))
            case "array":
                return cs.array(call.type, args)
            case "window":
                ends = dates.window(call, args[0].value)
                return Cell(args[0].null, t.FALSE, tuple(map(present, ends)))
            case "membership":  # Spark's plan decides what stands in place of a null
                decided = cs.unknown(("planned", c.fresh(t.BOOL)), call.type, ())
                return cs.chosen(args[0].null, decided, args[0]._replace(null=t.FALSE))
            case "now":
                return present(t.Symbol("now", t.INT)())
            case "udf":
                found, self._raises[call] = udfs.lifted(self.context, call, args)
                return found
            case "concat_ws" if all(arg.type is dt.STRING for arg in call.args):
                joined = cs.missing(dt.STRING)
                for part in args[1:]:
                    both = present(t.concat(joined.value, args[0].value, part.value))
                    joined = cs.chosen(joined.null, part, cs.chosen(part.null, joined, both))
                return Cell(args[0].null, t.ite(joined.null, t.const(""), joined.value))
        return None

    def _strict(self, call: Call, args: list[Cell]) -> Cell | None:
        values = [arg.value for arg in args]
        match call.name:
            case "not":
                return present(t.not_(values[0]))
            case "=":
                return present(inverses.equal(*args))
            case "<":
                return present(cs.less(*args))
            case "<=":
                return present(t.not_(cs.less(*reversed(args))))
            case "field":
                return args[0].fields[int(call.detail)]
            case "cast" if _only_renames(call.args[0].type, call.type):
                return args[0]
            case "cast" if call.type in (dt.INT, dt.BIGINT) and cs.head(values[0]) == "date_format":
                (instant, pattern), settings = values[0].args, values[0].data.name[3]
                is_known = t.is_const(pattern) and settings.zone == "UTC"
                m = self.context.m
                if is_known and (number := dates.formatted(m, instant, pattern.data)) is not None:
                    return present(number)
        if call.name == "cast" and call.args[0].type is dt.STRING:
            if (value := inverses.read_back(values[0], call.type, call.settings)) is not None:
                return present(value)
        if call.args and call.args[0].type.is_nested:
            return self.arrays.computed(call, args)
        if call.name == "date_format" and (usual := dates.usual_instant(call, *values)) is not None:
            return self._uninterpreted(call, [present(usual), args[1]])
        if call.name == "make_date":
            is_valid, day = dates.made(*values)
            return cs.chosen(is_valid, present(day), self._uninterpreted(call, args))
        if self.context.meets_python:
            if (shared := namesakes.computed(self.context, call, values)) is not None:
                return present(shared)
        for known in (texts.computed(call, values), dates.computed(call, values)):
            if known is not None:
                return present(known)
        return arithmetic.computed(self.context, call, values)

    @property
    def arrays(self) -> Arrays:
        return Arrays(
            self.context,
            lambda body, item, outer: Scalars(self.context, {0: item}, outer).cell(body),
        )

    def _folded(self, call: Call) -> Cell | None:
        if not row_functions.is_constant(call):
            return None
        try:
            value = row_functions.compiled(call)((), row_functions.Trying())
            return floats.constant(self.context.m, value, call.type)
        except row_functions.FAILURES:
            return None

    def _uninterpreted(self, call: Call, args: list[Cell]) -> Cell:
        code, kinds = registry.CODE[call.name], tuple(arg.type.bare for arg in call.args)
        if any(part.is_floating for kind in kinds for part in kind.within()):
            self.context.m.assume(floats.ONE_ZERO)
        parts = [part for arg in args for part in cs.flat(arg)[code.is_strict :]]
        if call.name in _TRIMS and not parts[1:] and cs.head(parts[0]) in _TRIMS - {call.name}:
            if not parts[0].args[1:]:  # so both ends are trimmed
                return self._uninterpreted(call.but(name="btrim"), [present(parts[0].args[0])])
        name = call.name, kinds, call.type.bare, call.settings, call.detail
        found = cs.unknown(name, call.type, parts)
        if call.name in _TRIMS and not parts[1:] and cs.head(parts[0]) in ("lower", "upper"):
            # No change of case makes a space, or takes one away.
            inner = self._uninterpreted(call, [present(parts[0].args[0])])
            return Cell(inner.null, parts[0].data(inner.value))
        if call.name in _IDEMPOTENT and parts[0].op == "call" and not call.type.is_integral:
            if (parts[0].data, parts[0].args[1:]) == (found.value.data, tuple(parts[1:])):
                return args[0]
        is_total = code.is_strict and not code.gives_null and not call.settings.is_lenient
        is_text = call.name == "cast" and call.type is dt.STRING
        if is_total or is_text or call.name in _NEVER_NULL:
            found = found._replace(null=t.FALSE)
        elif call.name == "flatten":
            found = found._replace(null=self.arrays.is_null(call, args[0].value))
        if not code.is_strict and (known := self._folded(call)):
            return known
        self.context.opaque[call.name] = None
        return self._with_special_cases(call, args, found)

    def _with_special_cases(self, call: Call, args: list[Cell], found: Cell) -> Cell:
        """Compute a function of one column where it takes one of the literals to another."""
        varying = [i for i, arg in enumerate(call.args) if not row_functions.is_constant(arg)]
        if len(varying) != 1 or call.type is not dt.STRING:
            return found
        (i,), literals = varying, self.context.literals
        alike = [each for each in literals if each.type is call.args[i].type is dt.STRING]
        for given in alike if len(alike) <= MOST_SPECIAL_CASES else ():
            result = self._folded(call.but(args=(*call.args[:i], given, *call.args[i + 1 :])))
            if result and any(result.value is t.const(o.value) for o in alike if o is not given):
                found = cs.chosen(cs.same([args[i]], [self.cell(given)]), result, found)
        return found

    def _with_lambda(self, call: Call) -> Cell:
        shape: list[Any] = []
        given: list[Cell] = []
        for arg in call.args:
            is_lambda = isinstance(arg, x.Lambda)
            if isinstance(arg, x.Lambda) and not arg.body.forms.isdisjoint(_UNREPEATABLE):
                raise Unsupported(f"the function that {call.name} is given is not modelled")
            shape.append((getattr(arg, "body", None), arg.type.bare))
            given += self.cells(arg.args if is_lambda else [arg])
        if call.name in _ON_ITEMS and shape[1][0].reads <= {0}:
            return self.arrays.with_lambda(call, given[0], given[1:])
        self.context.opaque[call.name] = None
        name = call.name, tuple(shape), call.type.bare, call.settings, call.detail
        return cs.unknown(name, call.type, cs.flat(*given))


def _only_renames(source: dt.DataType, target: dt.DataType) -> bool:
    if source.name == target.name == "struct":
        return all(map(_only_renames, source.parts, target.parts))
    return source.bare is target.bare


def _unless_null(a: Cell, b: Cell) -> Cell:
    return cs.chosen(a.null, b, a)._replace(null=t.and_(a.null, b.null))


def _extreme(name: str, a: Cell, b: Cell) -> Cell:
    is_better = cs.less(a, b) if name == "greatest" else cs.less(b, a)
    found = cs.chosen(t.or_(a.null, t.and_(t.not_(b.null), is_better)), b, a)
    return found._replace(null=t.and_(a.null, b.null))
