"""The types of records, read from Python annotations or inferred from samples."""

import dataclasses
import datetime
import decimal
import enum
import functools
import types
import typing
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from flowlaw.spec.errors import FlowlawError, error_location
from flowlaw.spec.limits import DEEPEST_TYPE

SCALARS = (bool, int, float, str, bytes, datetime.datetime, datetime.date, decimal.Decimal)
COLLECTIONS = (list, tuple, set, frozenset)
MOST_FLAGS = 32  # combinations that are listed one by one


class Rejected(FlowlawError):
    """The user's class checks its fields, and refuses these."""


@dataclass(frozen=True, slots=True)
class Scalar:
    cls: type


@dataclass(frozen=True, slots=True)
class Constant:
    """`None`, or one member of a `Literal` or `Enum`."""

    value: Any
    cls: type  # keeps 1 and True apart


@dataclass(frozen=True, slots=True)
class OneOf:
    options: tuple["Type", ...]


@dataclass(frozen=True, slots=True)
class Struct:
    """A tuple, named tuple, dataclass or dict with fixed keys."""

    cls: type
    names: tuple[Any, ...]
    fields: tuple["Type", ...]
    # Of a dict in a sample: all the keys that it was ever seen with. It may have others too.
    sampled_keys: frozenset[Any] | None = dataclasses.field(default=None, compare=False)
    any_order: bool = dataclasses.field(default=False, compare=False)  # of a TypedDict's keys

    def build(self, values: Iterable[Any]) -> Any:
        if self.cls is tuple:
            return tuple(values)
        named = dict(zip(self.names, values, strict=True))
        try:
            return named if self.cls is dict else self.cls(**named)
        except Exception as error:
            message = f"{self.cls.__name__} refuses the fields {named!r}: {error!r}"
            raise Rejected(message, error_location(error)) from error

    @property
    def checks_itself(self) -> bool:
        """Whether fields that are each of the right type may yet not make a record."""
        return hasattr(self.cls, "__post_init__")

    def split(self, record: Any) -> list[Any]:
        if self.cls is dict:
            return [record[name] for name in self.names]
        if issubclass(self.cls, tuple):
            return list(record)
        return [getattr(record, name) for name in self.names]


@dataclass(frozen=True, slots=True)
class Many:
    """A list, set or tuple of any length. A dict is a `Many` of (key, value) pairs."""

    cls: type
    element: "Type"

    def split(self, value: Any) -> list[Any]:
        return list(value.items() if self.cls is dict else value)


@dataclass(frozen=True, slots=True)
class Unseen:
    """Values that a sample does not show. None is generated, and nothing is proved of them."""

    reason: str


Type: TypeAlias = Scalar | Constant | OneOf | Struct | Many | Unseen

NONE = Constant(None, type(None))


def tuple_of(*fields: Type) -> Struct:
    return Struct(tuple, tuple(range(len(fields))), fields)


def one_of(options: Iterable[Type]) -> Type:
    flat = [part for o in options for part in (o.options if isinstance(o, OneOf) else [o])]
    unique = tuple(dict.fromkeys(flat))
    return unique[0] if len(unique) == 1 else OneOf(unique)


def seen(options: Iterable[Type]) -> list[Type]:
    """Return those of `options` that there are values of."""
    return [option for option in options if not isinstance(option, Unseen)]


def from_annotation(hint: Any, inside: tuple[Any, ...] = ()) -> Type:
    if len(inside) > DEEPEST_TYPE:
        raise FlowlawError(f"the type is nested more than {DEEPEST_TYPE} deep, or contains itself")
    inside = (*inside, hint)
    origin: Any = typing.get_origin(hint)
    args = typing.get_args(hint)
    if hint is None or hint is type(None):
        return NONE
    if origin is typing.Annotated:
        return from_annotation(args[0], inside)
    if origin is Literal:
        return one_of(Constant(value, type(value)) for value in args)
    if origin in (typing.Union, types.UnionType):
        return one_of(from_annotation(option, inside) for option in args)
    if origin is tuple and args[-1:] != (...,):
        return tuple_of(*(from_annotation(field, inside) for field in args))
    if origin in COLLECTIONS and args:
        return Many(origin, from_annotation(args[0], inside))
    if origin is dict and args:
        return Many(dict, tuple_of(*(from_annotation(part, inside) for part in args)))
    if hasattr(origin, "_fields"):  # a generic named tuple
        given = dict(zip(origin.__parameters__, args, strict=True))
        hints = (given.get(x, x) for x in typing.get_type_hints(origin).values())
        return Struct(origin, origin._fields, tuple(from_annotation(x, inside) for x in hints))
    if hasattr(hint, "__supertype__"):
        return from_annotation(hint.__supertype__, inside)
    if type(hint).__name__ == "TypeAliasType":
        return from_annotation(hint.__value__, inside)
    if isinstance(hint, type):
        return _from_class(hint, inside)
    raise _unknown(hint)


