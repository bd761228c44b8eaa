"""What a call can do with a value from outside, judged by the name that it calls."""

import ast
import builtins
from datetime import datetime, timedelta
from pathlib import PurePath

LOGS = frozenset("debug info warning warn error exception critical".split())
BUILDING = frozenset("appName setAppName master setMaster config".split())  # a session
# These change no DataFrame.
QUIET = (LOGS | BUILDING) | frozenset(
    """log setLevel addHandler setFormatter setLogLevel setJobDescription printSchema explain cache
    persist unpersist stop count""".split()
)
# The place of the number of partitions among their arguments. A proof holds for any.
PARTITIONING = {"repartition": 0, "coalesce": 0, "parallelize": 1, "textFile": 1}
ADDING = frozenset(
    "append extend insert update add discard remove setdefault add_argument set_defaults".split()
)
OF_VALUES = frozenset(
    [
        *(name for cls in (str, datetime, timedelta, PurePath) for name in dir(cls)),
        *"get items keys values copy parse_args difference intersection".split(),
    ]
)
PURE = frozenset(
    [
        *"""str int float bool round len repr format abs min max sum any all divmod isinstance range
        dict list tuple set frozenset sorted enumerate zip open id hash input""".split(),
        *(name for name in dir(builtins) if name.endswith(("Error", "Exception"))),
    ]
)
# Of the functions of libraries, these change their arguments, call them, or end the run.
ACTING = ("operator.", "functools.", "heapq.", "bisect.", "concurrent.", "threading.", "sys.exit")
NEVER_FAILING = frozenset(
    "str round format strftime isoformat total_seconds date timestamp timedelta".split()
)
MAKING_SETS = frozenset("set frozenset".split())
KEEPING_SETS = frozenset("list tuple copy difference intersection symmetric_difference".split())
HIDING_ORDER = frozenset(
    """sorted len bool any all min max isinstance isin drop issubset issuperset isdisjoint
    dropDuplicates drop_duplicates dropna fillna""".split()
)
_RUNNING = frozenset(
    "write writeTo sql collect count first head take toPandas isEmpty execute checkpoint".split()
)
_ENDING = frozenset("print exit quit print_exc format_exc exc_info type".split())


def name_of(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def may_run_a_query(statements: list[ast.stmt]) -> bool:
    """A function or a method in snake case may be the job's own, and so do anything."""
    for node in (part for statement in statements for part in ast.walk(statement)):
        name = name_of(getattr(node, "func", node))
        is_own = isinstance(node, ast.Call) and (isinstance(node.func, ast.Name) or "_" in name)
        if name in _RUNNING or (is_own and name not in PURE):
            return True
    return False


def recovers(handler: ast.ExceptHandler) -> bool:
    """Return whether a handler may catch the failure of a query, and do more than report it."""
    caught = {name_of(node) for node in ast.walk(handler.type or ast.Name("Exception"))} - {""}
    if all(hasattr(builtins, x) and "Exception" not in x for x in caught):
        return False
    if isinstance(last := handler.body[-1], ast.Raise) or "exit(" in ast.unparse(last):
        return False
    for node in ast.walk(handler):
        is_work = isinstance(node, ast.Call) and name_of(node.func) not in QUIET | PURE | _ENDING
        if is_work or isinstance(node, ast.Assign | ast.Return):
            return True
    return False
