"""What `window(time, ...)` does to the rows of its select."""

from collections.abc import Sequence

from flowlaw.spec.analysis import resolution
from flowlaw.spec.analysis.frames import Attribute, Frame
from flowlaw.spec.functions.collections.structs import field
from flowlaw.spec.functions.registry import apply
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import refuse, reject
from flowlaw.spec.relations.settings import Settings


def expanded(frame: Frame, exprs: Sequence[Expr], settings: Settings) -> tuple[Frame, list[Expr]]:
    """Return a row for each window that a row's time falls in, and `exprs` over those rows."""
    timed = (expr for expr in exprs if "window" in expr.forms)
    parts = x.parts(*timed, into=lambda part: getattr(part, "name", "") != "windows")
    calls = {p for p in parts if isinstance(p, x.Call) and p.name in ("window", "windows")}
    if not calls:
        return frame, list(exprs)
    lasts = [call.args[0] if call.name == "windows" else call for call in calls]
    if len({last.detail for last in lasts}) > 1:  # type: ignore[attr-defined]
        reject("_LEGACY_ERROR_TEMP_1039", "a select cannot have two different windows of time")
    if len(calls) > 1:  # Spark gives both the same time, or pairs them up
        refuse("a select with windows of two different times")
    (call,), (time,) = calls, lasts[0].args
    relation = frame.relation
    if resolution.require_plain(time).nullable:
        relation = n.Filter((relation,), apply("isnotnull", settings, time))
    if call.name == "window":
        return Frame(relation, frame.attributes, (frame,)), list(exprs)
    each = apply("array", settings, *call.args).but(type=dt.array(call.type))
    relation = n.Generate((relation,), each, False)
    window = relation.columns[-1]
    step, _, size, _ = lasts[0].detail  # type: ignore[attr-defined]
    if size % step:  # the earliest may have ended
        relation = n.Filter((relation,), apply("<", settings, time, field(settings, window, 1)))
    attributes = (*frame.attributes, Attribute(""), Attribute(""))
    return Frame(relation, attributes, (frame,)), [x.replaced(e, {call: window}) for e in exprs]
