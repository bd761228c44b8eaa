"""The mutants of a DataFrame job, and the verdict on one that its tests let live."""

import datetime
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.edits.survivors import Judgement, judgement_on
from flowlaw.checkers.edits.table_survivors import TableKilling, depends_on_layout
from flowlaw.checkers.options import Options
from flowlaw.checkers.surveys import exploration
from flowlaw.generators.mutation.frames.patches import Patch, PatchedJob, Setting
from flowlaw.generators.mutation.frames.sources import owners_within
from flowlaw.generators.mutation.frames.survey import Case
from flowlaw.generators.mutation.mutant import Mutant
from flowlaw.mutation.generation import TracedLater, frame_mutants
from flowlaw.mutation.recordings import Recording, Replay
from flowlaw.mutation.subjects import Subject
from flowlaw.reports.table_tests import Calling, killing_test
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.relations.clocks import STOPPED
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.frontends.frames.live import StandingSession
from flowlaw.spec.frontends.frames.session import SparkSession
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import table_input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.captures import captured
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.settings import FrameOptions

MOST_CASES, MOST_VARIANTS = 6, 8
GLANCE = 60  # examples for a question that is only tested
SURVEY_TIMEOUTS = 6  # each mutant is run once, so the survey gets the time of so many checks


class _Scene(NamedTuple):
    case: Case
    calling: Calling
    replay: Replay | None = None


class FrameStudy:
    def __init__(
        self,
        subject: Subject,
        recordings: Sequence[Recording],
        given: Sequence[Input],
        options: Options,
    ) -> None:
        self._subject, self._options = subject, options
        owners = owners_within(subject.root)
        self._steady = Patch(tuple(_steadying(owners)))
        self._fixture = next(filter(None, (x.fixture for x in recordings)), None)
        if given:
            scenes = [self._described(given, recordings)]
        else:
            scenes = [self._replayed(Replay(subject.function, x, {})) for x in _chosen(recordings)]
        seconds = options.timeout * SURVEY_TIMEOUTS
        found = frame_mutants([scene.case for scene in scenes], owners, seconds)
        self._scenes = {number: scenes[number] for number in found.returning}
        self._first = found.first_cases
        job, inputs, layouts = scenes[found.returning[0]].case
        self.program = TracedLater(job, inputs, options.timeout, layouts)
        # The tests get the job's own clock and session.
        self.unmutated = PatchedJob(Job(subject.function), Patch())
        self.mutants = [
            replace(x, job=PatchedJob(self.unmutated, found.patches[x.id], x.job.name))
            for x in found.mutants
        ]

    def _case(
        self, function: Any, inputs: Sequence[Input], conf: Any, layouts: Sequence[Layout] = ()
    ) -> Case:
        job = Job(function)
        job.prepare(inputs)
        job.frame_options = FrameOptions(conf=conf)
        return Case(PatchedJob(job, self._steady), tuple(inputs), tuple(layouts))

    def _calling(self, arguments: Callable[..., inspect.BoundArguments]) -> Calling:
        subject = self._subject
        return Calling(subject.module, subject.name, subject.function, arguments, self._fixture)

    def _replayed(self, replay: Replay) -> _Scene:
        recording = replay.recording
        inputs = [table_input(table) for table in recording.tables]
        layouts = [Layout([rows] for rows in call) for call in recording.rows]
        case = self._case(replay, inputs, recording.conf, layouts)
        return _Scene(case, self._calling(replay.bound), replay)

    def _described(self, given: Sequence[Input], recordings: Sequence[Recording]) -> _Scene:
        """The user has described the inputs. The tests' rows still serve, if they fit."""
        function, schemas = self._subject.function, [x.table and x.table.schema.bare for x in given]
        alike = [x for x in recordings if [t.schema.bare for t in x.tables] == schemas]
        layouts = [Layout([rows] for rows in call) for x in alike for call in x.rows]
        case = self._case(function, given, recordings[0].conf if recordings else {}, layouts)

        def bound(spark: Any, values: Sequence[Any]) -> inspect.BoundArguments:
            placed = case.job.with_contexts(list(values), lambda _: spark)
            return inspect.signature(function).bind(*placed)

        return _Scene(case, self._calling(bound))

    def _for(self, case: Case, **changes: Any) -> Options:
        return replace(self._options, conf=case.job.frame_options.conf, **changes)

    def depends_on_layout(self) -> bool:
        case = next(iter(self._scenes.values())).case
        # Each survivor's fork would load the prover anew.
        inquiry.warm_up(TableKilling(case.job, case.job, case.inputs, self._for(case)))
        with suppress(FlowlawError):
            return depends_on_layout(case.job, case.inputs, self._for(case, examples=2 * GLANCE))
        return False

    def judged(self, mutant: Mutant) -> tuple[Judgement, str | None]:
        """Try each call that the tests make, and then calls that are a little different."""
        assert isinstance(mutant.job, PatchedJob)
        first = self._scenes[self._first[mutant.id]]
        asked = [(x, True) for x in sorted(self._scenes.values(), key=lambda x: x is not first)]
        asked += [(self._replayed(x), False) for x in _variants(first.replay, mutant.operator)]
        found: list[Judgement] = []
        for scene, proves in asked:
            (job, inputs, layouts), patch = scene.case, mutant.job.patch
            # Once one proof has failed, no other can make it equivalent.
            proves &= all(x.status == "equivalent" for x in found)
            options = self._for(scene.case, **({} if proves else {"examples": 2 * GLANCE}))
            changed = PatchedJob(job, patch, mutant.job.name)
            judgement = judgement_on(TableKilling(job, changed, inputs, options, layouts, proves))
            if judgement.status == "killable":
                return self._with_test(judgement, scene, changed, mutant)
            found += [judgement] * proves
        if found[-1].status == "equivalent" and first.replay is not None:
            scope = "; for the columns and the plain arguments that the tests give"
            return replace(found[-1], reason=found[-1].reason + scope), None
        return found[-1], None

    def _with_test(
        self, judgement: Judgement, scene: _Scene, changed: Job, mutant: Mutant
    ) -> tuple[Judgement, str | None]:
        assert judgement.verdict is not None and judgement.verdict.counterexample is not None
        job, inputs, _ = scene.case
        records = judgement.verdict.counterexample.layouts[0].records
        try:
            test = exploration.confined(
                lambda: killing_test(scene.calling, job, changed, inputs, records, mutant),
                job,
                inputs,
                self._options.timeout,
            )
        except FlowlawError as error:
            reason = f"{judgement.reason}\nno test is written: {error.message}"
            return replace(judgement, reason=reason), None
        return judgement, test


