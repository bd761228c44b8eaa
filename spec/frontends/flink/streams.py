"""DataStream, and the keyed and connected streams that are made of it."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeVar

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.dataset import Dataset, Session, lowering, refusal
from flowlaw.spec.frontends.flink import files, functions, tasks, times, types
from flowlaw.spec.frontends.flink.functions import callable_of, methods_of
from flowlaw.spec.frontends.flink.jobs import FlinkJob
from flowlaw.spec.frontends.flink.types import PICKLED, TypeInformation, declared
from flowlaw.spec.frontends.flink.windows import WindowedStream
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Function, Plan

T = TypeVar("T")

_ON_TIMED: dict[type, Callable[[Function], Function]] = {
    plan.Map: tasks.KeepingTime,
    plan.Filter: adapters.OnKey,
    plan.FlatMap: tasks.EachKeepingTime,
}
NO_CONNECTORS = "of Flink's connectors, only FileSource and FileSink are modelled"
# They steer how a job is shown and deployed.
_WITHOUT_EFFECT = """
    name uid set_uid_hash set_description set_parallelism set_max_parallelism force_non_parallel
    set_buffer_timeout start_new_chain disable_chaining slot_sharing_group
""".split()


class Sink:
    """What `print` and `sink_to` return."""


class DataStream(Dataset[T]):
    """Each step is planned with and without timestamps, and only a reader of time runs the former.

    Chained functions hand each other their very objects. `_base` has been through the coder.
    """

    _kind: TypeInformation | None = None  # unknown for an input of the program
    _is_total = False  # some step before it has aggregated
    _has_own_times = False  # the job has assigned them
    _may_be_late = True

    def __init__(self, session: Session, base: Plan, job: FlinkJob | None = None) -> None:
        super().__init__(session, base)
        self._job, self._chained = job or FlinkJob.of_inputs(session), base

    def _derive(self, base: Plan, pending: Any = ()) -> Any:
        return DataStream(self._session, base, self._job)

    def _next(self, values: Plan, timed: Plan | None, kind: Any, **changes: Any) -> Any:
        """Return the stream that follows this one."""
        stream = self._derive(values)
        stream._is_total, stream._has_own_times = self._is_total, self._has_own_times
        vars(stream).update(_kind=kind, _may_be_late=self._may_be_late)
        vars(stream).update(changes)
        if stream._coder is not adapters.identity:
            chained = types.Chained(stream._coder)
            stream._base = self._map(values, stream._coder)
            stream._chained = self._map(values, chained)
            timed = timed and self._map(timed, tasks.KeepingTime(chained))
        stream._timed = timed and replace(timed, content=adapters.key_of)
        self._job.unread.pop(self._base, None)
        self._job.unread[stream._base] = None
        return stream

    def _from_timed(self, timed: Plan, kind: Any, **changes: Any) -> Any:
        return self._next(self._map(timed, adapters.key_of), timed, kind, **changes)

    @property
    def _coder(self) -> Any:
        is_plain = self._kind in (None, PICKLED)
        return adapters.identity if is_plain else types.Coded(declared(self._kind), self._is_total)

    @property
    def _with_times(self) -> Plan:
        return self._timed or self._map(self._chained, tasks.UNTIMED)

    @property
    def _sent(self) -> Plan:
        return self._map(self._base, tasks.between_tasks)

    @property
    def _sent_with_times(self) -> Plan:
        coded = self._map(self._with_times, tasks.KeepingTime(self._coder))
        return self._map(coded, tasks.KeepingTime(tasks.between_tasks))

    def _map(self, source: Plan, function: Function) -> Plan:
        return plan.Map(source, function, step=self._step)

    def _each(self, node: type[plan.Elementwise], function: Function, kind: Any) -> Any:
        step = self._step
        timed = self._timed and node(self._timed, _ON_TIMED[node](function), step=step)
        return self._next(node(self._chained, function, step=step), timed, kind)

    def _exchanged(self, move: Callable[[Plan], Plan]) -> Any:
        timed = self._timed and move(self._sent_with_times)
        return self._next(move(self._sent), timed, None)._typed_as(self)

    def _typed_as(self, other: "DataStream[Any]") -> Self:
        self._kind = other._kind
        return self

    def _with_keys(self) -> Plan:
        """Return (key, (value, time)) for each record."""
        return self._map(self._with_times, adapters.KeyBy(tasks.no_key))

    def _process(self, method: Function, kind: Any) -> Any:
        timed = plan.FlatMap(self._with_keys(), tasks.Processed(method), step=self._step)
        stream = self._from_timed(timed, kind)
        stream._timed = self._timed and stream._timed
        return stream

    def _united(self, *others: "DataStream[Any]") -> Any:
        streams, step = (self, *others), self._step
        if any(other._job is not self._job for other in others):
            raise ValueError("streams of different environments cannot be combined")
        kinds = {stream._kind for stream in streams} - {None}
        if len(kinds) > 1:
            raise TypeError("streams of different types cannot be united")
        for other in others:
            self._job.unread.pop(other._base, None)
        timed = None
        if all(stream._timed for stream in streams):
            timed = plan.united([stream._sent_with_times for stream in streams], step)
        flags = ("_is_total", "_has_own_times", "_may_be_late")
        changes = {flag: any(getattr(x, flag) for x in streams) for flag in flags}
        whole = self._next(plan.united([x._sent for x in streams], step), timed, None, **changes)
        whole._kind = next(iter(kinds), None)
        return whole

    @lowering
    def map(self, func: Any, output_type: Any = None) -> Any:
        function = callable_of(self._session, func, "MapFunction", "map")
        return self._each(plan.Map, function, declared(output_type))

    @lowering
    def flat_map(self, func: Any, output_type: Any = None) -> Any:
        function = callable_of(self._session, func, "FlatMapFunction", "flat_map")
        return self._each(plan.FlatMap, function, declared(output_type))

    @lowering
    def filter(self, func: Any) -> Any:
        function = callable_of(self._session, func, "FilterFunction", "filter")
        return self._each(plan.Filter, function, self._kind)

    @lowering
    def process(self, func: Any, output_type: Any = None) -> Any:
        interface = "KeyedProcessFunction" if isinstance(self, KeyedStream) else "ProcessFunction"
        (method,) = methods_of(self._session, func, interface, "process_element")
        return self._process(method, declared(output_type))

    @lowering
    def project(self, *field_indexes: int) -> Any:
        if (kind := self._kind) is not None:
            if kind.name != "Tuple":
                raise TypeError("only a stream of the type TUPLE can be projected")
            kind = types.Types.TUPLE([kind.parts[i] for i in field_indexes])
        return self._each(plan.Map, tasks.Projected(field_indexes), kind)

    @lowering
    def union(self, *streams: "DataStream[Any]") -> Any:
        return self._united(*streams)

    @lowering
    def connect(self, ds: "DataStream[Any]") -> "ConnectedStreams":
        return ConnectedStreams(self, ds)

    @lowering
    def key_by(self, key_selector: Any, key_type: Any = None) -> "KeyedStream[T]":
        selector = callable_of(self._session, key_selector, "KeySelector", "get_key")
        return KeyedStream(self, selector, declared(key_type))

    @lowering
    def rebalance(self) -> Any:
        shuffle = plan.Shuffle()
        return self._exchanged(lambda x: plan.Repartition(x, "chance", shuffle, step=self._step))

    shuffle = rescale = rebalance

    @lowering
    def forward(self) -> Any:
        return self._exchanged(adapters.identity)

    @lowering
    def assign_timestamps_and_watermarks(self, watermark_strategy: Any) -> Any:
        if not isinstance(watermark_strategy, times.WatermarkStrategy):
            raise TypeError("assign_timestamps_and_watermarks takes a WatermarkStrategy")
        stream = self._exchanged(adapters.identity)
        stream._may_be_late = watermark_strategy.advances
        if (assigner := watermark_strategy.assigner) is None:
            return stream
        method = self._session.backend.snapshot(assigner).extract_timestamp
        # Nearly all assigners ignore the earlier timestamp, and an input then needs none.
        is_read = self._has_own_times or functions.reads_last_argument(method)
        before = self._with_times if is_read else self._map(self._chained, tasks.UNTIMED)
        timed = self._map(self._map(before, tasks.Assigned(method)), tasks.KeepingTime(self._coder))
        return stream._from_timed(timed, None, _has_own_times=True)._typed_as(self)

    @lowering
    def window_all(self, window_assigner: Any) -> WindowedStream:
        return WindowedStream(KeyedStream(self, tasks.no_key, PICKLED), window_assigner, False)

    @lowering
    def get_execution_environment(self) -> Any:
        from flowlaw.spec.frontends.flink.environment import StreamExecutionEnvironment

        return StreamExecutionEnvironment(self._job)

    def _end_in(self, sink: Callable[[], Any]) -> Sink:
        self._job.unread.pop(self._base, None)
        self._job.sinks.append(sink)
        return Sink()

    @lowering
    def print(self, sink_identifier: str | None = None) -> Sink:
        kind, prefix = declared(self._kind), f"{sink_identifier}> " if sink_identifier else ""
        source = self._chained if kind.name in ("Pickled", "Row") else self._base
        printing = plan.Count(self._map(source, tasks.Printed(kind, prefix)), step=self._step)
        return self._end_in(functools.partial(self._submit, printing))

    @lowering
    def sink_to(self, sink: Any) -> Sink:
        if not isinstance(sink, files.FileSink):
            raise Refused(NO_CONNECTORS)
        lines = self._map(self._base, functools.partial(types.java_text, declared(self._kind)))
        collect = plan.Collect(lines, step=self._step)
        return self._end_in(lambda: sink.save(self._session.backend, self._submit(collect)))

    @lowering
    def execute_and_collect(self, job_execution_name: Any = None, limit: int | None = None) -> Any:
        self._job.unread.pop(self._base, None)
        self._job.run()
        if limit is not None:
            return self._perform(plan.Take, limit)
        records = self._collect()
        if self._session.backend.lifter is not None:
            return records
        return files.CloseableIterator(records)

    add_sink = refusal("DataStream", "add_sink", NO_CONNECTORS)
    broadcast = refusal("DataStream", "broadcast", "copies and broadcast state are not modelled")
    get_side_output = refusal("DataStream", "get_side_output", "side outputs are not modelled")
    partition_custom = refusal("DataStream", "partition_custom", "only key_by and rebalance are")
    cache = refusal("DataStream", "cache", "a result is not kept between jobs")
    get_type = refusal("DataStream", "get_type", "the type of an input is not known")


def unchanged(self: T, *_arguments: Any, **_keywords: Any) -> T:
    return self


for _name in _WITHOUT_EFFECT:
    setattr(DataStream, _name, unchanged)
    setattr(Sink, _name, unchanged)


class KeyedStream(DataStream[T]):
    def __init__(self, origin: DataStream[T], selector: Function, key_type: TypeInformation):
        self._origin, self._selector, self._key_type = origin, selector, key_type
        step = origin._step
        code_key = adapters.identity if key_type == PICKLED else types.Coded(key_type, False)
        keyed = tasks.Keyed(selector, code_key, origin._coder)
        self._pairs = plan.Map(origin._chained, keyed, step=step, content=adapters.value_of)
        self._timed_pairs = plan.Map(
            origin._with_times, tasks.TimedKeyed(keyed), step=step, content=tasks.timed_value_of
        )

        def placed(pairs: Plan) -> Plan:
            moved = plan.Repartition(pairs, "key", plan.Shuffle(), step=step)
            return origin._map(moved, adapters.value_of)

        timed = origin._timed and placed(self._timed_pairs)
        vars(self).update(vars(origin._next(placed(self._pairs), timed, None)._typed_as(origin)))

    def _with_keys(self) -> Plan:
        return plan.Repartition(self._timed_pairs, "key", plan.Shuffle(), step=self._step)

    @property
    def _pairs_by_own_times(self) -> Plan:
        """Any order of arrival covers that of the timestamps which an input may have."""
        untimed = self._map(self._pairs, adapters.OnValue(tasks.UNTIMED))
        return self._timed_pairs if self._has_own_times else untimed

    def _grouped(self, pairs: Plan) -> Plan:
        return plan.GroupByKey(pairs, step=self._step)

    def _reduce(self, function: Function) -> Any:
        step, reducing = self._step, tasks.Reducing(function)
        if self._job.use_mode():
            running, timed = (
                plan.FlatMap(self._grouped(pairs), tasks.Running(reducing), step=step)
                for pairs in (self._pairs_by_own_times, self._timed_pairs)
            )
            values = self._map(running, adapters.key_of)
            return self._next(values, self._timed and timed, self._kind, _is_total=True)
        groups = self._grouped(self._timed_pairs if self._has_own_times else self._pairs)
        if self._has_own_times:
            groups = self._map(groups, adapters.OnValue(tasks.values_by_time))
        totals = self._map(groups, adapters.OnValue(tasks.Folded(reducing)))
        values = plan.FlatMap(totals, tasks.present, step=step)
        at_the_end = self._map(values, tasks.At(times.END_OF_TIME))
        return self._next(values, at_the_end, self._kind, _is_total=True, _has_own_times=False)

    @lowering
    def key_by(self, key_selector: Any, key_type: Any = None) -> "KeyedStream[T]":
        self._job.unread.pop(self._base, None)
        return self._origin.key_by(key_selector, key_type)

    @lowering
    def reduce(self, func: Any) -> Any:
        return self._reduce(callable_of(self._session, func, "ReduceFunction", "reduce"))

    @lowering
    def sum(self, position_to_sum: int | str = 0) -> Any:
        return self._reduce(tasks.OnField(tasks.added, position_to_sum))

    @lowering
    def min(self, position_to_min: int | str = 0) -> Any:
        return self._reduce(tasks.OnField(min, position_to_min))

    @lowering
    def max(self, position_to_max: int | str = 0) -> Any:
        return self._reduce(tasks.OnField(max, position_to_max))

    @lowering
    def min_by(self, position_to_min_by: int | str = 0) -> Any:
        return self._reduce(tasks.ByField(position_to_min_by, largest=False))

    @lowering
    def max_by(self, position_to_max_by: int | str = 0) -> Any:
        return self._reduce(tasks.ByField(position_to_max_by, largest=True))

    @lowering
    def window(self, window_assigner: Any) -> WindowedStream:
        return WindowedStream(self, window_assigner, True)

    @lowering
    def count_window(self, size: int, slide: int = 0) -> WindowedStream:
        return WindowedStream(self, times.Counted(size, slide or size), True)


class ConnectedStreams:
    """One object serves both sides, so they become one stream of records that name their side."""

    def __init__(self, first: DataStream[Any], second: DataStream[Any]) -> None:
        self._session, self._sides = first._session, (first, second)
        self._is_keyed = all(isinstance(side, KeyedStream) for side in self._sides)

    def _both(self) -> Any:
        sides: Any = self._sides
        first, second = (
            side._each(plan.Map, tasks.FromSide(side._coder, number), PICKLED)
            for number, side in enumerate(sides)
        )
        if not self._is_keyed:
            return first._united(second).rebalance()
        selector = tasks.EitherSide(sides[0]._selector, sides[1]._selector)
        return KeyedStream(first._united(second), selector, sides[0]._key_type)

    def _method(self, func: Any, interface: str, name: str) -> Function:
        return tasks.EitherSide(*methods_of(self._session, func, interface, f"{name}1", f"{name}2"))

    @lowering
    def key_by(self, key_selector1: Any, key_selector2: Any, key_type: Any = None) -> Any:
        first, second = self._sides
        return first.key_by(key_selector1, key_type).connect(second.key_by(key_selector2, key_type))

    @lowering
    def map(self, func: Any, output_type: Any = None) -> Any:
        function = tasks.UnlessNone(self._method(func, "CoMapFunction", "map"))
        return self._both()._each(plan.FlatMap, function, declared(output_type))

    @lowering
    def flat_map(self, func: Any, output_type: Any = None) -> Any:
        function = tasks.IfAny(self._method(func, "CoFlatMapFunction", "flat_map"))
        return self._both()._each(plan.FlatMap, function, declared(output_type))

    @lowering
    def process(self, func: Any, output_type: Any = None) -> Any:
        interface = "KeyedCoProcessFunction" if self._is_keyed else "CoProcessFunction"
        method = self._method(func, interface, "process_element")
        return self._both()._process(method, declared(output_type))
