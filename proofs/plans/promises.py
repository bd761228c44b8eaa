"""What a step promises: that keys stay in place, an output contract, or that it is combinable."""

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from flowlaw.proofs.folds import accumulators
from flowlaw.spec.errors import function_name
from flowlaw.spec.frontends.bag import pact
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import containers, operators, unknowns
from flowlaw.spec.symbolic import bags, comparisons, rounding
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.values import Collection, Items, Row

if TYPE_CHECKING:
    from flowlaw.proofs.plans.backend import Symbolic


def require_kept(backend: "Symbolic", node: Plan, promise: pact.Promise, source: Items) -> None:
    m, where = backend.m, node.step.where
    kept = not m.searching and m.proves(t.not_(breach(backend, node, promise, source)))
    m.where = where
    if not kept:
        m.approximate(f"the solver could not show that {promise.words} is kept")
    backend.prover.steps[f"{node.step.method} at {where} keeps {promise.words}"] = None


def breach(backend: "Symbolic", node: Plan, promise: pact.Promise, source: Items) -> Term:
    """Return whether `node` emits a record that breaks `promise`."""
    m = backend.m
    # A search needs the partitions that its ranks stand for. A proof needs no order.
    source = source if m.searching else bags.unordered(source.rows)
    pairs, _ = backend.transform(pact.witnessed(node, promise), source)
    outputs = (form for _, output in v.values_of(pairs) for _, form in v.variants(output))
    if promise is pact.PRESERVES and any(issubclass(v.class_of(x), dict) for x in outputs):
        m.approximate("a shuffle unpacks a dict, and so does not take item 0 as its key")
    kept, raises = backend.each(
        pairs, lambda pair: operators.truth(m, m.call(pact.keeps, promise, *pair))
    )
    broken = t.or_(raises, t.not_(comparisons.every(m, kept.rows, v.as_term)))
    if promise.kind != "unique_key":
        return broken
    keys, _ = backend.each(pairs, lambda pair: containers.get_item(m, pair[1], 0))
    return t.or_(broken, t.not_(unknowns.all_distinct(m, keys.rows)))


def require_combinable(backend: "Symbolic", items: Items, f: Any) -> None:
    """Prove that the Reduce `f` cannot tell any part of a group from what `f` makes of it.

    The values are arbitrary but for their types, so they cover what other partitions made.
    """
    m = backend.m
    pairs, _ = backend.each(items, lambda x: tuple(containers.destructure(m, x, 2, None)))
    if not pairs.rows:
        return
    same = comparisons.Equality(m, comparisons.Mode.SAME)
    equal = comparisons.Equality(m, comparisons.Mode.PYTHON)

    def reduced(key: Any, rows: Sequence[Row]) -> tuple[Items, Term]:
        group = Collection(Group, bags.unordered(rows))
        return backend.flatten(Items.of([group]), lambda values: m.call(f, key, values))

    for row in bags.opened(m, [accumulators.one_row(m, pairs.rows)]):
        key, example = row.value
        part, rest = (unknowns.relation(m, f"group {m.fresh(t.INT)}", example) for _ in "ab")
        with m.given(comparisons.some(m, [part])):
            emitted, raises = reduced(key, [part])
            partial, malformed = backend.each(
                emitted, lambda x: m.pruned(tuple(containers.destructure(m, x, 2, None)))
            )
            values = bags.project(partial, operator.itemgetter(1)).rows
            early, late = (reduced(key, [*some, rest])[0] for some in (values, [part]))
            if any(map(rounding.is_sum, t.subterms(*v.terms_in(late)))):
                early, late = v.mirror((early, late), functools.partial(rounding.loosened, m))
            forms = accumulators.Form(m, [example]).summary()
            claims = [
                t.const(
                    accumulators.Form(m, [example, *(r.value for r in values)]).summary() == forms
                ),
                t.not_(t.or_(raises, malformed)),
                comparisons.some(m, values),
                comparisons.every(
                    m,
                    partial.rows,
                    lambda x, key=key: t.and_(same(x[0], key), equal(x[0], key)),
                ),
                same.bags(early.rows, late.rows),
            ]
            if not all(map(m.proves, claims)):
                m.refuse("the solver could not show that combinable=True keeps the result")
    backend.prover.steps[f"combining with {function_name(f)} keeps the result"] = None
