"""Pure functions that the solver knows only by name, and by a few facts."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from flowlaw.spec.errors import function_name
from flowlaw.spec.ir import terms as t
from flowlaw.spec.ir.terms import Term
from flowlaw.spec.lifter import loops
from flowlaw.spec.symbolic import admission, bags, comparisons, numbers
from flowlaw.spec.symbolic import values as v
from flowlaw.spec.symbolic.admission import admit
from flowlaw.spec.symbolic.machine import Machine, UnknownError
from flowlaw.spec.symbolic.values import Collection

_SORT_OF_CLASS = {bool: t.BOOL, int: t.INT, float: t.REAL, str: t.STR} | v.TIMES
_EXAMPLES: dict[str, Any] = {
    t.BOOL: True,
    t.INT: 1,
    t.REAL: 1.0,
    t.STR: "a",
    t.DATE: date.max,
    t.DATETIME: datetime.max,
    t.DURATION: timedelta.resolution,
}


@dataclass(frozen=True)
class _WithKeywords:
    """Passes its last arguments to `func` under these `names`."""

    func: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, *values: Any) -> Any:
        split = len(values) - len(self.names)
        return self.func(*values[:split], **dict(zip(self.names, values[split:], strict=True)))


def require_plain_text(m: Machine, value: Any) -> None:
    """Run the user's own `__str__` and `__repr__` in `value`, which must be pure and not raise."""
    for part in v.walk(value):
        for method in admission.own_text_methods(type(part)):
            shown = m.summarise(functools.partial(m.call, method, part))
            is_text = all(v.class_of(x) is str for _, x in v.options_of(shown.value))
            if not (is_text and m.proves(t.not_(shown.raises))):
                m.refuse(f"{method.__qualname__} may raise")


def _template(m: Machine, value: Any, holes: list[Term]) -> Any:
    """Return a hashable outline of `value`, and move its unknown parts to `holes`."""
    value = m.force(value)
    if v.is_scalar(value):
        if v.class_of(value) is float and (m.ieee or not isinstance(value, Term)):
            if isinstance(value, Term):
                m.refuse('a float is passed to a function that is not modelled under "ieee"')
            if value == 0:
                m.note_floats("shown")
            return "constant", repr(value), value
        holes.append(v.as_term(value))
        return "hole", holes[-1].sort
    if comparisons.is_constant(value) and not isinstance(value, range):
        require_plain_text(m, value)
        return "constant", repr(value), value
    if type(value) is tuple or (isinstance(value, Collection) and value.cls is list):
        members = loops.listed(m, loops.drain(m, value))
        if members is not None:
            return v.class_of(value), *(_template(m, member, holes) for member in members)
    if v.class_of(value) is dict and isinstance(value, Collection) and bags.is_fixed(value):
        if loops.entries(m, value).order is not v.Order.LISTED:
            m.refuse("the keys of a TypedDict may come in any order")
        return dict, *(_template(m, pair, holes) for pair in v.values_of(value.content))
    m.refuse(f"passing {v.class_name(value)} objects to this function is not modelled")


def _fill(template: Any, holes: list[Any]) -> Any:
    if template[0] in ("hole", "constant"):
        return holes.pop(0) if template[0] == "hole" else template[2]
    return template[0](_fill(part, holes) for part in template[1:])


def call(
    m: Machine,
    function: Callable[..., Any],
    returns: Any,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any] | None = None,
    *,
    raises: bool | type[Exception] = True,
    fact: Callable[[Term], Term] | None = None,
    least_length: int = 0,
) -> Any:
    """Apply `function`, which `returns` a scalar class, a list of strings, or a tuple of three.

    A rule that says `raises=False` promises that only the types of the arguments, and
    the constants among them, can make it fail.
    """
    if keywords:
        function, arguments = (
            _WithKeywords(function, (*keywords,)),
            (*arguments, *keywords.values()),
        )
    holes: list[Term] = []
    template = _template(m, tuple(arguments), holes)
    reals = [hole for hole in holes if hole.sort == t.REAL]
    if t.is_const(*holes) and not reals:
        result = numbers.natively(function, *_fill(template, [hole.data for hole in holes]))
        return v.detach(admit(result))
    if not raises:  # so any example shows whether it fails
        examples = [
            h.data if t.is_const(h) and h.sort != t.REAL else _EXAMPLES[h.sort] for h in holes
        ]
        numbers.natively(function, *_fill(template, examples))
    count = len(holes)
    if returns is str:
        holes += [numbers.shown_sign(m, x) for x in reals]

    def symbol(part: str, sort: str, read: Callable[..., Any], fact: Any = None) -> t.Symbol:
        def compute(*values: Any) -> Any:
            run = functools.partial(function, *_fill(template, list(values[:count])))
            return read(run, *values[len(holes) :])

        return t.Symbol((function_name(function) + part, function, template), sort, fact, compute)

    if raises:
        error = UnknownError if raises is True else raises
        m.raise_if(symbol(" raises", t.BOOL, _fails)(*holes), error)
    if returns is tuple:
        return tuple(symbol(f"[{i}]", t.STR, lambda run, i=i: run()[i])(*holes) for i in range(3))
    if returns is list:
        long_enough = functools.partial(t.le, t.const(least_length))
        length = symbol(" length", t.INT, lambda run: len(run()), long_enough)(*holes)
        item = symbol(" item", t.STR, lambda run, i: run()[i], fact)
        return Collection(list, bags.indexed(m, length, lambda i: item(*holes, i)))
    if returns is float:
        if m.ieee:
            m.refuse('this function is not modelled under floats="ieee"')
        numbers.note_float(m)
    return symbol("", _SORT_OF_CLASS[returns], lambda run: run(), fact)(*holes)


def _fails(run: Callable[[], Any]) -> bool:
    try:
        run()
    except Exception:
        return True
    return False
