"""Logs and prose: functions 7, 8, 9 and 11."""

from __future__ import annotations

import re
from operator import add
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark import RDD

START, END = "<start>", "<end>"
GRAM_LENGTH = 3
Gram = tuple[str, ...]


def same_host_problem(first_log: RDD[str], second_log: RDD[str]) -> RDD[str]:
    first_hosts = first_log.map(lambda line: line.split("\t")[0])
    second_hosts = second_log.map(lambda line: line.split("\t")[0])
    shared = first_hosts.intersection(second_hosts)
    return shared.filter(lambda host: host != "host")


def union_logs_problem(first_log: RDD[str], second_log: RDD[str]) -> RDD[str]:
    lines = first_log.union(second_log)
    unique = lines.distinct()
    return unique.filter(lambda line: not (line.startswith("host") and "bytes" in line))


def grams_of(sentence: str) -> list[Gram]:
    words = [re.sub(r"\W", "", word) for word in sentence.lower().split(" ")]
    padded = [START] * (GRAM_LENGTH - 1) + words + [END]
    return [tuple(padded[i : i + GRAM_LENGTH]) for i in range(len(padded) - GRAM_LENGTH + 1)]


def has_words(gram: Gram) -> bool:
    return "" not in gram and any(word not in (START, END) for word in gram)


def count_n_grams(lines: RDD[str]) -> RDD[tuple[Gram, int]]:
    sentences = lines.flatMap(lambda line: re.split(r"(?<=[a-z])\.\s+", line))
    grams = sentences.flatMap(grams_of)
    kept = grams.filter(has_words)
    ones = kept.map(lambda gram: (gram, 1))
    return ones.reduceByKey(add)


def word_count(lines: RDD[str]) -> RDD[tuple[str, int]]:
    words = lines.flatMap(lambda line: line.split(" "))
    ones = words.map(lambda word: (word, 1))
    return ones.reduceByKey(add)
