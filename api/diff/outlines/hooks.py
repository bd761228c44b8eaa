"""What the rewritten code of a job calls, where Python alone could not go on with an unknown."""

import ast
import builtins
import functools
import re
import sys
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from flowlaw.diff.outlines import attempts, calls, libraries, lookups, loops, texts, unknowns
from flowlaw.diff.outlines.forms import Former, Handover, StandIn, content, form, mutables_in
from flowlaw.diff.outlines.frames.sessions import Session
from flowlaw.diff.outlines.frames.stand_ins import Frame, as_frame
from flowlaw.diff.outlines.libraries import Library
from flowlaw.diff.outlines.syntax.handlers import sort_errors
from flowlaw.diff.outlines.syntax.sources import is_a_maker
from flowlaw.diff.outlines.terms import give_up, term
from flowlaw.diff.outlines.traces import Run
from flowlaw.diff.outlines.traits import Trait
from flowlaw.diff.outlines.unknowns import Unknown, derived, event, is_unknown
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns.column import Column

# The decorators of these libraries let a failure of their function be one.
_PLAIN_DECORATORS = re.compile(r"(dlt|dp|click|typer|functools)\.|(task|asset|op|flow)\b")
_CATCHING = frozenset(["except", "suppress", "__exit__"])


class Hooks:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._latest: Any = None  # the handover of the latest piece, and its label
        self.failure: BaseException | None = None  # one that a handler of the job has met

    give_up, as_frame = staticmethod(give_up), staticmethod(as_frame)
    item, has = staticmethod(lookups.item), staticmethod(lookups.has)

    def _here(self) -> tuple[Any, Any]:
        file, line = unknowns.place(self._run)
        return self._run.sources[file], self._run.sources[file].nodes[line]

    # Pieces

    def piece(self, *getters: Callable[[], Any]) -> Any:
        (source, node), handover = self._here(), Handover(self._run)
        excerpt = source.excerpt(node)

        def look(former: Any) -> Any:
            return former.code(excerpt, [*map(content, getters)], source.name)

        handover.lasting += [look] * excerpt.reads_later
        label = handover.done(look(handover))
        self._latest = handover, label
        self._run.pieces[len(self._run.events) - 1] = unknowns.place(self._run)
        if isinstance(node, ast.expr):
            found = unknowns.result_of(handover, label)
            found._is_new = is_a_maker(node)
            return found
        places = range(len(excerpt.assigned))
        results = [unknowns.result_of(handover, term("@part", label, i)) for i in places]
        for result in results:
            result._may_be_unbound = not isinstance(node, ast.Assign)
        return results

    def stand_in_for(self, namespace: dict[str, Any]) -> None:
        libraries.stand_in_for(namespace, self._run.skipped[namespace["__file__"]], self._run)

    def has_returned(self) -> bool:
        return self._run.ask(unknowns.place(self._run), "returns", self._latest[1])

    def returned(self) -> Unknown:
        return unknowns.result_of(*self._latest)

    # Loops

    def loop(self, items: Any, *getters: Callable[[], Any]) -> Any:
        if type(items) is range and items[loops.MOST_ROUNDS :]:
            items = loops.numbers_of(self._run, items)
        if not is_unknown(items):
            return SimpleNamespace(is_unknown=False, items=items)
        source, node = self._here()
        return loops.written(
            self._run, source.excerpt(node), items, getters, source.filled_by(node)
        )

    def each(self, items: Any, make: Callable[[Any], list[Any]], *getters: Any) -> Any:
        loop, node = self.loop(items, *getters), self._here()[1]
        if not loop.is_unknown:
            return dict(make(items)) if isinstance(node, ast.DictComp) else make(items)
        made = make(loop.items)
        return loop.collected(loops.Pairs(made) if isinstance(node, ast.DictComp) else made)[-1]

    # Failures

    def attempt(self, variables: tuple[Any, ...], *getters: Callable[[], Any]) -> Any:
        """Another `try` within an open one decides what that one gets to see."""
        source, node = self._here()
        is_open = node in source.opened or self._run.attempts > 0
        return attempts.Attempt(
            self._run, is_open, sort_errors(node), self.is_meant, variables, getters
        )

    Failure = attempts.Failure

    def catches(self, classes: Any) -> Any:
        return attempts.catches(self._run, classes)

    def caught(self, error: Any) -> Any:
        return attempts.caught(self._run, error)

    def raised(self, error: Any) -> Any:
        if not is_unknown(error):
            return error
        self._run.note(term("raises", form(self._run, error)), changes="nothing")
        return attempts.Failure(error._label)

    def catching(self) -> tuple[()]:
        """A handler may see only what the job has raised itself."""
        error: Any = sys.exception()
        if self.failure or not self.is_meant(error):
            self.failure = self.failure or error
            give_up()
        return ()

    def is_meant(self, error: BaseException) -> bool:
        frame, line = [*traceback.walk_tb(error.__traceback__)][-1]
        source = self._run.sources.get(frame.f_code.co_filename)
        is_written = source and isinstance(source.nodes[line], ast.Raise | ast.Assert)
        is_ours = isinstance(error, Refused | TypeError | NameError)  # as from `raise 1`
        is_unbound = source and type(error) is UnboundLocalError
        is_own = is_unbound or (is_written and not is_ours)
        return type(error) in (SystemExit, attempts.Failure, lookups.Missing) or bool(is_own)

    # Values

    def unpacked(self, value: Any, count: int) -> Any:
        return value._unpacked(count) if is_unknown(value) else value

    def made(self, value: Any) -> Any:
        if id(value) not in self._run.makers:
            for part in mutables_in(self._run, [value]):
                self._run.makers.setdefault(id(part), (part, *unknowns.place(self._run)))
        return value

    def file(self, name: str) -> Unknown:
        return Unknown(term("@file", name), self._run, str)

    def screened(self, value: Any, name: str) -> Any:
        is_built_in = value is vars(builtins).get(name)
        return Library(f"builtins.{name}", self._run) if is_built_in else value

    def defining(self, line: int) -> Callable[[type], type]:
        frame = sys._getframe(1)
        source = self._run.sources[frame.f_code.co_filename]

        def register(cls: type) -> type:
            self._run.classes[cls] = source.excerpt(source.nodes[line]), frame.f_globals, source
            return cls

        return register

    def around_the_job(self, decorator: Any, text: str) -> Any:
        """If a decorator is the same, it is enough that the function under it is."""

        def noted(function: Any) -> Any:
            event(self._run, "@", decorator, function.__name__)
            (former := Former(self._run)).of(decorator)
            others = (
                x
                for x in former.unknowns
                if not vars(x).get("_path", "").startswith(("logging", "functools"))
            )
            is_known = all(Trait.PLAIN in x._traits for x in others) or _PLAIN_DECORATORS.match(
                text
            )
            self._run.is_wrapped |= not _PLAIN_DECORATORS.match(text)
            self._run.decorators.append(not is_known or not _CATCHING.isdisjoint(former.words))
            return function

        return decorator if decorator is staticmethod or decorator is classmethod else noted

    def command(self, decorator: Any, parameters: str, *getters: Callable[[], Any]) -> Any:
        def noted(function: Any) -> Unknown:
            if self._run.commands.setdefault(function.__name__, function) is not function:
                give_up()
            return event(
                self._run, "@", decorator, function.__name__, parameters, *map(content, getters)
            )

        return noted

    def last(self, value: Any) -> None:
        """A notebook shows the value of an expression."""
        if value is not None:
            self._run.printed.append(((len(self._run.events), "a cell"), [form(self._run, value)]))

    def opened(self, value: Any) -> Any:
        """The private attributes of a stand-in are not those of what it stands for."""
        return give_up() if issubclass(type(value), StandIn | Column) else value

    def as_session(self, value: Any) -> Any:
        is_module = type(value) is Library and not value._path.startswith("builtins.")
        if not is_unknown(value) or is_module:
            return value
        if value._label in self._run.optional or type(value) is Library:
            self._run.need("is a session", value._label)
        is_made = value._label.op == "@result" and value._words >= unknowns.OF_SESSIONS
        self._run.sessions.append(is_made or (value._origins and value._name) or value._label)
        return Session(self._run)

    def are_one(self, a: Any, b: Any) -> bool:
        for side in (x for x in (a, b) if type(x) is Column):
            self._run.inspect(side)
        if not any(issubclass(type(x), StandIn) for x in (a, b)):
            return a is b
        value, constant = (a, b) if b is None or type(b) is bool else (b, a)
        if not (constant is None or type(constant) is bool):
            give_up()
        if type(value) is Frame:
            label, is_made = value._label, not value._is_variable
        else:  # a parameter may be None, whatever its annotation says
            label, is_made = value._identity, value._kind and value._label.op != "@variable"
        if is_made:
            return False
        if constant is None and is_unknown(value):
            return value._is_none()  # type: ignore[no-any-return]
        return self._run.ask(unknowns.place(self._run), "is", label, repr(constant))

    def formatted(self, *fields: texts.Field) -> Any:
        return texts.formatted(self._run, fields)

    def remainder(self, a: Any, b: Any) -> Any:
        """A text would take a stand-in for a mapping."""
        values = b if type(b) is tuple else (b,) if is_unknown(b) and b._kind else None
        if type(a) is str and values is not None and (fields := texts.of_percent(a, values)):
            return texts.formatted(self._run, fields)
        is_open = type(a) is str and issubclass(type(b), StandIn)
        return derived(self._run, "%", a, (b,), kind=str) if is_open else a % b

    # Calls

    def calling(self, function: Any) -> Any:
        return functools.partial(calls.call, self._run, function)

    def spread(self, values: Any) -> Any:
        return [calls.Spread(values)] if is_unknown(values) else values

    def spread_keywords(self, values: Any) -> Any:
        return {"**": calls.Spread(values)} if is_unknown(values) else values
