"""Finds each node's key and the fields that it keeps, from inferred types and access sets."""

from collections.abc import Sequence
from typing import Any

from flowlaw.semantics.physical.choices import GROUPING, MATCHING, Facts, is_optional_combiner
from flowlaw.semantics.physical.properties import KEY
from flowlaw.spec.access import fields
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.adapters import Adapter, unwrap
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan, types
from flowlaw.spec.ir.plan import Plan
from flowlaw.spec.ir.types import Type, tuple_of

UNKNOWN = types.Scalar(object)  # a value that can be handed on, but not looked into


class _OnPair(Adapter):
    def __call__(self, pair: Any) -> Any:
        return self.function(pair[0], pair[1])


def inferred_facts(nodes: Sequence[Plan], inputs: Sequence[Input]) -> list[Facts]:
    """Return the facts, but for sizes, of `nodes`. Parents must come first."""
    kinds: dict[Plan, Type] = {}
    found = []
    for node in nodes:
        given, facts = [kinds[parent] for parent in node.parents], Facts()
        if isinstance(node, plan.Source):
            kinds[node] = inputs[node.index].type or UNKNOWN
        elif isinstance(node, plan.Map | plan.FlatMap):
            access = _access(node.function, given[0], fields.ROLES[type(node)])
            kinds[node] = (access and access.result) or UNKNOWN
            facts = Facts(copies=access.copies if access else {})
        else:
            kinds[node] = _result_type(node, given)
            facts = Facts(key=_key_fields(node, given))
        found.append(facts)
    return found


def _access(function: Any, kind: Type, role: fields.Role = "map") -> fields.Access | None:
    try:
        return fields.access(function, kind, role)
    except (FlowlawError, RecursionError):
        return None


def _key_fields(node: Plan, given: Sequence[Type]) -> tuple[fields.Path, ...]:
    if isinstance(node, plan.Sort):
        access = _access(node.key, given[0])
        return tuple(access.copies.values()) if access and not access.computes else ()
    if isinstance(node, plan.Distinct):
        return tuple(fields.leaves(given[0]))
    if isinstance(node, GROUPING | MATCHING):
        return tuple(fields.leaves(_key_type(given), KEY))
    return ()


def _halves(kind: Type) -> tuple[Type, ...]:
    is_pair = isinstance(kind, types.Struct) and kind.cls is tuple and len(kind.fields) == 2
    return kind.fields if isinstance(kind, types.Struct) and is_pair else (UNKNOWN, UNKNOWN)


def _common(kinds: Sequence[Type]) -> Type:
    return kinds[0] if len(set(kinds)) == 1 else UNKNOWN


def _key_type(given: Sequence[Type]) -> Type:
    return _common([_halves(kind)[0] for kind in given])


def _result_type(node: Plan, given: Sequence[Type]) -> Type:
    values = [_halves(kind)[1] for kind in given]
    groups = [types.Many(list, value) for value in values]
    match node:
        case plan.Records(records):
            try:
                return types.infer(list(records)) if records else UNKNOWN
            except FlowlawError:
                return UNKNOWN
        case plan.MapPartitions() if not is_optional_combiner(node):
            return UNKNOWN
        case plan.Product() | plan.Zip():
            return tuple_of(*given)
        case plan.Enumerate():
            return tuple_of(given[0], types.Scalar(int))
        case plan.GroupByKey(source) if is_optional_combiner(source) and _retypes(source, *given):
            return tuple_of(UNKNOWN, UNKNOWN)
        case plan.GroupByKey():
            return tuple_of(_key_type(given), *groups)
        case plan.CoGroup():
            return tuple_of(_key_type(given), tuple_of(*groups))
        case plan.Join(_, _, keep_left, keep_right):
            sides = zip(values, (keep_right, keep_left), strict=True)
            padded = (types.one_of([x, types.NONE]) if pads else x for x, pads in sides)
            return tuple_of(_key_type(given), tuple_of(*padded))
        case plan.SemiJoin():
            return tuple_of(*_halves(given[0]))
        case plan.Combine():
            return tuple_of(_key_type(given), _combined_type(node, *values))
    return _common(given)


def _returned(function: Any, kind: Type, role: fields.Role = "map") -> Type:
    access = _access(function, kind, role)
    return (access and access.result) or UNKNOWN


def _retypes(combiner: Plan, kind: Type) -> bool:
    """Return whether a combiner may give records of another type than it was given."""
    key, value = _halves(kind)
    reduce = _OnPair(unwrap(*combiner.functions))
    return _returned(reduce, tuple_of(key, types.Many(list, value)), "flatMap") != kind


def _combined_type(node: plan.Combine, value: Type) -> Type:
    partial = _returned(node.create, value)
    added = _returned(_OnPair(node.add), tuple_of(partial, value))
    return _common([partial, added, _returned(_OnPair(node.merge), tuple_of(partial, partial))])
