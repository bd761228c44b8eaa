"""The two case studies of Blazes (Alvaro et al., ICDE 2014), with no label written by hand.

`flowlaw.confluence(word_count(seal=["batch"]))` infers each label from these step functions.
"""

from collections import Counter
from typing import NamedTuple

# Word count


class Tweet(NamedTuple):
    text: str
    batch: int


class Word(NamedTuple):
    word: str
    batch: int
    times: int


def splitter(state, tweet):
    words = Counter(tweet.text.split())
    return state, [Word(word, tweet.batch, times) for word, times in words.items()]


def count(totals, seen):
    """Emit a running total for each word of a batch."""
    totals[seen.word, seen.batch] += seen.times
    return totals, [Word(seen.word, seen.batch, totals[seen.word, seen.batch])]


def commit(stored, total):
    stored.add(total)
    return stored, [total]


def component(step, state, inputs, *paths, replicated=False):
    annotation = [{"from": source, "to": target} for source, target in paths]
    return {
        "step": step,
        "state": state,
        "inputs": inputs,
        "annotation": annotation,
        "Rep": replicated,
    }


def word_count(seal=None):
    return {
        "components": {
            "Splitter": component(splitter, None, {"tweets": Tweet}, ("tweets", "words")),
            "Count": component(count, Counter(), {"words": Word}, ("words", "counts")),
            "Commit": component(commit, set(), {"counts": Word}, ("counts", "db")),
        },
        "streams": [
            {"to": "Splitter.tweets", **({"seal": seal} if seal else {})},
            {"from": "Splitter.words", "to": "Count.words"},
            {"from": "Count.counts", "to": "Commit.counts"},
        ],
    }


# Ad reporting


class Ad(NamedTuple):
    """A click on an ad, a request about it, or the response that it passes the query."""

    id: int
    campaign: int
    window: int


def report(group, passes):
    """Return a step that counts the clicks of each group, and tests the count on request."""

    def step(clicks, message):
        interface, ad = message
        if interface == "click":
            clicks[group(ad)] += 1
            return clicks, []
        return clicks, [("response", ad)] if passes(clicks[group(ad)]) else []

    return step


QUERIES = {
    "THRESH": report(lambda ad: ad.id, lambda clicks: clicks > 1000),
    "POOR": report(lambda ad: ad.id, lambda clicks: clicks < 100),
    "WINDOW": report(lambda ad: (ad.id, ad.window), lambda clicks: clicks < 100),
    "CAMPAIGN": report(lambda ad: (ad.id, ad.campaign), lambda clicks: clicks < 100),
}


def cache(responses, message):
    interface, ad = message
    if interface == "response":
        responses.add(ad)
        return responses, [("response", ad)]
    hit = [("response", ad)] if ad in responses else []
    return responses, [*hit, ("request", ad)]


def ad_reporting(query, seal=None):
    return {
        "components": {
            "Report": component(
                QUERIES[query],
                Counter(),
                {"click": Ad, "request": Ad},
                ("click", "response"),
                ("request", "response"),
                replicated=True,
            ),
            "Cache": component(
                cache,
                set(),
                {"request": Ad, "response": Ad},
                ("request", "response"),
                ("response", "response"),
                ("request", "request"),
                replicated=True,
            ),
        },
        "streams": [
            {"to": "Report.click", **({"seal": seal} if seal else {})},
            {"to": "Cache.request"},
            {"from": "Cache.request", "to": "Report.request"},
            {"from": "Report.response", "to": "Cache.response"},
        ],
    }
