"""What a term means: its value, once each input is a given bag. Reals are fractions.

A variable ranges over a whole sort, so the values that can pass a guard are read off the guard:
from its equations, its bounds and the inputs' records. Where they cannot be, or where a function
is known only by name, there is `NoValue`. This shares no reasoning with the prover.
"""

import contextlib
import functools
import itertools
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term


class _Held:
    """Any plain data, with a hash. It equals only what shows the same."""

    def __init__(self, value: Any) -> None:
        self.value, self._text = value, repr(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


Scope = dict[Term, Any]  # the values of variables, and of the terms that have been evaluated
LONGEST_RANGE = 200
BLANKS: dict[str, Any] = {
    t.BOOL: False, t.INT: 0, t.REAL: Fraction(0), t.FP: 0.0, t.STR: "",
    t.OBJECT: _Held(None), **t.ORIGINS,
}  # fmt: skip
_CLASSES = {sort: type(blank) for sort, blank in BLANKS.items()} | dict.fromkeys(
    (t.BOOL, t.INT, t.REAL, t.FP), numbers.Real
)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "not": operator.not_, "eq": lambda a, b: repr(a) == repr(b) if type(a) is float else a == b,
    "fp_eq": operator.eq, "lt": operator.lt, "le": operator.le,
    "add": operator.add, "neg": operator.neg, "mul": operator.mul, "div": operator.truediv,
    "floordiv": operator.floordiv, "mod": operator.mod, "floor": math.floor,
    "real": Fraction, "float": float,
    "concat": lambda *parts: "".join(parts), "length": len,
    "substring": lambda text, start, size: text[start : start + max(size, 0)] * (start >= 0),
    "prefix": str.startswith, "suffix": str.endswith, "contains": operator.contains,
    "ticks": t.count_ticks, **{sort: functools.partial(t.after_ticks, sort) for sort in t.ORIGINS},
}  # fmt: skip


class NoValue(Exception):
    """A term cannot be evaluated, or not with the effort that is allowed."""


