"""What a write does to a table or a folder. A check only notes it."""

import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from flowlaw.spec.analysis import combination, selection, titles
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.analysis.scopes import Environment, Scope
from flowlaw.spec.formats import folders, tables
from flowlaw.spec.formats import options as o
from flowlaw.spec.frontends.columns.column import parsed
from flowlaw.spec.frontends.dataset import ScriptSession
from flowlaw.spec.frontends.frames.catalog import Catalog, not_found
from flowlaw.spec.frontends.frames.overwrites import DYNAMIC, Partitions
from flowlaw.spec.frontends.frames.store import TEXTS, Stored, Write, key_of
from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.inputs.files import is_remote
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.failures import IN_CHECK, refuse, reject
from flowlaw.spec.relations.settings import OVERWRITE_MODE
from flowlaw.spec.relations.tables import KEEP_THEIR_COLUMNS

AUTO_MERGE = "spark.databricks.delta.schema.autoMerge.enabled"
IN_MILLISECONDS = "in milliseconds"
_CONFORMS = "spark.databricks.delta.replaceWhere.constraintCheck.enabled"
_KEEP_INSTANTS = (None, "table", "parquet", "orc", "avro", *KEEP_THEIR_COLUMNS)
_UNFIT = "INCOMPATIBLE_DATA_FOR_TABLE"


@dataclass(frozen=True)
class Target:
    name: str
    is_table: bool = True
    format: str | None = None
    partitioning: tuple[str, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict)

    def is_on(self, option: str) -> bool:
        return self.options.get(option, "").lower() == "true"


def note_platform(catalog: Catalog, what: str, *details: Hashable) -> None:
    """Only some platforms and formats can do this, so a proof needs both programs to do it."""
    catalog._store.unseen.add((what, *details))


def _is_storable(source: DataType, target: DataType) -> bool:
    """Spark's rule for a value that goes into a column of another type."""
    if source.is_nested and source.name == target.name and len(source.parts) == len(target.parts):
        return all(map(_is_storable, source.parts, target.parts))
    return (
        source in (target, dt.VOID)
        or (source.is_numeric and target.is_numeric)
        or (source.is_moment and target.is_moment)
        or (target is dt.STRING and not source.is_nested)
    )


def _field_names(kind: DataType) -> list[str]:
    return [name.lower() for part in kind.within() for name in part.names]


def fitted(
    frame: Frame, schema: DataType, names: Sequence[str] | None, environment: Environment
) -> Frame:
    """Return `frame` as rows of a table. Its columns go to `names`, or else by position."""
    settings, columns = environment.settings.but(is_ansi=True), frame.columns
    if len(columns) != len(names or schema.names):
        which = "TOO_MANY" if len(columns) > len(names or schema.names) else "NOT_ENOUGH"
        message = f"The table has the columns {schema}, and the data has {frame.schema}"
        reject(f"INSERT_COLUMN_ARITY_MISMATCH.{which}_DATA_COLUMNS", message)
    given = dict(zip(map(settings.key, names or schema.names), columns, strict=True))
    if len(given) < len(columns):
        reject("COLUMN_ALREADY_EXISTS", "A column is given twice")
    outputs = []
    for name, kind, _ in dt.fields_of(schema):
        if not _is_storable((column := given.pop(settings.key(name), x.NULL)).type, kind):
            message = f'Cannot safely cast `{name}` "{column.type.sql}" to "{kind.sql}"'
            reject(f"{_UNFIT}.CANNOT_SAFELY_CAST", message)
        if names and _field_names(column.type) not in ([], _field_names(kind)):
            refuse(f"matching the fields of `{name}` by their names")
        outputs.append(coercion.cast(settings, column, kind.bare))
    if given:
        reject(f"{_UNFIT}.EXTRA_COLUMNS", f"The table has no column {', '.join(given)}")
    return Frame.of(n.project(frame.relation, outputs), schema.names, frame)


def asserted(frame: Frame, test: s.Syntax, message: str, environment: Environment) -> Frame:
    """Return the same rows, or raise if one of them fails `test`."""
    check = s.Apply("assert_true", (test, s.Value(x.literal(message, dt.STRING))))
    return selection.filtered(frame, s.Apply("isnull", (check,)), environment)


