"""Stand-ins for the part of AWS Glue that starts a Spark job, and reads and writes for it."""

import argparse
import functools
import logging
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from flowlaw.diff.platform import glue_transforms
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.relations.failures import refuse

_IDLE = ("transformation_ctx", "path", "paths")
UNASKED = "is not among the options that getResolvedOptions was asked for"


class _Options(dict[str, str]):
    def __missing__(self, name: str) -> NoReturn:
        if not name.islower() or name.startswith(("job_bookmark", "continuation", "encryption")):
            refuse(f"Glue's own argument {name}")
        raise KeyError(f"{name} {UNASKED}")


def _resolved(inventor: Inventor, args: Sequence[str], options: Sequence[str]) -> dict[str, str]:
    parser = argparse.ArgumentParser("getResolvedOptions", add_help=False, allow_abbrev=False)
    for name in options:
        parser.add_argument(f"--{name}", default="job" if name == "JOB_NAME" else None)
    values = vars(parser.parse_known_args(args[1:])[0])
    for name in (name for name, value in values.items() if value is None):
        values[name] = inventor.note(f"--{name}", inventor.string(name), name)
    return _Options(values)


class DynamicFrame:
    """One whose records all have the same columns and types, which is a DataFrame."""

    def __init__(self, df: Any) -> None:
        self.toDF = lambda: df
        self.count, self.printSchema, self.show = df.count, df.printSchema, df.show

    @classmethod
    def fromDF(cls, dataframe: Any, glue_ctx: Any, name: str = "") -> "DynamicFrame":
        return cls(dataframe)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if transform := glue_transforms.BY_METHOD.get(name):
            return functools.partial(glue_transforms.applied, transform, self)
        refuse(f"DynamicFrame.{name}")


def _options(connection: Any, others: dict[str, Any]) -> dict[str, str]:
    """Glue's options are kept as text, so that a change to one is seen."""
    given = dict(connection or {}) | others
    return {f"glue.{x}": repr(given[x]) for x in given if x not in _IDLE and given[x]}


class _Reader:
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def from_catalog(self, database: str, table_name: str, **others: Any) -> DynamicFrame:
        df = self._spark.table(f"`{database}`.`{table_name}`")
        predicate = others.pop("push_down_predicate", None)
        for name in _options({}, others):
            refuse(f"the option {name} of a DynamicFrame")
        return DynamicFrame(df.where(predicate) if predicate else df)

    def from_options(
        self, connection_type: str, connection_options: Any, format: str = "", **others: Any
    ) -> DynamicFrame:
        if not (paths := connection_options.get("paths")):
            refuse(f"a DynamicFrame from {connection_type}")
        reader = self._spark.read.format("glue").options(**_options(connection_options, others))
        return DynamicFrame(reader.option("glue.format", format).load(paths))


class _Writer:
    def from_catalog(self, frame: Any, database: str, table_name: str, **others: Any) -> None:
        self.from_options(frame, "catalog", {"path": f"{database}.{table_name}"}, **others)

    def from_options(
        self, frame: Any, connection_type: str, connection_options: Any, *given: Any, **others: Any
    ) -> None:
        others |= dict(zip(("format", "format_options"), given, strict=False))
        writer = frame.toDF().write.format("glue").options(**_options(connection_options, others))
        writer.mode("append").save(connection_options.get("path", connection_type))


class GlueContext:
    def __init__(self, sparkContext: Any) -> None:
        self.spark_session = SparkSession(sparkContext)
        self.create_dynamic_frame, self.write_dynamic_frame = _Reader(self.spark_session), _Writer()

    def get_logger(self) -> logging.Logger:
        return logging.getLogger("glue")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"GlueContext.{name}")


class Job:
    """Its bookmarks only choose the input."""

    def __init__(self, glue_context: Any) -> None:
        self.init = self.commit = lambda *_given: None


class _Refused:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *_given: Any, **_named: Any) -> Any:
        refuse(f"Glue's {self._name}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Refused(f"{self._name}.{name}")


def install(inventor: Inventor) -> None:
    """Make `awsglue` importable in this process, which is the sandbox of one job."""
    if re.search("DynamicFrame|_dynamic_frame", inventor.text):
        inventor.note("a DynamicFrame", "a DataFrame")
    transforms = "DropNullFields Filter Join Map ResolveChoice".split()
    members: dict[str, dict[str, Any]] = {
        "awsglue": {"__path__": [], "DynamicFrame": DynamicFrame},
        "awsglue.utils": {"getResolvedOptions": functools.partial(_resolved, inventor)},
        "awsglue.context": {"GlueContext": GlueContext},
        "awsglue.job": {"Job": Job},
        "awsglue.dynamicframe": {"DynamicFrame": DynamicFrame},
        "awsglue.transforms": {name: _Refused(name) for name in transforms}
        | {x: glue_transforms.as_class(y) for x, y in glue_transforms.BY_CLASS.items()},
    }
    for name, own in members.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(own)
        setattr(sys.modules["awsglue"], name.rpartition(".")[2], module)
