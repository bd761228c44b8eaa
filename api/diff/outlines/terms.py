"""Expressions on columns of unknown types, in a normal form. Each rule holds for every type.

A call has the name of its function. Every other term has a name that starts with `@`.
"""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.functions import registry
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.relations.interning import Interned
from flowlaw.spec.relations.settings import Settings

# Each is a value of the row at hand. What it holds tells which, and is about other rows.
LEAVES = frozenset("@row @side @over @key @aggregate @item @lookup".split())
COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_OPPOSITES = {"=": "!=", "<": ">=", "<=": ">", "isnull": "isnotnull", "and": "or"}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_STRICT = (*COMPARISONS, "in", "like", "rlike", "contains", "startswith", "endswith")
_NULL_ON_NULL = "length trim ltrim rtrim upper lower year month dayofmonth + - *".split()
_SYMMETRIC = frozenset("= != <=> + *".split())
_SETS = ("@set", "@either")
_SYNONYMS = {"when": "case", "if": "case", "==": "=", "<>": "!=", "!": "not", "mean": "avg"}
_SYNONYMS |= {"nvl": "coalesce", "ifnull": "coalesce", "substr": "substring", "pow": "power"}
_SYNONYMS |= {"day": "dayofmonth", "stddev_samp": "stddev", "equal_null": "<=>"}
_COUNTS = {"nvl": 2, "ifnull": 2, "if": 3}  # their synonyms take any number of arguments
# Any other operation may fail on some rows, so it matters which rows get to it.
_SAFE = LEAVES.union(
    COMPARISONS,
    """@column @nth @value @held @given @either @renamed @truth @order @set @reduce @function
    @window and or not isnull isnotnull <=> in + - * case coalesce trim ltrim rtrim upper lower
    length concat concat_ws substring contains startswith endswith explode explode_outer
    @parameter @field size struct""".split(),
    ["@or alias"],
)
_RANKS = ("row_number", "rank", "dense_rank")
_FIXED_TYPES = {
    name: kind
    for kind, names in {
        dt.BOOLEAN: " ".join([*_OPPOSITES, *_STRICT, "not <=> ilike isnan array_contains @truth"]),
        dt.INT: "row_number rank dense_rank year month dayofmonth hour minute length size datediff",
        dt.BIGINT: "count",
        dt.STRING: "upper lower trim ltrim rtrim concat_ws date_format regexp_replace sha2 md5",
        dt.DATE: "to_date",
    }.items()
    for name in names.split()
}
_KEEP_TYPES = ("@held", "@side", "@over", "@window", "@key", "@aggregate")  # of their first part
_UNCERTAIN = ("@either", "@renamed", "@or alias")  # not all the columns in them need exist
_TOTAL = "and or not isnull isnotnull @row @item @order @set".split()  # if their parts fit
_LIKE = re.compile(r"(%?)([^%_\\]+)(%?)")
_OF_PATTERNS = {("%", "%"): "contains", ("", "%"): "startswith", ("%", ""): "endswith"}


def give_up(*_given: Any, **_named: Any) -> NoReturn:
    raise Refused("the job needs to know its tables or its arguments")


class Term(Interned):
    op: str
    args: tuple[Any, ...]

    @functools.cached_property
    def operands(self) -> tuple["Term", ...]:
        return () if self.op in LEAVES else tuple(a for a in self.args if isinstance(a, Term))

    @functools.cached_property
    def ops(self) -> frozenset[str]:
        return frozenset([self.op]).union(*(operand.ops for operand in self.operands))

    @property
    def is_safe(self) -> bool:
        return self.ops <= _SAFE

    @functools.cached_property
    def kind(self) -> DataType | None:
        """Its type, if that is the same in every schema."""
        match self.op, self.args:
            case "@value", (literal,):
                return literal.type  # type: ignore[no-any-return]
            case "@cast" | "@nth", (_, kind, _):
                return kind  # type: ignore[no-any-return]
            case "@reduce" | "@function", (name, _, _, _, *args):
                return _result_type(name, args)
        return self.args[0].kind if self.op in _KEEP_TYPES else _result_type(self.op, self.operands)


def term(op: str, *args: Any) -> Term:
    is_free = op in _SETS or (op in _SYMMETRIC and _may_swap(*args))
    return Term(op, tuple(sorted(args, key=id)) if is_free else args)


def _may_swap(*operands: Term) -> bool:
    """After an operand that is null, Spark does not compute the other."""
    is_constant = (x.op == "@value" and x.args[0].value is not None for x in operands)
    return any(is_constant) or all(x.is_safe for x in operands)


def value(given: Any, kind: DataType) -> Term:
    return term("@value", x.literal(given, kind))


TRUE, NULL = value(True, dt.BOOLEAN), value(None, dt.VOID)
ZERO, ONE = value(0, dt.INT), value(1, dt.INT)


