"""One revision of a job, which is loaded anew for each run and given unknown arguments."""

import ast
import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from flowlaw import targets
from flowlaw.diff.discovery import notebooks, scopes
from flowlaw.diff.discovery.changes import Version
from flowlaw.diff.findings import Task
from flowlaw.diff.outlines import traits, unknowns
from flowlaw.diff.outlines.forms import Handover, State, form, mutables_in
from flowlaw.diff.outlines.frames.scopes import Notes
from flowlaw.diff.outlines.frames.sessions import Session
from flowlaw.diff.outlines.frames.stand_ins import Frame
from flowlaw.diff.outlines.frames.tables import Table
from flowlaw.diff.outlines.histories import History
from flowlaw.diff.outlines.modules import Modules
from flowlaw.diff.outlines.projects import Project
from flowlaw.diff.outlines.syntax.handlers import may_catch
from flowlaw.diff.outlines.terms import Term, give_up, term
from flowlaw.diff.outlines.traces import AddedCaches, Doubted, Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.spec.analysis.syntax import Alias
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.inputs.tables import sql_in

KEYWORDS = "dict of keywords"


class Program:
    def __init__(self, task: Task, project: Project, is_new: bool, most_questions: int) -> None:
        self._most_questions = most_questions
        change, self._is_new = task.change, is_new
        self._version, self._other = (change.old, change.new)[:: -1 if is_new else 1]
        self._root, self._other_root = (task.old, task.new)[:: -1 if is_new else 1]
        self.modules, self._project = Modules(task, is_new), project
        self.is_part, whole = bool(task.whole), task.whole or change
        self._is_caught = self.is_part and may_catch(whole.new.text)
        self._has_other_frames = self.is_part and re.search("(?i)pandas|polars", whole.new.text)
        self._code_around = whole.new.text
        texts = [x.text.lower() for x in (whole.old, whole.new)]
        self._words = frozenset.intersection(*(frozenset(re.findall(r"\w+", x)) for x in texts))
        self._names = frozenset(re.findall(r"\w+", self._version.text))
        self._aliases = frozenset(re.findall(r"\.alias\('(\w+)'\)", "\n".join(texts)))
        self.may_read_files = False
        self.spellings: set[str] = set()

    def new_run(self, answers: dict[Term, bool], first: Run | None) -> Run:
        """What the `first` run of the old revision has shown of the inputs holds from the start."""
        likely, known = ({*first.texts}, first.notes.needs.columns) if first else (set(), set())
        modules, notes = self.modules, Notes(self._words, self._aliases, known)
        run = Run(
            answers,
            modules.sources,
            modules.skipped,
            modules.is_own,
            notes,
            likely,
            self._most_questions,
        )
        has_caches = self.is_part or re.search(r"(?i)cache|persist|failfast", self._other.text)
        if self._is_new and not has_caches:
            run.added = AddedCaches()
        run.has_enums, run.columns = self._project.has_enums, self._project.columns
        return run

    def may_share(self, view: str) -> bool:
        return self.is_part or self._project.may_read(view, self._version.place.name is None)

    def called(self, run: Run) -> tuple[Any, Any]:
        """Return its result, and what it leaves in its object."""
        if notebooks.is_plain_query(self.modules.path):
            return self._of_query(run), None
        with self.modules.loaded(run) as module:
            if self._name:
                return self._of_function(module, self._name, run)
            return None, self._of_commands(module, run)

    def learn(self, error: BaseException) -> bool:
        """Have later runs go another way than the one that led to `error`, if there is one."""
        if isinstance(error, Doubted):
            self._project.doubted.add(error.label)
            return True
        return self.modules.skip(error)

    def _of_query(self, run: Run) -> Any:
        from flowlaw.spec.sql.parser import statements_in

        results, session = [], Session(run)
        for text in statements_in(sql_in(self.modules.path), "spark"):
            try:
                results.append(session.sql(text))
            except (Refused, Exception):
                results.append(unknowns.event(run, session.sql, text))
        return tuple(results)

    # Functions

    def _of_commands(self, namespace: dict[str, Any], run: Run) -> Any:
        """Each is a job of its own, which may be called at any time with any values."""
        for name, function in run.commands.items():
            if run.ask(name, "runs", name):
                self._history(run).forget_globals({self._version.place.file: namespace})
                return self._of_function(SimpleNamespace(**{name: function}), name, run)
        return None

    def _has_subclasses(self, cls: type) -> bool:
        is_extended = re.search(rf"class \w+\(.*\b{cls.__name__}\b", self._code_around)
        return bool(is_extended or type.__subclasses__(cls) or cls.__name__ in self._project.bases)

    def _history(self, run: Run) -> History:
        return History(run, self._names, self.modules.stores, self._project.stores)

    def _of_function(self, module: Any, name: str, run: Run) -> tuple[Any, Any]:
        owner, _, method = name.rpartition(".")
        holder = vars(module)[owner] if owner else module
        if owner and (holder not in run.classes or self._has_subclasses(holder)):
            give_up()
        history = self._history(run)
        history.forget_globals(self.modules.namespaces)
        run.note(term("is called"), changes="anything")  # perhaps days later
        function, instance = getattr(holder, method), None
        before = State(run).of(holder if owner else function)
        if targets.needs_instance(holder, method):
            instance = self._call(holder, run, f"{owner}.__init__")
            history.forget_attributes(instance)
            run.note(term("is called"), changes="anything")
            function = getattr(instance, method)
        run.mark_risks()
        run.attempts = run.sorters = self._is_caught or any(run.decorators)
        older = {*run.makers}
        result = self._applied(self._call(function, run, name), run)
        run.mark_risks()
        if State(run).of(holder if owner else function) != before:
            give_up()  # its next call may go another way
        if run.added and run.added.since:  # or may find the rows of this one
            run.added.may_be_stale = True
        shared = tuple(id(x) in older for x in mutables_in(run, [result]))  # with later calls
        return result, (shared, instance and (*sorted(vars(instance).items()),))

    def _call(self, function: Any, run: Run, name: str) -> Any:
        """Parameters go by their names. One that was renamed goes by its place among those."""
        if unknowns.is_unknown(function):
            give_up()
        declared = _parameters(self._version, self._root, name)
        others = _parameters(
            self._other, self._other_root, name.replace(self._name, self._other_name)
        )
        given, named = list[Any](), dict[str, Any]()
        parameters = inspect.signature(function).parameters.values()
        ours = [p.name for p in parameters if others and p.name not in others]
        theirs = [x for x in others if x not in declared]
        if ours and run.decorators:  # it may supply them by their names
            give_up()
        renamed = dict(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else {}
        for position, p in enumerate(parameters):
            has_default = p.default is not p.empty
            if p.name in ours and not renamed and has_default and self._is_new:
                continue  # so callers leave it out
            if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) or (p.name in ours and not renamed):
                give_up()
            label = f"#{ours.index(p.name)}" if p.name in ours else p.name
            label = f"the object's {label}" if name.endswith(".__init__") else label
            hints = declared.get(p.name, ""), others.get(renamed.get(p.name, p.name), "")
            how = position, p.kind, hints[0] == KEYWORDS
            run.note(term("parameter", label, how), changes="nothing")
            if has_default:
                run.optional.add(term("@variable", label))
                run.note(term("default", label, form(run, p.default)), changes="nothing")
            role = self._version.roles.get(p.name) or self._other.roles.get(p.name)
            role = None if self._has_other_frames and not any(hints) else role
            value = _frame(label, run) if role == "frame" else self._variable(label, hints, run)
            if self.is_part and role == "frame":  # its caller may hold Columns of it
                Handover(run).of(value)
            given += [value] * (p.kind is p.POSITIONAL_ONLY)
            named |= {} if p.kind is p.POSITIONAL_ONLY else {p.name: value}
        return function(*given, **named)

    def _variable(self, label: str, hints: Sequence[str], run: Run) -> Any:
        """An annotation is believed, unless the other revision has another."""
        stated = {traits.plainly(x) for x in hints if x}
        hint = stated.pop() if len(stated) == 1 and label not in self._project.doubted else ""
        code = f"{self._version.text}\n{self._other.text}"
        value = unknowns.variable(label, hint, run)
        if "Column" in hint:  # such a parameter often takes a name too, or a list
            run.kept.append(value)
            run.believed[id(value)] = label
        is_a_record = re.search(rf"dataclass(\(.*\))?\nclass {re.escape(hint)}:", code)
        if is_a_record and not re.search("property|__getattr", code):
            value._traits = Trait.DATA
        return value

    @property
    def _name(self) -> str:
        return self._version.place.name or ""

    @property
    def _other_name(self) -> str:
        return self._other.place.name or ""

    def _applied(self, result: Any, run: Run) -> Any:
        """A Column or a transform is compared by what it does to a table."""
        if self.is_part:
            return result
        if self._version.shape == "factory" and inspect.isfunction(result):
            return result(_frame("the table", run))
        if self._version.shape == "column" and type(result) is Column:
            named = result if isinstance(result._syntax, Alias) else result.alias("result")
            return _frame("the table", run).select(named)
        return result


def _frame(label: str, run: Run) -> Frame:
    columns = run.columns.get(label, ())
    table = Table.unknown(term("@source", label), run.notes, columns, is_whole=bool(columns))
    return Frame(table, run, is_variable=True)


def _parameters(version: Version, root: Path, name: str) -> dict[str, str]:
    """Return the annotation of each parameter of a function, as it is written."""
    body: Any = ast.parse((root / version.place.file).read_bytes()).body
    node: Any = None
    for part in name.split("."):
        node = next((x for x in reversed(body) if getattr(x, "name", "") == part), None)
        body = getattr(node, "body", ())
    given = scopes.parameters(node) if isinstance(node, ast.FunctionDef) else ()
    found = {x.arg: ast.unparse(x.annotation).strip("'") if x.annotation else "" for x in given}
    return found | ({node.args.kwarg.arg: KEYWORDS} if given and node.args.kwarg else {})
