"""What the text of a job suggests about its columns. Only a run can confirm it."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from flowlaw.diff.inputs import udfs

_DATES = "year month dayofmonth dayofweek dayofyear quarter weekofyear datediff date_add date_sub "
_DATES += "add_months months_between last_day trunc"
_NUMBERS = "sum avg mean stddev variance abs round floor ceil sqrt pow log median"
_NUMBERS += " percentile percentile_approx approxquantile"
_TEXTS = "trim ltrim rtrim lower upper initcap length split substring regexp_replace "
_TEXTS += "regexp_extract to_date to_timestamp from_json get_json_object lpad rpad"
_CALLED = {
    "map<string,string>": "map_keys map_values map_entries map_filter transform_values",
    "array<string>": "explode explode_outer posexplode size array_contains sort_array",
    "timestamp": "hour minute second date_format date_trunc unix_timestamp",
    "date": _DATES,
    "string": _TEXTS,
    "bigint": _NUMBERS,
}
_COMPARED = r"\)?\s*(?:[=!<>]=?|<>|(?:not )?in\s*\(|between|\.(?:isin|between)\(\[?)\s*(?:lit\()?"
_USES = {
    "string": rf"@(?:{_COMPARED}['\"]|\.(?:r?like|startswith|endswith|contains)\(|\s+like\b)",
    "boolean": rf"@{_COMPARED}(?:true|false)\b|~@(?![.\w])|(?:filter|where|when)\(@[,)]",
    "double": rf"@{_COMPARED}-?\d+\.\d",
    "bigint": rf"@(?:{_COMPARED}-?\d|\s+[-+*/%]\s)|(?<!select)\s[-+*/%]\s+@"
    r"|coalesce\(@, (lit\()?\d|\.fill(na)?\(-?\d[^()]*@",
}
_NAMES = {
    "boolean": r"^(is|has)_",
    "timestamp": r"(_at|_ts|timestamp)$|^ts$",
    "date": r"(^|_)date$",
    "bigint": r"(^|_)(id|count|qty|quantity|amount|price|cents|age|year|total|score)$",
}
_WHOLE = re.compile(r"(?i)(^|_)(id|count|cnt|num|qty|quantity|cents|year|days?)(_|$)")
_MEASURES = re.compile(
    r"(?i)price|amount|amt|cost|revenue|fare|fee|salary|balance|discount|tax|profit|sales|spen[dt]"
    r"|rat(e|io|ing)|score|pct|percent|weight|distance|temp|speed|value|avg|mean"
)
_FORMS = {"timestamp": "timestamp", "date": "date", "(int|long|bigint)": "int"}
_FORMS |= {"(double|float|decimal)": "double"}
# Spark passes over a name that these do not find, so no error would tell of it.
_LENIENT = r"\.(?:drop|fillna|fill|withColumnsRenamed)\(([^()]*)\)|\.withColumnRenamed\(([^,]*)"
_LENIENT_WITH_VARIABLE = (
    r"\w (not )?in \w+\.columns|\.(drop|fillna|fill|withColumns?Renamed)\(\*?\w"
)
_COLLECTION = r" *(for .* in|[\w.]+(: .*)? =) [\[({]+'"
MOST_QUIET, MOST_LEFT_OUT = 60, 2
_QUERY = r"""(?i)((['"])(?:\\n|\s)*(?:select|with)\b(?:\\.|(?!\2)[^\\\n])*\2)"""
_OPTIONAL = r"'([\w-]+)' (?:not )?in \w+\.columns"


@functools.lru_cache(maxsize=1024)
def _marked(name: str, text: str) -> str:
    column = re.escape(name)
    spellings = rf"""(?:\w+\.)?col\(['"](?:\w+\.)?{column}['"]\)|\w+\[['"]{column}['"]\]"""
    spellings += rf"""|['"](?:\w+\.)?{column}['"]|\b(?:\w+\.)?{column}\b"""
    lines = "\n".join(dict.fromkeys(x for x in text.lower().splitlines() if name.lower() in x))
    marked = re.sub(spellings, "@", lines.replace("@", ""), flags=re.I)
    return re.sub(r"\b(max|min|first|last)\(@\)", "@", re.sub(r"\b(f|sf|functions)\.", "", marked))


def form_of(name: str, text: str) -> str | None:
    """Return the type as which a column of text is parsed, unless by a pattern."""
    marked = _marked(name, text)
    parsed = r"\bto_{0}\(@\)|@\.cast\('?{0}|cast\(@ as {0}"
    return next((y for x, y in _FORMS.items() if re.search(parsed.format(x), marked)), None)


def rivals(name: str, text: str) -> list[str]:
    """Return the names that a column is found to be less or greater than, in lower case."""
    other = r"(?:col\(')?(?:\w+\.)?([^\W\d]\w*)(?:'\))?"
    tests = rf"@ [<>]=? {other}|{other}\)? [<>]=? @|@\.between\({other}, {other}"
    return [x for found in re.findall(tests, _marked(name, text)) for x in found if x]


@functools.lru_cache(maxsize=1024)
def type_of(name: str, text: str) -> str:
    others = rivals(name, text)
    found = (_own_type(x, text) for x in (name, *others))
    is_ordered = others or "@.between(" in _marked(name, text)
    return next(filter(None, found), "bigint" if is_ordered else "string")


def says_nothing(name: str, text: str) -> bool:
    return _own_type(name, text) is None


@functools.lru_cache(maxsize=1024)
def _own_type(name: str, text: str) -> str | None:
    marked, taken = _marked(name, text), udfs.type_of(name, text)
    if taken and "<" in taken:
        return taken
    for kind, functions in _CALLED.items():
        if re.search(rf"\b(?:{'|'.join(functions.split())})\(\s*@\s*[,)]", marked):
            fields = dict.fromkeys(re.findall(rf"['.]{re.escape(name)}\.(\w+)'", text))
            is_of_structs = fields and kind == "array<string>"
            return f"array<struct<{':string,'.join(fields)}:string>>" if is_of_structs else kind
    if taken:
        return taken
    if re.search(r"(datediff|months_between)\([^()]*(\([^()]*\))?,\s*@\)", marked):
        return "date"
    found = [kind for kind, use in _USES.items() if re.search(use, marked)]
    found += [kind for kind, pattern in _NAMES.items() if re.search(pattern, name.lower())]
    return next(iter(found), None)


@functools.lru_cache(maxsize=4)
def column_groups(text: str) -> list[list[str]]:
    """Return the columns that each statement without a join takes, less those that are made."""
    import sqlglot

    made = {x.lower() for x in re.findall(r"(?:withColumn|alias|Renamed\('\w+', )\(?'(\w+)'", text)}
    groups = [re.findall(r"\bcol\('(\w+)'\)", x) for x in text.splitlines() if "join(" not in x]
    for quoted, _ in re.findall(_QUERY, text):
        with suppress(sqlglot.errors.SqlglotError, SyntaxError, ValueError):
            query = sqlglot.parse_one(ast.literal_eval(quoted), read="spark")
            for select in query.find_all(sqlglot.exp.Select):
                if not select.find(sqlglot.exp.Join, sqlglot.exp.Lambda):
                    columns = select.find_all(sqlglot.exp.Column)
                    own = (x.name for x in columns if x.parent_select is select and not x.table)
                    groups.append([*own])
            for alias in query.find_all(sqlglot.exp.Alias):
                read = {x.name.lower() for x in alias.find_all(sqlglot.exp.Column)}
                made |= {alias.alias.lower()} - read
    return [[x for x in dict.fromkeys(group) if x.lower() not in made] for group in groups]


def joined_with(name: str, text: str) -> set[str]:
    """Return the columns that a join compares with this one. Each is likely in another table."""
    column = r"(?:\w+\.)?col\('(\w+)'\)(?:\.cast\([^()]*\))?"
    conditions = "\n".join(re.findall(r"\.join\(.*", text))
    pairs = re.findall(rf"{column} (?:==|[<>]=?) {column}", conditions)
    return {other for pair in pairs if name in pair for other in pair} - {name}


def without_optional_columns(text: str) -> Iterator[str]:
    """Yield the code, then with no test for a column, and with each that has changed left out."""
    yield from (text, re.sub(_OPTIONAL, "", text))
    changed = "\n".join(x for x, count in Counter(text.splitlines()).items() if count == 1)
    for name in list(dict.fromkeys(re.findall(_OPTIONAL, changed)))[:MOST_LEFT_OUT]:
        yield re.sub(_OPTIONAL, lambda x: x[0] * (x[1] != name), text)  # noqa: B023


def may_have_fractions(name: str, text: str) -> bool:
    """Return whether a column of numbers is rounded, or is named as a price or a measure is."""
    is_rounded = re.search(r"(round|floor|ceil)\((\w*\(|[^()\n])*@", _marked(name, text))
    return not _WHOLE.search(name) and bool(is_rounded or _MEASURES.search(name))


def is_lenient(text: str) -> bool:
    return bool(re.search(_LENIENT_WITH_VARIABLE, text))


def picks_rows(text: str) -> bool:
    """Which rows such a job keeps may show only in a column that it does not name."""
    return bool(re.search(r"(?i)row_number|rank\(|distinct\(\)|drop_?duplicates|limit\(", text))


def quiet_columns(text: str) -> list[str]:
    """Return the names that a job looks for, drops, fills or renames, but does not make."""
    made = set(re.findall(r"(?:withColumn|alias)\('(\w+)'", text))
    found = re.findall(_OPTIONAL, text)
    for call in re.finditer(_LENIENT, text):
        listed = call[1] or call[2] or ""
        if "{" in listed:
            found += re.findall(r"'(\w+)':", listed)
        else:
            is_fill = call[0].startswith(".fill")
            listed = listed.partition(",")[2] if is_fill else re.sub(r"how='\w+'", "", listed)
            found += re.findall(r"'(\w+)'", listed)
    found += [name for names in listed_columns(text, only_changed=True) for name in names]
    return [name for name in dict.fromkeys(found) if name not in made | {"any", "all"}]


def listed_columns(text: str, only_changed: bool = False) -> Iterator[list[str]]:
    """Yield the names of each list, and the keys of each dict, if the job may loop over columns."""
    lines = Counter(text.splitlines())  # of both revisions, so one that changed stands alone
    for line in lines if re.search(_LENIENT_WITH_VARIABLE, text) else ():
        if re.match(_COLLECTION, line) and (lines[line] == 1 or not only_changed):
            is_paired = re.search(r"': |\[\('", line)
            pattern = r"'([\w ]+)':|\('([\w ]+)'," if is_paired else r"'([\w ]+)'()"
            yield list(map("".join, re.findall(pattern, line)))[:MOST_QUIET]
