"""`flowlaw net` and `flowlaw draw`."""

import argparse
import json
import sys
from pathlib import Path

from flowlaw import programs, targets
from flowlaw.checkers.driver import inquiry
from flowlaw.checkers.programs.equivalence import Equivalence
from flowlaw.checkers.programs.independence import Independence
from flowlaw.checkers.verdict import Verdict
from flowlaw.cli import shared
from flowlaw.nets import Net
from flowlaw.reports import drawing, serialization
from flowlaw.semantics import sandbox
from flowlaw.spec.errors import FlowlawError
from flowlaw.spec.inputs.descriptions import Input
from flowlaw.spec.jobs.job import Job
from flowlaw.spec.nets.net import PetriNet
from flowlaw.spec.output import write_atomically

FORMATS = {".svg": "svg", ".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid"}

Subjects = tuple[list[Job], tuple[Input, ...]]


def net(arguments: argparse.Namespace) -> int:
    if arguments.output and Path(arguments.output).suffix.lower() in (".py", *FORMATS):
        raise FlowlawError("net writes PNML, to a .pnml file; for a picture, use flowlaw draw")
    if arguments.typed and not arguments.output:
        raise FlowlawError("--typed says how to write PNML, so it needs --output")
    found, _ = _load(arguments.targets, arguments)
    verdicts = []
    if arguments.unfold is not None:
        looped, found = found, found.unfold(arguments.unfold)
        verdicts.append(looped.check_unfolding(arguments.unfold, timeout=arguments.timeout))
    if arguments.output:
        sandbox.outside(found.write, arguments.output, arguments.typed)
    verdicts += [_check(found, name, arguments) for name in arguments.check]
    name, size = found._net.name, _size(found._net)
    if arguments.json:
        summary = {"version": serialization.FORMAT_VERSION, "name": name, **size}
        print(json.dumps(summary | {"verdicts": [*map(serialization.as_json, verdicts)]}, indent=2))
    else:
        counts = ", ".join(f"{n} {noun[:-1] if n == 1 else noun}" for noun, n in size.items())
        texts = (shared.text_of(verdict, arguments) for verdict in verdicts)
        shared.print_safely("\n".join([f"{name}: {counts}", *texts]))
    return shared.exit_status(verdicts, arguments)


def draw(arguments: argparse.Namespace) -> int:
    format = _format(arguments)
    found, subjects = _load([*arguments.targets, *filter(None, [arguments.against])], arguments)
    if arguments.unfold is not None:
        found = found.unfold(arguments.unfold)
    verdict = None
    if arguments.check:
        verdict = _check(found, arguments.check, arguments)
    elif subjects and not arguments.no_check:
        verdict = _check_programs(*subjects, arguments)
    blamed = [] if verdict is None else _nodes_to_blame(found._net, verdict)
    picture = drawing.draw(found._net, format, blamed)
    if arguments.output:
        sandbox.outside(write_atomically, arguments.output, picture)
    else:
        shared.print_as_utf8(picture)
    if verdict is None:
        return shared.exit_status([], arguments)
    print(shared.text_of(verdict, arguments), file=sys.stderr)
    if verdict.refuted and not blamed:
        print("flowlaw: the verdict blames no node of this net, so none is marked", file=sys.stderr)
    return shared.exit_status([verdict], arguments)


def _check_programs(
    jobs: list[Job], inputs: tuple[Input, ...], arguments: argparse.Namespace
) -> Verdict:
    question = Equivalence if arguments.against else Independence
    with shared.progress_line() as progress:
        options = shared.options(arguments, progress=progress)
        try:
            # Equivalence blames the second program, so the one that is drawn goes last.
            return inquiry.answer(question(jobs[::-1], inputs, options))
        except FlowlawError as error:
            message = f"{error.message} (--no-check draws without this check)"
            raise FlowlawError(message, error.where) from None


def _nodes_to_blame(net: PetriNet, verdict: Verdict) -> list[str]:
    if (found := verdict.counterexample) is None:
        return []
    if found.node is not None:
        return [found.node]
    # A program's verdict names a line, which does not tell its chained steps apart.
    return [step.name for step in net.transitions if found.where and step.where == found.where]


def _load(names: list[str], arguments: argparse.Namespace) -> tuple[Net, Subjects | None]:
    """Return the net of the first target and, if they are programs, all with their inputs."""
    path, function = targets.split_target(names[0])
    shared.refuse_overwriting(arguments.output, names, arguments)
    if function is None and path.suffix != ".py":
        if len(names) > 1 or arguments.input or arguments.api or arguments.schema:
            raise FlowlawError(
                "--against, --input, --schema and --api are for programs, not for PNML"
            )
        return Net.read(path), None
    jobs, inputs = shared.load_functions(names, arguments)
    program = programs.capture(jobs[0], *inputs, timeout=arguments.timeout)
    return program.net(), (jobs, inputs)


def _format(arguments: argparse.Namespace) -> str:
    ending = Path(arguments.output or "").suffix.lower()
    if ending and ending not in FORMATS and not arguments.format:
        raise FlowlawError(f"cannot draw a {ending} file; use .svg, .dot or .mmd, or give --format")
    return arguments.format or FORMATS.get(ending, "svg")


def _check(found: Net, name: str, arguments: argparse.Namespace) -> Verdict:
    return found.check(name, timeout=arguments.timeout, seed=arguments.seed)


def _size(net: PetriNet) -> dict[str, int]:
    arcs = sum(len(step.consumes) + len(step.produces) for step in net.transitions)
    return {"places": len(net.places), "transitions": len(net.transitions), "arcs": arcs}
