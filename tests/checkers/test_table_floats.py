"""NaN and infinities are among a table's floats once a job tests for them, makes or reads them."""

import math

import pytest

import flowlaw

pytest.importorskip("sqlglot")
F = pytest.importorskip("pyspark.sql.functions")

READINGS = flowlaw.table("k int, x double, n long, s string", name="t")


def above(value):
    return None if value is None else value > 5.0


def above_or_nan(value):
    return None if value is None else math.isnan(value) or value > 5.0


def marking(source, function=None):
    """Spark takes NaN for the greatest float, and Python for no greater than any."""

    def job(spark):
        value = source(spark)
        test = F.udf(function, "boolean")("v") if function else F.col("v") > 5
        return value.select(test.alias("is_high"))

    return job


def stored(spark):
    return spark.table("t").select(F.col("x").alias("v"))


def roots(spark):
    return spark.table("t").select(F.sqrt("k").alias("v"))


def parsed(spark):
    return spark.table("t").select(F.expr("try_cast(s AS double)").alias("v"))


def from_json(spark):
    return spark.read.json("t").select(F.col("x").alias("v"))


@pytest.mark.parametrize("source", [roots, parsed, from_json])
def test_python_and_spark_order_nan_differently(source):
    verdict = flowlaw.equivalent(marking(source), marking(source, above), READINGS)
    assert verdict.refuted and not verdict.reason
    assert flowlaw.equivalent(marking(source), marking(source, above_or_nan), READINGS).proved


def test_other_jobs_have_finite_floats():
    verdict = flowlaw.equivalent(marking(stored), marking(stored, above), READINGS)
    assert verdict.proved and any("finite" in text for text in verdict.assumptions)


def test_an_infinity_is_an_input_once_nan_is():
    left, right = (flowlaw.sql(f"SELECT nanvl(x, 0) * {f} y FROM t") for f in ("0", "0 * 0 + 0"))
    zero = flowlaw.sql("SELECT if(x IS NULL, NULL, 0d) y FROM t")
    verdict = flowlaw.equivalent(left, zero, READINGS)
    assert verdict.refuted and not verdict.reason
    assert flowlaw.equivalent(left, right, READINGS).proved


def test_a_mean_of_longs_adds_doubles():
    def means(form):
        return (flowlaw.sql(form.format(mean)) for mean in ("avg(n)", "sum(n) / count(n)"))

    assert flowlaw.equivalent(*means("SELECT round({}, 2) m FROM t GROUP BY k"), READINGS).proved
    whole = means("SELECT bigint({}) m FROM t GROUP BY k")
    assert not flowlaw.equivalent(*whole, READINGS, timeout=1).proved
