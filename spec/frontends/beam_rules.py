"""What the lifter makes of Beam's own rules. Where it cannot follow them, the proof is lost."""

import functools
from dataclasses import dataclass
from typing import Any

from apache_beam import pvalue

from flowlaw.spec import terms as t
from flowlaw.spec.errors import Refused, function_name
from flowlaw.spec.frontends import adapters, beam_combining, beam_functions, beam_values
from flowlaw.spec.frontends.beam_graph import PCollection, instantiate
from flowlaw.spec.frontends.beam_program import BeamProgram
from flowlaw.spec.frontends.spark_context import RUNNING
from flowlaw.spec.lifter import bags, compare, containers, objects, scopes
from flowlaw.spec.lifter import values as v
from flowlaw.spec.lifter.machine import Machine, Raise
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.lifter.values import Collection, Items


@models(BeamProgram.__call__)
def _program(m: Machine, program: BeamProgram, *arguments: Any) -> Any:
    try:
        given = [x if isinstance(x, PCollection) else scopes.as_constant(x) for x in arguments]
    except LookupError:
        m.refuse("Beam builds the pipeline anew for each value of a plain argument")
    try:
        graph = program.graph(given)
    except Refused as refusal:
        m.refuse(refusal.error.message)
    except Exception as error:
        m.refuse(f"building the pipeline raises {type(error).__name__}")
    return scopes.adopt(instantiate(graph, RUNNING.get(), arguments, scopes.adopt))


# Keys and groups


@dataclass(frozen=True)
class _Flag:
    """A bool in a key, which equals no int."""

    value: Any


@models(beam_values.encode)
def _encode(m: Machine, key: Any) -> Any:
    cls = v.class_of(key := m.force(key))
    if cls is tuple and isinstance(key, tuple):
        return tuple(_encode(m, part) for part in key)
    if cls in (str, int, bytes, type(None)):
        return key
    if cls is bool and not m.executing:
        return _Flag(key)
    m.refuse(f"Beam compares keys as bytes, which is not modelled for a {cls.__name__}")


@models(beam_values.decode)
def _decode(m: Machine, key: Any) -> Any:
    if type(key := m.force(key)) is tuple:
        return tuple(_decode(m, part) for part in key)
    if type(key) is beam_values.Encoded:
        m.refuse("an encoded key is not modelled")
    return key.value if type(key) is _Flag else key


@models(beam_values.BundleKeys.__call__)
def _bundle_keys(m: Machine, keys: beam_values.BundleKeys, pair: Any) -> Any:
    key, value = containers.destructure(m, pair, 2, None)
    encoded = _encode(m, bags.require_hashable(m, key))
    if not m.executing:
        plain = _decode(m, encoded)
        if keys.seen.setdefault(bags.loose_shape(m, plain), v.shape(plain)) != v.shape(plain):
            m.refuse("keys may be equal, yet of different types, and then bundles decide")
    return encoded, value


@models(beam_values.Values)
def _values(m: Machine, group: Any) -> Any:
    return m.call(list, group)


# Outputs


@dataclass(frozen=True)
class _TaggedOutput:
    tag: Any
    value: Any


@models(pvalue.TaggedOutput)
def _tagged_output(m: Machine, tag: Any, value: Any) -> _TaggedOutput:
    if v.class_of(tag := m.force(tag)) is not str:
        raise Raise(TypeError)
    return _TaggedOutput(tag, value)


@models(beam_functions.tag_and_value)
def _tag_and_value(m: Machine, output: Any) -> Any:
    if any(type(part) is _TaggedOutput for part in v.walk(output)):
        output = m.force(output)
    tag, value = (output.tag, output.value) if type(output) is _TaggedOutput else (None, output)
    for part in v.walk(value):
        if type(part) is _TaggedOutput or type(part).__module__.startswith("apache_beam."):
            m.refuse(f"a record that holds a {type(part).__name__.lstrip('_')} is not modelled")
    return tag, value


@models(beam_functions.stray)
def _stray(m: Machine, tag: Any) -> None:
    m.refuse("Map gives an output a tag that nothing reads")


@models(beam_functions.Once.__call__)
def _setup(m: Machine, once: Any) -> None:
    m.refuse("`setup` does more than set constants, and may differ between workers")


@models(beam_functions.Bundle.__call__)
def _bundle(m: Machine, bundle: Any, index: Any, records: Any) -> None:
    m.refuse("`start_bundle` and `finish_bundle` are not modelled")


# Combining


@models(beam_combining.Phase.__call__)
def _phase(m: Machine, phase: beam_combining.Phase, *arguments: Any) -> Any:
    return m.call(objects.attribute(m, phase.combiner, phase.name), *arguments)


@models(beam_combining.Precombine.__call__)
def _precombine(m: Machine, precombine: Any, index: Any, pairs: Any) -> None:
    name = function_name(adapters.unwrap(precombine.phases.add_input.combiner.function))
    m.refuse(f"Beam applies {name} to its own results, which is not modelled for a plain callable")


@models(beam_combining.Merge.__call__)
def _merge(m: Machine, merge: beam_combining.Merge, a: Any, b: Any) -> Any:
    """The plan merges two accumulators at a time, and Beam as many as it likes."""

    def merged(*accumulators: Any) -> Any:
        compacted = [m.call(merge.compact, x) for x in accumulators]
        return m.call(merge.function, Collection(list, Items.of(compacted)))

    if not (m.executing or m.searching or isinstance(merge.function, beam_combining.Phase)):
        m.assume("merge_accumulators treats any number of accumulators as it treats up to four")
        for some in ((a, b, a), (a, b, b, a)):
            flat = m.summarise(lambda: merged(*map(v.detach, some)))  # noqa: B023
            nested = m.summarise(lambda: functools.reduce(merged, map(v.detach, some)))  # noqa: B023
            alike = t.or_(flat.raises, compare.same(m, flat.value, nested.value))
            if not m.proves(t.and_(t.eq(flat.raises, nested.raises), alike)):
                m.refuse(
                    "merging several accumulators at once may differ from merging them in turn"
                )
    return merged(a, b)
