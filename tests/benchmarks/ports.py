"""Ports each RDD program in some files of cases, and counts the ports that are proved.

    python tests/benchmarks/ports.py sql tests/cases/equivalence/*.py

With --run, each proved port also runs on its real engine, and is compared with the reference.
"""

import argparse
import dataclasses
import importlib
import inspect
import itertools
import pickle
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import port_rules
from optimizer import local_spark

import flowlaw
from flowlaw.checkers.edits import ported_query, ported_source
from flowlaw.checkers.options import Options
from flowlaw.generators.data import examples
from flowlaw.generators.programs.pipelines import compiled
from flowlaw.semantics.outcomes.comparison import Comparison, Rows
from flowlaw.spec.inputs import flat_records
from flowlaw.spec.jobs.job import Job

RECORDS = 12


def programs(files):
    for file in map(Path, files):
        sys.path.insert(0, str(file.parent))
        for name, case in inspect.getmembers(importlib.import_module(file.stem), inspect.isclass):
            for side in ("left", "right", "program") if hasattr(case, "inputs") else ():
                if hasattr(case, side):
                    yield f"{file.stem}.{name}.{side}", getattr(case, side), case.inputs


def records_for(job, inputs):
    """The first examples of a check, less the numbers that no engine has to hold."""
    layouts = [layout for layout, _ in examples.first_examples(job.function, inputs, 30)]
    found = []
    for i, given in enumerate(inputs):
        drawn = (x for layout in reversed(layouts) for x in layout.records[i])
        plain = (x for x in drawn if not re.search(r"\d{7}|e[-+]\d|nan|inf", repr(x)))
        found.append(given.admitted(itertools.islice(plain, RECORDS)))
    return found


def cells(value):
    if dataclasses.is_dataclass(value):
        value = dataclasses.astuple(value)
    if not isinstance(value, tuple | dict):
        return (value,)
    return tuple(
        x for part in (value.values() if type(value) is dict else value) for x in cells(part)
    )


def on_spark(ports, target):
    import pyarrow
    from pyspark.sql import SparkSession
    from pyspark.sql.pandas.types import to_arrow_schema
    from pyspark.sql.types import StructType

    spark = SparkSession(local_spark())
    for text, job, inputs, data in ports:
        frames = []
        for i, (given, records) in enumerate(zip(inputs, data, strict=True)):
            kind = flat_records.schema_of(given.type)
            schema = to_arrow_schema(
                StructType.fromDDL(", ".join(map("`{}` {}".format, kind.names, kind.parts)))
            )
            rows = [dict(zip(kind.names, cells(x), strict=True)) for x in records]
            frames.append(spark.createDataFrame(pyarrow.Table.from_pylist(rows, schema)))
            frames[-1].createOrReplaceTempView(job.input_name(i))
        result = spark.sql(text) if target == "sql" else compiled(text, job.name)(*frames)
        yield list(map(tuple, result.collect()))


def on_beam(ports, _target):
    import apache_beam as beam
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    for text, job, _, data in ports:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "result")
            with beam.Pipeline(FnApiRunner()) as pipeline:
                given = (pipeline | f"input {i}" >> beam.Create(x) for i, x in enumerate(data))
                result = compiled(text, job.name)(*given) | "list" >> beam.combiners.ToList()
                result | "save" >> beam.Map(lambda x, file=file: file.write_bytes(pickle.dumps(x)))
            yield pickle.loads(file.read_bytes())


def on_dask(ports, _target):
    import dask
    import dask.bag

    with dask.config.set(scheduler="sync"):
        for text, job, _, data in ports:
            result = compiled(text, job.name)(
                *(dask.bag.from_sequence(x, npartitions=3) for x in data)
            )
            yield result.compute() if dask.is_dask_collection(result) else result


def on_flink(ports, _target):
    def streams(environment):
        return [
            compiled(text, job.name)(*(port_rules.stream_of(environment, x) for x in data))
            for text, job, _, data in ports
        ]

    return port_rules.on_one_flink(streams)


ENGINES = {
    "sql": on_spark,
    "dataframe": on_spark,
    "beam": on_beam,
    "dask": on_dask,
    "flink": on_flink,
}


def agrees(target, job, data, found):
    expected = flowlaw.run(job.native, *data)
    if target in ported_query.TARGETS:
        expected = list(map(cells, expected if isinstance(expected, list) else [expected]))
    both = (Rows(x) if isinstance(x, list) else x for x in (expected, found))
    return Comparison(tolerant=True).same(*both)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=ENGINES)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth program")
    parser.add_argument("--run", action="store_true")
    arguments = parser.parse_args()
    target, counts, proved = arguments.target, Counter(), {}
    is_query = target in ported_query.TARGETS
    port = ported_query.checked_query if is_query else ported_source.checked_source
    importlib.import_module("flowlaw.proofs.smt.polynomials")  # or each check would load it anew
    for name, program, given in list(programs(arguments.files))[:: arguments.every]:
        inputs = (job := Job(program)).inputs(given)
        try:
            text, verdict = port(job, inputs, Options(timeout=5, examples=30), target)
            status, why = verdict.status, verdict.reason or str(verdict.counterexample)
        except flowlaw.FlowlawError as error:
            status, why = "refused", error.message
        counts[status] += 1
        if status == "proved":
            proved[name] = text, job, inputs, records_for(job, inputs)
        else:
            print(f"{status:8}{name}: {' '.join(why.split())[:300]}", flush=True)
    print(f"{counts.total()} programs: {dict(counts)}", flush=True)
    if not arguments.run:
        return 0
    results = ENGINES[target](proved.values(), target)
    pairs = zip(proved.items(), results, strict=True)
    wrong = [
        name for (name, (_, job, _, data)), found in pairs if not agrees(target, job, data, found)
    ]
    print(f"{len(proved) - len(wrong)} of {len(proved)} agree on the real engine", *wrong)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
