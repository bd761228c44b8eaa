"""One Dask partition for each list, which is how any native run on Dask is fed."""

from flowlaw.semantics.engines import native

call = native.replay
