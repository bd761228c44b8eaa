"""What the report says of a verdict, and of all that it rests on."""

import re
from dataclasses import replace
from typing import Any

from flowlaw.checkers.verdict import Verdict
from flowlaw.diff import arguments
from flowlaw.diff.findings import Finding, Task
from flowlaw.diff.inputs import dialects, tables
from flowlaw.diff.inputs.bindings import RECORDED, Binding
from flowlaw.diff.platform import detours, host
from flowlaw.diff.platform.inventions import Bundle
from flowlaw.reports import serialization
from flowlaw.spec.influence import dealings
from flowlaw.spec.ir import types
from flowlaw.spec.python.loader import is_edited

GUESSED = "it is proved for the schema shown, but that is a guess. Declare or record it"
_OF_FILES = re.compile(r"argv\[|the lines of ")
_READS_SETTINGS = re.compile(r"\b(json|yaml|toml\w*)\.\w*load\(|ConfigParser\(")
_ADAPTS = re.compile(r"\.(columns|schema|dtypes)\b")


def without_guesses(
    verdict: Verdict, binding: Binding, place: host.Host, opened: set[str], has_tables: bool
) -> Verdict:
    """A proof that rests on a guess is a test. `opened` are the changed files that were read."""
    # The prover of tables follows the clock and the environment through the driver's code.
    is_followed, text = has_tables or any(x.table for x in binding.slots), place.inventor.text
    made = [x for x in place.inventor.made if not (is_followed and host.is_ambient(x))]
    takes_arguments = place.makes_up_arguments and arguments.are_read(text)
    if takes_arguments and arguments.only_name_files(place.inventor.texts):
        made, takes_arguments = [x for x in made if not _OF_FILES.match(x)], False
    if used := [x for x in place.absent if x.partition(".")[0] in text]:
        reason = f"it refers to {used[0]}, which is passed over"
    elif opened:
        reason = f"it reads {min(opened)}, which has changed"
    elif is_edited() or dialects.LABEL in made:
        reason = "a part of it is run in another form than it was written"
    elif not is_followed and host.READS_ENVIRONMENT.search(text):
        reason = "it is proved only for the environment variables as they are here"
    elif dealings.differ(*place.inventor.texts):
        reason = dealings.DIFFER
    elif _READS_SETTINGS.search(text):
        reason = "it is proved only for its files of settings as they are here"
    elif takes_arguments:
        reason = "it is proved for one choice of its arguments"
    elif not made and not any(x.is_guess for x in binding.slots):
        return verdict
    elif seen := [x.label for x in binding.slots if x.is_guess and not x.table]:
        reason = f"it is proved for such records of {seen[0]} as the tests have. Annotate it"
    else:
        reason = f"it is proved for one value of {made[0]}, made up here" if made else GUESSED
    return replace(verdict, status="tested", reason=reason, method=None, steps=())


def has_only_samples(task: Task) -> bool:
    """Return whether the recorded schemas are of a job that is meant for any table."""
    text, schemas = task.change.new.text, [x.get("tables") for x in task.recorded]
    names = {*re.findall("`(.*?)`", str(schemas))}
    is_unnamed = names.isdisjoint(re.findall(r"['.](\w+)", text))
    return bool(names and _ADAPTS.search(text) and (is_unnamed or task.has_several_schemas))


def without_samples(verdict: Verdict, binding: Binding, task: Task) -> Verdict:
    is_recorded = any(x.table and x.origin == RECORDED for x in binding.slots)
    if not (verdict.proved and is_recorded and has_only_samples(task)):
        return verdict
    reason = "it is proved for the schemas of the tests, but it adapts to others too"
    return replace(verdict, status="tested", reason=reason, method=None, steps=())


def fields_of(verdict: Verdict) -> dict[str, Any]:
    """Return the JSON of a job whose verdict rests on no input."""
    fields = serialization.as_json(verdict)
    del fields["version"]
    return fields | {name: {} for name in ("schemas", "arguments", "made_up")}


def of(verdict: Verdict, binding: Binding, task: Task, place: host.Host, is_quiet: bool) -> Finding:
    assumptions = "\n".join(verdict.assumptions)
    for i, slot in enumerate(binding.slots):  # the prover knows no names of parameters
        assumptions = assumptions.replace(f"input {i}(", f"{slot.label}(")
    verdict = replace(verdict, assumptions=tuple(assumptions.splitlines()))
    lines = (verdict.explain() if task.explains else str(verdict)).split("\n  ")[1:]
    schemas = {x.label: (tables.ddl_of(x.table), x) for x in binding.slots if x.table}
    lines += [f"schema of {name}, {x.origin}: {ddl}" for name, (ddl, x) in schemas.items()]
    lines += [
        f"records of {x.label}, {x.origin}: {types.describe(x.given.type, in_full=True)}"
        for x in binding.slots
        if x.is_guess and x.given and x.given.type and not x.table
    ]
    made = {x: repr(y) for x, y in place.inventor.made.items() if not isinstance(y, Bundle)}
    shown = {x: repr(y) for x, y in binding.shown.items() if x not in place.inventor.made}
    for title, values in (("arguments", shown), ("made up", made)):
        lines += [f"{title}: {', '.join(map('='.join, values.items()))}"] * bool(values)
    if binding.is_general:
        others = "arguments, " * (not all(map(host.is_ambient, made)))
        lines.append(f"the proof holds for other {others}types and further columns too")
    for word, value in place.inventor.spelled_out.items() if made else ():
        if any(word == re.split(r"[ .$]|--", x)[-1].replace("-", "_") for x in made):
            lines.append(f"assumes: {word} is {value!r}, as the other revision has it")
    lines += ["left out: the printed messages that were changed"] * is_quiet
    passed = list(dict.fromkeys([*place.absent, *detours.PASSED]))
    lines += [f"passed over: {', '.join(passed)}"] * bool(passed)
    if verdict.status == "tested" and not verdict.is_seeded:
        if verdict.completed is not None and 2 * verdict.completed < verdict.examples:
            lines.append(f"{verdict.completed} of {verdict.examples} examples raised nothing")
    fields = fields_of(verdict)
    fields["schemas"] = {
        name: {"columns": ddl, "inferred": x.is_guess} for name, (ddl, x) in schemas.items()
    }
    fields |= {"arguments": shown, "made_up": made}
    return Finding(task.change.target, verdict.status, lines, fields)
