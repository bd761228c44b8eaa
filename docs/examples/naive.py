"""Five jobs that are right, and that shuffle far more than they need to."""

from pyspark import RDD

import flowlaw


def mean_price(sales: RDD[tuple[str, int]]):
    return sales.groupByKey().mapValues(lambda prices: sum(prices) / len(prices))


def revenue_by_city(orders: RDD[tuple[int, int]], customers: RDD[tuple[int, str]]):
    joined = orders.join(customers)
    amounts = joined.map(lambda kv: (kv[1][1], kv[1][0]))
    return amounts.groupByKey().mapValues(sum)


def slowest_request(requests: RDD[tuple[str, int]]):
    by_time = requests.sortBy(lambda request: request[1])
    return by_time.groupByKey().map(lambda kv: (kv[0], max(kv[1])))


def last_visit(visits: RDD[tuple[str, int]]):
    per_user = visits.distinct().groupBy(lambda visit: visit[0])
    return per_user.mapValues(lambda seen: max(day for _, day in seen))


def balances(deposits: RDD[tuple[str, int]], fees: RDD[tuple[str, int]]):
    def month(balance):
        owed = fees.groupByKey().mapValues(sum)
        return balance.join(owed).mapValues(lambda both: both[0] - both[1])

    return flowlaw.iterate(month, 3, deposits.reduceByKey(lambda a, b: a + b))
