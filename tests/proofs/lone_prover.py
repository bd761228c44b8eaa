"""Small programs and helpers for the tests that ask the prover alone."""

import time

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.semantics.placement.layout import Layout
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.jobs.job import Job


def by_key(function):
    return lambda pairs: pairs.groupByKey().mapValues(function)


def mapping(function):
    return lambda records: records.map(function)


def longest(shown):
    def job(pairs):
        rows = pairs.mapValues(lambda vs: (len(vs) > 0, vs))
        return rows.reduceByKey(lambda a, b: a if a[0] > b[0] else b).mapValues(shown)

    return job


def attempt(kind, efforts=None, floats="rounded"):
    found = Attempt([as_input(kind)], floats, time.monotonic() + 120)
    found.efforts = found.efforts[:efforts]
    return found


def outcomes(kind, records, first, second):
    layouts = Layout([[records]]), Layout([[[record] for record in records[::-1]]])
    runs = zip((first, second), layouts, strict=True)
    return [try_out(Job(job), [as_input(kind)], layout) for job, layout in runs]
