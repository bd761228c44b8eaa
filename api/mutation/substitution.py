"""Lets the user's own tests call an edited job in place of their function."""

import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from types import CodeType, FunctionType, MethodType
from typing import Any

from flowlaw.generators.trace.edits import N, parents_of, with_parents
from flowlaw.mutation.contexts import running_spark
from flowlaw.semantics.engines.hosts import Host, is_handle, substitute
from flowlaw.semantics.engines.real_hosts import HOSTS
from flowlaw.semantics.engines.registry import home_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.spec.errors import FlowlawError, Location, Refused
from flowlaw.spec.frontends.beam.program import BeamProgram
from flowlaw.spec.frontends.dask.graph import Item
from flowlaw.spec.frontends.dataset import Dataset, Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.ir.plan import Action, Plan, Step
from flowlaw.spec.jobs.job import Job

Function = Callable[..., Any]


def stand_in_for(job: Job) -> Function:
    """Return a function that takes and returns what `job.native` does, but under the job's edits.

    Only the steps made within a call are edited. A `FlowlawError` from it means that the call
    could not be modelled, and says nothing about the edits.
    """
    signature = inspect.signature(job.native)

    @functools.wraps(job.native)
    def drop_in(*arguments: Any, **keywords: Any) -> Any:
        try:
            return _call(job, signature.bind(*arguments, **keywords))
        except Refused as refusal:
            raise refusal.error from None

    return drop_in


def _call(job: Job, bound: inspect.BoundArguments) -> Any:
    handles: list[Any] = []
    substitute(bound.arguments, is_handle, handles.append)
    host = _host_for(job, handles)
    graft = _Graft(host)
    session = Session(graft)
    with job.running(session):
        guest = RUNNING.get()
        with host.hosting(guest):
            _lend_arguments(job, bound, session, graft, len(handles))
            function, keywords = job.function, bound.kwargs
            if job.api == "beam" and keywords:
                function = BeamProgram.of(functools.partial(job.native, **keywords), job.native)
                keywords = {}
            result = function(*bound.args, **keywords)

            @functools.cache
            def handed_back(returned: Dataset[Any]) -> Any:
                if isinstance(returned, Item):
                    return host.item(returned)
                root = returned._plan()
                edited = guest.backend.perform(_Return(root, step=guest.step("return")))
                return host.dataset(returned, graft.onto_inputs(edited), edited is not root)

            return substitute(host.value(result), lambda x: isinstance(x, Dataset), handed_back)


def _host_for(job: Job, handles: list[Any]) -> Host:
    """Return the host of a call whose arguments hold these datasets and contexts."""
    homes = set(map(home_of, handles))
    if homes == {job.api}:
        return HOSTS[job.api](handles)
    if homes - {None}:
        given = " and ".join(sorted(home or "stand-in" for home in homes))
        raise FlowlawError(
            f"{job.name} is read as a {job.api} program, but was called with {given} datasets",
            job.where,
        )
    if handles:
        first = handles[0]
        return Host((first.sparkContext if isinstance(first, SparkSession) else first)._session)
    if (running := RUNNING.get(None)) is not None:
        return Host(running)
    if job.api == "dask" or (job.api == "spark" and running_spark() is not None):
        return HOSTS[job.api](handles)
    return Host(Session(Reference(Layout([]), job.dialect, writes=True)))


def _lend_arguments(
    job: Job, bound: inspect.BoundArguments, session: Session, graft: "_Graft", most: int
) -> None:
    """Put stand-ins among the arguments, each with the number that a check gives that input."""
    host, guest = graft.host, RUNNING.get()
    numbers = {parameter.name: number for number, parameter in enumerate(job.parameters)}
    spare = itertools.count(len(numbers))  # for datasets in containers
    inputs = [x for x in job.arguments(session, len(numbers) + most, {}) if isinstance(x, Dataset)]

    def lent(name: str, value: Any) -> Any:
        if not host.is_dataset(value):
            return host.argument(value, guest)
        number = numbers.pop(name) if name in numbers else next(spare)
        stand_in, graft.inputs[number] = host.lend(value, guest, inputs[number]._base)
        return stand_in

    for name, value in bound.arguments.items():
        bound.arguments[name] = substitute(value, is_handle, functools.partial(lent, name))


class _Return(plan.Collect):
    """Asks for the edited plan of a dataset that the job returns, and runs nothing."""


