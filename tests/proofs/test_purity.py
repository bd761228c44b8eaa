"""Functions whose result their arguments do not decide, which the analysis must not call pure."""

import hashlib
import random
import time
from collections import defaultdict
from datetime import datetime

import pytest

from flowlaw.spec.purity.effects import Analysis, Impure

SEEN, NESTED, LIMITS = [], ([],), {"a": 1}


def remembers(x, memory=[]):  # noqa: B006
    memory.append(x)
    return len(memory)


def aliases_a_global(x):
    mine = SEEN
    mine += [x]
    return len(mine)


def assigns_a_global(x):
    global LIMITS
    LIMITS = x


def orders_a_set(x):
    letters = set(x)
    return list(letters)


IMPURE = [
    remembers,
    aliases_a_global,
    assigns_a_global,
    orders_a_set,
    lambda x: SEEN.append(x),
    lambda x: NESTED[0].append(x),
    lambda x: LIMITS.setdefault(x, len(LIMITS)),
    lambda x: [remembers(y) for y in x],
    lambda x: sorted(x, key=remembers),
    lambda x: random.random(),
    lambda x: time.time(),
    lambda x: datetime.now(),
    lambda x: x.today(),
    lambda x: hash(x),
    lambda x: id(x),
    lambda x: x[0] is x[1],
    lambda x: "".join({*x}),
    lambda x: x.keys() & x.keys(),
    lambda x: list(map(set, x)),
    lambda x: str(y for y in x),
    lambda x: f"{hashlib.md5(x)}",
    lambda x: str(x.upper),
    lambda x: defaultdict(list),
    lambda x: next(iter(x)),
    lambda x: open(x).read(),  # noqa: SIM115
]


@pytest.mark.parametrize("function", IMPURE, ids=lambda f: str(f.__code__.co_firstlineno))
def test_what_its_arguments_do_not_decide_is_not_pure(function):
    with pytest.raises(Impure):
        Analysis(function, ())
