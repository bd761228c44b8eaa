"""Stand-ins for the part of AWS Glue that only starts a Spark job."""

import argparse
import functools
import logging
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from flowlaw.diff.platform.inventions import Inventor
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.relations.failures import refuse

UNASKED = "is not among the options that getResolvedOptions was asked for"


class _Options(dict[str, str]):
    def __missing__(self, name: str) -> NoReturn:
        if not name.islower() or name.startswith(("job_bookmark", "continuation", "encryption")):
            refuse(f"Glue's own argument {name}")
        raise KeyError(f"{name} {UNASKED}")


def _resolved(inventor: Inventor, args: Sequence[str], options: Sequence[str]) -> dict[str, str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in options:
        parser.add_argument(f"--{name}", default="job" if name == "JOB_NAME" else None)
    values = vars(parser.parse_known_args(args[1:])[0])
    for name in (name for name, value in values.items() if value is None):
        values[name] = inventor.note(f"--{name}", inventor.string(name), name)
    return _Options(values)


class GlueContext:
    def __init__(self, sparkContext: Any) -> None:
        self.spark_session = SparkSession(sparkContext)

    def get_logger(self) -> logging.Logger:
        return logging.getLogger("glue")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"GlueContext.{name}")


class Job:
    """Its bookmarks concern only Glue's own readers, which are refused."""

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
    transforms = "ApplyMapping DropFields DropNullFields Filter Join Map ResolveChoice SelectFields"
    members: dict[str, dict[str, Any]] = {
        "awsglue": {"__path__": [], "DynamicFrame": _Refused("DynamicFrame")},
        "awsglue.utils": {"getResolvedOptions": functools.partial(_resolved, inventor)},
        "awsglue.context": {"GlueContext": GlueContext},
        "awsglue.job": {"Job": Job},
        "awsglue.dynamicframe": {"DynamicFrame": _Refused("DynamicFrame")},
        "awsglue.transforms": {name: _Refused(name) for name in transforms.split()},
    }
    for name, own in members.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(own)
        setattr(sys.modules["awsglue"], name.rpartition(".")[2], module)
