"""Work that goes through Python, and need not: a UDF, or a detour over an RDD."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flowlaw.generators.codegen.expressions import parsed
from flowlaw.generators.relational import columns as c
from flowlaw.generators.relational import queries as q
from flowlaw.generators.relational import records
from flowlaw.generators.relational.columns import Column, Untranslatable
from flowlaw.generators.relational.datasets import Dataset
from flowlaw.generators.relational.functions import applied
from flowlaw.generators.relational.plans import Plans
from flowlaw.generators.rewriting.frames import captures
from flowlaw.generators.rewriting.frames.context import Context, column_names, frame, is_call
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.errors import function_name
from flowlaw.spec.frontends.columns.udfs import RowByRow
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.ir import plan
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import PySparkException

_NAME_THEIR_COLUMNS = ("select", "groupBy", "groupby", "agg")


def _resolved(step: Step, udf: s.Udf, context: Context) -> tuple[Any, list[Expr]]:
    """Return the next DataFrame that has the arguments of a UDF, and what they are there."""
    later = context.watch.steps[context.watch.steps.index(step) + 1 :]
    for user in (x for each in later for x in (each.source, each) if frame(x)):
        with suppress(PySparkException):
            return user.result, [user.result._resolved(arg) for arg in udf.args]
    raise Untranslatable("no DataFrame was seen to have its arguments")


def _argument(node: ast.expr, value: Any, expr: Expr, context: Context) -> Column:
    text = ast.unparse(node)
    match node, column_names(value):
        case ast.Constant(written) | ast.Call(_, [ast.Constant(written)]), [name] if (
            written == name and name.isidentifier()
        ):
            return c.named(name, expr.type, expr.nullable)
    text = f"{context.F}.col({text})" if isinstance(value, str) else text
    return Column("written", (), expr.type, text, expr.nullable)


def built_ins(step: Step, context: Context) -> Iterator[Proposal]:
    udf, node = getattr(step.result, "__dict__", {}).get("_syntax"), step.node
    if not (isinstance(udf, s.Udf) and type(udf.detail) is RowByRow and isinstance(node, ast.Call)):
        return
    written = [*node.args, *(keyword.value for keyword in node.keywords)]
    if len(written) != len(udf.args) or any(isinstance(x, ast.Starred) for x in written):
        return
    df, exprs = _resolved(step, udf, context)
    values = step.values[len(step.values) - len(written) :]
    given = [_argument(*each, context) for each in zip(written, values, exprs, strict=True)]
    function = captures.with_names(udf.detail.function, context.F)
    named = dict(zip(udf.detail.keywords, given[len(node.args) :], strict=True))
    result = c.column_of(applied(function, *given[: len(node.args)], **named))
    result, holder = c.fitted(result, udf.type), next(context.watch.around(node))
    method = getattr(getattr(holder, "func", None), "attr", "")
    after = context.printer.column(c.condition(result) if method in ("filter", "where") else result)
    as_receiver = ast.unparse(ast.Attribute(parsed(after), "")).removesuffix(".")
    titled = f"{as_receiver}.alias({df.select(step.result).columns[0]!r})"
    if method in _NAME_THEIR_COLUMNS:
        after = titled
    elif not isinstance(holder, ast.Call | ast.Assign | ast.Return | ast.keyword | ast.Dict):
        after = as_receiver
    name = function_name(udf.detail.function).replace("<lambda>", ast.unparse(node.func))
    words = f"compute {name if name.isidentifier() else 'the UDF'} with built-in functions"
    may_be_titled = isinstance(holder, ast.Assign | ast.Return | ast.List)
    yield Proposal("built-ins", words, step, after, otherwise=titled if may_be_titled else None)


def _made_of(step: Step) -> list[Step]:
    """Return the steps on RDDs that lead to `step`."""
    earlier = (x for operand in step.operands if not frame(operand) for x in _made_of(operand))
    return [*earlier, step]


def detour(step: Step, context: Context) -> Iterator[Proposal]:
    if step.method in ("count", "isEmpty") and is_call(step.source, "rdd"):
        words = f"ask the DataFrame, and not its RDD, for {step.method}"
        yield Proposal("detour", words, step, f"{step.source.source}.{step.call}", (step.source,))
    result = frame(step)
    if step.method not in ("toDF", "createDataFrame") or result is None:
        return
    if not isinstance((rdd := step.operands[-1]).result, RDD):
        return
    steps, plans = _made_of(rdd), Plans()
    starts = [x for x in steps if is_call(x, "rdd")]
    for start in starts:
        schema = start.source.result._frame.schema
        table = q.Table(str(start.source), schema.names)
        plans.add(start.result._base, Dataset(table, records.row_of(schema)))
    if not starts:
        return
    root = rdd.result._build()
    captures.require_fixed([node.functions for node in plan.ancestors(root)])
    found = plans.dataset(root)
    record = found.record
    if isinstance(record, dict):
        record = tuple(record.get(name) for name in result.names)
    cells = [column for _, column in records.cells(record)]
    if len(cells) != len(result.names):
        raise Untranslatable("a column of structs has no translation")
    typed = tuple(map(c.fitted, cells, result.schema.parts))
    after = context.printer.chain(replace(found, record=typed).finished(result.names))
    words = "stay in DataFrames, with no detour over an RDD"
    yield Proposal("detour", words, step, str(after), tuple(steps))
