"""A Meteor package: duplicate removal by similarity."""

from difflib import SequenceMatcher


def similarity(a, b):
    """Return a number from 0 to 1. The matcher is not symmetric, so the texts are put in order."""
    return SequenceMatcher(None, *sorted([a.lower(), b.lower()])).ratio()


def remove_duplicates(records, *, on, key, threshold=0.8):
    """Drop each record whose text `on` is like that of a record with a smaller `key`."""
    texts = records.map(lambda record: (key(record), on(record)))
    duplicates = (
        texts.cartesian(texts)
        .filter(lambda pair: pair[0][0] > pair[1][0])
        .filter(lambda pair: similarity(pair[0][1], pair[1][1]) >= threshold)
        .map(lambda pair: pair[0])
    )
    return records.keyBy(key).subtractByKey(duplicates).values()


OPERATORS = {"remove duplicates": remove_duplicates}
FUNCTIONS = {"similarity": similarity}
