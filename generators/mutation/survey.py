"""Runs a program on many inputs, to learn its steps, its loops and the types between them."""

import dataclasses
import functools
import itertools
import math
import operator
import types
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flowlaw.generators.codegen.functions import function_text
from flowlaw.generators.data import examples
from flowlaw.generators.mutation import shapes
from flowlaw.generators.mutation.shapes import UNKNOWN, Shape
from flowlaw.generators.mutation.steps import SourceStep, family_of, functions_of, is_cache, line_of
from flowlaw.generators.porting.operators import operation_of
from flowlaw.generators.trace.edits import Loop, LoopEdit, Site, StepId, Unit, edited
from flowlaw.generators.trace.stamps import Stamping
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import execute
from flowlaw.spec.errors import Location, is_ours
from flowlaw.spec.frontends.adapters import unwrap
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.limits import PastLimit
from flowlaw.spec.python.calls import Call, CallSite

FEWEST_RUNS, MOST_RUNS = 40, 400
MOST_GENERATED, MOST_SAMPLED, MOST_NOTED = 20, 1_000, 30  # records
_KEEP_THEIR_TYPE = ("filter", "distinct", "sort", "intersection", "subtract")


@dataclass(eq=False)
class Sighting:
    """What the runs have shown of one round of one step."""

    unit: Unit
    stack: tuple[CallSite, ...]  # the user's calls that led to it, innermost first
    time: int
    can_see: int  # a set of steps, as bits: a long loop has thousands of large sets
    operands: tuple[StepId | None, ...]
    reads: list["Sighting"] = field(default_factory=list)
    shape: Shape = UNKNOWN
    is_hashable: bool = True

    @property
    def gives(self) -> Shape:
        seen = self
        for _ in range(MOST_NOTED):  # a declared loop may lead back to this very step
            keeps = family_of(seen.unit) in _KEEP_THEIR_TYPE
            if not (seen.reads and (keeps or is_cache(seen.unit))):
                break
            seen = seen.reads[0]
        return seen.shape

    @property
    def call(self) -> Hashable:
        """Tells apart the calls of one line."""
        return self.stack[:1] or self.code

    @property
    def code(self) -> tuple[Hashable, ...]:
        found = map(unwrap, functions_of(self.unit))
        return tuple(getattr(f, "__code__", getattr(f, "__name__", type(f))) for f in found)


class _Tap:
    """Notes the first records that leave a step."""

    shared_with_tasks = True

    def __init__(self, step: StepId, sighting: Sighting) -> None:
        self.step, self.sighting, self.left = step, sighting, MOST_NOTED

    def __call__(self, record: Any) -> Any:
        if self.left > 0:
            self.left -= 1
            self.sighting.shape = shapes.merged(self.sighting.shape, shapes.shape_of(record))
            try:
                hash(record)
            except TypeError:
                self.sighting.is_hashable = False
        return record


class _Bits:
    """Spells the steps that a run has made so far as one number."""

    def __init__(self) -> None:
        self._places: dict[StepId, int] = {}
        self._made: Mapping[StepId, Unit] = {}
        self._bits = 0

    def of(self, made: Mapping[StepId, Unit]) -> int:
        if made is not self._made:
            self._made, self._bits = made, 0
        # Within a run the steps only grow, so the new ones are the last.
        for step in itertools.islice(made, self._bits.bit_count(), None):
            self._bits |= 1 << self._places.setdefault(step, len(self._places))
        return self._bits

    def steps(self, bits: int) -> frozenset[StepId]:
        return frozenset(step for step, place in self._places.items() if bits >> place & 1)


