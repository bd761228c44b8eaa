"""The pure functions and methods of the standard library and numpy, by what they return.

Each is decided by its arguments, changes none of them, and gives plain data: no set, iterator or
function. A type that is listed holds for all arguments on which the call returns.
"""

import functools
import re
import sys
from collections import Counter
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from ipaddress import IPv4Network
from typing import Any
from urllib.parse import ParseResult, SplitResult

from flowlaw.spec.ir.types import NONE, Many, OneOf, Scalar, Type, tuple_of

ONE_SETTING = "all workers have one time zone and one locale"


class AnyTime(datetime):
    """In a type, a time that may have a zone or a fold. A plain `datetime` has neither."""


class Digest:
    """In a type, what `hashlib.md5` and its like return."""


class Numpy:
    """In a type, anything that numpy may return. It need not compare as plain data does."""


ANY, BOOL, INT, FLOAT, STR, BYTES = map(Scalar, (object, bool, int, float, str, bytes))
DATE, NAIVE, TIME, SPAN = map(Scalar, (date, datetime, AnyTime, timedelta))
DECIMAL, DIGEST, NUMPY = map(Scalar, (Decimal, Digest, Numpy))
WORDS, ITEMS, MAYBE_STR = Many(list, STR), Many(list, ANY), OneOf((NONE, STR))
_TWO_WORDS, THREE_WORDS = tuple_of(STR, STR), tuple_of(STR, STR, STR)
WEEK = type(date.min.isocalendar())
WEEK_FIELDS = ("year", "week", "weekday")
ITEM_TYPES: dict[type, Type] = {WEEK: INT, bytes: INT, ParseResult: STR, SplitResult: STR}
Table = dict[Type, str]

_FUNCTIONS: dict[str, Table] = {
    "builtins": {
        BOOL: "bool",
        INT: "int len ord",
        FLOAT: "float",
        STR: "str repr ascii format chr bin hex oct",
        BYTES: "bytes",
        ITEMS: "list sorted",
        ANY: "abs round pow divmod min max sum tuple",
    },
    "math": {
        BOOL: "isclose isfinite isinf isnan",
        INT: "ceil floor trunc comb perm factorial gcd lcm isqrt",
        FLOAT: """acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees dist erf
            erfc exp expm1 fabs fmod fsum gamma hypot ldexp lgamma log log10 log1p log2 pow radians
            remainder sin sinh sqrt tan tanh""",
    },
    "statistics": {ANY: "mean median median_low median_high variance pvariance stdev pstdev"},
    "bisect": {INT: "bisect bisect_left bisect_right"},
    "json": {STR: "dumps", ANY: "loads"},
    "hashlib": {DIGEST: "md5 sha1 sha224 sha256 sha384 sha512 sha3_256 blake2b blake2s"},
    "zlib": {INT: "crc32 adler32", BYTES: "decompress"},
    "binascii": {INT: "crc32", BYTES: "hexlify unhexlify"},
    "base64": {BYTES: "b64encode b64decode urlsafe_b64encode urlsafe_b64decode b32encode"},
    "unicodedata": {STR: "normalize category", INT: "combining"},
    "ipaddress": {ANY: "ip_address ip_network IPv4Address IPv4Network"},
    "uuid": {ANY: "UUID uuid3 uuid5"},
    "calendar": {BOOL: "isleap", ANY: "timegm monthrange"},
    "decimal": {DECIMAL: "Decimal"},
    "datetime": {
        DATE: "date date.fromisoformat date.fromordinal date.fromtimestamp",
        NAIVE: "datetime.utcfromtimestamp",
        TIME: "datetime datetime.fromisoformat datetime.fromtimestamp datetime.strptime",
        SPAN: "timedelta",
    },
    "numpy": {
        NUMPY: """abs amax amin argmax argmin array asarray ceil clip cumsum diff digitize exp
            float64 floor int64 isnan linalg.norm log log1p log2 log10 max maximum mean median min
            minimum percentile power ptp quantile round searchsorted sign sort sqrt square std sum
            unique var where"""
    },
}
# These types hold where the first argument is a string.
_OF_TEXT: dict[str, Table] = {
    "re": {STR: "sub escape", ITEMS: "findall split"},
    "html": {STR: "escape unescape"},
    "string": {STR: "capwords"},
    "textwrap": {STR: "shorten fill dedent", WORDS: "wrap"},
    "fnmatch": {BOOL: "fnmatchcase"},
    "posixpath": {STR: "basename dirname join normpath", _TWO_WORDS: "split splitext"},
    "urllib.parse": {
        STR: "quote quote_plus unquote unquote_plus urljoin urlencode",
        Scalar(ParseResult): "urlparse",
        Scalar(SplitResult): "urlsplit",
        Many(list, _TWO_WORDS): "parse_qsl",
        Many(dict, tuple_of(STR, WORDS)): "parse_qs",
    },
}
_OF_A_URL: Table = {STR: "scheme netloc path query fragment geturl", MAYBE_STR: "hostname"}
_MEMBERS: dict[type, Table] = {
    str: {
        STR: """lower upper casefold title capitalize swapcase expandtabs strip lstrip rstrip
            replace removeprefix removesuffix zfill format center ljust rjust translate join""",
        BOOL: """isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric
            isprintable isspace istitle isupper startswith endswith""",
        INT: "count find rfind index rindex",
        WORDS: "split rsplit splitlines",
        THREE_WORDS: "partition rpartition",
        BYTES: "encode",
    },
    bytes: {STR: "decode hex", BYTES: "lower upper strip lstrip rstrip", BOOL: "startswith"},
    int: {INT: "bit_length bit_count", BYTES: "to_bytes"},
    float: {BOOL: "is_integer"},
    tuple: {INT: "count index"},
    list: {INT: "count index", ITEMS: "copy"},
    dict: {ANY: "get copy"},
    date: {
        INT: "year month day weekday isoweekday toordinal",
        STR: "isoformat strftime",
        Scalar(WEEK): "isocalendar",
        DATE: "replace",
    },
    datetime: {
        INT: "hour minute second microsecond",
        FLOAT: "timestamp",
        DATE: "date",
        TIME: "replace astimezone",
        ANY: "time tzinfo utcoffset",
    },
    WEEK: {INT: "year week weekday"},
    timedelta: {INT: "days seconds microseconds", FLOAT: "total_seconds"},
    Decimal: {
        DECIMAL: "quantize normalize scaleb sqrt ln log10 to_integral_value copy_abs",
        BOOL: "is_finite is_nan is_zero is_signed",
    },
    re.Pattern: {ANY: "sub findall split"},
    Digest: {STR: "hexdigest", BYTES: "digest"},
    ParseResult: _OF_A_URL | {OneOf((NONE, INT)): "port"},
    SplitResult: _OF_A_URL | {OneOf((NONE, INT)): "port"},
    Numpy: {NUMPY: "argmax argmin astype item max mean min round std sum tolist"},
}
_LOCAL = ("fromtimestamp", "timestamp", "astimezone", "strftime", "strptime")


