"""Does an operation keep its results among the values that its laws were proved for?"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.goals.step_states import States
from flowlaw.proofs.plans import runs
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import terms as t
from flowlaw.spec.symbolic import values as v


def is_closed(attempt: Attempt, op: Callable[..., Any]) -> bool:
    """Prove that `op` takes any two values of the first plain input to a third."""
    m, element = attempt.m, attempt.inputs[0]
    with suppress(Unsupported):
        (a, of_a), (b, of_b) = (runs.any_input(m, i, element) for i in (0, 1))
        attempt.solver.facts = [of_a, of_b]
        result = m.summarise(lambda: m.call(op, v.detach(a), v.detach(b)))
        with m.given(t.not_(result.raises)):
            typed = States(m).holds(result.value, runs.record_type(element))
            return m.proves(typed) and m.proves(runs.passes(m, element.where, result.value))
    return False
