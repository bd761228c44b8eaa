"""Loads one revision of a job, with modules of its own. It must be called in the sandbox."""

import contextlib
import copy
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowlaw import loader, targets
from flowlaw.diff.discovery import notebooks
from flowlaw.diff.discovery.changes import Version
from flowlaw.diff.inputs import dialects, extensions, recorded, shapes
from flowlaw.diff.platform import chance, command_lines, detours
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, is_library_file
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.jobs.job import Job, Parameter
from flowlaw.spec.python.loader import Checkout, import_root

_EXTENSIONS: dict[Checkout | None, extensions.Extensions] = {}


class Bound(Job):
    """A job with values for some parameters, which takes the others in an order of our choice."""

    def __init__(self, job: Job, free: list[str], fixed: dict[str, Any], home: Path | None) -> None:
        vars(self).update(vars(job))
        self._signature, self._free, self._fixed, self._home = job._parameters, free, fixed, home
        by_name = {p.name: p for p in job._parameters}
        contexts = [p for p in job._parameters if p.is_context]
        self._parameters = [*contexts, *(_required(by_name[name]) for name in free)]

    def arguments(self, session: Session, count: int, plain: dict[int, Any]) -> list[Any]:
        given = super().arguments(session, count, plain)
        values = self._fixed | {p.name: x for p, x in zip(self._parameters, given, strict=True)}
        return [_fresh(values[p.name]) for p in self._signature if p.name in values]

    @contextlib.contextmanager
    def running(self, session: Session) -> Iterator[None]:
        moved = contextlib.chdir(self._home) if self._home else contextlib.nullcontext()
        chance.restart()
        with (
            moved,
            extensions.in_place(_EXTENSIONS.get(self.checkout, {})),
            super().running(session),
        ):
            yield


class Seeded(Script):
    around: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext

    @contextlib.contextmanager
    def running(self, *given: Any, **named: Any) -> Iterator[dict[str, Any]]:
        chance.restart()
        with self.around(), super().running(*given, **named) as namespace:
            yield namespace | self.own_globals

    @property
    def own_globals(self) -> dict[str, Any]:
        """A file with relative imports is run as a module of its package."""
        is_module = re.search(r"(?m)^from \.", self.text)
        name = import_root(Path(self.path))[1] if is_module else ""
        return {"__package__": name.rpartition(".")[0] or None}


def _required(parameter: Parameter) -> Parameter:
    return Parameter(parameter.name, parameter.hint, parameter.role, required=True)


def _fresh(value: Any) -> Any:
    """One run must not see what another has done to an argument."""
    if recorded.is_object(value) and hasattr(value, "__dict__"):
        vars(twin := copy.copy(value)).update(_fresh(vars(value)))
        return twin
    if type(value) is dict:
        return {key: _fresh(item) for key, item in value.items()}
    return list(map(_fresh, value)) if type(value) is list else value


def defaults(job: Job) -> dict[str, Any]:
    declared: list[inspect.Parameter] = job._declared()
    return {p.name: p.default for p in declared if p.default is not p.empty}


def counterpart(path: Path, working: Path, root: Path) -> Path:
    """Return where a path of the working tree is in the revision at `root`."""
    is_own = path.is_relative_to(working) and not is_library_file(f"{path}{os.sep}")
    other = root / path.relative_to(working) if is_own else path
    return other if other.exists() else path


@contextlib.contextmanager
def inside(root: Path, working: Path, version: Version) -> Iterator[None]:
    """Have the search path lead to this revision, also where the project is installed in place."""
    before = list(sys.path)
    moved = (counterpart(Path(x).resolve(), working, root) for x in before)
    sys.path[:] = map(str, [*moved, *(root / x for x in version.roots)])
    try:
        with contextlib.chdir(counterpart(Path.cwd(), working, root)):
            yield
    finally:
        sys.path[:] = before


def load(
    version: Version, root: Path, working: Path, settings: dict[str, Any], inventor: Inventor
) -> Job | Seeded:
    path, name = root / version.place.file, version.place.name
    if version.error:
        raise FlowlawError(f"cannot read {version.place.file}: {version.error}")
    with inside(root, working, version):
        if engine := inventor.made.get(dialects.LABEL):
            return dialects.translated(path, engine)
        if notebooks.is_plain_query(path):
            return targets.query_in(path, settings.get("dialect", "spark"))
        if name is None:
            if (arguments := settings.get("arguments")) is None:
                arguments = command_lines.by_position(version.text, inventor)
            if not isinstance(arguments, list):
                raise FlowlawError("the arguments of a script are a list")
            script = _runnable(path, _widgets(version.text, settings, inventor))
            return Seeded(str(script), list(map(str, arguments)))
        with extensions.set_aside(added := extensions.Extensions()):
            module = loader.module_at(path)
        checkout = Checkout.of(vars(module))
        assert checkout is not None
        _EXTENSIONS[checkout] = added
        with checkout.active():
            function = shapes.function_in(module, name, path, version.shape, inventor)
            if detours.LABEL in inventor.made and inspect.isfunction(function):
                function = detours.with_plain_result(function)
            job = Job(function, settings.get("api"), checkout)
    job._parameters = [_as_it_is_used(p, version.text) for p in job._parameters]
    _require_own_modules(job, root, working, version)
    return job


def _as_it_is_used(parameter: Parameter, text: str) -> Parameter:
    """A session may go by any name, and even by that of a context."""
    uses = r"read|readStream|sql|table|createDataFrame|sparkContext"
    is_named = re.fullmatch(r"(?i)sc|ss|session|\w*spark\w*|(sql|hive)_?c\w+", parameter.name)
    is_session = is_named and re.search(rf"\b{parameter.name}\.({uses})\b", text)
    is_open = parameter.hint is None and parameter.required
    return (
        replace(parameter, role="SparkSession")
        if is_session and (is_open or parameter.name == "sc")
        else parameter
    )


def _widgets(text: str, settings: dict[str, Any], inventor: Inventor) -> dict[str, Any]:
    """A widget with no default gets its value from whoever starts the notebook."""
    widgets = dict(settings.get("widgets", {}))
    for name in re.findall(r"widgets\.get\('([^']+)'\)", text):
        declared = rf"widgets\.(?!get)\w+\((name=)?'{re.escape(name)}', (?!'')"
        if name not in widgets and not re.search(declared, text):
            widgets[name] = inventor.note(f"widget {name}", inventor.string(name), name)
    for name, usual in re.findall(r"widgets\.text\((?:name=)?'([^']+)', '([^'\\]+)'", text):
        if (
            name not in widgets
            and (other := inventor.instead(f"widget {name}", name, usual)) != usual
        ):
            widgets[name] = other
    return widgets


def _runnable(path: Path, widgets: dict[str, Any]) -> Path:
    if not notebooks.is_notebook(path):
        return path
    script = path.with_name(f"{path.name}.py")
    script.write_text(notebooks.script(path, widgets), "utf-8")  # only in the sandbox's view
    return script


def _require_own_modules(job: Job, root: Path, working: Path, version: Version) -> None:
    """An import hook may lead to the working tree, and then a job would be compared with itself."""
    if root != working:
        modules = [*sys.modules.values(), *(job.checkout.modules.values() if job.checkout else ())]
        files = {getattr(module, "__dict__", {}).get("__file__") for module in modules}
        if shared := [x for x in sorted(version.files) if str(working / x) in files]:
            raise FlowlawError(f"the old revision would import {shared[0]} from the working tree")
