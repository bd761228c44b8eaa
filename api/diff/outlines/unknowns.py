"""Stand-ins for Python values of which nothing is known.

What is computed from one is another. Whatever may have an effect is noted as an event, and a job
is run once for each way in which its tests of them can go.
"""

import itertools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from types import FrameType
from typing import Any

from flowlaw.diff.outlines.forms import Former, Handover, StandIn, form, require_unshared
from flowlaw.diff.outlines.frames.scopes import Given
from flowlaw.diff.outlines.syntax.excerpts import ACTIVE, CHANGING
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait, of_annotation
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.columns.column import Column, value_of

# These modules act for the job.
_ACTING = """unknowns hooks calls functions texts attempts loops lookups sizes libraries
frames.results frames.stand_ins"""
_ON_BEHALF = [f"{__package__}.{name}" for name in _ACTING.split()]
_OF_LITERALS = (
    "",
    *"lit when otherwise between eqNullSafe contains startswith endswith isin".split(),
)
_NUMBERS = (int, float)
OF_SESSIONS = frozenset(["sql", "set"])  # what code that has one may do
_LET_FAILURES_PASS = frozenset(
    """open getOrCreate SparkContext connect cursor begin start_run closing TemporaryDirectory
    NamedTemporaryFile ZipFile ThreadPoolExecutor Session urlopen""".split()
)
_serials = itertools.count()


def place(run: Run) -> tuple[str, int]:
    """Return where the job is. A library that meets an unknown must not learn anything of it."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") in _ON_BEHALF:
        frame = frame.f_back
    if frame is None or frame.f_code.co_filename not in run.sources:
        give_up()
    return frame.f_code.co_filename, frame.f_lineno


def may_be_none(value: Any) -> bool:
    """A parameter may be None, whatever its annotation says."""
    return is_unknown(value) and value._label.op == "@variable"


def require_values(operands: Iterable[Any]) -> None:
    for value in filter(may_be_none, operands):
        value._run.need("is not None", value._label)


def _operator(sign: str, is_reflected: bool = False) -> Callable[["Unknown", Any], Any]:
    def compute(self: "Unknown", other: Any) -> Any:
        if type(other) is Column and sign not in "&|":
            return NotImplemented
        place(self._run)
        pair = (other, self) if is_reflected else (self, other)
        kinds = [x._kind if is_unknown(x) else type(x) for x in pair]
        if sign == "+" and kinds == [str, str]:
            require_values(pair)
            return text(self._run, pair)
        if is_reflected and type(other) not in (str, tuple, *_NUMBERS):
            give_up()  # this may be `+=`, which changes a list
        if sign in ("|", ">>"):  # Beam and Airflow build their graphs with these
            return event(self._run, sign, *pair)
        is_number = {*kinds} <= {*_NUMBERS} and sign in "+-*/"
        kind = (int if kinds == [int, int] and sign != "/" else float) if is_number else None
        is_sure = kind is float and sign in "+-" and not any(map(may_be_none, pair))
        return derived(self._run, sign, *pair, kind=kind, is_sure=is_sure)

    return compute


def _in_place(sign: str) -> Callable[["Unknown", Any], Any]:
    def compute(self: "Unknown", other: Any) -> Any:
        return NotImplemented if Trait.FROZEN in self._traits else self._changed(f"{sign}=", other)

    return compute


def _comparison(sign: str) -> Callable[["Unknown", Any], Any]:
    def compare(self: "Unknown", other: Any) -> Any:
        if type(other) is Column:
            return NotImplemented
        where, kind = place(self._run), other._kind if is_unknown(other) else type(other)
        if sign in ("==", "!=") and type(other) in (str, int) and self._kind in (None, kind):
            return _compared(self, sign, other)
        if {self._kind, kind} not in ({str}, {int}):
            return derived(self._run, sign, self, other)
        a, b = (form(self._run, x) for x in (self, other))
        if sign in ("==", "!="):
            return self._run.ask(where, "==", frozenset([a, b])) == (sign == "==")
        require_values((self, other))
        pair = (a, b) if sign in ("<", ">=") else (b, a)
        return self._run.ask(where, "<", *pair) == (sign in ("<", ">"))

    return compare


def _compared(value: "Unknown", sign: str, constant: str | int) -> Any:
    run, label = value._run, value._identity

    def test() -> bool:
        if value._kind is None:
            run.need("is one value", label)  # and no array, which cannot be tested
        return run.equals(place(run), label, constant) == (sign == "==")

    if value._kind:
        return test()
    found = derived(run, sign, value, constant, is_sure=True)
    found._test = test
    return found


def _unary(sign: str) -> Callable[["Unknown"], Any]:
    return lambda self: place(self._run) and derived(self._run, sign, self)


class Unknown(StandIn):
    """`kind` is its class, if that is known to be `str`, `int` or `float`."""

    _words: frozenset[str] = frozenset()
    _origins: Sequence["Unknown"] | None = None  # what it was computed from, with no effect
    _frame: Any = None  # what it has turned out to be
    _name = ""  # of the attribute that it is
    _maker = ""  # the name of the function that has returned it
    _may_mutate = _may_be_unbound = False
    _kind_of_items: Any = None
    _parts: Callable[[int], Any] | None = None  # what it unpacks to, if it is a loop's item
    _test: Callable[[], bool] | None = None  # whether it is true, if it is a comparison

    def __init__(self, label: Term, run: Run, kind: Any = None, traits: Trait = Trait.NONE) -> None:
        self._label, self._run, self._kind, self._serial = label, run, kind, next(_serials)
        self._traits = Trait.SCALAR if kind else traits

    def _handed(self, former: Former) -> Any:
        return former.unknown(self)

    @property
    def _identity(self) -> Any:
        """Which object it is, whatever that holds by now."""
        return self._handed(Former(self._run))

    def _mark(self, number: int) -> None:
        """Two equal computations may give two lists, of which skipped code changes only one."""
        if self._origins is not None and Trait.FROZEN not in self._traits:
            self._label = term("@after", self._label, number)
            for origin in self._origins:
                origin._mark(number)

    def _may_hold_anything(self) -> None:
        if Trait.FROZEN not in self._traits and self._label.op != "@library":
            self._traits &= ~Trait.PLAIN
        for origin in self._origins or ():
            origin._may_hold_anything()

    def _is_none(self) -> bool:
        return self._run.ask(place(self._run), "is", self._identity, "None")

    def _length(self) -> "Unknown | None":
        return None

    def _unpacked(self, count: int) -> Sequence["Unknown"]:
        if self._parts:
            return self._parts(count)  # type: ignore[no-any-return]
        is_steady = Trait.COLLECTION in self._traits
        whole = self if is_steady else event(self._run, "unpacks", self, count)
        self._run.need("unpacks", form(self._run, whole), count)
        how = "[]" if Trait.LIST in self._traits else "in turn"
        return [derived(self._run, how, whole, i, is_sure=True) for i in range(count)]

    def _changed(self, how: str, *given: Any) -> Any:
        place(self._run)
        owner = self._origins[0] if how == "()" and self._origins else self
        if owner._mutables and not owner._is_new:
            require_unshared(self._run, owner._mutables)  # it may be one of them
            give_up()
        found = event(self._run, how, self, *given)
        owner._mutables = found._mutables
        if Trait.PLAIN not in found._traits:
            owner._may_hold_anything()
        return found

    # What Spark's functions ask

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        if self._kind is None and sys._getframe(1).f_globals["__name__"].startswith("flowlaw.spec"):
            self._as_text()
            return str
        return self._kind or give_up()

    def _as_text(self) -> None:
        if self._kind is not str:
            self._run.names.add(self._label if self._label in self._run.likely else give_up())

    def _given(self, role: str, *how: Any) -> Given:
        """Its number tells it from others where a Column is printed."""
        self._run.kept.append(label := term("@argument", form(self._run, self), *how))
        return Given(role, (value_of(id(label)),), label=label)

    def flowlaw_name(self) -> Given:
        self._run.need("is a name", self._label)
        if self._kind is None and sys._getframe(2).f_code is functions.col.__code__:
            self._run.texts.add(self._label)
            self._run.likely.add(self._label)
        if self._kind is not str and self._label not in self._run.likely:
            return self._given("anything", "as a name")
        self._as_text()
        return self._given("name")

    def flowlaw_value(self) -> Given:
        """Only `lit` takes a list, and to most other functions None has a meaning of its own."""
        run, callee = self._run, self._run.callee
        if self._kind is None:
            run.need("is a value", self._label)
            if callee != "lit" and Trait.FROZEN not in self._traits:
                run.need("is no list", form(run, self))
        is_plain = Trait.PLAIN in self._traits or self._label in run.tested
        is_sure = callee in _OF_LITERALS or (self._kind and not may_be_none(self))
        return self._given("value" if is_plain else "anything", *[callee] * (not is_sure))

    # What the job may do

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            give_up()
        place(self._run)
        if self._frame is not None:
            return getattr(self._frame, name)
        if f"{ACTIVE} {name}" in self._words:
            event(self._run, ".", self, name)
        found = derived(self._run, ".", self, name)
        found._name = name
        return found

    def __getitem__(self, key: Any) -> Any:
        place(self._run)
        if self._frame is not None:
            return self._frame[key]
        if type(key) is int and key == 0:
            self._run.need("has items", form(self._run, self))
        kind = self._kind_of_items if type(key) in (int, str) else None
        return derived(self._run, "[]", self, key, kind=kind)

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        place(self._run)
        changes = self._changed if self._name in CHANGING else None
        return changes("()", given, (*named.items(),)) if changes else called(self, given, named)

    def __bool__(self) -> bool:
        self._run.tested.add(self._label)
        if self._test:
            return self._test()
        return self._run.ask(place(self._run), "is true", form(self._run, self))

    def __contains__(self, item: Any) -> bool:
        return bool(place(self._run) and derived(self._run, "in", item, self))

    def __setattr__(self, name: str, value: Any) -> None:
        if sys._getframe(1).f_globals["__name__"].startswith(f"{__package__}."):
            vars(self)[name] = value
        else:
            self._changed(".=", name, value)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._changed("[]=", key, value)

    def __enter__(self) -> Any:
        is_users = not self._words.isdisjoint(["__exit__", "contextmanager"])
        may_suppress = is_users or self._maker not in _LET_FAILURES_PASS
        return give_up() if may_suppress else place(self._run) and event(self._run, "with", self)

    def __exit__(self, _cls: Any, error: Any, _traceback: Any) -> None:
        if error is None:
            event(self._run, "end", self)
        elif isinstance(error, Exception | SystemExit):
            give_up()  # it might be suppressed

    __add__, __sub__, __mul__, __truediv__, __and__, __or__, __mod__ = map(_operator, "+-*/&|%")
    __floordiv__, __rshift__ = _operator("//"), _operator(">>")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(sign, True) for sign in "+-*/")
    __iadd__, __isub__, __imul__, __iand__, __ior__ = map(_in_place, "+-*&|")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_comparison, "== != < <= > >=".split())
    __neg__, __invert__ = map(_unary, "-~")
    __hash__ = __repr__ = __str__ = __format__ = __iter__ = __len__ = __reduce_ex__ = give_up
    __delattr__ = __index__ = __fspath__ = __dir__ = give_up


Unknown.__name__ = "str"  # `sum` and `max` tell the name of a column from a list by that


def is_unknown(value: Any) -> bool:
    return issubclass(type(value), Unknown)


def result_of(former: Former, label: Term, kind: Any = None) -> Unknown:
    """Return an unknown that may hold on to whatever its step was given."""
    found = Unknown(label, former.run, kind)
    if kind is None:
        found._traits = Trait.PLAIN if former.is_plain else Trait.NONE
        found._mutables = former.mutables
        if former.has_functions:
            found._words, found._may_mutate = frozenset(former.words), former.has_mutators
    return found


def derived(run: Run, *values: Any, kind: Any = None, is_sure: bool = False) -> Unknown:
    """Return the result of a step that changes nothing. Unless it `is_sure`, it may raise."""
    forms = (former := Former(run)).each(values)
    label = term("@derived", forms, run.moment(former.unknowns))
    if not is_sure:
        run.need(label)
    run.may_read_files |= former.may_read_files
    former.has_functions = True  # a method is reached in this way
    found = result_of(former, label, kind)
    found._origins = former.unknowns
    found._traits |= former.shared & Trait.SCALAR
    return found


def event(run: Run, *values: Any) -> Unknown:
    """Return the result of a step that may do anything."""
    handover = Handover(run)
    found = result_of(handover, handover.done(handover.each(values)))
    found._words |= OF_SESSIONS if "getOrCreate" in handover.words else set()
    return found


def called(function: Unknown, given: Sequence[Any], named: dict[str, Any]) -> Unknown:
    found = event(function._run, "()", function, tuple(given), (*named.items(),))
    found._maker = function._name
    return found


def parts_of(value: Unknown) -> Sequence[str | Term]:
    return value._label.args if value._label.op == "@text" else [value._label]


def text(run: Run, parts: Iterable[Any]) -> Any:
    """Join texts, of which some may be unknown."""
    flat: list[Any] = []
    for part in parts:
        for each in parts_of(part) if is_unknown(part) else [part]:
            if flat and type(each) is type(flat[-1]) is str:
                flat[-1] += each
            elif each != "":
                flat.append(each)
    if all(type(part) is str for part in flat):
        return "".join(flat)
    found = Unknown(term("@text", *flat), run, str)
    found._words = frozenset(re.findall(r"\w+", " ".join(x for x in flat if type(x) is str)))
    return found


def variable(name: str, hint: str, run: Run) -> Any:
    """Return a stand-in for any value of a parameter with the annotation `hint`."""
    kind, traits, kind_of_items = of_annotation(hint)
    found = Unknown(term("@variable", name), run, kind, traits)
    found._kind_of_items = kind_of_items
    found._words = OF_SESSIONS if "spark" in f"{name} {hint}".lower() else frozenset()
    return Column(found._given("anything")) if hint.rpartition(".")[2] == "Column" else found
