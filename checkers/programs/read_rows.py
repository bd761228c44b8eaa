"""The rows that the driver has collected, while a proof traces the program.

They may be returned, tested for being empty, or indexed at their start. A loop over them runs once,
on a row that stands for all, if its source shows that it only prints or picks a column.
"""

import ast
import dis
from collections.abc import Iterator
from types import FrameType
from typing import Any, NoReturn, Protocol

from flowlaw.checkers.programs import printing
from flowlaw.checkers.programs.read_values import Path, is_logging
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.frontends.columns import conversions
from flowlaw.spec.inputs.rows import spark_class
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.symbolic.values import Poison

SEVERAL = "the driver reads the rows of a DataFrame, and there may be several"
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp
_OF_ROWS = ("count", "index", "asDict")


class Reader(Path, Protocol):
    caller: FrameType | None  # of the program

    def has_rows(self, relation: n.Relation) -> bool: ...
    def first_of(self, frame: Frame) -> list[Any]: ...
    def value_in(self, relation: n.Relation, index: int) -> Any: ...


class Unread(Poison):
    """It refuses each use that Python allows of any object."""

    def __init__(self, reader: Reader, reason: str = SEVERAL) -> None:
        super().__init__(reason)
        self._reader = reader

    def _refuse(self, *_: Any) -> NoReturn:
        self._reader.refuse(self.reason)

    def __repr__(self) -> str:
        return "" if is_logging(self._reader) else self._refuse()

    __bool__ = __eq__ = __hash__ = __len__ = __iter__ = __reduce_ex__ = _refuse


class ReadRows(Unread):
    def __init__(self, reader: Reader, frame: Frame) -> None:
        super().__init__(reader)
        self._frame = frame

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return list

    def __bool__(self) -> bool:  # type: ignore[override]
        return self._reader.has_rows(self._frame.relation)

    def __len__(self) -> int:  # type: ignore[override]
        return 0 if is_logging(self._reader) else self._refuse()

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not int or index:
            self._refuse()
        rows = self._reader.first_of(self._frame.then(lambda source: n.Limit((source,), 1)))
        return rows[0] if rows else self._refuse()

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        if not _is_a_known_loop(self._reader.caller):
            self._refuse()
        return self._once(AnyRow(self._reader, self._frame))

    def _once(self, row: "AnyRow") -> Iterator[Any]:
        self._reader.loop = row
        yield row
        self._reader.loop = None


class ReadTable(Unread):
    """What `toPandas` gives. It can only be returned."""

    def __init__(self, reader: Reader, frame: Frame) -> None:
        super().__init__(reader, "the driver reads a DataFrame into pandas")
        self._frame = frame


class WideRow(Unread):
    """One row, of which only the columns that are read become cases."""

    def __init__(self, reader: Reader, relation: n.Relation, schema: dt.DataType) -> None:
        super().__init__(reader, "this use of a row that the driver has read is not modelled")
        self._relation, self._schema = relation, schema

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        cls: type = spark_class(self._schema.names)
        return cls

    def _whole(self) -> Any:
        values = (self._reader.value_in(self._relation, i) for i in range(len(self)))
        return conversions.to_python(tuple(values), self._schema)

    def __getitem__(self, key: Any) -> Any:
        names = self._schema.names
        index = names.index(key) if type(key) is str and key in names else key
        if type(index) is not int or not 0 <= index < len(names):
            return self._whole()[key]
        value = self._reader.value_in(self._relation, index)
        return conversions.to_python(value, self._schema.parts[index])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        is_column = name in self._schema.names and name not in _OF_ROWS
        return self[name] if is_column else getattr(self._whole(), name)

    def __len__(self) -> int:  # type: ignore[override]
        return len(self._schema.names)

    def __bool__(self) -> bool:  # type: ignore[override]
        return True

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        yield from self._whole()

    def __repr__(self) -> str:
        return "" if is_logging(self._reader) else repr(self._whole())


