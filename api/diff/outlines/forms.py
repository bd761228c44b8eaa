"""Python's values as terms, which are equal only if no code can tell the values apart."""

import builtins
import collections
import enum
import functools
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from types import (
    BuiltinFunctionType,
    FunctionType,
    GenericAlias,
    MethodType,
    ModuleType,
    UnionType,
)
from typing import Any

from flowlaw.diff.outlines.frames import headings, scopes
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.syntax.excerpts import CHANGING, Excerpt
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run, Shared, Watch
from flowlaw.diff.outlines.traits import Trait
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.columns.types import DataType, StructType
from flowlaw.spec.frontends.columns.window import WindowSpec
from flowlaw.spec.frontends.spark.values import Row

UNBOUND = object()
WHOLE = "_whole_"  # in a module that is skipped, what stands for all of it
_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
_BUILDERS = ("flowlaw.spec.frontends.columns", "typing")
_SETS_VIEWS = re.compile(r"sql|catalog|\w*temp(view|table)|registerdataframeastable")
_BLIND = ("stop", "setLogLevel", "toPandas")  # to temporary views
_SPARKS = {id(function): name for name, function in functions.NAMES.items()}


class StandIn:
    """A value of which a run knows less than the job does."""

    _kind: Any = None
    _mutables: Sequence[Any] = ()  # the run's own objects that it may be or hold
    _is_new = False
    _traits = Trait.NONE

    def _handed(self, former: "Former") -> Any:
        give_up()


