"""What each parameter of a function gets: a table, a dataset, any value of a type, or one value."""

import dataclasses
import enum
import functools
import inspect
import logging
import os
import re
import typing
from collections import abc
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowlaw import loader, targets
from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.inputs import hints, loading, recorded
from flowlaw.diff.inputs.tables import Declarations, Slot
from flowlaw.diff.platform.inventions import Bundle, Function, Inventor
from flowlaw.semantics.relations.queries import NOW
from flowlaw.spec.analysis.syntax import Name
from flowlaw.spec.errors import FlowlawError, is_user_class
from flowlaw.spec.frontends.columns import types
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.inputs.descriptions import Input, as_input, param
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.jobs.job import DATASETS, Job, Parameter
from flowlaw.spec.python.loader import user_modules

RECORDED = "recorded from the tests"
_COLUMNS = re.compile(
    r"^(?!new|out|target|result|prohib|forbid)(\w*_)?(col(umn)?|field)(s|_|Name|$)"
)
_LOOKS_FOR = re.compile(r"(?s)(?=.*\.columns\b).*(\b(if|any|all)\W+\w+ (not )?in \w|\bset\()")
_FRAME = re.compile(r"s?df\d?|\w+_s?df|df_\w+")
_COLLECTIONS = re.compile(r"(?i)\b(list|sequence|iterable|collection|tuple|set)\b")
_EXAMPLES = {"str": "", "bool": True, "int": 2, "float": 0.5, "datetime": NOW, "date": NOW.date()}


@dataclass
class Binding:
    jobs: list[Job] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    shown: dict[str, Any] = field(default_factory=dict)  # the values that the verdict is about
    is_general: bool = False  # its proof holds for every schema and each made-up argument
    columns: list[str] = field(default_factory=list)  # the guesses that name columns


@dataclass(frozen=True, repr=False)
class _Made:
    """Stands for an object such as a configuration, which each revision makes of its own class."""

    name: str
    recording: dict[str, Any] | None = None

    def of(self, cls: Any, job: Job, inventor: Inventor) -> Any:
        active = job.checkout.active() if job.checkout else nullcontext()
        if self.recording is not None:
            with active, loader.running(f"making {self.name} as it was recorded"):
                return recorded.made(self.recording, user_modules(), inventor)
        with suppress(FlowlawError), active, loader.running(f"making {self.name}"):
            if element := _element(cls):
                labels = (f"{self.name}[{i}]" for i in range(1 + bool(inventor.round)))
                return [_instance(element, x, inventor) for x in labels]
            return _instance(cls, self.name, inventor)
        return Bundle(inventor, self.name)

    def __repr__(self) -> str:
        return recorded.shown(self.recording) if self.recording else "<made with its defaults>"


class _Renamer:
    def __call__(self, name: str) -> str:
        return f"{name}_"

    def __repr__(self) -> str:
        return "lambda name: name + '_'"


class _Chooser:
    def __call__(self, name: str) -> bool:
        return len(name) % 2 == 0

    def __repr__(self) -> str:
        return "lambda name: len(name) % 2 == 0"


def _instance(cls: Any, label: str, inventor: Inventor) -> Any:
    """Make an object with its defaults, and with made-up values where it has none."""
    values, parameters = {}, inspect.signature(cls, eval_str=True).parameters
    for name, p in parameters.items():
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            hint, own = None if p.annotation is p.empty else p.annotation, f"{label}.{name}"
            if _is_own(hint):
                values[name] = _instance(hint, own, inventor)
            else:
                word = f"other_{name}" if label.endswith("[1]") else name
                values[name] = inventor.note(own, _guess(word, hint, inventor, own), name)
    made, others = cls(**values), dict[str, Any]()
    for name, p in parameters.items():
        if name not in values and hasattr(made, name):
            others |= _other_setting(name, getattr(made, name), p.annotation, label, inventor)
    return cls(**values, **others) if others else made


def _other_setting(
    name: str, usual: Any, hint: Any, owner: str, inventor: Inventor
) -> dict[str, Any]:
    """A later round replaces the default of an attribute, or fills one that is empty."""
    label = f"{owner}.{name}"
    if usual in (None, [], {}) and hint is not inspect.Parameter.empty:
        if inventor.may_vary(name):
            return {name: inventor.note(label, _guess(name, hint, inventor, label))}
    elif (other := inventor.instead(label, name, usual)) != usual:
        return {name: other}
    return {}


