"""What a sample does not show gets no proof, and what it does show stays out of reports."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

import pytest

import flowlaw
from flowlaw import FlowlawError, sample
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.reports import serialization
from flowlaw.spec.jobs.job import Job

PEOPLE = """\
name,email,card,day,eur
Ingrid Solheim,ingrid.solheim@example.org,4111-2718-2818-2845,1987-06-23,8125.75
Marco Bellini,marco.bellini@example.org,5500-3141-5926-5358,1979-11-27,9317.25
"""
SECRETS = r"(?i)ingrid|solheim|marco|bellini|example\.org|4111|2718|5500|3141|1987|1979|8125|9317"


def nothing(xs):
    return xs.filter(lambda x: False).count()


def counting(test):
    return lambda xs: xs.filter(test).count()


@pytest.mark.parametrize(
    ("rows", "test", "reason"),
    [
        ([{"id": 1, "x": None}], lambda r: r["x"] is not None, r"value for record\['x'\]"),
        ([{"id": 1, "x": None}], lambda r: r["x"], r"value for record\['x'\]"),
        ([{"id": 1, "x": None}], lambda r: r["x"] == "a", r"value for record\['x'\]"),
        ([{"id": 1, "x": None}], lambda r: isinstance(r["x"], str), r"value for record\['x'\]"),
        ([{"x": []}], lambda r: len(r["x"]) > 0, "an item of"),
        ([{"x": []}], lambda r: "a" in r["x"], "an item of"),
        ([{"x": [None]}], lambda r: any(r["x"]), "an item of"),
        ([{"x": {}}], lambda r: "a" in r["x"], "an entry in"),
        ([(1, ())], lambda r: len(r[1]), "every length"),
        ([(1,), (1, 2)], lambda r: len(r) > 2, "every length"),
        ([{"id": 1}], lambda r: r.get("coupon"), "the key 'coupon'"),
        ([{"id": 1}], lambda r: "coupon" in {**r, "n": 1}, "the key 'coupon'"),
        ([{"k": "", "a": 1}, {"k": "", "b": 1}], lambda r: "a" in r and "b" in r, "combination"),
    ],
)
def test_what_a_sample_does_not_show_gets_no_proof(rows, test, reason):
    verdict = flowlaw.equivalent(counting(test), nothing, sample(rows), timeout=60, examples=30)
    assert verdict.status == "tested" and verdict.bound is None
    assert re.search(f"the sample .*{reason}", verdict.reason)


def test_an_empty_column_is_unknown_and_the_others_are_proved(save):
    given = sample(save("id,eur\n1,\n2,\n"))
    verdict = flowlaw.equivalent(counting(lambda r: r.eur is None), nothing, given, examples=30)
    assert verdict.status == "tested" and "never has a value for record.eur" in verdict.reason
    verdict = flowlaw.equivalent(counting(lambda r: r.id < r.id), nothing, given, timeout=60)
    assert verdict.proved
    assert "type of xs: Row(id: int, eur: str | unknown), from the 2 records of" in str(verdict)


def test_an_optional_key_is_proved():
    given = sample([{"id": 1}, {"id": 2, "eur": 3}])
    jobs = counting(lambda r: "eur" in r), counting(lambda r: r.get("eur") is not None)
    assert flowlaw.equivalent(*jobs, given, timeout=60).proved


def by_domain(lines):
    rows = lines.filter(lambda x: not x.startswith("name")).map(lambda x: x.split(","))
    return rows.map(lambda r: ((r[1].split("@")[1], date.fromisoformat(r[3]).day > 0), float(r[4])))


def total(lines):
    return by_domain(lines).reduceByKey(lambda a, b: a + b)


def largest(lines):
    return by_domain(lines).reduceByKey(max)


def everything(verdict):
    return f"{verdict} {serialization.as_json(verdict)}"


def test_lines_are_made_up_in_the_same_shape(save):
    verdict = flowlaw.equivalent(total, largest, sample(save(PEOPLE)), timeout=60)
    assert verdict.refuted and not re.search(SECRETS, everything(verdict))

    def shape(line):
        return re.sub("[a-z]", "a", re.sub("[A-Z]", "A", re.sub(r"\d", "0", line)))

    assert set(map(shape, verdict.counterexample.inputs[0])) <= set(map(shape, PEOPLE.splitlines()))


def test_a_replayed_counterexample_is_not_made_up_again():
    jobs = lambda xs: xs.count(), lambda xs: xs.distinct().count()
    given = sample(["Ingrid\t8125"])
    found = flowlaw.equivalent(*jobs, given, timeout=60).counterexample
    again = flowlaw.equivalent(*jobs, given, timeout=60, replay=found.layouts).counterexample
    assert found.inputs == again.inputs == [["Aaaaaa\t1000"] * 2]


def test_a_time_in_a_line_stays_a_time():
    def hours(lines):
        return lines.map(lambda line: datetime.fromisoformat(line).hour)

    jobs = lambda xs: hours(xs).count(), lambda xs: hours(xs).distinct().count()
    verdict = flowlaw.equivalent(*jobs, sample(["1987-06-23T18:55:36Z"]), timeout=60)
    assert verdict.counterexample.inputs == [["2001-01-01T12:00:00Z"] * 2]


@dataclass(frozen=True)
class Card:
    number: str

    def __post_init__(self):
        if not re.fullmatch(r"\d{4}-\d{4}", self.number):
            raise ValueError


def test_nested_values_and_keys_are_made_up():
    rows = [
        {
            "owed": {"ingrid@example.org": Decimal("8125.75")},
            "seen": [(date(1987, 6, 23), datetime(1979, 11, 27, 5, 43), b"Solheim")],
            "card": Card("4111-2718"),
        }
    ]

    def is_full(r):
        return any(len(key) > 9 and eur > 0 for key, eur in r["owed"].items()) and r["seen"]

    verdict = flowlaw.equivalent(counting(is_full), nothing, sample(rows), timeout=60)
    assert verdict.refuted and not re.search(SECRETS, everything(verdict))


@pytest.mark.parametrize(
    "owed", [[{"Ingrid Solheim": 5}], [{"ingrid": 5}, {"marco": 7, "ingrid": 3}, None]]
)
def test_keys_that_the_program_does_not_name_are_data(owed):
    def amounts(xs):
        return xs.flatMap(lambda r: (r["owed"] or {}).values())

    jobs = lambda xs: amounts(xs).sum(), lambda xs: amounts(xs).distinct().sum()
    verdict = flowlaw.equivalent(*jobs, sample({"owed": x} for x in owed), timeout=60)
    assert verdict.refuted and not re.search(SECRETS, everything(verdict))
    assert "dict[str, int]" in verdict.inferred[0].type


def test_only_the_value_that_the_failure_needs_is_kept(save):
    given = sample(save(PEOPLE), of=str)
    jobs = counting(lambda x: x[:6][::-1] == "dirgnI"), nothing
    found = re.findall(SECRETS, everything(flowlaw.equivalent(*jobs, given, timeout=60)))
    assert {word.lower() for word in found} == {"ingrid"}


def test_a_verdict_so_far_holds_no_value(save):
    question = Equivalence([Job(total), Job(largest)], [sample(save(PEOPLE), of=str)], Options(60))
    sent = []
    inquiry.Inquiry(question, lambda _, content: sent.append(content)).verdict()
    verdicts = [x for x in sent if getattr(x, "refuted", False)]
    assert verdicts and not re.search(SECRETS, " ".join(map(everything, verdicts)))


@pytest.mark.parametrize("ask", [flowlaw.partition_independent, flowlaw.capture])
def test_an_error_holds_no_value(save, ask):
    given = sample(save(PEOPLE.partition("\n")[2], "a.txt"))
    with pytest.raises(FlowlawError, match="ValueError: invalid literal") as error:
        ask(lambda xs: xs.map(lambda x: int(x + "!")).sum(), given)
    assert not re.search(SECRETS, str(error.value))


@pytest.mark.campaign
def test_a_hang_and_a_constraint_show_no_value(save):
    def endless(line):
        while True:
            pass

    given = sample(save(PEOPLE.partition("\n")[2], "a.txt"))
    with pytest.raises(FlowlawError, match="did not return in time") as hang:
        flowlaw.partition_independent(lambda xs: xs.map(endless).count(), given, timeout=2)
    with pytest.raises(FlowlawError, match="ValueError on record 1 of") as refusal:
        flowlaw.partition_independent(nothing, flowlaw.dataset(given, where=int))
    assert not re.search(SECRETS, f"{hang.value} {refusal.value}")


def test_a_script_is_reported_on_made_up_lines(save, flowlaw_cli):
    save(PEOPLE, "people.txt")
    script = "from pyspark import SparkContext\nlines = SparkContext().textFile('people.txt')\n"
    save(script + "print(lines.filter(lambda x: '@' in x).count())\n", "all.py")
    save(script + "print(lines.filter(lambda x: '@' in x).distinct().count())\n", "some.py")
    status, printed, _ = flowlaw_cli("equiv", "all.py", "some.py", "--timeout", "60")
    assert status == 1 and "@" in printed and not re.search(SECRETS, printed)
