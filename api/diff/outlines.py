"""The calls that a job makes on tables of which nothing is known, in a normal form.

Such a table tells nothing of its types or rows, is tried with and without each column that it is
asked for, and each of the rules holds for all
types. So two jobs with one outline agree on every schema, and not only on an inferred one.
"""

import ast
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from flowlaw.diff import outline_rules as rules
from flowlaw.diff.outline_rules import Form
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, outcome_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.columns.column import Column, columns_of, parsed
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.dataframe import JOINS, DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.expressions import UNSTEADY

MOST_QUESTIONS = 5
_SYNONYMS = {"sort": "orderBy", "unionAll": "union", "drop_duplicates": "dropDuplicates"}
_SYNONYMS |= {"distinct": "dropDuplicates", "groupby": "groupBy", "melt": "unpivot"}
_TAKE_COLUMNS = ("select", "groupBy", "rollup", "cube", "orderBy")
_KEEP_COLUMNS = ("orderBy", "limit", "alias", "repartition", "coalesce")
_OTHER_STEPS = """selectExpr withColumnRenamed withColumnsRenamed toDF fillna dropna replace union
unionByName intersect intersectAll subtract exceptAll dropDuplicates unpivot""".split()
_OF_GROUPS = ("agg", "count", "sum", "avg", "mean", "min", "max")
_ENDS = "load save table csv json parquet orc text jdbc saveAsTable insertInto".split()
_OPTIONS = ("format", "option", "options", "schema", "mode", "partitionBy")


def _give_up(*_given: Any) -> NoReturn:
    raise Refused("the job needs to know its tables")


@dataclasses.dataclass
class _Run:
    answers: dict[Form, bool]  # whether a table has a column. A new question gets a no
    writes: list[Form] = dataclasses.field(default_factory=list)


class _Names:
    """`df.columns`, which may only be asked whether it holds a name."""

    def __init__(self, form: Form, run: _Run) -> None:
        self._form, self._run = form, run

    def __contains__(self, name: str) -> bool:
        return self._run.answers.setdefault((self._form, _form(name, None)), False)

    __bool__ = __eq__ = __repr__ = __iter__ = __getattr__ = _give_up


