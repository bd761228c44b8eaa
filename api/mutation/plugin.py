"""Takes over a pytest session that was asked to mutate, and reports what came of it."""

import json
import time
from pathlib import Path
from typing import Any

import pytest

import flowlaw
from flowlaw.checkers.options import Options
from flowlaw.mutation.fence import Fence
from flowlaw.mutation.runner import Runner, Settings
from flowlaw.mutation.subjects import Subject
from flowlaw.mutation.suite import Suite
from flowlaw.mutation.workers import cores
from flowlaw.reports import mutation_text
from flowlaw.reports.mutation_results import Run, overall
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.output import write_atomically

SECONDS_BETWEEN_LINES = 10  # of progress, where a line cannot be rewritten


class Mutation:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._option = config, config.option
        self.runs: list[Run] = []
        self.refusal: FlowlawError | None = None
        self.shortfall: str | None = None
        self.prints_report = True
        self._last_line = time.monotonic()
        if getattr(self._option, "dist", "no") != "no":
            self._option.dist = "no"  # the mutants are spread over the cores instead

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if self._option.collectonly or session.testsfailed:
            return None  # pytest lists the tests, or reports that it could not collect them
        suite = Suite(session)
        self._config.pluginmanager.register(suite)
        try:
            with sandbox.scratch_folder() as scratch:
                self._mutate(suite, Fence(self._config, scratch))
        except FlowlawError as error:
            self.refusal = error
        finally:
            self._config.pluginmanager.unregister(suite)
        return True

    def _settings(self) -> Settings:
        option = self._option
        if option.flowlaw_workers is not None and option.flowlaw_workers < 1:
            raise FlowlawError(f"the number of workers is at least 1, not {option.flowlaw_workers}")
        if not 0 <= (option.flowlaw_fail_under or 0) <= 100:
            raise FlowlawError(f"a score is from 0 to 100, not {option.flowlaw_fail_under:g}")
        if option.flowlaw_input and len(option.flowlaw_mutate) > 1:
            raise FlowlawError("inputs describe one function, but several are to be mutated")
        for path in filter(None, (option.flowlaw_json, option.flowlaw_html)):
            if Path(path).is_dir() or not Path(path).parent.is_dir():
                raise FlowlawError(f"cannot write {path}: it must be a file in an existing folder")
        given = {name: getattr(option, f"flowlaw_{name}") for name in ("seed", "timeout")}
        return Settings(
            option.flowlaw_input,
            [x for file in option.flowlaw_schema for x in flowlaw.tables(Path(file))],
            option.flowlaw_api,
            option.flowlaw_all_mutants,
            option.flowlaw_workers or cores(),
            Options(**{name: value for name, value in given.items() if value is not None}),
        )

    def _mutate(self, suite: Suite, fence: Fence) -> None:
        settings = self._settings()
        subjects = [Subject(target) for target in dict.fromkeys(self._option.flowlaw_mutate)]
        runner = Runner(suite, settings, self._show_progress, fence)
        baseline = runner.baseline(subjects)
        self._log(baseline.reports)
        if suite.session.testsfailed:
            raise FlowlawError("the tests fail with nothing mutated. Make them pass first")
        for subject, reach in zip(subjects, baseline.reaches, strict=True):
            self.runs.append(runner.mutate(subject, reach))
        self._write_reports()
        tally, least = overall(self.runs), self._option.flowlaw_fail_under
        if least is not None and 100 * tally.killed < least * tally.counted:
            self.shortfall = f"the score of {tally.percent} is under {least:g}%"

    def _log(self, serialised: list[dict[str, Any]]) -> None:
        """Show the unmutated run to pytest and its plugins, as if it had been theirs."""
        hook = self._config.hook
        for data in serialised:
            report = hook.pytest_report_from_serializable(config=self._config, data=data)
            place = {"nodeid": report.nodeid, "location": report.location}
            if report.when == "setup":
                hook.pytest_runtest_logstart(**place)
            hook.pytest_runtest_logreport(report=report)
            if report.when == "teardown":
                hook.pytest_runtest_logfinish(**place)

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        terminal: Any = self._config.pluginmanager.getplugin("terminalreporter")
        if terminal is None:
            return
        line = f"{stage}: {done} of {total}"
        if done == 1 and terminal._tw.width_of_current_line:
            terminal.write("\n")
        if terminal.isatty:
            terminal.write(f"\r{line}" + "\n" * (done == total), flush=True)
        elif done == total or time.monotonic() > self._last_line + SECONDS_BETWEEN_LINES:
            terminal.write(f"{line}\n", flush=True)
            self._last_line = time.monotonic()

    def _write_reports(self) -> None:
        folder = self._config.invocation_params.dir
        if self._option.flowlaw_json:
            write_atomically(folder / self._option.flowlaw_json, self.as_json() + "\n")
        if self._option.flowlaw_html:
            write_atomically(folder / self._option.flowlaw_html, mutation_text.as_html(self.runs))

    def as_json(self) -> str:
        return json.dumps(mutation_text.as_json(self.runs), indent=2)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.refusal is not None and not session.testsfailed:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif self.shortfall is not None:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.prints_report:
            return
        if self.runs:
            terminalreporter.section("flowlaw mutants")
            terminalreporter.write_line(mutation_text.as_text(self.runs))
        if self.refusal is not None:
            terminalreporter.write_line(f"flowlaw: error: {self.refusal}", red=True)
        if self.shortfall is not None:
            terminalreporter.write_line(f"flowlaw: {self.shortfall}", red=True)
