"""The operators that change a call on a DataFrame."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.generators.mutation.frames.sites import Site
from flowlaw.generators.mutation.frames.slips import (
    Slip,
    changed,
    each_dropped,
    renamed,
    spelled,
    with_argument,
)
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.frontends.frames.dataframe import JOINS
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes as n

_METHODS = {
    "filter": "filter where dropna",
    "distinct": "distinct dropDuplicates drop_duplicates",
    "sort": "sort orderBy",
    "limit": "limit offset",
    "union": "union unionAll unionByName",
    "intersect": "intersect intersectAll",
    "subtract": "subtract exceptAll",
    "join": "join crossJoin",
    "layout": "repartition repartitionByRange coalesce hint sortWithinPartitions",
}
_FAMILY_OF = {method: family for family, names in _METHODS.items() for method in names.split()}
_UNARY, _SETS = ("filter", "distinct", "sort", "limit"), ("union", "intersect", "subtract")
_DELETIONS = {"filter": "FTD", "distinct": "DTD", "sort": "OTD"}
_WITH_DUPLICATES = {"intersectAll": "intersect", "exceptAll": "subtract"}
OTHER_JOINS = {
    "inner": ("left", "right", "full"), "left": ("inner", "right", "full"),
    "right": ("inner", "left", "full"), "full": ("inner", "left", "right"),
    "semi": ("anti",), "anti": ("semi",),
}  # fmt: skip


def family_of(site: Site) -> str | None:
    """Return the family of a call that makes a DataFrame of other rows or columns."""
    source = site.receiver
    if site.kind != "DataFrame" or site.method is None:
        return None
    if source.kind == "GroupedData":
        return "aggregation"
    if source.kind != "DataFrame" or _relation(site) is _relation(source):
        return None
    return _FAMILY_OF.get(site.method, "aggregation" if site.method == "agg" else "other")


def _relation(site: Site) -> Any:
    return site.value._frame.exposed.relation


def _schema(site: Site) -> Any:
    return site.value._frame.schema.bare


def _function_around(site: Site) -> Any:
    while site and not isinstance(site.node, ast.FunctionDef | ast.Lambda):
        site = site.parent
    return site.node


def exchanges(sites: Sequence[Site]) -> Iterator[Slip]:
    """Two steps of one function that have the same columns take each other's place."""
    for families, swap, replacement in ((_UNARY, "UTS", "UTR"), (_SETS, "BTS", "BTR")):
        steps = [x for x in sites if family_of(x) in families and not _is_roundabout(x)]
        for a, b in itertools.combinations(steps, 2):
            if _function_around(a) is _function_around(b) and _schema(a) is _schema(b):
                if families is _UNARY or family_of(a) != family_of(b):
                    first, second = _taking(a, b), _taking(b, a)
                    yield Slip(swap, a, first, partner=Slip(swap, b, second))
                    yield from (Slip(replacement, a, first), Slip(replacement, b, second))


def _is_roundabout(step: Site) -> bool:
    return getattr(getattr(step.node, "func", None), "value", None) is not step.receiver.node


def _taking(step: Site, donor: Site) -> Any:
    if family_of(step) in _SETS:
        return changed(renamed(step, donor.node.func.attr), keywords=[])
    call = renamed(step, donor.node.func.attr)
    return changed(call, args=donor.node.args, keywords=donor.node.keywords)


def deletions(step: Site) -> Iterator[Slip]:
    family = family_of(step)
    if family in (*_UNARY, "other") and _schema(step) is _schema(step.receiver):
        for operator in filter(None, ("UTD", _DELETIONS.get(family or ""))):
            yield Slip(operator, step, step.receiver.node)


def negations(step: Site) -> Iterator[Slip]:
    if step.method in ("filter", "where") and (test := step.argument(0, "condition")):
        opposite = spelled("~_0" if test.kind else "~F.expr(_0)", test)
        yield Slip("NFTP", step, with_argument(step, 0, "condition", opposite))


