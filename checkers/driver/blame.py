"""Finds the step at which two runs part, and the law that it breaks. This only explains."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from flowlaw.checkers.driver.subjects import Trial
from flowlaw.semantics.outcomes.comparison import Raised, Rows, normalise
from flowlaw.semantics.placement.shipping import copy_record, snapshot
from flowlaw.spec.errors import (
    Location,
    function_name,
    is_library_file,
)
from flowlaw.spec.frontends import adapters
from flowlaw.spec.ir import plan

Same = Callable[[Any, Any], bool]
MOST_STEPS = 300


def _records(trial: Trial, node: plan.Plan) -> Any:
    try:
        return Rows(
            [normalise(x) for task in trial.backend.evaluator.run_stages(node) for x in task()]
        )
    except Exception as error:
        return Raised.of(error)


def _raising_line(*trials: Trial) -> Location | None:
    return next((t.outcome.where for t in trials if isinstance(t.outcome, Raised)), None)


def _line_of(step: plan.Step, trial: Trial) -> Location | None:
    """A transform that comes with its engine has no line in the user's code."""
    where, program = step.where, trial.subject.where
    in_engine = where and is_library_file(where.file)
    return (
        program
        if in_engine and not (program and is_library_file(program.file))
        else where or program
    )


def _lineages(trial: Trial, numbers: dict[Any, int]) -> dict[plan.Plan, int]:
    """Number the steps of a run, alike where the same methods lead to them."""
    found: dict[plan.Plan, int] = {}
    for node in plan.ancestors(*(action.source for action in trial.backend.actions)):
        method = node.step.method if node.parents else getattr(node, "index", None)
        lineage = method, *(found.get(parent) for parent in node.parents)
        found[node] = numbers.setdefault(lineage, len(numbers))
    return found


def differing_step(left: Trial, right: Trial, same: Same) -> Location | None:
    """Return the first line of `right` from which on it has data that `left` never has."""
    if where := _raising_line(left, right):
        return where
    numbers: dict[Any, int] = {}
    theirs, ours = _lineages(left, numbers), _lineages(right, numbers)
    known = [(theirs[node], _records(left, node)) for node in list(theirs)[-MOST_STEPS:]]

    def is_new(node: plan.Plan) -> bool:
        # A filter that lets too much pass repeats its input, so only its counterpart shows it.
        counterparts = [other for lineage, other in known if lineage == ours[node]]
        records = _records(right, node)
        return not any(same(records, x) for x in counterparts or (other for _, other in known))

    if not right.backend.actions:
        return right.subject.where
    last = right.backend.actions[-1]
    blamed: plan.Plan | plan.Action = last.source if last.step.method == "return" else last
    sources = [action.source for action in reversed(right.backend.actions)]
    for _ in range(MOST_STEPS):
        if (found := next(filter(is_new, sources), None)) is None:
            break
        blamed, sources = found, list(found.parents)
    return _line_of(blamed.step, right)


def _describes_the_run(action: plan.Action, trial: Trial) -> bool:
    if any(site == action.step.where for _, site in trial.left_out):
        return True
    steps = (node.step.method for node in (action.source, *action.source.parents))
    return isinstance(action, plan.CountPartitions) or "glom" in steps


def sensitive_step(
    a: Trial, b: Trial, same: Same, actions: int | None = None
) -> tuple[Location | None, str | None]:
    """Return the line at which a program's data starts to depend on the layout, and the law.

    The difference is known to have arisen within so many `actions`.
    """
    results = list(zip(a.backend.results, b.backend.results, strict=False))[:actions]
    differing = [i for i, (x, y) in enumerate(results) if not same(x, y)]
    if a.outputs is not None:
        differing = [i for i in differing if not _describes_the_run(a.backend.actions[i], a)]
        # Of several, the one that a line shows directly is the likeliest cause of that line.
        differing = differing[-1:] if actions and actions - 1 in differing else differing
    count = min(len(a.backend.actions[:actions]), len(b.backend.actions))
    index = differing[0] if differing else count - 1
    if index < 0:
        return _raising_line(a, b) or a.subject.where, None
    step: Any = a.backend.actions[index]
    pairs = [(step.source, b.backend.actions[index].source)]
    while found := next((p for p in pairs if not same(_records(a, p[0]), _records(b, p[1]))), None):
        step, pairs = found[0], list(zip(found[0].parents, found[1].parents, strict=False))
    law = _broken_law(step, a, same)
    where = _line_of(step.step, a)
    return (where if law else _raising_line(a, b) or where), law


def _broken_law(step: Any, trial: Trial, same: Same) -> str | None:
    if not isinstance(step, plan.Combine | plan.Reduce | plan.Fold):
        return None
    records = _records(trial, step.source)
    if isinstance(records, Raised):
        return None
    values = records.records
    create: Any
    if isinstance(step, plan.Reduce):
        create, add, merge = adapters.identity, step.function, step.function
    elif isinstance(step, plan.Fold):
        create, add, merge = (
            adapters.FromZero(step.add, trial.backend.zeros[step]),
            step.add,
            step.merge,
        )
    else:
        create, add, merge = step.create, step.add, step.merge
        values = [pair[1] for pair in values]
    for law, left, right in _laws(create, add, merge, values[:5]):
        if not same(left.value, right.value):
            return f"{law}: {left}, {right}" if right.text else f"{law}: {left}"
    return None


class Expression:
    """A value, and how it was computed."""

    def __init__(self, value: Any, text: str | None = None) -> None:
        self.value, self.text = value, text

    @property
    def source(self) -> str:
        return self.text or repr(self.value)

    def __add__(self, other: "Expression") -> "Expression":
        return Expression(self.value + other.value)

    def __str__(self) -> str:
        return f"{self.source} {'' if isinstance(self.value, Raised) else '= '}{self.value!r}"


def applied(function: Any) -> Callable[..., Expression]:
    name = function_name(adapters.unwrap(function)).replace("<lambda>", "f")

    def apply(*arguments: Expression) -> Expression:
        text = f"{name}({', '.join(argument.source for argument in arguments)})"
        try:
            failed = [x.value for x in arguments if isinstance(x.value, Raised)]
            value = (
                failed[0]
                if failed
                else snapshot(function)(*(copy_record(x.value) for x in arguments))
            )
        except Exception as error:
            value = Raised.of(error)
        return Expression(value, text)

    return apply


def _laws(
    create: Any, add: Any, merge: Any, values: list[Any]
) -> Iterator[tuple[str, Expression, Expression]]:
    op, name = (
        applied(merge),
        function_name(adapters.unwrap(merge)).replace("<lambda>", "the reducer f"),
    )
    items = [Expression(value) for value in values]
    states = [Expression(applied(create)(item).value) for item in items]
    if isinstance(create, adapters.FromZero):
        zero = Expression(create.zero)
        for state in (*states, zero):
            for merged in (op(zero, state), op(state, zero)):
                yield f"the zero {zero.source} is not neutral for {name}", merged, state
    for x, y, z in itertools.permutations(states, 3):
        yield f"{name} is not associative", op(op(x, y), z), op(x, op(y, z))
    if add is not merge or create is not adapters.identity:
        for i, j in itertools.permutations(range(len(items)), 2):
            law = "adding a record and merging its partial result disagree"
            yield law, applied(add)(states[i], items[j]), op(states[i], states[j])
    for x, y in itertools.combinations(states, 2):
        yield f"{name} is not commutative", op(x, y), op(y, x)
