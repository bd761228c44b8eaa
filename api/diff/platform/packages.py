"""Lets a job import a package that is not installed. A use that may reach the result is refused."""

import dis
import functools
import importlib.abc
import importlib.machinery
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from datetime import date
from fnmatch import fnmatch
from pathlib import Path, PurePath
from types import FrameType, ModuleType
from typing import Any, NoReturn

from flowlaw.diff.discovery.dependencies import digest
from flowlaw.diff.platform.inventions import Bundle, Inventor
from flowlaw.spec.analysis.frames import Frame, literal_frame
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import Write
from flowlaw.spec.frontends.spark.context import RUNNING
from flowlaw.spec.relations import datatypes as dt

Side = tuple[Path, Collection[str]]  # a revision's folder, and the files of a job in it
REQUEST = "request to a service"
# Clusters come with these, so projects seldom list them.
_OF_PLATFORMS = ("boto3", "botocore", "awswrangler", "databricks")
# These are of use only with their services, so they are stood in for even where they are installed.
SERVICES = ("boto3", "botocore", "awswrangler", "prefect", "sentry_sdk", "mlflow", "wandb")
_LISTS = ("*requirements*.txt", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "env*.yml")
_IDLE = re.compile(
    r"(structlog|loguru|logzero|coloredlogs|sentry_sdk)\..*|tenacity\.(stop|wait|retry|before)_\w+"
    r"|dotenv\.(load|find)_dotenv|(?i:.*log.*\.(get_?logger|bind|debug|info|warning|error|exception))"
)
# These schedule, repeat or watch a function, and hand on what it returns.
_TRANSPARENT = re.compile(
    r"prefect\.(task|flow)|airflow\.(decorators|sdk)\.task|dagster\.(op|asset)|backoff\.on_exception"
    r"|(tenacity|retry|retrying)\.retry|typeguard\.typechecked|beartype\.beartype|loguru\.logger\.catch"
)
_CLIENT = re.compile(r".*\.(client|resource|Session|\w*Client|Bucket|Table|Object|Config)")
# Where the answer to a question is dropped, the job asks in order to see whether it raises.
_QUESTION = re.compile(r".*\.(get|head|describe|list|load|download|check|exists)\w*")
_ENGINE = ("flowlaw.semantics.relations.", "flowlaw.semantics.reference.evaluator")
_SCALARS = (str, bytes, int, float, date, PurePath)


def is_dependency(package: str, sides: Sequence[Side], text: str, importer: list[str]) -> bool:
    """Return whether a name that cannot be imported is a package, and no slip in the job's `text`.

    It is if the project lists it, uses it elsewhere, or imports it in both revisions.
    """
    top = package.partition(".")[0]
    folders = {root / x for root, files in sides for file in files for x in Path(file).parents}
    if any((x / top).is_dir() or (x / f"{top}.py").exists() for x in folders):
        return False
    lists = (x for folder in folders for pattern in _LISTS for x in folder.glob(pattern))
    listed = re.compile(rf"(?im)(^|[\s\"'_-]|py){re.sub('[._]', '[-_.]', package)}\b")
    sources = ["".join((root / x).read_text("latin-1") for x in files) for root, files in sides]
    everywhere = [*sources, *(Path(x).read_text("latin-1") for x in importer)]
    return (
        top in _OF_PLATFORMS
        or any(listed.search(x.read_text("latin-1")) for x in lists)
        or all(re.search(rf"\b(from|import) {package}\b", x) for x in sources)
        or (
            top not in text
            and any(re.search(rf"\bfrom {package}\b|\b{package}\.\w", x) for x in everywhere)
        )
    )


def is_ignored(module: str, root: Path) -> bool:
    """Return whether the project keeps a module out of git by name, as it does local settings."""
    name, path = f"{module.rpartition('.')[2]}.py", root / ".gitignore"
    lines = path.read_text("latin-1").split() if path.is_file() else []
    return any(fnmatch(name, x.rpartition("/")[2]) for x in lines if re.search(r"\w\.py$", x))


def spelled(value: Any) -> str | None:
    """Return the text of plain data, and None for anything else."""
    if isinstance(value, _Absent):
        return f"{value.__name__}{value._made_with}"
    if type(value) in (list, tuple, dict):
        parts = [*map(spelled, value.items() if isinstance(value, dict) else value)]
        return None if None in parts else repr(parts)
    return repr(value) if value is None or isinstance(value, _SCALARS) else None


