"""The question of a pull request, in which a service's answers must not explain a difference."""

import ast
import functools
import linecache
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flowlaw.checkers.driver.question import Failure, Runner
from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.checkers.options import Options
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.verdict import Verdict
from flowlaw.diff import certainty
from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.modules import is_main_guard
from flowlaw.diff.platform import detours, ledgers
from flowlaw.diff.platform.answers import HANDED
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.proofs.goals.programs import Attempt, Proof
from flowlaw.semantics.outcomes.comparison import Raised, Rows, Sheet
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.recorder import PRINTED, SHOWN
from flowlaw.spec.errors import FlowlawError, Location, Unmodelled, Unsupported
from flowlaw.spec.frontends.frames.store import FED
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.python.loader import is_edited

NAMES = ("before", "after")
UNALIKE = "the revisions may ask different things of "
BY_CHANCE = "the results differ, but only where random values or generated ids decide them"
_WRITES = (
    r"\.(save|saveAsTable|insertInto|start|toTable|create(OrReplace)?|append|overwritePartitions"
    r"|foreach\w*|jdbc|(to_)?(parquet|csv|json|orc)|to_table|to_delta)$"
)
_STAGES = (".fit", ".transform")
UNTRIED = "the revisions may differ on another answer of "


class Doubt(FlowlawError):
    """The revisions were seen to differ here, but may not where they really run."""


class Revisions(Equivalence):
    def __init__(
        self,
        subjects: Sequence[Subject],
        inputs: Sequence[Input],
        options: Options,
        inventor: Inventor,
    ) -> None:
        super().__init__(subjects, inputs, options)
        self.inventor = inventor
        self.suspect: Sequence[Layout] = ()  # on which a search has seen them differ
        self.forks: Sequence[Sequence[Layout]] = ()  # examples that lead a driver on other paths

    @property
    def names(self) -> tuple[str, str]:
        return NAMES

    def hints(self) -> Iterator[Sequence[Layout]]:
        return filter(None, (self.suspect, *self.forks))

    def prove(self, attempt: Attempt) -> Proof:
        if is_edited():  # the prover reads the files
            raise Unsupported("a part of it is run in another form than it was written")
        return super().prove(attempt)

    def replayed(self, verdict: Verdict) -> list[Trial]:
        """Run a counterexample again, or else no rows. A check runs in a fork, and tells little."""
        example = verdict.counterexample
        layouts = example.layouts if example else [Layout([[]] for _ in self.inputs)] * 2
        with suppress(FlowlawError, Unmodelled):
            return [
                try_out(x, self.inputs, y) for x, y in zip(self.subjects, layouts, strict=False)
            ]
        return []

    def failure(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        found = self._despite_services(run, layouts)
        if found and any(getattr(x, "long_ranges", ()) for x in self.subjects):
            if not self.is_of_any_size(found.trials):  # so the search goes on for one that is
                return replace(found, kind="few rows")
        if found and not _has_raised(*found.trials):  # a table says more than a message
            ours, theirs = (
                {x: y for x, y in _outputs(z).items() if x != PRINTED} for z in found.trials
            )
            if ours and found.trials[0].outputs and self.same(ours, theirs):
                return replace(found, kind="message")
        return found

    def _despite_services(self, run: Runner, layouts: Sequence[Layout]) -> Failure | None:
        if detours.LABEL not in self.inventor.made:
            return super().failure(run, layouts)
        trials: list[Trial] = []

        def noted(subject: Subject, layout: Layout) -> Trial:
            if isinstance(subject, Job):
                subject.shortcut = None  # which would make no requests
            trials.append(run(subject, layout))
            return trials[-1]

        found = super().failure(noted, layouts)
        a, b = found.trials if found else trials[:2]
        if found and self._stands(a, b):
            return found
        kinds = ("order", "question", "choice", *["text"] * bool(found))
        ours, theirs = (ledgers.of(x.backend).of_kinds(*kinds) for x in (a, b))  # type: ignore[arg-type]
        is_failing = all(isinstance(x.outcome, Raised) for x in (a, b))
        if found or (ours != theirs and not is_failing):
            alone = (x.name for x in (*theirs, *ours) if theirs.count(x) != ours.count(x))
            self.left_out[f"{UNALIKE}{next(alone, 'what is passed over')}", None] = None
        elif not is_failing:
            spare, others = ({*ledgers.of(x.backend).of_kinds("fallback")} for x in (a, b))
            for entry in sorted(spare ^ others)[:1]:
                self.left_out[f"{UNTRIED}{entry.name}", None] = None
        return None

    def _stands(self, a: Trial, b: Trial) -> bool:
        """Return whether two runs would differ, whatever the services answer."""
        ours, theirs = ledgers.of(a.backend), ledgers.of(b.backend)
        if ours.grounds == theirs.grounds:
            is_alike = ours.of_kinds("order") == theirs.of_kinds("order")
            if is_alike:
                return True
            has_all = ours.count(_WRITES) == theirs.count(_WRITES)  # of the rows that are written
            if _outputs(a).keys() == _outputs(b).keys() and has_all and not _has_raised(a, b):
                # A later step may make up for the rows that a model is fed.
                rest = ({x: y for x, y in _outputs(z).items() if FED not in x} for z in (a, b))
                if not (any(FED in x for x in _outputs(a)) and self.same(*rest)):
                    return True
        for own, other, trial in ((ours, theirs, a), (theirs, ours, b)):
            if isinstance(trial.outcome, Raised):  # on the way that the other goes too
                return own.grounds == other.grounds[: len(own.grounds)] and _is_slip(trial.outcome)
        if _acts(ours) == _acts(theirs) and self.has_other_outputs((a, b)):
            return True
        return self._has_own_label((a, b))

    def has_other_outputs(self, trials: Sequence[Trial]) -> bool:
        """Return whether one run has more tables and files to write, whatever their names are."""
        titles = [[x for x in _outputs(y) if x != PRINTED and FED not in x] for y in trials]
        if not trials or _has_raised(*trials) or any(HANDED in x for own in titles for x in own):
            return False
        books = [*zip(titles, (ledgers.of(x.backend) for x in trials), strict=True)]
        writes = [(sum(SHOWN not in x for x in own), y.count(_WRITES)) for own, y in books]
        shows = [len(own) + y.count(r"\.(show|display)$") for own, y in books]
        if not any(map(sum, writes)):
            return shows[0] != shows[1] and all(shows)
        # The writes that were passed over may all go to one table, or to those of the others.
        return max(max(seen, bool(unseen)) for seen, unseen in writes) > min(map(sum, writes))

    def _only_one_gives(self, a: Trial, b: Trial) -> bool:
        if self.agree(a, b):
            return False
        if self._has_own_label((a, b)):
            return True
        for pair in certainty.results(a, b):
            if certainty.differ(self, *pair):
                return True
            if certainty.is_left_to_chance(self, *pair):
                self.left_out[BY_CHANCE, None] = None
        if certainty.differ_in_order(self, a, b) or super()._only_one_gives(a, b):
            return True
        return certainty.differ_in_every_layout(self, a, b)

    def is_of_any_size(self, trials: Sequence[Trial]) -> bool:
        """A job that never branches has the same outputs and columns on any rows."""
        if not trials or _has_raised(*trials):
            return False
        ours, theirs = (
            {name: isinstance(x, Sheet) and x.heading for name, x in _outputs(trial).items()}
            for trial in trials
        )
        nodes = (x for text in self.inventor.texts for x in ast.walk(ast.parse(text)))
        is_straight = "pivot(" not in self.inventor.text and not any(map(_is_fork, nodes))
        return (ours != theirs and is_straight) or self._has_own_label(trials)

    def _has_own_label(self, trials: Sequence[Trial]) -> bool:
        """Return whether one revision always prints a text that is not in the other's code."""
        printed = [(x.outputs or {}).get(PRINTED, Rows([])).records for x in trials]
        return not _has_raised(*trials) and any(
            label in line and not any(label in x for x in (*others, text))
            for own, others, text in zip(
                printed, printed[::-1], self.inventor.texts[::-1], strict=True
            )
            for line in {*own} - {*others}
            if line.calls and all(map(_always_runs, line.calls))
            for label in _labels(line.calls[0])
        )


def _acts(ledger: ledgers.Ledger) -> list[tuple[str, str]]:
    """Return the orders that may write on their own, and the answers that may decide a path."""
    return [
        (x.name, x.term.partition(" ")[0])  # however many tables were written before
        for x in ledger.of_kinds("order", "choice")
        if x.name not in ledger.steps or (x.kind == "choice" and not x.name.endswith(_STAGES))
        if x.kind == "choice" or ".xcom_" not in x.name
    ]


def _is_fork(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return not is_main_guard(node)
    kinds = ast.IfExp | ast.While | ast.For | ast.Match | ast.ExceptHandler | ast.BoolOp
    return isinstance(node, (kinds, *scopes.COMPREHENSIONS))


@functools.lru_cache(maxsize=256)
def _around(site: Location) -> list[Any]:
    nodes = ast.walk(ast.parse("".join(linecache.getlines(site.file))))
    spans = ((x, getattr(x, "lineno", 0), getattr(x, "end_lineno", 0)) for x in nodes)
    return [x for x, first, last in spans if first <= site.line <= last]


def _always_runs(site: Location) -> bool:
    functions = (x for x in _around(site) if isinstance(x, ast.FunctionDef))
    exits = (x for each in functions for x in scopes.own_nodes(each) if isinstance(x, ast.Return))
    return not any(map(_is_fork, _around(site))) and all(x.lineno >= site.line for x in exits)


def _labels(site: Location) -> list[str]:
    calls = (x for x in _around(site) if isinstance(x, ast.Call))
    given = (x for call in calls if ast.unparse(call.func) == "print" for x in call.args)
    parts = (x for each in given for x in getattr(each, "values", [each]))
    texts = (x.value for x in parts if isinstance(x, ast.Constant) and isinstance(x.value, str))
    return [line.strip() for text in texts for line in text.splitlines()]


def _has_raised(*trials: Trial) -> bool:
    return any(isinstance(x.outcome, Raised) for x in trials)


def _is_slip(outcome: Raised) -> bool:
    return isinstance(outcome.error, NameError) or "UNRESOLVED_COLUMN" in str(outcome.error)


def _outputs(trial: Trial) -> dict[str, Any]:
    return trial.outputs or dict(trial.backend.saved)
