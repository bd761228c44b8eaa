"""Columns of many types and spellings, for a job that works on whatever columns it is given."""

import functools
import itertools
import re
from collections.abc import Iterator

from flowlaw.diff.inputs import hints, inference, nesting
from flowlaw.diff.inputs.inference import Probe
from flowlaw.diff.inputs.nesting import Schemas
from flowlaw.diff.platform.inventions import Inventor

# The ways to reach columns without naming them.
_SWEEPS = (
    r"\.(columns|dtypes|schema)\b(?!\()",
    r"\.(fillna|fill|na\.replace|(?<=df\.)replace)\((?!\{)[^\[\]()]*\)",
    r"\.(dropna|na\.drop)\([^\[\]()]*\)",
    r"\.(union\w*|intersect\w*|exceptAll|subtract)\(",
)
_TYPED = {"whole": "bigint", "fraction": "double", "day": "date", "time": "timestamp"}
_RARER = {"int": "int", "float": "float", "decimal": "decimal(9,2)", "flag": "boolean"}
_DEEPER = {
    "struct": "struct<b:struct<d:struct<f:bigint,e:string>,c:string>,a:string>",
    "array": "array<struct<b:bigint,a:string>>",
}
_SPELLINGS = (" Other  Padded ", "otherCamel2Case", "OTHERCapsID", "_other__lines_")
_STEMS = "|".join(["column|text|upper|mark|part|pad|camel|caps|lines", *_TYPED, *_RARER])
_OWN = re.compile(rf"(?i)other[\W_]*(?:{_STEMS})")
_OF_A_NAME = re.compile(r"\.(starts|ends)with\(\(?'(\w+)'|'(\w+)' in \w+(?:\.lower\(\))?[ :\]]")
_MARKS, MOST_NAMED = "-./(%", 12


def is_called_for(inventor: Inventor) -> bool:
    """A revision that spells out what the other sweeps up may know that there is no more."""
    before, after = ([len(re.findall(x, text)) for x in _SWEEPS] for text in inventor.texts)
    return (before == after and any(before)) or bool(_made_up(inventor))


def _made_up(inventor: Inventor) -> list[str]:
    """The table may have a column of the name that is given, which only `withColumn` replaces."""
    before, after = (len(re.findall(r"\.withColumns?\(", x)) for x in inventor.texts)
    values = inventor.made.values() if before != after else ()
    return [x for x in values if type(x) is str and x.isidentifier()]


def is_about_width(report: str, usual: int = 1) -> bool:
    """The real table may have no such columns, so it is no alarm that only one side keeps them.

    A side may have the `usual` number of them, from before it was given more.
    """
    headings = re.findall(r"has the columns (.*)", report)
    has_own = {len(_OWN.findall(x)) > usual for x in headings}
    return len(has_own) > 1 and len({x.count(", ") for x in headings}) > 1


def _may_sweep_anew(inventor: Inventor) -> bool:
    """A change that builds no column and no query may be in a helper that is given names."""
    near = inventor.vicinity
    return near.is_plain or any(map(near.is_reached_by, ("columns", "dtypes", "schema", "fields")))


def _for_a_changed_sweep(inventor: Inventor) -> Iterator[tuple[str, str]]:
    """Where the choice or the renaming of columns has itself changed, more of them may tell."""
    yield from ((x, "string") for x in _SPELLINGS)
    yield from ((f"other_{x}", kind) for x, kind in _RARER.items())
    asked = nesting.asked_about(inventor.text)
    yield from ((f"other_part_{x}", kind) for x, kind in _DEEPER.items() if x in asked)
    words = (x for x in inventor.made.values() if type(x) is str and x.isidentifier())
    for word in itertools.islice(words, 2):
        names = word, word[:-1], f"{word}other_part{word}", f"other_mark{word}"
        is_affix = f"with({word})" in inventor.text  # which would leave no name
        yield from ((x, "string") for x in names[is_affix:] if x)


def _columns(text: str) -> Iterator[tuple[str, str]]:
    if re.search(r"\w (not )?in \w+\.columns|\.issubset\(|set\(\w+\.columns\)", text):
        lines = "\n".join(re.findall(r"(?m)^.*(?:\.columns\b|\bfor \w+ in [\[({]').*", text))
        lists = re.findall(r"(?<![\w\])])[\[({]((?:'\w[\w ]*',? ?)+)[\])}]", lines)
        names = dict.fromkeys(x for each in lists for x in re.findall("'(.*?)'", each))
        yield from ((x, hints.type_of(x, text)) for x in list(names)[:MOST_NAMED])
    yield from ((x, "string") for x in ("Other Text", "Other_Upper"))
    yield from ((f"other_{x}", kind) for x, kind in _TYPED.items())
    yield from ((f"other{x}mark", "string") for x in _MARKS if f"('{x}', " in text)
    for end, word, inner in list(dict.fromkeys(_OF_A_NAME.findall(text)))[:MOST_NAMED]:
        yield f"{word}other_part" if end == "starts" else f"other_part{word or inner}", "string"


def varied(inventor: Inventor, schemas: Schemas, probe: Probe, text: str) -> Schemas:
    complaint, texts = probe(schemas), inventor.texts
    named = [(x, "string") for x in _made_up(inventor)[:MOST_NAMED]]
    has_changed = _may_sweep_anew(inventor)
    more = _for_a_changed_sweep(inventor) if has_changed else ()
    for name, kind in named or (*_columns(text), *more):
        if not any(name.lower() in map(str.lower, own) for own in schemas.values()):
            # A sweep that has changed must still take the types that it took.
            asked = (
                functools.partial(probe, without=1) if has_changed and kind != "string" else probe
            )
            schemas = inference.with_column(schemas, {name: kind}, asked, complaint)
            if asked is not probe and probe(schemas) != complaint:
                return schemas

    def is_lost(word: str) -> bool:
        return texts[0].count(word) > texts[1].count(word)

    if is_lost("`"):
        old_only = functools.partial(probe, without=1)
        schemas = inference.with_column(schemas, {"other.mark": "string"}, old_only, complaint)
    for table, own in list(schemas.items())[1:]:  # a union may have come to ask more of its sides
        if is_lost("allowMissingColumns"):
            own = {x: y for x, y in own.items() if x != "other_time"}
        elif is_lost("unionByName(") and not is_lost(".union"):
            own = dict(reversed(own.items()))
        else:
            break
        if probe(other := schemas | {table: own}, without=1) == complaint:
            schemas = other
    return schemas
