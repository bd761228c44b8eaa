"""The stand-in reads and writes files as real Spark does, or refuses them."""

import pytest

import flowlaw

pytestmark = pytest.mark.engine

TYPED = {"header": True, "inferSchema": True}
READS = {
    "types": (
        "csv",
        "i,l,d,b,day,at,mix,s,,s,big,pad,none,short\n"
        "1,1,1,true,2020-01-02,2020-01-02 03:04:05,2020-01-02,x,1,2,"
        "12345678901234567890, 1,,2020-1-2\n"
        "\n  \n"
        "-2,3000000000,1.5e3,FALSE,2021-12-31,2020-01-02T03:04:05.678Z,2020-01-02 01:00:00,7\n"
        "007,+4,NaN,,,,,,,,,2 ,,2020-03,extra\n",
        TYPED,
    ),
    "quotes": (
        "csv",
        '\ufeffa,b,c\r\n"x, y","",\r\n"p\\"q","u\\\\v","w\\z"\r\n "k" ,"m" ,n"o\r\n'
        '"A, ""B""",c,d\r\n"e ""f"", g",h\r\n"open,1,2\r\n#1,2,3\r\n',
        {"header": True},
    ),
    "many lines": (
        "csv",
        'a;b\n"x\n""y""";NA\n#note\n;""\n  q  ; "r"\n',
        {"sep": ";", "escape": '"', "multiLine": True, "nullValue": "NA", "comment": "#"}
        | {"ignoreLeadingWhiteSpace": True, "ignoreTrailingWhiteSpace": True},
    ),
    "declared": (
        "csv",
        '1,1.255,2020-1-2,2020-01-02 03:04,1.5\n 2,"1,000",02/01/2020,x,Inf\n'
        "3.0,1e9,2020-01-02 x,2020,inf\n",
        {"schema": "i int, m decimal(6,2), day date, at timestamp, f float"},
    ),
    "padded": ("csv", "a, b\n1, 2024-01-31\n", TYPED),
    "empty": ("csv", "", TYPED),
    "json": (
        "json",
        '{"b": 1, "a": {"y": [1, 2.5], "x": null}, "e": {}, "m": 1, "z": []}\n\n'
        '[{"b": 2, "m": "x"}, {"m": {"k": [true]}, "A2": ""}]\nbroken\n',
        {},
    ),
}
VALUES = """select * from values
    (' a ', 'x,y', 'q"r\\\\', 1.50, 1e10d, date'2020-01-02',
     timestamp'2020-01-02 03:04:05.678Z', true),
    ('#', '', 'a\\\\b', null, null, null, null, null) t(a, b, c, m, d, day, at, ok)"""


@pytest.fixture
def sessions(spark_session):
    return spark_session, flowlaw.spark_session()


@pytest.mark.parametrize("name", READS)
def test_reading(sessions, tmp_path, name):
    format, text, options = READS[name]
    (path := tmp_path / "data").write_bytes(text.encode())
    theirs, ours = (spark.read.load(str(path), format, **options) for spark in sessions)
    assert ours.dtypes == theirs.dtypes
    assert list(map(repr, ours.collect())) == list(map(repr, theirs.collect()))


@pytest.mark.parametrize("format", ["csv", "json"])
def test_writing(sessions, tmp_path, format):
    found = []
    for spark, folder in zip(sessions, (tmp_path / "theirs", tmp_path / "ours"), strict=True):
        spark.sql(VALUES).coalesce(1).write.save(str(folder), format, header=True)
        found.append([path.read_text().splitlines() for path in folder.glob("part-*")])
    assert found[1] == found[0]


def test_each_reads_the_others_partitioned_parquet(sessions, tmp_path):
    pytest.importorskip("pyarrow")
    found = []
    for number, (writer, reader) in enumerate((sessions, sessions[::-1])):
        df = writer.sql(VALUES).selectExpr("*", "map(a, array(struct(m, at))) as nested")
        df.write.partitionBy("b", "day").parquet(path := str(tmp_path / str(number)))
        df = reader.read.parquet(path)
        found.append((df.dtypes, sorted(map(repr, df.collect()))))
    assert found[0] == found[1]
