"""The built-ins, library functions and methods that lifted code may call."""

import abc
import copy
import dataclasses
import enum
import functools
import heapq
import inspect
import itertools
import logging
import math
import operator
import re
import types
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.spec import terms as t
from flowlaw.spec.backend import Group
from flowlaw.spec.lifter import (
    bags,
    compare,
    containers,
    loops,
    numbers,
    objects,
    operators,
    reductions,
    strings,
)
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.containers import MISSING
from flowlaw.spec.lifter.machine import Jump, Machine, Raise
from flowlaw.spec.lifter.values import Collection, DictView, Items, Lazy, Method
from flowlaw.spec.terms import Term

Rule = Callable[..., Any]
RULES: dict[Any, Rule] = {}
METHODS: dict[tuple[type, str], Rule] = {}
_signature = functools.cache(inspect.signature)


def models(*functions: Any) -> Callable[[Rule], Rule]:
    return lambda rule: RULES.update(dict.fromkeys(functions, rule)) or rule


def method(cls: type, *names: str) -> Callable[[Rule], Rule]:
    return lambda rule: METHODS.update({(cls, name): rule for name in names}) or rule


def rule_for(function: Any) -> Rule | None:
    return RULES.get(function) if inspect.isroutine(function) or type(function) is type else None


def apply(m: Machine, rule: Rule, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    try:
        _signature(rule).bind(m, *arguments, **keywords)
    except TypeError:
        m.refuse("a call with these arguments is not modelled")
    return rule(m, *arguments, **keywords)


def call_method(m: Machine, bound: Method, arguments: Sequence[Any], keywords: Any) -> Any:
    receiver, name = bound.receiver, bound.function
    if v.class_of(receiver) is str:
        return strings.method(m, receiver, name, arguments, keywords)
    if isinstance(receiver, re.Pattern) and getattr(re, name, None) in RULES:
        return m.call(getattr(re, name), receiver, *arguments, **keywords)
    for cls in v.class_of(receiver).__mro__:
        if (rule := METHODS.get((cls, name))) is not None:
            return apply(m, rule, (receiver, *arguments), keywords)
    m.refuse(f"{v.class_of(receiver).__name__}.{name} is not modelled")


# Operators

for _op in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
]:
    RULES[getattr(operator, _op)] = lambda m, a, b, /, *, _op=_op: operators.binary(m, _op, a, b)
    RULES[getattr(operator, "i" + _op.rstrip("_"))] = lambda m, a, b, /, *, _op=_op: (
        operators.in_place(m, _op, a, b)
    )
for _op in ["eq", "ne", "lt", "le", "gt", "ge", "is_", "is_not"]:
    RULES[getattr(operator, _op)] = lambda m, a, b, /, *, _op=_op: v.lower(
        operators.relation(m, _op, a, b)
    )
RULES |= {
    pow: RULES[operator.pow],
    abs: lambda m, x, /: operators.unary(m, "abs", x),
    operator.neg: lambda m, x, /: operators.unary(m, "neg", x),
    operator.not_: lambda m, x, /: v.lower(t.not_(operators.truth(m, x))),
    operator.getitem: containers.get_item,
    bool: lambda m, x=False, /: v.lower(operators.truth(m, x)),
    divmod: lambda m, a, b, /: tuple(operators.binary(m, op, a, b) for op in ("floordiv", "mod")),
    len: containers.length,
    sum: reductions.sum_,
    min: reductions.min_,
    max: reductions.max_,
    sorted: reductions.sorted_,
    iter: containers.iterator,
    str: strings.text,
    format: strings.formatted,
    repr: lambda m, x, /: strings.opaque(m, repr, str, (x,)),
    chr: lambda m, x, /: strings.opaque(m, chr, str, (x,), raises=True),
    set: lambda m, iterable=(), /: containers.make_set(m, set, iterable),
    frozenset: lambda m, iterable=(), /: containers.make_set(m, frozenset, iterable),
    list: lambda m, iterable=(), /: Collection(list, loops.drain(m, iterable)),
    any: lambda m, xs, /: containers.search(m, xs, lambda x: operators.truth(m, x)),
    all: lambda m, xs, /: not containers.search(m, xs, lambda x: t.not_(operators.truth(m, x))),
    type: lambda m, x, /: _class(m, x),
    operator.itemgetter: lambda m, *names: operator.itemgetter(*_constants(m, names)),
    operator.attrgetter: lambda m, *names: operator.attrgetter(*_constants(m, names)),
}


