"""Reads a net as a data flow: its loops, and an order in which its transitions can fire."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.nets.flow import Item, Loop, needs, results
from flowlaw.spec.nets.net import PetriNet, Transition


class Flaw(FlowlawError):
    """A reason why a net is no data flow, with the place or transition to blame."""

    def __init__(self, message: str, node: str) -> None:
        super().__init__(message)
        self.node = node


def outputs_of(net: PetriNet) -> set[str]:
    """Return the declared outputs, or if there is none, the places that nothing reads."""
    read = {place for step in net.transitions for place in step.consumes}
    filled = {place for step in net.transitions for place in step.produces} | set(net.initial)
    return {place.name for place in net.places if place.is_output} or filled - read


def parse(net: PetriNet) -> list[Item]:
    """Return the transitions and loops of `net`, producers first, or raise a `Flaw`."""
    steps = [_with_operands(step) for step in net.transitions]
    if not any(step.role for step in steps):
        steps = _with_loops_marked(steps)
    _check_producers(net, steps)
    members = _index(steps, lambda step: [step.within])
    homes: dict[str, str] = {}
    items = _scope("", members, homes)
    if members:
        stray = next(iter(members.values()))[0]
        raise Flaw(f"{stray.name} belongs to a loop that has no start", stray.name)
    around = {step.name: step.within for step in steps if step.role == "start"}
    for step in steps:
        for place in step.consumes:
            scope = step.within
            while scope and scope != homes.get(place, ""):
                scope = around[scope]
            if scope != homes.get(place, ""):
                raise Flaw(f"{step.name} reads {place} from outside its loop", step.name)
    return items


def _with_operands(step: Transition) -> Transition:
    if not step.consumes or not results(step):
        lacking = "reads no dataset" if not step.consumes else "makes no dataset"
        raise Flaw(f"{step.name} {lacking}", step.name)
    if not step.operands:
        # Beyond two, further uses of one dataset say nothing more about the order of operands.
        spread = (place for place, n in step.consumes.items() for _ in range(min(n, 2)))
        return replace(step, operands=tuple(spread))
    listed, drawn = set(step.operands), set(step.consumes)
    if not listed <= drawn or (listed != drawn and step.role != "end"):
        raise Flaw(f"the arcs into {step.name} are not its operands", step.name)
    return step


def _index(
    steps: Iterable[Transition], keys: Callable[[Transition], Iterable[str]]
) -> dict[str, list[Transition]]:
    index = defaultdict(list)
    for step in steps:
        for key in keys(step):
            index[key].append(step)
    return index


def _check_producers(net: PetriNet, steps: Sequence[Transition]) -> None:
    initial = net.initial
    for place, makers in _index(steps, results).items():
        if place in initial:
            raise Flaw(f"{place} is an input, but {makers[0].name} makes it too", place)
        if len(makers) > 1 and sorted(step.role for step in makers) != ["iterative", "start"]:
            names = " and ".join(step.name for step in makers)
            raise Flaw(f"{place} is made by {names}, but is not the head of a loop", place)


def _scope(name: str, members: dict[str, list[Transition]], homes: dict[str, str]) -> list[Item]:
    items: list[Item] = []
    for step in members.pop(name, []):
        if step.role == "start":
            items.append(_loop(step, members, homes))
        elif not name or step.role not in ("iterative", "end"):
            items.append(step)
    homes.update((place, name) for item in items for place in results(item))
    return _producers_first(items)


def _loop(start: Transition, members: dict[str, list[Transition]], homes: dict[str, str]) -> Loop:
    closing = _index(members.get(start.name, []), lambda step: [step.role])
    if len(closing["iterative"]) != 1 or len(closing["end"]) != 1:
        raise Flaw(f"the loop of {start.name} needs one way back and one way out", start.name)
    body = tuple(_scope(start.name, members, homes))
    loop = Loop(start, body, closing["iterative"][0], closing["end"][0])
    homes.update(dict.fromkeys(loop.heads, start.name))
    if results(loop.iterative) != loop.heads:
        raise Flaw(f"{loop.iterative.name} does not refill its loop's heads", loop.iterative.name)
    for step in (start, loop.iterative, loop.end):
        if len(step.operands) < len(results(step)):
            raise Flaw(f"{step.name} hands on more datasets than it reads", step.name)
    if not set(loop.end.consumes) <= loop.inside | set(needs(loop)):
        raise Flaw(f"{loop.end.name} takes a dataset that its loop does not use", loop.end.name)
    return loop


def _producers_first(items: Sequence[Item]) -> list[Item]:
    maker = {place: number for number, item in enumerate(items) for place in results(item)}
    awaited = [{maker[place] for place in needs(item) if place in maker} for item in items]
    readers = defaultdict(list)
    for number, earlier in enumerate(awaited):
        for other in earlier:
            readers[other].append(number)
    ready = [number for number, earlier in enumerate(awaited) if not earlier]
    ordered = []
    while ready:
        number = heapq.heappop(ready)
        ordered.append(items[number])
        for reader in readers[number]:
            awaited[reader].remove(number)
            if not awaited[reader]:
                heapq.heappush(ready, reader)
    if len(ordered) < len(items):
        number, seen = next(n for n, earlier in enumerate(awaited) if earlier), set()
        while number not in seen:
            seen.add(number)
            number = min(awaited[number])
        item = items[number]
        name = (item.start if isinstance(item, Loop) else item).name
        raise Flaw(f"{name} is dead: it waits for its own result", name)
    return ordered


def _with_loops_marked(steps: list[Transition]) -> list[Transition]:
    """Find the loops of a net that does not name them: a head is a place with two producers."""
    makers, readers = _index(steps, results), _index(steps, lambda step: step.consumes)
    pairs = [pair for pair in makers.values() if len(pair) == 2]
    if not pairs:
        return steps
    rank = _ranks(steps, makers, readers)
    ordered = (sorted(pair, key=lambda step: rank.get(step.name, len(steps))) for pair in pairs)
    loops = {start.name: (start, back) for start, back in ordered}
    backs = {back.name for _, back in loops.values()}

    def spread(first: Transition, neighbours: Callable[[Transition], list[Transition]]) -> set[str]:
        found, stack = set(), [first]
        while stack:
            for step in neighbours(stack.pop()):
                if step.name not in found and step.name not in backs:
                    found.add(step.name)
                    stack.append(step)
        return found

    bodies = {
        name: spread(start, lambda step: [r for p in results(step) for r in readers[p]])
        & spread(back, lambda step: [m for p in step.consumes for m in makers[p]])
        for name, (start, back) in loops.items()
    }
    marked = {step.name: step for step in steps}
    outermost_first = [
        name for name in sorted(bodies, key=lambda x: -len(bodies[x])) if bodies[name]
    ]
    for name in outermost_first:
        marked |= {member: replace(marked[member], within=name) for member in bodies[name]}
    for name in outermost_first:
        back = loops[name][1]
        tails = {p for p in back.consumes if any(m.name in bodies[name] for m in makers[p])}
        ends = [s for p in sorted(tails) for s in readers[p] if s.name not in bodies[name] | backs]
        marked[name] = replace(marked[name], role="start")
        for role, step in zip(("iterative", "end"), [back, *ends], strict=False):
            # Where the end reads a dataset from outside, it only takes back the loop's tokens.
            outside = [p for p in step.operands if p not in tails and role == "iterative"]
            operands = (*(p for p in step.operands if p in tails), *outside)
            marked[step.name] = replace(step, role=role, within=name, operands=operands)
    return list(marked.values())


def _ranks(
    steps: list[Transition],
    makers: dict[str, list[Transition]],
    readers: dict[str, list[Transition]],
) -> dict[str, int]:
    """Return the order in which data first reaches the transitions."""
    missing = Counter(step.name for step in steps for place in step.consumes if makers[place])
    reached = [step for step in steps if not missing[step.name]]
    filled: set[str] = set()
    for step in reached:
        for place in set(results(step)) - filled:
            filled.add(place)
            for reader in readers[place]:
                missing[reader.name] -= 1
                if not missing[reader.name]:
                    reached.append(reader)
    return {step.name: rank for rank, step in enumerate(reached)}
