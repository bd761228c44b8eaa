"""Drops the fields that nothing reads before a join or a grouping has to shuffle them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flowlaw.generators.codegen.expressions import changed, parsed, substituted, unpacked
from flowlaw.generators.rewriting import formulas
from flowlaw.generators.rewriting.formulas import MAPS, OPAQUE, PAIR, RECORD, Formula, spell
from flowlaw.generators.rewriting.pushing import JOINS
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.spec.access import fields
from flowlaw.spec.access.fields import Path
from flowlaw.spec.ir import types

RULE = "project first"


@dataclass(frozen=True)
class _Projection:
    """The parts of a value that are kept: as a tuple, or bare if there is only one."""

    kind: types.Type
    kept: tuple[Path, ...]

    @staticmethod
    def of(kind: types.Type, used: Sequence[Path]) -> "_Projection | None":
        """Return the projection on `used`, unless it would drop nothing."""
        kept = [p for p in used if not any(q != p and fields.is_within(p, q) for q in used)]
        is_needed = (any(fields.is_within(x, p) for p in kept) for x in fields.leaves(kind))
        if kind == OPAQUE or all(is_needed):
            return None
        return _Projection(kind, tuple(dict.fromkeys(kept)))

    def __str__(self) -> str:
        return f"only {fields.describe(self.kept)}" if self.kept else "no field"

    @property
    def formula(self) -> Formula:
        parts = [spell(path, self.kind) for path in self.kept] or [ast.Constant(None)]
        return Formula(parts[0] if len(parts) == 1 else ast.Tuple(parts), "v")

    def find(self, path: Path, projected: ast.expr) -> ast.expr:
        """Return where the field at `path` is in the projected value."""
        place, whole = next(x for x in enumerate(self.kept) if fields.is_within(path, x[1]))
        holder = projected if len(self.kept) == 1 else spell((place,), OPAQUE, projected)
        return spell(path[len(whole) :], fields.type_at(self.kind, whole) or OPAQUE, holder)


def _value_type(step: Step) -> types.Type:
    pair = step.type
    return pair.fields[1] if isinstance(pair, types.Struct) and len(pair.fields) == 2 else OPAQUE


def _mapped(step: Step, result: Formula) -> str:
    """Return the call that makes `result` of each pair. It stays `mapValues` if it was."""
    if step.method == "mapValues" and isinstance(result.body, ast.Tuple):
        on_value = Formula(result.body.elts[1]).at(parsed(f"(None, {RECORD})"))
        return f"mapValues({Formula(on_value, formulas.function_of(step).name)})"
    return f"{'flatMap' if step.method == 'flatMap' else 'map'}({result})"


def project_before_join(step: Step) -> Iterator[Proposal]:
    """For a join, any filters, and then a map that leaves fields unread."""
    if step.method not in {*MAPS, "flatMap"}:
        return
    result = formulas.mapping_of(step) if step.method in MAPS else formulas.function_of(step)
    readers, passed = [result], [step.source]
    while (between := passed[-1]).method in ("filter", "values"):
        if between.method == "filter":
            readers.append(formulas.function_of(between))
        else:
            readers = [Formula(x.at(spell((1,), PAIR)), x.name) for x in readers]
        passed.append(between.source)
    join = passed[-1]
    if join.method not in JOINS or len(join.operands) != 2 or any(x.readers > 1 for x in passed):
        return
    if step.method == "mapValues" and any(x.method == "values" for x in passed):
        return
    values = [_value_type(operand) for operand in join.operands]
    kind = types.tuple_of(OPAQUE, types.tuple_of(*values))
    used = [path for reader in readers for path in reader.paths(kind)]
    if () in used or (1,) in used:
        return
    projections = {
        side: projection
        for side in sorted({0, 1} - JOINS[join.method])
        if (projection := _Projection.of(values[side], [p[2:] for p in used if p[:2] == (1, side)]))
    }
    if not projections:
        return

    def find(path: Path) -> ast.expr:
        if len(path) > 1 and path[1] in projections:
            return projections[path[1]].find(path[2:], spell(path[:2], kind))
        return spell(path, kind)

    result, *tests = (reader.respelled(kind, find) or reader for reader in readers)
    operands = [
        f"{operand}.mapValues({projections[side].formula})" if side in projections else str(operand)
        for side, operand in enumerate(join.operands)
    ]
    calls = [*(f"filter({test})" for test in reversed(tests)), _mapped(step, result)]
    kept = (f"{p} of the {('left', 'right')[side]} values" for side, p in projections.items())
    words = f"shuffle {', and '.join(kept)}"
    yield Proposal(RULE, words, step, ".".join([join.call_on(operands), *calls]), tuple(passed))


def project_before_grouping(step: Step) -> Iterator[Proposal]:
    """For a grouping, and then a map that only counts each group and loops over it."""
    grouping = step.source
    if step.method not in MAPS or grouping.method not in ("groupByKey", "groupBy"):
        return
    by_key = grouping.method == "groupByKey"
    kind = _value_type(grouping.source) if by_key else grouping.source.type or OPAQUE
    result = formulas.mapping_of(step)
    loops = _loops_over_group(result.body)
    if grouping.readers > 1 or loops is None:
        return
    used = [path for loop in loops for path in loop.paths(kind)]
    if (projection := _Projection.of(kind, used)) is None:
        return

    def change(node: ast.expr) -> ast.expr | None:
        if (loop := _as_loop(node)) is None:
            return None
        item = parsed(loop.name)
        new = loop.respelled(kind, lambda path: projection.find(path, item)) or loop
        return substituted(new.body, {_GROUP: spell((1,), PAIR)})

    if by_key:
        grouped = f"mapValues({projection.formula}).{grouping.call}"
    else:
        key = formulas.function_of(grouping)
        pair = Formula(ast.Tuple([key.body, projection.formula.body]), key.name)
        assert isinstance(grouping.node, ast.Call)
        options = [*grouping.node.args[1:], *(x for x in grouping.node.keywords if x.arg != "f")]
        grouped = f"map({pair}).groupByKey({', '.join(map(ast.unparse, options))})"
    mapped = _mapped(step, Formula(changed(result.body, change), result.name))
    words = f"shuffle {projection} of the grouped values"
    yield Proposal(RULE, words, step, f"{grouping.source}.{grouped}.{mapped}", (grouping,))


_GROUP = "__group__"


def _is_group(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("list"), [inner], []):
            return _is_group(inner)
    return formulas.path_of(node, PAIR) == (1,)


def _as_loop(node: ast.expr) -> Formula | None:
    """Return a comprehension over the group as a formula in its item, unless it reads the pair."""
    if not isinstance(node, ast.GeneratorExp | ast.ListComp | ast.SetComp):
        return None
    loop, *others = node.generators
    item = unpacked(loop.target, parsed(RECORD))
    inside = [node.elt, *loop.ifs]
    if others or not _is_group(loop.iter):
        return None
    if any(Formula(part).paths(OPAQUE) for part in inside):
        return None
    name = loop.target.id if isinstance(loop.target, ast.Name) else "item"
    element, *tests = (substituted(part, item) for part in inside)
    over = ast.comprehension(ast.Name(name, ast.Store()), parsed(_GROUP), tests, 0)
    return Formula(type(node)(element, [over]), name)


def _loops_over_group(body: ast.expr) -> list[Formula] | None:
    """Return the loops over the group, or None if more is done with it than those and `len`."""
    loops: list[Formula] = []

    def hide(node: ast.expr) -> ast.expr | None:
        match node:
            case ast.Call(ast.Name("len"), [counted], []) if _is_group(counted):
                return ast.Constant(0)
        if (loop := _as_loop(node)) is None:
            return None
        loops.append(loop)
        return ast.Constant(0)

    rest = Formula(changed(body, hide))
    return loops if set(rest.paths(PAIR)) <= {(0,)} else None
