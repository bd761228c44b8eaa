"""Segmented reductions: each group is folded from left to right, and all groups at once."""

import operator
from typing import Any

import numpy as np

from flowlaw.semantics.vector import columns, hash_tables, keys
from flowlaw.semantics.vector.columns import Array, Column, Fields, Numbers
from flowlaw.semantics.vector.functions import Call, mapped
from flowlaw.semantics.vector.kernels import INT64, magnitude
from flowlaw.semantics.vector.keys import Groups
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends import adapters
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.symbolic import values as v

FEWEST_PER_ROUND = 200  # with fewer groups left, a round of kernels costs more than it saves


def fold_groups(values: Column, groups: Groups, create: Any, add: Any) -> Column:
    """Return each group's accumulator: `create` of its first value, then `add` of the others."""
    start = mapped(create, values.take(groups.first))
    if groups.count == len(values):
        return start
    scattered = _scattered(start, values, groups, add)
    return _in_rounds(start, values, groups, add) if scattered is None else scattered


def summed_by_key(
    key: Column, values: Column, create: Any, add: Any
) -> tuple[Column, Column] | None:
    """A plain sum needs neither the first row of each group nor numbers without gaps."""
    if create is not adapters.identity or not isinstance(values, Numbers) or not len(values):
        return None
    terms, is_float = values.values, values.form is float
    fits = is_float or (terms.dtype == np.int64 and magnitude(terms) * len(terms) < INT64)
    if not (fits and _is_sum(add, values)) or (found := keys.key_slots(key)) is None:
        return None
    slots, span, keys_at = found
    if not is_float and terms.strides == (0,):
        sizes = np.bincount(slots)
        taken = np.flatnonzero(sizes > 0)
        return keys_at(taken), Numbers(sizes.take(taken) * terms[0])
    sums = np.full(span, -0.0, terms.dtype)  # adding to -0.0 changes no float, not even -0.0
    with np.errstate(all="ignore"):
        np.add.at(sums, slots, np.ascontiguousarray(terms))
    taken = hash_tables.used(slots, span)
    return keys_at(taken), Numbers(sums.take(taken))


def _is_sum(add: Any, values: Column) -> bool:
    if add is operator.add:
        return True
    try:
        call = Call(add, values, values)
    except Unsupported:
        return False
    state, value = call.arguments
    rule = _as_ufunc(state, call.value)
    return call.raises is t.FALSE and rule is not None and rule[0] is np.add and rule[1] is value


def _leaves(column: Column, value: Any) -> list[tuple[Column, Any]] | None:
    if not isinstance(column, Fields):
        return [(column, value)]
    if type(value) is not type(column.example) or len(v.parts(value) or ()) != len(column.fields):
        return None
    found = [_leaves(*pair) for pair in zip(column.fields, v.parts(value) or (), strict=True)]
    return None if None in found else [leaf for some in found for leaf in some or ()]


def _with_leaves(column: Column, leaves: list[Column]) -> Column:
    if isinstance(column, Fields):
        return Fields(column.example, tuple(_with_leaves(field, leaves) for field in column.fields))
    return leaves.pop(0)


def _as_ufunc(old: Any, new: Any) -> tuple[Any, Term] | None:
    """Return the ufunc and the operand with which a field is updated, if it is that simple."""
    if not (isinstance(old, Term) and isinstance(new, Term) and old.sort == new.sort):
        return None
    if new.op == "add" and old in new.args:
        return np.add, new.args[new.args[0] is old]
    if new.op == "ite" and old.sort == t.INT and new.args[0].op in ("lt", "le"):
        test, a, b = new.args
        if old in (a, b) and {a, b} == set(test.args):
            return np.minimum if a is test.args[0] else np.maximum, b if a is old else a
    return None


def _scattered(start: Column, values: Column, groups: Groups, add: Any) -> Column | None:
    """Where each field only adds, or keeps an extreme, one unbuffered ufunc does it all."""
    call = Call(add, start, values)
    call.frame.size = len(values)  # only terms that do not read the state are evaluated
    before, after = _leaves(start, call.arguments[0]), _leaves(start, call.value)
    if before is None or after is None:
        return None
    state = t.variables(*v.terms_in(call.arguments[0]))
    rules = [_as_ufunc(old, new) for (_, old), (_, new) in zip(before, after, strict=True)]
    if None in rules or v.mentions((call.raises, *(rule[1] for rule in rules if rule)), state):
        return None
    if call.raises is not t.FALSE and call.frame.mask(call.raises).any():
        return None
    leaves: list[Column] = []
    for (column, _), rule in zip(before, rules, strict=True):
        assert rule is not None and isinstance(column, Numbers)
        operand = np.broadcast_to(call.frame(rule[1]), len(values))
        leaves.append(Numbers(_accumulate(rule[0], column.values, operand, groups)))
    return _with_leaves(start, leaves)


def _accumulate(ufunc: Any, start: Array, operand: Array, groups: Groups) -> Array:
    is_int = start.dtype.kind != "f"
    if (
        is_int
        and magnitude(operand) * (len(operand) if ufunc is np.add else 1) + magnitude(start)
        >= INT64
    ):
        start, operand = start.astype(object), operand.astype(object)
    elif is_int:
        start, operand = start.astype(np.int64, copy=False), operand.astype(np.int64, copy=False)
    if is_int and ufunc is np.add:
        result = start - operand[groups.first]  # first values are in `start` already
    else:
        result, operand = start.copy(), operand.copy()
        operand[groups.first] = -0.0 if ufunc is np.add else start
    ufunc.at(result, groups.ids, np.ascontiguousarray(operand))
    return result


def _in_rounds(state: Column, values: Column, groups: Groups, add: Any) -> Column:
    """Round r adds the r-th value of every group that has one. The longest groups stand first."""
    order = keys.stable_order(groups.ids, groups.count)
    by_size = np.argsort(-groups.sizes, kind="stable")
    sizes, starts = groups.sizes[by_size], (np.cumsum(groups.sizes) - groups.sizes)[by_size]
    state, finished, done = state.take(by_size), [], 1
    while True:
        active = int(np.searchsorted(-sizes, -done))
        finished.append(state.take(slice(active, None)))
        state = state.take(slice(active))
        if active < FEWEST_PER_ROUND:
            break
        call = Call(add, state, values.take(order[starts[:active] + done])).checked()
        state, done = call.column(call.value), done + 1
    rest = state.to_python()
    for i in range(active):
        for value in values.take(order[starts[i] + done : starts[i] + sizes[i]]).to_python():
            rest[i] = add(rest[i], value)
    together = columns.concatenate([columns.from_python(rest), *reversed(finished)])
    return together.take(np.argsort(by_size))
