"""Tells from its source whether a function or a file is a job, and what its datasets are."""

import ast
import re

from flowlaw.diff.dependencies import Reach, Tree
from flowlaw.diff.modules import Module, chain_of

ENGINES = re.compile(rb"spark|Spark|apache_beam|dask|flowlaw")
_ANNOTATIONS = {
    r"\b(Spark)?DataFrame\b": "frame",
    r"\bRDD\b": "spark",
    r"\bPCollection\b": "beam",
    r"\bBag\b": "bag",
    r"\b(SparkSession|SparkContext|SQLContext)\b": "context",
}
_CONTEXTS = ("spark", "sc", "spark_session")
_FRAME_METHODS = frozenset(
    "withColumn withColumns withColumnRenamed withColumnsRenamed selectExpr unionByName orderBy "
    "dropDuplicates createOrReplaceTempView crossJoin exceptAll rdd na write".split()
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
_STARTS = frozenset("getOrCreate SparkContext Pipeline read_text from_sequence GlueContext".split())
_ACTIONS = frozenset(
    "collect collectAsMap show write writeTo saveAsTextFile count countByValue countByKey take "
    "takeOrdered top first reduce toPandas foreach Pipeline compute to_textfiles display "
    "sum mean max min stats fold aggregate lookup head saveAsTable".split()
)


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
        elif name in _CONTEXTS:
            role = "context" if has_spark or methods & {"sql", "table", "textFile"} else None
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


def is_function_job(module: Module, name: str) -> bool:
    function = module.definitions[name]
    if name.rpartition(".")[2].startswith("__"):
        return False
    found = set(roles(module, function).values())
    chains = {chain_of(node)[-2:] for node in ast.walk(function)}
    reads = bool(chains & {("spark", "table"), ("spark", "sql"), ("spark", "read")})
    returns = any(isinstance(x, ast.Return) and x.value for x in ast.walk(function))
    return bool(found) or (reads and returns)


def is_script(tree: Tree, file: str) -> bool:
    module = tree.module(file)
    runs = (ast.Expr, ast.If, ast.With, ast.For, ast.While, ast.Try)
    if not any(isinstance(x.node, runs) for x in module.statements):
        return False
    reach = Reach(tree, file, None)
    words = reach.words
    if module.is_notebook:
        return bool(words & (_STARTS | {"spark", "sc"}) and words & (_ACTIONS | {"sql"}))
    has_engine = ENGINES.search(reach.text.encode(errors="replace"))
    return bool(has_engine and words & _STARTS and words & (_ACTIONS | {"sql"}))


def is_query(text: str) -> bool:
    """A file that only declares tables is a schema, and no job."""
    return bool(re.search(r"(?i)\b(select|merge|update|delete\s+from)\b", re.sub("--.*", "", text)))
