"""Is a net a sound data flow?"""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.proofs.nets.markings import unproved_place
from flowlaw.proofs.smt.solver import Solver
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError, OutOfTime
from flowlaw.spec.nets.flow import Item, Loop, loops_in, results, transitions_in
from flowlaw.spec.nets.net import PetriNet, Transition
from flowlaw.spec.nets.structure import Flaw, outputs_of, parse
from flowlaw.spec.nets.typing_rules import check_types

MOST_FIRINGS, FIRINGS_SHOWN = 1_000_000, 12
ONCE_PER_ROUND = "each transformation fires once per round, and a round ends when all have fired"
STEPS = (
    "arcs join places to transitions, and each dataset but a loop's head has one producer",
    "the known types agree along arcs and around loops",
    "but for the loops' ways back there is no cycle, so some transition always has its data",
    "Z3: a transition whose data has been made finds its tokens, after any number of rounds",
    "so no transformation is dead, and every run can finish",
    "Z3: every finished run leaves one token on each output and no other, whatever its order",
)


def well_formed(net: PetriNet, options: Options) -> Verdict:
    if not net.places:
        raise FlowlawError(f"{net.name} has no dataset, so there is nothing to check")
    solver = Solver(time.monotonic() + sandbox.allowance(options.timeout))
    items: list[Item] = []
    types = {place.name: place.type for place in net.places}
    try:
        items = parse(net)
        check_types(transitions_in(items), types, lenient=True)
    except Flaw as flaw:
        # A fault of shape or type needs no run. The firings, if any can, lead up to it.
        firings = _replay(net, items, 1)[0] if items else []
        before = list(itertools.takewhile(flaw.node.__ne__, firings))
        return _refuted(net, "type" if items else "structure", flaw, before)
    claim = f"{net.name} is well formed"
    try:
        place = unproved_place(net, items, solver)
    except OutOfTime:
        return Verdict("tested", claim, reason="the time ran out")
    if place is not None:
        return _replayed(net, items, place, claim)
    try:
        check_types(transitions_in(items), types)
    except Flaw as doubt:
        return Verdict("tested", claim, reason=f"{doubt.message}; only a named tuple would do")
    typed = ["the datasets have the types on their places"] * any(types.values())
    method = "the state equation of each place, in Z3"
    return Verdict("proved", claim, method, (ONCE_PER_ROUND, *typed), steps=STEPS)


def _replayed(net: PetriNet, items: Sequence[Item], place: str, claim: str) -> Verdict:
    """Look for a run that goes wrong, where the tokens of `place` were not proved right."""
    plenty = max(
        [*net.initial.values(), *(n for t in net.transitions for n in t.produces.values())],
        default=0,
    )
    counts = (1, 2, 3, plenty + 2)
    for rounds in counts:
        firings, found = _replay(net, items, rounds)
        if found is not None:
            return _refuted(net, "tokens", found, firings)
    reason = f"the tokens of {place} may not match its uses"
    return Verdict("tested", claim, examples=len(counts), reason=reason)


def _schedule(items: Sequence[Item], rounds: int) -> Iterator[Transition]:
    for item in items:
        if isinstance(item, Loop):
            for number in range(rounds):
                yield item.iterative if number else item.start
                yield from _schedule(item.body, rounds)
            yield item.end
        else:
            yield item


def _replay(net: PetriNet, items: Sequence[Item], rounds: int) -> tuple[list[str], Flaw | None]:
    """Play the token game with so many rounds of each loop, up to the first thing to go wrong."""
    marking = Counter(net.initial)
    firings: list[str] = []
    for step in _schedule(items, rounds):
        if len(firings) == MOST_FIRINGS:
            return firings, None
        for place, weight in step.consumes.items():
            if marking[place] < weight:
                lack = f"it needs {weight} and finds {marking[place]}"
                return firings, Flaw(f"{step.name} starves on {place}: {lack}", place)
        marking.subtract(step.consumes)
        marking.update(step.produces)
        firings.append(step.name)
    outputs = outputs_of(net) - {place for loop in loops_in(items) for place in loop.inside}
    for place in (place.name for place in net.places):
        if marking[place] != (due := int(place in outputs)):
            message = f"the run ends with {marking[place]} on {place}, where {due} should be left"
            return firings, Flaw(f"tokens do not match uses: {message}", place)
    return firings, None


def _refuted(net: PetriNet, kind: str, flaw: Flaw, firings: list[str]) -> Verdict:
    lines = (t.where for t in net.transitions if flaw.node in (t.name, *results(t)))
    shown = ["..."] * (len(firings) > FIRINGS_SHOWN) + firings[-FIRINGS_SHOWN:]
    story = (flaw.message, *([f"after firing {', '.join(shown)}"] if firings else []))
    example = Counterexample(
        kind, where=next(lines, None), firings=firings, node=flaw.node, story=story
    )
    return Verdict("refuted", f"{net.name} is not well formed", counterexample=example)
