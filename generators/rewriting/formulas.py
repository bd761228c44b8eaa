"""A user's function as one expression in its record, so that it can be spelled for another shape.

This is syntax only, and may be wrong where names are shadowed. The prover has the last word.
"""

import ast
import copy
import functools
import types as python
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from flowlaw.generators.rewriting.rule import Step
from flowlaw.spec import fields, source, types
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.fields import Access, Path, Role
from flowlaw.spec.frontends import adapters

RECORD = "__record__"
OPAQUE = types.NONE  # stands for a part of a record that is not looked into
PAIR = types.tuple_of(OPAQUE, OPAQUE)
MATCH = types.tuple_of(OPAQUE, PAIR)

# The methods that are a map or flatMap: a record's result, and the function that they lower to.
_MAPS: dict[str, tuple[str, Callable[..., object]]] = {
    "map": ("result", lambda f: f),
    "keyBy": (f"(result, {RECORD})", adapters.KeyBy),
    "mapValues": (f"({RECORD}[0], result)", adapters.OnValue),
    "keys": (f"{RECORD}[0]", lambda: adapters.key_of),
    "values": (f"{RECORD}[1]", lambda: adapters.value_of),
}
_OTHERS: dict[str, tuple[Role, Callable[..., object]]] = {
    "filter": ("filter", lambda f: f),
    "flatMap": ("flatMap", lambda f: f),
    "flatMapValues": ("flatMap", adapters.FlatOnValue),
}
MAPS = frozenset(_MAPS)


def expression(text: str, **parts: ast.expr) -> ast.expr:
    return substitute(ast.parse(text, mode="eval").body, parts)


def substitute(node: ast.expr, values: Mapping[str, ast.expr]) -> ast.expr:
    def change(part: ast.expr) -> ast.expr | None:
        if isinstance(part, ast.Name):
            return values.get(part.id)
        if hidden := _binds(part) & values.keys():
            return substitute(part, {name: values[name] for name in values.keys() - hidden})
        return None

    return rewrite(node, change) if values else node


def rewrite(node: ast.expr, change: Callable[[ast.expr], ast.expr | None]) -> ast.expr:
    """Return a copy with the outermost parts replaced for which `change` has an answer."""

    class Rewriter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            new = change(node) if isinstance(node, ast.expr) else None
            return new or self.generic_visit(node)

    result = Rewriter().visit(copy.deepcopy(node))
    assert isinstance(result, ast.expr)
    return result


def _binds(node: ast.expr) -> set[str]:
    if isinstance(node, ast.Lambda):
        return {parameter.arg for parameter in node.args.args}
    return {name for loop in getattr(node, "generators", ()) for name in _names(loop.target)}


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def spell(path: Path, kind: types.Type, root: ast.expr | None = None) -> ast.expr:
    """Return the expression for a field of `root`, which is the record unless given."""
    node = root or ast.Name(RECORD)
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

    def __str__(self) -> str:
        name, taken = self.name, _names(self.body).union(*map(_binds, _expressions(self.body)))
        while name in taken:
            name += "_"
        return f"lambda {name}: {ast.unparse(self.at(ast.Name(name)))}"

    def at(self, record: ast.expr) -> ast.expr:
        """Return the body for this record, with `(a, b)[0]` shortened to `a`."""
        return _shortened(substitute(self.body, {RECORD: record}))

    def paths(self, kind: types.Type) -> list[Path]:
        """Return the parts of the record that are mentioned, in order."""
        found: list[Path] = []

        def note(path: Path) -> ast.expr:
            found.append(path)
            return ast.Name(RECORD)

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

        body = rewrite(self.body, change)
        return None if missing else Formula(_shortened(body), self.name)

    def conjuncts(self) -> list["Formula"]:
        match self.body:
            case ast.BoolOp(ast.And(), parts):
                return [x for part in parts for x in Formula(part, self.name).conjuncts()]
        return [self]


