"""Files as Spark writes them give what PySpark gives. The expected values are PySpark 4's."""

import bz2
import gzip
import json
import lzma
import zlib
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest
from conftest import need

import flowlaw
from flowlaw import FlowlawError, sample
from flowlaw.reports import serialization
from flowlaw.spec import limits
from flowlaw.spec.inputs import files
from flowlaw.spec.inputs.descriptions import as_input, in_full
from flowlaw.spec.inputs.rows import SparkRow
from flowlaw.spec.inputs.values import from_json

PART = "part-00000-c000"
PARTITIONS = {
    "land=NO/day=2024-01-02/code=007/odd=a%2Fb%3A+c": (1, "NO", date(2024, 1, 2), 7, "a/b:+c"),
    "land=__HIVE_DEFAULT_PARTITION__/day=2024-01-03/code=10/odd=1": (
        *(2, None, date(2024, 1, 3), 10, "1"),
    ),
}
QUOTED = '1,"5\\" disk"\n2,"a,b\\\\c"\n3,back\\slash\n4,\n5,"\\"end\\\\"\n6,"two\nlines"\n'
NOTES = ['5" disk', "a,b\\c", "back\\slash", None, '"end\\', "two\nlines"]


class Coded(NamedTuple):
    id: int
    code: str


def records(path, hint=None, **keywords):
    return list(as_input(sample(path, **keywords), hint).samples)


def write_parquet(path, columns, **keywords):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    need("pyarrow.parquet").write_table(need("pyarrow").table(columns), path, **keywords)
    return path


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
@pytest.mark.engine
def test_partition_columns(save, ending):
    save("", "t/_SUCCESS")
    for folder, (number, *_) in PARTITIONS.items():
        path = f"t/{folder}/{PART}.{ending}"
        if ending == "parquet":
            write_parquet(path, {"id": [number]})
        else:
            save(f"id\n{number}\n" if ending == "csv" else f'{{"id":{number}}}\n', path)
        save(b"\0\1", f"t/{folder}/.{PART}.crc")
    rows = records("t", SparkRow)
    assert rows == list(PARTITIONS.values())
    assert rows[0].land == rows[0]["land"] == records("t", dict)[0]["land"] == "NO"
    assert records("t", of=Coded) == [Coded(1, "007"), Coded(2, "10")]


def test_partitioned_text_is_rows_or_lines(save, flowlaw_cli):
    save("a b\n", f"t/land=IT/{PART}.txt")
    save("c\n", f"t/land=NO/{PART}.txt")
    jobs = "def lands(xs): return xs.map(lambda r: r.value + r.land)\n"
    save(jobs + "def words(xs): return xs.flatMap(lambda line: line.split())\n", "parted.py")
    assert flowlaw_cli("run", "parted.py:lands", "--input", "t")[1] == "a bIT\ncNO\n"
    assert flowlaw_cli("run", "parted.py:words", "--input", "t")[1] == "a\nb\nc\n"
    with pytest.raises(FlowlawError, match="land=IT is a folder"):
        files.read_lines("t")
    assert files.read_lines("t/*") == ["a b", "c"]
    save("d\n", f"t/year=1/{PART}.txt")
    with pytest.raises(FlowlawError, match="not partitioned by the same columns"):
        sample("t")


def test_json_is_rows_for_a_job_that_takes_rows(save, flowlaw_cli):
    save('{"id":1,"at":{"x":7},"tags":["a"]}\n', f"t/k=1/{PART}.json")
    save('{"id":2}\n', f"t/k=2/{PART}.json")
    save("def xs(rows): return rows.map(lambda r: (r.k, r.at and r.at.x))\n", "nulls.py")
    assert flowlaw_cli("run", "nulls.py:xs", "--input", "t")[1] == "(1, 7)\n(2, None)\n"


@pytest.mark.engine
def test_parquet_values_at_any_depth(save):
    arrow = need("pyarrow")
    point = arrow.struct([("x", arrow.int32()), ("tags", arrow.map_(arrow.int32(), "string"))])
    value = {"x": 7, "tags": [(1, "a")]}
    columns = {
        "by": arrow.array([[("k", [value, None])]], arrow.map_("string", arrow.list_(point))),
        "until": arrow.array([[datetime(9999, 12, 31)]], arrow.list_(arrow.timestamp("us"))),
        "eur": [Decimal("1.50")],
    }
    path = write_parquet("a.parquet", columns, use_deprecated_int96_timestamps=True)
    (row,) = records(path)
    assert row == ({"k": [(7, {1: "a"}), None]}, [datetime(9999, 12, 31)], Decimal("1.50"))
    inner = row.by["k"][0]
    assert inner.x == inner["x"] == inner.asDict()["x"] == 7 and "x" in inner
    assert records(path, of=dict)[0]["by"] == {"k": [{"x": 7, "tags": {1: "a"}}, None]}


