"""`LIKE`, and Java's regular expressions as far as Python's mean the same."""

import functools
import re
import warnings

from flowlaw.spec.functions.registry import RULES, apply, define, function, rule
from flowlaw.spec.functions.row_functions import constant, is_constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.expressions import Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, mismatch, reject
from flowlaw.spec.relations.settings import Settings

_CLASSES = {
    "Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9", "Upper": "A-Z", "Lower": "a-z",
    "Space": r"\s", "Punct": r"!-/:-@\[-`{-~", "ASCII": r"\x00-\x7f", "XDigit": "0-9a-fA-F",
}  # fmt: skip
# All that Python's `split` and `strip` take for space. Java's `\s` and Spark's `trim` know less.
_SPACE = r"\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
WORD, OUTER_SPACE = f"[^{_SPACE}]+", rf"^[{_SPACE}]+|[{_SPACE}]+\z"
_LINE_ENDS = "\n\r\x85\u2028\u2029"
_PIECE = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\p\{\w+\}|\\k<\w+>|\\.|\(\?<(?=[a-zA-Z])|\[\^?\]?|&&|.", re.S
)


def _translated(pattern: str) -> str:
    pieces, is_in_class = [], False
    flags = "".join(re.findall(r"\(\?([a-zA-Z]+)[:)]", pattern))
    plain = re.sub(r"\\Q.*?\\E|\\.|\[.*?\]", "_", pattern)
    if set(flags) - set("idmsuxUc") or re.search(r"\(\?[P#(]", plain):
        fail("INVALID_PARAMETER_VALUE.PATTERN", f"{pattern!r} has a flag or group that Java lacks")
    if re.search(
        r"(?<!\\)\{(?!\d+(,\d*)?\})", re.sub(r"\\Q.*?\\E|\\[pPxN]\{|\\.|\[.*\]", "_", pattern)
    ):
        fail("INVALID_PARAMETER_VALUE.PATTERN", f"{pattern!r} has a brace that counts nothing")
    if set(flags) - set("ism") or ("s" in flags and not re.match(r"\(\?\w+\)", pattern)):
        raise OutOfModel(f"the flags of the pattern {pattern!r}")
    for piece in _PIECE.findall(pattern):
        if piece.startswith(r"\Q"):
            piece = re.escape(piece[2:].removesuffix(r"\E"))
        elif piece.startswith(r"\p{") and piece[3:-1] in _CLASSES:
            piece = _CLASSES[piece[3:-1]] if is_in_class else f"[{_CLASSES[piece[3:-1]]}]"
        elif (is_in_class and (piece[0] == "[" or piece == "&&")) or piece in (r"\v", r"\Z", r"\0"):
            raise OutOfModel(f"{piece} in the pattern {pattern!r}")
        elif piece[0] == "[" or piece == "]":
            is_in_class = piece != "]"
        elif not is_in_class:
            anything = "." if "s" in flags else f"[^{_LINE_ENDS}]"
            piece = {".": anything, r"\z": r"\Z", "(?<": "(?P<"}.get(piece, piece)
        pieces.append(piece)
    return "".join(pieces)