def _constants(m: Machine, values: Sequence[Any]) -> Sequence[Any]:
    if not all(map(compare.is_constant, values)):
        m.refuse("an argument that must be a constant is unknown")
    return values


def _class(m: Machine, value: Any) -> type:
    cls = v.class_of(value := m.force(value))
    if cls in (Group, DictView, _Match) or isinstance(value, Lazy | v.Closure | Method | Raise):
        m.refuse("the class of a group, match, iterator or function is not modelled")
    return cls


@models(isinstance)
def _isinstance(m: Machine, value: Any, classes: Any, /) -> Any:
    def is_plain(cls: Any) -> bool:
        if isinstance(cls, tuple | types.UnionType):
            return all(map(is_plain, getattr(cls, "__args__", cls)))  # type: ignore[arg-type]
        return type(cls) in (type, abc.ABCMeta, enum.EnumType)

    if not is_plain(classes := m.force(classes)):
        m.refuse("`isinstance` with these classes is not modelled")
    return numbers.natively(issubclass, _class(m, value), classes)


@models(print, *(getattr(logging, n) for n in ("debug", "info", "warning", "error")))
@method(logging.Logger, "debug", "info", "warning", "error", "exception")
def _no_effect(m: Machine, *arguments: Any, **keywords: Any) -> None:
    if "file" in keywords:
        m.assume("printing does not fail")


# Numbers


def _number(m: Machine, value: Any) -> Any:
    value = compare.underlying(m.force(value))
    return value if numbers.is_number(value) else operators.unary(m, "convert", value)


@models(int)
def _int(m: Machine, value: Any = 0, /) -> Any:
    if v.class_of(value := compare.underlying(m.force(value))) is str:
        return strings.opaque(m, int, int, (value,), raises=ValueError)
    return numbers.whole(m, "trunc", _number(m, value))


@models(float)
def _float(m: Machine, value: Any = 0.0, /) -> Any:
    if v.class_of(value := compare.underlying(m.force(value))) is str:
        if isinstance(value, Term):
            m.assume(numbers.FINITE_TEXT)
        return strings.opaque(m, float, float, (value,), raises=ValueError)
    value = _number(m, value)
    return value if type(value) is float else numbers.to_float(m, numbers.number(m, value))


