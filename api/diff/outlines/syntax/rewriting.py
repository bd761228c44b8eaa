"""Rewrites a file, so that its code calls the hooks wherever it may meet an unknown.

The line of each node becomes its number, so that a frame tells which node it is at.
"""

import ast
import itertools
import re
from typing import Any

from flowlaw.diff.discovery import scopes
from flowlaw.diff.outlines.syntax.excerpts import Excerpt
from flowlaw.diff.outlines.syntax.sources import Source

HOOKS = "_outline_"  # the built-in name of the run's `Hooks`
# These read the world, make a set, whose order varies, or see through a stand-in.
SCREENED = frozenset(
    """open input id hash set frozenset type callable isinstance issubclass hasattr getattr print
    exit quit breakpoint""".split()
)
# The first use of one of these shows that an unknown value is a DataFrame.
_OF_FRAMES = frozenset(
    """withColumn withColumns withColumnRenamed withColumnsRenamed selectExpr dropDuplicates
    unionByName crossJoin createOrReplaceTempView printSchema""".split()
)
_OF_TABLES = "select where filter join drop distinct union groupBy limit show fillna dropna"
# So do those, unless the job speaks of something else that has them.
_RIVALS = {
    r"rdd|sparkContext\.(?!set)|\bsc\.|dynamic_?frame": "filter join distinct union groupBy show",
    r"pandas": "where filter join drop fillna dropna",
    r"polars|dask|beam|alchemy|duckdb|snowpark|def (select|filter|where)\(": _OF_TABLES,
}
_MAKING = (ast.List, ast.Dict, ast.ListComp, ast.DictComp, ast.Call, ast.BinOp, ast.Subscript)
_TESTS = {ast.Is: "are_one", ast.IsNot: "are_one", ast.In: "has", ast.NotIn: "has"}
_OF_SESSIONS = frozenset("read sql table range createDataFrame".split())
_SESSION = re.compile(r"(?i)(\w+\.)*(_?spark\w*|\w*_spark|sql_?context)(\(\))?")
_LOOP = """
if {loop}.is_unknown: {assigned} = {loop}.variables()
{loop}.is_left = True
for _ in {loop}.items: ...
else: {loop}.is_left = False
if {loop}.is_unknown: {assigned} = {loop}.end()
"""
_FILLING = _LOOP.replace(".variables()", ".variables(); {filled} = {loop}.collector({filled})")
_FILLING = _FILLING.replace(" = {loop}.end()", "{filled} = {loop}.collected({filled})")
_ATTEMPT = """
try:
    with {attempt}: ...
except {hooks}.Failure:
    [{assigned}] = {attempt}.variables()
    raise
"""


def rewritten(tree: ast.Module, source: Source, code: str, is_a_notebook: bool) -> ast.Module:
    """`tree` is parsed from the same text as `source`. `code` is all that the job can reach."""
    shared = " ".join(names for words, names in _RIVALS.items() if re.search(words, code, re.I))
    taken = {*shared.split(), *re.findall(r"def (\w+)\(self", code)}
    for number, node in enumerate(ast.walk(tree)):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=number, end_lineno=number, col_offset=0, end_col_offset=0)
    _Rewriter(source, _OF_FRAMES | {*_OF_TABLES.split()} - taken).visit(tree)
    for node in tree.body if is_a_notebook else ():
        if isinstance(node, ast.Expr):
            node.value = ast.copy_location(_hook("last", node.value), node)
    return ast.fix_missing_locations(tree)


def _hook(name: str, *given: Any) -> ast.Call:
    parts = [x if isinstance(x, ast.AST) else ast.Constant(x) for x in given]
    return ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), parts, [])  # type: ignore[arg-type]


def _tuple(*parts: Any) -> ast.Tuple:
    return ast.Tuple([x if isinstance(x, ast.expr) else ast.Constant(x) for x in parts], ast.Load())


def _lambda(body: ast.expr, *parameters: str) -> ast.Lambda:
    given = [ast.arg(name) for name in parameters]
    return ast.Lambda(ast.arguments([], given, None, [], [], None, []), body)


def _getter(name: str) -> ast.Lambda:
    return _lambda(ast.Name(name, ast.Load()))


def _watched(block: list[Any], call: str) -> list[Any]:
    """Put a `call` before and after each statement of a block, and of the blocks within it."""
    found = []
    for node in block:
        holders = [node, *getattr(node, "handlers", ())] * (not hasattr(node, "name"))
        for holder, name in itertools.product(holders, ("body", "orelse", "finalbody")):
            if inner := getattr(holder, name, None):
                setattr(holder, name, _watched(inner, call))
        found += [*_parsed(call, node), node]
    return [*found, *_parsed(call, block[-1])]


