"""`flowlaw mutate`: a pytest run with the mutation options, whose report goes to stdout."""

import argparse
import contextlib
import os
import sys

import pytest

from flowlaw.cli import HOLDS, INTERRUPTED, REFUTED
from flowlaw.cli.shared import print_safely
from flowlaw.mutation.plugin import Mutation
from flowlaw.reports import mutation_text
from flowlaw.spec.errors import FlowlawError

_PASSED_ON = ("api", "html", "fail_under", "workers", "timeout", "seed", "all_mutants", "stand_in")


class _Listener:
    mutation: Mutation | None = None
    interrupted = False

    def pytest_plugin_registered(self, plugin: object) -> None:
        if isinstance(plugin, Mutation):
            self.mutation, plugin.prints_report = plugin, False

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.interrupted = excinfo.type is KeyboardInterrupt  # errors in collecting come here too


def _pytest_words(arguments: argparse.Namespace) -> list[str]:
    # flowlaw is imported before pytest could rewrite its assertions, which does no harm.
    words = ["-q", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
    words += [f"--flowlaw-mutate={target}" for target in arguments.targets]
    words += [f"--flowlaw-input={text}" for text in arguments.input]
    words += [f"--flowlaw-schema={file}" for file in arguments.schema]
    for name in _PASSED_ON:
        option, value = f"--flowlaw-{name.replace('_', '-')}", getattr(arguments, name)
        if value is not None and value is not False:
            words.append(option if value is True else f"{option}={value}")
    return [*words, *arguments.script_arguments]


def mutate(arguments: argparse.Namespace) -> int:
    listener = _Listener()
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    with contextlib.redirect_stdout(sys.stderr):
        pytest.main(_pytest_words(arguments), plugins=[listener])
    mutation = listener.mutation
    if listener.interrupted:
        return INTERRUPTED
    if mutation is not None and mutation.refusal is not None:
        raise mutation.refusal
    if mutation is None or not mutation.runs:
        raise FlowlawError("pytest did not run the tests; its own message is above")
    print_safely(mutation.as_json() if arguments.json else mutation_text.as_text(mutation.runs))
    if mutation.shortfall is not None:
        print(f"flowlaw: {mutation.shortfall}", file=sys.stderr)
        return REFUTED
    return HOLDS
