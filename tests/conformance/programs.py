"""Hypothesis strategies for typed programs over records, classes, text, floats and aliases."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from hypothesis import strategies as st

from flowlaw.generators.programs.pipelines import compiled


class Kind(enum.Enum):
    SALE, REFUND = 1, 2


class Place(NamedTuple):
    shop: str
    floor: int


@dataclass(frozen=True)
class Sale:
    place: Place
    kind: Kind
    units: int = field(metadata={"shared": True})
    price: float
    coupon: int | None
    tags: list[int]

    @property
    def value(self):
        return self.units * self.price

    def is_large(self, least=2):
        return self.units >= least


HEADER = "from conformance.programs import Kind, Place\nfrom collections import Counter\n"
HEADER += "import json, zlib\nfrom datetime import date, timedelta\nfrom decimal import Decimal\n"
HEADER += """
def aliased(xs, n):
    first = list(xs)
    second = first
    second.append(n)
    return len(first) + sum(second)

def copied(a, b):
    first = [a]
    second = first.copy()
    second[0] += b
    both = [first, first]
    both[0].append(b)
    return both[1][-1] - second[0] + first[0]

def running(xs, start):
    total, best = start, None
    for x in xs:
        total += x
        best = x if best is None or x > best else best
    return total if best is None else total - 2 * best

def added(xs, total):
    for x in xs:
        total += x
    return total

def guarded(a, b):
    try:
        return a // b
    except ZeroDivisionError:
        return -1

def appended(xs, x):
    xs.append(x)
    return xs

def tallied(counts, key):
    counts[key] = counts.get(key, 0) + 1
    return counts

