"""Hashes, digests and random numbers, bit for bit as Spark computes them."""

import hashlib
import math
import random
import struct
import uuid
import zlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from flowlaw.spec.functions.casts import EPOCH, EXACT, wrapped
from flowlaw.spec.functions.registry import call, code, define, function, require_count, rule
from flowlaw.spec.relations import datatypes as dt
from flowlaw.spec.relations.datatypes import DataType
from flowlaw.spec.relations.expressions import Call, Expr
from flowlaw.spec.relations.failures import OutOfModel, mismatch
from flowlaw.spec.relations.settings import Settings

Hash = Callable[[bytes, int], int]
_M32, _M64 = 2**32 - 1, 2**64 - 1
_P1, _P2, _P3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
_P4, _P5 = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5

define("md5", "binary -> string", lambda data: hashlib.md5(data, usedforsecurity=False).hexdigest())
define(
    "sha1 sha",
    "binary -> string",
    lambda data: hashlib.sha1(data, usedforsecurity=False).hexdigest(),
)
define("crc32", "binary -> bigint", zlib.crc32)


@function("sha2", "binary, int -> string?")
def _sha2(data: bytes, bits: int) -> str | None:
    is_known = bits in (0, 224, 256, 384, 512)
    return hashlib.new(f"sha{bits or 256}", data).hexdigest() if is_known else None


def _turned(value: int, by: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return (value << by | value >> (bits - by)) & ((1 << bits) - 1)


def _murmur(data: bytes, seed: int) -> int:
    """MurmurHash3, except that Spark mixes each last byte as a word of its own."""
    whole = len(data) // 4
    state = seed & _M32
    for word in struct.unpack(f"<{whole}i{len(data) % 4}b", data):
        state ^= _turned(word * 0xCC9E2D51, 15, 32) * 0x1B873593 & _M32
        state = (_turned(state, 13, 32) * 5 + 0xE6546B64) & _M32
    state ^= len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & _M32
    return state


def _xxhash(data: bytes, seed: int) -> int:
    def mixed(state: int, word: int) -> int:
        return _turned(state + word * _P2, 31, 64) * _P1 & _M64

    stripes, state = len(data) // 32, seed + _P5
    words = struct.unpack_from(f"<{len(data) // 8}Q", data)
    if stripes:
        lanes = [seed + _P1 + _P2, seed + _P2, seed, seed - _P1]
        for i, word in enumerate(words[: 4 * stripes]):
            lanes[i % 4] = mixed(lanes[i % 4], word)
        state = sum(map(_turned, lanes, (1, 7, 12, 18), [64] * 4))
        for lane in lanes:
            state = (state ^ mixed(0, lane)) * _P1 + _P4
    state += len(data)
    for word in words[4 * stripes :]:
        state = _turned(state ^ mixed(0, word), 27, 64) * _P1 + _P4
    if len(rest := data[8 * len(words) :]) >= 4:
        state = _turned(state ^ int.from_bytes(rest[:4], "little") * _P1, 23, 64) * _P2 + _P3
    for byte in rest[len(rest) // 4 * 4 :]:
        state = _turned(state ^ byte * _P5, 11, 64) * _P1
    for shift, factor in ((33, _P2), (29, _P3), (32, 1)):
        state = ((state & _M64) ^ (state & _M64) >> shift) * factor
    return state & _M64


def _bytes_of(value: Any, kind: DataType) -> bytes:
    if kind in (dt.STRING, dt.BINARY):
        return bytes(value.encode() if kind is dt.STRING else value)
    if kind.is_floating:
        return struct.pack(
            "<f" if kind is dt.FLOAT else "<d", value + 0.0 if value == value else math.nan
        )
    if kind.name == "decimal":
        number = int(value.scaleb(kind.scale, EXACT))
        size = (number if number >= 0 else ~number).bit_length() // 8 + 1
        return (
            struct.pack("<q", number)
            if kind.precision <= 18
            else number.to_bytes(size, signed=True)
        )
    if kind.is_timestamp:
        return struct.pack("<q", (value - EPOCH) // timedelta.resolution)
    if kind.is_interval or kind.name in dt.COMPUTED:
        raise OutOfModel(f"the hash of the type {kind}")
    number = (value - EPOCH.date()).days if kind is dt.DATE else value
    return struct.pack("<q" if kind is dt.BIGINT else "<i", number)


def _hashed(mix: Hash, value: Any, kind: DataType, seed: int) -> int:
    if value is None or not kind.is_nested:
        return seed if value is None else mix(_bytes_of(value, kind), seed)
    for i, part in enumerate(value):
        seed = _hashed(mix, part, kind.parts[i if kind.name == "struct" else 0], seed)
    return seed


def long_hash(value: Any, kind: DataType) -> int:
    """Return `xxhash64` without its sign."""
    return _hashed(_xxhash, value, kind, 42)


def _hash_function(name: str, mix: Hash, result: DataType) -> None:
    @rule(name)
    def typing(settings: Settings, *args: Expr) -> Expr:
        require_count(name, len(args), 1, math.inf)
        if any(arg.type.has_map for arg in args):
            mismatch("HASH_MAP_TYPE", f"`{name}` does not take maps")
        return call(name, settings, args, result, False)

    @code(name, strict=False)
    def compute(call: Call, *values: Any) -> int:
        row = dt.struct(("", arg.type, True) for arg in call.args)
        return wrapped(_hashed(mix, values, row, 42), result)


_hash_function("hash", _murmur, dt.INT)
_hash_function("xxhash64", _xxhash, dt.BIGINT)


def uniform_draws(seed: int) -> Iterator[float]:
    """Yield what `rand` gives in a partition, whose number has been added to the seed."""
    data = (seed & _M64).to_bytes(8)
    low = _murmur(data, 0x3C074A61)
    state = _murmur(data, low) << 32 | low
    while True:
        halves = []
        for bits in (26, 27):
            state ^= state << 21 & _M64
            state ^= state >> 35
            state ^= state << 4 & _M64
            halves.append(state & (2**bits - 1))
        yield ((halves[0] << 27) + halves[1]) / 2**53


def normal_draws(seed: int) -> Iterator[float]:
    uniform = uniform_draws(seed)
    while True:
        a, b = 2 * next(uniform) - 1, 2 * next(uniform) - 1
        if 0 < (square := a * a + b * b) < 1:
            yield from (side * math.sqrt(-2 * math.log(square) / square) for side in (a, b))


def uuid_draws(seed: int) -> Iterator[str]:
    """Spark and Python share the Mersenne Twister, but read a seed's halves in opposite orders."""
    chance = random.Random(_turned(seed, 32, 64))
    while True:
        words = b"".join(chance.getrandbits(32).to_bytes(4) for _ in range(4))
        yield str(uuid.UUID(bytes=words, version=4))
