"""Where two relations differ, what in them the layout may decide, and how to say so."""

from collections import Counter
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from flowlaw.proofs.relations import windows
from flowlaw.proofs.relations.detours import ARGUMENT, Detour
from flowlaw.spec.functions.aggregates import REDUCTIONS
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import needs
from flowlaw.spec.relations import nodes as n

Pair = tuple[n.Relation, n.Relation]
_TITLES: dict[type, str] = {
    n.Aggregate: "grouping", n.Window: "window", n.Limit: "limit", n.Union: "union",
    n.Generate: "explode",
}  # fmt: skip
_CHOOSING = x.UNSTEADY | {n.Limit, n.Batches, Detour, x.Over, x.Aggregation}
_forms: WeakKeyDictionary[n.Relation, frozenset[object]] = WeakKeyDictionary()


def used(root: n.Relation) -> Iterator[x.Expr]:
    """Yield the parts of all expressions that can matter."""
    pending = [e for node, own in needs.needs(root).items() for e in needs.used_by(node, own)]
    while pending:
        parts = list(x.parts(*pending))
        yield from parts
        pending = [part.body for part in parts if isinstance(part, x.Lambda)]


def forms_in(root: n.Relation) -> frozenset[object]:
    """Return the classes of all steps and expressions, and the names of all functions."""
    for node in () if root in _forms else n.ancestors(root):
        if node not in _forms:
            below = (*node.inputs, *(query.relation for query in n.subqueries(node)))
            own = [type(node), *[Detour] * (getattr(node, "index", 0) < 0)]
            each = {*(expr.forms for expr in node.expressions), *map(_forms.__getitem__, below)}
            _forms[node] = frozenset(own).union(*each)
    return _forms[root]


def may_vary(root: n.Relation, is_ordered: bool) -> bool:
    """Return whether any step leaves something to the layout."""
    if not (is_ordered and root.sort) and forms_in(root).isdisjoint(_CHOOSING):
        return False
    if (is_ordered and root.sort) or any(
        isinstance(node, n.Limit | n.Batches) or getattr(node, "index", 0) < 0
        for node in needs.needs(root)
    ):
        return True
    return any(_is_choice(part) or _rounds(part) for part in used(root))


def chooses(node: n.Relation) -> bool:
    """Return whether this very step leaves more than rounding to the layout."""
    return isinstance(node, n.Limit) or any(map(_is_choice, x.parts(*node.expressions)))


def _is_choice(part: x.Expr) -> bool:
    if isinstance(part, x.Aggregation):
        is_in_order = part.name in REDUCTIONS and REDUCTIONS[part.name].is_in_order
        return is_in_order or part.name == "percentile_approx"
    if isinstance(part, x.Over):
        return windows.reads_ties(part) or part.function.name == "percentile_approx"
    return isinstance(part, x.Call) and part.name in x.UNSTEADY


def _rounds(part: x.Expr) -> bool:
    if not isinstance(part, x.Aggregation) or part.name in ("min", "max"):
        return False
    return part.name in REDUCTIONS and part.type.is_floating


def narrower(left: n.Relation, right: n.Relation) -> list[Pair]:
    """Return pairs of ever earlier steps, such that all after them is the same on both sides."""
    found, wanted = [(left, right)], needs.needs(left)
    while type(left) is type(right) and len(left.inputs) == len(right.inputs):
        changed = {
            pair for pair in zip(left.inputs, right.inputs, strict=True) if pair[0] is not pair[1]
        }
        if len(changed) != 1 or (isinstance(left, n.Join) and left.captured):
            break
        if left.but(inputs=right.inputs) is not right:
            break
        is_alone = len(left.inputs) == 1 and not n.subqueries(left)
        left, right = changed.pop()
        columns = sorted(wanted[left])
        if [k.type for k in left.columns] != [k.type for k in right.columns]:
            return found
        if not is_alone and (_has_choices(left) or _has_choices(right)):
            return found  # the other input may see the same choices
        a, b = (n.project(side, (side.columns[i] for i in columns)) for side in (left, right))
        found.append((a, b))
    if isinstance(left, n.Aggregate) and isinstance(right, n.Aggregate):
        (own, a), (its, b) = _operands(left), _operands(right)
        is_last = left.but(inputs=right.inputs) is not right
        if own == its and is_last and not n.subqueries(left) + n.subqueries(right):
            found.append((a, b))
    return found


def _operands(node: n.Aggregate) -> tuple[object, n.Relation]:
    """Return what a grouping does, and the rows that it does it to."""
    exprs = [*node.keys, *(arg for call in node.outputs for arg in call.args)]
    calls = [(call.but(args=(), nullable=True), len(call.args)) for call in node.outputs]
    shape = node.is_whole, len(node.keys), calls, [expr.type for expr in exprs]
    return shape, n.project(node.source, exprs)


def _has_choices(root: n.Relation) -> bool:
    key = "has_choices"
    if key not in vars(root):
        vars(root)[key] = may_vary(root, is_ordered=False)
    return bool(vars(root)[key])


def _steps(root: n.Relation) -> Counter[str]:
    return Counter(filter(None, map(_title, n.ancestors(root))))


def _title(node: n.Relation) -> str | None:
    if isinstance(node, n.Join):
        return "join" if node.kind == "inner" else f"{node.kind} join"
    if isinstance(node, n.Scan):
        return "RDD" if node.index < 0 and node.schema.names != (ARGUMENT,) else None
    return _TITLES.get(type(node))


def described(root: n.Relation) -> str:
    counts = [f"{k} {name}{'s' * (k > 1)}" for name, k in sorted(_steps(root).items())]
    return ", ".join(counts) or "no joins or groups"
