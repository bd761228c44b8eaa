"""Builds a program's net from one run, in which each step's time and call site are noted."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from types import BuiltinFunctionType
from typing import Any

from flowlaw.checkers.nets.from_frames import flow_of
from flowlaw.checkers.nets.record_types import observed_types
from flowlaw.checkers.surveys import exploration
from flowlaw.checkers.surveys.frame_steps import steps_in
from flowlaw.checkers.surveys.tracer import Outline
from flowlaw.generators.trace.stamps import Stamping
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import execute
from flowlaw.spec.errors import FlowlawError, Location, caller_location, function_name
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan, types
from flowlaw.spec.ir.backend import repeat
from flowlaw.spec.ir.dialect import Dialect
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.nets.flow import Item, assemble, needed, results, transitions_in
from flowlaw.spec.nets.net import PetriNet, Place, Transition
from flowlaw.spec.nets.rolling import Roller, renamed

NO_LINE = "<no source>"
# A label selects a type rule, and that of `join` is for pairs. Dask computes its keys.
JOIN_ON_KEYS = "join on keys"


@dataclass
class Declared:
    """One call of `iterate`. Times count the steps made so far."""

    where: Location | None
    guard: str
    times: list[int] = field(default_factory=list)  # at the start, and after each round
    states: list[list[plan.Plan]] = field(default_factory=list)  # at those times
    asked: list[plan.Action] = field(default_factory=list)  # by the condition


class Recorder(Stamping):
    def __init__(self, layout: Layout, dialect: Dialect) -> None:
        super().__init__(layout, dialect)
        self.loops: list[Declared] = []  # inner ones first

    def _line(self) -> Location:
        return caller_location() or Location(NO_LINE, 0)

    def iterate(
        self, step: Callable[[Any], Any], condition: Callable[[Any], Any] | None, n: int, data: Any
    ) -> Any:
        loop = Declared(caller_location(), function_name(condition) if condition else "")

        def note(state: Any) -> Any:
            parts = state if isinstance(state, tuple) else (state,)
            loop.times.append(len(self.stamps))
            loop.states.append([_outline(part) for part in parts if isinstance(part, Dataset)])
            return state

        def ask(state: Any) -> Any:
            first = len(self.actions)
            answer = condition is None or bool(condition(state))
            loop.asked += self.actions[first:]
            return answer

        result = repeat(lambda state: note(step(state)), ask, n, note(data))
        self.loops.append(loop)
        return result


def _outline(dataset: Dataset[Any]) -> plan.Plan:
    """Return the plan as it is now. Unlike `_plan`, this does not fix the dataset's closures."""
    with suppress(Exception):
        return dataset._build()
    return dataset._base


def _code(step: plan.Step) -> Hashable:
    """Return the code that a step was given: a line that is given other code is another step."""
    given = (*step.arguments, *step.keywords.values())
    named = BuiltinFunctionType | type
    return tuple(x if isinstance(x, named) else getattr(x, "__code__", None) for x in given)


def net_of(job: Job, inputs: Sequence[Input], trace: Outline, literal: bool) -> PetriNet:
    def recorded() -> PetriNet:
        title, layout = job.name + " (as traced)" * trace.varies, trace.layouts[0]
        with exploration.in_time(job, trace.timeout):
            if trace.is_of_frames:
                outcome, _ = steps_in(job, inputs, layout)
            else:
                outcome = execute(job, inputs, run := Recorder(layout, job.dialect))
        if isinstance(outcome, Raised):
            raise FlowlawError(f"{job.name} {outcome!r} when it was run again", outcome.where)
        if trace.is_of_frames:
            places, items = flow_of(outcome)
            steps = dict(zip(places, outcome, strict=False))
            sources = [name for name, step in steps.items() if not step.operands]
            targets = {name for name, step in steps.items() if step.target}
        else:
            flow = _Flow(run, inputs, trace)
            places, items = flow.places, flow.items()
            sources = [name for step, name in flow.names.items() if not flow.operands[step]]
            targets = set()
        return _named(title, places, items, sources, targets, literal)

    return exploration.confined(recorded, job, inputs, trace.timeout)


