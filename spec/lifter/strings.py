"""Strings. A few operations are exact; any other is an uninterpreted function with known facts."""

import functools
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any

from flowlaw.spec import terms as t
from flowlaw.spec.lifter import bags, compare, loops, numbers, scopes
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine, Raise, UnknownError
from flowlaw.spec.lifter.values import Collection
from flowlaw.spec.terms import Term

_SORT_OF_CLASS = {bool: t.BOOL, int: t.INT, float: t.REAL, str: t.STR} | v.MOMENTS
_EXAMPLES: dict[str, Any] = {
    t.BOOL: True,
    t.INT: 1,
    t.REAL: 1.0,
    t.STR: "a",
    t.DATE: date.max,
    t.DATETIME: datetime.max,
}
TOTAL_METHODS: dict[str, type] = {
    **dict.fromkeys(
        ["lower", "upper", "casefold", "title", "capitalize", "swapcase", "expandtabs"], str
    ),
    **dict.fromkeys(["strip", "lstrip", "rstrip", "replace", "removeprefix", "removesuffix"], str),
    **dict.fromkeys(
        ["isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "isidentifier"], bool
    ),
    **dict.fromkeys(["islower", "isnumeric", "isprintable", "isspace", "istitle", "isupper"], bool),
    **dict.fromkeys(["startswith", "endswith"], bool),
    **dict.fromkeys(["count", "find", "rfind"], int),
    **dict.fromkeys(["split", "rsplit", "splitlines"], list),
    **dict.fromkeys(["partition", "rpartition"], tuple),
    "zfill": str,
}
PARTIAL_METHODS: dict[str, type] = {"index": int, "rindex": int} | dict.fromkeys(
    ["format", "center", "ljust", "rjust"], str
)


def _template(m: Machine, value: Any, holes: list[Term]) -> Any:
    """Return a hashable outline of `value`, and move its unknown parts to `holes`."""
    value = m.force(value)
    if v.is_scalar(value):
        if v.class_of(value) is float and (m.ieee or not isinstance(value, Term)):
            if isinstance(value, Term):
                m.refuse('a float is passed to a function that is not modelled under "ieee"')
            return "constant", repr(value), value
        holes.append(v.as_term(value))
        return "hole", holes[-1].sort
    if compare.is_constant(value) and not isinstance(value, range):
        return "constant", repr(value), value
    if type(value) is tuple or (isinstance(value, Collection) and value.cls is list):
        members = loops.listed(m, loops.drain(m, value))
        if members is not None:
            return v.class_of(value), *(_template(m, member, holes) for member in members)
    m.refuse(f"passing {v.class_of(value).__name__} objects to this function is not modelled")


def _fill(template: Any, holes: list[Any]) -> Any:
    if template[0] in ("hole", "constant"):
        return holes.pop(0) if template[0] == "hole" else template[2]
    return template[0](_fill(part, holes) for part in template[1:])


def opaque(
    m: Machine,
    function: Callable[..., Any],
    returns: Any,
    arguments: Sequence[Any],
    *,
    raises: bool | type[Exception] = False,
    fact: Callable[[Term], Term] | None = None,
    least_length: int = 0,
) -> Any:
    """Apply a pure function that the solver knows only by name.

    It `returns` a scalar class, a list of strings, or a tuple of three strings.
    """
    holes: list[Term] = []
    template = _template(m, tuple(arguments), holes)
    reals = [hole for hole in holes if hole.sort == t.REAL]
    if t.is_const(*holes) and not reals:
        return _adopt_fresh(numbers.natively(function, *_fill(template, [h.data for h in holes])))
    if not raises:  # what is left to go wrong is the types, and any example shows that
        examples = [
            h.data if t.is_const(h) and h.sort != t.REAL else _EXAMPLES[h.sort] for h in holes
        ]
        numbers.natively(function, *_fill(template, examples))
    count = len(holes)
    if returns is str:
        holes += [t.and_(numbers.is_zero(x), numbers.is_negative_zero(m, x)) for x in reals]

    def symbol(part: str, sort: str, read: Callable[..., Any], fact: Any = None) -> t.Symbol:
        def compute(*values: Any) -> Any:
            run = functools.partial(function, *_fill(template, list(values[:count])))
            return read(run, *values[len(holes) :])

        name = f"{getattr(function, '__name__', 'call')}{part}"
        return t.Symbol((name, function, template), sort, fact, compute)

    if raises:
        error = UnknownError if raises is True else raises
        m.raise_if(symbol(" raises", t.BOOL, _fails)(*holes), error)
    if returns is tuple:
        return tuple(symbol(f"[{i}]", t.STR, lambda run, i=i: run()[i])(*holes) for i in range(3))
    if returns is list:
        long_enough = functools.partial(t.le, t.const(least_length))
        length = symbol(" length", t.INT, lambda run: len(run()), long_enough)(*holes)
        item = symbol(" item", t.STR, lambda run, i: run()[i], fact)
        return Collection(list, bags.indexed(m, length, lambda i: item(*holes, i)))
    if returns is float:
        if m.ieee:
            m.refuse('this function is not modelled under floats="ieee"')
        m.assume(numbers.EXACT_FLOATS)
    return symbol("", _SORT_OF_CLASS[returns], lambda run: run(), fact)(*holes)


def _fails(run: Callable[[], Any]) -> bool:
    try:
        run()
    except Exception:
        return True
    return False


def _adopt_fresh(result: Any) -> Any:
    return v.detach(scopes.adopt(result))


def formatted(m: Machine, value: Any, spec: Any = "") -> Any:
    value = m.force(value)
    if v.class_of(spec := m.force(spec)) is not str:
        m.refuse("a format that is no string is not modelled")
    if isinstance(spec, str) and not spec and v.is_scalar(value):
        return text(m, value)
    raises = isinstance(spec, Term) or "c" in spec or v.class_of(value) in v.MOMENTS
    return opaque(m, format, str, (value, spec), raises=raises)


def text(m: Machine, value: Any = "") -> Any:
    value = m.force(value)
    if v.class_of(value) is str:
        return value
    if isinstance(value, Term) and value.sort == t.BOOL:
        return t.ite(value, t.const("True"), t.const("False"))
    return opaque(m, str, str, (value,))


def sliced(m: Machine, string: Any, part: slice) -> Any:
    if part.step is not None:
        return opaque(m, _take_slice, str, (string, part.start, part.stop, part.step), raises=True)
    whole = v.as_term(string)
    size = t.length(whole)
    start, stop = clamp(m, part.start, size, t.ZERO), clamp(m, part.stop, size, size)
    return v.lower(t.substring(whole, start, t.sub(stop, start)))


def _take_slice(string: str, *bounds: Any) -> str:
    return string[slice(*bounds)]


def clamp(m: Machine, bound: Any, size: Term, default: Term) -> Term:
    """Return a slice's bound as a position that is not negative."""
    if bound is None:
        return default
    if v.class_of(bound) not in (bool, int):
        raise Raise(TypeError)
    index = numbers.number(m, bound)
    return t.ite(t.lt(index, t.ZERO), bags.larger(t.add(size, index), t.ZERO), index)


def _join(m: Machine, separator: Any, iterable: Any) -> Any:
    items = loops.drain(m, iterable)
    if (pieces := loops.listed(m, items)) is not None:
        pieces = [m.force(piece) for piece in pieces]
        if any(v.class_of(compare.underlying(piece)) is not str for piece in pieces):
            raise Raise(TypeError)
        joined = [x for piece in pieces for x in (separator, compare.underlying(piece))][1:]
        return v.lower(t.concat(*map(v.as_term, joined)))
    for row in bags.opened(m, items.rows):
        if v.class_of(m.pruned(row.value)) is not str:
            m.refuse("`join` may meet a value that is no string")
    shapes, identity = bags.sequence_identity(m, items)
    return t.Symbol(("join", shapes, len(identity)), t.STR)(v.as_term(separator), *identity)


def _not_empty(word: Term) -> Term:
    return t.and_(t.not_(t.eq(word, t.const(""))), t.lt(t.ZERO, t.length(word)))


@functools.cache
def _with_keywords(name: str, keywords: tuple[str, ...]) -> Callable[..., Any]:
    def method(*values: Any) -> Any:
        split = len(values) - len(keywords)
        return getattr(str, name)(
            *values[:split], **dict(zip(keywords, values[split:], strict=True))
        )

    method.__name__ = name
    return method


def method(m: Machine, string: Any, name: str, arguments: Sequence[Any], keywords: Any) -> Any:
    arguments = [m.force(argument) for argument in arguments]
    if name == "join" and len(arguments) == 1 and not keywords:
        return _join(m, string, arguments[0])
    if name in ("startswith", "endswith") and len(arguments) == 1 and not keywords:
        options = arguments[0] if type(arguments[0]) is tuple else arguments
        if all(v.class_of(option) is str for option in options):
            test = t.prefix if name == "startswith" else t.suffix
            return v.lower(t.or_(*(test(v.as_term(string), v.as_term(o)) for o in options)))
    if name not in TOTAL_METHODS and name not in PARTIAL_METHODS:
        m.refuse(f"str.{name} is not modelled")
    given = (string, *arguments, *keywords.values())
    returns, function = (TOTAL_METHODS | PARTIAL_METHODS)[name], _with_keywords(name, (*keywords,))
    separator = arguments[0] if arguments else keywords.get("sep")
    raises: bool | type[Exception] = name in PARTIAL_METHODS
    if name == "format" and isinstance(string, str) and not set(string) & set(":!.["):
        raises = False
    if name.endswith(("split", "partition")) and v.class_of(separator) is str:
        m.raise_if(t.eq(v.as_term(separator), t.const("")), ValueError)
    words = name.endswith("split") and separator is None
    least = int(name.endswith("split") and not words)
    fact = _not_empty if words else None
    return opaque(m, function, returns, given, raises=raises, fact=fact, least_length=least)
