"""PyFlink's `Row`, which unlike Spark's is no tuple, and can be changed."""

import enum
from collections.abc import Iterable, Iterator
from typing import Any


class RowKind(enum.Enum):
    INSERT = 0
    UPDATE_BEFORE = 1
    UPDATE_AFTER = 2
    DELETE = 3

    def __str__(self) -> str:
        return ("+I", "-U", "+U", "-D")[self.value]


class Row:
    def __init__(self, *values: Any, **named: Any) -> None:
        if values and named:
            raise ValueError("a Row takes its fields by position or by name, but not both")
        self._fields: list[str] | None = list(named) or None
        self._values = list(values or named.values())
        self._row_kind = RowKind.INSERT

    @staticmethod
    def of_kind(row_kind: RowKind, *values: Any, **named: Any) -> "Row":
        row = Row(*values, **named)
        row.set_row_kind(row_kind)
        return row

    def get_row_kind(self) -> RowKind:
        return self._row_kind

    def set_row_kind(self, row_kind: RowKind) -> None:
        self._row_kind = row_kind

    def set_field_names(self, field_names: list[str] | None) -> None:
        self._fields = field_names

    def as_dict(self, recursive: bool = False) -> dict[str, Any]:
        if self._fields is None:
            raise TypeError("a Row without names makes no dict")
        values = map(_plain, self) if recursive else self
        return dict(zip(self._fields, values, strict=False))

    def _place(self, item: Any) -> Any:
        if isinstance(item, int | slice):
            return item
        if self._fields is None or item not in self._fields:
            raise ValueError(item)
        return self._fields.index(item)

    def __call__(self, *values: Any) -> "Row":
        if len(values) > len(self):
            raise ValueError(f"{self} has too few names for {len(values)} values")
        return named_row(self._values, values, self._row_kind)

    def __getitem__(self, item: Any) -> Any:
        return self._values[self._place(item)]

    def __setitem__(self, item: Any, value: Any) -> None:
        self._values[self._place(item)] = value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in (self._fields or ()):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("_fields", "_values", "_row_kind"):
            raise AttributeError(name)
        vars(self)[name] = value

    def __contains__(self, item: Any) -> bool:
        return item in (self._values if self._fields is None else self._fields)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Row) or self._row_kind is not other._row_kind:
            return False
        if self._fields is None or other._fields is None:
            return self._fields == other._fields and self._values == other._values
        return self.as_dict() == other.as_dict()

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __repr__(self) -> str:
        if self._fields is None:
            return f"<Row({', '.join(map(repr, self))})>"
        return f"Row({', '.join(f'{name}={x!r}' for name, x in self.as_dict().items())})"


def named_row(names: Iterable[str], values: Iterable[Any], kind: RowKind = RowKind.INSERT) -> Row:
    row = Row.of_kind(kind, *values)
    row.set_field_names(list(names))
    return row


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        return value.as_dict(recursive=True)
    if isinstance(value, list):
        return list(map(_plain, value))
    return {k: _plain(x) for k, x in value.items()} if isinstance(value, dict) else value
