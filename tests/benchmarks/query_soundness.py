"""Gives drawn pairs of queries or DataFrame programs to the prover alone, and tests each proof.

    python tests/benchmarks/query_soundness.py PAIRS [FIRST SEED]
    python tests/benchmarks/query_soundness.py planted

It needs DuckDB. It exits with 1 if a proof is contradicted, or if its terms are not its rows.
With `planted`, it puts one fault at a time into the prover, and exits with 1 if it misses any.
"""

import functools
import gc
import itertools
import logging
import os
import random
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import duckdb
import sqlglot
from planted_faults import plant

from flowlaw.checkers.programs import table_guard
from flowlaw.proofs.goals.programs import Attempt
from flowlaw.proofs.relations import constraints, goals
from flowlaw.spec.errors import FlowlawError, OutOfTime, Unsupported
from flowlaw.spec.inputs.tables import admitted
from flowlaw.spec.relations import hazards
from flowlaw.spec.relations.failures import PySparkException
from flowlaw.spec.symbolic.machine import Floats

sys.path.insert(0, str(Path(__file__).parent.parent / "proofs"))
from query_idioms import is_idiom
from query_pairs import LINKS, TABLES, family, relation, rows_of, small_tables

POOL, DRAWN, MOST_LISTED, ON_DUCKDB = 2000, 25, 100, 20  # databases
FEW_QUERIES, MANY_QUERIES, PATIENCE = 3, 20, 20
THOROUGH_EVERY, GUARDED_EVERY, LOGGED_EVERY, MOST_TO_CATCH = 32, 8, 50, 2000
# A module, a piece of its text, and what is put in its place.
FAULTS = [
    ("combinations", "t.not_(bs.has_row(rows))))", "t.FALSE))"),
    ("aggregates", "needed = values if", "needed = values[1:] if"),
    ("aggregates", "if call.is_distinct or name in _IDEMPOTENT:", "if name in _IDEMPOTENT:"),
    ("cells", "(a, b) if direction.has_nulls_first else (b, a)", "(a, b)"),
    ("ties", "return self.context.proves(t.and_(*claims))", "return shown"),
    ("inputs", "Cell(cell.null if is_nullable else t.FALSE,", "Cell(t.FALSE,"),
    ("lowering", 'if bound.value == 1 + (name == "<"):', "if bound.value <= 2:"),
    ("comparison", "for one, other in ((a, b), (b, a)):", "for one, other in ((a, b),):"),
    ("picks", "if not set(chosen).isdisjoint(t.subterms(block.guard)):", "if False:"),
    ("picks", "reverse=not is_greatest", "reverse=is_greatest"),
    ("operations.floats", "Parts(a.is_nan, a.is_lowest, a.is_highest,", "Parts(*a[:3],"),
    ("operations.arrays", "return bs.distinct(rows) if name in _OF_SETS else rows", "return rows"),
]  # fmt: skip


@functools.cache
def tables_of(index, columns, most):
    """Return every table of up to `most` rows of 0, 1 and null in the columns that are read."""
    nulls = TABLES[index].schema.nulls
    cells = ([0, 1, None][: 2 + nulls[i]] if i in columns else [None] for i in range(3))
    rows = list(itertools.product(*cells))
    each = (itertools.combinations_with_replacement(rows, size) for size in range(most + 1))
    tables = map(list, itertools.chain(*each))
    return [table for table in tables if admitted(TABLES[index], table) == table]


@functools.cache
def every_database(read):
    """Return all databases of as many rows as leaves them few, or else some of those of one row."""
    read = dict(read)
    if 1 in read:
        read.setdefault(0, frozenset())
    columns = {i: own | {0} if i < 2 else own for i, own in read.items()}
    for most in (3, 2, 1):
        each = [tables_of(i, columns[i], most) if i in read else [[]] for i in TABLES]
        if len(each[0]) * len(each[1]) * len(each[2]) <= MOST_LISTED:
            break
    found = [
        {0: p, 1: q, 2: r}
        for p, q, r in itertools.product(*each)
        if all(row[1] is None or row[1] in [key for key, *_ in p] for row in q)
    ]
    return random.Random(0).sample(found, min(len(found), MOST_LISTED))


class DuckDB:
    """One connection, in which each of some drawn databases is a schema."""

    def __init__(self, databases):
        self.connection, self.databases = duckdb.connect(config={"threads": 1}), databases
        for number, tables in enumerate(databases):
            self.connection.execute(f"CREATE SCHEMA s{number}; USE s{number}")
            for name, rows in zip("pqr", tables.values(), strict=True):
                self.connection.execute(f"CREATE TABLE {name} (a INT, b INT, c INT)")
                self.connection.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", rows)

    @functools.lru_cache(maxsize=2)  # noqa: B019
    def rows(self, text, number):
        """Return None if DuckDB cannot run the query."""
        with suppress(duckdb.Error, sqlglot.errors.SqlglotError):
            text = sqlglot.transpile(text, "spark", "duckdb")[0]
            return Counter(self.connection.execute(f"USE s{number}; {text}").fetchall())
        return None


