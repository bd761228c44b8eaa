"""The Beam and Dask adapters keep the contract of `Engine`."""

import operator
from collections import Counter
from dataclasses import dataclass

import pytest
from conftest import need

from flowlaw.spec.errors import FlowlawError

pytestmark = pytest.mark.engine


def beam_engine(handle=None):
    need("apache_beam")
    from flowlaw.semantics.engines.adapters.beam import BeamEngine

    return BeamEngine(handle)


def dask_engine(handle=None):
    need("dask")
    from flowlaw.semantics.engines.adapters.dask import DaskEngine

    return DaskEngine(handle)


@pytest.fixture(params=[beam_engine, dask_engine])
def engine(request):
    return request.param()


def appended(values, value):
    values.append(value)
    return values


def groups(engine, pairs):
    folded = engine.fold_by_key(pairs, list, appended, operator.iadd)
    return sorted((key, sorted(values)) for key, values in engine.collect(folded))


def test_records_of_any_type_come_back_unchanged(engine):
    @dataclass
    class Local:
        field: int

    records = [None, 1, 1.0, True, -0.0, 2**80, "a\nb", b"\n", (len, "a"), [], {1: {2}}, Local(1)]
    data = engine.flat_map(engine.distribute([records[:5], [], records[5:]]), lambda x: [x])
    found = engine.collect(data)
    assert Counter(map(repr, found)) == Counter(map(repr, records))
    assert Local(1) in found


@pytest.mark.parametrize("partitions", [[], [[], []]])
def test_an_empty_input_folds_to_no_record(engine, partitions):
    assert groups(engine, engine.distribute(partitions)) == []


def test_a_union_with_itself_keeps_both_copies_and_each_key_has_its_own_zero(engine):
    pairs = engine.distribute([[(0, "a"), (2**31 - 1, "b")], [], [(0, "c")]])
    found = groups(engine, engine.union(pairs, pairs))
    assert found == [(0, ["a", "a", "c", "c"]), (2**31 - 1, ["b", "b"])]


def test_an_accumulator_may_be_none_or_a_closure(engine):
    pairs = engine.distribute([[(0, None), (1, 5)], [(0, None), (1, 5)]])
    folded = engine.fold_by_key(pairs, lambda: None, lambda _, v: v and (lambda: v), lambda a, _: a)
    found = dict(engine.collect(folded))
    assert (found[0], found[1]()) == (None, 5)


def test_updating_a_record_changes_no_other_branch_or_later_job(engine):
    data = engine.distribute([[[0]]])
    longer = engine.flat_map(data, lambda values: [appended(values, 1)])
    assert sorted(engine.collect(engine.union(longer, data))) == [[0], [0, 1]]
    assert engine.collect(longer) == [[0, 1]]


def test_a_failed_job_shows_its_error_and_spoils_no_other(engine):
    data = engine.distribute([[1, 0]])
    with pytest.raises(Exception, match="division by zero"):
        engine.collect(engine.flat_map(data, lambda x: [1 / x]))
    assert sorted(engine.collect(data)) == [0, 1]


@pytest.mark.parametrize("place", ["flat_map", "add"])
def test_stop_iteration_is_an_error(engine, place):
    def stop(*_):
        raise StopIteration

    pairs = engine.distribute([[(0, 1)]])
    with pytest.raises((RuntimeError, StopIteration)):
        if place == "flat_map":
            engine.collect(engine.flat_map(pairs, stop))
        else:
            engine.collect(engine.fold_by_key(pairs, int, stop, operator.add))


def test_beam_merges_across_workers_and_cleans_its_temp_location(tmp_path):
    options = need("apache_beam").options.pipeline_options.PipelineOptions(
        [], temp_location=str(tmp_path), direct_num_workers=2
    )
    engine = beam_engine(options)
    pairs = engine.distribute([[(n % 2, n)] for n in range(6)])
    assert groups(engine, pairs) == [(0, [0, 2, 4]), (1, [1, 3, 5])]
    seen = engine.flat_map(engine.distribute([[0]]), lambda _: list(tmp_path.iterdir()))
    assert [path.name[:8] for path in engine.collect(seen)] == ["flowlaw-"]
    assert list(tmp_path.iterdir()) == []


def test_beam_adopts_a_pcollection_without_running_the_users_writes(tmp_path):
    beam, engine = need("apache_beam"), beam_engine()
    pipeline = beam.Pipeline()
    offset = beam.pvalue.AsSingleton(pipeline | "offset" >> beam.Create([10]))
    native = pipeline | beam.Create([1, 2]) | beam.Map(lambda n, k: (0, n + k), offset)
    native | beam.io.WriteToText(str(tmp_path / "out"))
    labels = set(pipeline.applied_labels)
    assert engine.owns(native) and not engine.owns([1])
    pairs = engine.adopt(native)
    assert groups(engine, engine.union(pairs, engine.distribute([[(0, 5)]]))) == [(0, [5, 11, 12])]
    assert sorted(engine.collect(pairs)) == [(0, 11), (0, 12)]
    assert pipeline.applied_labels == labels
    assert list(tmp_path.iterdir()) == []


def test_beam_refuses_windows_and_mixed_pipelines():
    beam, engine = need("apache_beam"), beam_engine()
    one, other = (beam.Pipeline() | beam.Create([1]) for _ in range(2))
    with pytest.raises(FlowlawError, match="windows"):
        engine.adopt(one | beam.WindowInto(beam.window.FixedWindows(1)))
    with pytest.raises(FlowlawError, match="one pipeline"):
        engine.collect(engine.union(engine.adopt(one), engine.adopt(other)))


def test_dask_keeps_the_keys_of_an_adopted_bag_spread_out():
    engine = dask_engine()
    native = need("dask").bag.from_sequence([(n, 1) for n in range(40)], npartitions=4)
    assert engine.owns(native) and not engine.owns([1])
    pairs = engine.adopt(native)
    folded = engine.fold_by_key(engine.union(pairs, pairs), int, operator.add, operator.add)
    sizes = folded.map_partitions(lambda part: [len(list(part))]).compute(scheduler="sync")
    assert len(sizes) == 4 and max(sizes) < 40
    assert sorted(engine.collect(folded)) == [(n, 2) for n in range(40)]


def test_dask_numbers_the_partitions_of_a_bag():
    engine = dask_engine()
    native = need("dask").bag.from_sequence(range(5), partition_size=2).filter(lambda n: n < 3)
    count, blocks = engine.numbered(native)
    assert (count, engine.collect(blocks)) == (3, [(0, [0, 1]), (1, [2]), (2, [])])


def test_dask_runs_on_the_users_client_and_leaves_it_running():
    distributed = need("distributed")
    # The scheduler serves HTTP even with no dashboard, by default on every interface.
    with distributed.Client(
        processes=False,
        dashboard_address=None,
        host="127.0.0.1",
        protocol="tcp",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        set_as_default=False,
    ) as client:
        engine = dask_engine(client)
        data = engine.distribute([[1], [2]])
        pairs = engine.flat_map(data, lambda n: [(0, (n, distributed.get_worker().name))])
        assert groups(engine, pairs) == [(0, [(1, 0), (2, 0)])]
        engine.close()
        assert client.status == "running"
