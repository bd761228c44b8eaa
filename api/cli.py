"""The command line: its arguments and exit codes. The commands load only when one is run."""

import argparse
import importlib
import sys
from collections.abc import Sequence

HOLDS, REFUTED, ERROR, UNPROVED, INTERRUPTED = 0, 1, 2, 3, 130
TARGET = "file.py:function, file.meteor, or a whole script with its arguments after --"
NET_TARGET = "file.py:function, or a PNML file"
MUTATE_TARGET = "module:function or file.py:function; arguments for pytest follow --"
CONFLUENCE_TARGET = "file.yaml, or file.py:name of a dict or a function"
NET_CHECKS = ("well_formed", "deadlock_free", "safe", "bounded", "sound")
REAL_ENGINES = ("spark", "beam", "dask", "flink")
EPILOG = """exit status: 0 proved or tested, 1 refuted, 2 error, 3 unproved under --require-proof"""
OPTIMIZE_EPILOG = "exit status: 0 done, with or without a suggestion, 2 error"
CONFLUENCE_EPILOG = """exit status: 0 every output is Async or sealed, 1 one is not or a label is
refuted, 2 error, 3 a label is unproved under --require-proof"""
MUTATE_EPILOG = "exit status: 0 done, 1 the score is under --fail-under, 2 error"


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="TYPE_OR_FILE",
        help="once per argument: an element type such as 'tuple[str, int]', or a file of records",
    )
    parser.add_argument(
        "--api", help="spark, beam, dask or bag, if not annotated; for two targets also spark,beam"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_verdict_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--timeout", type=float, default=10, metavar="SECONDS", help="for the whole check (10)")
    add("--seed", type=int, default=0, help="the same seed gives the same counterexample (0)")
    add("--require-proof", action="store_true", help="exit with 3 if the claim is only tested")
    add("--explain", action="store_true", help="print the steps of the proof")


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--examples", type=int, default=1000, metavar="N", help="most examples to test (1000)")
    add("--floats", choices=("real", "ieee"), default="real", help="whether rounding counts")


def add_net_options(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_verdict_options(parser)
    add = parser.add_argument
    names = f"{', '.join(NET_CHECKS)}; may be repeated"
    add("--check", action="append", default=[], choices=NET_CHECKS, metavar="NAME", help=names)
    add("--unfold", type=int, metavar="N", help="unfold loops to N rounds, and prove that right")
    add("--output", metavar="FILE.pnml", help="write the net as PNML")


def add_draw_options(parser: argparse.ArgumentParser) -> None:
    add_verdict_options(parser)
    add_search_options(parser)
    add = parser.add_argument
    add("--format", choices=("svg", "dot", "mermaid"), help="default: by FILE's ending, or svg")
    add("--output", metavar="FILE", help="default: standard output")
    add("--unfold", type=int, metavar="N", help="unfold loops to N rounds")
    question = parser.add_mutually_exclusive_group().add_argument
    question("--against", metavar="TARGET", help="mark the step that differs from this program")
    question("--check", choices=NET_CHECKS, metavar="NAME", help="mark what this net check blames")
    question("--no-check", action="store_true", help="only draw")


def add_check_options(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_verdict_options(parser)
    add_search_options(parser)
    add = parser.add_argument
    add("--rows", type=int, default=0, metavar="N", help="also test with N rows, on numpy")
    add("--smtlib", metavar="DIR", help="write each solver obligation of the proof to DIR")
    add("--emit-test", action="store_true", help="print a pytest regression test")
    add("--replay", choices=REAL_ENGINES, help="reproduce a counterexample on this real engine")


def add_port_options(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_verdict_options(parser)
    add_search_options(parser)
    add = parser.add_argument
    add("--to", required=True, choices=(*REAL_ENGINES, "linq"), help="the target engine")
    add("--output", metavar="FILE.py", help="for Spark: write the source here")


def add_mutate_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = MUTATE_EPILOG
    add_json(parser)
    add = parser.add_argument
    add("--html", metavar="FILE", help="also write the report as one page")
    add("--fail-under", type=float, metavar="PERCENT", help="exit with 1 if the score is lower")
    add("--stand-in", action="store_true", help="give tests a stand-in for their local Spark")
    add("--all-mutants", action="store_true", help="also run the redundant mutants")
    add("--workers", type=int, metavar="N", help="processes at a time (one per core)")
    add("--timeout", type=float, metavar="SECONDS", help="for the prover, on each survivor (10)")
    add("--seed", type=int, help="the same seed gives the same killing inputs (0)")


def add_optimize_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = OPTIMIZE_EPILOG
    add_json(parser)
    add_search_options(parser)
    add = parser.add_argument
    add("--timeout", type=float, default=10, metavar="SECONDS", help="for each rewrite (10)")
    add("--seed", type=int, default=0, help="the same seed gives the same data (0)")
    add("--explain", action="store_true", help="print the steps of the proofs")


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_verdict_options(parser)
    add_search_options(parser)
    add = parser.add_argument
    add("--parallelism", type=int, default=4, metavar="N", help="tasks for each operator (4)")
    formats = ("text", "svg", "dot", "mermaid")
    add("--format", choices=formats, help="default: by FILE's ending, or text")
    add("--output", metavar="FILE", help="default: standard output")
    add("--verify", action="store_true", help="run the plan, with a failing task, and compare")


def add_confluence_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = CONFLUENCE_EPILOG
    add_json(parser)
    add_verdict_options(parser)
    add_search_options(parser)
    add = parser.add_argument
    sealed = "for a function: this input is sealed on these fields; may be repeated"
    add("--seal", action="append", default=[], metavar="INPUT=FIELD,...", help=sealed)
    add("--draw", metavar="FILE", help="draw the labelled graph as .svg, .dot or .mmd")
    add("--simulate", action="store_true", help="look for a schedule that shows each anomaly")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="flowlaw", description="Verify data-flow programs, with no cluster.", epilog=EPILOG
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, handler: str, targets: int = 1, target: str = TARGET
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, epilog=EPILOG)
        sub.add_argument("targets", nargs=targets, metavar="TARGET", help=target)
        sub.set_defaults(handler=handler)
        add_inputs(sub)
        return sub

    add_check_options(
        command("equiv", "do two programs give the same result?", "checking:equiv", 2)
    )
    check = command("check", "does the result depend on partitioning?", "checking:check")
    add_check_options(check)
    check.add_argument("--contracts", action="store_true", help="check what the steps promise")
    run = command("run", "run a program, by default without its engine", "running:run")
    run.add_argument("--engine", choices=("reference", "numpy", *REAL_ENGINES), default="reference")
    add_json(run)
    run.add_argument("--partitions", type=int, default=1, metavar="N", help="pieces per input (1)")
    run.add_argument("--timeout", type=float, metavar="SECONDS", help="stop the program after this")
    add_net_options(command("net", "check or export a Petri net", "nets:net", 1, NET_TARGET))
    add_draw_options(command("draw", "draw a program or a Petri net", "nets:draw", 1, NET_TARGET))
    add_port_options(command("port", "does a translation keep the meaning?", "porting:port"))
    add_mutate_options(
        command("mutate", "do the tests notice faults?", "mutating:mutate", 1, MUTATE_TARGET)
    )
    add_optimize_options(
        command("optimize", "which proved rewrites shuffle less?", "optimizing:optimize")
    )
    add_plan_options(command("plan", "choose, draw and check a physical plan", "planning:plan"))
    summary = "can the order of arrival change a stream?"
    add_confluence_options(
        command("confluence", summary, "streams:confluence", 1, CONFLUENCE_TARGET)
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    cut = words.index("--") if "--" in words else len(words)
    arguments = build_parser().parse_args(words[:cut])
    arguments.script_arguments = words[cut + 1 :]
    from flowlaw.spec.errors import FlowlawError

    module, _, function = arguments.handler.partition(":")
    try:
        status: int = getattr(importlib.import_module(f"flowlaw.commands.{module}"), function)(
            arguments
        )
    except FlowlawError as error:
        print(f"flowlaw: error: {error}", file=sys.stderr)
        return ERROR
    except MemoryError:
        print("flowlaw: error: out of memory", file=sys.stderr)
        return ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
