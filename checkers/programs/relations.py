"""Puts a question about DataFrames or SQL to the prover of relations."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Subject
from flowlaw.checkers.programs import float_texts, side_work
from flowlaw.checkers.programs.cases import Case, cases_of
from flowlaw.checkers.programs.read_values import EXACT
from flowlaw.checkers.programs.tracer import Output
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.proofs.relations import goals
from flowlaw.proofs.relations.detours import Detours
from flowlaw.semantics.scripts.recorder import PRINTED
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.influence import drivers, holdings
from flowlaw.spec.influence.holdings import Holdings
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.query import Query
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import hazards, letter_cases, uses
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Aggregation, Call
from flowlaw.spec.relations.nodes import Relation, all_expressions
from flowlaw.spec.relations.padding import Padding
from flowlaw.spec.symbolic.machine import Floats
from flowlaw.spec.symbolic.rounding import MAY_BE_NAN

FAILURES_LEFT_OUT = (
    "an operation that fails is left out where the result does not depend on its value"
)
_PICKING = frozenset("case coalesce field min max nth any_value shift greatest least".split())


class Result(NamedTuple):
    names: Sequence[str]  # of its columns
    sides: list[Relation]
    is_text: bool = False  # as a CSV file is


def _traced(subject: Subject) -> list[Case] | None:
    frames = subject.frames
    return None if frames is None else [Case({k: Output.of(frame) for k, frame in frames.items()})]


def _driver(subject: Subject) -> drivers.Driver:
    """Raise if more than its inputs and some literals decide what a program builds."""
    if not isinstance(subject, Job):
        return drivers.of_script(subject.path, subject.checkout)
    if isinstance(subject.function, Query):
        return drivers.Driver({}, None)
    subject.states = subject.states or [Holdings(subject.native)]
    return drivers.of_function(subject.states, subject.checkout)


def _cases(subject: Subject, attempt: Attempt, detours: Detours, is_excused: bool) -> list[Case]:
    instants, recovery = _driver(subject)
    if instants or side_work.is_risky(subject.doubts.work) or not (found := _traced(subject)):
        found = cases_of(subject, attempt, detours, instants, is_excused)
        if isinstance(subject, Job) and holdings.changed(subject.states):
            _driver(subject)
    outputs = [x.relation for case in found for x in case.outputs.values()]
    if recovery and may_raise([*outputs, *(work for case in found for work in case.work)]):
        raise Unsupported("a query may fail, and the driver then goes on in another way", recovery)
    obstacles = [case.ending for case in found if isinstance(case.ending, Unsupported)]
    if not any(case.outputs for case in found):
        raise next(iter(obstacles), Unsupported(f"{subject.name} has no result", subject.where))
    return found


def _when(cases: Sequence[Case]) -> x.Expr:
    each = (apply("and", EXACT, x.TRUE, x.TRUE, *case.tests) for case in cases)
    return apply("or", EXACT, x.FALSE, x.FALSE, *each)


def _merged(name: str, some: Sequence[Case], is_all: bool, is_ordered: bool) -> Relation:
    """Return the output `name` in these cases, and no rows in any other."""
    alike: dict[Relation, list[Case]] = defaultdict(list)
    for case in some:
        if case.outputs[name].form.startswith("first") and not is_ordered:
            raise Unsupported("the order of a list counts, although that of rows does not")
        alike[case.outputs[name].relation].append(case)
    if is_all and len(alike) == 1:
        return next(iter(alike))
    parts = tuple(n.Filter((relation,), _when(cases)) for relation, cases in alike.items())
    kinds = {tuple(column.type.bare for column in part.columns) for part in parts}
    if parts[1:] and (len(kinds) > 1 or (is_ordered and any(part.sort for part in parts))):
        raise Unsupported(f"what the driver reads decides the types or the order of {name}")
    return n.Union(parts) if parts[1:] else parts[0]


def _headings(question: Question, sides: Sequence[Sequence[Case]]) -> dict[str, set[str]]:
    """Return the names of the columns in each output whose schema is compared."""
    outputs = [pair for side in sides for case in side for pair in case.outputs.items()]
    untyped = {name for name, x in outputs if x.schema is None or not question.options.check_schema}
    found = defaultdict[str, set[str]](set)
    for name, output in outputs:
        if output.schema and name not in untyped:
            found[name].update(output.schema.names)
    return found


def _mind_names(subjects: Sequence[Subject], compared: set[str]) -> None:
    unsure = {name for name, _ in subjects[0].doubts.wordings ^ subjects[-1].doubts.wordings}
    if made_up := unsure & compared:
        raise Unsupported(f"Spark may not name both columns {min(made_up)}, so give them an alias")


def _results(
    question: Question, sides: Sequence[Sequence[Case]], typed: Container[str]
) -> list[Result]:
    """Set the outputs side by side. Cases of one shape make one result, and must go together."""

    def outline(name: str, output: Output) -> Hashable:
        heading = output.schema.bare if output.schema and name in typed else None
        return name, output.form.removeprefix("first "), len(output.relation.columns), heading

    shapes: dict[Hashable, list[list[Case]]] = defaultdict(lambda: [[] for _ in sides])
    for i, side in enumerate(sides):
        for case in side:
            shape = case.ending, frozenset(outline(*pair) for pair in case.outputs.items())
            shapes[shape][i].append(case)
    texts = {schema for subject in question.subjects for schema in subject.doubts.texts}
    found: list[Result] = []
    for each in filter(all, shapes.values()):
        for name, output in each[0][0].outputs.items():
            merged = (
                _merged(name, x, len(shapes) == 1, question.options.check_order) for x in each
            )
            schema = output.schema
            is_text = schema.bare in texts if schema else name.startswith(PRINTED)
            found.append(Result(schema.names if schema else (), list(merged), is_text))
    if not found:
        raise Unsupported("the two programs have different outputs, or different columns in one")
    for each in shapes.values() if len(shapes) > 1 else ():
        found.append(Result((), [n.project(n.ONE_ROW, [_when(cases)]) for cases in each]))
    return found


def _read_in(cases: Sequence[Case]) -> list[Relation]:
    """Return the relations whose values the driver tests, or hands back to a query."""
    outputs = [output.relation for case in cases for output in case.outputs.values()]
    tested = (part for case in cases for part in x.parts(*case.tests))
    queries = [e for e in (*tested, *all_expressions(*outputs)) if isinstance(e, x.Subquery)]
    values = (n.project(n.ONE_ROW, [query]) for query in queries if not query.args)
    return list(dict.fromkeys([*(read for case in cases for read in case.reads), *values]))


def _calls(roots: list[Relation]) -> list[Call | Aggregation]:
    return [x for x in all_expressions(*roots) if isinstance(x, Call | Aggregation)]


def may_raise(roots: list[Relation]) -> bool:
    """An overflow is left out, as in all proofs."""
    return any(map(hazards.may_fail, _calls(roots)))


def _mind_floats(attempt: Attempt, roots: list[Relation]) -> None:
    calls = _calls(roots)
    computed = [call for call in calls if call.type.is_floating and call.name not in _PICKING]
    if attempt.m.ieee and computed:
        raise Unsupported('arithmetic on floats in a query gets no proof under floats="ieee"')
    if attempt.m.floats is Floats.ROUNDED and hazards.meets_nan(roots):
        raise Unsupported(MAY_BE_NAN)  # the inquiry asks again, with NaN


def _mind_differences(
    left: list[Relation], right: list[Relation], roots: list[Relation], detours: Detours
) -> None:
    if not detours.has_rdds and (names := uses.narrower(left, right) + uses.narrower(right, left)):
        raise Unsupported(f"one side computes {names[0]} in a narrower type, where it may overflow")
    if letter_cases.changes_twice(*roots) and left != right:
        raise Unsupported("Spark may drop a change of case whose result is changed back later")


def _mind_doubts(subjects: Sequence[Subject]) -> None:
    first, last = subjects[0].doubts, subjects[-1].doubts
    if unlike := [words for words, *_ in first.unseen ^ last.unseen]:
        raise Unsupported(f"the programs differ in {min(unlike)}, which a check does not compare")
    if reasons := first.reasons | last.reasons:
        raise Unsupported(min(reasons))


def _mind_malformed_rows(question: Question) -> None:
    """Spark parses only the columns that its plan reads, and all of them for a cache."""
    ours, theirs = ({*subject.doubts.work} for subject in question.subjects)
    manners = [manner for subject in question.subjects for manner in subject.manners]
    names = {name for table in question.tables.values() for name in table.schema.names}
    for manner in (manner for manner in manners if manner[1] in ("csv", "json")):
        options = dict(part for part in manner[3:] if isinstance(part, tuple) and len(part) == 2)
        marks = options.get("columnnameofcorruptrecord", "_corrupt_record")
        may_fail = options.get("mode") == "failfast" and ours != theirs
        if may_fail or options.get("mode") == "dropmalformed" or marks in names:
            raise Unsupported(f"Spark's plan decides which rows of {manner[0]} are malformed")


def proof(question: Question, attempt: Attempt) -> Proof:
    detours = Detours(question.inputs)
    cases = [
        _cases(subject, attempt, detours, is_excused=question.excuses_first and i == 0)
        for i, subject in enumerate(question.subjects)
    ]
    _mind_doubts(question.subjects)
    if len(cases) > 1:
        _mind_malformed_rows(question)
    obstacles = [x.ending for side in cases for x in side if isinstance(x.ending, Unsupported)]
    if obstacles and len(cases) == 1:
        raise obstacles[0]
    try:
        return _proof(question, attempt, cases, detours)
    except Unsupported as obstacle:
        # A case that was not followed to its end blocks a proof only if it can occur.
        raise obstacles[0] if obstacles and obstacle.message != MAY_BE_NAN else obstacle from None


def _proof(
    question: Question, attempt: Attempt, cases: list[list[Case]], detours: Detours
) -> Proof:
    options, subjects, typed = question.options, question.subjects, _headings(question, cases)
    results = _results(question, cases, typed)
    sides = [list(side) for side in zip(*(each.sides for each in results), strict=True)]
    pairs = zip(subjects, cases, strict=True)
    reads = [read for subject, own in pairs if subject.frames is None for read in _read_in(own)]
    around = goals.Surroundings([each.names for each in results], reads, detours)
    hidden = list(detours.relations.values())
    roots = [*hidden, *(relation for side in sides for relation in side)]
    _mind_floats(attempt, roots)
    if any(map(hazards.overflows_by_order, _calls(roots))):
        raise Unsupported("a sum is null if a part of it overflows, and the order decides that")
    tables = {i: replace(x, name=subjects[0].input_name(i)) for i, x in question.tables.items()}
    given = attempt, tables, question.links
    if Padding(roots, tables).may_show([each.sides for each in results]):
        raise Unsupported("Spark pads a column of the type CHAR, and the job may notice that")
    texts = [each.sides for each in results if each.is_text]
    float_texts.mind_choices(attempt, sides, texts, len(sides) == 1 or options.require_determinism)
    if len(sides) == 1:
        return goals.independence(*given, sides[0], is_ordered=options.check_order, around=around)
    left, right = sides
    if may_raise(left + right + hidden):
        attempt.m.assume(FAILURES_LEFT_OUT)
    _mind_differences(left, right, roots, detours)
    _mind_names(subjects, set[str]().union(*typed.values()))

    def prove(a: Relation, b: Relation) -> Proof:
        bare = goals.Surroundings(detours=detours)
        return goals.equivalence(
            *given, [a], [b], is_ordered=False, requires_determinism=False, around=bare
        )

    work = [{k: where for case in own for k, where in case.work.items()} for own in cases]
    work = [own | side_work.idle_keys(side) for own, side in zip(work, sides, strict=True)]
    lemmas = side_work.proofs(work, [*roots, *_deciding(cases)], prove)
    found = goals.equivalence(
        *given,
        left,
        right,
        is_ordered=options.check_order,
        requires_determinism=options.require_determinism,
        around=around,
    )
    lemmas += float_texts.proofs(*given, [each.sides for each in results], texts, detours)
    assumed = (text for each in (found, *lemmas) for text in each.assumptions)
    return replace(found, assumptions=tuple(dict.fromkeys(assumed)))


def _deciding(sides: Sequence[Sequence[Case]]) -> Iterator[Relation]:
    """Yield what the driver tests, unless all its cases end alike."""
    for cases in sides:
        if len({(case.ending, *case.outputs.items()) for case in cases}) > 1:
            tests = (part for case in cases for part in x.parts(*case.tests))
            yield from (part.relation for part in tests if isinstance(part, x.Subquery))


def candidates(question: Question, size: int, deadline: float) -> Iterator[dict[int, list[Any]]]:
    from flowlaw.proofs.relations import search

    cases = [found for subject in question.subjects if (found := _traced(subject))]
    if len(cases) < len(question.subjects):
        raise Unsupported("only programs that do nothing but build DataFrames are searched")
    results = _results(question, cases, _headings(question, cases))
    left, *right = zip(*(each.sides for each in results), strict=True)
    return search.candidates(
        question.tables,
        question.links,
        left,
        next(iter(right), None),
        size,
        deadline,
        is_ordered=question.options.check_order,
    )
