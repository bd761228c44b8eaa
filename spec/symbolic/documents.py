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
        key = m.fresh(t.STR)
        entry = key, value_of(m, _ENTRY(self.term, key))
        row = Row((key,), _HAS(self.term, key), entry, (_POSITION(self.term, key),))
        return v.freeze(Collection(dict, Items((row,), Order.RANKED)))


def value_of(m: Machine, document: Term) -> Any:
    text, whole = _scalar(str, t.STR, document), _scalar(int, t.INT, document)
    flag, number = _scalar(bool, t.BOOL, document), t.FP if m.ieee else t.REAL
    options = [JsonDict(document), text, whole, None, JsonList(document), flag]
    tests = (test(document) for test in _TESTS)
    return bags.any_of([*options, _scalar(float, number, document)], lambda: next(tests))


def narrowed(m: Machine, value: Any) -> Any:
    """Return `value` without the types that earlier tests have ruled out for its parsed parts."""
    if isinstance(value, v.Choice):
        options = [(guard, narrowed(m, option)) for guard, option in value.options]
        if any(isinstance(option, Document) for _, option in options):
            asked = _tests_in(m.context) & _tests_in(*(guard for guard, _ in options))
            if asked:
                options = [(g, x) for g, x in options if not m.proves(t.not_(g))] or options
        return value if _are_same(options, value.options) else v.choose(options)
    if not isinstance(value, tuple):
        return value
    return v.with_parts(value, [narrowed(m, part) for part in value])


def _tests_in(*roots: Term) -> set[Term]:
    return {x for x in t.subterms(*roots) if x.op == "call" and x.data in _TESTS}


def _are_same(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(x[1] is y[1] for x, y in zip(a, b, strict=True))
