"""Leads each call of a job past what cannot be run here. Such a call gives an `Answer`."""

import ast
import builtins
import functools
import os
import re
from collections.abc import Callable
from types import GeneratorType
from typing import Any

from flowlaw.diff.discovery.dependencies import digest
from flowlaw.diff.platform import answers, ledgers
from flowlaw.diff.platform.answers import Answer
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.semantics.scripts.databricks import _Part
from flowlaw.spec.errors import Refused, is_ours, is_user_class, is_user_function
from flowlaw.spec.frontends.columns import column
from flowlaw.spec.frontends.frames.catalog import Catalog
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.spark.java import JavaName
from flowlaw.spec.jobs.spark_imports import _Missing
from flowlaw.spec.python import loader

LABEL = "the answers of services"
CALLED_FOR = re.compile(
    r"\b(urlopen|urlretrieve|smtplib|ftplib|subprocess|popen|xcom_\w+)\b|\bread_\w+\('https?:"
)
MAY_HELP = re.compile(
    r"(is not|cannot be) modelled|a check cannot|SQL_CONF_NOT_FOUND|FileNotFoundError|JSONDecode"
)
PASSED: dict[str, str] = {}  # the names of the calls that were not run, and maybe why
AT_HAND: set[str] = set()  # the names of the project's files that can stand for missing ones
MOST_ITEMS = 50  # of a list, among which an answer is looked for
_OUTSIDE = re.compile(r"urllib\.request|http\.client|smtplib|ftplib|subprocess|webbrowser")
_COMMANDS = (("posix", "system"), ("os", "popen"))
_URL = re.compile(r"(?!file|sqlite)[\w+]+://")
# These hold or spell an answer as they would any value.
_CARRIERS = re.compile(
    r"builtins|posix(path)?|os|genericpath|pathlib|re|urllib\.parse|_?(datetime|operator|functools)"
)
# These look at the frame that calls them, or are told by their spelling as facts about the run.
_AS_WRITTEN = re.compile(
    r"(.*\.)?(time|perf_counter|now|utcnow|today|format|getNumPartitions|toDebugString|namedtuple"
    r"|debug|info|warn|warning|error|exception|critical|getLogger|pprint)"
)
# These look after a catalog, and neither read nor change the rows or columns of a table.
_UPKEEP = re.compile(
    r"(?is)(\s*--[^\n]*\n)*\s*(grant|revoke|comment\s+on|show|desc(ribe)?|list|msck"
    r"|create\s+(catalog|(external\s+)?volume|external\s+location)"
    r"|alter\s.*\s(owner\s+to|set\s+tags|cluster\s+by|comment))\b"
)
_KEEPS_ROWS = re.compile(
    r"(?is)(\s*--[^\n]*\n)*\s*(select|with|use|set|alter\s.*\stblproperties"
    r"|drop\s+(catalog|volume|external\s+location))\b"
)
# What follows may rest on the first of these, and the others have stand-ins of their own.
_LEAVES = re.compile(
    r"notebook\.run|fs\.(cp|mv|put)"
    r"|readStream|writeStream|withWatermark|input_file_name|hadoop\.fs|secrets\.get|fs\.ls"
    r"|files of different columns"
)
_BY_NAME = {"save": "saveAsTable", "load": "table"}  # for the place that Glue gives for a table
_MAKERS = ("createDataFrame", "parallelize")


def _answers_in(value: Any, depth: int = 3) -> list[Answer]:
    if isinstance(value, Answer):
        return [value]
    if not depth or not isinstance(value, list | tuple | dict):
        return []
    items = list(value.values()) if isinstance(value, dict) else value
    return [x for item in items[:MOST_ITEMS] for x in _answers_in(item, depth - 1)]


def _plain(value: Any) -> Any:
    if isinstance(value, Answer):
        return value._plain()
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return {x: _plain(y) for x, y in value.items()} if type(value) is dict else value


def with_plain_result(function: Callable[..., Any]) -> Callable[..., Any]:
    """An answer that a job returns is compared by its text."""

    @functools.wraps(function)
    def plain(*given: Any, **named: Any) -> Any:
        result = function(*given, **named)
        return _plain(result) if _answers_in(result) else result

    return plain