def halved(n):
    steps = []
    while abs(n) > 1:
        n //= 2
        steps.append(12 // (n + 2))
    return len(steps), steps

def tabled(xs, n):
    sums, seen = dict(), Counter()
    for x in xs:
        sums[x % 2] = sums.get(x % 2, n) + x
        for y in xs:
            seen[y] += x
    return sums.get(1, 0) + seen[n]

class Range:
    def __init__(self):
        self.total, self.top = 0, 0

    def add(self, x):
        self.total += x
        self.top = max(self.top, x)
        return self

    def merge(self, other):
        self.total += other.total
        self.top = max(self.top, other.top)
        return self

def merged(a, b):
    for key, n in b.items():
        a[key] = a.get(key, 0) + n
    return a
"""
# The forms of each type. The first few need nothing but the record `r`.
FORMS = {
    "int": """r.units ; r.place.floor ; r.place[1] ; (r.coupon or 0) ; len(r.tags) ; r.kind.value
        ; 2 ; -3 ; ({int} + {int}) ; ({int} - {int}) ; ({int} * {int}) ; ({int} // {int})
        ; ({int} % {int}) ; ({int} // -2) ; ({int} % -3) ; -{int} ; abs({int}) ; ~{int}
        ; min({int}, {int}) ; max({int}, {int}) ; ({int} if {bool} else {int}) ; len({str})
        ; int({float}) ; round({float}) ; ({bool} + {bool}) ; (r.coupon + {int}) ; r.tags[{int}]
        ; sum(x * {int} for x in r.tags if x > 0) ; max(r.tags, default={int}) ; ({int} >> 1)
        ; aliased(r.tags, {int}) ; copied({int}, {int}) ; running(r.tags, {int})
        ; guarded({int}, {int}) ; sorted([{int}, {int}])[0] ; ({int}, {int})[-1] ; {int} ** 2
        ; halved({int})[0] ; sum(halved({int})[1]) ; tabled(r.tags, {int})
        ; Range().add({int}).total
        ; zlib.crc32({str}.encode()) % 5 ; int(round(Decimal("0.35") * {int} - {int}, 1))
        ; (date(2024, 2, 28) + timedelta(hours={int} * 9)).weekday()""",
    "float": """r.price ; r.value ; 0.5 ; ({float} + {float}) ; ({float} - {int})
        ; ({float} * {int}) ; ({int} / 4) ; abs({float}) ; max({float}, {float}) ; float({int})
        ; ({float} if {bool} else {float}) ; ({float} // 2) ; ({float} % -2)""",
    "str": """r.place.shop ; "a" ; r.kind.name ; ({str} + {str}) ; {str}[1:] ; {str}[:-1]
        ; {str}[-1] ; {str}.upper() ; str({int}) ; ({str} if {bool} else {str})
        ; ({str} or "none") ; str(Decimal("-1.50") * {int}) ; "%s/%d" % ({str}, {int})""",
    "bool": """(r.coupon is None) ; (r.kind is Kind.SALE) ; r.is_large() ; bool(r.tags)
        ; ({int} < {int}) ; ({int} <= {float}) ; ({int} >= {int}) ; ({int} == {int})
        ; ({int} < {int} <= {int}) ; ({str} < {str}) ; ({str} in {str}) ; {str}.startswith({str})
        ; {str}.endswith({str}) ; (not {bool}) ; ({bool} and {bool}) ; ({bool} or {bool})
        ; ({int} in r.tags) ; all(x > {int} for x in r.tags) ; (({int}, {str}) < ({int}, {str}))
        ; (r.place == Place({str}, {int})) ; (r.coupon != {int})""",
    "key": "r.place.shop ; r.coupon ; r.kind ; r.place ; {bool} ; {int} % 2 ; ({str}, {bool})",
}
SELECTIONS = """ ; .filter(lambda r: {bool}) ; .flatMap(lambda r: [r] * 2 if {bool} else [])
    ; .union(xs)"""
ENDINGS = """.map(lambda r: ({int}, {str}, {bool}, {float})) ; .map(lambda r: {key}).distinct()
    ; .flatMap(lambda r: [x + {int} for x in r.tags]) ; .map(lambda r: {int}).sum()
    ; .map(lambda r: {float}).sum() ; .map(lambda r: {int}).reduce(max) ; .count()
    ; .map(lambda r: {int}).takeOrdered(2) ; .map(lambda r: {int}).sortBy(lambda x: -x)
    ; .map(lambda r: {bool}).fold(False, lambda a, b: a or b)
    ; .map(lambda r: {bool}).fold(True, lambda a, b: a and b)
    ; .map(lambda r: abs({int}) + 7).fold(7, max)
    ; .map(lambda r: (1, abs({int}))).fold((0, -1), lambda a, b: (a[0] + b[0], max(a[1], b[1])))
    ; .map(lambda r: r.place.shop).aggregate(dict(), tallied, merged)"""
KEYED = """.reduceByKey(lambda a, b: a + b) ; .reduceByKey(min) ; .reduceByKey(max)
    ; .mapValues(lambda x: (x, 1)).reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    ; .mapValues(lambda x: x % 3).reduceByKey(lambda a, b: (a + b) % 3)
    ; .aggregateByKey(Range(), Range.add, Range.merge).mapValues(lambda x: (x.total, x.top))
    ; .groupByKey().mapValues(len) ; .groupByKey().mapValues(sorted)
    ; .groupByKey().mapValues(lambda g: running(g, 1))
    ; .groupByKey().mapValues(lambda g: added(g, 5))
    ; .aggregateByKey([], appended, lambda a, b: a + b).mapValues(sorted)
    ; .mapValues(lambda x: set([x])).reduceByKey(lambda a, b: a | b)
    ; .map(lambda p: p[::-1]).mapValues(lambda _: 1).join(xs.map(lambda r: (r.units, {int})))
    ; .map(lambda p: (p[1], 0)).leftOuterJoin(xs.map(lambda r: (r.units, {str})))
    ; .map(lambda p: (p[1], 0)).fullOuterJoin(xs.map(lambda r: (r.units, 1)))
    ; .map(lambda p: (p[1], 0)).subtractByKey(xs.map(lambda r: (r.units, 1)))"""


def _options(text):
    return [" ".join(option.split()) for option in f" {text}".replace("\n", " ").split(" ; ")]


OPTIONS = {name: _options(text) for name, text in FORMS.items()}
ALL_ENDINGS = _options(ENDINGS) + [".map(lambda r: ({key}, {int}))" + x for x in _options(KEYED)]


def _filled(chance, template, depth):
    while (start := template.find("{")) >= 0:
        end = template.index("}", start)
        name = template[start + 1 : end]
        forms = [x for x in OPTIONS[name] if depth > 0 or "{" not in x]
        inner = _filled(chance, chance.choice(forms), depth - 1)
        template = template[:start] + inner + template[end + 1 :]
    return template


@dataclass
class Program:
    body: str

    def function(self):
        return compiled(f"{HEADER}\ndef job(xs):\n    return xs{self.body}\n")


def drawn_program(chance, ending):
    return Program(_filled(chance, chance.choice(_options(SELECTIONS)) + ending, 2))


_SMALL = st.sampled_from([1, 2, -1, 0, 3, -2, 5, -7])
_PLACES = st.builds(Place, st.sampled_from(["ab", "b", "", "a", "Ba"]), _SMALL)
# Quarters are exact, so rounding plays no part.
_PRICES = st.sampled_from([1.5, -0.5, 2.0, 0.25, 2.5, -1.75])
_TAGS = st.lists(_SMALL, max_size=3)
SALES = st.builds(Sale, _PLACES, st.sampled_from(Kind), _SMALL, _PRICES, st.none() | _SMALL, _TAGS)
