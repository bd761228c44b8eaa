"""What runs on the workers. It travels by value, so it names functions and never our modules.

An element of the engine's dataset is a whole partition: its index, and a block of pickled records.
An error travels as data, at the end of the block in which it arose. So it is raised only if the
program reads that far, and it reaches the driver as itself.
"""

import itertools
import pickle
import traceback
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import cloudpickle

from flowlaw.semantics.algebra.primitives import cogroup, groupby, orderby
from flowlaw.semantics.placement.layout import stable_hash
from flowlaw.semantics.placement.shipping import copy_record
from flowlaw.spec.errors import Refused
from flowlaw.spec.ir.backend import Group
from flowlaw.spec.ir.plan import Function

Records = Iterable[Any]
Pairs = Iterable[tuple[Any, Any]]
Block = tuple[int, bytes]
Pass = tuple[Callable[[int, Any], Records], Any]  # a function of a partition, and the user's line
Message = tuple[int, int, bytes]  # the side of the exchange, the sending partition, and records


def pack(records: Records) -> bytes:
    done = []
    try:
        try:
            for record in records:
                done.append(copy_record(record))
        except (Exception, Refused) as error:
            return bytes(cloudpickle.dumps((done, _portable(error))))
        return bytes(cloudpickle.dumps((done, None)))
    except Exception as error:  # a record cannot be pickled
        return _failed(error)


def _failed(error: BaseException) -> bytes:
    return bytes(cloudpickle.dumps(([], _portable(error))))


def _portable(error: BaseException) -> BaseException:
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    frames = vars(error).setdefault("flowlaw_frames", frames)
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        line = vars(error).get("flowlaw_line")
        error = RuntimeError(f"{type(error).__name__}: {error}")
        vars(error).update(flowlaw_frames=frames, flowlaw_line=line)
    return error


def unpack(data: bytes) -> Iterator[Any]:
    records, error = pickle.loads(data)
    yield from records
    if error is not None:
        raise error


def _through(passes: Sequence[Pass], index: int, records: Any) -> Records:
    for function, line in passes:
        records = _blamed(function, line, index, records)
    return records  # type: ignore[no-any-return]


def _blamed(function: Function, line: Any, index: int, records: Any) -> Iterator[Any]:
    try:
        yield from function(index, records)
    except Exception as error:
        vars(error).setdefault("flowlaw_line", line)
        raise


# Functions of the engine's elements. A stage starts by opening one, and ends by storing or sending.


def open_own(records: list[Any]) -> Records:
    return map(copy_record, records)


def open_dealt(batches: list[list[Any]]) -> Records:
    return map(copy_record, itertools.chain.from_iterable(batches))


def open_messages(sides: int, messages: list[Message]) -> list[Records]:
    """Return the records from each side. They are put in the senders' order, as runs differ."""
    ordered = sorted(messages, key=itemgetter(0, 1))
    blocks = [[data for side, _, data in ordered if side == wanted] for wanted in range(sides)]
    return [itertools.chain.from_iterable(map(unpack, side)) for side in blocks]


def dealer(count: int) -> Callable[[Any], list[tuple[int, list[Any]]]]:
    return lambda record: [(zlib.crc32(cloudpickle.dumps(record)) % count, [record])]


def store(opener: Function, passes: Sequence[Pass], offset: int, element: Any) -> list[Block]:
    index, content = element
    return [(index + offset, pack(_through(passes, index, opener(content))))]


def send(
    opener: Function, passes: Sequence[Pass], side: int, count: int, element: Any
) -> list[tuple[int, Message]]:
    """Return a message for each partition that the last pass addresses a record to."""
    index, content = element
    # The first sender writes to all, so that empty partitions exist too.
    outgoing: dict[int, list[Any]] = {target: [] for target in range(count if index == 0 else 0)}
    try:
        for target, record in _through(passes, index, opener(content)):
            outgoing.setdefault(target, []).append(copy_record(record))
    except (Exception, Refused) as error:
        return [(target, (side, index, _failed(error))) for target in range(count)]
    return [(target, (side, index, pack(records))) for target, records in outgoing.items()]


