"""`to_char` and `to_number`, with formats such as `S$9,999.00`."""

import functools
import re
from decimal import Decimal
from typing import NamedTuple

from flowlaw.spec.functions import coercion
from flowlaw.spec.functions.casts import EXACT, cast
from flowlaw.spec.functions.registry import apply, call, code, expected, rule
from flowlaw.spec.functions.row_functions import constant
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, fail, reject
from flowlaw.spec.relations.settings import Settings

_FORMAT = re.compile(
    r"((?:MI)?S?)(\$?)((?:[09]+(?:,[09]+)*)?)(\.?)((?<=\.)[09]*|)((?:MI)?S?(?:PR)?)"
)


class Format(NamedTuple):
    before: str  # the sign
    currency: str
    whole: str
    point: str
    fraction: str
    after: str

    @property
    def digits(self) -> int:
        return len(self.whole.replace(",", ""))


@functools.lru_cache(maxsize=256)
def _format(text: str) -> Format:
    found = _FORMAT.fullmatch(text.upper().replace("G", ",").replace("D", "."))
    signs = re.findall("MI|S|PR", text.upper())
    if not found or not found[3] + found[5] or len(set(signs)) < len(signs):
        reject("INVALID_FORMAT.UNEXPECTED_TOKEN", f"{text!r} is no format of a number")
    if signs[1:]:
        raise OutOfModel(f"the format {text!r}, with several signs,")
    return Format(*found.groups())


@rule("to_char to_varchar")
def _to_char(settings: Settings, value: Expr, form: Expr) -> Expr:
    if value.type.is_moment or value.type.name == "time":
        return apply("date_format", settings, value, form)
    text = constant(expected("to_char", settings, form, "string"), "a format")
    if value.type is dt.BINARY:
        if (name := str(text).lower().strip()) not in ("base64", "hex", "utf-8"):
            reject("INVALID_PARAMETER_VALUE.BINARY_FORMAT", f"{text!r} is no format of bytes")
        if name == "utf-8":
            return apply("decode", settings, value, x.literal(name, dt.STRING))
        return apply(name, settings, value)
    is_text, value = value.type is dt.STRING, expected("to_char", settings, value, "numeric")
    kind = dt.decimal(38, 18) if is_text else coercion.as_decimal(value.type)
    if text is None:
        return x.literal(None, dt.STRING)
    return call("to_char", settings, [cast(settings, value, kind)], dt.STRING, None, _format(text))


@code("to_char")
def _written(call: Call, value: Decimal) -> str:
    form: Format = call.detail
    whole, _, fraction = f"{value.copy_abs().normalize(EXACT):f}".partition(".")
    whole = whole.lstrip("0")
    if len(whole) > form.digits or len(fraction) > len(form.fraction):
        whole, fraction = "#" * form.digits, "#" * len(form.fraction)
    digits, text = iter(whole.rjust(form.digits)), ""
    for i, mark in enumerate(form.whole):
        if mark == ",":
            text += "," if text[-1].isdigit() else " "
        else:
            group = form.whole[:i].rpartition(",")[2] + mark
            text += digit if (digit := next(digits)) != " " or group[0] == "9" else "0"
    signs = {"S": "-" if value < 0 else "+", "MI": "-" if value < 0 else " ", "": ""}
    before, after = signs[form.before], signs.get(form.after, "")
    if form.after == "PR":
        before, after = ("<", ">") if value < 0 else ("", "  ")
    if not (text.strip() or form.point) and (form.digits == 1 or before + after):
        raise OutOfModel("a zero in this format")
    if form.currency:
        text = before + form.currency + text
    else:  # the sign stands next to the digits
        text = (before + text.lstrip()).rjust(len(before + text))
    if form.point and text.endswith(" "):
        text = f"{text[:-1]}0"
    if form.fraction:
        return f"{text}.{fraction.ljust(len(form.fraction), '0')}{after}"
    return text + after + " " * len(form.point)


@rule("to_number")
def _to_number(settings: Settings, text: Expr, form: Expr) -> Expr:
    given = constant(expected("to_number", settings, form, "string"), "a format")
    args = [expected("to_number", settings, text, "string")]
    if given is None:
        return x.literal(None, dt.decimal())
    found = _format(given)
    kind = dt.decimal(found.digits + len(found.fraction), len(found.fraction))
    return call("to_number", settings, args, kind, None, found)


rule("try_to_number")(lambda s, text, form: _to_number(s.trying, text, form))


@code("to_number", gives_null=True)
def _read(call: Call, text: str) -> Decimal:
    form: Format = call.detail
    if re.search(r"\s", text.strip(" ")) or (text != text.strip() and form.before + form.after):
        raise OutOfModel("a number with blanks in it")
    signs = {"S": "[-+]?", "MI": "-?", "PR": ">?", "": ""}
    opening = "<?" if form.after == "PR" else signs[form.before]
    pattern = rf"({opening}){re.escape(form.currency)}([0-9,]*)"
    pattern += (
        rf"(?:\.([0-9]*))?({signs[form.after]})" if form.point else rf"()({signs[form.after]})"
    )
    found = re.fullmatch(pattern, text.strip(" "))
    if found and not (found[2] + (found[3] or "")).strip(","):
        raise OutOfModel("a number without digits")
    if not (found and _fits(found[2], found[3] or "", form) and ("<" in text) == (">" in text)):
        message, is_soft = f"{text!r} does not have the format", call.settings.is_trying
        fail("INVALID_FORMAT.MISMATCH_INPUT", message, "IllegalArgumentException", is_soft=is_soft)
    digits = f"{found[2].replace(',', '')}.{(found[3] or '').ljust(len(form.fraction), '0')}"
    number = Decimal(digits)
    return number.copy_negate() if number and found[1] + found[4] in ("-", "<>") else number


def _fits(whole: str, fraction: str, form: Format) -> bool:
    """A group that starts with a zero must be full."""
    groups, wanted = whole.split(",")[::-1], form.whole.split(",")[::-1]
    groups += [""] * (len(wanted) - len(groups))
    return (
        len(groups) == len(wanted)
        and len(fraction) <= len(form.fraction)
        and all(
            len(group) == len(marks) if marks[:1] == "0" else len(group) <= len(marks)
            for group, marks in zip(groups, wanted, strict=True)
        )
    )
