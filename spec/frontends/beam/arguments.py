"""Plain arguments of a Beam program whose values the prover does not know.

The pipeline is built once, with a placeholder for each. It stands for all values only if the
program does no more with them than hand them to the functions that Beam calls on records.
"""

import ast
import copy
import functools
import inspect
import itertools
from collections.abc import Sequence
from dataclasses import replace
from types import CellType, FunctionType, MethodType
from typing import Any

import apache_beam as beam

from flowlaw.spec.errors import is_user_function
from flowlaw.spec.frontends.beam.graph import Graph, replaced
from flowlaw.spec.frontends.beam.program import BeamProgram, names_in
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.source import syntax_of
from flowlaw.spec.symbolic.values import Poison

_PASS_ARGUMENTS_ON = (
    *(beam.Map, beam.MapTuple, beam.FlatMap, beam.FlatMapTuple, beam.Filter, beam.ParDo),
    *(beam.CombinePerKey, beam.CombineGlobally, beam.CombineValues),
)
_SEE_ALL_VARIABLES = {"locals", "vars", "eval", "exec"}
# These read what a transform was given, or run it while the pipeline is built.
_LOOK_INSIDE = {"args", "kwargs", "fn", "dofn", "as_singleton_view"}
_RUN_ON_WORKERS = {
    *("setup", "start_bundle", "process", "finish_bundle", "teardown", "create_accumulator"),
    *("add_input", "add_inputs", "merge_accumulators", "compact", "extract_output"),
}


class Placeholder(Poison):
    """Stands for argument number `position`. As a poison, it ends the proof if it stays unbound."""

    position: int

    def __reduce__(self) -> Any:
        return placeholder, (type(self).__bases__[-1], self.position)


@functools.cache
def placeholder(cls: Any, position: int) -> Any:
    """Return one that is also a `cls` if that is a scalar, so that it passes Beam's type checks."""
    base: Any = cls if cls in (int, float, str) else object
    made = base.__new__(type("Placeholder", (Placeholder, base), {"position": position}))
    vars(made)["reason"] = "a plain argument is used in a way that is not modelled"
    return made


def bound(graph: Graph, arguments: Sequence[Any]) -> Graph:
    """Return `graph` with `arguments` in place of their placeholders."""

    def within(value: Any, enclosing: tuple[Any, ...] = ()) -> Any:
        kinds = Placeholder | MethodType | FunctionType
        return replaced(value, kinds, lambda x: bind(x, enclosing))

    def bind(value: Any, enclosing: tuple[Any, ...]) -> Any:
        if isinstance(value, Placeholder):
            return arguments[value.position]
        if any(value is outer for outer in enclosing):
            return value
        inside = functools.partial(within, enclosing=(*enclosing, value))
        if isinstance(value, MethodType):
            held = getattr(value.__self__, "__dict__", {})
            if not any(isinstance(x, Placeholder) for x in held.values()):
                return value
            owner = copy.copy(value.__self__)
            vars(owner).update(inside(held))
            return MethodType(value.__func__, owner)
        if "<locals>" not in value.__code__.co_qualname or not is_user_function(value):
            return value
        cells = tuple(CellType(inside(cell.cell_contents)) for cell in value.__closure__ or ())
        defaults = inside(value.__defaults__)
        clone = FunctionType(value.__code__, value.__globals__, None, defaults, cells)
        clone.__kwdefaults__ = inside(value.__kwdefaults__)
        return clone

    return replace(graph, nodes=tuple(replace(x, fields=within(x.fields)) for x in graph.nodes))


def only_hands_on(program: BeamProgram, positions: Sequence[int]) -> bool:
    """Return whether `program` builds one pipeline, whatever its arguments at `positions` are."""
    functions = [x for x in program.code if isinstance(x, FunctionType)]
    if any(names_in(function.__code__) & _LOOK_INSIDE for function in functions):
        return False
    return _body_hands_on(program.native, positions)


