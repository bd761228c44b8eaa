"""A script as a function of a session, so that its tables can be found as a function's are."""

import builtins
import re
import sys
from collections.abc import Callable
from typing import Any

from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.jobs import engine_imports
from flowlaw.spec.jobs.job import Job

_SLIP = re.compile(
    r"raises ((?:Name|UnboundLocal|Attribute|Type|Value|Key|Index)Error|AnalysisException): (.*)"
)


def as_job(script: Script) -> Job:
    def run(spark: Any) -> None:
        saved, sys.argv = sys.argv, [script.path, *script.arguments]
        script.checkout.forget()
        try:
            with script.checkout.active(), engine_imports.modelled():
                exec(script.code, {"__name__": "__main__", "__file__": script.path})
        except SystemExit:
            pass  # the check itself will judge its status
        finally:
            sys.argv = saved

    return Job(run)


def crash(
    old: Script, new: Script, error: FlowlawError, survey: Callable[[Script], Any]
) -> Verdict | None:
    """Return a refutation, if `error` is a slip in the code of one revision and the other runs."""
    if not (found := _SLIP.search(error.message)):
        return None
    failures = {}
    for name, script in (("before", old), ("after", new)):
        try:
            survey(script)
        except FlowlawError as own:
            failures[name] = own.message
    if list(failures.values()) != [error.message]:
        return None
    story = (f"{x}: {found[0] if x in failures else 'runs'}" for x in ("before", "after"))
    outcomes = [getattr(builtins, found[1], Exception)(found[2])]
    example = Counterexample("difference", outcomes=outcomes, where=error.where, story=(*story,))
    return Verdict("refuted", "before and after differ", counterexample=example)
