"""What Databricks gives a file that is no notebook: its global names, and declarative pipelines."""

import builtins
import functools
import importlib
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from flowlaw import loader
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.semantics.scripts.databricks import Utilities
from flowlaw.spec.frontends.columns import functions, types
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.jobs import spark_imports
from flowlaw.spec.relations.failures import refuse

Query = Callable[..., Any]
_TABLES = ("table", "view", "materialized_view", "temporary_view")
_DECLARATION = re.compile(rf"@(?:dlt|dp|sdp|pipelines)\.(?:{'|'.join(_TABLES)}).*")


def define(name: str, inventor: Inventor) -> bool:
    """Define a global name, unless a revision does so: then its lack in the other is a slip."""
    if hasattr(builtins, name) or re.search(rf"\b{name} = |import {name}\b", inventor.text):
        return False
    if name in ("spark", "dbutils"):
        vars(builtins)[name] = _session() if name == "spark" else Utilities({})
    elif (found := _of_spark(name, inventor.texts)) is not None:
        vars(builtins)[name] = found
        inventor.note(f"the name {name}", "that of PySpark")
    return hasattr(builtins, name)


def _of_spark(name: str, texts: tuple[str, str]) -> Any:
    """A notebook that is passed over may import it. So did `import *`, up to Spark 3."""
    if all("_magic('%run " in x for x in texts):
        with spark_imports.imports_redirected():
            module = importlib.import_module("pyspark.sql.functions")
        return (functions.NAMES | types.NAMES | {"F": module}).get(name)
    has_star = all("pyspark.sql.functions import *" in x for x in texts)
    return {"DataFrame": DataFrame, "Column": Column}.get(name) if has_star else None


def _session() -> SparkSession:
    return SparkSession.of(loader.standing_session())


def _declared(query: Any = None, *_given: Any, **_settings: Any) -> Any:
    return query if callable(query) else lambda function: function


def _dropping(rules: dict[str, str]) -> Callable[[Query], Query]:
    def decorator(query: Query) -> Query:
        return functools.wraps(query)(
            lambda: functools.reduce(lambda df, rule: df.where(rule), rules.values(), query())
        )

    return decorator


def _failing(rules: dict[str, str]) -> Callable[[Query], Query]:
    return _dropping({name: f"assert_true({rule}) is null" for name, rule in rules.items()})


def install(inventor: Inventor) -> None:
    """Change the stand-ins of this process, which is the sandbox of one job."""
    if ".display(" in inventor.text:
        setattr(DataFrame, "display", lambda df, *_given, **_named: df.show())  # noqa: B010
    # A table's name and settings are no part of its rows, so they must be alike.
    before, after = (_DECLARATION.findall(text) for text in inventor.texts)
    if before and before == after:
        inventor.note("a live table", "the rows of its function")
        members = dict[str, Any](
            dict.fromkeys((*_TABLES, "expect", "expect_all"), _declared),
            **dict.fromkeys(("read", "read_stream"), lambda name: _session().table(name)),
            expect_or_drop=lambda name, rule: _dropping({name: rule}),
            expect_all_or_drop=_dropping,
            expect_or_fail=lambda name, rule: _failing({name: rule}),
            expect_all_or_fail=_failing,
        )
        vars(module := ModuleType("dlt")).update(members, __getattr__=_missing)
        sys.modules["dlt"], spark_imports.MEMBERS["pyspark.pipelines"] = module, members


def _missing(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return lambda *_given, **_named: refuse(f"dlt.{name}")
