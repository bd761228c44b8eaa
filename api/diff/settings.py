"""`[tool.flowlaw]` in pyproject.toml, and the two files that a project may commit beside it."""

import fnmatch
import json
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.output import write_atomically

ACCEPTED, RECORDED = ".flowlaw/accepted.json", ".flowlaw/recorded.json"
VERSION = 1
NEVER_JOBS = ("test_*.py", "*/test_*.py", "*_test.py", "conftest.py", "*/conftest.py", "setup.py")
Kinds = dict[str, Any]
OPTIONS: Kinds = {"check_schema": bool, "check_order": bool, "floats": str, "conf": dict}
_TOP: Kinds = OPTIONS | {
    "schema": str | list,
    "dialect": str,
    "exclude": list,
    "tables": dict,
    "jobs": dict,
}
_TABLE: Kinds = {
    "schema": str,
    "unique": str | list,
    "not_null": list,
    "where": str,
    "references": dict,
}
_JOB: Kinds = OPTIONS | {
    "inputs": dict,
    "arguments": dict | list,
    "widgets": dict,
    "api": str,
    "dialect": str,
}


@dataclass(frozen=True)
class Settings:
    top: dict[str, Any] = field(default_factory=dict)
    schemas: tuple[Path, ...] = ()
    recorded: dict[str, Any] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, dict[str, Any]]:
        return dict(self.top.get("tables", {}))

    def of(self, target: str) -> dict[str, Any]:
        """Return the settings of one job, over those of the project."""
        return self.top | dict(self.top.get("jobs", {}).get(target, {}))

    def names(self, target: str) -> bool:
        return target in self.top.get("jobs", {}) or target in self.recorded

    def excludes(self, target: str) -> bool:
        file = target.partition(":")[0]
        patterns = [*self.top.get("exclude", ()), *NEVER_JOBS * (not self.names(target))]
        return any(
            fnmatch.fnmatchcase(x, pattern) or x.startswith(pattern.rstrip("/") + "/")
            for pattern in map(str, patterns)
            for x in (target, file)
        )


def _checked(given: Any, kinds: Kinds, where: str) -> None:
    if not isinstance(given, dict):
        raise FlowlawError(f"[{where}] in pyproject.toml must be a table")
    for key, value in given.items():
        if key not in kinds:
            raise FlowlawError(f"[{where}] has no setting {key}. It has: {', '.join(kinds)}")
        if not isinstance(value, kinds[key]):
            kind = getattr(kinds[key], "__name__", kinds[key])
            raise FlowlawError(f"{key} in [{where}] takes a {kind}, not {value!r}")


def read(root: Path, schemas: list[str], dialect: str | None) -> Settings:
    """Return the project's settings. Those of the command line come first."""
    try:
        path = root / "pyproject.toml"
        is_ours = path.exists() and b"flowlaw" in path.read_bytes()
        project = tomllib.loads(path.read_text("utf-8")) if is_ours else {}
    except ValueError as error:
        raise FlowlawError(f"cannot read pyproject.toml: {error}") from None
    _checked(top := project.get("tool", {}).get("flowlaw", {}), _TOP, "tool.flowlaw")
    for group, kinds in (("tables", _TABLE), ("jobs", _JOB)):
        for name, given in top.get(group, {}).items():
            _checked(given, kinds, f'tool.flowlaw.{group}."{name}"')
    named = [named] if isinstance(named := top.get("schema", []), str) else named
    files = [*(Path(x).resolve() for x in schemas), *(root / str(x) for x in named)]
    if missing := [x for x in files if not x.is_file()]:
        raise FlowlawError(f"no such schema file: {missing[0]}")
    top |= {"dialect": dialect} if dialect else {}
    return Settings(top, tuple(files), stored(root / RECORDED))


def stored(path: Path) -> dict[str, Any]:
    """Return what a file of ours holds for each job."""
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
        if content["version"] != VERSION:
            raise ValueError(f"it has version {content['version']}, and not {VERSION}")
        return dict(content["jobs"])
    except (ValueError, KeyError, TypeError) as error:
        raise FlowlawError(f"cannot read {path}: {error}") from None


def store(path: Path, jobs: dict[str, Any]) -> None:
    """Replace the entries of `jobs`, and keep the others."""
    content = {"version": VERSION, "jobs": stored(path) | jobs}
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, json.dumps(content, indent=2, sort_keys=True) + "\n")
