"""A user's function as one expression in its record, so that it can be spelled for another shape.

This is syntax only, and may be wrong where names are shadowed. The prover has the last word.
"""

import ast
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flowlaw.generators.codegen.expressions import (
    as_lambda,
    changed,
    parsed,
    simplified,
    substituted,
)
from flowlaw.generators.rewriting.inlining import inlined, with_meaning
from flowlaw.generators.rewriting.rule import Step
from flowlaw.spec.access import fields
from flowlaw.spec.access.fields import Access, Path, Role
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends import adapters
from flowlaw.spec.ir import types

MOST_NODES = 2_000
RECORD = "__record__"
OPAQUE = types.NONE  # stands for a part of a record that is not looked into
PAIR = types.tuple_of(OPAQUE, OPAQUE)
MATCH = types.tuple_of(OPAQUE, PAIR)

# The methods that work record by record, and the function on whole records that each lowers to.
_LOWERED: dict[str, tuple[Role, Callable[..., object]]] = {
    "map": ("map", lambda f: f),
    "keyBy": ("map", adapters.KeyBy),
    "mapValues": ("map", adapters.OnValue),
    "keys": ("map", lambda: adapters.key_of),
    "values": ("map", lambda: adapters.value_of),
    "filter": ("filter", lambda f: f),
    "flatMap": ("flatMap", lambda f: f),
    "flatMapValues": ("flatMap", adapters.FlatOnValue),
}
MAPS = frozenset(method for method, (role, _) in _LOWERED.items() if role == "map")


def spell(path: Path, kind: types.Type, root: ast.expr | None = None) -> ast.expr:
    """Return the expression for a field of `root`, which is the record unless given."""
    node = root or parsed(RECORD)
    for name in path:
        is_attribute = isinstance(kind, types.Struct) and kind.cls not in (tuple, dict)
        if is_attribute and isinstance(name, str):
            node = ast.Attribute(node, name)
        else:
            node = ast.Subscript(node, ast.Constant(name))
        kind = fields.type_at(kind, (name,)) or OPAQUE
    return node


def path_of(node: ast.expr, kind: types.Type) -> Path | None:
    """Return the field of the record that `node` spells, if it spells one."""
    if isinstance(node, ast.Name):
        return () if node.id == RECORD else None
    if not isinstance(node, ast.Attribute | ast.Subscript):
        return None
    if (path := path_of(node.value, kind)) is None:
        return None
    if not isinstance(holder := fields.type_at(kind, path), types.Struct):
        return None
    try:
        name = node.attr if isinstance(node, ast.Attribute) else ast.literal_eval(node.slice)
        if isinstance(name, int) and issubclass(holder.cls, tuple):
            name = holder.names[name]
    except (ValueError, IndexError):
        return None
    is_method = isinstance(node, ast.Attribute) and holder.cls is dict
    return (*path, name) if name in holder.names and not is_method else None


@dataclass(frozen=True)
class Formula:
    body: ast.expr  # in which `RECORD` names the record
    name: str = "r"  # what the user called it

    def __post_init__(self) -> None:
        # Composing maps can double a formula each time.
        if next(itertools.islice(ast.walk(self.body), MOST_NODES, None), None):
            raise OverflowError("nobody would want to read this formula")

    def __str__(self) -> str:
        return as_lambda(self.body, [self.name], **{RECORD: "{0}"})

    def at(self, record: ast.expr) -> ast.expr:
        """Return the body for this record, with `(a, b)[0]` shortened to `a`."""
        return simplified(substituted(self.body, {RECORD: record}))

    def paths(self, kind: types.Type) -> list[Path]:
        """Return the parts of the record that are mentioned, in order."""
        found: list[Path] = []

        def note(path: Path) -> ast.expr:
            found.append(path)
            return parsed(RECORD)

        self.respelled(kind, note)
        return list(dict.fromkeys(found))

    def respelled(
        self, kind: types.Type, find: Callable[[Path], ast.expr | None]
    ) -> "Formula | None":
        """Return this with each part of the record taken from where `find` says, if it has all."""
        missing: list[Path] = []

        def change(node: ast.expr) -> ast.expr | None:
            if (path := path_of(node, kind)) is None:
                return None
            if (found := find(path)) is None:
                missing.append(path)
            return found or node

        body = changed(self.body, change)
        return None if missing else Formula(simplified(body), self.name)

    def conjuncts(self) -> list["Formula"]:
        match self.body:
            case ast.BoolOp(ast.And(), parts):
                return [x for part in parts for x in Formula(part, self.name).conjuncts()]
            case ast.IfExp(test, ast.Constant(False), rest):
                both = ast.BoolOp(ast.And(), [ast.UnaryOp(ast.Not(), test), rest])
                return Formula(both, self.name).conjuncts()
        return [self]


