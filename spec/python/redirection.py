"""Gives a job stand-ins for an engine's modules. Other code goes on seeing the real ones."""

import builtins
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from flowlaw.spec.errors import is_user_code

_ALL_USER_CODE: dict[str, Any] = {}  # in place of one module's namespace


class Redirection:
    """Runs may nest, or overlap in threads. The first puts stand-ins in, and the last one out.

    `module` gives the stand-in for a dotted name within `packages`. `stand_in` gives that for an
    object which has been imported already, or None if it is not the engine's.
    """

    def __init__(
        self,
        packages: tuple[str, ...],
        module: Callable[[str], Any],
        stand_in: Callable[[Any], Any],
    ) -> None:
        self._packages, self._module, self._stand_in = packages, module, stand_in
        self._lock = threading.Lock()
        self._running: tuple[dict[str, Any], ...] = ()  # the namespace of each run
        self._real: dict[int, dict[str, Any]] = {}
        self._real_import = builtins.__import__

    @contextlib.contextmanager
    def within(self, namespace: dict[str, Any]) -> Iterator[None]:
        """Redirect what one module has imported, and what its functions import."""
        self._begin(namespace)
        try:
            yield
        finally:
            self._end(namespace)

    def everywhere(self) -> contextlib.AbstractContextManager[None]:
        """Redirect the imports of a whole script, and of each module of the user's."""
        return self.within(_ALL_USER_CODE)

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> Any:
        package = name.partition(".")[0]
        if level == 0 and package in self._packages and globals and self._serves(globals):
            return self._module(name if fromlist else package)
        return self._real_import(name, globals, locals, fromlist, level)

    def _serves(self, importer: dict[str, Any]) -> bool:
        name = importer.get("__name__")
        if any(job is _ALL_USER_CODE for job in self._running):
            return is_user_code(str(name), str(importer.get("__file__")))
        return any(name == job.get("__name__") for job in self._running)

    def _begin(self, namespace: dict[str, Any]) -> None:
        with self._lock:
            if id(namespace) not in self._real:
                names = list(namespace.items())
                found = {alias: new for alias, old in names if (new := self._stand_in(old))}
                self._real[id(namespace)] = {alias: namespace[alias] for alias in found}
                namespace.update(found)
            if not self._running:
                self._real_import, builtins.__import__ = builtins.__import__, self._import
            self._running += (namespace,)

    def _end(self, namespace: dict[str, Any]) -> None:
        with self._lock:
            places = [i for i, job in enumerate(self._running) if job is namespace]
            self._running = self._running[: places[0]] + self._running[places[0] + 1 :]
            if len(places) == 1:
                namespace.update(self._real.pop(id(namespace)))
            if not self._running:
                builtins.__import__ = self._real_import
