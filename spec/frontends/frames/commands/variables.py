"""A session's variables, and what puts them or its settings into the text of a statement."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sqlglot import exp

from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Scope
from flowlaw.spec.frontends.frames.catalog import Catalog, parts_of
from flowlaw.spec.functions import casts, row_functions
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import IN_CHECK, refuse, reject
from flowlaw.spec.sql import outlines
from flowlaw.spec.sql.expressions import parsed_item
from flowlaw.spec.sql.outlines import NAME
from flowlaw.spec.sql.queries import Converter

DECLARE = (
    rf"DECLARE (OR REPLACE )?(?:VAR(?:IABLE)?\s+(?!=))?({NAME}(?: , {NAME})*)(?!\w)"
    r"(.*?)(?:(?:\bDEFAULT\b|=)(.+?))?"
)
SET = r"SET VAR(?:IABLE)?\b(?!\s*[=.])(.*?)"
DROP = rf"DROP TEMP(?:ORARY)? VAR(?:IABLE)? (IF EXISTS )?({NAME})"
_HOME = ("system", "session")
Parameters = Mapping[Any, s.Syntax]


def name_of(text: str) -> str | None:
    *home, name = map(str.lower, parts_of(text))
    return name if (*home,) == _HOME[2 - len(home) :] else None


def _known(catalog: Catalog, text: str) -> str:
    if (name := name_of(text)) is None or (name,) not in catalog._variables:
        reject("UNRESOLVED_VARIABLE", f"There is no variable {text}")
    return name


def _store(catalog: Catalog, values: Mapping[str, Expr | None]) -> None:
    """The mapping is replaced, so that a view can tell that it has changed."""
    new = {(*_HOME[i:], name): value for name, value in values.items() for i in range(3)}
    catalog._variables = {k: v for k, v in {**catalog._variables, **new}.items() if v is not None}


def typed(catalog: Catalog, text: str, parameters: Parameters) -> Expr:
    syntax = Converter(catalog, "spark", parameters).expression(parsed_item(text))
    scope = Scope(Frame(n.ONE_ROW, ()), catalog.environment())
    return resolution.require_plain(resolution.resolved(syntax, scope))


def _computed(catalog: Catalog, frame: Frame) -> list[Expr]:
    """In a check, the rows of a table would decide what the next statements mean."""
    if IN_CHECK.get():
        refuse("a variable that is set by a query, by chance or by the clock, in a check,")
    if len(rows := catalog.rows_of(frame)) > 1:
        reject("ROW_SUBQUERY_TOO_MANY_ROWS", "The query gives more than one row")
    row = rows[0] if rows else [None] * len(frame.columns)
    return list(map(x.literal, row, frame.schema.parts))


def value_of(catalog: Catalog, expr: Expr, kind: dt.DataType | None = None) -> Expr:
    expr = casts.cast(catalog.environment().settings, expr, kind or expr.type)
    if row_functions.is_constant(expr):
        return x.literal(row_functions.constant(expr), expr.type).but(nullable=True)
    if IN_CHECK.get() and expr.forms.isdisjoint([x.Subquery, "udf", *x.UNSTEADY]):
        return expr  # the clock stands still
    return _computed(catalog, Frame.of(n.project(n.ONE_ROW, [expr]), [""]))[0].but(nullable=True)


def declare(catalog: Catalog, parameters: Parameters, *clauses: str) -> None:
    replaces, listed, kind, default = clauses
    names = [name_of(text) or _known(catalog, text) for text in outlines.items(listed)]
    if len(set(names)) < len(names):
        reject("DUPLICATE_VARIABLE_NAME_INSIDE_DECLARE", "A variable is declared twice")
    if not (kind or default):
        reject("INVALID_SQL_SYNTAX.VARIABLE_TYPE_OR_DEFAULT_REQUIRED", "A variable needs a type")
    if re.search(r"(?i)char\b|collate", kind):
        refuse(f"a variable of the type {kind}")
    declared = dt.parsed(f"array<{kind}>").element if kind else None
    if x.Subquery in (expr := typed(catalog, default or "NULL", parameters)).forms:
        reject("INVALID_DEFAULT_VALUE.SUBQUERY_EXPRESSION", "A default has no subquery")
    value = value_of(catalog, expr, declared)
    if not replaces and any((name,) in catalog._variables for name in names):
        reject("VARIABLE_ALREADY_EXISTS", f"The variable {listed} already exists")
    catalog._defaults |= dict.fromkeys(names, expr)
    _store(catalog, dict.fromkeys(names, value))


def assign(catalog: Catalog, targets: Sequence[str], values: Sequence[Expr] | Frame) -> None:
    names = [_known(catalog, text) for text in targets]
    if len(set(names)) < len(names):
        reject("DUPLICATE_ASSIGNMENTS", f"{Counter(names).most_common()[0][0]} is set twice")
    if len(names) != len(values.columns if isinstance(values, Frame) else values):
        reject("ASSIGNMENT_ARITY_MISMATCH", f"The query does not have {len(names)} columns")
    given = _computed(catalog, values) if isinstance(values, Frame) else values
    kinds = (catalog._variables[name,].type for name in names)
    new = (value_of(catalog, *pair) for pair in zip(given, kinds, strict=True))
    _store(catalog, dict(zip(names, new, strict=True)))


def set_all(catalog: Catalog, parameters: Parameters, text: str) -> None:
    if found := outlines.matched(r"\((~+)\) = (\(~*\))", text):
        if re.search(r"(?i)\bdefault\b", found[1]):
            refuse("DEFAULT in a query that sets variables")
        frame = Converter(catalog, "spark", parameters).query(parsed_item(found[1]))
        return assign(catalog, outlines.items(found[0]), frame)
    pairs = [outlines.matched(rf"({NAME}) =(.+)", item) for item in outlines.items(text)]
    if not (known := [pair for pair in pairs if pair]) or len(known) < len(pairs):
        refuse(f"setting the variables `{text[:60]}`")
    values = [
        catalog._defaults[_known(catalog, name)]
        if value.upper() == "DEFAULT"
        else typed(catalog, value, parameters)
        for name, value in known
    ]
    return assign(catalog, [name for name, _ in known], values)


def drop(catalog: Catalog, is_optional: str, text: str) -> None:
    name = name_of(text) or _known(catalog, text)
    if (name,) not in catalog._variables and not is_optional:
        reject("VARIABLE_NOT_FOUND", f"There is no variable {text}")
    _store(catalog, {name: None})


def text_of(catalog: Catalog, text: str, parameters: Parameters, condition: str) -> str:
    expr = typed(catalog, text, parameters)
    if expr.type is not dt.STRING or not row_functions.is_constant(expr):
        if expr.type is dt.STRING:
            refuse(f"`{text[:60]}` as the text of SQL, since it is no constant,")
        reject(condition, f"`{text[:60]}` is no string")
    value = row_functions.constant(expr)
    return reject(condition, f"`{text[:60]}` is null") if value is None else str(value)


def arguments(catalog: Catalog, text: str, parameters: Parameters) -> dict[Any, s.Syntax]:
    """Return the values after USING, by their positions and by their names."""
    found: dict[Any, s.Syntax] = {}
    for i, item in enumerate(outlines.items((outlines.matched(r"\((~*)\)", text) or [text])[0])):
        node, expr = parsed_item(item), typed(catalog, item, parameters)
        if x.Subquery in expr.forms:
            refuse("a subquery after USING")
        found[i] = s.Value(value_of(catalog, expr))
        if name := isinstance(node, exp.Alias | exp.Column) and node.alias_or_name:
            if name in found and isinstance(node, exp.Alias):
                reject("EXEC_IMMEDIATE_DUPLICATE_ARGUMENT_ALIASES", f"{name} is given twice")
            found[name] = found[i]
    return found


def with_settings(catalog: Catalog, text: str) -> str:
    """Replace each `${key}`, even inside a string. A check leaves one that may be set outside."""

    def value(found: re.Match[str]) -> str:
        key = re.sub("^(spark|sparkconf|hivevar|hiveconf):", "", found[1])
        if key not in catalog._conf and IN_CHECK.get():
            return found[0]
        if key not in catalog._conf and (":" in key or key.startswith("spark.")):
            refuse(f"{found[0]}, which the job has not set,")
        return catalog._conf.get(key, "")

    for _ in range(8):
        if (new := re.sub(r"\$\{([^\s}]+)\}", value, text)) == text:
            return text
        text = new
    refuse("a setting that refers to itself")


def with_identifiers(catalog: Catalog, text: str, parameters: Parameters) -> str:
    """Replace each `IDENTIFIER(...)` by the name that it gives."""
    while found := [*re.finditer(r"(?i)\bIDENTIFIER\s*\(", outlines.masked(text, False)[1])]:
        before, rest = text[: found[-1].start()], text[found[-1].end() - 1 :]
        if not (split := outlines.matched(r"\((~+)\)(.*)", rest)):
            refuse("this IDENTIFIER")
        inner, mask = split[0], outlines.masked(split[0], False)[1]
        is_simple = re.fullmatch(r"""(\s*('~*'|"~*"|:\w+))+""", mask)
        place = re.search(r"(?i)(\bAS|\.)\s*$", before) or split[1].startswith(".")
        if "?" in mask or len(outlines.items(inner)) != 1 or (place and not is_simple):
            refuse(f"IDENTIFIER({inner[:40]}) in this place")
        name = text_of(catalog, inner, parameters, "NOT_A_CONSTANT_STRING.WRONG_TYPE")
        quoted = ".".join("`{}`".format(part.replace("`", "``")) for part in parts_of(name))
        text = f"{before}{quoted} {split[1]}"
    return text
