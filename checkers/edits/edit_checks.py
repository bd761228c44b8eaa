"""Does an edit keep the result? That is asked of the whole program, and then of its lines."""

from collections.abc import Sequence
from dataclasses import replace

from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.driver.subjects import Subject, Trial
from flowlaw.checkers.edits import excerpts
from flowlaw.checkers.edits.drafts import Draft
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.surveys import exploration, script_survey
from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.generators.rewriting import proposals
from flowlaw.generators.rewriting.text import Text
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.scripts.recorder import WHAT_IS_SHOWN
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, Unsupported
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.inputs.tables import table_input

MOST_EXAMPLES = 40  # of a whole job with queries. Without a proof they decide nothing


class WhereItReturns(Equivalence):
    """A naive job often fails on a null or on no rows, where built-in functions go on."""

    excuses_first = True

    @property
    def holds(self) -> str:  # type: ignore[override]
        return "{} and {} are equivalent wherever the first returns".format(*self.names)

    def agree(self, a: Trial, b: Trial) -> bool:
        own = (trial for trial in (a, b) if trial.subject is self.subjects[0])
        return any(isinstance(trial.outcome, Raised) for trial in own) or super().agree(a, b)


def _without_nulls(given: Input) -> Input:
    """A proof then lists the columns in which it needs there to be none."""
    if given.table is None:
        return given
    schema = given.table.schema
    return table_input(replace(given.table, schema=schema.but(nulls=(False,) * len(schema.nulls))))


def _only_the_first_raised(verdict: Verdict) -> bool:
    outcomes = verdict.counterexample.outcomes if verdict.counterexample else []
    return [isinstance(outcome, Exception) for outcome in outcomes] == [True, False]


class EditCheck:
    """`source` is `base` with one more rewrite, and `base` is proved equal to the program."""

    def __init__(self, draft: Draft, base: Text, source: Text, options: Options) -> None:
        self.draft, self.base, self.source, self.options = draft, base, source, options
        if draft.is_watched:
            self.options = replace(options, examples=min(options.examples, MOST_EXAMPLES))
        self._hides_a_failure = False

    def untried(self, reason: str) -> Verdict:
        name = self.draft.program.name
        return Verdict("tested", f"{name} and rewritten {name} are equivalent", reason=reason)

    def verdict(self, of_base: Verdict | None = None) -> Verdict:
        try:
            whole = self._whole()
        except FlowlawError as error:
            whole = self.untried(str(error))
        self._hides_a_failure = self.draft.is_watched and _only_the_first_raised(whole)
        is_partial = WHAT_IS_SHOWN in whole.left_out
        was_open = whole.claim == f"{self.draft.program.name} depends on partitioning"
        if not self.draft.is_watched or (whole.refuted and not was_open):
            return whole
        if whole.proved and not is_partial:
            return whole
        if (lines := self._lines(Equivalence)).proved:
            earlier = of_base.assumptions if of_base is not None else ()
            assumed = dict.fromkeys((*earlier, *lines.assumptions))
            claim = self.untried("").claim
            return replace(lines, claim=claim, method=excerpts.METHOD, assumptions=tuple(assumed))
        self._hides_a_failure = _only_the_first_raised(lines)
        why = f"the edit may change {WHAT_IS_SHOWN}" if whole.proved else whole.reason
        alone = "they differ on some input" if lines.refuted else lines.reason
        if was_open:  # which is no fault of the edit
            return self.untried(f"{whole.claim}; and of {excerpts.METHOD}: {alone}")
        reason = f"{why}; and of {excerpts.METHOD}: {alone}"
        return whole if whole.refuted else replace(whole, status="tested", reason=reason)

    def where_it_returns(self) -> Verdict | None:
        """After `verdict`: return a proof, if the edit differs only where the program fails."""
        if not self._hides_a_failure:
            return None
        return found if (found := self._lines(WhereItReturns)).proved else None

    def _whole(self) -> Verdict:
        program, options = self.draft.program, self.options
        both: Sequence[Subject] = program, self.draft.loaded(self.source)
        inputs = self.draft.inputs
        if isinstance(program, Script):  # each script has lines of its own that never repeat
            scripts = [x.unsurveyed() for x in both if isinstance(x, Script)]
            given, seconds = list(map(table_input, program.given)), sandbox.left(options.timeout)
            both, inputs = (
                scripts,
                script_survey.script_inputs(scripts, seconds, given, options.conf),
            )
        return inquiry.answer(Equivalence(both, inputs, options))

    def _lines(self, question: type[Equivalence]) -> Verdict:
        draft = self.draft

        def answer() -> Verdict:
            watch = draft.watched(self.base)
            forms = (x for found in proposals.for_run(watch)[0] for x in proposals.forms_of(found))
            made = (x for x in forms if self.base.rewritten(x).text == self.source.text)
            if (proposal := next(made, None)) is None:
                raise Unsupported("the program does not take the same steps in each run")
            found = excerpts.excerpts(watch, proposal, self.source.tree, draft.inputs)
            inputs = [_without_nulls(x) if question.excuses_first else x for x in found.inputs]
            for job in found.jobs:
                job.prepare(inputs)
            options = replace(self.options, conf={**self.options.conf, **found.conf}, progress=None)
            verdict = _portable(inquiry.answer(question(found.jobs, inputs, options)))
            return replace(verdict, assumptions=(*found.assumptions, *verdict.assumptions))

        try:
            return exploration.confined(answer, draft.program, draft.inputs, self.options.timeout)
        except FlowlawError as error:
            return self.untried(error.message)


def _portable(verdict: Verdict) -> Verdict:
    """Of a counterexample, only which side raised is needed outside this process."""
    if (found := verdict.counterexample) is None:
        return verdict
    outcomes = [Exception() if isinstance(x, Exception) else None for x in found.outcomes]
    return replace(verdict, counterexample=Counterexample(found.kind, outcomes=outcomes))
