"""The catalogue on real Spark and Dask, and on their stand-ins."""

import itertools
import os
from pathlib import Path

import pytest
from conformance.catalogue import dask_bags, spark_rdds
from conformance.engines import on_dask, on_spark, on_stand_in, sliced

from flowlaw.semantics.outcomes.comparison import Comparison, Raised, Rows, normalise

same = Comparison(True).same
SPARK = spark_rdds.PROGRAMS | {
    f"{name} has no effect": program for name, (_, program) in spark_rdds.WITHOUT_EFFECT.items()
}
DASK = dask_bags.IN_ORDER | dask_bags.SHUFFLED


@pytest.fixture(scope="module")
def spark(spark_context):
    """Workers import the catalogue, as they do a job's own modules."""
    before = spark_context.environment.get("PYTHONPATH", "")
    spark_context.environment["PYTHONPATH"] = os.pathsep.join(
        [str(Path(__file__).parents[1]), before]
    )
    yield spark_context
    spark_context.environment["PYTHONPATH"] = before


@pytest.mark.parametrize(
    ("name", "layout"), sliced(itertools.product(SPARK, range(len(spark_rdds.LAYOUTS))), 8)
)
def test_spark(spark, name, layout):
    partitions = spark_rdds.LAYOUTS[layout]
    real = on_spark(spark, SPARK[name], partitions)
    assert not isinstance(real, Raised), real
    ours = on_stand_in(SPARK[name], "spark", partitions)
    assert same(ours, normalise(real)), (ours, real)


@pytest.mark.parametrize("name", DASK)
def test_dask(dask_bag, name):
    returned = False
    for layout in dask_bags.LAYOUTS:
        real, ours = on_dask(dask_bag, DASK[name], layout), on_stand_in(DASK[name], "dask", layout)
        returned |= not isinstance(real, Raised)
        if isinstance(real, Raised) and isinstance(ours, Raised):
            assert type(ours.error) is type(real.error), layout
        elif name in dask_bags.SHUFFLED and isinstance(real, list) and isinstance(ours, list):
            assert same(Rows(ours), Rows(real)), (layout, ours, real)
        else:
            assert same(ours, normalise(real)), (layout, ours, real)
    assert returned or name in dask_bags.FAILING


@pytest.mark.parametrize("name", dask_bags.SHARED_ITERATORS)
def test_dask_loses_the_records_of_a_shared_iterator(dask_bag, name, monkeypatch):
    program, layout = dask_bags.SHARED_ITERATORS[name], [[3, 1], [4]]
    assert "several tasks read it" in repr(on_stand_in(program, "dask", layout))
    real = on_dask(dask_bag, program, layout)
    monkeypatch.setattr(dask_bags, "positive", list)
    assert real != on_dask(dask_bag, program, layout)
