"""Jobs in the forms that people write: each gets a right verdict, or a reason with a line."""

import ast
import csv
import dataclasses
import functools
import json
import linecache
import logging
import operator
import os
import random
import time
from datetime import date, datetime, timedelta
from typing import NamedTuple

import pytest

import flowlaw
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.source import syntax_of

PAIR = tuple[str, int]
log = logging.getLogger(__name__)


def prove(left, right, record=PAIR):
    """Ask the prover alone, so that no test run can hide a wrong proof."""
    attempt = Attempt([as_input(record)], "real", time.monotonic() + 60)
    return attempt.equivalence(Job(left), Job(right))


def mapping(function):
    return lambda records: records.map(function)


def unchanged(records):
    return records


def timed(job):
    @functools.wraps(job)
    def wrapper(*arguments, **keywords):
        start = time.perf_counter()
        result = job(*arguments, **keywords)
        log.info(f"{job.__name__} took {(time.perf_counter() - start) * 1000:.1f} ms")
        return result

    return wrapper


def reported(job):
    def wrapper(pairs):
        start = datetime.now()
        try:
            return job(pairs)
        except Exception as error:
            log.error(f"failed at {datetime.now().isoformat()}: {error!r}", extra={"job": "sales"})
            raise
        finally:
            print("took " + str(round((datetime.now() - start).total_seconds(), 1)))

    return wrapper


class Scale:
    def __init__(self, factor=1):
        self.factor = factor
        self.log = logging.getLogger("scale")

    def __call__(self, value):
        if self.log.isEnabledFor(logging.DEBUG):
            self.log.debug("scaling %d", value)
        return value * self.factor

    def run(self, pairs):
        return pairs.mapValues(self)


@functools.cache
def cached(value):
    return value


def scaled(pairs, *, factor):
    return pairs.mapValues(functools.partial(operator.mul, factor))


@pytest.mark.parametrize(
    "job",
    [
        timed(unchanged),
        reported(unchanged),
        Scale().run,
        lambda pairs: Scale(factor=1).run(pairs),
        functools.partial(scaled, factor=1),
        lambda pairs: pairs.mapValues(cached),
    ],
)
def test_the_form_of_a_job_costs_no_proof(job):
    assert prove(unchanged, job).method


def stamped(records):
    today = date.today()
    return records.map(lambda x: (x, today))


def fails_when_verbose(pair):
    if log.isEnabledFor(logging.DEBUG):
        log.debug("%d", 1 // pair[1])
    return pair


def restamped(pairs):
    start = time.time()
    for value in pairs.keys().collect():
        log.info(f"{start:.1f}")
        start = value
    return pairs


def rescaled(pairs):
    scale = Scale()
    result = scale.run(pairs)
    scale.__init__(2)
    return result


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (stamped, stamped),
        (lambda _: (time.time(),), lambda _: (time.time(),)),
        (unchanged, lambda xs: xs if time.time() else xs.distinct()),
        (unchanged, lambda xs: xs.filter(lambda _: random.random() < 2)),
        (unchanged, lambda xs: xs.filter(lambda _: not os.environ.get("UNSET"))),
        (unchanged, lambda xs: xs.filter(lambda _: log.isEnabledFor(logging.ERROR))),
        (unchanged, mapping(fails_when_verbose)),
        (unchanged, restamped),
        (unchanged, rescaled),
        (unchanged, lambda xs: xs if Scale(2)(1) == 1 else 0),
        (mapping(lambda x: str((x[1],))), mapping(lambda x: str(cached((x[1],))))),
    ],
)
def test_no_proof_rests_on_what_can_vary(left, right):
    with pytest.raises(Unsupported):
        prove(left, right)


def sale(line):
    try:
        record = json.loads(line)
        return [(str(record["shop"]), int(record.get("sold", 0)))]
    except (ValueError, KeyError):
        return []


def row(line):
    shop, sold = next(csv.reader([line], delimiter=";"))
    return [(shop, int(sold))]


def click(line):
    try:
        event = json.loads(line)
        if event.get("type") == "click" and "user" in event:
            yield f"{event['user']}", 1
    except ValueError as error:
        log.warning(f"skipped {line!r}: {error}")


def nights(line):
    first, last = map(date.fromisoformat, line.split())
    monday = first - timedelta(days=first.weekday())
    return [(monday.strftime("%Y-%m-%d"), (last - first).days)]


@pytest.mark.parametrize("parse", [sale, row, click, nights])
def test_a_shared_parser_costs_no_proof(parse):
    def grouped(lines):
        return lines.flatMap(parse).groupByKey().mapValues(sum)

    assert prove(grouped, lambda lines: lines.flatMap(parse).reduceByKey(operator.add), str).method


def or_zero(error):
    def parse(line):
        try:
            return int(json.loads(line)["n"])
        except error:
            return 0

    return parse


def either(line):
    a, b = json.loads(line)["a"], json.loads(line)["b"]
    picked = [(a if word else b,) for word in line.split()]
    return [int(x) for (x,) in picked]


@pytest.mark.campaign
@pytest.mark.parametrize(
    ("left", "right"),
    [
        (lambda x: int(json.loads(x)["a"]), lambda x: int(json.loads(x)["b"])),
        (lambda x: int(json.loads(x)["a"]), lambda x: float(json.loads(x)["a"])),
        (lambda x: str(json.loads(x)["a"]), lambda x: str(json.loads(x).get("a"))),
        (lambda x: str(json.loads(x).get("a", 0)), lambda x: str(json.loads(x).get("a", 0.0))),
        (lambda x: json.loads(x)["a"] is None, lambda x: (json.loads(x)["a"], False)[1]),
        (lambda x: isinstance(json.loads(x), dict), lambda x: (json.loads(x), False)[1]),
        (lambda x: (json.loads(x), x)[1], lambda x: x),
        (lambda x: (json.loads(x)["a"],), lambda x: (json.loads(x)["b"],)),
        (or_zero(ValueError), or_zero(json.JSONDecodeError)),
        (or_zero((ValueError, KeyError, TypeError)), or_zero(Exception)),
        (either, lambda x: [int(json.loads(x)["b"]) for _ in x.split()]),
        (lambda x: json.loads(x) == 1, lambda x: json.loads(x) is True),
        (lambda x: json.loads(x) > 1, lambda x: 1 > json.loads(x)),  # noqa: SIM300
        (lambda x: bool(timedelta(len(x))), lambda x: timedelta(len(x)) is not None),
        (lambda x: next(csv.reader([x])), lambda x: x.split(",")),
        (lambda x: next(csv.reader([x])), lambda x: next(csv.reader([x], delimiter=";"))),
        (lambda x: len(list(csv.reader([x, x]))), lambda x: (next(csv.reader([x])), 2)[1]),
    ],
)
def test_parsers_that_nearly_agree_are_not_proved(left, right):
    with pytest.raises(Unsupported):
        prove(mapping(left), mapping(right), str)


