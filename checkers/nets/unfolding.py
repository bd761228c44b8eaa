"""Does an unfolded net do what the rounds of its loops do?"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import z3

from flowlaw.checkers.nets.well_formedness import ONCE_PER_ROUND, well_formed
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.proofs.nets.values import Run, dataset, induction_step
from flowlaw.proofs.smt.solver import Solver
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError, OutOfTime
from flowlaw.spec.nets.flow import Item, Loop, assemble, loops_in, needs, results, transitions_in
from flowlaw.spec.nets.net import PetriNet, Place, Transition
from flowlaw.spec.nets.structure import outputs_of, parse
from flowlaw.spec.nets.unfolding import counts_by_loop, unfold

Counts = int | Sequence[int]
Rewrite = Callable[[PetriNet, Counts], PetriNet]
RLIMIT = 50_000_000
BASE_CASES = (1, 2, 3)
FUNCTIONS = "each step and condition is a function of its datasets, the same in each round"
CHAINED = "each further round is copied and attached as the first three are"


def check_unfolding(
    net: PetriNet, n: Counts | None, options: Options, rewrite: Rewrite = unfold
) -> Verdict:
    """Check the nets that `rewrite` makes against the definition of a loop."""
    count = "every n" if n is None else f"n = {n}"
    claim = f"{net.name} unfolded has the runs and outputs of n rounds, for {count}"
    late = Verdict("tested", claim, reason="the time ran out")

    seconds = sandbox.allowance(options.timeout)

    def work(send: sandbox.Send) -> Verdict:
        send("so far", late)
        deadline = time.monotonic() + seconds
        try:
            with sandbox.until(deadline):
                return _decide(claim, net, n, rewrite, Solver(deadline), options)
        except Exception:  # an interruption inside Z3's bindings arrives as one of their errors
            if time.monotonic() < deadline:
                raise
        except OutOfTime:
            pass
        return late

    return sandbox.isolated(work, seconds)


def _decide(
    claim: str, net: PetriNet, n: Counts | None, rewrite: Rewrite, solver: Solver, options: Options
) -> Verdict:
    if not (shape := well_formed(net, options)).proved:
        return shape
    if not (loops := list(loops_in(parse(net)))):
        raise FlowlawError(f"{net.name} has no loop to unfold")
    for counts in BASE_CASES if n is None else (n,):
        if (failure := _compare(net, counts, rewrite, solver, options)) is not None:
            return failure if failure.refuted else replace(failure, claim=claim)
    for loop in loops if n is None else ():
        if not _inductive(loop, rewrite, solver, options):
            reason = f"the induction over the rounds of {loop.start.name} did not go through"
            return Verdict("tested", claim, examples=len(BASE_CASES), reason=reason)
    steps = [
        "the unfolded net is acyclic and well formed",
        "Z3: each copy computes what its original does in that round, and the outputs are equal",
        "Z3: for each loop, if n copies do what n rounds do from any data, so do n + 1",
    ]
    return Verdict(
        "proved",
        claim,
        "induction on the rounds, in Z3" if n is None else "uninterpreted functions, in Z3",
        (ONCE_PER_ROUND, FUNCTIONS, *([CHAINED] if n is None else [])),
        steps=tuple(steps if n is None else steps[:2]),
    )


def _compare(
    net: PetriNet, n: Counts, rewrite: Rewrite, solver: Solver, options: Options
) -> Verdict | None:
    """Return None if the unfolding for `n` is proved right, and else what is known."""
    flat = rewrite(net, n)
    counts = counts_by_loop(parse(net), n)

    def refuted(node: str, story: str, firings: list[str]) -> Verdict:
        where = next((t.where for t in flat.transitions if node in (t.name, *results(t))), None)
        example = Counterexample(
            "unfolding", where=where, firings=firings, node=node, story=(story,)
        )
        claim = f"{net.name} unfolded differs from n rounds, for n = {n}"
        return Verdict("refuted", claim, counterexample=example)

    if not (shape := well_formed(flat, options)).proved:
        return replace(shape, claim=f"unfolded for n = {n}, {shape.claim}")
    if (loop := next(loops_in(parse(flat)), None)) is not None:
        return refuted(loop.start.name, "a loop is left", [])
    query = [z3.Or(*(differs for _, _, differs in _differences(net, flat, counts, None)[0]))]
    answer, found = solver.check(query, RLIMIT)
    if answer == z3.unsat:
        return None
    if answer == z3.sat:
        model = found.model()
        differences, firings = _differences(net, flat, counts, lambda x: model.eval(x, True))
        for node, story, differs in differences:
            if z3.is_true(z3.simplify(differs)):
                return refuted(node, story, firings)
    return Verdict("tested", "", reason="Z3 did not decide whether the outputs are equal")


def _differences(
    net: PetriNet, flat: PetriNet, counts: Mapping[str, int], decide: Callable[[Any], Any] | None
) -> tuple[list[tuple[str, str, Any]], list[str]]:
    """Return each way to differ as (node, story, condition), and a run of the unfolded net.

    With the conditions decided, terms that are not the same stand for different datasets.
    """
    looped, unfolded = Run(parse(net), counts, decide), Run(parse(flat), {}, decide)

    def differ(a: Any, b: Any) -> Any:
        return a != b if decide is None else z3.BoolVal(not a.eq(b))

    found = []
    for step in (step for step in flat.transitions if step.role != "guard"):
        for place in results(step):
            if place not in looped.made:
                found.append((step.name, f"{step.name} is in no round", z3.BoolVal(True)))
                continue
            reached, value = looped.made[place]
            story = f"{step.name} is given other data than in that round of the loop"
            found.append((step.name, story, z3.And(reached, differ(value, unfolded.values[place]))))
    outputs = outputs_of(net)
    due = {name: made[1] for name, made in looped.made.items() if _original(name, outputs)}
    due |= {name: dataset(name) for name in outputs & set(net.initial)}
    given = {name: p.name for p in flat.places if p.is_output for name in p.stands_for}
    for name in sorted({*due, *given}):
        if name in due and name in given:
            story = f"the output {given[name]} is not what the loop leaves in {name}"
            found.append((given[name], story, differ(due[name], unfolded.values[given[name]])))
        else:
            story = f"only one of the nets has the output {name}"
            found.append((given.get(name, name), story, z3.BoolVal(True)))
    return found, unfolded.firings


def _original(name: str, among: set[str]) -> bool:
    """Return whether `name` is one of `among`, or its copy in some round."""
    while name not in among and "#" in name:
        name = name.rpartition("#")[0]
    return name in among


def _inductive(loop: Loop, rewrite: Rewrite, solver: Solver, options: Options) -> bool:
    """Prove that one more copy is one more round. An inner loop has a proof of its own."""
    body = tuple(map(_opaque, loop.body))
    leaving = list(dict.fromkeys(loop.end.operands))
    exits = {f"after {place}": 1 for place in leaving}
    entries = tuple(f"before {head}" for head in loop.heads)
    alone = Loop(
        _bare(replace(loop.start, operands=entries)),
        body,
        _bare(loop.iterative),
        replace(loop.end, consumes={}, produces=exits, operands=tuple(leaving)),
    )
    names = dict.fromkeys(p for t in transitions_in([alone]) for p in (*t.operands, *results(t)))
    net = assemble("one round", [Place(name, is_output=name in exits) for name in names], [alone])
    if not set(loop.tails) <= set(leaving) or _compare(net, 1, rewrite, solver, options):
        return False
    flat = rewrite(net, 1)
    copy = Run(parse(flat), {}, None)
    given = {name: copy.values[place.name] for place in flat.places for name in place.stands_for}
    unguarded = replace(alone, iterative=replace(alone.iterative, guard=""))
    step = Run([unguarded], {loop.start.name: 1}, None)
    reads = [dataset(place) for place in loop.condition_reads]

    def holds(state: Sequence[Any]) -> Any:
        guarded = loop.iterative.guard
        return step.holds(loop.iterative.name, [*state, *reads]) if guarded else z3.BoolVal(True)

    query = induction_step(
        [dataset(entry) for entry in entries],
        holds,
        [step.values[tail] for tail in loop.tails],
        [given[f"after {tail}"] for tail in loop.tails],
    )
    return bool(solver.check(query, RLIMIT)[0] == z3.unsat)


def _opaque(item: Item) -> Transition:
    if isinstance(item, Transition):
        return _bare(item)
    made = dict.fromkeys(results(item), 1)
    return Transition(item.start.name, produces=made, operands=tuple(needs(item)))


def _bare(step: Transition) -> Transition:
    return replace(step, consumes={}, produces=dict.fromkeys(results(step), 1))
