"""Functions of strings and bytes."""

import base64
import binascii
import itertools
import math
import re
import urllib.parse
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from flowlaw.spec.functions import coercion, spelling
from flowlaw.spec.functions.casts import EXACT
from flowlaw.spec.functions.registry import (
    CODE,
    DEFAULTS,
    RULES,
    Rule,
    apply,
    call,
    code,
    define,
    expected,
    function,
    require_count,
    rule,
)
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, error, fail, mismatch
from flowlaw.spec.relations.settings import Settings

LONGEST_TEXT = 10**7
_CHARSETS = {"utf-8": "utf-8", "us-ascii": "ascii", "iso-8859-1": "latin-1",
             "utf-16be": "utf-16-be", "utf-16le": "utf-16-le"}  # fmt: skip
# The pairs of letters that Unicode 16 and 17 added, which Spark knows and Python may not.
_NEW_CAPITALS = {0x19B: 0xA7DC, 0x264: 0xA7CB}
_NEW_CAPITALS |= {code + 1: code for code in (0x1C89, 0xA7CC, 0xA7CE, 0xA7D2, 0xA7D4, 0xA7DA)}
_NEW_CAPITALS |= {code + 32: code for code in range(0x10D50, 0x10D66)}
_NEW_CAPITALS |= {code + 27: code for code in range(0x16EA0, 0x16EB9)}
_NEW_SMALL = {capital: small for small, capital in _NEW_CAPITALS.items()}
_SOUNDS = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "01230127022455012623017202", strict=True))


def _sized(count: int) -> int:
    if count > LONGEST_TEXT:
        raise OutOfModel("a text this long")
    return max(count, 0)


def _of_encoded(typing: Rule) -> Rule:
    """Return a rule that takes any other value as text first."""

    def encoding(settings: Settings, value: Expr) -> Expr:
        wanted = "binary" if value.type is dt.BINARY else "string"
        return typing(settings, expected("length", settings, value, wanted))

    return encoding


def _of_text_or_bytes(names: str, others: str, body: Callable[..., Any], result: str = "0") -> None:
    """Define a function whose first argument stays binary if it is."""
    name = names.split()[0]
    define(f"{name}_bytes", f"binary{others.replace('text', 'binary')} -> {result}", body)
    define(f"{name}_text", f"string{others.replace('text', 'string')} -> {result}", body)
    DEFAULTS.update(dict.fromkeys(names.split(), DEFAULTS[f"{name}_text"]))

    @rule(names)
    def typing(settings: Settings, *args: Expr) -> Expr:
        require_count(name, len(args), 1, 1 + others.count(","))
        is_binary = bool(args) and args[0].type is dt.BINARY
        if "text" in others and args[1:] and is_binary != (args[1].type is dt.BINARY):
            if dt.VOID not in (args[0].type, args[1].type):
                mismatch("DATA_DIFF_TYPES", f"`{name}` takes either text or bytes")
        return apply(f"{name}_{'bytes' if is_binary else 'text'}", settings, *args)


def _substring(call: Call, text: Any, position: int, length: int) -> Any:
    if call.settings.is_postgres and length < 0:
        fail("INVALID_PARAMETER_VALUE", "a negative length is not allowed")
    is_plain = position > 0 or call.settings.is_postgres
    start = position - 1 if is_plain else len(text) + position if position else 0
    return text[max(start, 0) : max(start + length, 0)]


def _overlay(call: Call, text: Any, new: Any, position: int, length: int) -> Any:
    rest = position + (length if length >= 0 else len(new))
    return _substring(call, text, 1, position - 1) + new + _substring(call, text, rest, 2**31)


def _padded(text: Any, length: int, pad: Any, is_left: bool) -> Any:
    filling = (pad * _sized(length))[: _sized(length - len(text))]
    return (filling + text if is_left else text + filling)[: max(length, 0)]


_of_text_or_bytes("length len char_length character_length", "", len, "int")
_of_text_or_bytes("substring substr", ", int, int=2147483647", _substring)
_of_text_or_bytes("left", ", int", lambda text, count: text[: max(count, 0)])
_of_text_or_bytes("overlay", ", text, int, int=-1", _overlay)
define("right", "string, int -> string~", lambda text, count: text[-count:] if count > 0 else "")
for _name in ("lpad", "rpad"):
    _body = lambda text, n, pad, is_left=_name == "lpad": _padded(text, n, pad, is_left)  # noqa: E731
    define(f"{_name}_text", "string, int, string=' ' -> string", _body)
    define(f"{_name}_bytes", "binary, int, binary -> binary", _body)
    DEFAULTS[_name] = DEFAULTS[f"{_name}_text"]

    @rule(_name)
    def _pad(settings: Settings, *args: Expr, name: str = _name) -> Expr:
        if len(args) in (2, 3) and all(arg.type is dt.BINARY for arg in args[::2]):
            return apply(f"{name}_bytes", settings, *(*args, x.literal(b"\0", dt.BINARY))[:3])
        return apply(f"{name}_text", settings, *args)