class _Graft(Backend):
    """Lies below the edits, and joins the job's plan to the caller's, which they never see."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.inputs: dict[int, Plan] = {}
        self._grafted: dict[Plan, Plan] = {}

    def onto_inputs(self, root: Plan) -> Plan:
        for node in plan.ancestors(root):
            if isinstance(node, plan.Source):
                self._grafted[node] = self.inputs[node.index]
            elif node not in self._grafted:
                self._grafted[node] = self._rebuilt(node)
        return self._grafted[root]

    def _rebuilt(self, node: N) -> N:
        changes: dict[str, Any] = {}
        if isinstance(node, plan.Records) and node.partitions is None:
            changes["partitions"] = self.host.slices
        shuffle = node.movement
        if isinstance(node, Plan) and shuffle is not None and shuffle.place is None:
            changes["shuffle"] = replace(shuffle, place=self.host.placement(node))
        return with_parents(node, tuple(self._grafted[x] for x in parents_of(node)), **changes)

    def perform(self, action: Action) -> Any:
        if isinstance(action, _Return):
            return action.source
        self.onto_inputs(action.source)
        return self.host.backend.perform(self._rebuilt(action))

    def partition_count(self, plan: Plan) -> int | None:
        return self.host.backend.partition_count(self.onto_inputs(plan))

    def has_run(self, cached: Plan) -> bool:
        return self.host.backend.has_run(self.onto_inputs(cached))

    def snapshot(self, value: Any, *, certain: bool = True) -> Any:
        return self.host.backend.snapshot(value, certain=certain)

    def read(self, path: str, partitions: int | None, step: Step) -> Plan:
        return self.host.backend.read(path, partitions, step)

    def files_of(self, pattern: str) -> list[str]:
        return self.host.backend.files_of(pattern)

    def read_text(self, path: str, step: Step) -> str:
        return self.host.backend.read_text(path, step)

    def locate(self) -> Location | None:
        return self.host.backend.locate()

    def real(self, number: int) -> Any:
        return self.host.backend.real(number)


def substituted(original: Function, replacement: Function) -> AbstractContextManager[None]:
    """Make every reference to `original` call `replacement`, which may itself call `original`."""
    if isinstance(original, FunctionType):
        return _diverted(original, replacement)
    if isinstance(original, MethodType) and isinstance(function := original.__func__, FunctionType):

        def method(owner: Any, /, *arguments: Any, **keywords: Any) -> Any:
            chosen = replacement if owner is original.__self__ else MethodType(function, owner)
            return chosen(*arguments, **keywords)

        return _diverted(function, method)
    return _rebound(original, replacement)


@contextmanager
def _diverted(function: FunctionType, replacement: Function) -> Iterator[None]:
    """Swap the function's code, which reaches references in closures and containers too."""
    own = function.__code__

    def divert(*arguments: Any, **keywords: Any) -> Any:
        with _set(function, "__code__", own):
            return replacement(*arguments, **keywords)

    with ExitStack() as undo:
        if "__signature__" not in vars(function):
            vars(function)["__signature__"] = inspect.signature(function)
            undo.callback(vars(function).pop, "__signature__")
        undo.enter_context(_set(function, "__code__", _code_that_calls(divert, own)))
        yield


def _code_that_calls(target: Function, like: CodeType) -> CodeType:
    """Python only lets a function take code with as many free variables as it has cells."""
    cells = "".join(f"cell{i}, " for i in range(len(like.co_freevars)))
    scope: dict[str, Any] = {}
    exec(
        f"def enclose({cells}):\n"
        "    def call(*arguments, **keywords):\n"
        f"        if False: ({cells})\n"
        "        target = 'target'\n"
        "        return target(*arguments, **keywords)\n"
        "    return call",
        scope,
    )
    code: CodeType = scope["enclose"](*like.co_freevars).__code__
    constants = tuple(target if x == "target" else x for x in code.co_consts)
    return code.replace(co_consts=constants, co_name=like.co_name)


@contextmanager
def _rebound(original: Function, replacement: Function) -> Iterator[None]:
    """A callable object has no code to swap, so the names that modules have for it are changed."""
    with ExitStack() as undo:
        for module in list(sys.modules.values()):
            for name, value in list(getattr(module, "__dict__", {}).items()):
                if value is original:
                    undo.enter_context(_set(module, name, replacement))
        yield


@contextmanager
def _set(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
