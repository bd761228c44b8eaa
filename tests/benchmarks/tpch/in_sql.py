"""The queries as SQL, for DuckDB."""

REVENUE = "l_extendedprice * (1 - l_discount)"
QUERIES = {
    "q1": f"""
        select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum({REVENUE}),
            sum({REVENUE} * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount),
            count(*)
        from lineitem where l_shipdate <= date '1998-09-02'
        group by 1, 2 order by 1, 2""",
    "q3": f"""
        select l_orderkey, o_orderdate, o_shippriority, sum({REVENUE}) as revenue
        from customer, orders, lineitem
        where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
            and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
        group by 1, 2, 3 order by revenue desc, o_orderdate limit 10""",
    "q4": """
        select o_orderpriority, count(*) from orders
        where o_orderdate >= date '1993-07-01' and o_orderdate < date '1993-10-01' and exists (
            select * from lineitem where l_orderkey = o_orderkey and l_commitdate < l_receiptdate)
        group by 1 order by 1""",
    "q5": f"""
        select n_name, sum({REVENUE}) as revenue
        from customer, orders, lineitem, supplier, nation, region
        where c_custkey = o_custkey and l_orderkey = o_orderkey and l_suppkey = s_suppkey
            and c_nationkey = s_nationkey and s_nationkey = n_nationkey
            and n_regionkey = r_regionkey and r_name = 'ASIA'
            and o_orderdate >= date '1994-01-01' and o_orderdate < date '1995-01-01'
        group by 1 order by revenue desc""",
    "q6": """
        select sum(l_extendedprice * l_discount) from lineitem
        where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
            and l_discount between 0.05 and 0.07 and l_quantity < 24""",
    "q10": f"""
        select c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment,
            sum({REVENUE}) as revenue
        from customer, orders, lineitem, nation
        where c_custkey = o_custkey and l_orderkey = o_orderkey and c_nationkey = n_nationkey
            and o_orderdate >= date '1993-10-01' and o_orderdate < date '1994-01-01'
            and l_returnflag = 'R'
        group by 1, 2, 3, 4, 5, 6, 7 order by revenue desc limit 20""",
    "q12": """
        select l_shipmode,
            sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 1 else 0 end) as high,
            sum(case when o_orderpriority not in ('1-URGENT', '2-HIGH') then 1 else 0 end) as low
        from orders, lineitem
        where o_orderkey = l_orderkey and l_shipmode in ('MAIL', 'SHIP')
            and l_commitdate < l_receiptdate and l_shipdate < l_commitdate
            and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'
        group by 1 order by 1""",
    "q14": f"""
        select 100 * sum(case when p_type like 'PROMO%' then {REVENUE} else 0 end) / sum({REVENUE})
        from lineitem, part
        where l_partkey = p_partkey
            and l_shipdate >= date '1995-09-01' and l_shipdate < date '1995-10-01'""",
    "q18": """
        select c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
        from customer, orders, lineitem
        where c_custkey = o_custkey and o_orderkey = l_orderkey and o_orderkey in (
            select l_orderkey from lineitem group by 1 having sum(l_quantity) > 300)
        group by 1, 2, 3, 4, 5 order by o_totalprice desc, o_orderdate limit 100""",
    "q19": f"""
        select sum({REVENUE}) from lineitem, part
        where l_partkey = p_partkey and l_shipmode in ('AIR', 'AIR REG')
            and l_shipinstruct = 'DELIVER IN PERSON' and (
            p_brand = 'Brand#12' and p_container in ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
                and l_quantity between 1 and 11 and p_size between 1 and 5
            or p_brand = 'Brand#23' and p_container in ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
                and l_quantity between 10 and 20 and p_size between 1 and 10
            or p_brand = 'Brand#34' and p_container in ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
                and l_quantity between 20 and 30 and p_size between 1 and 15)""",
    "top3": """
        select l_suppkey, l_orderkey, l_extendedprice, place from (
            select *, rank() over (partition by l_suppkey order by l_extendedprice desc) as place
            from lineitem)
        where place <= 3""",
}
