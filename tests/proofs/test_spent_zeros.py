"""Spark's driver merges partial results into the very zero that it was given."""

import time
from dataclasses import dataclass

import pytest

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job


@dataclass
class Tally:
    total: int = 0


SHARED = Tally()


def add(tally, x):
    tally.total += x
    return tally


def merge(a, b):
    return add(a, b.total)


def once(xs):
    return xs.aggregate(Tally(), add, merge).total


def twice(xs):
    zero = Tally()
    xs.aggregate(zero, add, merge)
    return xs.aggregate(zero, add, merge).total


def read_again(xs):
    zero = Tally()
    return xs.map(lambda x: Tally(x)).fold(zero, merge).total + zero.total


def on_a_global(xs):
    xs.aggregate(SHARED, add, merge)
    return xs.aggregate(SHARED, add, merge).total


def proof_against_a_sum(job):
    attempt = Attempt([as_input(int)], "real", time.monotonic() + 600)
    return attempt.equivalence(Job(job), Job(lambda xs: xs.sum()))


def test_a_zero_that_is_used_once_is_proved():
    assert proof_against_a_sum(once).method


@pytest.mark.parametrize("job", [twice, read_again, on_a_global])
def test_a_zero_that_is_used_again_is_not(job):
    with pytest.raises(Unsupported, match="zero"):
        proof_against_a_sum(job)
