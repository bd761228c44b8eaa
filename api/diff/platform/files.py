"""The files that a job expects to find: those sent with it, and text that it reads by path."""

import io
import itertools
import os
import re
import shutil
import sys
import tempfile
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from flowlaw.diff.platform.inventions import DAY, Inventor
from flowlaw.spec.errors import caller_location, is_user_frame
from flowlaw.spec.frontends.columns import functions
from flowlaw.spec.frontends.frames import store
from flowlaw.spec.jobs import spark_imports


def send(roots: Sequence[Path], inventor: Inventor) -> None:
    """Have `SparkFiles` hold the files of its revision that the job names, as `--files` would."""
    folders = {root: Path(tempfile.mkdtemp()) for root in roots}
    store.COPIES |= {str(folders[roots[0]]): str(folders[roots[1]])}
    for root, text in zip(roots, inventor.texts, strict=True):
        for name in re.findall(r"'(\w[\w/-]*\.\w+)'", text):
            if (root / name).is_file():
                shutil.copy(root / name, folders[root])
                inventor.note(f"--files {Path(name).name}", name)

    def folder() -> str:
        caller = Path(where.file if (where := caller_location()) else "")
        return str(next((y for x, y in folders.items() if x in caller.parents), folders[roots[1]]))

    members = {"getRootDirectory": folder, "get": lambda name: f"{folder()}/{name}"}
    spark_imports.MEMBERS["pyspark.SparkFiles"] = members


@contextmanager
def kept_apart(names: Collection[str], roots: Sequence[Path], opened: set[str]) -> Iterator[None]:
    """Have each revision read its own text of the changed files, and note those that it opens.

    What Spark reads is an input, which is the same for both.
    """
    real = io.open

    def opening(file: Any, mode: str = "r", *given: Any, **named: Any) -> Any:
        path = Path(os.path.abspath(file)) if isinstance(file, str | os.PathLike) else None
        name = next((x for x in names for root in roots if path == root / x), None)
        if path and not name and "r" in mode and not path.exists():  # by its deployed path
            name = next((x for x in names if path.as_posix().endswith(f"/{x}")), None)
            file = roots[1] / name if name else file
        if name and (where := caller_location()) and not _is_for_spark():
            opened.add(name)
            if "r" in mode and roots[0] in Path(where.file).parents and name not in written:
                file = roots[0] / name
            written.update([name] * ("r" not in mode))
        return real(file, mode, *given, **named)

    written: set[str] = set()
    with mock.patch("io.open", opening), mock.patch("builtins.open", opening):
        yield


def _is_for_spark() -> bool:
    frames = (x for x, _ in traceback.walk_stack(sys._getframe()))
    inner = itertools.takewhile(lambda x: not is_user_frame(x), frames)
    return any(x.f_globals["__name__"].startswith("flowlaw.spec.") for x in inner)


def name_the_input(inventor: Inventor) -> bool:
    """Have all rows come from one file."""
    name = inventor.note("input_file_name()", f"file:///input/{DAY}/part-0")
    functions.NAMES["input_file_name"] = lambda: functions.lit(name)
    return True
