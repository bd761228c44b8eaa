"""The tables that a job takes or reads, from the schema files, the settings or its own code."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import flowlaw
from flowlaw.diff.inputs import hints, inference, manners, probes
from flowlaw.diff.inputs.inference import Complaint, Probe
from flowlaw.diff.inputs.nesting import Schemas
from flowlaw.diff.settings import Settings
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.frames.store import Source, key_of, original
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.tables import Table, positions

MOST_TABLES, MOST_UNALIKE = 100, 8
INFERRED, IN_THE_CODE = "inferred from the code", "as the code declares it"


@dataclass(frozen=True)
class Slot:
    """An input of a job. Without `given` it is a table whose schema is still to be inferred."""

    label: str
    given: Input | None = None
    origin: str = INFERRED
    is_named: bool = False  # the job reads it through its session
    entry: str = ""  # its name in [tool.flowlaw.tables]
    is_guess: bool = False

    @property
    def table(self) -> Table | None:
        return self.given.table if self.given else None


def ddl_of(table: Table) -> str:
    schema = table.schema
    columns = zip(schema.names, schema.parts, schema.nulls, strict=True)
    return ", ".join(
        f"{name if name.isidentifier() else f'`{name}`'} {kind}{'' if nulls else ' not null'}"
        for name, kind, nulls in columns
    )


def _table(ddl: Any, **constraints: Any) -> Table:
    table = flowlaw.table(ddl, **constraints).table
    assert table is not None
    return table


def constrained(table: Table, entry: dict[str, Any]) -> Table:
    """Return `table` with the constraints of an entry in the settings, besides its own."""
    required = positions(table.schema, entry.get("not_null", ()))
    nulls = tuple(x and i not in required for i, x in enumerate(table.schema.nulls))
    table = replace(table, schema=table.schema.but(nulls=nulls))
    if not (named := {x: entry[x] for x in ("unique", "where", "references") if x in entry}):
        return table
    more = _table(ddl_of(table), **named)
    return replace(
        table,
        keys=(*table.keys, *more.keys),
        conditions=(*table.conditions, *more.conditions),
        foreign_keys=(*table.foreign_keys, *more.foreign_keys),
    )


class Declarations:
    def __init__(self, settings: Settings, dialect: str) -> None:
        self.entries = {key_of(name): entry for name, entry in settings.tables.items()}
        self.known: dict[str, tuple[Table, str]] = {}
        for path in reversed(settings.schemas):
            for table in (x.table for x in flowlaw.tables(path, dialect) if x.table):
                self.known[key_of(table.name or "")] = table, f"from {path.name}"
        for name, entry in self.entries.items():
            if "schema" in entry:
                self.known[name] = _table(entry["schema"]), "from pyproject.toml"

    def meaning(self, name: str, among: Any) -> str | None:
        """Return which of the tables `among` a parameter's name or a table's stands for."""
        if (key := key_of(name)) in among:
            return key
        stem = re.sub(r"^s?df_|_(s?df|table)$", "", key)
        found = [x for x in among if "." not in key and x.rpartition(".")[2] in (stem, f"{stem}s")]
        return found[0] if len(found) == 1 else None

    def slot(self, label: str, name: str | None = None, is_named: bool = False) -> Slot:
        """Return the input `label`, as the table `name` or else the one that it is named after."""
        key = key_of(label) if is_named else self.meaning(name or label, self.known)
        if key not in self.known:
            entry = None if is_named else self.meaning(name or label, self.entries)
            return Slot(label, is_named=is_named, entry=entry or key_of(name or label))
        return self.filled(Slot(label, is_named=is_named, entry=key), *self.known[key])

    def filled(self, slot: Slot, table: Table, origin: str) -> Slot:
        table = constrained(table, self.entries.get(slot.entry, {}))
        given = table_input(replace(table, name=slot.label if slot.is_named else None))
        return replace(slot, given=given, origin=origin)

    def from_ddl(self, slot: Slot, ddl: str, origin: str) -> Slot:
        return self.filled(slot, _table(ddl), origin)

    def read_in(self, text: str) -> list[Slot]:
        """Return the tables that code plainly reads. A run with no rows may not get to them all."""
        before = r"(?i)((table|csv|json|parquet|orc|load)\('|from |join )"
        names = (x for x in sorted(self.known) if re.search(rf"{before}{re.escape(x)}\b", text))
        return [self.slot(name, is_named=True) for name in names]

    def read_as(self, source: Source) -> Slot:
        slot = self.slot(original(source.name), is_named=True)
        if slot.given is None and source.schema is not None:
            return self.filled(slot, Table(source.schema.bare), IN_THE_CODE)
        if slot.given is None and os.path.exists(source.name) and source.format == "parquet":
            if table := flowlaw.sample(source.name).table:
                return self.filled(slot, Table(table.schema), "as in the file")
        return slot

    def constrained_columns(self, slot: Slot, text: str) -> dict[str, str]:
        entry = self.entries.get(slot.entry, {})
        keys = [keys] if isinstance(keys := entry.get("unique", []), str) else keys
        names = (x.strip() for key in (*keys, *entry.get("not_null", ())) for x in key.split(","))
        return {name: hints.type_of(name, text) for name in names}

    def with_parents(self, slots: list[Slot]) -> list[Slot]:
        """Have each foreign key lead to an input, which need not be one that the job reads."""
        slots = list(slots)
        for i, slot in enumerate(slots):  # it grows
            if table := slot.table:
                keys = []
                for key in table.foreign_keys:
                    name = key_of(key.table)
                    parent = next((x for x in slots if name in (x.entry, x.label.lower())), None)
                    if parent is None and name in self.known:
                        slots.append(parent := self.slot(key.table, is_named=True))
                    keys += [key._replace(table=parent.label)] if parent else []
                given = table_input(replace(table, foreign_keys=tuple(keys)))
                slots[i] = replace(slot, given=given)
        return slots


def completed(
    slots: list[Slot],
    jobs: Sequence[Job],
    declarations: Declarations,
    text: str,
    columns: Sequence[str],
    extras: Sequence[Callable[[Schemas, Probe, str], Schemas]],
) -> list[Slot]:
    """Add the tables that the jobs read, and infer the schemas that nothing declares.

    The first table that is inferred has the `columns`, which were made up as arguments. Each of
    `extras` goes beyond what the jobs need.
    """
    taken = {x.entry for x in slots}
    slots = [*slots, *(x for x in declarations.read_in(text) if x.entry not in taken)]

    latest: Schemas = {}  # so that a further table does not undo what is known of the others
    lines: dict[str, str] = {}  # on which each table is read
    tied: list[bool] = []  # the job reads several paths at once, so a line's tables must be alike
    models: dict[str, str] = {}  # of a loop's many tables, the later ones are like its first
    readings: list[set[Source]] = [set() for _ in jobs]

    def under(schemas: Schemas) -> list[Slot]:
        def guessed(slot: Slot) -> Slot:
            group = [x for x in schemas if tied and lines.get(x, x) == lines.get(slot.label)]
            kinds = {x: y for table in group for x, y in schemas[table].items()}
            kinds = (
                kinds or schemas[models.get(slot.label, slot.label)] or {inference.FILLER: "string"}
            )
            ddl = ", ".join(f"`{name}` {kind}" for name, kind in kinds.items())
            return replace(declarations.from_ddl(slot, ddl, slot.origin), is_guess=True)

        return [slot if slot.given else guessed(slot) for slot in slots]

    def probe(schemas: Schemas, without: int | None = None) -> Complaint | None:
        inputs = [slot.given for slot in under(schemas) if slot.given]
        latest.update(schemas)
        found = None
        for side, job in enumerate(jobs):
            if side != without and (message := probes.complaint(job, inputs, readings[side], text)):
                if probes.AT_ONCE in message and not tied:
                    tied.append(True)
                    return probe(schemas, without)
                if inference.is_about_schema(message):
                    return side, message
                found = found or (side, message)
        return found

    while len(slots) <= MOST_TABLES:
        unknown_slots = (x for x in slots if not (x.given or x.label in models))
        start = {x.label: declarations.constrained_columns(x, text) for x in unknown_slots}
        for first in list(start.values())[:1]:
            first |= {name: hints.type_of(name, text) for name in columns}
        try:
            schemas = inference.inferred(start | latest, probe, text) if start else {}
            for extra in extras if start else ():
                schemas = extra(schemas, probe, text)
            schemas = inference.with_merged_columns(schemas, probe, text)
            probe(schemas)
        except FlowlawError:
            _require_one_reading(slots, readings, declarations)
            # A file may be read with a schema after it was read with none.
            typed = {key_of(x.name): x for side in readings for x in side if x.schema}
            guessed = (i for i, x in enumerate(slots) if x.is_named and not x.given)
            late = [i for i in guessed if slots[i].entry in typed]
            if not late:
                raise
            for i in late:
                latest.pop(slots[i].label, None)
                slots[i] = declarations.read_as(typed[slots[i].entry])
        except probes.Unknown as unknown:
            slots.append(slot := declarations.read_as(unknown.source))
            line = lines[slot.label] = unknown.where.source if unknown.where else slot.label
            sibling = next(x for x in lines if lines[x] == line)  # a loop reads tables alike
            if not slot.given and sibling in latest:
                if [*lines.values()].count(line) > MOST_UNALIKE:
                    models[slot.label] = sibling
                else:
                    latest[slot.label] = latest[sibling]
        else:
            _require_one_reading(slots, readings, declarations)
            return declarations.with_parents([_spelled(x, text) for x in under(schemas)])
    raise FlowlawError(f"it reads more than {MOST_TABLES} tables")


def _spelled(slot: Slot, text: str) -> Slot:
    """Most examples of a text that the job parses should be such as it can parse."""
    if not (table := slot.table) or table.spelled:
        return slot
    columns = zip(table.schema.names, table.schema.parts, strict=True)
    forms = (hints.form_of(name, text) if kind is dt.STRING else None for name, kind in columns)
    spelled = tuple(dt.parsed(x) if x else None for x in forms)
    return (
        replace(slot, given=table_input(replace(table, spelled=spelled))) if any(spelled) else slot
    )


def _require_one_reading(
    slots: list[Slot], readings: list[set[Source]], declarations: Declarations
) -> None:
    """Nothing shows that a file has the schema which only one revision passes to its reader."""
    if shared := manners.share(readings, declarations.known):
        raise FlowlawError(f"{manners.UNALIKE} {shared[0]}")
    for slot in (x for x in slots if x.is_named and x.origin in (INFERRED, IN_THE_CODE)):
        own = (
            {x.schema is None for x in side if key_of(x.name) == slot.entry} for side in readings
        )
        if set(map(frozenset, own)) == {frozenset([True]), frozenset([False])}:
            raise FlowlawError(
                f"only one revision passes a schema when it reads {slot.label}. "
                "Declare that table with --schema or in [tool.flowlaw]"
            )
