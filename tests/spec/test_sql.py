"""SQL text gives what Spark gives, or is refused. The expected values were seen on Spark 4.3."""

import random
import re
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest

import flowlaw
from flowlaw.generators.programs.queries import Drawer
from flowlaw.spec.relations import datatypes
from flowlaw.spec.relations.failures import PySparkException

VIEWS = {
    "pets": "VALUES (1, 'cat', 4), (1, 'dog', 9), (2, 'cat', NULL), (NULL, 'eel', 1) "
    "AS t(owner, kind, age)",
    "owners": "VALUES (1, 'Ada'), (3, 'Bo') AS t(owner, name)",
}
VALUES = [
    ("-128Y", "tinyint", -128),
    ("-2147483648", "int", -(2**31)),
    ("2147483648", "bigint", 2**31),
    ("12e1BD", "decimal(3,0)", Decimal(120)),
    ("0.10", "decimal(2,2)", Decimal("0.10")),
    ("+'4'", "double", 4.0),
    ("7 div 2 * 2", "bigint", 6),
    ("CAST(0 AS BIGINT) * 1.5", "decimal(23,1)", Decimal(0)),
    ("1.5 / 4", "decimal(7,6)", Decimal("0.375")),
    ("'it' '\\'s'", "string", "it's"),
    ("array(array(5))[0][0]", "int", 5),
    ("substr('parrot' FROM 2 FOR 3)", "string", "arr"),
    ("hex(lpad(x'07', 3))", "string", "000007"),
    ("luhn_check('59')", "boolean", True),
    ("extract(dow FROM DATE '2024-03-03')", "int", 1),
    ("DATE '2024-01-31' + INTERVAL 1 MONTH", "date", date(2024, 2, 29)),
    ("INTERVAL '1 2' DAY TO HOUR", "interval day to hour", timedelta(hours=26)),
    ("NULL IS UNKNOWN", "boolean", True),
    ("2 NOT IN (1, NULL)", "boolean", None),
    ("(SELECT age FROM pets WHERE false)", "int", None),
    ("to_date('03-061', 'MM-DDD')", "date", date(1970, 3, 2)),
    ("try_to_timestamp('04-061', 'MM-DDD')", "timestamp", None),
    ("timediff(DAY, DATE '2024-02-28', DATE '2024-03-01')", "bigint", 2),
    ("exp(1)", "double", 2.7182818284590455),
    ("reduce(array(4), (0 AS n, 1 AS m), (a, v) -> (a.n + v, a.m), a -> a.n)", "int", 4),
    ("upper('ɤƛa') || lower('Ꟍ') || initcap('ɤꞀ')", "string", "\ua7cb\ua7dcA\ua7cd\ua7cb\ua781"),
    ("DATE '2024-1-2'::string", "string", "2024-01-02"),
    ("1 | 2 & 4 << 1", "int", 1),
    ("INTERVAL 1 DAY -2 HOURS", "interval day to hour", timedelta(hours=22)),
    ("extract(HOUR FROM INTERVAL '-1 2' DAY TO HOUR)", "tinyint", -2),
    ("'2024-01-31' + INTERVAL 1 DAY", "string", "2024-02-01 00:00:00"),
    ("DATE '2024-01-31' + make_interval(0, 1, 0, 1)", "date", date(2024, 3, 1)),
    ("to_char(-1234.5, '99,999.00S')", "string", " 1,234.50-"),
    ("to_number('$1,234.5', '$9,999.99')", "decimal(6,2)", Decimal("1234.50")),
    ("from_json(\"{'a': [1, 'x'], 'b': 2}\", 'a array<int>, b int').b", "int", 2),
    ("to_csv(from_csv('1,\"a,b\"', 'n int, s string'))", "string", '1,"a,b"'),
    ("variant_get(parse_json('{\"a\": [1.5]}'), '$.a[0]', 'double')", "double", 1.5),
    ("conv('-f', 16, -10)", "string", "-15"),
    ("CAST(1234567940F AS STRING)", "string", "1.23456794E9"),
    ("pow(1.7, 3.3)", "double", 1.7**3.3),
]
ROWS = [
    (
        "SELECT o.owner + e FROM pets RIGHT JOIN owners o USING (owner) "
        "LATERAL VIEW explode(array(1)) x AS e WHERE pets.owner IS NULL",
        [(4,)],
    ),
    ("SELECT explode(array(1, 2)), count(*) OVER () FROM owners WHERE owner = 1", [(1, 2), (2, 2)]),
    ("SELECT explode(array(1, owner)) e, e + 1 FROM owners ORDER BY e DESC LIMIT 1", [(3, 4)]),
    ("SELECT posexplode(array(5, owner)) FROM owners ORDER BY col LIMIT 1", [(1, 1)]),
    (
        "SELECT name, rank() OVER (ORDER BY name DESC) owner FROM owners QUALIFY owner = 1",
        [("Bo", 1)],
    ),
    ("SELECT typeof(timestampadd(DAY, 1, TIMESTAMP_NTZ '2024-01-01'))", [("timestamp_ntz",)]),
    ("SELECT name FROM owners WHERE owner NOT IN (SELECT owner FROM pets)", []),
    ("SELECT owner IN (SELECT 3) FROM owners", [(False,), (True,)]),
    ("SELECT (SELECT count(*) FROM pets p WHERE p.owner = o.owner) FROM owners o", [(2,), (0,)]),
    ("SELECT owner FROM pets FULL JOIN owners USING (owner) WHERE kind IS NULL", [(3,)]),
    ("SELECT kind FROM pets EXCEPT ALL SELECT 'cat'", [("cat",), ("dog",), ("eel",)]),
    ("SELECT 1 UNION SELECT 2 INTERSECT SELECT 3", [(1,)]),
    ("SELECT 5, count(*) FROM pets WHERE false GROUP BY ALL", []),
    ("SELECT grouping(name), count(*) FROM owners GROUP BY ROLLUP(name)", [(0, 1), (0, 1), (1, 2)]),
    ("SELECT sum(age) OVER (ORDER BY kind) FROM pets", [(4,), (4,), (13,), (14,)]),
    ("SELECT owner + 1 AS next, next * 2 FROM owners", [(2, 4), (4, 8)]),
    ("SELECT * FROM VALUES (struct(1, 'a'))", [(1, "a")]),
    ("SELECT 6 / z FROM VALUES (0), (2) t(z) WHERE z > 0", [(3.0,)]),
    ("SELECT kind FROM pets GROUP BY kind HAVING count(*) - 1", [("cat",)]),
    ("SELECT listagg(DISTINCT kind) FROM pets WHERE kind = 'cat'", [("cat",)]),
    ("SELECT k FROM (SELECT k, k FROM VALUES (1) t(k)) u", [(1,)]),
    ("SELECT 1 + owner FROM owners GROUP BY owner + 1", [(2,), (4,)]),
    ("SELECT approx_count_distinct(n) FROM VALUES (0L), (-5L), (3L) t(n)", [(2,)]),
    ("SELECT percentile_disc(0.4) WITHIN GROUP (ORDER BY age DESC) FROM pets", [(4.0,)]),
    ("SELECT listagg(kind, '') WITHIN GROUP (ORDER BY age DESC) FROM pets", [("dogcateelcat",)]),
    ("TABLE pets |> AGGREGATE sum(age) n GROUP BY kind |> WHERE n > 3 |> DROP kind", [(4,), (9,)]),
    ("SELECT * EXCEPT (s.a) FROM VALUES (0, (1 AS a, 2 AS b)) t(k, s)", [(0, (2,))]),
    ("SELECT 1 FROM VALUES (array()) t(a) JOIN pets ON a[0] = age AND size(a) > 0", []),
    (
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n * 3 FROM r WHERE n < 5) TABLE r",
        [(1,), (3,), (9,)],
    ),
]
ERRORS = [
    ("SELECT name OR name FROM owners", "DATATYPE_MISMATCH"),
    ("SELECT 128Y", "INVALID_NUMERIC_LITERAL_RANGE"),
    ("SELECT 1e400", "INVALID_NUMERIC_LITERAL_RANGE"),
    ("SELECT DATE '2024-13-01' WHERE false", "INVALID_TYPED_LITERAL"),
    ("SELECT kind / kind FROM pets", "DATATYPE_MISMATCH"),
    ("SELECT +true", "DATATYPE_MISMATCH"),
    ("SELECT 3 IS UNKNOWN", "DATATYPE_MISMATCH"),
    ("SELECT kind,, age FROM pets", "PARSE_SYNTAX_ERROR"),
    ("SELECT age FROM pets WHERE age IN [1, 2]", "PARSE_SYNTAX_ERROR"),
    ("SELECT age FROM pets, WHERE age > 1", "PARSE_SYNTAX_ERROR"),
    ("SELECT rank() OVER (PARTITION BY kind, ORDER BY age) FROM pets", "PARSE_SYNTAX_ERROR"),
    ("SELECT kind, FROM pets", "TRAILING_COMMA_IN_SELECT"),
    ("SELECT CAST(kind AS INT) = 77 FROM pets", "CAST_INVALID_INPUT"),
    ("SELECT (SELECT age FROM pets)", "SCALAR_SUBQUERY_TOO_MANY_ROWS"),
    ("SELECT owner FROM pets, owners", "AMBIGUOUS_REFERENCE"),
    ("SELECT age + 2 FROM pets GROUP BY age + 1", "MISSING_AGGREGATION"),
    ("SELECT DISTINCT map(kind, age) FROM pets", "UNSUPPORTED_FEATURE"),
    (
        "SELECT rank() OVER (ORDER BY kind) FROM pets GROUP BY kind ORDER BY max(age)",
        "UNRESOLVED_COLUMN",
    ),
    ('SELECT 1 FROM "pets"', "PARSE_SYNTAX_ERROR"),
    ('CREATE TABLE "t" (a INT) USING parquet', "PARSE_SYNTAX_ERROR"),
    ("SELECT INTERVAL '1 2:03' HOUR TO SECOND", "INVALID_INTERVAL_FORMAT"),
    ("SELECT unix_date('2024-01-01')", "DATATYPE_MISMATCH"),
    ("SELECT array_position(array(1), 1.5)", "DATATYPE_MISMATCH"),
    ("SELECT to_date('Mon', 'EEE')", "INCONSISTENT_BEHAVIOR_CROSS_VERSION"),
    ("SELECT 1 FROM pets JOIN owners ON rand() < 0.5", "INVALID_NON_DETERMINISTIC_EXPRESSIONS"),
    ("FROM pets |> EXTEND sum(age)", "PIPE_OPERATOR_CONTAINS_AGGREGATE_FUNCTION"),
    ("CREATE OR REPLACE TEMP VIEW pets AS SELECT * FROM pets", "RECURSIVE_VIEW"),
    ("CREATE VIEW v AS SELECT * FROM pets", "INVALID_TEMP_OBJ_REFERENCE"),
    ("SELECT grouping_id(age) FROM pets GROUP BY CUBE(kind, age)", "GROUPING_ID_COLUMN_MISMATCH"),
]
# Several statements, and the rows of the last.
SCRIPTS = [
    (
        "CREATE TEMP VIEW a AS SELECT 1 n; CREATE TEMP VIEW b AS SELECT n + 1 m FROM a;"
        "CREATE OR REPLACE TEMP VIEW a AS SELECT 5 n; SELECT * FROM b",
        [(6,)],
    ),
    (
        "DECLARE top INT = 1; CREATE TEMP VIEW old AS SELECT kind FROM pets WHERE age >= top;"
        "SET VAR top = (SELECT max(age) FROM pets); SELECT * FROM old",
        [("dog",)],
    ),
    (
        "CREATE TEMP FUNCTION total(o INT, more INT DEFAULT 1) RETURNS INT "
        "RETURN more + (SELECT sum(age) FROM pets WHERE owner = o);"
        "SELECT total(owner), total(more => 0, o => 1) FROM owners",
        [(14, 13), (None, 13)],
    ),
    (
        "CREATE TEMP FUNCTION of(o INT) RETURNS TABLE (k STRING) "
        "RETURN SELECT kind FROM pets WHERE owner = o; SELECT k FROM owners, LATERAL of(owner)",
        [("cat",), ("dog",)],
    ),
    ("SET my.table = own; SELECT max(name) FROM IDENTIFIER('${my.table}' || 'ers')", [("Bo",)]),
    (
        "EXECUTE IMMEDIATE 'WITH a AS (SELECT ? n) SELECT n, ? FROM a WHERE n > ? LIMIT ?' "
        "USING 4, 3, 2, 1",
        [(4, 3)],
    ),
]
REFUSED = [
    ("FROM pets |> SELECT sum(age)", "an aggregate in"),
    ("SELECT CAST(age AS int8) FROM pets", "int8"),
    ("SELECT age FROM pets WHERE age > 1 JOIN owners USING (owner)", "JOIN owners"),
    ("WITH a AS (SELECT 1) WITH b AS (SELECT 2) SELECT * FROM b", "WITH b"),
    ("SELECT sum(age) OVER (ORDER BY age ROWS 1 PRECEDING AND CURRENT ROW) FROM pets", "ROWS 1"),
    ("SELECT age FROM pets LIMIT 1, 2", "LIMIT 1, 2"),
    ("SELECT age FROM pets GROUP BY age WHERE age > 1", "WHERE age"),
    ("SELECT age FROM pets LIMIT 1 UNION SELECT 2", "UNION"),
    ("SELECT 1 FROM pets GROUP BY kind GROUPING SETS (age)", "GROUPING SETS"),
    ("SELECT 1 + age + 2 FROM pets GROUP BY age + 2 + 1", "another order"),
    ("SELECT 4 > ALL (SELECT age FROM pets)", "ALL"),
    ("SELECT owner IN (SELECT owner FROM pets) FROM owners", "IN with a subquery"),
    ("SELECT (SELECT max(age + o.owner) FROM pets) FROM owners o", "outer query"),
    ("SELECT age AS years, sum(years) OVER () FROM pets", "alias"),
    ("SELECT max(o.owner) FROM pets JOIN owners o USING (owner) GROUP BY CUBE(age)", "one side"),
    ("SELECT median(INTERVAL 1 DAY)", "interval"),
    ("SELECT make_time(1, 2, 3)", "timeType.enabled"),
    ("SELECT age, 0 AS age FROM pets ORDER BY age", "several items or columns"),
    ("SELECT mode(age) FROM pets", "equally common"),
    ("SELECT rand(1) BETWEEN 0 AND 0.5", "random number"),
    ("SELECT /*+ REPARTITION(nothing) */ age FROM pets", "hint"),
    ("SELECT 1 FROM pets JOIN owners USING (pets.owner)", "USING"),
]
WORDS = (
    "( ) , . * - + :: [ ] < > = ? '' '1' 0 1 1.5 99999999999 1L NULL NOT IN IS AS ON BY ALL ANY "
    "OVER CASE END CAST INT DATE INTERVAL DAY TO VALUES LATERAL JOIN USING LIMIT WITH EXCEPT "
    "|> TABLE DEFAULT RETURN RETURNS VAR IDENTIFIER => HOUR WITHIN GROUP TIME << "
    "DISTINCT FILTER ROWS PIVOT SELECT FROM -> c0 t count explode struct array range"
).split()


