"""Lets a job import a dependency of its project that is not installed. Using it is refused."""

import importlib.abc
import importlib.machinery
import re
import sys
import traceback
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from flowlaw.spec.errors import Refused

# Clusters come with these, so projects seldom list them.
_OF_PLATFORMS = ("boto3", "botocore", "awswrangler", "databricks")
_LOGGING = re.compile(r"(?i)log.*\.(get_?logger|bind|debug|info|warning|error|exception)$")
_LISTS = ("*requirements*.txt", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "env*.yml")


def is_dependency(package: str, root: Path, files: Collection[str], text: str) -> bool:
    """Return whether the project lists a package, or uses it elsewhere than in the job's `text`.

    Any other name that cannot be imported may be a slip, which must not be hidden.
    """
    top, folders = package.partition(".")[0], {root / x for y in files for x in Path(y).parents}
    if any((x / top).is_dir() or (x / f"{top}.py").exists() for x in folders):
        return False
    lists = (x for folder in folders for pattern in _LISTS for x in folder.glob(pattern))
    listed = re.compile(rf"(?im)(^|[\s\"'_-]|py){re.sub('[._]', '[-_.]', package)}\b")
    used = re.compile(rf"\bfrom {package}\b|\b{package}\.\w")
    return (
        top in _OF_PLATFORMS
        or any(listed.search(x.read_text("latin-1")) for x in lists)
        or (top not in text and any(used.search((root / x).read_text("latin-1")) for x in files))
    )


class _Absent(ModuleType):
    """A module, or anything that was taken from one."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.endswith(("Error", "Exception", "Warning")):  # for `except`, and for filters
            setattr(self, name, type(name, (Warning,), {}))
            return vars(self)[name]
        return _Absent(f"{self.__name__}.{name}")

    def __call__(self, *_given: Any, **_named: Any) -> Any:
        """An import may make clients and apply decorators, of which the job may need none."""
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        if not (_LOGGING.search(self.__name__) or "<frozen importlib._bootstrap>" in files):
            self._refuse()
        return self

    def _refuse(self, *_given: Any) -> NoReturn:
        raise Refused(f"it uses {self.__name__}, whose package is not installed")

    def __getitem__(self, _key: Any) -> Any:
        return self

    def __or__(self, _other: Any) -> Any:
        return Any  # in an annotation

    def __mro_entries__(self, _bases: Any) -> tuple[type]:
        def new(_cls: type, *_given: Any, **_named: Any) -> NoReturn:
            self._refuse()

        return (type("Absent", (), {"__new__": new}),)

    __ror__ = __or__
    __bool__ = __iter__ = __str__ = _refuse


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, package: str) -> None:
        self.package = package

    def find_spec(self, name: str, *_search: Any) -> importlib.machinery.ModuleSpec | None:
        is_ours = f"{name}.".startswith(f"{self.package}.")
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