class Interpretation:
    """`tables` gives the functions that stand for the inputs. Anywhere else they are blank."""

    def __init__(self, effort: float = math.inf) -> None:
        self.tables: dict[Any, dict[tuple[Any, ...], Any]] = {}
        self.identities: dict[str, range] = {}  # of the records, by their sort
        self._effort = effort
        self._families: dict[Any, Any] = {}

    def value(self, term: Term, scope: Scope) -> Any:
        if term.op == "const":
            return term.data
        if term not in scope:
            self._effort -= 1
            if self._effort < 0 or term.op == "var":
                raise NoValue
            scope[term] = self._computed(term, scope)
        return scope[term]

    def _computed(self, term: Term, scope: Scope) -> Any:
        if term.op == "ite":
            return self.value(term.args[1 if self.value(term.args[0], scope) else 2], scope)
        if term.op in ("and", "or"):
            return (all if term.op == "and" else any)(self.value(x, scope) for x in term.args)
        given = tuple(self.value(arg, scope) for arg in term.args)
        if term.op == "comprehension":
            if (key := (term.data.family, given)) not in self._families:
                self._families[key] = self._comprehension(term.data.family, given)
            return self._families[key][term.data.index]
        if term.op == "call":
            return self.call(term, given)
        with contextlib.suppress(ZeroDivisionError, OverflowError):  # their makers say when
            return _OPERATIONS[term.op](*given)
        return BLANKS[term.sort]

    def call(self, term: Term, given: tuple[Any, ...]) -> Any:
        if term.data in self.tables:
            return self.tables[term.data].get(given, BLANKS.get(term.sort))
        if term.data.compute is None:
            raise NoValue
        try:
            result = term.data.compute(*map(as_python, given))
        except Exception:
            return BLANKS[term.sort]
        if term.sort != t.OBJECT and not isinstance(result, _CLASSES[term.sort]):
            return BLANKS[term.sort]  # a part of an option that the result does not take
        return exactly(result, term.sort)

    def _comprehension(self, family: c.Family, given: tuple[Any, ...]) -> Sequence[Any]:
        scope, body = dict(zip(family.params, given, strict=True)), family.body
        if family.monoid == c.SUM:
            each = (self.value(body, x) for x in self.scopes(family.vars, _nonzero(body), scope))
            return [sum(each, BLANKS[body.sort])]
        if family.monoid == c.ANY:
            return [next(self.scopes(family.vars, body, scope), None) is not None]
        if family.monoid == c.SUCH:  # any will do, since a proof holds for every choice
            for found in self.scopes(family.vars, body, scope, guesses=True):
                return [found[variable] for variable in family.vars]
        raise NoValue

    def scopes(
        self, bound: Sequence[Term], guard: Term, scope: Scope, guesses: bool = False
    ) -> Iterator[Scope]:
        """Yield `scope` with all values of `bound` that pass `guard`; if it `guesses`, some."""
        if not bound:
            yield from [scope] * bool(self.value(guard, scope))
            return
        known = scope.keys()
        if not all(self.value(x, scope) for x in t.conjuncts(guard) if x.free <= known):
            return
        each = ((x, self._range(x, guard, scope, guard, {x})) for x in bound)
        variable, values = next((pair for pair in each if pair[1] is not None), (bound[0], None))
        if values is None and not (guesses and variable.sort in BLANKS):
            raise NoValue
        rest = [x for x in bound if x is not variable]
        blank = BLANKS.get(variable.sort)
        for value in dict.fromkeys(
            values if values is not None else [blank, 1][: 1 + (blank == 0)]
        ):
            yield from self.scopes(rest, guard, scope | {variable: value}, guesses)

    def _range(
        self, x: Term, test: Term, scope: Scope, around: Term, open_: set[Term]
    ) -> Iterable[Any] | None:
        """Return at least the values of `x` that can pass `test`, where `around` holds too."""
        if x.sort == t.BOOL or x.sort in self.identities:
            return self.identities.get(x.sort, (False, True))
        if x not in test.free:
            return [] if test.free <= scope.keys() and not self.value(test, scope) else None
        if test.op == "not" and test.args[0].op in ("and", "or"):
            junction = t.or_ if test.args[0].op == "and" else t.and_
            test = junction(*map(t.not_, test.args[0].args))
        if test.op == "ite":
            test = t.or_(t.and_(*test.args[:2]), t.and_(t.not_(test.args[0]), test.args[2]))
        if family := c.family_of(test, c.ANY):
            test = family.open(test.args, family.fresh_vars())
            return self._range(x, test, scope, t.and_(test, around), open_)
        if test.op == "or":
            each = [self._range(x, part, scope, t.and_(part, around), open_) for part in test.args]
            return None if None in each else [value for some in each for value in some or ()]
        if test.op == "and":
            found = (self._range(x, part, scope, around, open_) for part in test.args)
            some = next((values for values in found if values is not None), None)
            return some if some is not None else self._between(x, test.args, scope, around, open_)
        if test.op in ("eq", "fp_eq"):
            for side, other in (test.args, test.args[::-1]):
                if side is x or (side.op == "real" and side.args[0] is x):
                    values = self._possible(other, scope, around, open_)
                    return values if side is x or values is None else map(math.floor, values)
        if test.op == "call" and test.data.domain is not None and test.args[-1] is x:
            if all(arg.free <= scope.keys() for arg in test.args[:-1]):
                given = (as_python(self.value(arg, scope)) for arg in test.args[:-1])
                return list(test.data.domain(*given))
        return self._listed(x, test)

    def _listed(self, x: Term, test: Term) -> list[Any] | None:
        """An input's function is blank, and so false, on all that its table does not list."""
        if test.op != "call" or test.data not in self.tables:
            return None
        if x in test.args:
            return [given[test.args.index(x)] for given in self.tables[test.data]]
        inner = (arg for arg in test.args if arg.sort in self.identities)
        return next(
            filter(lambda found: found is not None, (self._listed(x, y) for y in inner)), None
        )

    def _between(
        self, x: Term, tests: Sequence[Term], scope: Scope, around: Term, open_: set[Term]
    ) -> range | None:
        bounds: list[list[Any] | None] = [None, None]
        for test in tests if x.sort == t.INT else ():
            if test.op in ("lt", "le") and x in test.args:
                other = 1 - test.args.index(x)
                if bounds[other] is None:
                    bounds[other] = self._possible(test.args[other], scope, around, open_)
        if (lows := bounds[0]) is None or (highs := bounds[1]) is None:
            return None
        values = range(min(lows, default=0), max(highs, default=-1) + 1)
        return values if values.stop - values.start <= LONGEST_RANGE else None

    def _possible(
        self, term: Term, scope: Scope, around: Term, open_: set[Term]
    ) -> list[Any] | None:
        """Return at least the values that `term` can have."""
        unknown = [x for x in t.variables(term) if x not in scope]
        if not open_.isdisjoint(unknown):
            return None
        ranges = [self._range(x, around, scope, around, open_ | {x}) for x in unknown]
        if None in ranges:
            return None
        picks = itertools.product(*(values or () for values in ranges))
        return [self.value(term, scope | dict(zip(unknown, x, strict=True))) for x in picks]


def _nonzero(body: Term) -> Term:
    if body.op != "ite":
        return t.const(body is not t.zero_like(body))
    condition, a, b = body.args
    return t.or_(t.and_(condition, _nonzero(a)), t.and_(t.not_(condition), _nonzero(b)))


def exactly(value: Any, sort: str) -> Any:
    if sort == t.REAL and not math.isfinite(value):
        raise NoValue
    if sort == t.OBJECT:
        return _Held(value)
    return t.const(value, sort).data if sort in (t.REAL, t.FP) else value


def as_python(value: Any) -> Any:
    if isinstance(value, _Held):
        return value.value
    return float(value) if isinstance(value, Fraction) else value
