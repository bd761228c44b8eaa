"""Literals that are made of the clock alone, such as `lit(date.today() - timedelta(7))`."""

import ast
import copy
from types import FrameType

from flowlaw.spec.influence.listing import Listing, Unit

Site = tuple[str, int | None, int | None, int | None, int | None]
_FUNCTIONS = "pyspark.sql.functions."
_PLAIN = (ast.Constant, ast.Call, ast.Attribute, ast.keyword, ast.BinOp, ast.Add, ast.Sub, ast.Load)
DEEPEST = 30


def site_of(node: ast.expr, unit: Unit) -> Site:
    return unit.file.path, node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def site_at(frame: FrameType) -> Site:
    return frame.f_code.co_filename, *list(frame.f_code.co_positions())[frame.f_lasti // 2]


def _is_a_column(node: ast.expr, unit: Unit, listing: Listing) -> bool:
    dotted = listing.dotted(node.func, unit) if isinstance(node, ast.Call) else None
    return (dotted or "").startswith(_FUNCTIONS)


def columns_in(node: ast.Compare, unit: Unit, listing: Listing) -> list[ast.expr]:
    return [x for x in (node.left, *node.comparators) if _is_a_column(x, unit, listing)]


def literal_in(
    node: ast.Call | ast.Compare, unit: Unit, listing: Listing
) -> tuple[ast.expr, str] | None:
    """Return the value that `node` makes a literal of, and how it is computed in full."""
    if isinstance(node, ast.Call):
        given = node.args if listing.dotted(node.func, unit) == f"{_FUNCTIONS}lit" else []
    else:
        columns = columns_in(node, unit, listing)
        given = [x for x in (node.left, *node.comparators) if x not in columns and columns]
    if len(given) != 1 or node.lineno != node.end_lineno or len(getattr(node, "ops", "1")) != 1:
        return None
    spelled = _spelled(given[0], unit, listing, DEEPEST)
    return (given[0], ast.unparse(spelled)) if spelled else None


def _spelled(node: ast.AST, unit: Unit, listing: Listing, depth: int) -> ast.AST | None:
    """Put in the place of each variable its only value. All else must come from `datetime`."""
    if isinstance(node, ast.expr) and (dotted := listing.dotted(node, unit)):
        return ast.Name(dotted) if dotted.partition(".")[0] in ("datetime", "dateutil") else None
    if isinstance(node, ast.Name):
        home = unit.home_of(node.id)
        value, *others = home.stores.get(node.id, [None])
        if others or not (value and depth) or node.id in (*home.parameters, *listing.rebound):
            return None
        return _spelled(value, home, listing, depth - 1)
    if not isinstance(node, _PLAIN):
        return None
    found = copy.copy(node)
    for name, part in ast.iter_fields(node):
        parts = part if isinstance(part, list) else [part] * isinstance(part, ast.AST)
        new = [_spelled(x, unit, listing, depth) for x in parts]
        if None in new:
            return None
        if new:
            setattr(found, name, new if isinstance(part, list) else new[0])
    return found
