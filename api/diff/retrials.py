"""A guess can hide a slip, so a job that would pass is checked again with other guesses."""

import re
import time
from contextlib import suppress
from dataclasses import replace

from flowlaw.diff import accounts
from flowlaw.diff.comparison import MOST_CALLS, Comparer, unless_in_doubt
from flowlaw.diff.findings import Finding
from flowlaw.diff.inputs import hints, probes, variety
from flowlaw.diff.platform import branches, clock, host, obstacles
from flowlaw.diff.question import Doubt
from flowlaw.spec.errors import FlowlawError

TIMEOUTS_FOR_GUESSES = 1.5  # after which no further kind of guess is begun


def finding(job: Comparer) -> Finding:
    try:
        return _worst(job)
    except FlowlawError as error:
        if isinstance(error, Doubt) or not obstacles.MAY_HIDE_ONE.search(error.message):
            raise
        asked = job.question and (job.question.subjects, job.question.inputs)
        subjects, inputs = asked or (job.scripts, ())
        caught = obstacles.hidden(subjects, inputs, probes.no_rows(inputs), job.options.timeout)
        if not any(job.host.supplies(x.message, x.where) for x in caught):
            raise obstacles.with_cause(error, caught) from None
    job.seen, job.searches, job.inventor.turn = None, [], 0
    return finding(job)


def _worst(job: Comparer) -> Finding:
    """Try in turn the values with which the code compares a made-up one, and keep the worst."""
    inventor, found, errors = job.inventor, list[Finding](), list[FlowlawError]()
    while inventor.turn < min(inventor.turns, MOST_CALLS):
        try:
            found.append(job.supplied())
        except FlowlawError as error:
            errors.append(error)
        else:
            if found[-1].status == "refuted":
                return found[-1]
        inventor.turn += 1
        if inventor.turn < inventor.turns:
            job.send("so far", errors[0] if errors else found[0])
    if errors:  # the change may lie on just that path
        raise max(errors, key=lambda x: isinstance(x, Doubt))
    if found[0].status != "tested":
        return found[0]
    inventor.turn = 0  # which is the nearest to the change
    deadline = time.monotonic() + TIMEOUTS_FOR_GUESSES * job.options.timeout
    for attempt in (_with_variety, _with_other_values, _with_other_types, _on_other_branches):
        job.send("so far", covered := _covered(job, found[0]))
        is_late = time.monotonic() > deadline and isinstance(covered, Finding)
        if not is_late and (refuted := attempt(job, found[0])):
            return refuted
    if isinstance(covered := _covered(job, found[0]), FlowlawError):
        raise covered
    job.send("so far", covered)
    return _with_fractions(job, covered) or covered


def _refuted(job: Comparer) -> Finding | None:
    with suppress(FlowlawError):
        if (found := job.supplied()).status == "refuted":
            return found
    return None


def _with_variety(job: Comparer, tested: Finding) -> Finding | None:
    """An inferred schema has only the columns that the code names, and a sample only a few."""
    task, is_sample = job.task, accounts.has_only_samples(job.task)
    is_inferred = any(x["inferred"] for x in tested.fields["schemas"].values())
    has_option = "differ in the option" in str(tested.fields.get("reason"))  # of some types only
    is_called_for = has_option or variety.is_called_for(job.inventor)
    if task.is_brief or not ((is_inferred or is_sample) and is_called_for):
        return None
    if is_sample:
        job.task = replace(task, settings=replace(task.settings, recorded={}))
    job.has_variety = True
    found = _refuted(job)
    if not found and is_sample and job.inventor.turns > 1:
        job.inventor.turn = 1
        found = _refuted(job)
    job.task, job.has_variety, job.inventor.turn = task, False, 0
    return None if found and variety.is_about_width("\n".join(found.lines)) else found


def _with_other_values(job: Comparer, _tested: Finding) -> Finding | None:
    """It is worth the time only if a default, a made-up value or the time gets to the change."""
    inventor = job.inventor
    labels = (x for x in inventor.made if _is_named(x))
    made = {re.split(r"[ .$*]|--", x)[-1].partition("[")[0].replace("-", "_") for x in labels}
    made |= {*inventor.days}
    names = {*filter(inventor.vicinity.is_reached_by, made)}
    has_clock = clock.bears_on_change(inventor) or bool(names & {*inventor.days})
    rounds = range(1, 2 + bool(names & inventor.tested_anew or has_clock))
    is_worth_it = (names or inventor.has_defaults or has_clock) and not job.task.is_brief
    for inventor.round in rounds if is_worth_it else ():
        inventor.forget_command_line()
        if found := _refuted(job):
            return found
    inventor.round = 0
    return None


def _with_other_types(job: Comparer, tested: Finding) -> Finding | None:
    """If most examples raise, the cause may be a type that was guessed."""
    is_inferred = any(x["inferred"] for x in tested.fields["schemas"].values())
    raises = any(x.endswith("examples raised nothing") for x in tested.lines)
    job.has_other_types = is_inferred and raises and not job.task.is_brief
    found, job.has_other_types = _refuted(job) if job.has_other_types else None, False
    return found


def _is_named(label: str) -> bool:
    return " " not in label.removeprefix("widget ")


def _on_other_branches(job: Comparer, _tested: Finding) -> Finding | None:
    missed = [x for x in job.changed if job.seen and x not in job.seen.reached]
    for _ in () if job.task.is_brief and not missed else branches.turned(job.inventor, missed):
        with unless_in_doubt():
            if (found := job.supplied()).status == "refuted":
                return found
    return None


def _with_fractions(job: Comparer, tested: Finding) -> Finding | None:
    """Whole numbers are the easier to prove of, but they hide a change in rounding."""
    guessed = (x["columns"] for x in tested.fields["schemas"].values() if x["inferred"])
    names = re.findall(r"(\w+) bigint", ", ".join(guessed))
    if job.question and any(hints.may_have_fractions(x, job.text) for x in names):
        job.has_fractions = True
        return _refuted(job)
    return None


def _covered(job: Comparer, found: Finding) -> Finding | FlowlawError:
    """Give no pass for examples that cannot have shown the change."""
    if job.seen is None:
        return found
    advice = "Declare its tables, or give it a sample of its input"
    if not job.seen.has_rows:
        return FlowlawError(f"its results are empty on every example. {advice}")
    if {*job.searches} == {False}:
        return FlowlawError(f"no rows were found that get through the changed query. {advice}")
    if job.seen.misses_writes:
        return FlowlawError(f"no example gets to where it writes. {advice}")
    if where := job.seen.gap(job.changed):
        names = ", ".join(x for x in job.inventor.made if not host.is_harmless(x))
        advice = f"Made up here: {names}" if names else advice
        return FlowlawError(f"no example gets to this changed line. {advice}", where)
    return found
