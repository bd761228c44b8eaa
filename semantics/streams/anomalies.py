"""Compares two runs of the same input, and makes the schedule that shows a difference minimal."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.semantics.outcomes.descent import descended
from flowlaw.semantics.streams.network import Execution, Network, Protocol, Sent, show_copies

SCHEDULE_LENGTH = 64
RESCHEDULES = 24
_DIFFERENCES = {
    "Run": "two runs give different outputs",
    "Inst": "the replicas give different outputs",
    "Diverge": "the replicas end in different states",
}


@dataclass(frozen=True, slots=True)
class Trial:
    """An input, the schedule of its first run, and that of its replay."""

    inputs: tuple[Sent, ...]
    schedules: tuple[bytes, ...]

    def runs(self, network: Network, protocol: Protocol) -> list[Execution]:
        return [network.run(self.inputs, schedule, protocol) for schedule in self.schedules]


@dataclass(frozen=True, slots=True)
class Exhibit:
    """An anomaly at an output: the input, the deliveries of each run, and what then differs."""

    port: str
    kind: str
    inputs: tuple[str, ...]
    schedules: tuple[tuple[str, ...], ...]
    results: tuple[str, str]

    def __str__(self) -> str:
        lines = [f"{self.kind} at {self.port}: {_DIFFERENCES[self.kind]}"]
        lines += [f"  input {each}" for each in self.inputs]
        for number, schedule in enumerate(self.schedules, 1):
            lines += [f"  run {number}", *(f"    {event}" for event in schedule)]
        side = "run" if self.kind == "Run" else "replica"
        verb = "holds" if self.kind == "Diverge" else "emits"
        lines += [f"  {side} {n} {verb} {each}" for n, each in enumerate(self.results, 1)]
        return "\n".join(lines)


def anomalies(runs: list[Execution]) -> Iterator[tuple[str, str]]:
    """Yield each output and kind of anomaly that a run shows, alone or beside its replay."""
    if not all(run.finished for run in runs):
        return
    first, last = runs[0], runs[-1]
    for port, outputs in first.outputs.items():
        if _differ(outputs[0], last.outputs[port][0]):
            yield port, "Run"
        if _differ(outputs[0], outputs[-1]):
            yield port, "Inst"
            if first.states[port][0] != first.states[port][-1]:
                yield port, "Diverge"


def exhibit(network: Network, protocol: Protocol, trial: Trial, port: str, kind: str) -> Exhibit:
    """Shrink a trial that shows the anomaly, and describe it."""
    if kind != "Run":
        trial = replace(trial, schedules=trial.schedules[:1])
    shrinker = _Shrinker(network, protocol, (port, kind))
    trial = shrinker.calmest(shrinker.shortest(trial))
    runs = trial.runs(network, protocol)
    if kind == "Diverge":
        first, second = map(repr, runs[0].states[port])
    else:
        sides = [each for run in runs for each in run.outputs[port][: 1 if kind == "Run" else 2]]
        first, second = ("{" + ", ".join(sorted(set(map(repr, side)))) + "}" for side in sides)
    involved = network.graph.inputs_before(port, through_state=True)
    return Exhibit(
        port,
        kind,
        tuple(
            f"{each.stream.target}: {show_copies(each.record, each.copies)}"
            for each in trial.inputs
        ),
        tuple(tuple(str(each) for each in run.events if each.port in involved) for run in runs),
        (first, second),
    )


@dataclass(frozen=True, slots=True)
class _Shrinker:
    """Removing a record shifts every later choice, so smaller inputs are scheduled afresh."""

    network: Network
    protocol: Protocol
    anomaly: tuple[str, str]

    def shortest(self, trial: Trial) -> Trial:
        return descended(trial, self._with_fewer_records, self._shows)

    def calmest(self, trial: Trial) -> Trial:
        """Deliver the oldest message wherever that keeps the anomaly."""
        trial = next(filter(self._shows, self._with_one_overtaking(trial)), trial)
        return descended(trial, self._with_less_reordering, self._shows)

    def _shows(self, trial: Trial) -> bool:
        return self.anomaly in anomalies(trial.runs(self.network, self.protocol))

    def _with_fewer_records(self, trial: Trial) -> Iterator[Trial]:
        chance, size = random.Random(0), len(trial.inputs)
        fewer = list(itertools.combinations(trial.inputs, size - 1))
        yield from (replace(trial, inputs=inputs) for inputs in fewer)
        for index, sent in enumerate(trial.inputs):
            for copies in sorted({1, sent.copies // 2, sent.copies - 1} - {0, sent.copies}):
                before, after = trial.inputs[:index], trial.inputs[index + 1 :]
                yield replace(trial, inputs=(*before, sent._replace(copies=copies), *after))
        for _, inputs in itertools.product(range(RESCHEDULES), fewer):
            yield Trial(inputs, tuple(chance.randbytes(SCHEDULE_LENGTH) for _ in trial.schedules))

    def _with_one_overtaking(self, trial: Trial) -> Iterator[Trial]:
        for choice, place in itertools.product(range(1, 6), range(12)):
            calm = (b"",) * (len(trial.schedules) - 1)
            yield replace(trial, schedules=(*calm, bytes(place) + bytes([choice])))

    def _with_less_reordering(self, trial: Trial) -> Iterator[Trial]:
        for index, schedule in enumerate(trial.schedules):
            places = [place for place, choice in enumerate(schedule) if choice]
            cut = [schedule[:place] for place in places]
            calmed = [schedule[:place] + b"\0" + schedule[place + 1 :] for place in places]
            for simpler in (*cut, *calmed):
                schedules = (*trial.schedules[:index], simpler, *trial.schedules[index + 1 :])
                yield replace(trial, schedules=schedules)


def _differ(first: list[Any], second: list[Any]) -> bool:
    """Compare as sets. Records need not be hashable."""
    return any(each not in second for each in first) or any(each not in first for each in second)
