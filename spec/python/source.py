"""Finds the syntax tree of a function, and confirms that it is the code that runs."""

import ast
import functools
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any

FunctionNode = ast.FunctionDef | ast.Lambda


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


def _fingerprint(code: types.CodeType) -> tuple[Any, ...]:
    constants = tuple(
        _fingerprint(c) if isinstance(c, types.CodeType) else _constant(c) for c in code.co_consts
    )
    names = code.co_names, code.co_varnames, code.co_freevars
    return code.co_code, constants, names, code.co_argcount, tuple(code.co_positions())


def _constant(value: Any) -> str:
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)


@functools.lru_cache(maxsize=64)
def _compiled(text: str, file: str, whole: bool) -> tuple[list[FunctionNode], list[types.CodeType]]:
    """Return the functions in a file, and its code when compiled whole or by statement."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            pieces = [tree] if whole else [ast.Module([s], []) for s in tree.body]
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            modules = [compile(piece, file, "exec", flags, dont_inherit=True) for piece in pieces]
    except (SyntaxError, ValueError):
        return [], []
    nodes = [node for node in ast.walk(tree) if isinstance(node, FunctionNode)]
    return nodes, [code for module in modules for code in nested_code(module)]


def _first_line(node: FunctionNode) -> int:
    return min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))


def _span(node: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def _spans(code: types.CodeType) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    positions: Any = code.co_positions()
    return [((a, c), (b, d)) for a, b, c, d in positions if None not in (a, b, c, d) and (c or d)]


def _holds(node: FunctionNode, code: types.CodeType) -> bool:
    """Return whether all of a lambda's instructions stem from the body of `node`."""
    if not isinstance(node, ast.Lambda):
        return node.name == code.co_name
    start, end = _span(node.body)
    return code.co_name == "<lambda>" and all(start <= a and b <= end for a, b in _spans(code))


def _compiles_to(node: FunctionNode, code: types.CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return False
    try:
        constants = compile(ast.Expression(node), "", "eval", dont_inherit=True).co_consts
    except SyntaxError:  # a default that is only valid inside a function
        return False
    *_, own = (c for c in constants if isinstance(c, types.CodeType))  # defaults come first
    return _fingerprint(own) == _fingerprint(code)


def is_inside_try(file: str, line: int) -> bool:
    tries = (
        x for x in ast.walk(ast.parse("".join(linecache.getlines(file)))) if type(x) is ast.Try
    )
    return any(x.lineno <= line <= (x.end_lineno or line) for x in tries)


def syntax_of(function: types.FunctionType) -> FunctionNode | None:
    """Return the definition of `function`, or None if its source is missing or has changed."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    try:
        return _definition(code, code.co_filename, text)
    except RecursionError:  # a chain of calls can be too long to parse with the stack that is left
        return None


@functools.lru_cache(maxsize=65_536)
def _definition(code: types.CodeType, file: str, text: str) -> FunctionNode | None:
    fingerprint = _fingerprint(code)
    # Notebooks compile one statement at a time, and calls on imported names then differ.
    for whole in (True, False):
        nodes, recompiled = _compiled(text, file, whole)
        nearby = (other for other in recompiled if other.co_firstlineno == code.co_firstlineno)
        if any(_fingerprint(other) == fingerprint for other in nearby):
            break
    else:
        return None
    found = [n for n in nodes if _first_line(n) == code.co_firstlineno and _holds(n, code)]
    if len(found) > 1 and all(column is None for _, _, column, _ in code.co_positions()):
        return None  # as under `-X no_debug_ranges`
    if len(found) > 1 and not _spans(code):
        # Python 3.12 gives no position to a lambda that returns a constant.
        alike = {ast.dump(node): node for node in found if _compiles_to(node, code)}
        return alike.popitem()[1] if len(alike) == 1 else None
    # Of lambdas inside one another, the innermost that holds every instruction is the one.
    found.sort(key=_span)
    nested = all(_span(found[-1])[1] <= _span(outer)[1] for outer in found)
    return found[-1] if found and nested else None
