"""A program as a module. The text rests on traces, so whoever uses it must check it."""

import ast
import itertools
import math
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from flowlaw.generators.codegen.calls import Calls
from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.idioms import Idiom
from flowlaw.generators.codegen.layout import INDENT
from flowlaw.generators.codegen.runs import Event, Loop, LoopVariable, Performed, Run, runs
from flowlaw.generators.codegen.spelling import Spelling
from flowlaw.generators.codegen.values import Names, Unprintable
from flowlaw.generators.trace.edits import Node, Unit, units
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.frontends.beam.functions import HasTag
from flowlaw.spec.frontends.dask.tasks import Field
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.calls import assigned_name
from flowlaw.spec.python.variables import mentioned_names

COMPARED = 15
LONGEST_CHAIN = 30  # calls; Python compiles a chain by recursion
Speaker = Callable[[Names], Idiom]  # of another engine than Spark


@dataclass(frozen=True)
class Module:
    text: str
    function: str  # the name of the program in it


def emit(
    job: Job, inputs: Sequence[Input], seconds: float = math.inf, idiom: Speaker | None = None
) -> Module:
    """Return the steps of `job` as source, or raise a `FlowlawError` that says what stands against.

    Most runs must give the same text: in a few, an argument equals a constant by chance.
    No further run is begun after `seconds`.
    """
    deadline, writers = time.monotonic() + seconds, []
    for run in itertools.islice(runs(job, inputs), COMPARED):
        writers.append(_Writer(job, len(inputs), run, idiom))
        if time.monotonic() > deadline:
            break
    if not writers:
        raise FlowlawError(f"{job.name} raised on every input that was tried", job.where)
    (module, count), *_ = Counter(writer.module for writer in writers).most_common(1)
    if 2 * count > len(writers):
        return module
    lines = itertools.zip_longest(*(writer.printed for writer in writers))
    varying = next((row for row in lines if 2 * max(Counter(row).values()) <= len(row)), ())
    what, where, _ = next(filter(None, varying), (job.name, job.where, ""))
    why = "it depends on something that the driver computes from the data or the arguments"
    raise FlowlawError(f"{what} cannot be printed: {why}", where)


def as_written(job: Job) -> Module:
    """Return a program's own text, with all that it needs from its module."""
    names = Names()
    try:
        return _module(names, names.named(job.native, job.name), [])
    except Unprintable as why:
        raise FlowlawError(f"{job.name} cannot be printed: {why}", job.where) from None


def _module(names: Names, function: str, program: list[str]) -> Module:
    used = mentioned_names(ast.parse("\n".join([*names.definitions, *program])))
    needed = (line for line in names.imports if line.split()[-1] in {*used, function})
    imports = sorted(needed, key=lambda line: (line.startswith("from"), line))
    parts = ["\n".join(imports), *names.definitions, "\n".join(program)]
    return Module("\n\n\n".join(filter(None, parts)) + "\n", function)


def _key(node: Node) -> Hashable:
    """A step's nodes are built anew for each action, and it may have several outputs."""
    functions = [f for own in Unit(node).nodes for f in getattr(own, "functions", ())]
    outputs = tuple(repr(f) for f in functions if isinstance(f, HasTag | Field))
    return node.step, type(node).__name__, len(functions), outputs


def _roots(events: Sequence[Event]) -> Iterator[Node]:
    for event in events:
        if isinstance(event, Performed):
            yield event.action
        else:
            yield from (*event.heads, *_roots(event.body), *event.ends)


def _parts(result: Any) -> Iterator[Any]:
    yield result
    if type(result) in (tuple, list, dict):
        for part in result.values() if type(result) is dict else result:
            yield from _parts(part)