class Campaign:
    def __init__(self):
        chance, self.counts = random.Random(0), Counter()
        self.drawn = [small_tables(chance) for _ in range(POOL)]
        self.duckdb = DuckDB([x for x in self.drawn if min(map(len, x.values())) > 1][:ON_DUCKDB])

    def proof(self, left, right):
        """Most pairs get a few easy queries, since the solver is slow to give up."""
        is_thorough = self.counts["pairs"] % THOROUGH_EVERY == 0
        floats = Floats.UNBOUNDED if hazards.meets_nan([left, right]) else Floats.ROUNDED
        attempt = Attempt([], floats, time.monotonic() + PATIENCE)

        def once(attempt, schema, prove):  # which constraints it needs is not asked here
            attempt.solver.most_queries = MANY_QUERIES if is_thorough else FEW_QUERIES
            return prove(schema)

        with suppress(Unsupported, OutOfTime), patch.object(constraints, "with_fewest", once):
            return goals.equivalence(
                attempt, TABLES, LINKS, [left], [right], is_ordered=False, requires_determinism=True
            )
        return None

    def faults(self, seed):
        first, *others = family(seed)
        if (left := analysed(first)) is None:
            return
        drawn, known = random.Random(seed).sample(self.drawn, DRAWN), {}
        for text in others:
            if (right := analysed(text)) in (None, left):
                continue
            self.counts["pairs"] += 1
            self.counts["pairs of DataFrames"] += not text.startswith("SELECT")
            self.counts["pairs of idioms"] += is_idiom(seed)
            if proof := self.proof(left, right):
                self.counts["idioms proved"] += is_idiom(seed)
                self.counts["proved"] += 1
                self.counts["proved by Z3"] += bool(proof.obligations)
                found = self.contradiction(proof, left, right, drawn, known)
                if found := found or self.contradiction_on_duckdb(first, text, seed):
                    yield seed, first, text, *found

    def contradiction(self, proof, left, right, drawn, known):
        """`known` keeps the rows of `left`, which is the same for a whole family."""
        if self.counts["proved"] % GUARDED_EVERY == 0:
            if records := table_guard.contradiction(proof, [list(x.values()) for x in drawn[:3]]):
                return "its terms are not its rows", records
        read = goals.columns_read([left, right])
        listed = every_database(frozenset((i, frozenset(own)) for i, own in read.items()))
        for schedule, tables in enumerate([*drawn, *listed], 1):
            self.counts["databases"] += 1
            with suppress(PySparkException):
                if id(tables) not in known:
                    known[id(tables)] = rows_of(left, tables, schedule)
                if known[id(tables)] != rows_of(right, tables, -schedule):
                    return "contradicted", tables
        return None

    def contradiction_on_duckdb(self, first, second, seed):
        number = seed // 2 % ON_DUCKDB
        if first.startswith("SELECT") and not is_idiom(seed):  # those have Spark's own functions
            rows = [self.duckdb.rows(text, number) for text in (first, second)]
            self.counts["run on DuckDB"] += None not in rows
            if None not in rows and rows[0] != rows[1]:
                return "contradicted on DuckDB", self.duckdb.databases[number]
        return None


def analysed(text):
    with suppress(PySparkException, FlowlawError):  # some drawn programs are not valid
        return relation(text)
    return None


def main(pairs, first=0):
    logging.disable()  # sqlglot warns of what DuckDB lacks
    campaign, start = Campaign(), time.process_time()
    gc.freeze()
    gc.set_threshold(100_000)
    for seed in itertools.count(first):
        for fault in campaign.faults(seed):
            campaign.counts["faults"] += 1
            print(*fault, sep="\n  ", flush=True)
        is_done = campaign.counts["pairs"] >= pairs
        if is_done or (seed + 1) % LOGGED_EVERY == 0:
            seconds = round(time.process_time() - start)
            print(f"seeds {first} to {seed}, {seconds} s:", dict(campaign.counts), flush=True)
        if is_done:
            return int(campaign.counts["faults"] > 0)


def is_caught(fault):
    if (child := os.fork()) == 0:
        logging.disable()
        plant(f"proofs.relations.{fault[0]}", *fault[1:])
        campaign = Campaign()
        seeds = itertools.takewhile(
            lambda _: campaign.counts["pairs"] < MOST_TO_CATCH, itertools.count()
        )
        found = any(any(campaign.faults(seed)) for seed in seeds)
        outcome = "caught within" if found else "MISSED in"
        print(f"{outcome} {campaign.counts['pairs']} pairs: {fault[0]}: {fault[1]}", flush=True)
        os._exit(not found)
    return os.waitpid(child, 0)[1] == 0


if __name__ == "__main__":
    if sys.argv[1] == "planted":
        sys.exit(not all([*map(is_caught, FAULTS)]))
    sys.exit(main(*map(int, sys.argv[1:])))
