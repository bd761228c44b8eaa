"""Runs one job against its earlier self, or against other layouts, with what it needs supplied."""

import functools
import itertools
import linecache
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowlaw import calls, loader
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.driver.subjects import Subject, Trial
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.programs.relations import FAILURES_LEFT_OUT
from flowlaw.checkers.surveys import script_survey
from flowlaw.checkers.verdict import Verdict
from flowlaw.diff import accounts, coverage, fairness, pursuit, repairs
from flowlaw.diff.discovery import notebooks
from flowlaw.diff.findings import Finding, Task
from flowlaw.diff.inputs import (
    dialects,
    hints,
    inference,
    loading,
    nesting,
    pivots,
    tables,
    variety,
    whole_files,
)
from flowlaw.diff.inputs.bindings import Binder, Binding
from flowlaw.diff.inputs.tables import Declarations, Slot
from flowlaw.diff.platform import command_lines, detours, files, host, messages, scale
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.diff.question import Doubt, Revisions
from flowlaw.diff.settings import OPTIONS
from flowlaw.semantics import sandbox
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job

MOST_CALLS, FEW_EXAMPLES = 4, 150
MOST_OTHER_CALLS = 8  # one with optional arguments, and each without some of three optional tables
ON_A_FEW = "on a few rows of"
ANY_SCHEMA = "the same steps on every schema"
_MAY_BE_OUR_VALUES = re.compile("^[^ ]+ (raises|returns nothing|runs no action)")
_MAY_BE_MENDED = re.compile(r"^one revision raises|: the function \w+ is not modelled")
_MAY_NEED_ROWS = re.compile(
    r"raises on every .* it raises (?!(Name|Syntax|Import|Module))|examples that a test needs"
    r"|no example finished"
)
_READS = {*"read readStream table sql create_dynamic_frame forPath forName createDataFrame".split()}
_WORST_FIRST = ("refuted", "tested", "proved")


def _inputs(jobs: list[Job], slots: list[Slot]) -> Sequence[Input]:
    return calls.shared_inputs(jobs, [slot.given for slot in slots]) if slots else ()


@contextmanager
def unless_in_doubt() -> Iterator[None]:
    """Pass over a guess with which a job cannot be run, but not a difference that it has shown."""
    try:
        yield
    except Doubt:
        raise
    except FlowlawError:
        pass