class Inverse(NamedTuple):
    n: int

    def __repr__(self):
        return str(1 // self.n)


def test_printing_by_the_users_own_code_must_not_fail():
    def shown(show):
        return prove(unchanged, mapping(lambda n: print(show(n)) or n), int).assumptions

    assert shown(abs) == shown(lambda n: Inverse(abs(n) % 9 + 1)) == ()
    with pytest.raises(Unsupported, match="__repr__ may raise"):
        shown(Inverse)


def test_chance_is_no_counterexample_and_its_line_is_named():
    def halved(records):
        kept = records.filter(lambda _: random.random() < 0.5)
        return kept

    with pytest.raises(flowlaw.FlowlawError, match="draws on chance") as raised:
        flowlaw.equivalent(halved, halved, int, timeout=60)
    assert "random.random()" in raised.value.where.source


def test_a_missing_keyword_is_no_counterexample():
    with pytest.raises(flowlaw.FlowlawError, match=r"partial\(scaled, factor=\.\.\.\)"):
        flowlaw.equivalent(unchanged, scaled, PAIR)


def test_a_filter_that_lets_more_pass_is_blamed_itself():
    def before(xs):
        return xs.filter(lambda x: x > 3).map(lambda x: x + 1)

    def after(xs):
        large = xs.filter(lambda x: x >= 3)
        return large.map(lambda x: x + 1)

    found = flowlaw.equivalent(before, after, int, timeout=60).counterexample
    assert "x >= 3" in found.where.source


def test_a_transform_of_beam_is_blamed_in_the_users_file(beam):
    found = flowlaw.equivalent(beam.Keys(), beam.Values(), PAIR, timeout=60).counterexample
    assert found.where.file == __file__


def test_a_notebook_cell_has_source_until_it_is_replaced(monkeypatch):
    name, cell = "/ipykernel_1/2.py", "import math\ndef job(x):\n    return math.floor(x)\n"
    namespace = {}
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    for text, found in ((cell, True), (cell.replace("floor", "ceil"), False)):
        monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
        assert (syntax_of(namespace["job"]) is not None) == found


@pytest.mark.parametrize(
    ("functions", "sources"),
    [
        ([lambda x: 1, lambda x: True], ["lambda x: 1", "lambda x: True"]),
        ([lambda x: 1, lambda x: 1, lambda x: x], ["lambda x: 1", "lambda x: 1", "lambda x: x"]),
        ([lambda x, f=lambda x: 2: 1], ["lambda x, f=lambda x: 2: 1"]),
        ([(lambda: lambda: 1)(), lambda: 2], ["lambda: 1", "lambda: 2"]),
    ],
)
def test_constant_lambdas_on_one_line_are_told_apart(functions, sources):
    assert [ast.unparse(syntax_of(function)) for function in functions] == sources


JOBS = """
class Daily:
    def run(self, xs):
        return xs

class Weekly(Daily):
    def __init__(self, week):
        self.week = week
"""


def test_a_method_is_a_target_if_its_class_needs_no_arguments(write, flowlaw_cli):
    write("periods.py", JOBS)
    status, out, _ = flowlaw_cli("check", "periods.py:Daily.run", "--input", "int")
    assert (status, "PROVED" in out) == (0, True)
    _, _, error = flowlaw_cli("check", "periods.py:Weekly.run", "--input", "int")
    assert "periods.py:6" in error and "periods.py:Weekly(...)" in error


def one_list_for_all(pair):
    row = [0]
    for n in (1, 2):
        row[0] = n
        yield row


def reads_a_reused_list(pairs):
    return pairs.flatMap(one_list_for_all).map(lambda row: row[0])


def captures_a_generator(pairs):
    numbers = (n for n in (1, 2))
    return pairs.flatMap(lambda pair: [2, 2] if numbers else [])


class ShipsItself:
    def __init__(self, pairs, results):
        self.n = 1
        results.append(pairs.map(lambda pair: (pair, self.n)).groupByKey().flatMap(lambda g: g[1]))
        self.n = 2


def ships_an_unfinished_object(pairs):
    ShipsItself(pairs, results := [])
    return results[0].union(results[0])


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (reads_a_reused_list, "after it has yielded"),
        (captures_a_generator, "sent to a task"),
        (ships_an_unfinished_object, "inside `__init__`"),
    ],
)
def test_an_object_that_changes_on_its_way_gets_no_proof(job, reason):
    with pytest.raises(Unsupported, match=reason):
        prove(job, lambda pairs: pairs.flatMap(lambda pair: [2, 2]))


@dataclasses.dataclass(frozen=True, order=True)
class Stock:
    count: int
    shelf: int

    def __post_init__(self):
        if self.count < 0:
            raise ValueError(self.count)


class Totals(NamedTuple):
    count: int
    amount: int

    def __add__(self, other):
        return Totals(self.count + other.count, self.amount + other.amount)


def settled(row):
    match row:
        case key, (amount, None):
            return key, amount
        case key, (amount, int(refund)):
            return key, amount - refund


@pytest.mark.parametrize(
    ("record", "job", "same"),
    [
        (
            tuple[str, Stock],
            lambda r: r.groupByKey().mapValues(max),
            lambda r: r.reduceByKey(max),
        ),
        (
            tuple[str, Totals],
            lambda r: r.groupByKey().mapValues(lambda group: sum(group, Totals(0, 0))),
            lambda r: r.reduceByKey(operator.add),
        ),
        (
            tuple[str, tuple[int, int | None]],
            mapping(settled),
            lambda r: r.mapValues(lambda pair: pair[0] - (pair[1] or 0)),
        ),
    ],
)
def test_records_with_methods_and_patterns_cost_no_proof(record, job, same):
    assert prove(job, same, record)
