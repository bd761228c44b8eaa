"""Judges one job by a run in a sandbox of its own, and failing that by what is sure without one."""

import os
import time
from dataclasses import replace
from typing import Any

from flowlaw.checkers.programs.relations import FAILURES_LEFT_OUT
from flowlaw.checkers.verdict import Verdict
from flowlaw.diff import accounts, breakage, retrials
from flowlaw.diff.comparison import ANY_SCHEMA, MOST_CALLS, ON_A_FEW, Comparer
from flowlaw.diff.discovery import notebooks
from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.discovery.parts import parts_of
from flowlaw.diff.findings import Finding, Task
from flowlaw.diff.inputs import dialects, whole_files
from flowlaw.diff.outlines import whole_jobs
from flowlaw.diff.question import Doubt
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import OUR_FAULT, FlowlawError, Unmodelled

BEFORE = "(before) "
GLANCE_SECONDS = 3
MOST_TIMEOUTS = 8  # for a job, with all that is tried when it cannot be run as a whole
SPARE_SECONDS = 20  # for imports, and for inferring schemas
SAME_CODE = "the same code, but for names, imports, logging and the spelling of texts"
THESE_SCHEMAS = "the same steps on tables of these schemas"
LOGS_LEFT_OUT = "what is logged is no part of the result"


def judged(task: Task) -> Finding:
    seconds = MOST_TIMEOUTS * task.options.timeout + SPARE_SECONDS
    found = _of_whole(task := replace(task, deadline=time.monotonic() + seconds))
    if found.status != "skipped" or found.is_in_doubt or task.is_alone:
        return found
    return _unrecorded(task) or _of_broken(task, found) or _of_parts(task, found) or found


def _of_whole(task: Task) -> Finding:
    if task.change.is_restyled:
        return _of_restyled(task)
    if task.is_alone:
        return _run(task)
    if not whole_jobs.are_alike(task):
        return _on_its_schemas(task, found := _run(task)) or found
    found = _run(brief := replace(_brief(task), is_outlined=True, is_brief=True))
    if found.status == "skipped" and _could_never_run(brief, found):
        proof = Verdict("proved", "before and after agree", ANY_SCHEMA, (FAILURES_LEFT_OUT,))
        return _told(found.target, proof, f"no example was run: {found.lines[0]}")
    is_outlined = found.status == "skipped" and not found.is_in_doubt  # it may need more examples
    return found if found.status == "proved" else _run(replace(task, is_outlined=is_outlined))


def _on_its_schemas(task: Task, found: Finding) -> Finding | None:
    """Prove for the declared or recorded schemas what a made-up value has left as tested."""
    shown = found.fields.get("schemas", {}) if found.status == "tested" else {}
    schemas = {name: x for name, x in shown.items() if not x["inferred"]}
    if not schemas or dialects.LABEL in found.fields["made_up"] or accounts.has_only_samples(task):
        return None
    if task.has_several_schemas:  # only one was shown
        return None
    if not whole_jobs.are_alike(task, {name: x["columns"] for name, x in schemas.items()}):
        return None
    lines = (x for x in found.lines if x.startswith(tuple(f"schema of {y}," for y in schemas)))
    verdict = Verdict("proved", "before and after agree", THESE_SCHEMAS, (FAILURES_LEFT_OUT,))
    proof = _told(found.target, verdict, *lines)
    proof.fields["schemas"] = schemas
    return proof


def _could_never_run(task: Task, skipped: Finding) -> bool:
    """Return whether a job loads, and is skipped for a reason that is older than the change."""
    old = task.change.old
    is_of_spark = notebooks.is_notebook(task.old / old.place.file) or "spark" in old.text.lower()
    is_our_fault = OUR_FAULT in skipped.fields["reason"]
    if skipped.is_in_doubt or _fails_to_load(skipped) or is_our_fault or not is_of_spark:
        return False
    return _run(replace(task, change=Change(old, old), new=task.old)).status == "skipped"


def _unrecorded(task: Task) -> Finding | None:
    """The calls of the tests may lack an argument, or a column that leads to the change."""
    if task.change.target not in task.settings.recorded:
        return None
    found = _of_whole(replace(task, settings=replace(task.settings, recorded={})))
    return None if found.status == "skipped" else found


def _brief(task: Task) -> Task:
    seconds, examples = min(task.options.timeout, GLANCE_SECONDS), min(task.options.examples, 8)
    return replace(task, options=replace(task.options, timeout=seconds, examples=examples))


