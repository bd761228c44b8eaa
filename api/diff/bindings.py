"""What each parameter of a function gets: a table, a dataset, any value of a type, or one value."""

import functools
import os
import re
import typing
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowlaw import loader, targets
from flowlaw.diff import loading
from flowlaw.diff.changes import Change
from flowlaw.diff.tables import Declarations, Slot
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input, as_input, param
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.jobs.job import DATASETS, Job, Parameter

_SINGLE = re.compile(r"(^|_)(col|column|field|key|name|table|path)(_|$)|colName")
_COLUMNS = re.compile(r"^(?!new|out|target|result|prohib|forbid)(\w*_)?col(umn)?(s|_|Name|$)")
_SEVERAL = re.compile(r"(^|_)(cols|columns|fields|keys)(_|$)")


@dataclass
class Binding:
    jobs: list[Job] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    shown: dict[str, Any] = field(default_factory=dict)  # the values that the verdict is about
    has_guesses: bool = False
    columns: list[str] = field(default_factory=list)  # the guesses that name columns


@dataclass(frozen=True, repr=False)
class _Made:
    """Stands for an object such as a configuration, which each revision makes of its own class."""

    name: str

    def of(self, cls: Any, job: Job) -> Any:
        advice = f". Nothing else tells what {self.name} is"
        active = job.checkout.active() if job.checkout else nullcontext()
        with active, loader.running(f"making {self.name} with no arguments", advice):
            return cls()

    def __repr__(self) -> str:
        return "<made with its defaults>"


def _is_opaque(hint: Any) -> bool:
    """Return whether `hint` is a class of the user's whose instances cannot be drawn."""
    if not isinstance(hint, type) or hint.__module__.startswith(("builtins", "flowlaw", "pyspark")):
        return False
    try:
        param(hint)
    except FlowlawError:
        return True
    return False


def _namesakes(old: Job, new: Job) -> dict[str, str]:
    """Map the new parameters to the old: by name, and those that were renamed by position."""
    before, after = ([p.name for p in job.parameters if p.name[0] != "*"] for job in (old, new))
    gone, added = [x for x in before if x not in after], [x for x in after if x not in before]
    renamed = dict(zip(added, gone, strict=True)) if len(gone) == len(added) else {}
    return {name: name for name in after if name in before} | renamed


