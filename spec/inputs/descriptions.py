"""What a program's arguments range over."""

import os
import typing
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flowlaw.spec.errors import FlowlawError, function_location
from flowlaw.spec.inputs.files import UnknownEncoding
from flowlaw.spec.inputs.inference import Inference
from flowlaw.spec.inputs.samples import SampleFile
from flowlaw.spec.ir import types
from flowlaw.spec.limits import MOST_LIVE_RECORDS
from flowlaw.spec.relations.tables import Table


class NoRecords(FlowlawError):
    """A file is empty. A program can run on it, but it is no sample."""


@dataclass(frozen=True)
class Origin:
    """Where the samples of an input came from."""

    name: str | None = None  # of their file
    is_whole: bool = True  # the file has no further records
    is_declared: bool = False  # their type was given, and not inferred from them
    sized: Callable[[None], SampleFile] | None = field(default=None, compare=False)
    hint: Any = None  # how the file was read


@dataclass(frozen=True)
class Input:
    """One argument of a program. A plain argument counts as a dataset of exactly one record."""

    type: types.Type | None  # None where only a Hypothesis strategy describes the records
    where: Callable[[Any], Any] | None = None
    unique: Callable[[Any], Any] | None = None
    min_size: int = 0
    ordered: bool = False
    plain: bool = False
    samples: tuple[Any, ...] = field(default=(), repr=False)  # pytest prints a test's arguments
    strategy: Any = None
    has_header: bool = False  # the first sample is a line that names the columns
    file: SampleFile | None = None  # of the samples, while the program may yet say how to read it
    origin: Origin | None = None
    is_text: bool = False  # its records are the lines of a file
    table: Table | None = None  # if it is a DataFrame
    admission: Callable[[Table, Iterable[Any]], list[Any]] | None = None  # of a table's rows
    edges: tuple[int, ...] = ()  # of the windows that its timestamps fall in, in milliseconds
    untimed: "Input | None" = None  # as it was described, if it has been given timestamps since

    @property
    def as_described(self) -> "Input":
        return self.untimed or self

    @property
    def constraints(self) -> list[Any]:
        """The user's functions that decide which records there can be."""
        classes = types.classes_in(self.type) if self.type else []
        return [self.where, self.unique, *(getattr(cls, "__post_init__", None) for cls in classes)]

    def admits(self, records: Sequence[Any]) -> bool:
        if len(records) < self.min_size or (self.plain and len(records) != 1):
            return False
        return len(self.admitted(records)) == len(records)

    def admits_split(self, partitions: Sequence[Sequence[Any]]) -> bool:
        """The first split of a file starts with its first line."""
        return not self.is_text or not any(partitions) or bool(partitions[0])

    def admitted(self, records: Iterable[Any]) -> list[Any]:
        """Return the records that pass `where`, less those that repeat a `unique` key."""
        if self.untimed is not None and self.untimed.is_text:
            records = [record for record in records if not {"\n", "\r"} & set(record[0])]
        if self.is_text:
            records = [line for line in records if "\n" not in line and "\r" not in line]
        if self.table is not None and self.admission is not None:
            records = self.admission(self.table, records)
        if self.where is not None:
            records = [record for record in records if self._ask(self.where, "where", record)]
        if self.unique is None:
            return list(records)
        first: dict[Any, Any] = {}
        for record in records:
            key = self._ask(self.unique, "unique", record)
            try:
                first.setdefault(key, record)
            except TypeError as error:
                where = function_location(self.unique)
                raise FlowlawError(f"unique= must return a hashable key: {error}", where) from None
        return list(first.values())

    def _ask(self, constraint: Callable[[Any], Any], name: str, record: Any) -> Any:
        try:
            return constraint(record)
        except Exception as error:
            message = f"{name}= raised {error!r} on the record {record!r}"
            if self.samples:  # whose values are not to be shown
                numbers = (n for n, x in enumerate(self.samples, 1) if x is record)
                which = next((f"record {n} of" for n in numbers), "a record like those of")
                message = f"{name}= raised {type(error).__name__} on {which} the sample"
            raise FlowlawError(message, function_location(constraint)) from None


def as_input(description: Any, hint: Any = None) -> Input:
    """Return the input that was described. A sample file is read as records of the type `hint`."""
    if isinstance(description, Input):
        return (
            description if description.file is None else _read(description, description.file, hint)
        )
    if type(description).__module__.startswith("hypothesis."):
        return Input(None, strategy=description)
    return Input(types.from_annotation(description))


