"""What takes the place of `ReadFromText` and `WriteToText` in a script's pipeline."""

import gzip
import os
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.coders import coders
from apache_beam.io import textio
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.options.value_provider import RuntimeValueProvider

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam.functions import Constant
from flowlaw.spec.frontends.beam.pipeline import refuse
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend


def stand_in(transform: Any) -> Any:
    """Return the stand-in of a transform on text files, and any other as it is."""
    expand = getattr(type(transform), "expand", None)
    if expand is textio.ReadFromText.expand:
        return Read(transform)
    return Write(transform) if expand is textio.WriteToText.expand else transform


def _value(provider: Any) -> str:
    is_unset = isinstance(provider, RuntimeValueProvider)
    return str(provider.default_value if is_unset else provider.get())


def _refuse_any(method: str, **settings: Any) -> None:
    if name := next((name for name, is_set in settings.items() if is_set), None):
        raise Refused(f"{method} uses {name}, which flowlaw does not model")


def _is_gzip(path: str, kind: str, method: str) -> bool:
    if kind == CompressionTypes.AUTO:
        kind = CompressionTypes.detect_compression_type(path)
    if kind not in (CompressionTypes.GZIP, CompressionTypes.UNCOMPRESSED):
        raise Refused(f"{method} uses {kind}. Of the compressions, only gzip is modelled")
    return bool(kind == CompressionTypes.GZIP)


@dataclass(frozen=True)
class _Decoded:
    coder: Any
    ending: str

    def __call__(self, line: str) -> Any:
        return self.coder.decode((line + self.ending).encode())


@dataclass(frozen=True)
class _Encoded:
    coder: Any

    def __call__(self, record: Any) -> str:
        return str(self.coder.encode(record).decode("utf-8", "surrogateescape"))


@dataclass(frozen=True)
class _From:
    position: int

    def __call__(self, numbered: tuple[str, int]) -> bool:
        return numbered[1] >= self.position


class Read(beam.PTransform):  # type: ignore[misc]
    method = "ReadFromText"

    def __init__(self, real: Any) -> None:
        super().__init__(real.label)
        self._source = source = real._source
        self._with_names = isinstance(real, textio.ReadFromTextWithFilename)
        self._pattern = _value(source._pattern)
        named_gzip = _is_gzip(self._pattern, CompressionTypes.AUTO, self.method)
        _refuse_any(
            self.method,
            delimiter=source._delimiter not in (None, b"\n"),
            escapechar=source._escapechar,
            compression_type=named_gzip
            != _is_gzip(self._pattern, source._compression_type, self.method),
        )

    def expand(self, begin: Any) -> Any:
        return beam.PCollection(begin.pipeline)

    def get_windowing(self, inputs: Any) -> Any:
        return beam.Windowing(beam.window.GlobalWindows())

    def lines(self, backend: Backend, *, step: plan.Step) -> plan.Plan:
        try:
            parts = [self._of(path, backend, step) for path in backend.files_of(self._pattern)]
        except Refused as refusal:
            refuse(refusal.error.message, step.where)
        return plan.united(parts, step)

    def _of(self, path: str, backend: Backend, step: plan.Step) -> plan.Plan:
        source, lines = self._source, backend.read(path, None, step)
        if source._skip_header_lines:
            numbered = plan.Enumerate(lines, step=step)
            lines = plan.Filter(numbered, _From(source._skip_header_lines), step=step)
            lines = plan.Map(lines, adapters.key_of, step=step)
        ending = "" if source._strip_trailing_newlines else "\n"
        if ending or type(source._coder) is not coders.StrUtf8Coder:
            lines = plan.Map(lines, _Decoded(source._coder, ending), step=step)
        if self._with_names:
            name = path if os.path.dirname(path) else os.path.join(os.curdir, path)
            lines = plan.Map(lines, adapters.KeyBy(Constant(name)), step=step)
        return lines


class Write(beam.PTransform):  # type: ignore[misc]
    method = "WriteToText"

    def __init__(self, real: Any) -> None:
        super().__init__(real.label)
        self._sink = sink = real._sink
        _refuse_any(
            self.method,
            max_records_per_shard=sink.max_records_per_shard,
            max_bytes_per_shard=sink.max_bytes_per_shard,
        )
        is_plain = type(sink.coder) is coders.ToBytesCoder
        self.encoder = _as_text if is_plain else _Encoded(sink.coder)
        prefix, suffix = _value(sink.file_path_prefix), _value(sink.file_name_suffix)
        self._name, count = prefix + suffix, sink.num_shards or 1
        shards = ({"shard_num": i, "num_shards": count} for i in range(count))
        self.file_names = [prefix + sink.shard_name_format % shard + suffix for shard in shards]
        self._is_gzip = _is_gzip(self._name, sink.compression_type, self.method)

    def expand(self, records: Any) -> Any:
        return beam.PCollection(records.pipeline)

    @property
    def title(self) -> str:
        """The name of the output, with all else that decides its text."""
        sink = self._sink
        return f"{self._name} {sink._header!r} {sink._footer!r} {sink._append_trailing_newlines}"

    def save(self, backend: Any, lines: list[str]) -> None:
        sink, count = self._sink, len(self.file_names)
        ending = "\n" if sink._append_trailing_newlines else ""
        header, footer = ([] if x is None else [_as_text(x)] for x in (sink._header, sink._footer))
        contents = {}
        for number, name in enumerate(self.file_names):
            if lines or not sink.skip_if_empty:
                text = "".join(line + ending for line in (*header, *lines[number::count], *footer))
                data = text.encode("utf-8", "surrogateescape")
                contents[name] = gzip.compress(data) if self._is_gzip else data
        backend.save_files(self._name, [*header, *lines, *footer], contents)


def _as_text(record: Any) -> str:
    return record.decode("utf-8", "surrogateescape") if isinstance(record, bytes) else str(record)
