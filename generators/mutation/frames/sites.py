"""The expressions of a job's source, each with the value that it had in a run on stand-ins."""

import ast
import copy
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from flowlaw.generators.mutation.frames.sources import Changes, Source, imported
from flowlaw.spec.errors import Location, is_ours
from flowlaw.spec.frontends.columns import functions

MOST_TEXTS = 20
_WATCHED = (
    ast.Call | ast.Name | ast.Attribute | ast.Subscript | ast.BinOp | ast.Compare | ast.UnaryOp
    | ast.JoinedStr | ast.List | ast.Tuple | ast.ListComp | ast.IfExp | ast.BoolOp
)  # fmt: skip
_OF_MISSING = {"fill": "fillna", "drop": "dropna", "replace": "replace"}
_FUNCTION_NAMES = {id(function): name for name, function in reversed(functions.NAMES.items())}
_watching: list["Sightings"] = []


def spark_function_name(value: Any) -> str | None:
    """Return the name that `value` has in `pyspark.sql.functions`, real or not."""
    if callable(value) and str(getattr(value, "__module__", "")).startswith("pyspark.sql.func"):
        return str(value.__name__)
    return _FUNCTION_NAMES.get(id(value))


def spark_name(name: str) -> Any:
    """Mutated code gets `Window` and Spark's functions here, from the PySpark that the job uses."""
    if name != "Window":
        module = sys.modules.get("pyspark.sql.functions")
        return getattr(module, name) if module else functions.named(name)
    from flowlaw.spec.frontends.columns.window import Window

    return getattr(sys.modules.get("pyspark.sql"), name, Window)


def noted(number: int, value: Any) -> Any:
    """Watched code passes each value through here."""
    _watching[-1].note(number, value)
    return value


class Sightings:
    """The first value of each expression, and each text that it has given."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.values: dict[ast.AST, Any] = {}
        self.texts: dict[ast.AST, list[str]] = {}
        self.met: set[ast.AST] = set()  # since it was last cleared
        self.parents: dict[ast.AST, ast.AST] = {}
        self._nodes: list[tuple[Source, ast.expr]] = []
        self.changes: Changes = {}  # which make the functions report to this
        for source in sources:
            self.changes |= source.compiled(
                {x: self._watched(source, x) for x in source.statements}
            )

    def __enter__(self) -> None:
        _watching.append(self)

    def __exit__(self, *_error: object) -> None:
        _watching.pop()

    def _watched(self, source: Source, node: Any) -> Any:
        made = copy.copy(node)
        is_whole = isinstance(node, ast.JoinedStr | ast.pattern)
        for name, value in () if is_whole else ast.iter_fields(node):
            parts = value if isinstance(value, list) else [value]
            self.parents |= {x: node for x in parts if isinstance(x, ast.AST)}
            new = [self._watched(source, x) if isinstance(x, ast.AST) else x for x in parts]
            setattr(made, name, new if isinstance(value, list) else new[0])
        if not isinstance(node, _WATCHED) or not isinstance(getattr(node, "ctx", _LOAD), ast.Load):
            return made
        self._nodes.append((source, node))
        number = ast.Constant(len(self._nodes) - 1)
        return ast.copy_location(ast.Call(_noted(), [number, made], []), node)

    def note(self, number: int, value: Any) -> None:
        _, node = self._nodes[number]
        self.met.add(node)
        self.values.setdefault(node, list(value) if type(value) is list else value)
        if type(value) is str and value not in (texts := self.texts.setdefault(node, [])):
            texts += [value] * (len(texts) < MOST_TEXTS)

    def sites(self) -> Iterator["Site"]:
        """Yield what was seen, inner expressions first and else in the order of the source."""
        return (Site(node, source, self) for source, node in self._nodes if node in self.values)


_LOAD = ast.Load()


@functools.cache
def _noted() -> ast.expr:
    return imported(__name__, "noted")


class Site:
    """An expression. Where there is none, as for an argument that is left out, `node` is None."""

    def __init__(self, node: Any, source: Source, seen: Sightings) -> None:
        self.node, self.source, self.seen = node, source, seen
        self.value: Any = node.value if isinstance(node, ast.Constant) else seen.values.get(node)
        cls = type(self.value)
        self.kind = cls.__name__ if is_ours(cls.__module__) else None  # such as "Column"

    def __bool__(self) -> bool:
        return self.node is not None

    def at(self, node: Any) -> "Site":
        return Site(node, self.source, self.seen)

    @property
    def parent(self) -> "Site":
        return self.at(self.seen.parents.get(self.node))

    @property
    def following(self) -> "Site":
        """The call of a method on this expression."""
        call = self.parent.parent
        return call if call.receiver.node is self.node else self.at(None)

    @property
    def where(self) -> Location:
        """Of a call in a chain, the line of its method's name."""
        callee: Any = getattr(self.node, "func", None)
        return Location(self.source.file, callee.end_lineno if callee else self.node.lineno)

    @property
    def syntax(self) -> Any:
        return self.value._syntax if self.kind == "Column" else None

    @property
    def texts(self) -> list[str]:
        return self.seen.texts.get(self.node, [self.value] * (type(self.value) is str))

    @property
    def _is_of_missing(self) -> bool:
        owner = getattr(getattr(self.node, "func", None), "value", None)
        return isinstance(owner, ast.Attribute) and self.at(owner).kind == "DataFrameNaFunctions"

    @property
    def receiver(self) -> "Site":
        """What a method is called on, which in `df.na.fill(0)` and `df[test]` is `df`."""
        if isinstance(self.node, ast.Subscript):
            return self.at(self.node.value)
        owner = getattr(self.node, "func", None)
        owner = owner.value if isinstance(owner, ast.Attribute) else None
        return self.at(owner.value if self._is_of_missing else owner)  # type: ignore[union-attr]

    @property
    def method(self) -> str | None:
        if self.kind is None or not self.receiver or self.function:
            return None
        if isinstance(self.node, ast.Subscript):
            is_test = self.kind == "DataFrame" and self.at(self.node.slice).kind == "Column"
            return "filter" if is_test else None
        name: str = self.node.func.attr
        return _OF_MISSING.get(name) if self._is_of_missing else name

    @property
    def function(self) -> str | None:
        """The function of `pyspark.sql.functions` that this calls."""
        is_call = isinstance(self.node, ast.Call) and self.kind == "Column"
        return spark_function_name(self.at(self.node.func).value) if is_call else None

    @property
    def arguments(self) -> list[ast.expr]:
        return [self.node.slice] if isinstance(self.node, ast.Subscript) else self.node.args

    def argument(self, position: int, name: str | None = None) -> "Site":
        given = self.arguments[: position + 1]
        if len(given) > position and not any(isinstance(x, ast.Starred) for x in given):
            return self.at(given[position])
        named = (x.value for x in getattr(self.node, "keywords", ()) if name and x.arg == name)
        return self.at(next(named, None))
