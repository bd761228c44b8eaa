"""Each rule of the prover of relations proves its idiom, and not the twin that differs from it."""

import random
import time
from contextlib import suppress

import pytest

pytest.importorskip("sqlglot")

from query_idioms import KINDS, OPERANDS, filled
from query_pairs import relation, rows_of

from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations import goals
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.sql.schemas import tables_in
from flowlaw.spec.symbolic.machine import Floats

TABLES = dict(enumerate(tables_in("CREATE TABLE p (a INT PRIMARY KEY, b INT, c INT)", "spark")))
GIVEN = {name: options[1] for name, options in OPERANDS.items()}
GIVEN |= {"g": OPERANDS["f"][0], "i": "c - a"}
pytestmark = pytest.mark.campaign


def is_proved(left, right, is_brief=False):
    floats = Floats.UNBOUNDED if hazards.meets_nan([left, right]) else Floats.ROUNDED
    attempt = Attempt([], floats, time.monotonic() + 60, is_brief)
    with suppress(Unsupported, OutOfTime):
        how = {"is_ordered": False, "requires_determinism": True}
        return bool(goals.equivalence(attempt, TABLES, [], [left], [right], **how))
    return False


def differ(left, right):
    chance, values = random.Random(0), (-1, 0, 1, 2, None)
    for _ in range(200):
        rows = [(a, *chance.choices(values, k=2)) for a in chance.sample(range(-1, 4), 4)]
        with suppress(PySparkException):
            if rows_of(left, {0: rows}) != rows_of(right, {0: rows}):
                return True
    return False


@pytest.mark.parametrize("kind", KINDS)
def test_an_idiom_is_proved_and_its_twin_is_not(kind):
    first, second, twin = (relation(filled(form, "p", GIVEN)) for form in KINDS[kind][:3])
    assert is_proved(first, second)
    assert differ(first, twin)
    assert not is_proved(first, twin, is_brief=True)
