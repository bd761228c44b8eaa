"""Functions that are written in SQL. A call is replaced by the function's body."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

from sqlglot import exp

from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.analysis.scopes import Scope
from flowlaw.spec.frontends.frames.catalog import Catalog, parts_of
from flowlaw.spec.frontends.frames.commands.definitions import Definition
from flowlaw.spec.functions import casts, lambdas, registry
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import error, refuse, reject
from flowlaw.spec.sql import arguments, outlines
from flowlaw.spec.sql.expressions import parsed_item
from flowlaw.spec.sql.outlines import NAME
from flowlaw.spec.sql.queries import Converter

_TRAIT = r"LANGUAGE SQL|(?:NOT )?DETERMINISTIC|CONTAINS SQL|READS SQL DATA|COMMENT '~*'"
CREATE = (
    rf"CREATE (OR REPLACE )?(TEMP(?:ORARY)? )?FUNCTION (IF NOT EXISTS )?({NAME}) \((~*)\)"
    rf" (?:RETURNS\b(.*?))?((?: (?:{_TRAIT}))*) RETURN\b(.*?)"
)
DROP = rf"DROP (TEMP(?:ORARY)? )?FUNCTION (IF EXISTS )?({NAME})"
_INVALID = "USER_DEFINED_FUNCTIONS"


def _columns(text: str) -> tuple[DataType, list[str]]:
    """Return the names and types of a list such as `a INT, b INT DEFAULT 1`, and its defaults."""
    pattern = r"(.*?)(?:\bDEFAULT\b(.*?))?(?:\bCOMMENT '~*')?"
    found = [outlines.matched(pattern, item) or ["", ""] for item in outlines.items(text)]
    listed = ", ".join(column for column, _ in found)
    dt.require_no_lengths(listed)
    schema = dt.parsed(f"struct<{listed}>")
    if len({name.lower() for name in schema.names}) < len(schema.names):
        reject("DUPLICATE_ROUTINE_PARAMETER_NAMES", "Two parameters or columns have one name")
    if not all(schema.nulls):
        reject(f"{_INVALID}.NOT_NULL_ON_FUNCTION_PARAMETERS", "A function takes no NOT NULL")
    return schema, [default for _, default in found]


class Routine(Definition):
    """The catalog calls it with the arguments, and the analyzer then asks for its body."""

    def __init__(
        self, catalog: Catalog, parts: Sequence[str], parameters: str, result: str, body: str
    ) -> None:
        super().__init__(catalog, is_temporary=len(parts) == 1)
        self.parts, (self._inputs, defaults) = parts, _columns(parameters)
        if sorted(defaults, key=bool) != defaults:
            reject(f"{_INVALID}.NOT_A_VALID_DEFAULT_PARAMETER_POSITION", "Defaults come last")
        self._defaults = [parsed_item(text) if text else None for text in defaults]
        if any(node and node.find(exp.Query) for node in self._defaults):
            reject(f"{_INVALID}.NOT_A_VALID_DEFAULT_EXPRESSION", "A default has no subquery")
        table = outlines.matched(r"TABLE(?: \((~*)\))?", result)
        self.gives_rows, self._body = table is not None, parsed_item(f"({body}\n)")
        if table and "(" in result and (not table[0] or any(_columns(table[0])[1])):
            raise error("ParseException", "PARSE_SYNTAX_ERROR", f"{result} lists no plain columns")
        if table and not isinstance(self._body, exp.Subquery):
            reject(f"{_INVALID}.SQL_TABLE_UDF_BODY_MUST_BE_A_QUERY", "A table needs a query")
        self._result: DataType | None = None  # unless it is declared, the body decides it
        if declared := table[0] if table else result:
            self._result = _columns(declared)[0] if table else _columns(f"a {result}")[0].element
        blanks = [x.Outer(kind, True, (), i) for i, kind in enumerate(self._inputs.parts)]
        self._given(
            [None if node else blank for node, blank in zip(self._defaults, blanks, strict=True)]
        )
        self._result = self.rows(blanks).schema if table else self.value(blanks).type
        self.is_new = False

    def __call__(self, args: tuple[s.Syntax, ...]) -> s.Syntax:
        if not self.is_temporary and self.catalog._database != self.parts[1]:
            refuse(f"calling {'.'.join(self.parts)} from another database")
        required = self._defaults.count(None)
        given = arguments.in_order(self.parts[-1], self._inputs.names, required, args)
        present = tuple(arg for arg in given if arg is not None)
        call = _Call(self, tuple(arg is not None for arg in given))
        return s.Udf(".".join(self.parts), present, self._result or dt.VOID, call)

    def _resolved(self, node: Any, frame: Frame) -> Expr:
        syntax = Converter(self).expression(node)
        expr = resolution.resolved(syntax, Scope(frame, self.environment()))
        return resolution.require_plain(expr, f"{_INVALID}.CANNOT_CONTAIN_COMPLEX_FUNCTIONS")

    def _given(self, args: Sequence[Expr | None]) -> list[Expr]:
        nothing, settings = Frame(n.ONE_ROW, ()), self._first.settings
        each = zip(args, self._defaults, self._inputs.parts, strict=True)
        found = [casts.cast(settings, a or self._resolved(d, nothing), kind) for a, d, kind in each]
        if any(not arg.forms.isdisjoint(x.UNSTEADY) for arg in found) and not self.is_new:
            refuse(f"a random number as an argument of {self.parts[-1]}")
        return found

    def value(self, args: Sequence[Expr | None]) -> Expr:
        if self.gives_rows:
            reject("NOT_A_SCALAR_FUNCTION", f"{self.parts[-1]} gives a table")
        node, inner = self._body, self._body.unnest()
        if isinstance(inner, exp.Select) and {k for k, v in inner.args.items() if v} == {
            "expressions"
        }:
            node = inner.expressions[0] if len(inner.expressions) == 1 else node
        frame = literal_frame([], self._inputs).aliased(self.parts[-1])
        body = self._resolved(node, frame)
        given = dict[Expr, Expr](zip(frame.columns, self._given(args), strict=True))
        return casts.cast(self._first.settings, x.replaced(body, given), self._result or body.type)

    def rows(self, args: Sequence[Expr | None]) -> Frame:
        if not self.gives_rows:
            reject("NOT_A_TABLE_FUNCTION", f"{self.parts[-1]} gives no table")
        own = self.environment()
        values = {
            (*table, name.lower()): arg
            for name, arg in zip(self._inputs.names, self._given(args), strict=True)
            for table in ((), (self.parts[-1],))
        }
        own = dataclasses.replace(own, variables={**own.variables, **values})
        frame = Converter(self).query(self._body, own).exposed
        schema = self._result or frame.schema
        if len(schema.parts) != len(frame.columns):
            reject(f"{_INVALID}.RETURN_COLUMN_COUNT_MISMATCH", "The query has other columns")
        pairs = zip(frame.columns, schema.parts, strict=True)
        columns = [casts.cast(own.settings, *pair) for pair in pairs]
        return Frame.of(n.project(frame.relation, columns), schema.names, frame).aliased(
            self.parts[-1]
        )


@dataclasses.dataclass(frozen=True)
class _Call:
    routine: Routine
    are_given: tuple[bool, ...]
    keywords: ClassVar[tuple[str, ...]] = ()

    def _spread(self, args: Sequence[Expr]) -> list[Expr | None]:
        if len(args) != sum(self.are_given):
            refuse(f"a star as an argument of {self.routine.parts[-1]}")
        rest = iter(args)
        return [next(rest) if is_given else None for is_given in self.are_given]

    def value(self, args: Sequence[Expr]) -> Expr:
        return self.routine.value(self._spread(args))

    def rows(self, args: Sequence[Expr]) -> Frame:
        return self.routine.rows(self._spread(args))


def _parts(catalog: Catalog, name: str, is_temporary: bool) -> tuple[str, ...]:
    parts = tuple(map(str.lower, parts_of(name)))
    if is_temporary and parts[1:]:
        refuse(f"the temporary function {name}, with its database,")
    return parts if is_temporary else ("spark_catalog", catalog._database)[: 3 - len(parts)] + parts


def _names(parts: Sequence[str]) -> list[str]:
    return [".".join(parts[start:]) for start in range(len(parts))]


def create(catalog: Catalog, *clauses: str) -> None:
    replaces, is_temporary, is_optional, name, parameters, result, traits, body = clauses
    registry.load()
    parts = _parts(catalog, name, bool(is_temporary))
    old = catalog._functions.get(parts[-1])
    is_taken = parts[-1] in registry.RULES or parts[-1] in lambdas.RULES
    if is_taken or (old and getattr(old, "parts", parts[-1:]) != parts):
        refuse(f"the function {name}, whose name another function has,")
    if is_optional and (replaces or is_temporary):
        reject(
            "INVALID_SQL_SYNTAX.CREATE_ROUTINE_WITH_IF_NOT_EXISTS_AND_REPLACE", "It cannot be both"
        )
    if parts[1:]:
        catalog._require_database(parts[1])
    routine = Routine(catalog, parts, parameters, result, body)
    if (parts[-1], "()") in routine.reads:
        reject("CYCLIC_FUNCTION_REFERENCE", f"The function {name} would call itself")
    traits = outlines.masked(traits)[1].upper()
    if "CONTAINS" in traits and any(read[-1] != "()" for read in routine.reads):
        reject("INVALID_SQL_FUNCTION_DATA_ACCESS", f"The function {name} reads data")
    routine.reads |= {("any data",)} if "READS" in traits else set()
    if old and not (replaces or is_optional):
        reject("ROUTINE_ALREADY_EXISTS", f"The function {name} already exists")
    if replaces or not old:
        catalog._functions.update(dict.fromkeys(_names(parts), routine))


def drop(catalog: Catalog, is_temporary: str, is_optional: str, name: str) -> None:
    parts = _parts(catalog, name, bool(is_temporary))
    old = catalog._functions.get(parts[-1])
    if old and getattr(old, "parts", parts[-1:]) == parts:
        for own in _names(parts):
            del catalog._functions[own]
    elif not is_optional:
        refuse(f"dropping the unknown function {name}")
