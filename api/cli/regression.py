"""Writes a check from the command line as a pytest test."""

import argparse
import ast
import os
import re
import typing
from collections.abc import Iterator
from pathlib import Path

from flowlaw import loader, targets
from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.options import Options
from flowlaw.checkers.verdict import Verdict
from flowlaw.cli import shared, table_regression
from flowlaw.generators.codegen.literals import Literals, definition
from flowlaw.spec.meteor.job import is_script

_CHECKS = {
    "equiv": ("assert_equivalent", "agree"),
    "check": ("assert_partition_independent", "ignores_partitioning"),
    "contracts": ("assert_contracts", "keeps_its_contracts"),
}
_IMPORTS = {name: f"from typing import {name}" for name in typing.__all__} | {
    "datetime": "import datetime",
    "date": "from datetime import date",
    "Decimal": "from decimal import Decimal",
    **{name: f"from flowlaw import {name}" for name in ("dataset", "param", "sample", "table")},
}


def source(question: Question, verdict: Verdict, arguments: argparse.Namespace) -> str:
    located = [targets.split_target(target) for target in arguments.targets]
    check, claim = _CHECKS["contracts" if _is_about_contracts(arguments) else arguments.command]
    subjects = "_and_".join(name or path.stem for path, name in located)
    title = re.sub(r"\W+", "_", f"test_{subjects}_{claim}", flags=re.ASCII)
    plain: list[str] = []
    if located[0][1] is None:
        header, body = ["import subprocess", "import sys"], [_command(arguments)]
    else:
        writer = _Writer(arguments)
        header, body = writer.test(check, verdict)
        if question.tables and verdict.counterexample is not None:
            programs = [
                (path, writer.program(path, name or "", "module")) for path, name in located
            ]
            imports, plain = table_regression.source(
                question, verdict.counterexample, title, programs
            )
            header = [*imports, *header]
    indented = (f"    {line}" for statement in body for line in statement.splitlines())
    return "\n".join([*header, "", "", f"def {title}():", *indented, *plain, ""]).lstrip()


def _is_about_contracts(arguments: argparse.Namespace) -> bool:
    return bool(getattr(arguments, "contracts", False))


def _changed_options(arguments: argparse.Namespace) -> dict[str, object]:
    names = ["timeout", "floats", "seed", "examples"]
    names += [] if _is_about_contracts(arguments) else ["rows"]
    given = {name: getattr(arguments, name) for name in names}
    return {name: value for name, value in given.items() if value != getattr(Options, name)}


def _table_options(arguments: argparse.Namespace) -> dict[str, object]:
    given, usual = shared.options(arguments), Options()
    names = ("check_schema", "check_order", "require_determinism", "conf")
    return {x: getattr(given, x) for x in names if getattr(given, x) != getattr(usual, x)}


def _command(arguments: argparse.Namespace) -> str:
    words = [arguments.command, *arguments.targets]
    words += [f"--{name}={value}" for name, value in _changed_options(arguments).items()]
    words += [f"--{name}={x}" for name in ("schema", "conf") for x in getattr(arguments, name)]
    for flag in ("ignore-schema", "ignore-order", "allow-ties"):
        words += [f"--{flag}"] * getattr(arguments, flag.replace("-", "_"))
    words += ["--contracts"] * _is_about_contracts(arguments)
    words += ["--require-proof"] * arguments.require_proof
    words += ["--", *arguments.script_arguments]
    return f'subprocess.run([sys.executable, "-m", "flowlaw", *{words!r}], check=True)'


class _Writer:
    """The test of functions. Their files are imported as `module1` and `module2`."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.located = [targets.split_target(target) for target in arguments.targets]
        paths = (
            path for path, _ in self.located if not (is_script(path) or targets.is_query(path))
        )
        files = dict.fromkeys(path.resolve() for path in paths)
        self.aliases = {file: f"module{number}" for number, file in enumerate(files, 1)}
        self.modules = {alias: loader.module_at(x) for x, alias in self.aliases.items()}

    def test(self, check: str, verdict: Verdict) -> tuple[list[str], list[str]]:
        """Return the statements before the test function, and those in it."""
        literals, texts = Literals(), self.arguments.input
        given = [f"sample({x!r})" if os.path.exists(x) else x.strip() for x in texts]
        given += [
            f"*flowlaw.tables({x!r}, {self.arguments.dialect!r})" for x in self.arguments.schema
        ]
        inputs = ", ".join(given)
        header = ["import flowlaw", ""]
        header += [*self._imports(), *self._names(inputs)]
        parts = [self.program(path, name or "") for path, name in self.located]
        if inputs:
            header += ["", f"INPUTS = [{inputs}]"]
            parts.append("*INPUTS")
        parts += [f"{name}={value!r}" for name, value in self._keywords().items()]
        if verdict.counterexample is not None:
            layouts = dict.fromkeys(
                f"flowlaw.Layout({literals.of(list(layout))}, {layout.schedule})"
                for layout in verdict.counterexample.layouts
            )
            parts.append(f"replay=[{', '.join(layouts)}]")
        # These are bound inside the test, since `datetime` may mean the module to an input.
        classes = sorted(set(map(self._class, literals.classes)) - set(header))
        return header, [*classes, f"flowlaw.{check}(", *(f"    {part}," for part in parts), ")"]

    def _imports(self) -> Iterator[str]:
        for file, alias in self.aliases.items():
            yield f"{alias} = flowlaw.load({os.path.relpath(file)!r})"

    def _names(self, inputs: str) -> Iterator[str]:
        """Bind each name in `inputs` to what `targets.read_input` took it for."""
        used = {x.id for x in ast.walk(ast.parse(f"[{inputs}]")) if isinstance(x, ast.Name)}
        for name in sorted(used):
            if homes := [alias for alias, module in self.modules.items() if name in vars(module)]:
                yield f"{name} = {homes[0]}.{name}"
            elif name in _IMPORTS:
                yield _IMPORTS[name]

    def program(self, path: Path, name: str, alias: str | None = None) -> str:
        if targets.is_query(path):
            text = f"open({str(path)!r}, encoding='utf-8-sig').read()"
            return f"flowlaw.sql({text}, {self.arguments.dialect!r})"
        if is_script(path):
            return repr(str(path))
        found: object = self.modules[self.aliases[path.resolve()]]
        text = alias or self.aliases[path.resolve()]
        if "(" in name:
            return f"eval({name!r}, vars({text}))"
        for part in name.split("."):
            text += "()" * targets.needs_instance(found, part) + f".{part}"
            found = getattr(found, part, None)
        return text + "()" * isinstance(found, type)

    def _keywords(self) -> dict[str, object]:
        keywords = _changed_options(self.arguments) | _table_options(self.arguments)
        if any(apis := targets.apis(self.arguments, len(self.located))):
            keywords["api"] = apis[0] if len(set(apis)) == 1 else tuple(apis)
        return keywords | ({"require_proof": True} if self.arguments.require_proof else {})

    def _class(self, cls: type) -> str:
        for alias, module in self.modules.items():
            if vars(module).get(cls.__qualname__.partition(".")[0]) is cls or (
                module.__name__ == cls.__module__
            ):
                return f"{cls.__name__} = {alias}.{cls.__qualname__}"
        return definition(cls)
