"""A stand-in for the readers and writers of DataFrames."""

import functools
from collections.abc import Callable
from typing import Any

from flowlaw.diff.outlines.forms import Former, Handover, StandIn, form
from flowlaw.diff.outlines.frames import schemas
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.unknowns import is_unknown
from flowlaw.spec.relations import datatypes as dt

_FORMATS = ("csv", "json", "parquet", "orc", "text")
_SETTINGS = {False: ("format", "schema"), True: ("format", "mode", "partitionBy")}
# The keywords that do what an option or a setting of their name does, by format and direction.
_OF_FILES = "pathGlobFilter recursiveFileLookup modifiedBefore modifiedAfter"
_OF_TEXTS = "mode encoding dateFormat timestampFormat lineSep"
_OF_CSV = """header sep quote escape nullValue emptyValue ignoreLeadingWhiteSpace
ignoreTrailingWhiteSpace"""
_KEYWORDS = {
    ("csv", False): f"schema multiLine inferSchema comment {_OF_CSV} {_OF_TEXTS} {_OF_FILES}",
    ("json", False): f"schema multiLine primitivesAsString {_OF_TEXTS} {_OF_FILES}",
    ("csv", True): f"compression quoteAll {_OF_CSV} {_OF_TEXTS}",
    ("json", True): f"compression ignoreNullFields {_OF_TEXTS}",
    **dict.fromkeys([("parquet", False), ("orc", False)], f"mergeSchema {_OF_FILES}"),
    **dict.fromkeys([("parquet", True), ("orc", True)], "mode partitionBy compression"),
}
_CSV_DEFAULTS = {("header", "'false'"), ("inferschema", "'false'")}


def is_of_files(how: Term) -> bool:
    """Return whether a writer was told to make files, or a table of them."""
    formats = dict(how.args[1]).get(("format",))
    usual = (None, *(("tuple", (), (repr(x),)) for x in (*_FORMATS, "delta")))
    return how.op != "jdbc" and formats in usual


def columns_of(how: Term) -> schemas.Columns:
    """Return those that a reader of files was told of. Their folders may add others."""
    kind = dict(how.args[1]).get(("schema",))
    is_read = how.op == "path" and is_of_files(how)
    return schemas.columns_of(kind) if is_read and isinstance(kind, dt.DataType) else ()


class Channel(StandIn):
    """`owner` is a session or a DataFrame. `end` is given all that was said to the channel."""

    def __init__(self, run: Run, owner: Any, end: Callable[[Term], Any], writes: bool) -> None:
        self._run, self._owner, self._end, self._writes = run, owner, end, writes
        self._said: dict[Any, Any] = {}
        self._is_spent = False  # skipped code may have said more

    def _handed(self, former: Former) -> Any:
        self._is_spent |= isinstance(former, Handover)
        return "channel", former.of(self._owner), frozenset(self._said.items())

    def _say(self, key: Any, value: Any) -> "Channel":
        kind = key == ("schema",) and len(value) == 1 and schemas.declared(value[0])
        self._said[key] = give_up() if self._is_spent else kind or form(self._run, value)
        return self

    def option(self, key: str, value: Any) -> "Channel":
        return self._say(key.lower(), str(value).lower() if type(value) in (bool, int) else value)

    def options(self, **options: Any) -> "Channel":
        for key, value in options.items():
            self.option(key, value)
        return self

    def _set(self, name: str, value: Any, *more: Any) -> "Channel":
        is_list = name == "partitionBy" and type(value) in (list, tuple) and not more
        self._require("is a text", value if is_list else ())
        return self._say((name,), (*value,) if is_list else (value, *more))

    def _method(self, name: str, /, *given: Any) -> "Channel":
        self._require("is not None", given)  # unlike a keyword
        return self._set(name, *given)

    def _require(self, what: str, values: Any) -> None:
        for value in filter(is_unknown, values):
            if value._kind is None or (what == "is not None" and value._label.op == "@variable"):
                self._run.need(what, value._label)

    def _ended(self, name: str, /, *given: Any, **named: Any) -> Any:
        if self._is_spent:
            give_up()
        if name == "table" and not (self._said or named):
            return self._owner.table(*given)
        targets = {x.lower() for x in (*given, *named.values()) if type(x) is str}
        if name == "insertInto" and targets & self._run.views.keys():
            give_up()  # the rows go to the files of that view
        is_plain = {*named} <= {*_KEYWORDS.get((name, self._writes), "").split()}
        is_one = len(given) == 1 and type(given[0]) is not list
        if name in ("parquet", "orc") and not self._writes:
            self._require("is a text", given)
        if name in ("parquet", "orc", "load") and not self._writes:
            self._require("is no RDD", given)
        if name in _FORMATS and is_plain and is_one and name != "text":
            name, named = "path", named | {"format": name}
        elif name not in ("load", "save", "saveAsTable"):  # its keywords are no options
            given, named = (*given, sorted(named.items())), {}
            self._say((name, len(self._said)), given[1:])  # Spark keeps them for its next call
        for key, value in (x for x in named.items() if x[1] is not None):
            # A keyword that is None leaves an earlier option as it was.
            if is_unknown(value) and {key.lower(), (key,)} & self._said.keys():
                give_up()
            is_setting = key in _SETTINGS[self._writes]
            (self._set if is_setting else self.option)(key, value)
        name = "path" if name in ("load", "save") else name
        said = frozenset(self._said.items())
        is_csv = (("format",), form(self._run, ("csv",))) in said
        return self._end(
            term(name, form(self._run, given), said - _CSV_DEFAULTS if is_csv else said)
        )

    def _other(self, _name: str, /, *_given: Any, **_named: Any) -> Any:
        give_up()  # so the call is skipped, and only that

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            give_up()
        ends = ("save", "saveAsTable", "insertInto") if self._writes else ("load", "table")
        method = self._ended if name in (*_FORMATS, *ends, "jdbc") else self._other
        method = self._method if name in _SETTINGS[self._writes] else method
        return functools.partial(method, name)
