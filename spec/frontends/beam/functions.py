"""How Beam calls the user's functions: extra arguments, side inputs, tags and bundles."""

import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.adapters import Adapter
from flowlaw.spec.frontends.beam.values import encode
from flowlaw.spec.ir.plan import Function

_WRAPPERS = ("TaggedOutput", "TimestampedValue", "WindowedValue")


@dataclass(frozen=True)
class View:
    """A side input that is read only when a record arrives, since reading it may raise."""

    read: Function
    records: Any


def given(argument: Any) -> Any:
    return argument.read(argument.records) if isinstance(argument, View) else argument


@dataclass(frozen=True)
class Singleton:
    default: Any

    def __call__(self, records: Any) -> Any:
        if len(records) > 1:
            raise ValueError("a PCollection of more than one element is read as a singleton")
        for record in records:
            return record
        return self.default


@dataclass(frozen=True, eq=False)
class IterableSideInput:
    """It has no length and no index, and is true even if empty."""

    _records: Any

    flowlaw_iterates_as_computed = True  # for the lifter

    def compute(self) -> Any:
        return self._records

    def __iter__(self) -> Iterator[Any]:
        records: Iterable[Any] = self._records
        return iter(records)


class ReiterableChain(IterableSideInput):
    """What Beam hands a plain callable in a merge. It is false if it is empty."""

    def __bool__(self) -> bool:
        return bool(self._records)


class LazyGroup(IterableSideInput):
    """Values that a runner fetches as they are read, as it does those of a large group."""

    flowlaw_has_any_class = True  # for the lifter, since a small group is a list


@dataclass(frozen=True, eq=False)
class MultiMapSideInput:
    """It can only be indexed, and compares keys as bytes."""

    _pairs: Any

    flowlaw_indexes_itself = True  # for the lifter

    def __getitem__(self, key: Any) -> IterableSideInput:
        wanted = encode(key)
        return IterableSideInput([value for other, value in self._pairs if other == wanted])

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("AsMultiMap can only be indexed: on Beam, `in` and loops over it go astray")


def multimap(pairs: Any) -> MultiMapSideInput:
    return MultiMapSideInput([(encode(key), value) for key, value in pairs])


@dataclass(frozen=True)
class Curried(Adapter):
    arguments: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...]

    def __call__(self, *first: Any) -> Any:
        keywords = {name: given(x) for name, x in self.keywords}
        return self.function(*first, *[given(x) for x in self.arguments], **keywords)


class Spread(Adapter):
    def __call__(self, record: Any) -> Any:
        return self.function(*record)


@dataclass(frozen=True)
class Constant:
    value: Any

    def __call__(self, record: Any) -> Any:
        return self.value


def first(key: Any, value: Any) -> Any:
    return key


def second(key: Any, value: Any) -> Any:
    return value


def swapped(key: Any, value: Any) -> tuple[Any, Any]:
    return value, key


def tag_and_value(output: Any) -> tuple[str | None, Any]:
    """Return where an output goes, and its value. No step of this pipeline reads a timestamp."""
    cls, tag = type(output), None
    while cls.__name__ in _WRAPPERS and cls.__module__.startswith("apache_beam."):
        tag, output = getattr(output, "tag", tag), output.value
        cls = type(output)
    return tag, output


def stray(tag: str) -> Any:
    raise Refused(f"Map gives an output the tag {tag!r}, but nothing reads it with `with_outputs`")


class One(Adapter):
    """A function that gives one output."""

    def __call__(self, record: Any) -> Any:
        tag, value = tag_and_value(self.function(record))
        return value if tag is None else stray(tag)


def require_outputs(outputs: Any) -> Any:
    if isinstance(outputs, str | bytes | dict):
        raise TypeError(f"a DoFn must not return a {type(outputs).__name__}. Yield it instead")
    return outputs


class Returned(Adapter):
    """A `process` method that is no generator. Beam lets only FlatMap take a string apart."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return require_outputs(self.function(*arguments, **keywords))


class Listed(Adapter):
    def __call__(self, record: Any) -> list[Any]:
        return [self.function(record)]


class Kept(Adapter):
    def __call__(self, record: Any) -> list[Any]:
        return [record] if self.function(record) else []


class Tagged(Adapter):
    """A function that gives any number of outputs, or None. Each is paired with its tag."""

    def __call__(self, record: Any) -> Iterator[tuple[str | None, Any]]:
        outputs = self.function(record)
        if outputs is not None:
            for output in outputs:
                yield tag_and_value(output)


class Many(Adapter):
    """The same, where only the main output is read."""

    def __call__(self, record: Any) -> Iterator[Any]:
        outputs = self.function(record)
        if outputs is not None:
            for output in outputs:
                tag, value = tag_and_value(output)
                if tag is None:
                    yield value


@dataclass(frozen=True)
class HasTag:
    tag: str | int | None

    def __call__(self, pair: Any) -> Any:
        return pair[0] == self.tag


@dataclass(frozen=True)
class Partitioned(Adapter):
    count: int

    def __call__(self, record: Any) -> tuple[Any, Any]:
        index = self.function(record)
        if isinstance(index, bool) or not isinstance(index, numbers.Integral):
            raise ValueError("the function of a Partition must return an integer")
        if not 0 <= int(index) < self.count:
            raise ValueError("the function of a Partition returned an index that is out of bounds")
        return index, record


class Once:
    """The `setup` of one instance. Each task has its own copy of both."""

    def __init__(self, setup: Function) -> None:
        self.setup, self.done = setup, False

    def __call__(self) -> None:
        if not self.done:
            self.done = True
            self.setup()


@dataclass(frozen=True)
class AfterSetup(Adapter):
    setup: Once

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self.setup()
        return self.function(*arguments, **keywords)


@dataclass(frozen=True)
class Bundle(Adapter):
    """Runs a DoFn on a partition as one bundle, and pairs each output with its tag."""

    start: Function
    finish: Function

    def __call__(self, index: int, records: Iterable[Any]) -> Iterator[Any]:
        self.start()
        yield from self.outputs(records)

    def outputs(self, records: Iterable[Any]) -> Iterator[Any]:
        process = Tagged(self.function)
        for record in records:
            yield from process(record)
        yield from map(tag_and_value, self.finish() or ())
