"""Runs a plan on Apache Beam.

Records travel as pickled bytes, so Beam has no type to infer and no coder to choose.
"""

import base64
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from pickle import loads
from typing import Any

import apache_beam as beam
from apache_beam.internal.cloudpickle import cloudpickle as beams_cloudpickle
from apache_beam.io.filesystem import BeamIOError
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    StandardOptions,
)
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from cloudpickle import dumps

from flowlaw.semantics.engines.adapters.beam_pipelines import copy_of_upstream
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.placement.shipping import by_value
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir.plan import Function


@dataclass(frozen=True, eq=False)
class _Draft:
    """The pipeline of one `collect`, with its copies of the user's PCollections."""

    pipeline: Any
    copies: dict[Any, Any]


class Recipe:
    """How to build a PCollection. A pipeline runs all its branches, so each job gets its own."""

    def __init__(self, build: Callable[[_Draft], Any], adopted: frozenset[Any]) -> None:
        self.build = lru_cache(maxsize=1)(build)  # a dataset that is used twice is built once
        self.adopted = adopted


class BeamEngine(Engine[Recipe]):
    name = "beam"

    def __init__(self, handle: Any = None) -> None:
        self._options = handle

    def owns(self, value: Any) -> bool:
        return isinstance(value, beam.PCollection)

    def adopt(self, native: Any) -> Recipe:
        if not native.is_bounded or not native.windowing.is_default():
            raise FlowlawError("a PCollection must be bounded and have no windows or triggers")
        return Recipe(lambda draft: draft.copies[native] | _step(_packed), frozenset([native]))

    def distribute(self, partitions: Sequence[Sequence[Any]]) -> Recipe:
        packed = [dumps(list(partition)) for partition in partitions] or [dumps([])]
        created = Recipe(lambda draft: draft.pipeline | _named(beam.Create(packed)), frozenset())
        return self.flat_map(created, iter)

    def flat_map(self, data: Recipe, function: Callable[[Any], Iterable[Any]]) -> Recipe:
        def apply(record: bytes) -> Iterator[bytes]:
            for output in function(loads(record)):
                yield dumps(output)

        return Recipe(lambda draft: data.build(draft) | _step(apply), data.adopted)

    def union(self, left: Recipe, right: Recipe) -> Recipe:
        def build(draft: _Draft) -> Any:
            # Some runners flatten (c, c) to one copy of c.
            sides = left.build(draft), right.build(draft) | _step(lambda record: [record])
            return sides | _named(beam.Flatten())

        return Recipe(build, left.adopted | right.adopted)

    def fold_by_key(
        self, pairs: Recipe, zero: Callable[[], Any], add: Function, merge: Function
    ) -> Recipe:
        def build(draft: _Draft) -> Any:
            keyed = pairs.build(draft) | _step(_keyed, tuple[int, bytes])
            folded = keyed | _named(beam.CombinePerKey(_Fold(zero, add, merge)))
            return folded | _step(lambda pair: [dumps((pair[0], loads(pair[1])))])

        return Recipe(build, pairs.adopted)

    def collect(self, data: Recipe) -> list[Any]:
        draft = self._draft(data.adopted)
        ours = [sys.modules[__name__]]  # a worker may not have flowlaw
        with (
            by_value(ours),
            by_value(ours, beams_cloudpickle),
            _scratch_folder(draft.pipeline.options) as folder,
        ):
            prefix = FileSystems.join(folder, "records")
            lines = data.build(draft) | _step(lambda record: [base64.b64encode(record)])
            lines | _named(beam.io.WriteToText(prefix))
            state = draft.pipeline.run().wait_until_finish()
            if state != beam.runners.PipelineState.DONE:
                raise FlowlawError(f"the Beam pipeline ended in the state {state}")
            return list(_records_in(prefix))

    def _draft(self, adopted: frozenset[Any]) -> _Draft:
        if adopted:
            return _Draft(*copy_of_upstream(adopted, *self.settings(next(iter(adopted)).pipeline)))
        return _Draft(beam.Pipeline(*self.settings(None)), {})

    def settings(self, origin: Any) -> tuple[Any, Any]:
        """Return the runner and options: those given, else those of the user's pipeline."""
        options = self._options
        if options is None:
            options = PipelineOptions([]) if origin is None else origin.options
        runner = options.view_as(StandardOptions).runner
        if runner is None and origin is not None and not _is_default(origin.runner):
            runner = origin.runner
        # Beam's default runner tries to download Prism.
        return runner or FnApiRunner(), options


def _is_default(runner: Any) -> bool:
    return isinstance(runner, beam.runners.DirectRunner)


class _Apply(beam.DoFn):  # type: ignore[misc]
    """Holds its function as bytes, whichever pickler the pipeline's options choose."""

    def __init__(self, function: Function) -> None:
        self._pickled = dumps(function)

    def setup(self) -> None:
        self._function = loads(self._pickled)

    def process(self, record: Any) -> Any:
        yield from self._function(record)


class _Pickles(beam.coders.Coder):  # type: ignore[misc]
    def encode(self, value: Any) -> Any:
        return dumps(value)

    def decode(self, encoded: bytes) -> Any:
        return loads(encoded)


class _Fold(beam.CombineFn):  # type: ignore[misc]
    def __init__(self, zero: Callable[[], Any], add: Function, merge: Function) -> None:
        self._pickled = dumps((zero, add, merge))

    def setup(self) -> None:
        self._zero, self._add, self._merge = loads(self._pickled)

    def create_accumulator(self) -> Any:
        return self._zero()

    def add_input(self, accumulator: Any, value: bytes) -> Any:
        return self._add(accumulator, loads(value))

    def merge_accumulators(self, accumulators: Any) -> Any:
        return reduce(self._merge, accumulators)

    def extract_output(self, accumulator: Any) -> Any:
        return dumps(accumulator)

    def get_accumulator_coder(self) -> Any:
        return _Pickles()


def _named(transform: Any) -> Any:
    return f"flowlaw-{type(transform).__name__}-{uuid.uuid4().hex}" >> transform


def _step(function: Function, output: Any = bytes) -> Any:
    return _named(beam.ParDo(_Apply(function)).with_output_types(output))


def _packed(record: Any) -> list[bytes]:
    return [dumps(record)]


def _keyed(record: bytes) -> list[tuple[int, bytes]]:
    key, value = loads(record)
    return [(key, dumps(value))]


@contextmanager
def _scratch_folder(options: Any) -> Iterator[str]:
    """Yield a folder that the workers can write to, and remove it afterwards."""
    shared = options.view_as(GoogleCloudOptions).temp_location
    if not shared:
        with tempfile.TemporaryDirectory(prefix="flowlaw-") as folder:
            yield folder
        return
    folder = FileSystems.join(shared, f"flowlaw-{uuid.uuid4().hex}")
    try:
        yield folder
    finally:
        # An object store has only the contents, and a job that failed early wrote nothing.
        for path in (FileSystems.join(folder, ""), folder):
            with suppress(BeamIOError):
                FileSystems.delete([path])


def _records_in(prefix: str) -> Iterator[Any]:
    [shards] = FileSystems.match([prefix + "*"])
    for path in sorted(shard.path for shard in shards.metadata_list):
        with FileSystems.open(path) as file:
            for line in file.read().splitlines():
                yield loads(base64.b64decode(line))
