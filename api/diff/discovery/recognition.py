"""Tells from its source whether a function or a file is a job, and what its datasets are."""

import ast
import copy
import functools
import re
from typing import Any, cast

from flowlaw.diff.discovery import scopes
from flowlaw.diff.discovery.dependencies import Reach, Tree
from flowlaw.diff.discovery.modules import Module, chain_of
from flowlaw.spec.jobs.job import CONTEXT_OF_NAME

ENGINES = re.compile(rb"spark|Spark|apache_beam|dask|flowlaw")
_ANNOTATIONS = {
    r"\b(Spark)?DataFrame\b": "frame",
    r"\bRDD\b": "spark",
    r"\bPCollection\b": "beam",
    r"\bBag\b": "bag",
    r"\b(SparkSession|SparkContext|SQLContext)\b": "context",
}
# The shapes that are judged through a caller, if there is one.
HELPERS = ("column", "factory", "setter")
OF_A_FRAME = r"(?:select|filter|where|with[CW]\w+|groupBy|join|union\w*|drop\w*|orderBy)\(|write\b"
_NEVER_CALLED = {"abstractmethod", "overload", "setter", "fixture", "contextmanager"}
_FRAME_METHODS = frozenset(
    "withColumn withColumns withColumnRenamed withColumnsRenamed selectExpr unionByName orderBy "
    "dropDuplicates createOrReplaceTempView crossJoin exceptAll rdd na write "
    "writeStream withWatermark".split()
)
_RDD_METHODS = frozenset(
    "flatMap reduceByKey groupByKey mapValues flatMapValues aggregateByKey combineByKey keyBy "
    "foldByKey mapPartitions sortBy sortByKey leftOuterJoin cogroup zipWithIndex".split()
)
# Other things have these too, so they count only in a file that imports Spark.
_LIKELY = dict.fromkeys(
    "select where groupBy groupby agg drop fillna dropna transform alias limit toDF".split(),
    "frame",
) | dict.fromkeys("map reduce fold aggregate".split(), "spark")
_EITHER = frozenset("filter join union distinct".split())
_WRITERS = frozenset("writelines writerow writerows write_text dump to_csv to_json write".split())
_LOOKS = frozenset(
    "cache persist unpersist checkpoint printSchema explain getNumPartitions repartition stop "
    "print str format debug info warning setLogLevel".split()
)
_DECLARES = re.compile(r"(dlt|dp|sdp|pipelines)\.")
_WRITES = ("write", "writeTo", "writeStream")
_OF_A_SESSION = re.compile(
    r"\.read(Stream)?\.|\b(s|ss|(?i:\w*(spark|session|context|ctx)))\.(table|sql) |DeltaTable\.for"
)
_SAVES = re.compile(r"write|save|load|store|upsert|merge|insert|export|publish|persist_")
_ORDERS = frozenset(("sql", "DeltaTable", "foreachPartition"))  # these may act on their own
_CHANGES = re.compile(
    r"(?is)\.sql\(.*\b(insert (into|overwrite)|merge into|delete from|update \S+ set"
    r"|table \S+.{0,99} as\W+(\\n\W*)*(select|with))|\bDeltaTable\..*\.(delete|update|merge)\("
)
_STARTS = frozenset("getOrCreate SparkContext Pipeline GlueContext".split())
_STARTS_DASK = frozenset(("read_text", "from_sequence"))
_SETUP = re.compile(
    r"(logging|logger|warnings|sys\.path)\.|load_dotenv\(|if (\w+\.)?TYPE_CHECKING:"
)
_ACTIONS = frozenset(
    "collect collectAsMap show write writeTo saveAsTextFile count countByValue countByKey take "
    "takeOrdered top first reduce toPandas foreach Pipeline compute to_textfiles display "
    "writeStream write_dynamic_frame "
    "sum mean max min stats fold aggregate lookup head saveAsTable".split()
)


@functools.lru_cache(maxsize=64)
def _imported(module: Module) -> dict[str, tuple[str, ...]]:
    return {x.alias or x.path[0]: x.path for each in module.statements for x in each.imports}


def _annotated(annotation: ast.expr, module: Module) -> str | None:
    text = ast.unparse(annotation).strip("'")
    origin = _imported(module).get(re.split(r"\W", text)[0], ())
    if {"pandas", "polars", "snowflake", "dataframe"} & set(origin[:2]) or "Callable" in text:
        return None
    text = f"{text} {''.join(origin[-1:])}"
    return next((role for x, role in _ANNOTATIONS.items() if re.search(x, text)), None)