def _read(given: Input, file: SampleFile, hint: Any) -> Input:
    found = file.read(hint)
    if not found.records:
        raise NoRecords(f"{file.name} has no records to infer a type from")
    kind = found.type or found.inferred_type
    is_declared = found.type is not None and hint not in (None, str, dict)
    origin = Origin(file.name, found.is_whole, is_declared, file.sized, hint)
    samples = tuple(found.records)
    given = replace(given, is_text=found.is_text)
    return replace(
        given, type=kind, samples=samples, has_header=found.has_header, file=None, origin=origin
    )


def in_full(given: Input) -> Input:
    """Return `given` with all the records of its file, for a run. A check reads only a part."""
    if given.file is not None:
        return replace(given, file=given.file.sized(None))
    if (origin := given.origin) is None or origin.is_whole or origin.sized is None:
        return given
    return replace(given, samples=tuple(origin.sized(None).read(origin.hint).records))


def dataset(
    type: Any,
    where: Callable[[Any], Any] | None = None,
    unique: Callable[[Any], Any] | None = None,
    min_size: int = 0,
    ordered: bool = False,
) -> Input:
    """Describe a dataset of `type` records.

    Every record passes `where`, no two share a `unique` key, and there are at least `min_size`.
    An `ordered` dataset is only ever split into consecutive pieces, as a text file is.
    """
    for name, constraint in (("where", where), ("unique", unique)):
        if constraint is not None and not callable(constraint):
            raise FlowlawError(f"{name}= takes a function of one record, not {constraint!r}")
    if not isinstance(min_size, int) or min_size < 0:
        raise FlowlawError(f"min_size= takes a count, not {min_size!r}")
    base = type if isinstance(type, Input) else as_input(type)
    return replace(
        base,
        where=where or base.where,
        unique=unique or base.unique,
        min_size=max(min_size, base.min_size),
        ordered=ordered or base.ordered,
    )


def param(type: Any, where: Callable[[Any], Any] | None = None) -> Input:
    """Describe a plain argument, such as a threshold or a number of rounds."""
    return replace(dataset(type, where, min_size=1), plain=True)


def sample(
    path_or_records: str | os.PathLike[str] | Iterable[Any],
    *,
    of: Any = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Input:
    """Describe a dataset by example. The records give its type and seed the fuzzer.

    A file is read as records `of` a type, where `str` means lines. The default is the type in the
    program's annotation, and then the one that the file shows. `header` says whether the first
    row of a table names its columns. `encoding` is that of a file that is not in UTF-8.
    """
    if not isinstance(path_or_records, str | os.PathLike):
        if any(option is not None for option in (of, header, encoding)):
            raise FlowlawError("of=, header= and encoding= are for a file, but records were given")
        if any(
            hasattr(type(path_or_records), x)
            for x in ("createOrReplaceTempView", "__arrow_c_stream__")
        ):
            from flowlaw.spec.inputs.sampled_tables import of_frame

            return of_frame(path_or_records)
        if hasattr(path_or_records, "getNumPartitions"):  # a live RDD
            path_or_records = path_or_records.take(MOST_LIVE_RECORDS)  # type: ignore[union-attr]
        if not (records := tuple(path_or_records)):
            raise FlowlawError("the sample has no records to infer a type from")
        return Input(Inference().type_of(records), samples=records, origin=Origin())
    if header not in (None, True, False):
        raise FlowlawError(f"header= is True or False, not {header!r}")
    if not isinstance(encoding, str | None):
        raise FlowlawError(f"encoding= is a name such as 'cp1252', not {encoding!r}")
    if of is not None and (typing.get_origin(of) or of) not in (dict, list, tuple):
        types.from_annotation(of)  # refuses what is no type
    file = SampleFile(os.fspath(path_or_records), header, encoding)
    unread = Input(None, ordered=True, file=file)
    if of is not None:
        return as_input(unread, of)
    try:
        return replace(as_input(unread), file=file)
    except (NoRecords, UnknownEncoding):
        raise
    except FlowlawError:
        # The program may take lines, or declare the types that were in doubt. If it does not,
        # the same error is raised when the file is read for it.
        if not file.has_lines or not file.read(str).records:
            raise
        return replace(as_input(unread, str), file=file)
