"""Gives drawn pairs of queries to the prover alone, and tests each proof on small tables.

    python tests/benchmarks/query_soundness.py SECONDS [FIRST SEED]

It needs DuckDB. It exits with 1 if a proof is contradicted, or if its terms are not its rows.
"""

import functools
import itertools
import logging
import random
import sys
import time
from collections import Counter
from pathlib import Path

import duckdb
import sqlglot

from flowlaw.checkers.programs import table_guard
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations import constraints, goals
from flowlaw.spec.errors import OutOfTime, Unsupported
from flowlaw.spec.inputs.tables import admitted
from flowlaw.spec.relations.failures import PySparkException

sys.path.insert(0, str(Path(__file__).parent.parent / "proofs"))
from query_pairs import LINKS, TABLES, pair, relation, rows_of, small_tables

MOST_LISTED, DRAWN, ON_DUCKDB = 250, 25, 3


@functools.cache
def tables_of(index, columns, most):
    """Return every table of up to `most` rows of 0, 1 and null in the columns that are read."""
    nulls = TABLES[index].schema.nulls
    cells = ([0, 1, None][: 2 + nulls[i]] if i in columns else [None] for i in range(3))
    rows = list(itertools.product(*cells))
    each = (itertools.combinations_with_replacement(rows, size) for size in range(most + 1))
    tables = map(list, itertools.chain(*each))
    return [table for table in tables if admitted(TABLES[index], table) == table]


def every_database(read):
    """Return all databases up to the greatest number of rows at which they are few."""
    if 1 in read:
        read.setdefault(0, set())
    columns = {i: frozenset(own | {0} if i < 2 else own) for i, own in read.items()}
    for most in (3, 2, 1):
        each = [tables_of(i, columns[i], most) if i in read else [[]] for i in TABLES]
        if len(each[0]) * len(each[1]) * len(each[2]) <= MOST_LISTED or most == 1:
            break
    for p, q, r in itertools.islice(itertools.product(*each), 8 * MOST_LISTED):
        if all(row[1] is None or row[1] in [key for key, *_ in p] for row in q):
            yield {0: p, 1: q, 2: r}


def differ_on_duckdb(connection, texts, databases):
    """Return None if DuckDB cannot run the pair."""
    try:
        texts = [sqlglot.transpile(text, "spark", "duckdb")[0] for text in texts]
        for tables in databases:
            given = ", ".join(
                f"{'pqr'[i]} AS (SELECT a::INT a, b::INT b, c::INT c FROM (VALUES "
                + str([(0, 0, 0, False), *((*row, True) for row in rows)])[1:-1].replace(
                    "None", "NULL"
                )
                + ") v(a, b, c, is_real) WHERE is_real)"
                for i, rows in tables.items()
            )
            left, right = (connection.execute(f"WITH {given} {x}").fetchall() for x in texts)
            if Counter(left) != Counter(right):
                return tables
    except (duckdb.Error, sqlglot.errors.SqlglotError):
        return None
    return False


def faults(seed, counts, connection):
    texts, chance = pair(seed), random.Random(seed)
    left, right = map(relation, texts)
    attempt = Attempt([], "rounded", time.monotonic() + 0.5, is_brief=True)
    try:
        proof = goals.equivalence(
            attempt, TABLES, LINKS, [left], [right], is_ordered=False, requires_determinism=True
        )
    except (Unsupported, OutOfTime):
        return
    counts["proved"] += 1
    drawn = [small_tables(chance) for _ in range(DRAWN)]
    if records := table_guard.contradiction(proof, [list(x.values()) for x in drawn[:6]]):
        yield "its terms are not its rows", texts, records
    listed = every_database(goals.columns_read([left, right]))
    for schedule, tables in enumerate(itertools.chain(drawn, listed), 1):
        counts["databases"] += 1
        try:
            if rows_of(left, tables, schedule) != rows_of(right, tables, -schedule):
                yield "contradicted", texts, tables
                return
        except PySparkException:
            continue
    fullest = sorted(drawn, key=lambda tables: -min(map(len, tables.values())))[:ON_DUCKDB]
    tables = differ_on_duckdb(connection, texts, fullest)
    counts["run on DuckDB"] += tables is not None
    if tables:
        yield "contradicted on DuckDB", texts, tables


def main(seconds, first=0):
    constraints.MOST_WORK = 0  # which constraints a proof needs is not asked here
    logging.disable()  # sqlglot warns of what DuckDB lacks
    counts, end = Counter(), time.monotonic() + seconds
    connection = duckdb.connect(config={"threads": 1})
    for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(first)):
        counts["pairs"] += 1
        for fault in faults(seed, counts, connection):
            counts["faults"] += 1
            print(seed, *fault, flush=True)
    print(dict(counts))
    return int(counts["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
