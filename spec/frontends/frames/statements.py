"""The statements of `spark.sql`. One that is not listed here is refused."""

import re
from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from flowlaw.spec.analysis import selection
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.formats import options as o
from flowlaw.spec.frontends.frames import changes, merges, readers
from flowlaw.spec.frontends.frames.catalog import GLOBAL, Catalog, is_path, not_found, text_of
from flowlaw.spec.frontends.frames.commands import definitions, sessions
from flowlaw.spec.frontends.frames.merges import MATCHED, NEW, UNMATCHED, Clause
from flowlaw.spec.frontends.frames.store import Source, Stored, key_of
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import IN_CHECK, error, refuse, reject
from flowlaw.spec.relations.tables import KEEP_THEIR_COLUMNS
from flowlaw.spec.sql import literals, queries, schemas
from flowlaw.spec.sql.parser import described, parsed_strictly, require_only

_SHOW = re.compile(r"(?i)\s*SHOW\s+(?:(DATABASES|SCHEMAS)|TABLES(?:\s+(?:IN|FROM)\s+(\w+))?)[\s;]*")
_UPKEEP = re.compile(r"(?is)\s*(OPTIMIZE|VACUUM|ANALYZE\s+TABLE|REFRESH|CLEAR\s+CACHE)\b[^;]*;?\s*")
_PROPERTIES = (
    *(exp.TemporaryProperty, exp.GlobalProperty, exp.FileFormatProperty, exp.LocationProperty),
    *(exp.PartitionedByProperty, exp.SchemaCommentProperty, exp.OptionsProperty, exp.Property),
    *(exp.ExternalProperty, exp.WithSchemaBindingProperty),
)
_CONSTRAINTS = (
    *(exp.PrimaryKey, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint, exp.Reference),
    exp.CheckColumnConstraint,
)
_DATABASES = ("DATABASE", "SCHEMA", "NAMESPACE")


def run(catalog: Catalog, text: str, parameters: Mapping[Any, s.Syntax]) -> Frame:
    """Carry out one statement, and return its rows."""
    return sessions.run(catalog, text, parameters, _run)


def _run(catalog: Catalog, text: str, parameters: Mapping[Any, s.Syntax]) -> Frame:
    nothing = literal_frame([], dt.struct([]))
    if found := _SHOW.fullmatch(text):
        if found[1]:
            return sessions.result(
                "namespace string not null", (x[:1] for x in catalog.listDatabases())
            )
        rows = ((x.database or "", x.name, x.isTemporary) for x in catalog.listTables(found[2]))
        return sessions.result("namespace string, tableName string, isTemporary boolean", rows)
    if _UPKEEP.fullmatch(text):  # it changes no row
        words = text.replace(";", "").lower().split()
        if words[:2] == ["refresh", "table"] and len(words) == 3:
            catalog.refreshTable(words[2])
        elif words == ["clear", "cache"]:
            catalog.clearCache()
        else:
            changes.note_platform(catalog, f"the statement {words[0].upper()}", *words)
        return nothing
    if len(nodes := parsed_strictly(text, catalog._dialect)) != 1:
        raise error("ParseException", "PARSE_SYNTAX_ERROR", "`sql` takes exactly one statement")
    statement = _Statement(catalog, parameters)
    if queries.is_query(node := nodes[0]):
        return statement.query(node)
    if not (action := getattr(statement, f"on_{node.key}", None)):
        refuse(f"the statement {described(node)}")
    action(node)
    return nothing


def _parts(node: Any) -> tuple[str, ...]:
    return tuple(part.name for part in (node.this if isinstance(node, exp.Schema) else node).parts)


