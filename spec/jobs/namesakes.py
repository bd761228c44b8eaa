"""Two versions of a job each have their own record classes. Each must get records of its own."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from flowlaw.spec.errors import FlowlawError, is_user_class
from flowlaw.spec.ir import types

Conversion = Callable[[Any], Any]


def namesakes(classes: Iterable[type], known: Iterable[Any]) -> dict[type, type]:
    """Return, for each of `classes` that is not among the `known`, the one there with its name."""
    own = [item for item in known if isinstance(item, type) and is_user_class(item)]
    by_name = {cls.__qualname__: cls for cls in reversed(own)}
    strangers = [cls for cls in classes if is_user_class(cls) and cls not in own]
    return {cls: by_name[cls.__qualname__] for cls in strangers if cls.__qualname__ in by_name}


def conversion(kind: types.Type, own: Mapping[type, type]) -> Conversion | None:
    """Return a function that rebuilds a value of `kind` with the `own` classes, if it has any.

    It is plain Python, so the prover reads it as it reads the user's code.
    """
    match kind:
        case types.Constant(member, cls) if cls in own:
            if (twin := getattr(own[cls], member.name, None)) is None:
                raise FlowlawError(f"only one program's {cls.__name__} has a member {member.name}")
            return lambda _: twin
        case types.Struct():
            return _of_struct(kind, own)
        case types.Many(cls, element) if (each := conversion(element, own)) is not None:
            if cls is dict:
                return lambda items: dict([each(item) for item in items.items()])
            return lambda items: cls([each(item) for item in items])
        case types.OneOf(options):
            cases = [(_test_for(x), f) for x in options if (f := conversion(x, own)) is not None]
            return _by_cases(cases) if cases else None
    return None


def _of_struct(kind: types.Struct, own: Mapping[type, type]) -> Conversion | None:
    inner = [conversion(field, own) for field in kind.fields]
    if kind.cls not in own and not any(inner):
        return None
    cls, parts = own.get(kind.cls, kind.cls), list(zip(kind.names, inner, strict=True))
    if cls is tuple:
        return lambda record: tuple([f(record[i]) if f else record[i] for i, f in parts])
    if cls is dict:
        return lambda record: {name: f(record[name]) if f else record[name] for name, f in parts}
    if kind.cls in own and getattr(types.from_annotation(cls), "names", None) != kind.names:
        raise FlowlawError(
            f"the two programs' {cls.__name__} classes have different fields, so no record suits "
            "both. Compare two functions that each build their own from a tuple"
        )
    return lambda x: cls(*[f(getattr(x, name)) if f else getattr(x, name) for name, f in parts])


def _test_for(kind: types.Type) -> Callable[[Any], bool]:
    if isinstance(kind, types.Constant):
        member = kind.value
        return lambda value: value is member
    cls = getattr(kind, "cls", object)
    return lambda value: isinstance(value, cls)


def _by_cases(cases: list[tuple[Callable[[Any], bool], Conversion]]) -> Conversion:
    def converted(value: Any) -> Any:
        for applies, convert in cases:
            if applies(value):
                return convert(value)
        return value

    return converted
