"""Finds the engine that a name or a handle stands for, and starts it."""

import importlib
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import environ
from typing import Any, NamedTuple

from flowlaw.semantics.engines.engine import Engine
from flowlaw.semantics.engines.failures import summary
from flowlaw.spec.errors import FlowlawError


class Entry(NamedTuple):
    packages: tuple[str, ...]
    handles: tuple[str, ...]
    needs_java: bool = False


_ENTRIES = {
    "spark": Entry(("pyspark",), ("SparkContext", "SparkSession"), needs_java=True),
    "beam": Entry(("apache_beam",), ("PipelineOptions",)),
    "dask": Entry(("dask", "distributed"), ("Client",)),
    "flink": Entry(("pyflink",), ("StreamExecutionEnvironment",), needs_java=True),
}
NAMES = tuple(_ENTRIES)


def name_of(engine: Any) -> str | None:
    """Return the name of the real engine that a name, handle or `Engine` stands for."""
    if isinstance(engine, str):
        return engine if engine in NAMES else None
    if isinstance(engine, Engine):
        return engine.name
    for cls in type(engine).__mro__:
        for name, entry in _ENTRIES.items():
            if cls.__name__ in entry.handles and _package(cls) in entry.packages:
                return name
    return None


def home_of(value: Any) -> str | None:
    """Return the name of the engine whose own class `value` has."""
    packages = set(map(_package, type(value).__mro__))
    return next((name for name, entry in _ENTRIES.items() if packages & {*entry.packages}), None)


def is_live(value: Any, name: str = "DataFrame") -> bool:
    """Return whether `value` is of this class of real PySpark."""
    return any(x.__name__ == name and _package(x) == "pyspark" for x in type(value).__mro__)


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


@contextmanager
def started(engine: Any) -> Iterator[Engine[Any]]:
    """Yield the engine for a name or handle, and afterwards stop whatever this call started."""
    if isinstance(engine, Engine):
        yield engine
        return
    if (name := name_of(engine)) is None:
        raise FlowlawError(f"a real engine is one of {', '.join(NAMES)}, not {engine!r}")
    with closing(_start(name, None if isinstance(engine, str) else engine)) as running:
        yield running


def _start(name: str, handle: Any) -> Engine[Any]:
    try:
        module = importlib.import_module(f"flowlaw.semantics.engines.adapters.{name}")
    except ImportError as error:
        raise FlowlawError(
            f"the {name} engine needs {error.name or name}: "
            f'run pip install ".[{name}]" in a clone of flowlaw'
        ) from None
    if handle is None and _ENTRIES[name].needs_java and not _has_java():
        raise FlowlawError(
            f"the {name} engine needs Java: install a JDK, 17 or later, and put java on PATH "
            "or set JAVA_HOME"
        )
    try:
        engine: Engine[Any] = getattr(module, f"{name.title()}Engine")(handle)
    except FlowlawError:
        raise
    except Exception as error:
        raise FlowlawError(f"{name} did not start: {summary(error)}") from None
    return engine


def _has_java() -> bool:
    home = environ.get("JAVA_HOME")
    return shutil.which("java", path=f"{home}/bin" if home else None) is not None
