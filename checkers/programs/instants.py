"""Which results share a reading of the clock.

A proof has one `current_timestamp()`. Spark has one for each action, and a cache, a checkpoint or a
table that is read back keeps an earlier one. So both programs must keep it for the same readers.
"""

from collections.abc import Hashable, Sequence

from flowlaw.checkers.driver.subjects import Subject
from flowlaw.checkers.programs.cases import Case
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.relations import nodes as n


def _sharing(subject: Subject, cases: Sequence[Case]) -> set[Hashable]:
    found = set[Hashable]()
    for case in cases if subject.doubts.frozen else ():
        roots = {name: output.relation for name, output in case.outputs.items()}
        if n.clock_readings(*roots.values(), *case.reads) < 2:
            continue
        for kept, uses in subject.doubts.frozen.items():
            if names := sorted(name for name, root in roots.items() if kept in n.ancestors(root)):
                found.add((tuple(names), uses, n.clock_readings(kept)))
    return found


def require_alike(subjects: Sequence[Subject], cases: Sequence[Sequence[Case]]) -> None:
    ours, theirs = map(_sharing, subjects, cases)
    if ours != theirs:
        raise Unsupported("only one program keeps the current time for later, as a cache does")
