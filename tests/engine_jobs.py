"""Four programs that every engine must agree on, each with its data, and a Beam combiner."""

from operator import add


def word_count(lines):
    return lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add)


def log_union(first, second):
    lines = first.union(second)
    return lines.filter(lambda line: not line.startswith("host") and "\t" in line).distinct()


def revenue_by_country(orders, customers):
    by_country = orders.join(customers).map(lambda row: (row[1][1], row[1][0]))
    return by_country.aggregateByKey(
        (0, 0), lambda a, x: (a[0] + 1, a[1] + x), lambda a, b: (a[0] + b[0], a[1] + b[1])
    )


def shares(row):
    targets, rank = row
    return [(target, rank / len(targets)) for target in targets]


def page_rank(edges, rounds):
    links = edges.distinct().groupByKey().cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(rounds):
        received = links.join(ranks, 2).values().flatMap(shares)
        ranks = received.reduceByKey(add).mapValues(lambda rank: 0.15 + 0.85 * rank)
    return ranks


JOBS = {
    "word count": (word_count, [["to be or", "not to be", "", "be"]]),
    "log union": (log_union, [["host\tpath", "a\t/", "b\t/x", "a\t/"], ["b\t/x", "c\t/", "cut"]]),
    "join with aggregation": (
        revenue_by_country,
        [[(1, 30), (2, 5), (1, 30), (4, 9), (None, 2)], [(1, "fr"), (2, "fr"), (None, "br")]],
    ),
    "PageRank": (page_rank, [[(1, 2), (1, 3), (2, 3), (3, 1), (4, 3), (1, 2)], 2]),
}


class Sum:
    """The methods of a `CombineFn`, for tests to vary."""

    def create_accumulator(self):
        return 0

    def add_input(self, total, x):
        return total + x

    def merge_accumulators(self, totals):
        return sum(totals)

    def extract_output(self, total):
        return total
