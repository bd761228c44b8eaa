"""One pass over a DataFrame in place of several: joined groupings, unions, and actions."""

import ast
import bisect
import functools
from collections.abc import Iterator
from dataclasses import replace

from flowlaw.generators.codegen.expressions import fresh, parsed
from flowlaw.generators.relational.dataframes import reference
from flowlaw.generators.rewriting import work
from flowlaw.generators.rewriting.frames import groupings
from flowlaw.generators.rewriting.frames.context import (
    FILTERS,
    Context,
    are_same,
    column_names,
    common_base,
    frame,
    is_call,
    joined,
)
from flowlaw.generators.rewriting.frames.groupings import Grouping, grouping_of, restricted
from flowlaw.generators.rewriting.rule import Proposal, Step

_KINDS = {None: "inner", "inner": "inner", "left": "left", "leftouter": "left"}
_UNIONS = ("union", "unionAll", "unionByName")
_MANY_GROUPS = "the groups are too many for Spark to broadcast, since a window sorts all rows"


def _join_of(step: Step, context: Context) -> tuple[list[str], str] | None:
    """Return the keys and the kind of an inner or a left join by name."""
    if is_call(step, "crossJoin") and len(step.operands) == 2:
        return [], "inner"
    if not (is_call(step, "join") and len(step.operands) == 2):
        return None
    _, on, how = step.values
    kind = _KINDS.get(how and how.lower().replace("_", ""))
    is_by_name = isinstance(on, str) or (isinstance(on, list) and isinstance(on[0], str))
    if not (kind and is_by_name and context.are_literal(step.arguments[1:])):
        return None
    return column_names(on) or [], kind


def _when(test: str, value: ast.expr, context: Context) -> ast.expr:
    return parsed(f"{context.F}.when({test}, x)", x=value) if test else value


def window(step: Step, context: Context) -> Iterator[Proposal]:
    """A DataFrame is joined with aggregates of itself."""
    if (join := _join_of(step, context)) is None or (result := frame(step)) is None:
        return
    on, kind = join
    for rows, other in (step.operands, step.operands[::-1])[: 1 + (kind == "inner")]:
        groups = grouping_of(other, context)
        if not (groups and groups.keys and are_same(groups.source, rows)):
            continue
        matched = [name for name in on if name not in groups.keys]
        if not {*groups.keys} <= {*on} or not {*matched} <= {*groups.outputs}:
            continue
        over = f"x.over({context.Window}.partitionBy({', '.join(map(reference, groups.keys))}))"
        keyed = context.has_values(rows.result._frame, groups.keys)
        after = f"{rows}.where({keyed})" if keyed and kind == "inner" else str(rows)
        for name, output in groups.outputs.items():
            value = groupings.on_aggregates(output, lambda call, over=over: parsed(over, x=call))  # type: ignore[misc]
            value = _when(keyed, value, context) if kind == "left" else value
            own = f"{name}_of_group" if name in matched else name
            after += f".withColumn({own!r}, {ast.unparse(value)})"
            if name in matched:
                after += f".where({context.col(name)} == {context.col(own)}).drop({own!r})"
        in_order = f"{after}.select({', '.join(map(reference, result.names))})"
        words = "aggregate over a window, in place of a join with the groups"
        found = Proposal("window", words, step, after, groups.steps, otherwise=in_order)
        saves_python = work.python_steps(rows.result._frame.relation) > 0
        yield found if saves_python else replace(found, condition=_MANY_GROUPS)


def _merged(step: Step, context: Context) -> Grouping | None:
    """Return joins of groupings of one DataFrame as a single grouping."""
    if (join := _join_of(step, context)) is None:
        return grouping_of(step, context)
    on, kind = join
    a, b = (_merged(operand, context) for operand in step.operands)
    if not (a and b and sorted(a.keys) == sorted(b.keys) == sorted(on)) or b.needs:
        return None
    if (found := common_base([a.source, b.source])) is None or a.outputs.keys() & b.outputs.keys():
        return None
    base, filters = found
    ours, theirs = map(context.test_of, filters)
    has_ours, has_theirs = (
        (x and on and f"{context.F}.count_if({x}) > 0") or "" for x in (ours, theirs)
    )
    keyed = context.has_values(base.result._frame, on)

    def padded(output: ast.expr) -> ast.expr:
        """Of no rows, most aggregates are null by themselves."""
        is_plain = (
            isinstance(output, ast.Call) and groupings.name_of(output) in groupings.NULL_IF_EMPTY
        )
        is_there = joined("&", [keyed, "" if is_plain else has_theirs]) if kind == "left" else ""
        return _when(is_there, restricted(output, theirs, context), context)

    if ours and a.needs:
        return None
    outputs = {name: restricted(x, ours, context) for name, x in a.outputs.items()}
    outputs |= {name: padded(x) for name, x in b.outputs.items()}
    needs = filter(None, (*a.needs, has_ours, has_theirs if kind == "inner" else ""))
    steps = (*a.steps, *b.steps, *filters[0], *filters[1], step)
    return Grouping(base, on, outputs, steps, tuple(needs), a.drops_null_keys or kind == "inner")


def one_grouping(step: Step, context: Context) -> Iterator[Proposal]:
    if _join_of(step, context) is None or (groups := _merged(step, context)) is None:
        return
    after, outputs = str(groups.source), groups.outputs
    keyed = context.has_values(groups.source.result._frame, groups.keys)
    after += f".where({keyed})" * bool(keyed and groups.drops_null_keys)
    after += f".groupBy({', '.join(map(reference, groups.keys))})" * bool(groups.keys)
    if groups.needs:
        outputs = outputs | {"is_kept": parsed(joined("&", groups.needs))}
    after += f".agg({groupings.aliased(outputs)})"
    after += ".where('is_kept').drop('is_kept')" * bool(groups.needs)
    words = "compute the aggregates together, in place of joining them"
    yield Proposal("one pass", words, step, after, groups.steps[:-1])


