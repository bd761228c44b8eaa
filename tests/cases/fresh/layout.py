"""Everyday layout cases, written without sight of the prover. Labels are model-labelled."""

from collections import Counter, defaultdict
from itertools import groupby
from operator import add, itemgetter
from typing import NamedTuple


class Candle(NamedTuple):
    opening: tuple[int, int]
    closing: tuple[int, int]
    high: int
    volume: int


def merge_candles(a, b):
    return Candle(
        min(a.opening, b.opening), max(a.closing, b.closing), max(a.high, b.high), a.volume + b.volume
    )


def merge_peaks(a, b):
    if a[0] == b[0]:
        return a[0], a[1] + b[1]
    return a if a[0] > b[0] else b


def note_offset(offsets, message):
    topic, offset = message
    offsets[topic] = max(offset, offsets.get(topic, offset))
    return offsets


def merge_offsets(a, b):
    for entry in b.items():
        note_offset(a, entry)
    return a


def tally(counts, item):
    counts[item] += 1
    return counts


def merge_tallies(a, b):
    a.update(b)
    return a


def post(balances, entry):
    balances[entry[0]] += entry[1]
    return balances


def local_totals(rows):
    totals = defaultdict(int)
    for key, amount in rows:
        totals[key] += amount
    return totals.items()


def first_fields(lines):
    for line in lines:
        if not line or line.startswith("#"):
            continue
        yield line.split(",")[0], 1


def fill_forward(readings):
    last = 0
    for _, value in readings:
        if value is not None:
            last = value
        yield last


class CandlesFromTrades:
    """Every field is a minimum, a maximum or a sum, and tuples that tie are equal."""

    inputs = (tuple[str, int, int, int],)
    expect = "independent"

    def program(trades):
        def candle(trade):
            symbol, time, price, size = trade
            return (symbol, time // 60), Candle((time, price), (time, price), price, size)

        return trades.map(candle).reduceByKey(merge_candles)


class PeakAndHowOftenReached:
    """The result is the largest load of a key with the number of records that have it."""

    inputs = (tuple[str, int],)
    expect = "independent"

    def program(loads):
        return loads.mapValues(lambda load: (load, 1)).reduceByKey(merge_peaks)


class AgreedValueOrConflict:
    """A key keeps its value if all its records agree, and None absorbs everything."""

    inputs = (tuple[int, str],)
    expect = "independent"

    def program(postcodes):
        return postcodes.reduceByKey(lambda a, b: a if a == b else None)


class HighestOffsetPerTopicInDict:
    """The dict holds each topic's maximum, and dicts compare without their order."""

    inputs = (tuple[str, int],)
    expect = "independent"

    def program(messages):
        return messages.aggregate({}, note_offset, merge_offsets)


class StatusClassesPerHostInCounter:
    """Counter.update adds counts, and each key gets its own copy of the zero."""

    inputs = (tuple[str, int],)
    expect = "independent"

    def program(requests):
        classes = requests.mapValues(lambda status: status // 100)
        return classes.aggregateByKey(Counter(), tally, merge_tallies).mapValues(dict)


class ColumnsPresentInEveryFile:
    """Union within a file and intersection across files ignore order; no file always raises."""

    inputs = (tuple[int, str],)
    expect = "independent"

    def program(columns):
        schemas = columns.combineByKey(lambda c: {c}, lambda s, c: s | {c}, set.union)
        return sorted(schemas.values().reduce(lambda a, b: a & b))


class TotalsCombinedInMapper:
    """The partial totals vary with the layout, but they add up to each key's total."""

    inputs = (tuple[str, int],)
    expect = "independent"

    def program(sales):
        return sales.mapPartitions(local_totals).reduceByKey(add)


class ParsedPerPartition:
    """The generator keeps no state between lines, so it is a flatMap."""

    inputs = (str,)
    expect = "independent"

    def program(lines):
        return lines.repartition(4).mapPartitions(first_fields).reduceByKey(add).sortByKey()


class ShareOfRegionalRevenue:
    """Both totals are sums, the join is a bag, and a positive total is never zero."""

    inputs = (tuple[str, int, int],)
    expect = "independent"

    def program(sales):
        paid = sales.filter(lambda s: s[2] > 0).cache()
        stores = paid.map(lambda s: ((s[0], s[1]), s[2])).reduceByKey(add)
        regions = paid.map(lambda s: (s[0], s[2])).reduceByKey(add)
        joined = stores.map(lambda r: (r[0][0], (r[0][1], r[1]))).join(regions)
        return joined.mapValues(lambda v: (v[0][0], 100 * v[0][1] // v[1]))


class BalancesAddedAsCounters:
    """Counter's + drops totals that are not positive, so a lone debit is lost in a merge."""

    inputs = (tuple[str, int],)
    expect = "sensitive"

    def program(entries):
        return dict(entries.aggregate(Counter(), post, add))

    witness = (([[("a", -1), ("a", 2)]],), ([[("a", -1)], [("a", 2)]],))


class FeeChargedPerMerge:
    """The fee is waived when the left side is large, and which side is left varies."""

    inputs = (tuple[str, int],)
    expect = "sensitive"

    def program(payouts):
        return payouts.reduceByKey(lambda a, b: a + b - (0 if 97 * a >= 48_500_000 else 25))

    witness = (([[("a", 500_000), ("a", 0)]],), ([[("a", 0), ("a", 500_000)]],))


class GapsFilledWithinPartitions:
    """The last known reading does not cross into the next partition."""

    inputs = (tuple[int, int | None],)
    expect = "sensitive"

    def program(readings):
        return readings.mapPartitions(fill_forward).sum()

    witness = (([[(0, 5), (1, None)]],), ([[(0, 5)], [(1, None)]],))


class SmallTotalsPrunedInMapper:
    """A key can pass the threshold overall without passing it in any partition."""

    inputs = (tuple[str, int],)
    expect = "sensitive"

    def program(sales):
        partials = sales.mapPartitions(local_totals).filter(lambda r: r[1] >= 1000)
        return partials.reduceByKey(add)

    witness = (([[("a", 500), ("a", 500)]],), ([[("a", 500)], [("a", 500)]],))


class LastStatusAfterSortByTime:
    """The sort is stable, so of two changes with one timestamp the later arrival wins."""

    inputs = (tuple[int, tuple[int, str]],)
    expect = "sensitive"

    def program(changes):
        return changes.groupByKey().mapValues(lambda cs: sorted(cs, key=itemgetter(0))[-1][1])

    witness = (([[(1, (0, "a")), (1, (0, "b"))]],), ([[(1, (0, "b")), (1, (0, "a"))]],))


class GroupbyOnUnsortedRows:
    """itertools.groupby groups only neighbours, and collect() does not bring a key together."""

    inputs = (tuple[str, int],)
    expect = "sensitive"

    def program(orders):
        rows = orders.collect()
        return {key: sum(r[1] for r in run) for key, run in groupby(rows, key=itemgetter(0))}

    witness = (([[("a", 1), ("a", 1), ("b", 1)]],), ([[("a", 1), ("b", 1), ("a", 1)]],))
