"""Sources and sinks of text files, and ranges of numbers."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import refusal
from flowlaw.spec.frontends.flink.functions import Inert
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend

_ONLY_TEXT = "of Flink's formats, only lines of text are modelled"


def _require_utf8(charset_name: str = "UTF-8") -> None:
    if charset_name.lower().replace("-", "") != "utf8":
        raise Refused(f"of the character sets, only UTF-8 is modelled, and not {charset_name}")


class StreamFormat:
    text_line_format = staticmethod(_require_utf8)


class Encoder:
    simple_string_encoder = staticmethod(_require_utf8)


class Settings:
    """Builders of what only decides how the files of a sink are cut and named."""

    builder = default_rolling_policy = on_checkpoint_rolling_policy = staticmethod(
        lambda *_arguments, **_keywords: Inert()
    )


@dataclass(frozen=True)
class NumberSequenceSource:
    start: int
    end: int


@dataclass(frozen=True)
class FileSource:
    """It is its own builder."""

    paths: tuple[str, ...]

    for_bulk_file_format = refusal("FileSource", "for_bulk_file_format", _ONLY_TEXT)
    monitor_continuously = refusal("FileSource", "monitor_continuously", "its input has no end")

    @staticmethod
    def for_record_stream_format(stream_format: None, *paths: str) -> "FileSource":
        return FileSource(paths)

    def build(self) -> Self:
        return self

    process_static_file_set = build

    def lines(self, backend: Backend, step: plan.Step) -> plan.Plan:
        files = [path for pattern in self.paths for path in backend.files_of(pattern)]
        return plan.united([backend.read(path, None, step) for path in files], step)


@dataclass(frozen=True)
class FileSink:
    """It is its own builder."""

    base_path: str

    for_bulk_format = refusal("FileSink", "for_bulk_format", _ONLY_TEXT)

    @staticmethod
    def for_row_format(base_path: str, encoder: None) -> "FileSink":
        return FileSink(os.fspath(base_path))

    def build(self, *_settings: Any, **_named: Any) -> Self:
        return self

    with_output_file_config = with_rolling_policy = with_bucket_check_interval = build

    def save(self, backend: Any, lines: list[str]) -> None:
        data = "".join(f"{line}\n" for line in lines).encode()
        backend.save_files(self.base_path, lines, {self._free_name(): data})

    def _free_name(self) -> str:
        """Flink adds to a folder, and keeps the files of earlier runs."""
        number = 0
        while os.path.exists(name := os.path.join(self.base_path, f"part-{number}")):
            number += 1
        return name


class CloseableIterator:
    """The records of `execute_and_collect`."""

    def __init__(self, records: list[Any]) -> None:
        self._records = iter(records)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._records)

    next = __next__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: Any) -> None:
        pass

    def close(self) -> None:
        pass