@pytest.mark.parametrize(
    "test", [lambda r: "z" in r.tags, lambda r: "z" in r["tags"], lambda r: "x" in r.at]
)
@pytest.mark.engine
def test_parquet_gives_no_false_proof(save, test):
    arrow = need("pyarrow")
    tags = arrow.array([[("a", 1)]], arrow.map_("string", arrow.int32()))
    given = sample(write_parquet("a.parquet", {"tags": tags, "at": [{"x": 1}]}))
    jobs = lambda xs: xs.filter(test).count(), lambda xs: xs.filter(lambda r: False).count()
    assert flowlaw.equivalent(*jobs, given, timeout=60).refuted


@pytest.mark.engine
def test_rows_of_parquet_are_proved_by_name_and_by_attribute(save):
    given = sample(write_parquet("a.parquet", {"id": [1], "at": [{"x": 1, "y": 2}]}))
    jobs = (
        lambda xs: xs.map(lambda r: r.at.y + r.id),
        lambda xs: xs.map(lambda r: r[0] + r["at"]["y"]),
    )
    assert flowlaw.equivalent(*jobs, given, timeout=60).proved


@pytest.mark.parametrize("name", [f"t/{PART}.csv", "renamed.csv"])
def test_quotes_as_spark_writes_them(save, name):
    found = [row.note or None for row in records(save("id,note\n" + QUOTED, name))]
    assert found == NOTES


def test_a_backslash_before_a_closing_quote_is_text_in_other_files(save):
    assert records(save('id,path\n1,"C:\\a,b\\"\n2,"""x"""\n')) == [(1, "C:\\a,b\\"), (2, '"x"')]


def test_every_row_of_a_part_is_a_record(save):
    save("a,n,v\nx,1,2\ny,2,3\nTotal,3,x\n", f"sums/{PART}.csv")
    assert records("sums") == [("x", 1, "2"), ("y", 2, "3"), ("Total", 3, "x")]
    save('a;b\n""\nc;d\n', f"one/{PART}.csv")
    assert records("one", header=False) == [("a;b",), (None,), ("c;d",)]


def test_parts_without_a_header(save):
    save(QUOTED, f"notes/{PART}.csv")
    assert records("notes") == list(enumerate(NOTES, 1))
    assert records("notes", SparkRow)[0]._c1 == NOTES[0]
    save("Oslo,NO,a\nBergen,NO,\n", f"shops/{PART}.csv")
    with pytest.raises(FlowlawError, match="header=False"):
        records("shops")
    save("Rome,,\n,,\n", "shops/part-00001-c000.csv")
    shops = [("Oslo", "NO", "a"), ("Bergen", "NO", None), ("Rome", None, None), (None,) * 3]
    assert records("shops") == shops


@pytest.mark.parametrize(
    "titles",
    [
        ['"Heroes', "Plain", 'Vinyl 12"', "Last"],
        ['"Heroes', "Plain"],
        ['"Heroes" (live)', "Plain"],
        ["Plain", '"', "a", '"'],
    ],
)
@pytest.mark.parametrize(("name", "gap"), [("a.tsv", "\t"), ("a.csv", "\t"), ("a.psv", "|")])
def test_stray_quotes_swallow_no_rows(save, titles, name, gap):
    lines = [f"id{gap}title", *(f"{n}{gap}{title}" for n, title in enumerate(titles))]
    assert records(save("\n".join(lines), name)) == list(enumerate(titles))


def test_a_tsv_may_still_quote(save):
    text = 'id\tnote\n1\t"a\tb"\n2\t"two\nlines"\n'
    assert records(save(text, "a.tsv")) == [(1, "a\tb"), (2, "two\nlines")]


@pytest.mark.parametrize("codec", [gzip, bz2, lzma])
def test_compressions_that_are_read(save, codec):
    ending = {gzip: "gz", bz2: "bz2", lzma: "xz"}[codec]
    assert records(save(codec.compress(b"a,n\nx,1\n"), f"a.csv.{ending}")) == [("x", 1)]
    with pytest.raises(FlowlawError, match=rf"whose name ends in \.{ending}"):
        sample(save(codec.compress(b"a,n\nx,1\n"), "b.csv"))


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        (f"{PART}.csv.snappy", b"\0\0\0V\0\0\0Yid,note", "snappy"),
        (f"{PART}.csv.lz4", b"\0\0\0V\0\0\0Xid,note", "lz4"),
        (f"{PART}.json.zst", b"\x28\xb5\x2f\xfd", "zstd"),
        (f"{PART}.deflate", zlib.compress(b"a\n"), "deflate"),
        (f"{PART}.zstd.orc", b"ORC\x11\0\0", "ORC"),
        ("000000_0", b"ORC\x11\0\0", "ORC"),
        ("part-00000", b"SEQ\x06 org.apache", "SequenceFile"),
        ("a.avro", b"Obj\x01", "Avro"),
        ("a.xlsx", b"PK\x03\x04", "xlsx"),
        ("a.csv", b"PK\x03\x04", "zip"),
        ("_delta_log/0.json", b"{}", "Delta"),
    ],
)
def test_what_is_not_read_is_named(save, name, content, named):
    save(content, f"t/{name}")
    for read in (sample, files.read_lines):
        with pytest.raises(FlowlawError, match=f" is .*{named}"):
            read("t")


