"""Calls each modelled function and method with arguments of many kinds, here and on Spark.

A call that only the stand-in accepts could be proved harmless. One that only Spark accepts, or that
has another value there, could be refuted for nothing. Needs PySpark and Java.
"""

import argparse
import collections
import datetime
import inspect
import logging
import pprint
import random
import re
import warnings
from decimal import Decimal

import flowlaw
from flowlaw.spec.errors import FlowlawError, Refused
from flowlaw.spec.frontends.columns import column, functions, window
from flowlaw.spec.frontends.frames.dataframe import DataFrame
from flowlaw.spec.functions import registry

NAMES = "i l x q s b d ts bin xs ws m st".split()
ROWS = """
(2, 7L, 2.5D, 1.25BD, '12', true, DATE '2024-02-29', TIMESTAMP '2024-03-10 02:30:15.5', X'41',
  array(2, 1, 2), array('b', 'a'), map('a', 1), named_struct('a', 1)),
(-1, 0L, -0.5D, -10.50BD, 'Ab c', false, DATE '1969-12-31', TIMESTAMP '2023-12-31 23:59:59', X'',
  array(NULL, 3), array('', NULL), map('b', NULL), named_struct('a', NULL)),
(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"""
EXTREMES = """,
(0, -9L, double('NaN'), 0.00BD, ' 2020-01-31 ', true, DATE '2000-12-31', TIMESTAMP '1969-12-31',
  X'C3A9', array(), array('é'), map(), named_struct('a', 0)),
(37, 300L, 1e10D, 99.99BD, '-1.5é', false, DATE '2021-01-03', TIMESTAMP '2021-01-01 12:00:00',
  X'3132', array(0), array(), map('a', 0, '', 2), named_struct('a', -1))"""

COLUMNS = [f"t['{name}']" for name in NAMES]
PLAIN = "'s' 'i' 'day' 'yyyy-MM' 'UTC' '' 0 1 2 -1 1.5 True None [1,2] D('1.5') date(2024,1,31)"
LITERALS = [f"F.lit({x})" for x in ("None", "1", "0", "2.5", "'a'", "'2024-01-31'", "'3'")]
OF_FUNCTIONS = [*COLUMNS, *PLAIN.split(), *LITERALS]
OF_SQL = [*NAMES, *"NULL 0 1 2 -1 2.5 1e0 true 'a' '' '3' 'day' 'yyyy-MM' '2024-01-31'".split()]
OF_SQL += ["INTERVAL 1 DAY", "INTERVAL 2 MONTH", "array()", "3Y", "float(x)"]
OF_METHODS = """u u t 's' 'i' 'l' 'I' 'm' 'st.a' 'nothing' '*' 'i>0' 'left' 'anti' 'full' 'any'
    'all' 'cross' 0 1 2 -1 0.5 True False None [] ['i'] ['i','s'] ('i','l') ['i','i'] [True,False]
    [1,2] [t.i] {'i'} {} {'i':1} {'s':'z'} {'l':'max'} {'x':1,'s':2} {2:3} {'12':None} {'n':t.i}
    t.i t.s t.m t.b t.i+1 t.i.desc() t.i==u.i u.i F.lit(1) F.sum('i') F.explode('xs')
    t.i.alias('n') F.rank().over(W.orderBy('i'))""".split()
FORMS = """{} + {}; {} - {}; {} * {}; {} / {}; {} % {}; {} div {}; {} || {}; {} = {}; {} < {}
    {} <=> {}; {} & {}; {} AND {}; NOT {}; -({}); {} IN ({}, {}); {} BETWEEN {} AND {}; {}[{}]
    {} IS TRUE; {} LIKE {}; {} LIKE ANY ({}, {}); CASE WHEN {} THEN {} ELSE {} END
    CASE {} WHEN {} THEN {} END; {} IN (SELECT {} FROM t); count(DISTINCT {}, {}); sum(DISTINCT {})
    sum({}) OVER (ORDER BY {} RANGE BETWEEN {} PRECEDING AND CURRENT ROW); max({}) FILTER (WHERE {})
    lag({}, {}, {}) OVER (ORDER BY i); ntile({}) OVER (ORDER BY i)
    rank() OVER (PARTITION BY {} ORDER BY {}); nth_value({}, {}) OVER (ORDER BY i)"""
TYPES = "int tinyint long float decimal(5,1) string boolean date timestamp binary array<string>"
METHODS = """agg alias crossJoin cube describe drop dropDuplicates dropna exceptAll fillna filter
    groupBy head hint intersect intersectAll join limit melt offset orderBy repartition replace
    repartitionByRange coalesce rollup select selectExpr sortWithinPartitions subtract tail take
    toDF union unionByName unpivot withColumn withColumnRenamed withColumns withColumnsRenamed"""
# Their values are those of a run, of a machine, or of an order.
VARYING = re.compile(r"rand|uuid|shuffle|curr|now|curdate|local|monoto|stamp\(\)|udf|collect_set")
TRIES = 150


