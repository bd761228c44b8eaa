"""Every lifting rule against CPython.

A function is lifted once, on unknown arguments. Constants are then put into the terms, and the
result must be CPython's, in value, type and class of exception.
"""

import itertools
import random
from collections import Counter

import pytest
from odd_objects import GLOBALS

from flowlaw.generators.programs.pipelines import compiled
from flowlaw.semantics.algebra.readings import Reading
from flowlaw.spec.errors import Unsupported
from flowlaw.spec.ir import terms as t
from flowlaw.spec.lifter.interpreter import Lifter
from flowlaw.spec.symbolic.machine import UnknownError

PRELUDE = """
import copy, dataclasses, functools, heapq, itertools, json, math, operator, random, re, time
import bisect, statistics, typing
from contextlib import suppress
from collections import Counter, defaultdict, namedtuple
from datetime import date, datetime, timedelta
Point = namedtuple("Point", "x y")
SHARED = []
"""


# A parameter's name gives its type. The floats are dyadic, so most arithmetic on them is exact.
INTS, FLOATS = (-7, -2, -1, 0, 1, 2, 3, 25), (-2.5, -1.0, 0.0, 0.25, 0.5, 1.5, 2.0)
TEXTS = ("", "a", "b", "ab", "Ab a", " a,b ", "12", "-3", "é")
DOCUMENTS = ('{"a": 1, "b": "2"}', '{"a": null}', '{"a": [0.5]}', "[1]", '"ab"', "0", "{", "true")
DOMAINS = {
    "w": (t.STR, DOCUMENTS),
    **dict.fromkeys("ijk", (t.INT, INTS)),
    **dict.fromkeys("xy", (t.REAL, FLOATS)),
    **dict.fromkeys("su", (t.STR, TEXTS)),
    **dict.fromkeys("pq", (t.BOOL, (False, True))),
}
MOST_SAMPLES = 64