@pytest.fixture
def spark(flowlaw_spark):
    for name, rows in VIEWS.items():
        flowlaw_spark.sql(f"CREATE TEMP VIEW {name} AS SELECT * FROM {rows}")
    return flowlaw_spark


@pytest.mark.parametrize("text, kind, value", VALUES)
def test_an_expression_has_sparks_type_and_value(spark, text, kind, value):
    frame = spark.sql(f"SELECT {text}")
    assert (frame.dtypes[0][1], frame.first()[0]) == (kind, value)


@pytest.mark.parametrize("text, rows", ROWS)
def test_a_query_has_sparks_rows(spark, text, rows):
    assert Counter(map(tuple, spark.sql(text).collect())) == Counter(rows)


def last_rows(spark, script):
    *_, frame = map(spark.sql, script.split(";"))
    return Counter(map(tuple, frame.collect()))


@pytest.mark.parametrize("script, rows", SCRIPTS)
def test_statements_see_what_earlier_ones_have_defined(spark, script, rows):
    assert last_rows(spark, script) == Counter(rows)


def test_one_source_feeds_several_inserts(spark):
    script = (
        "CREATE TABLE a (n INT) USING parquet; CREATE TABLE b (n INT) USING parquet;"
        "WITH p AS (SELECT age FROM pets) FROM p INSERT INTO a SELECT max(age) "
        "INSERT INTO b SELECT age WHERE age < 4; SELECT * FROM a, b"
    )
    assert last_rows(spark, script) == Counter([(9, 1)])


