"""Does a Reduce give one result in every placement, and in every order of arrival?

Any tree of merges is some layout of `Bag.reduce`, so that program's proof covers all placements.
A refutation never rests on those layouts: it is two runs along the trees of real placements.
"""

import functools
import itertools
import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from flowlaw.checkers.driver import blame
from flowlaw.checkers.driver.abridgement import clipped
from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.laws import monoids
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.verdict import Counterexample
from flowlaw.proofs.search import candidates
from flowlaw.semantics.collectives import trees
from flowlaw.semantics.collectives.trees import Partial, Placed
from flowlaw.semantics.outcomes import exact
from flowlaw.semantics.outcomes.comparison import Raised, normalise, outcome_of
from flowlaw.semantics.placement import shipping
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.sandbox import transportable
from flowlaw.spec.collectives.arguments import refuse, require_function
from flowlaw.spec.collectives.placement import Placement
from flowlaw.spec.errors import FlowlawError, function_location, function_name
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

Function = Callable[..., Any]
Schedule = tuple[Placement, tuple[int, ...]]  # with the order of arrival
Choices = Iterator[tuple[Sequence[int], dict[int, int], Sequence[int]]]
MOST_ENUMERATED, RANDOM_SCHEDULES, REPLAYS, MOST_OPERANDS = 3, 6, 6, 5


@dataclass(frozen=True)
class Reduction:
    f: Function

    def __call__(self, values: Any) -> Any:
        return (values.reduce(self.f),)


@functools.cache
def schedules(size: int) -> list[Schedule]:
    """Return ways to run `size` sources that merge differently, the plainest first."""
    order, held = tuple(range(size)), {task: [task] for task in range(size)}
    distinct: dict[str, Schedule] = {}
    for workers, machines, arrival in (_every if size <= MOST_ENUMERATED else _some)(order):
        placement = Placement(dict(enumerate([*workers, 0])), machines, root=size)
        merges = trees.reduced("({} {})".format, held, placement, arrival)
        distinct.setdefault(str(merges and merges.value), (placement, tuple(arrival)))
    return list(distinct.values())


def _every(order: Sequence[int]) -> Choices:
    assignments = itertools.product(range(len(order) + 1), repeat=len(order))
    fewest_first = sorted(assignments, key=lambda workers: (max(workers), sum(workers)))
    for arrival in itertools.permutations(order):
        yield from ((workers, {}, arrival) for workers in fewest_first)


def _some(order: Sequence[int]) -> Choices:
    """Yield the merge orders that the solver searches, and then a few at random."""
    size, (first, second, *rest) = len(order), order
    for arrival in order, (second, first, *rest), (second, *rest, first):
        yield [0] * size, {}, arrival
    for near in 1, size // 2:
        yield [0] * near + [1] * (size - near), {}, order
    chance = random.Random(size)
    for _ in range(RANDOM_SCHEDULES):
        workers = range(chance.randint(2, size + 1))
        machines = {worker: chance.randrange(3) for worker in workers}
        yield chance.choices(workers, k=size), machines, chance.sample(order, size)


def _run(f: Function, values: Sequence[Any], schedule: Schedule) -> Partial:
    """Reduce one value from each source. A task that raises passes the error on to the root."""
    try:
        fresh = shipping.per_task(f)
    except pickle.PicklingError as error:
        raise FlowlawError(str(error), function_location(f)) from None

    def fold(parts: list[Any]) -> Any:
        failed = next((part for part in parts if isinstance(part, Raised)), None)
        return failed or outcome_of(lambda: trees.folded(fresh(), parts))

    top = trees.upwards(fold, {task: [value] for task, value in enumerate(values)}, *schedule)
    assert top is not None
    return top


class PlacementIndependence(Independence):
    suits_batches = False

    def __init__(self, f: Function, element: Input, options: Options) -> None:
        require_function("the reduce function", f)
        if element.plain:
            refuse("placement_independent takes the type of a value, and not a param(...)")
        job = Job(Reduction(f), "bag")
        job.name = function_name(f).replace("<lambda>", "the reducer f")
        job.where = function_location(f)
        # A lone value never meets `f`, and a tree keeps no order among its sources.
        values = replace(element, min_size=max(element.min_size, 2), ordered=False)
        super().__init__([job], [values], options)
        self.f = f

    @property
    def holds(self) -> str:  # type: ignore[override]
        return f"{self.subjects[0].name} does not depend on placement or arrival order"

    @property
    def code(self) -> list[Any]:
        return [self.f]

    def searches(self, size: int) -> Iterator[candidates.Question]:
        yield from super().searches(size)
        if size > MOST_ENUMERATED:
            halves = range(size // 2), range(size // 2, size)
            yield candidates.Question(self.jobs * 2, ([range(size)], halves))

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        trial, (values,) = run(self.subjects[0], layouts[0]), layouts[0].records
        f, values = exact.twin((self.f, values)) if trial.exactly else (self.f, values)
        plainest, *others = schedules(len(values))
        expected = _run(f, values, plainest)
        for schedule in others:
            if not self._agree(expected, found := _run(f, values, schedule)):
                runs = (plainest, expected), (schedule, found)
                for each, top in runs:
                    self._replay(f, values, each, top)
                return Failure(
                    "placement", (), (values, runs), [normalise(top.value) for _, top in runs]
                )
        return None

    def _agree(self, a: Partial, b: Partial) -> bool:
        return self.same(normalise(a.value), normalise(b.value))

    def _replay(self, f: Function, values: Sequence[Any], schedule: Schedule, top: Partial) -> None:
        if not all(self._agree(top, _run(f, values, schedule)) for _ in range(REPLAYS)):
            raise FlowlawError(
                f"{self.subjects[0].name} gives different results on the same values in the same "
                "tree. Does it use chance, the clock or outside state?",
                self.subjects[0].where,
            )

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        values, runs = failure.note
        story = [f"the same {len(values)} values in two trees, each child in order of arrival:"]
        for (placement, _), top in runs:
            story.append(f"  {placement!r}")
            story += [f"    {clipped(line)}" for line in repr(top).splitlines()]
        outcomes = [top.value for _, top in runs]
        found = Counterexample(
            failure.kind,
            [values],
            [Placed([[value] for value in values], *schedule) for schedule, _ in runs],
            [transportable(x.error if isinstance(x, Raised) else x) for x in outcomes],
            self.subjects[0].where,
            self._broken_law(values),
            story=tuple(story),
        )
        first, second = (placement for (placement, _), _ in runs)
        cause = "arrival order" if first == second else "placement"
        return f"{self.subjects[0].name} depends on {cause}", found

    def _broken_law(self, values: Sequence[Any]) -> str | None:
        """Look among the last values, and then among the partial results that lead up to them."""
        op, every = blame.applied(self.f), [blame.Expression(value) for value in values]
        given = every[-MOST_OPERANDS:]
        made = itertools.accumulate(every, lambda a, b: blame.Expression(op(a, b).value))
        partials = [x for x in made if not isinstance(x.value, Raised)][1:][-MOST_OPERANDS:]
        for operands in given, given + partials:
            for law in monoids.ASSOCIATIVITY, monoids.COMMUTATIVITY:
                for arguments in itertools.permutations(operands, law.arity):
                    left, right = law.left(op, *arguments), law.right(op, *arguments)
                    if not self.same(left.value, right.value):
                        name = self.subjects[0].name
                        return clipped(f"{name} {law.breach}: {left}, {right}")
        return None