def conjunction(tests: Sequence[Formula]) -> Formula:
    bodies = [test.body for test in tests]
    return Formula(bodies[0] if len(bodies) == 1 else ast.BoolOp(ast.And(), bodies), tests[0].name)


def _expressions(node: ast.expr) -> list[ast.expr]:
    return [part for part in ast.walk(node) if isinstance(part, ast.expr)]


def _shortened(node: ast.expr) -> ast.expr:
    class Shortener(ast.NodeTransformer):
        def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
            self.generic_visit(node)
            if isinstance(node.slice, ast.Constant) and not isinstance(node.value, ast.Call):
                return _part(node.value, node.slice.value, OPAQUE) or node
            return node

    result: ast.expr = Shortener().visit(copy.deepcopy(node))
    return result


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


def function_of(step: Step) -> Formula:
    """Return the first argument of `step`. One that is no single expression stays a call."""
    written, value = step.arguments[0], step.values[0] if step.values else None
    node: ast.AST | None = written
    if isinstance(written, ast.Name) and isinstance(value, python.FunctionType):
        # The names that it reads must mean the same where it is going.
        is_near = step.where is not None and value.__code__.co_filename == step.where.file
        is_shared = not value.__closure__ or value.__name__ in ("<lambda>", written.id)
        node = source.syntax_of(value) if is_near and is_shared else None
    if isinstance(node, ast.Lambda | ast.FunctionDef) and len(node.args.args) == 1:
        name = node.args.args[0].arg
        block = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
        if (body := _returned(block, {name: ast.Name(RECORD)})) is not None:
            return Formula(_shortened(body), name)
    return Formula(expression(f"f({RECORD})", f=written))


def _returned(block: Sequence[ast.stmt], known: dict[str, ast.expr]) -> ast.expr | None:
    """Return the result of a block of assignments, `if` and `return`."""
    match block:
        case [ast.Return(ast.expr() as value), *_]:
            return substitute(value, known)
        case [ast.Expr(ast.Constant()), *rest]:
            return _returned(rest, known)
        case [ast.Assign([target], value), *rest]:
            bound = unpacked(target, substitute(value, known))
            return None if bound is None else _returned(rest, known | bound)
        case [ast.If(test, then, otherwise), *rest]:
            yes, no = _returned([*then, *rest], known), _returned([*otherwise, *rest], known)
            if yes is None or no is None:
                return None
            test = substitute(test, known)
            if isinstance(yes, ast.Constant) and yes.value is False:
                return ast.BoolOp(ast.And(), [ast.UnaryOp(ast.Not(), test), no])
            return ast.IfExp(test, yes, no)
    return None


def unpacked(target: ast.expr, value: ast.expr) -> dict[str, ast.expr] | None:
    """Return what `target = value` binds."""
    if isinstance(target, ast.Name):
        return {target.id: value}
    if not isinstance(target, ast.Tuple):
        return None
    bound: dict[str, ast.expr] = {}
    for position, part in enumerate(target.elts):
        if (inner := unpacked(part, spell((position,), OPAQUE, value))) is None:
            return None
        bound |= inner
    return bound


def mapping_of(step: Step) -> Formula:
    """Return what a step among `MAPS` makes of a whole record."""
    template = _MAPS[step.method][0]
    if not step.arguments:
        return Formula(expression(template))
    function = function_of(step)
    if step.method == "mapValues":
        return Formula(expression(template, result=function.at(spell((1,), PAIR))), "kv")
    return Formula(expression(template, result=function.body), function.name)


@functools.lru_cache(maxsize=256)
def access_of(step: Step) -> Access | None:
    """Return the read and write sets of a step that works record by record, if they are known."""
    known = {name: ("map", lower) for name, (_, lower) in _MAPS.items()} | _OTHERS
    if step.method not in known or step.source.type is None:
        return None
    role, lower = known[step.method]
    try:
        return fields.access(lower(*step.values[:1]), step.source.type, role)
    except Unsupported:
        return None
