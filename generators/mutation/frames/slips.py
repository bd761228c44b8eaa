"""One small fault in a job's Python: how it is built from the user's own nodes, and shown."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from flowlaw.generators.mutation.frames import sites
from flowlaw.generators.mutation.frames.sites import Site
from flowlaw.generators.mutation.frames.sources import imported, rebuilt

_OF_SPARK = "<spark>"  # starts a name that a slip brings in, which the user need not have imported
_LEFT_OUT, LONGEST_ARGUMENTS = "<left out>", 100


def spelled(template: str, *parts: Any) -> Any:
    """Return an expression. `_0` stands for the first part: a site, a node or a constant."""

    def filled(node: Any) -> Any:
        match node:
            case ast.Name(name) if name[0] == "_":
                part = parts[int(name[1:])]
                part = part.node if isinstance(part, Site) else part
                return part if isinstance(part, ast.AST) else ast.Constant(part)
            case ast.Attribute(ast.Name("F"), name) | ast.Name("Window" as name):
                return ast.Name(_OF_SPARK + name, ast.Load())
        vars(node).pop("lineno", None)
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, field, [*map(filled, value)])
            elif isinstance(value, ast.AST):
                setattr(node, field, filled(value))
        return node

    return filled(ast.parse(template, mode="eval").body)


def changed(node: Any, **fields: Any) -> Any:
    vars(made := copy.copy(node)).update(fields)
    return made


def renamed(call: Site, name: str) -> Any:
    """Return the call of another method or function, with the same arguments."""
    callee = spelled(f"F.{name}") if call.function else changed(call.node.func, attr=name)
    return changed(call.node, func=callee)


def with_argument(call: Site, position: int, name: str, new: ast.expr) -> Any:
    node = call.node
    if isinstance(node, ast.Subscript):
        return changed(node, slice=new)
    if position < len(node.args):
        return changed(node, args=[*node.args[:position], new, *node.args[position + 1 :]])
    keywords = {x.arg: x for x in node.keywords} | {name: ast.keyword(name, new)}
    return changed(node, keywords=list(keywords.values()))


class Dropped(NamedTuple):
    rest: list[ast.expr]
    node: ast.expr  # an expression for the key
    value: Any


def each_dropped(site: Site, nodes: Sequence[ast.expr]) -> Iterator[Dropped]:
    """Yield these keys without one. Of a list that is not spelled out, only an end can go."""
    for i, node in enumerate(nodes):
        inner = node.value if isinstance(node, ast.Starred) else node
        value, shorter = site.at(inner).value, []
        if isinstance(inner, ast.List | ast.Tuple):
            shorter = [
                (changed(inner, elts=x.rest), *x[1:]) for x in each_dropped(site, inner.elts)
            ]
        elif type(value) in (list, tuple):
            ends = [("_0[1:]", 0), ("_0[:-1]", -1)][: len(value)]
            shorter = [(spelled(x, inner), spelled(f"_0[{n}]", inner), value[n]) for x, n in ends]
        elif inner is node:
            yield Dropped([*nodes[:i], *nodes[i + 1 :]], node, value)
        for new, key, seen in shorter:
            new = new if inner is node else changed(node, value=new)
            yield Dropped([*nodes[:i], new, *nodes[i + 1 :]], key, seen)


@dataclass(frozen=True)
class Slip:
    operator: str
    site: Site
    new: ast.expr
    is_redundant: bool = False  # by the rule that belongs to its operator
    partner: "Slip | None" = None  # which is made at the same time

    @property
    def edits(self) -> dict[ast.expr, ast.expr]:
        return {self.site.node: self.new} | (self.partner.edits if self.partner else {})

    @property
    def texts(self) -> tuple[str, str]:
        """The code before and after, without the chain before a step, or long arguments."""
        site, step = self.site, self.site.receiver
        step = step.receiver if step.kind == "GroupedData" and step.method else step
        is_long = step.kind == "DataFrame" and isinstance(step.node, ast.Call)

        kept = set(ast.walk(self.new)).intersection(getattr(site.node, "args", ()))
        kept = kept if sum(len(ast.unparse(x)) for x in kept) > LONGEST_ARGUMENTS else set()

        def shown(node: Any) -> Any:
            if node in kept:
                return ast.Name(_LEFT_OUT)
            if is_long and node is step.node:
                return ast.Name("df")
            if isinstance(node, ast.Name) and node.id.startswith(_OF_SPARK):
                return ast.Name(_as_imported(node.id.removeprefix(_OF_SPARK), site))
            return node

        texts = (ast.unparse(rebuilt(node, shown)) for node in (site.node, self.new))
        before, after = (re.sub(f"{_LEFT_OUT}(, {_LEFT_OUT})*", "...", text) for text in texts)
        if self.partner is None:
            return before, after
        return f"{before}; {self.partner.texts[0]}", f"{after}; {self.partner.texts[1]}"


def _as_imported(name: str, site: Site) -> str:
    names = site.source.namespace
    if name == "Window" or sites.spark_function_name(names.get(name)):
        return name
    modules = (x for x in names.items() if isinstance(x[1], ModuleType))
    return next((f"{x}.{name}" for x, y in modules if y.__name__.endswith("sql.functions")), name)


def runnable(node: ast.expr) -> ast.expr:
    """Return a slip's expression with the names that it brings in looked up. Its parts stay."""
    if isinstance(node, ast.Name) and node.id.startswith(_OF_SPARK):
        name = ast.Constant(node.id.removeprefix(_OF_SPARK))
        return ast.Call(imported(sites.__name__, "spark_name"), [name], [])
    fields: dict[str, Any] = {}
    for field, value in ast.iter_fields(node):
        parts = value if isinstance(value, list) else [value]
        new = [runnable(x) if isinstance(x, ast.AST) else x for x in parts]  # type: ignore[arg-type]
        if any(a is not b for a, b in zip(parts, new, strict=True)):
            fields[field] = new if isinstance(value, list) else new[0]
    return changed(node, **fields) if fields else node
