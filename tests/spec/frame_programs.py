"""Small DataFrame programs, one on a line. frame_outcomes.json has what Spark 4.3 gave."""

# ruff: noqa: E501

import datetime
from decimal import Decimal

PEOPLE = (
    [(1, "Ann", 2.5, 10, True), (2, None, float("nan"), None, None), (2, "bo", None, 30, False)],
    "k int not null, name string, x double, v long, ok boolean",
)
OTHERS = ([(2, "p", 1), (3, "q", None), (3, "q", None)], "k int, tag string, v long")
NESTED = (
    [([1, None, 3], {"a": 1}, (1, "u"), datetime.datetime(2024, 2, 29, 13, 7), Decimal("1.25"))],
    "xs array<int>, m map<string,int>, s struct<a:int,b:string>, t timestamp, d decimal(5,2)",
)
PROGRAMS = """
a.select(a.k + 1, 2 - a.k, a.k * 1.5, a.k / 2, a.k % 2, a.k ** 2, -a.k, ~a.ok, a.k != 1)
a.select(a.ok & True, True | a.ok, a.k.between(1, 2), a.k.isin(1, 5), a.name.isin([]))
a.select(a.name.substr(1, 2), a.name.like("A%"), a.name.rlike("o"), a.name.contains("n"))
a.select(a.name.startswith("A"), a.name.ilike("a%"), a.name.eqNullSafe(None), a.x.isNaN())
a.select(a.k.cast("string"), (a.k + 1).cast("long"), a.name.try_cast("int"), a.k.bitwiseAND(1))
a.select(F.when(a.k > 1, "x").when(a.ok, "y").otherwise(None), F.when(a.ok, 1))
a.select(F.lit(1), F.lit(2**40), F.lit(1.5), F.lit("s"), F.lit(None), F.lit([1, 2]), F.lit(b"a"))
a.select(F.lit(Decimal("0.05")), F.lit(Decimal("1E+2")), F.lit(datetime.date(2020, 1, 2)))
a.select(F.sum("k"), F.mean("v"), F.count("*"), F.countDistinct("k", "v"), F.sum_distinct("k"))
a.select(F.struct("k", a.v + 1, a.name.alias("n"), a.k.cast("long")), F.array("k", "v"))
a.select(F.create_map("k", "name"), F.concat_ws("-", "k", "name"), F.pow("k", 2), F.log(2.0, "k"))
a.select(F.round("x"), F.round(a.x, 1), F.greatest("k", "v"), F.coalesce("v", "k"), F.log("k"))
a.select(F.struct("*"), F.hash("*"))
a.withColumn("K", a.k + 1).withColumn("z", F.lit(1))
a.withColumns({"k": a.v, "v": a.k})
a.withColumns({"p": a.k + 1, "q": F.col("p") + 1})
a.withColumn("e", F.explode(F.array("k", "v")))
a.withColumn("e", F.sum("k"))
a.withColumnsRenamed({"k": "p", "p": "q", "none": "r"})
a.drop("K", "none", a.v, F.col("x"), F.col("nothing"))
a.select("name").filter(a.k > 1).orderBy("v")
a.select("nothing")
a["nothing"]
a.nothing
a.toDF("p")
a.filter(a.k)
a.filter("k > 1 and name is not null").selectExpr("k + 1", "upper(name) as u", "*")
a.join(b, "k")
a.join(b, ["k", "v"], "full")
a.join(b, "k", "right").select(a.k, b.k, "tag")
a.join(b, a.k == b.k, "left").drop(b.k)
a.join(b, "k", "left").drop(b.v)
a.join(b, "k").drop(b.k)
a.join(b, [a.k == b.k, a.v > b.v], "left_anti")
a.join(b, a.k == b.k).select("k")
a.join(b, a.k == b.k).drop("k")
a.join(b, a.k == b.k).fillna(0)
a.join(b, a.k == b.k).dropna()
a.join(b, a.k == b.k).withColumnRenamed("v", "w")
a.join(b, "k", "sideways")
a.alias("l").join(a.alias("r"), F.col("l.k") < F.col("r.k")).select("l.name", "r.*")
a.alias("l").join(b.alias("r"), "k").drop("r.v").drop(F.col("l.x"))
a.alias("l").withColumn("z", F.lit(1)).select("l.k", "z")
a.join(c := a.groupBy("k").agg(F.max("v").alias("top")), a.k == c.k).drop(c.k)
a.join(c := a.groupBy("k").agg(F.max("v").alias("top")), a.k == c.k).drop(a.k)
a.join(c := a.groupBy("k").count(), a.k == c.k).select(a["*"], c["count"])
a.join(c := a.groupBy("k").count(), "k").select(a.k, a.name, c["count"])
a.join(c := a.select("k", a.v.alias("w")), (a.k == c.k) & (a.v < c.w + 1))
a.crossJoin(b.select("tag")).distinct()
a.unionByName(b, allowMissingColumns=True)
a.select("v", "k").unionByName(b.select("K", "v"))
a.unionByName(b)
a.select("k", "v").unionByName(b)
a.union(b)
b.exceptAll(b.limit(0)).intersectAll(b).subtract(b.filter("k = 2"))
b.dropDuplicates(["K"])
b.dropDuplicates(["none"])
b.dropDuplicates("k")
a.groupBy("k").sum()
a.groupBy("k").mean("v", "x")
a.groupBy("k").max("name")
a.groupBy(a.k + 1).count()
a.groupBy(1).agg({"v": "max", "x": "min", "name": "count"})
a.groupBy().agg({"*": "count", "v": "mean"})
a.groupBy("k").agg(F.col("k"), F.max("v").alias("m"), (F.col("m") + 1).alias("n"))
a.groupBy("k").agg(a.name)
a.groupBy("k").agg(F.sum("v").alias("s")).orderBy(F.sum("v"))
a.rollup("k", "ok").agg(F.grouping_id(), F.grouping("k"), F.count("v"))
a.cube("k").count()
a.groupBy("k").pivot("name").count()
a.groupBy("k").pivot("ok", [True]).agg(F.sum("v").alias("s"), F.max("name"))
a.groupBy("k").pivot("name", ["Ann", "z"]).agg(F.first("v"))
a.unpivot("k", ["x", "v"], "what", "value")
a.unpivot("k", ["name", "v"], "what", "value")
a.fillna(1.5)
a.fillna("?").fillna(False)
a.fillna({"v": 0, "name": 7, "x": "1"})
a.fillna(0, "none")
a.dropna(how="all", subset=["x", "v"])
a.dropna(thresh=3)
a.replace(10, 11).replace({"bo": None}).replace([2.5], [1.0], "x")
a.replace(float("nan"), None)
a.describe()
a.select("k", "v").summary()
a.crosstab("k", "name")
(a.corr("k", "v"), a.cov("k", "v"), a.approxQuantile("v", [0.0, 0.5], 0.0))
a.orderBy(["k", "v"], ascending=[False, True]).collect()
a.orderBy(a.v.desc(), ascending=False).collect()
a.sort(F.asc_nulls_last("v")).offset(1).tail(1)
a.select(F.rank().over(W.partitionBy("k").orderBy(F.desc("v"))), F.lag("v").over(W.orderBy("k", "v")))
a.select(F.sum("v").over(W.orderBy("k", "v").rowsBetween(-1, 0)), F.max("v").over(W.partitionBy()))
a.select(F.count("v").over(W.orderBy("k").rangeBetween(W.unboundedPreceding, 1)))
a.select(F.row_number().over(W.partitionBy("k")))
a.select(F.udf(lambda k: k + 1)("k"), F.udf(lambda x: [x], "array<string>")(a.name))
a.select(F.udf(lambda k: 1 // 0, "int")("k"))
n.select(n.xs[0], n.m["a"], n.m.a, n.s.a, n["s.b"], "s.a", F.col("s").getField("b"), "s.*")
n.select(n.s.withField("c", F.lit(1)).alias("p"), n.s.dropFields("a").alias("q"))
n.select(F.posexplode("xs"), F.size("xs"), F.element_at("m", "a"), F.to_json("s"))
n.select(F.explode("m").alias("p", "q"))
n.select(F.transform("xs", lambda x, i: x + i).alias("p"), F.exists("xs", lambda x: x > 5).alias("q"))
n.select(F.to_date("t"), F.date_add("t", 1), F.year("t"), F.date_format("t", "yy"), F.unix_timestamp("t"))
n.select(n.d + 1, n.d * n.d, n.d / 3, F.round("d", 1), n.d + 0.5, n.t - n.t)
n.groupBy(F.window("t", "1 hour")).count()
n.groupBy(F.window("t", "1 hour 30 minutes", "40 minutes", "-1 minute")).agg(F.sum("d"))
n.select("d", (w := F.window("t", "10 minutes", "5 minutes")), w.start.alias("start"))
n.select(F.window("t", "10 minutes", "11 minutes"))
n.withWatermark("t", "1 minute").select("t")
[x.rdd.getNumPartitions() for x in (b.repartition(8).filter("k > 2").select("k"), b.repartition(8).coalesce(2), b.repartition(2).coalesce(8), b.repartition(4, "k"), b.repartition(3).union(b.repartition(2)), spark.range(0, 9, 1, 4))]
[sorted(row.k for row in part) for part in a.select("k").union(b.select("k")).repartition(3, "k").rdd.glom().collect()]
b.write.format("noop").save()
b.write.format("noop").mode("append").save()
list(map(repr, [F.col("s.a"), a.k, F.lit("it's"), F.lit(2**40), F.lit(None), (a.k + 1.5).alias("z"), ~a.ok & (a.k != 1), a.k.isNull(), a.k.isin(1, 2), a.k.cast("int").desc(), n.m["a"]]))
list(map(repr, [F.when(a.ok, 1).otherwise("x"), F.expr("k  +  1") * 2, F.count("*"), F.round("x"), F.first("k"), F.sum("k").over(W.partitionBy("v").orderBy("k").rowsBetween(-1, 0))]))
n.select(F.from_json(F.lit('{"a": 1}'), "a int, b string").alias("p"))
(n.dtypes, n.schema.json(), n.toJSON().collect(), n.first().asDict(True), repr(n))
(a.toPandas().dtypes.astype(str).tolist(), a.toPandas().to_csv())
spark.createDataFrame([{"b": 1, "a": "x"}, {"c": [1.5], "b": None}])
spark.createDataFrame([(1, None), (None, "x")], ["p"])
spark.createDataFrame([Row(p=1, q=Row(r=Decimal("1.5")), s={"a": [1]})])
spark.createDataFrame([Row(q=1, p=2)], "p int, q int")
spark.createDataFrame([(1,), ("x",), (True,), (1.5,)], ["p"])
spark.createDataFrame([(1,), (1.5,)])
spark.createDataFrame([(None,)])
spark.createDataFrame([], ["p"])
spark.createDataFrame([1, 2], "int")
spark.createDataFrame([1, 2])
spark.createDataFrame([(1,)], "p double")
spark.createDataFrame([(2**31,)], "p int")
spark.createDataFrame([(None,)], "p int not null")
spark.createDataFrame([(1, 2)], "p int")
spark.createDataFrame([(Decimal("1.255"), 0.1)], "p decimal(5,2), q float")
spark.createDataFrame([(datetime.date(2020, 1, 2),)], "p timestamp")
spark.createDataFrame(b.filter("k = 2").select("tag", "v").toPandas())
a.select(F.mask("name"), F.quote("name"), F.to_binary(F.lit("61")), F.make_ym_interval("k").cast("string"))
a.agg(F.regr_slope("v", "k"), F.regr_count("v", "k"), F.regr_sxx("v", "k"), F.mode("v", True), F.listagg("name", "-"))
n.select(F.convert_timezone(F.lit("CET"), F.lit("UTC"), "t").alias("p"))
spark.range(0, 20, 1, 1).sample(0.5, 3)
[x.collect() for x in spark.range(0, 9, 1, 1).randomSplit([1.0, 1.0], 3)]
a.to(T.StructType([T.StructField("V", T.StringType()), T.StructField("z", T.IntegerType())]))
a.select(a.colRegex("`[kv]`"))
a.groupBy("k").agg(F.sum("v").alias("s")).filter(F.count("*") > 1)
a.join(c := a.filter("v > 10"), "k", "left").select(c.k)
a.filter(a.k.isin(b.select("k")))
spark.sparkContext.parallelize([(1, "a")]).toDF(["p", "q"])
b.select(*[b.k.alias(c) for c in "amount total x_1 clicks views id z q2 zz".split()]).agg(dict.fromkeys("amount total x_1 clicks views id z q2 zz".split(), "max"))
b.select(*[b.k.alias(f"c{i}") for i in range(40)]).agg({f"c{i}": "min" for i in range(40)})
spark.range(1, 400, 1, 1).select(F.exp(F.col("id") / 37 - 5), F.log(F.col("id") / 37), F.log2("id"), F.cosh(F.col("id") / 9)).select(F.hash("*").alias("h")).agg(F.sum("h"))
a.select(F.monotonically_increasing_id().alias("p"), F.monotonically_increasing_id().alias("q")).filter("p != q")
a.select(F.input_file_name())
b.filter("k = 2").select("tag", "k", "v").transpose()
b.orderBy("k").zipWithIndex()
a.select("k").zip(a.select(a.v + 1))
a.filter(b.alias("b").filter(F.col("b.v") < F.col("x").outer()).exists())
n.select("s").unionByName(n.select(F.struct(n.s.b.alias("b"), n.s.a.alias("a")).alias("s")))
n.select("s").unionByName(n.select(F.struct(F.lit(1).alias("c"), n.s.a.alias("a")).alias("s")), True)
a.select(F.from_json(F.lit("{p : null}"), "p int").alias("j"), F.schema_of_json('{"b": [1], "a": {"c": 1.5, "d": null}}').alias("s"))
a.select(*[F.parse_url(F.lit("https://u@a.org:80/p/q?x=1&y=2#r"), F.lit(p)) for p in "HOST PATH FILE REF AUTHORITY host".split()])
a.select(F.parse_url(F.lit("http://a.org?x=1&y=2"), F.lit("QUERY"), F.lit("y")), F.parse_url(F.lit("http://a.org"), F.lit("PATH")))
b.agg(F.listagg_distinct(F.lit("w"), ","), F.expr("percentile_cont(0.25) within group (order by k)"))
n.select(*[F.try_to_timestamp(F.lit(t), F.lit("yyyy-MM-dd[ HH:mm[:ss]]")) for t in ("2020-01-02", "2020-01-02 03:04", "2020-01-02 03")])
n.select(F.expr("t + interval '1 day 2 hours'").alias("p"), F.expr("interval '3 weeks -5 minutes'").alias("q"))
b.selectExpr("count(*) over (order by date_add(date'2020-01-01', k) desc range between interval 1 day preceding and current row) c")
b.selectExpr("count(*) over (order by timestamp_ntz'2020-01-01' + make_dt_interval(0, k) range between interval 59 minutes preceding and interval 60 minutes following) c")
[spark.udf.register("twice", lambda v: 2 * v, "int"), b.selectExpr("twice(k)").filter("twice(1) = 2")][1]
spark.sql("select k, count(*) over () c from {b} qualify rank() over (order by k) = 2", b=b)
spark.sql("select k, rank() over (order by k) r from {b} qualify r = 1", b=b)
a.groupBy("k").agg(F.pandas_udf(lambda v: float(v.max()), "double", F.PandasUDFType.GROUPED_AGG)("v"))
a.schema.toDDL()
[(o := __import__("pyspark.sql").sql.Observation()) and a.observe(o, F.max("k")).count(), o.get]
a.createOrReplaceTempView("w") or [tuple(c) for c in spark.catalog.listColumns("w")]
spark.sparkContext.parallelize([0]).map(lambda v: 1 / v).collect()
spark.conf.get("no.such.key")
(c := a.select(a.k.alias("p"), a.k.alias("k")).join(b, "k").select("p")).join(b, c.p == b.k).select("p", "tag")
a.select(F.current_database(), F.expr("current_database()"))
[a._jdf.showString(1, 20, False), a._jdf.schema().treeString(), "pyspark" in str(type(a))]
""".strip().splitlines()


def outcome(program, spark):
    """Return the columns and rows that `program` gives, or the class of its error."""
    from pyspark.sql import Row, Window, functions, types

    names = {"spark": spark, "F": functions, "W": Window, "Row": Row, "T": types}
    names |= {"Decimal": Decimal, "datetime": datetime}
    for name, table in {"a": PEOPLE, "b": OTHERS, "n": NESTED}.items():
        names[name] = spark.createDataFrame(*table)
    try:
        found = eval(program, names)
        if not hasattr(type(found), "sparkSession"):
            return {"rows": repr(found)}
        rows = sorted(repr(tuple(row)) for row in found.collect())
    except Exception as error:
        return {"error": type(error).__name__}
    fields = found.schema.fields
    return {
        "names": found.columns,
        "types": [field.dataType.simpleString() for field in fields],
        "nullable": [field.nullable for field in fields],
        "rows": rows,
    }