def test_a_check_reads_functions_and_pipes_but_guesses_no_setting():
    def verdict(old, new):
        table = flowlaw.table("k string, v int", name="t")
        return flowlaw.equivalent(flowlaw.sql(old), flowlaw.sql(new), table)

    defined = "CREATE TEMP FUNCTION big(n INT) RETURN n > 2; SELECT k FROM t WHERE big(v)"
    assert verdict(defined, "FROM t |> WHERE v >= 3 |> SELECT k").status == "proved"
    assert verdict(*(f"SELECT v FROM t WHERE k = '${{{key}}}'" for key in "ab")).status == "refuted"


def test_a_table_is_unknown_after_a_change_to_it_was_refused(spark):
    spark.sql("CREATE TABLE t (a INT) USING parquet")
    for text in ("ALTER TABLE t CLUSTER BY (a)", "SELECT * FROM t"):
        with pytest.raises(flowlaw.FlowlawError):
            spark.sql(text)
    spark.sql("DROP TABLE t")
    assert last_rows(spark, "CREATE TABLE t USING parquet AS SELECT 1 a; TABLE t") == {(1,): 1}


@pytest.mark.parametrize("text, condition", ERRORS)
def test_a_mistake_gets_sparks_error(spark, text, condition):
    with pytest.raises(PySparkException) as caught:
        spark.sql(text).collect()
    assert caught.value.getCondition().partition(".")[0] == condition


