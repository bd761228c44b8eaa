"""Where the revisions read one file in two ways, the input is what that file holds.

Its rows are written as text, and each revision reads that text with its own options and schema.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from flowlaw.semantics.scripts.tables import some_value
from flowlaw.spec import limits
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import FlowlawError, Unmodelled
from flowlaw.spec.formats import options, tables
from flowlaw.spec.frontends.frames import readers
from flowlaw.spec.frontends.frames.catalog import Catalog
from flowlaw.spec.frontends.frames.store import Source, key_of
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import nodes
from flowlaw.spec.relations.settings import Settings

AS_TEXT = ("csv", "json")
UNALIKE = "there are two ways of reading"
_EXERCISED = {"header", "sep", "inferschema"}  # any file shows what these do
_UNTRIMMED = {"ignoreleadingwhitespace": "false", "ignoretrailingwhitespace": "false"}
_load = readers.load


class SharedFile:
    def __init__(self, old: Source, new: Source) -> None:
        ours, theirs = dict(old.options), dict(new.options)
        unlike = {name for name, _ in {*old.options} ^ {*new.options}}
        self.is_guessed = (old.schema is None) != (new.schema is None)  # one side names the columns
        schema, is_same = old.schema or new.schema, old.schema is new.schema
        if self.is_guessed and (real := _columns_on_disk(new if old.schema else old)):
            schema, is_same, self.is_guessed = real, real is schema, False
        self.is_text = old.format in AS_TEXT and not (is_same and not unlike)
        # No example has a malformed line, or a value that does not fit a declared type.
        self.can_pass = is_same and unlike <= _EXERCISED and old.clock == new.clock
        self.has_breaks = "multiline" in ours | theirs
        header = {"header": "true"} if "header" in ours | theirs else {}
        self.layout = {x: y for x, y in ours.items() if x in options.WRITE.get(old.format, ())}
        self.layout |= header | (_UNTRIMMED if old.format == "csv" else {})
        typed = (("header", "true"), ("inferschema", "true")) if old.format == "csv" else ()
        self.source = Source(old.name, old.format, schema, typed)

    def read(self, catalog: Catalog, source: Source) -> Frame:
        frame = _load(catalog, self.source._replace(name=source.name))
        if not self.is_text:
            return frame
        settings, format, rows = catalog.environment().settings, source.format, catalog._rows(frame)
        if format == "csv" and not self.has_breaks and re.search(r"\\[nr]", repr(rows)):
            raise Unmodelled("a line break in a file that has a record on each line")

        def parsed(schema: dt.DataType | None, some: options.Rows) -> options.Contents:
            layout = options.chosen(self.layout, options.WRITE[format], Settings())
            files = tables.written((frame.schema, some), format, (), layout).values()
            chosen = options.chosen(dict(source.options), options.READ[format], settings)
            return tables.read([tables.Part((), x) for _, x in files], format, schema, chosen)

        with readers.refusing():
            # A real file has a value in each column, from which Spark infers its type.
            columns = ([x[i] for x in rows] for i in range(len(frame.schema.parts)))
            firsts = (next((x for x in own if x is not None), None) for own in columns)
            pairs = zip(firsts, frame.schema.parts, strict=True)
            full = tuple(_typical(kind) if x is None else x for x, kind in pairs)
            schema, found = parsed(source.schema or parsed(None, [full, *rows])[0], rows)
        return Frame.of(nodes.values(found, schema), schema.names, frame)


SHARED: dict[str, SharedFile] = {}  # of this process, which is the sandbox of one job
_GIVEN_UP: set[str] = set()


def give_up() -> list[str]:
    """If no rows suit a job, a slip in its reading may still show without them."""
    _GIVEN_UP.update(names := list(SHARED))
    SHARED.clear()
    return names


def _typical(kind: dt.DataType) -> object:
    if kind.name in ("struct", "array"):
        return tuple(map(_typical, kind.parts))
    return "a" if kind is dt.STRING else 2**40 if kind is dt.BIGINT else some_value(kind)


def _columns_on_disk(source: Source) -> dt.DataType | None:
    with suppress(FlowlawError, Unmodelled):
        if os.path.exists(source.name):
            return readers.from_disk(source, Settings(), limits.SAMPLE_BYTES)[0].bare
    return None


def _loaded(catalog: Catalog, source: Source) -> Frame:
    key = key_of(source.name)
    shared, held = SHARED.get(key), catalog._store.held.get(key)
    if not shared or source.more_paths or (held and held.format):
        return _load(catalog, source)
    return shared.read(catalog, source)


def share(readings: Sequence[set[Source]], declared: Collection[str]) -> list[str]:
    """Have one file stand for each that the revisions read unalike. Return the new ones."""
    found = []
    for key in sorted({key_of(x.name) for side in readings for x in side} - SHARED.keys()):
        ours, theirs = (
            sorted((x for x in side if key_of(x.name) == key), key=repr) for side in readings
        )
        typed = [*{x.schema: x for x in (*ours, *theirs) if x.schema}.values()]
        if len(ours) == len(theirs) == 1:
            old, new = ours[0], theirs[0]
        elif typed[1:]:  # as when each function of a job has a schema of its own
            old, new = typed[:2]
        else:
            continue
        if old.format != new.format:
            continue
        is_retyped = old.schema is not new.schema and key not in declared
        if old.format in AS_TEXT:
            is_shared = is_retyped or old.manner != new.manner
        else:
            is_shared = is_retyped and old.manner == new.manner and not (old.schema and new.schema)
        if is_shared and key not in _GIVEN_UP:
            SHARED[key] = SharedFile(old, new)
            SHARED[key].can_pass |= {x[1:] for x in ours} == {x[1:] for x in theirs}
            found.append(key)
            vars(readers)["load"] = _loaded
    return found
