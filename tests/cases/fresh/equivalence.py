"""Everyday refactorings, written without sight of the prover. Labels are model-labelled."""

from bisect import bisect_right
from dataclasses import dataclass
from operator import add, itemgetter
from typing import NamedTuple, TypedDict

Pair = tuple[int, int]

SEVERITY = {"ERROR": 3, "WARN": 2, "INFO": 1}


class Trip(NamedTuple):
    driver: int
    fare: int
    tip: int | None
    cancelled: bool


@dataclass(frozen=True)
class Contact:
    email: str
    country: str | None
    opted_in: bool


class Request(TypedDict):
    host: str
    status: int
    size: int


def tax_by_bracket(income):
    if income <= 10_000:
        return 0.0
    if income <= 40_000:
        return (income - 10_000) * 0.25
    return 7_500 + (income - 40_000) * 0.5


def latency_band(millis):
    if millis < 100:
        return "fast"
    elif millis < 1000:
        return "slow"
    return "timeout"


class TaxAsMarginalRates:
    """Each threshold adds a quarter to the rate, and 30,000 at a quarter is 7,500."""

    inputs = (tuple[str, float],)
    expect = "equivalent"

    def left(incomes):
        return incomes.mapValues(tax_by_bracket)

    def right(incomes):
        return incomes.map(lambda r: (r[0], sum(0.25 * max(r[1] - t, 0) for t in (10_000, 40_000))))


class BandsByBisection:
    """bisect_right counts the limits at or below the value, as the strict tests do."""

    inputs = (int,)
    expect = "equivalent"

    def left(latencies):
        return latencies.map(latency_band).countByValue()

    def right(latencies):
        names = ("fast", "slow", "timeout")
        return latencies.keyBy(lambda ms: names[bisect_right([100, 1000], ms)]).countByKey()


class SeverityFromLookupTable:
    """Only ERROR and WARN have a severity of two or more."""

    inputs = (tuple[str, str],)
    expect = "equivalent"

    def left(logs):
        return logs.filter(lambda r: r[0] in ("WARN", "ERROR")).values()

    def right(logs):
        ranked = logs.map(lambda r: (SEVERITY.get(r[0], 0), r[1]))
        return ranked.filter(lambda r: r[0] >= 2).map(itemgetter(1))


class NetFlowFromCreditsAndDebits:
    """Every amount is a credit, a debit or zero."""

    inputs = (int,)
    expect = "equivalent"

    def left(amounts):
        credits = amounts.filter(lambda a: a > 0).sum()
        debits = amounts.filter(lambda a: a < 0).map(abs).sum()
        return {"net": credits - debits, "turnover": credits + debits}

    def right(amounts):
        net, turnover = amounts.map(lambda a: (a, abs(a))).fold(
            (0, 0), lambda a, b: (a[0] + b[0], a[1] + b[1])
        )
        return {"net": net, "turnover": turnover}


