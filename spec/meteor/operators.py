"""The operators, as calls of RDD methods."""

from collections.abc import Callable

from flowlaw.spec.meteor import packages
from flowlaw.spec.meteor.calls import Call
from flowlaw.spec.meteor.expressions import Binding, unknown
from flowlaw.spec.meteor.joins import join
from flowlaw.spec.meteor.syntax import Mistake, text_of, variables_in


def _filter(call: Call) -> str:
    call.expect(1, 1, "where")
    (operand,) = call.operands
    return f"{operand.stream}.filter({call.on_record(operand, call.required('where'))})"


def _transform(call: Call) -> str:
    call.expect(1, 1, "into")
    (operand,) = call.operands
    return f"{operand.stream}.map({call.on_record(operand, call.required('into'))})"


def _group(call: Call) -> str:
    call.expect(1, 2, "into")
    call.require_distinct_aliases()
    if len({operand.key is None for operand in call.operands}) > 1:
        raise Mistake("give `by` for both inputs, or for neither", call.node)
    first, *others = [
        f"{x.stream}.map(lambda record: (0, record))"
        if x.key is None
        else f"{x.stream}.map({call.on_record(x, x.key, '(frozen({}), record)')})"
        for x in call.operands
    ]
    grouped = f"{first}.cogroup({others[0]})" if others else f"{first}.groupByKey()"
    groups = ["list(entry[1][0])", "list(entry[1][1])"] if others else ["list(entry[1])"]
    scope = call.scope.having(
        {x.alias: Binding(group) for x, group in zip(call.operands, groups, strict=True)}
    )
    is_plain = not others and "into" not in call.properties
    result = groups[0] if is_plain else scope.code(call.required("into"))
    return f"{grouped}{call.mark('into')}.map(lambda entry: {result})"


def _union_all(call: Call) -> str:
    call.expect(1, None)
    first, *others = call.operands
    return first.stream + "".join(f".union({other.stream})" for other in others)


def _union(call: Call) -> str:
    return f"{_union_all(call)}.map(frozen).distinct().map(thawed)"


def _unique(call: Call) -> str:
    call.expect(1, 1)
    return _union(call)


def _against_others(call: Call, method: str) -> str:
    call.expect(2, None)
    first, *others = [f"{operand.stream}.map(frozen)" for operand in call.operands]
    return first + "".join(f".{method}({other})" for other in others)


def _subtract(call: Call) -> str:
    return f"{_against_others(call, 'subtract')}.distinct().map(thawed)"


def _intersect(call: Call) -> str:
    return f"{_against_others(call, 'intersection')}.map(thawed)"


def _sort(call: Call) -> str:
    call.expect(1, 1, "on", "order")
    (operand,), direction = call.operands, "ASCENDING"
    if (order := call.properties.get("order")) is not None:
        direction = text_of(order.children[0]).upper() if order.data == "string" else ""
        if direction not in ("ASCENDING", "DESCENDING"):
            raise Mistake("order is 'ASCENDING' or 'DESCENDING'", order)
    on = call.properties.get("on")
    key = "rank" if on is None else call.on_record(operand, on, "rank({})")
    return f"{operand.stream}.sortBy({key}, {direction == 'ASCENDING'})"


def _from_package(call: Call, operator: Callable[..., object]) -> str:
    """A property that names a current record is passed as a function of one record per input."""
    packages.check_call(operator, call.name, call.node, len(call.operands), call.properties)
    names = call.scope.names
    records = [names.fresh("record") for _ in call.operands]
    scope = call.scope.having(
        {x.alias: Binding(record) for x, record in zip(call.operands, records, strict=True)}
    )
    keywords = []
    for name, node in call.properties.items():
        if variables_in(node):
            call.require_distinct_aliases()
        head = f"lambda {', '.join(records)}: " if variables_in(node) else ""
        keywords.append(f"{name!r}: {head}{scope.code(node)}")
    streams = ", ".join(operand.stream for operand in call.operands)
    return f"{names.bind(call.name, operator)}({streams}, **{{{', '.join(keywords)}}})"


_CORE: dict[str, Callable[[Call], str]] = {
    "filter": _filter, "transform": _transform, "join": join, "group": _group,
    "union all": _union_all, "union": _union, "unique": _unique, "subtract": _subtract,
    "intersect": _intersect, "sort": _sort,
}  # fmt: skip


def lowered(call: Call) -> str:
    """Return Python source for the RDD that `call` gives."""
    offered = call.scope.names.offered("operators")
    if call.name not in _CORE and call.name not in offered:
        raise unknown("operator", call.name, [*_CORE, *offered], call.node)
    for operand in call.operands:
        if operand.key is not None and call.name != "group":
            raise Mistake("only group takes `by`", operand.key)
    return _CORE[call.name](call) if call.name in _CORE else _from_package(call, offered[call.name])
