"""A loop over an unknown collection, which is run for one round that stands for all.

Two loops do the same if they start alike, and if each round ends alike when it starts alike.
"""

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

from flowlaw.diff.outlines.forms import (
    UNBOUND,
    Former,
    Handover,
    StandIn,
    State,
    content,
    form,
    looks,
)
from flowlaw.diff.outlines.frames.stand_ins import Frame, as_frame
from flowlaw.diff.outlines.syntax.excerpts import Excerpt
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Eventful, Run, Watch
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, derived, event, place, result_of

Getter = Callable[[], Any]
MOST_ROUNDS = 100  # that are run one by one


class Temporary(StandIn):
    """What a variable holds outside the round that has set it. It may not be used."""

    __getattr__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = give_up


def _has_a_value(value: Any) -> bool:
    return value is not UNBOUND and type(value) is not Temporary


class Pairs(list[Any]):
    """What a round puts into a dict."""

    def __setitem__(self, key: Any, value: Any) -> None:
        self.append((key, value))


class Quiet(Handover):
    """Of a step that only computes. It is no event, so it may move, and be shared or dropped."""

    unknown = Former.unknown

    def done(self, *parts: Any) -> Term:
        if self.mutables:
            raise Eventful(*place(self.run))
        return term("@round", parts, self.run.moment(self.unknowns))


class Loop:
    """`variables` give what its body sets, and `reads` is all else that it can reach.

    `shape` is a tuple for a target that unpacks.
    """

    is_unknown = True
    is_left = False  # by a `break`

    def __init__(
        self, run: Run, items: Any, shape: Any, variables: Sequence[Getter], reads: Sequence[Any]
    ) -> None:
        if items._label.op == "@variable":
            run.need("is not None", items._label)
        self._run, self._variables, self._needs = run, variables, len(run.notes.needs)
        self._starts = [*map(content, variables)]
        self._kind, self._place = items._kind_of_items, place(run)
        source = run.sources[self._place[0]]
        self._is_pure = (
            Trait.COLLECTION in items._traits
            and source.nodes[self._place[1]] not in source.eventful
        )
        self._effects, self._caches = run.effects, {*(run.added.since if run.added else ())}
        run.rounds += [self._place] * self._is_pure
        self._hand_over("loop", items, len(run.rounds))
        self._reads, self._state = reads, State(run).each(reads)
        self._shape = shape

    @property
    def items(self) -> list[Any]:
        return [self._item(self._shape, ())]

    def _hand_over(self, *more: Any) -> None:
        pairs = zip(self._starts, map(content, self._variables), strict=True)
        carried = [(x, y) for x, y in pairs if _has_a_value(x)]
        if any(type(x) is Frame and type(y) is not Frame for x, y in carried):
            give_up()
        self._handover = handover = (Quiet if self._is_pure else Handover)(self._run)
        self._label = handover.done(handover.each((*more, *(y for _, y in carried))))
        if not self._is_pure:
            self._run.views.clear()  # an earlier round may have made others

    def _unknown(self, *where: Any) -> Unknown:
        found = result_of(self._handover, term("@part", self._label, *where))
        if self._is_pure:
            found._origins = self._handover.unknowns
            found._traits |= self._handover.shared & Trait.DATA
        return found

    def _item(self, shape: Any, where: tuple[int, ...]) -> Any:
        if isinstance(shape, tuple):
            self._run.need("unpacks", self._label, where, len(shape))
            return tuple(self._item(part, (*where, i)) for i, part in enumerate(shape))
        found = self._unknown("item", where)
        found._parts = lambda count: self._item((None,) * count, where)
        return Unknown(found._label, self._run, self._kind) if self._kind and not where else found

    def variables(self) -> list[Any]:
        """Return what the variables may hold after any number of rounds."""
        found: list[Any] = []
        for i, start in enumerate(self._starts):
            value = self._unknown(sum(map(_has_a_value, self._starts[:i])))
            value._traits &= Trait.DATA
            value = as_frame(value) if type(start) is Frame else value
            found.append(value if _has_a_value(start) else Temporary())
        return found

    def end(self, *made: Any) -> list[Any]:
        if State(self._run).each(self._reads) != self._state:
            give_up()  # the next round would start from other objects
        if self._is_pure and self._run.effects != self._effects:
            raise Eventful(*self._place)
        if (added := self._run.added) and {*added.since} != self._caches:
            added.may_be_stale = True  # in the next round
        first, start = self._handover, self._unknown("start")
        del self._run.rounds[len(self._run.rounds) - self._is_pure :]
        self._hand_over("round", *[start] * self._is_pure, self.is_left, *made)
        self._handover.own_mutables += first.mutables
        found = self.variables()
        self._run.notes.needs.confine(self._needs, self._label)
        self._run.marked = len(self._run.notes.needs)
        return found

    def collector(self, empty: Any) -> list[Any]:
        return Pairs() if type(empty) is dict else []

    def collected(self, made: list[Any]) -> list[Any]:
        """As `end`, with a last value for all that the rounds have made."""
        is_a_dict = type(made) is Pairs
        variables = self.end(is_a_dict, *made)
        found = self._unknown("made")
        found._is_new = True
        found._traits |= Trait.DICT if is_a_dict else Trait.LIST
        return [*variables, found]


def numbers_of(run: Run, numbers: range) -> Unknown:
    found = Unknown(term("@range", repr(numbers)), run, traits=Trait.COLLECTION | Trait.SCALAR)
    found._kind_of_items = int
    return found


def written(run: Run, excerpt: Excerpt, items: Any, getters: Sequence[Getter], filled: str) -> Loop:
    """Start a `for` or a comprehension. There is a getter for each of its names.

    `filled` may name a new list or dict, to which it only adds.
    """
    node: Any = excerpt.node
    target = getattr(node, "generators", [node])[0].target
    own = {x.id for x in ast.walk(target) if isinstance(x, ast.Name)}
    assigned, given = excerpt.assigned, dict(zip(excerpt.names, getters, strict=True))
    variables = [(lambda: UNBOUND) if x in own else given[x] for x in assigned]
    reads = (content(getter) for name, getter in given.items() if name not in (*own, filled))
    return Loop(run, items, _shape(target), variables, [*filter(_has_a_value, reads)])


def _shape(target: Any) -> Any:
    return tuple(map(_shape, target.elts)) if isinstance(target, ast.Tuple) else None


def on_batches(run: Run, call: Callable[..., Any], method: Unknown, function: Any) -> Unknown:
    """As `foreachBatch`, which is a loop over DataFrames and their numbers."""
    loop = Loop(run, method, (None, None), [], [function])
    ((batch, number),) = loop.items
    call(function, as_frame(batch), number)
    (later := Former(run)).of(function)
    run.watches.append(Watch(look := functools.partial(looks, run, later.lasting), look()))
    loop.end()
    return event(run, method)


def reduced(run: Run, call: Callable[..., Any], function: Any, items: Any, *start: Any) -> Any:
    """As `functools.reduce`, which is a loop with one variable."""
    if start:
        (value,) = start
    else:
        run.need("has items", form(run, items))
        value, items = (derived(run, "[]", items, x, is_sure=True) for x in (0, slice(1, None)))
    loop = Loop(run, items, None, [lambda: value], [function])
    value = call(*loop.variables(), *loop.items)
    return loop.end()[0]
