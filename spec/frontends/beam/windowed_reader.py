"""Reads a pipeline that uses windows or timestamps, which all of its records then carry."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam import pvalue
from apache_beam.internal.util import insert_values_in_args
from apache_beam.transforms import trigger, window

from flowlaw.spec.errors import Location, function_location, is_ours
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam import event_time, functions, methods, values
from flowlaw.spec.frontends.beam import pipeline as beam_pipeline
from flowlaw.spec.frontends.beam.graph import Entering, Graph, Side
from flowlaw.spec.frontends.beam.methods import Curry
from flowlaw.spec.frontends.beam.program import names_in
from flowlaw.spec.frontends.beam.reader import NeedsWindows, Reader
from flowlaw.spec.frontends.windows import spans
from flowlaw.spec.ir import plan
from flowlaw.spec.ir.plan import Function

_PARAMETERS = {
    "TimestampParam": event_time.TimestampParam(),
    "WindowParam": event_time.WindowParam(),
}


def read(function: Callable[..., Any], arguments: Sequence[Any]) -> Graph:
    pipeline, result = beam_pipeline.build(function, arguments)
    is_users = not is_ours(getattr(function, "__module__", None))
    home = function_location(function) if is_users else None
    try:
        return Reader(pipeline, home).read().graph(result)
    except NeedsWindows:
        return WindowedReader(pipeline, home).read().graph(result)


class WindowedReader(Reader):
    """Steps on values are wrapped. Groupings are those of `Reader`, with the window in the key."""

    def __init__(self, pipeline: Any, home: Location | None) -> None:
        super().__init__(pipeline, home)
        self.is_bare = False  # the records being worked on are no triples
        self.assign: Function = event_time.globally  # of the transform's input
        self.stamping: set[int] = set()  # the places of steps that seem to set timestamps

    @contextmanager
    def bare(self) -> Iterator[None]:
        before, self.is_bare = self.is_bare, True
        yield
        self.is_bare = before

    def add(self, make: Any, *parents: int, **fields: Any) -> int:
        if self.is_bare or make in (plan.Union, plan.Repartition):
            return super().add(make, *parents, **fields)
        if parents:
            wrap = event_time.OnElement if make is plan.Map else adapters.OnKey
            return super().add(make, *parents, function=wrap(fields["function"]))
        if make is plan.Source:
            return super().add(make, **fields, entering=Entering())
        return self.step_on(super().add(make, **fields), plan.Map, event_time.from_the_start)

    def step_on(self, place: int, make: Any, function: Function) -> int:
        """Add a step whose function takes the records as they are."""
        return super().add(make, place, function=function)

    def finished(self, result: Any, returned: Sequence[int]) -> Graph:
        for place in set(self.places.values()):
            if (node := self.nodes[place]).parents:
                self.nodes[place] = replace(node, fields=node.fields | {"content": adapters.key_of})
        return super().finished(result, returned)

    def without_windows(self, place: int) -> int:
        step, self.step = self.step, self.nodes[place].step
        bare, self.step = super().add(plan.Map, place, function=adapters.key_of), step
        return self.groups(bare, self.listings[place]) if place in self.listings else bare

    def lower(self, applied: Any) -> int | None:
        inputs = [x for x in applied.inputs if isinstance(x, pvalue.PCollection)]
        self.assign = self.assigner(inputs[0].windowing) if inputs else event_time.globally
        return super().lower(applied)

    # Windows

    def assigner(self, windowing: Any) -> Function:
        fn, kind = windowing.windowfn, type(windowing.windowfn)
        if type(windowing.triggerfn) is not trigger.DefaultTrigger:
            self.refuse(f"the trigger {type(windowing.triggerfn).__name__}")
        if windowing.timestamp_combiner != window.TimestampCombiner.OUTPUT_AT_EOW:
            self.refuse(f"the timestamp combiner {windowing.timestamp_combiner}")
        if kind is window.GlobalWindows:
            return event_time.globally
        if kind is window.Sessions:
            return spans.Gap(*self.whole_milliseconds(fn.gap_size))
        if kind not in (window.FixedWindows, window.SlidingWindows):
            self.refuse(f"the windows of {kind.__name__}")
        period = getattr(fn, "period", fn.size)
        return spans.Sliding(*self.whole_milliseconds(fn.size, period, fn.offset))

    def whole_milliseconds(self, *durations: Any) -> list[int]:
        if any(duration.micros % spans.MILLISECOND for duration in durations):
            self.refuse("windows that are cut within a millisecond")
        return [duration.micros for duration in durations]

    def window_into(self, applied: Any) -> int:
        place, assign = self.seen(applied.inputs[0]), self.assigner(applied.transform.windowing)
        if assign is event_time.globally:
            return self.step_on(place, plan.Map, event_time.in_global_window)
        self.note_time_is_read(place)
        return self.step_on(place, plan.FlatMap, event_time.Assigned(assign))

    def note_time_is_read(self, place: int) -> None:
        """Mark the inputs whose own timestamps may come as far as `place`."""
        reached = {place}
        for earlier in range(place, -1, -1):
            if earlier in reached and earlier not in self.stamping:
                node = self.nodes[earlier]
                reached.update(node.parents)
                if node.make is plan.Source:
                    fields = node.fields | {"entering": Entering(ignores_time=False)}
                    self.nodes[earlier] = replace(node, fields=fields)

    # Functions on records

    def argument(self, value: Any) -> Any:
        if isinstance(side := self.varying_argument(value), event_time.WindowedSide):
            self.refuse("a windowed side input")
        return side

    def varying_argument(self, value: Any) -> Any:
        if not isinstance(side := super().argument(value), Side):
            return side
        if (assign := self.assigner(value.pvalue.windowing)) is event_time.globally:
            return replace(side, place=self.without_windows(side.place))
        return event_time.WindowedSide(replace(side, read=adapters.identity), assign, side.read)

    def par_do(self, applied: Any) -> int:
        t = applied.transform
        if isinstance(t, beam.WindowInto):
            return self.window_into(applied)
        kind, given = methods.shorthand(t.fn)
        if feature := methods.obstacle(given):
            self.refuse(feature)
        place, asked = self.seen(applied.inputs[0]), methods.time_parameters(given)
        if "TimestampParam" in asked.values():
            self.note_time_is_read(place)
        function, ends = methods.process_of(given) if kind == "ParDo" else (given, None)
        arguments, keywords = insert_values_in_args(t.args, t.kwargs, t.side_inputs)
        named = {name: self.varying_argument(x) for name, x in keywords.items()}
        named = {name: _PARAMETERS[what] for name, what in asked.items()} | named
        extra = tuple(map(self.varying_argument, arguments)), tuple(named.items())
        function = event_time.Informed(function, *extra, spreads="Tuple" in kind)
        is_tagged = any(tag is not None for tag in applied.outputs)
        if kind == "Filter" and not is_tagged:
            return self.step_on(place, plan.Filter, function)
        if kind == "Filter" or kind.startswith("Map"):
            function = (event_time.Kept if kind == "Filter" else functions.Listed)(function)
        emitted = event_time.Emitted(function, self.assign, is_tagged)
        if ends is None:
            place = self.step_on(place, plan.FlatMap, emitted)
        else:
            place = self.step_on(place, plan.MapPartitions, event_time.Bundle(emitted, *ends))
        if _names_a_timestamp(given):
            self.stamping.add(place)
        return place

    # Grouping

    def per_window(self, group: Callable[..., int], *sides: int) -> int:
        """Return what `group` makes of these pairs, in each window by itself."""
        if self.is_bare:
            return group(*sides)
        with self.bare():
            if isinstance(self.assign, spans.Gap):
                keyed = self.in_sessions(sides)
            else:
                in_key: Function = event_time.window_in_key
                if self.assign is not event_time.globally:
                    in_key = event_time.EndingWindowInKey(in_key)
                keyed = [self.map(side, in_key) for side in sides]
            return self.map(group(*keyed), event_time.window_from_key)

    def in_sessions(self, sides: Sequence[int]) -> list[int]:
        """The sessions of a key merge across all the inputs of a grouping."""
        numbered = [
            self.map(side, event_time.OnElement(values.Numbered(i))) for i, side in enumerate(sides)
        ]
        groups = self.add(
            plan.GroupByKey, self.map(self.union(numbered), event_time.window_in_value)
        )
        merged = self.add(plan.FlatMap, groups, function=spans.InSessions(slack=0))
        merged = self.map(merged, values.decode_key)
        return [
            self.add(plan.FlatMap, merged, function=event_time.OfSide(i)) for i in range(len(sides))
        ]

    def grouped(self, pairs: int) -> int:
        return self.per_window(super().grouped, pairs)

    def co_grouped(self, *sides: int) -> int:
        return self.per_window(super().co_grouped, *sides)

    def distinct(self, place: int) -> int:
        def of_keys(pairs: int) -> int:
            return self.map(
                Reader.distinct(self, self.map(pairs, adapters.key_of)), adapters.as_key
            )

        return self.map(self.per_window(of_keys, self.map(place, adapters.as_key)), adapters.key_of)

    def combine(self, pairs: int, fn: Any, curry: Curry, fanout: Function | None = None) -> int:
        if fanout is not None and isinstance(self.assign, spans.Gap):
            self.refuse("a fan-out in sessions")  # Beam cuts the partial results anew
        of_key = fanout if fanout is None or self.is_bare else adapters.OnKey(fanout)
        return self.per_window(lambda keyed: Reader.combine(self, keyed, fn, curry, of_key), pairs)

    def globally(self, place: int, fn: Any, curry: Curry, default: bool, fanout: Any = None) -> int:
        if not default or self.assign is not event_time.globally:
            return super().globally(place, fn, curry, False, fanout)
        with self.bare():
            result = super().globally(self.without_windows(place), fn, curry, default, fanout)
            return self.map(result, event_time.from_the_start)


def _names_a_timestamp(function: Any) -> bool:
    """Only whether an input is given timestamps rests on this."""
    code = getattr(inspect.unwrap(getattr(function, "process", function)), "__code__", None)
    return code is not None and not names_in(code).isdisjoint(["TimestampedValue", "WindowedValue"])
