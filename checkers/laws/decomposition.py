"""Is AllReduce a Reduce and then a Broadcast, and AllGather a Gather and then a Broadcast?"""

from dataclasses import replace

from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.spec.collectives import programs
from flowlaw.spec.collectives.arguments import refuse, require_function
from flowlaw.spec.errors import function_location, function_name
from flowlaw.spec.inputs.descriptions import Input, as_input
from flowlaw.spec.ir import types
from flowlaw.spec.ir.plan import Function
from flowlaw.spec.jobs.job import Job


def decomposition(f: Function | None, element: Input, options: Options) -> Equivalence:
    """Return the question about AllReduce with `f`, or without one about AllGather."""
    sides: dict[str, Function] = {
        "AllGather": programs.all_gather,
        "Gather then Broadcast": programs.gather_then_broadcast,
    }
    if f is not None:
        require_function("f", f)
        name = function_name(f).replace("<lambda>", "f")
        sides = {
            f"AllReduce({name})": programs.AllReduce(f),
            f"Reduce({name}) then Broadcast": programs.ReduceThenBroadcast(f),
        }
    jobs = [Job(program, "bag") for program in sides.values()]
    for job, name in zip(jobs, sides, strict=True):
        job.name, job.where = name, function_location(f)
    # Lone values never meet `f`, so they would make a check of the wrong type look complete.
    values = replace(element, min_size=max(element.min_size, 0 if f is None else 2))
    targets = replace(as_input(int), min_size=1)
    return Equivalence(jobs, [_held_by_tasks(values), targets], options)


def _held_by_tasks(element: Input) -> Input:
    if element.type is None or element.plain:
        refuse("decomposes takes the type of a value, a dataset(...) or a sample(...)")
    pair = as_input(tuple[int, int]).type
    assert isinstance(pair, types.Struct)
    where, unique = element.where, element.unique
    return Input(
        replace(pair, fields=(pair.fields[0], element.type)),
        where=None if where is None else lambda held: where(held[1]),
        unique=None if unique is None else lambda held: unique(held[1]),
        min_size=element.min_size,
        samples=tuple(enumerate(element.samples)),
    )
