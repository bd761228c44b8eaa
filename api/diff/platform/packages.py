"""Lets a job import a package that is not installed, or that is of use only with its service."""

import importlib.abc
import importlib.machinery
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from types import ModuleType
from typing import Any

from flowlaw.diff.platform.answers import Answer
from flowlaw.diff.platform.inventions import Bundle, Inventor

Side = tuple[Path, Collection[str]]  # a revision's folder, and the files of a job in it
# Clusters come with these, so projects seldom list them.
_OF_PLATFORMS = "boto3 botocore awswrangler databricks sklearn scipy matplotlib seaborn".split()
# These are of use only with their services, so they are stood in for even where they are installed.
SERVICES = (
    *"boto3 botocore awswrangler prefect sentry_sdk mlflow wandb requests httpx psycopg2".split(),
    "airflow",
    *"psycopg pg8000 pymysql pyodbc pymongo redis kafka confluent_kafka elasticsearch".split(),
    *"minio paramiko slack_sdk kaggle kagglehub hdfs azure snowflake google.cloud pydeequ".split(),
)
_LISTS = ("*requirements*.txt", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "env*.yml")


def _folders(sides: Sequence[Side]) -> set[Path]:
    return {root / x for root, files in sides for file in files for x in Path(file).parents}


def lists_in(folders: Iterable[Path]) -> Iterator[str]:
    """Yield the text of each file that lists dependencies."""
    paths = (x for folder in folders for pattern in _LISTS for x in sorted(folder.glob(pattern)))
    return (x.read_text("latin-1") for x in paths)


def is_own(package: str, sides: Sequence[Side]) -> bool:
    top = package.partition(".")[0]
    wraps = re.compile(rf"(?m)^(from|import) {top}\b")  # a module may be named after its library
    files = (x / f"{top}.py" for x in _folders(sides))
    is_module = any(x.exists() and not wraps.search(x.read_text("latin-1")) for x in files)
    return is_module or any(any((x / top).rglob("*.py")) for x in _folders(sides))


def is_dependency(package: str, sides: Sequence[Side], text: str, importer: list[str]) -> bool:
    """Return whether a name that cannot be imported is a package, and no slip in the job's `text`.

    It is if the project lists it, uses it elsewhere, or imports it in both revisions.
    """
    top, folders = package.partition(".")[0], _folders(sides)
    if is_own(package, sides):
        return False
    listed = re.compile(rf"(?im)(^|[\s\"'_-]|py){re.sub('[._]', '[-_.]', package)}\b")
    sources = ["".join((root / x).read_text("latin-1") for x in files) for root, files in sides]
    installs = re.findall(r"[%!]pip install.*", sources[-1])  # as a notebook has them
    everywhere = [*sources, *(Path(x).read_text("latin-1") for x in importer)]
    return (
        top in _OF_PLATFORMS
        or any(map(listed.search, (*lists_in(folders), *installs)))
        or all(re.search(rf"\b(from|import) {package}\b", x) for x in sources)
        or (
            top not in text
            and any(re.search(rf"\bfrom {package}\b|\b{package}\.\w", x) for x in everywhere)
        )
    )


def is_lost(module: str, sides: Sequence[Side]) -> bool:
    """Return whether both revisions import a module of their own that neither has."""
    name = module.rpartition(".")[2]

    def lacks(root: Path, files: Collection[str]) -> bool:
        source = "".join((root / x).read_text("latin-1") for x in files)
        is_imported = re.search(rf"\b(from|import) [\w.]*\b{name}\b", source)
        return bool(is_imported) and not any(name in (Path(x).stem, *Path(x).parts) for x in files)

    return "." in module and all(lacks(*side) for side in sides)


def is_called(name: str, text: str) -> bool:
    return any(f"{x}(" in text for x in (name, *re.findall(rf"\b{name} as (\w+)", text)))


def is_ignored(module: str, root: Path) -> bool:
    """Return whether the project keeps a module out of git by name, as it does local settings."""
    name, path = f"{module.rpartition('.')[2]}.py", root / ".gitignore"
    lines = path.read_text("latin-1").split() if path.is_file() else []
    return any(fnmatch(name, x.rpartition("/")[2]) for x in lines if re.search(r"\w\.py$", x))


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """With an `inventor`, the module holds settings, whose values are made up, and functions."""

    def __init__(self, package: str, inventor: Inventor | None = None) -> None:
        self.package, self.inventor = package, inventor

    def find_spec(self, name: str, *_search: Any) -> importlib.machinery.ModuleSpec | None:
        is_ours = f"{name}.".startswith(f"{self.package}.")
        spec = importlib.machinery.ModuleSpec(name, self, is_package=not self.inventor)
        return spec if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        if self.inventor is None:
            return Answer(spec.name)
        module, text = ModuleType(spec.name), self.inventor.text
        settings, service = Bundle(self.inventor, spec.name), Answer(spec.name)
        vars(module)["__getattr__"] = lambda x: getattr(
            service if is_called(x, text) else settings, x
        )
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass
