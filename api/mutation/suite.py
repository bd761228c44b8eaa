"""Runs collected tests again and again, out of sight of pytest's own reporting."""

import os
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from flowlaw import surroundings
from flowlaw.spec.errors import Refused


@dataclass(frozen=True)
class Failure:
    test: str
    message: str
    refused: bool  # the stand-in could not model what the test asked for


class Suite:
    """The tests of a session, by their positions. It is a plugin while it runs them."""

    def __init__(self, session: pytest.Session) -> None:
        self.session, self.items = session, list(session.items)
        self.failure: Failure | None = None
        self._reports: list[pytest.TestReport] = []
        if factory := getattr(session.config, "_tmp_path_factory", None):
            factory.getbasetemp()  # or each process would make its own, and clear the others'

    def run(self, position: int, following: int | None) -> list[pytest.TestReport]:
        """Run one test, and keep the fixtures that the `following` one needs, or the session's."""
        item = self.items[position]
        kept = self.session if following is None else self.items[following]
        item._report_sections.clear()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=kept)
        return self._reports

    def first_failure(self, positions: Sequence[int], keep_fixtures: bool) -> Failure | None:
        """Run tests until one fails. Fixtures of session scope may be kept for the next call."""
        self.failure, option = None, self.session.config.option
        style, option.tbstyle = option.tbstyle, "no"  # a traceback costs more than most tests
        try:
            for position, following in zip(positions, [*positions[1:], None], strict=True):
                self.run(position, following)
                if self.failure is not None:
                    break
            return self.failure
        finally:
            option.tbstyle = style
            self.tear_down(keep_fixtures)

    def tear_down(self, keep_fixtures: bool = False) -> Exception | None:
        """End the fixtures that are still in use, and return the error if one of them fails."""
        try:
            self.session._setupstate.teardown_exact(self.session if keep_fixtures else None)  # type: ignore[arg-type]
        except Exception as error:
            return error
        return None

    def detach(self) -> None:
        """Give a new process its own captured output, and keep it off the terminal."""
        capture: Any = self.session.config.pluginmanager.getplugin("capturemanager")
        if capture is not None:
            capture.stop_global_capturing()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        if capture is not None:
            capture.start_global_capturing()
            capture.suspend_global_capture()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        if surroundings.current is not None:
            surroundings.current.store = None  # a mutant's counterexample is not the user's
        self._reports = runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and self.failure is None:
            error = call.excinfo.value if call.excinfo else None
            if isinstance(error, Refused):
                self.failure = Failure(item.nodeid, error.error.message, refused=True)
            else:
                text = call.excinfo.exconly() if call.excinfo else report.longreprtext
                self.failure = Failure(item.nodeid, text.partition("\n")[0], refused=False)
        return report
