"""What the rules for DataFrames share: the file's imports, and ways to read a step."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flowlaw.generators.codegen.expressions import fresh, parsed
from flowlaw.generators.relational.dataframes import Printer, reference
from flowlaw.generators.rewriting.frames.captures import is_literal
from flowlaw.generators.rewriting.rule import Proposal, Step
from flowlaw.generators.rewriting.watching import Watch
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame, frame_of
from flowlaw.spec.python.variables import mentioned_names

FILTERS = ("filter", "where")
_HOMES = {
    "F": ("pyspark.sql.functions",),
    "Window": ("pyspark.sql.Window", "pyspark.sql.window.Window"),
}


def _imported(statement: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each name that a statement binds, with what it imports."""
    for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
        module = getattr(statement, "module", None)
        yield alias.asname or alias.name, f"{module}.{alias.name}" if module else alias.name


class Context:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self._missing: dict[str, str] = {}  # the import of each name that the module lacks
        self.F, self.Window = map(self._name_of, _HOMES)
        self.printer = Printer(self.F)

    def _name_of(self, wish: str) -> str:
        tree, homes = self.watch.source.tree, _HOMES[wish]
        for statement in tree.body:
            for name, home in _imported(statement):
                if home in homes:
                    return name
        inner = {name: home for node in ast.walk(tree) for name, home in _imported(node)}
        name = wish if inner.get(wish) in homes else fresh(wish + "_" * (wish in inner), tree)
        module, _, member = homes[0].rpartition(".")
        self._missing[name] = f"from {module} import {member}" + f" as {name}" * (name != member)
        return name

    def with_imports(self, proposal: Proposal) -> Proposal:
        texts = proposal.after, *proposal.preludes.values()
        used = set().union(*(mentioned_names(ast.parse(text)) for text in texts))
        return replace(proposal, imports=tuple(x for k, x in self._missing.items() if k in used))

    def are_literal(self, names: Sequence[ast.expr]) -> bool:
        """Return whether the names of columns are the same in each run, and can be written out."""
        inner = (x.args[0] if isinstance(x, ast.Call) and x.args else x for x in names)
        tree = self.watch.source.tree
        return all(is_literal(x, tree) for x in inner)

    def col(self, name: str) -> str:
        return f"{self.F}.col({reference(name)})"

    def test_of(self, filters: Sequence[Step]) -> str:
        """Return a column that is true where all of `filters` keep a row."""

        def own(step: Step) -> str:
            text = ast.unparse(step.arguments[0])
            return f"{self.F}.expr({text})" if isinstance(step.values[0], str) else text

        return joined("&", list(map(own, filters)))

    def has_values(self, frame: Frame, names: Sequence[str]) -> str:
        """Return a test that none of these columns is null, or nothing if none can be."""
        nullable = dict(zip(frame.names, frame.schema.nulls, strict=True))
        return joined("&", [f"{self.col(x)}.isNotNull()" for x in names if nullable.get(x, True)])


FrameRule = Callable[[Step, Context], Iterator[Proposal]]


def joined(sign: str, tests: Sequence[str]) -> str:
    text = f" {sign} ".join(f"({test})" for test in tests if test)
    return text and ast.unparse(parsed(text))


def frame(step: Step) -> Frame | None:
    return frame_of(step.result)


def is_call(step: Step, *methods: str) -> bool:
    """Return whether `step` calls one of these methods of a DataFrame."""
    return step.method in methods and frame(step.source) is not None


def are_same(a: Step, b: Step) -> bool:
    ours, theirs = frame(a), frame(b)
    return bool(ours and theirs and (ours.relation, ours.names) == (theirs.relation, theirs.names))


def column_names(values: Any) -> list[str] | None:
    """Return the names in an argument such as `"a"` or `["a", F.col("b")]`, if that is all."""
    if isinstance(values, list | tuple):
        each = list(map(column_names, values))
        return None if None in each else [name for some in each for name in some or ()]
    match vars(values).get("_syntax") if hasattr(values, "__dict__") else values:
        case str(name) | s.Name((name,)):
            return [name]
        case s.Bound(owner, index):
            return [owner.attributes[index].name]
    return None


def common_base(steps: Sequence[Step]) -> tuple[Step, list[list[Step]]] | None:
    """Return the nearest DataFrame of which each step is a filtered part, and their filters."""
    runs = [step.run_of(FILTERS) for step in steps]
    for base in reversed(runs[0]):
        places = [next((i for i, x in enumerate(run) if are_same(x, base)), None) for run in runs]
        if None not in places:
            return base, [run[(place or 0) + 1 :] for run, place in zip(runs, places, strict=True)]
    return None