@functools.lru_cache(maxsize=1024)
def regex(pattern: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(_translated(pattern), re.ASCII)
    except re.error as error:
        if re.match("unterminated (char|subp)|missing \\)|unbalanced|nothing to repeat", error.msg):
            fail("INVALID_PARAMETER_VALUE.PATTERN", f"{pattern!r} is no pattern: {error.msg}")
        raise OutOfModel(f"the pattern {pattern!r}") from None


def _regex_for(text: str, pattern: str) -> re.Pattern[str]:
    """Java knows more ends of lines, and its versions differ in the boundaries of words."""
    if not (text.isascii() and "\r" not in text):
        has_ends = re.search(r"\$|\(\?\w*m", pattern) and re.search(f"[{_LINE_ENDS[1:]}]", text)
        has_words = re.search(r"\\[bB]", pattern) and not text.isascii()
        if has_ends or has_words:
            raise OutOfModel(f"the pattern {pattern!r} on this text")
    return regex(pattern)


_URL = re.compile(
    r"(?P<PROTOCOL>[a-z]+)://(?P<AUTHORITY>((?P<USERINFO>[\w:.-]+)@)?"
    r"(?P<HOST>([a-z0-9]([-a-z0-9]*[a-z0-9])?\.)*[a-z]([-a-z0-9]*[a-z0-9])?)(:\d{1,5})?)"
    r"(?P<FILE>(?P<PATH>(/[-\w.~+,=:%/]*)?)(\?(?P<QUERY>[-\w.~+,=:%/&]*))?)(#(?P<REF>[-\w./]*))?",
    re.ASCII | re.IGNORECASE,
)


@function("parse_url", "!string, !string, !string? -> string?")
def _url_part(url: str, part: str, key: str | None = None) -> str | None:
    found = _URL.fullmatch(url)
    if not found or re.search("%(?![0-9a-fA-F]{2})", url) or not re.fullmatch(r"\w+", key or "_"):
        raise OutOfModel(f"the URL {url!r}")
    text = found.groupdict().get(part)
    if key is None:
        return text
    pair = re.search(f"(?:&|^){key}=([^&]*)", text) if text and part == "QUERY" else None
    return pair[1] if pair else None


def like_pieces(pattern: str, escape: str) -> list[str | None]:
    """Return the characters of a pattern, with None for `_` and an empty string for `%`."""
    pieces: list[str | None] = []
    letters = iter(pattern)
    for letter in letters:
        if letter == escape:
            if (letter := next(letters, "")) not in ("%", "_", escape):
                where = "ESC_IN_THE_MIDDLE" if letter else "ESC_AT_THE_END"
                reject(f"INVALID_FORMAT.{where}", f"the pattern {pattern!r} misuses its escape")
            pieces.append(letter)
        else:
            pieces.append({"%": "", "_": None}.get(letter, letter))
    return pieces


@functools.lru_cache(maxsize=1024)
def _like_regex(pattern: str, escape: str) -> re.Pattern[str]:
    pieces = like_pieces(pattern, escape)
    return re.compile("".join("." if p is None else re.escape(p) or ".*" for p in pieces), re.S)


@function("like", "string, string, string? -> boolean")
def _like(text: str, pattern: str, escape: str = "\\") -> bool:
    return _like_regex(pattern, escape).fullmatch(text) is not None


_typed_like = RULES["like"]


@rule("like")
def _checked_like(settings: Settings, *args: Expr) -> Expr:
    for escape in args[2:]:
        if (
            escape.type is not dt.STRING
            or not is_constant(escape)
            or len(constant(escape) or "") != 1
        ):
            reject("INVALID_ESCAPE_CHAR", "The escape of LIKE is a literal of one character")
    return _typed_like(settings, *args)


@rule("ilike")
def _ilike(settings: Settings, *args: Expr) -> Expr:
    return apply("like", settings, *(apply("lower", settings, arg) for arg in args[:2]), *args[2:])


def _matches(text: str, pattern: str) -> list[re.Match[str]]:
    """After an empty match Java moves on, where Python looks for a longer one in the same place."""
    found, position, compiled = [], 0, _regex_for(text, pattern)
    while position <= len(text) and (match := compiled.search(text, position)):
        if not match[0] and text[match.end() : match.end() + 1] > "\uffff":
            raise OutOfModel("an empty match before a letter that Java counts twice")
        found.append(match)
        position = match.end() + (match.end() == match.start())
    return found


def _group(match: re.Match[str], index: int) -> str:
    if not 0 <= index <= match.re.groups:
        fail("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", f"the pattern has no group {index}")
    return match[index] or ""


define(
    "rlike regexp regexp_like",
    "string, string -> boolean",
    lambda t, p: bool(_regex_for(t, p).search(t)),
)
define("regexp_count", "string, string -> int", lambda text, pattern: len(_matches(text, pattern)))


@function("regexp_extract", "string, string, int=1 -> string")
def _extract(text: str, pattern: str, index: int) -> str:
    return _group(match, index) if (match := _regex_for(text, pattern).search(text)) else ""


@function("regexp_extract_all", "string, string, int=1 -> array<string>")
def _extract_all(text: str, pattern: str, index: int) -> tuple[str, ...]:
    return tuple(_group(match, index) for match in _matches(text, pattern))


@function("regexp_substr", "string, string -> string?")
def _first_match(text: str, pattern: str) -> str | None:
    return _extract(text, pattern, 0) or None


@function("regexp_instr", "string, string, int=0 -> int")
def _position(text: str, pattern: str, _index: int) -> int:
    return match.start() + 1 if (match := _regex_for(text, pattern).search(text)) else 0


@function("regexp_replace", "string, string, string, int=1 -> string")
def _replace(text: str, pattern: str, replacement: str, position: int) -> str:
    if position < 1 or re.search(r"\$(?!\d)|\$\d\d|\\\Z", re.sub(r"\\.", "", replacement)):
        raise OutOfModel(f"the replacement {replacement!r} at position {position}")

    def filled(match: re.Match[str]) -> str:
        return re.sub(r"\\(.)|\$(\d)", lambda p: p[1] or _group(match, int(p[2])), replacement)

    if text and position > len(text):
        return text
    result, end, text = text[: position - 1], 0, text[position - 1 :]
    for match in _matches(text, pattern):
        result, end = result + text[end : match.start()] + filled(match), match.end()
    return result + text[end:]


_replacing = RULES["regexp_replace"]


@rule("regexp_replace")
def _replacing_from(settings: Settings, *args: Expr) -> Expr:
    made = _replacing(settings, *args)
    if (position := constant(made.args[3], "the position")) is not None and position < 1:
        mismatch("VALUE_OUT_OF_RANGE", "the first position is 1")
    return made


@function("split", "string, string, int=-1 -> [string]")
def split(text: str, pattern: str, limit: int = -1) -> tuple[str, ...]:
    if text and not pattern:
        cut = limit - 1 if 0 < limit < len(text) else len(text) - 1
        return (*text[:cut], text[cut:])
    matches = [match for match in _matches(text, pattern) if match.end()]
    matches = matches[: limit - 1] if limit > 0 else matches
    starts, ends = [0, *(m.end() for m in matches)], [*(m.start() for m in matches), len(text)]
    return tuple(text[start:end] for start, end in zip(starts, ends, strict=True))