@pytest.mark.parametrize("text, name", REFUSED)
def test_what_is_doubtful_is_refused_by_name(spark, text, name):
    with pytest.raises(flowlaw.FlowlawError, match=name):
        spark.sql(text).collect()


def test_postgres_divides_decimals_of_one_type_to_sixteen_digits():
    texts = ("d / CAST(3 AS DECIMAL(5, 2))", "CAST(d AS NUMERIC) / 3.00")
    queries = (flowlaw.sql(f"SELECT {text} AS q FROM t", "postgres") for text in texts)
    rows = flowlaw.table("d decimal(5, 2)", name="t")
    assert not flowlaw.equivalent(*queries, rows, check_schema=False, timeout=1).refuted


def test_a_setting_can_forbid_grouping_by_an_alias(spark):
    spark.conf.set("spark.sql.groupByAliases", False)
    assert spark.sql("SELECT kind AS k FROM pets GROUP BY kind").count() == 3
    with pytest.raises(PySparkException, match="UNRESOLVED_COLUMN"):
        spark.sql("SELECT kind AS k FROM pets GROUP BY k")


def test_real_spark_agrees_with_these_examples(spark_session):
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException as RealError

    for name, rows in VIEWS.items():
        spark_session.sql(f"CREATE TEMP VIEW {name} AS SELECT * FROM {rows}")
    frame = spark_session.sql("SELECT " + ", ".join(text for text, _, _ in VALUES))
    found = zip((kind for _, kind in frame.dtypes), frame.first(), strict=True)
    assert list(found) == [case[1:] for case in VALUES]
    for text, rows in ROWS + SCRIPTS:
        assert last_rows(spark_session, text) == Counter(rows), text
    for text, condition in ERRORS:
        with pytest.raises((RealError, Py4JJavaError), match=condition):
            spark_session.sql(text).collect()


