"""`flowlaw equiv` and `flowlaw check`."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from flowlaw import calls, targets
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.engines.replay import Replay, replay
from flowlaw.checkers.programs.contracts import Contracts
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.verdict import Verdict
from flowlaw.cli import regression, shared
from flowlaw.reports import serialization
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised, to_python
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.output import write_atomically


def equiv(arguments: argparse.Namespace) -> int:
    return _decide(Equivalence, arguments)


def check(arguments: argparse.Namespace) -> int:
    if not arguments.contracts:
        return _decide(Independence, arguments)
    return _decide(lambda loaded, *rest: calls.contracts_of(loaded[0], *rest), arguments)


def _decide(question: Callable[..., Question], arguments: argparse.Namespace) -> int:
    with shared.progress_line() as progress:
        options = shared.options(
            arguments, rows=arguments.rows, smtlib=bool(arguments.smtlib), progress=progress
        )
        asked = question(*shared.load(arguments), options)
        verdict = inquiry.answer(asked)
    if isinstance(asked, Contracts):
        verdict = asked.require_a_promise(verdict)
    _report(asked, verdict, _replay(asked, verdict, arguments), arguments)
    if arguments.smtlib:
        sandbox.outside(_write_obligations, verdict.obligations, Path(arguments.smtlib))
    return shared.exit_status([verdict], arguments)


def _replay(asked: Question, verdict: Verdict, arguments: argparse.Namespace) -> Replay | None:
    if not arguments.replay or verdict.counterexample is None:
        return None
    target_of = dict(zip(asked.subjects, arguments.targets, strict=True))

    def reload(job: Job) -> AbstractContextManager[Job]:
        if targets.is_query(target := target_of[job]):
            return nullcontext(job)
        return targets.with_real_imports(target, job.api)

    return replay(asked, verdict.counterexample, arguments.replay, reload)


def _replay_as_json(replayed: Replay) -> dict[str, Any]:
    def plain(outcome: Any) -> Any:
        return outcome.error if isinstance(outcome, Raised) else to_python(outcome)

    runs = [
        {
            "program": run.program,
            "layout": run.layout,
            "native": run.is_native,
            "predicted": plain(run.predicted),
            "outcome": plain(run.outcome),
            "as_predicted": run.as_predicted,
        }
        for run in replayed.runs
    ]
    fields = {name: getattr(replayed, name) for name in ("engine", "status", "message")}
    return fields | {"rearranged": replayed.is_rearranged, "runs": serialization.jsonable(runs)}


def _report(
    asked: Question, verdict: Verdict, replayed: Replay | None, arguments: argparse.Namespace
) -> None:
    text = shared.text_of(verdict, arguments) + (f"\n{replayed}" if replayed else "")
    test = regression.source(asked, verdict, arguments) if arguments.emit_test else None
    if arguments.json:
        fields = serialization.as_json(verdict) | ({"test": test} if test else {})
        fields |= {"replay": _replay_as_json(replayed)} if replayed else {}
        print(json.dumps(fields, indent=2))
    elif test:  # only the test goes to standard output, so that it can be sent to a file
        print(text, file=sys.stderr)
        shared.print_as_utf8(test)
    else:
        shared.print_safely(text)


def _write_obligations(scripts: Sequence[str], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FlowlawError(f"cannot write to {folder}: {error.strerror}") from None
    for number, script in enumerate(scripts, 1):
        write_atomically(folder / f"obligation-{number:03}.smt2", script)