def _guess(name: str, hint: Any, inventor: Inventor, label: str, of_columns: bool = False) -> Any:
    """A name that stands for a column or a table may as well be the parameter's own."""
    if name in inventor.spelled_out:
        return inventor.spelled_out[name]
    text = hint.__name__ if isinstance(hint, type) or hint is callable else str(hint or "")
    value, is_several = inventor.value(name, label), _COLLECTIONS.search(text.partition("[")[0])
    is_named = re.search(rf"\bcol\({name}\)", inventor.text)
    if found := re.fullmatch(r"[\w.]*Callable\[\[str\], (str|bool)\]", text):
        return _Chooser() if found[1] == "bool" or f"if {name}(" in inventor.text else _Renamer()
    is_called = not text and re.search(rf"(?<!def)[ (]{name}\(", inventor.text)
    if is_called or re.match(r"[\w.]*Callable", text) or text == "callable":
        return Function(name)
    if (parts := typing.get_args(hint)) and re.search(r"Callable|(?i:dict|tuple)\[", text):
        if (made := _of_parts(name, typing.get_origin(hint), parts, inventor, label)) is not None:
            return made
    if "StructType" in text or re.search(rf"\.schema\({name}\)|\bschema={name}\b", inventor.text):
        return _schema(name)
    if "Callable" in text:
        raise FlowlawError(
            f"nothing tells what {name} is. Give it in `arguments` in [tool.flowlaw], or check a "
            "function that calls this one"
        )
    if re.fullmatch("log(ger)?", name) or "Logger" in text:
        return logging.getLogger(name)
    if re.match(r"(?i)(\w+\.)*(dict|mapping)", text):
        return value if isinstance(value, dict) else Bundle(inventor, label)
    names = [f"{name}_1", f"{name}_2"]
    is_either = bool(inventor.round and re.search(r"Union|\||OrName", text))  # so take the other
    if is_either and re.search(r"\bstr\b|Column", re.sub(r"(?i)(list|sequence)\[.*?\]", "", text)):
        is_several = None
    if "Column" in text and (is_either or not re.search(r"\bstr\b|OrName", text)):
        return [Column(Name((x,))) for x in names] if is_several else Column(Name((name,)))
    if is_several:
        return inventor.in_round(name, [1, 2] if re.search(r"\b(int|float)\b", text) else names)
    for kind, example in _EXAMPLES.items():
        if re.search(rf"\b{kind}\b(?!\.)", text):
            usual = inventor.suggested(name)
            return (
                inventor.string(name)
                if kind == "str"
                else usual
                if type(usual) is type(example)
                else inventor.in_round(name, example)
            )
    if "Path" in text:
        return Path(name)
    has_methods = re.search(rf"\b{name}\.(isNull|isNotNull|isin|cast|between)\(", inventor.text)
    is_column = of_columns and not is_named
    is_column &= bool(value == name or isinstance(value, Bundle) or has_methods)
    return Column(Name((name,))) if is_column else value


def _schema(name: str) -> Any:
    struct, field, text, number = (
        types.NAMES[x] for x in ("StructType", "StructField", "StringType", "LongType")
    )
    return struct([field(f"{name}_1", text()), field(f"{name}_2", number())])


def _of_parts(name: str, kind: Any, parts: tuple[Any, ...], inventor: Inventor, label: str) -> Any:
    """Return a collection of the annotated shape, or None if it is rather a configuration."""

    def part(hint: Any, i: int) -> Any:
        if hint is dict:
            return {f"{name}_{i}": i} if inventor.round else {}
        made = _guess(f"{name}_{i}", hint, inventor, f"{label}[{i}]")
        return inventor.note(f"{label}[{i}]", made) if isinstance(made, Function) else made

    if kind is tuple and ... not in parts:
        return tuple(part(x, i) for i, x in enumerate(parts, 1))
    if kind in (list, tuple, abc.Sequence, abc.Iterable):
        return [part(parts[0], i) for i in (1, 2)]
    if kind in (dict, abc.Mapping) and parts[1] is not Any and not inventor.has_members(name):
        keys = (f"{name}_{i}" if parts[0] is str else part(parts[0], i) for i in (1, 2))
        return {key: part(parts[1], i) for i, key in enumerate(keys, 3)}
    return None


def _is_opaque(hint: Any) -> bool:
    """Return whether `hint` is a class of the user's whose instances cannot be drawn."""
    return isinstance(hint, type) and is_user_class(hint) and not _can_draw(hint)


def _is_own(hint: Any) -> bool:
    return _is_opaque(hint) or (isinstance(hint, type) and dataclasses.is_dataclass(hint))


def _element(hint: Any) -> Any:
    """Return the user's class of which `hint` is a list."""
    is_list = typing.get_origin(hint) in (list, abc.Sequence, abc.Iterable)
    return next(filter(_is_own, typing.get_args(hint) * is_list), None)


def _can_draw(hint: Any) -> bool:
    try:
        param(hint)
    except FlowlawError:
        return False
    return True


