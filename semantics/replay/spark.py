"""One Spark partition for each list, which is how any native run on Spark is fed."""

from collections.abc import Mapping
from typing import Any

from flowlaw.semantics.engines import native
from flowlaw.semantics.engines.parcels import classes_kept
from flowlaw.semantics.layout import Layout
from flowlaw.semantics.outcomes import to_python
from flowlaw.spec.program import Job


def call(job: Job, layout: Layout, plain: Mapping[int, Any], engine: Any) -> Any:
    with classes_kept():
        return to_python(native.call(engine, job, layout, dict(plain)))
