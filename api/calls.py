"""What every check does with its arguments and its verdict: options, inputs, store and tally."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict, TypeVar, cast

from flowlaw import store, surroundings
from flowlaw.checkers.driver import discretion, inquiry
from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Subject
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.contracts import Contracts
from flowlaw.checkers.surveys import clocks, script_survey
from flowlaw.checkers.surveys.readings import settled
from flowlaw.checkers.verdict import Verdict
from flowlaw.programs import Program, as_job, with_tables
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.values import converted
from flowlaw.spec.jobs.job import Job, positional
from flowlaw.spec.meteor.job import is_script as is_meteor
from flowlaw.spec.meteor.job import require_alike_files
from flowlaw.surroundings import LONG_TIMEOUT, SHARES

F = TypeVar("F", bound=Callable[..., Any])

_OF_PROGRAMS = ("api", "arguments")


class Keywords(TypedDict, total=False):
    timeout: float
    floats: str
    seed: int
    examples: int
    api: str | Sequence[str]
    replay: Sequence[Layout]


class LargeKeywords(Keywords, total=False):
    rows: int


class ScriptKeywords(Keywords, total=False):
    arguments: Sequence[str | os.PathLike[str]]
    check_schema: bool
    check_order: bool
    require_determinism: bool
    conf: Mapping[str, Any]


class AllKeywords(LargeKeywords, ScriptKeywords, total=False):
    pass


def read_options(keywords: Keywords, allowed: type = Keywords) -> Options:
    if unknown := sorted(keywords.keys() - allowed.__annotations__.keys()):
        known = ", ".join(allowed.__annotations__)
        raise FlowlawError(f"there is no option {unknown[0]}=. The options are {known}")
    given: dict[str, Any] = {
        name: value for name, value in keywords.items() if name not in _OF_PROGRAMS
    }
    return Options(**(surroundings.current.defaults if surroundings.current else {}) | given)


def within_timeout(check: F) -> F:
    """Make a check's `timeout` cover all of it, the reading of its samples too."""

    @functools.wraps(check)
    def timed(*arguments: Any, **keywords: Any) -> Any:
        given: Any = {name: keywords[name] for name in ("timeout",) if name in keywords}
        with sandbox.whole_call(read_options(given).timeout):
            return check(*arguments, **keywords)

    return cast(F, timed)


def within_shared_timeout(analysis: F) -> F:
    """As `within_timeout`, for an analysis that asks several questions."""

    @functools.wraps(analysis)
    def timed(*arguments: Any, timeout: float = LONG_TIMEOUT, **keywords: Any) -> Any:
        with sandbox.whole_call(Options(timeout).timeout, SHARES):
            return analysis(*arguments, timeout=timeout, **keywords)

    return cast(F, timed)


def shared_inputs(jobs: Sequence[Job], given: Sequence[Any]) -> tuple[Input, ...]:
    """Return the inputs that were given, or that the first annotated program describes."""
    require_alike_files(jobs)
    for job in jobs:
        job.check_callable()
        job.prepare(())  # for the trial readings of a sample
    annotated = [
        job for job in jobs if all(p.hint is not None for p in job.parameters if p.required)
    ]
    given = with_tables(jobs, given)
    has_tables = any(getattr(x, "table", None) for x in given)
    inputs = (annotated or jobs)[0].inputs(given if has_tables else settled(jobs, given))
    for job in jobs:
        job.check_count(positional(inputs))
    inputs = clocks.with_timestamps(jobs, inputs)
    for job in jobs:
        job.prepare(inputs)
    return discretion.without_data_keys(inputs, jobs)


def api_of_each(api: str | Sequence[str] | None, count: int) -> list[str | None]:
    if not isinstance(api, list | tuple):
        return [api] * count  # type: ignore[list-item]
    if len(api) != count:
        raise FlowlawError(f"api= is one name, or one for each of {count} programs, not {api!r}")
    return list(api)


def prepare(
    programs: Sequence[Any], given: Sequence[Any], keywords: Keywords
) -> tuple[list[Job], Any]:
    jobs = list(map(as_job, programs, api_of_each(keywords.get("api"), len(programs))))
    captured = [program.inputs for program in programs if isinstance(program, Program)]
    return jobs, shared_inputs(jobs, given or next(iter(captured), ()))


def _is_script(program: Any) -> bool:
    return isinstance(program, str | os.PathLike) and not is_meteor(program)


def prepare_with_scripts(
    programs: Sequence[Any], given: Sequence[Any], keywords: ScriptKeywords, allowed: type
) -> tuple[Sequence[Subject], Any, Options]:
    """As `prepare`, for the checks that also take the paths of whole scripts."""
    options, arguments = read_options(keywords, allowed), keywords.get("arguments", ())
    if not any(map(_is_script, programs)):
        if "arguments" in keywords:
            raise FlowlawError("arguments= is for a whole script; give a function its inputs")
        return *prepare(programs, given, keywords), options
    if not all(map(_is_script, programs)):
        raise FlowlawError("compare two functions or two scripts, not one of each")
    if isinstance(arguments, str):
        raise FlowlawError(
            'a script names its own files. Give it a list, as in arguments=["in.txt"]'
        )
    scripts = [Script(os.fspath(path), list(map(str, arguments))) for path in programs]
    return (
        scripts,
        script_survey.script_inputs(scripts, options.timeout, given, options.conf),
        options,
    )


def contracts_of(subject: Subject, inputs: Sequence[Input], options: Options) -> Contracts:
    if not any(given.table for given in inputs):
        return Contracts(subject, inputs, options)
    from flowlaw.checkers.programs.table_claims import TableContracts  # loads their prover

    return TableContracts(subject, inputs, options)


def counted(verdict: Verdict) -> Verdict:
    if surroundings.current is not None:
        surroundings.current.statuses.append(verdict.status)
    return verdict


def ask(question: Question) -> Verdict:
    return counted(answer(question))


def _as_inputs(layout: Layout, inputs: Sequence[Input]) -> Layout:
    """Give the records their input's class, which for the rows of a table no test can name."""
    with suppress(ValueError, TypeError):
        sides = zip(layout, inputs, strict=True)
        return Layout(
            [
                [[converted(r, x.type) if x.type else r for r in part] for part in parts]
                for parts, x in sides
            ],
            layout.schedule,
        )
    return layout


def answer(question: Question) -> Verdict:
    replay = [_as_inputs(layout, question.inputs) for layout in question.options.replay]
    question.options = replace(question.options, replay=replay)
    around = surroundings.current
    if around is None or around.store is None:
        return inquiry.answer(question)
    try:
        folder = around.store()
    except OSError:  # a read-only cache is only a lost shortcut
        return inquiry.answer(question)
    slot = store.Slot(folder, f"{around.test} {question.holds}", question.inputs)
    question.options = replace(question.options, replay=question.options.replay or slot.load())
    verdict = inquiry.answer(question)
    if verdict.counterexample is not None:
        slot.save(verdict.counterexample.layouts)
    return verdict
