"""Mutation testing: a program's mutants, and what its tests make of them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flowlaw.generators.mutation.mutant import Mutant


def mutants(
    program: Any, *inputs: Any, reduce: bool = True, api: str | None = None, timeout: float = 10
) -> "list[Mutant]":
    """Return copies of `program` with one small fault each. Every check accepts their `.program`.

    With `reduce=False`, those that a reduction rule would remove are returned too, and name it.
    """
    # The pytest plugin lives in this package, and must load without the rest of flowlaw.
    from flowlaw.mutation.generation import mutants_of

    found = mutants_of(program, inputs, api, timeout)
    return [mutant for mutant in found if not (reduce and mutant.removed_by)]