def python_calls(prefix, function, pool, chance, skipped=0):
    parameters = list(inspect.signature(function).parameters.values())[skipped:]
    most = sum(3 if p.kind is p.VAR_POSITIONAL else p.kind is not p.VAR_KEYWORD for p in parameters)
    least = sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
    for _ in range(TRIES * max(1, least) ** 2):
        yield f"{prefix()}({', '.join(chance.choices(pool, k=chance.randint(least, most)))})"


def of_functions(chance):
    for name, function in functions.NAMES.items():
        if name[0].islower():
            calls = python_calls(f"F.{name}".__str__, function, OF_FUNCTIONS, chance)
            yield name, map("t.select({})".format, calls)
    for name, method in inspect.getmembers(column.Column, inspect.isfunction):
        if re.match(r"[a-z]|__(add|sub|mul|truediv|mod|eq|lt|and|pow)__", name):
            owner = lambda name=name: f"{chance.choice(COLUMNS)}.{name}"  # noqa: E731
            calls = python_calls(owner, method, OF_FUNCTIONS, chance, skipped=1)
            yield name, map("t.select({})".format, calls)


def of_sql(chance):
    def filled(forms):
        for form in chance.choices(forms, k=4 * TRIES):
            yield f"t.selectExpr({form.format(*chance.choices(OF_SQL, k=4))!r})"

    registry.load()
    for name in sorted(filter(str.isidentifier, registry.RULES.keys() - registry.HELPERS)):
        yield name, filled([f"{name}({', '.join(['{}'] * count)})" for count in range(1, 5)])
    casts = [f"{cast}({{}} AS {kind})" for kind in TYPES.split() for cast in ("cast", "try_cast")]
    for form in [*map(str.strip, re.split("[;\n]", FORMS))] * 4 + casts:
        yield form, filled([form])


def of_methods(chance):
    for name in METHODS.split() * 4:
        calls = python_calls(f"t.{name}".__str__, getattr(DataFrame, name), OF_METHODS, chance, 1)
        ending = ".count()" if name in ("cube", "groupBy", "rollup") else ""
        yield name, (call + ending for call in calls)
    grouped = type(flowlaw.spark_session().range(1).groupBy())
    for name in "agg avg max sum pivot".split() * 4:
        prefix, ending = f"t.groupBy('b').{name}".__str__, ".sum('l')" * (name == "pivot")
        calls = python_calls(prefix, getattr(grouped, name), OF_METHODS, chance, 1)
        yield name, (call + ending for call in calls)


def scope(spark, module, frames, is_ansi):
    spark.conf.set("spark.sql.ansi.enabled", is_ansi)
    table = spark.sql(f"VALUES {ROWS}{EXTREMES * (not is_ansi)} t({', '.join(NAMES)})")
    table.createOrReplaceTempView("t")
    other = spark.sql(f"VALUES {ROWS} u({', '.join(NAMES)})").where("i > 0")
    return {"t": table, "u": other, "F": module, "W": frames, "D": Decimal, "date": datetime.date}


def outcome(text, names):
    """Return whether a call is accepted, its types and its rows. What is refused is None."""
    verdict, types = "rejected", None
    try:
        found = eval(text, names)
        if isinstance(found, list) or not hasattr(type(found), "sparkSession"):
            return "accepted", None, None
        types = [kind for _, kind in found.dtypes]
        verdict = "accepted"
        rows = repr(sorted(pprint.pformat(tuple(row)) for row in found.collect()))
    except (FlowlawError, Refused):
        return verdict if types else "refused", types, None
    except Exception:
        return verdict, types, types and "a failure"
    return verdict, types, re.sub(r"(\.\d{12})\d+", r"\1", rows)


def chosen(calls, count, names):
    """Yield `count` calls that the stand-in accepts, and a third as many that it rejects."""
    wanted = {"accepted": count, "rejected": count // 3, "refused": 0}
    for text in dict.fromkeys(calls):
        if any(wanted.values()) and not VARYING.search(text):
            if wanted[(ours := outcome(text, names))[0]]:
                wanted[ours[0]] -= 1
                yield text, ours


def main():
    kinds = {"functions": of_functions, "sql": of_sql, "methods": of_methods}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("--calls", type=int, default=12, help="accepted calls of each function")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names of functions")
    parser.add_argument("--no-ansi", action="store_true", help="and with more extreme rows")
    given = parser.parse_args()
    from pyspark import sql

    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    spark = sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = spark.config("spark.sql.shuffle.partitions", "1").getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    module, counts = argparse.Namespace(**functions.NAMES), collections.Counter()
    here = scope(flowlaw.spark_session(), module, window.Window, not given.no_ansi)
    there = scope(spark, sql.functions, sql.Window, not given.no_ansi)
    for name, calls in kinds[given.kind](random.Random(given.seed)):
        for text, ours in chosen(calls, given.calls, here) if re.search(given.only, name) else ():
            pairs = zip(("acceptance", "types", "rows"), ours, outcome(text, there), strict=True)
            unlike = next(((x, a, b) for x, a, b in pairs if a and a != b), None)
            counts[unlike[0] if unlike else "alike"] += 1
            if unlike:
                print(f"{text}: {unlike[1]} here, {unlike[2]} on Spark", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
