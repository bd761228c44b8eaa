"""The type that a sample shows. What it does not show is `Unseen`, and no proof may rest on it."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir import types
from flowlaw.spec.ir.types import Many, Struct, Type, Unseen
from flowlaw.spec.limits import DEEPEST_TYPE

_DATA = re.compile(r"\w@\w|\d{3}")  # an address or a number is hardly the name of a field
_NAME = re.compile(r"[a-z_]\w*")


@dataclasses.dataclass(frozen=True)
class Inference:
    blanks: Collection[str] = ()  # the texts that may stand for a missing value of any type
    dicts_are_maps: bool = False  # the format has another way to write fixed fields

    def type_of(self, values: Sequence[Any], place: str = "record", depth: int = 0) -> Type:
        """Return the type of the `values` that were seen at `place`."""
        if depth > DEEPEST_TYPE:
            raise FlowlawError(
                f"a record is nested more than {DEEPEST_TYPE} deep, or contains itself"
            )
        by_class: dict[type, list[Any]] = {}
        for value in values:
            by_class.setdefault(type(value), []).append(value)
        options = [self._alike(alike, place, depth + 1) for alike in by_class.values()]
        if all(x is None or (type(x) is str and x.lower() in self.blanks) for x in values):
            options.append(_unseen(f"never has a value for {place}"))
        return types.one_of(options)

    def _alike(self, values: list[Any], place: str, depth: int) -> Type:
        cls = type(values[0])
        if cls is dict:
            return self._dicts(values, place, depth)
        if cls is tuple:
            lengths = dict.fromkeys(map(len, values))
            shapes = [
                self._struct([x for x in values if len(x) == n], range(n), place, depth)
                for n in lengths
            ]
            is_fixed = len(lengths) == 1 and 0 not in lengths
            other = _unseen(f"does not show every length of {place}")
            return shapes[0] if is_fixed else types.one_of([*shapes, other])
        if cls in types.COLLECTIONS:
            items = [item for value in values for item in value]
            return Many(cls, self.type_of(items, f"an item of {place}", depth))
        if dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
            return self._struct(values, types.field_names(cls), place, depth)
        return types.infer(values[:1])

    def _struct(self, values: list[Any], names: Collection[Any], place: str, depth: int) -> Struct:
        shape = Struct(type(values[0]), tuple(names), ())
        is_named = shape.cls not in (tuple, dict)
        places = (f"{place}.{name}" if is_named else f"{place}[{name!r}]" for name in names)
        columns = zip(places, zip(*map(shape.split, values), strict=True), strict=True)
        fields = tuple(self.type_of(column, inner, depth) for inner, column in columns)
        return dataclasses.replace(shape, fields=fields)

    def _dicts(self, values: list[Any], place: str, depth: int) -> Type:
        by_keys: dict[tuple[Any, ...], list[Any]] = {}
        for value in values:
            by_keys.setdefault(tuple(value), []).append(value)
        key_sets = set(map(frozenset, by_keys))
        keys = frozenset().union(*key_sets)
        if not keys:
            return Many(dict, _unseen(f"never has an entry in {place}"))
        if self.dicts_are_maps or _are_maps(values, key_sets, depth):
            found = [key for x in values for key in x], [y for x in values for y in x.values()]
            parts = (self.type_of(some, f"an entry of {place}", depth) for some in found)
            return Many(dict, types.tuple_of(*parts))
        shapes: list[Type] = [
            dataclasses.replace(self._struct(some, some[0], place, depth), sampled_keys=keys)
            for some in by_keys.values()
        ]
        if len(key_sets) < 2 ** len(keys - keys.intersection(*key_sets)):
            shapes.append(_unseen(f"does not show every combination of the keys of {place}"))
        return types.one_of(shapes)


def _are_maps(values: list[Any], shapes: Collection[frozenset[Any]], depth: int) -> bool:
    """Whether the keys of the dicts `values` are data, and not the names of fields."""
    keys = frozenset().union(*shapes)
    if not all(type(key) is str for key in keys):
        return True
    filled = list(filter(None, shapes))
    common = keys.intersection(*filled)
    classes = {type(x) for value in values for x in value.values()} - {type(None)}
    are_alike = len(classes) <= 1 or classes == {int, float}
    if not common:
        return are_alike or all(map(_DATA.search, keys))
    # The columns of a table may well be years, but those are the same in every record.
    telling = keys - common or (keys if depth > 1 else ())
    return are_alike and bool(telling) and all(map(_DATA.search, telling))


def _unseen(lack: str) -> Unseen:
    return Unseen(f"the sample {lack}. Add a record that does, or declare the type")


def with_maps(kind: Type, spelled: Collection[str], is_nested: bool = False) -> Type:
    """Return a sample's type, with maps in place of inner dicts whose keys look like data.

    A program that reads such a dict by its fields has `spelled` at least one of them.
    """

    def widened(option: Type) -> Type:
        match option:
            case Struct(fields=fields):
                inner = tuple(with_maps(field, spelled, True) for field in fields)
                return dataclasses.replace(option, fields=inner)
            case Many(cls, element):
                return Many(cls, with_maps(element, spelled, True))
        return option

    options = list(map(widened, kind.options if isinstance(kind, types.OneOf) else [kind]))
    shapes = [x for x in options if isinstance(x, Struct) and x.sampled_keys]
    keys = {key for shape in shapes for key in shape.names}
    entries = {field for shape in shapes for field in shape.fields}
    are_data = len(shapes) > 1 or not all(map(_NAME.fullmatch, keys))
    if is_nested and are_data and len(entries) == 1 and keys.isdisjoint(spelled):
        others = [option for option in types.seen(options) if option not in shapes]
        options = [Many(dict, types.tuple_of(types.Scalar(str), *entries)), *others]
    return types.one_of(options)