def conjunction(tests: Sequence[Formula]) -> Formula:
    bodies = [test.body for test in tests]
    return Formula(bodies[0] if len(bodies) == 1 else ast.BoolOp(ast.And(), bodies), tests[0].name)


def _part(whole: ast.expr, name: object, kind: types.Type) -> ast.expr | None:
    """Return what a display or a constructor's call gives for one field."""
    match whole:
        case ast.Tuple(items) if isinstance(name, int) and 0 <= name < len(items):
            return None if any(isinstance(x, ast.Starred) for x in items) else items[name]
        case ast.Dict(keys, values):
            for key, value in reversed(list(zip(keys, values, strict=True))):
                if not isinstance(key, ast.Constant):
                    break
                if key.value == name:
                    return value
        case ast.Call(callee, arguments, keywords) if isinstance(kind, types.Struct):
            called = ast.unparse(callee).rpartition(".")[2]
            named = {keyword.arg: keyword.value for keyword in keywords}
            if called == kind.cls.__name__ and not any(type(x) is ast.Starred for x in arguments):
                return (dict(zip(kind.names, arguments, strict=False)) | named).get(name)
            return named.get(str(name)) if called in ("_replace", "replace") else None
    return None


def select(whole: ast.expr, path: Path, kind: types.Type) -> ast.expr | None:
    """Return one field of what `whole` builds, without computing the rest."""
    if not path:
        return whole
    if (part := _part(whole, path[0], kind)) is not None:
        return select(part, path[1:], fields.type_at(kind, path[:1]) or OPAQUE)
    is_field = not any(isinstance(x, ast.Call | ast.Dict | ast.Tuple) for x in ast.walk(whole))
    return spell(path, kind, whole) if is_field else None


def shape_of(whole: ast.expr) -> types.Type:
    """Return as much of the type of `whole` as its tuple displays show."""
    return types.tuple_of(*map(shape_of, whole.elts)) if isinstance(whole, ast.Tuple) else OPAQUE


# The functions of steps


def _parameter(step: Step) -> str:
    code = getattr(step.values[0], "__code__", None) if step.values else None
    return str(code.co_varnames[0]) if code and code.co_argcount == 1 else "r"


def function_of(step: Step) -> Formula:
    """Return the first argument of `step`. One that is no single expression stays a call."""
    written = step.arguments[0]
    function = with_meaning(written, step.values[0]) if step.values else written
    return Formula(simplified(inlined(function, [parsed(RECORD)])), _parameter(step))


def mapping_of(step: Step) -> Formula:
    """Return what a step among `MAPS` makes of a whole record."""
    record, key, value = (spell(path, PAIR) for path in ((), (0,), (1,)))
    if step.method in ("keys", "values"):
        return Formula(key if step.method == "keys" else value)
    function = function_of(step)
    if step.method == "mapValues":
        return Formula(ast.Tuple([key, function.at(value)]), "kv")
    if step.method == "keyBy":
        return Formula(ast.Tuple([function.body, record]), function.name)
    return function


def through(maps: Sequence[Step], record: ast.expr) -> ast.expr:
    """Return what some steps among `MAPS` make of `record`, one after the other."""
    for step in maps:
        record = Formula(mapping_of(step).at(record)).body
    return record


@functools.lru_cache(maxsize=256)
def access_of(step: Step) -> Access | None:
    """Return the read and write sets of a step that works record by record, if they are known."""
    if step.method not in _LOWERED or step.source.type is None:
        return None
    role, lower = _LOWERED[step.method]
    try:
        return fields.access(lower(*step.values[:1]), step.source.type, role)
    except Unsupported:
        return None
