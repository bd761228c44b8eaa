"""Runs a job to find where it can be mutated, and keeps the mutants that Spark would accept."""

import ast
import itertools
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from flowlaw.generators.mutation.frames import columns, steps
from flowlaw.generators.mutation.frames.patches import Patch, PatchedJob, Setting
from flowlaw.generators.mutation.frames.sites import Sightings, Site
from flowlaw.generators.mutation.frames.slips import Slip, runnable
from flowlaw.generators.mutation.frames.sources import Changes, imported, sources_of
from flowlaw.generators.mutation.operators import ORDER, rule_against
from flowlaw.generators.trace import tables
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference, execute
from flowlaw.spec.errors import FlowlawError, Location, Unmodelled, is_user_frame
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.jobs.query import Query

EXAMPLES, BESIDE_TESTS = 30, 6  # for a job whose steps may depend on its rows
DUPLICATE = "DUPE"
_TAKING_SQL = ("sql", "filter", "where", "selectExpr")


class Case(NamedTuple):
    """One way to call a job, with the rows that its tests gave it."""

    job: Job
    inputs: tuple[Input, ...]
    layouts: tuple[Layout, ...] = ()


@dataclass
class Finding:
    """A mutant, as plain data that can leave the sandbox."""

    operator: str
    where: Location | None
    before: str
    after: str
    changes: Changes
    place: Any  # the variants of one step share it
    is_redundant: bool = False
    keeps_types: bool = False
    id: str = ""
    removed_by: str | None = None
    case: int = 0  # which has reached it


def patch_of(changes: Changes, owners: Sequence[Any]) -> Patch:
    return Patch(tuple(Setting(owners[n], name, value) for (n, name), value in changes.items()))


@dataclass
class _Run:
    case: int
    layout: Layout
    outcome: Any
    backend: Reference
    met: set[ast.AST] = field(default_factory=set)

    @property
    def is_malformed(self) -> bool:
        """Whether it raised for what its code says, and not for its rows."""
        if not isinstance(self.outcome, Raised) or self.backend.failures:
            return False
        error = self.outcome.error
        is_pythons = isinstance(error, NameError | TypeError | AttributeError | LookupError)
        return is_pythons or hasattr(error, "getCondition")

    @property
    def types(self) -> list[Any]:
        return [frame.schema.bare for frame in self.backend.frames]


@contextmanager
def _lines_run() -> Iterator[set[tuple[CodeType, int]]]:
    lines: set[tuple[CodeType, int]] = set()

    def on_line(frame: FrameType, _event: str, _value: Any) -> Any:
        lines.add((frame.f_code, frame.f_lineno))
        return on_line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if is_user_frame(frame) else None)
    try:
        yield lines
    finally:
        sys.settrace(before)


class Survey:
    def __init__(self, cases: Sequence[Case], owners: list[Any]) -> None:
        self._cases, self._owners = cases, owners
        self._seen = Sightings([])
        self._runs: list[_Run] = []  # those that returned
        self.raised: Raised | None = None

    def _run(self, number: int, layout: Layout, changes: Changes) -> _Run:
        job, inputs, _ = self._cases[number]
        backend = Reference(layout, job.dialect)
        try:
            outcome = execute(PatchedJob(job, patch_of(changes, self._owners)), inputs, backend)
        except Unmodelled as stop:
            outcome = Raised(ArithmeticError(stop.message), None)
        return _Run(number, layout, outcome, backend)

    def explore(self) -> list[int]:
        """Return the numbers of the cases in which the job gave a result.

        Far more code is within reach than runs, so a first pass finds that which is to be watched.
        """
        runs, covered = list[_Run](), set[tuple[CodeType, int]]()
        for number, (job, inputs, layouts) in enumerate(self._cases):
            count = len(layouts) + BESIDE_TESTS if layouts else EXAMPLES
            for layout in itertools.islice(tables.examples(job, inputs, layouts), count):
                with _lines_run() as lines:
                    run = self._run(number, layout, {})
                if isinstance(run.outcome, Raised):
                    self.raised = self.raised or run.outcome
                    continue
                if not (lines <= covered and runs and runs[-1].case == number):
                    runs.append(run)
                covered |= lines
                if tables.only_builds(run.backend, inputs):
                    break
        self._seen = Sightings(list(sources_of(self._owners, {code for code, _ in covered})))
        for run in runs:
            with self._seen:
                self._run(run.case, run.layout, self._seen.changes)
            run.met, self._seen.met = self._seen.met, set()
        self._runs = runs
        return list(dict.fromkeys(run.case for run in runs))

    def findings(self) -> list[Finding]:
        found, known = [], dict[Any, Finding]()
        twins: list[tuple[Finding, Any]] = []
        for finding, witness in self._proposed():
            try:
                run = self._run(witness.case, witness.layout, finding.changes)
            except FlowlawError:  # it is not modelled, so it could only be an `error`
                continue
            if not run.is_malformed and not (finding.keeps_types and run.types != witness.types):
                finding.case = witness.case
                found.append(finding)
                if tables.only_builds(run.backend, self._cases[run.case].inputs):
                    plan = run.case, *run.backend.queries, *run.types
                    is_new = run.backend.queries != witness.backend.queries
                    twins += [(finding, plan)] * is_new
        found.sort(key=lambda finding: ORDER.index(finding.operator))
        present = {finding.operator for finding in found}
        for finding in found:
            finding.removed_by = rule_against(finding.operator, finding.is_redundant, present)
        for finding, plan in sorted(twins, key=lambda pair: ORDER.index(pair[0].operator)):
            if not finding.removed_by and known.setdefault(plan, finding) is not finding:
                finding.removed_by = DUPLICATE
        _number(found)
        return found

    def _proposed(self) -> Iterator[tuple[Finding, _Run]]:
        sites = [x for x in self._seen.sites() if any(x.node in run.met for run in self._runs)]
        slips = list(steps.exchanges(sites))
        for site in sites:
            slips += (x for apply in (*steps.OPERATORS, *columns.OPERATORS) for x in apply(site))
        proposals = [(slip.site, _of_slip(slip)) for slip in slips]
        proposals += [(site, finding) for site in sites for finding in _of_texts(site)]
        for site, finding in proposals:
            witnesses = (run for run in self._runs if site.node in run.met)
            if finding and (witness := next(witnesses, None)):
                yield finding, witness
        for number, owner in enumerate(self._owners):
            for finding in _of_query(number, owner) if isinstance(owner, Query) else ():
                yield finding, self._runs[0]


