"""What a part of the source depends on and may change, when it is not run but taken as written."""

import ast
import copy
import functools
import re
from collections.abc import Iterator
from typing import Any

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.modules import Chain, chain_of

# Of these, the first change what they are called on, and the others what they are given.
CHANGING = frozenset(
    """append extend insert remove pop popitem clear update setdefault add discard reverse sort
    appendleft extendleft popleft subtract rotate move_to_end __setitem__ __setattr__""".split()
)
SHUFFLING = frozenset("shuffle heappush heappop heapify insort setattr delattr setitem".split())
# These leave what they are given as it is.
READING = frozenset(
    """len list dict set tuple sorted reversed enumerate zip sum min max any all str repr print
    isinstance format join get dumps debug info warning error select selectExpr isin agg groupBy
    orderBy partitionBy dropDuplicates fillna dropna toDF createDataFrame parallelize broadcast
    """.split()
)
_FRESH = (ast.Constant, ast.JoinedStr, ast.List, ast.Dict, ast.Set, *scopes.COMPREHENSIONS)
MAKERS = ("list", "dict", "set", "sorted", "defaultdict", "OrderedDict", "Counter", "StructType")
ACTIVE = "the active property"  # with its name, a word of the code that has one
CONSTRUCTORS = ("__init__", "__post_init__")


class Excerpt:
    """Two excerpts with one `text` do the same, if their free `names` have the same values."""

    def __init__(self, node: ast.AST) -> None:
        self.node, self._nodes = node, list(ast.walk(node))

    @functools.cached_property
    def _variables(self) -> list[str]:
        return list(dict.fromkeys(x.id for x in self._nodes if isinstance(x, ast.Name)))

    @functools.cached_property
    def names(self) -> list[str]:
        free = scopes.free_names(self.node) & _outside_comprehensions(self.node)
        return [*(x for x in self._variables if x in free), *self._defined]

    @property
    def _defined(self) -> list[str]:
        """What a statement may define or import, and otherwise leaves as it was."""
        is_compound = not isinstance(self.node, (*scopes.FUNCTIONS, ast.ClassDef))
        return [x for x in self.assigned if x not in self._variables and is_compound]

    @functools.cached_property
    def assigned(self) -> list[str]:
        own = () if hasattr(self.node, "name") else scopes.own_nodes(self.node)
        imported = (x.asname or x.name.partition(".")[0] for x in own if isinstance(x, ast.alias))
        return list(dict.fromkeys([*scopes.assigned(self.node), *imported]))

    @functools.cached_property
    def text(self) -> str:
        """Its variables are numbered, unless anything other than a variable spells their names."""
        fields = ("arg", "name", "asname", "rest")
        own = {y for x in self._nodes if isinstance(x, ast.Lambda) for y in scopes.parameters(x)}
        kept = {getattr(x, field, None) for x in self._nodes if x not in own for field in fields}
        kept |= {x.name.partition(".")[0] for x in self._nodes if isinstance(x, ast.alias)}
        classes = (x for x in self._nodes if isinstance(x, ast.ClassDef))
        kept |= {name for x in classes for each in x.body for name in scopes.assigned(each)}
        numbers = {x: str(i) for i, x in enumerate(self._variables) if x not in kept}
        for part in ast.walk(twin := copy.deepcopy(self.node)):
            if isinstance(part, ast.Name):
                part.id = numbers.get(part.id, part.id)
            elif isinstance(part, ast.arg):
                part.arg = numbers.get(part.arg, part.arg)
        return ast.dump(twin)

    @functools.cached_property
    def words(self) -> frozenset[str]:
        active = (f"{ACTIVE} {x.name}" for x in self._nodes if _is_an_active_property(x))  # type: ignore[attr-defined]
        return frozenset([*re.findall(r"\w+", ast.unparse(self.node)), *active])

    def members_of(self, name: str) -> list[str] | None:
        """Return the attributes that it reads of a variable, if it does nothing else with that."""
        uses = [x for x in self._nodes if isinstance(x, ast.Name) and x.id == name]
        taken = [x for x in self._nodes if isinstance(x, ast.Attribute) and x.value in uses]
        names = [x.attr for x in taken if isinstance(x.ctx, ast.Load)]
        return names if len(names) == len(uses) else None

    @functools.cached_property
    def lent(self) -> list[Chain]:
        """The variables, or their attributes, that it may hand to a function that changes them."""
        given: list[Any] = []
        for node in self._nodes:
            match node:
                case ast.Call(function, args, keywords):
                    if getattr(function, "attr", getattr(function, "id", "")) not in READING:
                        given += (*args, *(x.value for x in keywords if x.arg))
                case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.Return(value):
                    given.append(value)
        for value in given:
            match value:
                case ast.List(parts) | ast.Tuple(parts) | ast.BoolOp(_, parts) | ast.Dict(_, parts):
                    given += parts
                case ast.IfExp(_, first, second):
                    given += first, second
        return [*filter(None, map(chain_of, given))]

    @functools.cached_property
    def imports(self) -> list[tuple[int, str]]:
        found = [(0, y.name) for x in self._nodes if isinstance(x, ast.Import) for y in x.names]
        own = (x for x in self._nodes if isinstance(x, ast.ImportFrom))
        return [*found, *((x.level, x.module or "") for x in own)]

    @functools.cached_property
    def shares_variables(self) -> bool:
        return any(isinstance(x, ast.Global | ast.Nonlocal) for x in self._nodes)

    @functools.cached_property
    def reads_later(self) -> bool:
        """Whether it makes a function or a generator, which reads its variables when it is used."""
        return any(isinstance(x, (*scopes.FUNCTIONS, ast.GeneratorExp)) for x in self._nodes)

    @functools.cached_property
    def mutated(self) -> set[str]:
        """The variables whose objects it may change. The empty name stands for any other object."""
        return set(_mutations(self.node, set(), _rebound(self.node)))


