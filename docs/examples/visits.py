"""Jobs for `flowlaw port`."""

from flowlaw import Bag

BOTS = {"crawler"}


def all_visits(monday: Bag[str], tuesday: Bag[str]):
    return monday.union(tuesday)


def visitors(monday: Bag[str], tuesday: Bag[str]):
    everyone = monday.union(tuesday).distinct()
    return everyone.filter(lambda name: name not in BOTS)
