"""`flowlaw equiv` and `flowlaw check`."""

import argparse
import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from flowlaw import asking, cli, reports
from flowlaw.checkers import budget, inquiry, subjects
from flowlaw.checkers.contracts import Contracts
from flowlaw.checkers.equivalence import Equivalence
from flowlaw.checkers.independence import Independence
from flowlaw.checkers.options import Options
from flowlaw.checkers.replay import Replay, replay
from flowlaw.checkers.verdict import Verdict
from flowlaw.commands import regression, targets
from flowlaw.semantics.outcomes import Raised, to_python
from flowlaw.semantics.scripts import Script
from flowlaw.spec.errors import FlowlawError, OutOfTime, error_location
from flowlaw.spec.inputs import Input
from flowlaw.spec.program import Job
from flowlaw.spec.writing import write_atomically

QUIET_SECONDS = 1.0


def equiv(arguments: argparse.Namespace) -> int:
    return _decide(Equivalence, arguments)


def check(arguments: argparse.Namespace) -> int:
    if not arguments.contracts:
        return _decide(Independence, arguments)
    return _decide(lambda loaded, *rest: Contracts(loaded[0], *rest), arguments)


def load(arguments: argparse.Namespace) -> tuple[list[subjects.Subject], tuple[Input, ...]]:
    loaded = targets.load_all(arguments.targets, arguments)
    jobs = [subject for subject in loaded if isinstance(subject, Job)]
    scripts = [subject for subject in loaded if isinstance(subject, Script)]
    if jobs and scripts:
        raise FlowlawError("compare two functions or two scripts, not one of each")
    if jobs:
        given = [targets.read_input(text, arguments.targets) for text in arguments.input]
        return loaded, asking.shared_inputs(jobs, given)

    def discover(_send: budget.Send) -> list[str]:
        try:
            with budget.until(time.monotonic() + arguments.timeout):
                return subjects.files_read(scripts)
        except OutOfTime as stop:
            raise FlowlawError("the script did not end in time", error_location(stop)) from None

    return loaded, subjects.script_inputs(scripts, budget.isolated(discover, arguments.timeout))


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None] | None]:
    """Show what a long check is doing, on a terminal only."""
    started = time.monotonic()

    def show(text: str) -> None:
        if (seconds := time.monotonic() - started) > QUIET_SECONDS:
            print(f"\r\033[K{seconds:4.0f} s  {text}", end="", file=sys.stderr, flush=True)

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def _decide(question: Callable[..., inquiry.Question], arguments: argparse.Namespace) -> int:
    with progress_line() as progress:
        named = {
            name: getattr(arguments, name)
            for name in ("timeout", "floats", "seed", "examples", "rows")
        }
        options = Options(**named, smtlib=bool(arguments.smtlib), progress=progress)
        asked = question(*load(arguments), options)
        verdict = inquiry.answer(asked)
    if isinstance(asked, Contracts):
        verdict = asked.require_a_promise(verdict)
    return report(verdict, arguments, _replay(asked, verdict, arguments))


def _replay(
    asked: inquiry.Question, verdict: Verdict, arguments: argparse.Namespace
) -> Replay | None:
    if not arguments.replay or verdict.counterexample is None:
        return None
    target_of = dict(zip(asked.subjects, arguments.targets, strict=True))
    return replay(
        asked,
        verdict.counterexample,
        arguments.replay,
        reload=lambda job: targets.with_real_imports(target_of[job], job.api),
    )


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
    return fields | {"rearranged": replayed.is_rearranged, "runs": reports.jsonable(runs)}


def report(verdict: Verdict, arguments: argparse.Namespace, replayed: Replay | None = None) -> int:
    text = verdict.explain() if arguments.explain else str(verdict)
    text += f"\n{replayed}" if replayed else ""
    test = regression.source(verdict, arguments) if arguments.emit_test else None
    if arguments.json:
        fields = reports.as_json(verdict) | ({"test": test} if test else {})
        fields |= {"replay": _replay_as_json(replayed)} if replayed else {}
        print(json.dumps(fields, indent=2))
    elif test:  # only the test goes to standard output, so that it can be sent to a file
        print(text, file=sys.stderr)
        print(test)
    else:
        print_safely(text)
    if arguments.smtlib:
        _write_obligations(verdict, Path(arguments.smtlib))
    return exit_status([verdict], arguments)


def print_safely(text: str) -> None:
    """Print `text`, whichever characters standard output can hold."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def exit_status(verdicts: list[Verdict], arguments: argparse.Namespace) -> int:
    if arguments.require_proof and not verdicts:
        raise FlowlawError("--require-proof needs a claim to prove; name one with --check")
    if any(verdict.refuted for verdict in verdicts):
        return cli.REFUTED
    is_unproved = not all(verdict.proved for verdict in verdicts)
    return cli.UNPROVED if arguments.require_proof and is_unproved else cli.HOLDS


def _write_obligations(verdict: Verdict, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FlowlawError(f"cannot write to {folder}: {error.strerror}") from None
    for number, script in enumerate(verdict.obligations, 1):
        write_atomically(folder / f"obligation-{number:03}.smt2", script)
