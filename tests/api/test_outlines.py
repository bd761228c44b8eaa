"""Proofs that hold for every schema and argument."""

import contextlib
import itertools
import math
import random
from decimal import Decimal

import pytest
from repositories import FRAMES, outlined

import flowlaw
from flowlaw.diff.outlines.frames import scopes
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.functions import registry
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.relations.settings import Settings

HEAD = f"""{FRAMES}from pyspark.sql import SparkSession, Window
c, by_k = F.col, Window.partitionBy("k")
import logging
spark = SparkSession.builder.getOrCreate()
def sql(text): return spark.sql(text)
"""
VIEW = "df.createOrReplaceTempView('t')"
# A line that starts with `=` is like the one before it on every schema. One with `!` is not.
PAIRS = """
df.filter(df.a > 1).where('b is null')
= df.where(~(df.a <= 1) & df['b'].isNull())
! df.where(~(df.a <= 1) & df.b.isNull())
= df.where(df.a.isNotNull()).where('1 < a and b is null')
! df.where('a >= 2 and b is null')
df.where((df.b != 0) & (df.a / df.b > 1))
= df.where('b != 0').where('1 < a / b')
! df.where((df.a / df.b > 1) & (df.b != 0))
! df.where('a / b > 1').where('b != 0')
df.where('k is not null and a / b > k')
! df.where('a / b > k')
df.where('k != 0 and a / k > 1').groupBy('k').count()
! df.where('a / k > 1').groupBy('k').count().where('k != 0')
df.select((df.k + df.a / df.b).alias('c'))
! df.select((df.a / df.b + df.k).alias('c'))
df.select(F.when(df.b != 0, df.a / df.b).alias('d'))
! df.withColumn('c', df.a / df.b).select(F.when(df.b != 0, c('c')).alias('d'))
df.limit(1).withColumn('c', df.a / df.b)
! df.withColumn('c', df.a / df.b).limit(1)
df.join(u, 'k').select((df.a / df.b).alias('c'))
! df.withColumn('c', df.a / df.b).select('k', 'c').join(u, 'k').select('c')
df.join(u, 'k').where(df.a > 0)
= df.where(df.a > 0).join(u, 'k')
df.join(u, 'k') if u is not None else df
! df.join(u, 'k')
df.join(u, 'k') if u else df
! df.join(u, 'k')
df.select('a')
! (u.count(), df.select('a'))[1]
(u.createOrReplaceTempView('v'), df)[1]
! df
! (u.createOrReplaceTempView('w'), df)[1]
df.select('K', 'a').join(u, 'k')
! df.select('k', 'a').join(u, 'k')
spark.read.option('basePath', 'p').parquet('p/q')
! spark.read.parquet('p/q', basePath='p')
spark.read.option('wholetext', True).text('p')
! spark.read.text('p', wholetext=True)
spark.read.option('header', True).csv('p')
= spark.read.csv('p', header=True)
(logging.info('a'), df)[1]
! (logging.info('a', extra={'name': 1}), df)[1]
(u.collect(), df)[1]
! df
df.write.insertInto('t', overwrite=True)
! df.write.option('overwrite', True).insertInto('t')
df.unpivot('k', [df.a.alias('x'), 'b'], 'n', 'v')
! df.unpivot('k', [df.a.alias('y'), 'b'], 'n', 'v')
(x := df.withColumn('b', df.a)).drop(x.a)
! (x := df.withColumn('b', df.a)).drop(x.b)
sql('select a from t')
! (sql('create temp view v as select a from t'), sql('select a from v'))[1]
df.where(df.a.eqNullSafe(df.b))
! df.where('a <=> b and a is not null')
df.where(df.a & df.b)
! df.where(df.a).where(df.b)
df.where(~df.a & ~df.b)
! df.where(~(df.a | df.b))
df.dropna(subset=['a'])
! df.where(df.a.isNotNull())
df.withColumn('c', df.a).where('c > 0')
= df.where('a > 0').withColumn('c', df.a)
! df.where('a > 0').select('*', df.a.alias('c'))
df.withColumn('b', df.a).where('b > 0')
! df.where('b > 0').withColumn('b', df.a)
df.withColumn('c', F.lit(0.0)).withColumn('d', F.year('a'))
= df.withColumns({'c': F.lit(0).cast('double'), 'd': F.year('a').cast('int')})
! df.withColumn('d', F.year('a')).withColumn('c', F.lit(0.0))
df.withColumn('c', F.lit(2)).select((df.a * c('c')).alias('d'))
! df.select((df.a * 2).alias('d'))
df.withColumn('c', F.abs('a')).select('b')
= df.select('b')
! df.withColumn('c', F.size('a')).select('b')
df.withColumn('c', df.a + df.b).select('k', (c('c') * 2).alias('d'))
= df.selectExpr('k', '2 * (b + a) as d')
! df.select('k', (df.a + df.b).alias('c'), (c('c') * 2).alias('d')).drop('c')
df.drop('b')
! df.select('k', 'a')
df.withColumnRenamed('a', 'c').select('c')
! df.select(df.a.alias('c'))
df.select(df.a.cast('long'))
! df.select(df.a)
df.where(df.a > 0).limit(1)
! df.limit(1).where(df.a > 0)
df.withColumn('n', F.row_number().over(by_k.orderBy('a'))).where('n = 1 and b > 0')
= df.withColumn('n', F.row_number().over(by_k.orderBy(c('a').asc()))).where('n < 2').where('b > 0')
! df.where('b > 0').withColumn('n', F.row_number().over(by_k.orderBy('a'))).where('n = 1')
df.groupBy('k').agg(F.sum(F.when(df.a > 0, 1).otherwise(0)).alias('n')).where('k > 0 and n > 1')
= sql('select k, count(*) filter (where a > 0) n from t where k > 0 group by 1 having n >= 2')
df.agg(F.sum(F.when(df.a > 0, 1).otherwise(0)).alias('n'))
! df.agg(F.count(F.when(df.a > 0, 1)).alias('n'))
df.agg(F.sum('a').alias('n'))
! df.agg(F.sum('a').cast('long').alias('n'))
df.groupBy('k').agg(F.sum('a'))
! df.groupBy('k').sum('a')
df.distinct().where('a > 0')
= df.where('a > 0').dropDuplicates()
df.distinct().where(df.a.cast('string') == '0.0')
! df.where(df.a.cast('string') == '0.0').distinct()
df.distinct().select('a')
! df.select('a').distinct()
df.union(u)
! df.unionByName(u)
df.join(u, 'k').agg(F.max('a'))
= u.join(df, df['k'] == u['k']).agg(F.max('a'))
! df.join(u.select('k'), 'k').agg(F.max('a'))
df.join(u, 'k').agg(F.max('k'))
! u.join(df, 'k').agg(F.max('k'))
df.join(u, 'k', 'left').where(df.a > 0)
= df.where('a > 0').join(u, ['k'], 'left_outer')
df.join(u, 'k', 'left').where(u.e > 0)
! df.join(u.where('e > 0'), 'k', 'left')
df.join(u.select('k', F.lit(1).alias('c')), 'k', 'left').select(c('c').alias('d'))
! df.join(u.select('k'), 'k', 'left').select(F.lit(1).alias('d'))
df.join(u.select('k', 'e'), df['k'] == u['k']).select(df['a'], u['e'])
= df.alias('l').join(u.alias('r'), c('l.k') == c('r.k')).select('l.a', 'r.e')
! df.alias('r').join(u.alias('l'), c('l.k') == c('r.k')).select('l.a', 'r.e')
df.select('k', F.explode('a').alias('c')).where('k > 0')
= df.where('k > 0').withColumn('c', F.explode('a')).select('k', 'c')
df.withColumn('c', F.explode('a')).select('k')
! df.select('k')
df.drop('b').where('b > 0')
! df.withColumn('b', df.a).drop('b').where('b > 0')
sql('select a + 1 as c, count(*) n from t group by c')
= sql('with v as (select * from t) select 1 + v.a c, count(1) n from v group by c')
! sql('select a + 1 as c, count(*) n from t group by 1')
sql('select b as a from t order by a')
= df.sort('b').select(c('b').alias('a'))
! df.sort('a').select(df.b.alias('a'))
df.drop('a') if 'c' in df.columns else df
= df if 'c' not in df.columns else df.drop('a')
! df
df.select(df.columns[0])
= df.select('*').select(df.columns[0])
! df.select(df.columns[1])
df.where('a is not null and size(a) > 1')
= df.where('size(a) > 1')
df.where('a is not null and size(a) < 1')
! df.where('size(a) < 1')
df.where('a is not null and coalesce(a, 1) > 0')
! df.where('coalesce(a, 1) > 0')
df.select(F.transform('a', lambda x: x + df.b).alias('c'))
= df.selectExpr('transform(a, y -> b + y) as c')
! df.selectExpr('transform(a, b -> b + b) as c')
df.drop('a') if df.count() > 0 else df
= df if df.isEmpty() else df.drop('a')
! df.drop('a') if df.count() > 1 else df
df.withColumn('c', F.count(name).over(by_k)).where('c > 1')
= df.withColumn('c', F.count(c(name)).over(by_k)).where('c >= 2')
! df.withColumn('c', F.count('name').over(by_k)).where('c > 1')
! df.withColumn('c', F.count(F.lit(name)).over(by_k)).where('c > 1')
df.withColumn('c', df.a).where(c(name) > 0)
! df.where(c(name) > 0).withColumn('c', df.a)
df.drop('a') if name == 'x' else df
! df
"""