def _methods_on(name: str, function: ast.FunctionDef) -> set[str]:
    """Return the methods in the chains of calls that start at `name`."""
    found = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute):
            start: ast.expr = node
            while isinstance(start, ast.Attribute | ast.Call):
                start = start.value if isinstance(start, ast.Attribute) else start.func
            if chain_of(start) == (name,):
                found.add(node.attr)
    return found


def roles(module: Module, function: ast.FunctionDef, depth: int = 0) -> dict[str, str]:
    """Return "frame", "context" or an API for each parameter that is no plain value."""
    paths = _imported(module).values()
    has_spark = module.is_notebook or any(path[:1] == ("pyspark",) for path in paths)
    has_frames = module.is_notebook or any(path[:2] == ("pyspark", "sql") for path in paths)
    found = {}
    for parameter in (*function.args.posonlyargs, *function.args.args):
        name, role = parameter.arg, None
        methods = _methods_on(name, function)
        if name in ("self", "cls"):
            continue
        if parameter.annotation and ast.unparse(parameter.annotation) != "Any":
            role = _annotated(parameter.annotation, module)
        elif name in CONTEXT_OF_NAME:
            role = "context" if has_spark or methods & {"sql", "table", "textFile"} else None
        elif methods & {"spark", "spark_session"}:  # it holds a session, and is no dataset
            role = None
        elif methods & (_FRAME_METHODS - {"write"}):
            role = "frame"
        elif methods & _RDD_METHODS:
            role = "spark"
        elif has_spark and (likely := sorted(_LIKELY[x] for x in methods if x in _LIKELY)):
            role = likely[0] if methods != {"alias"} else None
        elif has_spark and methods & _EITHER and not re.search("sep|delim", name):
            role = "frame" if has_frames else "spark"
        elif has_frames and re.fullmatch(r"(\w+_)?s?df\d?|df_\w+|dataframe", name):
            role = "frame"
        elif depth < 3:
            role = _passed_on(name, function, module, depth)
        if role:
            found[name] = role
    return found | _partners(function, found)


def _passed_on(name: str, function: ast.FunctionDef, module: Module, depth: int) -> str | None:
    for call in (x for x in ast.walk(function) if isinstance(x, ast.Call)):
        callee = module.definitions.get(".".join(chain_of(call.func)))
        if callee is not None and callee is not function:
            for given, parameter in zip(call.args, callee.args.args, strict=False):
                if chain_of(given) == (name,):
                    if role := roles(module, callee, depth + 1).get(parameter.arg):
                        return role
    return None


def _partners(function: ast.FunctionDef, known: dict[str, str]) -> dict[str, str]:
    """What a dataset is joined or united with is one too."""
    role = next((x for x in known.values() if x != "context"), None)
    bare = {x.arg for x in function.args.args if not x.annotation} - known.keys()
    found: dict[str, str] = {}
    for call in (x for x in ast.walk(function) if isinstance(x, ast.Call) and x.args):
        method = getattr(call.func, "attr", getattr(call.func, "id", ""))
        is_text = isinstance(getattr(call.func, "value", None), ast.Constant)
        if role and not is_text and re.search("[jJ]oin$|^union|^subtract|^broadcast$", method):
            found |= {name: role for name in chain_of(call.args[0])[:1] if name in bare}
    return found


def _is_column(node: ast.AST, module: Module) -> bool:
    origins = (_imported(module).get(x.id, ()) for x in ast.walk(node) if isinstance(x, ast.Name))
    names = {chain_of(x.func)[-1:] for x in ast.walk(node) if isinstance(x, ast.Call)}
    is_of_frames = any((x,) in names for x in (*_FRAME_METHODS, *_LIKELY, *_EITHER) if x != "alias")
    is_of_frames |= any(getattr(x, "id", "") == "spark" for x in ast.walk(node))
    has_function = any(origin[:3] == ("pyspark", "sql", "functions") for origin in origins)
    return has_function and not is_of_frames and ("udf",) not in names


def _raises(nodes: list[ast.AST]) -> bool:
    return any(isinstance(x, ast.Raise | ast.Assert) for x in nodes)


def results_of(function: ast.FunctionDef) -> list[ast.expr]:
    values = (x.value for x in scopes.own_nodes(function) if isinstance(x, ast.Return) and x.value)
    return [x for x in values if ast.unparse(x) != "None"]