@models(round)
def _round(m: Machine, number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return numbers.whole(m, "round", _number(m, number))
    if type(ndigits) is not int or abs(ndigits) > 20:
        m.refuse("rounding to an unknown number of digits is not modelled")
    return numbers.rounded(m, _number(m, number), ndigits)


for _op in ("floor", "ceil", "trunc"):
    RULES[getattr(math, _op)] = lambda m, x, /, *, _op=_op: numbers.whole(m, _op, _number(m, x))


def _pure_math(function: Any, returns: type, total: bool) -> Rule:
    def rule(m: Machine, *arguments: Any) -> Any:
        given = [_number(m, x) for x in arguments]
        return strings.opaque(m, function, returns, given, raises=not total)

    return rule


for _op in ["exp", "log", "log2", "log10", "log1p", "pow", "asin", "acos"]:
    RULES[getattr(math, _op)] = _pure_math(getattr(math, _op), float, total=False)
for _op in ["sin", "cos", "tan", "atan", "tanh", "hypot"]:
    RULES[getattr(math, _op)] = _pure_math(getattr(math, _op), float, total=True)
RULES[math.gcd] = _pure_math(math.gcd, int, total=True)
METHODS[int, "bit_length"] = lambda m, x: strings.opaque(
    m, int.bit_length, int, (x,), fact=_natural
)


def _natural(result: Term) -> Term:
    return t.le(t.zero_like(result), result)


@models(math.sqrt)
def _sqrt(m: Machine, value: Any, /) -> Any:
    x = numbers.to_float(m, numbers.number(m, _number(m, value)))
    m.raise_if(t.lt(x, t.zero_like(x)), ValueError)
    return strings.opaque(m, math.sqrt, float, (x,), fact=_natural)


def _tested_number(m: Machine, value: Any) -> Any:
    numbers.doubt_finiteness(m, value := _number(m, value))
    return value


@models(math.isnan)
def _isnan(m: Machine, value: Any, /) -> Any:
    return v.lower(t.not_(compare.equal(m, value := _tested_number(m, value), value)))


@models(math.isinf)
def _isinf(m: Machine, value: Any, /) -> Any:
    value = _tested_number(m, value)
    return v.lower(t.or_(*(compare.equal(m, value, end) for end in (math.inf, -math.inf))))


@models(math.isfinite)
def _isfinite(m: Machine, value: Any, /) -> Any:
    return v.lower(t.not_(t.or_(v.as_term(_isnan(m, value)), v.as_term(_isinf(m, value)))))


@models(math.fabs)
def _fabs(m: Machine, value: Any, /) -> Any:
    return operators.unary(m, "abs", _float(m, _number(m, value)))


@models(ord)
def _ord(m: Machine, letter: Any, /) -> Any:
    if v.class_of(letter := compare.underlying(m.force(letter))) is not str:
        m.refuse("`ord` of something other than a string is not modelled")
    text = v.as_term(letter)
    m.raise_if(t.not_(t.eq(t.length(text), t.ONE)), TypeError)
    return ord(letter) if isinstance(letter, str) else ORD(text)


ORD = t.Symbol("ord", t.INT, lambda n: t.and_(_natural(n), t.le(n, t.const(0x10FFFF))), ord)


# Regular expressions


def _regular(function: Any, returns: type) -> Rule:
    def rule(m: Machine, pattern: Any, *arguments: Any) -> Any:
        if not isinstance(pattern, str | re.Pattern):
            m.refuse("a pattern that is no constant is not modelled")
        compiled = numbers.natively(re.compile, pattern)
        if returns is list and compiled.groups > (function is re.findall):
            m.refuse("a pattern with groups is not modelled")
        if len(arguments) != 1 + (function is re.sub) or v.terms_in(arguments[:-1]):
            m.refuse("these arguments of a pattern are not modelled")
        if returns is not bool:
            return strings.opaque(m, function, returns, (compiled, *arguments))
        found = v.as_term(strings.opaque(m, _MATCHES[function], bool, (compiled, *arguments)))
        return v.choose([(found, MATCH), (t.not_(found), None)])

    return rule


class _Match:
    """A match, of which only the truth is modelled."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


MATCH = _Match()
_MATCHES = {f: lambda *a, f=f: f(*a) is not None for f in (re.match, re.search, re.fullmatch)}
RULES |= {function: _regular(function, bool) for function in _MATCHES}
RULES |= {f: _regular(f, str if f is re.sub else list) for f in (re.sub, re.split, re.findall)}
RULES[re.compile] = lambda m, *given: numbers.natively(re.compile, *_constants(m, given))


# Iterables


@models(tuple)
def _tuple(m: Machine, iterable: Any = (), /) -> Any:
    items = loops.drain(m, iterable)
    values = loops.listed(m, items)
    return Collection(tuple, items) if values is None else tuple(values)


@models(range)
def _range(m: Machine, *arguments: Any) -> Any:
    bounds = [m.force(argument) for argument in arguments]
    if not v.terms_in(tuple(bounds)):
        return numbers.natively(range, *_constants(m, bounds))
    if len(bounds) > 2 or any(v.class_of(bound) is not int for bound in bounds):
        m.refuse("this range is not modelled")
    start, stop = map(v.as_term, [0, *bounds][-2:])
    count = bags.larger(t.sub(stop, start), t.ZERO)
    return Collection(range, bags.indexed(m, count, lambda i: t.add(start, i)))


@models(map)
def _map(m: Machine, function: Any, *iterables: Any) -> Any:
    if len(iterables) != 1:
        return _starmap(m, function, _zip(m, *iterables))
    source = containers.iterator(m, iterables[0])
    return Lazy(lambda emit: loops.each(m, source, lambda x: emit(m.call(function, x))))


@models(itertools.starmap)
def _starmap(m: Machine, function: Any, iterable: Any, /) -> Lazy:
    source = containers.iterator(m, iterable)

    def produce(emit: loops.Body) -> None:
        loops.each(m, source, lambda row: emit(m.call(function, *containers.unpack(m, row))))

    return Lazy(produce)


@models(filter)
def _filter(m: Machine, test: Any, iterable: Any, /) -> Lazy:
    test, source = m.force(test), containers.iterator(m, iterable)

    def produce(emit: loops.Body) -> None:
        def visit(x: Any) -> None:
            if m.branch(operators.truth(m, x if test is None else m.call(test, x))):
                emit(x)

        loops.each(m, source, visit)

    return Lazy(produce)


@models(itertools.chain)
def _chain(m: Machine, *iterables: Any) -> Lazy:
    return Lazy(lambda emit: loops.each(m, iterables, lambda part: loops.each(m, part, emit)))


def _chain_from(m: Machine, iterable: Any, /) -> Lazy:
    parts = containers.iterator(m, iterable)
    return Lazy(lambda emit: loops.each(m, parts, lambda part: loops.each(m, part, emit)))


RULES[itertools.chain.from_iterable] = _chain_from


def _stable(m: Machine, iterables: Sequence[Any], items_of: Callable[..., Items]) -> Lazy:
    """Return an iterator over what `items_of` makes of collections that stay as they are."""
    sources = [m.force(iterable) for iterable in iterables]
    if any(isinstance(source, Lazy) for source in sources):
        m.refuse("this function of an iterator is not modelled")
    contents = [getattr(source, "content", None) for source in sources]

    def check() -> None:
        if any(
            getattr(s, "content", None) is not c for s, c in zip(sources, contents, strict=True)
        ):
            m.refuse("a collection is changed while it is iterated over")

    def produce(emit: loops.Body) -> None:
        def visit(value: Any) -> None:
            emit(value)
            check()

        check()
        loops.each_row(m, items, visit)

    items = items_of(*(loops.drain(m, source) for source in sources))
    return Lazy(produce)


@models(zip)
def _zip(m: Machine, *iterables: Any) -> Lazy:
    def zipped(*columns: Items) -> Items:
        listed = [loops.listed(m, items) for items in columns]
        if all(values is not None for values in listed):
            return Items.of(zip(*listed, strict=False))
        count = functools.reduce(bags.smaller, (bags.size(m, items) for items in columns))
        return bags.indexed(m, count, lambda i: tuple(bags.at(m, items, i) for items in columns))

    return _stable(m, iterables, zipped)


@models(enumerate)
def _enumerate(m: Machine, iterable: Any, start: Any = 0) -> Lazy:
    if v.class_of(start := m.force(start)) is not int:
        m.refuse("counting from something other than an int is not modelled")

    def numbered(items: Items) -> Items:
        def number(i: Any) -> Any:
            return operators.binary(m, "add", start, i)

        if (values := loops.listed(m, items)) is not None:
            return Items.of((number(i), value) for i, value in enumerate(values))
        return bags.indexed(m, bags.size(m, items), lambda i: (number(i), bags.at(m, items, i)))

    return _stable(m, [iterable], numbered)


@models(reversed)
def _reversed(m: Machine, sequence: Any, /) -> Lazy:
    if not issubclass(v.class_of(sequence := m.force(sequence)), list | tuple | str | range | dict):
        m.refuse("reversing this object is not modelled")
    return _stable(m, [sequence], lambda items: bags.reverse(m, items))


@models(next)
def _next(m: Machine, iterator: Any, default: Any = MISSING, /) -> Any:
    def stop(value: Any) -> None:
        raise Jump(stop, value)

    if not isinstance(iterator := m.force(iterator), Lazy):
        m.refuse("`next` of this object is not modelled")
    try:
        loops.each(m, iterator, stop)
    except Jump as jump:
        if jump.target is not stop:
            raise
        return jump.value
    return m.refuse("`next` may raise StopIteration") if default is MISSING else default


@models(functools.reduce)
def _reduce(m: Machine, function: Any, iterable: Any, initial: Any = MISSING, /) -> Any:
    state = v.Cell((initial is not MISSING, None if initial is MISSING else initial))

    def visit(value: Any) -> None:
        started, result = state.content
        m.write(
            state,
            (True, m.call(function, result, value) if m.branch(v.as_term(started)) else value),
        )

    loops.each(m, iterable, visit)
    m.raise_if(t.not_(v.as_term(state.content[0])), TypeError)
    return state.content[1]


def _best_few(largest: bool) -> Rule:
    def rule(m: Machine, n: Any, iterable: Any, key: Any = None) -> Any:
        if type(n) is not int or n < 1:
            m.refuse("this number of items is not modelled")
        pairs = reductions.keyed(m, iterable, key)
        return Collection(list, reductions.first_few(reductions.order_by(m, pairs, largest), n))

    return rule


RULES |= {heapq.nlargest: _best_few(True), heapq.nsmallest: _best_few(False)}


# Records and copies


@models(copy.deepcopy)
def _deepcopy(m: Machine, value: Any, /) -> Any:
    for part in v.walk(value):
        ours = isinstance(part, Term | v.Box | v.Choice | type) or v.parts(part) is not None
        if isinstance(part, Lazy) or not (ours or compare.is_constant(part)):
            m.refuse(f"copying {type(part).__name__} objects is not modelled")
    result = v.detach(value)
    # Merging paths forgets whether two parts were one object, which a deep copy would keep.
    inner = [part for part in v.walk(value) if isinstance(part, Collection) and part is not value]
    counts = Counter(part.cls for part in inner if part.frozen)
    for part in v.walk(result):
        if isinstance(part, Collection) and part is not result and counts[part.cls] > 1:
            part.frozen = True
    return result


@models(dataclasses.replace)
@method(tuple, "_replace")
def _replace(m: Machine, record: Any, /, **changes: Any) -> Any:
    fields = _named_fields(m, record := m.force(record))
    if v.is_record(record) and not all(field.init for field in dataclasses.fields(record)):
        m.refuse("replacing in a record that computes some of its own fields is not modelled")
    if not changes.keys() <= fields.keys():
        m.refuse("an unknown field is replaced")
    return objects.construct(m, type(record), (), fields | changes)


def _named_fields(m: Machine, record: Any) -> dict[str, Any]:
    if isinstance(record, tuple) and hasattr(record, "_fields"):
        return dict(zip(record._fields, record, strict=True))
    if not v.is_record(record):
        m.refuse("this object is no record")
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


METHODS[tuple, "_asdict"] = lambda m, r: Collection(dict, Items.of(_named_fields(m, r).items()))


# Lists


@method(list, "append")
def _append(m: Machine, target: Collection, value: Any, /) -> None:
    loops.extend(m, target, Items.of([value]))


@method(list, "extend")
def _extend(m: Machine, target: Collection, iterable: Any, /) -> None:
    loops.extend(m, target, operators.drain_for(m, target, iterable, loops.drain))


@method(list, "sort")
def _sort(m: Machine, target: Collection, *, key: Any = None, reverse: Any = False) -> None:
    before = Collection(list, m.read(target))
    with m.hiding(target):  # a key function would find it empty
        after = reductions.sorted_(m, before, key=key, reverse=reverse)
    m.write(target, after.content)


@method(list, "count")
@method(tuple, "count")
def _count(m: Machine, sequence: Any, value: Any, /) -> Any:
    rows = bags.whole(m, loops.drain(m, sequence)).rows
    member = compare.Equality(m, compare.Mode.PYTHON).member
    return v.lower(bags.total(m, rows, lambda x: t.as_int(member(x, value))))


@method(list, "copy")
@method(set, "copy")
@method(dict, "copy")
def _copy(m: Machine, source: Collection) -> Collection:
    content = dataclasses.replace(m.read(source), collected=False)
    return Collection(source.cls, content, source.default)


METHODS[list, "reverse"] = lambda m, xs: m.write(xs, bags.reverse(m, m.read(xs)))


# Sets


@method(set, "add")
def _add(m: Machine, target: Collection, value: Any, /) -> None:
    bags.require_hashable(m, value)
    loops.extend(m, target, Items.of([value]))


@method(set, "update")
def _add_all(m: Machine, target: Collection, iterable: Any, /) -> None:
    loops.extend(m, target, operators.drain_for(m, target, iterable, containers.hashed))


for _name, _op in {"union": "or_", "intersection": "and_", "difference": "sub"}.items():
    METHODS[set, _name] = METHODS[frozenset, _name] = lambda m, a, b, /, *, _op=_op: (
        containers.set_operation(m, _op, a, containers.make_set(m, set, b))
    )


# Dicts


@models(dict)
def _dict(m: Machine, source: Any = (), /, **named: Any) -> Collection:
    _update(m, table := Collection(dict, Items()), source, **named)
    return table


@models(defaultdict)
def _defaultdict(m: Machine, default: Any = None, source: Any = (), /) -> Collection:
    default = m.force(default)
    if not (default is None or callable(default) or isinstance(default, v.Closure | Method)):
        raise Raise(TypeError)
    return Collection(defaultdict, _dict(m, source).content, default)


@models(Counter)
def _counter(m: Machine, source: Any = (), /) -> Collection:
    if containers.is_dict(source := m.force(source)):
        return Collection(Counter, m.read(source))
    members = containers.hashed(m, containers.iterator(m, () if source is None else source))
    return Collection(Counter, containers.tally(m, bags.project(members, lambda x: (x, 1))))


@method(dict, "update")
def _update(m: Machine, table: Collection, source: Any = (), /, **named: Any) -> None:
    if isinstance(source := m.force(source), Lazy):
        source = Collection(list, operators.drain_for(m, table, source, loops.drain))
    if table.cls is Counter:
        more = _counter(m, source) if not named else m.refuse("this update is not modelled")
        m.write(table, containers.tally(m, bags.concatenate(m, m.read(table), more.content)))
    else:
        containers.update(m, table, source)
        containers.update(m, table, tuple(named.items()))


@method(dict, "get")
def _get(m: Machine, table: Collection, key: Any, default: Any = None, /) -> Any:
    value = containers.lookup(m, table, key)
    return default if value is MISSING else value


@method(dict, "setdefault")
def _setdefault(m: Machine, table: Collection, key: Any, default: Any = None, /) -> Any:
    if (value := containers.lookup(m, table, key)) is MISSING:
        containers.store(m, table, key, value := default)
    return value


def _view(part: Callable[[Any], Any]) -> Rule:
    def view(m: Machine, table: Collection) -> Collection:
        # A real view follows its dict. This one is a copy, and so ends with the dict's next change.
        table.views.append(Collection(DictView, bags.project(m.read(table), part)))
        return table.views[-1]

    return view


METHODS[dict, "keys"] = _view(operator.itemgetter(0))
METHODS[dict, "values"] = _view(operator.itemgetter(1))
METHODS[dict, "items"] = _view(lambda pair: pair)