class AnyRow(Unread):
    """With an `index`, it is one column of the row."""

    def __init__(self, reader: Reader, frame: Frame, index: int | None = None) -> None:
        super().__init__(reader)
        self._frame, self._index = frame, index

    @property
    def _relation(self) -> n.Relation:
        whole = self._frame.relation
        return whole if self._index is None else n.project(whole, [whole.columns[self._index]])

    def __getitem__(self, key: Any) -> "AnyRow":
        names = self._frame.names
        index = names.index(key) if type(key) is str and key in names else key
        if self._index is not None or type(index) is not int or not 0 <= index < len(names):
            self._refuse()
        return AnyRow(self._reader, self._frame, index)

    def __getattr__(self, name: str) -> "AnyRow":
        if name.startswith("_"):
            raise AttributeError(name)
        return self._refuse() if name in _OF_ROWS else self[name]

    def __iter__(self) -> Iterator["AnyRow"]:  # type: ignore[override]
        return (self[i] for i in range(len(self._frame.names)))

    def __hash__(self) -> int:  # type: ignore[override]
        """Only while a comprehension makes a set or a dict of it."""
        return id(self) if self._is_current else self._refuse()

    @property
    def _is_current(self) -> bool:
        return getattr(self._reader.loop, "_frame", None) is self._frame

    def _text(self, manner: str) -> str:
        if is_logging(self._reader):
            return ""
        if not self._is_current:
            self._refuse()
        schema = self._frame.schema
        kind = schema if self._index is None else schema.parts[self._index]
        return str(self._reader.token(self, f"{manner} of {kind.bare}"))

    def __repr__(self) -> str:
        return self._text("repr")

    def __str__(self) -> str:
        return self._text("")

    def __format__(self, specification: str) -> str:
        return self._text(specification and f":{specification}")

    def flowlaw_options(self) -> Frame:
        """Return what `isin` makes of a list of these. A literal of another type may differ."""
        kind = None if self._index is None else self._frame.schema.parts[self._index]
        if kind is None or not (kind.is_integral or kind in (dt.STRING, dt.DATE)):
            self._refuse()
        self._reader.reads.append(self._relation)
        return Frame.of(self._relation, ["option"])


def _is_a_field(node: ast.expr, variables: set[str]) -> bool:
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name(name)):
            return name in variables
        case ast.Subscript(ast.Name(name), ast.Constant()):
            return name in variables
    return False


def _names_in(target: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(target) if isinstance(x, ast.Name)}


def _is_a_known_loop(caller: FrameType | None) -> bool:
    """Return whether the user's code is entering a loop that only prints or picks."""
    frame = printing.user_frame()
    if frame is None or frame.f_code.co_code[frame.f_lasti] != dis.opmap["GET_ITER"]:
        return False
    tree, start = printing.tree_of(printing.source_at(frame)), printing.position_at(frame)[::2]
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def is_here(*nodes: ast.AST) -> bool:
        return any(printing.position_of(node)[::2] == start for node in nodes)

    found = [
        _only_prints(x)
        if isinstance(x, ast.For)
        else _only_picks(x, parents, frame.f_back is caller)
        for x in parents
        if (isinstance(x, ast.For) and is_here(x, x.iter))
        or (isinstance(x, Comprehension) and is_here(x, x.generators[0].iter))
    ]
    return found == [True]


def _only_prints(loop: ast.For) -> bool:
    each, variables = list(map(printing.printed_by, loop.body)), _names_in(loop.target)
    leaves = (x for parts in each for x, is_leaf in parts or () if is_leaf)
    is_plain = all(isinstance(x, ast.Constant) or _is_a_field(x, variables) for x in leaves)
    spreads = any(isinstance(x, ast.Mod | ast.Starred) for x in ast.walk(loop))
    # Each line must show that the loop has printed it.
    for statement in loop.body:
        texts = (x.value for x in ast.walk(statement) if isinstance(x, ast.Constant))
        is_plain &= not any("\n" in str(text) for text in texts)
        is_plain &= not variables.isdisjoint(_names_in(statement))
        is_plain &= not getattr(getattr(statement, "value", None), "keywords", ())
    return None not in each and is_plain and not spreads and not loop.orelse


def _only_picks(node: Comprehension, parents: dict[Any, Any], is_outermost: bool) -> bool:
    """The list has one item in place of many, so nothing may look at it."""
    loop, *others = node.generators
    first, rest = (node.key, [node.value]) if isinstance(node, ast.DictComp) else (node.elt, [])
    picked = [first, *(x for x in rest if not isinstance(x, ast.Constant))]
    if others or loop.ifs or not all(_is_a_field(x, _names_in(loop.target)) for x in picked):
        return False

    def is_safe(use: ast.AST) -> bool:
        match parents[use]:
            case ast.Call(ast.Attribute(_, "isin"), [_], []):
                return True
            case ast.Return() | ast.Lambda():
                return is_outermost
        return False

    match parents[node]:
        case ast.Assign([ast.Name(name)]) as scope:
            while not isinstance(scope, ast.FunctionDef | ast.Module):
                scope = parents[scope]
            named = [x for x in ast.walk(scope) if getattr(x, "id", None) == name]
            is_shared = any(name in getattr(x, "names", ()) for x in ast.walk(scope))
            return not is_shared and all(type(x.ctx) is ast.Store or is_safe(x) for x in named)  # type: ignore[attr-defined]
    return is_safe(node)
