"""Takes out of a step what its front end added to follow Beam's or Dask's own rules.

That may change the meaning, which is just what a port has to find out.
"""

import inspect
import operator
from dataclasses import replace
from typing import Any

from flowlaw.generators.trace.edits import Node, Site, Unit
from flowlaw.spec.frontends import adapters
from flowlaw.spec.frontends.beam import combiners as combining
from flowlaw.spec.frontends.beam import functions, values
from flowlaw.spec.frontends.beam.coders import Coded
from flowlaw.spec.frontends.dask import tasks
from flowlaw.spec.ir import plan

_ON_PAIRS = ((sum, operator.add), (min, min), (max, max))


def _codes_keys(node: Node) -> bool:
    coders = values.encode_key, values.decode_key, values.decode
    return isinstance(node, plan.Map) and (
        any(node.function is f for f in coders)
        or isinstance(node.function, values.BundleKeys | Coded)
    )


def _lists_groups(node: Node) -> bool:
    match node:
        case plan.Map(_, values.with_list | values.with_lists):
            return True
        case plan.Map(plan.GroupByKey() as groups, adapters.OnValue(f)):
            return groups.step is node.step and (f is list or f is adapters.GroupList)
    return False


def has_listed_groups(unit: Unit) -> bool:
    return any(map(_lists_groups, unit.nodes))


def keys_by_equality(site: Site) -> Node:
    return site.unit.rewritten(lambda node: node.source if _codes_keys(node) else node)


def groups_unlisted(site: Site) -> Node:
    return site.unit.rewritten(lambda node: node.source if _lists_groups(node) else node)


def none_raises(site: Site) -> Node:
    def change(node: Any) -> Any:
        match node:
            case plan.FlatMap(_, functions.Many(f)):
                return replace(node, function=f)
        return node

    return site.unit.rewritten(change)


class OrNothing(adapters.Adapter):
    def __call__(self, x: Any) -> Any:
        return self.function(x) or ()


def _as_lists(groups: Any) -> Any:
    return tuple([list(group) for group in groups])


def _as_named_lists(groups: Any) -> Any:
    return {tag: list(group) for tag, group in groups.items()}


def idiomatic(site: Site) -> Node | None:
    """Return the step as one would write it by hand. Only a concrete run can take this edit."""
    last = Unit(keys_by_equality(site)).rewritten(_idiom)
    return None if last is site.unit.last else last


def _idiom(node: Any) -> Any:
    match node:
        case plan.Map(_, functions.One(f)):
            return replace(node, function=f)
        case plan.FlatMap(_, functions.Many(f)):
            never_none = inspect.isgeneratorfunction(f) or f is str.split
            return replace(node, function=f if never_none else OrNothing(f))
        case plan.Map(_, values.with_list | adapters.OnValue(adapters.GroupList)):
            return replace(node, function=adapters.OnValue(list))
        case plan.Map(source, values.with_lists):
            made = (x for x in Unit(source).nodes if isinstance(x, plan.Map))
            is_named = any(isinstance(x.function, values.Named) for x in made)
            listing = _as_named_lists if is_named else _as_lists
            return replace(node, function=adapters.OnValue(listing))
        case plan.Map(plan.Map(source, adapters.as_key) as keyed, adapters.key_of):
            return source if keyed.step is node.step else node
        case plan.Map(plan.Combine(), combining.Finish(phases, None)):
            return replace(node, function=adapters.OnValue(phases.extract_output))
        case plan.Combine(create=combining.Alone(built_in)):
            if pairwise := next((f for known, f in _ON_PAIRS if known is built_in), None):
                return replace(node, create=adapters.identity, add=pairwise, merge=pairwise)
        case plan.Combine(create=combining.Start(add, zero)):
            return replace(node, create=adapters.FromZero(add, zero()))
        case plan.Combine(create=tasks.FromInitial(add, initial, is_factory)):
            return replace(
                node, create=adapters.FromZero(add, initial() if is_factory else initial)
            )
    return node
