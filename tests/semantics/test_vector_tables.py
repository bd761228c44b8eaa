"""DataFrames and SQL on the numpy engine."""

import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
from benchmarks import agreement
from conftest import need

import flowlaw
from flowlaw import FlowlawError, cli

ENGINES = ["reference", "numpy"]
SALES = {
    "shop": np.array(["b", "a", "b", "c"]),
    "cents": np.ma.masked_equal([5, 7, 1, 0], 0),
    "day": np.array(["2024-01-02", "NaT", "2024-01-01", "2024-03-01"], "M8[D]"),
}
# What the drawn queries lack. The kinds of the columns are those of `queries.TABLES`.
QUERIES = [
    "select t.c0, u.c2, v.c2 from t, u, v where t.c0 = v.c0 and u.c2 = v.c1 and t.c1 <= u.c1",
    "select * from t join u on t.c6 = u.c4 and t.c0 <=> u.c0 join v on t.c3 = v.c2 and t.c5",
    "select t.c0, u.c2 from t, u where t.c0 = u.c0 and t.c5 or t.c0 = u.c0 and u.c2 < t.c4",
    "select t.c0, u.c2, t.c4, sum(u.c3), count(*) from t join u on t.c0 = u.c1 group by 1, 2, 3",
    "select * from t left join u on t.c0 = u.c0 and u.c1 > 0 and t.c5 and t.c2 < u.c3",
    "select * from t full join v on t.c4 = v.c1 and t.c0 div v.c0 > 0 and t.c5",
    "select * from (select *, rank() over (partition by c5 order by c3 desc) r from t) where r < 3",
    "select * from (select c0, row_number() over (order by c2, c1) r from v) where r = 2",
    "select c3, c4 from t order by c3 desc nulls first, c4 limit 2 offset 1",
    "select lag(c4, 2, 'x') ignore nulls over w, lead(c2) ignore nulls over w, cume_dist() over w,"
    " percent_rank() over (partition by c5 order by c2), nth_value(c0, 2) over w, count(c3) over ()"
    " from t window w as (order by c1 desc)",
    "select count(*) over (order by c6 desc range between 40 preceding and 400 following),"
    " max(c4) over (partition by c5 order by c2 range between 1 following and 3 following) from t",
    "select lag(c0 div c1) over (order by c2), min(c0) over (partition by c5) from t",
    "select c5, first(c4), last(c3, true), collect_list(c0), median(c2), max_by(c4, c6),"
    " avg(c0), try_sum(c1), count(distinct c4, c3), avg(distinct c2) from t group by 1",
    "select k, c5, sum(c2), min(c4), count(distinct c1) from"
    " (select *, dense_rank() over (order by c0) k from t) group by 1, 2",
    "select c5, round(stddev(c0 % 9), 9), round(var_pop(c2), 6) from t group by 1",
    "select c0, posexplode_outer(split(nullif(c4, ''), ',')) from t",
    "select array(c0, c1) a, count(*), max(struct(c4, c3)) from t group by a order by a desc",
    "select transform(array(c0, c1), i -> i + c2), filter(array(c4), s -> s > 'a') from t",
    "select round(c3, 2), round(c3 / 3, 1), floor(c3), sqrt(c3), cast(c3 as float) * 3 from t",
    "select c2 * c2 * c2 * c2 * c2 / 7, pmod(c2, -1.5), c2 div 0.3, pmod(c0, c1), -c0 from t",
    "select cast(c1 as double), cast(c1 as decimal(20, 1)) * c1, try_cast(c1 as tinyint) from t",
    "select hour(m), unix_millis(m), cast(m as date), date_trunc('MONTH', m), date_trunc('hour', m)"
    " from (select timestamp_seconds(c2) m from t)",
    "select c0 in (1, 2, 70), c4 not in ('a', 'B'), c6 in (date '2020-02-29', null) from t",
    "select c0, (select u.c2 from u where u.c0 = t.c0 and u.c1 = t.c1 and u.c3 > 2) from t",
    "select c0, (select count(*) + sum(u.c3) from u where u.c2 = t.c4) from t",
    "select c0 from t where c4 not in (select c1 from v where v.c0 = t.c0)",
    "select c0 from t where c0 in (select c1 from u) or exists (select 1 from v where c2 > t.c3)",
    "select * from t, lateral (select u.c2 from u where u.c0 = t.c0) where rand(1) < 0.7",
]


