"""Tells that two results differ in a part which neither ties nor chance decide."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.script_order import misplaced
from flowlaw.checkers.driver.subjects import Trial, try_out
from flowlaw.generators.data.examples import random_layout
from flowlaw.semantics.outcomes.comparison import Raised, Rows, Sheet, outcome_of
from flowlaw.semantics.reference.backend import Reference
from flowlaw.semantics.relations.choices import Choices, Unlistable, every_way
from flowlaw.spec.frontends.frames.store import Addition
from flowlaw.spec.relations import expressions as x
from flowlaw.spec.relations import nodes as n
from flowlaw.spec.relations.failures import IN_CHECK

MOST_WAYS, MOST_COLUMNS = 150, 3
LAYOUTS, LAYOUTS_FOR_A_FORM = 30, 4
_FORMS = ("titles", "heading")
Piece = tuple[Any, ...]  # the way to a part of an outcome


class Part:
    """A query of one run, which can be computed again with other choices."""

    def __init__(self, trial: Trial, relation: n.Relation) -> None:
        self.trial, self.relation = trial, relation

    def rows(self, columns: Sequence[int], choices: Choices) -> Rows:
        """Only what these columns need is computed, and so only that makes choices."""
        backend, token = Reference(self.trial.layout), IN_CHECK.set(True)
        backend.choices = choices
        relation = n.project(self.relation, [self.relation.columns[i] for i in columns])
        try:
            found: Any = outcome_of(lambda: Rows(backend.query(relation)))
        finally:
            IN_CHECK.reset(token)
        if isinstance(found, Raised) or backend.failures:
            raise Unlistable
        return Rows(found.records)

    def size(self) -> int:
        """Ties decide which rows a limit takes, but not how many."""
        match step := self.relation:
            case n.Project() | n.Sort() | n.Repartition() | n.Window():
                return Part(self.trial, step.source).size()
            case n.Limit():
                return len(range(Part(self.trial, step.source).size())[step.offset :][: step.count])
        rows = self.rows((), choices := Choices())
        if choices.were_made:
            raise Unlistable
        return len(rows.records)

    def is_settled(self, columns: Sequence[int]) -> bool:
        with suppress(Unlistable):
            self.rows(columns, choices := Choices())
            return not choices.were_made
        return False


def results(a: Trial, b: Trial) -> Iterator[tuple[Part, Part]]:
    """Yield the results that are other queries in each run, unless a choice may have led there."""
    frames = [[y.exposed.relation for y in trial.backend.frames] for trial in (a, b)]
    if len(frames[0]) != len(frames[1]) or _titles(a) != _titles(b):
        return
    for trial, own in zip((a, b), frames, strict=True):
        read = (Part(trial, y) for y in Counter(trial.backend.queries) - Counter(own))
        if trial.backend.actions or isinstance(trial.outcome, Raised) or trial.backend.failures:
            return
        if not all(y.is_settled(range(len(y.relation.columns))) for y in read):
            return
    yield from ((Part(a, y), Part(b, z)) for y, z in zip(*frames, strict=True) if y is not z)


def _titles(trial: Trial) -> list[Any]:
    named = trial.outcome if isinstance(trial.outcome, dict) else trial.backend.saved
    return [*named, *(y.names for y in trial.backend.frames)]


def differ(question: Question, a: Part, b: Part) -> bool:
    """Return whether some columns have values on one side that they never have on the other."""

    def same(columns: Sequence[int], way: Choices, ours: Part, theirs: Part) -> bool:
        return question.same(ours.rows(columns, Choices()), theirs.rows(columns, way))

    def never_agree(columns: Sequence[int]) -> bool:
        for ours, theirs in ((a, b), (b, a)):
            with suppress(Unlistable):
                ways = every_way(lambda way: same(columns, way, ours, theirs), MOST_WAYS)  # noqa: B023
                if not any(ways):
                    return True
        return False

    every = range(len(a.relation.columns))
    with suppress(Unlistable):
        if same(every, Choices(), a, b):
            return False
        with suppress(Unlistable):
            if a.size() != b.size():
                return True
        unlike = [[i] for i in every if not same([i], Choices(), a, b)]
        settled = [i for i in every if a.is_settled([i]) and b.is_settled([i])]
        return any(map(never_agree, filter(None, [settled, *unlike[:MOST_COLUMNS], every])))
    return False


def is_left_to_chance(question: Question, a: Part, b: Part) -> bool:
    """Return whether results that draw numbers or ids differ, although both drew alike."""
    every = range(len(a.relation.columns))
    forms = (y.forms for y in n.all_expressions(a.relation, b.relation))
    if any(not x.UNSTEADY.isdisjoint(y) for y in forms):
        with suppress(Unlistable):
            return not question.same(a.rows(every, Choices()), b.rows(every, Choices()))
    return False


def _pieces(outcome: Any, way: Piece = ()) -> Iterator[tuple[Piece, list[Any]]]:
    if type(outcome) is dict:
        yield (*way, "titles"), [y for y in outcome if not isinstance(y, Addition)]
        for key, part in outcome.items():
            yield from _pieces(part, (*way, key))
    elif type(outcome) in (tuple, list) and any(isinstance(y, Rows) for y in outcome):
        for i, part in enumerate(outcome):
            yield from _pieces(part, (*way, i))
    elif isinstance(outcome, Rows):
        yield (*way, "size"), [len(outcome.records)]
        yield (*way, "records"), outcome.records
        if isinstance(outcome, Sheet):
            yield (*way, "heading"), [outcome.heading]
            for i in range(len(outcome.names)):
                yield (*way, i, "values"), [row[i] for row in outcome.records]
    else:
        yield (*way, "value"), [outcome]


def _own(question: Question, a: Trial, b: Trial) -> set[tuple[Piece, int, str]]:
    """Return what one run has in some piece of its outcome, and the other lacks."""
    if any(isinstance(y.outcome, Raised) or y.backend.failures for y in (a, b)):
        return set()
    ours, theirs = (dict(_pieces(y.outcome)) for y in (a, b))
    return {
        (way, side, repr(record))
        for way in ours.keys() & theirs.keys()
        for side, own in enumerate(question.comparison.unmatched(ours[way], theirs[way]))
        for record in own
    }


def _can_list(question: Question, trial: Trial) -> bool:
    def run(way: Choices) -> Trial:
        return try_out(trial.subject, question.inputs, trial.layout, choices=way)

    with suppress(Unlistable):
        return not trial.backend.actions and all(map(bool, every_way(run, MOST_WAYS)))
    return False


def _in_other_layouts(question: Question, a: Trial, b: Trial) -> Iterator[list[Trial]]:
    chance = random.Random(0)
    while True:
        layout = random_layout(chance, question.inputs, a.layout.records)
        yield [try_out(y.subject, question.inputs, layout) for y in (a, b)]


def differ_in_order(question: Question, a: Trial, b: Trial) -> bool:
    """Return whether one script sorts its lines, and the other keeps giving them otherwise."""
    others = itertools.islice(_in_other_layouts(question, a, b), LAYOUTS_FOR_A_FORM)
    pairs = itertools.chain([[a, b]], others)
    return question.options.check_order and all(misplaced(*pair) for pair in pairs)


def differ_in_every_layout(question: Question, a: Trial, b: Trial) -> bool:
    """Where the choices cannot be listed, look for one same difference in many layouts."""
    lasting, others = _own(question, a, b), _in_other_layouts(question, a, b)
    for count in range(LAYOUTS):
        if not lasting:
            return False
        if count >= LAYOUTS_FOR_A_FORM and any(y[0][-1] in _FORMS for y in lasting):
            return True
        lasting &= _own(question, *next(others))
    return bool(lasting) and not (_can_list(question, a) and _can_list(question, b))
