"""The pytest plugin. It is loaded by every pytest run, so it imports nothing heavy."""

from collections import Counter
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import Any

import pytest

from flowlaw import surroundings

_STATUSES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("flowlaw").addoption
    add("--flowlaw-require-proof", action="store_true", help="fail checks that are only tested")
    add("--flowlaw-seed", type=int, metavar="N", help="the seed of checks that name none")
    add(
        "--flowlaw-timeout",
        type=float,
        metavar="SECONDS",
        help="the timeout of checks that name none",
    )
    add("--flowlaw-stand-in", action="store_true", help="give tests a stand-in for local Spark")
    add("--flowlaw-record", action="store_true", help="save the schemas that tests give to jobs")
    _add_mutation_options(add)


def _add_mutation_options(add: Callable[..., None]) -> None:
    def repeatable(option: str, metavar: str, help: str) -> None:
        add(option, action="append", default=[], metavar=metavar, help=help)

    repeatable("--flowlaw-mutate", "MODULE:FUNCTION", "run the tests against each of its mutants")
    repeatable("--flowlaw-input", "TYPE_OR_FILE", "once per argument of the mutated function")
    repeatable("--flowlaw-schema", "FILE", "CREATE TABLE for each table that it reads by name")
    add(
        "--flowlaw-api",
        metavar="NAME",
        help="spark, beam, dask, flink or bag, if tests do not tell",
    )
    add("--flowlaw-all-mutants", action="store_true", help="also run the redundant mutants")
    add("--flowlaw-workers", type=int, metavar="N", help="processes for mutants (one per core)")
    add("--flowlaw-fail-under", type=float, metavar="PERCENT", help="the least mutation score")
    add("--flowlaw-html", metavar="FILE", help="write the mutation report as one page")
    add("--flowlaw-json", metavar="FILE", help="write the mutation report as JSON")


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.flowlaw_stand_in:  # before a conftest imports PySpark
        from flowlaw.mutation.contexts import standing_in

        stack = ExitStack()
        stack.enter_context(standing_in())
        early_config.add_cleanup(stack.close)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Tally(), "flowlaw-tally")
    if config.option.flowlaw_record:
        from flowlaw.diff.recording import Recorder

        config.pluginmanager.register(Recorder(config), "flowlaw-recorder")
    if config.option.flowlaw_mutate:
        from flowlaw.mutation.plugin import Mutation

        config.pluginmanager.register(Mutation(config), "flowlaw-mutation")
    elif config.option.flowlaw_fail_under is not None:
        raise pytest.UsageError("--flowlaw-fail-under needs --flowlaw-mutate")


@pytest.fixture(scope="session")
def flowlaw_sc() -> Any:
    """A stand-in for a local SparkContext. It needs neither PySpark nor a JVM."""
    from flowlaw.mutation.contexts import local_context

    return local_context()


@pytest.fixture
def flowlaw_spark() -> Any:
    """A new stand-in for a local SparkSession. It needs neither PySpark nor a JVM."""
    from flowlaw.frames import spark_session

    return spark_session()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    config, outer = item.config, surroundings.current
    given = {name: config.getoption(f"flowlaw_{name}") for name in ("seed", "timeout")}
    cached = config.pluginmanager.has_plugin("cacheprovider")
    surroundings.current = surroundings.Surroundings(
        defaults={name: value for name, value in given.items() if value is not None},
        require_proof=config.getoption("flowlaw_require_proof"),
        store=(lambda: config.cache.mkdir("flowlaw")) if cached else None,
        test=item.nodeid,
    )
    item.stash[_STATUSES] = surroundings.current.statuses
    try:
        return (yield)
    finally:
        surroundings.current = outer


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, pytest.TestReport]:
    report: pytest.TestReport = yield
    if statuses := item.stash.get(_STATUSES, None):
        # An attribute of the report reaches the controlling process under pytest-xdist.
        vars(report)["flowlaw"] = statuses.copy()
        statuses.clear()
    is_ours = call.excinfo and call.excinfo.type.__module__.startswith("flowlaw.")
    if call.excinfo and is_ours and report.failed and not item.config.getoption("fulltrace"):
        frames = call.excinfo.traceback.filter(lambda entry: _is_users(entry.frame.f_globals))
        call.excinfo.traceback = frames[-1:] or call.excinfo.traceback[-1:]
        report.longrepr = call.excinfo.getrepr(style="short", tbfilter=False, chain=False)
    return report


def _is_users(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__", "").partition(".")[0] not in ("flowlaw", "_pytest", "pluggy")


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.counts.update(getattr(report, "flowlaw", ()))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.counts:
            counts = (
                f"{self.counts[status]} {status}" for status in ("proved", "tested", "refuted")
            )
            terminalreporter.write_line(f"flowlaw: {', '.join(counts)}")
