"""Runs the pipelines of a whole script on the model, with their text files."""

import argparse
import functools
import gettext
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import apache_beam as beam
from apache_beam.io.filebasedsource import FileBasedSource
from apache_beam.metrics.execution import MetricResult, MetricsContainer
from apache_beam.metrics.metric import MetricResults
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from apache_beam.runners.worker import statesampler
from apache_beam.transforms import userstate
from apache_beam.utils.counters import CounterFactory

from flowlaw.spec.errors import Refused, caller_location, is_ours
from flowlaw.spec.frontends.beam import files
from flowlaw.spec.frontends.beam import pipeline as beam_pipeline
from flowlaw.spec.frontends.beam.graph import Output, instantiate
from flowlaw.spec.frontends.beam.reader import NeedsWindows, Reader
from flowlaw.spec.frontends.beam.windowed_reader import WindowedReader
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.ir import plan

_NO_IO = "of Beam's I/O, only ReadFromText and WriteToText are modelled"
_translated = functools.cache(gettext.gettext)
_REAL = {name: vars(beam.Pipeline)[name] for name in ("__init__", "apply", "run")}


class _Assertion(beam.PTransform):  # type: ignore[misc]
    """In place of the transform behind `assert_that`, which is made of windows."""

    def __init__(self, real: Any) -> None:
        super().__init__(real.label)
        cells = zip(real.expand.__code__.co_freevars, real.expand.__closure__, strict=True)
        self.settings = {name: cell.cell_contents for name, cell in cells}

    def expand(self, records: Any) -> Any:
        if self.settings["reify_windows"] or not self.settings["use_global_window"]:
            raise Refused("assert_that looks at windows, which flowlaw does not model")
        records |= beam.WindowInto(beam.window.GlobalWindows())
        return records | beam.combiners.ToList() | beam.Map(self.settings["matcher"])


def _init(
    self: Any, runner: Any = None, options: Any = None, argv: Any = None, **more: Any
) -> None:
    if is_ours(sys._getframe(1).f_globals.get("__name__")):  # Beam as the engine of a run
        _REAL["__init__"](self, runner, options, argv, **more)
        return
    if options is None:
        options = PipelineOptions(argv or [])
    _REAL["__init__"](self, PipelineRunner(), options, **more)
    self.lines, self.tags, self.is_modelled = {}, {}, True


def _apply(self: Any, transform: Any, pvalueish: Any = None, label: str | None = None) -> Any:
    if not hasattr(self, "is_modelled"):
        return _REAL["apply"](self, transform, pvalueish, label)
    if type(transform).__qualname__ == "assert_that.<locals>.AssertThat":
        transform = _Assertion(transform)
    transform = files.stand_in(transform)
    return beam_pipeline.noted(self, _REAL["apply"], transform, pvalueish, label, _NO_IO)


def _run(self: Any, *arguments: Any, **keywords: Any) -> Any:
    if not hasattr(self, "is_modelled"):
        return _REAL["run"](self, *arguments, **keywords)
    session = RUNNING.get()
    try:
        reader = _ScriptReader(self, session).read()
    except NeedsWindows:
        reader = _WindowedScriptReader(self, session).read()
    graph = reader.finished([Output(place) for place, _, _ in reader.sinks], reader.written)
    with _metrics_kept() as metrics:
        results = instantiate(graph, session, ())
        for lines, (_, sink, step) in zip(results, reader.sinks, strict=True):
            if session.backend.lifter is not None:
                session.backend.perform(plan.Save(lines._plan(), sink.title, step=step))
                continue
            collected = session.backend.perform(plan.Collect(lines._plan(), step=step))
            sink.save(session.backend, collected)
    return _Result(metrics)


class _ScriptReader(Reader):
    def __init__(self, pipeline: Any, session: Session) -> None:
        super().__init__(pipeline, caller_location())
        self._session = session
        self.sinks: list[tuple[int, files.Write, plan.Step]] = []

    @property
    def written(self) -> list[int]:
        return [place for place, _, _ in self.sinks]

    def visit(self, applied: Any, step: plan.Step | None = None) -> None:
        transform = applied.transform
        if not isinstance(transform, files.Read | files.Write):
            super().visit(applied, step)
            return
        self.step = plan.Step(transform.method, self.lines.get(applied) or self.home)
        if isinstance(transform, files.Read):
            place = self.add(functools.partial(transform.lines, self._session.backend))
        else:
            lines = self.without_windows(self.map(self.seen(applied.inputs[0]), transform.encoder))
            self.sinks.append((lines, transform, self.step))
            place = self.add(plan.Records, records=transform.file_names)
        self.places[applied.outputs[None]] = place


class _WindowedScriptReader(_ScriptReader, WindowedReader):
    pass


class _Metrics(MetricResults):  # type: ignore[misc]
    def __init__(self, container: Any) -> None:
        self._updates = container.get_cumulative()

    def query(self, filter: Any = None) -> dict[str, list[Any]]:
        if filter is not None and filter.steps:
            raise Refused("a query for the metrics of a step is not modelled")
        kinds = ("counters", "distributions", "gauges", "string_sets", "bounded_tries")
        return {kind: list(self._matching(kind, filter)) for kind in kinds}

    def _matching(self, kind: str, wanted: Any) -> Iterator[Any]:
        for key, data in getattr(self._updates, kind, {}).items():
            if self.matches(wanted, key):
                value = data.get_result() if hasattr(data, "get_result") else data
                yield MetricResult(key, value, value)


class _Result(PipelineResult):  # type: ignore[misc]
    def __init__(self, container: Any) -> None:
        super().__init__(PipelineState.DONE)
        self._container = container

    def wait_until_finish(self, duration: Any = None) -> str:
        return str(self.state)

    def metrics(self) -> _Metrics:
        return _Metrics(self._container)


@contextmanager
def _metrics_kept() -> Iterator[Any]:
    container, outer = MetricsContainer("pipeline"), statesampler.get_current_tracker()
    sampler = statesampler.StateSampler("", CounterFactory())
    statesampler.set_current_tracker(sampler)
    try:
        with sampler.scoped_state("pipeline", "process", metrics_container=container):
            yield container
    finally:
        statesampler.set_current_tracker(outer)


@contextmanager
def pipelines_modelled() -> Iterator[None]:
    """Change the class itself, so that its subclasses and other names for it are modelled too."""
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(beam.Pipeline, __init__=_init, apply=_apply, run=_run))
        # A source would look for its files as soon as it is made, wherever they are.
        stack.enter_context(patch.object(FileBasedSource, "_validate", lambda _source: None))
        # Each view of the options makes an argument parser, which would be most of a run's cost.
        views = functools.cache(PipelineOptions.view_as)
        stack.enter_context(patch.object(PipelineOptions, "view_as", views))
        stack.enter_context(patch.object(argparse, "_", _translated))
        # The search for state and timers is the next largest. The reader refuses them anyway.
        stack.enter_context(patch.object(userstate, "get_dofn_specs", lambda _: (set(), set())))
        yield