def damaged(text, words, chance):
    tokens = re.findall(r"'[^']*'|[\w.]+|\|>|=>|->|\S", text)
    for _ in range(chance.randint(1, 2)):
        start = chance.randrange(len(tokens) + 1)
        tokens[start : start + chance.randint(0, 2)] = chance.sample(words, chance.randint(0, 2))
    return " ".join(tokens)


def ending(attempt, text):
    try:
        attempt(text)
    except (PySparkException, flowlaw.FlowlawError):
        return "rejected"
    except Exception as error:
        raise AssertionError(text) from error
    return "accepted"


def test_a_damaged_type_is_read_or_rejected():
    chance = random.Random(0)
    texts = [
        "id long not null comment 'key', `a b` map<string, array<decimal(5, 2)>>",
        "struct<span: interval day to second, code: varchar(3), age: interval year>",
    ]
    words = "< > ( ) , : ` ' 0 99 ٣ interval year hour to struct map decimal not null int".split()
    damages = (damaged(chance.choice(texts), words, chance) for _ in range(3000))
    counts = Counter(ending(datatypes.parsed, text) for text in damages)
    assert min(counts["accepted"], counts["rejected"]) > 100


def test_a_lateral_view_needs_no_name_of_its_own(spark):
    assert spark.sql("SELECT e FROM range(1) LATERAL VIEW explode(array(7)) AS e").first() == (7,)


@pytest.mark.campaign
def test_a_damaged_query_is_run_or_rejected(spark):
    chance, drawer = random.Random(0), Drawer(0)
    for name, text in drawer.tables().items():
        spark.sql(text).createTempView(name)
    texts = [f"SELECT {text}" for text, _, _ in VALUES] + [x for x, _ in ROWS + ERRORS + REFUSED]
    texts += [text for script, _ in SCRIPTS for text in script.split(";")]
    texts += sorted((drawer.query() for _ in range(60)), key=len)[:40]
    damages = (damaged(chance.choice(texts), WORDS, chance) for _ in range(1500))
    counts = Counter(ending(lambda text: spark.sql(text).collect(), text) for text in damages)
    assert min(counts["accepted"], counts["rejected"]) > 50