def _chosen(recordings: Sequence[Recording]) -> list[Recording]:
    """Prefer calls whose arguments differ, and then those that were made most often."""
    ranked = sorted(recordings, key=lambda recording: -len(recording.rows))
    first = {recording.arguments: recording for recording in reversed(ranked)}
    return sorted(ranked, key=lambda x: first[x.arguments] is not x)[:MOST_CASES]


def _steadying(owners: Sequence[Any]) -> Iterator[Setting]:
    """Stop the job's clock, and have a session in its globals work for the run that is going on."""
    stopped = [
        (datetime, STOPPED),
        *((getattr(datetime, x), getattr(STOPPED, x)) for x in ("date", "datetime")),
    ]
    for owner in filter(inspect.isfunction, owners):
        for name, value in captured(owner):
            new = next((still for real, still in stopped if value is real), None)
            if type(value) is SparkSession:
                new = SparkSession.of(StandingSession(value._session))
            if new is not None and name not in owner.__code__.co_freevars:
                yield Setting(owner, name, new, is_global=True)


def _variants(replay: Replay | None, operator: str) -> list[Replay]:
    """A mutant may pass for equivalent only by a flag, a number or an order of columns."""
    if replay is None:
        return []
    recording, found = replay.recording, []
    for i, table in enumerate(recording.tables if operator == "UPR" else ()):
        tables = list(recording.tables)
        tables[i] = replace(table, schema=dt.struct([*dt.fields_of(table.schema)][::-1]))
        found.append(replace(replay, recording=replace(recording, tables=tuple(tables), rows=[])))
    (bound := replay.bound(None, [None] * len(recording.tables))).apply_defaults()
    for name, value in bound.arguments.items():
        others = [not value] if type(value) is bool else []
        if type(value) in (int, float):  # 1 takes the chance out of a number of buckets
            others = [x for x in (type(value)(1), value + 1, value * 2 + 3) if x != value]
        found += [replace(replay, changes={name: other}) for other in others]
    return found[:MOST_VARIANTS]