def _of_slip(slip: Slip) -> Finding | None:
    site, (before, after) = slip.site, slip.texts
    changes = site.source.with_edits({old: runnable(new) for old, new in slip.edits.items()})
    if changes is None or before == after:
        return None
    return Finding(
        slip.operator, site.where, before, after, changes, id(site.node), slip.is_redundant
    )


def _of_texts(call: Site) -> Iterator[Finding]:
    if call.function != "expr" and not (call.method in _TAKING_SQL and call.kind == "DataFrame"):
        return
    given = [*call.arguments, *(x.value for x in getattr(call.node, "keywords", ()))]
    for argument in map(call.at, given if call.method == "selectExpr" else given[:1]):
        if not argument.texts:
            continue
        from flowlaw.generators.mutation.frames import queries  # loads sqlglot

        for shape, text in {queries.shape_of(x): x for x in argument.texts}.items():
            for number, slip in enumerate(queries.slips_in(text)):
                arguments = [argument.node, ast.Constant(shape), ast.Constant(number)]
                new = ast.Call(imported(queries.__name__, "with_slip"), arguments, [])
                if changes := call.source.with_edits({argument.node: new}):
                    where = _line_of(argument, text, slip.cuts[0].start)
                    yield _of_text(slip, text, where, changes, (id(argument.node), shape))


def _line_of(argument: Site, text: str, offset: int) -> Location:
    """Return the line of a place in SQL, if the file spells that text line by line."""
    nodes: list[Any] = [argument.node, *ast.walk(argument.source.tree)]
    node: Any = next(
        (x for x in nodes if isinstance(x, ast.Constant) and x.value == text), nodes[0]
    )
    is_spelled = node.end_lineno - node.lineno == text.count("\n")
    return Location(argument.source.file, node.lineno + is_spelled * text.count("\n", 0, offset))


def _of_query(number: int, query: Query) -> Iterator[Finding]:
    from flowlaw.generators.mutation.frames import queries

    text, home = query.text, query.where
    for slip in queries.slips_in(text, query.dialect):
        lines = text.count("\n", 0, slip.cuts[0].start)
        where = home and Location(home.file, home.line + lines * home.file.endswith(".sql"))
        yield _of_text(slip, text, where, {(number, "text"): slip.applied(text)}, number)


def _of_text(slip: Any, text: str, where: Location | None, changes: Changes, home: Any) -> Finding:
    before, after = slip.shown(text)
    flags = slip.is_redundant, slip.keeps_types
    return Finding(slip.operator, where, before, after, changes, (home, slip.place), *flags)


def _number(findings: Sequence[Finding]) -> None:
    """An id has the operator, the place among that operator's, and perhaps a variant."""
    for operator, some in itertools.groupby(findings, lambda finding: finding.operator):
        own = list(some)
        sizes, seen = Counter(finding.place for finding in own), Counter[Any]()
        numbers = {place: number for number, place in enumerate(sizes, 1)}
        for finding in own:
            seen[place := finding.place] += 1
            finding.id = f"{operator}-{numbers[place]}" + f".{seen[place]}" * (sizes[place] > 1)
