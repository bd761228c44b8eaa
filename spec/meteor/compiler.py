"""Compiles the statements of a script to one Python function of RDDs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import FlowlawError, Location
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.inputs import delimited, files
from flowlaw.spec.meteor import listing, operators, packages, syntax
from flowlaw.spec.meteor.calls import Call, Operand, Properties
from flowlaw.spec.meteor.expressions import Binding, Names, Scope, unknown
from flowlaw.spec.meteor.storage import DataFile
from flowlaw.spec.meteor.syntax import Mistake, Node, position, text_of
from flowlaw.spec.meteor.usage import Usage, required_fields

MOST_INCLUDES = 100


class Compiler:
    def __init__(self, path: Path) -> None:
        self.reads: dict[str, DataFile] = {}  # by the name of their parameter
        self.writes: dict[DataFile, str] = {}  # with the Python name of the stream
        self._names = Names()
        self._scope = Scope(self._names)
        self._streams: dict[str, str] = {}
        self._tables: dict[str, DataFile] = {}  # the streams that hold rows of a csv file
        self._usage = Usage()
        self._statements: list[str] = []
        self._open = [path]  # the script, and the files that it is including
        self._includes = 0
        self._needs_context = False

    def function(self) -> Callable[..., Any]:
        (path,) = self._open
        script = syntax.read_script(path)
        self._compile(script)
        if not self.writes:
            raise FlowlawError(f"{path.name} writes nothing; end it with `write $x to 'x.json';`")
        named = ", ".join(f"{file.name!r}: {stream}" for file, stream in self.writes.items())
        result = f"{{{named}}}" if len(self.writes) > 1 else next(iter(self.writes.values()))
        parameters = ["sc"] * self._needs_context + list(self.reads)
        body = "; ".join([*self._statements, f"return {result}"])
        namespace: dict[str, Any] = self._names.namespace | {"__name__": "meteor_script"}
        try:
            listing.execute(f"def script({', '.join(parameters)}): {body}", path, script, namespace)
        except (SyntaxError, RecursionError, MemoryError) as error:
            where = Location(str(path), getattr(error, "lineno", None) or 1)
            raise FlowlawError("a statement is too long, or nested too deeply", where) from None
        function: Callable[..., Any] = namespace["script"]
        function.__annotations__ = dict.fromkeys(self.reads, RDD[Any])
        return function

    def _compile(self, text: str) -> None:
        try:
            for statement in syntax.parse(text, self._names.packages):
                getattr(self, f"_{statement.data}")(statement, *statement.children)
                self._usage.note(statement)
        except Mistake as mistake:
            raise mistake.in_file(self._open[-1]) from None

    def _assign(self, statement: Node, hint: str, code: str) -> str:
        name = self._names.fresh(hint)
        self._statements.append(f"{self._names.mark(statement)}{name} = {code}")
        return name

    def _using(self, _: Node, *names: Node) -> None:
        for name in names:
            if name not in self._names.packages:
                self._names.packages[str(name)] = packages.load(name, self._open[-1].parent)

    def _include(self, statement: Node, name: Node) -> None:
        path = self._path(name)
        if os.path.realpath(path) in map(os.path.realpath, self._open):
            cycle = " -> ".join(file.name for file in (*self._open, path))
            raise Mistake(f"a file includes itself: {cycle}", name)
        self._includes += 1
        if self._includes > MOST_INCLUDES:
            raise Mistake(f"a script may include at most {MOST_INCLUDES} files", name)
        try:
            text = syntax.read_script(path)
        except FlowlawError as error:
            raise Mistake(error.message, name) from None
        outer = self._names.included_at
        self._names.included_at = outer or position(statement)[0]
        self._open.append(path)
        self._compile(text)
        self._open.pop()
        self._names.included_at = outer

    def _definition(self, statement: Node, name: str, value: Node) -> None:
        arity = len(value.children[0].children) if value.data == "function" else None
        code = self._assign(statement, name, self._scope.code(value))
        self._scope = self._scope.having({str(name): Binding(code, arity)})

    def _assignment(self, statement: Node, name: str, value: Node) -> None:
        if value.data == "read":
            stream = self._read(name, self._data_file(value, *value.children))
        elif value.data == "variable":
            stream = self._stream(value.children[0])
        elif value.data == "operator":
            call = self._call(value)
            stream = self._assign(statement, name, operators.lowered(call))
            self._note_columns(call, stream)
        else:
            self._needs_context = True
            records = self._scope.code(value)
            stream = self._assign(statement, name, f"sc.parallelize(elements({records}))")
        self._streams[str(name)] = stream

    def _note_columns(self, call: Call, result: str) -> None:
        """Tell each csv file which of its columns `call` names, so that a missing one is seen."""
        for operand in call.operands:
            if (file := self._tables.get(operand.stream)) is None:
                continue
            for name in required_fields(call.node, operand.alias):
                file.used.setdefault(str(name), self._where(name))
            if call.name in ("filter", "sort", "unique"):
                self._tables[result] = file

    def _where(self, node: Node) -> Location:
        return Location(str(self._open[-1]), position(node)[0])

    def _read(self, name: str, file: DataFile) -> str:
        if (written := self._written(file)) is not None:
            if written.is_csv or file.is_csv:
                raise FlowlawError("a script can read back only the JSON that it wrote", file.where)
            return self.writes[written]
        # Two inputs for one file would range over different records.
        parameter = next((key for key, x in self.reads.items() if x.reads_like(file)), None)
        if parameter is None:
            self.reads[parameter := self._names.fresh(name)] = file
            if file.is_csv:
                self._tables[parameter] = file
        return parameter

    def _write(self, statement: Node, format: Node, stream: Node, *rest: Node) -> None:
        file = self._data_file(statement, format, *rest)
        if self._written(file) is not None or any(file.name == x.name for x in self.writes):
            raise Mistake(f"{file.name} is written twice", statement)
        if any(map(file.is_at, self._open)):
            raise Mistake("this would overwrite the script", statement)
        if file.path.suffix.lower() == ".gz":
            raise Mistake("a script cannot write a compressed file", statement)
        self.writes[file] = self._stream(stream)

    def _written(self, file: DataFile) -> DataFile | None:
        return next((x for x in self.writes if x.is_at(file.path)), None)

    def _stream(self, name: Node) -> str:
        if name not in self._streams:
            raise unknown("stream", name, self._streams, name)
        return self._streams[name]

    def _call(self, node: Node) -> Call:
        name, inputs, properties = node.children
        operands = []
        for given in inputs.children:
            alias, stream, key = given.children
            operands.append(Operand(str(alias), self._stream(stream or alias), key, given))
        spelling = (":" if name.data == "qualified" else " ").join(name.children)
        return Call(spelling, operands, Properties(properties), self._scope, node)

    def _path(self, name: Node) -> Path:
        text = text_of(name)
        if not text or "\0" in text or ("://" in text and not text.startswith("file:")):
            raise Mistake(f"{text!r} is no path of a local file", name)
        return self._open[-1].parent / files.local_path(text)

    def _data_file(self, node: Node, format: Node, name: Node, options: Node) -> DataFile:
        if format not in (None, "json", "csv"):
            raise Mistake(f"the formats are json and csv, not {format}", format)
        path = self._path(name)
        is_csv = format == "csv" or (format is None and files.suffix(path) in delimited.FORMATS)
        file = DataFile(text_of(name), path, self._where(node), self._usage, is_csv)
        properties = Properties(options)
        properties.allow("csv" if is_csv else "json", ("columns", "delimiter") if is_csv else ())
        if (given := properties.get("columns")) is not None:
            columns = _strings(given.children) if given.data == "array" else ()
            if not columns or len(set(columns)) < len(columns):
                raise Mistake("columns takes an array of different strings", given)
            file = replace(file, columns=columns)
        if (given := properties.get("delimiter")) is not None:
            (delimiter,) = _strings([given])
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise Mistake("delimiter takes one character, and no quote or line end", given)
            file = replace(file, delimiter=delimiter)
        return file


def _strings(nodes: Sequence[Node]) -> tuple[str, ...]:
    for node in nodes:
        if node.data != "string":
            raise Mistake("expected a string", node)
    return tuple(text_of(node.children[0]) for node in nodes)