def mapping_replacements(step: Site) -> Iterator[Slip]:
    """A computed column gets another value of its type."""
    if family_of(step) != "other":
        return
    given = [step.at(node) for node in step.arguments]
    columns = [(x.argument(0), x.receiver) for x in given if x.method == "alias"]
    if step.method == "withColumn":
        columns = [(step.argument(0, "colName"), step.argument(1, "col"))]
    elif step.method == "withColumns" and isinstance(pairs := step.argument(0).node, ast.Dict):
        columns = [(step.at(k), step.at(v)) for k, v in zip(pairs.keys, pairs.values, strict=True)]
    types = dict(zip(_schema(step).names, _schema(step).parts, strict=True))
    for name, column in columns:
        kind = types.get(name.value) if type(name.value) is str else None
        if kind is not None and not isinstance(column.syntax, s.Name | s.Bound | None):
            for template, is_trivial in _other_values(kind, _is_constant(column.syntax)):
                yield Slip("MTR", column, spelled(template, column, str(kind)), is_trivial)


def _is_constant(syntax: s.Syntax) -> bool:
    return isinstance(syntax.arg if isinstance(syntax, s.Cast) else syntax, s.Value)


def _other_values(kind: dt.DataType, is_constant: bool) -> list[tuple[str, bool]]:
    null = "F.lit(None).cast(_1)"
    if is_constant:
        return [(null, False)]
    if kind.is_numeric:
        return [("F.lit(0).cast(_1)", False), ("F.lit(1).cast(_1)", False), ("-_0", False)]
    if kind is dt.BOOLEAN:
        return [("F.lit(False)", False), ("F.lit(True)", False), ("~_0", False)]
    return [(null, False), *[("F.lit('')", True)] * (kind is dt.STRING)]


def set_replacements(step: Site) -> Iterator[Slip]:
    if (family := family_of(step)) not in _SETS or not (other := step.argument(0, "other")):
        return
    twins = _WITH_DUPLICATES | {plain: name for name, plain in _WITH_DUPLICATES.items()}
    names = [*(name for name in _SETS if name != family), twins.get(step.method or "")]
    found = [spelled(f"_0.{name}(_1)", step.receiver, other) for name in names if name]
    found += [step.receiver.node, other.node]
    if family == "subtract":
        found.append(spelled(f"_1.{step.method}(_0)", step.receiver, other))
    yield from (Slip("STR", step, new) for new in found)


def unions_by_position(step: Site) -> Iterator[Slip]:
    if family_of(step) != "union" or not (other := step.argument(0, "other")):
        return
    if step.method == "unionByName":
        yield Slip("UPR", step, spelled("_0.union(_1)", step.receiver, other))
        return
    names, kinds = list(_schema(other).names), _schema(other).parts
    pairs = itertools.combinations(range(len(names)), 2)
    if pair := next(((i, j) for i, j in pairs if kinds[i] is kinds[j]), None):
        names[pair[0]], names[pair[1]] = names[pair[1]], names[pair[0]]
        swapped = changed(spelled("_0.select()", other), args=[*map(ast.Constant, names)])
        yield Slip("UPR", step, with_argument(step, 0, "other", swapped))


def distinct_insertions(step: Site) -> Iterator[Slip]:
    family = family_of(step)
    if family in (None, "distinct", "layout") or family_of(step.following) == "distinct":
        return
    is_redundant = family in ("aggregation", "sort", "limit") or _only_adds_columns(step)
    yield Slip("DTI", step, spelled("_0.distinct()", step), is_redundant)


def _only_adds_columns(step: Site) -> bool:
    """Its result then has the duplicates that its source had."""
    before, after = (x.value._frame.exposed for x in (step.receiver, step))
    new = set(n.ancestors(after.relation)).difference(n.ancestors(before.relation))
    kept = {attribute.identity for attribute in after.attributes}
    is_by_row = all(isinstance(node, n.Project | n.Window) for node in new)
    return is_by_row and all(attribute.identity in kept for attribute in before.attributes)


