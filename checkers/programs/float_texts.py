"""Floats that become text, by a function, in a file or on the screen. Text tells 0.0 from -0.0."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.relations import goals, zeros
from flowlaw.proofs.relations.detours import Detours
from flowlaw.proofs.relations.operations.floats import ONE_ZERO
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import STRING
from flowlaw.spec.relations.hazards import has_floats
from flowlaw.spec.relations.tables import Link, Table

Relations = Sequence[n.Relation]
_OTHER_SIGN = "floats become text, and one side may have -0.0 where the other has 0.0"


def _calls(roots: Relations) -> Iterator[x.Call | x.Aggregation]:
    return (e for e in n.all_expressions(*roots) if isinstance(e, x.Call | x.Aggregation))


def _spells_floats(roots: Relations) -> bool:
    return any(has_floats(arg.type) for e in _calls(roots) if e.type is STRING for arg in e.args)


def _gives_floats(roots: Relations) -> bool:
    return any(has_floats(column.type) for root in roots for column in root.columns)


def _operations(roots: Relations) -> Counter[str]:
    return Counter(call.name for call in _calls(roots) if call.type.is_floating)


def mind_choices(
    attempt: Attempt, sides: Sequence[Relations], texts: Sequence[Relations], is_determined: bool
) -> None:
    """A query can compute with the text of a float, so none of its digits may be left open."""
    if any(map(_spells_floats, sides)):
        own, *others = map(_operations, sides)
        if any(own != other for other in others):
            raise Unsupported("floats become text, and the two sides compute floats in other ways")
        if is_determined and (own["min"] or own["max"]):
            raise Unsupported("floats become text, and an extreme may be either 0.0 or -0.0")
    if any(_operations(each).keys() & {"min", "max"} for each in filter(_gives_floats, texts)):
        attempt.m.assume(f"in a minimum or a maximum, {ONE_ZERO}")


def proofs(
    attempt: Attempt,
    tables: Mapping[int, Table],
    links: Sequence[Link],
    pairs: Sequence[Relations],
    texts: Sequence[Relations],
    detours: Detours,
) -> list[Proof]:
    """Show that pairs of equal results also agree in the signs of the zeros that become text."""
    signs, found = zeros.Signs(), list[Proof]()
    for pair in pairs:
        is_text = pair in texts and _gives_floats(pair)
        if pair[0] is pair[1] or not (is_text or _spells_floats(pair)):
            continue
        if detours.has_rdds:
            raise Unsupported(_OTHER_SIGN)
        signed = {
            i: replace(table, conditions=tuple(map(signs.expression, table.conditions)))
            for i, table in tables.items()
        }
        try:
            left, right = ([signs.as_text(r) if is_text else signs.as_numbers(r)] for r in pair)
            found.append(
                goals.equivalence(
                    attempt, signed, links, left, right, is_ordered=False,
                    requires_determinism=False, around=goals.Surroundings(detours=detours),
                )
            )  # fmt: skip
        except Unsupported:
            raise Unsupported(_OTHER_SIGN) from None
    return found