EXPRESSIONS = """
i + j ; i - j ; i * j ; i / j ; i // j ; i % j ; i ** 3 ; i ** 0 ; -i ; +p ; ~i ; abs(i) ; i @ j
i & j ; i | j ; i ^ j ; i & 7 ; i << j ; i >> j ; i << 2 ; i >> 1 ; p & q ; p | q ; p ^ q ; p + q
x + i ; x - y ; x * y ; x / y ; x // y ; x % y ; x ** 2 ; -x ; abs(x) ; ~x ; x & i ; p * x ; -p
"%03d|%4d%%" % (i, j) ; "%.2f %7.1f" % (i / 8, j / 4) ; "%-4s|%3s" % (s, u) ; "%.1f" % i
"%s" % (i / 4) ; "%d" % p ; list(range(i % 9, j % 9, 2)) ; list(range(i % 9, j % 9, -3)) ; s[::-1]
s[i::2] ; s[::0] ; s.count("a") ; s.lower().strip() ; s.upper().split() ; s.strip().split()
s.rstrip().strip() ; s.title() ; s.lower() ; f"{s}#{i}".rpartition("#") ; f"{i}_{s}".split("_", 1)
f"{s}-{i}".rpartition("-") ; f"{s},{(i,)}".rpartition(",") ; re.findall("(a)(b)?", s)
list(itertools.permutations([i, j, i], 2)) ; list(enumerate(zip([i, j], [j])))
statistics.median_low([i, j]) ; statistics.median_high([i, j]) ; {i: 1}.keys() & {j}
{i: 1}.keys() - {j: 1}.keys()
[(d.year, d.month, d.day, d.replace(day=1).toordinal()) for d in [date.min + timedelta(i % 99)]]
[d.replace(second=0, microsecond=0).isoformat() for d in [datetime.min + timedelta(0, i % 99, 5)]]
(date(2023, 12, 30) + timedelta(i % 9)).isocalendar()[-2]
list(zip([i, j], itertools.accumulate([i, j])))
s.removeprefix("a") ; s.removeprefix("") ; (s + s + u).split("a", 2) ; s.isspace() ; s.rsplit()
s.split("a") == ["", "b"] ; s.split() < ["a", "b"] ; tuple(s.split("a")) >= ("",)
divmod(i, j) ; divmod(x, i) ; pow(i, 2) ; int(x) ; int(p) ; float(i) ; bool(x) ; round(x) ; abs(p)
round(x, 1) ; round(i, -1) ; round(i, 2) ; round(p) ; math.floor(x) ; math.ceil(x) ; math.trunc(x)
math.sqrt(x) ; math.log(x) ; math.exp(i) ; math.sin(x) ; math.hypot(x, y) ; math.gcd(i, j)
math.isnan(x) ; i.bit_length() ; math.floor(s) ; int(None) ; i + None ; i + s ; -s ; [i] + j
i < j ; i <= x ; i == x ; i != p ; s < u ; s >= u ; s == i ; s < i ; i < j < k ; p is q ; not s
i is None ; (i, s) < (j, u) ; (i, j) <= (i,) ; [i, j] == [j, i] ; [i] == (i,) ; [i, j] > [k]
i and s ; i or None ; x if p else s ; (i or None) == j ; (i or None) < j ; (i or None) is None
s + u ; len(s) ; s[i] ; s[i:j] ; s[:i] ; s[i:] ; s[::-1] ; s[::i] ; s[x] ; s in u ; i in s ; s * 2
s.lower() ; s.strip() ; s.replace(u, "-") ; s.isdigit() ; s.count(u) ; s.find(u) ; s.index(u)
s.startswith(u) ; s.endswith((u, "b")) ; s.split() ; s.split(u) ; s.split(sep=",") ; s.partition(u)
s.split(",")[1] ; len(s.split()) ; s.zfill(i) ; s.center(i) ; s.join([u, "c", u]) ; s.join([i])
str(i) ; str(p) ; str((i, s)) ; repr(s) ; int(s) ; float(s) ; ord(s) ; chr(i)
f"{i}:{s!r}" ; format(i, "03d") ; "%d %s" % (i, s) ; "{}-{}".format(i, s) ; list(s)
bool(re.match("a", s)) ; re.search("b$", s) is None ; re.sub("a", "c", s) ; re.findall("[ab]", s)
re.split(",", s) ; bool(re.compile("[0-9]+").fullmatch(s)) ; x and str(x) ; x and f"{-x:.1f}"
(i, s)[j] ; [i, j, 5][k] ; [i, j, k][1:] ; (i, j, k)[::-1] ; (i,) + (s,) ; [i] + [s] ; [i] * 2
2 * (i, j) ; [*(i, j), k] ; i in (j, k) ; i not in [j, None] ; len([i, j]) ; tuple([i, j]) ; i[0]
len(i) ; [i, j, k].count(1) ; [i, j].copy() ; {i, j} ; len({i, j, k}) ; {i, p} ; {[i]} ; i in {j, 1}
{i, j} | {k} ; {i, j} & {k, 1} ; {i, j} - {k} ; {i, j} ^ {k} ; {i} <= {j, k} ; {i, j} < {j, k, 1}
{i, j} == {k} ; frozenset([i, j]) ; {i}.union([j]) ; {i, j}.difference([k]) ; {i}.intersection([j])
{i: s, j: u} ; {i: 1, j: 2}[k] ; {i: 1}.get(j) ; {i: 1}.get(j, s) ; j in {i: 1} ; {i: 1} | {j: 2}
{**{i: 1}, j: 2} ; dict([(i, 1)], a=j) ; list({i: 1, j: 2}.items()) ; list({i: 1, j: 2}.values())
list({i: 1, j: 2}.keys()) ; {i: j} == {j: i} ; Counter([i, j, k]) ; Counter([i, j])[k] ; {[i]: 1}
Counter([i]) + Counter([j, 1]) ; defaultdict(int, {i: 1})[j] ; len({i: 1, j: 2})
sum([i, j, p]) ; sum([i, x], j) ; sum([], p) ; sum([i, s]) ; sum([s], "") ; sum([[i], [j]], [])
sum(n for n in (i, j, k) if n > 0) ; sum([i or None, j]) ; min(i, j) ; max(i, x) ; max(p, i)
min(s, u) ; max(i, s) ; max(i) ; max([i, j], key=abs) ; min((i, s), (j, u)) ; min(i, j, default=0)
max(n for n in (i, j) if n > 0) ; min([n for n in (i, j) if n], default=None) ; sorted([i, j, k])
sorted([i, j, k], key=abs, reverse=p) ; sorted([i or None, j]) ; sorted([s, u]) ; sorted({i, j})
heapq.nlargest(2, [i, j, k]) ; heapq.nsmallest(1, [i, j], key=abs) ; any([i, s]) ; all([i, j])
any(1 // n for n in (i, j)) ; list(range(i)) ; list(range(i, j)) ; len(range(i)) ; sum(range(i))
list(map(abs, [i, j])) ; list(map(max, [i, j], [k])) ; list(filter(None, [i, s])) ; list(zip(s, u))
list(zip([i, j], "abc")) ; list(enumerate([s, u], i)) ; list(reversed([i, j])) ; next(iter([i]))
next((n for n in (i, j) if n), s) ; list(itertools.chain([i], (j,))) ; copy.deepcopy([i, [j]])
list(itertools.starmap(min, [(i, j)])) ; functools.reduce(operator.sub, [i, j, k]) ; type(p) is int
functools.reduce(max, filter(None, [i, j])) ; operator.itemgetter(1, 0)((i, s)) ; operator.not_(i)
operator.attrgetter("y")(Point(i, j)) ; isinstance(p, int) ; isinstance(i or s, (str, float))
Point(i, j)._replace(x=s) ; Point(i, y=j)._asdict() ; Point(i, j) == (j, i) ; (n := i + 1) * n
[a * b for a in (i, j) if a for b in (1, k)] ; {n % 2 for n in (i, j)} ; {n: s for n in (i, j)}
(lambda a, b=j, *c, d=1, **e: (a, b, c, d, e))(i, z=s) ; (lambda a: a)(*[i, j])
[f() for f in [lambda: n for n in (i, j)]] ; (lambda a, b: a - b)(**{"b": i, "a": j})
s[Column.SECOND :] ; (i, j)[Column.SECOND] ; sorted(s.split())[0.0] ; s in Word.AB ; [][i]
max((0, Hidden.ONE), (i, Hidden.TWO), key=lambda pair: pair[0])[1].value ; math.prod([s, i])
max((0, SHORT), (i, LONG), key=lambda pair: pair[0])[1].size ; getattr(Point(i, j), "y")
s.split(sep=max((0, None), (i, u), key=lambda pair: pair[0])[1]) ; isinstance(i or s, int | float)
s.translate(str.maketrans("a", "b", ",")) ; json.dumps({"b": [i, p], "a": s}, sort_keys=True)
re.findall("a", s, re.I | re.M) ; re.sub("A", "", s, flags=re.I) ; re.match("(a)(b)?", s).groups()
re.search("(?P<n>a)(b)?", s).groupdict() ; re.search("(?P<n>a)(b)?", s).group("n", 2)
int(json.loads(w)["b"]) ; f"{json.loads(w).get('a', i)}" ; float(json.loads(w)["a"][0])
not json.loads(w) ; json.loads(w)["a"] is None ; json.loads(w) is p ; i != json.loads(w).get("a")
i < json.loads(w) ; json.loads(w) <= s ; s in json.loads(w) ; i not in json.loads(w)
int(json.loads(w).get("a") or i) ; json.loads(w) in (s, i) ; Column(i).name ; Word(s).name
re.compile("[ab]").sub("", s, 1) ; dataclasses.asdict(Boxed(i or s))
(date(2024, 3, 1) - timedelta(days=i)).day ; (date(2024, i, 1) - date(2024, 1, 2)).days
date(2024, 2, 1).replace(day=i).strftime("%d/%m") ; not timedelta(i) ; timedelta(i) >= timedelta(j)
(timedelta(hours=i) + datetime(1, 1, 1)).hour ; (timedelta(i) - timedelta(0, j)).total_seconds()
{i, *(j, p), k} ; {[], *(1 // n for n in [i])} ; {[], 1 // i, *()} ; {*(), [], 1 // i} ; {*i}
{i, j}.issubset([k, 1]) ; {i, p}.issuperset({j: 1}) ; frozenset([i]).isdisjoint((j, p))
dict.fromkeys([i, p], s) ; list(zip([i, j], "ab", strict=True)) ; Column[s or "SECOND"] ; Column[[]]
bisect.bisect([i, j, 0], k) ; bisect.bisect_left((0, 2, 2, s), i) ; operator.contains(s, u)
operator.methodcaller("split", ",")(s) ; typing.cast(int, s) ; dataclasses.astuple(Version(i, s))
Point._make(s.split(",")) ; Point._make([i]) ; getattr(Money(i), "share", s) ; getattr(s, "no", i)
Money(i) + Money(j) ; sum([Money(i)], Money(j)) ; Scaled(i, j) * k ; dataclasses.replace(Money(i))
Version(i, j) < Version(k, 1) ; Version(i or None, s) >= Version(j, 1) ; max(Money(i), Money(p))
list(itertools.product([i, j], s)) ; list(itertools.combinations([i, j, k], 2)) ; [i, p].index(j)
[member.value for member in Hidden] ; i in list(Column) ; typing.cast(list[int], [i])
[field.name for field in dataclasses.fields(Version(i, j))] ; itertools.product([], i)
SETTINGS.limit + i ; UNHASHED.n + i
"""
# In a body, `|` starts a new line, and each `>` after it is one level of indentation.
BODIES = (
    "return len({json.loads(w): 1})",
    "return datetime(i, 1, 1).replace(fold=1)",
    "return re.sub('b', int, s)",
    "return AWARE + timedelta(i)",
    "def g(): |> try: yield i |> except: pass | return next(g())",
    "with suppress(ValueError): |> return s.index(u)",
    "return statistics.mean([Column.FIRST])",
    "a, (b, *c) = i, (j, k, s) | return a, b, c",
    "a, b = s.split(',') | return b, a",
    "a: int = i | a += j | a //= k | return a",
    "a = b = [i] | a += [j] | a.append(k) | b.extend((s,)) | return b",
    "a = b = (i,) | a += (j,) | return a, b",
    "a = [1, 2, 3] | a[i] = j | a[0] -= 1 | return a",
    "a = [i, j, k] | a.sort(key=abs) | a.reverse() | return a",
    "a = {i} | a.add(j) | a.update([k]) | return a",
    "a = {i: 1} | a[j] = 2 | a.setdefault(k, 3) | a.update({0: 4}) | return a",
    "a = defaultdict(list) | for n in (i, j, k): |> a[n % 2].append(n) | return a",
    "a = Counter([i]) | a[j] += 2 | a.update([k]) | return a",
    "if i > j: |> return s | elif p: |> pass | else: |> return 1",
    "for n in (i, j): |> if n < 0: continue |> if n: break | else: |> return s | return n",
    "n = 0 | while n < 3: |> n += 1 |> if n == i: break | else: |> n = -1 | return n",
    "assert i, 'no' | if j: raise KeyError(s) | return k",
    "try: |> a = [1][i] // j | except LookupError: |> return s | else: |> return a",
    "try: |> return int(s) | except (KeyError, ValueError): |> return None",
    "def g(): |> yield i |> if p: return |> yield from (j, 1 // k) | return list(g())",
    "def g(): |> yield i |> yield 1 // j | return next(g())",
    "n = i | def g(): |> return n | n = j | return g()",
    "def g(n): |> return i if n == 0 else 2 * g(n - 1) | return g(3)",
    "import math as m | from operator import neg | return neg(m.floor(x))",
    "a = [0, 0] | a[Column.SECOND] = i | return a",
    "a = {1: s, 2: u} | del a[i] | return a.pop(j, None), a",
    "a = b = {1: 2} | a |= [(i, j)] | return b",
    "return STRICT.error(s)",
    "return s in Filler({'a', 'b'}).words",
    "a = [] | try: |> a.append(1 // i) |> return a | finally: |> a.append(1 // j)",
    "try: |> return 1 // i | finally: |> if p: return s",
    "try: |> return [1][i] // j | except Exception: |> if p: raise",
    "def g(): |> try: yield 1 // i |> except Exception: yield 2 | return [1 // n for n in g()]",
    "a = [] | try: assert i, a.append(1) | except Exception: return a",
    "try: return 1 // i | except Exception as error: raise KeyError from error",
    "a = [i] | return (lambda *b, c: b)(*a, c=a.append(j))",
    "return {[]: 1 // n for n in (i, j)}",
    "def g(): |> a = [0, 0] |> for n in (i, j): a[0] = n; yield a | return dict(g())",
    "SHARED = i | def g(): |> if 0: global SHARED |> return SHARED | return g()",
    "return Shadowed(i).x, Pair(i).y",
    "return sum([], b'')",
    "return [].mro",
    "n = 1 | def g(): |> def h(a=(n := i)): pass | g() | return n",
    "def g(a: list[int], *b: 'Any') -> Point|None: return a | return g(i)",
    "return sum((Money(-n) for n in (i, None)), Money(24))",
    "a = {1: [i]} | b = copy.copy(a) | b[1].append(j) | b[2] = k | return a, b",
    "a = [i] | b = itertools.product(a, a) | a.append(j) | return list(b)",
    "a = {1: i, 2: j} | for n in a: |> a[2] += a[n] | return a",
    "with suppress(KeyError, ArithmeticError): |> return [1][i] // j | return s",
    "E = KeyError | with suppress(E): |> E = Exception |> return 1 // i",
    "match i or p: |> case True: return s |> case 1|-1: return u |> case Column.FIRST: return 0",
    "match i or x or s: |> case int(a)|str(a): return a |> case float(): return 1",
    "match s.split(): |> case []: return 0 |> case ['a' as a]: return a |> case [*a, _]: return a",
    "match s or (i, j): |> case [a, 0]|[0, a]: return a |> case [*a]: return a",
    "a = s | match i, j: |> case a, 1 if a > 0: return 0 |> case a, 2: pass | return a",
    "match {s: i, 'b': j}: |> case {'a': 1, **a}: return a |> case {'ab': a}: return a",
    "a = defaultdict(int) | match a: |> case {'a': 0}|[]: return i | return len(a)",
    "match Point(i, j): |> case Version(a): return 0 |> case Point(a, y=1)|(2, a): return a",
    "match Money(i): |> case Money(1): return s |> case Money(share=a): return a",
)
REFUSED = (
    "return max(zip((0, i), SLOTTED), key=lambda pair: pair[0])[1].extra",
    "return random.random() + i",
    "return time.time() + i",
    "return id(s)",
    "return hash(s)",
    "return open(s).read()",
    "return eval(s)",
    "return i is j",
    "return i ** j",
    "return x ** y",
    "return round(x, i)",
    "return re.match(s, u)",
    "return re.match('(a)', s).span(1)",
    "return next(n for n in (i, j) if n)",
    "SHARED.append(i)",
    "global G | G = i",
    "while i: |> i -= 1",
    "a = iter([i, j]) | return list(a), list(a)",
    "if p: a = 1 | return a",
    "a = [i] | for n in a: |> a.append(n)",
    "a = {i: 1} | b = a.keys() | a[j] = 2 | return list(b)",
    "a = iter([i, j]) | b = zip(a, a) | return list(b)",
    "a = [i, j] | b = enumerate(zip(a)) | a.append(1) | return list(b)",
    "with open(s): |> return i",
    "return (i, j)[POSITION]",
    "return s[POSITION:]",
    "return MARKUP in s",
    "return s in MARKUP",
    "return s.join([MARKUP])",
    "return TAGGED.tag",
    "return len({ByIdentity([i]): 1})",
    "return len({PartlyHashed([i]): 1})",
    "return json.loads(s) is i",
    "return str(json.loads(s).get)",
    "return date.isoformat(datetime(i, 1, 1))",
    "return re.compile('a').match(s, 2)",
    "return list(map(abs))",
    "return print(s, sep=i)",
    "return LOG.error(s, extra={'name': i})",
    "return LOG.error(s, user=i)",
    "return Intercepted(i)",
    "return re.RegexFlag(i)",
    "return dataclasses.asdict(Boxed(Boxed(i)))",
    "return bool(SilentError())",
    "a = Counter() | try: a.update([1, []]) | except TypeError: return len(a)",
    "return [iter([n]) for n in range(i)]",
    "return [defaultdict(lambda n=n: n) for n in range(i)]",
    "a = [] | try: |> for c in s: c == u and (a.append(c), 1 // 0) | finally: return len(a)",
    "a = ['a'] | b = Filler(a) | a.append(s) | return b.words",
    "a = set() | try: a.update([1, []]) | except TypeError: return len(a)",
    "try: return 1 // i | except (ArithmeticError, int): pass",
    "try: return int(s) | except ValueError as error: return len(str(error))",
    "def g(): |> try: yield from s |> except ValueError: pass | return [int(n) for n in g()]",
    "raise KeyError from i",
    "try: return 1 // i | except VirtualError: pass",
    "raise SyntaxError(s, i)",
    "a = [] | try: sum(a.append(1) or n for n in (s, 1)) | except TypeError: return len(a)",
    "a = [] | try: b, c = (a.append(1) for n in 'abcde') | except ValueError: return len(a)",
    "a = [] | return sum((a.append(1) or a for n in 'ab'), [])",
    "return {[]: 1, 2: 1 // i}",
    "a = copy.deepcopy(TWICE) | a[0].append(i) | return a",
    "a = {1: 1} | b = [a.keys() for n in s][0] | a[2] = 2 | return len(b)",
    "if p: |> match i: |>     case SHARED: pass | return SHARED",
    "import os.nowhere",
    "[][i]: int",
    "return {QUEUE: i}",
    "return RANKED < i",
    "return FORGIVING.size",
    "return FORGIVING.private()",
    "return [i][PositionError()]",
    "return Boxed(i) in {1: 1}.keys()",
    "return Unequal(i) != (i, 2)",
    "return dict(Keyed('ab'))",
    "return Inheriting(i)",
    "return len(value=s)",
    "def g(a: Nowhere): pass",
    "def g() -> 'int'|None: pass",
    "def g(): |> try: yield i |> except 1 // 0: pass | return list(g())",
    "a = [] | return f'{a!r:{a.append(1) or 1}}'",
    "return Lucky.luck",
    "return LUCKY.luck",
    "return Reset().n",
    "return Listing(i)",
    "return LISTING == [3]",
    "return RING.item",
    "a = [i] | a.append(a) | return str(a)",
    "return Borrowing(i, j, k) == Borrowing(i, j, 0)",
    "return Patched(i, j, k) <= Patched(i, j, 0)",
    "return HUMBLE > Version((i, j), 0)",
    "return len({UNHASHED})",
    "return list[int]()",
    "return i in Column",
    "return Derived(s)",
    "return Money(i) + j",
    "return list(zip(s, u, strict=True))",
    "return {i}.isdisjoint([j, []])",
    "a = {1: 1} | for n in a: |> del a[n] |> a[i] = 2",
    "a = {1: 1} | for n in a: |> a[i] = 2",
    "def g(): |> with suppress(Exception): yield i | return [1 // n for n in g()]",
    "match Point(i, j): |> case Point(a, x=b): pass",
    "a = int, str | match i: |> case a(): pass",
    "match QUEUE: |> case []: pass",
    "a = [0, 0] | a[0] = Spoiler(a) | match a: |> case [Spoiler(spoilt=None), b, *_]: return b",
)


