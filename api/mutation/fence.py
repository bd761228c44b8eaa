"""Keeps what a mutant writes inside temporary folders."""

import functools
import inspect
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pytest

from flowlaw.mutation.contexts import running_spark
from flowlaw.semantics import sandbox
from flowlaw.semantics.sandbox import redirection
from flowlaw.spec.errors import Refused
from flowlaw.spec.inputs.files import local_path

_WRITERS = "csv insertInto jdbc json orc parquet save saveAsTable text xml".split()


class Fence:
    def __init__(self, config: pytest.Config, scratch: str) -> None:
        self._scratch, self._project = scratch, config.rootpath.resolve()
        self.has_private_files: Callable[[], bool] = lambda: True  # as only a fork can tell
        system = Path(tempfile.gettempdir()).resolve()
        # A project may itself lie in the folder for temporary files.
        holds_project = any(x.is_relative_to(system) for x in (self._project, Path.cwd()))
        self._temporary = [] if holds_project else [str(system)]
        if factory := getattr(config, "_tmp_path_factory", None):
            self._temporary.append(str(factory.getbasetemp()))

    def enclosure(self) -> Callable[[int | None], AbstractContextManager[None]]:
        """Return what holds the tests of a process, given the descriptor that a fork answers on."""
        aliases = redirection.aliases()  # in a fork, this search would copy most of the memory
        return lambda channel: (
            self._in_this_process() if channel is None else self._in_a_fork(channel, aliases)
        )

    @contextmanager
    def _in_a_fork(self, channel: int, aliases: list[redirection.Alias]) -> Iterator[None]:
        home = tempfile.mkdtemp(dir=self._scratch)
        with sandbox.for_tests(home, str(self._project), self._temporary, channel, aliases) as test:
            self.has_private_files = test
            yield

    @contextmanager
    def _in_this_process(self) -> Iterator[None]:
        """A JVM that is running already cannot be bound, so its ways of saving are closed."""
        folders = [*self._temporary]
        with pytest.MonkeyPatch.context() as patch:
            if (context := running_spark()) is not None:
                folders.append(os.path.dirname(os.path.realpath(context._temp_dir)))
                rdd, writer = sys.modules["pyspark"].RDD, sys.modules["pyspark.sql"].DataFrameWriter
                savers = [(rdd, name) for name in dir(rdd) if name.startswith("saveAs")]
                for cls, name in savers + [(writer, x) for x in _WRITERS if hasattr(writer, x)]:
                    patch.setattr(cls, name, _only_within(folders, getattr(cls, name)))
            with sandbox.private_view(sandbox.Effects.LOCAL, folders) as view:
                folders.append(view.root)
                yield


def _only_within(folders: list[str], save: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(save)
    def checked(*arguments: Any, **named: Any) -> Any:
        path = inspect.signature(save).bind(*arguments, **named).arguments.get("path")
        is_local = path is not None and "://" not in str(path).removeprefix("file:")
        if not (is_local and any(map(local_path(str(path)).resolve().is_relative_to, folders))):
            raise Refused(f"a mutant cannot {save.__name__} outside temporary folders")
        return save(*arguments, **named)

    return checked
