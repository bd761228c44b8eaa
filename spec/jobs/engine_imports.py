"""Puts the model in place of every engine while a whole script runs."""

import ast
import importlib
import importlib.abc
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import Any

from flowlaw.spec.frontends.dask import modules as dask_modules
from flowlaw.spec.frontends.flink import modules as flink_modules
from flowlaw.spec.jobs import spark_imports

_BEAM, _MODEL_OF_BEAM = "apache_beam", "flowlaw.spec.frontends.beam.scripts"
_API_OF_PACKAGE = {"pyspark": "spark", "pyflink": "flink", _BEAM: "beam", "dask": "dask"}


def api_of(script: ast.Module) -> str:
    """Return the engine that a script imports."""
    names: set[str] = set()
    for node in ast.walk(script):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.add((node.module or "").partition(".")[0])
    return next((api for package, api in _API_OF_PACKAGE.items() if package in names), "spark")


def has_beam() -> bool:
    """Return whether a script has needed Beam in this process."""
    return _MODEL_OF_BEAM in sys.modules


def load_beam() -> None:
    """Beam takes seconds to load, which no single run should be charged with."""
    # It warns of optional parts, and so would set up logging before the script can.
    logging.root.addHandler(quiet := logging.NullHandler())
    with suppress(ImportError):  # the script meets this itself, at its own line
        importlib.import_module(_MODEL_OF_BEAM)
    logging.root.removeHandler(quiet)


class _AfterBeam(importlib.abc.MetaPathFinder):
    """Calls `then` as soon as anything has imported Beam."""

    def __init__(self, then: Callable[[], None]) -> None:
        self._then: Callable[[], None] | None = then

    def find_spec(self, name: str, *_search: Any) -> Any:
        if name != _BEAM or (then := self._then) is None:
            return None
        self._then = None
        spec: Any = importlib.util.find_spec(name)
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_call(module: ModuleType) -> None:
                load(module)
                then()

            spec.loader.exec_module = load_and_call
        return spec


@contextmanager
def modelled() -> Iterator[None]:
    """Spark, Dask and Flink get stand-ins. The real Beam builds a pipeline, which is read."""
    with ExitStack() as stack:
        stack.enter_context(spark_imports.imports_redirected())
        stack.enter_context(dask_modules.IMPORTS.everywhere())
        stack.enter_context(flink_modules.IMPORTS.everywhere())

        def model_beam() -> None:
            stack.enter_context(importlib.import_module(_MODEL_OF_BEAM).pipelines_modelled())

        if sys.modules.get(_BEAM) is not None:
            model_beam()
        else:
            sys.meta_path.insert(0, finder := _AfterBeam(model_beam))
            stack.callback(sys.meta_path.remove, finder)
        yield
