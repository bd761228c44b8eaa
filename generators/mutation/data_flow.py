"""The operators that swap, replace and delete whole steps."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flowlaw.generators.mutation import rewiring
from flowlaw.generators.mutation.changes import Change, change_of
from flowlaw.generators.mutation.shapes import same
from flowlaw.generators.mutation.steps import SET_OPERATIONS, UNARY, SourceStep, family_of
from flowlaw.generators.trace.edits import Node, Site
from flowlaw.spec.errors import Refused, Unsupported
from flowlaw.spec.ir.dialect import Dialect

Steps = Sequence[SourceStep]


def _have_one_signature(a: SourceStep, b: SourceStep) -> bool:
    mine, theirs = (*a.reads, a.gives), (*b.reads, b.gives)
    return len(mine) == len(theirs) and all(map(same, mine, theirs))


def _takes_unary(step: SourceStep, donor: SourceStep) -> Change | None:
    """Return the change by which `step` does what `donor` does, if its arguments can be had.

    They come from the same run, since they may hold its parameters or results. Where the donor
    does not exist yet, or exists once for each round, only mere code can be taken from elsewhere.
    """
    name = donor.ids[0]
    is_at_hand = len(donor.ids) == 1 and not name.loop and name in step.can_see
    if not (is_at_hand or donor.is_fixed):
        return None

    def change(site: Site) -> Node:
        unit = site.made.get(name) if is_at_hand else None
        if unit is None or family_of(unit) != donor.family:
            if not donor.is_fixed:
                error = Unsupported if site.is_provers else Refused
                raise error(f"this mutant needs {donor.call}, which this run has not made")
            unit = donor.unit
        node: Node = rewiring.copied(unit, site.unit.operands, site.unit.step)
        return node

    return change_of(step, replace(donor.call, receiver=step.call.receiver), change, donor.number)


def _takes_binary(step: SourceStep, donor: SourceStep, dialect: Dialect) -> Change:
    def change(site: Site) -> Node:
        unit = site.unit
        return rewiring.set_operation(
            donor.family, unit.operands, unit.step, dialect, step.is_hashable
        )

    return change_of(step, replace(step.call, method=donor.family), change, donor.number)


def _replacements(steps: Steps, dialect: Dialect, is_unary: bool) -> dict[tuple[int, int], Change]:
    # Two kinds of join never have one signature: they differ in which sides may be absent.
    among = [step for step in steps if step.family in (UNARY if is_unary else SET_OPERATIONS)]
    found = {
        (a.number, b.number): _takes_unary(a, b) if is_unary else _takes_binary(a, b, dialect)
        for a, b in itertools.permutations(among, 2)
        if _have_one_signature(a, b) and (is_unary or a.family != b.family)
    }
    return {pair: change for pair, change in found.items() if change}


def _swaps(replacements: dict[tuple[int, int], Change]) -> Iterator[Change]:
    for (a, b), first in replacements.items():
        if a < b and (second := replacements.get((b, a))):
            yield replace(
                first,
                before=f"{first.before}; {second.before}",
                after=f"{first.after}; {second.after}",
                edits=first.edits + second.edits,
                steps=first.steps + second.steps,
            )


def unary_swaps(steps: Steps, dialect: Dialect) -> Iterator[Change]:
    return _swaps(_replacements(steps, dialect, is_unary=True))


def binary_swaps(steps: Steps, dialect: Dialect) -> Iterator[Change]:
    return _swaps(_replacements(steps, dialect, is_unary=False))


def unary_replacements(steps: Steps, dialect: Dialect) -> Iterator[Change]:
    yield from _replacements(steps, dialect, is_unary=True).values()


def binary_replacements(steps: Steps, dialect: Dialect) -> Iterator[Change]:
    yield from _replacements(steps, dialect, is_unary=False).values()


def deletion(step: SourceStep) -> Change:
    return change_of(step, step.call.receiver, rewiring.bypassed)


def unary_deletions(steps: Steps, dialect: Dialect) -> Iterator[Change]:
    for step in steps:
        is_certain = step.family in ("filter", "distinct", "sort")
        is_certain |= step.unit.step.method == "reduceByKey"
        if is_certain or (step.family in UNARY and same(step.reads[0], step.gives)):
            yield deletion(step)