def cases():
    for line in PAIRS.strip().splitlines():
        if line[0] in "=!":
            yield before, line[2:], line[0] == "="  # noqa: F821
        else:
            before = line  # noqa: F841


def test_outlines_are_alike_only_if_no_schema_or_argument_tells_them_apart(tmp_path):
    job = f"{HEAD}def job(df: DataFrame, u: DataFrame, name: str):\n    {VIEW}\n    return "
    found = outlined(tmp_path, [(job + old, job + new) for old, new, _ in cases()])
    wrong = [case for case, are_alike in zip(cases(), found, strict=True) if are_alike != case[2]]
    assert not wrong, "\n".join(map(str, wrong))


def test_each_function_of_many_rows_is_known_as_one():
    registry.load()
    kinds = (dt.DOUBLE, dt.BOOLEAN, dt.INT, dt.STRING, dt.array(dt.struct([("a", dt.INT, True)])))
    choices = [[], *([x.ref(0, kind)] * count for kind in kinds for count in (1, 2))]
    choices += [[x.ref(0, dt.DOUBLE), x.literal(1, dt.INT)], [x.ONE, x.ref(0, dt.INT)]]
    for name, args in itertools.product(sorted(registry.RULES.keys() - {"cast"}), choices):
        with contextlib.suppress(PySparkException, FlowlawError, Refused, TypeError):
            forms = registry.apply(name, Settings(), *args).forms
            role = "aggregate" if x.Aggregation in forms else "one row"
            assert scopes.role_of(name) == ("many rows" if x.Generator in forms else role), name


