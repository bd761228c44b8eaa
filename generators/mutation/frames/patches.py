"""A job that runs with other code in some of its functions, on stand-ins or on real Spark."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.jobs.job import Job


class Setting(NamedTuple):
    """The value that an attribute is to have, or if it `is_global`, a name in a function."""

    owner: Any
    name: str
    value: Any
    is_global: bool = False


@dataclass(frozen=True)
class Patch:
    settings: tuple[Setting, ...] = ()

    @contextmanager
    def applied(self) -> Iterator[None]:
        with ExitStack() as undo:
            for owner, name, value, is_global in self.settings:
                if is_global:
                    undo.callback(owner.__globals__.update, {name: owner.__globals__[name]})
                    owner.__globals__[name] = value
                else:
                    undo.callback(setattr, owner, name, getattr(owner, name))
                    setattr(owner, name, value)
            yield

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function, updated=())
        def patched(*arguments: Any, **keywords: Any) -> Any:
            with self.applied():
                return function(*arguments, **keywords)

        return patched

    def moved(self, old: Any, new: Any) -> "Patch":
        """Return the patch that does to `new` what this one does to `old`."""
        return Patch(tuple(x._replace(owner=new) if x.owner is old else x for x in self.settings))


class PatchedJob(Job):
    original: Job
    patch: Patch

    def __init__(self, job: Job, patch: Patch, name: str | None = None) -> None:
        if isinstance(job, PatchedJob):
            patch = Patch(job.patch.settings + patch.settings)
            job = job.original
        vars(self).update(vars(job), frames=None, shortcut=None)
        self.original, self.patch, self.name = job, patch, name or job.name
        self.native = patch.around(job.native)

    @contextmanager
    def running(self, session: Session) -> Iterator[None]:
        with self.patch.applied(), super().running(session):
            yield