class _Flow:
    """The steps of one run. Its nodes are numbered."""

    def __init__(self, run: Recorder, inputs: Sequence[Input], trace: Outline) -> None:
        self.run = run
        asked = {action for loop in run.loops for action in loop.asked}
        self.last: dict[plan.Step, plan.Plan] = {}
        self.operands: dict[plan.Step, list[plan.Step]] = {}
        states = [node for loop in run.loops for state in loop.states for node in state]
        self._read_plan([*(action.source for action in run.actions), *states])
        kinds = observed_types(self.last, trace.layouts, sandbox.left(trace.timeout) / 2)
        shown = set()
        for action in run.actions:
            if action in asked or isinstance(action, plan.Probe | plan.CountPartitions):
                continue
            if isinstance(action, plan.Collect | plan.Save):
                shown.add(action.source.step)
            else:
                shown.add(action.step)
                self.operands.setdefault(action.step, [action.source.step])
                kinds.pop(action.step, None)  # its result is a value, and has no records
        for node in plan.ancestors(*self.last.values()):
            if isinstance(node, plan.Source) and (kind := inputs[node.index].as_described.type):
                kinds[node.step] = types.describe(kind)
        self.names = {step: f"d{number}" for number, step in enumerate(self.operands)}
        self.places = {
            name: Place(name, label=step.method, type=kinds.get(step), is_output=step in shown)
            for step, name in self.names.items()
        }

    def _read_plan(self, roots: Sequence[plan.Plan]) -> None:
        """Find each step's last node and operands. Its nodes may have been built twice."""
        depth: dict[plan.Plan, int] = {}
        reads: dict[plan.Plan, list[plan.Step]] = {}
        for node in plan.ancestors(*roots):
            own = [parent for parent in node.parents if parent.step is node.step]
            depth[node] = 1 + max((depth[parent] for parent in own), default=0)
            reads[node] = [s for p in node.parents for s in (reads[p] if p in own else [p.step])]
            if depth[node] >= depth[self.last.get(node.step, node)]:
                self.last[node.step], self.operands[node.step] = node, reads[node]

    def _time(self, step: plan.Step) -> int:
        return self.run.stamp(step.where).time

    def items(self) -> list[Item]:
        steps, sites, clock = [], {}, {}
        for step in sorted(filter(self.operands.get, self.operands), key=self._time):
            name = f"t{self.names[step]}"
            where = step.where if step.where and step.where.file != NO_LINE else None
            operands = tuple(self.names[read] for read in self.operands[step])
            label = (
                JOIN_ON_KEYS
                if step.method == "join" and not self.run.dialect.joins_pairs
                else step.method
            )
            steps.append(Transition(name, {}, {self.names[step]: 1}, label, where, operands))
            stamp = self.run.stamps.get(id(step.where))
            sites[name] = (stamp.path, step.method, _code(step)) if stamp else name
            clock[name] = self._time(step)
        wanted = [place.name for place in self.places.values() if place.is_output]
        reads = [self._condition_reads(loop) for loop in self.run.loops]
        wanted += [place for places in reads for place in places]
        wanted += [self.names[x.step] for loop in self.run.loops for x in loop.states[-1]]
        items = needed(steps, wanted)
        roller = Roller(self.places, dict(sites), list(transitions_in(items)))
        times = [clock[step.name] for step in transitions_in(items)]
        for loop, read in zip(self.run.loops, reads, strict=True):
            cuts = [bisect_left(times, moment) for moment in loop.times]
            if cuts[0] == cuts[-1]:
                continue
            rounds = [roller.roll_repeats(items[a:b]) for a, b in pairwise(cuts)]
            pairs = zip(loop.states[1], loop.states[0], strict=False)
            state = {
                self.names[a.step]: self.names[b.step] for a, b in pairs if a.step is not b.step
            }
            rolled = roller.roll(rounds, state, loop.where, loop.guard, read)
            parts = [rolled] if rolled else [item for one in rounds for item in one]
            items[cuts[0] : cuts[-1]] = parts
            times[cuts[0] : cuts[-1]] = [loop.times[0]] * len(parts)
        return roller.roll_repeats(items)

    def _condition_reads(self, loop: Declared) -> list[str]:
        """Return the datasets from before the loop that its condition reads, its state aside."""
        states = [{node.step for node in nodes} for nodes in loop.states]
        state = set.union(*states) - set.intersection(*states)
        stack, seen, found = [action.source.step for action in loop.asked], set(state), []
        while stack:
            if (step := stack.pop()) not in seen:
                seen.add(step)
                if self._time(step) < loop.times[0]:
                    found.append(self.names[step])
                else:
                    stack += self.operands[step]
        return found


def _named(
    title: str,
    places: dict[str, Place],
    items: list[Item],
    sources: list[str],
    targets: set[str],
    literal: bool,
) -> PetriNet:
    """Return the net of the items that an output needs, with names in place of numbers."""
    items = needed(items, [place.name for place in places.values() if place.is_output])
    steps = list(transitions_in(items))
    made = dict.fromkeys(place for step in steps for place in results(step))
    read = {place for step in steps for place in step.operands}
    sources = [name for name in sources if name in read or places[name].is_output]
    taken: Counter[str] = Counter()

    def unique(word: str) -> str:
        taken[word] += 1
        return word if taken[word] == 1 else f"{word} {taken[word]}"

    names = {name: unique(places[name].label) for name in sources}
    names |= {step.name: unique(step.label) for step in steps}
    inner = [place for place in made if place not in targets]
    names |= {place: unique(f"d{number}") for number, place in enumerate(inner, 1)}
    names |= {place: unique(places[place].label) for place in made if place in targets}
    shown = [replace(places[p], name=names[p], label="") for p in (*sources, *made)]
    return assemble(title, shown, [renamed(item, names) for item in items], literal)