def test_text_that_starts_like_another_format_is_text(save):
    assert records(save("ORCHID\tPAR1\nSEQ\n", "a.txt")) == ["ORCHID\tPAR1", "SEQ"]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (b"a\xe9b\n\xf0\x9f\x98\n\xc0\xaf\n", ["a\ufffdb", "\ufffd", "\ufffd\ufffd"]),
        (b"\xef\xbb\xbfa\n\xef\xbb\xbfb\n", ["a", "\ufeffb"]),
        (b"\xef\xbb\xbf", []),
        ("a\rb\r\nc\n\nd\x0b\x85\u2028e\n".encode(), ["a", "b", "c", "", "d\x0b\x85\u2028e"]),
        (b"\xff\xfea\0\n\0", ["\ufffd\ufffda\0", "\0"]),
    ],
)
def test_text_file_decodes_as_spark_does(save, content, lines):
    assert files.read_lines(save(content, "a.txt")) == lines


# A check reads only a part of a sample, and a run reads it all.

COUNT = 6_000
WIDE = "é" * 100
LARGE = {
    "a.csv": lambda rows: "id,note\n" + "".join(f'{n},"{note}\n{note[:9]}"\n' for n, note in rows),
    "a.jsonl": lambda rows: "".join(json.dumps({"id": n, "note": x}) + "\n" for n, x in rows),
    "a.json": lambda rows: json.dumps([{"id": n, "note": x} for n, x in rows]),
}


@pytest.mark.parametrize("name", [*LARGE, "a.csv.gz", "a.parquet", "parts"])
@pytest.mark.engine
def test_a_large_sample_is_read_in_part(save, name):
    rows = [(n, WIDE) for n in range(COUNT)]
    if name == "a.parquet":
        write_parquet(name, {"id": range(COUNT), "note": [WIDE] * COUNT})
    elif name == "parts":
        for k in range(60):
            save(LARGE["a.csv"](rows[k * 100 : k * 100 + 100]), f"parts/part-{k:05}.csv")
    else:
        data = LARGE[name.removesuffix(".gz")](rows).encode()
        save(gzip.compress(data) if name.endswith(".gz") else data, name)
    given = sample(name, of=dict)
    whole = in_full(given).samples
    assert [x["id"] for x in whole] == list(range(COUNT))
    assert 1_000 < len(given.samples) < COUNT and not given.origin.is_whole
    assert all(x == whole[x["id"]] for x in given.samples)


def test_json_may_be_cut_anywhere():
    whole = [12345, "aé", True, -1.5e-10, {"k": None}, [1], *[0] * 9]
    text = json.dumps(whole)
    parts = [from_json(files.Excerpt(Path(), text[:n], False), False) for n in range(len(text))]
    assert all(part == whole[: len(part)] for part in parts) and len(parts[-1]) > 6


def test_a_run_reads_the_rows_that_the_type_did_not_see(save, flowlaw_cli):
    filler = limits.SAMPLE_BYTES // 200
    save("n,note\n" + f"1,{'x' * 250}\n" * filler + "2.5,y\n,z\n")
    save("def total(xs): return xs.map(lambda r: r.n or 0).sum()\n", "late.py")
    assert float(flowlaw_cli("run", "late.py:total", "--input", "a.csv")[1]) == filler + 2.5
    verdict = flowlaw.partition_independent(lambda xs: xs.count(), sample("a.csv"), timeout=60)
    (inferred,) = serialization.as_json(verdict)["inferred"]
    assert inferred["type"] == "Row(n: int, note: str)" and inferred["records"] < filler
    assert f"from the first {inferred['records']:,} records of a.csv" in str(verdict)
    script = save("$x = read from 'a.csv'; write $x to 'z.json';", "a.meteor")
    assert len(flowlaw.run(script)) == filler + 2


def test_a_record_may_be_longer_than_what_is_read_at_first(save):
    line = "x" * (limits.SAMPLE_BYTES + 9)
    assert records(save(f"{line}\ny\n", "a.txt")) == [line, "y"]


def test_the_lines_that_seed_a_script_are_whole(save):
    assert files.read_lines(save("one\ntwo\nthree\n", "a.txt"), 9) == ["one", "two"]
