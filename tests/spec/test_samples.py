"""Sample files as people save them: the same records as a clean file, or a message."""

import csv
import gzip
import io
import json
import random
import sys
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple, TypedDict

import pytest
from conftest import need

import flowlaw
from flowlaw import Bag, FlowlawError, sample
from flowlaw.reports import serialization
from flowlaw.spec import limits
from flowlaw.spec.inputs.descriptions import as_input

CLEAN = "shop,eur,day,zip\nZoë,1234.5,2024-01-15,01234\nBo,3.25,2024-02-03,99999\n"
ROWS = [("Zoë", 1234.5, date(2024, 1, 15), "01234"), ("Bo", 3.25, date(2024, 2, 3), "99999")]
GERMAN = "shop;eur;day;zip\nZoë;1.234,5;15.01.2024;01234\nBo;3,25;03.02.2024;99999\n"


class Sale(NamedTuple):
    eur: float
    shop: str


@dataclass(frozen=True)
class Visit:
    day: date
    zip: int | None


class Shop(TypedDict):
    shop: str


def records(path, **keywords):
    return list(as_input(sample(path, **keywords)).samples)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        *(CLEAN.replace(",", x) for x in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", x) for x in ("\r\n", "\r", "\n\n", ",\n", "\n,,,\n")),
        *(x + CLEAN for x in ("Sales\n\n", "Sales,,,\n", "Sales, 2024\nby,me\n", "sep=,\r\n")),
        GERMAN,
    ],
    ids=lambda _: "",
)
def test_a_table_reads_the_same_however_it_was_saved(save, content):
    found = records(save(content))
    assert found == ROWS and found[0].eur == 1234.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: not text in UTF-8.*encoding="),
        ("a,day\nx,01/02/2024\n", "line 2: .*could be 2024-02-01 or 2024-01-02"),
        ("a;n\nx;1.234\n", "line 2: .*could be 1.234 or 1234"),
        ('a,n\nx,"1,234"\n', "line 2: .*could be 1234 or 1.234"),
        ("a,n\nx,1\ny,2\nz,#REF!\n", "line 4: '#REF!' in column n"),
        ("a,n\nx,1\ny,2\nTotal,3\n", "line 4: this row totals"),
        ("a;n\nx;1,5\ny;2\nSumme;3,5\n", "line 4: this row totals"),
        ("a,n\nw,1\nx,2\ny,3\nz,4\n,10\n", "line 6: this row totals"),
        ("a,n\n,kg\nx,1\ny,2\n", "line 2: this row holds units"),
        ("eur\tn\n1,5\t1.234\n", "line 2: .*could be 1.234 or 1234"),
        ("host;n\n192.168.100.200;1.234\n", "line 2: .*could be 1.234 or 1234"),
        ("a,n\nx,1\ny,2,5\nz,3\n", "line 3: 3 fields, not 2"),
        ("n\n1,5\n2,5\n", "line 2: 2 fields, not 1"),
        ('a,n\n"x,1\ny,2\n', "line 2: not valid csv"),
        ("a,a\n1,2\n", "line 1: two columns have one name"),
        ("a,b;c\nd,e;f\n", "the separator could be ',' or ';'"),
        ("a,n\n", "has no records"),
    ],
)
def test_a_doubt_is_named(save, content, message):
    with pytest.raises(FlowlawError, match=message):
        records(save(content))


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.jsonl"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_encoding_is_refused_until_it_is_named(save, name, encoding):
    text = '{"shop": "Zoë"}\n' if name == "a.jsonl" else CLEAN
    expected = records(save(text, name))
    with pytest.raises(FlowlawError, match=r"line \d: not text in UTF-8.*encoding="):
        sample(save(text.encode(encoding), name))
    assert records(name, encoding=encoding) == expected


def test_a_wrong_encoding_is_refused(save):
    path = save("città,n\nPerù,1\n".encode("cp1252"))
    for encoding in ("ascii", "hex", "undefined", "no such", "\0", 1252):
        with pytest.raises(FlowlawError, match="encoding"):
            sample(path, encoding=encoding)


def test_totals_are_seen_in_columns_that_the_type_leaves_out(save):
    with pytest.raises(FlowlawError, match="this row totals"):
        records(save("shop,n\nx,1\ny,2\nTotal,3\n"), of=Shop)


def test_years_can_name_columns(save):
    assert records(save("land,2023,2024\nx,1,2\n")) == [("x", 1, 2)]
    assert len(records(save("x,2023,2024\ny,1999,2001\n"))) == 2


def test_the_order_and_case_of_keys_do_not_matter(save):
    path = save('{"Day": "2024-01-15", "ZIP": 1}\n{"ZIP": 2, "Day": "2024-01-16"}', "a.jsonl")
    assert [visit.zip for visit in records(path, of=Visit)] == [1, 2]
    path = save('{"a": 1, "b": 2}\n{"b": 4, "a": 3}', "a.jsonl")
    assert records(path, of=tuple[int, int]) == [(1, 2), (3, 4)]