def _from_class(cls: Any, inside: tuple[Any, ...]) -> Type:
    if cls in SCALARS:
        return Scalar(cls)
    if cls in inside[:-1]:
        raise FlowlawError(f"{cls.__name__} contains itself; give a Hypothesis strategy for it")
    if issubclass(cls, enum.Flag):
        return _combinations(cls)
    if issubclass(cls, enum.Enum):
        return one_of(Constant(member, cls) for member in cls)
    if not (typing.is_typeddict(cls) or dataclasses.is_dataclass(cls) or hasattr(cls, "_fields")):
        raise _unknown(cls)
    try:
        hints = typing.get_type_hints(cls)
    except NameError as error:
        raise FlowlawError(f"cannot read the fields of {cls.__name__}: {error}") from None
    names = list(hints) if typing.is_typeddict(cls) else field_names(cls)
    if untyped := [name for name in names if name not in hints]:
        raise FlowlawError(f"field {untyped[0]!r} of {cls.__name__} has no type annotation")
    fields = {name: from_annotation(hints[name], inside) for name in names}
    if not typing.is_typeddict(cls):
        return Struct(cls, tuple(fields), tuple(fields.values()))
    shapes: list[tuple[str, ...]] = [()]
    for name in names:
        without = shapes if name in cls.__optional_keys__ else []
        shapes = [(*shape, name) for shape in shapes] + without
    return one_of(
        Struct(dict, shape, tuple(fields[name] for name in shape), any_order=True)
        for shape in shapes
    )


def _combinations(flags: Any) -> Type:
    """Any union of flags is a value, and so is none of them."""
    named = [member.value for member in flags.__members__.values()]
    values = dict.fromkeys([*named, 0])
    for bits in named:
        if len(values) <= MOST_FLAGS:
            values |= dict.fromkeys([value | bits for value in values])
    options: list[Type] = [Constant(flags(value), flags) for value in values]
    if any(value | bits not in values for value in values for bits in named):
        options.append(Unseen(f"{flags.__name__} has too many combinations"))
    return one_of(options)


def field_names(cls: Any) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.init]
    return list(cls._fields)


def _unknown(hint: Any) -> FlowlawError:
    return FlowlawError(
        f"{hint!r} is no element type. Use int, float, bool, str, X | None, tuple[X, Y], list[X], "
        "Literal, Enum, NamedTuple, a dataclass or TypedDict, or wrap records in sample(...)"
    )


def infer(values: Sequence[Any], depth: int = 0) -> Type:
    """Return the narrowest type that all `values` have. For a sample, see `inference`."""
    if depth > DEEPEST_TYPE:
        raise FlowlawError(f"a record is nested more than {DEEPEST_TYPE} deep, or contains itself")
    by_form: dict[Any, list[Any]] = {}
    for value in values:
        by_form.setdefault(_form(value), []).append(value)
    return one_of(_infer_alike(alike, depth + 1) for alike in by_form.values())


def _form(value: Any) -> Any:
    if type(value) is dict and all(type(key) is str for key in value):
        return dict, tuple(value)
    return type(value), len(value) if type(value) is tuple else None


def _infer_alike(values: list[Any], depth: int) -> Type:
    first, cls = values[0], type(values[0])
    if first is None or isinstance(first, enum.Enum) or cls in SCALARS:
        return from_annotation(cls)
    if cls is tuple:
        names: Iterable[Any] = range(len(first))
    elif dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
        names = field_names(cls)
    elif cls is dict and _form(first)[1] is not None:
        names = first
    elif cls in (*COLLECTIONS, dict):
        items = [item for value in values for item in Many(cls, NONE).split(value)]
        return Many(cls, infer(items, depth) if items else Scalar(int))
    else:
        raise FlowlawError(f"cannot infer a type for {first!r}; give a Hypothesis strategy")
    shape = Struct(cls, tuple(names), ())
    columns = zip(*map(shape.split, values), strict=True)
    return Struct(cls, shape.names, tuple(infer(column, depth) for column in columns))


def conforms(value: Any, kind: Type) -> bool:
    match kind:
        case Scalar(cls):
            return type(value) is cls
        case Constant(constant, cls):
            return type(value) is cls and bool(value == constant)
        case OneOf(options):
            return any(conforms(value, option) for option in options)
        case Many(cls, element):
            return type(value) is cls and all(conforms(v, element) for v in kind.split(value))
        case Struct(cls, names, fields):
            if type(value) is not cls or (type(value) is dict and set(value) != set(names)):
                return False
            parts = kind.split(value)
            return len(parts) == len(fields) and all(map(conforms, parts, fields))
    return False


def classes_in(kind: Type) -> list[type]:
    match kind:
        case OneOf(parts):
            return [cls for part in parts for cls in classes_in(part)]
        case Struct(cls, _, parts):
            return [cls, *(inner for part in parts for inner in classes_in(part))]
        case Many(cls, element):
            return [cls, *classes_in(element)]
        case Unseen():
            return []
    return [kind.cls]


def describe(kind: Type, in_full: bool = False) -> str:
    """Return `kind` as text. `in_full` gives the fields of a class as well as its name."""
    inner = functools.partial(describe, in_full=in_full)
    match kind:
        case Scalar(cls):
            return cls.__name__
        case Constant(value):
            return str(value) if isinstance(value, enum.Enum) else repr(value)
        case Unseen():
            return "unknown"
        case OneOf(options):
            return " | ".join(map(inner, options))
        case Many(cls, Struct(fields=pair)) if cls is dict:
            return f"dict[{', '.join(map(inner, pair))}]"
        case Many(cls, element):
            return f"{cls.__name__}[{inner(element)}{', ...' if cls is tuple else ''}]"
        case Struct(cls, names, fields):
            if cls is tuple:
                return f"tuple[{', '.join(map(inner, fields))}]"
            pairs = ", ".join(f"{n}: {inner(f)}" for n, f in zip(names, fields, strict=True))
            return f"{{{pairs}}}" if cls is dict else cls.__name__ + f"({pairs})" * in_full
