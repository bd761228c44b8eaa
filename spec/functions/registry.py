"""The table of functions. Most are one `define`; one whose type takes thought also has a `rule`."""

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import mismatch, refuse, reject
from flowlaw.spec.relations.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
Rule = Callable[..., Expr]  # takes the settings and the arguments
_MODULES = """casts operators numbers number_formats texts patterns lambdas documents
    variants hashes aggregates estimates derived temporal.times temporal.intervals
    temporal.times_of_day collections.structs collections.arrays collections.maps
    collections.items collections.generators"""

# Rules that other rules, DataFrames or PostgreSQL use, but that Spark's SQL has no name for.
HELPERS = frozenset(
    """bitwise_not concat_bytes concat_text day_and_time days_between decode_text exact_second
    from_base64 from_hex hex_bytes hex_number json_field left_bytes left_text length_bytes
    length_text log_base lpad_bytes lpad_text membership nth_bytes nth_place nth_text
    overlay_bytes overlay_text plus_days product read_time reverse_array reverse_bytes
    reverse_text rpad_bytes rpad_text sort_nulls_last strpos substring_bytes substring_text
    time_on_a_day timestamp_add timestamp_diff timestamp_of trim_end trim_start isoweekday
    yearofweek sorted_maps as_varchar""".split()
)
# Spark has more forms of these than the table.
_OVERLOADED = (
    "mode rank dense_rank percent_rank raise_error hour minute second localtimestamp".split()
)


@dataclass(frozen=True)
class Code:
    """If the first parameter of `function` is named `call`, it gets the typed call."""

    function: Callable[..., Any]
    is_strict: bool  # it is null, and not called, if any argument is
    gives_null: bool  # for some arguments that are not

    def of(self, call: Expr) -> Callable[..., Any]:
        code = getattr(self.function, "__code__", None)
        takes_call = code is not None and code.co_varnames[:1] == ("call",)
        return functools.partial(self.function, call) if takes_call else self.function


RULES: dict[str, Rule] = {}
CODE: dict[str, Code] = {}
DEFAULTS: dict[str, list[str | None]] = {}  # which a column's generated name spells out


@functools.cache
def load() -> None:
    for module in _MODULES.split():
        importlib.import_module(f"{__package__}.{module}")
    importlib.import_module("flowlaw.spec.formats.functions")  # those that share the files' code


def rule(names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def code(name: str, *, strict: bool = True, gives_null: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        CODE[name] = Code(function, strict, gives_null)
        return function

    return register


def apply(name: str, settings: Settings, *args: Expr) -> Expr:
    """Return the typed call of a function that exists."""
    load()
    typing = RULES[name]
    declared = getattr(typing, "__code__", None)
    if declared is not None and not declared.co_flags & 4:
        most = declared.co_argcount - 1
        require_count(name, len(args), most - len(typing.__defaults__ or ()), most)
    return typing(settings, *args)


def require_count(name: str, count: int, least: int, most: float) -> None:
    if not least <= count <= most:
        if name in _OVERLOADED:
            refuse(f"{name} with {count} arguments")
        reject("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", f"`{name}` does not take {count} arguments")


def call(
    name: str,
    settings: Settings,
    args: Sequence[Expr],
    kind: DataType,
    nullable: bool | None = None,
    detail: Any = None,
) -> Call:
    if nullable is None:
        nullable = CODE[name].gives_null or any(arg.nullable for arg in args)
    return Call(kind, nullable, tuple(args), name, settings, detail)


def expected(name: str, settings: Settings, arg: Expr, wanted: str) -> Expr:
    """Return `arg` as the kind of value that a function takes, cast as Spark would unasked.

    If `wanted` starts with `!`, nothing but a null is cast.
    """
    kind, is_exact = arg.type, wanted[0] == "!"
    wanted = {"seconds": "decimal(18,6)"}.get(wanted, wanted.lstrip("!"))
    if wanted == "any" or kind.name == wanted or (wanted == "numeric" and kind.is_numeric):
        return arg
    if wanted == "integral" and kind.is_integral:
        return arg
    blanks = {"array": dt.array(dt.VOID), "map": dt.mapping(dt.VOID, dt.VOID), "integral": dt.INT}
    target = blanks.get(wanted) or (dt.DOUBLE if wanted == "numeric" else dt.parsed(wanted))
    is_text = kind is dt.STRING and wanted not in blanks and target is not dt.BOOLEAN
    is_implicit = (
        is_text
        or (kind is dt.STRING and target is dt.BOOLEAN and settings.is_ansi)
        or (target is dt.STRING and not kind.is_nested and kind is not dt.CALENDAR)
        or (target.is_numeric and kind.is_numeric and wanted != "integral")
        or (target.is_moment and kind.is_moment)
    )
    if kind is dt.VOID or (is_implicit and not is_exact):
        return RULES["cast"](settings, arg, target)
    if kind.is_interval and (name.startswith("percentile") or settings.is_postgres):
        refuse(f"{name} of the type {kind}")
    mismatch("UNEXPECTED_INPUT_TYPE", f'`{name}` takes a value of type {wanted}, not "{kind.sql}"')


def define(
    names: str, signature: str, function: Callable[..., Any], *, strict: bool = True
) -> None:
    """Add a function, as in `define("left", "string, int -> string", ...)`.

    A parameter may have a default after `=`, be optional with `?`, or repeat with `...`. Spark
    casts no argument to one that starts with `!`. A result that is a number has the type of that
    argument. It ends in `?` if it may be null of its own accord, in `~` if only Spark's schemas
    say so, and in `!` if it is never null.
    """
    name, (given, _, result) = names.split()[0], signature.partition("->")
    parameters = [part.strip() for part in given.split(",") if part.strip()]
    result, mark = result.strip().rstrip("?!~"), result.strip()[-1]
    repeats = given.strip().endswith("...")
    kinds = [part.partition("=")[0].rstrip("?.") for part in parameters]
    defaults = [part.partition("=")[2] if "=" in part else None for part in parameters]
    least = sum(part == kind for part, kind in zip(parameters, kinds, strict=True))

    def typing(settings: Settings, *args: Expr) -> Expr:
        require_count(name, len(args), least, float("inf") if repeats else len(kinds))
        missing = zip(defaults[len(args) :], kinds[len(args) :], strict=True)
        args += tuple(_default(text, kind) for text, kind in missing if text is not None)
        wanted = kinds + kinds[-1:] * (len(args) - len(kinds))
        args = tuple(map(functools.partial(expected, name, settings), args, wanted))
        kind = args[int(result)].type if result.isdigit() else _result(result)
        return call(name, settings, args, kind, {"!": False, "~": True}.get(mark))

    code(name, strict=strict, gives_null=mark == "?")(function)
    rule(names)(typing)
    DEFAULTS.update(dict.fromkeys(names.split(), defaults))


def _result(text: str) -> DataType:
    """`[t]` is an array without nulls."""
    return dt.array(_result(text[1:-1]), False) if text[0] == "[" else dt.parsed(text)


def _default(text: str, kind: str) -> Expr:
    if kind == "boolean":
        return x.literal(text == "true", dt.BOOLEAN)
    return x.literal(text.strip("'"), dt.STRING) if text[0] == "'" else x.literal(int(text), dt.INT)


def function(names: str, signature: str, *, strict: bool = True) -> Callable[[F], F]:
    """`define`, as a decorator."""

    def register(body: F) -> F:
        define(names, signature, body, strict=strict)
        return body

    return register
