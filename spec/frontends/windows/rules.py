"""What the lifter makes of sessions."""

from typing import Any

from flowlaw.spec.frontends.windows import spans
from flowlaw.spec.frontends.windows.spans import Span
from flowlaw.spec.lifter.rules.registry import models
from flowlaw.spec.symbolic.machine import Machine


def declared_sessions(members: Any, slack: int) -> list[tuple[Any, Span]]:
    """`spans.sessions` without a sort, so that it plainly ignores the order of the members."""
    own = [span for _, span in members]
    opening = [a for a, _ in own if not any(s < a < e + slack for s, e in own)]
    closing = [b for _, b in own if not any(s - slack < b < e for s, e in own)]
    return [
        (
            item,
            (
                max([a for a in opening if a <= start], default=start),
                min([b for b in closing if b >= end], default=end),
            ),
        )
        for item, (start, end) in members
    ]


@models(spans.sessions)
def _sessions(m: Machine, members: Any, slack: int) -> Any:
    return m.call(declared_sessions, members, slack)
