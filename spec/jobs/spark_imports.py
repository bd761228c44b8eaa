"""Makes `import pyspark` give the stand-ins, so that jobs run unedited and without a JVM."""

import importlib.abc
import importlib.machinery
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.frames.session import SparkSession, SQLContext
from flowlaw.spec.frontends.spark import context, values
from flowlaw.spec.frontends.spark.modules import Py4JJavaError, ResultIterable, portable_hash
from flowlaw.spec.frontends.spark.rdd import RDD
from flowlaw.spec.jobs.spark_names import INCIDENTAL, UNLISTED, UNMODELLED
from flowlaw.spec.relations import failures

NAMES: dict[str, Any] = {
    item.__name__: item
    for item in list[Any](
        [
            *(RDD, Py4JJavaError, ResultIterable, portable_hash),
            *(context.SparkContext, SparkSession, SQLContext),
            *(values.Accumulator, values.AccumulatorParam, values.Broadcast, values.Row),
            *(values.SparkConf, values.StatCounter, values.StorageLevel),
            *failures.CLASSES.values(),
        ]
    )
} | {"HiveContext": SQLContext, "CapturedException": failures.PySparkException}
PACKAGES = ("pyspark", "py4j", "findspark")
_HOME = os.path.join(os.path.dirname(__file__), "pyspark")  # where the stand-ins claim to be
MEMBERS: dict[str, dict[str, Any]] = {
    "pyspark": {"__version__": context.SparkContext.version},
    "pyspark.SparkFiles": {"getRootDirectory": lambda: tempfile.mkdtemp()},  # no file was sent
    **{name: {"is_remote": lambda: False} for name in ("pyspark.sql", "pyspark.sql.utils")},
    "findspark": {"find": lambda: os.path.dirname(_HOME)}
    | dict.fromkeys(("init", "add_jars", "add_packages"), lambda *_given, **_named: None),
}
# The module of each class of `pyspark.sql`. It is imported only for a job that names the class.
_CLASSES = {
    name: module
    for module, names in {
        "actions": "Observation", "session": "RuntimeConfig UDFRegistration",
        "dataframe": "DataFrame", "column": "Column", "window": "Window WindowSpec",
        "groups": "GroupedData", "missing": "DataFrameNaFunctions", "catalog": "Catalog",
        "statistics": "DataFrameStatFunctions", "udfs": "UserDefinedFunction",
        "readers": "DataFrameReader", "writers": "DataFrameWriter DataFrameWriterV2",
    }.items()
    for name in names.split()
}  # fmt: skip
# What `import *` gives besides, and what is refused only once it is called.
_DELTA = ("DeltaTable", "DeltaMergeBuilder", "configure_spark_with_delta_pip")
_ALSO = {
    **dict.fromkeys(("delta", "delta.tables"), _DELTA),
    "pyspark": ("SparkFiles", "TaskContext"),
    "pyspark.sql": tuple(_CLASSES),
    "pyspark.sql.window": ("Window", "WindowSpec"),
}
_NEED_A_CLUSTER = {
    *("SparkContext", "SparkSession", "SparkConf", "RDD"),
    *("Py4JJavaError", "PythonException", "portable_hash"),
}


class _Missing(ModuleType):
    """A name that a job may import, but not call."""

    def __getattr__(self, name: str) -> Any:
        own = self.__name__
        if name == "__all__":
            names = (*NAMES, *MEMBERS.get(own, ()), *_ALSO.get(own, ()), *_table(own))
            listed = (name for name in names if name[0] != "_" and name not in UNLISTED)
            return [*listed, *UNMODELLED.get(own, ())]
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _DELTA and own.partition(".")[0] == "delta":
            return getattr(_part("delta"), name)
        if name in _CLASSES and own.startswith("pyspark.sql") and ".connect" not in own:
            return getattr(_part(_CLASSES[name]), name)
        if found := NAMES.get(name) or _table(own).get(name):
            return found
        if is_misspelt(own, name):
            raise AttributeError(f"module {own!r} has no attribute {name!r}")
        if own == "pyspark.sql.functions":
            return _part("types").NAMES.get(name) or _part("functions").named(name)
        return _module(f"{own}.{name}")

    def __getitem__(self, _element: Any) -> Any:
        return self

    def __mro_entries__(self, _bases: Any) -> tuple[type]:
        """A module may define a subclass, as long as the job makes no object of it."""
        return (type(self.__name__, (), {"__new__": staticmethod(self.__call__)}),)

    def __instancecheck__(self, _value: object) -> bool:
        return False

    def __or__(self, other: Any) -> Any:
        return Any  # in an annotation

    __ror__ = __or__

    def __call__(self, *_arguments: Any, **_keywords: Any) -> Any:
        raise Refused(f"{self.__name__} cannot be modelled")


