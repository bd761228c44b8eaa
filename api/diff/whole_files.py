"""A script as a function of a session, for those whose tables exist only as schemas."""

import io
import sys
from contextlib import redirect_stdout
from typing import Any

from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.analysis.frames import frame_of
from flowlaw.spec.jobs import engine_imports

PRINTED, DISPLAYED = "printed", "displayed"


class WholeFile:
    """Its result is what the script prints and displays, beside the tables that it writes."""

    shared_with_tasks = True

    def __init__(self, script: Script, has_prints: bool) -> None:
        self.script, self.has_prints, self.__name__ = script, has_prints, script.name

    def __call__(self, spark: Any) -> dict[str, Any] | None:
        script, printed, displayed = self.script, io.StringIO(), list[Any]()

        def display(value: Any, *_more: Any, **_named: Any) -> None:
            print(value) if frame_of(value) is None else displayed.append(value)

        namespace = {"__name__": "__main__", "__file__": script.path, "_display": display}
        saved, sys.argv = sys.argv, [script.path, *script.arguments]
        script.checkout.forget()
        try:
            with script.checkout.active(), engine_imports.modelled(), redirect_stdout(printed):
                exec(script.code, namespace)
        except SystemExit as stop:
            if stop.code not in (0, None):
                raise RuntimeError(f"the script exited with {stop.code!r}") from None
        finally:
            sys.argv = saved
        outputs = {PRINTED: printed.getvalue() * self.has_prints, DISPLAYED: displayed}
        return {name: output for name, output in outputs.items() if output} or None
