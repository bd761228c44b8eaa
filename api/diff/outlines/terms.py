"""Expressions on columns of unknown types, in a normal form. Each rule holds for every type.

A call has the name of its function. Every other term has a name that starts with `@`.
A term is *safe* if it fails only on a text that it must cast, and *total* if it never fails.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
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
UNFINISHED = frozenset(["@reduce", "@window", "explode", "explode_outer"])  # not yet tied to rows
COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_OPPOSITES = {"=": "!=", "<": ">=", "<=": ">", "isnull": "isnotnull", "and": "or"}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_STRICT = (*COMPARISONS, "in", "like", "rlike", "contains", "startswith", "endswith")
_NULL_ON_NULL = "length trim ltrim rtrim upper lower year month dayofmonth + - *".split()
_SYMMETRIC = frozenset("= != <=> + *".split())
_SETS = ("@set", "@either")
_CONNECTIVES = ("and", "or")
_SYNONYMS = {"when": "case", "if": "case", "==": "=", "<>": "!=", "!": "not", "mean": "avg"}
_SYNONYMS |= {"nvl": "coalesce", "ifnull": "coalesce", "substr": "substring", "pow": "power"}
_SYNONYMS |= {"day": "dayofmonth", "stddev_samp": "stddev", "equal_null": "<=>"}
_SYNONYMS |= {"ucase": "upper", "lcase": "lower", "len": "length", "char_length": "length"}
_SYNONYMS |= {"ceiling": "ceil", "var_samp": "variance", "std": "stddev", "regexp_like": "rlike"}
_SYNONYMS |= {"first_value": "first", "last_value": "last", "array_agg": "collect_list"}
_SYNONYMS |= {"||": "concat", "now": "current_timestamp", "cardinality": "size"}
_COUNTS = {"nvl": 2, "ifnull": 2, "if": 3}  # their synonyms take any number of arguments
# Any other operation may fail on some rows, so it matters which rows get to it.
_SAFE = LEAVES.union(
    COMPARISONS,
    """@column @nth @value @held @given @either @renamed @truth @order @set @reduce @function
    @window and or not isnull isnotnull <=> in + - * case coalesce trim ltrim rtrim upper lower
    length concat concat_ws substring contains startswith endswith explode explode_outer
    @parameter @field @present @filled size struct initcap like ilike array md5 current_date
    current_timestamp""".split(),
    ["@or alias"],
)
# These cast a text among their operands to the type of another.
_CASTING = frozenset([*COMPARISONS, "<=>", "in", "case", "coalesce", "array"])
# These fail only on a text that is no number or no date.
_OF_NUMBERS = frozenset(
    """+ - * substring isnan year month dayofmonth dayofweek hour minute datediff date_add
    date_trunc""".split()
)
# These fail on no value of their first argument, if the others are literals.
_OF_TEXTS = frozenset(
    "[] split rlike regexp_replace regexp_extract lpad rpad sha2 get_json_object".split()
)
_RANKS = ("row_number", "rank", "dense_rank")
_FIXED_TYPES = {
    name: kind
    for kind, names in {
        dt.BOOLEAN: " ".join(
            [*_OPPOSITES, *_STRICT, "not <=> ilike isnan array_contains @truth @present @subquery"]
        ),
        dt.INT: "row_number rank dense_rank year month dayofmonth hour minute length size datediff",
        dt.BIGINT: "count",
        dt.STRING: """initcap upper lower trim ltrim rtrim concat_ws date_format regexp_replace
        regexp_extract sha2 md5""",
        dt.DATE: "to_date",
    }.items()
    for name in names.split()
}
_KEEP_TYPES = ("@held", "@side", "@over", "@window", "@key", "@aggregate")  # of their first part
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

    @functools.cached_property
    def is_safe(self) -> bool:
        """What goes into an aggregate or a window is computed for all its rows anyway."""
        if self.op in ("@reduce", "@window"):
            return True
        return _is_a_safe_call(self) and all(operand.is_safe for operand in self.operands)

    @functools.cached_property
    def is_total(self) -> bool:
        if self.op in ("@reduce", "@window"):
            return True
        return self.is_safe and not _may_cast(self) and all(x.is_total for x in self.operands)

    @property
    def is_flat(self) -> bool:
        """Whether it is known to be no struct, array or map."""
        is_a_number = self.op == "@reduce" and self.args[0] in ("sum", "avg", "stddev", "variance")
        return is_a_number or self.op == "@given" or bool(self.kind and not self.kind.is_nested)

    @functools.cached_property
    def kind(self) -> DataType | None:
        """Its type, if that is the same in every schema."""
        match self.op, self.args:
            case "@value", (literal,):
                return literal.type  # type: ignore[no-any-return]
            case "@cast" | "@nth", (_, kind, _):
                return kind  # type: ignore[no-any-return]
            case "@column", (row, name):
                return declared(row, name)[1]
            case "@reduce" | "@function", (name, _, _, _, *args):
                return _result_type(name, args)
        return self.args[0].kind if self.op in _KEEP_TYPES else _result_type(self.op, self.operands)


def declared(row: Term, name: str) -> tuple[str | None, DataType | None]:
    """Return how a row is known to spell a column, and the type of that."""
    while row.op == "@side":
        row = row.args[0]
    columns = row.args[1] if row.op == "@row" else ()
    return next((x for x in columns if x[0].lower() == name), (None, None))


def _is_a_safe_call(call: Term) -> bool:
    if call.op == "@cast":
        return bool(call.args[2]) or call.kind is dt.STRING
    are_texts = all(x.op == "@value" and x.kind is dt.STRING for x in call.operands[1:])
    if call.op == "from_json":  # only an option makes it fail on a bad text
        return len(call.operands) == 2
    if call.op in _OF_TEXTS:
        return are_texts or (call.op != "[]" and {x.op for x in call.operands[1:]} == {"@value"})
    return call.op in _SAFE or call.op in _OF_NUMBERS or call.op.startswith("try_")


def _may_cast(part: Term) -> bool:
    own = _branches(part) if part.op == "case" else part.operands
    given = [x for x in own[part.op in ("substring", "date_trunc") :] if x is not NULL]
    texts = [x for x in given if x.kind in (None, dt.STRING)]
    if part.op in _CASTING:  # a literal is cast once, whatever the rows are
        columns = [x for x in texts if x.op != "@value"]
        are_alike = len(texts) == len(given) and (len(columns) < 2 or all(x.kind for x in texts))
        return bool(columns) and not are_alike
    return part.op in ("@truth", "@lookup") or (part.op in _OF_NUMBERS and bool(texts))


def _branches(case: Term) -> list[Term]:
    return [*case.args[1::2], *case.args[-1:] * (len(case.args) % 2)]


def term(op: str, *args: Any) -> Term:
    if op in _CONNECTIVES:  # a test that can fail stays behind the same others
        runs = itertools.groupby(args, lambda x: x.is_total)
        args = tuple(x for is_free, own in runs for x in (sorted(own, key=id) if is_free else own))
    is_free = op in _SETS or (op in _SYMMETRIC and _may_swap(*args))
    return Term(op, tuple(sorted(args, key=id)) if is_free else args)


def _may_swap(*operands: Term) -> bool:
    """After an operand that is null, Spark does not compute the other."""
    is_constant = (x.op == "@value" and x.args[0].value is not None for x in operands)
    return any(is_constant) or all(x.is_safe for x in operands)


def value(given: Any, kind: DataType) -> Term:
    return term("@value", x.literal(given, kind))


TRUE, FALSE, NULL = value(True, dt.BOOLEAN), value(False, dt.BOOLEAN), value(None, dt.VOID)
ZERO, ONE = value(0, dt.INT), value(1, dt.INT)


def _result_type(name: str, args: Sequence[Term]) -> DataType | None:
    if name == "datediff" and args[2:]:
        return dt.BIGINT
    kinds = {_FIXED_TYPES[name]} if name in _FIXED_TYPES else types_of(name, args)
    return kinds.pop() if len(kinds) == 1 else None


def types_of(name: str, args: Sequence[Term]) -> set[DataType]:
    """Return the types of a call with ANSI mode and without, if Spark surely accepts it in both."""
    if name not in registry.RULES or not all(a.kind for a in args):
        return set()
    given = [a.args[0] if a.op == "@value" else x.ref(i, a.kind) for i, a in enumerate(args)]
    try:
        return {registry.apply(name, Settings(is_ansi=b), *given).type for b in (True, False)}
    except (PySparkException, FlowlawError, Refused):
        return set()


def rewritten(root: Term, change: Callable[[Term], Term | None]) -> Term:
    """Put what `change` gives in place of each outermost part for which it gives anything."""

    @functools.cache
    def visit(part: Term) -> Term:
        if (new := change(part)) or not part.operands:
            return new or part
        return term(part.op, *(visit(a) if isinstance(a, Term) else a for a in part.args))

    return visit(root)


def held(part: Term) -> Term:
    """Return the term of a new column.

    A constant can stand where a column cannot, and beside a decimal it has fewer digits.
    """
    is_constant = part.ops.isdisjoint([*LEAVES, *UNFINISHED, "@udf"])
    is_a_time = part.op in ("current_date", "current_timestamp")
    return term("@held", part) if is_constant and not (is_a_time or part.op == "@held") else part


def risks(part: Term) -> list[Term]:
    """Return those of its parts that can fail, and that are computed whenever it is."""
    is_guarding = part.op in ("case", "coalesce", *_CONNECTIVES)
    inner = (y for x in part.operands[: 1 if is_guarding else None] for y in risks(x))
    return [*[part] * (not part.is_total), *inner]


def cast(part: Term, kind: DataType, is_trying: bool) -> Term:
    if (number := _whole(part)) is not None and kind in (dt.BIGINT, dt.DOUBLE):
        part = value(float(number) if kind is dt.DOUBLE else number, kind)
    may_have_a_collation = kind is dt.STRING and part.op != "@value"
    if part.kind is not kind or may_have_a_collation or is_trying:
        return term("@cast", part, kind, is_trying)
    return held(part) if kind.is_integral else part


def _whole(part: Term) -> int | None:
    return part.args[0].value if part.op == "@value" and part.kind is dt.INT else None


def truth(part: Term) -> Term:
    """`and`, `or` and `not` cast a text to a boolean."""
    return part if part.kind is dt.BOOLEAN else term("@truth", part)


def conjuncts(test: Term) -> tuple[Term, ...]:
    """Return the tests that a row must pass, where a null counts as false."""
    if test.op == "case" and test.args[1:] in ((TRUE, FALSE), (TRUE,)) and test.args[0].kind:
        return conjuncts(test.args[0])
    if test.op == "and":
        return tuple(part for each in test.args for part in conjuncts(each))
    return () if test is TRUE else (test,)


def applied(name: str, *args: Term) -> Term:
    if len(args) != _COUNTS.get(name, len(args)):
        give_up()
    match name := _SYNONYMS.get(name, name), args:
        case "between", (a, low, high):
            return applied("and", applied(">=", a, low), applied("<=", a, high))
        case ">" | ">=", (a, b) if _may_swap(a, b):
            return applied(name.replace(">", "<"), b, a)
        case "<" | "<=", (a, b):
            return _of_length(_ordered(name, a, b))
        case "=" | "!=", (a, b) if ZERO in args and "length" in (a.op, b.op):
            return _of_length(term(name, a, b))
        case "=" | "!=" | "in", _ if found := _of_branches(name, *args):
            return found
        case "=" | "!=", (a, b) if {TRUE, FALSE} & {a, b} and a.kind is b.kind:
            test, flag = (b, a) if a in (TRUE, FALSE) else (a, b)
            return test if (flag is TRUE) == (name != "!=") else applied("not", test)
        case "not", (Term("case") as a,) if len(a.args) % 2 and {*_branches(a)} <= {TRUE, FALSE}:
            return _with_branches(a, lambda flag: flag is FALSE)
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
            idle = TRUE if name == "and" else FALSE
            flat = [x for x in dict.fromkeys(each) if x is not idle]  # one may guard the next
            return term(name, *flat) if len(flat) > 1 else next(iter(flat), idle)
        case "in", (a, *options) if _are_of_one_family(a, *options):
            return applied("or", *(applied("=", a, each) for each in options))
        case "in", (a, *options) if len({(each.op, each.kind) for each in options}) == 1:
            is_literal = options[0].op == "@value"  # so their order decides no type
            return term("in", a, *(sorted(set(options), key=id) if is_literal else options))
        case "like", (a, Term("@value", (x.Literal(value=str(text)),))):
            like = _LIKE.fullmatch(text)
            if like and (ends := (like[1], like[3])) in _OF_PATTERNS:
                return term(_OF_PATTERNS[ends], a, value(like[2], dt.STRING))
        case "concat", (Term("concat", first), *rest) if dt.STRING in (x.kind for x in first):
            return term("concat", *first, *rest)
        case "=", (a, b) if a is b is ONE:
            return TRUE
        case "to_date", (a,) if a.kind is dt.STRING:
            return cast(a, dt.DATE, is_trying=False)
        case "nullif", (a, b):
            return term("case", applied("=", a, b), NULL, a)
        case "coalesce", (a, b) if b is FALSE and a.kind is dt.BOOLEAN:
            return _case(a, TRUE, FALSE)
        case "date_sub", (a, b) if (days := _whole(b)) is not None and abs(days) < 2**31:
            return term("date_add", a, value(-days, dt.INT))
        case "coalesce", (*first, Term("coalesce", rest)) if _have_few_types(*first, *rest):
            return term("coalesce", *first, *rest)
        case "case", _:
            return _case(*args)
    return term(name, *args)


def _are_of_one_family(a: Term, *options: Term) -> bool:
    """Otherwise IN may cast them in another way than `=` does."""
    families = {x.kind and (x.kind.is_integral or x.kind) for x in (a, *options)}
    return families in ({True}, {dt.STRING}) and {x.op for x in options} == {"@value"} and a.is_safe


def _of_branches(name: str, *args: Term) -> Term | None:
    """Compare each label that a `when` may give, in place of its result."""
    cases = [x for x in args[: 1 if name == "in" else 2] if x.op == "case" and len(x.args) % 2]
    labels = [x for x in args if x not in cases]
    if len(cases) != 1 or not labels:
        return None
    each = [*labels, *_branches(cases[0])]
    if not all(x.op == "@value" and x.args[0].value is not None for x in each):
        return None
    if {x.kind for x in each} not in ({dt.STRING}, {dt.INT}):
        return None
    return _with_branches(cases[0], lambda label: (label in labels) != (name == "!="))


def _with_branches(case: Term, holds: Callable[[Term], bool]) -> Term:
    last = len(case.args) - 1
    parts = enumerate(case.args)
    return _case(*((TRUE if holds(x) else FALSE) if i % 2 or i == last else x for i, x in parts))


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


def _of_length(test: Term) -> Term:
    """Only the empty text has no characters."""
    match test.op, sorted(test.args, key=lambda x: x.op):
        case op, (Term("@value") as number, Term("length", (text,))) if text.kind is dt.STRING:
            if op == "<=" and test.args[0] is number is ONE:
                return term("!=", text, value("", dt.STRING))
            if op in ("=", "!=") and number is ZERO:
                return term(op, text, value("", dt.STRING))
    return test


def _case(*args: Term) -> Term:
    if not len(args) % 2:
        return term("case", *args)
    last, rest = args[-1], term("case", *args[:-1])
    if last is NULL or (last.op == "@cast" and last.args[0] is NULL and last.kind is rest.kind):
        return rest
    if last.op == "case" and _have_few_types(*_branches(rest), *_branches(last)):
        return term("case", *args[:-1], *last.args)
    match args:
        case test, a, b if {a, b} == {TRUE, FALSE} and _is_never_null(test):
            return test if a is TRUE else applied("not", test)
        case Term("isnotnull", (part,)), a, b if a is part or a.is_flat or b.is_flat:
            # Otherwise the first branch would spell the fields of a struct.
            return term("coalesce", a, b) if a is part else _case(term("isnull", part), b, a)
        case Term("isnull", (part,)), a, b if b is part and (a.is_flat or b.is_flat):
            return term("coalesce", b, a)
    return term("case", *args)


def _have_few_types(*parts: Term) -> bool:
    """Of more than two types, the common one may depend on how they are grouped."""
    own = [x for x in parts if x is not NULL]
    return len({x.kind or x for x in own}) <= 2 and any(x.is_flat for x in own)


def _is_never_null(test: Term) -> bool:
    is_joined = test.op in _CONNECTIVES and all(map(_is_never_null, test.args))
    return is_joined or test.op in ("isnull", "isnotnull", "<=>")


def present(part: Term) -> Term:
    """The test of `dropna`, which takes a NaN for a null."""
    return term("isnotnull" if part.kind and not part.kind.is_floating else "@present", part)


def filled(part: Term, filler: Term, how: str) -> Term:
    """What `fillna` makes of a column. It casts the filler, and replaces a NaN too."""
    is_exact = (part.kind, filler.kind) in ((dt.STRING,) * 2, (dt.INT,) * 2, (dt.BIGINT, dt.INT))
    return applied("coalesce", part, filler) if is_exact else term("@filled", part, filler, how)


def reduced(name: str, is_distinct: bool, skips_nulls: bool, test: Term, *args: Term) -> Term:
    """An aggregate or a window's function, of the rows that pass `test`."""
    match name := _SYNONYMS.get(name, name), args:
        case "sum" | "avg" | "min" | "max" | "count", (Term("case", (own, a)),) if test is TRUE:
            if a.is_total:  # Spark may compute it for the rows that a filter leaves out
                return reduced(name, is_distinct, skips_nulls, own, a)
        case "count_if", (a,) if a.kind is dt.BOOLEAN and test is TRUE and not is_distinct:
            return reduced("count", False, skips_nulls, a, ONE)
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


