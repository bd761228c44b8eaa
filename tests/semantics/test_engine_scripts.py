"""Whole Beam and Dask scripts run on the model, with their text files."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import flowlaw

QUICK = {"examples": 8, "timeout": 20}
BEAM = """
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
p = beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner"]))
numbers = p | beam.io.ReadFromText("n.txt") | "parse" >> beam.Map(int)
"""
STATEFUL = """
from apache_beam.transforms.userstate import BagStateSpec
class Keep(beam.DoFn):
    def process(self, x, seen=beam.DoFn.StateParam(BagStateSpec("s", beam.coders.BytesCoder()))): 0
with p: numbers | beam.WithKeys(0) | beam.ParDo(Keep())"""
DASK = """
import dask, dask.bag as db
dask.config.set(scheduler="sync")
numbers = db.read_text("n.txt").map(int)
"""


@pytest.fixture
def script(write):
    write("n.txt", "1\n2\n30\n400\n0\n")
    return lambda start, end, name="job.py": write(name, start + textwrap.dedent(end) + "\n")


def files():
    found = (path for path in Path().rglob("*") if path.is_file() and "pycache" not in str(path))
    return {str(path): path.read_bytes() for path in found}


def same_as_the_engine(job, flowlaw_cli):
    """Run `job` on the model and then on its engine, and compare what each prints and leaves."""
    before = files()
    status, printed, error = flowlaw_cli("run", job)
    assert status == 0, error
    ours = files()
    for name in ours.keys() - before.keys():
        Path(name).unlink()
    real = subprocess.run([sys.executable, job], capture_output=True, text=True, check=True)
    assert sorted(printed.splitlines()) == sorted(real.stdout.splitlines())
    assert ours == files() != before


# Beam


@pytest.mark.engine
@pytest.mark.parametrize(
    "sink", ['beam.io.WriteToText("out")\np.run().wait_until_finish()', "beam.Map(print)\np.run()"]
)
def test_a_beam_script_is_judged_and_writes_nothing(beam, script, sink):
    mean = "def mean(xs):\n    xs = list(xs)\n    return sum(xs) / (len(xs) or 1)\n"
    good = script(BEAM, f"numbers | beam.CombineGlobally(sum) | {sink}", "good.py")
    bad = script(BEAM, f"{mean}numbers | beam.CombineGlobally(mean) | {sink}", "bad.py")
    before = files()
    assert flowlaw.partition_independent(good, **QUICK).status in ("proved", "tested")
    assert flowlaw.partition_independent(bad, **QUICK).refuted
    assert files() == before


@pytest.mark.engine
def test_a_beam_script_equals_its_spark_original(beam, script):
    spark = "import pyspark\nnumbers = pyspark.SparkContext().textFile('n.txt').map(int)\n"
    old = script(spark, "numbers.distinct().saveAsTextFile('out')", "old.py")
    new = script(BEAM, "with p: numbers | beam.Distinct() | beam.io.WriteToText('out')", "new.py")
    assert flowlaw.equivalent(old, new, **QUICK).status in ("proved", "tested")


@pytest.mark.engine
@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("numbers | beam.Map(print)", "runs no action, pipeline or compute"),
        ("p.run()", "no result that can be judged"),
        ("numbers | beam.io.WriteToTFRecord('out')", "job.py:6: WriteToTFRecord: of Beam's I/O"),
        ("p | 'r' >> beam.io.ReadFromText('n.txt', delimiter=b';')", "job.py:6: .* uses delimiter"),
        ("p | 'r' >> beam.io.ReadFromText('none.txt')\np.run()", "job.py:6: no such file"),
        ("numbers | beam.WindowInto(beam.window.Sessions(1e-5))\np.run()", "job.py:6: .*windows"),
        (STATEFUL, "job.py:10: ParDo uses state"),
        ("assert_that(numbers, equal_to([1]))\np.run()", "raises BeamAssertException"),
    ],
)
def test_a_beam_script_that_cannot_be_judged_says_why(beam, script, end, message):
    with pytest.raises(flowlaw.FlowlawError, match=message):
        flowlaw.partition_independent(script(BEAM, end), **QUICK)


@pytest.mark.engine
def test_beam_is_modelled_where_only_a_helper_imports_it(beam, script):
    script(
        BEAM,
        "with p: numbers | beam.CombineGlobally(lambda x: 1 + sum(x)) | beam.Map(print)",
        "b.py",
    )
    command = [sys.executable, "-m", "flowlaw", "check", script("", "import b"), "--timeout=30"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("REFUTED")


@pytest.mark.engine
def test_a_run_of_a_beam_script_does_what_beam_does(beam, script, flowlaw_cli):
    job = script(
        BEAM,
        """
        class Player:
            def __init__(self, n): self.n = n
        class ByParity(beam.coders.Coder):
            def encode(self, player): return b"%d" % (player.n % 2)
            def decode(self, data): return Player(int(data))
            def is_deterministic(self): return True
        beam.coders.registry.register_coder(Player, ByParity)
        seen = beam.metrics.Metrics.counter("job", "seen")
        def keyed(n: int) -> tuple[Player, int]:
            seen.inc()
            return Player(n), n
        numbers | beam.Map(keyed) | beam.CombinePerKey(sum) | beam.Values() | beam.Map(print)
        total = numbers | beam.CombineGlobally(sum)
        assert_that(total, equal_to([433]))
        total | beam.io.WriteToText("out/total", ".csv", header="sum", footer="end")
        rest = p | "rest" >> beam.io.ReadFromTextWithFilename("n.txt", skip_header_lines=4)
        rest | "one" >> beam.io.WriteToText("rest.txt", shard_name_template="")
        result = p.run()
        print(result.wait_until_finish())
        wanted = beam.metrics.MetricsFilter().with_name("seen")
        print(result.metrics().query(wanted)["counters"][0].result)
        """,
    )
    same_as_the_engine(job, flowlaw_cli)


# Dask, whose stand-in needs no Dask


@pytest.mark.campaign
@pytest.mark.parametrize(
    "form",
    [
        "print(numbers.fold({}).compute())",
        "numbers.foldby(lambda n: 0, {}).map(str).to_textfiles('out/*.txt')",
        "numbers.foldby(lambda n: 0, {}).map(print).compute()",
        """
        from dask.distributed import Client
        with Client(n_workers=2) as client:
            print(client, client.compute(numbers.fold({})).result())
        """,
    ],
)
def test_a_dask_script_is_judged_and_writes_nothing(script, form):
    good = script(DASK, form.format("max"), "good.py")
    bad = script(DASK, form.format("lambda a, b: (a + b) / 2"), "bad.py")
    before = files()
    assert flowlaw.partition_independent(good, **QUICK).status in ("proved", "tested")
    assert flowlaw.partition_independent(bad, **QUICK).refuted
    assert files() == before


def test_dask_is_modelled_in_a_helper(script):
    script(DASK, "total = numbers.fold(lambda a, b: a - b)", "helper.py")
    job = script("", "import helper\nprint(helper.total.compute())")
    assert flowlaw.partition_independent(job, **QUICK).refuted


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("print(numbers)", "runs no action, pipeline or compute"),
        ("import dask.dataframe as dd; dd.read_csv('n.txt')", "job.py:4: dask.dataframe.read_csv"),
        ("db.read_text('n.txt', linedelimiter=';')", "job.py:4: read_text uses linedelimiter"),
        ("import distributed; distributed.Client().submit(len)", "job.py:4: Client.submit"),
    ],
)
def test_a_dask_script_that_cannot_be_judged_says_why(script, end, message):
    with pytest.raises(flowlaw.FlowlawError, match=message):
        flowlaw.partition_independent(script(DASK, end), **QUICK)


@pytest.mark.engine
def test_a_run_of_a_dask_script_does_what_dask_does(dask_bag, script, flowlaw_cli):
    job = script(
        DASK,
        """
        lines = db.read_text("*.txt")
        print(lines.npartitions, lines.take(9, warn=False), lines.compute())
        print(db.read_text(["m.txt"], include_path=True).compute())
        print(lines.map(str.strip).to_textfiles("out/*.csv", last_endline=True))
        numbers.map(str).to_textfiles("parts")
        """,
    )
    Path("m.txt").write_bytes(b"a\r\nb")
    same_as_the_engine(job, flowlaw_cli)
