"""A program as text that can be edited: the user's own where that will do, or else emitted."""

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from flowlaw.checkers.edits.ported_source import emitted_module, forms_of, in_time, loaded
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import tracer
from flowlaw.generators.codegen.beam import Beam
from flowlaw.generators.rewriting import proposals, traffic
from flowlaw.generators.rewriting.flow import Flow, is_shuffle
from flowlaw.generators.rewriting.rule import Proposal
from flowlaw.generators.rewriting.sources import ScriptSource, Source
from flowlaw.generators.rewriting.text import Text, end_of, first_line
from flowlaw.generators.rewriting.watching import Watch
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job

T = TypeVar("T")


def _function_in(program: Any) -> Any:
    inner = getattr(program, "__func__", None) or getattr(program, "func", None)
    return _function_in(inner) if inner else program


def _like(program: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `program`, which may be a method or a partial, with another function in it."""
    if isinstance(program, types.MethodType):
        return types.MethodType(_like(program.__func__, function), program.__self__)
    if isinstance(program, functools.partial):
        return functools.partial(_like(program.func, function), *program.args, **program.keywords)
    return function


class Draft:
    """`layout` is data on which the program returns."""

    def __init__(
        self,
        program: Job | Script,
        inputs: Sequence[Input],
        options: Options,
        layout: Layout,
        has_queries: bool,
    ) -> None:
        self.program, self.inputs, self.options, self.layout = program, inputs, options, layout
        self.is_watched = has_queries or isinstance(program, Script)
        self.api = "beam" if program.api == "beam" else "spark"
        self.is_own = True
        self.source = ScriptSource.of(program) if isinstance(program, Script) else self._of(program)

    def _isolated(self, work: Callable[[], T]) -> T:
        return in_time(work, self.program, self.inputs, self.options)

    def _of(self, job: Job) -> Text:
        is_plain = job.api == self.api and type(job) is Job
        function = _function_in(job.native) if self.is_watched else job.native
        own = Source.of(function) if is_plain else None
        if self.is_watched and own is None:
            raise FlowlawError(
                f"{job.name} is no Python function, so it has no source to edit", job.where
            )
        if own and (self.is_watched or self._isolated(lambda: self._holds_every_shuffle(own))):
            return own
        idiom = functools.partial(Beam, is_brief=True) if self.api == "beam" else None
        try:
            module = emitted_module(forms_of(job)[0], self.inputs, self.options, idiom)
        except FlowlawError:
            if own is None:
                raise
            return own
        emitted, self.is_own = Source.of(loaded(module, job, self.api).native), False
        assert emitted is not None
        return emitted

    def _holds_every_shuffle(self, source: Source) -> bool:
        if self.api == "spark":
            return Flow(source, self.inputs, self.options.timeout / 4).is_whole
        parts: list[Any] = source.editable()
        lines = {line for x in parts for line in range(first_line(x), end_of(x)[0] + 1)}
        found = self._shuffle_lines(self.program)
        return all(x and x.file == source.file and x.line in lines for x in found)

    def loaded(self, source: Text) -> Job | Script:
        if isinstance(source, ScriptSource):
            return source.script
        assert isinstance(source, Source)
        job = Job(self._wrapped(source.function), self.api, self.program.checkout)
        job.name = f"rewritten {self.program.name}"
        job.frame_options = self.program.frame_options
        job.prepare(self.inputs)
        return job

    def native(self, source: Text) -> Callable[..., Any]:
        """Return the function in `source`, with the real engine's modules."""
        if not isinstance(source, Source):
            raise FlowlawError("a script is no function; write its .source to a file")
        return self._wrapped(source.loaded())

    def _wrapped(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return (
            _like(getattr(self.program, "native", None), function) if self.is_watched else function
        )

    def watched(self, source: Text) -> Watch:
        program = self.loaded(source)
        return Watch(source, lambda: traffic.run(program, self.inputs, self.layout)[0])

    def proposed(self, source: Text) -> tuple[list[Proposal], list[FlowlawError]]:
        """Return the proposals for `source`, and why some of its Python has to stay."""
        if self.is_watched or not isinstance(source, Source):
            return proposals.for_run(self.watched(source))
        if self.api == "beam":
            return proposals.for_beam(source), []
        return proposals.for_rdds(source, self.inputs, self.options.timeout / 4), []

    def origin(self, where: Location) -> Location:
        """Return the user's line for a line of the source, which for emitted text is a guess."""
        if self.is_own:
            return where
        pairs = [(abs(new.line - where.line), old) for new, old in self._shuffles if new and old]
        return min(pairs, key=lambda pair: pair[0], default=(0, self.program.where or where))[1]

    @functools.cached_property
    def _shuffles(self) -> list[tuple[Location | None, Location | None]]:
        jobs = self.loaded(self.source), self.program
        new, old = self._isolated(lambda: list(map(self._shuffle_lines, jobs)))
        return list(zip(new, old, strict=True)) if len(new) == len(old) else []

    def _shuffle_lines(self, job: Any) -> list[Location | None]:
        roots = (x.source for x in tracer.trace(job, self.inputs, self.options.timeout).actions)
        return [node.step.where for node in plan.ancestors(*roots) if is_shuffle(node)]
