"""Which names of libraries read something outside the program. An unknown library may."""

import sys

CLOCK, CHANCE, ENVIRONMENT = "the clock", "chance", "the environment"
CLUSTER = "the size of the cluster"
STATE = "a variable that the job changes"
# Each run of Python orders a set of strings in its own way. Much that is done with one hides that.
SET, ORDER = "a set", "the order of a set"

ENGINES = frozenset("pyspark pyflink apache_beam dask delta awsglue flowlaw".split())
TIMES = frozenset("now utcnow today".split())
OF_FILES = frozenset("exists glob rglob iterdir is_file is_dir stat home expanduser".split())
OF_CLUSTERS = ("defaultParallelism", "defaultMinPartitions")
BUILT_INS = {"input": ENVIRONMENT, "id": CHANCE, "hash": CHANCE} | {
    name: f"what `{name}` gives" for name in ("eval", "exec", "__import__")
}
_BY_PREFIX: dict[str, str | None] = {
    **dict.fromkeys("time timeit".split(), CLOCK),
    **dict.fromkeys("random secrets uuid tempfile numpy.random".split(), CHANCE),
    **dict.fromkeys(
        """os posix glob socket platform getpass subprocess shutil locale multiprocessing threading
        concurrent urllib.request http sqlite3 importlib resource sys dotenv""".split(),
        ENVIRONMENT,
    ),
    **dict.fromkeys(
        """time.sleep time.strptime uuid.uuid3 uuid.uuid5 uuid.UUID os.sep os.linesep os.fspath
        os.PathLike os.getcwd os.pardir os.path.join os.path.basename os.path.dirname os.path.split
        os.path.splitext os.path.normpath os.path.abspath os.path.realpath os.path.sep sys.argv
        sys.exit sys.maxsize sys.stdout sys.stderr sys.path sys.float_info sys.exc_info
        sys.executable importlib.resources numpy pandas pyarrow scipy yaml toml tomli dateutil pytz
        attr attrs six toolz more_itertools typing_extensions pytest _pytest chispa quinn py4j
        loguru structlog findspark click typer pydantic jinja2""".split(),
        None,
    ),
    "pydantic.BaseSettings": ENVIRONMENT,
    **dict.fromkeys(ENGINES, None),
}


def source_of(dotted: str) -> str | None:
    """Return what a library's name such as `os.environ.get` draws on, if anything."""
    parts = dotted.split(".")
    if parts[0] not in ENGINES and not TIMES.isdisjoint(parts):
        return CLOCK
    for count in range(len(parts), 0, -1):
        if (prefix := ".".join(parts[:count])) in _BY_PREFIX:
            return _BY_PREFIX[prefix]
    return None if parts[0] in sys.stdlib_module_names else unknown(parts[0])


def unknown(package: str) -> str:
    return f"what `{package}` gives"