# Passes over one partition.


def mapped(f: Function, _index: int, records: Records) -> Records:
    return (f(x) for x in records)


def filtered(f: Function, _index: int, records: Records) -> Records:
    return (x for x in records if f(x))


def flat_mapped(f: Function, _index: int, records: Records) -> Records:
    return (y for x in records for y in f(x))


def whole(f: Function, _index: int, records: Records) -> Records:
    return f(records)  # type: ignore[no-any-return]


def received(f: Function, _index: int, sides: list[Records]) -> Records:
    return f(*sides)  # type: ignore[no-any-return]


def summarised(f: Function, arguments: Sequence[Any], _index: int, records: Records) -> Records:
    return [f(records, *arguments)]


def first(count: int, _index: int, records: Records) -> Records:
    return itertools.islice(records, count)


def sampled_keys(size: int, pairs: Pairs) -> list[Any]:
    keys = [key for key, _ in pairs]
    return keys[:: len(keys) // size + 1]


# Passes that address each record to a partition.


def by_key(place: Function | None, count: int, _index: int, pairs: Pairs) -> Pairs:
    return ((int((place or stable_hash)(pair[0])) % count, pair) for pair in pairs)


def by_range(bounds: list[Any], ascending: bool, last: int, _index: int, pairs: Pairs) -> Pairs:
    for pair in pairs:
        rank = bisect_left(bounds, pair[0])
        yield rank if ascending else last - rank, pair


def in_turn(count: int, index: int, records: Records) -> Pairs:
    return ((position % count, x) for position, x in enumerate(records, index))


def by_table(targets: Sequence[Sequence[int]], index: int, records: Records) -> Pairs:
    return ((target, x) for x in records for target in targets[index])


def size_to_later(count: int, index: int, records: Records) -> Pairs:
    later = range(index + 1, count)
    return zip(later, itertools.repeat(sum(1 for _ in records) if later else 0))


# What a keyed step does before its shuffle, and after it.


def pairs_of(records: Records) -> Pairs:
    return ((key, value) for key, value in records)


def first_two(records: Records) -> Pairs:
    return ((record[0], record[1]) for record in records)


def combined(create: Function, add: Function, pairs: Pairs) -> Pairs:
    totals: dict[Any, Any] = {}
    for key, value in pairs:
        totals[key] = add(totals[key], value) if key in totals else create(value)
    return totals.items()


def distinct_keys(records: Records) -> Pairs:
    return dict.fromkeys(records).items()


def keys_once(pairs: Pairs) -> Records:
    return dict(pairs).keys()


def grouped(pairs: Pairs) -> Pairs:
    return ((key, Group(values)) for key, values in groupby(pairs))


def cogrouped(xs: Pairs, ys: Pairs) -> Pairs:
    return ((key, (Group(a), Group(b))) for key, (a, b) in cogroup(xs, ys))


def joined(keep_left: bool, keep_right: bool, xs: Pairs, ys: Pairs) -> Pairs:
    for key, (left, right) in cogroup(xs, ys):
        for pair in itertools.product(left or [None] * keep_right, right or [None] * keep_left):
            yield key, pair


def looked_up(xs: Records, ys: Records) -> Pairs:
    """An inner join that keeps the order of `xs`, and of the matches of each."""
    table = dict(groupby(first_two(ys)))
    return ((key, (x, y)) for key, x in first_two(xs) for y in table.get(key, ()))


def semi_joined(matched: bool, xs: Pairs, ys: Pairs) -> Pairs:
    found = cogroup(xs, ys)
    return ((key, x) for key, (mine, theirs) in found if bool(theirs) == matched for x in mine)


def in_order(ascending: bool, pairs: Pairs) -> Records:
    return (record for _, record in orderby(pairs, not ascending))


def product(xs: Records, ys: Records) -> Records:
    return map(copy_record, itertools.product(xs, ys))


def positioned(records: Records, sizes_before: Iterable[int]) -> Pairs:
    return zip(records, itertools.count(sum(sizes_before)))


zipped = partial(zip, strict=True)