def _united(step: Step) -> tuple[list[Step], list[Step]]:
    """Return the parts of some unions in a row, and those unions."""
    if not (is_call(step, *_UNIONS) and len(step.operands) == 2):
        return [step], []
    (a, unions), (b, more) = map(_united, step.operands)
    return a + b, [*unions, *more, step]


def one_filter(step: Step, context: Context) -> Iterator[Proposal]:
    """Each part of a union filters the same DataFrame, and may then compute the same columns."""
    parts, unions = _united(step)
    runs = [part.run_of({"withColumn", "select", "drop"}) for part in parts]
    if not unions or len({tuple(x.method for x in run[1:]) for run in runs}) > 1:
        return
    if (found := common_base([run[0] for run in runs])) is None or not all(found[1]):
        return
    base, filters = found
    tests = list(map(context.test_of, filters))
    after = f"{base}.where({joined('|', tests)})"
    for alike in zip(*(run[1:] for run in runs), strict=True):
        if len({x.call for x in alike}) == 1:
            after += f".{alike[0].call}"
        elif alike[0].method == "withColumn":
            *values, last = (ast.unparse(x.arguments[1]) for x in alike)
            cases = "".join(f".when({test}, {x})" for test, x in zip(tests, values, strict=False))
            name = ast.unparse(alike[0].arguments[0])
            after += f".withColumn({name}, {context.F}{cases}.otherwise({last}))"
        else:
            return
    absorbs = (
        *unions[:-1],
        *(x for run in runs for x in run[1:]),
        *(x for f in filters for x in f),
    )
    yield Proposal("one pass", "filter once, in place of a union of filters", step, after, absorbs)


def _asked(step: Step, context: Context) -> tuple[Step, Step, ast.expr] | None:
    """If `step` starts to read an aggregate, return the whole reading, its rows and that."""
    if is_call(step, "count"):
        return step, step.source, parsed(f"{context.F}.count('*')")
    groups = (
        grouping_of(step.source, context) if is_call(step, "first", "head", "collect") else None
    )
    if groups is None or groups.keys or len(groups.outputs) != 1:
        return None
    *holders, beyond = [*context.watch.around(step.node)][: 2 + (step.method == "collect")]
    if not (holders and all(isinstance(x, ast.Subscript) for x in holders)):
        return None
    whole = Step(holders[-1], where=step.where)  # type: ignore[arg-type]
    if isinstance(beyond, ast.Assign) and isinstance(beyond.targets[0], ast.Name):
        whole.assignment = beyond
    return whole, groups.source, *groups.outputs.values()  # type: ignore[return-value]


def _statement_of(step: Step, context: Context) -> tuple[ast.stmt, ast.AST] | None:
    """Return the simple statement that always runs `step`, and the block that holds it."""
    for node in (around := context.watch.around(step.node)):
        if isinstance(node, ast.Lambda | ast.comprehension | ast.IfExp | ast.BoolOp | ast.While):
            return None
        if isinstance(node, ast.stmt):
            return node, next(around)
    return None


def one_action(step: Step, context: Context) -> Iterator[Proposal]:
    """Several counts or aggregates of one DataFrame, each of which is a job of its own."""
    if (first := _asked(step, context)) is None or (place := _statement_of(step, context)) is None:
        return
    root, readings, steps = first[1].run_of(FILTERS)[0], [], context.watch.steps
    aggregations = []
    # A reading stays on its side of a cache, which it may be meant to fill.
    caches = [i for i, x in enumerate(steps) if is_call(x, "cache", "persist", "unpersist")]
    ends, own_run = [0, *caches, len(steps)], bisect.bisect(caches, steps.index(step))
    for other in steps[ends[own_run] : ends[own_run + 1]]:
        asked, own = _asked(other, context), _statement_of(other, context)
        if asked and own and own[1] is place[1] and are_same(asked[1].run_of(FILTERS)[0], root):
            readings.append(asked)
            aggregations += [other.source] * (other.method != "count")
    found = common_base([rows for _, rows, _ in readings])
    if len(readings) < 2 or readings[0][0].node is not first[0].node or found is None:
        return
    base, filters = found
    name_for = functools.partial(_variable, context.watch.source.tree, set())
    afters = {whole: name_for(whole, output) for whole, _, output in readings}
    tests = map(context.test_of, filters)
    outputs = (
        restricted(x, test, context) for (_, _, x), test in zip(readings, tests, strict=True)
    )
    calls = f"agg({', '.join(map(ast.unparse, outputs))}).first()"
    prelude = f"{', '.join(afters.values())} = {base}.{calls}"
    words = f"compute {len(readings)} aggregates in one job"
    whole, absorbs = readings[0][0], (*(x for own in filters for x in own), *aggregations)
    proposal = Proposal("one pass", words, whole, afters.pop(whole), absorbs, {place[0]: prelude})
    yield replace(proposal, others=afters)


def _variable(tree: ast.AST, taken: set[str], reading: Step, output: ast.expr) -> str:
    if reading.assignment:
        return str(reading)
    stem = groupings.name_of(output) if isinstance(output, ast.Call) else "value"
    taken.add(name := fresh(f"{stem}_{len(taken) + 1}", tree))
    return name