def test_gaps_and_missing_headers(save):
    assert records(save("a,n\nx,\n,2\ny,n/a\n")) == [("x", None), ("", 2), ("y", None)]
    assert records(save("x;1,5\ny;2,5\n")) == [("x", 1.5), ("y", 2.5)]
    assert records(save("a,b\nb,c\n"), header=False) == [("a", "b"), ("b", "c")]
    with pytest.raises(FlowlawError, match="a header or a record"):
        records("a.csv", of=tuple[str, str])


def test_records_follow_the_type(save):
    as_json = json.dumps([r._asdict() for r in records(save(CLEAN))], default=str)
    for path in (save(GERMAN), save(as_json, "a.json")):
        assert records(path, of=Sale) == [Sale(1234.5, "Zoë"), Sale(3.25, "Bo")]
        assert records(path, of=Visit)[0] == Visit(date(2024, 1, 15), 1234)
        assert records(path, of=Shop) == [{"shop": "Zoë"}, {"shop": "Bo"}]
        assert records(path, of=tuple[str, float, date, str]) == ROWS
    assert records(save("Sales\n\n" + GERMAN), of=str) == GERMAN.splitlines()


def test_compressed_parts_and_the_limit(save, monkeypatch):
    save("", "out/_SUCCESS")
    save(CLEAN, "out/part-0.csv")
    save(gzip.compress(CLEAN.encode()), "out/part-1.csv.gz")
    assert records("out") == ROWS * 2
    with pytest.raises(FlowlawError, match="cannot read"):
        sample(save(gzip.compress(CLEAN.encode())[:-9], "cut.csv.gz"))
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    for path in ("out", save(gzip.compress(b"a\n" * 1000), "small.gz")):
        with pytest.raises(FlowlawError, match="which is the limit"):
            sample(path)


@pytest.mark.engine
def test_parquet(save, monkeypatch):
    arrow, parquet = need("pyarrow"), need("pyarrow.parquet")
    table = arrow.table({"shop": ["a"], "eur": [2.5], "at": [datetime(2024, 1, 2, 3)]})
    parquet.write_table(table, "a.parquet")
    parquet.write_to_dataset(table, "parts", partition_cols=["shop"], use_threads=False)
    assert records("a.parquet") == [("a", 2.5, datetime(2024, 1, 2, 3))]
    assert records("parts", of=Sale) == [Sale(2.5, "a")]
    with pytest.raises(FlowlawError, match="as Parquet"):
        sample(save("no table", "b.parquet"))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(FlowlawError, match="pip install pyarrow"):
        sample("a.parquet")


def test_a_job_gets_what_it_takes(save, flowlaw_cli):
    save(CLEAN)
    jobs = {
        "xs.map(lambda r: r.eur)": "1234.5\n3.25\n",
        "xs.map(lambda r: r['eur'])": "1234.5\n3.25\n",
        "xs.map(lambda line: line.split(',')[1])": "eur\n1234.5\n3.25\n",
    }
    for number, (body, printed) in enumerate(jobs.items()):
        name = save(f"def job(xs):\n    return {body}\n", f"taker{number}.py")
        assert flowlaw_cli("run", f"{name}:job", "--input", "a.csv")[1] == printed
    save("a,day\nx,01/02/2024\n")
    assert flowlaw_cli("run", "taker2.py:job", "--input", "a.csv")[1] == "day\n01/02/2024\n"
    save("def job(xs):\n    return xs.count()\n", "counter.py")
    assert "could be" in flowlaw_cli("run", "counter.py:job", "--input", "a.csv")[2]


def test_an_emitted_test_can_spell_a_row(save, flowlaw_cli):
    jobs = "def a(xs): return xs.map(lambda r: r.eur)\ndef b(xs): return a(xs).distinct()\n"
    save(jobs, "emitted.py")
    words = "emitted.py:a", "emitted.py:b", "--input", save("class,eur\nx,2\n"), "--emit-test"
    namespace = {}
    exec(flowlaw_cli("equiv", *words)[1], namespace)
    with pytest.raises(AssertionError, match="a and b differ"):
        namespace["test_a_and_b_agree"]()


def test_most_examples_get_past_a_strict_parser(save):
    def parsed(line):
        day, verb, size = line.split(",")
        return date.fromisoformat(day).month, {"GET": 0, "PUT": 1}[verb] + int(size)

    def job(lines: Bag[str]):
        return lines.map(parsed)

    log = sample(save("day,verb,size\n2024-01-15,GET,10\n2024-11-30,PUT,7\n"))
    verdict = flowlaw.partition_independent(job, log, timeout=60, examples=150)
    assert verdict.examples * 0.6 < verdict.completed < verdict.examples
    assert f"{verdict.completed} of {verdict.examples} examples ran without" in str(verdict)
    assert serialization.as_json(verdict)["completed"] == verdict.completed


