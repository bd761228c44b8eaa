"""Infers the label, gate and lineage of each path from a component's step, or checks them."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace

from flowlaw.checkers.options import Options
from flowlaw.checkers.streams.deliveries import Race, attributes, contents
from flowlaw.checkers.streams.evidence import Evidence, Finding
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.proofs.goals.step_functions import StepProver
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir import types
from flowlaw.spec.streams.graph import Component, Path, PathLabel

REPEATED = "a message on {} stands, or is repeated after the last write: an early one may see less"
LABELS: dict[tuple[bool, bool], PathLabel] = {
    (True, False): "CR", (True, True): "CW", (False, False): "OR", (False, True): "OW",
}  # fmt: skip


def labelled(component: Component, options: Options) -> tuple[Component, dict[str, Verdict]]:
    """Return `component` with labels that the analysis may use, and a verdict for each path.

    A declared label is kept unless it is refuted. A path that was left out is added.
    """
    if component.step is None:
        return component, {}
    messages = {source: component.record_type(source) for source in component.inputs}
    classes = [cls for kind in messages.values() for cls in types.classes_in(kind)]
    questions = 1 + 2 * len(component.inputs) * len(component.outputs)
    seconds = sandbox.allowance(options.timeout * questions)
    options = replace(options, timeout=min(options.timeout, seconds / 2))

    def work(send: sandbox.Send) -> tuple[tuple[Path, ...], dict[str, Verdict]]:
        stuck = f"the step of {component.name} did not return in time, or its process died"
        send("so far", FlowlawError(stuck, component.where))
        evidence = Evidence(component, messages, options, time.monotonic() + seconds)
        return Inference(evidence).of_all_paths()

    paths, verdicts = sandbox.isolated(work, seconds, classes)
    return replace(component, paths=paths), verdicts


def _names(kind: types.Type) -> set[str]:
    """Return the attributes that every record of `kind` has."""
    if isinstance(kind, types.OneOf):
        return set.intersection(*map(_names, kind.options))
    names = kind.names if isinstance(kind, types.Struct) else ()
    return {name for name in names if isinstance(name, str)}


class Inference:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.component = evidence, evidence.component
        self.attributes = {source: _names(kind) for source, kind in evidence.messages.items()}
        self.readers = dict(self._readers())  # each with why that is not proved, if it is not
        self.writers = [source for source in self.component.inputs if source not in self.readers]

    def _readers(self) -> Iterator[tuple[str, str | None]]:
        for source in self.component.inputs:
            if self.evidence.first_write(source) is None:
                doubt = self._doubt_of_reading(source)
                declared = [
                    p.writes for p in self.component.paths if p.source == source and p.label
                ]
                # Where the step lifts and yet there is no proof, a write is likely.
                writes = any(declared) if declared else self.evidence.prover is not None
                if doubt is None or not writes:
                    yield source, doubt

    def _doubt_of_reading(self, source: str) -> str | None:
        return self.evidence.doubt(f"{source} changes no state", lambda p: p.only_reads(source))

    def of_all_paths(self) -> tuple[tuple[Path, ...], dict[str, Verdict]]:
        component, paths, verdicts = self.component, [], {}
        for path in component.paths:
            safe, verdicts[component.path_name(path)] = self._of_path(path)
            paths.append(safe)
        listed = {(path.source, path.target) for path in paths}
        for ends in itertools.product(component.inputs, component.outputs):
            if ends not in listed:
                path = Path(*ends, where=component.where)
                name, absence = component.path_name(path), self._absence(path)
                if absence is None or absence.witness:
                    safe, verdicts[name] = self._of_path(path)
                    paths.append(safe)
                elif absence.doubt:
                    verdicts[name] = self._verdict(f"there is no path {name}", [absence.doubt])
        return tuple(paths), verdicts

    def _absence(self, path: Path) -> Finding | None:
        """Decide whether a path that was left out has no effect. None means that it emits."""
        source, target, evidence = path.source, path.target, self.evidence
        if any(self._passages(path)):
            return None
        doubt = evidence.doubt(f"{source} emits no {target}", lambda p: p.is_silent(source, target))
        if source in self.readers:
            return Finding(doubt=doubt or self.readers[source])

        def unaffected(prover: StepProver, race: Race) -> bool:
            unseen = prover.keeps_answers(race.source, source, target, None, exactly=True)
            return unseen and self._is_harmless(prover, race)

        races = [Race(other, source, target) for other in self.component.inputs]
        found = evidence.settle(f"{source} has no effect on {target}", races, unaffected)
        return replace(found, doubt=doubt or found.doubt)

    # Order

    def _is_harmless(self, prover: StepProver, race: Race) -> bool:
        ends = race.source, race.writer, race.target, race.apart
        if race.source in self.readers:
            return prover.keeps_answers(*ends, exactly=not race.may_grow)
        return prover.commute(*ends)

    def _confluence(self, path: Path) -> Finding:
        may_grow = path.source in self.readers
        races = [Race(path.source, x, path.target, may_grow=may_grow) for x in self.writers]
        return self.evidence.settle("order changes nothing", races, self._is_harmless)

    def _partitioning(self, path: Path, name: str) -> Finding:
        """Decide whether messages that differ in `name` commute. One that lacks it always must."""
        races = []
        for writer in self.writers:
            is_shared = name in self.attributes[path.source] & self.attributes[writer]
            races.append(Race(path.source, writer, path.target, name if is_shared else None))
        claim = f"messages that differ in {name} commute"
        return self.evidence.settle(claim, races, self._is_harmless)

    # Lineage

    def _passages(self, path: Path) -> Iterator[tuple[object, object]]:
        """Yield each message that was seen to take `path`, with what it emitted."""
        for step in self.evidence.seen:
            if step.delivery[0] == path.source:
                yield from ((step.delivery[1], x) for to, x in step.outputs if to == path.target)

    def _lineage(self, path: Path) -> frozenset[tuple[str, str]]:
        """Return the attributes that are copied. Where the step lifts, each needs a proof."""
        copies = [
            {
                (name, into)
                for name, value in attributes(message).items()
                for into, result in attributes(output).items()
                if type(value) is type(result) and contents(value) == contents(result)
            }
            for message, output in self._passages(path)
        ]

        def holds(pair: tuple[str, str]) -> bool:
            doubt = self.evidence.doubt("", lambda p: p.carries(path.source, path.target, *pair))
            return doubt is None or self.evidence.prover is None

        return frozenset(filter(holds, sorted(set.intersection(*copies)) if copies else ()))

    # Verdicts

    def _of_path(self, path: Path) -> tuple[Path, Verdict]:
        if path.label is None:
            return self._inferred(path)
        safe, verdict = self._checked(path)
        if not verdict.refuted:
            return safe, verdict
        safe = self._inferred(path)[0]
        return safe, replace(verdict, reason=f"the analysis takes it to be {safe.annotation}")

    def _relabelled(self, path: Path, confluent: bool, gate: frozenset[str] | None) -> Path:
        label = LABELS[confluent, path.source in self.writers]
        lineage = self._lineage(path) if path.lineage is None else path.lineage
        return replace(path, label=label, gate=gate, lineage=lineage)

    def _inferred(self, path: Path) -> tuple[Path, Verdict]:
        order = self._confluence(path)
        if order.witness is None:
            safe = self._relabelled(path, True, None)
            return safe, self._upheld(path, safe, [order])
        found = {x: self._partitioning(path, x) for x in sorted(self.attributes[path.source])}
        gate = {name: finding for name, finding in found.items() if finding.witness is None}
        safe = self._relabelled(path, False, frozenset(gate) or None)
        verdict = self._upheld(path, safe, list(gate.values()))
        shown = "; ".join(self.evidence.two_orders(*order.witness).story)
        return safe, replace(verdict, steps=(f"order matters: {shown}", *verdict.steps))

    def _checked(self, path: Path) -> tuple[Path, Verdict]:
        name = self.component.path_name(path)
        if unknown := sorted((path.gate or set()) - set().union(*self.attributes.values())):
            message = f"the gate of {name} names {unknown[0]!r}, which no message has"
            raise FlowlawError(message, path.where or self.component.where)
        if path.confluent:
            findings = [self._confluence(path)]
        else:
            findings = [self._partitioning(path, each) for each in sorted(path.gate or ())]
        witness = next((finding.witness for finding in findings if finding.witness), None)
        example: Counterexample | None = None
        if witness is not None:
            example = self.evidence.two_orders(*witness)
        elif not path.writes:
            example = self.evidence.first_write(path.source)
        if example is not None:
            return path, Verdict("refuted", f"{name} is not {path.annotation}", None, (), example)
        safe = self._relabelled(path, path.confluent, path.gate)
        return safe, self._upheld(path, safe, findings)

    def _upheld(self, given: Path, path: Path, findings: list[Finding]) -> Verdict:
        # Every interface that is taken for a reader was left out of the races.
        doubts = [finding.doubt for finding in findings] + list(self.readers.values())
        if given.label and not given.writes and path.writes:
            doubts.append(self._doubt_of_reading(path.source))
        if path.lineage and given.lineage is None:
            doubts.append(self.evidence.obstacle)
        claim = f"{self.component.path_name(path)} is {path.annotation}"
        if path.gate and not all(finding.proved for finding in findings):
            claim += ", with a gate that is only tested"
        verdict = self._verdict(claim, doubts)
        steps = [
            *verdict.steps,
            *(f"messages that differ in {x} commute" for x in sorted(path.gate or ())),
        ]
        assumptions = verdict.assumptions
        if path.label == "CR" and not self._confluence_is_exact(path):
            steps.append("a write never takes an output away from a later read")
            assumptions += (REPEATED.format(self.component.port(path.source)),)
        elif path.confluent:
            steps.append("swapping two neighbours changes neither the state nor the outputs")
        if given.lineage is None:
            steps += [
                f"{old} reaches the output as {new}" for old, new in sorted(path.lineage or ())
            ]
        elif given.lineage:
            assumptions += ("the declared lineage is right",)
        return replace(
            verdict, steps=tuple(steps) if verdict.proved else (), assumptions=assumptions
        )

    def _confluence_is_exact(self, path: Path) -> bool:
        races = [Race(path.source, writer, path.target) for writer in self.writers]
        return not races or not self.evidence.doubt(
            "", lambda prover: all(self._is_harmless(prover, race) for race in races)
        )

    def _verdict(self, claim: str, doubts: list[str | None]) -> Verdict:
        prover, examples = self.evidence.prover, self.evidence.deliveries.examples
        if reason := next(filter(None, doubts), None):
            return Verdict("tested", claim, examples=examples, reason=reason)
        if prover is None:
            return Verdict("proved", claim, "such a label promises nothing", examples=examples)
        states = "each step keeps the type of the state"
        queries = prover.solver.obligations if self.evidence.options.smtlib else ()
        return Verdict(
            "proved",
            claim,
            "the solver, on two messages and any state",
            tuple(prover.m.assumptions),
            examples=examples,
            steps=(states + ", and makes no count negative" * prover.states.natural,),
            obligations=tuple(query.smtlib() for query in queries),
        )