def function_of(body):
    """Return the function with this body, and the names of its parameters."""
    text = body
    if not body.startswith("return"):
        text = body.replace(" |> ", "\n        ").replace(" | ", "\n    ")
    used = compiled(f"def f():\n    {text}\n", "f").__code__
    names = sorted(DOMAINS.keys() & set(names_in(used)))
    function = compiled(f"{PRELUDE}def f({', '.join(names)}):\n    {text}\n", "f")
    function.__globals__.update(GLOBALS)
    return function, names


def names_in(code):
    yield from code.co_names + code.co_varnames
    for constant in code.co_consts:
        if hasattr(constant, "co_names"):
            yield from names_in(constant)


def lifted(function, names):
    m, unknowns = Lifter(), [t.var(name, DOMAINS[name][0]) for name in names]
    return m.explore(lambda: m.call(function, *unknowns)), unknowns


class Checked(Reading):
    """Also holds each fact that the solver is told of a function against the function itself."""

    is_checking = False

    def call(self, term, given):
        if term.data.fact is not None and not self.is_checking:
            self.is_checking = True  # a fact may speak of other calls, whose facts would lead back
            constants = (t.const(x, arg.sort) for x, arg in zip(given, term.args, strict=True))
            assert self.value(term.data.fact(term.data(*constants)), {}), f"a fact of {term}"
            self.is_checking = False
        return super().call(term, given)