def _body_hands_on(program: Any, positions: Sequence[int]) -> bool:
    if not isinstance(program, FunctionType) or (tree := syntax_of(program)) is None:
        return False
    code = program.__code__
    if max(positions) >= code.co_argcount:
        return False
    unknown = {code.co_varnames[i] for i in positions} | _SEE_ALL_VARIABLES
    helpers = [x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef) and x is not tree]
    while holders := {x.name for x in helpers if _mentions(x, unknown)} - unknown:
        unknown |= holders
    outside = dict(captured(program))

    def meaning(node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return inspect.getattr_static(meaning(node.value), node.attr, None)
        return outside.get(node.id) if isinstance(node, ast.Name) else None

    def reads(node: ast.AST) -> bool:
        """Return whether running `node` may look at an unknown value."""
        match node:
            case ast.Call(callee) if any(meaning(callee) is x for x in _PASS_ARGUMENTS_ON):
                return not all(map(is_handed_on, _arguments(node)))
            case ast.FunctionDef(args=signature, decorator_list=[]):
                return not all(map(is_handed_on, _defaults(signature)))
            case ast.Name() | ast.Lambda() | ast.FunctionDef() | ast.ClassDef() | ast.Try():
                return _mentions(node, unknown)
            case ast.Global() | ast.Nonlocal():
                return True
        return any(map(reads, ast.iter_child_nodes(node)))

    def is_handed_on(node: ast.expr) -> bool:
        match node:
            case ast.Lambda(signature):
                return all(map(is_handed_on, _defaults(signature)))
            case ast.Call(callee) if _only_stores(meaning(callee)):
                return all(map(is_handed_on, _arguments(node)))
        return isinstance(node, ast.Name) or not reads(node)

    return not any(map(reads, tree.body if isinstance(tree.body, list) else [tree.body]))


def _mentions(tree: ast.AST, names: set[str]) -> bool:
    return any(isinstance(x, ast.Name) and x.id in names for x in ast.walk(tree))


def _arguments(call: ast.Call) -> list[ast.expr]:
    """Return them with `**x` as a `Starred`, since unpacking looks at `x`."""
    return [*call.args, *(x.value if x.arg else ast.Starred(x.value) for x in call.keywords)]


def _defaults(signature: ast.arguments) -> list[ast.expr]:
    return [x for x in (*signature.defaults, *signature.kw_defaults) if x is not None]


def _may_run_early(name: str, member: Any) -> bool:
    """Return whether Beam may run this member of a class as it builds the pipeline."""
    if not isinstance(member, FunctionType | staticmethod | classmethod):
        return hasattr(member, "__get__") and name not in ("__dict__", "__weakref__")
    is_hook = name.startswith("__") or hasattr(beam.DoFn, name) or hasattr(beam.CombineFn, name)
    return is_hook and name not in {"__init__", "__annotate_func__", *_RUN_ON_WORKERS}


def _only_stores(cls: Any) -> bool:
    """Return whether `cls` is a DoFn or CombineFn that keeps its arguments as they are given."""
    if not isinstance(cls, type) or not issubclass(cls, beam.DoFn | beam.CombineFn):
        return False
    own = (
        vars(base) for base in cls.__mro__[:-1] if not base.__module__.startswith("apache_beam.")
    )
    if type(cls) is not type or any(_may_run_early(*x) for members in own for x in members.items()):
        return False
    start = inspect.getattr_static(cls, "__init__")
    tree = syntax_of(start) if isinstance(start, FunctionType) else None
    if not isinstance(tree, ast.FunctionDef):
        return False
    owner, *parameters = inspect.signature(start, follow_wrapped=False).parameters
    given = {*parameters} | _SEE_ALL_VARIABLES

    def is_store(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name(name))], ast.Name() | ast.Constant()):
                return name == owner
        return False

    return all(map(is_store, itertools.dropwhile(lambda x: not _mentions(x, given), tree.body)))