def request(title: str, given: str | Frame) -> None:
    """It counts as an output, so both revisions must make it alike, after the same writes."""
    if getattr((session := RUNNING.get()).backend, "writes", False):
        return None  # a module is being imported, and no run has begun
    if SparkSession not in session.contexts:
        raise Refused(f"it uses {title}, which cannot be run here")
    store = SparkSession.of(session).catalog._store
    if isinstance(given, str):
        text = digest(given, *(write.title for write in store.writes))  # it may hold secrets
        if hasattr(session.backend, "transcript"):  # a write would put what a script shows aside
            return print(f"{REQUEST}: {title} {text}")
        given = literal_frame([(text,)], dt.struct([(REQUEST, dt.STRING, False)]))
    return store.writes.append(Write(title, REQUEST, (), given))


def differ(outcomes: list[Any]) -> bool:
    """Return whether the runs with these outcomes may have made different requests."""
    printed = {(*sorted(re.findall(rf"{REQUEST}: [^']*", repr(x))),) for x in outcomes}
    return len(printed) > 1 or f"({REQUEST})" in repr(outcomes)


def _drops_the_value(caller: FrameType) -> bool:
    later = (x for x in dis.get_instructions(caller.f_code) if x.offset > caller.f_lasti)
    return next(later).opname == "POP_TOP"


def _transparent(*given: Any, **_options: Any) -> Any:
    if len(given) != 1 or not inspect.isfunction(given[0]):
        return _transparent
    function: Callable[..., Any] = given[0]

    @functools.wraps(function)
    def run(*given: Any, wait_for: Any = None, **named: Any) -> Any:  # as Prefect orders tasks
        return function(*given, **named)

    return function if "wait_for" in inspect.signature(function).parameters else run


class _Absent(ModuleType):
    """A module, or anything that was taken from one. `made_with` is the arguments of a client."""

    def __init__(self, name: str, made_with: str = "") -> None:
        super().__init__(name)
        self._made_with = made_with

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.endswith(("Error", "Exception", "Warning")):  # for `except`, and for filters
            setattr(self, name, type(name, (Warning,), {}))
            return vars(self)[name]
        own = f"{self.__name__}.{name}"
        return _transparent if _TRANSPARENT.fullmatch(own) else _Absent(own, self._made_with)

    def __call__(self, *given: Any, **named: Any) -> Any:
        name, arguments = self.__name__, spelled([given, named])
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        if any(map(inspect.isfunction, given)) and not _drops_the_value(frames[0]):
            return _Absent(f"a decorator of {name.partition('.')[0]}")
        if _IDLE.fullmatch(name):
            return self
        if arguments and _CLIENT.fullmatch(name):
            return _Absent(name, self._made_with + arguments)
        if any(x.f_code.co_filename == "<frozen importlib._bootstrap>" for x in frames):
            return _Absent(f"{name}()")  # an import may make things that the job does not need
        is_in_task = any(x.f_globals.get("__name__", "").startswith(_ENGINE) for x in frames)
        is_order = self._made_with and not _QUESTION.fullmatch(name) and _drops_the_value(frames[0])
        if not arguments or not is_order or is_in_task:
            self._refuse()
        return request(name, self._made_with + arguments)

    def _refuse(self, *_given: Any) -> NoReturn:
        raise Refused(f"it uses {self.__name__}, which is not installed or needs its service")

    def __getitem__(self, _key: Any) -> Any:
        return self

    def __bool__(self) -> bool:
        return self.__spec__ is not None or self._refuse()  # a module is true

    def __eq__(self, other: object) -> bool:
        return self._refuse() if isinstance(other, (*_SCALARS, list, dict)) else self is other

    def __or__(self, _other: Any) -> Any:
        return Any  # in an annotation

    def __mro_entries__(self, _bases: Any) -> tuple[type]:
        def new(_cls: type, *_given: Any, **_named: Any) -> NoReturn:
            self._refuse()

        return (
            type(
                "Absent", (), {"__new__": new, "__init_subclass__": lambda _cls, **_options: None}
            ),
        )

    __hash__ = ModuleType.__hash__
    __ror__ = __or__
    __iter__ = __str__ = __len__ = __index__ = __fspath__ = __enter__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __mul__ = __rmul__ = _refuse
    __exit__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = __setitem__ = _refuse


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """With an `inventor`, the module holds settings, whose values are made up."""

    def __init__(self, package: str, inventor: Inventor | None = None) -> None:
        self.package, self.inventor = package, inventor

    def find_spec(self, name: str, *_search: Any) -> importlib.machinery.ModuleSpec | None:
        is_ours = f"{name}.".startswith(f"{self.package}.")
        spec = importlib.machinery.ModuleSpec(name, self, is_package=not self.inventor)
        return spec if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        if self.inventor is None:
            return _Absent(spec.name)
        module = ModuleType(spec.name)
        vars(module)["__getattr__"] = Bundle(self.inventor, spec.name).__getattr__
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass
