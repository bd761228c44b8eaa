"""A real pipeline that is built and never run, and that notes the line of each transform."""

import ast
import functools
import itertools
import linecache
import sys
import traceback
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn

import apache_beam as beam
from apache_beam import typehints
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineRunner

from flowlaw.spec.errors import Location, Refused, caller_location, error_location
from flowlaw.spec.frontends.beam.coders import hint_of
from flowlaw.spec.frontends.beam.graph import Typed

_IO = "apache_beam.io."
_NO_IO = "I/O is not modelled. Take the records as a PCollection, and return the result"


def refuse(message: str, where: Location | None) -> NoReturn:
    raise Refused(message, where)


class Given(beam.PTransform):  # type: ignore[misc]
    """The program's input number `index`."""

    def __init__(self, index: int, hint: Any) -> None:
        super().__init__(f"input {index + 1} of the program")
        self.index, self.hint = index, hint

    def expand(self, begin: Any) -> Any:
        return beam.PCollection(begin.pipeline, element_type=self.hint)

    def get_windowing(self, inputs: Any) -> Any:
        return beam.Windowing(beam.window.GlobalWindows())


@functools.cache
def _options() -> Any:
    options = PipelineOptions([])
    # Each view makes an argument parser, which would be most of the cost of a graph.
    vars(options)["view_as"] = functools.cache(options.view_as)
    return options


class Pipeline(beam.Pipeline):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(PipelineRunner(), _options())
        self.lines: dict[Any, Location | None] = {}
        self.tags: dict[Any, tuple[Any, ...] | None] = {}  # of inputs that were given as a dict

    def apply(self, transform: Any, pvalueish: Any = None, label: str | None = None) -> Any:
        return noted(self, beam.Pipeline.apply, transform, pvalueish, label, _NO_IO)

    def run(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise Refused("a program must not run its pipeline. Return the PCollection instead")


def noted(
    pipeline: Any, apply: Any, transform: Any, given: Any, label: str | None, why_no_io: str
) -> Any:
    """Apply a transform with Beam's own `apply`, and note it in `pipeline.lines` and `.tags`."""
    where, siblings = _line_of_transform(), pipeline._current_transform().parts
    if type(transform).__module__.startswith(_IO):
        refuse(f"{type(transform).__name__}: {why_no_io}", where)
    if isinstance(transform, beam.CombineValues) and given.element_type == typehints.Any:
        given.element_type = typehints.KV[Any, Any]  # it fails on inputs without hints
    result = apply(pipeline, transform, given, label)
    pipeline.lines[siblings[-1]] = where
    pipeline.tags[siblings[-1]] = tuple(given) if isinstance(given, dict) else None
    return result


def build(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Pipeline, Any]:
    """Call `function`, with a real PCollection wherever `arguments` holds a `Typed`."""
    pipeline = Pipeline()
    real = [
        pipeline | Given(i, hint_of(x.shape)) if isinstance(x, Typed) else x
        for i, x in enumerate(arguments)
    ]
    try:
        return pipeline, function(*real)
    except Exception as error:
        # A source looks for its files as soon as it is made.
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals.get("__name__", "").startswith(_IO):
                name = frame.f_code.co_qualname.partition(".")[0]
                refuse(f"{name}: {_NO_IO}", error_location(error))
        raise


def _line_of_transform() -> Location | None:
    """Python places a whole chain of `|` on its first line, so find the right operand's."""
    where = caller_location()
    frame: FrameType | None = sys._getframe(1)
    while where and frame:
        if (frame.f_code.co_filename, frame.f_lineno) == (where.file, where.line):
            positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
            _, line, _, column = next(positions)
            lines = _operand_lines("".join(linecache.getlines(where.file)))
            return Location(where.file, lines.get((line, column), where.line))
        frame = frame.f_back
    return where


@functools.lru_cache(maxsize=16)
def _operand_lines(source: str) -> dict[tuple[int | None, int | None], int]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return {}
    pipes = (x for x in nodes if isinstance(x, ast.BinOp) and isinstance(x.op, ast.BitOr))
    return {(x.end_lineno, x.end_col_offset): x.right.lineno for x in pipes}