class Survey:
    def __init__(self, job: Job, inputs: Sequence[Input], most_calls: float = math.inf) -> None:
        self.job, self.inputs, self._most_calls = job, inputs, most_calls
        self.sightings: dict[StepId, Sighting] = {}
        self.loops: dict[tuple[Location | None, int], tuple[Loop, Call | None]] = {}
        self._calls: set[Hashable] = set()  # in the source, each of which may make many steps
        self._bits = _Bits()
        self.has_returned = False
        self.raised: Raised | None = None

    def explore(self) -> Iterator[bool]:
        """Run until records have left every step. After each run, yield whether any returned."""
        watched = edited(edited(self.job, self.note_step), LoopEdit(self._note_loop))
        for count, layout in enumerate(self._layouts(), 1):
            self._run = Stamping(layout, self.job.dialect)
            if isinstance(outcome := execute(watched, self.inputs, self._run), Raised):
                self.raised = outcome
            else:
                self.has_returned |= all(layout.records)
            yield self.has_returned
            if (count >= FEWEST_RUNS and self._is_complete()) or not self.inputs:
                return

    def _is_complete(self) -> bool:
        datasets = (x for x in self.sightings.values() if isinstance(x.unit.last, plan.Plan))
        return self.has_returned and all(x.gives.is_complete for x in datasets)

    def _layouts(self) -> Iterator[Layout]:
        has_samples = any(given.samples for given in self.inputs)
        sampled = 0 if has_samples else FEWEST_RUNS
        for plain, scattered in examples.first_examples(self.job.function, self.inputs, MOST_RUNS):
            if sampled < 3 and all(plain.records):  # with generated records for the other inputs
                sampled += 1
                yield examples.plain_layout(
                    [
                        given.samples[: 1 if given.plain else MOST_SAMPLED] or records
                        for given, records in zip(self.inputs, plain.records, strict=True)
                    ]
                )
            if all(len(records) <= MOST_GENERATED for records in plain.records):
                yield scattered

    def note_step(self, site: Site) -> plan.Plan | None:
        unit, last = site.unit, site.unit.last
        taps = [getattr(operand, "function", None) for operand in unit.operands]
        seen, made = self.sightings.get(site.id), self._bits.of(site.made)
        if seen is None or (family_of(unit) and not family_of(seen.unit)):
            time, _, stack, _ = self._run.stamp(unit.step.where)
            operands = tuple(tap.step if isinstance(tap, _Tap) else None for tap in taps)
            reads = [tap.sighting for tap in taps if isinstance(tap, _Tap)]
            seen = Sighting(unit, stack, time, made, operands, reads)
            self.sightings[site.id] = seen
            if family_of(unit):
                self._calls.add((line_of(site.id), seen.call))
        if len(self._calls) > self._most_calls:
            message = f"{self.job.name} has over {self._most_calls} steps, too many to mutate"
            raise PastLimit(f"{message}. Mutate the functions that it is made of", self.job.where)
        seen.can_see &= made
        if isinstance(last, plan.Action):
            return None
        return plan.Map(last, _Tap(site.id, seen), step=unit.step)

    def _note_loop(self, loop: Loop) -> None:
        if loop.place not in self.loops:
            stack = self._run.stamp(loop.where).calls
            self.loops[loop.place] = loop, stack[0].call() if stack else None

    def steps(self) -> list[SourceStep]:
        """Return the steps of the source, numbered in the order in which the program makes them."""
        lines: dict[Hashable, list[StepId]] = defaultdict(list)
        for step, seen in self.sightings.items():
            if family_of(seen.unit):
                lines[line_of(step)].append(step)
        rounds: dict[tuple[Hashable, int], list[StepId]] = defaultdict(list)
        periods = {line: self._period(steps) for line, steps in lines.items()}
        for step in sorted(self.sightings, key=lambda step: self.sightings[step].time):
            if family_of(self.sightings[step].unit):
                rounds[line_of(step), step.ordinal % periods[line_of(step)]].append(step)
        return [
            self._source_step(number, ids, periods[line])
            for number, ((line, _), ids) in enumerate(rounds.items(), 1)
        ]

    def _period(self, steps: Sequence[StepId]) -> int:
        """Return after how many calls of one method a line makes the same call again."""
        calls = {(x.ordinal, self.sightings[x].call) for x in steps}
        most = max(ordinal for ordinal, _ in calls) + 1
        for period in range(1, most):
            places = {(ordinal % period, call) for ordinal, call in calls}
            if len(places) == len(dict(places)):
                return period
        return most

    def _source_step(self, number: int, ids: Sequence[StepId], period: int) -> SourceStep:
        rounds = [self.sightings[step] for step in ids]
        first = rounds[0]
        operands = itertools.zip_longest(*([x.gives for x in seen.reads] for seen in rounds))
        return SourceStep(
            number,
            family_of(first.unit) or "other",
            tuple(ids),
            period,
            first.unit,
            self._call(first),
            tuple(shapes.common(filter(None, column)) for column in operands),
            shapes.common(seen.gives for seen in rounds),
            all(x.is_hashable for seen in rounds for x in (seen, *self._passed_on(seen))),
            _is_fixed(functions_of(first.unit)) and all(x.code == first.code for x in rounds),
            self._bits.steps(functools.reduce(operator.and_, (x.can_see for x in rounds))),
        )

    def _passed_on(self, seen: Sighting) -> list[Sighting]:
        return seen.reads if family_of(seen.unit) in (*_KEEP_THEIR_TYPE, "union") else []

    def _call(self, seen: Sighting) -> Call:
        unit = seen.unit
        written = seen.stack[0].call() if seen.stack else None
        if written is not None and written.method == unit.step.method and not written.unpacks:
            is_on_list = len(unit.operands) == 2 and written.argument(0).startswith(("[", "("))
            if not is_on_list:
                return written
        method = (operation_of(unit) or "").replace("sort", unit.step.method)
        given = (unwrap(f) for f in functions_of(unit))
        texts = [function_text(f) for f in given if not is_ours(getattr(f, "__module__", None))]
        call = Call("rdd", method, tuple(dict.fromkeys(texts)))
        return replace(call, arguments=("other",)) if len(unit.operands) == 2 else call


def _is_fixed(value: Any) -> bool:
    """Return whether `value` is only code, and so holds nothing from the run that made it."""
    if isinstance(value, types.FunctionType):
        return not (value.__closure__ or value.__defaults__ or value.__kwdefaults__)
    if isinstance(value, types.BuiltinFunctionType):
        return isinstance(value.__self__, types.ModuleType | None)
    if isinstance(value, type | types.MethodDescriptorType | None):
        return True
    if dataclasses.is_dataclass(value) and is_ours(type(value).__module__):
        value = [getattr(value, part.name) for part in dataclasses.fields(value)]
    return isinstance(value, list | tuple) and all(map(_is_fixed, value))