class Former:
    """Makes the forms for one step, and notes what that step can reach through them.

    The columns among the values are looked up in `table`, if the step is one of Spark's on that.
    """

    def __init__(self, run: Run, table: Table | None = None) -> None:
        self.run, self._table = run, table
        self.words: set[str] = set()  # of the code that the step may run, and of its texts
        self.unknowns: list[Any] = []
        self.own_mutables: list[Any] = []
        self.has_functions = self.may_mutate = self.may_read_files = False
        self.shared = Trait.SCALAR  # the traits that all its values have
        self.lent: list[Any] = []  # the lists and their like that a library gets, and may change
        self.lasting: list[Callable[[Former], Any]] = []  # gives the form of what may change
        self._seen: dict[int, tuple[int, Any]] = {}

    def each(self, values: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(map(self.of, values))

    def of(self, value: Any) -> Any:
        cls = type(value)
        if cls in _ATOMS:
            self.words.update(re.findall(r"\w+", value) if cls is str else ())
            return repr(value)
        if cls in (list, *_MAPPINGS):
            self.shared &= Trait.RECORD
        elif cls not in (tuple, slice):
            self.shared &= value._traits if issubclass(cls, StandIn) else Trait.DATA
        if id(value) in _SPARKS:
            return "function", _SPARKS[id(value)]
        if issubclass(cls, StandIn):
            return value._handed(self)
        if cls is Column and self._table:
            return self._table.scope.argument(value._syntax)
        if cls in (Column, WindowSpec):
            return scopes.structure(value._syntax if cls is Column else value._window, self._taken)
        if cls is tuple or issubclass(cls, Row):
            return cls.__name__, tuple(getattr(value, "__fields__", None) or ()), self.each(value)
        if cls is slice:
            return "slice", self.each((value.start, value.stop, value.step))
        if cls is re.Pattern:
            return "pattern", value.pattern, value.flags
        if cls is MethodType or cls is BuiltinFunctionType:
            return self._routine(value)
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        self.lasting.append(lambda former: former.of(value))
        return self._object(value)

    def unknown(self, value: Any) -> Any:
        self.unknowns.append(value)
        self.words |= value._words
        self.has_functions |= "__exit__" in value._words  # its objects have its methods
        return value._label

    @property
    def is_plain(self) -> bool:
        return Trait.PLAIN in self.shared

    @property
    def mutables(self) -> list[Any]:
        each = (*self.own_mutables, *(y for x in self.unknowns for y in x._mutables))
        return [*{id(x): x for x in each}.values()]

    @property
    def has_mutators(self) -> bool:
        return self.may_mutate or any(x._may_mutate for x in self.unknowns)

    def table(self, table: Table) -> Any:
        """Code can tell apart tables that have the same rows and columns."""
        table.compute()
        return table.rows, table.outlook(self.identity), frozenset(table.notes.nullables)

    def identity(self, column: object) -> Any:
        return self.run.notes.handed.get(column)

    def _taken(self, taken: scopes.Taken) -> Any:
        outlook = headings.outlook(taken.scope.heading, self.identity)
        return outlook, scopes.structure(taken.name, give_up)

    def _routine(self, value: Any) -> Any:
        owner = value.__self__
        if type(owner) is ModuleType:
            return self._named(value)
        function = getattr(value, "__func__", None)
        is_users = function and function.__code__.co_filename in self.run.sources
        self.may_mutate |= not is_users and value.__name__ in CHANGING - {"sort"}
        self.may_mutate |= type(owner) is list and value.__name__ == "sort"
        self.words.add(value.__name__)
        return "method", self.of(function) if is_users else value.__name__, self.of(owner)

    def _named(self, value: Any) -> Any:
        """A function or class of a library that a run has, and that draws on nothing else."""
        is_made = "<" in value.__qualname__ or getattr(value, "__closure__", None)
        return give_up() if is_made else (value.__module__, value.__qualname__)

    def _object(self, value: Any) -> Any:
        cls = type(value)
        if value is UNBOUND:
            return "unbound"
        if cls is FunctionType:
            return self._function(value)
        if issubclass(cls, type):
            return self._class(value) if value in self.run.classes else self._library_class(value)
        if cls is functools.partial:
            return "partial", self.each((value.func, value.args, (*value.keywords.items(),)))
        if cls is ModuleType and value.__name__.partition(".")[0] in sys.stdlib_module_names:
            return "module", value.__name__
        if cls is ModuleType and WHOLE in vars(value):
            return self.of(vars(value)[WHOLE])
        if cls.__module__ == "typing":
            return repr(value) if value.__module__ == "typing" else give_up()
        if cls in (UnionType, GenericAlias):
            return self.of(getattr(value, "__origin__", None)), self.each(value.__args__)
        if issubclass(cls, enum.Enum):
            return self.of(cls), value.name
        if issubclass(cls, Exception):
            name = self.of(cls) if cls in self.run.classes else cls.__name__
            return name, self.each((value.args, *vars(value).items()))
        if issubclass(cls, tuple) and hasattr(cls, "_fields"):
            return cls._fields, self.each(value), cls in self.run.classes and self.of(cls)
        if cls is list:
            self.own_mutables.append(value)
            return "list", self.each(value)
        if cls in _MAPPINGS:
            self.own_mutables.append(value)
            factory = self.of(getattr(value, "default_factory", None))
            return cls.__name__, factory, self.each(value.items())
        is_plain = all(x in self.run.classes or x.__module__ == "abc" for x in cls.__mro__[:-1])
        is_plain &= cls in self.run.classes and not hasattr(cls, "__slots__")
        if not (is_plain or issubclass(cls, DataType)):
            give_up()
        self.own_mutables += [value] * (is_plain or cls is StructType)
        return self.of(cls), self.each(vars(value).items())

    def _library_class(self, cls: type) -> Any:
        is_known = cls.__module__.startswith((*_BUILDERS, "builtins", "collections", "abc", "enum"))
        return self._named(cls) if is_known or cls is Row else give_up()

    def _class(self, cls: type) -> Any:
        excerpt, namespace, source = self.run.classes[cls]
        if "<" in cls.__qualname__:  # it may read the variables of a function
            give_up()
        own = () if issubclass(cls, enum.Enum | tuple) else vars(cls).items()
        data = [(x, y) for x, y in own if x[:2] != "__" and x != "_abc_impl"]
        data = [(x, y) for x, y in data if not hasattr(type(y), "__get__")]
        values = [_looked_up(name, namespace) for name in excerpt.names]
        return self.code(excerpt, values, source.name), self.each(data)

    def _function(self, function: FunctionType) -> Any:
        code = function.__code__
        if (source := self.run.sources.get(code.co_filename)) is None:
            if inner := vars(function).get("__wrapped__"):
                return code.co_filename, code.co_name, self.of(inner)
            return self._named(function)
        excerpt = source.excerpt(source.definition(code.co_firstlineno))
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        near = {name: content(lambda cell=cell: cell.cell_contents) for name, cell in cells}  # type: ignore[misc]
        values = [near.get(x, _looked_up(x, function.__globals__)) for x in excerpt.names]
        given = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items()
        more = function.__name__, given, *vars(function).items()
        return self.code(excerpt, values, source.name), self.each(more)

    def code(self, excerpt: Excerpt, values: Sequence[Any], file: str) -> Any:
        if excerpt.shares_variables:
            give_up()
        for module in (self.run.skipped_as(*x) for x in excerpt.imports if self.run.is_own(*x)):
            self.words |= module.words
            self.may_mutate |= "" in module.mutated
        self.words |= excerpt.words
        self.shared &= Trait.DATA
        given = dict(zip(excerpt.names, values, strict=True))
        self.may_mutate |= not all(
            x in given and _is_beyond_the_run(given[x]) for x in excerpt.mutated
        )
        self.has_functions |= excerpt.reads_later
        self.lent += (_reached(given.get(first), rest) for first, *rest in excerpt.lent)
        self.may_read_files |= bool(excerpt.imports) or "open" in excerpt.names

        def variable(name: str, value: Any) -> Any:
            if name == "__file__":
                return file
            if value is vars(builtins).get(name, self):
                return "built-in", name
            return self._members(value, excerpt.members_of(name))

        return excerpt.text, *map(variable, excerpt.names, values)

    def _members(self, owner: Any, names: Sequence[str] | None) -> Any:
        """Code that takes only some data of an object or a module does not depend on the rest."""
        is_module = type(owner) is ModuleType and vars(owner).get("__file__") in self.run.sources
        is_object = type(owner) in self.run.classes and hasattr(owner, "__dict__")
        if not (names and (is_module or is_object) and all(x in vars(owner) for x in names)):
            return self.of(owner)
        self.lasting.append(lambda former: former._members(owner, names))
        return "members", self.each(vars(owner)[x] for x in names)


class Handover(Former):
    """Makes the forms for a step that is skipped, and that may do anything with what it gets."""

    def identity(self, column: object) -> Any:
        return self.run.notes.handed.setdefault(column, len(self.run.notes.handed))

    def unknown(self, value: Any) -> Any:
        found = super().unknown(value)
        value._mark(len(self.run.events))
        return found

    def done(self, *parts: Any) -> Term:
        """Note the step as an event, and return the label of its result."""
        run, words = self.run, {word.lower() for word in self.words}
        require_unshared(run, self.lent)
        if (mutables := self.mutables) and self.has_mutators:  # the run would not see the change
            require_unshared(run, mutables)
            give_up()
        for value in self.unknowns:
            if value._is_new:
                value._mutables = mutables
            if self.has_mutators and not self.is_plain:
                value._may_hold_anything()
        run.look_again()
        is_blind = self.is_plain or (
            self.unknowns[:1] and self.unknowns[0]._name in _BLIND and not self.has_functions
        )
        seen = {} if is_blind else run.views
        views = frozenset((name, self.table(table)) for name, table in sorted(seen.items()))
        run.note(term("skipped", *parts, views), changes="anything")
        run.may_read_files |= self.may_read_files
        sets = words & {"conf", "sql"} and words & {"set", "unset", "reset"}
        run.settings += bool(sets or words & {"getorcreate", "setconf"})
        run.notes.needs.exits += bool(words & {"exit", "quit", "_exit", "systemexit"})
        if any(map(_SETS_VIEWS.fullmatch, words)):
            run.views.clear()
            run.has_other_views = True
        if self.lasting:
            look = functools.partial(looks, run, self.lasting)
            run.watches.append(Watch(look, look()))
        return term("@result", len(run.events))


class State(Former):
    """Makes forms that are only compared with later ones of the same run."""

    def unknown(self, value: Any) -> Any:
        return value._serial

    def table(self, table: Table) -> Any:
        return table.form

    def identity(self, column: object) -> Any:
        return column


def looks(run: Run, lasting: Sequence[Callable[[Former], Any]]) -> Any:
    former = Former(run)
    return tuple(look(former) for look in lasting)


def form(run: Run, value: Any, table: Table | None = None) -> Any:
    """Return the form of what a step only reads, and reads at once."""
    found = (former := Former(run, table)).of(value)
    return found if (moment := run.moment(former.unknowns)) is None else (found, moment)


def _reached(value: Any, attributes: Sequence[str]) -> Any:
    for name in attributes:
        if issubclass(type(value), StandIn) or name not in getattr(value, "__dict__", ()):
            return None if type(value) is ModuleType else value
        value = vars(value)[name]
    return value


def mutables_in(run: Run, values: Iterable[Any]) -> list[Any]:
    """Return the lists, dicts and objects of the user's classes among `values`, or within them."""
    found: dict[int, Any] = {}
    pending = list(values)
    for value in pending:
        cls = type(value)
        is_object = cls in run.classes and not issubclass(cls, enum.Enum | tuple)
        is_object |= cls is StructType
        if issubclass(cls, tuple):
            pending += value
        elif id(value) not in found and (is_object or cls is list or cls in _MAPPINGS):
            found[id(value)] = value
            inner = getattr(value, "__dict__", {}) if is_object else value
            pending += inner if cls is list else inner.values()
    return list(found.values())


def require_unshared(run: Run, values: Iterable[Any], call: Collection[Any] = ()) -> None:
    """What a library may change must be unknown from its start, unless it is made in the `call`."""
    for value in mutables_in(run, values):
        _, file, line = run.makers.get(id(value)) or give_up()
        if run.sources[file].nodes[line] not in call:
            raise Shared(file, line)


def _is_beyond_the_run(value: Any) -> bool:
    """Return whether a change to this very object cannot show in one that the run holds."""
    if issubclass(type(value), StandIn):
        return bool(value._is_new or not value._mutables)
    return type(value) in (*_ATOMS, Column)


def content(getter: Callable[[], Any]) -> Any:
    try:
        return getter()
    except (NameError, ValueError):
        return UNBOUND


def _looked_up(name: str, namespace: dict[str, Any]) -> Any:
    return namespace.get(name, vars(builtins).get(name, UNBOUND))
