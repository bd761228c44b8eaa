"""A DataFrame job, and two attempts to speed it up."""

from pyspark.sql import functions as F


def before(spark):
    orders, shops = spark.table("orders"), spark.table("shops")
    return orders.join(shops, "shop").groupBy("region").agg(F.sum("cents").alias("revenue"))


def after(spark):
    totals = spark.table("orders").groupBy("shop").agg(F.sum("cents").alias("cents"))
    by_shop = totals.join(spark.table("shops"), "shop")
    return by_shop.groupBy("region").agg(F.sum("cents").alias("revenue"))


def hasty(spark):
    orders = spark.table("orders").where(F.col("cents") != 0)
    by_shop = orders.join(spark.table("shops"), "shop")
    return by_shop.groupBy("region").agg(F.sum("cents").alias("revenue"))
