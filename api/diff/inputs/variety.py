"""Columns of many types and spellings, for a job that works on whatever columns it is given."""

import re
from collections.abc import Iterator

from flowlaw.diff.inputs import hints, inference
from flowlaw.diff.inputs.inference import Probe
from flowlaw.diff.inputs.nesting import Schemas

# The ways to reach columns without naming them.
_SWEEPS = (
    r"\.(columns|dtypes|schema)\b(?!\()",
    r"\.(fillna|fill|replace)\((?!\{)[^\[\]()]*\)",
    r"\.(dropna|na\.drop)\([^\[\]()]*\)",
    r"\.(union\w*|intersect\w*|exceptAll|subtract)\(",
)
_TYPED = {"whole": "bigint", "fraction": "double", "day": "date", "time": "timestamp"}
_OWN = re.compile(r"(?i)other[\W_]*(?:column|text|mark|part|whole|fraction|day|time)")
_OF_A_NAME = re.compile(r"\.(starts|ends)with\(\(?'(\w+)'|'(\w+)' in \w+(?:\.lower\(\))?[ :\]]")
_MARKS, MOST_NAMED = "-./(%", 12


def is_called_for(texts: tuple[str, str]) -> bool:
    """A revision that spells out what the other sweeps up may know that there is no more."""
    before, after = ([len(re.findall(x, text)) for x in _SWEEPS] for text in texts)
    return before == after and any(before)


def is_about_width(report: str) -> bool:
    """The real table may have no such columns, so it is no alarm that only one side keeps them."""
    headings = re.findall(r"has the columns (.*)", report)
    return len({len(_OWN.findall(x)) for x in headings}) > 1


def _columns(text: str) -> Iterator[tuple[str, str]]:
    if re.search(r"\w (not )?in \w+\.columns|\.issubset\(|set\(\w+\.columns\)", text):
        lines = "\n".join(re.findall(r"(?m)^.*(?:\.columns\b|\bfor \w+ in [\[({]').*", text))
        lists = re.findall(r"(?<![\w\])])[\[({]((?:'\w[\w ]*',? ?)+)[\])}]", lines)
        names = dict.fromkeys(x for each in lists for x in re.findall("'(.*?)'", each))
        yield from ((x, hints.type_of(x, text)) for x in list(names)[:MOST_NAMED])
    yield "Other Text", "string"
    yield from ((f"other_{x}", kind) for x, kind in _TYPED.items())
    yield from ((f"other{x}mark", "string") for x in _MARKS if f"('{x}', " in text)
    for end, word, inner in list(dict.fromkeys(_OF_A_NAME.findall(text)))[:MOST_NAMED]:
        yield f"{word}other_part" if end == "starts" else f"other_part{word or inner}", "string"


def varied(texts: tuple[str, str], schemas: Schemas, probe: Probe, text: str) -> Schemas:
    complaint = probe(schemas)
    for name, kind in _columns(text):
        if not any(name.lower() in map(str.lower, own) for own in schemas.values()):
            schemas = inference.with_column(schemas, {name: kind}, probe, complaint)

    def is_lost(word: str) -> bool:
        return texts[0].count(word) > texts[1].count(word)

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
