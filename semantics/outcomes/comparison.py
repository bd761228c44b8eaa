"""What a run gives, and when two runs agree."""

import dataclasses
import functools
import itertools
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Any

from flowlaw.semantics.sandbox import refuse_if_denied
from flowlaw.spec.errors import (
    Location,
    Refused,
    error_location,
    fault_from,
    is_our_slip,
    is_user_class,
)
from flowlaw.spec.frontends.beam.functions import IterableSideInput
from flowlaw.spec.frontends.dask.graph import Item
from flowlaw.spec.frontends.spark.modules import Py4JJavaError, PythonException
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.python.captures import ATOMS

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-9, 1e-12
_NUMBER = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?!\w|\.\d)")


@dataclass(frozen=True, eq=False)
class Rows:
    """A bag of records, or with `runs`, a sorted list whose runs of tied keys are bags."""

    records: list[Any]
    runs: tuple[int, ...] | None = None

    def __repr__(self) -> str:
        return repr(self.records)


@dataclass(frozen=True, eq=False, repr=False)
class Sheet(Rows):
    """The rows of a DataFrame. With `types`, its columns are part of the outcome."""

    names: tuple[str, ...] = ()
    types: tuple[str, ...] | None = None

    @property
    def heading(self) -> list[str]:
        return list(map("{} {}".format, self.names, self.types or ()))


@dataclass(frozen=True, eq=False)
class Raised:
    error: Exception
    where: Location | None

    @staticmethod
    def of(error: Exception) -> "Raised":
        cause = error.__cause__ if isinstance(error, Py4JJavaError | PythonException) else None
        root = cause if isinstance(cause, Exception) else error
        refuse_if_denied(root)
        if is_our_slip(root):
            raise fault_from(root)
        step = getattr(root, "flowlaw_step", None)
        return Raised(root, error_location(root) or (step and step.where) or error_location(error))

    def __repr__(self) -> str:
        return f"raises {type(self.error).__name__}: {self.error}"


def outcome_of(run: Callable[[], Any]) -> Any:
    """Return what `run` gives, or `Raised`. A refusal or a lack of memory is no outcome."""
    try:
        return run()
    except Refused as refusal:
        raise refusal.error from None
    except MemoryError:
        raise
    except Exception as error:
        return Raised.of(error)


class Line(str):
    """A line that a script prints or saves. Numbers in it compare as numbers."""

    def parts(self) -> list[Any]:
        pieces: list[Any] = _NUMBER.split(self)
        pieces[1::2] = [int(n) if n.lstrip("-").isdigit() else float(n) for n in pieces[1::2]]
        return pieces


class Readings(list[Rows]):
    """A list in a line of text, which may show any of several collections."""


def normalise(value: Any, as_rows: Callable[[Any], Rows | None] = lambda _: None) -> Any:
    """Return `value` with datasets and groups as `Rows`, and nothing lazy left in it."""
    cls = type(value)
    if cls in ATOMS:
        return value
    if isinstance(value, Item):
        return normalise(value._collect(), as_rows)
    if (rows := as_rows(value)) is not None:
        if isinstance(rows, Sheet):
            return rows
        return Rows([normalise(record) for record in rows.records], rows.runs)
    if isinstance(value, Group | IterableSideInput):
        return Rows([normalise(item) for item in value])
    if isinstance(value, tuple):
        items = [normalise(item, as_rows) for item in value]
        unchanged = all(a is b for a, b in zip(items, value, strict=True))
        return value if unchanged else getattr(cls, "_make", tuple)(items)
    if isinstance(value, KeysView):
        return set(value)
    if isinstance(value, list | Iterator | ValuesView):
        return [normalise(item, as_rows) for item in value]
    if isinstance(value, dict):
        entries = {key: normalise(item, as_rows) for key, item in value.items()}
        return value if all(entries[key] is value[key] for key in value) else entries
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _with_fields(value, lambda name: normalise(getattr(value, name), as_rows))
    return value


def _with_fields(record: Any, field_named: Callable[[str], Any]) -> Any:
    """Return a dataclass like `record`, without running any code of its own."""
    clone = object.__new__(type(record))
    for field in dataclasses.fields(record):
        object.__setattr__(clone, field.name, field_named(field.name))
    return clone


