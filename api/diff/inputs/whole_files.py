"""A script as a function of a session, so that its tables can be found as a function's are."""

import builtins
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

from flowlaw.checkers.verdict import Counterexample, Verdict
from flowlaw.diff.inputs.loading import Seeded
from flowlaw.diff.platform import chance, ledgers
from flowlaw.diff.question import NAMES
from flowlaw.semantics import sandbox
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.semantics.placement.layout import Layout
from flowlaw.semantics.scripts.recorder import PRINTED, Recorder
from flowlaw.semantics.scripts.script import Script
from flowlaw.spec.errors import FlowlawError, Location, Unmodelled, is_user_frame
from flowlaw.spec.jobs import engine_imports
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.relations import nodes
from flowlaw.spec.relations.expressions import Ref

_SLIP = re.compile(
    r"raises ((?:Name|UnboundLocal|Attribute|Type|Value|Key|Index)Error|AnalysisException): (.*)"
)


def as_job(script: Seeded) -> Job:
    def run(spark: Any) -> None:
        saved, sys.argv = sys.argv, [script.path, *script.arguments]
        script.checkout.forget()
        chance.restart()
        try:
            with script.around(), script.checkout.active(), engine_imports.modelled():
                exec(
                    script.code,
                    {"__name__": "__main__", "__file__": script.path} | script.own_globals,
                )
        except SystemExit:
            pass  # the check itself will judge its status
        finally:
            sys.argv = saved

    return Job(run)


def crash(
    old: Script, new: Script, error: FlowlawError, survey: Callable[[Script], Any]
) -> Verdict | None:
    """Return a refutation, if `error` is a slip in the code of one revision and the other runs."""
    if not (found := _SLIP.search(error.message)):
        return None
    failures = {}
    for name, script in zip(NAMES, (old, new), strict=True):
        try:
            survey(script)
        except FlowlawError as own:
            failures[name] = own.message
    if list(failures.values()) != [error.message]:
        return None
    story = [found[0] if x in failures else "runs" for x in NAMES]
    return told(story, [getattr(builtins, found[1], Exception)(found[2])], error.where)


def without_actions(old: Script, new: Script, text: str) -> Verdict | None:
    """Return a refutation, if a script that reads no rows prints or writes something else.

    It might have read some with another command line or environment, or but for an error.
    """
    if re.search(r"\b(except|argv|parse_args|click|environ|getenv|exists|listdir|glob)\b", text):
        return None

    def outputs(script: Script) -> list[str] | None:
        if isinstance((run := Recorder(Layout(), script)).outcome(), Raised):
            return None
        return [*map(repr, run.outputs.pop(PRINTED).records), *(f"writes {x}" for x in run.outputs)]

    ours, theirs = outputs(old), outputs(new)
    if ours is None or theirs is None or (ours, theirs) != (outputs(old), outputs(new)):
        return None
    own = [[x for x in a if x not in b] for a, b in ((ours, theirs), (theirs, ours))]
    return (
        told([f"only it gives {', '.join(x[:3])}" if x else "nothing more" for x in own])
        if any(own)
        else None
    )


def note_reports(old: Script, new: Script, layout: Layout) -> None:
    """What a script shows beside its writes is a result if it computes something of its own.

    That is so only if both revisions show as much, since a `show` may be added as a log line is.
    """
    with suppress(FlowlawError, Unmodelled), sandbox.fresh_view():
        ours, theirs = Recorder(layout, old), Recorder(layout, new)
        is_failing = any(isinstance(x.outcome(), Raised) for x in (ours, theirs))
        if is_failing or len(ours.shown) != len(theirs.shown):
            return
        kept = {*nodes.ancestors(*(x.exposed.relation for x in ours.results_of_frames.values()))}
        steps = ({*nodes.ancestors(x.exposed.relation)} - kept for x in ours.shown)
        own = (any(map(_computes, each)) for each in steps)
        old.reports = new.reports = [i for i, is_report in enumerate(own) if is_report]


def _computes(step: nodes.Relation) -> bool:
    if isinstance(step, nodes.Project):
        return not all(isinstance(x, Ref) for x in step.outputs)
    return bool(step.inputs) and not isinstance(step, nodes.Limit | nodes.Repartition)


def with_one_idle(*scripts: Script) -> Verdict | None:
    """Return a refutation, if one revision writes or shows a table and the other ends with none.

    It must not have caught an error on its way, nor acted on other answers of a service.
    """
    runs, caught = [Recorder(Layout(), x) for x in scripts], list[BaseException]()

    def see(frame: FrameType, event: str, value: Any) -> Any:
        if event == "exception" and not isinstance(value[1], StopIteration):
            caught.append(value[1])
        return see if is_user_frame(frame) else None

    try:
        with sandbox.fresh_view():
            sys.settrace(see)
            outcomes = [run.outcome() for run in runs]
    except (FlowlawError, Unmodelled):
        return None
    finally:
        sys.settrace(None)
    titles = [[*run.results_of_frames, *run.saved] for run in runs]
    raised = (getattr(x, "error", None) for x, own in zip(outcomes, titles, strict=True) if own)
    # The rows that were made up for it may fail a query of the one that has some.
    errors = [
        x for x in raised if hasattr(x, "getCondition") and "Analysis" not in type(x).__name__
    ]
    failures = sum(isinstance(x, Raised) for x in outcomes) - len(errors)
    if failures or any(x not in errors for x in caught) or sum(map(bool, titles)) != 1:
        return None
    runs.sort(key=lambda run: bool(run.results_of_frames or run.saved))
    idle, busy = (ledgers.of(run).of_kinds("order", "choice") for run in runs)
    story = [f"gives {', '.join(x[:3])}" if x else "runs no query" for x in titles]
    return told(story) if {*idle} <= {*busy} else None


def told(
    story: Sequence[str], outcomes: Sequence[Any] = (), where: Location | None = None
) -> Verdict:
    lines = tuple(f"{name}: {line}" for name, line in zip(NAMES, story, strict=True))
    example = Counterexample("difference", outcomes=[*outcomes], where=where, story=lines)
    return Verdict("refuted", "before and after differ", counterexample=example)
