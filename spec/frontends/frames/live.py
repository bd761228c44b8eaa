"""Contexts, broadcasts and RDDs that were made before a check, as in a notebook or on import."""

import functools
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from flowlaw.spec.errors import FlowlawError, is_user_class, is_user_function
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.context import RUNNING, SparkContext
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.frontends.spark.values import Accumulator, Broadcast
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.backend import Backend
from flowlaw.spec.limits import MOST_LIVE_RECORDS
from flowlaw.spec.python.captures import captured
from flowlaw.spec.python.loader import user_modules
from flowlaw.spec.python.source import nested_code


class StandingSession(Session):
    """The session of stand-ins that outlive a run. During one, they work for that run."""

    is_shared = True

    def __init__(self, between_runs: Session | None = None) -> None:
        self._own = between_runs
        self.contexts = {}

    @property
    def _now(self) -> Session:
        running = RUNNING.get(self)
        found = self._own if isinstance(running, StandingSession) else running
        assert found is not None
        return found

    @property
    def backend(self) -> Backend:  # type: ignore[override]
        return self._now.backend

    @property
    def current(self) -> plan.Step | None:
        return self._now.current

    @current.setter
    def current(self, step: plan.Step | None) -> None:
        self._now.current = step

    def step(self, method: str) -> plan.Step:
        return self._now.step(method)


class Variable(NamedTuple):
    """A global or free variable of a function, a keyword of a partial, or an attribute."""

    owner: Any
    name: str

    def swap(self, value: Any) -> Any:
        owner, name = self
        if isinstance(owner, types.FunctionType) and name in owner.__code__.co_freevars:
            cell = (owner.__closure__ or ())[owner.__code__.co_freevars.index(name)]
            old, cell.cell_contents = cell.cell_contents, value
        elif isinstance(owner, types.FunctionType | functools.partial):
            names = getattr(owner, "__globals__", None) or owner.keywords  # type: ignore[union-attr]
            old, names[name] = names[name], value
        else:
            old = vars(owner)[name]
            (setattr if isinstance(owner, type) else object.__setattr__)(owner, name, value)
        return old


def stand_ins(program: Any) -> list[tuple[Variable, Any]]:
    """Return each variable through which `program` reaches live Spark, with what replaces it."""
    pyspark = sys.modules.get("pyspark")
    if getattr(vars(pyspark or sys).get("SparkContext"), "_gateway", None) is None:
        return []
    session, made = StandingSession(), dict[int, Any]()
    found = []
    for variable, value in _variables(program):
        if id(value) not in made:
            made[id(value)] = _stand_in(value, variable.name, session)
        found += [(variable, made[id(value)])] * (made[id(value)] is not None)
    return found


def _stand_in(value: Any, name: str, session: Session) -> Any:
    kinds = {x.__name__ for x in type(value).__mro__ if x.__module__.startswith("pyspark.")}
    if "SparkContext" in kinds:
        return SparkContext.of(session)
    if "SparkSession" in kinds:
        return SparkSession(SparkContext.of(session))
    if "Broadcast" in kinds:
        return Broadcast(value.value)
    if "Accumulator" in kinds:
        return Accumulator(value.value, value.accum_param)
    if "RDD" not in kinds:
        return None
    if len(records := value.take(MOST_LIVE_RECORDS + 1)) > MOST_LIVE_RECORDS:
        raise FlowlawError(
            f"the live RDD {name} has over {MOST_LIVE_RECORDS:,} records. Make it a parameter of "
            f"the function, and give flowlaw.sample({name}) as its input"
        )
    return RDD(session, plan.Records(records, step=plan.Step(name, None)))


def _variables(program: Any) -> Iterator[tuple[Variable, Any]]:
    modules, seen = user_modules(), set[int]()
    pending: list[tuple[Any, set[str]]] = [(program, set())]
    for owner, used in pending:  # `used` has the attributes that the code which reached it names
        if id(owner) in seen:
            continue
        seen.add(id(owner))
        held: list[tuple[str, Any]] = []
        if isinstance(owner, types.FunctionType):
            used = {name for code in nested_code(owner.__code__) for name in code.co_names}
            held = list(captured(owner)) if is_user_function(owner) else []
            pending += [(owner.__wrapped__, used)] if hasattr(owner, "__wrapped__") else []
        elif isinstance(owner, types.MethodType):
            pending += [(owner.__func__, used), (owner.__self__, used)]
        elif isinstance(owner, functools.partial):
            held = list(owner.keywords.items())
            pending += [(x, used) for x in (owner.func, *owner.args)]
        elif isinstance(owner, types.ModuleType):
            held = [x for x in vars(owner).items() if x[0] in used and owner.__name__ in modules]
        elif isinstance(owner, type):
            held = list(vars(owner).items()) if is_user_class(owner) else []
            pending += [(base, used) for base in owner.__bases__]
        elif is_user_class(type(owner)):
            held = list(getattr(owner, "__dict__", {}).items())
            pending.append((type(owner), used))
        for name, value in held:
            yield Variable(owner, name), value
            pending.append((value, used))


@contextmanager
def swapped(replacements: list[tuple[Variable, Any]]) -> Iterator[None]:
    live = [(variable, variable.swap(stand_in)) for variable, stand_in in replacements]
    try:
        yield
    finally:
        for variable, value in reversed(live):
            variable.swap(value)
