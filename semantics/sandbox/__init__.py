"""Where the user's code runs: within a time and a memory limit, and with no effect outside."""

from flowlaw.semantics.sandbox.clock import (
    alarm_until,
    allowance,
    left,
    timeout_for,
    until,
    whole_call,
)
from flowlaw.semantics.sandbox.confinement import Send, for_tests, outside
from flowlaw.semantics.sandbox.guard import (
    Effects,
    fresh_view,
    private_view,
    refuse_if_denied,
    scratch_folder,
)
from flowlaw.semantics.sandbox.processes import isolated
from flowlaw.semantics.sandbox.transport import transportable

__all__ = [
    "Effects",
    "Send",
    "alarm_until",
    "allowance",
    "for_tests",
    "fresh_view",
    "isolated",
    "left",
    "outside",
    "private_view",
    "refuse_if_denied",
    "scratch_folder",
    "timeout_for",
    "transportable",
    "until",
    "whole_call",
]
