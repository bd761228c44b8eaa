"""What other code may have changed before a function is called. From then on it is unknown."""

import inspect
from collections.abc import Iterable
from typing import Any

from flowlaw.diff.outlines import unknowns
from flowlaw.diff.outlines.forms import form
from flowlaw.diff.outlines.syntax.stores import ANY, Stores
from flowlaw.diff.outlines.terms import give_up, term
from flowlaw.diff.outlines.traces import Run


class History:
    """Only the `names` that a job spells can matter to it."""

    def __init__(self, run: Run, names: frozenset[str], *stores: Stores) -> None:
        self._run, self._names = run, names
        self._seen: set[int] = set()
        self._variables = {name for x in stores for name in x.variables}
        self._attributes = {name for x in stores for name in x.attributes}
        if ANY in self._attributes:
            give_up()

    def forget_globals(self, homes: dict[str, dict[str, Any]]) -> None:
        """`homes` are the namespaces of the job's files."""
        for file, home in homes.items():
            for name in sorted((self._variables | self._attributes) & self._names & {*home}):
                first = home[name]
                if not (unknowns.is_unknown(first) or inspect.ismodule(first)):
                    home[name] = self._unknown(f"{file}:{name}", first)
                    for other in homes.values() if type(first) in (list, dict) else ():
                        other.update({x: home[name] for x, y in other.items() if y is first})
            for name in sorted(self._names & {*home}):
                self._forget_within(home[name], f"{file}:{name}")

    def forget_attributes(self, instance: Any) -> None:
        """A method may also set one that its object was made without."""
        if "setattr" in self._names:
            give_up()
        self._forget_within(instance, "self", self._attributes & self._names)

    def _forget_within(self, value: Any, label: str, more: Iterable[str] = ()) -> None:
        cls = value if issubclass(type(value), type) else type(value)
        if cls not in self._run.classes or id(value) in self._seen:
            return
        self._seen.add(id(value))
        for name in sorted(self._names & {*getattr(value, "__dict__", ()), *vars(cls), *more}):
            first = inspect.getattr_static(value, name, None)
            if name not in self._attributes:
                self._forget_within(first, f"{label}.{name}")
            elif cls is value:
                setattr(cls, name, self._unknown(f"{label}.{name}", first))
            else:
                vars(value)[name] = self._unknown(f"{label}.{name}", first)

    def _unknown(self, label: str, first: Any) -> Any:
        self._run.note(term("starts", label, form(self._run, first)), changes="nothing")
        return unknowns.variable(label, "", self._run)