def _result_type(name: str, args: Sequence[Term]) -> DataType | None:
    if name == "datediff" and args[2:]:
        return dt.BIGINT
    if name in _FIXED_TYPES or name not in registry.RULES or not all(a.kind for a in args):
        return _FIXED_TYPES.get(name)
    given = [a.args[0] if a.op == "@value" else x.ref(i, a.kind) for i, a in enumerate(args)]
    try:
        kinds = {registry.apply(name, Settings(is_ansi=b), *given).type for b in (True, False)}
    except (PySparkException, FlowlawError, Refused):
        return None
    return None if len(kinds) > 1 else kinds.pop()


def rewritten(root: Term, change: Callable[[Term], Term | None]) -> Term:
    """Put what `change` gives in place of each outermost part for which it gives anything."""

    @functools.cache
    def visit(part: Term) -> Term:
        if (new := change(part)) or not part.operands:
            return new or part
        return term(part.op, *(visit(a) if isinstance(a, Term) else a for a in part.args))

    return visit(root)


def held(part: Term, stage: Any = None) -> Term:
    """Return the term of a new column, where that is not as good as its expression.

    A constant can stand where a column cannot, and beside a decimal it has fewer digits. A column
    that may fail is computed for the rows of its `stage`, whatever guards its later use.
    """
    if part.is_safe and part.ops.isdisjoint([*LEAVES, "@column"]):
        return term("@held", part)
    return part if part.is_safe else term("@held", part, (stage,))


def cast(part: Term, kind: DataType, is_trying: bool) -> Term:
    if (number := _whole(part)) is not None and kind in (dt.BIGINT, dt.DOUBLE):
        part = value(float(number) if kind is dt.DOUBLE else number, kind)
    may_have_a_collation = kind is dt.STRING and part.op != "@value"
    if part.kind is not kind or may_have_a_collation or is_trying:
        return term("@cast", part, kind, is_trying)
    return held(part) if kind.is_integral and part.is_safe else part


def _whole(part: Term) -> int | None:
    return part.args[0].value if part.op == "@value" and part.kind is dt.INT else None


def truth(part: Term) -> Term:
    """`and`, `or` and `not` cast a text to a boolean."""
    return part if part.kind is dt.BOOLEAN else term("@truth", part)


def conjuncts(test: Term) -> tuple[Term, ...]:
    return tuple(part for part in (test.args if test.op == "and" else [test]) if part is not TRUE)


def applied(name: str, *args: Term) -> Term:
    if len(args) != _COUNTS.get(name, len(args)):
        give_up()
    match _SYNONYMS.get(name, name), args:
        case "between", (a, low, high):
            return applied("and", applied(">=", a, low), applied("<=", a, high))
        case ">" | ">=", (a, b) if _may_swap(a, b):
            return applied(name.replace(">", "<"), b, a)
        case "<" | "<=", (a, b):
            return _ordered(name, a, b)
        case "not", (Term("not", (a,)),):
            return truth(a)
        case "not", (Term("and" | "or" as op, parts),):
            return applied(_OPPOSITES[op], *(applied("not", part) for part in parts))
        case "not", (a,):
            return (
                applied(_OPPOSITES[a.op], *a.args) if a.op in _OPPOSITES else term("not", truth(a))
            )
        case "and" | "or", _:
            each = (part for a in args for part in (a.args if a.op == name else [truth(a)]))
            flat = list(dict.fromkeys(each))  # in their order, since one may guard the next
            return term(name, *flat) if len(flat) > 1 else flat.pop()
        case "in", (a, *options) if len({(each.op, each.kind) for each in options}) == 1:
            is_literal = options[0].op == "@value"  # so their order decides no type
            return term("in", a, *(sorted(set(options), key=id) if is_literal else options))
        case "like", (a, Term("@value", (x.Literal(value=str(text)),))):
            found = _LIKE.fullmatch(text)
            if found and (ends := (found[1], found[3])) in _OF_PATTERNS:
                return term(_OF_PATTERNS[ends], a, value(found[2], dt.STRING))
        case "case", _:
            return _case(*args)
    return term(_SYNONYMS.get(name, name), *args)


def _ordered(name: str, a: Term, b: Term) -> Term:
    """Only of a whole number is `> 1` the same as `>= 2`."""
    low, high = _whole(a), _whole(b)
    other = a if low is None else b
    if (low is None) == (high is None) or not (other.kind and other.kind.is_integral):
        return term(name, a, b)
    is_rank = other.op == "@over" and other.args[0].args[0].args[0] in _RANKS
    if low is not None:
        low += name == "<"
        return term("!=", b, ONE) if is_rank and low == 2 else term("<=", value(low, dt.INT), b)
    high = (high or 0) - (name == "<")
    return term("=" if is_rank and high == 1 else "<=", a, value(high, dt.INT))


def _case(*args: Term) -> Term:
    if len(args) % 2:
        last, rest = args[-1], term("case", *args[:-1])
        if last is NULL or (last.op == "@cast" and last.args[0] is NULL and last.kind is rest.kind):
            return rest
    # The first branch spells the fields of a struct.
    if len(args) == 3 and args[0].op == "isnotnull" and any(map(_is_flat, args[1:])):
        return term("case", term("isnull", *args[0].args), args[2], args[1])
    return term("case", *args)


def _is_flat(part: Term) -> bool:
    return part.op == "@given" or bool(part.kind and not part.kind.is_nested)