def unimplied(tests: Sequence[Term], base: Term | None = None) -> frozenset[Term]:
    """No row passes a comparison with a null, and none is made of an array with no items."""
    given = []
    if base and base.op == "@generated" and base.args[1].op == "explode":
        given.append(term("<=", ONE, term("size", *base.args[1].args)))
    return frozenset(tests).difference(given, *map(_implied, (*tests, *given)))


def guards_of(test: Term, earlier: Iterable[Term]) -> frozenset[Term]:
    """Leave out the tests for null that keep no row from a part of `test` that can fail."""
    idle = (x for x in _implied(test) if all(y is x.args[0] or y.is_safe for y in test.operands))
    return unimplied([*earlier]) - {*idle}


def _implied(test: Term) -> set[Term]:
    if test.op == "or":
        return set.intersection(*map(_implied, test.args))
    operands = test.args[: 1 if test.op == "in" else 2] if test.op in _STRICT else ()
    if test.op == "<=" and test.args[1].op == "size" and (_whole(test.args[0]) or 0) > 0:
        operands += test.args[1].args  # without ANSI mode, the size of null is -1
    return {term("isnotnull", part) for operand in operands for part in _within(operand)}


def _within(part: Term) -> list[Term]:
    """Return `part`, and those of its parts whose null makes it null."""
    inner = part.operands if part.op in _NULL_ON_NULL else ()
    return [part, *(each for operand in inner for each in _within(operand))]


def respects(test: Term, is_key: Callable[[Term], bool]) -> bool:
    """Return whether rows with equal keys pass or fail alike. A text could show a zero's sign."""
    if test.op in ("and", "or", "not"):
        return all(respects(part, is_key) for part in test.args)
    is_plain = test.op in (*COMPARISONS, "isnull", "isnotnull", "@present")
    return is_plain and all(part.op == "@value" or is_key(part) for part in test.args)
