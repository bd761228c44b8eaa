"""Passes over what cannot be run here, where both revisions do it with the same code.

Such code does the same if it is given the same. So what it is given becomes an output.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.discovery.dependencies import Reach, Tree, digest
from flowlaw.diff.discovery.modules import chain_of
from flowlaw.diff.platform import packages
from flowlaw.diff.platform.inventions import Bundle, Inventor
from flowlaw.semantics.scripts.databricks import Utilities
from flowlaw.spec.errors import Location, Refused, is_user_class
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.python import loader

MOST = 10
_REFUSED = re.compile(r"not installed|_Absent|cannot be run here|a check cannot|use the network")
_UNMODELLED = re.compile(r"(dbutils\.\w+|the statement|Catalog\.\w+).* is not modelled")
_LACKING = re.compile(r"FileNotFoundError|No such file|NoSectionError")
_OF_ENGINES = re.compile(r"(?i)spark\w*|sc|rdd|collect|toPandas|withColumn|col|glue_?context")
# These look after a catalog, and neither read nor change the rows or columns of a table.
_UPKEEP = re.compile(
    r"(?is)(\s*--[^\n]*\n)*\s*(grant|revoke|comment\s+on|show|desc(ribe)?|list|msck|use\s+catalog"
    r"|(create|drop)\s+(catalog|(external\s+)?volume|external\s+location)"
    r"|alter\s.*\s(owner\s+to|set\s+tblproperties|set\s+tags|cluster\s+by|comment))\b.*"
)
_LEAVES = re.compile(r"notebook\.run|fs\.(cp|mv|put)")  # what follows may rest on these
Function = ast.FunctionDef


def _given(node: ast.AST) -> Iterator[ast.expr]:
    """Yield each variable that a statement reads, with the attributes that it takes of it."""
    if chain := chain_of(node):
        yield ast.parse(f"({chain[0]}, {chain[1:]})", mode="eval").body
    else:
        yield from (x for child in ast.iter_child_nodes(node) for x in _given(child))


def _hand_over(title: str, *reads: Any) -> None:
    """Make an output of what is read: each a value, and the attributes that are taken of it."""
    texts: list[str] = []
    for value, names in reads:
        while names and (is_user_class(type(value)) or type(value) is ModuleType):
            value, names = getattr(value, names[0]), names[1:]
        if isinstance(value, DataFrame):
            packages.request(f"{title}, {len(texts)}", value._frame)
            texts.append("")
        elif (text := packages.spelled(value)) is not None:
            texts += [text] * (not isinstance(value, ModuleType))
        elif not _holds_no_data(value):
            raise Refused(f"{title} cannot be run here, and is given a {type(value).__name__}")
    if any(texts):
        packages.request(title, repr(texts))


def _holds_no_data(value: Any) -> bool:
    home = getattr(value, "__module__", None) or ""
    is_library = callable(value) and home.partition(".")[0] in ("builtins", "json", "posixpath")
    return is_library or home == "logging" or isinstance(value, SparkSession | Utilities | Bundle)


def _is_upkeep(node: ast.Expr) -> bool:
    match node.value:
        case ast.Call(ast.Attribute(attr="sql"), [ast.Constant() | ast.JoinedStr() as text]):
            parts = (getattr(x, "value", "") for x in getattr(text, "values", [text]))
            return bool(_UPKEEP.fullmatch("".join(x if isinstance(x, str) else "x" for x in parts)))
    return False


def _is_idle(statement: str) -> bool:
    """Upkeep that cannot decide which tables are meant need not be alike in both revisions."""
    node = ast.parse(statement).body[0]
    is_upkeep = isinstance(node, ast.Expr) and _is_upkeep(node)
    return is_upkeep and not re.search(r"(?i)use\W+catalog|tblproperties|drop\s", statement)


def _can_be_passed(node: ast.Expr) -> bool:
    """It must not reach rows through the session, or take them from variables of its own."""
    text = ast.unparse(node)
    if any(isinstance(x, (*scopes.FUNCTIONS, *scopes.COMPREHENSIONS)) for x in ast.walk(node)):
        return False
    if re.search(r"\.(sql|table|read|readStream)\b", text):
        return _is_upkeep(node)
    return isinstance(node.value, ast.Call) and not _LEAVES.search(text)


class Errands:
    def __init__(self, change: Change, roots: tuple[Path, Path], inventor: Inventor) -> None:
        versions = change.old, change.new
        self.trees = [Tree(root, x.imported) for root, x in zip(roots, versions, strict=True)]
        self.job, self.inventor = change.new.place, inventor
        self.statements: set[str] = set()
        self.functions: dict[tuple[str, str], Any] = {}  # by file and name, with what each returns

    @property
    def labels(self) -> list[str]:
        shown = (x.partition("(")[0] for x in sorted(self.statements))
        return [*dict.fromkeys(shown), *(name for _, name in self.functions)]

    def _relative(self, file: str) -> tuple[Tree, str] | None:
        path = Path(re.sub(r"\.(py|ipynb)\.py$", r".\1", file))  # as a notebook is run
        own = (
            (x, path.relative_to(x.root).as_posix()) for x in self.trees if x.root in path.parents
        )
        return next(((tree, name) for tree, name in own if name in tree.files), None)

    def passes_over(self, error: str, where: Location | None) -> bool:
        """Pass over the line of this error from now on, or its function. Return whether it can."""
        is_refused = bool(_REFUSED.search(error) or _UNMODELLED.search(error))
        if not where or not (found := self._relative(where.file)) or len(self.labels) >= MOST:
            return False
        module, was_idle = found[0].module(found[1]), not self.labels
        holders = (x for x in module.definitions.items() if _holds(x[1], where.line))
        name, function = next(holders, ("", None))
        # What was made up for one function may be of no use to the next.
        follows = function and any(x.rpartition(".")[2] in ast.dump(function) for x in self.labels)
        is_done = bool(function and (is_refused or follows or _LACKING.search(error)))
        if not (is_done := is_done and self._function(found[1], name)) and is_refused:
            nodes = (x for each in module.statements for x in ast.walk(each.node))
            own = next(
                (x for x in nodes if isinstance(x, ast.Expr) and _holds(x, where.line)), None
            )
            is_done = own is not None and self._statement(own)
        if is_done and was_idle:
            vars(builtins).update(_flowlaw_hand_over=_hand_over, _flowlaw_answer=self._answer)
        if is_done:
            loader.edit_with(self._edit)
        return is_done

    def _statement(self, node: ast.Expr) -> bool:
        if not _can_be_passed(node) or ast.unparse(node) in self.statements:
            return False
        # Its like would fail too, and each failure costs a run.
        nodes = [[*ast.walk(ast.parse(text))] for text in self.inventor.texts]
        kin = [
            [ast.unparse(x) for x in own if isinstance(x, ast.Expr) and _are_kin(x, node)]
            for own in nodes
        ]
        shared = {x for x in kin[0] if kin[0].count(x) == kin[1].count(x)}
        shared |= {x for x in (*kin[0], *kin[1]) if _is_idle(x)}
        self.statements |= shared
        return ast.unparse(node) in shared

    def _function(self, file: str, name: str) -> bool:
        if (file, name) in (self.job, *self.functions) or name.endswith("__"):
            return False
        if not all(file in x.files and name in x.module(file).definitions for x in self.trees):
            return False
        function = self.trees[1].module(file).definitions[name]
        rivals = [x.partition(".")[2] for x in self.trees[1].module(file).definitions]
        before, after = (Reach(x, file, name, rivals, with_effects=False) for x in self.trees)
        if before.text != after.text or any(map(_OF_ENGINES.fullmatch, _words(function, after))):
            return False
        nodes = list(ast.walk(function))
        if any(isinstance(x, ast.Global | ast.Yield) for x in nodes) or any(
            isinstance(x, ast.Attribute) and isinstance(x.ctx, ast.Store) for x in nodes
        ):
            return False
        has_value = any(isinstance(x, ast.Return) and x.value for x in nodes)
        self.functions[file, name] = self._form(function) if has_value else None
        self.inventor.note(f"{function.name}()", "an answer" if has_value else None, function.name)
        return True

    def _form(self, function: Function) -> list[str] | str:
        """Return the variable, or the variables, that the job has for the function's result."""
        call = rf"(?m)^ *(?:self\.)?([\w, ]+)(?:: [^=\n]+)? = [\w.]*\b{function.name}\(.*\)$"
        hint = ast.unparse(function.returns) if function.returns else ""
        if re.match(r"(?i)(\w+\.)*(dict|mapping)", hint):
            return ""
        if not (found := re.search(call, self.inventor.text)):
            return (
                "" if re.search(rf"\b{function.name}\(.*\)[.[]", self.inventor.text) else "answer"
            )
        return found[1].split(", ") if "," in found[1] else found[1]

    def _answer(self, file: str, name: str, given: dict[str, Any]) -> Any:
        values = [x for key, x in given.items() if key not in ("self", "cls")]
        if (form := self.functions[file, name]) is None:
            return _hand_over(name, *((x, ()) for x in values))
        if (text := packages.spelled(values)) is None:
            raise Refused(f"{name} cannot be run here, and is given more than plain values")
        label = f"{name}({digest(text)[:6] if values else ''})"  # other questions, other answers

        def value(variable: str) -> Any:
            made = (
                self.inventor.value(variable, label) if variable else Bundle(self.inventor, label)
            )
            return f"{made} of {label}" if made == variable else made

        return tuple(map(value, form)) if isinstance(form, list) else value(form)

    def _edit(self, tree: ast.Module, file: str) -> None:
        if not (found := self._relative(file)):
            return
        owners: list[Any] = [tree, *(x for x in tree.body if isinstance(x, ast.ClassDef))]
        for owner in owners:
            for node in (x for x in owner.body if isinstance(x, Function)):
                name = f"{getattr(owner, 'name', '')}.{node.name}".lstrip(".")
                if (found[1], name) in self.functions:
                    call = ast.parse(f"_flowlaw_answer({found[1]!r}, {name!r}, locals())")
                    node.body = [ast.Return(_placed(call.body[0], node))]
        for x in ast.walk(tree):
            if isinstance(x, ast.Expr) and (text := ast.unparse(x)) in self.statements:
                title = ast.Constant(f"{text.partition('(')[0]} {digest(text)[:6]}")
                helper = ast.Name("_flowlaw_hand_over", ast.Load())
                x.value = _placed(
                    ast.Expr(ast.Call(helper, [title, *([] if _is_idle(text) else _given(x))], [])),
                    x,
                )


def _placed(statement: Any, place: ast.stmt) -> Any:
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement.value


def _holds(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _are_kin(node: ast.Expr, failed: ast.Expr) -> bool:
    """Return whether both are upkeep, or both call members of one module or object."""
    if _is_upkeep(failed) or not _can_be_passed(node):
        return _is_upkeep(failed) and _is_upkeep(node)
    own, other = (chain_of(getattr(x.value, "func", x))[:-1] for x in (node, failed))
    return own == other if other and "self" not in other else ast.dump(node) == ast.dump(failed)


def _words(function: Function, reach: Reach) -> set[str]:
    """Return the words in a function and in those that it may call, but not in all of its class."""
    own = {x for node in ast.walk(function) for x in chain_of(node)}
    others = (x for x in reach.statements if isinstance(x.node, Function))
    return own.union(*(x.words for x in others))
