"""Runs a plan on PyFlink's DataStream API, in batch mode.

Records travel as pickled bytes, so Flink has no type to infer.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from pickle import loads
from typing import Any

from cloudpickle import dumps
from pyflink.common import Types
from pyflink.datastream import DataStream, KeyedProcessFunction

from flowlaw.semantics.engines.adapters import flink_environments as environments
from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.placement.shipping import by_value
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.ir.plan import Function

_END_OF_TIME = 2**63 - 1


@dataclass(frozen=True, eq=False)
class _Draft:
    """The job of one `collect`."""

    environment: Any


# How to build a DataStream. An environment runs every stream that was built on it, so a stream
# is built only for the job that needs it, and once however often that job uses it.
Recipe = Callable[[_Draft], Any]
_recipe = lru_cache(maxsize=1)


class FlinkEngine(Engine[Recipe]):
    name = "flink"

    def __init__(self, handle: Any = None) -> None:
        self._users_environment = handle
        self._local = environments.Local()

    def owns(self, value: Any) -> bool:
        return isinstance(value, DataStream)

    def adopt(self, native: Any) -> Recipe:
        if self._users_environment is None:
            self._users_environment = environments.of_stream(native)
        if not environments.holds(self._users_environment, native):
            raise FlowlawError("the DataStreams of one run must belong to its one environment")
        return _recipe(lambda _: native.map(lambda record: dumps(record)))

    def distribute(self, partitions: Sequence[Sequence[Any]]) -> Recipe:
        packed = [dumps(list(partition)) for partition in partitions] or [dumps([])]
        return self.flat_map(lambda draft: draft.environment.from_collection(packed), iter)

    def flat_map(self, data: Recipe, function: Callable[[Any], Iterable[Any]]) -> Recipe:
        def apply(record: bytes) -> Iterator[bytes]:
            for output in function(loads(record)):
                yield dumps(output)

        return _recipe(lambda draft: data(draft).flat_map(apply))

    def union(self, left: Recipe, right: Recipe) -> Recipe:
        return _recipe(lambda draft: left(draft).union(right(draft)))

    def fold_by_key(
        self, pairs: Recipe, zero: Callable[[], Any], add: Function, merge: Function
    ) -> Recipe:
        def build(draft: _Draft) -> Any:
            keyed = pairs(draft).map(_keyed).key_by(itemgetter(0), key_type=Types.INT())
            return keyed.process(_Fold(zero, add))

        return _recipe(build)

    def collect(self, data: Recipe) -> list[Any]:
        environment = self._users_environment or self._local.environment
        with by_value([sys.modules[__name__]]):  # a worker may not have flowlaw
            stream = data(_Draft(environment))
        with environments.batch_mode(environment), stream.execute_and_collect("flowlaw") as records:
            return [loads(record) for record in records]

    def close(self) -> None:
        self._local.stop()


def _keyed(record: bytes) -> tuple[int, bytes]:
    return loads(record)[0], record


class _Fold(KeyedProcessFunction):  # type: ignore[misc]
    """One task gets all the records of a key, so there is nothing to merge.

    A batch task restarts from its first record, so the totals need not be in Flink's state,
    which would pickle one for every record.
    """

    def __init__(self, zero: Callable[[], Any], add: Function) -> None:
        self._zero, self._add = zero, add
        self._totals: dict[int, Any] = {}

    def process_element(self, keyed: tuple[int, bytes], context: Any) -> None:
        key, value = loads(keyed[1])
        if key not in self._totals:
            self._totals[key] = self._zero()
            context.timer_service().register_event_time_timer(_END_OF_TIME)
        self._totals[key] = self._add(self._totals[key], value)

    def on_timer(self, timestamp: int, context: Any) -> Iterator[bytes]:
        key = context.get_current_key()
        yield dumps((key, self._totals.pop(key)))
