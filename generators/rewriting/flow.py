"""Ties the steps that a program was seen to take to the calls in its text."""

import ast
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.generators.mutation.survey import MOST_NOTED, Sighting, Survey
from flowlaw.generators.rewriting.rule import Loop, Step
from flowlaw.generators.rewriting.sources import Source
from flowlaw.generators.rewriting.text import end_of
from flowlaw.generators.trace.edits import Site, StepId
from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan, types
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.calls import CallSite
from flowlaw.spec.python.variables import bound_names


@dataclass(frozen=True, eq=False)
class _Keeper:
    records: list[Any]
    shared_with_tasks = True

    def __call__(self, record: Any) -> Any:
        if len(self.records) < 4 * MOST_NOTED:
            self.records.append(record)
        return record


class _TypedSurvey(Survey):
    """Also keeps some of the records that leave each step."""

    def __init__(self, job: Job, inputs: Sequence[Input]) -> None:
        super().__init__(job, inputs)
        self.records: dict[StepId, list[Any]] = defaultdict(list)

    def note_step(self, site: Site) -> plan.Plan | None:
        tap = super().note_step(site)
        if not isinstance(tap, plan.Map):
            return tap
        kept = plan.Map(tap.source, _Keeper(self.records[site.id]), step=tap.step)
        return replace(tap, source=kept)


class Flow:
    def __init__(self, source: Source, inputs: Sequence[Input], seconds: float = math.inf) -> None:
        survey = _TypedSurvey(Job(source.function, "spark"), inputs)
        deadline = time.monotonic() + seconds
        for has_returned in survey.explore():
            if has_returned and time.monotonic() > deadline:
                break
        self._records = {seen: survey.records[name] for name, seen in survey.sightings.items()}
        nodes = [node for function in source.editable() for node in ast.walk(function)]
        self._parent = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self._file = source.function.__code__.co_filename
        written = {
            CallSite(self._file, x.end_lineno, x.end_col_offset): x
            for x in nodes
            if isinstance(x, ast.Call) and hasattr(RDD, getattr(x.func, "attr", ""))
        }
        self._call_of = {x: written.get(x.stack[0]) for x in self._records if x.stack}
        self._seen: dict[ast.expr, list[Sighting]] = defaultdict(list)
        for seen, call in sorted(self._call_of.items(), key=lambda entry: entry[0].time):
            if call is not None:
                self._seen[call].append(seen)
        uses = {
            (self._call_of.get(read), self._call_of.get(seen))
            for seen in self._records
            for read in seen.reads
        }
        self._readers = Counter(read for read, reader in uses if read is not reader)
        self._steps: dict[ast.expr, Step] = {}
        self.is_whole = all(
            self._call_of.get(seen) or not any(map(is_shuffle, seen.unit.nodes))
            for seen in self._records
        )

    def steps(self) -> list[Step]:
        return [self._step(call) for call in list(self._seen)]

    def _step(self, call: Any) -> Step:
        if call in self._steps:
            return self._steps[call]
        rounds, method = self._seen[call], call.func.attr
        step = self._steps[call] = self._typed(call, rounds[-1:] + rounds[:-1])
        first = rounds[0].unit.step
        step.method, step.where = method, Location(self._file, call.func.end_lineno)
        if first.method == method:
            step.values = (*first.arguments, *first.keywords.values())
        given = zip(step.arguments, step.values, strict=False)
        written = [call.func.value, *(node for node, x in given if isinstance(x, Dataset))]
        alike = [seen for seen in rounds if seen.unit.step.method == first.method]
        step.operands = tuple(
            self._operand(node, [read for seen in alike for read in seen.reads[i : i + 1]])
            for i, node in enumerate(written)
        )
        step.readers, step.loop = self._readers[call], self._loop(call)
        match self._parent[call]:
            case ast.Assign([ast.Name()]) as assignment:
                step.assignment = assignment
        return step

    def _typed(self, node: ast.expr, rounds: Sequence[Sighting]) -> Step:
        last = [seen for seen in rounds if seen.unit.step.method == rounds[0].unit.step.method]
        step = Step(node)
        if records := [record for seen in last for record in self._records[seen]]:
            with suppress(FlowlawError):  # a group has no type
                step.type = types.infer(records)
        return step

    def _operand(self, node: ast.expr, reads: Sequence[Sighting]) -> Step:
        if node in self._seen:
            return self._step(node)
        makers = {self._call_of.get(seen) for seen in reads}
        if isinstance(node, ast.Name) and len(makers) == 1 and (maker := makers.pop()):
            match self._parent[maker]:
                case ast.Assign([ast.Name(name)]) if name == node.id:
                    if end_of(maker) < end_of(node) and self._scope(maker) in [*self._around(node)]:
                        return self._step(maker)
        return self._typed(node, reads)

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parent:
            yield (node := self._parent[node])

    def _scope(self, node: ast.AST) -> ast.AST | None:
        return next((x for x in self._around(node) if isinstance(x, ast.FunctionDef)), None)

    def _loop(self, call: ast.expr) -> Loop | None:
        """Return the innermost loop around `call`, or the statement that hands its function on."""
        for node in self._around(call):
            if isinstance(node, ast.For | ast.While):
                return Loop(node, frozenset(bound_names(node)))
            if not isinstance(node, ast.Lambda | ast.FunctionDef):
                continue
            if (home := self._scope(node)) is None:
                return None
            name = getattr(node, "name", None)
            uses = [x for x in ast.walk(home) if isinstance(x, ast.Name) and x.id == name]
            around = set(self._around(min(uses, key=end_of) if uses else node))
            statement = next((x for x in home.body if x in around), None)  # type: ignore[attr-defined]
            varying = bound_names(node)
            if isinstance(statement, ast.For | ast.While):
                varying |= bound_names(statement)
            return Loop(statement, frozenset(varying)) if statement else None
        return None


def is_shuffle(node: Any) -> bool:
    return hasattr(node, "shuffle") or isinstance(node, plan.Sort)
