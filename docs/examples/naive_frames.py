"""DataFrame jobs that do more work than they need. Their tables are in naive_frames.sql."""

from pyspark.sql import Window
from pyspark.sql import functions as F

FEES = {"card": 30, "cash": 0, "voucher": 15}


def size_of(cents):
    if cents is None:
        return "unknown"
    if cents < 1_000:
        return "small"
    return "medium" if cents < 10_000 else "large"


def sizes(spark):
    size = F.udf(size_of, "string")
    return spark.table("orders").groupBy(size("cents").alias("size")).count()


def net_revenue(spark):
    @F.udf("long")
    def net(cents, payment):
        return (cents or 0) - FEES.get(payment, 50)

    orders = spark.table("orders").withColumn("net", net("cents", "payment"))
    return orders.groupBy("shop").agg(F.sum("net").alias("net"))


def late_orders(spark):
    is_late = F.udf(lambda minute: minute // 60 % 24 >= 22, "boolean")
    return spark.table("orders").where(is_late("minute")).select("id", "shop")


def items_per_shop(spark):
    pairs = spark.table("orders").rdd.map(lambda row: (row.shop, row.items))
    return pairs.reduceByKey(lambda a, b: a + b).toDF("shop int, items long")


def bulk_orders(spark):
    rows = spark.table("orders").rdd.filter(lambda row: row.items > 8)
    return rows.map(lambda row: (row.id, row.items - 8)).toDF("id long, extra int")


def share_of_shop(spark):
    orders = spark.table("orders")
    totals = orders.groupBy("shop").agg(F.sum("items").alias("total"))
    return orders.join(totals, "shop").select("id", "items", "total")


def latest_orders(spark):
    orders = spark.table("orders")
    latest = orders.groupBy("customer").agg(F.max("minute").alias("minute"))
    return orders.join(latest, ["customer", "minute"]).select("id", "customer")


def shop_report(spark):
    orders = spark.table("orders")
    counts = orders.groupBy("shop").count()
    largest = orders.groupBy("shop").agg(F.max("cents").alias("largest"))
    by_card = orders.where("payment = 'card'").groupBy("shop").agg(F.sum("cents").alias("by_card"))
    return counts.join(largest, "shop").join(by_card, "shop", "left")


def extremes(spark):
    orders = spark.table("orders").select("id", "items")
    single = orders.where(F.col("items") == 1).withColumn("kind", F.lit("single"))
    bulk = orders.where(F.col("items") > 8).withColumn("kind", F.lit("bulk"))
    return single.union(bulk)


def quality(spark):
    orders = spark.table("orders")
    total = orders.count()
    unpaid = orders.where(F.col("cents").isNull()).count()
    anonymous = orders.where("customer is null").count()
    return total, unpaid, anonymous


def card_orders(spark):
    return spark.table("orders").where("payment = 'card'").select("id", "cents").distinct()


def first_orders(spark):
    in_turn = Window.partitionBy("shop").orderBy("minute", "id")
    orders = spark.table("orders").orderBy("minute")
    return orders.withColumn("turn", F.row_number().over(in_turn)).where("turn <= 3")


def has_cash(spark):
    return spark.table("orders").where(F.col("payment") == "cash").count() > 0


def items_sold(spark):
    return spark.table("orders").rdd.map(lambda row: row.items).sum()