def join_replacements(step: Site) -> Iterator[Slip]:
    if step.method == "join" and family_of(step):
        how = (step.argument(2, "how").value or "inner").lower().replace("_", "")
        for kind in OTHER_JOINS[JOINS[how]] if step.argument(1, "on") else ():
            yield Slip("JTR", step, with_argument(step, 2, "how", ast.Constant(kind)))


def join_key_deletions(step: Site) -> Iterator[Slip]:
    """The right side loses a key that is given by name, or the result would have it twice."""
    if step.method != "join" or not family_of(step) or not (on := step.argument(1, "on")):
        return
    if isinstance(on.syntax, s.Apply) and on.syntax.name == "and":
        return  # each of its operands is dropped where it is written
    is_single = type(on.value) is not list or len(on.value) == 1
    for rest, key, value in each_dropped(step, [on.node]):
        nothing = spelled("None" if type(value) is str else "F.lit(True)")
        call = step.at(with_argument(step, 1, "on", nothing if is_single else rest[0]))
        if type(value) is str:
            other = spelled("_0.drop(_1)", step.argument(0, "other"), key)
            call = step.at(with_argument(call, 0, "other", other))
        yield Slip("JKD", step, call.node)


def grouping_deletions(step: Site) -> Iterator[Slip]:
    """A grouping column that is dropped stays in the result as a maximum, where it can."""
    if step.kind == "GroupedData" and step.method in ("groupBy", "groupby", "rollup", "cube"):
        for rest, key, value in each_dropped(step, step.node.args):
            fewer, whole = changed(step.node, args=rest), step.following
            name = key if type(value) is str else _title(getattr(value, "_syntax", None))
            is_listed = whole.method == "agg" and type(whole.argument(0).value) is not dict
            if name is None or not (is_listed or whole.method == "count"):
                yield Slip("GCD", step, fewer)
                continue
            others = whole.node.args if is_listed else [spelled("F.count('*').alias('count')")]
            kept = [spelled("F.max(_0).alias(_1)", key, name), *others]
            yield Slip("GCD", whole, changed(spelled("_0.agg()", fewer), args=kept))
    elif family_of(step) == "distinct" and (subset := step.argument(0, "subset")).value:
        yield Slip("GCD", step, spelled("_0.distinct()", step.receiver))
        for rest, _, _ in each_dropped(step, [subset.node] * (len(subset.value) > 1)):
            yield Slip("GCD", step, with_argument(step, 0, "subset", rest[0]))


def _title(key: Any) -> str | None:
    match key:
        case s.Name([*_, name]) | s.Alias(_, [name]):
            return str(name)
        case s.Bound(frame, index):
            return str(frame.attributes[index].name)
    return None


def boundaries(step: Site) -> Iterator[Slip]:
    if family_of(step) == "limit" and (count := step.argument(0, "num")):
        yield Slip("CBR", step, with_argument(step, 0, "num", shifted(count, 1)))


def shifted(number: Site, by: int) -> Any:
    if ast.unparse(number.node).removeprefix("-").isdigit():
        return spelled(str(number.value + by))
    return spelled(f"_0 {'+' if by > 0 else '-'} {abs(by)}", number)


def null_handling(step: Site) -> Iterator[Slip]:
    if step.method == "dropna" and not step.argument(1, "thresh"):
        how = "any" if step.argument(0, "how").value == "all" else "all"
        yield Slip("NHR", step, with_argument(step, 0, "how", ast.Constant(how)))


OPERATORS = (
    deletions, negations, mapping_replacements, set_replacements, unions_by_position,
    distinct_insertions, join_replacements, join_key_deletions, grouping_deletions, boundaries,
    null_handling,
)  # fmt: skip
