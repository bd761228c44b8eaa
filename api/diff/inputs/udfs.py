"""The type of a column that goes to a Python function, from what that function does with it."""

import ast
import functools
import re
from collections.abc import Iterator
from contextlib import suppress

_OF_TIMES = {"hour", "minute", "second", "date", "timestamp"}
_OF_DAYS = {"year", "month", "day", "weekday", "isoweekday", "isocalendar", "strftime"}
_ARITHMETIC = (ast.Sub, ast.Div, ast.FloorDiv, ast.Pow, ast.Mult)


@functools.lru_cache(maxsize=4)
def _calls(text: str) -> list[tuple[str, str, ast.AST]]:
    """Return each column that a UDF is given, with the parameter and the code that it goes to."""
    nodes: list[ast.AST] = []
    with suppress(SyntaxError):
        nodes += ast.walk(ast.parse(text)) if "udf" in text else ()
    defined = {x.name: x for x in nodes if isinstance(x, ast.FunctionDef)}
    udfs: dict[str, ast.FunctionDef | ast.Lambda] = {
        name: x for name, x in defined.items() if "udf" in "".join(map(ast.dump, x.decorator_list))
    }
    for x in nodes:
        match x:
            case ast.Assign([ast.Name(name)], ast.Call(maker, [given, *_])):
                function = defined.get(ast.unparse(given), given)
                if "udf" in ast.unparse(maker) and isinstance(
                    function, ast.FunctionDef | ast.Lambda
                ):
                    udfs[name] = function
    calls = (x for x in nodes if isinstance(x, ast.Call) and ast.unparse(x.func) in udfs)
    return [
        (column[1], parameter.arg, function)
        for x in calls
        for function in [udfs[ast.unparse(x.func)]]
        for given, parameter in zip(x.args, function.args.args, strict=False)
        if (column := re.search(r"(\w+)['\])]*$", ast.unparse(given)))
    ]


def type_of(name: str, text: str) -> str | None:
    kinds = (_of_variable(x, code) for column, x, code in _calls(text) if column == name)
    return next(filter(None, kinds), None)


def _of_variable(name: str, code: ast.AST) -> str | None:
    fields: dict[str, str] = {}
    for node, other in _uses(name, code):
        match node:
            case ast.For(ast.Name(item)) | ast.comprehension(ast.Name(item)) if item != name:
                return f"array<{_of_variable(item, code) or 'string'}>"
            case ast.Subscript(_, ast.Constant(str(key))) if key.isidentifier():
                fields[key] = "string"
            case ast.Attribute(_, word) if word in _OF_TIMES | _OF_DAYS:
                return "timestamp" if word in _OF_TIMES else "date"
            case ast.Attribute(_, "items" | "keys" | "values" | "get"):
                return "map<string,string>"
            case ast.BinOp(_, operator) if isinstance(operator, _ARITHMETIC):
                return "double"
            case ast.Call(function) if ast.unparse(function).startswith(("math.", "round", "abs")):
                return "double"
            case ast.Call(ast.Attribute(_, "strptime")):
                return "string"
            case ast.Compare() | ast.BinOp() if type(other) in (int, float):
                return "double" if isinstance(other, float) else "bigint"
    return f"struct<{','.join(map(':'.join, fields.items()))}>" if fields else None


def _uses(name: str, code: ast.AST) -> Iterator[tuple[ast.AST, object]]:
    """Yield each node that reads the variable itself, and a constant that stands beside it."""
    for node in ast.walk(code):
        parts = [
            x.values[0] if isinstance(x, ast.BoolOp) else x for x in ast.iter_child_nodes(node)
        ]
        if any(getattr(x, "id", "") == name and isinstance(x.ctx, ast.Load) for x in parts):  # type: ignore[attr-defined]
            yield node, next((x.value for x in parts if isinstance(x, ast.Constant)), None)