def with_ties(outcome: Any, reference: Any) -> Any:
    """Let the sorted datasets of `outcome` tie wherever those of `reference` do."""

    def tied(rows: Any, like: Rows) -> Any:
        is_sorted = isinstance(rows, Rows) and rows.runs is not None
        is_alike = is_sorted and len(rows.records) == len(like.records)
        return dataclasses.replace(rows, runs=like.runs) if is_alike else rows

    return _at_datasets(tied, outcome, reference)


def without_order(outcome: Any) -> Any:
    """Return `outcome` with its sorted datasets as bags."""
    return _at_datasets(lambda rows, _: dataclasses.replace(rows, runs=None), outcome, outcome)


def with_bags(outcome: Any, reference: Any) -> Any:
    """Return `outcome` with bags and ties where `reference` has them. Engines give only lists."""

    def bagged(rows: Any, like: Rows) -> Any:
        records = rows.records if isinstance(rows, Rows) else rows
        if not isinstance(records, list):
            return rows
        if isinstance(rows, Sheet):
            return dataclasses.replace(rows, runs=like.runs and (1,) * len(records))
        if len(records) != len(like.records) or not records:
            return Rows(records)
        return Rows([with_bags(record, like.records[0]) for record in records], like.runs)

    return _at_datasets(bagged, outcome, reference)


def _at_datasets(change: Callable[[Any, Rows], Any], outcome: Any, reference: Any) -> Any:
    """Apply `change` to each part of `outcome` that stands where `reference` has a dataset."""
    inside = functools.partial(_at_datasets, change)
    if isinstance(reference, Rows):
        return change(outcome, reference)
    if isinstance(outcome, dict) and isinstance(reference, dict):
        return {key: inside(item, reference.get(key)) for key, item in outcome.items()}
    if isinstance(outcome, list | tuple) and isinstance(reference, list | tuple):
        if len(outcome) != len(reference):
            return outcome
        items = map(inside, outcome, reference)
        return list(items) if isinstance(outcome, list) else getattr(outcome, "_make", tuple)(items)
    if type(outcome) is type(reference) and dataclasses.is_dataclass(type(outcome)):
        return _with_fields(outcome, lambda x: inside(getattr(outcome, x), getattr(reference, x)))
    return outcome


def to_python(outcome: Any) -> Any:
    """Return `outcome` with plain lists in place of `Rows`."""
    if isinstance(outcome, Rows):
        outcome = outcome.records
    if isinstance(outcome, Line):
        return str(outcome)
    if type(outcome) is list:
        return [to_python(item) for item in outcome]
    if type(outcome) is dict:
        return {key: to_python(item) for key, item in outcome.items()}
    if type(outcome) is tuple or hasattr(outcome, "_make"):
        return getattr(outcome, "_make", tuple)(map(to_python, outcome))
    return outcome