STEPS = """where('a > 0'); where('k = 1'); where('c > 1'); where('c >= 2'); where('a is not null')
where('e > 0'); where("cast(k as string) = '0.0'"); withColumn('c', c('a') + 1)
withColumn('c', F.lit(1)); withColumn('a', c('a') * c('c')); withColumn('a', c('a') * 1)
withColumn('e', F.coalesce('e', F.lit(0))); withColumn('c', F.count('*').over(by_k))
withColumn('c', F.explode(F.array('a', 'b'))); withColumns({'c': c('a'), 'b': c('c')}); drop('c')
drop('b'); withColumnRenamed('a', 'c'); withColumnRenamed('b', 'c'); select('k', 'a'); distinct()
select('*', c('a').alias('c')); select('t.*'); alias('t'); fillna(0); union(df); join(u, 'k')
groupBy('k').agg(F.sum('a').alias('a')); groupBy('k').agg(F.count('*').alias('c'))
join(u, 'k', 'left'); join(u, 'k', 'right'); join(u, 'k', 'full'); join(u, 'k', 'anti')
join(u.withColumn('c', F.lit(1)), 'k', 'left'); join(u, df.k == u.k); select(df.k, df.a)"""
VALUES = {
    "long": [None, 0, 1, 2],
    "double": [None, 0.0, -0.0, 1.0, 1.5, math.nan],
    "decimal(5,1)": [None, Decimal("1.0"), Decimal("1.5")],
    "string": [None, "0", "1", "01"],
}