def _asked(function: Any, given: tuple[Any, ...], named: dict[str, Any], why: str = "") -> Any:
    owner, word = getattr(function, "__self__", None), getattr(function, "__name__", "call")
    home = _home(function)
    is_method = owner is not None and not isinstance(owner, type(builtins))
    title = type(owner).__name__ if is_method else "" if is_ours(home) else home.partition(".")[0]
    answer = Answer(f"{title}.{word}".lstrip("._"), is_of_spark=is_ours(home))
    PASSED[answer.__name__] = PASSED.get(answer.__name__) or why
    return answer(*[owner] * is_method, *given, **named)


def _home(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    return str(
        getattr(function, "__module__", None)
        or type(function if owner is None else owner).__module__
    )


def _as_table(spark: Any, data: Any, schema: Any = None, *_given: Any, **_named: Any) -> Any:
    """The rows that a service gives are an input, like those of a table."""
    source, term = _answers_in(data)[0], digest(ledgers.spelled(data))
    ledgers.note("text", source.__name__, term)
    name = f"answer://{source.__name__.partition('.')[0]}/{term[:6]}"
    if isinstance(schema, list | tuple):
        return spark.read.parquet(name).select(*schema)
    return spark.read.load(name, "parquet", None if isinstance(schema, Answer) else schema)


def _of_spark(function: Any, *given: Any, **named: Any) -> Any:
    found, word = _answers_in([given, named], 5), getattr(function, "__name__", "")
    owner = getattr(function, "__self__", None)
    if word == "createDataFrame" and _answers_in(named.get("data", given[:1]), 4):
        return _as_table(owner, *given, **named)
    if word == "broadcast" and owner is not None:
        return function(*given, **named)
    is_read = "Reader" in type(owner).__name__
    if word in _BY_NAME and len(given) == len(found) == 1 and not named:
        if found[0]._table and found[0]._word == "Location":
            Answer.inventor.note(f"the location of {found[0]._table}", "that table")
            return getattr(owner, _BY_NAME[word])(found[0]._table)
    if found and (word in _MAKERS or any(x._is_of_spark and not is_read for x in found)):
        return _asked(function, given, named)
    try:
        return function(*_plain(given), **_plain(named)) if found else function(*given, **named)
    except Refused as refusal:
        if "modelled" not in (text := refusal.error.message) or _LEAVES.search(text):
            raise
        if word == "sql" and given:
            return _statement(owner, str(given[0]), [given, named], refusal)
        try:
            return _asked(function, given, named, text)
        except Refused:
            raise refusal from None
    except Exception as error:
        is_mistyped = found and isinstance(error, TypeError | AttributeError)
        if is_mistyped or "SQL_CONF_NOT_FOUND" in str(error):
            return _asked(function, given, named)
        raise


def _statement(spark: Any, text: str, arguments: Any, refusal: Refused) -> Any:
    PASSED.setdefault("spark.sql", "")
    if _UPKEEP.match(text):  # so it need not be the same in both revisions
        return Answer("spark.sql", digest(text))
    if not _KEEPS_ROWS.match(text):
        raise refusal
    PASSED["spark.sql"] = PASSED["spark.sql"] or refusal.error.message
    views = [spark.table(x.name) for x in spark.catalog.listTables() if x.isTemporary]
    return Answer("spark.sql", is_of_spark=True)(arguments, *views)


def _of_library(function: Any, *given: Any, **named: Any) -> Any:
    if (home := _home(function)).startswith("pandas"):
        given = tuple(list(x) if isinstance(x, GeneratorType) else x for x in given)
    found = _answers_in([given, named], 5)
    texts = [x for x in (*given, *named.values()) if isinstance(x, str)]
    is_carrier = _CARRIERS.fullmatch(home) or function is open or home.startswith("logging")
    if function is isinstance and isinstance(given[0], Answer):
        return given[0]._next(given[0].__name__, "type", ledgers.spelled(given[1]))
    if _OUTSIDE.fullmatch(home) or (home, function.__name__) in _COMMANDS:
        return _asked(function, given, named)
    if not is_carrier and (found or (any(map(_URL.match, texts)) and "read" in function.__name__)):
        return _asked(function, given, named)
    try:
        return function(*given, **named)
    except (OSError, ValueError, TypeError) as error:
        if found and home == "builtins" and function.__name__ == "join":
            return function(map(str, *given))
        made = Answer.inventor.made.values()
        is_made_up = any(x in made or re.fullmatch(r"/?\w+_[0-9a-f]{6}", x) for x in texts)
        is_lacking = isinstance(error, FileNotFoundError) and not re.search(
            "remove|unlink|rm", function.__name__
        )
        is_lacking &= not any(os.path.basename(str(x)) in AT_HAND for x in given[:1] if not found)
        if found or is_lacking or (home.startswith(("json", "ast")) and is_made_up):
            return _asked(function, given, named)
        raise


def _of_java(function: JavaName, *given: Any) -> Any:
    try:
        return function(*given)
    except Refused:
        if _LEAVES.search(function._path) or "FileSystem" in function._path:
            raise
        PASSED[function._path] = ""
        return Answer(function._path)(*given)


def _detour(function: Any) -> Any:
    if isinstance(function, _Missing):
        PASSED[function.__name__] = ""
        return Answer(function.__name__, is_of_spark=True)
    if isinstance(function, JavaName):
        return functools.partial(_of_java, function)
    own = getattr(function, "__func__", function)
    if isinstance(own, Answer) or not hasattr(own, "__name__"):
        return function
    is_users = is_user_function(own) if hasattr(own, "__globals__") else False
    if is_users or (isinstance(own, type) and (is_user_class(own) or issubclass(own, Exception))):
        return function
    return functools.partial(_of_spark if is_ours(_home(function)) else _of_library, function)


def _forgiving(lookup: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    def member(owner: Any, name: str) -> Any:
        try:
            return lookup(owner, name)
        except Refused as refusal:
            title = refusal.error.message.partition(" ")[0]
            if _LEAVES.search(f"{title} {name}") or name == "streams":
                raise
            if title in ("dbutils.fs", "dbutils.secrets"):
                return _Part(_title=title)
            is_frame, PASSED[title] = isinstance(owner, DataFrame), ""
            term = digest(title, ledgers.spelled(owner))
            ledgers.note("order" if is_frame else "text", title, term)
            return Answer(title, term, is_of_spark=is_frame)

    return member


def _can_leave(node: ast.If) -> bool:
    return any(isinstance(x, ast.Break | ast.Return) for x in (*node.body, *node.orelse))


def _note_fallbacks(node: ast.BoolOp | ast.IfExp, file: str) -> None:
    if isinstance(node, ast.BoolOp):
        test, arms = node.values[0], {isinstance(node.op, ast.Or): node.values[1:]}
    else:
        test, arms = node.test, {True: [node.orelse], False: [node.body]}
    is_negated = isinstance(test, ast.UnaryOp) or "not in" in ast.unparse(test)
    for line in range(node.lineno, (node.end_lineno or 0) + 1):
        for truth, unused in arms.items():
            answers.FALLBACKS[file, line, truth != is_negated].update(map(ast.unparse, unused))


def _edit(tree: ast.Module, file: str) -> None:
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.BoolOp | ast.IfExp):
            _note_fallbacks(node, file)
        if isinstance(node, ast.While):
            exits = (x for x in ast.walk(node) if isinstance(x, ast.If) and _can_leave(x))
            for test in (node.test, *(x.test for x in exits)):
                lines = range(test.lineno, (test.end_lineno or 0) + 1)
                answers.LOOPS.update((file, x) for x in lines)
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            is_builtin = isinstance(node.func, ast.Name) and name in vars(builtins)
            if name in ("open", "isinstance") or not (is_builtin or _AS_WRITTEN.fullmatch(name)):
                detour = ast.Call(ast.Name("_flowlaw_detour", ast.Load()), [node.func], [])
                node.func = ast.copy_location(detour, node.func)


def install(inventor: Inventor) -> bool:
    """Change the stand-ins of this process, which is the sandbox of one job."""
    if LABEL in inventor.made:
        return False
    inventor.note(LABEL, "that all is well")
    vars(builtins)["_flowlaw_detour"] = _detour
    for cls in (DataFrame, SparkSession, Catalog, _Part):
        setattr(cls, "__getattr__", _forgiving(cls.__getattr__))  # noqa: B010
    value_of = column.value_of
    vars(column)["value_of"] = lambda x: value_of(str(x) if isinstance(x, Answer) else x)
    loader.edit_with(_edit, is_last=True)
    return True
