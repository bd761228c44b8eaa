"""Shows a Beam pipeline to the rules as RDD steps, and spells what they propose as Beam again."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flowlaw.generators.codegen.beam import Beam
from flowlaw.generators.codegen.chains import Chain
from flowlaw.generators.codegen.expressions import parsed
from flowlaw.generators.codegen.values import Names, Unprintable
from flowlaw.generators.rewriting.inlining import with_meaning
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.generators.rewriting.sources import Source
from flowlaw.generators.rewriting.text import end_of
from flowlaw.spec.errors import Location
from flowlaw.spec.python.calls import Call
from flowlaw.spec.python.variables import mentioned_names

# Each transform with its number of arguments, and the call that it is on an RDD.
_CALLS = {
    ("Map", 1): "map(f)", ("FlatMap", 1): "flatMap(f)", ("Filter", 1): "filter(f)",
    ("MapTuple", 1): "map(lambda kv: f(*kv))", ("FlatMapTuple", 1): "flatMap(lambda kv: f(*kv))",
    ("GroupByKey", 0): "groupByKey()", ("GroupBy", 1): "groupBy(f)", ("Keys", 0): "keys()",
    ("Values", 0): "values()", ("WithKeys", 1): "keyBy(f)", ("Distinct", 0): "distinct()",
    ("CombineValues", 1): "mapValues(f)", ("Reshuffle", 0): "repartition()",
    ("CombinePerKey", 1): "reduceByKey(lambda a, b: f([a, b]))",
}  # fmt: skip
_WORDS = {form.partition("(")[0]: name for (name, _), form in reversed(_CALLS.items())}
del _WORDS["filter"]  # which is also a verb


def _transform(node: ast.expr) -> ast.Call | None:
    """Return the transform that `node` applies, without its label."""
    match node:
        case ast.BinOp(_, ast.BitOr(), ast.BinOp(_, ast.RShift(), ast.Call() as call)):
            return call
        case ast.BinOp(_, ast.BitOr(), ast.Call() as call):
            return call
    return None


class Pipeline:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._globals: dict[str, Any] = getattr(source.function, "__globals__", {})
        self._steps: dict[ast.expr, Step] = {}
        self._written: dict[str, ast.expr] = {}  # by the text of what the rules see
        self._transforms: dict[str, str] = {}  # the user's own, by the call that the rules see
        for function in source.editable():
            self._read(function)
        self.steps = [step for step in self._steps.values() if step.method]

    def _read(self, function: ast.AST) -> None:
        nodes = list(ast.walk(function))
        uses = Counter((x.id, type(x.ctx)) for x in nodes if isinstance(x, ast.Name))
        assignments = {x.value: x for x in nodes if isinstance(x, ast.Assign)}
        variables: dict[str, Step] = {}
        for node in sorted((x for x in nodes if isinstance(x, ast.BinOp)), key=end_of):
            if (transform := _transform(node)) is None:
                continue
            source = self._steps.get(node.left) or variables.get(ast.unparse(node.left))
            step = self._steps[node] = self._step(node, transform, source or Step(node.left))
            match assignments.get(node):
                case ast.Assign([ast.Name(name)]) as assignment if uses[name, ast.Store] == 1:
                    step.assignment, step.readers = assignment, uses[name, ast.Load]
                    variables[name] = step

    def _step(self, node: ast.BinOp, transform: ast.Call, source: Step) -> Step:
        call = Call.of(transform)
        if (form := _CALLS.get((call.method, len(call.arguments)))) is None or call.keywords:
            return Step(node)
        parts = {"f": self._known(transform.args[0])} if transform.args else {}
        seen = ast.copy_location(
            parsed(f"source.{form}", source=parsed(str(source)), **parts), node
        )
        assert isinstance(seen, ast.Call)
        where = Location(self.source.code_file, node.right.lineno)
        step = Step(seen, Call.of(seen).method, where, (source,))
        self._written[ast.unparse(seen)] = node
        self._transforms[step.call] = ast.unparse(node.right)
        return step

    def _known(self, function: ast.expr) -> ast.expr:
        """Let the rules look into a function that the module defines."""
        value = self._globals.get(getattr(function, "id", ""))
        return function if value is None else with_meaning(function, value)

    def _chain(self, node: ast.expr, idiom: Beam) -> Chain:
        if (written := self._written.get(ast.unparse(node))) or _transform(node):
            return Chain(ast.unparse(written or node), link=Beam.link)
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            return Chain(ast.unparse(node), link=Beam.link)
        chain, link = self._chain(node.func.value, idiom), Call.of(node).link
        own = self._transforms.get(link)
        return chain.then(own) if own else idiom.then(chain, link)

    def _spelled(self, after: str) -> tuple[str, Names]:
        tree, names = self.source.tree, Names()
        imports = (x for node in tree.body if isinstance(node, ast.Import) for x in node.names)
        names.adopt(mentioned_names(tree), {x.name: x.asname or x.name for x in imports})
        idiom = Beam(names, is_brief=True)
        idiom.uses.update(Call.of(x).method for x in map(_transform, self._steps) if x)
        return str(self._chain(parsed(after), idiom)), names

    def as_beam(self, proposal: Proposal) -> Iterator[Proposal]:
        try:
            after, names = self._spelled(proposal.after)
        except Unprintable:
            return
        step = replace(proposal.step, node=self._written[ast.unparse(proposal.step.node)])
        words = " ".join(_WORDS.get(word, word) for word in proposal.words.split())
        added = {"imports": tuple(sorted(names.imports)), "definitions": tuple(names.definitions)}
        yield replace(proposal, words=words, step=step, after=after, **added)  # type: ignore[arg-type]
