"""The command line: its arguments and exit codes. The commands load only when one is run."""

import argparse
import importlib
import math
import os
import sys
from collections.abc import Sequence
from typing import Any

from flowlaw.surroundings import LONG_TIMEOUT, SHARES

HOLDS, REFUTED, ERROR, UNPROVED, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 3, 130, 141
TARGET = "file.py:function, file.meteor, or a whole script with its arguments after --"
CHECK_TARGET = f"{TARGET}; or folders, for all jobs in them"
FUNCTION_TARGET = "file.py:function, or file.meteor"
NET_TARGET = "file.py:function, or a PNML file"
MUTATE_TARGET = "module:function, file.py:function or file.sql; arguments for pytest follow --"
CONFLUENCE_TARGET = "file.yaml, or file.py:name of a dict or a function"
NET_CHECKS = ("well_formed", "deadlock_free", "safe", "bounded", "sound")
REAL_ENGINES = ("spark", "beam", "dask", "flink")
PORT_TARGETS = (*REAL_ENGINES, "linq", "sql", "dataframe")
EPILOG = """exit status: 0 proved or tested, 1 refuted, 2 error, 3 unproved under --require-proof"""
DIFF_EPILOG = """exit status: 0 proved, tested or accepted, 1 refuted, 2 an error or a skipped job,
3 unproved under --require-proof. --timeout is for each job"""
OPTIMIZE_EPILOG = "exit status: 0 done, with or without a suggestion, 2 error"
CONFLUENCE_EPILOG = """exit status: 0 every output is Async or sealed, 1 one is not or a label is
refuted, 2 error, 3 a label is unproved under --require-proof"""
MUTATE_EPILOG = "exit status: 0 done, 1 the score is under --fail-under, 2 error"
RUN_EPILOG = "exit status: 0 done, 2 error, also one that the program raises"
PLAN_EPILOG = "exit status: 0 done, 1 refuted under --verify, 2 error"


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"a positive number of seconds, not {text}")
    return float(text)


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="TYPE_OR_FILE",
        help="once per argument: an element type such as 'tuple[str, int]', or a file of records",
    )
    parser.add_argument(
        "--api", help="spark, beam, dask, flink or bag, if not annotated; for two also spark,beam"
    )


def add_schema_options(parser: argparse.ArgumentParser) -> None:
    add, repeated = parser.add_argument, dict[str, Any](action="append", default=[])
    add("--schema", **repeated, metavar="FILE", help="CREATE TABLE for each table that is read")
    add("--dialect", choices=("spark", "postgres"), default="spark", help="of SQL files (spark)")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    add_schema_options(parser)
    add, repeated = parser.add_argument, dict[str, Any](action="append", default=[])
    add("--conf", **repeated, metavar="KEY=VALUE", help="a setting of Spark; may be repeated")
    add("--ignore-schema", action="store_true", help="compare columns only by position and value")
    add("--ignore-order", action="store_true", help="compare a sorted result as a bag")
    add("--allow-ties", action="store_true", help="what both programs leave open is no difference")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_budget_options(parser: argparse.ArgumentParser) -> None:
    add, default = parser.add_argument, 10 if parser.get_default("shares") == 1 else LONG_TIMEOUT
    add("--timeout", type=seconds, default=default, metavar="SECONDS", help=f"in all ({default})")
    add("--seed", type=int, default=0, help="the same seed gives the same result (0)")


def add_verdict_options(parser: argparse.ArgumentParser) -> None:
    add_budget_options(parser)
    add = parser.add_argument
    add("--require-proof", action="store_true", help="exit with 3 if the claim is only tested")
    add("--explain", action="store_true", help="print the steps of the proof")


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--examples", type=int, default=1000, metavar="N", help="most examples to test (1000)")
    add(
        "--floats",
        choices=("rounded", "real", "ieee"),
        default="rounded",
        help="whether rounding counts",
    )


