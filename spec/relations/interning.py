"""Objects of which equal ones are the same one, so that comparing and hashing cost nothing."""

import dataclasses
import weakref
from typing import Any, Self, dataclass_transform

_made: "weakref.WeakValueDictionary[Any, Any]" = weakref.WeakValueDictionary()


@dataclass_transform(frozen_default=True, eq_default=False)
class _Interning(type):
    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        dataclasses.dataclass(cls, frozen=True, eq=False, repr=False)  # type: ignore[arg-type]

    def __call__(cls, *fields: Any, **named: Any) -> Any:
        if not named and (known := _made.get((cls, *fields))) is not None:
            return known
        new = super().__call__(*fields, **named)
        return _made.setdefault((cls, *vars(new).values()), new)


class Interned(metaclass=_Interning):
    """Each subclass is a frozen dataclass."""

    shared_with_tasks = True

    def _fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._fields()

    def but(self, **changes: Any) -> Self:
        names: tuple[str, ...] = self.__match_args__
        return type(self)(*[changes.pop(name, getattr(self, name)) for name in names], **changes)