def _checked(frame: Frame, stored: Stored, environment: Environment) -> Frame:
    if stored.lengths:
        cut = (
            apply("as_varchar", environment.settings, column, x.literal(most, dt.INT))
            if (most := stored.lengths.get(name))
            else column
            for name, column in zip(frame.names, frame.columns, strict=True)
        )
        frame = Frame.of(n.project(frame.relation, cut), frame.names, frame)
    columns = frame.columns
    for test, message in stored.checks:
        own = x.rewritten(test, lambda e: columns[e.index] if type(e) is x.Ref else None)
        frame = asserted(frame, s.Value(own), message, environment)
    return frame


def _partitioning(frame: Frame, target: Target, environment: Environment) -> tuple[str, ...]:
    keys = list(map(environment.settings.key, frame.names))
    if repeated := next((name for name in keys if keys.count(name) > 1), None):
        if target.format == "csv" and not target.is_table:
            refuse(f"writing two columns named {repeated} to CSV, which only recent Sparks do,")
        reject("COLUMN_ALREADY_EXISTS", f"The column `{repeated}` already exists")
    found = []
    for name in target.partitioning:
        if not (places := Scope(frame, environment).indexes(name)):
            message = f"Partition column `{name}` not found in schema {frame.schema}"
            reject("PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA", message)
        if frame.names[places[0]] in found:
            reject("COLUMN_ALREADY_EXISTS", f"The column `{name}` already exists")
        if (kind := frame.columns[places[0]].type).is_nested or kind is dt.VOID:
            reject("INVALID_PARTITION_COLUMN_DATA_TYPE", f"Cannot partition by `{name}`")
        found.append(frame.names[places[0]])
    if found and len(found) == len(keys):
        reject("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "Cannot use all columns for partition columns")
    inner = dt.struct(field for field in dt.fields_of(frame.schema) if field[0] not in found)
    tables.require_writable(inner, target.format or "")
    return tuple(found)


def keys_last(frame: Frame, partitioning: Sequence[str]) -> Frame:
    names = [*(name for name in frame.names if name not in partitioning), *partitioning]
    columns = (frame.columns[frame.names.index(name)] for name in names)
    return Frame.of(n.project(frame.relation, columns), names, frame)


def is_dynamic(catalog: Catalog, options: Mapping[str, str]) -> bool:
    default = catalog._conf.get(OVERWRITE_MODE, "static")
    return options.get("partitionoverwritemode", default).lower() == "dynamic"


def _exists(target: Target, mode: str) -> None:
    if mode == "error" and target.is_table:
        message = f"Cannot create table or view `{target.name}` because it already exists"
        reject("TABLE_OR_VIEW_ALREADY_EXISTS", message)
    if mode == "error":
        message = f'Path {target.name} already exists. Set mode as "overwrite" to overwrite it'
        reject("PATH_ALREADY_EXISTS", message)


def _to_disk(catalog: Catalog, target: Target, frame: Frame, mode: str) -> None:
    format, settings = target.format or "", catalog.environment().settings
    if format not in o.WRITE:
        refuse(f"writing the files of the format {format}")
    options = o.chosen(target.options, o.WRITE[format], settings)
    if mode in ("error", "ignore") and folders.local(target.name).exists():
        return _exists(target, mode)
    folders.local(target.name)
    contents = frame.schema, catalog._rows(frame)
    parts = tables.written(contents, format, target.partitioning, options)
    folders.save(target.name, parts, {DYNAMIC: "dynamic"}.get(mode, mode))


def _require_unread(catalog: Catalog, target: Target, old: Stored, frame: Frame) -> None:
    """Only Delta and its like can be overwritten with their own rows."""
    nodes = n.ancestors(frame.relation)
    inner = set(n.ancestors(*(query.relation for node in nodes for query in n.subqueries(node))))
    is_read = not set(old.readers).isdisjoint(frame.lineage(True))
    is_unsure = target.format is None if is_read else any(r.relation in inner for r in old.readers)
    if is_unsure and target.format not in KEEP_THEIR_COLUMNS:  # a given table may have any format
        note_platform(catalog, f"overwriting {key_of(target.name)} with its own rows")
    elif is_read and target.format not in KEEP_THEIR_COLUMNS:
        if not target.is_table:  # Spark loses the rows, unless they are cached
            refuse(f"overwriting {target.name} with rows that are read from it")
        message = f"Can't overwrite {target.name}, which is also being read from"
        reject("UNSUPPORTED_OVERWRITE.TABLE", message)


def _require_apart(catalog: Catalog, target: Target, frame: Frame, mode: str) -> None:
    """Folders that lie in each other are kept as if they did not."""
    within, steps = f"{key_of(target.name)}/", set(frame.lineage(True))
    for key, stored in catalog._store.held.items():
        if key.startswith(within):
            if mode != "overwrite" and stored.format is not None:
                refuse(f"writing {target.name} after writing {key}")
            if mode in ("overwrite", DYNAMIC) and steps & set(stored.readers):
                refuse(f"overwriting {target.name} with rows that are read from {key}")


def save(catalog: Catalog, target: Target, frame: Frame, mode: str) -> None:
    """Write as `DataFrameWriter` does. `mode` is append, overwrite, error or ignore."""
    store, environment, frame = catalog._store, catalog.environment(), frame.exposed
    store.require_fresh(frame)
    o.require_writable(target.options, target.format or "")
    target = dataclasses.replace(target, partitioning=_partitioning(frame, target, environment))
    store.notice_removal(target.name)
    old = store.held.get(key_of(target.name))
    if old is not None and old.format == "delta" and not target.partitioning:
        is_new = mode == "overwrite" and target.is_on("overwriteschema")
        target = dataclasses.replace(target, partitioning=() if is_new else old.partitioning)
    if old is not None and old.format is None and target.is_table:  # its format was not given
        if old.partitioning and not target.partitioning:
            target = dataclasses.replace(target, partitioning=old.partitioning)
            note_platform(catalog, f"whether they name the partitioning of {target.name}")
        if old.lengths and mode == "overwrite":
            note_platform(catalog, f"whether {target.name} keeps the lengths of its columns")
    is_folder = not target.is_table and target.format not in ("delta", "jdbc")
    if mode == "overwrite" and target.partitioning and is_dynamic(catalog, target.options):
        mode = DYNAMIC if is_folder or target.format == "delta" else mode
    if is_folder and not IN_CHECK.get():
        return _to_disk(catalog, target, frame, mode)
    if old is not None and mode in ("error", "ignore"):
        return _exists(target, mode)
    if target.is_table and target.format != "parquet":  # which its title does not show
        note_platform(catalog, f"the format of {key_of(target.name)}", target.format)
    if not target.is_table:
        _require_apart(catalog, target, frame, mode)
    if old is not None and mode == "overwrite":
        _require_unread(catalog, target, old, frame)
    elif old is not None and target.is_table and old.format not in (None, *KEEP_THEIR_COLUMNS):
        if old.format.replace("table", "parquet") != target.format:
            refuse(f"appending {target.format} to {target.name}, which has another format,")
        if [*map(str.lower, old.partitioning)] != [*map(str.lower, target.partitioning)]:
            reject("_LEGACY_ERROR_TEMP_1163", f"The partitioning is not that of {target.name}")
    if target.format not in KEEP_THEIR_COLUMNS:
        frame = keys_last(frame, target.partitioning)
    if old is not None and old.content is not None:
        if mode == "overwrite":
            stays_delta = old.format == "delta" and not target.is_on("overwriteschema")
        else:
            stays_delta = "delta" in (old.format, target.format)
        if stays_delta:
            return _to_delta(catalog, target, old, frame, mode)
        if mode != "overwrite":
            frame = _appendable(frame, old.content.schema, target, environment)
            return _put_within(catalog, target, old, frame, mode)
    put(catalog, target, frame, mode)


def _put_within(
    catalog: Catalog, target: Target, old: Stored, frame: Frame, mode: str, is_insert: bool = False
) -> None:
    """Write to a table that keeps its constraints."""
    put(catalog, target, _checked(frame, old, catalog.environment()), mode, is_insert)
    new = catalog._store.held[key_of(target.name)]
    new.checks, new.lengths = old.checks, old.lengths


def _to_delta(catalog: Catalog, target: Target, old: Stored, frame: Frame, mode: str) -> None:
    """A Delta table keeps its columns and its constraints."""
    assert old.content is not None
    environment, key = catalog.environment(), catalog.environment().settings.key
    if target.is_on("mergeschema"):
        known = set(map(key, old.content.names))
        new = [field for field in dt.fields_of(frame.schema) if key(field[0]) not in known]
        wider = dt.struct([*dt.fields_of(old.content.schema), *new]).bare
        old.content = fitted(old.content, wider, old.content.names, environment)
    elif old.format == "delta" and {*map(key, frame.names)} - {*map(key, old.content.names)}:
        both = f"The table has the columns {old.content.schema}, and the data has {frame.schema}"
        if catalog._conf.get(AUTO_MERGE, "").lower() != "true":
            reject("DELTA_METADATA_MISMATCH", both)
    frame = _appendable(frame, old.content.schema, target, environment)
    _put_within(catalog, target, old, frame, mode)


def _outside(frame: Frame, test: s.Syntax, environment: Environment) -> Frame:
    is_true = s.Apply("<=>", (test, s.Value(x.TRUE)))
    return selection.filtered(frame, s.Apply("not", (is_true,)), environment)


def _appendable(frame: Frame, schema: DataType, target: Target, environment: Environment) -> Frame:
    key = environment.settings.key
    own, theirs = (
        {key(name): kind for name, kind, _ in dt.fields_of(kind.bare)}
        for kind in (frame.schema, schema)
    )
    if target.format == "csv" and not target.is_table and [*own] != [*theirs]:
        refuse(f"appending columns in another order to the CSV files of {target.name}")
    casts = target.is_table and target.format != "delta" and own.keys() == theirs.keys()
    lacks = target.format == "delta" and own.items() <= theirs.items()
    if not (own == theirs or casts or lacks):
        refuse(f"writing the columns {frame.schema} to {target.name}, which has {schema},")
    return fitted(frame, schema, frame.names, environment)


def insert(
    catalog: Catalog,
    name: str,
    frame: Frame,
    overwrites: bool,
    names: Sequence[str] | None = None,
    fixed: Mapping[str, s.Syntax] | None = None,
) -> None:
    """INSERT INTO. An overwrite keeps the rows outside the partitions that are `fixed`."""
    store, environment, frame = catalog._store, catalog.environment(), frame.exposed
    if external := store.locations.get(name):
        if external.format != "delta":
            refuse(f"inserting into the external table {name}")
        name = external.name
    old = store.held.get(key_of(name))
    if old is None and (name in store.dropped or not IN_CHECK.get()):
        raise not_found(name)
    if old is not None and old.content is not None:
        frame = fitted(frame, old.content.schema, names, environment)
    else:  # only the positions of the columns are known
        frame = Frame.of(frame.relation, names or [f"_c{i}" for i in frame.visible], frame)
    mode = "overwrite" if overwrites else "append"
    is_partly = is_dynamic(catalog, dict(old.options) if old else {})
    if overwrites and is_partly and (old is None or old.format is None):
        refuse(f"overwriting some partitions of {name}, whose partitioning is not known,")
    keys, fixed = {key.lower() for key in old.partitioning} if old else set(), fixed or {}
    if overwrites and keys - fixed.keys() and is_partly:
        mode = DYNAMIC
    elif overwrites and old is not None:
        _require_unread(catalog, Target(name, format=old.format), old, frame)
    if mode == "overwrite" and fixed:
        if old is None or old.content is None or old.is_partial:
            refuse(f"overwriting a part of {name}, for which no table was given,")
        tests = (s.Apply("<=>", (s.Name((key,)), value)) for key, value in fixed.items())
        replaced = s.Apply("and", (s.Value(x.TRUE), *tests))
        kept = _outside(store.read(old, name), replaced, environment)
        frame = combination.combined("union", [kept, frame], True, environment)
    change(catalog, name, frame, mode)
    if old is None:
        store.held[key_of(name)].content = None


def change(catalog: Catalog, name: str, frame: Frame, mode: str) -> None:
    """Give other rows to a table that keeps its format, partitioning and constraints."""
    old = catalog._store.held.get(key_of(name)) or Stored(None)
    catalog._store.require_fresh(frame)
    is_table = "/" not in name
    format = old.format or (None if is_table else "delta")
    if old.format == "view":
        reject("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", f"`{name}` is a view")
    target = Target(name, is_table, format, old.partitioning)
    _put_within(catalog, target, old, frame, mode, is_insert=True)
    catalog._store.held[key_of(name)].options = old.options


def _details(catalog: Catalog, target: Target, schema: DataType) -> tuple[str, ...]:
    """What tells this write from one of the same rows that leaves other files."""
    is_plain = target.format not in TEXTS if target.is_table else target.format == "parquet"
    shown = [] if is_plain or target.format in (None, "delta") else [target.format]
    options = o.telling(target.options, target.format or "", o.WRITE)
    if target.format in KEEP_THEIR_COLUMNS:  # it shows only on a table that has other columns
        options.pop("overwriteschema", None)
    if options.get("timezone") == catalog.environment().settings.usual_zone:
        del options["timezone"]
    for name in [name for name in options if not o.shows(name, target.format or "", schema)]:
        note_platform(catalog, f"the option {name} of {target.name}", options.pop(name))
    if text := options.get("replacewhere"):
        options["replacewhere"] = titles.text(test := parsed(text))  # which drops its quotes
        note_platform(catalog, f"the rows that they replace in {target.name}", test)
    partitioning = [f"by {' and '.join(target.partitioning)}"] if target.partitioning else []
    is_delta = target.format == "delta" and not target.is_table
    pairs = (f"{name}={value}" for name, value in options.items())
    return (*map(str, shown), *["delta"] * is_delta, *pairs, *partitioning)


def _times(target: Target, frame: Frame, catalog: Catalog) -> tuple[str, ...]:
    """Text and folders show a timestamp in the session's time zone, and Parquet may cut it."""
    zone, is_text = catalog.environment().settings.usual_zone, target.format in ("csv", "json")
    if target.format not in (*o.WRITE, *_KEEP_INSTANTS) and dt.TIMESTAMP in frame.schema.within():
        note_platform(catalog, f"the time zone in which {target.name} is written", zone)
    unit = catalog._conf.get("spark.sql.parquet.outputTimestampType", "").upper()
    is_cut = unit == "TIMESTAMP_MILLIS" and not is_text and dt.TIMESTAMP in frame.schema.within()
    fields = dt.fields_of(frame.schema)
    shown = (kind for name, kind, _ in fields if is_text or name in target.partitioning)
    is_shown = zone != "UTC" and any(dt.TIMESTAMP in kind.within() for kind in shown)
    return (f"in {zone} time",) * is_shown + (IN_MILLISECONDS,) * is_cut


def _held(catalog: Catalog, target: Target, frame: Frame, mode: str) -> Frame:
    """Return the rows that a test's write puts in memory. A Delta path gets its folders."""
    store, environment, key = catalog._store, catalog.environment(), key_of(target.name)
    if text := target.options.get("replacewhere"):
        if (target.format, mode) != ("delta", "overwrite") or target.is_on("overwriteschema"):
            refuse("this use of replaceWhere")
        if old := key in store.held and store.held[key].content:  # a new table takes any rows
            if catalog._conf.get(_CONFORMS, "true").lower() == "true":
                frame = asserted(frame, parsed(text), f"a row does not meet {text}", environment)
            kept = _outside(old, parsed(text), environment)
            frame = combination.combined("union", [kept, frame], True, environment)
    contents = frame.schema.bare, catalog._rows(frame)
    if target.format == "delta" and not target.is_table and not is_remote(target.name):
        partitions = tables.partitioned(contents, target.partitioning, environment.settings)
        store.logs[key] = folders.mark_delta(target.name, partitions)
    return literal_frame(contents[1], contents[0])


def _order_of(relation: n.Relation) -> Iterator[Hashable]:
    """Yield the keys of a sorted relation, each as the place of its column if it has one."""
    shown: list[x.Expr] = list(relation.columns)
    while not isinstance(relation, n.Sort):
        if isinstance(relation, n.Project):
            outputs: dict[x.Expr, x.Expr] = dict(
                zip(relation.columns, relation.outputs, strict=True)
            )
            shown = [x.replaced(column, outputs) for column in shown]
        relation = relation.source
    for key, direction in zip(relation.keys, relation.directions, strict=True):
        yield shown.index(key) if key in shown else relation, direction


def put(catalog: Catalog, target: Target, frame: Frame, mode: str, is_insert: bool = False) -> None:
    store, environment = catalog._store, catalog.environment()
    old, key = store.held.get(key_of(target.name)), key_of(target.name)
    if not IN_CHECK.get():
        if isinstance(catalog._context._session, ScriptSession) or target.format == "jdbc":
            refuse(f"keeping {target.name} as a table after the run")
        frame = _held(catalog, target, frame, mode)
    elif frame.relation.sort:  # the rows of files are a bag, whatever sorted them
        if target.format in TEXTS:  # but people read these from the top
            store.unseen.add((f"the order of the rows in {key}", *_order_of(frame.relation)))
        frame = Frame.of(n.Repartition((frame.relation,), None), frame.names, frame)
    partitions = Partitions(target.partitioning, target.format, environment)
    rows, frame = Frame.of(frame.relation, frame.names, frame), partitions.as_kept(frame)
    is_anew = key in store.dropped
    may_hide_rows = old is None and IN_CHECK.get() and key not in store.dropped
    content: Frame | None = frame
    if "replacewhere" in target.options and IN_CHECK.get():
        content, mode = None, "partial overwrite"
    elif mode in ("append", DYNAMIC) and old is not None:
        kept = old.content
        if mode == DYNAMIC and kept is not None:
            kept = None if old.is_partial else partitions.rows_of(kept, frame)
        content = kept and combination.combined("union", [kept, frame], True, environment)
    elif mode in (DYNAMIC, "ignore") and may_hide_rows:
        content = None
    is_partial = mode == "append" and (may_hide_rows if old is None else old.is_partial)
    format = "table" if target.is_table and target.format == "parquet" else target.format
    options = tuple(target.options.items())
    stored = Stored(content, format, target.partitioning, options, is_partial=is_partial)
    times = _times(target, frame, catalog)
    stored.is_altered = IN_MILLISECONDS in times
    if mode != "overwrite" and old is not None:
        is_unlike = old.format in TEXTS and old.options != options
        is_unlike |= old.format is not None and (old.format, old.partitioning) != (
            format,
            target.partitioning,
        )
        stored.is_altered |= old.is_altered or (is_unlike and not target.is_table)
        stored.options = old.options if target.is_table else options
    store.put(target.name, stored)
    if IN_CHECK.get():
        if is_anew or (mode == "overwrite" and target.is_on("overwriteschema")):
            if target.format in KEEP_THEIR_COLUMNS:  # which would keep those that it may have
                note_platform(catalog, f"whether they replace the columns of {key}")
        details = _details(catalog, target, frame.schema) + times
        exists = is_insert or (old is not None and target.is_table and not target.options)
        write = Write(target.name, mode, details, rows, exists and mode == "append")
        store.record(write, environment, partitions.net_effect)
        keys = (frame.columns[frame.names.index(name)] for name in target.partitioning)
        if target.format in TEXTS or any(column.type.is_floating for column in keys):
            store.texts.add(frame.schema.bare)
        catalog._note_settings(key)


def drop(catalog: Catalog, name: str) -> None:
    store = catalog._store
    store.retire(name)
    store.dropped.add(key_of(name))
    if store.locations.pop(name, None) is None and IN_CHECK.get():
        store.record(Write(name, "drop", (), Frame(n.ONE_ROW, ())), catalog.environment())
