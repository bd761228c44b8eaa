"""A keyed stream that has been cut into windows."""

from typing import Any, Self

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import lowering, refusal
from flowlaw.spec.frontends.flink import tasks, times
from flowlaw.spec.frontends.flink.functions import callable_of, implements, methods_of
from flowlaw.spec.frontends.flink.types import declared
from flowlaw.spec.frontends.windows import spans
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Function, Plan

_ASSIGNERS = spans.Sliding | spans.Gap | times.DynamicGap | times.Counted


class WindowedStream:
    """Without `has_key`, it is the `AllWindowedStream` of `window_all`."""

    def __init__(self, keyed: Any, assigner: Any, has_key: bool) -> None:
        if not isinstance(assigner, _ASSIGNERS):
            name = type(assigner).__name__
            raise Refused(
                f"the windows of {name} are not modelled, only those of event time and counts"
            )
        self._session, self._keyed = keyed._session, keyed
        self._assigner: Any = assigner
        self._has_key = has_key

    def _contents(self) -> Plan:
        """Return a `tasks.Contents` for each window of each key."""
        keyed, assigner, step = self._keyed, self._assigner, self._keyed._step
        is_streaming, pairs = keyed._job.use_mode(), keyed._timed_pairs
        if isinstance(assigner, times.Counted):
            windows = tasks.OfCountWindows(assigner.size, assigner.slide, not is_streaming)
            return plan.FlatMap(keyed._grouped(keyed._pairs_by_own_times), windows, step=step)
        if keyed._timed is None:
            pairs = keyed._map(pairs, tasks.missing_time)
        if is_streaming and keyed._may_be_late:
            pairs = keyed._map(pairs, tasks.maybe_late)
        if isinstance(assigner, spans.Sliding):
            pairs = plan.FlatMap(pairs, tasks.InWindows(assigner), step=step)
        else:
            if self._has_key and not is_streaming:
                together = keyed._grouped(keyed._map(pairs, tasks.with_all_others))
                pairs = plan.FlatMap(together, tasks.of_one_key, step=step)
            groups = keyed._grouped(keyed._map(pairs, self._with_span()))
            pairs = plan.FlatMap(groups, spans.InSessions(slack=1), step=step)
        contents = tasks.OfTimeWindow(not is_streaming)
        return plan.Map(keyed._grouped(pairs), contents, step=step)

    def _with_span(self) -> Function:
        if isinstance(self._assigner, times.DynamicGap):
            extractor = self._session.backend.snapshot(self._assigner.extractor)
            return tasks.WithOwnSpan(extractor.extract)
        return tasks.WithSpan(self._assigner)

    def _fire(self, summary: Function | None, function: Any, kind: Any) -> Any:
        interface = "WindowFunction" if self._has_key else "AllWindowFunction"
        is_process, method = implements(function, f"Process{interface}"), None
        if function is not None or summary is None:
            names = (f"Process{interface}", "process") if is_process else (interface, "apply")
            (method,) = methods_of(self._session, function, *names)
        fired = tasks.Fired(method, summary, self._has_key, is_process)
        timed = plan.FlatMap(self._contents(), fired, step=self._keyed._step)
        has_times = self._keyed._has_own_times or not isinstance(self._assigner, times.Counted)
        stream = self._keyed._from_timed(timed, kind, _is_total=True, _has_own_times=has_times)
        stream._timed = stream._timed if has_times else None
        return stream

    @lowering
    def reduce(
        self, reduce_function: Any, window_function: Any = None, output_type: Any = None
    ) -> Any:
        function = callable_of(self._session, reduce_function, "ReduceFunction", "reduce")
        keeps_type = window_function is None and output_type is None
        kind = self._keyed._kind if keeps_type else declared(output_type)
        return self._fire(tasks.Folded(tasks.Reducing(function)), window_function, kind)

    @lowering
    def aggregate(
        self,
        aggregate_function: Any,
        window_function: Any = None,
        accumulator_type: Any = None,
        output_type: Any = None,
    ) -> Any:
        names = "add", "create_accumulator", "get_result"
        methods = methods_of(self._session, aggregate_function, "AggregateFunction", *names)
        return self._fire(tasks.Aggregated(*methods), window_function, declared(output_type))

    @lowering
    def apply(self, window_function: Any, output_type: Any = None) -> Any:
        return self._fire(None, window_function, declared(output_type))

    @lowering
    def process(self, process_window_function: Any, output_type: Any = None) -> Any:
        return self._fire(None, process_window_function, declared(output_type))

    def allowed_lateness(self, time_ms: int) -> Self:
        return self

    trigger = refusal("WindowedStream", "trigger", "only a window's default trigger is modelled")
    side_output_late_data = refusal(
        "WindowedStream", "side_output_late_data", "side outputs are not modelled"
    )