def _cased(change: Callable[[str], str], newer: dict[int, int]) -> Callable[[Call, str], str]:
    def changed(call: Call, text: str) -> str:
        if call.settings.is_postgres and len(change(text)) != len(text):
            raise OutOfModel("a letter whose case depends on PostgreSQL's locale")
        return change(text if text.isascii() else text.translate(newer))

    return changed


def _capitalized(text: str) -> str:
    words = (word.capitalize() for word in text.split(" "))
    return " ".join(word[:1].translate(_NEW_CAPITALS) + word[1:] for word in words)


def _changing_case(name: str, alias: str, other: str, newer: dict[int, int]) -> None:
    """Spark drops a change of case inside another. If steps lie between, its plan decides."""
    change = _cased(getattr(str, name), newer)
    define(name, "string -> string", change)
    plain = RULES[name]

    @rule(f"{name} {alias}")
    def typing(settings: Settings, text: Expr) -> Expr:
        if getattr(text, "name", "") == other and text.reads and not settings.is_postgres:
            return call(f"{name} of {other}", settings, text.args, dt.STRING)
        return plain(settings, text)

    @code(f"{name} of {other}")
    def of_both(call: Call, text: str) -> str:
        if (found := change(call, text)) != change(call, CODE[other].function(call, text)):
            raise OutOfModel("a letter that two changes of case alter")
        return found


_changing_case("upper", "ucase", "lower", _NEW_CAPITALS)
_changing_case("lower", "lcase", "upper", _NEW_SMALL)
define("initcap", "string -> string", _cased(_capitalized, _NEW_SMALL))
define("btrim", "string, string? -> string", lambda text, these=" ": text.strip(these))
define("trim_start", "string, string? -> string", lambda text, these=" ": text.lstrip(these))
define("trim_end", "string, string? -> string", lambda text, these=" ": text.rstrip(these))
for _name, _own in {"trim": "btrim", "ltrim": "trim_start", "rtrim": "trim_end"}.items():
    # Spark takes the characters first.
    rule(_name)(lambda s, *args, own=_own: apply(own, s, *args[:: 1 if s.is_postgres else -1]))
define("repeat", "string, int -> string", lambda text, count: text * _sized(count))
define("space", "int -> string", lambda count: " " * _sized(count))
define(
    "replace", "string, string, string='' -> string", lambda t, a, b: t.replace(a, b) if a else t
)
define("contains", "string, string -> boolean", lambda text, part: part in text)
define("startswith", "string, string -> boolean", str.startswith)
define("endswith", "string, string -> boolean", str.endswith)
define("instr strpos", "string, string -> int", lambda text, part: text.find(part) + 1)
_first_place = RULES["instr"]
rule("instr")(lambda s, *args: apply("nth_place", s, *args) if args[2:] else _first_place(s, *args))
define("ascii", "string -> int", lambda text: ord(text[0]) if text else 0)
define("chr char", "bigint -> string", lambda number: "" if number < 0 else chr(number % 256))
define("octet_length", "binary -> int", len)
define("bit_length", "binary -> int", lambda data: 8 * len(data))
for _name in ("octet_length", "bit_length"):
    rule(_name)(_of_encoded(RULES[_name]))
define(
    "url_encode", "string -> string", lambda t: urllib.parse.quote_plus(t, "*").replace("~", "%7E")
)
define("reverse_text", "string -> string", lambda text: text[::-1])
define("reverse_bytes", "binary -> binary", lambda data: data[::-1])
define("concat_text", "string... -> string", lambda *parts: "".join(parts))
define("concat_bytes", "binary... -> binary", lambda *parts: b"".join(parts))
define("hex_number", "bigint -> string", lambda number: f"{number % 2**64:X}")
define("hex_bytes", "binary -> string", lambda data: data.hex().upper())
rule("hex")(lambda s, a: apply("hex_number" if a.type.is_numeric else "hex_bytes", s, a))
rule("typeof")(lambda _, a: x.literal(str(a.type), dt.STRING))


@rule("concat ||")
def _concat(settings: Settings, *args: Expr) -> Expr:
    if any(arg.type.name == "array" for arg in args):
        args = tuple(coercion.unified("concat", settings, args))
        return call("concat_arrays", settings, args, args[0].type)
    is_binary = bool(args) and all(arg.type is dt.BINARY for arg in args)
    return apply("concat_bytes" if is_binary else "concat_text", settings, *args)


code("concat_arrays")(lambda *arrays: sum(arrays, ()))


