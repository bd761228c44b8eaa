"""One Spark partition for each list, which is how any native run on Spark is fed."""

from flowlaw.semantics.engines import native

call = native.replay
