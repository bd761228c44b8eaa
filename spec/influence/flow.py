"""Follows readings of the clock, chance and the environment through a driver's source.

A variable that may ever hold such a value always does, and so does all that a test of one decides.
The value may be computed with, kept and logged. Any other call that gets it costs the proof.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from flowlaw.spec.errors import Location, Unsupported
from flowlaw.spec.influence import calls, instants, sources
from flowlaw.spec.influence.calls import name_of
from flowlaw.spec.influence.listing import FunctionNode, Listing, Unit
from flowlaw.spec.influence.sources import CLOCK, ORDER, SET

_RANKS = {SET: 1, ORDER: 2, CLOCK: 3}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Place(NamedTuple):
    """Code that is not live ran before the call, as on import. It only leaves values behind."""

    unit: Unit
    is_live: bool
    control: str | None = None  # what decides whether it runs
    is_tried: bool = False  # a handler would turn a failure into a branch
    loop: ast.AST | None = None
    is_in_class: bool = False

    def under(self, source: str | None) -> "Place":
        return self._replace(control=worst(self.control, source))


def worst(*found: str | None) -> str | None:
    return max(filter(None, found), key=lambda source: _RANKS.get(source, 4), default=None)


def _opened(source: str | None) -> str | None:
    return ORDER if source == SET else source


def _orderless(source: str | None) -> str | None:
    return None if source == SET else source


class Flow:
    """`held` is what some names are known to draw on, wherever they are read."""

    def __init__(self, listing: Listing, held: dict[str, str], is_script: bool) -> None:
        self._listing, self._held, self._is_script = listing, held, is_script
        self._reached: dict[tuple[Unit, bool], None] = {}
        self._given: set[Unit] = set()
        self._marks: dict[Any, str] = {}  # on variables, attributes, loops and functions
        self._has_news = False
        self.instants: dict[instants.Site, str] = {}
        self.recovery: Location | None = None

    def reach(self, units: Iterable[Unit], is_live: bool, is_given: bool = False) -> None:
        for unit in units:
            self._has_news |= (unit, is_live) not in self._reached
            self._reached[unit, is_live] = None
            self._given.update([unit] * is_given)

    def follow(self) -> None:
        """Raise `Unsupported` where a value from outside can reach a DataFrame."""
        while self._has_news:
            self._has_news = False
            for unit, is_live in list(self._reached):
                at = Place(unit, is_live, self._marks.get(unit))
                if isinstance(unit.node, ast.Lambda):
                    self._give(self._value(unit.node.body, at), unit.node, at)
                else:
                    self._block(unit.node.body, at)

    def _mark(self, key: Any, source: str | None) -> None:
        if source and worst(self._marks.get(key), source) != self._marks.get(key):
            self._marks[key], self._has_news = source, True

    def _refuse(self, source: str | None, node: Any, at: Place) -> None:
        if source and at.is_live:
            reason = f"{_opened(source)} may decide what the driver builds"
            raise Unsupported(reason, Location(at.unit.file.path, node.lineno))

    def _variable(self, name: str, unit: Unit) -> Any:
        """The globals of all files go by their names alone."""
        home = unit.home_of(name)
        return (home, name) if home.outer else name

    # Statements

    def _block(self, statements: Sequence[ast.stmt], at: Place) -> None:
        for statement in statements:
            self._statement(statement, at)

    def _statement(self, node: ast.stmt, at: Place) -> None:
        match node:
            case ast.Assign(targets, value):
                self._assign(targets, value, at)
            case ast.AnnAssign(target, _, value) if value:
                self._assign([target], value, at)
            case ast.AugAssign(target, _, value):
                self._change(target, worst(self._value(value, at), at.control), at, is_sure=False)
            case ast.Expr(ast.Call() as call):
                self._call(call, at, is_discarded=True)
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])) if not at.is_live:
                self._block(node.orelse, at)
            case ast.If(test, body, orelse):
                self._block([*body, *orelse], at.under(_orderless(self._value(test, at))))
            case ast.While(test, body, orelse):
                inside = at.under(self._marks.get(node))._replace(loop=node)
                self._mark(node, _orderless(self._value(test, inside)))
                self._block([*body, *orelse], inside)
            case ast.For(target, items, body, orelse):
                self._mark(node, _opened(self._value(items, at)))
                inside = at.under(self._marks.get(node))._replace(loop=node)
                self._bind(target, inside.control, inside)
                self._block([*body, *orelse], inside)
            case ast.With(items, body):
                for item in items:
                    found = worst(self._value(item.context_expr, at), at.control)
                    if item.optional_vars:
                        self._bind(item.optional_vars, found, at)
                callees = (getattr(x.context_expr, "func", x.context_expr) for x in items)
                is_tried = at.is_tried or "suppress" in map(name_of, callees)
                self._block(body, at._replace(is_tried=is_tried))
            case ast.Try(body, handlers) | ast.TryStar(body, handlers):
                goes_on = not all(isinstance(x.body[-1], ast.Raise) for x in handlers)
                self._block(body, at._replace(is_tried=at.is_tried or goes_on))
                if at.is_live and calls.may_run_a_query(body):
                    for handler in filter(calls.recovers, handlers):
                        self.recovery = Location(at.unit.file.path, handler.lineno)
                rest = [*(x for each in handlers for x in each.body), *node.orelse]
                self._block(rest, at.under(self._marks.get(("fails", at.unit))))
                self._block(node.finalbody, at)
            case ast.Match(subject, cases):
                guards = (self._value(case.guard, at) for case in cases)
                inside = at.under(_opened(worst(self._value(subject, at), *guards)))
                self._refuse(inside.control, node, at)
                self._block([x for case in cases for x in case.body], inside)
            case ast.Return(value):
                self._mark(at.unit, at.control)
                self._give(self._value(value, at), node, at)
            case ast.Break() | ast.Continue():
                self._mark(at.loop, at.control)
            case ast.Raise() | ast.Assert():
                self._values(ast.iter_child_nodes(node), at)
                found = worst(at.control, self._value(getattr(node, "test", None), at))
                self._refuse(None if found in (SET, ORDER) else found, node, at)
            case ast.Delete(targets):
                for target in targets:
                    self._bind(target, at.control, at)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define(node, at)
            case ast.ClassDef():
                self._mark(node.name, worst(self._values(node.bases, at), at.control))
                self._block(node.body, at._replace(is_in_class=True))
            case ast.Import(names) | ast.ImportFrom(_, names):
                for alias in names:
                    self._mark(alias.asname or alias.name, at.control)
                    self._mark(alias.name, at.control)
            case _:
                self._values(ast.iter_child_nodes(node), at)

    def _define(self, node: FunctionNode, at: Place) -> None:
        unit, given = self._listing.units[node], node.args
        self.reach([unit] * (at.is_live and at.unit.outer is not None), True)
        positional = reversed([*given.posonlyargs, *given.args])
        pairs = zip(positional, reversed(given.defaults), strict=False)
        for parameter, default in (*pairs, *zip(given.kwonlyargs, given.kw_defaults, strict=True)):
            self._mark((unit, parameter.arg), self._value(default, at))
        decorators = getattr(node, "decorator_list", [])
        for decorator in decorators:
            self.reach(self._listing.named.get(name_of(decorator), []), at.is_live)
        self._mark_function(unit, worst(self._values(decorators, at), at.control))

    def _mark_function(self, unit: Unit, source: str | None) -> None:
        self._mark(f".{unit.name}" if unit.owner else unit.name, source)
        self._mark(unit.owner if unit.name.startswith("__") else ("result", unit), source)

    def _give(self, source: str | None, node: Any, at: Place) -> None:
        source = worst(source, at.control)
        is_a_set = source == SET and isinstance(
            getattr(node, "value", getattr(node, "body", None)), ast.SetComp
        )
        self._refuse(source if at.unit in self._given and not is_a_set else None, node, at)
        self._mark_function(at.unit, source)

    def _assign(self, targets: Sequence[ast.expr], value: ast.expr, at: Place) -> None:
        found = worst(self._value(value, at), at.control)
        for target in targets:
            self._bind(target, found, at)
            if isinstance(target, ast.Name):  # what changes it may change another name for it
                changed = self._marks.get(("changed", self._variable(target.id, at.unit)))
                if isinstance(value, ast.Name | ast.Attribute | ast.Subscript):
                    self._change(value, changed, at, is_sure=False)

    def _bind(self, target: ast.expr, source: str | None, at: Place) -> None:
        match target:
            case ast.Name(name):
                self._mark(self._variable(name, at.unit), source)
                self._mark(f".{name}", source if at.is_in_class else None)
            case ast.Attribute(owner, name):
                self._mark(f".{name}", worst(source, self._value(owner, at)))
                self._mark(name, source if self._listing.dotted(owner, at.unit) else None)
            case ast.Subscript(owner, index):
                self._change(owner, worst(source, self._value(index, at)), at)
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._bind(part, _opened(source), at)
            case ast.Starred(part):
                self._bind(part, source, at)

    def _change(self, owner: ast.expr, source: str | None, at: Place, is_sure: bool = True) -> None:
        """Note that an object now holds something of `source`."""
        dotted = self._listing.dotted(owner, at.unit)
        if not source or (dotted and not self._listing.is_users(dotted)):
            return
        if isinstance(owner, ast.Subscript):
            self._change(owner.value, source, at)
        elif isinstance(owner, ast.Name | ast.Attribute):
            self._bind(owner, source, at)
        else:
            self._refuse(source, owner, at)
        if isinstance(owner, ast.Name):
            self._mark(("changed", self._variable(owner.id, at.unit)), source)
            if owner.id in at.unit.home_of(owner.id).parameters and (is_sure or source != CLOCK):
                self._refuse(source, owner, at)  # the caller has a name for it too

    # Expressions

    def _values(self, nodes: Iterable[ast.AST], at: Place) -> str | None:
        return worst(*[self._value(node, at) for node in nodes])

    def _value(self, node: ast.AST | None, at: Place) -> str | None:
        match node:
            case None | ast.Constant():
                return None
            case ast.Name() | ast.Attribute():
                return self._named(node, at)
            case ast.Call():
                return self._call(node, at)
            case ast.NamedExpr(target, value):
                self._bind(target, worst(found := self._value(value, at), at.control), at)
                return found
            case ast.Lambda():
                self._define(node, at)
                unit = self._listing.units[node]
                if at.is_live or (unit, True) not in self._reached:
                    self.reach([unit], at.is_live)
                return self._marks.get(("result", unit))
            case ast.Yield(value) | ast.YieldFrom(value):
                self._give(self._value(value, at), node, at)
                return None
            case ast.IfExp(test, body, orelse):
                at = at.under(found := _orderless(self._value(test, at)))
                return worst(found, self._values([body, orelse], at))
            case ast.BoolOp(_, parts):
                found = None
                for part in parts:
                    found = worst(found, self._value(part, at.under(_orderless(found))))
                return found
            case ast.Compare() if self._is_instant(node, at):
                return self._values(instants.columns_in(node, at.unit, self._listing), at)
            case ast.Compare() | ast.UnaryOp():
                return _orderless(self._values(ast.iter_child_nodes(node), at))
            case ast.Set(parts):
                has_order = any(type(getattr(x, "value", x)) is not int for x in parts)
                return worst(self._values(parts, at), SET if has_order else None)
            case ast.Subscript() | ast.JoinedStr():
                found = _opened(self._values(ast.iter_child_nodes(node), at))
                self._may_fail(found if isinstance(node, ast.Subscript) else None, node, at)
                return found
        if isinstance(node, _COMPREHENSIONS):
            return self._comprehension(node, at)
        return self._values(ast.iter_child_nodes(node), at)

    def _may_fail(self, source: str | None, node: ast.AST, at: Place) -> None:
        if at.is_tried:
            self._refuse(source, node, at)
            self._mark(("fails", at.unit), source)

    def _comprehension(self, node: Any, at: Place) -> str | None:
        found = SET if isinstance(node, ast.SetComp) else None
        for loop in node.generators:
            found = worst(found, items := self._value(loop.iter, at))
            self._bind(loop.target, _orderless(items), at)
            at = at.under(_orderless(items))
            at = at.under(tests := _orderless(self._values(loop.ifs, at)))
            found = worst(found, tests)
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        return worst(found, self._values(parts, at))

    def _named(self, node: ast.Name | ast.Attribute, at: Place) -> str | None:
        listing, name = self._listing, name_of(node)
        if dotted := listing.dotted(node, at.unit):
            if not listing.is_users(dotted):
                return worst(sources.source_of(dotted), self._marks.get(dotted.rpartition(".")[2]))
            name = dotted.rpartition(".")[2]
        own = isinstance(node, ast.Name) and at.unit.home_of(node.id).outer is not None
        self.reach(listing.named.get(name, []) if at.is_live and not own else [], is_live=True)
        found = self._held.get(name)
        if isinstance(node, ast.Name):
            variable = name if dotted else self._variable(name, at.unit)
            is_other = own or dotted or name in at.unit.home_of(name).stores
            is_other = is_other or (
                name == "hash" and bool(at.unit.file.stars)
            )  # Spark has one too
            built_in = None if is_other else sources.BUILT_INS.get(name)
            return worst(found, self._marks.get(variable), built_in)
        if name in sources.TIMES and not dotted:
            found = worst(found, CLOCK)
        if name in sources.OF_FILES and "pathlib" in str(at.unit.file.imports.values()):
            found = sources.ENVIRONMENT
        if name in sources.OF_CLUSTERS:
            found = sources.CLUSTER
        of_module = self._marks.get(name) if dotted else None
        return worst(found, self._marks.get(f".{name}"), of_module, self._value(node.value, at))

    def _is_instant(self, node: ast.Call | ast.Compare, at: Place) -> bool:
        """Note a literal that is made of the clock alone. A proof takes it for an unknown."""
        if not at.is_live or at.control or at.is_tried:
            return False
        found = instants.literal_in(node, at.unit, self._listing)
        if found is None or self._value(found[0], at) != CLOCK:
            return False
        self.instants[instants.site_of(node, at.unit)] = found[1]
        return True

    def _call(self, node: ast.Call, at: Place, is_discarded: bool = False) -> str | None:
        name, dotted = name_of(node.func), self._listing.dotted(node.func, at.unit)
        if name == "lit" and self._is_instant(node, at):
            return None
        library = dotted if dotted and not self._listing.is_users(dotted) else ""
        is_of_engine = library.partition(".")[0] in sources.ENGINES
        callee = self._value(node.func, at)
        given = [self._value(x, at) for x in (*node.args, *(x.value for x in node.keywords))]
        if isinstance(node.func, ast.Attribute) and not library and name in calls.PARTITIONING:
            count = slice(calls.PARTITIONING[name], calls.PARTITIONING[name] + 1)
            given[count] = [None if x == sources.CLUSTER else x for x in given[count]]
        if (name == "getattr" or library) and not is_of_engine:
            given += [CLOCK for x in node.args if getattr(x, "value", None) in sources.TIMES]
        found = worst(callee, *given)
        targets = [] if library else self._targets(node, dotted, at)
        self.reach(targets, at.is_live)
        for unit in targets:
            self._pass(node, given, unit, at)
        if targets and self._is_surely(node, targets, dotted, at):
            return callee
        if name in calls.MAKING_SETS and isinstance(node.func, ast.Name):
            found = worst(found, SET)
        if name in calls.HIDING_ORDER:
            found = _orderless(found)
        if self._is_quiet(node, found, at):
            return callee if name in calls.BUILDING else _opened(found)
        if not (source := worst(found, at.control)):
            return None
        if source != CLOCK or not (name in calls.NEVER_FAILING or (found == callee and library)):
            self._may_fail(_orderless(found), node, at)
        if name == "shuffle" and not is_of_engine:
            self._change(node.args[0], source, at)
        elif library and not is_of_engine and not library.startswith(calls.ACTING):
            pass
        elif isinstance(node.func, ast.Attribute):
            if name in calls.ADDING:
                self._change(node.func.value, worst(*given, at.control), at)
            elif is_discarded or name not in calls.OF_VALUES | sources.OF_FILES:
                self._refuse(source, node, at)
                self._change(node.func.value, source, at)
        elif name not in calls.PURE:
            self._refuse(source, node, at)
        keeps = name in calls.KEEPING_SETS or name in calls.MAKING_SETS
        return found if keeps else _opened(found)

    def _is_quiet(self, node: ast.Call, found: str | None, at: Place) -> bool:
        name = name_of(node.func)
        if name in ("print", "pprint", "show"):  # these are a script's output
            is_a_log = any(x.arg == "file" and name_of(x.value) == "stderr" for x in node.keywords)
            return is_a_log or not self._is_script or (found in (None, CLOCK) and not at.control)
        if name == "config":
            key = getattr(node.args[0], "value", None) if node.args else None
            return isinstance(key, str) and not key.startswith("spark.sql.")
        return name in calls.QUIET

    def _targets(self, node: ast.Call, dotted: str | None, at: Place) -> list[Unit]:
        name = (dotted or name_of(node.func)).rpartition(".")[2]
        return self._listing.named.get(name, []) if name else []

    def _is_surely(self, node: ast.Call, targets: list[Unit], dotted: Any, at: Place) -> bool:
        """Return whether a call runs one of `targets` as it is written, and nothing else."""
        name = name_of(node.func)
        for unit in targets:
            decorators = {name_of(x) for x in getattr(unit.node, "decorator_list", ())}
            if unit.name != name or not decorators <= {"staticmethod", "classmethod"}:
                return False
        if isinstance(node.func, ast.Attribute):  # Spark's own methods are not in snake case
            return bool(dotted) or "_" in name or name_of(node.func.value) in ("self", "cls")
        home = at.unit.home_of(name)
        return name not in home.stores and name not in home.parameters

    def _pass(self, node: ast.Call, given: Sequence[str | None], unit: Unit, at: Place) -> None:
        self._mark(unit, at.control)
        names = [*(None for _ in node.args), *(x.arg for x in node.keywords)]
        is_spread = any(isinstance(x, ast.Starred) for x in node.args)
        written: Any = unit.node
        plain = [x.arg for x in (*written.args.posonlyargs, *written.args.args)]
        for i, (name, source) in enumerate(zip(names, given, strict=False)):
            taken = [name] if name in unit.parameters else unit.parameters
            if i < len(node.args) and not is_spread:
                first = i + bool(unit.owner and plain[:1] in (["self"], ["cls"]))
                taken = plain[first : first + 1] or unit.parameters
            for parameter in taken:
                self._mark((unit, parameter), source)
