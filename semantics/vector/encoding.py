"""Numbers the distinct texts of an array, with no Python string made for each row."""

import numpy as np

from flowlaw.semantics.vector import hash_tables, threads
from flowlaw.semantics.vector.hash_tables import Array

Coded = tuple[Array, Array]  # a code for each row, and the text of each code


def encoded(texts: Array) -> Coded | None:
    """Number the distinct texts by a hash of their letters, which is checked. None if it fails."""
    texts = np.ascontiguousarray(texts, texts.dtype.newbyteorder("="))
    letters = texts.view(np.uint32).reshape(len(texts), -1)
    if letters.shape[1] <= 8 and (short := _encoded_short(letters)) is not None:
        return short
    weights = np.random.default_rng(0).integers(1, 2**63, letters.shape[1], np.uint64)
    hashes = np.einsum("ij,j->i", letters, weights, dtype=np.uint64, casting="unsafe")
    codes, distinct = hash_tables.numbered(hashes.view(np.int64))
    examples = np.empty(len(distinct), np.int64)
    examples[codes] = np.arange(len(codes))
    if not np.array_equal(letters[examples].take(codes, axis=0), letters):
        return None
    return codes, texts[examples].astype(object)


def _encoded_short(letters: Array) -> Coded | None:
    """Up to eight letters of one byte each are an integer, so they need no check."""
    size, width = letters.shape
    packed = np.empty(size, np.uint64)

    def pack(rows: slice) -> bool:
        block = letters[rows].ravel()
        narrow = np.zeros(len(block) + 8, np.uint8)
        narrow[: len(block)] = block
        overlapping: Array = np.ndarray(len(block) // width, "<u8", narrow, strides=(width,))
        np.bitwise_and(overlapping, np.uint64(256**width - 1), out=packed[rows])
        return bool(block.max() < 256)

    if not all(threads.each_block(pack, size)):
        return None
    codes, distinct = hash_tables.numbered(packed.view(np.int64))
    words = distinct.astype("<i8").view(np.uint8).astype(np.uint32).view("U8")
    return codes, words.astype(object)
