from pyspark.sql import functions as F
from shop.rules import is_paid


def revenue(orders):
    return orders.filter(is_paid()).groupBy("shop").agg(F.sum("cents").alias("revenue"))


def by_region(orders, shops):
    sales = orders.select("shop", "cents")
    return sales.join(shops, "shop").groupBy("region").agg(F.sum("cents").alias("cents"))