def _is_an_active_property(node: ast.AST) -> bool:
    """Return whether it may give another value each time that it is read."""
    if "property" not in map(ast.unparse, getattr(node, "decorator_list", ())):
        return False
    draws = re.search(r"\b(next|random|uuid\d|now|time|global)\b", ast.unparse(node))
    return bool(draws or Excerpt(node).mutated)


def _outside_comprehensions(node: ast.AST) -> set[str]:
    """Return the variables that it names, but for those that a comprehension has for itself."""
    if isinstance(node, ast.Name):
        return {node.id}
    found = set[str]().union(*map(_outside_comprehensions, ast.iter_child_nodes(node)))
    if not isinstance(node, scopes.COMPREHENSIONS):
        return found
    own = {x for loop in node.generators for x in scopes.assigned(loop.target)}
    return found - own | _outside_comprehensions(node.generators[0].iter)


def _fresh_names(function: Any) -> set[str]:
    """Return the variables of a function that hold only objects which it makes."""
    stores = [x for part in scopes.body_of(function) for x in scopes.assigned(part)]
    for node in scopes.own_nodes(function):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                maker = getattr(getattr(value, "func", None), "id", None)
                if isinstance(value, _FRESH) or maker in MAKERS:
                    stores.remove(name)
            case ast.AugAssign(ast.Name(name)):
                stores.remove(name)
    given = [x.arg for x in scopes.parameters(function)]
    is_new = getattr(function, "name", "") in CONSTRUCTORS
    return {*scopes.own_names(function)} - {*stores, *given} | {*given[:1] * is_new}


def _rebound(node: ast.AST) -> set[str]:
    """Return the names that it binds anywhere, other than by `+=` and its like."""
    nodes = list(ast.walk(node))
    kept = {x.target for x in nodes if isinstance(x, ast.AugAssign)}
    stored = (x for x in nodes if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Load))
    return {x.id for x in stored if x not in kept} | {
        x.arg for x in nodes if isinstance(x, ast.arg)
    }


def _mutations(node: ast.AST, fresh: set[str], rebound: set[str]) -> Iterator[str]:
    owner: Any = None
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
            fresh = fresh - {*scopes.own_names(node)} | _fresh_names(node)
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            fresh = fresh - {x for loop in node.generators for x in scopes.assigned(loop.target)}
        case ast.Attribute(owner, name) if name in CHANGING:
            pass
        case ast.Attribute(owner, _, ast.Store() | ast.Del()):
            pass
        case ast.Subscript(owner, _, ast.Store() | ast.Del()):
            pass
        case ast.AugAssign(owner, _, value) if not isinstance(value, ast.JoinedStr):
            pass
        case ast.Name(name) | ast.Attribute(_, name):
            owner = node if name in SHUFFLING else None
        case _:
            owner = None
    if owner is not None and (name := getattr(owner, "id", "")) not in fresh:
        yield "" if name in rebound or name in SHUFFLING else name
    for child in ast.iter_child_nodes(node):
        yield from _mutations(child, fresh, rebound)
