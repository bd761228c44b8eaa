"""Sets up the sandbox of one job as the place where that job expects to run."""

import builtins
import importlib
import os
import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath
from types import ModuleType

from flowlaw.diff.discovery import revisions
from flowlaw.diff.discovery.changes import Change
from flowlaw.diff.inputs import holders, manners, texts, top_levels
from flowlaw.diff.platform import (
    chance,
    clock,
    databricks,
    detours,
    files,
    glue,
    obstacles,
    packages,
    scale,
    schedulers,
    sessions,
    streams,
    unknowns,
)
from flowlaw.diff.platform.answers import Answer
from flowlaw.diff.platform.command_lines import Parsers
from flowlaw.diff.platform.inventions import Inventor
from flowlaw.diff.platform.surroundings import ASKS_OF_FOLDERS, SETTINGS, Surroundings
from flowlaw.semantics.relations.clocks import STOPPED
from flowlaw.semantics.relations.queries import NOW
from flowlaw.spec.errors import Location
from flowlaw.spec.frontends.frames import store
from flowlaw.spec.jobs.spark_imports import imports_redirected
from flowlaw.spec.python import loader

_NO_MODULE = re.compile(r"No module named \\?'([\w.]+)")
_NO_MEMBER = re.compile(r"cannot import name \\?'(\w+)\\?' from \\?'([\w.]+)")
_NO_FILE = re.compile(r"no such file: ([^\s?]+)$")
_NO_SETTINGS = re.compile(r"No such file or directory: \\?'((?:[^'\\]|\\\\)+)")
_OF_SETTINGS = re.compile(r"[\w.-]+\.(?:ya?ml|json|toml|ini|conf|cfg|properties|sql)\b")
_NO_SECTION = re.compile(r"NoSectionError|KeyError")
_TEXT_OF = "the text of "
_TYPED = "what is typed"
# On a well-formed file of plain text, a reader gives the same rows with these as without them.
_SELDOM_TELLING = (
    "mergeschema mode encoding charset escape recursivefilelookup ignorecorruptfiles nullvalue "
    "ignoremissingfiles url driver user password parquet orc avro kafka"
).split()
_CASE = "spark.sql.caseSensitive"
_FINDS_NOTHING = re.compile(r"runs no action|returns nothing|exit|raises")
_LATE_IMPORT = re.compile(r"(?m)^ +(from|import) (pyspark|delta)\b|\bsys\.modules\b")
_VARIABLE = re.compile(r"\b[A-Z][A-Z\d]*_\w+")  # as a message names it
_NEEDED = re.compile(r"""\benviron\[['"](\w+)['"]\](?! = )""")
_WANTED = re.compile(r"""\b(?:getenv|environ\.get)\(\s*['"](\w+)['"]\s*\)""")
_DEFAULTED = re.compile(
    r"\b(?:getenv|environ\.get)\('(\w+)', (?:default=)?'?((?<=')[^'\\]+|[\d.]+)"
)
READS_ENVIRONMENT = re.compile(r"\b(getenv|environ\.get)\(|\benviron\[[^]]*\](?! = )")


def is_ambient(label: str) -> bool:
    """Return whether a made-up value stands for the time or an environment variable."""
    return label == "the time" or label.startswith("$")


def is_harmless(label: str) -> bool:
    """Return whether a made-up value is unlikely to have turned a job from its usual path."""
    usual = "the time", "folders", "uuid4()", "input_file_name()"
    return label in (*usual, _TYPED, chance.LABEL, holders.LABEL) or label.startswith(_TEXT_OF)


