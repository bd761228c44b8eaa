"""The agreement campaign: generated programs run on the numpy engine and on the reference.

A program is fixed by the seed and its number: `--first N --programs 1` replays one. With
`--queries` the programs are SQL queries on tables, and rows, their order and errors must agree.
"""

import argparse
import functools
import math
import random
import sys
import time
from collections import Counter
from contextlib import contextmanager, nullcontext
from datetime import date
from decimal import Decimal
from unittest.mock import patch

from flowlaw.checkers.driver.subjects import try_out
from flowlaw.checkers.engines.agreement import Agreement
from flowlaw.checkers.options import Options
from flowlaw.generators.data import examples
from flowlaw.generators.programs import pipelines
from flowlaw.generators.programs.queries import Drawer
from flowlaw.programs import as_job
from flowlaw.semantics.relations.choices import Choices
from flowlaw.semantics.relations.queries import Queries
from flowlaw.semantics.vector.relations import arrays, codes, execution
from flowlaw.semantics.vector.relations.expressions import batches
from flowlaw.semantics.vector.relations.operators import filters, joins, matching, row_sets, windows
from flowlaw.semantics.vector.relations.tables import Table
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.analysis.scopes import Environment
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import dataset
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.relations.nodes import Scan
from flowlaw.spec.relations.settings import Settings
from flowlaw.spec.sql.parser import parsed
from flowlaw.spec.sql.queries import Converter

INPUTS = [dataset(tuple[int, int])] * 2
EXTREMES = (2**31, 2**53 + 1, 2**62, 2**63 - 1, 2**63, -(2**62), -(2**63), 10**20)
EDGES = {
    "int": (2**31 - 1, -(2**31), 46341, 70),
    "bigint": (2**63 - 1, -(2**63), 2**53 + 1, 2**32, -(2**62)),
    "double": (math.nan, math.inf, -math.inf, -0.0, 1e308, 2.675, 2.0**63, 5e-324),
    "decimal(6,2)": (Decimal("9999.99"), Decimal("-9999.99"), Decimal("0.05")),
    "decimal(12,4)": (Decimal("99999999.9999"), Decimal("-0.0001"), Decimal("-2.5000")),
    "string": ("é", "\U0001f600", "a\0", "2021-01-03", "a longer text than a word"),
    "date": (date(1, 1, 1), date(9999, 12, 31), date(1969, 12, 31)),
}


def layouts(chance, extreme):
    """Return a few records in two layouts. The second has an empty partition in each input."""

    def number():
        return chance.choice(EXTREMES) if chance.random() < extreme else chance.randint(-3, 3)

    records = [[(number(), number()) for _ in range(chance.randint(0, 12))] for _ in INPUTS]
    scattered = examples.random_layout(chance, INPUTS, records)
    for partitions in scattered:
        partitions.insert(chance.randint(0, len(partitions)), [])
    return examples.plain_layout(records), scattered


def compare(number, seed=0):
    """Return how program `number` fares, and the report if an engine is at fault."""
    chance = random.Random(f"{seed} {number}")
    source = (pipelines.risky_program if number % 4 == 3 else pipelines.program)(chance)
    question = Agreement([as_job(pipelines.compiled(source), None)], INPUTS, Options())
    for extreme in (0, 0.3):
        run = lambda job, layout: try_out(job, INPUTS, layout)  # noqa: E731
        failure = question.failure(run, layouts(chance, extreme))
        if failure is not None and failure.kind == "layout":
            return "depend on layout", None
        if failure is not None:
            return "differ", f"program {number}\n{source}{question.describe(failure)[1]}"
    return "agree", None


@functools.lru_cache(maxsize=2)
def drawn_tables(seed, dialect):
    catalog = Catalog({}, Settings(dialect=dialect))
    frames = {name: catalog.frame(text) for name, text in Drawer(seed, dialect).tables().items()}
    return {name: (f.schema, Queries(None, Choices).rows(f.relation)) for name, f in frames.items()}


def varied(chance, schema, drawn, rows):
    """Return rows of the drawn values, perhaps with some at the ends of their types' ranges."""
    extreme = chance.choice((0, 0, 0.15))

    def cell(i, kind):
        is_extreme = chance.random() < extreme and str(kind) in EDGES
        return chance.choice(EDGES[str(kind)]) if is_extreme else chance.choice(drawn)[i]

    size = chance.choice((0, 1, 5, rows, rows, rows, rows))
    return [tuple(cell(*pair) for pair in enumerate(schema.parts)) for _ in range(size)]


