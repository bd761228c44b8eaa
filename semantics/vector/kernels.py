"""Evaluates terms on arrays, with Python's meaning.

Terms are total: where Python would raise, a kernel computes some harmless value, and the function's
raise condition says whether any row really gets there.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flowlaw.semantics.vector import columns
from flowlaw.semantics.vector.columns import Array, Column, Fields, Nested, Numbers, Text
from flowlaw.semantics.vector.keys import Groups
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import comprehensions as c
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term

INT64, EXACT_IN_A_FLOAT = 2**63, 2**53
_DEFAULTS = {t.BOOL: False, t.INT: 0, t.FP: 0.0, t.REAL: 0.0, t.STR: ""}
_ON_TEXT: dict[str, Callable[..., Any]] = {
    "eq": operator.eq, "lt": operator.lt, "le": operator.le, "length": len,
    "prefix": str.startswith, "suffix": str.endswith, "contains": operator.contains,
    "concat": lambda *parts: "".join(parts),
    "substring": lambda text, start, size: text[start : start + max(size, 0)],
}  # fmt: skip
KERNELS: dict[str, Callable[..., Any]] = {
    "not": np.logical_not, "eq": operator.eq, "fp_eq": operator.eq,
    "lt": operator.lt, "le": operator.le, "add": operator.add, "neg": operator.neg,
    "mul": operator.mul, "div": np.divide, "floordiv": operator.floordiv, "mod": operator.mod,
}  # fmt: skip


def magnitude(values: Array) -> int:
    values = values[:1] if values.strides == (0,) else values
    return max(-int(values.min(initial=0)), int(values.max(initial=0)))


class Frame:
    """The values of some terms, in `size` rows. A constant is an array of one, which broadcasts."""

    def __init__(self, size: int, known: dict[Term, Any], lists: dict[str, Any]) -> None:
        self.size, self.known = size, known
        self.lists = lists  # by the sort of their items: a nested column, and its items' terms

    def items_of(self, variable: Term, needed: Sequence[Term]) -> tuple["Frame", Array]:
        """Return a frame with a row for each item of the list that `variable` ranges over."""
        if variable.sort not in self.lists:
            raise Unsupported("a loop over keys, ranges or pieces of text has no kernel")
        nested: Nested = self.lists[variable.sort][0]
        owners = np.repeat(np.arange(self.size), nested.sizes)
        # What does not depend on the item is computed once for each list.
        parts = list(t.subterms(*needed, into=lambda x: variable in x.free))
        known = {x: _taken(self(x), owners) for x in parts if variable not in x.free}
        known[variable] = Item(nested.places())
        lists = self.lists
        if any(x.op == "comprehension" and variable in x.free for x in parts):
            lists = {sort: (column.take(owners), read) for sort, (column, read) in lists.items()}
        return Frame(len(owners), known, lists), owners

    def column(self, term: Term) -> Column:
        value = self(term)
        if len(value) != self.size:
            if not isinstance(value, Text):
                return columns.repeated(value, self.size)
            value = _taken(value, np.zeros(self.size, np.int64), always=True)
        return value if isinstance(value, Text) else Numbers(value)

    def mask(self, term: Term) -> Array:
        return np.broadcast_to(self(term), self.size)

    def __call__(self, root: Term) -> Any:
        with np.errstate(all="ignore"):
            for term in t.subterms(root, into=lambda x: x not in self.known):
                if term not in self.known:
                    self.known[term] = self._compute(term, [self.known[arg] for arg in term.args])
        return self.known[root]

    def _compute(self, term: Term, args: list[Any]) -> Any:
        op = term.op
        if op == "const":
            return _unwrapped(
                columns.from_python([float(term.data) if term.sort == t.REAL else term.data])
            )
        if op == "comprehension":
            return self._comprehension(term, args)
        if op == "call":
            return self._call(term, args)
        if op in ("and", "or"):
            return _reduce(np.logical_and if op == "and" else np.logical_or, args)
        if op == "ite":
            return _select(*args)
        if op in _ON_TEXT and term.args[0].sort == t.STR:
            return self._per_distinct(_ON_TEXT[op], args, term.sort)
        if op == "float":
            if args[0].dtype.kind != "f" and magnitude(args[0]) > EXACT_IN_A_FLOAT:
                raise Unsupported("an int is too large to be a float exactly")
            return args[0].astype(np.float64)
        if op not in KERNELS:
            raise Unsupported(f"`{op}` has no kernel")
        if term.sort == t.INT:
            args = _safe_ints(op, args)
        if op == "mod" and len(args[1]) == 1 and args[0].dtype == args[1].dtype == np.int64:
            # numpy divides by one number far faster than it takes a remainder. Overflows cancel.
            multiples = KERNELS["floordiv"](*args)
            multiples *= args[1]
            return np.subtract(args[0], multiples, out=multiples)
        result = KERNELS[op](*args)
        return result.astype(bool, copy=False) if term.sort == t.BOOL else result

    def _call(self, term: Term, args: list[Any]) -> Any:
        if args and isinstance(item := args[0], Item):
            read = self.lists[term.args[0].sort][1][term.data]
            return read(item)
        if term.data.compute is None or term.data.compute in (operator.pow, operator.lshift):
            raise Unsupported(f"`{term.data}` has no kernel")
        return self._per_distinct(term.data.compute, args, term.sort)

    def _per_distinct(self, function: Callable[..., Any], args: list[Any], sort: str) -> Any:
        """Call `function` once for each combination of arguments that occurs."""
        size = 1 if all(len(arg) == 1 for arg in args) else self.size
        given = [x if isinstance(x, Text) else Numbers(x) for x in args]
        if any(x.form is float for x in given):
            raise Unsupported("a function of floats has no kernel")
        varying = [x for x in given if len(x) == size]
        groups = Groups.of(Fields.of(*varying))
        rows = (
            x.take(groups.first).to_python() if len(x) == size else x.to_python() * groups.count
            for x in given
        )

        def total(*values: Any) -> Any:
            try:
                return function(*values)
            except (ArithmeticError, LookupError, TypeError, ValueError):
                return _DEFAULTS[sort]

        results = columns.from_python(list(map(total, *rows)) or [_DEFAULTS[sort]])
        return _unwrapped(results.take(groups.ids))

    def _comprehension(self, term: Term, args: list[Any]) -> Array:
        family: c.Family = term.data.family
        if family.monoid not in (c.SUM, c.ANY) or len(family.vars) != 1 or family.depth > 1:
            raise Unsupported("this function of a group or list has no kernel")
        outer = Frame(self.size, dict(zip(family.params, args, strict=True)), self.lists)
        (variable,) = family.vars
        counts = family.body.op == "ite" and family.body.args[1:] == (t.ONE, t.const(0))
        test = family.body.args[0] if counts else family.body
        if variable.sort in self.lists and getattr(test.data, "name", None) == (
            "item of",
            variable.sort,
        ):
            sizes: Array = self.lists[variable.sort][0].sizes
            return sizes if counts else sizes > 0
        inner, owners = outer.items_of(variable, [family.body])
        values = np.broadcast_to(inner(family.body), inner.size)
        if family.monoid == c.ANY:
            return np.bincount(owners[values], minlength=self.size) > 0
        if term.sort == t.INT and magnitude(values) * len(values) >= INT64:
            values = values.astype(object)
        sums = np.zeros(self.size, values.dtype)
        np.add.at(sums, owners, values)
        return sums


class Item:
    """The value of a variable that ranges over the items of a list."""

    def __init__(self, places: Array) -> None:
        self.places = places

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: Array) -> "Item":
        return Item(self.places[rows])


def _unwrapped(column: Column) -> Any:
    if not isinstance(column, Numbers | Text):
        raise Unsupported("a function returns values of several types")
    return column.values if isinstance(column, Numbers) else column


def _taken(value: Any, rows: Array, always: bool = False) -> Any:
    if len(value) == 1 and not always and not isinstance(value, Item):
        return value
    return value.take(rows)


def _reduce(function: Any, args: list[Any]) -> Any:
    result, *others = args
    for other in others:
        result = function(result, other)
    return result


def _select(condition: Array, a: Any, b: Any) -> Any:
    if not isinstance(a, Text):
        return np.where(condition, a, b)
    both: Any = columns.concatenate([a, b])
    return Text(np.where(condition, both.codes[: len(a)], both.codes[len(a) :]), both.words)


def _safe_ints(op: str, args: list[Array]) -> list[Array]:
    """Return operands on which `op` neither overflows nor divides by zero."""
    if op in ("floordiv", "mod") and not args[1].all():
        args = [args[0], np.where(args[1] == 0, 1, args[1])]
    if op != "mod":
        sizes = [magnitude(arg) for arg in (args[:1] if op == "floordiv" else args)]
        if (sizes[0] * sizes[1] if op == "mul" else sum(sizes)) >= INT64:
            return [arg.astype(object) for arg in args]
    return args
