"""Functions that give rows."""

import math
from collections.abc import Callable

from flowlaw.spec.functions.casts import cast
from flowlaw.spec.functions.collections.arrays import array, sized
from flowlaw.spec.functions.collections.structs import struct
from flowlaw.spec.functions.registry import (
    apply,
    require_count,
    rule,
)
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import mismatch
from flowlaw.spec.relations.settings import Settings


def _generator(name: str) -> Callable[..., Expr]:
    def typing(settings: Settings, items: Expr) -> Expr:
        spreads = items.type.name == "map" or "inline" in name
        if items.type.name == "map" and "inline" not in name:
            items = apply("map_entries", settings, items)
        if items.type.name != "array" or (spreads and items.type.element.name != "struct"):
            mismatch("UNEXPECTED_INPUT_TYPE", f'`{name}` does not take a "{items.type.sql}"')
        names = ("pos",) * ("pos" in name) + (items.type.element.names if spreads else ("col",))
        return x.Generator(
            items.type.element, True, (items,), names, "pos" in name, spreads, "outer" in name
        )

    return typing


for _name in ("explode", "posexplode", "inline"):
    rule(_name)(_generator(_name))
    rule(f"{_name}_outer")(_generator(f"{_name}_outer"))


@rule("stack")
def _stack(settings: Settings, *args: Expr) -> Expr:
    require_count("stack", len(args), 2, math.inf)
    if args[0].type.name != "int":
        mismatch("UNEXPECTED_INPUT_TYPE", "`stack` counts its rows with an int")
    count = constant(args[0])
    if not count or count < 0:
        mismatch("VALUE_OUT_OF_RANGE", "`stack` makes at least one row")
    width = math.ceil((len(args) - 1) / count)
    cells = [*args[1:], *[x.NULL] * (sized(count) * width - len(args) + 1)]
    if any(len({cell.type.bare for cell in cells[i::width]} - {dt.VOID}) > 1 for i in range(width)):
        mismatch("STACK_COLUMN_DIFF_TYPES", "each column of `stack` must have one type")
    names = [f"col{i}" for i in range(width)]
    rows = (struct(settings, names, cells[i : i + width]) for i in range(0, len(cells), width))
    items = array(settings, *rows)
    return apply("inline", settings, cast(settings, items, items.type.bare))
