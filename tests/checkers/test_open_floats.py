"""Claims about floats in queries that once were proved, and are false on Spark."""

import pytest

import flowlaw

DOUBLES = flowlaw.table("x double", name="t")
FEW = {"timeout": 120, "examples": 300}


def test_a_udf_that_compares_a_value_with_itself_tests_for_nan():
    def cleaned(spark):
        spark.udf.register("clean", lambda x: 0.0 if x is None or x != x else x, "double")
        return spark.sql("select clean(x) as x from t")

    verdict = flowlaw.equivalent(
        cleaned, flowlaw.sql("select coalesce(x, 0d) as x from t"), DOUBLES, **FEW
    )
    assert repr(verdict.counterexample.inputs) == "[[(nan,)]]"


def test_so_does_a_function_on_records():
    assert flowlaw.equivalent(lambda xs: xs.filter(lambda x: x == x), lambda xs: xs, float).refuted


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("select percentile_approx(x, 0.5) from t", "approximate percentile"),
        ("select cast(max(x) as string) from t", "0.0 or -0.0"),
    ],
)
def test_what_the_layout_decides_gets_no_proof(query, reason):
    verdict = flowlaw.partition_independent(flowlaw.sql(query), DOUBLES, timeout=120, examples=20)
    assert verdict.refuted or reason in verdict.reason


def test_a_key_may_be_a_tuple_of_columns():
    keyed = flowlaw.table("a int, b int", name="t", unique=[("a", "b")])
    assert keyed.table.keys == ((0, 1),)