def _part(name: str) -> Any:
    package = "columns" if name in ("column", "window", "udfs", "types", "functions") else "frames"
    return importlib.import_module(f"flowlaw.spec.frontends.{package}.{name}")


def _table(module: str) -> dict[str, Any]:
    if module.startswith("pyspark.testing"):
        return importlib.import_module("flowlaw.spec.jobs.spark_testing").NAMES  # type: ignore[no-any-return]
    has_table = module in ("pyspark.sql.types", "pyspark.sql.functions")
    return _part(module.rpartition(".")[2]).NAMES if has_table else {}


def is_misspelt(module: str, name: str) -> bool:
    """Only the modules of functions and of types are known whole."""
    if module not in INCIDENTAL or name.startswith("_"):
        return False
    known = UNMODELLED[module], INCIDENTAL[module], _table(module), _part("types").NAMES
    return not any(name in names for names in known)


def _module(name: str) -> _Missing:
    module, members = _Missing(name), MEMBERS.get(name, {})
    file = os.path.join(_HOME, *name.split(".")[1:], "__init__.py")
    vars(module).update(members, __file__=file)
    return module


def _is_delta_lake(name: str) -> bool:
    """A job may have a module of its own that is called `delta`."""
    if name.partition(".")[0] != "delta":
        return False
    if (loaded := sys.modules.get("delta")) is not None:
        return isinstance(loaded, _Missing) or _DELTA[-1] in vars(loaded)
    found = importlib.machinery.PathFinder.find_spec("delta")
    file = found and found.origin
    return not file or os.path.exists(os.path.join(os.path.dirname(file), "pip_utils.py"))


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_search: Any) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] not in PACKAGES and not _is_delta_lake(name):
            return None
        if is_misspelt(*name.rpartition(".")[::2]):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _LastResort(_Importer):
    """Serves a package that is not installed, to a job that imports it inside a function."""

    def __init__(self) -> None:
        self.served: list[str] = []

    def find_spec(self, name: str, *_search: Any) -> importlib.machinery.ModuleSpec | None:
        if "." in name and name.partition(".")[0] not in self.served:
            return None
        spec = super().find_spec(name)
        self.served += [name] * (spec is not None)
        return spec


def take_loaded() -> dict[str, ModuleType]:
    """Remove Spark's modules, real or not, from those that are imported, and return them."""
    names = [name for name in sys.modules if name.partition(".")[0] in PACKAGES]
    names += filter(_is_delta_lake, list(sys.modules))
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def imports_redirected() -> Iterator[None]:
    real, importer = take_loaded(), _Importer()
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        take_loaded()
        sys.modules.update(real)


def _is_replaced(value: Any) -> bool:
    if isinstance(value, (type, FunctionType)):
        return value.__name__ in _NEED_A_CLUSTER and value.__module__.partition(".")[0] in PACKAGES
    return isinstance(value, ModuleType) and value.__name__ == "pyspark"


@contextmanager
def names_redirected(namespace: dict[str, Any]) -> Iterator[None]:
    """Put stand-ins in place of the real names that a job's module has already imported."""
    real = {alias: value for alias, value in namespace.items() if _is_replaced(value)}
    namespace.update({a: NAMES.get(v.__name__) or _module("pyspark") for a, v in real.items()})
    sys.meta_path.append(importer := _LastResort())
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        for name in importer.served:
            sys.modules.pop(name, None)
        namespace.update(real)
