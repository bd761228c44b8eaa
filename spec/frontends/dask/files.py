"""`dask.bag.read_text` and `Bag.to_textfiles`."""

import gzip
import io
import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.symbolic.values import Poison

_OTHER_COMPRESSIONS = (".bz2", ".xz", ".zip", ".lz4", ".zst", ".sz")


def require_plain(method: str, encoding: str, **unmodelled: Any) -> None:
    unmodelled["encoding"] = encoding.lower().replace("-", "") not in ("utf8", "ascii")
    if name := next((name for name, is_set in unmodelled.items() if is_set), None):
        raise Refused(f"{method} uses {name}, which flowlaw does not model")


@dataclass(frozen=True)
class _Line:
    """Dask keeps the end of a line."""

    path: str | None

    def __call__(self, line: str) -> Any:
        return f"{line}\n" if self.path is None else (f"{line}\n", self.path)


def lines_of(backend: Backend, patterns: Any, with_paths: bool, step: plan.Step) -> plan.Plan:
    """Each file is one partition, unless it is an input, which the layout cuts as blocks would."""

    def one(path: str) -> plan.Plan:
        name = os.path.abspath(path) if with_paths else None
        if not isinstance(source := backend.read(path, 1, step), plan.Records):
            return plan.Map(source, _Line(name), step=step)
        lines = list(io.StringIO(backend.read_text(path, step), newline=None))
        return plan.Records([(x, name) for x in lines] if with_paths else lines, 1, step=step)

    patterns = patterns if isinstance(patterns, list | tuple) else [patterns]
    parts = [one(path) for pattern in patterns for path in backend.files_of(os.fspath(pattern))]
    if not parts:
        raise ValueError("No files found", patterns)
    return plan.united(parts, step)


def _checked(record: Any) -> str:
    if not isinstance(record, str):
        raise TypeError(f"to_textfiles writes strings, not {type(record).__name__}")
    return record


def _size(_index: int, records: Iterable[Any]) -> list[int]:
    return [sum(1 for _ in records)]


def save(bag: Dataset[Any], path: Any, name_function: Any, last_endline: bool) -> list[str]:
    """Write a file for each partition, and return their names."""
    backend: Any = bag._session.backend
    step = bag._step
    source = plan.Cache(plan.Map(bag._plan(), _checked, step=step), step=step)
    if backend.lifter is not None:
        if isinstance(path, list) or name_function is not None:
            raise Refused("naming the files of a bag is not modelled in a proof")
        backend.perform(plan.Save(source, os.fspath(path), step=step))
        return Poison("the names of the saved files depend on the layout")  # type: ignore[return-value]
    lines = backend.perform(plan.Collect(source, step=step))
    measured = plan.MapPartitions(source, _size, step=plan.Step("glom", step.where))
    sizes = backend.perform(plan.Collect(measured, step=step))
    names, rest, contents = _names(path, len(sizes), name_function), iter(lines), {}
    for name, size in zip(names, sizes, strict=True):
        if name.endswith(_OTHER_COMPRESSIONS):
            raise Refused(f"of the compressions, only gzip is modelled, and not that of {name}")
        data = ("\n".join(itertools.islice(rest, size)) + "\n" * last_endline).encode()
        contents[name] = gzip.compress(data) if name.endswith(".gz") else data
    backend.save_files(names[0] if isinstance(path, list) else os.fspath(path), lines, contents)
    return list(map(os.path.abspath, names))


def _names(path: Any, count: int, name_function: Any) -> list[str]:
    if isinstance(path, list):
        if len(path) != count:
            raise Refused("to_textfiles with a list of paths needs a fixed number of partitions")
        return list(map(os.fspath, path))
    pattern = os.fspath(path) if "*" in os.fspath(path) else os.path.join(path, "*.part")
    named = name_function or (lambda i: str(i).zfill(len(str(count - 1))))
    return [pattern.replace("*", named(i)) for i in range(count)]