class ErrorRateAsMeanOfFlags:
    """The mean of a 0/1 flag is the share of ones, and both sides guard the empty input."""

    inputs = (Request,)
    expect = "equivalent"

    def left(requests):
        total = requests.count()
        if total == 0:
            return 0.0
        return requests.filter(lambda r: r["status"] >= 500).count() / total

    def right(requests):
        if requests.isEmpty():
            return 0.0
        return requests.map(lambda r: 1.0 if r["status"] // 100 >= 5 else 0.0).mean()


class SessionLengthFromTwoBounds:
    """The ends of a sorted group are its minimum and maximum."""

    inputs = (tuple[str, int],)
    expect = "equivalent"

    def left(clicks):
        return clicks.groupByKey().mapValues(sorted).mapValues(lambda ts: ts[-1] - ts[0])

    def right(clicks):
        bounds = clicks.mapValues(lambda t: (t, t)).reduceByKey(
            lambda a, b: (min(a[0], b[0]), max(a[1], b[1]))
        )
        return bounds.mapValues(lambda b: b[1] - b[0])


class DailyTotalsMergedIncrementally:
    """A key's total over both days is the sum of its daily totals, a missing one being zero."""

    inputs = (Pair, Pair)
    expect = "equivalent"

    def left(history, today):
        return history.union(today).reduceByKey(add)

    def right(history, today):
        both = history.reduceByKey(add).fullOuterJoin(today.reduceByKey(add))
        return both.mapValues(lambda v: (v[0] or 0) + (v[1] or 0))


class DriverEarningsWithOptionalTips:
    """Fares and tips can be added as separate rows; every completed trip has a fare row."""

    inputs = (Trip,)
    expect = "equivalent"

    def left(trips):
        done = trips.filter(lambda t: not t.cancelled)
        return done.map(lambda t: (t.driver, t.fare + (t.tip or 0))).reduceByKey(add)

    def right(trips):
        def payments(trip):
            if trip.cancelled:
                return
            yield trip.driver, trip.fare
            if trip.tip is not None:
                yield trip.driver, trip.tip

        return trips.flatMap(payments).foldByKey(0, add)


class JoinSizeFromKeyCounts:
    """Each key yields the product of its two counts."""

    inputs = (tuple[int, str], Pair)
    expect = "equivalent"

    def left(impressions, clicks):
        return impressions.join(clicks).count()

    def right(impressions, clicks):
        def counts(rows):
            return rows.mapValues(lambda _: 1).reduceByKey(add)

        return counts(impressions).join(counts(clicks)).map(lambda r: r[1][0] * r[1][1]).sum()


class SkewedJoinWithReplicatedDimension:
    """A fact has one salt, and each dimension row appears once under every salt."""

    inputs = (Pair, tuple[int, str])
    expect = "equivalent"

    def left(facts, stores):
        return facts.join(stores)

    def right(facts, stores):
        salted = facts.map(lambda f: ((f[0], f[1] % 3), f[1]))
        copies = stores.flatMap(lambda s: [((s[0], salt), s[1]) for salt in range(3)])
        return salted.join(copies).map(lambda r: (r[0][0], r[1]))


class UpsertViaCogroup:
    """A key keeps its updates if it has any, and its old rows otherwise."""

    inputs = (tuple[int, str], tuple[int, str])
    expect = "equivalent"

    def left(table, updates):
        return table.subtractByKey(updates).union(updates)

    def right(table, updates):
        return table.cogroup(updates).flatMapValues(lambda g: g[1] if len(g[1]) > 0 else g[0])


class RetainedUsersFromWeekMasks:
    """A user's mask is 3 exactly when the user appears in both weeks."""

    inputs = (int, int)
    expect = "equivalent"

    def left(last_week, this_week):
        return last_week.intersection(this_week)

    def right(last_week, this_week):
        seen = last_week.map(lambda u: (u, 1)).union(this_week.map(lambda u: (u, 2)))
        return seen.reduceByKey(lambda a, b: a | b).filter(lambda r: r[1] == 3).keys()


class DuplicateCheckByCounting:
    """distinct() loses a record exactly when some record occurs twice."""

    inputs = (str,)
    expect = "equivalent"

    def left(ids):
        return ids.distinct().count() == ids.count()

    def right(ids):
        return ids.map(lambda i: (i, 1)).reduceByKey(add).filter(lambda r: r[1] > 1).isEmpty()


class LeaderboardSortedByKey:
    """Both order the same totals from high to low, and have the same runs of ties."""

    inputs = (tuple[str, int],)
    expect = "equivalent"

    def left(points):
        return points.reduceByKey(add).sortBy(lambda r: -r[1]).collect()

    def right(points):
        by_total = points.groupByKey().map(lambda r: (sum(r[1]), r[0]))
        return by_total.sortByKey(ascending=False).map(lambda r: (r[1], r[0])).collect()


class GradientStepsFromMoments:
    """The gradient is w times the sum of x squared, less the sum of x times y."""

    inputs = (tuple[float, float],)
    expect = "equivalent"

    def left(points):
        w = 0.0
        for _ in range(3):
            w -= 0.125 * points.map(lambda p: (w * p[0] - p[1]) * p[0]).sum()
        return w

    def right(points):
        xx = points.map(lambda p: p[0] ** 2).sum()
        xy = points.map(lambda p: p[0] * p[1]).sum()
        w = 0.0
        for _ in range(3):
            w -= 0.125 * (w * xx - xy)
        return w


class RollingWindowFromShiftedCopies:
    """Either way a sale counts on its own day and on the next six."""

    inputs = (Pair,)
    expect = "equivalent"

    def left(sales):
        return sales.flatMap(lambda s: [(s[0] + lag, s[1]) for lag in range(7)]).reduceByKey(add)

    def right(sales):
        daily = sales.reduceByKey(add)
        window = daily
        for lag in range(1, 7):
            window = window.union(daily.map(lambda s, lag=lag: (s[0] + lag, s[1])))
        return window.reduceByKey(add)


class MailingDomainsViaPartition:
    """Both take the text after the first @, of the opted-in contacts that have one."""

    inputs = (Contact,)
    expect = "equivalent"

    def left(contacts):
        reachable = contacts.filter(lambda c: c.opted_in and "@" in c.email)
        return reachable.map(lambda c: (c.country or "??", c.email.split("@", 1)[1]))

    def right(contacts):
        def domain(contact):
            _, at, rest = contact.email.partition("@")
            if not at or not contact.opted_in:
                return []
            return [(contact.country if contact.country else "??", rest)]

        return contacts.flatMap(domain)


class RevenueFannedOutByShipments:
    """The join repeats an order once per shipment."""

    inputs = (Pair, tuple[int, str])
    expect = "different"
    witness = ([(1, 5)], [(1, "a"), (1, "b")])

    def left(orders, shipments):
        shipped = set(shipments.keys().collect())
        return orders.filter(lambda o: o[0] in shipped).values().sum()

    def right(orders, shipments):
        return orders.join(shipments).map(lambda r: r[1][0]).sum()


class MonthlyUsersFromDailyUsers:
    """A user who is active on two days of a month is counted twice on the right."""

    inputs = (Pair,)
    expect = "different"
    witness = ([(0, 7), (1, 7)],)

    def left(visits):
        return visits.map(lambda v: (v[0] // 30, v[1])).distinct().countByKey()

    def right(visits):
        daily = visits.distinct().mapValues(lambda _: 1).reduceByKey(add)
        return daily.map(lambda d: (d[0] // 30, d[1])).reduceByKey(add).collectAsMap()


class TombstonesDroppedBeforeCompaction:
    """Dropping deletions first brings an older version back to life."""

    inputs = (tuple[int, tuple[int, bool]],)
    expect = "different"
    witness = ([(1, (0, False)), (1, (1, True))],)

    def left(changes):
        return changes.reduceByKey(max).filter(lambda r: not r[1][1])

    def right(changes):
        return changes.filter(lambda r: not r[1][1]).reduceByKey(max)


class SuffixRemovedWithRstrip:
    """rstrip removes a set of characters, not a suffix."""

    inputs = (str,)
    expect = "different"
    witness = (["logs.csv"],)

    def left(paths):
        return paths.filter(lambda p: p.endswith(".csv")).map(lambda p: p[:-4])

    def right(paths):
        return paths.filter(lambda p: p.endswith(".csv")).map(lambda p: p.rstrip(".csv"))


class PodiumFromScoreCounts:
    """A tie takes two places on the podium on the left and one on the right."""

    inputs = (int,)
    expect = "different"
    witness = ([4, 4],)

    def left(scores):
        return scores.top(3)

    def right(scores):
        counts = scores.map(lambda s: (s, 1)).reduceByKey(add)
        return counts.sortByKey(ascending=False).keys().take(3)


class FreeShippingBoundaryMoved:
    """The two tests part only when a customer's basket comes to exactly the threshold."""

    inputs = (tuple[str, int, int],)
    expect = "different"
    witness = ([("a", 1, 41_300)],)

    def left(lines):
        baskets = lines.map(lambda r: (r[0], r[1] * r[2])).reduceByKey(add)
        return baskets.filter(lambda b: 119 * b[1] >= 4_914_700).keys()

    def right(lines):
        gross = lines.map(lambda r: (r[0], 119 * r[1] * r[2])).reduceByKey(add)
        return gross.filter(lambda b: b[1] > 4_914_700).keys()


class RebasedReadingTakenForMissing:
    """A matched value is falsy for the one reading that calibrates to zero."""

    inputs = (int, Pair)
    expect = "different"
    witness = ([1], [(1, 9105)])

    def left(sensors, readings):
        calibrated = readings.mapValues(lambda raw: 3 * raw - 27_315)
        return sensors.map(lambda s: (s, s)).subtractByKey(calibrated).keys()

    def right(sensors, readings):
        calibrated = readings.mapValues(lambda raw: 3 * raw - 27_315)
        joined = sensors.map(lambda s: (s, s)).leftOuterJoin(calibrated)
        return joined.filter(lambda r: not r[1][1]).keys()


class UtilisationOfFullyReservedHost:
    """The right side divides before it filters, and one idle host has no capacity left."""

    inputs = (tuple[str, int, int],)
    expect = "different"
    witness = ([("a", 0, 5461)],)

    def left(hosts):
        busy = hosts.filter(lambda h: h[1] > 0)
        return busy.map(lambda h: (h[0], 100 * h[1] // (65_532 - 12 * h[2])))

    def right(hosts):
        rated = hosts.map(lambda h: (h[0], h[1], 100 * h[1] // (65_532 - 12 * h[2])))
        return rated.filter(lambda h: h[1] > 0).map(lambda h: (h[0], h[2]))