class _Statement:
    def __init__(self, catalog: Catalog, parameters: Mapping[Any, s.Syntax]) -> None:
        self.catalog, self.store = catalog, catalog._store
        self.environment = catalog.environment()
        self.converter = queries.Converter(catalog, catalog._dialect, parameters)
        catalog._named = []

    def query(self, node: Any) -> Frame:
        """What a subquery reads counts among the frame's parents too."""
        frame = self.converter.query(node)
        parents = (frame, *self.catalog._named)
        return Frame(frame.relation, frame.attributes, parents, frame.widened)

    def _name(self, node: Any) -> str:
        return self.catalog._full_name(_parts(node))

    def _with(self, node: Any) -> None:
        self.converter = self.converter.with_common(node.args.get("with_"), self.environment)

    # Definitions

    def on_create(self, node: Any) -> None:
        require_only(node, "this", "kind", "replace", "expression", "exists", "properties")
        listed = node.args["properties"].expressions if node.args.get("properties") else []
        for part in listed:
            if type(part) not in _PROPERTIES or "constraint" in part.name.lower():
                refuse(f"{described(part)} in CREATE")
        properties = {type(part): part for part in listed}
        if node.kind in _DATABASES:
            if (name := _parts(node.this)[-1].lower()) in self.store.databases:
                if not node.args.get("exists"):
                    reject("SCHEMA_ALREADY_EXISTS", f"The schema `{name}` already exists")
            self.store.databases.add(name)
            how = f"how they create the database {name}", bool(node.args.get("exists"))
            changes.note_platform(self.catalog, *how)
        elif node.kind == "VIEW":
            self._create_view(node, properties)
        elif node.kind == "TABLE" and exp.TemporaryProperty not in properties:
            self._create_table(node, properties)
        else:
            refuse(f"the statement {described(node)}")

    def _source(self, properties: Mapping[type, Any], schema: dt.DataType | None) -> Source:
        """Return where a table lies and in what format. With no location, its name is empty."""
        pairs = getattr(properties.get(exp.OptionsProperty), "expressions", [])
        options = o.spelled({pair.name: text_of(pair.args["value"].this) for pair in pairs})
        using, location = map(properties.get, (exp.FileFormatProperty, exp.LocationProperty))
        default = self.catalog._conf.get("spark.sql.sources.default", "parquet")
        format = readers.format_named(using.name if using else default)
        path = location.name if location else options.pop("path", "")
        source = Source(path, format, schema, tuple(o.telling(options, format, o.READ).items()))
        return source.under(self.catalog.environment().settings)

    def _create_view(self, node: Any, properties: Mapping[type, Any]) -> None:
        columns = node.this.expressions if isinstance(node.this, exp.Schema) else []
        is_temporary, mode = (
            exp.TemporaryProperty in properties,
            properties.get(exp.WithSchemaBindingProperty),
        )
        if is_temporary and (mode or node.args.get("exists")):
            reject("PARSE_SYNTAX_ERROR", "A temporary view takes no IF NOT EXISTS or WITH SCHEMA")
        if node.expression:
            how = mode.name.upper() if mode else "BINDING" if is_temporary else "COMPENSATION"
            given = self.converter.parameters, [column.name for column in columns], how
            view = definitions.View(self.catalog, is_temporary, node.expression, *given)
            home = (GLOBAL,) * (exp.GlobalProperty in properties)
            frame = view.stored((*home, *map(str.lower, _parts(node.this))))
        else:
            schema = schemas.table_of(node, "spark").schema.bare if columns else None
            if not (source := self._source(properties, schema)).name:
                refuse("a view of files without their path")
            frame = readers.load(self.catalog, source)
        replaces, name = bool(node.args.get("replace")), self._name(node.this)
        if (old := self.store.held.get(name)) and not is_temporary and replaces:
            if old.format not in (None, "view"):
                reject("EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", f"`{name}` is a table")
        if is_temporary:
            own = ".".join(f"`{part}`" for part in _parts(node.this))
            self.catalog._register_view(own, frame, replaces, exp.GlobalProperty in properties)
        elif replaces or name not in self.store.held:
            shown = frame if IN_CHECK.get() else literal_frame([], frame.schema)  # no row is made
            changes.put(self.catalog, changes.Target(name, format="view"), shown, "overwrite")
            self.store.held[name].content = frame
            how = replaces, bool(node.args.get("exists"))
            changes.note_platform(self.catalog, f"how they create the view {name}", *how)
        elif not node.args.get("exists"):
            reject("TABLE_OR_VIEW_ALREADY_EXISTS", f"The view `{name}` already exists")

    def _create_table(self, node: Any, properties: Mapping[type, Any]) -> None:
        catalog, name, parts = self.catalog, self._name(node.this), _parts(node.this)
        if not is_path(parts):
            catalog._require_database(name.rpartition(".")[0] or "default")
        table = None
        if isinstance(node.this, exp.Schema):
            if node.find(exp.DefaultColumnConstraint, exp.AutoIncrementColumnConstraint):
                refuse("a column with a default")
            if any(kind.is_type("char") for kind in node.this.find_all(exp.DataType)):
                refuse("a column of the type CHAR")
            table = schemas.table_of(node, catalog._dialect)
        source = self._source(properties, table.schema.bare if table else None)
        source = source._replace(name=name, format=parts[0].lower()) if is_path(parts) else source
        keys = getattr(properties.get(exp.PartitionedByProperty), "this", None)
        if keys and keys.find(exp.Func):
            refuse("partitioning by anything but the names of columns")
        partitioning = tuple(key.name for key in keys.expressions) if keys else ()
        options = dict(source.options) | {
            "overwriteschema": text_of(bool(node.args.get("replace")))
        }
        place = source.name or name
        target = changes.Target(place, not source.name, source.format, partitioning, options)
        if name in self.store.locations and not node.args.get("replace"):
            if not node.args.get("exists"):
                reject("TABLE_OR_VIEW_ALREADY_EXISTS", f"The table `{name}` already exists")
            return
        mode = "ignore" if node.args.get("exists") else "error"
        mode = "overwrite" if node.args.get("replace") else mode
        self._require_plain_table(node, target, properties)
        if node.expression:
            changes.save(catalog, target, self.query(node.expression), mode)
        elif table is None and not source.name:
            refuse(f"{described(node)}, with no columns,")
        elif table and (not source.name or source.format == "delta"):
            self._create_empty(target, table, mode)
        if source.name and not is_path(parts):
            self.store.locations[name] = source

    def _require_plain_table(
        self, node: Any, target: changes.Target, properties: Mapping[type, Any]
    ) -> None:
        """Spark's own formats take fewer forms of CREATE TABLE than Delta and Hive do."""
        keys, using = map(properties.get, (exp.PartitionedByProperty, exp.FileFormatProperty))
        has_columns = isinstance(node.this, exp.Schema) or (keys and keys.find(exp.ColumnDef))
        if node.expression and has_columns:
            refuse("CREATE TABLE with both columns and a query")
        if exp.ExternalProperty in properties and target.is_table:
            reject("CREATE_EXTERNAL_TABLE_WITHOUT_LOCATION", "An external table needs a LOCATION")
        for kind in node.this.find_all(exp.DataType) if self.catalog._dialect == "spark" else ():
            literals.cast_type(kind)
        is_special = node.args.get("replace") or node.find(*_CONSTRAINTS)
        is_special = is_special or (using and using.args.get("hive_format"))
        if is_special and target.format not in KEEP_THEIR_COLUMNS:
            changes.note_platform(self.catalog, f"how they create {key_of(target.name)}")
        pairs = getattr(properties.get(exp.OptionsProperty), "expressions", [])
        given = o.spelled({pair.name: text_of(pair.args["value"].this) for pair in pairs})
        o.require_writable(given, target.format or "")

    def _create_empty(self, target: changes.Target, table: Any, mode: str) -> None:
        store, key = self.store, key_of(target.name)
        if key in store.held and mode == "ignore":
            return
        frame = literal_frame([], table.schema.bare)
        if mode == "ignore" and store.find and key not in store.dropped:
            # A script makes sure of a table that its earlier runs have filled.
            frame = store.find(Source(target.name, schema=frame.schema))
            store.put(target.name, Stored(frame, target.format, target.partitioning))
        else:
            if mode == "ignore" and key not in store.dropped:
                store.assumed_absent.add(target.name)
            changes.save(self.catalog, target, frame, "error" if mode == "ignore" else mode)
        stored, own = store.held[key], self.environment.settings
        assert stored.content is not None
        tests = [(test, "a row breaks a CHECK constraint") for test in table.conditions]
        for (name, _, nullable), most in zip(
            dt.fields_of(table.schema), table.lengths, strict=True
        ):
            column = stored.content.columns[stored.content.names.index(name)]
            if not nullable and target.format == "delta":  # the files of others hold any null
                tests.append((apply("isnotnull", own, column), f"{name} cannot be null"))
            if most is not None:
                fits = apply("<=", own, apply("length", own, column), x.literal(most, dt.INT))
                tests.append((apply("coalesce", own, fits, x.TRUE), f"{name} is too long"))
        stored.checks, stored.lengths = tuple(tests), table.named_lengths

    def on_drop(self, node: Any) -> None:
        require_only(node, "this", "tables", "kind", "exists", "cascade", "purge")
        catalog, (table,) = self.catalog, node.args.get("tables") or [node.this]
        name, parts = self._name(table), _parts(table)
        if node.kind in _DATABASES:
            self._drop_database(parts[-1].lower(), node)
        elif node.kind not in ("TABLE", "VIEW"):
            refuse(f"the statement {described(node)}")
        elif catalog._view(parts):
            is_global = parts[0].lower() == GLOBAL
            (catalog.dropGlobalTempView if is_global else catalog.dropTempView)(parts[-1])
        elif catalog._exists(name) or (IN_CHECK.get() and name not in self.store.dropped):
            self.store.assumed_absent.discard(name)
            held = getattr(self.store.held.get(name), "format", None)
            if node.kind == "VIEW" and held not in (None, "view"):
                reject("WRONG_COMMAND_FOR_OBJECT_TYPE", f"`{name}` is no view")
            if name not in self.store.held and not node.args.get("exists"):
                changes.note_platform(catalog, f"whether they need the table {name}")
            changes.drop(catalog, name)
        elif not node.args.get("exists"):
            raise not_found(name)

    def _drop_database(self, name: str, node: Any) -> None:
        if IN_CHECK.get():
            refuse("dropping a database in a check")
        if name in self.store.databases or not node.args.get("exists"):
            inside = [table for table in self.catalog.listTables(name) if not table.isTemporary]
            if inside and not node.args.get("cascade"):
                reject("SCHEMA_NOT_EMPTY", f"Cannot drop the schema `{name}`, which has tables")
            for table in inside:
                changes.drop(self.catalog, f"{name}.{table.name}")
            self.store.databases.discard(name)

    def on_use(self, node: Any) -> None:
        if len(parts := _parts(node.this)) > 1 or "CATALOG" in node.text("kind").upper():
            refuse(f"the statement {described(node)}")
        self.catalog.setCurrentDatabase(parts[0])

    def on_cache(self, node: Any) -> None:
        name = ".".join(f"`{part}`" for part in _parts(node.this))
        if node.expression:
            self.catalog._register_view(name, self.query(node.expression), replaces=False)
        self.catalog.cacheTable(".".join(_parts(node.this)))

    def on_uncache(self, node: Any) -> None:
        name = ".".join(_parts(node.this)).lower()
        if name in self.catalog._cached or not node.args.get("exists"):
            self.catalog.uncacheTable(name)

    # Changes to rows

    def on_insert(self, node: Any) -> None:
        require_only(node, "this", "expression", "overwrite", "by_name", "with_")
        self._with(node)
        table = node.this.this if isinstance(node.this, exp.Schema) else node.this
        if not isinstance(table, exp.Table) or self.catalog._view(_parts(table)):
            refuse(f"inserting into {described(table)}, which is no table,")
        name, frame = self._name(table), self.query(node.expression)
        listed = [column.name for column in node.this.expressions]
        names = frame.names if node.args.get("by_name") else listed or None
        keys = table.args["partition"].expressions if table.args.get("partition") else []
        fixed = {k.this.name.lower(): k.expression for k in keys if isinstance(k, exp.EQ)}
        values: dict[str, s.Syntax] = {}
        if keys:
            self._require_partitions(
                name, [(key.this if key.key == "eq" else key).name.lower() for key in keys], fixed
            )
        if fixed:
            stored = self.catalog._stored(Source(name))
            schema = self.store.read(stored, name).schema
            kinds = dict(zip(map(str.lower, schema.names), schema.parts, strict=True))
            if not fixed.keys() <= kinds.keys():
                reject("NON_PARTITION_COLUMN", f"{name} is not partitioned by {', '.join(fixed)}")
            values = {k: s.Cast(self.converter.expression(v), kinds[k]) for k, v in fixed.items()}
            names = [*(names or (key for key in kinds if key not in fixed)), *fixed]
            frame = selection.select(frame, [s.Star(), *values.values()], self.environment)
        changes.insert(self.catalog, name, frame, bool(node.args.get("overwrite")), names, values)

    def _require_partitions(self, name: str, keys: list[str], fixed: Mapping[str, Any]) -> None:
        """PARTITION lists all the keys of a table, of which those with a value come first."""
        stored = self.store.held.get(name)
        if stored is None or not (stored.format or stored.partitioning):
            return changes.note_platform(
                self.catalog, f"the partitions that they name in {name}", *keys
            )
        own = [key.lower() for key in stored.partitioning]
        if not set(keys) <= set(own):
            reject("NON_PARTITION_COLUMN", f"{name} is not partitioned by {', '.join(keys)}")
        if sorted(keys) != sorted(own) or set(own[: len(fixed)]) != fixed.keys():
            refuse(f"PARTITION with only some keys of {name}, or with values for later ones,")

    def on_multitableinserts(self, node: Any) -> None:
        """`FROM t INSERT ... SELECT ... INSERT ...` is one insert after another."""
        require_only(node, "expressions", "source", "with_")
        self._with(node)
        inserts, source = [insert.copy() for insert in node.expressions], node.args["source"]
        targets = {insert.this.find(exp.Table).name.lower() for insert in inserts}
        for insert in inserts:
            query = insert.expression
            if not isinstance(query, exp.Select) or query.args.get("from_"):
                raise error("ParseException", "PARSE_SYNTAX_ERROR", "FROM stands before INSERT")
            query.set("from_", exp.From(this=source.copy()))
            if any(table.name.lower() in targets for table in query.find_all(exp.Table)):
                refuse("several inserts that read a table which they change")
            self.query(query)  # a mistake in any of them stops all
        for insert in inserts:
            self.on_insert(insert)

    def on_truncatetable(self, node: Any) -> None:
        require_only(node, "expressions")
        name = self._name(node.expressions[0])
        old = self.store.read(self.catalog._stored(Source(name)), name)
        empty = Frame.of(n.values([], old.schema), old.names)
        changes.change(self.catalog, name, empty, "overwrite")

    def _target(self, table: Any) -> tuple[str, Frame]:
        require_only(table, "this", "db", "catalog", "alias")
        if self.catalog._view(_parts(table)):
            refuse(f"changing the rows of the view {described(table)}")
        name, frame = merges.target_of(self.catalog, self._name(table))
        return name, frame.aliased(table.alias) if table.alias else frame

    def _condition(self, node: Any) -> s.Syntax | None:
        if not node:
            return None
        return self.converter.expression(node.this if isinstance(node, exp.Where) else node)

    def _values(self, node: Any) -> dict[tuple[str, ...], s.Syntax]:
        """Return what an UPDATE or a merge's INSERT sets, which is nothing for `*`."""
        given = node.expressions if isinstance(node, exp.Update) else [node.this]
        if len(given) == 1 and isinstance(given[0], exp.Star):
            return {}
        if all(isinstance(pair, exp.EQ) for pair in given):
            pairs = [(pair.this, pair.expression) for pair in given]
        elif node.this and len(node.this.expressions) == len(node.expression.expressions):
            pairs = list(zip(node.this.expressions, node.expression.expressions, strict=True))
        else:
            pairs = []
        if not pairs or not all(isinstance(column, exp.Column) for column, _ in pairs):
            refuse(described(node))
        values = {_parts(column): self.converter.expression(value) for column, value in pairs}
        return values if len(values) == len(pairs) else refuse("setting a column twice")

    def on_update(self, node: Any) -> None:
        require_only(node, "this", "expressions", "where", "with_")
        self._with(node)
        clause = Clause(MATCHED, self._condition(node.args.get("where")), self._values(node))
        merges.update(self.catalog, *self._target(node.this), clause)

    def on_delete(self, node: Any) -> None:
        require_only(node, "this", "where", "with_")
        self._with(node)
        clause = Clause(MATCHED, self._condition(node.args.get("where")), None)
        merges.update(self.catalog, *self._target(node.this), clause)

    def on_merge(self, node: Any) -> None:
        require_only(node, "this", "using", "on", "whens", "with_")
        self._with(node)
        clauses = []
        for when in node.args["whens"].expressions:
            parts, then = when.args, when.args["then"]
            kind = MATCHED if parts["matched"] else UNMATCHED if parts["source"] else NEW
            if isinstance(then, exp.Insert if kind == NEW else exp.Update):
                require_only(then, "this", "expression", "expressions")
                values = self._values(then)
            elif kind != NEW and then.name.upper() == "DELETE":
                values = None
            else:
                refuse(described(when))
            clauses.append(Clause(kind, self._condition(parts.get("condition")), values))
        source = self.converter.source(node.args["using"], self.environment)
        condition = self.converter.expression(node.args["on"])
        merges.merge(self.catalog, *self._target(node.this), source, condition, clauses)
