"""Types, values and counterexamples as text: each is read back as it was, or is passed over."""

import enum
import random
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Literal, NamedTuple

import pytest

from flowlaw import FlowlawError, Layout, dataset
from flowlaw.generators.codegen.literals import Literals
from flowlaw.generators.data.constants import Constants
from flowlaw.generators.data.records import Records
from flowlaw.spec.inputs.descriptions import as_input
from flowlaw.spec.ir import types
from flowlaw.store import Slot
from flowlaw.targets import read_input

Colour = enum.Enum("Colour", "red green")


class Sale(NamedTuple):
    shop: str
    eur: float | None


@dataclass(frozen=True)
class Visit:
    at: datetime
    colour: Colour


NAMES = {x.__name__: x for x in (Colour, Sale, Visit, date, datetime, Decimal)} | {
    "Literal": Literal
}
SIMPLE = ["int", "float", "bool", "str", "bytes", "date", "Decimal", "Literal[1, 'a']"]
FORMS = ["list[{}]", "tuple[{}, {}]", "tuple[{}, ...]", "dict[str, {}]", "{} | None", "{} | {}"]


def random_type(chance, leaves, depth=2):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(leaves)
    parts = (random_type(chance, leaves, depth - 1) for _ in range(2))
    return chance.choice(FORMS).format(*parts)


def random_datasets(chance, count):
    draw = Records(chance, Constants())
    for _ in range(count):
        given = dataset(eval(random_type(chance, [*SIMPLE, "Sale", "Visit"]), dict(NAMES)))
        yield given, draw.dataset(given, 3)


def damaged(chance, text, pieces):
    at = chance.randrange(len(text))
    return text[:at] + chance.choice(pieces) + text[at + chance.choice((0, 1, 4)) :]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_a_damaged_type_is_read_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, refused = random.Random(0), 0
    for _ in range(400):
        text = random_type(chance, SIMPLE)
        assert as_input(read_input(text, [])) == dataset(eval(text, dict(NAMES)))
        text = damaged(chance, text, [*"[](),|'\0", "", "...", "None", "[]", "dict", "[int]"])
        try:
            assert types.describe(as_input(read_input(text, [])).type)
        except FlowlawError:
            refused += 1
    assert 0 < refused < 400


def test_any_record_is_spelled_as_python():
    for _, records in random_datasets(random.Random(0), 150):
        assert repr(eval(Literals().of(records), dict(NAMES))) == repr(records)


def test_a_stored_counterexample_comes_back_and_a_damaged_one_keeps_its_type(tmp_path):
    chance = random.Random(0)
    for given, records in random_datasets(chance, 150):
        slot, layouts = Slot(tmp_path, "check", [given]), [Layout([[records]], 7)]
        slot.save(layouts)
        assert repr(slot.load()) == repr(layouts)
        pieces = [*'[]{},"-1', "", "null", "true", "1e999"]
        slot.path.write_text(damaged(chance, slot.path.read_text(), pieces))
        for layout in slot.load():
            assert all(types.conforms(x, given.type) for x in layout.records[0])
