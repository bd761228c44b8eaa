"""Reads a step as the aggregates of some groups of a DataFrame."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace

from flowlaw.generators.codegen.expressions import changed, parsed
from flowlaw.generators.rewriting.frames.context import Context, column_names, frame, is_call
from flowlaw.generators.rewriting.rule import Step

NULL_IF_EMPTY = "sum", "avg", "mean", "min", "max"  # grouped data has these as methods too
_AGGREGATES = (
    *(*NULL_IF_EMPTY, "count", "countDistinct", "count_distinct", "count_if"),
    *("bool_and", "bool_or", "collect_set", "median"),
    *("stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"),
)


@dataclass(frozen=True)
class Grouping:
    source: Step
    keys: list[str]
    outputs: dict[str, ast.expr]
    steps: tuple[Step, ...]  # that spell it
    needs: tuple[str, ...] = ()  # aggregates that must be true of a group
    drops_null_keys: bool = False


def name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def on_aggregates(output: ast.expr, change: Callable[[ast.Call], ast.expr]) -> ast.expr:
    def visit(node: ast.expr) -> ast.expr | None:
        return change(node) if isinstance(node, ast.Call) and name_of(node) in _AGGREGATES else None

    return changed(output, visit)


def restricted(output: ast.expr, test: str, context: Context) -> ast.expr:
    """Return aggregates that count only the rows on which `test` holds."""

    def change(call: ast.Call) -> ast.expr:
        first, *others = call.args
        if name_of(call) == "count" and ast.unparse(first).endswith(("'*'", "lit(1)")):
            return parsed(f"{context.F}.count_if({test})")
        value = f"{context.F}.col(x)" if isinstance(first, ast.Constant) else "x"
        return ast.Call(
            call.func, [parsed(f"{context.F}.when({test}, {value})", x=first), *others], []
        )

    return on_aggregates(output, change) if test else output


def _unnamed(node: ast.expr) -> ast.expr:
    is_alias = isinstance(node, ast.Call) and name_of(node) in ("alias", "name")
    return node.func.value if is_alias else node  # type: ignore[attr-defined]


def _outputs(step: Step, context: Context) -> list[ast.expr] | None:
    match step.method, step.arguments:
        case "count", []:
            return [parsed(f"{context.F}.count('*')")]
        case "agg", [ast.Dict(keys, values)] if all(type(x) is ast.Constant for x in values):
            pairs = zip(keys, step.values[0].values(), strict=True)
            return [parsed(f"{context.F}.{name}(x)", x=key) for key, name in pairs if key]
        case "agg" | "select", arguments:
            return list(map(_unnamed, arguments))
        case method, arguments if method in NULL_IF_EMPTY:
            return [parsed(f"{context.F}.{method}(x)", x=x) for x in arguments]
    return None


def _is_whole(step: Step) -> bool:
    """Return whether `step` aggregates all rows, as a `select` of aggregates does too."""
    if not is_call(step, "select"):
        return is_call(step, "agg")
    outputs = list(map(_unnamed, step.arguments))
    return all(isinstance(x, ast.Call) and name_of(x) in _AGGREGATES for x in outputs)


def grouping_of(step: Step, context: Context) -> Grouping | None:
    if (result := frame(step)) is None:
        return None
    if is_call(step, "withColumnRenamed") and (inner := grouping_of(step.source, context)):
        if result.names[: len(inner.keys)] != inner.keys:
            return None
        outputs = dict(zip(result.names[len(inner.keys) :], inner.outputs.values(), strict=False))
        return replace(inner, outputs=outputs, steps=(*inner.steps, step))
    is_keyed = is_call(step.source, "groupBy", "groupby")
    if not (context.are_literal(step.source.arguments) if is_keyed else _is_whole(step)):
        return None
    keys, written = column_names(step.source.values) if is_keyed else [], _outputs(step, context)
    if keys is None or not written or len(keys) + len(written) != len(result.names):
        return None
    outputs = dict(zip(result.names[len(keys) :], written, strict=True))
    steps = (step.source, step) if is_keyed else (step,)
    return Grouping(steps[0].source, result.names[: len(keys)], outputs, steps)


def aliased(outputs: dict[str, ast.expr]) -> str:
    return ", ".join(ast.unparse(parsed(f"x.alias({name!r})", x=x)) for name, x in outputs.items())
