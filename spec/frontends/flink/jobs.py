"""What the streams of one environment share: its mode, and the sinks that wait to be run."""

import importlib
from collections.abc import Callable
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.dataset import Session
from flowlaw.spec.ir import plan


class FlinkJob:
    def __init__(self, session: Session) -> None:
        importlib.import_module("flowlaw.spec.frontends.flink.rules")
        self.session = session
        self.parallelism: int | None = None
        self.sinks: list[Callable[[], Any]] = []
        self.unread: dict[plan.Plan, None] = {}  # Flink runs these streams too
        self._is_streaming = self._mode_is_used = False

    @staticmethod
    def of_inputs(session: Session) -> "FlinkJob":
        job: FlinkJob = session.contexts.setdefault(FlinkJob, FlinkJob(session))
        return job

    def use_mode(self) -> bool:
        """Return whether the job streams. The answer is then final."""
        self._mode_is_used = True
        return self._is_streaming

    def set_mode(self, is_streaming: bool) -> None:
        if self._mode_is_used and is_streaming != self._is_streaming:
            raise Refused("a change of the runtime mode after a keyed step is not modelled")
        self._is_streaming = is_streaming

    def run(self) -> None:
        sinks, unread, self.sinks, self.unread = self.sinks, self.unread, [], {}
        for end in unread:
            self.session.backend.perform(plan.Count(end, step=end.step))
        for sink in sinks:
            sink()