def evaluated(value, given):
    """Return the Python value that a lifted one stands for, `given` its variables."""
    return Checked().read(value, {variable: constant.data for variable, constant in given.items()})


def key(value):
    """Return what two results must share: unlike `==`, it tells 1 from 1.0 and from True."""
    if isinstance(value, dict | set | frozenset):
        members = value.items() if isinstance(value, dict) else value
        return type(value), Counter(map(repr, map(key, members)))
    if isinstance(value, list | tuple):
        return type(value), [key(member) for member in value]
    return type(value), round(value, 9) + 0.0 if isinstance(value, float) else value


def catalogue():
    expressions = EXPRESSIONS.strip().replace("\n", " ; ").split(" ; ")
    return [*(f"return {expression}" for expression in expressions), *BODIES]


@pytest.mark.parametrize("body", catalogue())
def test_a_lifted_function_agrees_with_cpython(body):
    function, names = function_of(body)
    paths, unknowns = lifted(function, names)
    samples = list(itertools.product(*(DOMAINS[name][1] for name in names)))
    for sample in random.Random(0).sample(samples, min(len(samples), MOST_SAMPLES)):
        given = {x: t.const(value) for x, value in zip(unknowns, sample, strict=True)}
        (path,) = (path for path in paths if evaluated(path.condition, given))
        try:
            expected = function(*sample)
        except Exception as error:
            assert path.error in (type(error), UnknownError), sample
        else:
            assert path.error is None, sample
            assert key(evaluated(path.value, given)) == key(expected), sample


@pytest.mark.parametrize("body", REFUSED)
def test_what_is_not_modelled_is_refused(body):
    function, names = function_of(body)
    with pytest.raises(Unsupported):
        lifted(function, names)