class Comparer:
    def __init__(self, task: Task, send: sandbox.Send) -> None:
        self.task, self.change, self.send = task, task.change, send
        self.settings = task.settings.of(self.change.target)
        own = {name: self.settings[name] for name in OPTIONS if name in self.settings}
        self.options = replace(task.options, **own)
        self.text = f"{self.change.old.text}\n{self.change.new.text}"
        self.inventor = Inventor((self.change.old.text, self.change.new.text))
        self.host = host.Host(
            self.change,
            (task.old, task.new),
            self.inventor,
            not self.settings.keys().isdisjoint(["arguments", "widgets"]),
        )
        self.question: Revisions | None = None  # the latest
        self.scripts: tuple[Script, ...] = ()  # likewise
        self.trials: list[Trial] = []  # of its counterexample
        self.has_fixed_numbers = False
        self.has_fractions = False  # in columns that were first inferred as whole numbers
        self._has_other_argument = False  # in place of a default
        self.has_other_types = False  # than were first guessed
        self.has_variety = False  # of columns that the code does not name
        self.opened: set[str] = set()  # those of the changed files that a script opens itself
        self.is_quiet = False  # the messages that differ are left out
        self.changed = coverage.changed_lines(self.change.edits, (task.old, task.new))
        self.seen: coverage.Coverage | None = None
        self.searches: list[bool | None] = []  # whether each got rows through the changed query
        self.resources = sorted({*self.change.old.resources, *self.change.new.resources})
        # A changed file that the old revision opens by a relative path must be its own.
        self.home = loading.counterpart(Path.cwd(), task.new, task.old) if self.resources else None

    @functools.cached_property
    def declarations(self) -> Declarations:
        return Declarations(self.task.settings, self.settings.get("dialect", "spark"))

    def supplied(self) -> Finding:
        """Check the job, and give it whatever its errors ask for."""
        while True:
            try:
                return self._checked()
            except FlowlawError as error:
                if isinstance(error, Doubt) and not _MAY_BE_MENDED.search(error.message):
                    raise
                if self.host.supplies(error.message, error.where):
                    self.options = replace(
                        self.options, conf={**self.host.conf, **self.options.conf}
                    )
                    continue
                is_query = notebooks.is_plain_query(self.task.new / self.change.new.place.file)
                if is_query and "dialect" not in self.settings:
                    return self._translated(error)
                if "which was not given" in error.message and not self.has_fixed_numbers:
                    self.has_fixed_numbers = True
                    continue
                if "returns nothing" in error.message and self._looks_further():
                    continue
                if "runs no action" in error.message and not self.task.is_alone:
                    if (verdict := whole_files.with_one_idle(*self.scripts)) is not None:
                        fairness.require(verdict, self.task, self.host, is_sure=True)
                        return self._described(verdict, Binding())
                names = ", ".join(x for x in self.inventor.made if x != "the time")
                if names and _MAY_BE_OUR_VALUES.search(error.message):
                    message = f"{error.message}. Made up here, and best given: {names}"
                    raise FlowlawError(message, error.where) from None
                raise

    def _translated(self, error: FlowlawError) -> Finding:
        if engine := dialects.listed(self.task.new):
            self.inventor.note(dialects.LABEL, engine)
            with suppress(FlowlawError):
                return self._attempt()
        raise error

    def _looks_further(self) -> bool:
        """A function that it calls may show, print or file its result. It may also have none."""
        old, new = self.change.old, self.change.new
        shape = "display"
        if "display" in (old.shape, new.shape) and old.gives != new.gives:
            shape = "silent"
        elif new.shape:
            return False
        self.change = replace(
            self.change, old=replace(old, shape=shape), new=replace(new, shape=shape)
        )
        return True

    def _checked(self) -> Finding:
        """A difference on a range that was cut short must show on the whole of it too."""
        found = self._attempt()
        if scale.LABEL not in self.inventor.made:
            return found
        if found.status != "refuted":
            if scale.hides_a_change(self.inventor):
                raise FlowlawError(
                    "its ranges are too long to try, and the revisions differ in them"
                )
            return found
        if not self.question or self.question.is_of_any_size(self.trials):
            return found
        del self.inventor.made[scale.LABEL]
        try:
            return self._attempt()
        except FlowlawError as error:
            raise Doubt(
                f"{ON_A_FEW} a long range they differ, and on all of it {error.message}"
            ) from None

    def _attempt(self) -> Finding:
        task, change = self.task, self.change
        loader.forget()
        self.question, self.trials = None, []
        self.host.begin_round()
        self.host.is_loading = True
        old, new = (
            loading.load(version, root, task.new, self.settings, self.inventor)
            for version, root in ((change.old, task.old), (change.new, task.new))
        )
        self.host.is_loading = False
        if isinstance(old, Script) and isinstance(new, Script):
            if self.resources:
                roots = task.old, task.new
                old.around = new.around = lambda: files.kept_apart(
                    self.resources, roots, self.opened
                )
            if notebooks.is_notebook(path := task.new / change.new.place.file):
                os.chdir(path.parent)  # as Jupyter and Databricks do
            return self._of_scripts(old, new)
        assert isinstance(old, Job) and isinstance(new, Job)
        each = task.recorded or [{}]
        return self._of_functions(old, new, each[:MOST_CALLS])

    def _ask(self, subjects: Sequence[Subject], inputs: Sequence[Input], seconds: float) -> Verdict:
        examples = min(self.options.examples, FEW_EXAMPLES if self.is_retrial else math.inf)
        options = replace(self.options, timeout=seconds, examples=int(examples))
        if self.task.is_alone:
            return inquiry.answer(Independence(subjects[1:], inputs, options))
        self.question = Revisions(subjects, inputs, options, self.inventor)
        return inquiry.answer(self.question)

    def _pursued(self, subjects: Sequence[Subject], inputs: Sequence[Input]) -> Verdict:
        """Before a job passes as tested, look for rows that suit its change."""
        verdict: Verdict | FlowlawError = FlowlawError("fractions make no difference")
        if not self.has_fractions:
            try:
                seconds = self.options.timeout / (2 if self.is_retrial else 1)
                verdict = self._ask(subjects, inputs, seconds)
            except FlowlawError as error:
                if not _MAY_NEED_ROWS.search(error.message):
                    raise
                verdict = error
        is_open = isinstance(verdict, FlowlawError) or verdict.status == "tested"
        if is_open and self._is_searching:
            question = self.question = Revisions(subjects, inputs, self.options, self.inventor)
            question.suspect, has_rows, question.forks = pursuit.pursued(question)
            self.searches.append(has_rows)
            is_stuck = isinstance(verdict, FlowlawError) and not self.has_fractions
            if question.suspect or (is_stuck and question.forks[1:]):
                return inquiry.answer(question)
        if isinstance(verdict, FlowlawError):
            raise verdict
        return verdict

    def _of_scripts(self, old: loading.Seeded, new: loading.Seeded) -> Finding:
        def survey(*scripts: Script) -> tuple[Input, ...]:
            given, options = [slot.given for slot in binding.slots], self.options
            return script_survey.script_inputs(scripts, options.timeout, given, options.conf)

        self.scripts = old, new
        binding = Binding(
            slots=self.declarations.with_parents(self.declarations.read_in(self.text))
        )
        try:
            inputs = None
            try:
                inputs = survey(old, new)
            except FlowlawError:  # it may read tables of which there is no sample
                words = self.change.old.words | self.change.new.words
                if not _READS & words or "spark" not in (old.api, new.api):
                    raise
            if inputs is None:
                binding.jobs = [whole_files.as_job(old), whole_files.as_job(new)]
                self._complete(binding, self.text)
                inputs = survey(old, new)
        except FlowlawError as error:
            crash = whole_files.crash(old, new, error, survey)
            if "runs no action" in error.message and all(map(host.is_harmless, self.inventor.made)):
                crash = whole_files.without_actions(old, new, self.text)
            if crash is None:
                raise
            return self._described(self._generalised(crash, binding), binding)
        if ".show(" in self.text and coverage.WRITES.search(self.text) and not self.task.is_alone:
            whole_files.note_reports(old, new, Layout([[]] for _ in inputs))
        verdict = self._pursued([old, new], inputs)
        if verdict.refuted and not self.is_quiet and messages.leave_out(self.inventor):
            self.is_quiet = True
            return self._attempt()
        if self.resources and self.question and not verdict.refuted:
            self.question.replayed(verdict)
            for name in sorted({*self.resources} - self.opened):
                raise Doubt(f"{name} has changed, and both revisions may have read its new text")
        return self._described(self._generalised(verdict, binding), binding)

    def _of_functions(self, old: Job, new: Job, recorded: list[dict[str, Any]]) -> Finding:
        binder = Binder(
            self.change,
            self.settings,
            self.declarations,
            self.task.new,
            self.inventor,
            self.has_fixed_numbers,
        )
        needs_more = hints.picks_rows(self.text) or nesting.asked_about(self.text)

        def answer(call: dict[str, Any], text: str) -> tuple[Verdict, Binding]:
            self._has_other_argument = "varied" in call
            for is_wide in (True, False)[not needs_more :]:
                binding = binder.bound(old, new, call, self.home)
                if self._may_read_tables(binding):
                    self._complete(binding, text, is_wide)
                verdict = self._pursued(binding.jobs, _inputs(binding.jobs, binding.slots))
                passes_filler = verdict.refuted and variety.is_about_width(str(verdict), usual=0)
                if self.has_variety or not passes_filler:
                    break
            return self._generalised(verdict, binding), binding

        answers = []
        # A job that asks whether it has a column is checked with that column, and without it.
        texts = dict.fromkeys(hints.without_optional_columns(self.text))
        texts = {self.text: None} if self.is_retrial else texts
        for call, text in itertools.product(recorded, texts):
            answers.append(answer(call, text))
            if answers[-1][0].refuted:
                return self._with_repair(*answers[-1])
        first, binding = answers[0]
        if binding.is_general:  # which covers all other calls
            return self._described(first, binding)
        names = binder.optional(old, new, binding)
        subsets = (x for n in range(len(names)) for x in itertools.combinations(names, n + 1))
        others: Iterator[tuple[dict[str, Any], str]]
        others = (({**recorded[0], "absent": x}, f"unless {x[0]} is None") for x in subsets)
        filled = binder.fillable(old, new)
        if (filled or recorded[0]) and not self.task.is_alone and self._may_pass_by(filled):
            other = {"filled": filled}, "for arguments that may not get to the change"
            others = itertools.chain([other], others)
        for i, (call, limit) in enumerate(others):
            found = None
            with unless_in_doubt():
                found = answer(call, self.text) if i < MOST_OTHER_CALLS else None
            if found is None and first.proved:
                binding.is_general, reason = False, f"it is proved {limit}"
                found = (
                    replace(first, status="tested", reason=reason, method=None, steps=()),
                    binding,
                )
            answers += [found] if found else []
            if answers[-1][0].refuted or i == MOST_OTHER_CALLS:
                break
        worst = min(answers, key=lambda x: _WORST_FIRST.index(x[0].status))
        if worst[0].refuted or not self._is_searching or self.is_retrial:
            return self._with_repair(*worst)
        for name, value in itertools.islice(binder.varied(old, new, recorded[0]), MOST_CALLS):
            with self.inventor.trying(name, value), unless_in_doubt():
                if (found := answer({**recorded[0], "varied": {name: value}}, self.text))[
                    0
                ].refuted:
                    return self._with_repair(*found)
        self._has_other_argument = False
        return self._described(*worst)

    @property
    def _is_searching(self) -> bool:
        return not (self.task.is_alone or self.task.is_brief or self.change.is_restyled)

    @property
    def is_retrial(self) -> bool:
        is_varied = self.has_variety or self.has_fractions or self.has_other_types
        is_varied |= self._has_other_argument
        return is_varied or bool(self.inventor.round)

    def _may_pass_by(self, parameters: list[str]) -> bool:
        """Return whether the calls so far miss a changed line, or one uses the `parameters`."""
        if self.change.is_restyled or not self.question:
            return False
        lines = (linecache.getlines(file)[first - 1 : last] for file, first, last in self.changed)
        words = re.findall(r"\w+", "".join(map("".join, lines)))  # of the new revision alone
        if {*parameters} & {*words, *self.inventor.vicinity.words}:
            return True
        known = self.seen or coverage.Coverage(has_rows=True)
        seen = self.seen or coverage.measured(self.question, self.changed, known)
        return bool(seen and {*self.changed} - seen.reached)

    def _complete(self, binding: Binding, text: str, is_wide: bool = False) -> None:
        for job in binding.jobs:
            job.frame_options = replace(job.frame_options, conf=self.options.conf)
        extras = [inference.widened] * is_wide + [inference.with_fractions] * self.has_fractions
        extras += [inference.with_other_types] * self.has_other_types
        extras += [functools.partial(variety.varied, self.inventor)] * self.has_variety
        binding.slots = tables.completed(
            binding.slots, binding.jobs, self.declarations, text, binding.columns, extras
        )
        if pivots.VALUES:
            self.inventor.note(pivots.LABEL, pivots.VALUES)

    def _may_read_tables(self, binding: Binding) -> bool:
        is_engine_known = any(x.given and not (x.table or x.given.plain) for x in binding.slots)
        return not is_engine_known or any(x.table or not x.given for x in binding.slots)

    def _generalised(self, verdict: Verdict, binding: Binding) -> Verdict:
        """Keep of a verdict only what does not rest on a guess."""
        verdict = fairness.without_doubts(verdict, self.task.is_outlined)
        is_asking = {detours.LABEL, command_lines.LABEL} & self.inventor.made.keys()
        if (
            self.question
            and self.inventor.made
            and (verdict.refuted or (is_asking and not self.change.new.place.name))
        ):
            self.trials = self.question.replayed(verdict)
        if verdict.refuted and not self.task.is_alone:
            is_sure = bool(self.question and self.question.has_other_outputs(self.trials))
            fairness.require(verdict, self.task, self.host, is_sure, self.trials)
        if is_proved := verdict.proved:
            has_tables = bool(self.question and self.question.tables)
            verdict = accounts.without_guesses(verdict, binding, self.host, self.opened, has_tables)
            verdict = accounts.without_samples(verdict, binding, self.task)
        is_outlined = self.task.is_outlined and dialects.LABEL not in self.inventor.made
        if verdict.status == "tested" and is_outlined:
            binding.is_general = True
            proof = Verdict("proved", verdict.claim, ANY_SCHEMA, (FAILURES_LEFT_OUT,))
            return replace(proof, examples=verdict.examples, left_out=verdict.left_out)
        if verdict.status == "tested" and self.question and not self.change.is_restyled:
            known = self.seen or coverage.Coverage()
            # The solver covers the rare inputs that give rows.
            has_rows = is_proved or bool(verdict.bound) or any(self.searches)
            known = known._replace(has_rows=known.has_rows or has_rows)
            if not (self.seen or self.change.new.place.name):
                known = known._replace(
                    misses_writes=bool(coverage.WRITES.search(self.change.new.text))
                )
            self.seen = coverage.measured(self.question, self.changed, known) or self.seen
        return verdict

    def _described(self, verdict: Verdict, binding: Binding) -> Finding:
        return accounts.of(verdict, binding, self.task, self.host, self.is_quiet)

    def _with_repair(self, verdict: Verdict, binding: Binding) -> Finding:
        def ask(slots: list[Slot], seconds: float) -> Verdict:
            return self._ask(binding.jobs, _inputs(binding.jobs, slots), seconds)

        found, slots = self._described(verdict, binding), binding.slots
        if verdict.refuted and scale.LABEL not in self.inventor.made:
            self.send("so far", found)
            if fewest := repairs.fewest(slots, verdict, self.text, ask, self.options.timeout):
                repairs.tell(found, slots, fewest, self.declarations.entries, self.task.is_alone)
        return found
