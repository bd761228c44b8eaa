"""What a call can do with a value from outside, judged by the name that it calls."""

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
