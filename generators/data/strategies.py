"""Hypothesis strategies for records, datasets and layouts."""

import itertools
from collections.abc import Sequence
from typing import Any
from unittest import mock

import hypothesis
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from flowlaw.semantics.placement.layout import Partitions
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.ir import types

POOL_SIZE = 150


def _values(kind: types.Type, ieee: bool) -> st.SearchStrategy[Any]:
    match kind:
        case types.Constant(value):
            return st.just(value)
        case types.Unseen():
            return st.nothing()
        case types.Many(cls, types.Unseen()):
            return st.builds(cls)
        case types.OneOf(options):
            return st.one_of([_values(option, ieee) for option in options])
        case types.Struct(_, _, fields):
            return st.tuples(*(_values(field, ieee) for field in fields)).map(kind.build)
        case types.Many(cls, element):
            return st.lists(_values(element, ieee), max_size=6).map(cls)
    # Half of all draws come from a few values, so that keys meet and records repeat.
    if kind.cls is float:
        exact = st.integers(-(2**20), 2**20).map(lambda n: n / 8)
        return st.integers(-2, 2).map(float) | (st.floats() if ieee else exact)
    if kind.cls is str:
        return st.sampled_from(["a", "b", "c"]) | st.text(max_size=8)
    return st.integers(-2, 2) | st.integers() if kind.cls is int else st.from_type(kind.cls)


def records(element: Any, floats: str = "real") -> st.SearchStrategy[Any]:
    """Return a strategy for one record of an element type, `dataset(...)` or `sample(...)`."""
    given = as_input(element)
    found = given.strategy if given.type is None else _values(given.type, floats == "ieee")
    found = st.sampled_from(given.samples) | found if given.samples else found
    return found if given.where is None else found.filter(given.where)


def datasets(
    element: Any, max_size: int = 12, floats: str = "real"
) -> st.SearchStrategy[list[Any]]:
    """Return a strategy for lists of records that meet the constraints of `element`."""
    given = as_input(element)
    sizes = {"min_size": given.min_size, "max_size": max(max_size, given.min_size)}
    return st.lists(records(given, floats), unique_by=given.unique, **sizes)  # type: ignore


@st.composite
def layouts(
    draw: st.DrawFn, data: Sequence[Any], max_partitions: int = 4, ordered: bool = False
) -> Partitions:
    """Return a strategy for the ways to hold `data` in partitions, empty ones included."""
    items = list(data if ordered else draw(st.permutations(data)))
    cuts = sorted(draw(st.lists(st.integers(0, len(items)), max_size=max_partitions - 1)))
    return [items[a:b] for a, b in itertools.pairwise([0, *cuts, len(items)])]


def draw_many(strategy: st.SearchStrategy[Any], seed: int) -> list[Any]:
    """Return records of a user's strategy, simplest first."""
    drawn: list[Any] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=POOL_SIZE,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def keep(record: Any) -> None:
        drawn.append(record)

    try:
        # It would parse every loaded module for constants, which is slow and makes seeds differ.
        with mock.patch.object(providers, "is_local_module_file", lambda _: False, create=True):
            keep()
    except hypothesis.errors.HypothesisException as error:
        raise FlowlawError(f"the strategy {strategy!r} gives no records: {error}") from None
    return drawn
