"""The functions that mutants put round the user's. The lifter reads them like the user's own."""

from dataclasses import dataclass
from typing import Any

from flowlaw.spec.frontends.adapters import Adapter
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Function

# Other values in place of one


@dataclass(frozen=True)
class Constant:
    value: Any

    def __call__(self, _: Any) -> Any:
        return self.value


def negative(value: Any) -> Any:
    return -value


def opposite(value: Any) -> bool:
    return not value


def first_if_any(items: Any) -> list[Any]:
    return list(items)[:1]


def first_only(items: Any) -> list[Any]:
    return [list(items)[0]]  # noqa: RUF015 (StopIteration would end a task quietly)


def all_but_first(items: Any) -> list[Any]:
    listed = list(items)
    if not listed:
        raise IndexError("an empty collection has no first element to leave out")
    return listed[1:]


def backwards(items: Any) -> list[Any]:
    return list(reversed(list(items)))


def emptied(_: Any) -> list[Any]:
    return []


@dataclass(frozen=True)
class OnPair:
    on_key: Function
    on_value: Function

    def __call__(self, pair: Any) -> tuple[Any, Any]:
        return self.on_key(pair[0]), self.on_value(pair[1])


# Other functions in place of one


@dataclass(frozen=True)
class Then(Adapter):
    change: Function

    def __call__(self, x: Any) -> Any:
        return self.change(self.function(x))


class Left(Adapter):
    def __call__(self, x: Any, y: Any) -> Any:
        return x


class Right(Adapter):
    def __call__(self, x: Any, y: Any) -> Any:
        return y


class LeftTwice(Adapter):
    def __call__(self, x: Any, y: Any) -> Any:
        return self.function(x, x)


class RightTwice(Adapter):
    def __call__(self, x: Any, y: Any) -> Any:
        return self.function(y, y)


class Exchanged(Adapter):
    def __call__(self, x: Any, y: Any) -> Any:
        return self.function(y, x)


# The sides of a join, back in the type that the original join gave them


class OrDefault(Adapter):
    def __call__(self, side: Any) -> Any:
        return self.function(side) if side is None else side


def boxed(value: Any) -> tuple[Any]:
    """Keep a value of None apart from a side that is absent."""
    return (value,)


class Unboxed(Adapter):
    def __call__(self, box: Any) -> Any:
        return self.function(box) if box is None else box[0]


def as_group(box: Any) -> Group:
    return Group([]) if box is None else Group([box[0]])
