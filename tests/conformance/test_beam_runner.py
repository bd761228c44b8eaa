"""The catalogue on Beam's FnApiRunner, and on the model."""

import ast

import pytest
from conformance.catalogue.beam_transforms import BY_BUNDLE, OTHERS, PAIRS, PROGRAMS, RISKY, beam
from conformance.catalogue.beam_windows import WINDOWED
from conformance.engines import on_stand_in, sliced

import flowlaw
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import split
from flowlaw.spec.jobs.job import Job

pytestmark = pytest.mark.engine
SCHEDULES = (0, 1)  # without and with the reuse of objects, which is the runner's choice


def on_beam(programs, path, workers=1):
    """Run all `programs` as one pipeline. One worker gets each input as one bundle."""

    def save(record, name):
        with open(path, "ab") as file:
            file.write(repr((name, repr(record))).encode() + b"\n")

    path.touch()
    options = beam.options.pipeline_options.PipelineOptions([], direct_num_workers=workers)
    with beam.Pipeline("FnApiRunner", options) as pipeline:
        start, inputs = pipeline | "start" >> beam.Impulse(), []
        for i, data in enumerate((PAIRS, OTHERS)):
            records = start | f"input {i}" >> beam.FlatMap(lambda _, x: x, data)
            records = records if workers == 1 else records | f"deal {i}" >> beam.Reshuffle()
            records.element_type = beam.typehints.Any
            inputs.append(records)
        for name, program in programs.items():
            whole = beam.ptransform_fn(lambda both, program=program: program(*both))
            tuple(inputs) | name >> whole() | f"save {name}" >> beam.Map(save, name)
    saved = [ast.literal_eval(line) for line in path.read_text().splitlines()]
    return {name: sorted(text for n, text in saved if n == name) for name in programs}


def on_model(program, bundles=1):
    inputs = split(PAIRS, bundles), split(OTHERS, bundles)
    outcomes = (on_stand_in(program, "beam", *inputs, schedule=n) for n in SCHEDULES)
    return ["raises" if isinstance(x, Raised) else sorted(map(repr, x)) for x in outcomes]


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    return on_beam(PROGRAMS, tmp_path_factory.mktemp("beam") / "records")


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_bundle(name, one_worker):
    outcomes = on_model(PROGRAMS[name])
    assert one_worker[name] in outcomes
    if name != "one dict again":  # the numpy engine holds a partition before it copies any record
        on_numpy = flowlaw.run(Job(PROGRAMS[name], "beam"), PAIRS, OTHERS, engine="numpy")
        assert sorted(map(repr, on_numpy)) in outcomes


@pytest.mark.parametrize("name", sliced([x for x in PROGRAMS if x not in BY_BUNDLE], 2))
def test_several_bundles(name, tmp_path):
    real = on_beam({name: PROGRAMS[name]}, tmp_path / "records", workers=2)[name]
    assert real in on_model(PROGRAMS[name], bundles=2)


@pytest.mark.parametrize("name", sliced(RISKY, 2))
def test_what_may_raise(name, tmp_path):
    try:
        real = on_beam({name: RISKY[name]}, tmp_path / "records")[name]
    except Exception:
        real = "raises"
    assert on_model(RISKY[name]) == [real] * len(SCHEDULES)


@pytest.fixture(scope="module")
def in_windows(tmp_path_factory):
    return on_beam(WINDOWED, tmp_path_factory.mktemp("beam") / "records")


@pytest.mark.parametrize("name", WINDOWED)
def test_windows(name, in_windows):
    assert in_windows[name]
    assert on_model(WINDOWED[name]) == [in_windows[name]] * len(SCHEDULES)
