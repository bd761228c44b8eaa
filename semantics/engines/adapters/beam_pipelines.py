"""Copies the part of a user's Beam pipeline that makes some PCollections."""

from collections.abc import Collection, Iterator
from typing import Any

import apache_beam as beam

from flowlaw.spec.errors import FlowlawError


def copy_of_upstream(
    wanted: Collection[Any], runner: Any, options: Any
) -> tuple[Any, dict[Any, Any]]:
    """Return a pipeline that makes `wanted`, and the copy in it of each one.

    The user's pipeline is not changed, and its other branches, such as writes, do not run.
    """
    origin, *others = {collection.pipeline for collection in wanted}
    if others:
        raise FlowlawError("the PCollections of one run must belong to one pipeline")
    graph, context = origin.to_runner_api(return_context=True)
    names = {collection: context.pcollections.get_id(collection) for collection in wanted}
    _prune(graph, set(names.values()))
    copy, context = beam.Pipeline.from_runner_api(graph, runner, options, return_context=True)
    return copy, {old: context.pcollections.get_by_id(name) for old, name in names.items()}


def _prune(graph: Any, needed: set[str]) -> None:
    """Drop each top-level transform that no needed PCollection comes from."""
    transforms = graph.components.transforms
    [root] = (transforms[name] for name in graph.root_transform_ids)
    for name in reversed(list(root.subtransforms)):
        parts = list(_with_parts(transforms, name))
        steps = [transforms[part] for part in parts if not transforms[part].subtransforms]
        read = {collection for step in steps for collection in step.inputs.values()}
        made = {
            collection
            for step in steps
            for collection in {*step.outputs.values()} - {*step.inputs.values()}
        }
        if made & needed:
            needed |= read | made
        else:
            root.subtransforms.remove(name)
            for part in parts:
                del transforms[part]
    root.outputs.clear()
    for name in set(graph.components.pcollections) - needed:
        del graph.components.pcollections[name]


def _with_parts(transforms: Any, name: str) -> Iterator[str]:
    yield name
    for part in transforms[name].subtransforms:
        yield from _with_parts(transforms, part)
