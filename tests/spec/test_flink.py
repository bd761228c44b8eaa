"""The stand-in for PyFlink, and windows as Beam, Flink and DataFrames share them."""

import functools
import operator
import random
from pathlib import Path

import pytest
from conftest import need

import flowlaw
from flowlaw import FlowlawError, Timestamped
from flowlaw.cli import main
from flowlaw.spec.frontends.windows import rules, spans

flink = flowlaw.load(Path(__file__).parents[1] / "flink_jobs.py")
EVENT, PAIR = tuple[str, int], tuple[int, int]
QUICK = {"timeout": 60, "examples": 10}


def windowed_count(events):
    counts = events.map(lambda x: ((x[0], x[1] - x[1] % 60), 1)).reduceByKey(operator.add)
    return counts.map(lambda x: (*x[0], x[1]))


ON_SPARK = {
    "word_count": lambda lines: (
        lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(operator.add)
    ),
    "log_union": lambda a, b: a.union(b).filter(lambda line: "ERROR" in line),
    "revenue": lambda orders, shops: shops.join(orders).values().reduceByKey(operator.add),
    "windowed_count": windowed_count,
}
INPUTS = {
    "word_count": [str],
    "log_union": [str, str],
    "revenue": [PAIR, PAIR],
    "windowed_count": [EVENT],
}


def on_beam(beam, name, slide=None):
    count, window = beam.combiners.Count.PerElement, beam.window

    def matches(_, sides):
        return [(region, cents) for region in sides[1] for cents in sides[0]]

    def with_start(counted, own=beam.DoFn.WindowParam):
        return counted[0], int(own.start), counted[1]

    return {
        "word_count": lambda lines: lines | beam.FlatMap(str.split) | count(),
        "log_union": lambda a, b: (a, b) | beam.Flatten() | beam.Filter(lambda x: "ERROR" in x),
        "revenue": lambda a, b: (
            (a, b) | beam.CoGroupByKey() | beam.FlatMapTuple(matches) | beam.CombinePerKey(sum)
        ),
        "windowed_count": lambda events: (
            events
            | beam.Map(lambda event: window.TimestampedValue(event[0], event[1]))
            | beam.WindowInto(
                window.SlidingWindows(60, slide) if slide else window.FixedWindows(60)
            )
            | count()
            | beam.Map(with_start)
        ),
    }[name]


@pytest.mark.parametrize("name", INPUTS)
def test_flink_is_proved_equal_to_spark(name):
    assert flowlaw.equivalent(ON_SPARK[name], getattr(flink, name), *INPUTS[name], **QUICK).proved


@pytest.mark.engine
@pytest.mark.parametrize("name", INPUTS)
def test_flink_is_proved_equal_to_beam(name):
    programs = on_beam(need("apache_beam"), name), getattr(flink, name)
    assert flowlaw.equivalent(*programs, *INPUTS[name], api=["beam", "flink"], **QUICK).proved


EVENTS = flowlaw.table("word string not null, second int not null")


def counted_in(*seconds):
    """The same job as a query, given the length, slide and start of its windows."""
    durations = ", ".join(f"'{count} seconds'" for count in seconds)
    return lambda events: (
        events.selectExpr("word", f"window(timestamp_seconds(second), {durations}) AS w")
        .groupBy("word", "w")
        .count()
        .selectExpr("word", "unix_seconds(w.start)", "count")
    )


def test_a_window_is_proved_equal_to_that_of_a_dataframe():
    assert flowlaw.equivalent(counted_in(60, 60), flink.windowed_count, EVENTS, **QUICK).proved
    assert flowlaw.equivalent(counted_in(60, 60, 1), flink.windowed_count, EVENTS, **QUICK).refuted


@pytest.mark.campaign
def test_a_sliding_window_is_proved_equal_to_that_of_a_dataframe():
    job = functools.partial(flink.sliding_count, slide=40)
    assert flowlaw.equivalent(counted_in(60, 40), job, EVENTS, **QUICK).proved
    assert flowlaw.equivalent(counted_in(80, 40), job, EVENTS, **QUICK).refuted