@rule("concat_ws")
def _concat_ws(settings: Settings, *args: Expr) -> Expr:
    require_count("concat_ws", len(args), 1, math.inf)
    texts = [
        coercion.cast(settings, arg, dt.array(dt.STRING))
        if arg.type.name == "array" and i and not arg.type.element.is_nested
        else expected("concat_ws", settings, arg, "string")
        for i, arg in enumerate(args)
    ]
    return call("concat_ws", settings, texts, dt.STRING, texts[0].nullable)


@code("concat_ws", strict=False)
def _joined(separator: str | None, *parts: Any) -> str | None:
    flat = (text for part in parts for text in (part if type(part) is tuple else [part]))
    return None if separator is None else separator.join(t for t in flat if t is not None)


@function("locate position", "string, string, int=1 -> int?", strict=False)
def _locate(part: str | None, text: str | None, start: int | None) -> int | None:
    if start is None or part is None or text is None:
        return 0 if start is None else None
    return 0 if start < 1 else text.find(part, start - 1) + 1 if part else 1


@function("nth_place", "string, string, int, int=1 -> int")
def _nth_place(text: str, part: str, start: int, number: int) -> int:
    """From a negative start, the search goes backwards."""
    if number < 1:
        fail("INVALID_PARAMETER_VALUE.OCCURRENCE", "the first occurrence has the number 1")
    if not part:
        raise OutOfModel("a search for nothing from a given start")
    places = range(start - 1, len(text)) if start > 0 else range(len(text) + start, -1, -1)
    found = [i + 1 for i in places if start and text.startswith(part, i)]
    return found[number - 1] if number <= len(found) else 0


@function("substring_index", "string, string, int -> string")
def _substring_index(text: str, separator: str, count: int) -> str:
    if not separator or not count:
        return ""
    if any(separator[i:] == separator[:-i] for i in range(1, len(separator))):
        if separator + separator[-1] in text:
            raise OutOfModel("a separator that overlaps itself")
    pieces = text.split(separator)
    return separator.join(pieces[:count] if count > 0 else pieces[count:])


@function("split_part", "string, string, int -> string")
def _split_part(text: str, separator: str, number: int) -> str:
    if number == 0:
        fail("INVALID_INDEX_OF_ZERO", "the first part has the number 1")
    pieces = text.split(separator) if separator else [text]
    return pieces[number - (number > 0)] if abs(number) <= len(pieces) else ""


@function("translate", "string, string, string -> string")
def _translate(text: str, old: str, new: str) -> str:
    pairs = list(itertools.zip_longest(map(ord, old), new[: len(old)]))
    return text.translate(dict(reversed(pairs)))


@function("find_in_set", "string, string -> int")
def _find_in_set(part: str, text: str) -> int:
    return text.split(",").index(part) + 1 if part in text.split(",") else 0


@rule("elt")
def _typed_elt(settings: Settings, *args: Expr) -> Expr:
    require_count("elt", len(args), 2, math.inf)
    is_binary = all(arg.type is dt.BINARY for arg in args[1:])
    return apply("nth_bytes" if is_binary else "nth_text", settings, *args)


@function("nth_bytes", "int, binary... -> binary?", strict=False)
@function("nth_text", "int, string... -> string?", strict=False)
def _elt(number: int | None, *texts: str | None) -> str | None:
    if number is not None and not 1 <= number <= len(texts):
        kind = "ArrayIndexOutOfBoundsException"
        fail("INVALID_ARRAY_INDEX", f"there is no argument {number}", kind, is_soft=True)
    return None if number is None else texts[number - 1]


@function("levenshtein", "string, string, int? -> int", strict=False)
def _levenshtein(a: str | None, b: str | None, most: float | None = math.inf) -> int | None:
    if a is None or b is None:
        return None
    if most is None:  # Spark's interpreter takes it for zero
        raise OutOfModel("a threshold that is null")
    costs = list(range(len(b) + 1))
    for i, letter in enumerate(a, 1):
        before, costs = costs, [i]
        for j, other in enumerate(b):
            costs.append(min(before[j + 1] + 1, costs[j] + 1, before[j] + (letter != other)))
    return costs[-1] if costs[-1] <= most else -1


@function("soundex", "!string -> string")
def _soundex(text: str) -> str:
    if not text.isascii():
        raise OutOfModel("a letter outside ASCII")
    if not text[:1].isalpha():
        return text
    sounds = [_SOUNDS.get(letter, "0") for letter in text.upper()]
    runs = [
        sound for sound, _ in itertools.groupby([sounds[0], *(s for s in sounds[1:] if s != "7")])
    ]
    return (text[0].upper() + "".join(runs[1:]).replace("0", "") + "000")[:4]


@function("luhn_check", "string -> boolean")
def _luhn_check(text: str) -> bool:
    if not text.isascii():
        raise OutOfModel("a letter outside ASCII")
    terms = (sum(divmod(int(digit) * (1 + i % 2), 10)) for i, digit in enumerate(reversed(text)))
    return text.isdigit() and sum(terms) % 10 == 0


