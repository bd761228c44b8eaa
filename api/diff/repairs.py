"""The fewest keys and NOT NULL columns under which a refuted change is proved to be safe."""

import json
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from flowlaw.checkers.verdict import Verdict
from flowlaw.diff.findings import Finding
from flowlaw.diff.inputs.tables import Slot, constrained
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.tables import table_input

MOST_CONDITIONS = 3


class Condition(NamedTuple):
    slot: int
    kind: str  # as the settings spell it
    column: str


def _broken(slots: list[Slot], verdict: Verdict, text: str) -> Iterator[Condition]:
    """Yield the conditions that would rule out the counterexample. A repair has one of them."""
    inputs = verdict.counterexample.inputs if verdict.counterexample else []
    for i, (slot, rows) in enumerate(zip(slots, inputs, strict=False)):
        for place, name in enumerate(slot.table.schema.names if slot.table else ()):
            if re.search(rf"(?i)\b{re.escape(name)}\b", text):
                values = [repr(row[place]) for row in rows if row[place] is not None]
                if len(values) < len(rows):
                    yield Condition(i, "not_null", name)
                if len(set(values)) < len(values):
                    yield Condition(i, "unique", name)


def _under(slots: list[Slot], conditions: frozenset[Condition]) -> list[Slot]:
    slots = list(slots)
    for i, kind, column in sorted(conditions):
        table = slots[i].table
        assert table is not None
        slots[i] = replace(slots[i], given=table_input(constrained(table, {kind: [column]})))
    return slots


def fewest(
    slots: list[Slot],
    verdict: Verdict,
    text: str,
    ask: Callable[[list[Slot], float], Verdict],
    seconds: float,
) -> list[Condition]:
    """Search breadth first, so that the first set that is proved is a smallest one."""
    deadline, seen = time.monotonic() + seconds, set[frozenset[Condition]]()
    pending = deque([(frozenset[Condition](), verdict)])
    while pending:
        held, refutation = pending.popleft()
        for conditions in (held | {x} for x in _broken(slots, refutation, text)):
            if (left := deadline - time.monotonic()) <= 0:
                return []
            if conditions not in seen:
                seen.add(conditions)
                try:
                    answer = ask(_under(slots, conditions), min(left, seconds / 3))
                except FlowlawError:
                    continue
                if answer.proved:
                    return sorted(conditions)
                if answer.refuted and len(conditions) < MOST_CONDITIONS:
                    pending.append((conditions, answer))
    return []


def tell(
    found: Finding,
    slots: list[Slot],
    conditions: list[Condition],
    entries: dict[str, dict[str, object]],
    is_alone: bool,
) -> None:
    claim = "independent of partitioning" if is_alone else "equivalent"
    words = f"{claim} if {_in_words(slots, conditions)}"
    settings = _as_settings(slots, conditions, entries)
    found.fields["repair"] = {"claim": words, "settings": settings}
    found.lines.append(f"{words} (proved for this schema). If so, say in pyproject.toml:")
    found.lines += [f"  {line}" for line in settings.splitlines()]


def _in_words(slots: list[Slot], conditions: list[Condition]) -> str:
    states = {"unique": "unique", "not_null": "never null"}
    each = (f"{slots[i].label}.{column} is {states[kind]}" for i, kind, column in conditions)
    return " and ".join(each)


def _as_settings(
    slots: list[Slot], conditions: list[Condition], entries: dict[str, dict[str, object]]
) -> str:
    """Return TOML that holds the conditions, with what the same settings already say."""
    lines = []
    for i in sorted({x.slot for x in conditions}):
        name = slots[i].entry
        key = name if re.fullmatch(r"[a-z0-9_]+", name) else json.dumps(name)
        lines.append(f"[tool.flowlaw.tables.{key}]")
        for kind in sorted({x.kind for x in conditions if x.slot == i}):
            had = entries.get(name, {}).get(kind, [])
            columns = [x.column for x in conditions if (x.slot, x.kind) == (i, kind)]
            lines.append(
                f"{kind} = {json.dumps((had if isinstance(had, list) else [had]) + columns)}"
            )
    return "\n".join(lines)
