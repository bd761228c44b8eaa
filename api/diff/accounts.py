"""What the report says of a verdict, and of all that it rests on."""

import re
from dataclasses import replace

from flowlaw.checkers.verdict import Verdict
from flowlaw.diff.findings import Finding, Task
from flowlaw.diff.inputs import tables
from flowlaw.diff.inputs.bindings import Binding
from flowlaw.diff.platform import detours, host
from flowlaw.diff.platform.inventions import Bundle
from flowlaw.reports import serialization
from flowlaw.spec.ir import types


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
    fields = serialization.as_json(verdict)
    del fields["version"]
    fields["schemas"] = {
        name: {"columns": ddl, "inferred": x.is_guess} for name, (ddl, x) in schemas.items()
    }
    fields |= {"arguments": shown, "made_up": made}
    return Finding(task.change.target, verdict.status, lines, fields)