class Catalog:
    def __init__(self, frames, settings):
        self.frames, self.settings = frames, settings

    def frame_named(self, parts):
        return self.frames[parts[0]]

    def registered_function(self, name, args):
        return None

    def environment(self):
        return Environment(self.settings)

    def frame(self, text):
        dialect = self.settings.dialect
        return Converter(self, dialect).query(parsed(text, dialect)[0]).exposed


def outcome(run):
    try:
        return run()
    except PySparkException as error:
        return error.getCondition()
    except FlowlawError:
        return "not modelled"


def are_same(a, b):
    """Only the last digits of a float may differ, and so not the sign of a zero."""
    if type(a) is type(b) and isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(are_same, a, b))
    is_near = type(a) is type(b) is float and a != 0 and math.isclose(a, b, rel_tol=1e-12)
    return is_near or repr(a) == repr(b)


@contextmanager
def as_if_large():
    """Take on a few rows the paths that are meant for many."""
    with (
        patch.object(batches, "BATCH_ROWS", 4),
        patch.object(codes, "MANY_ROWS_EACH", 1),
        patch.multiple(
            filters,
            ROWS_WORTH_A_SIEVE=1,
            ROWS_WORTH_A_SAMPLE=4,
            SAMPLE_ROWS=3,
            FREE_SLOTS=0,
            USELESS_SHARE=2,
        ),
        patch.object(joins, "MUCH_SMALLER", 0),
        patch.object(matching, "MOST_PAIRS", 5),
        patch.multiple(row_sets, FEW_ROWS=1, SHORT_RUN=2),
        patch.object(windows, "ROWS_WORTH_PRUNING", 1),
    ):
        yield


def compare_query(number, seed=0, rows=12, text=None):
    """Return how query `number` fares, and the report if an engine is at fault.

    With `text`, the number chooses only the tables and the settings.
    """
    chance = random.Random(f"{seed} {number}")
    dialect = "postgres" if number % 5 == 4 and not text else "spark"
    drawer = Drawer(chance.getrandbits(32), dialect)
    given = {
        name: (schema, varied(chance, schema, drawn, rows))
        for name, (schema, drawn) in drawn_tables(f"{seed} {number // 50}", dialect).items()
    }
    frames = {
        name: Frame.of(Scan((), i, schema), schema.names)
        for i, (name, (schema, _)) in enumerate(given.items())
    }
    catalog = Catalog(frames, Settings(is_ansi=number % 5 != 3, dialect=dialect))
    frame = text and catalog.frame(text)
    while not isinstance(frame, Frame):  # a query that the analyzer rejects reaches no engine
        frame = outcome(functools.partial(catalog.frame, text := drawer.query()))
    data = list(given.values())
    columns = {i: Table.of_rows(some, schema.parts) for i, (schema, some) in enumerate(data)}
    if number % 3 == 0:  # in the narrower arrays that users give
        given = {i: arrays.Arrays(data[i][0], table) for i, table in columns.items()}
        columns = {i: arrays.read(table)[1] for i, table in given.items()}
    wanted = outcome(
        lambda: Queries(lambda scan: data[scan.index][1], Choices).rows(frame.relation)
    )
    with as_if_large() if number % 2 else nullcontext():
        found = outcome(lambda: execution.query(frame.relation, columns).rows())
    if are_same(wanted, found):
        return "raise the same error" if isinstance(found, str) else "agree", None
    if isinstance(wanted, str) and isinstance(found, str):
        return "raise another of their errors", None
    return "differ", f"query {number}\n{text}\n  reference {wanted}\n  numpy     {found}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--queries", action="store_true")
    parser.add_argument("--rows", type=int, default=12, help="of the larger tables of a query")
    arguments = parser.parse_args()
    on_tables = functools.partial(compare_query, rows=arguments.rows)
    totals, started = Counter(), time.monotonic()
    for number in range(arguments.first, arguments.first + arguments.programs):
        result, report = (on_tables if arguments.queries else compare)(number, arguments.seed)
        totals[result] += 1
        if report:
            print(report, end="\n\n", flush=True)
    counts = ", ".join(f"{count} {result}" for result, count in totals.most_common())
    print(f"{arguments.programs} programs in {time.monotonic() - started:.0f} s: {counts}")
    return bool(totals["differ"])


if __name__ == "__main__":
    sys.exit(main())
