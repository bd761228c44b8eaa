"""Whether a difference is one of the two revisions, and not of what they were given here."""

import re
from collections.abc import Sequence
from dataclasses import replace

from flowlaw.checkers.driver.subjects import Trial
from flowlaw.checkers.verdict import Verdict
from flowlaw.diff.findings import Task
from flowlaw.diff.inputs import inference, manners
from flowlaw.diff.platform import chance, detours, glue, host
from flowlaw.diff.platform.inventions import Function
from flowlaw.diff.question import BY_CHANCE, UNALIKE, UNTRIED, Doubt
from flowlaw.semantics.outcomes.comparison import Raised
from flowlaw.spec.frontends.frames import store

_WRONG_CALL = re.compile(r"(\w+)\(\) (missing \d|takes \d|got an unexpected keyword|got multiple)")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+>")
_UNSEEN = re.compile("differ in the (watermark|order of the rows in) .*")
_RAISE = re.compile(r"\s*raise \w+\(")
_DECLARE = "Declare that table with --schema or in [tool.flowlaw]"
_OF_ARGUMENTS = (TypeError, ValueError, LookupError, AttributeError, OSError, AssertionError)


def without_doubts(verdict: Verdict, asks_alike: bool) -> Verdict:
    """Raise if a job would pass although a part of its change was never compared."""
    doubts = [x for x in verdict.left_out if x.startswith((UNALIKE, UNTRIED))]
    if not (verdict.refuted or asks_alike):
        for doubt in doubts:
            causes = (y for x, y in detours.PASSED.items() if y and f" of {x}" in doubt)
            raise Doubt(": ".join([f"{doubt}, which is not run here", *causes][:2]))
        if BY_CHANCE in verdict.left_out and verdict.status == "tested":
            raise Doubt(BY_CHANCE)
        if unseen := _UNSEEN.search(verdict.reason or ""):
            raise Doubt(f"the revisions {unseen[0]}")
        if store.OVERLOOKED:
            raise Doubt("the revisions read with different options, which a check does not compare")
        for name in (x for x, file in manners.SHARED.items() if not file.can_pass):
            raise Doubt(f"{manners.UNALIKE} {name}, which may differ on a file that was not tried")
    return replace(
        verdict, left_out=tuple(x for x in verdict.left_out if x not in (*doubts, BY_CHANCE))
    )


def require(
    verdict: Verdict, task: Task, place: host.Host, is_sure: bool, trials: Sequence[Trial] = ()
) -> None:
    """Raise if the difference may be one only for what was made up, or is missing here.

    It `is_sure` if one revision writes more tables than the other.
    """
    inventor, text = place.inventor, place.inventor.text
    advice = "Give it in [tool.flowlaw] or the environment"
    if label := inventor.one_sided(only_tested=is_sure):
        raise Doubt(f"only one revision reads {label}, whose value is unknown. {advice}")
    outcomes = verdict.counterexample.outcomes if verdict.counterexample else []
    errors = [x for x in (getattr(x, "error", x) for x in outcomes) if isinstance(x, Exception)]
    if str(task.old) in repr(outcomes):
        raise Doubt("its result names its own folder, and the base is run in another")
    if all(map(_ADDRESS.search, map(repr, outcomes))) and outcomes and not errors:
        raise Doubt("its result is an object that cannot be compared")
    # A slow job may leave no time to see whether its runs repeat.
    has_ids = "uuid4(" in text and "uuid4()" not in inventor.made
    draws = (chance.DRAWS.search(text) or has_ids) and "seed(" not in text
    draws = draws and not chance.have_drawn_alike(text)
    if draws and not (errors or is_sure or "has the columns" in str(verdict)):
        raise Doubt("the results differ, but the job draws random values with no seed")
    if _is_a_changed_test(trials, inventor.texts):
        return
    for error in errors:
        for name in (x for x, file in manners.SHARED.items() if file.is_guessed):
            if inference.is_about_schema(f"{type(error).__name__}: {error}"):
                raise Doubt(f"only one revision passes a schema when it reads {name}. {_DECLARE}")
        is_undecorated = place.absent and "'function' object has no" in str(error)
        if isinstance(error, ModuleNotFoundError) or is_undecorated or "Answer" in str(error):
            raise Doubt(f"one revision raises {error!r}")
        if glue.UNASKED in str(error) or _is_a_wrong_call(error, task.change.target, text):
            continue
        is_of_row = isinstance(error, AttributeError) and str(error).isidentifier()
        is_of_python = isinstance(error, _OF_ARGUMENTS) and not hasattr(error, "getCondition")
        is_of_python &= not (is_of_row and re.search(rf"\.{error}\(", text))  # no field is called
        for label, value in inventor.made.items():
            is_cause = isinstance(value, Function) or repr(value) in str(error)
            if (is_of_python or is_cause) and not host.is_harmless(label):
                raise Doubt(f"one revision raises {error!r}, but {label} was made up. {advice}")


def _is_a_changed_test(trials: Sequence[Trial], texts: tuple[str, str]) -> bool:
    """Return whether one revision rejects its input by a `raise` that the other has too."""
    sites = [x.outcome.where for x in trials if isinstance(x.outcome, Raised)]
    ours, theirs = (sorted(re.findall(r"(?m)^ *(raise .*)", x)) for x in texts)
    return ours == theirs and [bool(x and _RAISE.match(x.source)) for x in sites] == [True]


def _is_a_wrong_call(error: Exception, target: str, text: str) -> bool:
    """No value decides whether a call in the code, with no star, fits a signature."""
    found = isinstance(error, TypeError) and _WRONG_CALL.search(str(error))
    if not found or found[1] in (*target.replace(":", ".").split("."), "__init__"):
        return False
    return not re.search(rf"(?<!def )\b{found[1]}\(.*\*", text)