def reduced(name: str, is_distinct: bool, skips_nulls: bool, test: Term, *args: Term) -> Term:
    """An aggregate or a window's function, of the rows that pass `test`."""
    match name := _SYNONYMS.get(name, name), args:
        case "sum" | "avg" | "min" | "max" | "count", (Term("case", (own, a)),) if test is TRUE:
            if a.is_safe:  # Spark may compute it for the rows that a filter leaves out
                return reduced(name, is_distinct, skips_nulls, own, a)
        case "count", (Term("@value", (literal,)),) if literal.value is not None:
            args = (ONE,)
    return term("@reduce", name, is_distinct, skips_nulls, test, *args)


def of_some_rows(call: Term) -> Term:
    """A sum of ones and zeros is a count, unless there are no rows."""
    match call.args:
        case "sum", False, _, own, Term("case", (test, one, zero)):
            if (own, one, zero) == (TRUE, ONE, ZERO):
                return reduced("count", False, False, test, ONE)
    return call


def unimplied(tests: Sequence[Term]) -> tuple[Term, ...]:
    """No row passes a comparison with a null, so it needs no test for one beside it."""

    def implied(test: Term) -> set[Term]:
        operands = test.args[: 1 if test.op == "in" else 2] if test.op in _STRICT else ()
        if test.op == "<=" and test.args[1].op == "size" and (_whole(test.args[0]) or 0) > 0:
            operands += test.args[1].args  # without ANSI mode, the size of null is -1
        return {term("isnotnull", part) for operand in operands for part in _within(operand)}

    kept: list[Term] = []
    for i, test in enumerate(tests):
        guarded = next((x for x in tests[i + 1 :] if x.op != "isnotnull" or not x.is_safe), TRUE)
        others = (x for x in guarded.operands if term("isnotnull", x) is not test)
        is_no_guard = test in implied(guarded) and all(x.is_safe for x in others)
        if not (is_no_guard or test in kept or any(test in implied(x) for x in kept)):
            kept.append(test)
    return tuple(kept)


def _within(part: Term) -> list[Term]:
    """Return `part`, and those of its parts whose null makes it null."""
    inner = part.operands if part.op in _NULL_ON_NULL else ()
    return [part, *(each for operand in inner for each in _within(operand))]


def may_cast(part: Term) -> bool:
    """Return whether it computes or compares with what may be a text, which can fail."""
    is_open = part.op in (*COMPARISONS, "in", "+", "-", "*") and not all(
        x.kind and x.kind is not dt.STRING for x in part.operands
    )
    return is_open or any(map(may_cast, part.operands))


def respects(test: Term, is_key: Callable[[Term], bool]) -> bool:
    """Return whether rows with equal keys pass or fail alike. A text could show a zero's sign."""
    if test.op in ("and", "or", "not"):
        return all(respects(part, is_key) for part in test.args)
    is_plain = test.op in (*COMPARISONS, "isnull", "isnotnull")
    return is_plain and all(part.op == "@value" or is_key(part) for part in test.args)


class Needs:
    """What a run has asked of its tables: that these terms have columns and types that fit."""

    def __init__(self) -> None:
        self.exits = 0  # the steps so far at which the job may have ended well
        self._terms: dict[Term, int] = {}  # each with the exits that came before it

    def add(self, *parts: Term) -> None:
        pending = list(map(of_any_rows, parts))
        while pending:
            if (part := pending.pop()) not in self._terms:
                self._terms[part] = self.exits
                pending += () if part.op in _UNCERTAIN else part.operands

    @property
    def columns(self) -> set[Term]:
        """Those that must be there, or else the job fails."""
        return {x for x, exits in self._terms.items() if x.op == "@column" and not exits}

    def __contains__(self, part: Term) -> bool:
        return of_any_rows(part) in self._terms

    def __len__(self) -> int:
        return len(self._terms)

    def confine(self, earlier: int, loop: Term) -> None:
        """What a loop has added to so many `earlier` needs is not needed if it has no round."""
        each = list(self._terms.items())
        own = {term("@lookup", loop, x): exits for x, exits in each[earlier:] if _may_fail(x)}
        self._terms = dict(each[:earlier]) | own

    def cover(self, other: "Needs") -> bool:
        """Return whether every schema that meets these needs meets the `other` ones too."""
        new = (x for x, exits in other._terms.items() if self._terms.get(x, math.inf) > exits)
        return not any(map(_may_fail, new))


def _may_fail(part: Term) -> bool:
    if part.op in _TOTAL or part.op == "@value":
        return False
    is_typed = part.op not in LEAVES and all(operand.kind for operand in part.operands)
    return not is_typed or (part.op == "@cast" and part.args[1].is_nested)


def of_any_rows(root: Term) -> Term:
    """Leave out which rows a term is about, and which way it compares."""

    def change(part: Term) -> Term | None:
        if part.op in ("@side", "@over", "@key", "@aggregate"):
            return rewritten(part.args[0], change)
        if part.op in COMPARISONS:
            return Term("=", tuple(sorted((rewritten(a, change) for a in part.args), key=id)))
        return None

    return rewritten(root, change)
