"""The queries as DataFrames, for the numpy engine and for Spark. A parameter names its table."""

from datetime import date
from decimal import Decimal

from pyspark.sql import Window
from pyspark.sql import functions as F
from pyspark.sql.functions import col


def revenue():
    return col("l_extendedprice") * (1 - col("l_discount"))


def within(name, start, end):
    return (col(name) >= date.fromisoformat(start)) & (col(name) < date.fromisoformat(end))


def q1(lineitem):
    return (
        lineitem.where(col("l_shipdate") <= date(1998, 9, 2))
        .groupBy("l_returnflag", "l_linestatus")
        .agg(
            F.sum("l_quantity"),
            F.sum("l_extendedprice"),
            F.sum(revenue()),
            F.sum(revenue() * (1 + col("l_tax"))),
            F.avg("l_quantity"),
            F.avg("l_extendedprice"),
            F.avg("l_discount"),
            F.count("*"),
        )
        .orderBy("l_returnflag", "l_linestatus")
    )


def q3(customer, orders, lineitem):
    return (
        customer.join(orders, col("c_custkey") == col("o_custkey"))
        .join(lineitem, col("o_orderkey") == col("l_orderkey"))
        .where(col("c_mktsegment") == "BUILDING")
        .where((col("o_orderdate") < date(1995, 3, 15)) & (col("l_shipdate") > date(1995, 3, 15)))
        .groupBy("l_orderkey", "o_orderdate", "o_shippriority")
        .agg(F.sum(revenue()).alias("revenue"))
        .orderBy(F.desc("revenue"), "o_orderdate")
        .limit(10)
    )


def q4(orders, lineitem):
    late = lineitem.where(col("l_commitdate") < col("l_receiptdate"))
    return (
        orders.where(within("o_orderdate", "1993-07-01", "1993-10-01"))
        .join(late, col("o_orderkey") == col("l_orderkey"), "semi")
        .groupBy("o_orderpriority")
        .count()
        .orderBy("o_orderpriority")
    )


def q5(customer, orders, lineitem, supplier, nation, region):
    is_local = (col("l_suppkey") == col("s_suppkey")) & (col("c_nationkey") == col("s_nationkey"))
    return (
        customer.join(orders, col("c_custkey") == col("o_custkey"))
        .join(lineitem, col("o_orderkey") == col("l_orderkey"))
        .join(supplier, is_local)
        .join(nation, col("s_nationkey") == col("n_nationkey"))
        .join(region, col("n_regionkey") == col("r_regionkey"))
        .where((col("r_name") == "ASIA") & within("o_orderdate", "1994-01-01", "1995-01-01"))
        .groupBy("n_name")
        .agg(F.sum(revenue()).alias("revenue"))
        .orderBy(F.desc("revenue"))
    )


def q6(lineitem):
    return (
        lineitem.where(within("l_shipdate", "1994-01-01", "1995-01-01"))
        .where(col("l_discount").between(Decimal("0.05"), Decimal("0.07")))
        .where(col("l_quantity") < 24)
        .agg(F.sum(col("l_extendedprice") * col("l_discount")))
    )


def q10(customer, orders, lineitem, nation):
    return (
        customer.join(orders, col("c_custkey") == col("o_custkey"))
        .join(lineitem, col("o_orderkey") == col("l_orderkey"))
        .join(nation, col("c_nationkey") == col("n_nationkey"))
        .where(within("o_orderdate", "1993-10-01", "1994-01-01") & (col("l_returnflag") == "R"))
        .groupBy("c_custkey", "c_name", "c_acctbal", "c_phone", "n_name", "c_address", "c_comment")
        .agg(F.sum(revenue()).alias("revenue"))
        .orderBy(F.desc("revenue"))
        .limit(20)
    )


def q12(orders, lineitem):
    is_high = col("o_orderpriority").isin("1-URGENT", "2-HIGH")
    return (
        orders.join(lineitem, col("o_orderkey") == col("l_orderkey"))
        .where(col("l_shipmode").isin("MAIL", "SHIP"))
        .where(col("l_commitdate") < col("l_receiptdate"))
        .where(col("l_shipdate") < col("l_commitdate"))
        .where(within("l_receiptdate", "1994-01-01", "1995-01-01"))
        .groupBy("l_shipmode")
        .agg(
            F.sum(F.when(is_high, 1).otherwise(0)).alias("high"),
            F.sum(F.when(~is_high, 1).otherwise(0)).alias("low"),
        )
        .orderBy("l_shipmode")
    )


def q14(lineitem, part):
    promoted = F.when(col("p_type").like("PROMO%"), revenue()).otherwise(0)
    return (
        lineitem.join(part, col("l_partkey") == col("p_partkey"))
        .where(within("l_shipdate", "1995-09-01", "1995-10-01"))
        .agg((100 * F.sum(promoted) / F.sum(revenue())).alias("share"))
    )


def q18(customer, orders, lineitem):
    totals = lineitem.groupBy(col("l_orderkey").alias("key")).agg(F.sum("l_quantity").alias("all"))
    return (
        orders.join(totals.where(col("all") > 300), col("o_orderkey") == col("key"), "semi")
        .join(lineitem, col("o_orderkey") == col("l_orderkey"))
        .join(customer, col("c_custkey") == col("o_custkey"))
        .groupBy("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice")
        .agg(F.sum("l_quantity"))
        .orderBy(F.desc("o_totalprice"), "o_orderdate")
        .limit(100)
    )


def q19(lineitem, part):
    def kind(brand, containers, quantity, size):
        return (
            (col("p_brand") == brand)
            & col("p_container").isin(containers)
            & col("l_quantity").between(quantity, quantity + 10)
            & col("p_size").between(1, size)
        )

    return (
        lineitem.join(part, col("l_partkey") == col("p_partkey"))
        .where(col("l_shipmode").isin("AIR", "AIR REG"))
        .where(col("l_shipinstruct") == "DELIVER IN PERSON")
        .where(
            kind("Brand#12", ["SM CASE", "SM BOX", "SM PACK", "SM PKG"], 1, 5)
            | kind("Brand#23", ["MED BAG", "MED BOX", "MED PKG", "MED PACK"], 10, 10)
            | kind("Brand#34", ["LG CASE", "LG BOX", "LG PACK", "LG PKG"], 20, 15)
        )
        .agg(F.sum(revenue()))
    )


def top3(lineitem):
    place = F.rank().over(Window.partitionBy("l_suppkey").orderBy(F.desc("l_extendedprice")))
    return (
        lineitem.withColumn("place", place)
        .where(col("place") <= 3)
        .select("l_suppkey", "l_orderkey", "l_extendedprice", "place")
    )
