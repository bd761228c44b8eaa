"""The one way in which flowlaw writes: a file or folder appears whole, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flowlaw.spec.errors import FlowlawError


@contextmanager
def drafted(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a free name beside `path`. What the block makes there then replaces `path`."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".flowlaw-{os.urandom(6).hex()}.tmp"
    try:
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        with suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file at `path`, or leave it as it was. What UTF-8 cannot hold is escaped."""
    data = text.encode("utf-8", "backslashreplace")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe cannot be replaced
            Path(path).write_bytes(data)
            return
        with drafted(path) as draft:
            draft.write_bytes(data)
    except OSError as error:
        raise FlowlawError(f"cannot write {path}: {error.strerror or error}") from None
