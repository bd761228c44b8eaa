"""Runs a whole command in the sandbox, from its imports to its report."""

import argparse
import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from flowlaw import loader
from flowlaw.cli.shared import print_safely
from flowlaw.semantics import sandbox
from flowlaw.semantics.sandbox import Effects

Handler = Callable[[argparse.Namespace], int]

LATE_SECONDS = 1.5  # a question that has to be killed still leaves time for the report


def confined(handler: Handler, arguments: argparse.Namespace) -> int:
    # An engine takes its own time, and has to be started.
    effects = Effects.LOCAL if getattr(arguments, "replay", None) else Effects.NONE

    def work() -> int:
        loader.forget()
        with sandbox.whole_call(arguments.timeout, arguments.shares):
            return handler(arguments)

    seconds = arguments.timeout + LATE_SECONDS if effects is Effects.NONE else None
    status: int = relayed(work, seconds, effects)
    return status


def relayed(work: Callable[[], Any], seconds: float | None, effects: Effects) -> Any:
    """Do `work` in a process of its own, and print here what it prints."""
    streams = [
        (x, getattr(sys, x).encoding, getattr(sys, x).isatty()) for x in ("stdout", "stderr")
    ]

    def heard(_send: sandbox.Send) -> Any:
        out, err = (_Relay(*stream) for stream in streams)
        with redirect_stdout(out), redirect_stderr(err):
            return work()

    return sandbox.isolated(heard, seconds, effects=effects)


class _Relay(io.TextIOBase):
    def __init__(self, stream: str, encoding: str | None, is_terminal: bool) -> None:
        self._stream, self._encoding, self._is_terminal = stream, encoding, is_terminal
        self.buffer = self

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._encoding or "utf-8"

    def isatty(self) -> bool:
        return self._is_terminal

    def fileno(self) -> int:
        return 1 if self._stream == "stdout" else 2

    def reconfigure(self, **_settings: Any) -> None:
        """The caller's stream keeps its settings."""

    def write(self, text: str | bytes) -> int:
        sandbox.outside(_print, self._stream, text)
        return len(text)


def _print(name: str, text: str | bytes) -> None:
    stream = getattr(sys, name)
    if isinstance(text, str):
        print_safely(text, "", stream)
    else:
        stream.flush()
        stream.buffer.write(text)
    if name == "stderr" or stream.isatty():
        stream.flush()
