"""The six primitives of the monoid algebra, and how their partial results merge.

A bag is a list whose order means nothing. Each primitive `H` but `repeat` is a homomorphism:
`H(xs + ys) == merge(H(xs), H(ys))`, which is why partitions can be processed apart.
"""

import functools
import heapq
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, TypeVar

from flowlaw.spec.ir import backend

A = TypeVar("A")
B = TypeVar("B")
K = TypeVar("K")
Groups = list[tuple[K, list[A]]]
CoGroups = list[tuple[K, tuple[list[A], list[B]]]]


def flatmap(f: Callable[[A], Iterable[B]], xs: Iterable[A]) -> list[B]:
    return [y for x in xs for y in f(x)]


def groupby(pairs: Iterable[tuple[K, A]]) -> Groups[K, A]:
    groups: dict[K, list[A]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return list(groups.items())


def cogroup(xs: Iterable[tuple[K, A]], ys: Iterable[tuple[K, B]]) -> CoGroups[K, A, B]:
    left, right = dict(groupby(xs)), dict(groupby(ys))
    return [(key, (left.get(key, []), right.get(key, []))) for key in left | right]


def reduce(f: Callable[[A, A], A], xs: Iterable[A]) -> A:
    if not (items := list(xs)):
        raise ValueError("Can not reduce() empty RDD")
    return functools.reduce(f, items)


def orderby(pairs: Iterable[tuple[Any, A]], desc: bool = False) -> list[tuple[Any, A]]:
    return sorted(pairs, key=itemgetter(0), reverse=desc)


repeat = backend.repeat  # front ends need it too, so it lives below


def merge_groups(a: Groups[K, A], b: Groups[K, A]) -> Groups[K, A]:
    return [(key, flatmap(list, bags)) for key, bags in groupby(a + b)]


def merge_cogroups(a: CoGroups[K, A, B], b: CoGroups[K, A, B]) -> CoGroups[K, A, B]:
    return [
        (key, (flatmap(itemgetter(0), sides), flatmap(itemgetter(1), sides)))
        for key, sides in groupby(a + b)
    ]


def merge_sorted(a: list[tuple[Any, A]], b: list[tuple[Any, A]]) -> list[tuple[Any, A]]:
    return list(heapq.merge(a, b, key=itemgetter(0)))
