"""The queries as lazy frames of Polars, with the joins in an order that suits it."""

from datetime import date

import polars as pl
from polars import col

REVENUE = col("l_extendedprice") * (1 - col("l_discount"))


def within(name, start, end):
    return col(name).is_between(date.fromisoformat(start), date.fromisoformat(end), closed="left")


def q1(lineitem):
    return (
        lineitem.filter(col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            quantity=pl.sum("l_quantity"),
            price=pl.sum("l_extendedprice"),
            revenue=REVENUE.sum(),
            charge=(REVENUE * (1 + col("l_tax"))).sum(),
            mean_quantity=pl.mean("l_quantity"),
            mean_price=pl.mean("l_extendedprice"),
            mean_discount=pl.mean("l_discount"),
            count=pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def q3(customer, orders, lineitem):
    return (
        customer.filter(col("c_mktsegment") == "BUILDING")
        .join(orders, left_on="c_custkey", right_on="o_custkey")
        .join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .filter(col("o_orderdate") < date(1995, 3, 15), col("l_shipdate") > date(1995, 3, 15))
        .group_by("o_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=REVENUE.sum())
        .sort("revenue", "o_orderdate", descending=[True, False])
        .head(10)
    )


def q4(orders, lineitem):
    late = lineitem.filter(col("l_commitdate") < col("l_receiptdate"))
    return (
        orders.filter(within("o_orderdate", "1993-07-01", "1993-10-01"))
        .join(late, left_on="o_orderkey", right_on="l_orderkey", how="semi")
        .group_by("o_orderpriority")
        .len()
        .sort("o_orderpriority")
    )


def q5(customer, orders, lineitem, supplier, nation, region):
    return (
        region.join(nation, left_on="r_regionkey", right_on="n_regionkey")
        .join(customer, left_on="n_nationkey", right_on="c_nationkey")
        .join(orders, left_on="c_custkey", right_on="o_custkey")
        .join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .join(supplier, left_on=["l_suppkey", "n_nationkey"], right_on=["s_suppkey", "s_nationkey"])
        .filter(col("r_name") == "ASIA", within("o_orderdate", "1994-01-01", "1995-01-01"))
        .group_by("n_name")
        .agg(revenue=REVENUE.sum())
        .sort("revenue", descending=True)
    )


def q6(lineitem):
    kind = lineitem.collect_schema()["l_discount"]
    return lineitem.filter(
        within("l_shipdate", "1994-01-01", "1995-01-01"),
        col("l_discount").is_between(pl.lit(0.05).cast(kind), pl.lit(0.07).cast(kind)),
        col("l_quantity") < 24,
    ).select((col("l_extendedprice") * col("l_discount")).sum())


def q10(customer, orders, lineitem, nation):
    return (
        customer.join(orders, left_on="c_custkey", right_on="o_custkey")
        .join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .join(nation, left_on="c_nationkey", right_on="n_nationkey")
        .filter(within("o_orderdate", "1993-10-01", "1994-01-01"), col("l_returnflag") == "R")
        .group_by("c_custkey", "c_name", "c_acctbal", "c_phone", "n_name", "c_address", "c_comment")
        .agg(revenue=REVENUE.sum())
        .sort("revenue", descending=True)
        .head(20)
    )


def q12(orders, lineitem):
    is_high = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        orders.join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .filter(
            col("l_shipmode").is_in(["MAIL", "SHIP"]),
            col("l_commitdate") < col("l_receiptdate"),
            col("l_shipdate") < col("l_commitdate"),
            within("l_receiptdate", "1994-01-01", "1995-01-01"),
        )
        .group_by("l_shipmode")
        .agg(high=is_high.sum(), low=(~is_high).sum())
        .sort("l_shipmode")
    )


def q14(lineitem, part):
    promoted = pl.when(col("p_type").str.starts_with("PROMO")).then(REVENUE).otherwise(0)
    return (
        lineitem.join(part, left_on="l_partkey", right_on="p_partkey")
        .filter(within("l_shipdate", "1995-09-01", "1995-10-01"))
        .select(100 * promoted.sum().cast(float) / REVENUE.sum().cast(float))
    )


def q18(customer, orders, lineitem):
    large = lineitem.group_by("l_orderkey").agg(all=pl.sum("l_quantity")).filter(col("all") > 300)
    return (
        orders.join(large, left_on="o_orderkey", right_on="l_orderkey", how="semi")
        .join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .join(customer, left_on="o_custkey", right_on="c_custkey")
        .group_by("c_name", "o_custkey", "o_orderkey", "o_orderdate", "o_totalprice")
        .agg(pl.sum("l_quantity"))
        .sort("o_totalprice", "o_orderdate", descending=[True, False])
        .head(100)
    )


def q19(lineitem, part):
    def kind(brand, containers, quantity, size):
        return (
            (col("p_brand") == brand)
            & col("p_container").is_in(containers)
            & col("l_quantity").is_between(quantity, quantity + 10)
            & col("p_size").is_between(1, size)
        )

    return (
        part.join(lineitem, left_on="p_partkey", right_on="l_partkey")
        .filter(
            col("l_shipmode").is_in(["AIR", "AIR REG"]),
            col("l_shipinstruct") == "DELIVER IN PERSON",
            kind("Brand#12", ["SM CASE", "SM BOX", "SM PACK", "SM PKG"], 1, 5)
            | kind("Brand#23", ["MED BAG", "MED BOX", "MED PKG", "MED PACK"], 10, 10)
            | kind("Brand#34", ["LG CASE", "LG BOX", "LG PACK", "LG PKG"], 20, 15),
        )
        .select(REVENUE.sum())
    )


def top3(lineitem):
    place = col("l_extendedprice").rank("min", descending=True).over("l_suppkey")
    return lineitem.select("l_suppkey", "l_orderkey", "l_extendedprice", place=place).filter(
        col("place") <= 3
    )
