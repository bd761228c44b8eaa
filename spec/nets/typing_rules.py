"""Where the record types of a data flow must agree, and whether they do."""

import ast
import functools
from collections.abc import Iterable, Mapping

from flowlaw.spec.nets.flow import results
from flowlaw.spec.nets.net import Transition
from flowlaw.spec.nets.structure import Flaw

KEEP_TYPE = {"filter", "distinct", "union", "intersection", "subtract", "cache", "persist"}
NUMBERS = {"bool", "int", "float", "Decimal"}
NO_TUPLES = NUMBERS | {
    "str",
    "bytes",
    "date",
    "datetime",
    "list",
    "set",
    "frozenset",
    "dict",
    "Bag",
}


def check_types(
    steps: Iterable[Transition], types: Mapping[str, str | None], lenient: bool = False
) -> None:
    """Raise a `Flaw` at the first transition whose datasets disagree. Unknown types agree.

    A class is known only by its name. If `lenient`, it may be a named tuple, equal to a plain one.
    """
    for step in steps:
        method, made = step.label or step.name, results(step)
        by_key = not step.role and (method.lower().endswith("join") or method == "cogroup")
        pairs: Iterable[tuple[str, str]] = ()
        if step.role:
            pairs = zip(step.operands, made, strict=False)
        elif by_key:
            pairs = ((step.operands[0], other) for other in step.operands[1:])
        elif method in KEEP_TYPE:
            pairs = ((step.operands[0], other) for other in (*step.operands[1:], *made))
        for left, right in pairs:
            a, b = types[left], types[right]
            if not agree(a, b, by_key, lenient):
                what = "keys" if by_key else "records"
                message = f"{step.name} needs {what} of one type, but {left} holds {a}"
                raise Flaw(f"{message} and {right} holds {b}", step.name)


@functools.lru_cache(maxsize=1024)
def agree(left: str | None, right: str | None, by_key: bool = False, lenient: bool = False) -> bool:
    if not left or not right:
        return True
    try:
        a, b = (ast.parse(text.replace("[]", ""), mode="eval").body for text in (left, right))
    except (SyntaxError, ValueError):
        return by_key or left == right or "{" in left + right  # a dict's keys can be any text
    if by_key:
        if not all(_form(x) == "tuple" and _parts(x) for x in (a, b)):
            return not any(_form(x) in NUMBERS for x in (a, b))  # a class may well be a pair
        a, b = _parts(a)[0], _parts(b)[0]
    return _agree(a, b, lenient)


def _agree(a: ast.expr, b: ast.expr, lenient: bool) -> bool:
    """Return whether one type covers the other. Numbers mix, and None is a missing value."""
    left, right = _options(a), _options(b)
    return any(
        all(any(_alike(x, y, lenient) for y in wide) for x in narrow)
        for narrow, wide in ((left, right), (right, left))
    )


def _alike(a: ast.expr, b: ast.expr, lenient: bool) -> bool:
    if len(forms := {_form(a), _form(b)}) > 1:
        return forms <= NUMBERS or (lenient and "tuple" in forms and not forms & NO_TUPLES)
    left, right = _parts(a), _parts(b)
    for open_ended, other in ((left, right), (right, left)):
        if open_ended and _form(open_ended[-1]) == "ellipsis":
            return all(_agree(open_ended[0], x, lenient) for x in other if _form(x) != "ellipsis")
    if not (left and right):
        return True
    return len(left) == len(right) and all(
        _agree(x, y, lenient) for x, y in zip(left, right, strict=True)
    )


def _options(kind: ast.expr) -> list[ast.expr]:
    if isinstance(kind, ast.BinOp):
        return _options(kind.left) + _options(kind.right)
    return [] if _form(kind) == "NoneType" else [kind]


def _form(kind: ast.expr) -> str:
    if isinstance(kind, ast.Constant):
        return type(kind.value).__name__
    if isinstance(kind, ast.Dict):
        return "dict"
    if isinstance(kind, ast.UnaryOp):
        return _form(kind.operand)
    return ast.unparse(kind.value if isinstance(kind, ast.Subscript | ast.Attribute) else kind)


def _parts(kind: ast.expr) -> list[ast.expr]:
    if not isinstance(kind, ast.Subscript):
        return []
    return list(kind.slice.elts) if isinstance(kind.slice, ast.Tuple) else [kind.slice]