def _by_name(table: Table) -> dict[str, Type]:
    return {name: kind for kind, names in table.items() for name in names.split()}


_MEMBER_TYPES = {cls: _by_name(table) for cls, table in _MEMBERS.items()}
# Those that any plain data may have.
METHOD_NAMES = frozenset(
    name
    for cls, members in _MEMBER_TYPES.items()
    for name in members
    if cls is not Numpy and (cls is Digest or callable(getattr(cls, name)))
)
# Read without a call, one of these may be a method, which is no data.
CALLABLE_NAMES = frozenset(
    name
    for cls in (*_MEMBERS, Counter, IPv4Network, time, timezone)
    for name in dir(cls)
    if callable(getattr(cls, name))
)


@functools.cache
def _functions(modules: tuple[str, ...]) -> dict[Any, tuple[Type, bool]]:
    found = {}
    for module in modules:
        for path, kind in _by_name(_FUNCTIONS.get(module) or _OF_TEXT[module]).items():
            function = functools.reduce(getattr, path.split("."), sys.modules[module])
            found[function] = kind, module in _OF_TEXT
    return found


def result_of(function: Any, first: type | None = None) -> Type | None:
    """Return the type of what `function` gives if it is pure. `first` is of its first argument."""
    loaded = tuple(name for name in (*_FUNCTIONS, *_OF_TEXT) if name in sys.modules)
    home = type(function).__module__.partition(".")[0]
    if home not in ("builtins", "numpy", "functools", "abc"):  # others need not have a hash
        return None
    kind, needs_text = _functions(loaded).get(function if callable(function) else 0, (None, False))
    return ANY if needs_text and first is not str else kind


def member_of(cls: type, name: str) -> Type | None:
    """Return the type of an attribute, or of what a method gives, if that is pure."""
    tables = (_MEMBER_TYPES.get(base, {}) for base in cls.__mro__)
    return next((table[name] for table in tables if name in table), None)


def is_local(name: str) -> bool:
    """Return whether the function or method of this name may read the time zone or locale."""
    return name in _LOCAL
