"""Mutation runs as text for a terminal, as JSON, and as a web page."""

import textwrap
from collections.abc import Sequence
from typing import Any

from flowlaw.reports.mutation_page import as_html
from flowlaw.reports.mutation_results import STATUSES, Result, Run, Tally, overall
from flowlaw.reports.phrases import LAYOUT_WARNING, breakdown, effort, printable, score_of

__all__ = ["as_html", "as_json", "as_text"]

JSON_VERSION = 1  # raised when a field goes or changes its meaning, not when one is added


def as_text(runs: Sequence[Run]) -> str:
    """Return the totals, the score per operator, the survivors and the tests to add."""
    blocks = [block for run in runs for block in _blocks(run)]
    if len(runs) != 1:
        blocks.append(f"Total: {score_of(overall(runs))}")
    return printable("\n\n".join(blocks))


def _blocks(run: Run) -> list[str]:
    totals = f"{run.target}: {score_of(run.tally)}\n{breakdown(run.tally)}; {effort(run)}"
    blocks = [totals, LAYOUT_WARNING * run.depends_on_layout, _operator_table(run)]
    blocks += map(_survivor, run.survivors)
    for test, mutants in run.missing_tests.items():
        # Not indented, so that it can be pasted as it is.
        blocks.append(f"# Add this test to kill {', '.join(m.id for m in mutants)}\n{test.strip()}")
    return list(filter(None, blocks))


def _operator_table(run: Run) -> str:
    rows = [
        f"  {operator:8}  {f'{tally.killed}/{tally.counted}':>7}  {tally.percent:>5}"
        for operator, tally in run.by_operator.items()
        if tally.total > tally.counts["removed"]
    ]
    return "\n".join(["  operator   killed  score", *rows]) if rows else ""


def _survivor(result: Result) -> str:
    mutant = result.mutant
    lines = [f"{result.status} {mutant.id}  {mutant.where or ''}".rstrip()]
    reason = "" if result.test else result.reason  # the test shows the same input
    for margin, text in ("  - ", mutant.before), ("  + ", mutant.after), ("  ", reason):
        lines.append(textwrap.indent(text.rstrip(), margin))
    return "\n".join(filter(None, lines))


def as_json(runs: Sequence[Run]) -> dict[str, Any]:
    """Return every result, as data that `json.dumps` accepts. Scores run from 0 to 1."""
    return {"version": JSON_VERSION, **_tally(overall(runs)), "runs": [_run(run) for run in runs]}


def _tally(tally: Tally) -> dict[str, Any]:
    counts = {status: tally.counts[status] for status in STATUSES}
    return {"score": tally.score, "total": tally.total, "counts": counts}


def _run(run: Run) -> dict[str, Any]:
    return {
        "target": run.target,
        **_tally(run.tally),
        "tests": run.tests,
        "seconds": round(run.seconds, 3),
        "depends_on_layout": run.depends_on_layout,
        "operators": {operator: _tally(tally) for operator, tally in run.by_operator.items()},
        "mutants": [_result(result) for result in run.results],
    }


def _result(result: Result) -> dict[str, Any]:
    mutant = result.mutant
    return {
        "id": mutant.id,
        "operator": mutant.operator,
        "file": mutant.where.file if mutant.where else None,
        "line": mutant.line,
        "before": mutant.before,
        "after": mutant.after,
        "status": result.status,
        "removed_by": mutant.removed_by,
        "killed_by": result.killed_by,
        "seconds": round(result.seconds, 3),
        "reason": result.reason,
        "test": result.test,
    }
