"""The unmutated run: which tests reach a function, and what they feed it."""

import contextlib
import copy
import inspect
import mmap
import struct
import sys
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from flowlaw.mutation.contexts import has_jvm
from flowlaw.mutation.recordings import Recorder, Recording, is_spark
from flowlaw.mutation.subjects import Subject
from flowlaw.mutation.suite import Suite
from flowlaw.semantics.engines.registry import home_of
from flowlaw.semantics.sandbox import transportable
from flowlaw.spec.errors import FlowlawError, Refused, is_ours
from flowlaw.spec.frontends.dataset import Dataset
from flowlaw.spec.inputs.descriptions import Input, param, sample
from flowlaw.spec.ir import types
from flowlaw.spec.jobs.job import DATASETS, Job

CALLS_READ = 20
RECORDS_READ = 50  # of each dataset in a call


@dataclass
class Fed:
    """What the tests passed for one parameter: the records of datasets, or plain values."""

    api: str | None
    values: list[Any] = field(default_factory=list)


@dataclass
class Reach:
    tests: list[int] = field(default_factory=list)
    fed: dict[int, Fed] = field(default_factory=dict)
    checked: tuple[Input, ...] = ()  # as a test described them to one of flowlaw's checks
    checked_api: str | None = None
    by_session_fixture: bool = False
    recordings: list[Recording] = field(default_factory=list)  # of the calls that have tables
    obstacle: str | None = None  # why such a call was not recorded

    @property
    def api(self) -> str | None:
        return next((fed.api for fed in self.fed.values() if fed.api), self.checked_api)

    def inputs(self, job: Job, given: Sequence[Any]) -> tuple[Input, ...]:
        """Return the inputs that were given or annotated, or else those that the tests suggest."""
        if given:
            return job.inputs(given)
        needed = sum(p.required or p.role in DATASETS for p in job.parameters)
        count = max([needed, *(position + 1 for position in self.fed)])
        return tuple(self._input(job, position) for position in range(count))

    def _input(self, job: Job, position: int) -> Input:
        parameter = job.parameters[min(position, len(job.parameters) - 1)]
        fed = self.fed.get(position, Fed(None))
        if parameter.hint is not None:
            declared = Input(types.from_annotation(parameter.hint))
            with contextlib.suppress(FlowlawError):
                if (seen := sample(fed.values)).type == declared.type:
                    declared = replace(declared, samples=seen.samples)
            return param(declared) if parameter.role == "plain" else declared
        if not fed.values and position < len(self.checked):
            return self.checked[position]
        if not fed.values:
            raise FlowlawError(
                f"the tests did not show the type of {job.input_name(position)!r} in {job.name}. "
                "Annotate it, or give it with --input (to pytest, --flowlaw-input)",
                job.where,
            )
        return sample(fed.values) if fed.api else param(sample(fed.values))


@dataclass(frozen=True)
class Baseline:
    reports: list[dict[str, Any]]  # as pytest serialises them
    reaches: list[Reach]
    starts_jvm: bool
    modules: list[str]  # those of ours that the tests have loaded