class _Writer:
    """Writes one run. A dataset gets a variable if the user gave it one, or if it is used twice."""

    def __init__(self, job: Job, count: int, run: Run, idiom: Speaker | None) -> None:
        self.names = names = Spelling()
        self.idiom = idiom(names) if idiom else None
        self.printed: list[tuple[str, Location | None, str]] = []
        self.lines: list[str] = []
        self.indent = INDENT
        self.chains: dict[Hashable, Chain] = {}
        self.results: list[tuple[Any, str]] = []
        name = names.fresh("job" if job.name == "<lambda>" else job.name)
        self.parameters = [names.fresh(job.input_name(index)) for index in range(count)]
        for index, value in run.plain.items():
            names.declare(self.parameters[index], value, job.input_name(index))
        self.calls = Calls(names, job.dialect, dict(names.variables), self.idiom)
        returned = [part for part in _parts(run.result) if isinstance(part, Performed)]
        steps = {_key(unit.last): unit for unit in units(*_roots([*run.events, *returned]))}
        self.readers: dict[Hashable, list[Unit]] = {key: [] for key in steps}
        for unit in steps.values():
            for operand in unit.operands:
                self.readers[_key(operand)].append(unit)
        self._body(run, job)
        header = f"def {name}({', '.join(self.parameters)}):"
        remarks = [f"{INDENT}# {self.idiom.remark}"] if self.idiom and self.idiom.remark else []
        self.module = _module(names, name, [header, *remarks, *self.lines])

    @contextmanager
    def _printing(self, what: str, where: Location | None) -> Iterator[None]:
        try:
            yield
        except Unprintable as why:
            raise FlowlawError(f"{what} cannot be printed: {why}", where) from None

    def _line(self, text: str) -> None:
        for piece in (*self.names.local_definitions, text):
            self.lines += [self.indent + line for line in piece.split("\n")]
        self.names.local_definitions.clear()

    def _statement(self, opening: str, chain: Chain) -> None:
        self._line(textwrap.dedent(chain.statement(opening, self.indent)))

    def _body(self, run: Run, job: Job) -> None:
        last = run.events[-1] if run.events else None
        if isinstance(last, Performed) and last.result is run.result is not None:
            self._events(run.events[:-1])
            return self._statement("return ", self._step(Unit(last.action)))
        self._events(run.events)
        if isinstance(run.result, Performed):
            return self._statement("return ", self._dataset(run.result.action.source))
        if run.result is not None:
            with self._printing("the result", job.where):
                text = self._result(run.result)
            self.printed.append((f"the result of {job.name}", job.where, text))
            self._line(f"return {text}")
        return None

    def _result(self, value: Any) -> str:
        if isinstance(value, Performed):
            return str(self._dataset(value.action.source))
        if name := next((name for result, name in self.results if result is value), None):
            # Small numbers are shared objects, so equal results are taken in turn.
            self.results.sort(key=lambda entry: entry[1] == name)
            return name
        if type(value) is dict:
            pairs = (f"{self.names.text(key)}: {self._result(x)}" for key, x in value.items())
            return f"{{{', '.join(pairs)}}}"
        if type(value) in (tuple, list):
            items = ", ".join(map(self._result, value))
            return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
        return self.calls.argument(value)

    def _events(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Loop):
                self._loop(event)
                continue
            step, chain = event.action.step, self._step(Unit(event.action))
            if isinstance(event.action, plan.Save):
                self._statement("", chain)
                continue
            name = self.names.fresh(assigned_name(step.where) or f"{step.method.lower()}_result")
            self._statement(f"{name} = ", chain)
            self.names.declare(name, event.result, assigned_name(step.where))
            self.results.append((event.result, name))

    def _step(self, unit: Unit) -> Chain:
        step, known = unit.step, len(self.names.definitions)
        operands = {operand: self._dataset(operand) for operand in unit.operands}
        with self._printing(step.method, step.where):
            chain = self.calls.of_step(unit, operands.__getitem__)
        text = "\n".join([str(chain), *self.names.definitions[known:]])
        self.printed.append((step.method, step.where, text))
        return chain

    def _dataset(self, last: plan.Plan) -> Chain:
        if _key(last) not in self.chains:
            for unit in units(last):
                self._write(unit)
        return self.chains[_key(last)]

    def _write(self, unit: Unit, by_name: bool = False) -> None:
        if (key := _key(unit.last)) in self.chains:
            return
        if isinstance(unit.last, plan.Source):
            self.chains[key] = Chain(self.parameters[unit.last.index])
            return
        chain, readers = self._step(unit), self.readers[key]
        wish = assigned_name(unit.step.where)
        continues = len(readers) == 1 and _key(readers[0].operands[0]) == key
        # Another engine may take both operands in a tuple or a list, where a chain reads badly.
        continues = continues and not (self.idiom and readers[0].operands[1:])
        needs_no_name = continues and (
            wish in (None, assigned_name(readers[0].step.where))
            or isinstance(readers[0].last, LoopVariable)
        )
        if needs_no_name and not by_name and len(chain.calls) < LONGEST_CHAIN:
            self.chains[key] = chain
        else:
            is_whole = wish and all(assigned_name(x.step.where) != wish for x in readers)
            name = self.names.fresh(
                wish if wish and is_whole else f"after_{unit.step.method.lower()}"
            )
            self._statement(f"{name} = ", chain)
            self.chains[key] = Chain(name)

    def _loop(self, loop: Loop) -> None:
        state = []
        for head in loop.heads:
            entry = self._dataset(head.source)
            wish = assigned_name(head.source.step.where) or assigned_name(loop.where)
            state.append(self.names.fresh(wish or "state"))
            self._statement(f"{state[-1]} = ", entry)
            self.chains[_key(head)] = Chain(state[-1])
        self._hoist(loop)
        counter = self.idiom.enter_loop() if self.idiom else "_"
        with self._printing("the loop", loop.where):
            header = f"for {counter} in range({self.calls.argument(loop.rounds)}):"
            condition = loop.condition and self.names.named(loop.condition, "goes_on")
        self.printed.append(("the loop", loop.where, header))
        self._line(header)
        self.indent += INDENT
        if condition:
            given = f"({', '.join(state)},)" if loop.is_tuple else state[0]
            self._line(f"if not {condition}({given}):\n{INDENT}break")
        self._events(loop.body)
        first, *others = (self._dataset(end.source) for end in loop.ends)
        both = Chain(", ".join(map(str, [first, *others]))) if others else first
        self._statement(f"{', '.join(state)} = ", both)
        self.indent = self.indent.removesuffix(INDENT)
        if self.idiom:
            self.idiom.counters.pop()
        self.chains |= {_key(end): Chain(name) for end, name in zip(loop.ends, state, strict=True)}

    def _hoist(self, loop: Loop) -> None:
        """Write the datasets that are the same in each round before the loop."""
        varying = set(map(_key, loop.heads))
        steps = units(*_roots(loop.body), *loop.ends)
        for unit in steps:
            if not varying.isdisjoint(map(_key, unit.operands)):
                varying.add(_key(unit.last))
        for unit in steps:
            key = _key(unit.last)
            if key not in varying and isinstance(unit.last, plan.Plan):
                self._write(unit, by_name=any(_key(x.last) in varying for x in self.readers[key]))