def totals(sales):
    return sales.groupBy("shop").agg({"cents": "sum", "day": "min"}).orderBy("shop")


def queried(text, engine="numpy", **tables):
    return flowlaw.run(flowlaw.sql(text), tables=tables, engine=engine)


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_drawn_queries_agree_with_the_reference(first):
    found = [agreement.compare_query(number) for number in range(first, first + 40)]
    assert not [report for _, report in found if report]
    assert [result for result, _ in found].count("agree") > 30


@pytest.mark.parametrize("text", QUERIES)
def test_chosen_queries_agree_with_the_reference(text):
    found = [agreement.compare_query(number, text=text) for number in range(6)]
    assert not [report for _, report in found if report]
    assert ("agree", None) in found


@pytest.mark.parametrize("size", [4, 3000])
def test_the_spread_of_equal_floats_is_zero(size):
    table = {"k": np.arange(size) % 2, "v": np.full(size, 0.1)}
    assert queried("select stddev(v) from t group by k", t=table) == [(0.0,), (0.0,)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_dict_of_arrays_is_a_table(engine):
    rows = flowlaw.run(totals, SALES, engine=engine)
    assert rows == [("a", 7, None), ("b", 6, date(2024, 1, 1)), ("c", None, date(2024, 3, 1))]
    assert rows[0].shop == "a"


def test_many_rows_are_joined_and_grouped_in_batches():
    rows = np.arange(250_000)
    sales = {"shop": rows % 7, "day": rows // 100_000, "cents": rows}
    shops = {"id": np.array([5, 3]), "name": np.array(["five", "three"])}
    text = "select day, name, sum(cents) from sales, shops where shop = id group by 1, 2 order by 3"
    wanted = [
        (day, name, rows[(sales["day"] == day) & (sales["shop"] == shop)].sum())
        for day in range(3)
        for shop, name in [(5, "five"), (3, "three")]
    ]
    assert queried(text, sales=sales, shops=shops) == sorted(wanted, key=lambda row: row[2])
    counts = queried("select day, count(*) from sales group by day", sales=sales)
    assert counts == [(0, 100_000), (1, 100_000), (2, 50_000)]


def test_duplicates_are_dropped_from_many_rows():
    table = {"k": np.arange(100) % 2, "v": np.arange(100)}
    job = lambda rows: rows.dropDuplicates(["k"])  # noqa: E731
    assert flowlaw.run(job, table, engine="numpy") == [(0, 0), (1, 1)]


def test_columns_come_back_with_masks():
    found = flowlaw.run(totals, SALES, engine="numpy", columns=True)
    assert list(found) == ["shop", "sum(cents)", "min(day)"]
    assert found["sum(cents)"].tolist() == [7, 6, None]
    assert found["min(day)"].dtype == "M8[D]"
    assert queried("select count(`sum(cents)`) from t", t=found) == [(2,)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_job_may_count_write_and_use_rdds(engine):
    def job(sales, factor):
        sales.where("cents > 5").select("shop").write.saveAsTable("large")
        shops = sales.rdd.map(lambda row: row.shop).distinct()
        return sales.count() * factor, shops.count(), sales.sparkSession.table("large")

    assert flowlaw.run(job, SALES, 2, engine=engine) == (8, 3, [("a",)])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": np.arange(2), "b": np.arange(3)}, "columns of one length"),
        ({"a": np.zeros((2, 2))}, "one dimension"),
        ({"a": [1, date.min]}, "'a' has no one type"),
        ([(1,)], "must have an Arrow stream or be a dict of arrays"),
    ],
)
def test_bad_tables_are_named(table, message):
    with pytest.raises(FlowlawError, match=message):
        queried("select * from t", t=table)


def test_an_overflow_is_sparks_error():
    with pytest.raises(FlowlawError, match="ARITHMETIC_OVERFLOW"):
        queried("select sum(a) from t", t={"a": np.array([2**62, 2**62])})


def test_a_step_that_runs_by_rows_is_named():
    notes = []
    job = lambda sales: sales.selectExpr("monotonically_increasing_id()")  # noqa: E731
    rows = flowlaw.run(job, SALES, engine="numpy", partitions=2, on_fallback=notes.append)
    assert rows == [(0,), (1,), (2**33,), (2**33 + 1,)]
    assert len(notes) == 1 and "test_vector_tables.py" in notes[0] and "layout" in notes[0]


@pytest.mark.engine
def test_arrow_keeps_its_types_and_values_on_the_way_through():
    pa = need("pyarrow")
    columns = {
        "flag": ([True, None, False], pa.bool_()),
        "small": ([1, None, -128], pa.int8()),
        "single": ([0.5, None, -2.0], pa.float32()),
        "money": ([Decimal("-1.25"), None, Decimal("3.00")], pa.decimal128(9, 2)),
        "wide": ([Decimal(-(10**30)), None, Decimal(2**63)], pa.decimal128(38, 0)),
        "text": (["é", None, ""], pa.string()),
        "bytes": ([b"\0", None, b""], pa.binary()),
        "day": ([date.min, None, date.max], pa.date32()),
        "time": ([datetime(1969, 1, 1, 1, 1, 1, 1), None, datetime.max], pa.timestamp("us", "UTC")),
        "items": ([[1, None], None, []], pa.list_(pa.int32())),
        "pairs": ([[("k", 1)], None, []], pa.map_(pa.string(), pa.int64())),
        "fields": ([{"p": 1}, None, {"p": None}], pa.struct([("p", pa.int64())])),
    }
    table = pa.table({name: pa.array(*given) for name, given in columns.items()})
    for given in (
        table,
        table.slice(1),
        table.slice(0, 0),
        pa.concat_tables([table.slice(2), table]),
    ):
        found = flowlaw.run(lambda rows: rows, given, engine="numpy", columns=True)
        assert found.to_arrow().equals(given.combine_chunks())
        assert flowlaw.run(lambda rows: rows, given) == queried("select * from t", t=given)


@pytest.mark.engine
def test_arrows_other_encodings_are_read():
    pa = need("pyarrow")
    table = pa.table(
        {
            "coded": pa.DictionaryArray.from_arrays([0, 1, 2, None], ["a", "a", None]),
            "view": pa.array(["x", "x", None, None], pa.string_view()),
            "unsigned": pa.array([2**64 - 1, 1, 0, None], pa.uint64()),
            "letters": ["b", "Z", "b", "a"],
            "uneven": ["", "é", "a", "b"],  # with as many bytes as rows
        }
    )
    found = queried("select coded, view, sum(unsigned) from t group by 1, 2", t=table)
    assert found == [("a", "x", 2**64), (None, None, 0)]
    for rows, wanted in [(table, ["b", "Zé", "ba", "ab"]), (table.slice(2), ["ba", "ab"])]:
        assert [text for (text,) in queried("select letters || uneven from t", t=rows)] == wanted


@pytest.mark.engine
@pytest.mark.parametrize("engine", ENGINES)
def test_a_running_spark_is_left_out_of_it(engine, spark_context):
    col = need("pyspark.sql.functions").col
    job = lambda sales: sales.where(col("cents") > 5).select("shop")  # noqa: E731
    assert flowlaw.run(job, SALES, engine=engine) == [("a",)]


def test_the_command_reads_tables_from_files(tmp_path, capsys):
    (tmp_path / "sales.csv").write_text("shop,cents\na,1\nb,2\na,\na,4\n")
    (tmp_path / "totals.sql").write_text("select shop, sum(cents) from sales group by 1")
    (tmp_path / "jobs.py").write_text("def job(sales):\n    return sales.select('cents').count()")
    sales, options = tmp_path / "sales.csv", ["--engine", "numpy", "--json"]
    assert cli.main(["run", f"{tmp_path}/totals.sql", "--table", f"sales={sales}", *options]) == 0
    assert json.loads(capsys.readouterr().out) == [["a", 5], ["b", 2]]
    assert cli.main(["run", f"{tmp_path}/jobs.py:job", "--input", str(sales), *options]) == 0
    assert capsys.readouterr().out == "4\n"
