"""The folders of tables on the local disk. A write that fails leaves them as they were."""

import fnmatch
import glob
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from flowlaw.spec import limits
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.formats.options import Options
from flowlaw.spec.formats.tables import Part
from flowlaw.spec.inputs import files
from flowlaw.spec.output import drafted
from flowlaw.spec.relations.failures import refuse, reject

_SPARKS_OWN = re.compile(r"part-.*|_SUCCESS|_(common_)?metadata|\..*\.crc")


def local(path: str) -> Path:
    if files.is_remote(path):
        refuse(f"reaching {path}, which is not on the local disk,")
    return files.local_path(path)


def _patterns(pattern: str) -> list[str]:
    found = re.search(r"\{([^{}]*)\}", pattern)
    if found is None:
        return [pattern]
    each = (pattern[: found.start()] + x + pattern[found.end() :] for x in found[1].split(","))
    return [x for choice in each for x in _patterns(choice)]


def roots_of(path: str) -> list[Path]:
    if (literal := local(path)).exists():
        return [literal]
    found = {Path(name) for pattern in _patterns(str(literal)) for name in glob.glob(pattern)}
    return sorted(x for x in found if not x.name.startswith("_") or "=" in x.name)


def _below(path: Path, options: Options) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in files.contents(path):
        if not child.is_dir() or "=" in child.name or options.is_on("recursivefilelookup"):
            yield from _below(child, options)


def files_of(paths: Sequence[str], options: Options) -> dict[Path, tuple[str, ...]]:
    """Return the files that `paths` name, each with the folders of its partition."""
    found: dict[Path, tuple[str, ...]] = {}
    for path in paths:
        if not (roots := roots_of(path)):
            reject("PATH_NOT_FOUND", f"Path does not exist: file:{os.path.abspath(local(path))}")
        for root in roots:
            base = os.path.abspath(local(options["basepath"]) if options["basepath"] else root)
            for file in _below(root, options):
                between = Path(os.path.relpath(file, base)).parts[:-1]
                if fnmatch.fnmatchcase(file.name, options["pathglobfilter"]):
                    is_flat = options.is_on("recursivefilelookup")
                    found[file] = () if is_flat else tuple(x for x in between if "=" in x)
    return found


def parts_of(paths: Sequence[str], format: str, options: Options, most: int | None) -> list[Part]:
    """Return the files that `paths` name, or the whole lines in about `most` bytes of them."""
    parts, total = [], 0
    is_lines = format != "parquet" and options.values.get("multiline", "").lower() != "true"
    for file, folders in files_of(paths, options).items():
        if format == "parquet":
            files.require_small(files.size_of(file), file)
            data = file.read_bytes()
        else:
            data = files.read_bytes(file, most if is_lines else limits.FILE_BYTES + 1)
        if is_lines and len(data) == most:
            data = data[: data.rfind(b"\n") + 1]
        parts += [Part(folders, data)] if data or format in ("csv", "json") else []
        files.require_small(total := total + len(data), paths[0])
        if most is not None and total > most:
            break
    return parts


def _require_replaceable(folder: Path) -> None:
    """Spark would delete whatever is there. A stand-in deletes only what Spark could have made."""
    for path in folder.rglob("*") if folder.is_dir() else [folder]:
        is_ours = "=" in path.name if path.is_dir() else _SPARKS_OWN.fullmatch(path.name)
        if not is_ours:
            raise FlowlawError(f"will not overwrite {folder}, since Spark did not write {path}")


def save(path: str, parts: Mapping[tuple[str, ...], tuple[str, bytes]], mode: str) -> None:
    """`mode` is append, overwrite, or dynamic, which replaces only the partitions in `parts`."""
    folder, name = Path(os.path.realpath(local(path))), f"part-00000-{uuid.uuid4()}-c000"
    replaced = list(parts) if mode == "dynamic" else [tuple[str, ...]()] * (mode == "overwrite")
    try:
        for old in (folder.joinpath(*where) for where in replaced):
            if old.exists():
                _require_replaceable(old)
        if folder.is_file():
            raise FlowlawError(f"cannot write the folder {folder}, since it is a file")
        if folder.is_dir():
            files.contents(folder)  # refuses a table that has a log
        folder.parent.mkdir(parents=True, exist_ok=True)
        with drafted(folder / "_SUCCESS") if folder.is_dir() else drafted(folder) as draft:
            _fill(folder, draft, parts, name, replaced)
    except OSError as error:
        raise FlowlawError(f"cannot write {folder}: {error.strerror or error}") from None


def mark_delta(path: str, partitions: Iterable[tuple[str, ...]]) -> Path:
    """Make the folders of a Delta table, with no files. Return one that lasts as long as it."""
    folder = local(path).absolute()
    if folder.is_file() or any(folder.glob("_delta_log/*")):
        refuse(f"writing to {path}, which is a file or has the files of a Delta table,")
    if any(not x.is_dir() for x in folder.rglob("*")):  # a log would hide them from readers
        return folder
    for where in (("_delta_log",), *partitions):
        folder.joinpath(*where).mkdir(parents=True, exist_ok=True)
    return folder / "_delta_log"


def _fill(
    folder: Path,
    draft: Path,
    parts: Mapping[tuple[str, ...], tuple[str, bytes]],
    name: str,
    replaced: Sequence[tuple[str, ...]],
) -> None:
    """Old files go only once all the new ones are in place."""
    is_new = not folder.is_dir()
    old = [x for where in replaced for x in folder.joinpath(*where).rglob("*")]
    root, made = draft if is_new else folder, []
    try:
        for where, (ending, data) in parts.items():
            root.joinpath(*where).mkdir(parents=True, exist_ok=True)
            with drafted(file := root.joinpath(*where, name + ending)) as part:
                part.write_bytes(data)
            made.append(file)
        root.mkdir(exist_ok=True)
        (draft / "_SUCCESS" if is_new else draft).touch()
    except BaseException:
        for file in made:
            file.unlink()
        raise
    for path in sorted(old, reverse=True):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()