def test_meteor_names_a_missing_column(save):
    save("Sales\n\n" + GERMAN)
    script = "$x = read from 'a.csv'; $y = filter $x where true;\n$z = transform $y into $y.{};"
    script += "write $z to 'z.json';"
    assert flowlaw.run(save(script.format("shop"), "a.meteor")) == ["Zoë", "Bo"]
    with pytest.raises(FlowlawError, match=r"b\.meteor:2: a\.csv has no column 'city'"):
        flowlaw.run(save(script.format("city"), "b.meteor"))


def test_meteor_reads_a_table_the_same_however_it_was_saved(save, flowlaw_cli):
    copy = save("$x = read from 'a.csv'; write $x to 'z.json';", "a.meteor")
    save(CLEAN)
    clean, printed = flowlaw.run(copy), flowlaw_cli("run", copy)[1]
    save(GERMAN)
    assert flowlaw.run(copy) == clean and clean[0]["zip"] == "01234"
    assert flowlaw_cli("run", copy, "--input", save(GERMAN, "b.csv"))[1] == printed
    save('n,ids\n1,"1,2"\n2,"3,4"\n3,"1,2,3"')
    assert flowlaw.run(copy)[0]["ids"] == "1,2"
    for text, message in ("a;n\nx;1.234", "could be"), ("a,n\nx,1\ny,2\nTotal,3", "totals"):
        save(text)
        with pytest.raises(FlowlawError, match=message):
            flowlaw.run(copy)


@pytest.mark.parametrize("test", ["$x.day == '15.01.2024'", "$x.day.like('15%')"])
def test_a_script_that_counts_on_a_spelling_keeps_it(save, test):
    save(GERMAN)
    script = f"$x = read from 'a.csv'; $x = filter $x where {test};"
    script += "$x = transform $x into [$x.day, (double) $x.eur]; write $x to 'z.json';"
    assert flowlaw.run(save(script, "a.meteor")) == [["15.01.2024", 1234.5]]


def test_a_rounded_field_hides_no_difference():
    def job(extra):
        return lambda xs: xs.map(lambda x: {"root": (x * x + 2) ** 0.5, "n": x + extra})

    assert flowlaw.equivalent(job(0), job(1), int, timeout=60).refuted


def test_any_written_table_is_read_back(save):
    chance = random.Random(0)
    for _ in range(150):
        words = ("a" + "".join(chance.choices('é,;|\t"\n x', k=3)) + "z" for _ in range(4))
        rows = [(word, chance.randint(-9999, 9999), chance.randint(1, 99) / 4) for word in words]
        out = io.StringIO()
        quoting = chance.choice((csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
        writer = csv.writer(out, delimiter=chance.choice(",;\t|"), quoting=quoting)
        writer.writerows([("word", "n", "x"), *rows])
        encoding = chance.choice(("utf-8", "utf-16"))
        assert records(save(out.getvalue().encode(encoding)), encoding=encoding) == rows


def test_numbers_and_dates_in_any_spelling_are_read_right_or_refused(save):
    chance, refused = random.Random(0), 0
    for _ in range(200):
        group, mark = chance.choice([("", "."), (",", "."), ("'", "."), (".", ","), (" ", ",")])
        form = chance.choice(("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"))
        spelling, places = str.maketrans({",": group, ".": mark}), chance.choice((0, 2, 3))
        rows = [
            (
                round(chance.uniform(-1, 1) * 10 ** chance.randint(1, 5), places),
                date.fromordinal(738_000 + chance.randrange(999)),
            )
            for _ in range(chance.randint(1, 3))
        ]
        lines = [f"{x:,.{places}f}".translate(spelling) + f";{day:{form}}" for x, day in rows]
        try:
            assert records(save("\n".join(["n;day", *lines]))) == rows
        except FlowlawError as error:
            assert "could be" in str(error)
            refused += 1
    assert 0 < refused < 100


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl"])
def test_a_damaged_file_is_read_or_refused(save, name):
    chance, refused = random.Random(name), 0
    whole = GERMAN if name == "a.csv" else '{"shop": "a", "eur": 1.5}\n{"shop": "b", "eur": 2}\n'
    for _ in range(200):
        data = bytearray(whole.encode())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice((0, 1, 9))] = chance.choices(b'\0\xff\n\r",;.-e9[{', k=1)
        try:
            assert records(save(bytes(data), name), of=chance.choice((None, str, Sale, dict)))
        except FlowlawError:
            refused += 1
    assert 0 < refused < 200