@pytest.mark.engine
def test_a_sliding_window_of_beam_is_proved_equal_to_that_of_a_dataframe():
    job = on_beam(need("apache_beam"), "windowed_count", slide=30)
    verdict = flowlaw.equivalent(counted_in(60, 30), job, EVENTS, api=["spark", "beam"], **QUICK)
    assert verdict.proved


def test_two_different_windows_in_one_select_raise_as_on_spark():
    def query(events):
        moment = "timestamp_seconds(second)"
        return events.selectExpr(f"window({moment}, '1 day') a", f"window({moment}, '2 days') b")

    with pytest.raises(FlowlawError, match="two different windows"):
        flowlaw.partition_independent(query, flowlaw.table("second int"), **QUICK)


def test_generated_timestamps_show_a_window_that_is_moved_by_a_second():
    moved = functools.partial(flink.per_minute, offset=1)
    (records,) = flowlaw.equivalent(flink.per_minute, moved, str).counterexample.layouts[0].records
    assert [type(record) for record in records] == [Timestamped] * 2


def test_a_run_takes_the_timestamps_that_it_is_given():
    words = [Timestamped("a", millis) for millis in (0, 59_999, 60_000)]
    assert sorted(flowlaw.run(flink.per_minute, words)) == [("a", 1), ("a", 2)]


def test_a_claim_sees_records_without_their_timestamps():
    def has_only_words(result, words):
        return all(word in words for word, _ in result)

    assert not flowlaw.holds(flink.per_minute, has_only_words, str, **QUICK).refuted


@pytest.mark.campaign
def test_streaming_gives_every_partial_result_and_may_drop_late_records():
    assert flowlaw.run(flink.streaming(flink.word_count), ["a a"]) == [("a", 1), ("a", 2)]
    verdict = flowlaw.partition_independent(flink.streaming(flink.per_minute), str, **QUICK)
    assert verdict.status == "tested" and "late" in str(verdict)


def test_sessions_in_batch_mode_are_judged_only_on_one_key():
    def has_one_word(result, words):
        return len({word for word, _ in result}) <= 1

    verdict = flowlaw.holds(flink.per_session, has_one_word, str, **QUICK)
    assert verdict.status == "tested" and "several keys" in str(verdict)
    longer = functools.partial(flink.per_session, gap=61)
    assert flowlaw.equivalent(flink.per_session, longer, str).refuted
    words = [Timestamped(word, 0) for word in "ab"]
    assert sorted(flowlaw.run(flink.per_session, words)) == [("a", 1), ("b", 1)]


def test_the_end_of_a_window_is_a_seal():
    found = flowlaw.confluence(flink.per_minute, str, examples=10)
    assert found.paths["reduce.in->out"] == "OW_{0,window}" and not found.anomalies


@pytest.mark.parametrize("name", flink.REFUSED)
def test_refusals_name_the_feature_and_the_line(name):
    with pytest.raises(FlowlawError, match=f"flink_jobs.py:.*{name}"):
        flowlaw.run(flink.REFUSED[name], [("a", 1)], api="flink")


@pytest.mark.parametrize("slack", [0, 1])
def test_the_sessions_of_proofs_are_those_of_runs(slack):
    chance = random.Random(0)
    for _ in range(300):
        starts = [chance.randrange(12) for _ in range(5)]
        members = [(x, (x, x + chance.randint(1, 3))) for x in starts]
        assert rules.declared_sessions(members, slack) == spans.sessions(members, slack)


SCRIPT = """
from pyflink.common import Encoder, Types
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink

env = StreamExecutionEnvironment.get_execution_environment()
kind = Types.TUPLE([Types.STRING(), Types.DOUBLE(), Types.BOOLEAN(), Types.FLOAT()])
records = env.read_text_file("in.txt").map(lambda line: (line, 1e10, True, 0.1), kind)
records.print("t")
records.sink_to(FileSink.for_row_format("out", Encoder.simple_string_encoder()).build())
env.execute()
with records.execute_and_collect() as found:
    print(len(list(found)))
"""


def test_a_script_prints_and_saves_as_java_does(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("a\n")
    Path("job.py").write_text(SCRIPT)
    assert main(["run", "job.py"]) == 0
    assert capfd.readouterr().out == "t> (a,1.0E10,true,0.1)\n1\n"
    assert Path("out/part-0").read_text() == "(a,1.0E10,true,0.1)\n"
