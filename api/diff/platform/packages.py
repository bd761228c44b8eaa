"""Lets a job import a dependency of its project that is not installed. Using it is refused."""

import importlib.abc
import importlib.machinery
import re
import sys
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any, NoReturn

from flowlaw.spec.errors import Refused

# Clusters come with these, so projects seldom list them.
_OF_PLATFORMS = ("boto3", "botocore", "awswrangler", "databricks")
_LISTS = ("*requirements*.txt", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "env*.yml")


def is_dependency(package: str, root: Path, files: Iterable[str]) -> bool:
    """Any other name that cannot be imported may be a slip, which must not be hidden."""
    paths = {root / x for file in files for x in PurePosixPath(file).parents}
    if any((x / package).is_dir() or (x / f"{package}.py").exists() for x in paths):
        return False
    lists = (x for folder in paths for pattern in _LISTS for x in folder.glob(pattern))
    word = re.compile(rf"(?im)(^|[\s\"'-]|py){package.replace('_', '[-_]')}(?![\w])")
    return package in _OF_PLATFORMS or any(word.search(x.read_text("latin-1")) for x in lists)


class _Absent(ModuleType):
    """A module, or anything that was taken from one."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Absent(f"{self.__name__}.{name}")

    def __call__(self, *_given: Any, **_named: Any) -> Any:
        """An import may make clients and apply decorators, of which the job may need none."""
        caller = sys._getframe(1)
        if caller.f_code.co_name != "<module>" or caller.f_globals.get("__name__") == "__main__":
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
        is_ours = name.partition(".")[0] == self.package
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass
