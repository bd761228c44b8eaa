"""The stand-in for `pyspark.sql.functions`. What a function means is in `spec.functions`."""

import builtins
import dataclasses
import inspect
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from flowlaw.spec.analysis import syntax as s
from flowlaw.spec.errors import Refused
from flowlaw.spec.frontends.columns import arguments, texts, types, udfs
from flowlaw.spec.frontends.columns.column import (
    Column,
    column_of,
    columns_of,
    operand_of,
    parsed,
    require_no_column,
    required,
    spread,
    value_of,
)
from flowlaw.spec.frontends.spark.sharing import is_in_task
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.failures import misuse, refuse

# Each line has functions, and their parameters. A plain one takes a Column or its name, and after
# `+` a number too. After `'` it takes only a literal, and after `=` that or a Column. `?` marks an
# optional one, and `^` a function of columns. `a>b` is the function that SQL knows as `b`.
_TABLE = """
e pi curdate>current_date current_date current_timestamp current_timezone localtimestamp now:
cume_dist dense_rank percent_rank rank row_number monotonically_increasing_id spark_partition_id:
current_catalog current_database current_schema input_file_name:
nullifzero zeroifnull isnan isnotnull isnull abs acos acosh asin asinh atan atanh bin cbrt: col
cos cosh cot csc degrees exp expm1 factorial hex ln log10 log1p log2 negative positive: col
radians rint sec sign signum sin sinh sqrt tan tanh unhex negate>negative: col
to_binary try_to_binary: col format?
make_ym_interval: years? months?
make_interval try_make_interval: years? months? weeks? days? hours? mins? secs?
make_timestamp_ntz: +years? +months? +days? +hours? +mins? +secs? +date? +time?
try_make_timestamp_ntz: +years? +months? +days? +hours? +mins? +secs? +date? +time?
make_time: hour minute second
time_trunc: unit time
time_diff: unit start end
to_time try_to_time: str format?
to_char to_varchar to_number try_to_number: col format
parse_json try_parse_json: col
variant_get try_variant_get: v =path 'targetType
from_csv: col =schema 'options?
schema_of_csv: =csv 'options?
to_csv: col 'options?
window: timeColumn 'windowDuration 'slideDuration? 'startTime?
ascii base64 bit_length char initcap length lower octet_length soundex unbase64 upper: col
bit_count bitwise_not>~ bitwiseNOT>~ toDegrees>degrees toRadians>radians typeof quote: col
day dayname dayofmonth dayofweek dayofyear hour minute month monthname quarter second: col
timestamp_micros timestamp_millis timestamp_seconds unix_date unix_micros unix_millis: col
unix_seconds weekday weekofyear year crc32 md5 sha sha1 json_array_length json_object_keys: col
cardinality reverse size array_compact array_distinct array_max array_min array_size flatten: col
map_entries map_from_entries map_keys map_values grouping: col
array_agg avg bit_and bit_or bit_xor bool_and bool_or collect_list collect_set count count_if: col
every kurtosis max mean>avg median min product skewness some std stddev stddev_pop: col
stddev_samp sum try_avg try_sum var_pop var_samp variance: col
explode explode_outer inline inline_outer posexplode posexplode_outer: col
char_length character_length lcase ucase url_decode url_encode: str
coalesce greatest least hash xxhash64 concat named_struct stack grouping_id elt: *cols
array struct map_concat arrays_zip create_map>map: *cols
ifnull nanvl nullif nvl equal_null corr covar_pop covar_samp: col1 col2
atan2 hypot pow>power power: +col1 +col2
array_except array_intersect array_union map_from_arrays: col1 col2
regr_avgx regr_avgy regr_count regr_intercept regr_slope regr_sxx regr_sxy regr_syy: y x
nvl2: col1 col2 col3
chr: n
rand randn random>rand: 'seed?
uuid: =seed?
ilike like: str pattern escapeChar?
regexp regexp_like rlike regexp_count regexp_substr: str regexp
bround ceil ceiling floor round: col +scale?
conv: col 'fromBase 'toBase
pmod: +dividend +divisor
try_add try_divide try_mod try_multiply try_subtract contains: left right
width_bucket: v min max +numBucket
btrim: str trim?
ltrim rtrim trim: col trim?
concat_ws: 'sep *cols
decode encode: col 'charset
endswith: str suffix
startswith: str prefix
find_in_set: str str_array
format_number: col 'd
format_string: 'format *cols
printf: format *cols
instr: str =substr +start? +occurrence?
left right: str len
levenshtein: left right 'threshold?
locate: 'substr str 'pos?
lpad rpad: col =len =pad
mask: col upperChar? lowerChar? digitChar? otherChar?
overlay: src replace +pos +len?
position: substr str start?
regexp_extract: str 'pattern 'idx
regexp_extract_all regexp_instr: str regexp =idx?
regexp_replace: string =pattern =replacement =position?
repeat: col +n
replace: src search replace?
split: str =pattern +limit?
split_part: src delimiter partNum
substr: str pos len?
substring: str +pos +len
substring_index: str 'delim 'count
translate: srcCol 'matching 'replace
bit_get getbit: col pos
shiftleft shiftright shiftrightunsigned sha2 shiftLeft>shiftleft shiftRight>shiftright: col 'numBits
shiftRightUnsigned>shiftrightunsigned: col 'numBits
parse_url: url partToExtract key?
add_months: start +months
date_add date_sub dateadd>date_add: start +days
date_diff datediff: end start
date_format trunc: date 'format
date_from_unix_date: days
date_part datepart extract: field source
date_trunc: 'format timestamp
from_unixtime: timestamp 'format?
unix_timestamp: timestamp? 'format?
from_utc_timestamp to_utc_timestamp: timestamp =tz
last_day: date
make_date: year month day
make_dt_interval: days? hours? mins? secs?
make_timestamp: +years? +months? +days? +hours? +mins? +secs? +timezone? +date? +time?
try_make_timestamp: +years? +months? +days? +hours? +mins? +secs? +timezone? +date? +time?
make_timestamp_ltz try_make_timestamp_ltz: years months days hours mins secs timezone?
months_between: date1 date2 'roundOff?
next_day: date 'dayOfWeek
timestamp_add>timestampadd: 'unit quantity ts
timestamp_diff>timestampdiff: 'unit start end
to_date to_timestamp try_to_date: col 'format?
to_timestamp_ltz to_timestamp_ntz to_unix_timestamp: timestamp format?
try_to_timestamp: col format?
element_at: col =extraction
try_element_at: col extraction
array_append array_contains array_position array_prepend map_contains_key: col =value
array_insert: arr +pos =value
array_join: col 'delimiter 'null_replacement?
array_remove: col =element
array_repeat: col +count
arrays_overlap: a1 a2
get: col +index
sequence: start stop step?
slice: x +start +length
sort_array: col 'asc?
str_to_map: text pairDelim? keyValueDelim?
transform filter exists forall transform_keys transform_values map_filter: col ^f
aggregate reduce: col initialValue ^merge ^finish?
zip_with: left right ^f
map_zip_with: col1 col2 ^f
array_sort: col ^comparator?
any_value first_value last_value: col =ignoreNulls?
first last: col 'ignorenulls?
approx_count_distinct approxCountDistinct>approx_count_distinct: col 'rsd?
approx_percentile percentile_approx: col =percentage =accuracy?
percentile: col =percentage =frequency?
max_by min_by: col ord =k?
mode: col 'deterministic?
listagg string_agg: col =delimiter?
lag lead: col 'offset? 'default?
nth_value: col 'offset 'ignoreNulls?
ntile: 'n
get_json_object: col 'path
json_tuple: col *'fields
to_json: col 'options?
schema_of_json: =json 'options?
assert_true: col =errMsg?
raise_error: =errMsg
"""
_SKIPPED = {"offset": 1, "slideDuration": "", "timestamp": Column(s.Apply("current_timestamp"))}
_SKIPPED |= dict.fromkeys(("years", "months", "weeks", "days", "hours", "mins"), 0) | {"start": 1}
_TAKE_LISTS = ("array", "struct", "map_concat", "map", "arrays_zip")
_TAKE_FLOATS = ("+col1", "+col2", "+dividend", "+divisor", "+secs?", "+start?", "+occurrence?")
_LITERALS: dict[str, Any] = {  # the others are strings
    **dict.fromkeys("offset n d numBits fromBase toBase idx count threshold pos".split(), int),
    **dict.fromkeys("roundOff asc ignorenulls ignoreNulls deterministic".split(), bool),
    "default": Any,
    "seed": Any,
    "rsd": float,
    "options": Mapping[str, Any],
}
_NEVER_NONE = """'pos? +len? +limit? 'roundOff? 'asc? 'ignorenulls? 'ignoreNulls? 'deterministic?
'offset?""".split()
_serials = itertools.count()
NAMES: dict[str, Any] = {"udf": udfs.udf, "pandas_udf": udfs.pandas_udf, "Column": Column}


def _require_driver(name: str) -> None:
    if is_in_task():
        refuse(f"pyspark.sql.functions.{name} cannot be modelled in a task, which has no Spark")


def _lambda(function: Callable[..., Any]) -> s.Function:
    serial, count = next(_serials), len(inspect.signature(function).parameters)
    names = tuple(f"{letter}_{serial}" for letter in "xyz"[:count])
    return s.Function(names, required(function(*(Column(s.Name((n,))) for n in names)), "f"))


def _is_number(parameter: str, value: Any) -> bool:
    """Few parameters take other numbers than ints."""
    if parameter[0] != "+" or isinstance(value, str):
        return False
    return parameter in _TAKE_FLOATS or arguments.fits(value, int | bool) or type(value) is int


def _argument(parameter: str, value: Any) -> s.Syntax:
    if parameter[0] == "^":
        return _lambda(value)
    name = parameter.strip("'=+?*")
    if name == "options" and isinstance(value, dict):
        words = (str(p).lower() if type(p) is bool else str(p) for kv in value.items() for p in kv)
        return s.Apply("map", tuple(map(value_of, words)))
    mark = parameter.lstrip("*")[0]
    if mark == "'":
        require_no_column(value)
        value = int(value) if name == "n" and value is not None else value
        arguments.require(value, _LITERALS.get(name, str | None), name)
    elif mark != "=" and not _is_number(parameter, value):
        return column_of(value)
    if name == "errMsg" and type(value) is not Column:
        arguments.require(value, str, name)
    if name == "percentage":
        return value_of(list(value) if isinstance(value, tuple) else value)
    return operand_of(value)


def _function(name: str, target: str, parameters: list[str]) -> Callable[..., Column]:
    keywords = [parameter.strip("'=+?^*") for parameter in parameters]
    repeated = parameters[-1] if parameters and parameters[-1][0] == "*" else None
    single = dict(zip(keywords, parameters[: -1 if repeated else None], strict=False))
    hides_python, is_reversed = hasattr(builtins, name), name in ("trim", "ltrim", "rtrim")

    def function(*args: Any, **named: Any) -> Column:
        # After `import *`, `sum` and `max` are Spark's, which is seldom what RDD code means.
        if hides_python and args and type(args[0]).__name__ not in ("str", "Column"):
            hidden = f"pyspark.sql.functions.{name} takes a column, and here hides Python's own"
            raise Refused(f"{hidden} {name}")
        _require_driver(name)
        given, more = dict(zip(single, args, strict=False)), args[len(single) :]
        if (more and not repeated) or any(key in given or key not in single for key in named):
            raise TypeError(f"{name}() takes the arguments ({', '.join(keywords)})")
        given |= named
        if name == "sha2" and given.get("numBits") not in (0, 224, 256, 384, 512):
            misuse("VALUE_NOT_ALLOWED", "`numBits` is 0, 224, 256, 384 or 512", "PySparkValueError")
        found: list[s.Syntax] = []
        skipped: list[str] = []
        has_date = "timestamp" in name and given.get("date") is not None
        if "make_timestamp" in name and sum(value is not None for value in given.values()) < 2:
            raise TypeError(f"{name}() takes a date and a time, or six fields")
        for keyword in ("date", "time", "timezone") if has_date else single:
            parameter = single.get(keyword, "?")
            is_none = given.get(keyword) is None and parameter not in _NEVER_NONE
            if parameter[-1] == "?" and (keyword not in given or is_none):
                skipped.append(keyword)
            elif keyword not in given:
                raise TypeError(f"{name}() missing a required argument: '{keyword}'")
            else:
                if not set(skipped) <= set(_SKIPPED):
                    refuse(f"{name} with `{keyword}` but no `{skipped[0]}`")
                found += [*(value_of(_SKIPPED[k]) for k in skipped)]
                found.append(_argument(parameter, given[keyword]))
                skipped = []
        found += [value_of(0)] * len(skipped) * name.endswith("_interval")
        more = tuple(spread(more, list | set)) if target in _TAKE_LISTS else more
        found += [_argument(repeated or "", each) for each in more]
        origin = object() if target in ("rand", "randn", "uuid") else None
        return Column(s.Apply(target, tuple(found[::-1] if is_reversed else found), origin=origin))

    function.__name__ = function.__qualname__ = name
    return function


for _line in _TABLE.strip().splitlines():
    _names, _, _parameters = _line.partition(":")
    for _name, _, _target in (name.partition(">") for name in _names.split()):
        NAMES[_name] = _function(_name, _target or _name, _parameters.split())


def _also(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        NAMES.update(dict.fromkeys((function.__name__, *names), function))
        return function

    return register


@_also("column")
def col(col: Any) -> Column:
    _require_driver("col")
    if type(col) is Column:
        require_no_column(col)
    return Column(column_of(col))


@_also()
def lit(col: Any) -> Column:
    _require_driver("lit")
    if type(col) is list and any(type(item) is Column for item in col):
        misuse("COLUMN_IN_LIST", "`lit` does not allow a Column in a list.", "PySparkValueError")
    return Column(value_of(col))


@_also()
def expr(str: Any) -> Column:
    arguments.require(str, builtins.str, "str")
    return Column(texts.as_written(parsed(str), str))


@_also()
def when(condition: Any, value: Any) -> Column:
    return Column(s.Apply("when", (required(condition, "condition"), operand_of(value))))


@_also()
def broadcast(df: Any) -> Any:
    return df.hint("broadcast")


@_also()
def log(arg1: Any, arg2: Any = None) -> Column:
    if arg2 is None:
        return Column(s.Apply("ln", (column_of(arg1),)))
    arguments.require(arg1, float if isinstance(arg1, int) else Any, "arg1")
    require_no_column(arg1)
    base = value_of(arg1) if isinstance(arg1, float) else column_of(arg1)
    return Column(s.Apply("log", (base, column_of(arg2))))


@_also()
def convert_timezone(sourceTz: Any, targetTz: Any, sourceTs: Any) -> Column:
    given = (targetTz, sourceTs) if sourceTz is None else (sourceTz, targetTz, sourceTs)
    return Column(s.Apply("convert_timezone", columns_of(given)))


@_also("countDistinct")
def count_distinct(col: Any, *cols: Any) -> Column:
    return Column(s.Apply("count", tuple(map(column_of, (col, *cols))), is_distinct=True))


@_also("sumDistinct")
def sum_distinct(col: Any) -> Column:
    return Column(s.Apply("sum", (column_of(col),), is_distinct=True))


def _distinct(name: str) -> Callable[..., Column]:
    def function(col: Any, delimiter: Any = None) -> Column:
        return Column(dataclasses.replace(NAMES[name](col, delimiter)._syntax, is_distinct=True))

    return function


NAMES |= {f"{name}_distinct": _distinct(name) for name in ("listagg", "string_agg")}


@_also()
def call_function(funcName: str, *cols: Any) -> Column:
    name = funcName.lower() if funcName.lower() in NAMES else funcName  # a UDF keeps its case
    return Column(s.Apply(name, tuple(map(column_of, cols))))


@_also()
def call_udf(udfName: str, *cols: Any) -> Column:
    return Column(call_function(udfName, *cols)._syntax)


@_also()
def from_json(col: Any, schema: Any, options: Any = None) -> Column:
    kind = schema._syntax if isinstance(schema, Column) else _blank(schema)
    more = [_argument("'options", options)] if options else []
    return Column(s.Apply("from_json", (column_of(col), kind, *more)))


def _blank(schema: Any) -> s.Syntax:
    return s.Value(x.literal(None, types.as_schema(schema)))


def _ordering(name: str) -> Callable[[Any], Any]:
    return lambda col: getattr(Column(column_of(col)), name)()


for _name in ("asc", "desc"):
    for _nulls in ("", "_nulls_first", "_nulls_last"):
        NAMES[_name + _nulls] = _ordering(_name + _nulls)
NAMES |= {"PandasUDFType": udfs.PandasUDFType, "ArrowUDFType": udfs.ArrowUDFType}


def named(name: str) -> Any:
    """Return the function `name`. One that is not modelled is refused when it is called."""
    return NAMES.get(name) or (lambda *_given, **_named: refuse(f"pyspark.sql.functions.{name}"))