def _fails_to_load(found: Finding) -> bool:
    return found.status == "skipped" and bool(breakage.FAILS_TO_LOAD.search(found.fields["reason"]))


def _of_the_new(task: Task) -> Finding:
    return _run(
        replace(_brief(task), change=Change(task.change.new, task.change.new), old=task.new)
    )


def _told(target: str, verdict: Verdict, *more: str) -> Finding:
    lines = [*str(verdict).split("\n  ")[1:], *more]
    return Finding(target, verdict.status, lines, accounts.fields_of(verdict))


def _of_restyled(task: Task) -> Finding:
    """A proof is tested too, if only briefly. That also shows whether both revisions load."""
    if (found := _run(_brief(task))).status == "refuted":
        return _run(task)
    if found.status == "skipped" and not _fails_to_load(found):
        found = _of_the_new(task)
    verdict = Verdict("proved", "before and after agree", SAME_CODE, (LOGS_LEFT_OUT,))
    return found if _fails_to_load(found) else _told(found.target, verdict)


def _of_broken(task: Task, skipped: Finding) -> Finding | None:
    """Refute a change that breaks the loading of a job, or mends it."""
    reason, old, new = skipped.fields["reason"], task.change.old, task.change.new
    is_old = bool(old.error) or BEFORE in reason
    sides = (old, new, task.old) if is_old else (new, old, task.new)
    if not (slip := breakage.slip_in(reason.replace(BEFORE, ""), *sides)):
        return None
    if is_old and (other := _of_the_new(task)).status == "skipped":
        if _fails_to_load(other) or breakage.slip_in(other.fields["reason"], new, old, task.new):
            return None
    story = [f"does not load: {slip}", "loads"][:: 1 if is_old else -1]
    return _told(skipped.target, whole_files.told(story), *skipped.lines)


def _of_parts(task: Task, skipped: Finding) -> Finding | None:
    """A job that cannot be run as a whole keeps its result if each changed function does."""
    if _fails_to_load(skipped) or task.change.target.endswith(".sql"):
        return None
    found = []
    for part in parts_of(task.change, (task.old, task.new), task.settings):
        own = replace(task, change=part)
        found.append(_of_whole(own))
        if found[-1].status == "refuted":
            skipped.lines.append(f"it calls {part.target}, whose result has changed")
        if found[-1].status not in ("proved", "tested"):
            return None
    if not found:
        return None
    cause = skipped.fields["reason"].splitlines()[0]
    reason = f"only its changed functions were checked, since the whole cannot be: {cause}"
    lines = [y for x in found for y in (f"{x.target} is {x.status}", *(f"  {z}" for z in x.lines))]
    examples = sum(x.fields.get("examples") or 0 for x in found)
    verdict = Verdict("tested", "before and after agree", reason=reason, examples=examples)
    return _told(skipped.target, verdict, *lines)


def _run(task: Task) -> Finding:
    def skipped(error: FlowlawError) -> Finding:
        reason, is_in_doubt = str(error), isinstance(error, Doubt) or ON_A_FEW in error.message
        lines, fields = reason.splitlines(), {"reason": reason}
        return Finding(task.change.target, "skipped", lines, fields, is_in_doubt=is_in_doubt)

    def work(send: sandbox.Send) -> Finding:
        try:
            return retrials.finding(Comparer(task, send))
        except Doubt as doubt:
            return skipped(doubt)
        except Unmodelled as gap:  # in a run that only looks for its inputs
            return skipped(FlowlawError(gap.message))

    seconds = (MOST_CALLS + 1) * task.options.timeout + SPARE_SECONDS
    try:
        found = sandbox.isolated(work, max(min(seconds, task.deadline - time.monotonic()), 0.01))
    except FlowlawError as error:
        found = skipped(error)
    return replace(found, lines=_tidied(found.lines, task), fields=_tidied(found.fields, task))


def _tidied(value: Any, task: Task) -> Any:
    """Spell paths as the repository does, since the old revision's folder will be gone."""
    if isinstance(value, str):
        value = value.replace(f"{task.old}{os.sep}", BEFORE).replace(f"{task.new}{os.sep}", "")
        return value.replace(".ipynb.py", ".ipynb").replace(".py.py", ".py")
    if isinstance(value, dict):
        return {key: _tidied(item, task) for key, item in value.items()}
    return [_tidied(item, task) for item in value] if isinstance(value, list) else value
