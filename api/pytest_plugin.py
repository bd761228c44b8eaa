"""The pytest plugin. It is loaded by every pytest run, so it imports nothing heavy."""

from collections import Counter
from collections.abc import Generator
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


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Tally(), "flowlaw-tally")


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
