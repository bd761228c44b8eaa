"""Sets up the sandbox of one job as the place where that job expects to run."""

import builtins
import os
import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType

from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.platform import clock, files, glue, packages
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.semantics.relations.clocks import STOPPED
from flowlaw.semantics.relations.queries import NOW
from flowlaw.spec.errors import Location
from flowlaw.spec.frontends.frames import store
from flowlaw.spec.jobs.spark_imports import imports_redirected

_NO_MODULE = re.compile(r"No module named \\?'([\w.]+)")
_NO_MEMBER = re.compile(r"cannot import name \\?'(\w+)\\?' from \\?'([\w.]+)")
_NO_FILE = re.compile(r"no such file: ([^\s*?:]+)$")
_LATE_IMPORT = re.compile(r"(?m)^ +(from|import) (pyspark|delta)\b")
_NEEDED = re.compile(r"""\benviron\[['"](\w+)['"]\](?! = )""")
_WANTED = re.compile(r"""\b(?:getenv|environ\.get)\(\s*['"](\w+)['"]\s*\)""")
READS_ENVIRONMENT = re.compile(r"\b(getenv|environ\.get)\(|\benviron\[[^]]*\](?! = )")


def is_ambient(label: str) -> bool:
    """Return whether a made-up value stands for the time or an environment variable."""
    return label == "the time" or label.startswith("$")


class Host:
    def __init__(self, change: Change, roots: tuple[Path, Path], inventor: Inventor) -> None:
        self.inventor = inventor
        self.sides = list(zip(roots, (change.old.imported, change.new.imported), strict=True))
        self.absent: list[str] = []  # the packages that are stood in for
        self.unshared: list[str] = []  # the modules of settings that git ignores
        store.COPIES[str(roots[0])] = str(roots[1])
        glue.install(inventor)
        if re.search(r"(?<![\w.])input\(", inventor.text):
            inventor.note("what is typed", "")
            vars(builtins)["input"] = lambda _prompt="": ""
        if "SparkFiles" in inventor.text:
            files.send(roots, inventor)
        self._lasting = ExitStack()  # never closed, since the process ends with the job
        if _LATE_IMPORT.search(inventor.text):
            self._lasting.enter_context(imports_redirected())
        self.stopped: dict[str, ModuleType] = {}
        clock.install(self.stopped)
        if clock.ASKS.search(inventor.text):
            self.stopped["datetime"] = STOPPED
            inventor.note("the time", str(NOW))
        self._set(_NEEDED.findall(inventor.text))

    def _set(self, names: list[str]) -> bool:
        unset = [name for name in dict.fromkeys(names) if name not in os.environ]
        for name in unset:
            os.environ[name] = self.inventor.note(f"${name}", self.inventor.string(name), name)
        return bool(unset)

    def _make(self, path: Path) -> bool:
        """Write a text file that the job reads. Only the sandbox's view will have it."""
        label, lines = f"the lines of {path}", files.lines_for(self.inventor.text)
        if label not in self.inventor.made and not path.exists():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
                is_given = str(path) in map(str, self.inventor.made.values())
                self.inventor.note(label, lines, "" if is_given else path.name)
                return True
        return False

    def supplies(self, error: str, where: Location | None) -> bool:
        """Add what the job may have lacked, and return whether there was any such thing."""
        for missing in (*_NO_MODULE.finditer(error), *_NO_MEMBER.finditer(error)):
            name = ".".join(missing.groups()[::-1])
            if name not in self.unshared and packages.is_ignored(name, self.sides[1][0]):
                self.unshared.append(name)
                sys.meta_path.append(packages.Finder(name, self.inventor))
                return True
        if found := _NO_MODULE.search(error):
            package = found[1]
            importer = [where.file] if where and os.path.isfile(where.file) else []
            is_listed = packages.is_dependency(package, self.sides, self.inventor.text, importer)
            if not is_listed or package in self.absent or package in sys.modules:
                return False
            self.absent.append(package)
            sys.meta_path.append(packages.Finder(package))
            return True
        if found := _NO_FILE.search(error):
            return self._make(Path(found[1]))
        if "draws on the clock" in error and "time" not in self.stopped:
            self.stopped["time"] = clock.stopped_time()
            self.inventor.note("the time", str(NOW))
            return True
        if not re.search(r"None|KeyError|(?i:environ|variable|not set|missing)", error):
            return False
        paths = (root / file for root, own in self.sides for file in sorted(own))
        text = "\n".join(path.read_text("utf-8", "replace") for path in paths)
        return self._set(_NEEDED.findall(text)) or self._set(_WANTED.findall(text))