def add_net_options(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_verdict_options(parser)
    add_schema_options(parser)
    add = parser.add_argument
    names = f"{', '.join(NET_CHECKS)}; may be repeated"
    add("--check", action="append", default=[], choices=NET_CHECKS, metavar="NAME", help=names)
    add("--unfold", type=int, metavar="N", help="unfold loops to N rounds, and prove that right")
    add("--output", metavar="FILE.pnml", help="write the net as PNML")
    add("--typed", action="store_true", help="write a high-level net, with types as sorts")


def add_draw_options(parser: argparse.ArgumentParser) -> None:
    add_verdict_options(parser)
    add_search_options(parser)
    add_table_options(parser)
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
    add_table_options(parser)
    add = parser.add_argument
    add("--rows", type=int, default=0, metavar="N", help="also test with N rows, on numpy")
    add("--smtlib", metavar="DIR", help="write each solver obligation of the proof to DIR")
    add("--emit-test", action="store_true", help="print a pytest regression test")
    add("--replay", choices=REAL_ENGINES, help="reproduce a counterexample on this real engine")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = RUN_EPILOG
    add_json(parser)
    add = parser.add_argument
    engines = ("reference", "numpy", *REAL_ENGINES)
    add("--engine", choices=engines, default="reference", help="what runs it (reference)")
    add("--partitions", type=int, default=1, metavar="N", help="pieces per input (1)")
    add("--table", action="append", default=[], metavar="NAME=FILE", help="a table read by name")
    add("--dialect", choices=("spark", "postgres"), default="spark", help="of SQL files (spark)")
    add("--timeout", type=seconds, metavar="SECONDS", help="stop the program after this")


def add_port_options(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_verdict_options(parser)
    add_search_options(parser)
    add = parser.add_argument
    add("--to", required=True, choices=PORT_TARGETS, help="the target engine or language")
    add("--output", metavar="FILE", help="write the source here")
    add("--allow-tested", action="store_true", help="give source that is tested, and not proved")
    add("--schema", action="append", default=[], metavar="FILE", help="CREATE TABLE for each table")
    parser.set_defaults(dialect="spark")


def add_mutate_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = MUTATE_EPILOG
    add_json(parser)
    add = parser.add_argument
    schema = "CREATE TABLE for each table that is read by name"
    add("--schema", action="append", default=[], metavar="FILE", help=schema)
    add("--html", metavar="FILE", help="also write the report as one page")
    add("--fail-under", type=float, metavar="PERCENT", help="exit with 1 if the score is lower")
    add("--stand-in", action="store_true", help="give tests a stand-in for their local Spark")
    add("--all-mutants", action="store_true", help="also run the redundant mutants")
    add("--workers", type=int, metavar="N", help="processes at a time (one per core)")
    add("--timeout", type=seconds, metavar="SECONDS", help="for the prover, on each survivor (10)")
    add("--seed", type=int, help="the same seed gives the same killing inputs (0)")


def add_optimize_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = OPTIMIZE_EPILOG
    add_json(parser)
    add_budget_options(parser)
    add_search_options(parser)
    add_table_options(parser)
    parser.add_argument("--explain", action="store_true", help="print the steps of the proofs")


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = PLAN_EPILOG
    add_json(parser)
    add_budget_options(parser)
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


def add_diff_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(handler="diff:diff", shares=1)
    add, repeated = parser.add_argument, dict[str, Any](action="append", default=[])
    add("revision", nargs="?", metavar="REVISION", help="default: the main branch")
    add("paths", nargs="*", metavar="PATH", help="only the jobs in these folders, files or targets")
    add_json(parser)
    add_verdict_options(parser)
    add_search_options(parser)
    add("--schema", **repeated, metavar="FILE", help="CREATE TABLE for the tables of the jobs")
    add("--dialect", choices=("spark", "postgres"), help="of SQL files (spark)")
    add("--accept", **repeated, metavar="TARGET", help="note that this job's change is meant")
    add_report_options(parser)


def add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", choices=("text", "json", "markdown", "sarif"), default="text", help="(text)")
    add("--workers", type=int, metavar="N", help="jobs at a time (one per core)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_given: object) -> None:
        from importlib.metadata import version  # too slow to load for every command

        print(f"flowlaw {version('flowlaw')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    # An abbreviation that scripts relied on would break with the next flag that is added.
    parser = argparse.ArgumentParser(
        "flowlaw",
        description="Verify data-flow programs, with no cluster.",
        epilog=EPILOG,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(handler: str, summary: str, target: str, count: Any = 1) -> argparse.ArgumentParser:
        """Add the command that `handler`, a `module:function` of this package, is named for."""
        name = handler.partition(":")[2]
        sub = commands.add_parser(
            name, help=summary, description=summary, epilog=EPILOG, allow_abbrev=False
        )
        sub.add_argument("targets", nargs=count, metavar="TARGET", help=target)
        # Of a command's several questions, each may take a share of the time that is left.
        sub.set_defaults(handler=handler, shares=1 if name in ("equiv", "check") else SHARES)
        add_inputs(sub)
        return sub

    summary = "did a change keep the result of each job that it touches?"
    add_diff_options(
        commands.add_parser(
            "diff", help=summary, description=summary, epilog=DIFF_EPILOG, allow_abbrev=False
        )
    )
    equiv = command("verdicts:equiv", "do two programs give the same result?", TARGET, 2)
    add_check_options(equiv)
    check = command("verdicts:check", "does the result depend on partitioning?", CHECK_TARGET, "+")
    add_report_options(check)
    add_check_options(check)
    check.add_argument("--contracts", action="store_true", help="check what the steps promise")
    add_run_options(command("run:run", "run a program, by default without its engine", TARGET))
    add_net_options(command("net:net", "check or export a Petri net", NET_TARGET))
    add_draw_options(command("net:draw", "draw a program or a Petri net", NET_TARGET))
    port = command("port:port", "translate a job, and prove the translation", "file.py:function")
    add_port_options(port)
    add_mutate_options(command("mutate:mutate", "do the tests notice faults?", MUTATE_TARGET, "+"))
    optimize = command("optimize:optimize", "which proved rewrites do less work?", TARGET)
    add_optimize_options(optimize)
    plan = command("plan:plan", "choose, draw and check a physical plan", FUNCTION_TARGET)
    add_plan_options(plan)
    confluence = command(
        "confluence:confluence", "can the order of arrival change a stream?", CONFLUENCE_TARGET
    )
    add_confluence_options(confluence)
    return parser


def _is_of_many(arguments: argparse.Namespace) -> bool:
    first, *others = arguments.targets
    is_listed = os.path.isdir(first) or first.endswith(".ipynb")
    return bool(others) or is_listed or arguments.format != "text"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    cut = words.index("--") if "--" in words else len(words)
    arguments = build_parser().parse_args(words[:cut])
    arguments.script_arguments = words[cut + 1 :]
    from flowlaw.spec.errors import Fault, FlowlawError, error_location, fault_from

    if arguments.command == "check" and _is_of_many(arguments):
        arguments.handler = "diff:check"
    module, _, function = arguments.handler.partition(":")
    try:
        handler = getattr(importlib.import_module(f"flowlaw.cli.{module}"), function)
        if module in ("run", "mutate", "diff"):  # they say what may have effects
            status: int = handler(arguments)
        else:
            from flowlaw.cli.confinement import confined

            status = confined(handler, arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`. Python flushes once more when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (FlowlawError, OSError) as error:
        message = str(error)
    except SystemExit as stop:  # its status must not pass for a verdict
        message = str(FlowlawError(f"the program called exit({stop.code!r})", error_location(stop)))
    except MemoryError:
        message = "out of memory"
    except (Exception, Fault) as error:  # Python would exit with 1, which means refuted
        message = fault_from(error).error.message
    print(f"flowlaw: error: {message}", file=sys.stderr)
    return ERROR
