"""Deadlock freedom, safety, boundedness, soundness and reachability of place/transition nets."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.proofs.nets.portfolio import attempts, soundness_attempts
from flowlaw.proofs.nets.system import Excluded, Finding, Goal, Reached, Run, System
from flowlaw.proofs.nets.workflow import Livelock, NeverFires, ends
from flowlaw.semantics import sandbox
from flowlaw.semantics.nets.firings import Firings, named
from flowlaw.semantics.nets.replay import future, is_dead, replay
from flowlaw.spec.errors import Fault, FlowlawError, OutOfTime
from flowlaw.spec.nets.net import Marking, PetriNet, fire

PROPERTIES = ("deadlock_free", "safe", "bounded", "sound")
GOALS = {"deadlock_free": Goal("dead"), "safe": Goal("crowded"), "bounded": Goal("pump")}
LONGEST_LINE = 400
# Firings that the replayer may try, to confirm what a search says about all runs.
CONFIRMING_FIRINGS = 100_000

Evidence = Reached | Livelock | NeverFires
Attempts = Callable[[float], Iterator[Finding | Evidence]]


def check(net: PetriNet, name: str, options: Options) -> Verdict:
    """Decide one of the `PROPERTIES`."""
    if name not in PROPERTIES:
        known = ", ".join(("well_formed", *PROPERTIES))
        raise FlowlawError(f"a net is checked for {known}, not for {name!r}")
    quality = name.replace("_", "-")
    claim = f"{net.name} is {quality}"
    if name == "sound":
        source, sink = ends(net)
        replayer = _Replayer(net, {source: 1}, {sink: 1})
        system, final = System.of(net, {source: 1}), System.of(net, {sink: 1}).initial
    else:
        replayer, system = _Replayer(net, net.initial), System.of(net)

    def methods(deadline: float) -> Iterator[Finding | Evidence]:
        if name == "sound":
            return soundness_attempts(system, final, options.seed, deadline)
        return attempts(system, GOALS[name], options.seed, deadline)

    def judge(found: Excluded | Evidence) -> Verdict:
        if isinstance(found, Excluded):
            return Verdict("proved", claim, steps=found.argument)
        example = replayer.refutation(name, found)
        return Verdict("refuted", f"{net.name} is not {quality}", counterexample=example)

    return _decide(claim, methods, judge, options)


def reachable(net: PetriNet, marking: Mapping[str, int], options: Options) -> Verdict:
    """Prove that exactly `marking` is reachable, by a run, or refute it, by an argument."""
    _require_marking(net, marking)
    target = {place: tokens for place, tokens in marking.items() if tokens}
    claim = f"{net.name} can reach {_shown(target)}"
    system, goal = System.of(net), Goal("marking", System.of(net, target).initial)

    def judge(found: Excluded | Evidence) -> Verdict:
        if isinstance(found, Excluded):
            argument = Counterexample("unreachable", story=found.argument)
            denial = f"{net.name} cannot reach {_shown(target)}"
            return Verdict("refuted", denial, counterexample=argument, steps=found.argument)
        assert isinstance(found, Reached)
        firings, end, story = _Replayer(net, net.initial).follow(found.run)
        _confirm(end == target)
        witness = Counterexample("witness", firings=firings.plainest(), story=story)
        return Verdict("proved", claim, counterexample=witness, steps=story)

    return _decide(claim, lambda end: attempts(system, goal, options.seed, end), judge, options)


def _require_marking(net: PetriNet, marking: Marking) -> None:
    if not isinstance(marking, Mapping):
        raise FlowlawError(f"a marking is a dict from places to token counts, not {marking!r}")
    places = {place.name for place in net.places}
    for place, tokens in marking.items():
        if place not in places:
            raise FlowlawError(f"{net.name} has no place named {place!r}")
        if type(tokens) is not int or tokens < 0:
            raise FlowlawError(f"{place!r} holds a count of tokens, not {tokens!r}")


def _decide(
    claim: str, methods: Attempts, judge: Callable[[Excluded | Evidence], Verdict], options: Options
) -> Verdict:
    def undecided(limit: str, tried: int) -> Verdict:
        reason = f"no search or proof method settled it within {limit} ({tried} finished)"
        return Verdict("tested", claim, reason=reason)

    seconds = sandbox.allowance(options.timeout)

    def work(send: sandbox.Send) -> Verdict:
        deadline, tried = time.monotonic() + seconds, 0
        limit = f"the timeout of {options.timeout:g} s"
        send("so far", undecided(limit, tried))
        try:
            with suppress(OutOfTime), sandbox.until(deadline):
                for found in methods(deadline):
                    if found is not None:
                        asked = options.smtlib and isinstance(found, Excluded)
                        queries = getattr(found, "obligations", ()) if asked else ()
                        return replace(judge(found), method=found.method, obligations=queries)
                    tried += 1
                    send("so far", undecided(limit, tried))
                limit = "its greatest effort"
        except MemoryError:
            limit = "the memory limit"
        return undecided(limit, tried)

    return sandbox.isolated(work, seconds, progress=options.progress)


def _confirm(holds: bool) -> None:
    if not holds:
        raise Fault("What a search found did not replay.")


def _clipped(text: str) -> str:
    return text if len(text) <= LONGEST_LINE else text[:LONGEST_LINE].rpartition(", ")[0] + ", ..."


def _shown(marking: Marking) -> str:
    return "{" + _clipped(", ".join(f"{p}: {n}" for p, n in sorted(marking.items()))) + "}"


def _told(firings: Firings) -> str:
    text = str(firings)
    count = f" ({firings.length} firings)" if firings.length > 10 else ""
    return _clipped(text) + count if firings else "nothing"


@dataclass(frozen=True)
class _Replayer:
    """Turns what a search found into a counterexample, once the net itself has borne it out."""

    net: PetriNet
    start: Marking
    final: Marking | None = None

    def _named(self, run: Run) -> Firings:
        return named(run, [transition.name for transition in self.net.transitions])

    def follow(self, run: Run) -> tuple[Firings, Marking, tuple[str, ...]]:
        firings = self._named(run)
        end = replay(self.net, firings, self.start)
        _confirm(end is not None)
        assert end is not None
        story = f"start: {_shown(self.start)}", f"fire: {_told(firings)}", f"reach: {_shown(end)}"
        return firings, end, story

    def refutation(self, name: str, found: Evidence) -> Counterexample:
        if isinstance(found, NeverFires):
            return self._never_fires(found.transition)
        firings, end, story = self.follow(found.run)
        node = next((place for place in end if place not in (self.final or {})), None)
        if isinstance(found, Livelock):
            _confirm(self.final not in self._future(end))
            kind, ending = "livelock", f"no run from there ends in {_shown(self.final or {})}"
        elif found.pump:
            pump = self._named(found.pump)
            after = replay(self.net, pump, end) or {}
            grown = [place for place in after if after[place] > end.get(place, 0)]
            _confirm(bool(grown) and all(after.get(p, 0) >= n for p, n in end.items()))
            firings, kind, node = self._named([*found.run, *found.pump]), "unbounded", grown[0]
            ending = (
                f"then repeat for ever: {_told(pump)}\n"
                f"this suffix loses no token and adds to {_clipped(', '.join(grown))}"
            )
        elif name == "safe":
            _confirm(any(tokens > 1 for tokens in end.values()))
            kind, node = "unsafe", max(end, key=end.__getitem__)
            ending = f"{node} holds {end[node]} tokens"
        else:
            _confirm(name != "bounded" and is_dead(self.net, end) and end != self.final)
            kind, ending = "deadlock", "no transition is enabled there"
            if self.final is not None:
                node = node or next(iter(end), None)
                ending += f", and it is not the final marking {_shown(self.final)}"
            else:
                node = self._starved(end)
        story = (*story, *ending.splitlines())
        return Counterexample(kind, firings=firings.plainest(), node=node, story=story)

    def _starved(self, marking: Marking) -> str | None:
        """Return a place that keeps a transition waiting which has some of its tokens."""
        waiting = (t for t in self.net.transitions if any(p in marking for p in t.consumes))
        lacking = (p for t in waiting for p, n in t.consumes.items() if marking.get(p, 0) < n)
        return next(lacking, None)

    def _future(self, marking: Marking) -> Sequence[Marking]:
        """Return the markings from here on where they are few, and otherwise none."""
        return future(self.net, marking, CONFIRMING_FIRINGS // len(self.net.transitions)) or []

    def _never_fires(self, number: int) -> Counterexample:
        step = self.net.transitions[number]
        _confirm(all(fire(marking, step) is None for marking in self._future(self.start)))
        story = (f"no run from {_shown(self.start)} enables {step.name}",)
        return Counterexample(
            "dead transition", where=step.where, firings=[], node=step.name, story=story
        )