def _uses_a_frame(module: Module, node: ast.AST) -> bool:
    """Return whether code reads a DataFrame, or works on one that its object holds."""
    uses = rf"\bself\.(\w*spark\w*\.(read|table|sql)|\w+\.({OF_A_FRAME})(?<!write))"
    return _has_spark(module) and bool(re.search(uses, ast.unparse(node)))


def _has_spark(module: Module) -> bool:
    return any(path[:1] in (("pyspark",), ("delta",)) for path in _imported(module).values())


def _sets_a_frame(module: Module, function: ast.FunctionDef) -> bool:
    nodes = list(scopes.own_nodes(function))
    stores = (x for x in nodes if isinstance(x, ast.Assign) and chain_of(x.targets[0])[1:])
    values = [x.value for x in stores if chain_of(x.targets[0])[0] == "self"]
    if not values or any(getattr(x, "attr", "") in (*_WRITES, "show") for x in nodes):
        return False
    given = (x for x, role in roles(module, function).items() if role == "frame")
    steps = (re.match(rf"{x}\.({OF_A_FRAME})", ast.unparse(y)) for x in given for y in values)
    return any(steps) or any(_uses_a_frame(module, x) for x in values)


def shape(module: Module, function: ast.FunctionDef) -> str:
    """Return how a function gives its result, if it neither returns nor writes a dataset."""
    nodes = list(scopes.own_nodes(function))
    results = results_of(function)
    declared = ast.unparse(function.returns) if function.returns else ""
    if not results and _sets_a_frame(module, function):
        return "setter"
    is_status = all(isinstance(x, ast.Constant) for x in results)
    if is_status and any(getattr(x, "attr", "") == "show" for x in nodes):
        return "display"
    if not results or ("None" in declared and "bool" in declared):
        if any(isinstance(x, ast.Attribute) and x.attr == "show" for x in nodes):
            return "display"
        calls = {ast.unparse(x.func).rpartition(".")[2] for x in nodes if isinstance(x, ast.Call)}
        reads_rows = any(getattr(x, "attr", "") in _ACTIONS - {"write"} for x in nodes)
        if (reads_rows and calls & _WRITERS) or (
            reads_rows and "print" in calls and not _raises(nodes)
        ):
            return "display"
        acts = any(isinstance(x, ast.Try) or getattr(x, "attr", "") == "write" for x in nodes)
        return "validator" * (_raises(nodes) and not acts)
    inner = {x.name: x for x in nodes if isinstance(x, ast.FunctionDef)}
    made: Any = inner.get(getattr(results[-1], "id", ""), results[-1])
    if isinstance(made, ast.FunctionDef | ast.Lambda):
        taken = [x.arg for x in made.args.args]
        is_transform = roles(module, cast(ast.FunctionDef, made)) == dict.fromkeys(
            taken[:1], "frame"
        )
        is_for_batches = len(taken) == 2 and taken[1].lower().endswith("id")  # for `foreachBatch`
        return "factory" * (is_transform and (len(taken) == 1 or is_for_batches))
    is_column = re.fullmatch(r"'?(\w+\.)*Column'?", declared) and "pyspark" in str(
        _imported(module)
    )
    is_likely = not declared and not roles(module, function) and _is_column(results[-1], module)
    return "column" * bool(is_column or is_likely)


def roles_of(module: Module, name: str) -> dict[str, str]:
    """A method is also given what its class is made with."""
    maker = module.definitions.get(f"{name.partition('.')[0]}.__init__")
    return (roles(module, maker) if maker else {}) | roles(module, module.definitions[name])


def _only_looks(function: ast.FunctionDef) -> bool:
    """Return whether all that a function does is to cache or to describe a dataset."""
    nodes = list(ast.walk(function))
    calls = {ast.unparse(x.func).rpartition(".")[2] for x in nodes if isinstance(x, ast.Call)}
    stores = (x for x in nodes if isinstance(x, ast.Attribute | ast.Subscript))
    changes = any(isinstance(x.ctx, ast.Store) for x in stores)
    acts = any(isinstance(x, ast.Yield | ast.YieldFrom | ast.Global) for x in nodes)
    return bool(calls) and calls <= _LOOKS and not (changes or acts)


def candidates(module: Module) -> list[str]:
    """A notebook is one job, but a declarative pipeline calls its functions from outside."""
    is_pipeline = module.file.endswith(".py")
    return [
        name
        for name, function in module.definitions.items()
        if not module.is_notebook
        or (is_pipeline and any(_DECLARES.match(ast.unparse(x)) for x in function.decorator_list))
    ]


