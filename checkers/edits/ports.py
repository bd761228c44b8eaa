"""Does a word-for-word translation to another engine keep the meaning of each step?"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.edits.equivalence import EditEquivalence
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import tracer
from flowlaw.checkers.verdict import Verdict
from flowlaw.generators.porting.operators import TARGETS
from flowlaw.generators.porting.translation import Translation, translation
from flowlaw.generators.trace.edits import Node, Site, StepId, Unit, edited
from flowlaw.spec.errors import Location, Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.ir import plan
from flowlaw.spec.jobs.job import Job

BY_DEFINITION = "the same by definition"


@dataclass(frozen=True)
class Call:
    """A call in the user's code. It makes a step each time that it is reached."""

    where: Location | None
    method: str
    translation: Translation
    only: StepId | None = None  # where the line has several calls of the method

    def makes(self, step: StepId) -> bool:
        return (step.where, step.method) == (self.where, self.method) and self.only in (None, step)


@dataclass(frozen=True)
class Port:
    steps: tuple[tuple[Call, Verdict], ...]
    together: Verdict | None  # of all steps translated at once, if that does not follow

    @property
    def verdicts(self) -> list[Verdict]:
        found = [verdict for _, verdict in self.steps]
        return found if self.together is None else [*found, self.together]


def port(job: Job, inputs: Sequence[Input], target: str, options: Options) -> Port:
    seen: dict[StepId, Unit] = {}

    def note(site: Site) -> None:
        # A step may count its records before the action that it is about.
        if site.id not in seen or isinstance(seen[site.id].last, plan.Count):
            seen[site.id] = site.unit

    trace = tracer.trace(edited(job, note), inputs, options.timeout)
    calls = _calls(seen, job.api, target, trace.varies)
    name = f"{job.name} in {TARGETS[target]}"

    def compared(edit: Callable[[Site], Node | None]) -> Verdict:
        return inquiry.answer(EditEquivalence([job, edited(job, edit, name)], inputs, options))

    unchanged = functools.cache(lambda: compared(lambda site: site.unit.last))

    def judged(call: Call) -> Verdict:
        how = call.translation
        claim = f"{call.method} keeps its meaning in {TARGETS[target]}"
        if how.operator is None:
            return Verdict("tested", claim, reason=f"{TARGETS[target]} has no such operator")
        if how.is_same_by_definition:
            return Verdict("proved", claim, BY_DEFINITION)
        if not how.differences:
            return _about([call], name, unchanged())
        return _about(
            [call], name, compared(lambda site: how(site) if call.makes(site.id) else None)
        )

    def all_translated(site: Site) -> Node | None:
        if call := next((call for call in calls if call.makes(site.id)), None):
            return call.translation(site)
        if site.is_provers and translation(site.unit, job.api, target) is not None:
            raise Unsupported("no example reached this step", site.id.where)
        return site.unit.last

    steps = tuple((call, judged(call)) for call in calls)
    # Steps that are harmless one at a time may each have relied on the other.
    interact = sum(bool(call.translation.differences) for call in calls) > 1
    may_branch = any(x.plain for x in inputs) or any(
        action.step.method != "return" and not isinstance(action, plan.Probe)
        for action in trace.actions
    )
    is_open = all(call.translation.operator and not v.refuted for call, v in steps)
    all_proved = all(verdict.proved for _, verdict in steps)
    if is_open and job.api != target and (interact or (may_branch and all_proved)):
        return Port(steps, _about(calls, name, compared(all_translated)))
    return Port(steps, None)


def _calls(seen: dict[StepId, Unit], api: str, target: str, varies: bool) -> list[Call]:
    lines: dict[tuple[Location | None, str], dict[StepId, Translation]] = {}
    for step, unit in seen.items():
        if (how := translation(unit, api, target)) is not None:
            lines.setdefault((step.where, step.method), {})[step] = how
    calls: dict[StepId, Call] = {}  # by the first step that each makes
    for (where, method), steps in lines.items():
        written = where.source.count(f"{method}(") if where else 0
        are_unlike = len({how.operator for how in steps.values()}) > 1
        if are_unlike or (written == len(steps) > 1 and not varies):
            calls |= {step: Call(where, method, how, step) for step, how in steps.items()}
        else:
            most_different = max(steps.values(), key=lambda how: len(how.differences))
            calls[next(iter(steps))] = Call(where, method, most_different)
    return [calls[step] for step in seen if step in calls]


def _about(calls: Sequence[Call], name: str, verdict: Verdict) -> Verdict:
    """Return as much of `verdict` as holds of the translation of `calls`."""

    def only_tested(reason: str) -> Verdict:
        return Verdict("tested", verdict.claim, examples=verdict.examples, reason=reason)

    found = verdict.counterexample
    if found is not None and found.kind == "layout":
        is_new = verdict.claim.startswith(name)  # the original held steady on these records
        if not is_new and not any(call.where == found.where for call in calls):
            return only_tested(f"{verdict.claim} at {found.where}, so it has no one meaning")
    differences = (x for call in calls for x in call.translation.differences)
    doubt = next((x.words for x in differences if x.change is None), None)
    return only_tested(doubt) if doubt and verdict.proved else verdict