@pytest.mark.campaign
def test_programs_with_one_outline_agree_on_tables_of_other_types_and_columns(tmp_path):
    draw, steps = random.Random(0), STEPS.replace("\n", "; ").split("; ")
    chains = [draw.sample(steps, 3) for _ in range(400)]
    pairs = [(each, [each[0], each[2], each[1]]) for each in chains[:150]]
    pairs += [(each, [each[1], each[0], each[2]]) for each in chains[150:300]]
    pairs += [(each, each[1:]) for each in chains[300:]]
    bodies = [f"lambda df, u: df.{'.'.join(side)}" for pair in pairs for side in pair]
    (tmp_path / "a.py").write_text(f"{HEAD}ALL = [{', '.join(bodies)}]")
    functions, spark = flowlaw.load(tmp_path / "a.py").ALL, flowlaw.spark_session()

    def table(names):
        kinds = {name: draw.choice(list(VALUES)) for name in names}
        rows = [tuple(draw.choice(VALUES[kind]) for kind in kinds.values()) for _ in range(5)]
        return spark.createDataFrame(rows, ", ".join(map(" ".join, kinds.items())))

    def result(function, tables):
        try:
            df = function(*tables)
        except (PySparkException, FlowlawError):
            return "is rejected"
        with contextlib.suppress(PySparkException, FlowlawError):
            return df.dtypes, sorted(repr(row).replace("=-0.0", "=0.0") for row in df.collect())

    names = [("kab", "ke"), ("zkab", "key"), ("ckabz", "ek"), ("kabe", "ky"), ("ka", "kbce")] * 2
    worlds, compared = [list(map(table, pair)) for pair in names], 0
    job = f"{HEAD}def job(df: DataFrame, u: DataFrame):\n    return df."
    found = outlined(tmp_path, [[job + ".".join(side) for side in pair] for pair in pairs])
    for pair, old, new, are_alike in zip(
        pairs, functions[::2], functions[1::2], found, strict=True
    ):
        for tables in worlds if are_alike else ():
            if (before := result(old, tables)) not in (None, "is rejected"):
                assert result(new, tables) in (before, None), pair
                compared += 1
    assert compared > 200


@pytest.mark.engine
def test_a_reader_takes_only_the_keywords_that_pyspark_does(tmp_path):
    pytest.importorskip("pyarrow")
    spark, folder = flowlaw.spark_session(), str(tmp_path / "t")
    spark.createDataFrame([(1, 2)], "a long, b long").write.parquet(folder)
    assert spark.read.parquet(folder, schema="a long").columns == ["a", "b"]
    (file := tmp_path / "lines.txt").write_text("a\nb\n")
    assert spark.read.option("wholetext", True).text(str(file)).count() == 2
    assert spark.read.text(str(file), wholetext=True).count() == 1
