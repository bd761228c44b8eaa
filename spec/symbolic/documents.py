"""Parsed JSON: a choice between its seven types, whose lists and dicts open a level at a time."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import bags
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.machine import Machine
from flowlaw.spec.symbolic.sealed import Sealed
from flowlaw.spec.symbolic.values import Collection, Items, Order, Row


def _part(name: str, sort: str, compute: Callable[..., Any], fact: Any = None) -> t.Symbol:
    return t.Symbol((name, "of JSON"), sort, fact, compute)


def _test(cls: type) -> t.Symbol:
    return _part(f"is {cls.__name__}", t.BOOL, lambda x: type(x) is cls)


def _scalar(cls: type, sort: str, document: Term) -> Term:
    return _part(cls.__name__, sort, lambda x: x if type(x) is cls else cls())(document)


def _keys(document: Any) -> list[str]:
    return list(document) if type(document) is dict else []


_TESTS = [_test(cls) for cls in (dict, str, int, type(None), list, bool)]  # or else it is a float
_LENGTH = _part("length", t.INT, len, functools.partial(t.le, t.ZERO))
_HAS = t.Symbol(("has", "of JSON"), t.BOOL, None, lambda x, key: key in _keys(x), _keys)
_POSITION = _part("position", t.INT, lambda x, key: list(x).index(key))
_ITEM, _ENTRY = (_part(name, t.OBJECT, operator.getitem) for name in ("item", "entry"))


class Document(Sealed):
    pass


class JsonList(Document):
    stands_for = list

    def opened(self, m: Machine) -> Any:
        items = bags.indexed(m, _LENGTH(self.term), lambda i: value_of(m, _ITEM(self.term, i)))
        return v.freeze(Collection(list, items))


class JsonDict(Document):
    stands_for = dict

    def opened(self, m: Machine) -> Any:
        key = t.var("key of JSON", t.STR)  # rows are renamed before they are used
        entry = key, value_of(m, _ENTRY(self.term, key))
        row = Row((key,), _HAS(self.term, key), entry, (_POSITION(self.term, key),))
        table = Opened(dict, Items((row,), Order.RANKED))
        table.frozen, table.document = True, self.term
        return table


class Opened(Collection):
    """A dict that knows its document, and so finds a key quickly. A copy of it is a mere dict."""

    document: Term

    def __copy__(self) -> Collection:
        clone = Collection(dict, self.content)
        clone.frozen = True
        return clone

    def entry(self, m: Machine, key: Term) -> tuple[Term, Any]:
        return _HAS(self.document, key), value_of(m, _ENTRY(self.document, key))


def value_of(m: Machine, document: Term) -> Any:
    return _options(document, t.FP if m.ieee else t.REAL)


@functools.lru_cache(maxsize=1024)
def _options(document: Term, floats: str) -> Any:
    text, whole = _scalar(str, t.STR, document), _scalar(int, t.INT, document)
    flag, number = _scalar(bool, t.BOOL, document), _scalar(float, floats, document)
    tests = (test(document) for test in _TESTS)
    options = [JsonDict(document), text, whole, None, JsonList(document), flag, number]
    return bags.any_of(options, lambda: next(tests))


def narrowed(m: Machine, value: Any, asks: bool = True) -> Any:
    """Return `value` without the types that tests have ruled out for its parsed parts.

    Unless it `asks` the solver, it does so only about a few last options.
    """
    if not any(isinstance(part, v.Choice) for part in v.walk(value)):
        return value
    if isinstance(value, v.Choice):
        options = [(g, x) for g, x in value.options if m.simplified(g) is not t.FALSE]
        if len(options) > 1 and (asks or len(options) < 4):
            if _tests_in(m.context) & _tests_in(*(guard for guard, _ in options)):
                options = [(g, x) for g, x in options if not m.proves(t.not_(g))]
        kept = []
        for guard, option in options or value.options:
            with m.given(guard):
                kept.append((guard, narrowed(m, option, asks)))
        return kept[0][1] if len(kept) == 1 else v.choose(kept)
    if isinstance(value, Collection) and value.is_plain:
        members = Items.of(narrowed(m, x, asks) for x in v.values_of(value.content))
        return v.freeze((Collection(value.cls, members, value.default), value))[0]
    if isinstance(value, Sealed | v.Closure | v.Method) or (parts := v.parts(value)) is None:
        return value
    return v.with_parts(value, [narrowed(m, part, asks) for part in parts])


def _tests_in(*roots: Term) -> set[Term]:
    return {x for x in t.subterms(*roots) if x.op == "call" and x.data in _TESTS}