def _reads(module: Module, function: ast.FunctionDef) -> bool:
    """A session is known by its name, or in a file that imports Spark by what is asked of it."""
    text = " ".join(".".join(chain_of(x)) for x in ast.walk(function))
    is_named = re.search(r"\bspark\.(table|sql|read|readStream)\b", text)
    return bool(is_named or (_has_spark(module) and _OF_A_SESSION.search(text)))


def _shows_its_own(module: Module, function: ast.FunctionDef) -> bool:
    """Return whether a function finds Spark itself, and only shows or prints what it computes."""
    starts = any(getattr(x, "attr", "") == "getOrCreate" for x in ast.walk(function))
    starts |= _reads(module, function)
    return starts and not roles(module, function) and shape(module, function) == "display"


def is_script_part(module: Module, function: ast.FunctionDef) -> bool:
    is_main = function.name == "main" and not roles(module, function)
    return is_main or _shows_its_own(module, function) or _only_directs(module, function)


def _only_directs(module: Module, function: ast.FunctionDef) -> bool:
    """Return whether a function reads a table, and leaves it to others to write the result."""
    nodes = list(ast.walk(function))
    if results_of(function) or any(getattr(x, "attr", "") in _WRITES for x in nodes):
        return False
    calls = (x.value for x in nodes if isinstance(x, ast.Expr) and isinstance(x.value, ast.Call))
    saves = any(_SAVES.search(ast.unparse(x.func).rpartition(".")[2]) for x in calls)
    return saves and _reads(module, function) and not roles(module, function)


def _without_classes(function: ast.FunctionDef) -> ast.FunctionDef:
    """The `self` of a class that a function defines is not the function's."""
    if any(isinstance(x, ast.ClassDef) for x in ast.walk(function)):
        for node in ast.walk(function := copy.deepcopy(function)):
            if isinstance(node, ast.ClassDef):
                node.body = [ast.Pass()]
    return function


def _is_idle(node: ast.stmt) -> bool:
    value = getattr(node.value, "value", None) if isinstance(node, ast.Expr) else None
    return isinstance(node, ast.Pass) or isinstance(value, str) or value is ...


def is_function_job(module: Module, name: str) -> bool:
    function = _without_classes(module.definitions[name])
    decorators = {x for each in function.decorator_list for x in chain_of(each)}
    is_special = function.name.startswith("__") and function.name != "__call__"
    is_special &= not (function.name == "__init__" and _sets_a_frame(module, function))
    if is_special or decorators & _NEVER_CALLED or all(map(_is_idle, function.body)):
        return False
    chains = {chain_of(node)[-2:] for node in ast.walk(function)}
    reads = _reads(module, function)
    holds = {("self", x) for x, role in roles_of(module, name).items() if role != "context"}
    gives = any(
        (isinstance(x, ast.Return) and x.value) or getattr(x, "attr", "") in _WRITES
        for x in ast.walk(function)
    )
    if _shows_its_own(module, function) or _only_directs(module, function):
        return True
    if reads and _CHANGES.search(ast.unparse(function)):
        return True
    is_helper = shape(module, function) in HELPERS
    if not (gives or shape(module, function)) and _only_looks(function):
        return False
    starred = function.args.kwarg and function.args.kwarg.arg
    keyed = rf"\b{starred}\['\w+'\]\.({OF_A_FRAME})"
    reads |= _has_spark(module) and bool(re.search(keyed, ast.unparse(function)))
    has_frames = reads or chains & holds or _uses_a_frame(module, function)
    return bool(roles(module, function) or is_helper or (gives and has_frames))


def is_script(tree: Tree, file: str) -> bool:
    module = tree.module(file)
    runs = (ast.Expr, ast.If, ast.With, ast.For, ast.While, ast.Try)
    if not any(isinstance(x.node, runs) and not _SETUP.match(x.text) for x in module.statements):
        return False
    reach = Reach(tree, file, None)
    words = reach.words
    starts = words & _STARTS or ("dask" in reach.text and words & _STARTS_DASK)
    if module.is_notebook:
        return bool((starts or words & {"spark", "sc"}) and words & (_ACTIONS | _ORDERS))
    has_engine = ENGINES.search(reach.text.encode(errors="replace"))
    return bool(has_engine and starts and words & (_ACTIONS | _ORDERS))


def is_query(text: str) -> bool:
    """A file that only declares tables is a schema, and no job."""
    return bool(re.search(r"(?i)\b(select|merge|update|delete\s+from)\b", re.sub("--.*", "", text)))
