"""PostgreSQL casts less than Spark does. Only a quoted literal takes the type that is wanted."""

from collections.abc import Sequence

from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import mismatch, refuse

_OF_ONE_TYPE = "= != < <= > >= <=> in between coalesce nullif greatest least".split()
_WITHOUT_TEXT = (
    "+ - * / % & | mod negative abs round ceil ceiling floor sum avg and or not "
    "bool_and bool_or every"
).split()
# Each parameter is a text or an int.
_SIGNATURES = {
    name: letters
    for letters, names in {
        "ttt": "upper lower length char_length character_length trim btrim ltrim rtrim trim_start "
        "trim_end reverse replace translate strpos position like ilike rlike md5",
        "tii": "substr substring",
        "tit": "lpad rpad repeat",
    }.items()
    for name in names.split()
}


def require_call(name: str, args: Sequence[Expr], literals: Sequence[Expr]) -> None:
    def is_typed(expr: Expr) -> bool:
        return expr.type is not dt.VOID and not (expr in literals and expr.type is dt.STRING)

    if name == "case":
        name, args = "coalesce", [*args[1::2], *args[len(args) // 2 * 2 :]]
    are_texts = {arg.type is dt.STRING for arg in args if is_typed(arg)}
    pairs = list(zip(_SIGNATURES.get(name, ""), args, strict=False))
    if any(letter == "i" and arg.type is dt.STRING for letter, arg in pairs):
        refuse(f"{name} with a text in the place of a number")  # `substring` takes it for a pattern
    wanted = {"t": (dt.STRING, dt.BINARY), "i": (dt.SMALLINT, dt.INT)}
    if (
        (name in _OF_ONE_TYPE and len(are_texts) > 1)
        or (name in _WITHOUT_TEXT and True in are_texts)
        or (name == "||" and all(is_typed(arg) and arg.type not in wanted["t"] for arg in args))
        or any(is_typed(arg) and arg.type not in wanted[letter] for letter, arg in pairs)
    ):
        kinds = " and ".join(arg.type.sql for arg in args)
        mismatch("UNEXPECTED_INPUT_TYPE", f"in PostgreSQL, `{name}` does not take {kinds}")
    if name.startswith("concat") and any(arg.type is dt.BOOLEAN for arg in args):
        refuse(f"a boolean in {name} of PostgreSQL")


def require_cast(source: DataType, target: DataType) -> None:
    kinds = {source, target} - {dt.STRING, dt.VOID}
    is_odd = any(kind.is_moment for kind in kinds) and any(kind.is_numeric for kind in kinds)
    if len(kinds) == 2 and (is_odd or (dt.BOOLEAN in kinds and dt.INT not in kinds)):
        message = f"PostgreSQL cannot cast {source.sql} to {target.sql}"
        mismatch("CAST_WITHOUT_SUGGESTION", message)