class Host:
    def __init__(
        self, change: Change, roots: tuple[Path, Path], inventor: Inventor, has_arguments: bool
    ) -> None:
        self.inventor = Answer.inventor = inventor
        self.conf: dict[str, str] = {}  # what the project sets where it starts Spark
        self.sides = list(zip(roots, (change.old.imported, change.new.imported), strict=True))
        self.absent: list[str] = []  # the packages that are stood in for
        self.unshared: list[str] = []  # the modules of settings that git ignores
        store.COPIES[str(roots[0])] = str(roots[1])
        glue.install(inventor)
        self.surroundings = Surroundings(inventor)
        self.makes_up_arguments = not (has_arguments or change.new.place.name)
        self._parsers = Parsers(inventor) if self.makes_up_arguments else None
        self._obstacles = obstacles.Obstacles(inventor)
        self._own_files = [
            root / x.place.file for root, x in zip(roots, (change.old, change.new), strict=True)
        ]
        self._is_function = bool(change.new.place.name)
        if self._is_function and sessions.KEEPS_ONE.search(inventor.text):
            sessions.install()
        for package in packages.SERVICES:
            if re.search(rf"\b(from|import) {package}\b", inventor.text):
                if not packages.is_own(package, self.sides):
                    self._stand_in_for(package)
        names = {*_OF_SETTINGS.findall(inventor.text)}
        detours.AT_HAND |= names & {x.rpartition("/")[2] for x in change.new.project}
        if detours.CALLED_FOR.search(inventor.text):
            detours.install(inventor)
        if "python_callable=" in inventor.text and "airflow" in self.absent:
            if not self._is_function:
                schedulers.install(inventor)
        self._has_twin = change.old is not change.new
        if self._has_twin:  # these would decide how a job depends on its layout
            chance.install(inventor)
            streams.install(inventor)
        if scale.is_called_for(inventor.text) and not scale.hides_a_change(inventor):
            scale.install(inventor)
        if re.search(r"(?<![\w.])input\(", inventor.text):
            inventor.note(_TYPED, "")
            vars(builtins)["input"] = lambda _prompt="": ""
        databricks.install(inventor)
        if "SparkFiles" in inventor.text:
            files.send(roots, inventor)
        self._lasting = ExitStack()  # never closed, since the process ends with the job
        if _LATE_IMPORT.search(inventor.text):
            self._lasting.enter_context(imports_redirected())
            importlib.import_module("pyspark")
        self.stopped: dict[str, ModuleType] = {}
        self._is_still = self.is_loading = False
        clock.install(self.stopped)
        if "sleep(" in inventor.text:
            self.stopped["time"] = clock.without_sleep()
        if detours.LABEL in inventor.made and "time.time(" in inventor.text:
            self._stop_the_time()  # which would otherwise get into requests
        if clock.ASKS.search(inventor.text):
            self.stopped["datetime"] = STOPPED
            inventor.note("the time", str(NOW))
        self._set(_NEEDED.findall(inventor.text))

    def begin_round(self) -> None:
        """Set the clock, and the variables for which the code has a default."""
        clock.wind(self.inventor)
        for name, usual in dict(_DEFAULTED.findall(self.inventor.text)).items():
            if name not in os.environ or f"${name}" in self.inventor.made:
                if (other := self.inventor.instead(f"${name}", name, usual)) != usual:
                    os.environ[name] = other

    def _stop_the_time(self) -> bool:
        self._is_still = True
        self.stopped |= {"time": clock.stopped_time(), "timeit": clock.stopped_timeit()}
        self.inventor.note("the time", str(NOW))
        return True

    def _stand_in_for(self, package: str) -> None:
        self.absent.append(package)
        for name in [x for x in sys.modules if f"{x}.".startswith(f"{package}.")]:
            del sys.modules[name]
        sys.meta_path.insert(0, packages.Finder(package))
        if package.partition(".")[0] in self.inventor.text:
            detours.install(self.inventor)

    def _set(self, names: list[str]) -> bool:
        unset = [name for name in dict.fromkeys(names) if name not in os.environ]
        for name in unset:
            value = self.inventor.choice(name.lower()) or self.inventor.string(name)
            os.environ[name] = self.inventor.note(f"${name}", value, name)
        return bool(unset)

    def _make(self, path: Path) -> bool:
        """Write a text file that the job reads. Only the sandbox's view will have it."""
        label, lines = f"the lines of {path}", texts.lines_for(self.inventor.text)
        if label not in self.inventor.made and not path.exists():
            with suppress(OSError):
                texts.write(path, lines, self.inventor.text)
                is_given = str(path) in map(str, self.inventor.made.values())
                self.inventor.note(label, lines, "" if is_given else path.name)
                return True
        return False

    def _copy(self, path: Path) -> bool:
        """A file that the job opens by its deployed path may be in the repository."""
        label, (old, new) = f"the file {path}", (root for root, _ in self.sides)
        if label in self.inventor.made or path.exists() or old in path.parents:
            return False
        same = [x for x in revisions.files_below(new) if x.name == PureWindowsPath(path).name]
        same.sort(key=lambda x: -len({*x.parts} & {*path.parts}))
        if same and (old / same[0]).is_file():
            content, shown = (new / same[0]).read_bytes(), same[0].as_posix()
            if content != (old / same[0]).read_bytes():
                return False
        elif not same and path.suffix in (".json", ".yaml", ".yml"):
            content, shown = f'"{SETTINGS}"'.encode(), "settings"
            self.surroundings.answers("settings")
        else:
            return False
        with suppress(OSError):  # only the sandbox's view will have it
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            self.inventor.note(label, shown)
        return label in self.inventor.made

    def supplies(self, error: str, where: Location | None) -> bool:
        """Add what the job may have lacked, and return whether there was any such thing."""
        if error.startswith(manners.UNALIKE):
            for name, file in manners.SHARED.items():
                self.inventor.note(f"{_TEXT_OF}{name}", f"its table as {file.source.format}")
            return self._has_twin  # rows that go through a text lose their layout
        if error.startswith(holders.FOUND) and holders.LABEL not in self.inventor.made:
            return bool(self.inventor.note(holders.LABEL, "its DataFrames and plain values"))
        if self._supplies(error, where):
            return True
        if _FINDS_NOTHING.search(error) and ASKS_OF_FOLDERS.search(self.inventor.text):
            if self.surroundings.answers("folders"):
                return True
        if " raises " in error and where and self.inventor.takes_pattern(where):
            return True
        if "input_file_name" in error and "input_file_name()" not in self.inventor.made:
            return files.name_the_input(self.inventor)
        if scale.TOO_MUCH.search(error):
            return scale.install(self.inventor)
        if re.search("exited with 2|runs no action", error) and self._parsers:
            if self._parsers.fill():
                return True
        if "ways of reading" in error and not store.OVERLOOKED:
            store.OVERLOOKED.update(_SELDOM_TELLING)
            return True
        if "AMBIGUOUS" in error and not self.conf and self._is_case_sensitive():
            self.conf[_CASE] = self.inventor.note(_CASE, "true")
            return True
        if _NO_SECTION.search(error) and "configparser" in self.inventor.text:
            if "configparser" not in self.absent:
                self._stand_in_for("configparser")
                return True
        if self._is_function and self.is_loading:
            self._is_function = False  # it is tried once
            loader.edit_with(top_levels.without_job(self._own_files))
            return True
        if "raises on every" in error and manners.SHARED:
            for name in manners.give_up():
                del self.inventor.made[f"{_TEXT_OF}{name}"]
            return True
        if detours.LABEL in self.inventor.made and unknowns.stand_in(error, self.inventor):
            return True
        if detours.MAY_HELP.search(error) and detours.install(self.inventor):
            return True
        return bool(where and obstacles.STOPS.search(error) and self._obstacles.passes(where))

    def _is_case_sensitive(self) -> bool:
        root = self.sides[1][0]
        paths = (root / x for x in revisions.files_below(root) if x.suffix in (".py", ".conf"))
        return any(re.search(rf"(?i){_CASE}\W+true", x.read_text("latin-1")) for x in paths)

    def _supplies(self, error: str, where: Location | None) -> bool:
        for missing in (*_NO_MODULE.finditer(error), *_NO_MEMBER.finditer(error)):
            name = ".".join(missing.groups()[::-1])
            if name not in self.unshared and packages.is_ignored(name, self.sides[1][0]):
                self.unshared.append(name)
                sys.meta_path.append(packages.Finder(name, self.inventor))
                words = re.findall(rf"\b{name}(?: import |\.)(\w+)", self.inventor.text)
                if any(packages.is_called(x, self.inventor.text) for x in words):
                    detours.install(self.inventor)
                return True
        if found := _NO_MODULE.search(error):
            package = found[1]
            importer = [where.file] if where and os.path.isfile(where.file) else []
            is_listed = packages.is_dependency(package, self.sides, self.inventor.text, importer)
            is_listed = is_listed or packages.is_lost(package, self.sides)
            if not is_listed or package in self.absent or package in sys.modules:
                return False
            self._stand_in_for(package)
            return True
        if found := _NO_FILE.search(error):
            return self._make(Path(found[1].replace("*", "part")))
        if found := _NO_SETTINGS.search(error):
            if where and "rmtree(" in where.source:
                return self._make(Path(found[1], "part-00000"))  # of an earlier run
            if self._copy(path := Path(found[1].replace("\\\\", "\\"))):
                return True
            if path.name in detours.AT_HAND:
                detours.AT_HAND.remove(path.name)
                return True
        if re.search(r"dbutils\.(secrets|fs)", error) and where:
            if re.search(r"secrets\.get|fs\.ls", where.source):
                return self.surroundings.answers("dbutils")
        if found := re.search(r"name \\?'(\w+)\\?' is not defined", error):
            return databricks.define(found[1], self.inventor)
        if "find_dotenv(" in self.inventor.text and "File not found" in error:
            if "dotenv" not in self.absent:
                self._stand_in_for("dotenv")
                return True
        if "hadoop.fs" in error:
            return self.surroundings.answers("hadoop")
        if "draws on the clock" in error and not self._is_still:
            return self._stop_the_time()
        if "FileNotFoundError" in error and "folders" not in self.inventor.made:
            if ASKS_OF_FOLDERS.search(self.inventor.text):  # which is likelier than a variable
                return self.surroundings.answers("folders")
        if not re.search(r"None|KeyError|exit|(?i:environ|variable|not set|missing)", error):
            return False
        paths = (root / file for root, own in self.sides for file in sorted(own))
        text = "\n".join(path.read_text("utf-8", "replace") for path in paths)
        names = dict(re.findall(r"""(?m)^(\w+) = (['"][A-Z]\w+['"])$""", text))
        text = re.sub(r"(?<=[(\[])\w+(?=[)\]])", lambda x: names.get(x[0], x[0]), text)
        told = [x for x in _VARIABLE.findall(error) if re.search(f"['\"]{x}", text)]
        wanted = _NEEDED.findall(text), told * bool(READS_ENVIRONMENT.search(text))
        return any(map(self._set, (*wanted, _WANTED.findall(text))))
