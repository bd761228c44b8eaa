"""A script as a function of a session, so that its tables can be found as a function's are."""

import sys
from typing import Any

from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.jobs import engine_imports
from flowlaw.spec.jobs.job import Job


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