def _parsed(text: str, place: ast.AST) -> list[Any]:
    tree = ast.parse(text)
    for part in ast.walk(tree):
        ast.copy_location(part, place)
    return tree.body


class _Rewriter(ast.NodeTransformer):
    def __init__(self, source: Source, of_frames: frozenset[str]) -> None:
        self._source, self._of_frames = source, of_frames
        self._of_others, self._readers, self._writers = (set[ast.AST]() for _ in range(3))

    def visit(self, node: Any) -> Any:
        written = self._source.nodes[getattr(node, "lineno", 0)]
        new = self._piece(node, written) if written in self._source.pieces else super().visit(node)
        if isinstance(node, _MAKING) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            new = _hook("made", ast.copy_location(new, node))
        for part in new if isinstance(new, list) else [new]:
            ast.copy_location(part, node)
        return new

    def _piece(self, node: Any, written: ast.AST) -> Any:
        is_value = isinstance(node, ast.expr)
        if not self._source.can_be_skipped(written):
            stop = _hook("give_up")
            return ast.IfExp(stop, node, node) if is_value else [ast.Expr(stop), node]
        excerpt = self._source.excerpt(written)
        result = _hook("piece", *map(_getter, excerpt.names))
        if is_value:
            return result
        targets = ast.Tuple([ast.Name(x, ast.Store()) for x in excerpt.assigned], ast.Store())
        found: list[ast.stmt] = [ast.Assign([targets], result)]
        own = () if hasattr(written, "name") else [written, *scopes.own_nodes(written)]
        if any(isinstance(x, ast.Return) for x in own):
            found.append(ast.If(_hook("has_returned"), [ast.Return(_hook("returned"))], []))
        return found

    def visit_For(self, node: ast.For) -> Any:
        written = self._source.nodes[node.lineno]
        self.generic_visit(node)
        if not self._source.is_a_plain_loop(written):
            return node
        excerpt, name = self._source.excerpt(written), f"_loop_{node.lineno}_"
        assigned = "".join(f"{x}, " for x in excerpt.assigned)
        filled = self._source.filled_by(written)
        text = (_FILLING if filled else _LOOP).format(loop=name, assigned=assigned, filled=filled)
        *before, loop, after = _parsed(text, node)
        made = _hook("loop", node.iter, *map(_getter, excerpt.names))
        node.iter, node.orelse = loop.iter, loop.orelse
        return [ast.Assign([ast.Name(name, ast.Store())], made), *before, node, after]

    def _comprehension(self, node: Any) -> Any:
        written = self._source.nodes[node.lineno]
        self.generic_visit(node)
        if not self._source.is_a_plain_loop(written):
            return node
        (loop,), getters = node.generators, map(_getter, self._source.excerpt(written).names)
        items, loop.iter = loop.iter, ast.Name("_items_", ast.Load())
        made = _tuple(node.key, node.value) if isinstance(node, ast.DictComp) else node.elt
        return _hook("each", items, _lambda(ast.ListComp(made, [loop]), "_items_"), *getters)

    visit_ListComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def visit_Name(self, node: ast.Name) -> Any:
        if isinstance(node.ctx, ast.Load) and node.id == "__file__":
            return _hook("file", self._source.name)
        is_screened = node.id in SCREENED and isinstance(node.ctx, ast.Load)
        return _hook("screened", node, node.id) if is_screened else node

    def visit_Call(self, node: ast.Call) -> Any:
        if len(node.args) + len(node.keywords) < 2 and getattr(node.func, "attr", "") == "join":
            self._of_others.add(node.func)  # as of a text, or of a thread
        self.generic_visit(node)
        if getattr(node.func, "id", "") == "super":
            return node
        for part in (x for x in node.args if isinstance(x, ast.Starred)):
            part.value = _hook("spread", part.value)
        for keyword in (x for x in node.keywords if x.arg is None):
            keyword.value = _hook("spread_keywords", keyword.value)
        node.func = _hook("calling", node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        is_named = node.attr in _OF_SESSIONS and _SESSION.fullmatch(ast.unparse(node.value))
        is_of_session = is_named or (node in self._readers and "select" in self._of_frames)
        self._readers.update([node.value] * (getattr(node.value, "attr", "") == "read"))
        self._writers.update([node.value] * (getattr(node.value, "attr", "") == "write"))
        self.generic_visit(node)
        if node.attr[0] == "_":
            node.value = _hook("opened", node.value)
        elif is_of_session:
            node.value = _hook("as_session", node.value)
        elif node in self._writers or (
            node.attr in self._of_frames and node not in self._of_others
        ):
            node.value = _hook("as_frame", node.value)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        def part(x: Any) -> ast.expr:
            if isinstance(x, ast.Constant):
                return _tuple(x, "", "")
            spec = self.visit_JoinedStr(x.format_spec) if x.format_spec else ""
            return _tuple(self.visit(x.value), "" if x.conversion < 0 else chr(x.conversion), spec)

        return _hook("formatted", *map(part, node.values))

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        sign, *others = map(type, node.ops)
        if others or sign not in _TESTS:
            return node
        test = _hook(_TESTS[sign], node.left, *node.comparators)
        return test if sign in (ast.Is, ast.In) else ast.UnaryOp(ast.Not(), test)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        is_a_lookup = not isinstance(node.slice, ast.Constant | ast.Slice | ast.Tuple)
        self.generic_visit(node)
        is_read = isinstance(node.ctx, ast.Load)
        return _hook("item", node.value, node.slice) if is_a_lookup and is_read else node

    def visit_Try(self, node: ast.Try) -> Any:
        written: Any = self._source.nodes[node.lineno]
        self.generic_visit(node)
        for handler in node.handlers:
            handler.type = _hook("catches", handler.type or ast.Name("BaseException", ast.Load()))
            text = f"{handler.name} = {HOOKS}.caught({handler.name})" if handler.name else ""
            handler.body[:0] = _parsed(text, handler)
        if node.handlers:
            node.handlers.insert(0, ast.ExceptHandler(_hook("catching"), None, [ast.Pass()]))
        body, name = Excerpt(ast.Module(written.body, [])), f"_attempt_{node.lineno}_"
        start = _hook("attempt", _tuple(*map(_getter, body.assigned)), *map(_getter, body.names))
        text = _ATTEMPT.format(attempt=name, hooks=HOOKS, assigned=", ".join(body.assigned))
        (inner,) = _parsed(text, node)
        inner.body[0].body, node.body = _watched(node.body, f"{name}.look()"), [inner]
        return [ast.Assign([ast.Name(name, ast.Store())], start), node]

    def visit_Raise(self, node: ast.Raise) -> Any:
        node.cause = None if isinstance(node.cause, ast.Name) else node.cause  # it may be unknown
        self.generic_visit(node)
        node.exc = node.exc and _hook("raised", node.exc)
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        self.generic_visit(node)
        error = ast.Call(ast.Name("AssertionError", ast.Load()), [node.msg] if node.msg else [], [])
        return ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Raise(error)], [])

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        match node.targets:
            case [ast.Tuple(parts)] if ast.Starred not in map(type, parts):
                node.value = _hook("unpacked", node.value, len(parts))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        return _hook("remainder", node.left, node.right) if isinstance(node.op, ast.Mod) else node

    def visit_Expr(self, node: ast.Expr) -> Any:
        """A step of a DataFrame would be of no use here, so this may be another thing's."""
        method: Any = getattr(node.value, "func", None)
        self._of_others.update([method] * (getattr(method, "attr", "show") != "show"))
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        self.generic_visit(node)
        node.decorator_list.append(_hook("defining", node.lineno))
        return node

    # An annotation is not computed, since it may name an unknown class.

    def visit_arg(self, node: ast.arg) -> Any:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns, texts = None, [*map(ast.unparse, node.decorator_list)]
        parameters = ast.unparse(node.args)  # Typer goes by their annotations
        hints = (x.annotation for x in scopes.parameters(node) if x.annotation)
        getters = [_getter(name) for x in hints for name in sorted(scopes.free_names(x))]
        self.generic_visit(node)
        if node.name in self._source.commands and texts:
            first = node.decorator_list[-1]
            node.decorator_list[-1] = ast.copy_location(
                _hook("command", first, parameters, *getters), first
            )
        if node.name == self._source.job:
            if keywords := node.args.kwarg:  # it is then given an unknown dict
                node.args.kwarg = None
                node.args.kwonlyargs.append(keywords)
                node.args.kw_defaults.append(None)
            each = zip(node.decorator_list, texts, strict=True)
            node.decorator_list = [
                ast.copy_location(_hook("around_the_job", *x), x[0]) for x in each
            ]
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.annotation = ast.copy_location(ast.Constant(ast.unparse(node.annotation)), node)
        node.target = self.visit(node.target)
        node.value = node.value and self.visit(node.value)
        return node