class Binder:
    def __init__(
        self, change: Change, settings: dict[str, Any], declarations: Declarations, root: Path
    ) -> None:
        self.change, self.settings = change, settings
        self.declarations, self.root = declarations, root

    def bound(self, old: Job, new: Job, call: dict[str, Any], home: Path | None) -> Binding:
        """Bind both revisions for one recorded `call`. The old one runs in the folder `home`."""
        if not isinstance(configured := self.settings.get("arguments", {}), dict):
            raise FlowlawError("the arguments of a function are a table of names and values")
        names = {p.name for job in (old, new) for p in job._declared()}
        if unknown := sorted({*configured, *self.settings.get("inputs", ())} - names):
            raise FlowlawError(f"the settings name the parameter {unknown[0]}, which it lacks")
        defaults = [loading.defaults(job) for job in (old, new)]
        # A recorded value may be a default, and then it would hide a change of that default.
        recorded = {
            name: value
            for name, value in call.get("arguments", {}).items()
            if not any(name in x and repr(x[name]) == repr(value) for x in defaults)
        }
        values, earlier = recorded | configured, _namesakes(old, new)
        binding, before = Binding(), {p.name: p for p in old.parameters}
        for p in (p for p in new.parameters if p.name in earlier):
            q = before[earlier[p.name]]
            if q.name in values:
                values = {p.name: values[q.name]} | values
            if p.name in values:
                values[q.name] = values[p.name]
            elif slot := self._slot(p, q, new, call, defaults):
                binding.slots.append(slot)
            elif p.required and q.required and _is_opaque(p.hint):
                values[p.name] = values[q.name] = _Made(p.name)
                binding.has_guesses = True
            elif p.required and q.required:
                values[p.name] = values[q.name] = guess = self._guess(p, q)
                if _COLUMNS.search(p.name):
                    binding.columns += [guess] if isinstance(guess, str) else guess
                binding.has_guesses = True
            elif p.required or q.required:  # callers have given it, or will now
                name, side = (q.name, 0) if p.required else (p.name, 1)
                values[p.name] = values[q.name] = defaults[side][name]
        free = [slot.label for slot in binding.slots]
        sides = (old, [earlier[x] for x in free], home), (new, free, None)
        for (job, own, folder), given in zip(sides, defaults, strict=True):
            declared = {p.name: p for p in job._declared()}
            fixed = {x: y for x, y in (given | values).items() if x in declared and x not in own}
            binding.shown |= fixed
            hints = {p.name: p.hint for p in job.parameters}
            fixed |= {x: y.of(hints[x], job) for x, y in fixed.items() if isinstance(y, _Made)}
            keywords = {x: y for x, y in fixed.items() if declared[x].kind.name == "KEYWORD_ONLY"}
            if keywords.keys() & values.keys():
                job = Job(functools.partial(job.native, **keywords), job.api, job.checkout)
            job.check_callable()
            for p in job.parameters:
                if p.name[0] == "*" and self._role(p, p) not in (None, "plain"):
                    raise FlowlawError(f"{p.name} stands for any number of datasets")
                if p.name[0] == "*":
                    binding.shown[p.name], binding.has_guesses = (), True
                elif p.name not in (*own, *fixed):
                    raise FlowlawError(
                        f"only one revision has the parameter {p.name}. Give it in `arguments`"
                    )
            binding.jobs.append(loading.Bound(job, own, fixed, folder))
        return binding

    def _role(self, p: Parameter, q: Parameter) -> str | None:
        seen = self.change.new.roles.get(p.name) or self.change.old.roles.get(q.name)
        declared = p.role or q.role
        return seen or declared if declared in (None, "plain") else declared

    def _slot(
        self, p: Parameter, q: Parameter, job: Job, call: dict[str, Any], defaults: list[Any]
    ) -> Slot | None:
        role, hint = self._role(p, q), q.hint if p.hint is None else p.hint
        if text := self.settings.get("inputs", {}).get(p.name):
            return self._configured(p.name, str(text), role, job)
        ddl = call.get("tables", {}).get(p.name) or call.get("tables", {}).get(q.name)
        if ddl or role == "frame":
            slot = self.declarations.slot(p.name)
            if slot.given or not ddl:
                return slot
            return self.declarations.from_ddl(slot, ddl, "recorded from the tests")
        if role in DATASETS:
            if hint is None:
                raise FlowlawError(
                    f"the type of the records of {p.name} is unknown. Annotate it, as in "
                    f"RDD[tuple[str, int]], or give it in `inputs` in [tool.flowlaw]"
                )
            return Slot(p.name, as_input(hint))
        if p.required and q.required:
            has_tables = "frame" in self.change.new.roles.values() or call.get("tables")
            is_name = hint is str or typing.get_origin(hint) is list
            is_free = hint is not None and not (is_name and (has_tables or not self._has_data()))
            return Slot(p.name, param(hint)) if is_free and not _is_opaque(hint) else None
        default = defaults[1].get(p.name)
        is_flag = isinstance(default, bool) and defaults[0].get(q.name) is default
        return Slot(p.name, param(bool)) if is_flag else None

    def _has_data(self) -> bool:
        return bool(set(self.change.new.roles.values()) & DATASETS.keys())

    def _configured(self, name: str, text: str, role: str | None, job: Job) -> Slot:
        declarations = self.declarations
        if declarations.meaning(text, {*declarations.known, *declarations.entries}):
            return declarations.slot(name, text)
        is_file = os.path.exists(path := self.root / text)
        if not is_file and re.match(r"[\w`]+ +\w", text):
            return declarations.from_ddl(Slot(name, entry=name), text, "from pyproject.toml")
        modules = list(job.checkout.modules.values()) if job.checkout else []
        given = targets.read_input(str(path) if is_file else text, modules)
        if table := getattr(given, "table", None):
            return Slot(name, table_input(table), f"from {text}", entry=name)
        if isinstance(given, Input):
            return Slot(name, given)
        return Slot(name, param(given) if role == "plain" else as_input(given))

    def _guess(self, p: Parameter, q: Parameter) -> Any:
        """A name that stands for a column or a table may as well be the parameter's own."""
        hint = q.hint if p.hint is None else p.hint
        tested = rf"\b{p.name}(?:\.lower\(\))? (?:==|!=|(?:not )?in) [\[({{]?'([^'\\]*)'"
        if hint in (None, str) and (choice := re.search(tested, self.change.old.text)):
            return choice[1]
        if typing.get_args(hint) == (str,) or (hint in (None, list) and _SEVERAL.search(p.name)):
            return [f"{p.name}_1", f"{p.name}_2"]
        if hint is str or (hint is None and _SINGLE.search(p.name)):
            return p.name
        raise FlowlawError(
            f"nothing tells what {p.name} is. Annotate it, give it in `arguments` in "
            "[tool.flowlaw], or run pytest --flowlaw-record"
        )
