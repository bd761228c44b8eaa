"""Lets cvc5 recheck the queries behind the proofs of pairs of SQL queries.

    python tests/benchmarks/second_solver.py FOLDER [SECONDS]

The folder holds `.jsonl` files of pairs, with `left`, `right`, `dialect`, `expect`, and a `schema`
or a `schema_file`. They are taken in a seeded order. It exits with 1 if cvc5 finds a model.
"""

import json
import random
import sys
import time
from collections import Counter
from pathlib import Path

import cvc5

import flowlaw
from flowlaw.calls import prepare
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence

MILLISECONDS = 2_000  # for each query


def answer(script):
    solver = cvc5.Solver(cvc5.TermManager())
    for option, value in {"tlimit-per": MILLISECONDS, "enum-inst": "true"}.items():
        solver.setOption(option, str(value))
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "query")
    said = ""
    while not (command := parser.nextCommand()).isNull():
        said += command.invoke(solver, parser.getSymbolManager())
    return said.split()[0]


def verdict_of(folder, record):
    dialect = record["dialect"]
    schema = record.get("schema") or (folder / record["schema_file"]).read_text()
    queries = [flowlaw.sql(record[side], dialect) for side in ("left", "right")]
    jobs, inputs = prepare(queries, flowlaw.tables(schema, dialect), {})
    options = dict.fromkeys(("check_schema", "check_order", "require_determinism"), False)
    return inquiry.answer(Equivalence(jobs, inputs, Options(smtlib=True, examples=12, **options)))


def main(folder, seconds="inf"):
    folder, counts, end = Path(folder), Counter(), time.monotonic() + float(seconds)
    lines = (line for file in sorted(folder.glob("*.jsonl")) for line in file.open())
    records = [record for record in map(json.loads, lines) if record["expect"] == "equivalent"]
    for record in random.Random(0).sample(records, len(records)):
        if time.monotonic() > end:
            break
        verdict = verdict_of(folder, record)
        counts[f"{verdict.status} pairs"] += 1
        counts["proofs with queries"] += bool(verdict.obligations)
        if not verdict.proved:
            print(record["name"], verdict.status, verdict.reason, flush=True)
        for said in map(answer, verdict.obligations):
            counts[said] += 1
            if said != "unsat":
                print(record["name"], said, flush=True)
    print(dict(counts))
    return int(counts["sat"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
