"""A private view of the file system: it shows the real files, and keeps every change to itself.

A changed path maps to a place, which is a file or folder that holds its content, or to None once
it is removed. A rename only changes that map, and a file is copied only when it is written.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from flowlaw.spec.errors import Refused
from flowlaw.spec.limits import FILE_BYTES

_NAMES = (
    "access chdir chflags chmod chown getcwd getxattr lchown link listdir listxattr lstat mkdir "
    "mkfifo mknod open readlink remove removexattr rename replace rmdir scandir setxattr stat "
    "statvfs symlink truncate unlink utime"
)
# The functions of `os`, and `open` as `file`, as they were before any was redirected.
real = SimpleNamespace(file=open, **{x: getattr(os, x) for x in _NAMES.split() if hasattr(os, x)})

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
SINKS = (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty")
MOST_LINKS = 40


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


def _mode(place: str) -> int:
    """Return the kind of what is at `place`, or 0 if nothing is."""
    try:
        return int(real.lstat(place).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return 0


class View:
    """Paths given to its methods come from `path`. Those in `open_folders` are really changed."""

    def __init__(self, root: str, below: "View | None", open_folders: Sequence[str] = ()) -> None:
        self.root, self.below, self.open_folders = root, below, (root, *open_folders)
        self.cwd: str | None = below.cwd if below else None
        self.opened: dict[int, str] = {}  # the path behind each descriptor from `os.open`
        self._places: dict[str, str | None] = dict(below._places) if below else {}
        # A log may be huge, so its place has a hole where its old lines would be.
        self._holes: dict[str, tuple[str, int]] = dict(below._holes) if below else {}
        self._made, self.has_files = 0, False
        self._real_cwd: str | None = None  # to go back to

    @property
    def is_plain(self) -> bool:
        """Whether it shows just what is really there."""
        return not self._places and self.cwd is None

    @property
    def has_changes(self) -> bool:
        return self._places != (self.below._places if self.below else {})

    def owns(self, place: str) -> bool:
        return any(is_within(place, folder) for folder in self.open_folders)

    def enter(self, folder: str) -> None:
        self._real_cwd = self._real_cwd or real.getcwd()
        real.chdir(self.place(folder))
        self.cwd = folder

    def leave(self) -> None:
        if self._real_cwd is not None:
            real.chdir(self._real_cwd)

    # Finding

    def path(self, name: Any, dir_fd: int | None = None, follow: bool = True) -> str:
        """Return `name` from the root, with the links in it resolved as this view has them."""
        if not (text := os.fsdecode(name)):
            raise _failure(errno.ENOENT, text)
        if dir_fd is not None and dir_fd not in self.opened and not os.path.isabs(text):
            raise Refused("a check cannot use a folder that was opened before it began")
        start = (self.cwd or real.getcwd()) if dir_fd is None else self.opened.get(dir_fd, "")
        pending, path, links = list(reversed(PurePath(start, text).parts)), "", 0
        while pending:
            part = pending.pop()
            step = os.path.dirname(path) if part == os.pardir else os.path.join(path, part)
            if (pending or follow) and (target := self._target(step)):
                pending += reversed(PurePath(target).parts)
                if (links := links + 1) > MOST_LINKS:
                    raise _failure(errno.ELOOP, text)
            else:
                path = step
        return path

    def _target(self, path: str) -> str | None:
        if path.startswith(("/proc/", "/dev/fd", "/dev/std")):  # they lead to no path
            return None
        with suppress(OSError):
            return str(real.readlink(self.place(path)))
        return None

    def place(self, path: str) -> str:
        """Return where the content of `path` really is. Nothing is there if it was removed."""
        head, names = path, []
        while head not in self._places:
            head, name = os.path.split(head)
            if not name:
                return path
            names.append(name)
        return os.path.join(self._places[head] or f"{self.root}-removed", *reversed(names))

    def names(self, folder: str) -> list[str]:
        changed = {x for head, x in map(os.path.split, self._places) if head == folder}
        kept = [name for name in real.listdir(self.place(folder)) if name not in changed]
        return kept + [x for x in sorted(changed) if _mode(self.place(os.path.join(folder, x)))]

    def _below(self, path: str) -> list[str]:
        return [other for other in self._places if is_within(other, path)]

    # Reading and writing

    def for_reading(self, path: str) -> str:
        place = self.place(path)
        return self._copy(place, path) if place in self._holes else place

    def for_writing(self, path: str, flags: int) -> str:
        """Return a place of this view's own that `os.open` can be given with `flags`."""
        if path in SINKS:
            return os.devnull
        place = self.place(path)
        appends = flags & WRITING & ~os.O_CREAT == os.O_WRONLY | os.O_APPEND
        if self.owns(place) and (appends or place not in self._holes):
            return place
        mode = _mode(place)
        if stat.S_ISDIR(mode):
            raise _failure(errno.EISDIR, path)
        if not mode and not flags & os.O_CREAT:
            raise _failure(errno.ENOENT, path)
        if mode and flags & os.O_EXCL:
            raise _failure(errno.EEXIST, path)
        if mode and not stat.S_ISREG(mode):
            raise Refused(f"a check cannot write to {path}, which is a pipe or a device")
        self._require_parent(path)
        if not mode:
            new = self.new_place(path)
        elif flags & os.O_TRUNC:
            new = self._new_file(path, [])
        elif appends:
            new, size = self._new_file(path, []), real.stat(place).st_size
            real.truncate(new, size)
            self._holes[new] = place, size
        else:
            new = self._copy(place, path)
        self._places[path] = new
        return new

    def new_place(self, path: str) -> str:
        """Return a free place with the name of `path`, whose ending some libraries go by."""
        self._made += 1
        real.mkdir(folder := os.path.join(self.folder(), str(self._made)))
        return os.path.join(folder, os.path.basename(path))

    def folder(self) -> str:
        """Return the root, which most runs never need."""
        with suppress(FileExistsError):
            self.has_files = True
            real.mkdir(self.root)
        return self.root

    def _copy(self, place: str, path: str) -> str:
        if real.stat(place).st_size > FILE_BYTES:
            limit = f"{FILE_BYTES // 2**20} MiB"
            raise Refused(f"a check changes only a copy of {path}, and copies at most {limit}")
        return self._new_file(path, self._pieces(place))

    def _new_file(self, path: str, pieces: Iterable[bytes]) -> str:
        with real.file(place := self.new_place(path), "wb") as file:
            file.writelines(pieces)
        return place

    def _pieces(self, place: str) -> Iterator[bytes]:
        if place in self._holes:
            yield from self._pieces(self._holes[place][0])
        yield self._own_part(place)

    def _own_part(self, place: str) -> bytes:
        with real.file(place, "rb") as file:
            file.seek(self._holes.get(place, ("", 0))[1])
            return bytes(file.read())

    def written(self) -> dict[str, bytes]:
        """Return the files that were left changed. Of one that was appended to, the new end."""
        found: dict[str, bytes] = {}
        paths = [path for path, place in self._places.items() if place and self.owns(place)]
        for path in paths:
            mode = _mode(place := self.place(path))
            if stat.S_ISDIR(mode):
                inside = (os.path.join(path, name) for name in self.names(path))
                paths += [x for x in inside if x not in self._places]
            elif stat.S_ISREG(mode):
                found[path] = self._own_part(place)
        return dict(sorted(found.items()))

    # Changing folders

    def _require_parent(self, path: str) -> None:
        if not stat.S_ISDIR(real.stat(self.place(os.path.dirname(path))).st_mode):
            raise _failure(errno.ENOTDIR, path)

    def for_making(self, path: str) -> str:
        """Return the place at which to make the folder or link `path`."""
        if self.owns(path):
            return path
        if _mode(self.place(path)):
            raise _failure(errno.EEXIST, path)
        self._require_parent(path)
        place = self._places[path] = self.new_place(path)
        return place

    def remove(self, path: str, is_folder: bool) -> None:
        if self.owns(path):
            (real.rmdir if is_folder else real.remove)(path)
            return
        self._require_replaceable(path, is_folder)
        self._forget(path)

    def _require_replaceable(self, path: str, is_folder: bool) -> None:
        if stat.S_ISDIR(real.lstat(self.place(path)).st_mode) != is_folder:
            raise _failure(errno.ENOTDIR if is_folder else errno.EISDIR, path)
        if is_folder and self.names(path):
            raise _failure(errno.ENOTEMPTY, path)

    def _forget(self, path: str) -> None:
        for inner in self._below(path):
            del self._places[inner]
        self._places[path] = None

    def rename(self, source: str, target: str) -> None:
        if self.owns(source) and self.owns(target):
            real.replace(source, target)
            return
        is_folder = stat.S_ISDIR(real.lstat(place := self.place(source)).st_mode)
        if source == target:
            return
        if is_within(target, source):
            raise _failure(errno.EINVAL, source)
        self._require_parent(target)
        if _mode(self.place(target)):
            self.remove(target, is_folder)
        if self.owns(source) or self.owns(target):  # a place cannot stand in for a real path
            (shutil.copytree if is_folder else shutil.copy)(source, target)
            (shutil.rmtree if is_folder else os.remove)(source)
            return
        moved = {target + x.removeprefix(source): self._places[x] for x in self._below(source)}
        self._forget(source)
        self._places |= moved | {target: place}
