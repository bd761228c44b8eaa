"""Writes a check from the command line as a pytest test."""

import argparse
import ast
import os
import re

from flowlaw.checkers.verdict import Verdict
from flowlaw.commands import targets
from flowlaw.literals import Literals
from flowlaw.spec.meteor.job import is_script

_CHECKS = {
    "equiv": ("assert_equivalent", "agree"),
    "check": ("assert_partition_independent", "ignores_partitioning"),
    "contracts": ("assert_contracts", "keeps_its_contracts"),
}


def source(verdict: Verdict, arguments: argparse.Namespace) -> str:
    located = [targets.split_target(target) for target in arguments.targets]
    title = re.sub(
        r"\W+", "_", "_and_".join(name or path.stem for path, name in located), flags=re.ASCII
    )
    is_about_contracts = getattr(arguments, "contracts", False)
    check, claim = _CHECKS["contracts" if is_about_contracts else arguments.command]
    title = f"test_{title}_{claim}"
    if located[0][1] is None:
        words = [arguments.command, *arguments.targets, f"--seed={arguments.seed}"]
        words += ["--contracts"] * is_about_contracts
        words += [f"--floats={arguments.floats}", "--", *arguments.script_arguments]
        return (
            f"import subprocess\nimport sys\n\n\ndef {title}():\n"
            f'    subprocess.run([sys.executable, "-m", "flowlaw", *{words!r}], check=True)'
        )
    files = list(dict.fromkeys(path for path, _ in located if not is_script(path)))
    modules = [targets.load_module(path, arguments.timeout) for path in files]
    programs = [
        repr(str(path))
        if is_script(path)
        else re.sub(r"^\w+", rf"module{files.index(path) + 1}['\g<0>']", name or "")
        for path, name in located
    ]
    literals = Literals()
    given = [f"sample({text!r})" if os.path.exists(text) else text for text in arguments.input]
    keywords = [f"floats={arguments.floats!r}"] * (arguments.floats != "real")
    apis = tuple(targets.apis(arguments, len(located)))
    keywords += [f"api={apis[0] if len(set(apis)) == 1 else apis!r}"] * any(apis)
    if verdict.counterexample is not None:
        layouts = (
            f"Layout({literals.of(list(x))}, {x.schedule})" for x in verdict.counterexample.layouts
        )
        keywords.append(f"replay=[{', '.join(dict.fromkeys(layouts))}]")
    call = (
        f"{check}(\n"
        + "".join(f"        {part},\n" for part in programs + given + keywords)
        + "    )"
    )
    used = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
    imports = ["import runpy", "import sys"] if files else []
    imports += [
        f"from typing import {name}" for name in sorted(used & {"Literal", "Optional", "Union"})
    ]
    ours = sorted(used & {check, "Layout", "dataset", "param", "sample"})
    roots = [os.path.relpath(targets.import_root(path)[0]) for path in files[:1]]
    setup = [f"sys.path.insert(0, {root!r})" for root in roots]
    setup += [f"module{n} = runpy.run_path({str(path)!r})" for n, path in enumerate(files, 1)]
    for name in sorted(used - set(ours)):
        home = next((n for n, module in enumerate(modules, 1) if name in vars(module)), None)
        if home is not None:
            setup.append(f"{name} = module{home}[{name!r}]")
        imports += [
            f"from {c.__module__} import {name}"
            for c in literals.classes
            if c.__name__ == name and not home
        ]
    header = "\n".join([*imports, "", f"from flowlaw import {', '.join(ours)}", "", *setup])
    return f"{header.strip()}\n\n\ndef {title}():\n    {call}"
