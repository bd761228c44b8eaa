"""Arguments that are given by name, as in `f(1, size => 2)`."""

from collections.abc import Sequence

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.functions import registry
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import reject

_PARAMETERS = {
    **{f"{form}explode{end}": "collection" for form in ("", "pos") for end in ("", "_outer")},
    **dict.fromkeys(("inline", "inline_outer"), "input"),
    "mask": "str upperChar lowerChar digitChar otherChar",
}


def _name(arg: s.Syntax) -> str | None:
    is_named = isinstance(arg, s.Apply) and arg.name == "=>"
    return str(arg.args[0].expr.value).lower() if is_named else None  # type: ignore[union-attr]


def in_order(
    function: str, parameters: Sequence[str], required: int, args: Sequence[s.Syntax]
) -> list[s.Syntax | None]:
    """Return the argument of each parameter, or None where its default is meant."""
    names, found = [name.lower() for name in parameters], dict[str, s.Syntax]()
    if not any(map(_name, args)):
        registry.require_count(function, len(args), required, len(names))
    for i, arg in enumerate(args):
        if (name := _name(arg)) is None and i and _name(args[i - 1]):
            reject("UNEXPECTED_POSITIONAL_ARGUMENT", f"In {function}, named arguments come last")
        if (key := name or "".join(names[i : i + 1])) not in names:
            reject("UNRECOGNIZED_PARAMETER_NAME", f"{function} has no parameter {name or i + 1}")
        if key in found:
            reject("DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT", f"{key} of {function} is given twice")
        found[key] = arg.args[1] if name and isinstance(arg, s.Apply) else arg
    if missing := [name for name in names[:required] if name not in found]:
        reject("REQUIRED_PARAMETER_NOT_FOUND", f"{function} needs the argument {missing[0]}")
    return list(map(found.get, names))


def by_position(function: str, args: tuple[s.Syntax, ...]) -> tuple[s.Syntax, ...]:
    """Put the arguments of one of Spark's own functions in order."""
    if function not in _PARAMETERS or not any(map(_name, args)):
        return args
    registry.load()
    given = in_order(function, _PARAMETERS[function].split(), 1, args)
    texts = (text and text.strip("'") for text in registry.DEFAULTS.get(function, [None]))
    defaults = (s.Value(x.literal(None if text == "NULL" else text, dt.STRING)) for text in texts)
    return tuple(arg or default for arg, default in zip(given, defaults, strict=True))
