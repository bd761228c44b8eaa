"""Changes the order of two joins. The driver's measurement says which order shuffles less."""

import ast
from collections.abc import Iterator

from flowlaw.generators.codegen.expressions import parsed, simplified
from flowlaw.generators.rewriting import formulas
from flowlaw.generators.rewriting.formulas import MAPS, MATCH, PAIR, RECORD, Formula, spell
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.spec.access.fields import Path

RULE = "join order"


def rotate_joins(step: Step) -> Iterator[Proposal]:
    """Where the key of the second join comes from one input of the first, join that one first."""
    if not _is_inner_join(step):
        return
    for position in (0, 1):
        passed = step.operands[position].run_of(MAPS)
        if _is_inner_join(passed[0]) and all(x.readers == 1 for x in passed):
            pair = Formula(formulas.through(passed[1:], parsed(RECORD)))
            for side in (0, 1):
                yield from _rotated(step, position, passed, pair, side)


def _is_inner_join(step: Step) -> bool:
    return step.method == "join" and len(step.operands) == 2


def _rotated(
    second: Step, position: int, passed: list[Step], pair: Formula, side: int
) -> Iterator[Proposal]:
    """`pair` makes the operand at `position` of `second` from a match of the first join."""
    first, third = passed[0], second.operands[1 - position]
    early, late = first.operands[side], first.operands[1 - side]
    own: dict[Path, ast.expr] = {(0,): spell((0,), PAIR), (1, side): spell((1,), PAIR)}
    key, value = (Formula(simplified(spell((part,), PAIR, pair.body))) for part in (0, 1))
    if (early_key := key.respelled(MATCH, own.get)) is None:
        return
    if formulas.path_of(early_key.body, PAIR) == (0,):
        joined = second.call_on([str(early), str(third)])
    else:
        rekeyed = f"{early}.keyBy({early_key})"
        back = "map(lambda r: (r[1][0][0], (r[1][0][1], r[1][1])))"
        joined = f"{second.call_on([rekeyed, str(third)])}.{back}"
    # The records are now (first key, ((early value, third value), late value)).
    values = [spell((1, 0, 0), MATCH), spell((1, 1), MATCH)]
    match = ast.Tuple([spell((0,), PAIR), ast.Tuple(values[::-1] if side else values)])
    both = [value.at(match), spell((1, 0, 1), MATCH)]
    restored = Formula(ast.Tuple([key.at(match), ast.Tuple(both[::-1] if position else both)]))
    after = f"{first.call_on([joined, str(late)])}.map({restored})"
    words = f"join {_name(early)} with {_name(third)} first, and with {_name(late)} after that"
    yield Proposal(RULE, words, second, after, tuple(passed))


def _name(step: Step) -> str:
    """Return the variable that holds the step, or the one that it starts from."""
    while step.operands and step.assignment is None:
        step = step.source
    return str(step)