@function("base64", "binary -> string")
def _base64(data: bytes) -> str:
    return base64.encodebytes(data).decode().strip().replace("\n", "\r\n")


@function("unbase64", "string -> binary")
def _unbase64(text: str) -> bytes:
    try:
        return base64.b64decode(
            re.sub(r"\s", "", text).rstrip("=") + "=" * (-len(re.sub(r"[\s=]", "", text)) % 4),
            validate=True,
        )
    except ValueError:
        raise OutOfModel("text that is not Base64") from None


@function("unhex", "string -> binary?")
def _unhex(text: str) -> bytes | None:
    try:
        return binascii.unhexlify("0" * (len(text) % 2) + text)
    except ValueError:
        return None


def _coded(convert: Callable[..., Any]) -> Callable[[Any, str], Any]:
    def coded(value: Any, charset: str) -> Any:
        if charset.lower() not in (*_CHARSETS, "utf-16", "utf-32"):
            condition = "INVALID_PARAMETER_VALUE.CHARSET"
            fail(condition, f"Spark has no character set {charset}", "IllegalArgumentException")
        try:
            return convert(value, _CHARSETS[charset.lower()])
        except UnicodeError:
            fail("MALFORMED_CHARACTER_CODING", f"the value is no {charset}")
        except KeyError:
            raise OutOfModel(f"this value in the character set {charset}") from None

    return coded


define("encode", "string, string -> binary", _coded(str.encode))
define("decode_text", "binary, string -> string", _coded(bytes.decode))


@function("url_decode", "string -> string")
def _url_decode(call: Call, text: str) -> str:
    if re.search(r"%(?![0-9a-fA-F]{2})", text):
        message, is_soft = f"{text!r} is not encoded for a URL", call.settings.is_trying
        fail("CANNOT_DECODE_URL", message, "IllegalArgumentException", is_soft=is_soft)
    return urllib.parse.unquote_plus(text)


rule("try_url_decode")(lambda s, text: apply("url_decode", s.trying, text).but(nullable=True))


@function("format_string printf", "string, any... -> string", strict=False)
def _format_string(call: Call, template: str | None, *values: Any) -> str | None:
    places = itertools.count(1)

    def filled(found: re.Match[str]) -> str:
        number, flags, width, digits, letter = found.groups()
        if letter in "%n":
            return "%" if letter == "%" else "\n"
        if not 0 < (place := int(number or next(places))) <= len(values):
            raise error("IllegalArgumentException", None, f"{found[0]} has no argument")
        value, kind = values[place - 1], call.args[place].type
        is_plain = kind in (dt.STRING, dt.BOOLEAN) or kind.is_numeric
        if flags.strip("-") and (letter == "s" or value is None):
            raise OutOfModel(f"the format {found[0]} of this value")
        if letter == "s" and (is_plain or value is None):
            text = spelling.text_of(value, kind, Settings(is_ansi=False))[: int(digits or 2**31)]
        elif value is None and letter in "dfxo" and not digits:
            text = "null"
        elif letter in "xXo" and kind.is_integral and value is not None and not flags.strip("-0"):
            text = format(value % 2 ** dt.BITS[kind.name], letter)
        elif value is not None and letter == "d" and kind.is_integral and not digits:
            text = format(value, "+" * ("+" in flags) + "," * ("," in flags))
        elif value is not None and letter == "f" and kind.is_floating and math.isfinite(value):
            number = spelling.digits_of(value).quantize(
                Decimal(1).scaleb(-int(digits or 6)), context=EXACT
            )
            text = format(number, "+" * ("+" in flags) + "," * ("," in flags) + "f")
        else:
            raise OutOfModel(f"the format {found[0]} of this value")
        if (width or digits) and max(str(value), default="") > "\uffff":
            raise OutOfModel("the width of a letter that Java counts twice")
        size = _sized(int(width or 0))
        return (
            text.ljust(size)
            if "-" in flags
            else text.zfill(size)
            if "0" in flags
            else text.rjust(size)
        )

    return template and re.sub(r"%(?:(\d+)\$)?([-+0,]*)(\d*)(?:\.(\d+))?(.)", filled, template)


@function("raise_error", "string -> void?", strict=False)
def _raise_error(message: str | None) -> None:
    fail("USER_RAISED_EXCEPTION", str(message))


@function("assert_true", "!boolean, string? -> void?", strict=False)
def _assert_true(holds: bool | None, message: str = "the condition is not true") -> None:
    if not holds:
        _raise_error(message)


@function("as_varchar", "string, int -> string")
def _as_varchar(text: str, most: int) -> str:
    """A column drops the blanks that go beyond its length. Anything else there fails its check."""
    return text[:most] + text[most:].rstrip(" ")