class _Spy:
    """Takes a function's place, and notes each call before it passes it on."""

    def __init__(self, job: Job, root: Any) -> None:
        self.job, self.reach, self.recorder = job, Reach(), Recorder(root)
        self.fixtures: set[str] = set()  # those that call it, perhaps once for many tests
        self._signature = inspect.signature(job.native)
        self._count = mmap.mmap(-1, 8)  # shared, since a check calls the function in a fork
        self._unread: list[tuple[Fed, Any]] = []

    @property
    def calls(self) -> int:
        return int(struct.unpack_from("Q", self._count)[0])

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self._count_call()
        bound = self._signature.bind(*arguments, **keywords)
        given = dict(bound.arguments)
        if self._is_curious() and not any(is_spark(x, "DataFrame") for x in given.values()):
            with contextlib.suppress(Exception):
                self._note(bound)
        has_records = any(fed.api for fed in self.reach.fed.values())
        with contextlib.nullcontext() if has_records else self.recorder.watching(given):
            return self.job.native(*arguments, **keywords)

    def on_check(self, job: Job, inputs: Sequence[Input]) -> Job:
        self._count_call()
        self.reach.checked_api = job.api
        if not self.reach.checked and _travels(inputs):
            self.reach.checked = tuple(inputs)
        return job

    def _count_call(self) -> None:
        struct.pack_into("Q", self._count, 0, self.calls + 1)

    def _is_curious(self) -> bool:
        noted = sum(len(fed.values) for fed in self.reach.fed.values())
        return len(self._unread) < CALLS_READ and noted < CALLS_READ * RECORDS_READ

    def _note(self, bound: inspect.BoundArguments) -> None:
        passed = set(bound.arguments)
        bound.apply_defaults()
        names = [parameter.name for parameter in self.job.parameters]
        while names and names[-1].lstrip("*") not in passed:
            names.pop()
        values: list[Any] = []
        for name in names:
            values += bound.arguments[name[1:]] if name[0] == "*" else [bound.arguments[name]]
        for position, value in enumerate(values):
            fed = self.reach.fed.setdefault(position, Fed(_api_of(value)))
            if fed.api is None:
                fed.values.append(copy.deepcopy(value))
            else:
                self._unread.append((fed, value))

    def read_datasets(self) -> None:
        while self._unread:
            fed, dataset = self._unread.pop(0)
            with contextlib.suppress(Exception, Refused):  # a test may feed it faulty data
                fed.values += _first_records(dataset)


def _api_of(value: Any) -> str | None:
    return next((api for api, cls in DATASETS.items() if isinstance(value, cls)), home_of(value))


def _first_records(dataset: Any) -> list[Any]:
    if isinstance(dataset, Dataset):
        return list(dataset._collect()[:RECORDS_READ])
    if home_of(dataset) == "dask":
        return list(dataset.compute(scheduler="synchronous")[:RECORDS_READ])
    return list(dataset.take(RECORDS_READ)) if home_of(dataset) == "spark" else []


class _Watch:
    def __init__(self, spies: Sequence[_Spy]) -> None:
        self._spies = spies

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        before = [spy.calls for spy in self._spies]
        try:
            return (yield)
        finally:
            for spy, calls in zip(self._spies, before, strict=True):
                if spy.calls > calls and fixturedef.scope != "function":
                    spy.fixtures.add(fixturedef.argname)
                    spy.reach.by_session_fixture |= fixturedef.scope == "session"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        # Reading a dataset runs its functions, so it waits until the test has seen what it wants.
        try:
            return (yield)
        finally:
            for spy in self._spies:
                spy.read_datasets()
                spy.recorder.read_rows(getattr(item, "funcargs", {}))


def observe(suite: Suite, subjects: Sequence[Subject], api: str | None) -> Baseline:
    """Run every test once, with a spy in the place of each subject."""
    config, spies = suite.session.config, [_Spy(Job(x.function, api), x.root) for x in subjects]
    reports: list[pytest.TestReport] = []
    with contextlib.ExitStack() as stack:
        config.pluginmanager.register(watch := _Watch(spies))
        stack.callback(config.pluginmanager.unregister, watch)
        for subject, spy in zip(subjects, spies, strict=True):
            stack.enter_context(subject.diverted(spy, spy.on_check))
        for position, item in enumerate(suite.items):
            before = [spy.calls for spy in spies]
            following = position + 1 if position + 1 < len(suite.items) else None
            reports += (phases := suite.run(position, following))
            for spy, calls in zip(spies, before, strict=True):
                shares = spy.fixtures.intersection(getattr(item, "fixturenames", ()))
                if (spy.calls > calls or shares) and all(phase.passed for phase in phases):
                    spy.reach.tests.append(position)
            if suite.failure is not None and config.getoption("maxfail"):
                break
    for spy in spies:
        spy.reach.recordings = list(spy.recorder.recordings.values())
        spy.reach.obstacle = spy.recorder.obstacle
        for fed in spy.reach.fed.values():
            fed.values = [value for value in fed.values if _travels(value)]
    serialise: Callable[..., Any] = config.hook.pytest_report_to_serializable
    serialised = [serialise(config=config, report=report) for report in reports]
    return Baseline(
        serialised, [spy.reach for spy in spies], has_jvm(), [*filter(is_ours, sys.modules)]
    )


def _travels(value: Any) -> bool:
    return transportable(value) is value
