"""Claims and contracts of a DataFrame job. A proof shows pairs of DataFrames to be equal."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from flowlaw.checkers.driver import messages, tabulation
from flowlaw.checkers.driver.question import Failure, Question, Runner
from flowlaw.checkers.driver.subjects import Trial
from flowlaw.checkers.programs import relations
from flowlaw.checkers.programs.claim_reading import Pair, Reading, count, lit, nothing_in
from flowlaw.checkers.programs.claims import Claim
from flowlaw.checkers.programs.contracts import Contracts
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.verdict import Counterexample
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.semantics.outcomes.comparison import Raised, Sheet, outcome_of
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.reference.backend import Reference
from flowlaw.semantics.reference.traces import RESULT
from flowlaw.semantics.relations.results import row_of
from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.analysis.frames import Frame
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.frontends.columns.column import Column
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.frontends.frames.store import key_of
from flowlaw.spec.inputs.tables import admitted, plain, stored
from flowlaw.spec.jobs import frame_inputs
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations.tables import Table


class _Side(Job):
    """One side of each pair, as the outputs of a job that has been traced."""

    def __init__(self, job: Job, frames: Sequence[Frame]) -> None:
        vars(self).update(vars(job))
        self.frames = {f"part {number} of the claim": x for number, x in enumerate(frames, 1)}


class _ByPairs(Question):
    reads_inputs = True

    @abstractmethod
    def pairs(self, outputs: dict[str, Any], given: dict[int, Any]) -> Sequence[Pair]:
        """Return DataFrames that are equal just if the claim holds of these."""

    def _as_equivalence(self) -> Equivalence:
        (job,) = self.subjects
        if not isinstance(job, Job) or (frames := job.frames) is None:
            raise Unsupported(f"{job.name} does more than build DataFrames from tables")
        if relations.may_raise([frame.relation for frame in frames.values()]):
            raise Unsupported(f"an operation in {job.name} may fail")
        session = Session(Reference(Layout()))

        def built() -> Sequence[Pair]:
            with job.running(session):
                given = {i: frame_inputs.stand_in(session, i, x) for i, x in self.tables.items()}
                wrap = SparkSession.of(session)._wrap
                return self.pairs({name: wrap(frame) for name, frame in frames.items()}, given)

        if isinstance(pairs := outcome_of(built), Raised):
            error = pairs.error
            raise error if isinstance(error, Unsupported) else Unsupported(f"the claim {pairs!r}")
        sides = [_Side(job, [pair[i]._frame.exposed for pair in pairs]) for i in (0, 1)]
        is_strict = not all(pair.is_empty for pair in pairs)
        loose = replace(self.options, check_schema=False, check_order=False)
        return Equivalence(sides, self.inputs, replace(loose, require_determinism=is_strict))

    def prove(self, attempt: Attempt) -> Proof:
        return self._as_equivalence().prove(attempt)

    def mistranslated(self, proof: Proof, trials: Sequence[Trial]) -> Any:
        return self._as_equivalence().mistranslated(proof, trials)

    def table_candidates(self, size: int, deadline: float) -> Iterator[dict[int, list[Any]]]:
        return self._as_equivalence().table_candidates(size, deadline)

    def _counterexample(
        self, kind: str, trial: Trial, lines: list[str], **more: Any
    ) -> Counterexample:
        story = (*tabulation.input_lines([trial], self.inputs, is_whole=True), *lines)
        return messages.counterexample(kind, self.inputs, [trial], story=story, **more)


def _grid(title: str, sheet: Sheet) -> list[str]:
    return tabulation.grid(title, sheet.names, sheet.records, range(len(sheet.names)))


class TableClaim(_ByPairs, Claim):
    """The claim gets each table as a list of Rows. As in proofs, an overflow is passed over."""

    def pairs(self, outputs: dict[str, Any], given: dict[int, Any]) -> Sequence[Pair]:
        if list(outputs) != [RESULT]:
            raise Unsupported("a claim is proved only of a job that returns one DataFrame")
        return Reading(self.claim, [outputs[RESULT], *given.values()]).pairs

    def given(self, trial: Trial) -> list[Any]:
        found = super().given(trial)
        for i, table in self.tables.items():
            found[i] = [plain(stored(x, table.schema), table.schema, row_of) for x in found[i]]
        return found

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        found = super().failure(run, layouts)
        if found is not None and (failures := found.trials[0].backend.failures):
            is_certain = isinstance(found.trials[0].outcome, Raised)
            return found if is_certain and not failures[0].is_overflow else None
        return found

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        (trial,), (words, found) = failure.trials, super().describe(failure)
        name, answer = trial.subject.name, failure.note
        lines = messages.columns([(name, trial.outcome)])
        lines = _grid(name, trial.outcome) if isinstance(trial.outcome, Sheet) else lines
        lines += messages.columns([(self.name, answer)]) if answer is not trial.outcome else []
        return words, self._counterexample("claim", trial, lines, where=found.where)


class _Constraint(NamedTuple):
    words: str
    is_kept: Callable[[list[Any]], bool]
    breaking: Callable[[Any], Any]  # gives the rows of a DataFrame that break it


def _constraints(table: Table) -> Iterator[_Constraint]:
    names = table.schema.names

    def admits(**parts: Any) -> Callable[[list[Any]], bool]:
        return lambda rows: len(admitted(Table(table.schema, **parts), rows)) == len(rows)

    def required(column: int) -> _Constraint:
        return _Constraint(
            f"{names[column]} NOT NULL",
            lambda rows: all(row[column] is not None for row in rows),
            lambda frame: frame.where(frame[column].isNull()),
        )

    def unique(key: tuple[int, ...]) -> _Constraint:
        def repeated(frame: Any) -> Any:
            keys = frame.select(*(frame[i].alias(f"key{i}") for i in key)).dropna()
            return keys.groupBy(*keys.columns).agg(count(lit(1)).alias("n")).where("n > 1")

        return _Constraint(
            f"UNIQUE ({', '.join(names[i] for i in key)})", admits(keys=(key,)), repeated
        )

    def checked(test: Any) -> _Constraint:
        return _Constraint(
            f"on {', '.join(names[i] for i in sorted(test.reads))}",
            admits(conditions=(test,)),
            lambda frame: frame.where(~Column(s.Value(test)).eqNullSafe(True)),
        )

    yield from (required(i) for i, may in enumerate(table.schema.nulls) if not may)
    yield from map(unique, table.keys)
    yield from map(checked, table.conditions)


class TableContracts(_ByPairs, Contracts):
    """A job that writes to a table that was given promises to keep that table's constraints."""

    def _writes(self, titles: Sequence[str]) -> Iterator[tuple[str, int, bool]]:
        """Yield each write to a given table, that table, and whether its old rows stay."""
        given = {key_of(table.name): i for i, table in self.tables.items() if table.name}
        for title in titles:
            target, _, manner = title.rpartition(" (")
            if key_of(target) in given and not manner.startswith("drop"):
                yield title, given[key_of(target)], manner.startswith("append")

    def pairs(self, outputs: dict[str, Any], given: dict[int, Any]) -> Sequence[Pair]:
        found = []
        for title, i, appends in self._writes(list(outputs)):
            if (
                "overwrite" in title.rpartition(" (")[2].partition(",")[0].split()[1:]
                or title[-1] != ")"
            ):
                raise Unsupported("a write that keeps some of a table's rows is only tested")
            frame = outputs[title].select(*(outputs[title][x] for x in self.tables[i].schema.names))
            if frame.dtypes != given[i].dtypes:
                raise Unsupported(f"{title} has other types than the table")
            frame = given[i].union(frame) if appends else frame
            found += [nothing_in(x.breaking(frame)) for x in _constraints(self.tables[i])]
        if not found:
            raise Unsupported("the promises of an RDD beside DataFrames are only tested")
        return found

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        for trial in (run(self.subjects[0], layout) for layout in layouts):
            saved = {} if trial.backend.failures else trial.backend.saved
            for title, i, appends in self._writes(list(saved)):
                table, sheet = self.tables[i], saved[title]
                assert isinstance(sheet, Sheet)
                names = [name.lower() for name in sheet.names]
                places = [names.index(x) for x in map(str.lower, table.schema.names) if x in names]
                rows = [tuple(row[c] for c in places) for row in sheet.records]
                rows = trial.layout.records[i] * appends + rows
                for constraint in _constraints(table):
                    self._met.add((None, title, constraint.words))
                    if len(places) < len(table.schema.names):
                        return Failure("table", (trial,), (title, "to keep its columns"))
                    if not constraint.is_kept(rows):
                        return Failure("table", (trial,), (title, constraint.words))
        return super().failure(run, layouts)

    def describe(self, failure: Failure) -> tuple[str, Counterexample]:
        if failure.kind != "table":
            return super().describe(failure)
        (trial,), (title, words) = failure.trials, failure.note
        sheet, name = trial.backend.saved[title], trial.subject.name
        assert isinstance(sheet, Sheet)
        frame = dict(zip(trial.backend.saved, trial.backend.frames, strict=False))[title]
        found = self._counterexample("contract", trial, _grid(title, sheet), where=frame.where)
        return f"{name} breaks the constraint {words} of {title.rpartition(' (')[0]}", found