def _namesakes(old: Job, new: Job) -> dict[str, str]:
    """Map the new parameters to the old: by name, and those that were renamed by position."""
    before, after = ([p.name for p in job.parameters if p.name[0] != "*"] for job in (old, new))
    gone, added = [x for x in before if x not in after], [x for x in after if x not in before]
    in_place = {x: y for x, y in zip(after, before, strict=False) if x in added and y in gone}
    renamed = dict(zip(added, gone, strict=True)) if len(gone) == len(added) else in_place
    return {name: name for name in after if name in before} | renamed


class Binder:
    def __init__(
        self,
        change: Change,
        settings: dict[str, Any],
        declarations: Declarations,
        root: Path,
        inventor: Inventor,
        has_fixed_numbers: bool,
    ) -> None:
        self.has_fixed_numbers = has_fixed_numbers  # since one may be a part of a path
        self.change, self.settings, self.inventor = change, settings, inventor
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
        plain = {
            name: value
            for name, value in call.get("arguments", {}).items()
            if not any(name in x and repr(x[name]) == repr(value) for x in defaults)
        }
        objects = {x: _Made(x, y) for x, y in call.get("objects", {}).items()}
        absent: dict[str, Any] = dict.fromkeys(call.get("absent", ()))
        values = objects | plain | call.get("varied", {}) | configured | absent
        earlier = _namesakes(old, new)
        binding, before = Binding(), {p.name: p for p in old.parameters}
        for p in (p for p in new.parameters if p.name in earlier):
            q = before[earlier[p.name]]
            if q.name in values:
                values = {p.name: values[q.name]} | values
            if p.name in values:
                values[q.name] = values[p.name]
            elif slot := self._slot(p, q, new, call, defaults):
                binding.slots.append(slot)
            elif (p.required and q.required) or p.name in call.get("filled", ()):
                values[p.name] = values[q.name] = guess = self._made_up(p, q, new)
                binding.columns += self._columns_in(p.name, guess)
            elif p.required or q.required:  # callers have given it, or will now
                name, side = (q.name, 0) if p.required else (p.name, 1)
                is_blank = q.required and defaults[side][name] == ""  # which they have not
                guess = self._made_up(p, q, new) if is_blank else defaults[side][name]
                values[p.name] = values[q.name] = guess
        for job, shared in ((old, earlier.values()), (new, earlier.keys())):
            for p in (p for p in job.parameters if p.name not in (*shared, *values)):
                if p.required and self._role(p, p) in (None, "plain"):
                    values[p.name] = self._made_up(p, p, job)
                    self.inventor.unshared.append(p.name)
        free = [slot.label for slot in binding.slots]
        sides = (old, [earlier[x] for x in free], home), (new, free, None)
        for (job, own, folder), given in zip(sides, defaults, strict=True):
            declared = {p.name: p for p in job._declared()}
            fixed = {x: y for x, y in (given | values).items() if x in declared and x not in own}
            binding.shown |= fixed
            classes = {p.name: p.hint or self._borrowed_class(p.name, job) for p in job.parameters}
            for name in (x for x, y in fixed.items() if isinstance(y, _Made)):
                fixed[name] = fixed[name].of(classes.get(name), job, self.inventor)
            keywords = {x: y for x, y in fixed.items() if declared[x].kind.name == "KEYWORD_ONLY"}
            if keywords.keys() & values.keys():
                job = Job(functools.partial(job.native, **keywords), job.api, job.checkout)
            job.check_callable()
            for p in job.parameters:
                if p.name[0] == "*" and self._role(p, p) not in (None, "plain"):
                    raise FlowlawError(f"{p.name} stands for any number of datasets")
                if p.name[0] == "*":
                    self.inventor.note(p.name, ())
                elif p.name not in (*own, *fixed):
                    raise FlowlawError(
                        f"only one revision has the parameter {p.name}. Give it in `arguments`"
                    )
            binding.jobs.append(loading.Bound(job, own, fixed, folder))
        return binding

    def _columns_in(self, name: str, guess: Any) -> list[str]:
        """Return the names in a made-up value that the table should have as columns."""
        inventor, is_named = self.inventor, _COLUMNS.search(name) and not isinstance(guess, dict)
        given = (
            [guess] if isinstance(guess, str) else guess if isinstance(guess, dict | list) else ()
        )
        names = [x for x in given if isinstance(x, str)]
        # Spark passes over a name that it does not find here, so no error would tell.
        is_quiet = not isinstance(guess, str) and hints.is_lenient(inventor.text)
        if inventor.round and all(map(_LOOKS_FOR.match, inventor.texts)):  # so only some are there
            return names[:-1] if is_named or is_quiet else names[-1:] * ("col" in name)
        return names if is_named or is_quiet else []

    def fillable(self, old: Job, new: Job) -> list[str]:
        """Return the parameters whose default is None, or a text for which the code tests."""
        before, after = loading.defaults(old), loading.defaults(new)
        return [
            name
            for name, value in after.items()
            if name in before.keys() - self.settings.get("arguments", ())
            and repr(before[name]) == repr(value)
            if value is None or (type(value) is str and self.inventor.choices(name))
        ]

    def varied(self, old: Job, new: Job, call: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yield parameters with another value in place of a default or a recorded one."""
        before, after = loading.defaults(old), loading.defaults(new)
        usual = {x: y for x, y in after.items() if x in before and repr(before[x]) == repr(y)}
        for name, value in (usual | call.get("arguments", {})).items():
            is_free = type(value) is bool and name not in call.get("arguments", {})
            if not (is_free or name in self.settings.get("arguments", ())):
                yield from ((name, x) for x in self.inventor.others(name, value))

    def optional(self, old: Job, new: Job, binding: Binding) -> list[str]:
        """Return the tables and datasets for which a caller may give None."""
        declared = {p.name: p for p in old._declared()}

        def is_optional(p: inspect.Parameter) -> bool:
            is_marked = re.search(r"^\W*(\w+\.)?Optional\b|\bNone(Type)?\W*$", str(p.annotation))
            test = rf"\b{p.name} (is|is not|==|!=) None|\b(if|not) {p.name}(:| else| and| or)"
            is_tested = re.search(rf"{test}|isinstance\({p.name},", self.change.old.text)
            return bool(p.default is None or is_marked or is_tested)

        earlier = _namesakes(old, new)
        data = (x.label for x in binding.slots if not (x.given and x.given.plain))
        return [x for x in data if x in earlier and is_optional(declared[earlier[x]])]

    def _role(self, p: Parameter, q: Parameter) -> str | None:
        seen = self.change.new.roles.get(p.name) or self.change.old.roles.get(q.name)
        declared = p.role or q.role
        if not (seen or declared or p.hint) and p.required and _FRAME.fullmatch(p.name):
            return "frame"
        return seen or declared if declared in (None, "plain") else declared

    def _slot(
        self, p: Parameter, q: Parameter, job: Job, call: dict[str, Any], defaults: list[Any]
    ) -> Slot | None:
        role, hint = self._role(p, q), q.hint if p.hint is None else p.hint
        if text := self.settings.get("inputs", {}).get(p.name):
            return self._configured(p.name, str(text), role, job)
        shape = call.get("records", {}).get(p.name) or call.get("records", {}).get(q.name)
        if shape and hint is None:
            given = as_input(recorded.record_type(shape))
            return Slot(p.name, given, RECORDED, is_guess=True)
        ddl = call.get("tables", {}).get(p.name) or call.get("tables", {}).get(q.name)
        if ddl or role == "frame":
            slot = self.declarations.slot(p.name)
            if slot.given or not ddl:
                return slot
            return self.declarations.from_ddl(slot, ddl, RECORDED)
        if role in DATASETS:
            if hint is None:
                raise FlowlawError(
                    f"the type of the records of {p.name} is unknown. Annotate it, as in "
                    f"RDD[tuple[str, int]], record it, or give it in `inputs` in [tool.flowlaw]"
                )
            return Slot(p.name, as_input(hint))
        if p.required and q.required:
            # Any text would do for a function on records, but not as the name of a table.
            is_number = hint in (bool, int, float) or typing.get_origin(hint) is typing.Literal
            is_choice = isinstance(hint, type) and issubclass(hint, enum.Enum)
            is_number &= not self.has_fixed_numbers
            is_free = is_number or is_choice or self._has_data()
            return Slot(p.name, param(hint)) if is_free and hint and _can_draw(hint) else None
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

    def _borrowed_class(self, name: str, job: Job) -> type | None:
        """Return the class with which another function of the job declares this parameter."""
        found = re.search(rf"[(,] ?{re.escape(name)}: (\w+)[,)]", self.inventor.text)
        modules = job.checkout.modules.values() if job.checkout and found else ()
        classes = (vars(x).get(found[1]) for x in modules if found)
        return next((x for x in classes if isinstance(x, type) and is_user_class(x)), None)

    def _made_up(self, p: Parameter, q: Parameter, job: Job) -> Any:
        hint, of_columns = q.hint if p.hint is None else p.hint, self.change.new.shape == "column"
        hint = hint or self._borrowed_class(p.name, job)
        spelled = (x.annotation for x in job._declared() if x.name == p.name)
        hint = hint or next((x for x in spelled if type(x) is str and "StructType" in x), None)
        if _is_own(hint) or _element(hint):
            return self.inventor.note(p.name, _Made(p.name))
        return self.inventor.note(p.name, _guess(p.name, hint, self.inventor, p.name, of_columns))
