"""The arguments of a DataFrame job as Python source: also Columns, functions and instances."""

import dataclasses
import enum
import inspect
import pathlib
import sys
from typing import Any, NamedTuple

from flowlaw.generators.codegen.literals import Literals
from flowlaw.generators.mutation.frames.sites import spark_function_name
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.errors import FlowlawError, is_user_class
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.python.calls import call_text

_OPERATORS = {"and": "&", "or": "|", "=": "==", **{x: x for x in "!= < <= > >= + - * / %".split()}}
_METHODS = {"in": "isin", "<=>": "eqNullSafe", "[]": "getItem", "like": "like", "rlike": "rlike"}


class Named(NamedTuple):
    """A value that the test holds in a variable."""

    name: str


class Arguments(Literals):
    """What it spells may lack state that no constructor sets, so its user must try the text out."""

    def of(self, value: Any) -> str:
        cls = type(value)
        if cls is Named:
            return str(value.name)
        if cls is Column:
            return self._column(value._syntax)
        if name := spark_function_name(value):
            return f"F.{name}"
        if inspect.isfunction(value) or isinstance(value, type):
            home = sys.modules.get(value.__module__)
            if id(getattr(home, value.__name__, None)) != id(value):
                raise FlowlawError(f"a test cannot import the argument {value.__qualname__}")
            self.classes.add(value)  # type: ignore[arg-type]
            return str(value.__name__)
        if isinstance(value, pathlib.PurePath):
            return f"Path({str(value)!r})"
        is_record = dataclasses.is_dataclass(value) or isinstance(value, tuple | enum.Enum)
        if is_user_class(cls) and not is_record:
            return self._instance(value)
        if (text := super().of(value)).startswith("<"):
            raise FlowlawError(f"a test cannot spell an argument of the class {cls.__name__}")
        return text

    def _instance(self, value: Any) -> str:
        """Give the constructor the attributes that have the names of its parameters."""
        self.classes.add(cls := type(value))
        state = {name.lstrip("_"): x for name, x in getattr(value, "__dict__", {}).items()}
        given = []
        for name, parameter in inspect.signature(cls).parameters.items():
            if name in state:
                given.append((name, self.of(state[name])))
            elif parameter.default is parameter.empty and "VAR" not in parameter.kind.name:
                raise FlowlawError(f"no attribute of the {cls.__name__} tells its {name}")
        return call_text(cls.__name__, (), given)

    def _column(self, syntax: s.Syntax) -> str:
        match syntax:
            case s.Name(parts):
                return f"F.col({'.'.join(parts)!r})"
            case s.Star():
                return "F.col('*')"
            case s.Value(expr) if hasattr(expr, "value"):
                return f"F.lit({self.of(expr.value)})"
            case s.Alias(arg, [name]):
                return f"{self._column(arg)}.alias({name!r})"
            case s.Cast(arg, kind):
                return f"{self._column(arg)}.cast({str(kind)!r})"
            case s.Ordering(arg, (is_descending, has_nulls_first)):
                nulls = f"_nulls_{'first' if has_nulls_first else 'last'}"
                order = "desc" if is_descending else "asc"
                return f"{self._column(arg)}.{order}{nulls * (is_descending == has_nulls_first)}()"
            case s.Apply(name, args, False, None, False):
                return self._applied(name, [*map(self._column, args)])
        raise FlowlawError("a test cannot spell a Column that the job is given")

    def _applied(self, name: str, args: list[str]) -> str:
        if name in _OPERATORS:
            return f"({f' {_OPERATORS[name]} '.join(args)})"
        if name == "not":
            return f"(~{args[0]})"
        if name in _METHODS:
            return call_text(f"{args[0]}.{_METHODS[name]}", args[1:])
        if name == "when":
            branches = (call_text(".when", args[i : i + 2]) for i in range(0, len(args) - 1, 2))
            return f"F{''.join(branches)}" + f".otherwise({args[-1]})" * (len(args) % 2)
        if name in functions.NAMES and len(args) <= 1:
            return call_text(f"F.{name}", args)
        return call_text("F.call_function", [repr(name), *args])
