"""Whether a program can give some outcome in any layout of the same records."""

import random
from collections.abc import Iterator

from flowlaw.checkers.driver.question import Question
from flowlaw.checkers.driver.subjects import Subject, Trial, try_out
from flowlaw.generators.data.examples import random_layout
from flowlaw.semantics.relations.choices import Unlistable, every_way

MOST_WAYS, TRIED_LAYOUTS = 150, 40


def _trials(question: Question, known: Trial) -> Iterator[Trial]:
    subject: Subject = known.subject
    if not known.backend.actions:
        return every_way(
            lambda way: try_out(subject, question.inputs, known.layout, choices=way), MOST_WAYS
        )
    chance, records = random.Random(0), known.layout.records
    layouts = (random_layout(chance, question.inputs, records) for _ in range(TRIED_LAYOUTS))
    return (try_out(subject, question.inputs, layout) for layout in layouts)


def cannot_give(question: Question, known: Trial, wanted: Trial) -> bool:
    """A query's choices are listed. An RDD has too many layouts, so all tried must agree."""
    try:
        for trial in _trials(question, known):
            if question.agree(trial, wanted) or (
                known.backend.actions and not question.agree(trial, known)
            ):
                return False
    except Unlistable:
        return False
    return True
