"""The driver, or Python, reads more of a DataFrame than it needs."""

import ast
from collections.abc import Iterator

from flowlaw.generators.relational.dataframes import reference
from flowlaw.generators.rewriting.frames.context import Context, is_call
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.spec.python.source import syntax_of

# Whether each comparison of a count is true for no rows, and for no other number.
_MEANS_EMPTY = {
    (ast.Eq, 0): True, (ast.LtE, 0): True, (ast.Lt, 1): True,
    (ast.NotEq, 0): False, (ast.Gt, 0): False, (ast.GtE, 1): False,
}  # fmt: skip


def emptiness(step: Step, context: Context) -> Iterator[Proposal]:
    if not is_call(step, "count"):
        return
    match next(context.watch.around(step.node)):
        case ast.Compare(left, [sign], [ast.Constant(int(bound))]) as test if left is step.node:
            if (is_empty := _MEANS_EMPTY.get((type(sign), bound))) is not None:
                after = "not " * (not is_empty) + f"{step.source}.isEmpty()"
                words = "stop at the first row, in place of counting all"
                yield Proposal("first row", words, Step(test, where=step.where), after)


def _names_read(function: ast.FunctionDef | ast.Lambda) -> set[str] | None:
    """Return the fields of its row that a function reads, if it takes each by its name."""
    if len(function.args.args) != 1:
        return None
    row, names, uses = function.args.args[0].arg, list[str](), 0
    for node in ast.walk(function):
        match node:
            case ast.Name(name):
                uses += name == row
            case ast.Attribute(ast.Name(name), field) | ast.Subscript(
                ast.Name(name), ast.Constant(str(field))
            ) if name == row:
                names.append(field)
    return set(names) if len(names) == uses else None


def narrowing(step: Step, _context: Context) -> Iterator[Proposal]:
    """Spark cannot see which columns a function reads, so it sends all of them to Python."""
    if step.method not in ("map", "flatMap") or not is_call(rdd := step.source, "rdd"):
        return
    function = step.values[0]
    node = syntax_of(function) if hasattr(function, "__code__") else None
    names = rdd.source.result._frame.names
    if node and (read := _names_read(node)) and read < set(names):
        kept = ", ".join(reference(name) for name in names if name in read)
        after = f"{rdd.source}.select({kept}).rdd.{step.call}"
        words = "send only the columns that are read to Python"
        yield Proposal("project first", words, step, after, (rdd,))
