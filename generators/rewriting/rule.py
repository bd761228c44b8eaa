"""What a rule is: it is shown one traced step, and proposes PySpark source to stand in its place.

A rule may be wrong. Each proposal is written into the program's own text, compiled, measured and
proved, so it is best to propose what is tempting too: the user is then told why it is unsafe.

    def filter_first(step: Step) -> Iterator[Proposal]:
        if step.method == "filter" and (below := step.source).method == "distinct":
            after = f"{below.source}.{step.call}.{below.call}"
            yield Proposal("filter first", "filter before distinct", step, after, (below,))

Only a proposal that shuffles less by itself is kept, so it must move a step all the way past a
shuffle. The rules are then shown the result again.
"""

import ast
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flowlaw.spec.errors import Location
from flowlaw.spec.ir import types
from flowlaw.spec.python.calls import Call


@dataclass(eq=False)
class Step:
    """One call of a dataset's method in the source. `str(step)` is an expression for its result.

    An input, a loop's state or a helper's result is a step with no `method` and no operands.
    """

    node: ast.expr
    method: str = ""
    where: Location | None = None
    operands: tuple["Step", ...] = ()  # the receiver, then the datasets among the arguments
    values: tuple[Any, ...] = ()  # the arguments of one run, such as the user's own functions
    type: types.Type | None = None  # of the records that were seen to leave it
    assignment: ast.Assign | None = None  # if its result is given a name
    readers: int = 1  # how many calls read its result
    loop: "Loop | None" = None  # the innermost that repeats it
    result: Any = None  # of one run, such as a DataFrame, where the program was watched

    def __str__(self) -> str:
        node = self.assignment.targets[0] if self.assignment else self.node
        # Brackets are added where a call on it would need them.
        return ast.unparse(ast.Attribute(node, "")).removesuffix(".")

    @property
    def source(self) -> "Step":
        """The receiver. A step that has none is its own, so that patterns need no guard."""
        return self.operands[0] if self.operands else self

    @property
    def arguments(self) -> list[ast.expr]:
        """The arguments as written, in the order of `values`."""
        if not (self.method and isinstance(self.node, ast.Call)):
            return []
        return [*self.node.args, *(keyword.value for keyword in self.node.keywords)]

    @property
    def call(self) -> str:
        """The call without its receiver, as in `filter(lambda x: x > 0)`."""
        assert isinstance(self.node, ast.Call)
        return Call.of(self.node).link

    def call_on(self, operands: Sequence[str], method: str | None = None) -> str:
        """Return this call on other operands."""
        assert isinstance(self.node, ast.Call)
        call = replace(Call.of(self.node), receiver=operands[0], method=method or self.method)
        for position, operand in enumerate(operands[1:]):
            call = call.with_argument(position, operand)
        return str(call)

    def run_of(self, methods: Container[str]) -> list["Step"]:
        """Return the unbroken run of `methods` that ends here, after the step that it reads."""
        run = [self]
        while run[-1].method in methods:
            run.append(run[-1].source)
        return run[::-1]


@dataclass(frozen=True)
class Loop:
    statement: ast.stmt  # the loop itself, or the statement that calls `iterate`
    varying: frozenset[str]  # the variables that a round assigns


@dataclass(frozen=True)
class Proposal:
    rule: str  # a short name, such as "combiner"
    words: str  # what changes, for the user
    step: Step
    after: str  # an expression to stand where `step` is written
    # The earlier steps whose work `after` does itself. A variable that only led here is dropped.
    absorbs: tuple[Step, ...] = ()
    # Lines to add, by the statement that they go before.
    preludes: dict[ast.stmt, str] = field(default_factory=dict)
    others: dict[Step, str] = field(default_factory=dict)  # further steps, each with its `after`
    otherwise: str | None = None  # a longer `after`, to try if the first one is not proved
    imports: tuple[str, ...] = ()  # that the module lacks
    definitions: tuple[str, ...] = ()
    condition: str | None = None  # on the data, without which the edit may cost time


Rule = Callable[[Step], Iterator[Proposal]]