class _Blind:
    """Passes for a DataFrame. `keeps` tells which of its parents' columns it still has."""

    __class__ = DataFrame  # type: ignore[assignment]

    def __init__(
        self,
        form: Form,
        run: "_Run",
        parents: Sequence["_Blind"] = (),
        keeps: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._form, self._run, self._parents, self._keeps = form, run, parents, keeps

    def _then(self, form: Form, keeps: Callable[[str], bool] = lambda _: False) -> "_Blind":
        return _Blind(form, self._run, [self], keeps)

    def _sources(self) -> set[Form]:
        return {x for parent in self._parents for x in parent._sources()} or {self._form}

    def _paths(self, bound: s.Bound) -> Iterator[tuple[int, ...]]:
        """Yield the sides of the joins through which a column of an earlier table has come."""
        if self is bound.frame[0]:
            yield ()
        elif self._keeps(bound.frame[1].lower()):
            for side, parent in enumerate(self._parents):
                yield from ((side,) * (len(self._parents) > 1) + x for x in parent._paths(bound))

    def __getitem__(self, name: Any) -> Column:
        if not (isinstance(name, str) and name.isidentifier()):
            _give_up()
        return Column(s.Bound((self, name), 0))

    def __getattr__(self, name: str) -> Any:
        name, is_grouped = _SYNONYMS.get(name, name), self._form[0] in ("groupBy", "rollup", "cube")
        if name in (_OF_GROUPS if is_grouped else (*_TAKE_COLUMNS, *_KEEP_COLUMNS, *_OTHER_STEPS)):
            return lambda *given, **named: self._step(name, given, named)
        if name == "agg":
            return self.groupBy().agg
        if name == "columns":
            return _Names(self._form, self._run)
        if name == "write":
            return _Chain((self._form,), self._run.writes.append)
        return (
            _give_up() if is_grouped or hasattr(DataFrame, name) or name[0] == "_" else self[name]
        )

    def _step(self, name: str, given: Sequence[Any], named: dict[str, Any]) -> "_Blind":
        if name in _TAKE_COLUMNS:
            given = columns_of(given)
            given = resolution.ordered(given) if name == "orderBy" and not named else given
        scope = self._parents[0] if name in _OF_GROUPS else self
        form = (name, self._form, _form(given, scope), _form(sorted(named.items()), scope))
        others = [x for x in (*given, *named.values()) if type(x) is _Blind]
        return _Blind(form, self._run, [self, *others], lambda _: name in _KEEP_COLUMNS)

    def filter(self, condition: Any) -> "_Blind":
        test = _form(parsed(condition) if isinstance(condition, str) else condition, self)
        tests = test[1] if test[0] == "and" else frozenset([test])
        return self._then(rules.filtered(self._form, tests), lambda _: True)

    def withColumn(self, colName: str, col: Column) -> "_Blind":
        form = ("with", self._form, colName, _form(col, self))
        return self._then(form, lambda name: name != colName.lower())

    def withColumns(self, colsMap: dict[str, Column]) -> "_Blind":
        df, names = self, list(colsMap)
        for i, (name, column) in enumerate(colsMap.items()):
            if rules.mentions(form := _form(column, self), names[:i]) or not rules.is_of_one_row(
                form
            ):
                _give_up()
            df = df.withColumn(name, column)
        return df

    def drop(self, *cols: Any) -> "_Blind":
        if not all(isinstance(x, str) for x in cols):
            return self._step("drop columns", cols, {})
        form = self._form if self._form[0] == "drop" else ("drop", self._form, frozenset())
        gone = {name.lower() for name in cols}
        return self._then((*form[:2], form[2].union(cols)), lambda name: name not in gone)

    def join(self, other: Any, on: Any = None, how: str | None = None) -> "_Blind":
        if type(other) is not _Blind:
            _give_up()
        is_apart = self._sources().isdisjoint(other._sources())
        both = _Blind((), self._run, [self, other], lambda _: is_apart)
        keys, kind = on if isinstance(on, list) else [on], (how or "inner").lower().replace("_", "")
        both._form = ("join", self._form, other._form, _form(keys, both), JOINS.get(kind))
        return both

    def transform(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return func(self, *args, **kwargs)

    def _itself(self, *_given: Any, **_named: Any) -> "_Blind":
        return self

    where, crossJoin = filter, join
    cache = persist = unpersist = hint = _itself
    __repr__ = __iter__ = _give_up


class _Chain:
    """A session, a reader or a writer. `end` is given all calls, up to the one that acts."""

    def __init__(self, calls: Form, end: Callable[[Form], Any]) -> None:
        self._calls, self._end = calls, end

    def __getattr__(self, name: str) -> Any:
        if name == "read":
            return _Chain(self._calls, self._end)
        if name not in (*_ENDS, *_OPTIONS):
            _give_up()

        def call(*given: Any, **named: Any) -> Any:
            self._calls, before = (*self._calls, (name, _form((given, named), None))), self._calls
            if name not in _ENDS:
                return self
            calls, self._calls = self._calls, before if name == "table" else self._calls
            return self._end(calls)

        return call


def _form(value: Any, scope: _Blind | None) -> Any:
    if type(value) is _Blind:
        return value._form
    match value:
        case Column():
            return _form(value._syntax, scope)
        case s.Name(parts):
            return ("column", (), parts)
        case s.Bound(frame=(_, name)) if scope and len(paths := list(scope._paths(value))) == 1:
            return ("column", paths[0], (name,))
        case s.Value(expr):
            return ("value", expr)
        case s.Apply(name, args) if value == s.Apply(name, args) and name not in UNSTEADY:
            return rules.applied(name, [_form(arg, scope) for arg in args])
        case s.Apply(name) if name not in UNSTEADY:
            return (name, _form(list(vars(value).values()), scope))
        case s.Cast(arg, kind, is_trying):
            return rules.cast(_form(arg, scope), kind, is_trying)
        case s.Alias() | s.Ordering() | s.Windowed() | s.Star(frame=None):
            fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
            return (type(value).__name__, _form(fields, scope))
        case list() | tuple():
            return ("list", *(_form(item, scope) for item in value))
        case dict():
            return ("dict", _form(list(value.items()), scope))
        case None | str() | int() | float():
            return ("constant", repr(value))
    _give_up()


def _outline(job: Job, count: int, flags: dict[int, bool], run: _Run) -> Any:
    session = Session(Reference(Layout([[]] for _ in range(count)), job.dialect))

    def blinded(value: Any) -> Any:
        if type(value) is DataFrame:
            return _Blind(("input", value._frame.relation), run)
        if type(value) is SparkSession:
            return _Chain((), lambda calls: _Blind(("read", calls, len(run.writes)), run))
        return value

    found = []

    def call() -> None:
        with job.running(session):
            result = job.function(*map(blinded, job.arguments(session, count, flags)))
            catalog = SparkSession.of(session).catalog
            if catalog._store.readings or catalog._store.writes:  # by a session of its own
                _give_up()
            found.append((_form(result, None), tuple(run.writes), frozenset(catalog._conf.items())))

    with sandbox.fresh_view():
        return _give_up() if isinstance(outcome_of(call), Raised) else found[0]


def _may_probe(text: str) -> bool:
    """Code may learn of a schema from an error or a missing attribute, where ours gives none."""
    handlers = (x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.ExceptHandler))
    leaps = (ast.Return, ast.Continue, ast.Break)
    return bool(
        re.search(r"\b(hasattr|getattr|suppress|finally|__exit__|type)\b[(:]", text)
    ) or any(
        not isinstance(x.body[-1], ast.Raise) or any(isinstance(y, leaps) for y in ast.walk(x))
        for x in handlers
    )


def are_alike(jobs: Sequence[Job], inputs: Sequence[Input], text: str) -> bool:
    """Return whether jobs of tables and flags, whose code is `text`, have the same outline."""
    others = {i: given for i, given in enumerate(inputs) if not given.table}
    if not all(x.plain and x.type == types.Scalar(bool) for x in others.values()):
        return False
    each = itertools.product((False, True), repeat=len(others))
    return len(others) <= MOST_QUESTIONS and all(
        _are_alike(jobs, len(inputs), dict(zip(others, x, strict=True)), text) for x in each
    )


def _are_alike(jobs: Sequence[Job], count: int, flags: dict[int, bool], text: str) -> bool:
    pending: list[dict[Form, bool]] = [{}]
    try:
        while pending and not _may_probe(text):
            known = len(answers := pending.pop())
            before, after = (_outline(job, count, flags, _Run(answers)) for job in jobs)
            if (
                rules.with_free_joins(before) != rules.with_free_joins(after)
                or len(answers) > MOST_QUESTIONS
            ):
                return False
            asked = list(answers.items())
            pending += (dict([*asked[:i], (asked[i][0], True)]) for i in range(known, len(asked)))
    except (Refused, FlowlawError, SyntaxError):
        return False
    return not pending