class Comparison:
    """Python's `==`, except that NaN equals NaN, and that bags have no order."""

    def __init__(
        self, tolerant: bool, slack: float = 0.0, share: float = RELATIVE_TOLERANCE
    ) -> None:
        self.tolerant, self._slack, self._share = tolerant, max(slack, ABSOLUTE_TOLERANCE), share

    def same(self, a: Any, b: Any) -> bool:
        if type(a) is type(b) in (str, int):
            return bool(a == b)
        if isinstance(a, Raised) or isinstance(b, Raised):
            return isinstance(a, Raised) and isinstance(b, Raised)
        if isinstance(a, Rows) or isinstance(b, Rows):
            return self._same_rows(a, b)
        if isinstance(a, Line) and isinstance(b, Line):
            return a == b or self._same_items(a.parts(), b.parts())
        if isinstance(a, Readings) and isinstance(b, Readings):
            return any(itertools.starmap(self.same, itertools.product(a, b)))
        if _is_number(a) and _is_number(b):
            return self._same_number(a, b)
        if _is_pandas(a) or _is_pandas(b):
            return _is_pandas(a) and _is_pandas(b) and self.same(_cells(a), _cells(b))
        if hasattr(a, "tolist") or hasattr(b, "tolist"):
            return self.same(*(x.tolist() if hasattr(x, "tolist") else x for x in (a, b)))
        for cls in (tuple, list):
            if isinstance(a, cls) and isinstance(b, cls):
                return self._same_items(a, b)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            return _equal(a, b) or self._same_bag(list(a.items()), list(b.items()))
        if isinstance(a, set | frozenset) and isinstance(b, set | frozenset):
            return a == b or self._same_bag(list(a), list(b))
        if type(a) is type(b) or _are_namesakes(type(a), type(b)):
            if isinstance(a, Enum) and type(a) is not type(b):
                return (a.name, a.value) == (b.name, b.value)
            if (fields := _fields(a)) is not None:
                return self.same(fields, _fields(b))
        return _equal(a, b)

    def _same_number(self, a: Any, b: Any) -> bool:
        if a == b or (a != a and b != b):
            return True
        if not self.tolerant or not (isinstance(a, float) or isinstance(b, float)):
            return False
        try:
            return math.isclose(a, b, rel_tol=self._share, abs_tol=self._slack)
        except OverflowError:
            return False

    def _same_items(self, a: Sequence[Any], b: Sequence[Any]) -> bool:
        return len(a) == len(b) and all(map(self.same, a, b))

    def _same_rows(self, a: Any, b: Any) -> bool:
        """An order that one side promises and the other does not differs only once it shows."""
        a, b = (Rows(x, (1,) * len(x)) if isinstance(x, list) else x for x in (a, b))
        if not (isinstance(a, Rows) and isinstance(b, Rows)):
            return False
        if isinstance(a, Sheet) and isinstance(b, Sheet) and a.heading != b.heading:
            return False
        if self._same_items(a.records, b.records):
            return True
        if a.runs is None and b.runs is None:
            return self._same_bag(a.records, b.records)
        left, right = self._runs(a), self._runs(b)
        return len(left) == len(right) and all(map(self._same_bag, left, right))

    def _runs(self, rows: Rows) -> list[list[Any]]:
        records, runs = iter(rows.records), []
        for size in rows.runs or [len(rows.records)]:
            run = list(itertools.islice(records, size))
            alike = all(self.same(record, run[0]) for record in run)
            runs += [[record] for record in run] if alike else [run]
        return runs

    def _same_bag(self, a: list[Any], b: list[Any]) -> bool:
        return len(a) == len(b) and not self.unmatched(a, b)[0]

    def unmatched(self, a: list[Any], b: list[Any]) -> tuple[list[Any], list[Any]]:
        """Return the records that only `a` has, and those that only `b` has."""
        try:
            in_a, in_b = Counter(a), Counter(b)
            a, b = list((in_a - in_b).elements()), list((in_b - in_a).elements())
        except TypeError:
            b = list(b)
        only_a = []
        for record in a:
            match = next((i for i, other in enumerate(b) if self.same(record, other)), None)
            if match is None:
                only_a.append(record)
            else:
                del b[match]
        return only_a, b


def _are_namesakes(a: type, b: type) -> bool:
    """Two versions of a job each have their own copy of a class."""
    return a.__qualname__ == b.__qualname__ and is_user_class(a) and is_user_class(b)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)


def _is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def _cells(table: Any) -> list[Any]:
    """Return the labels and values of a frame or series, with None for all that are missing."""
    parts = (x.astype(object).where(x.notna(), None) for x in (table, *map(_flat, table.axes)))
    return [part.to_numpy().tolist() for part in parts]


def _flat(labels: Any) -> Any:
    return labels.to_flat_index().to_series()


def _equal(a: Any, b: Any) -> bool:
    try:
        return bool(a == b)
    except (TypeError, ValueError):  # arrays and frames have no single truth value
        return repr(a) == repr(b)


def _fields(value: Any) -> dict[str, Any] | None:
    """Return the state of an object whose `==` is generated, or would compare identities."""
    if isinstance(value, type) or callable(value):
        return None
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
    if getattr(type(value), "__eq__", None) is object.__eq__ and hasattr(value, "__dict__"):
        return {name: item for name, item in vars(value).items() if not name.startswith("__")}
    return None
