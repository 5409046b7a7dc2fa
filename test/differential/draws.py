"""Random decisions. They are recorded as numbers, of which 0 is the simplest, so a graph can be shrunk."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from differential import dtypes
from differential.dtypes import Array

Item = TypeVar("Item")
Shape = tuple[int, ...]

# Around the widths of vectors and tiles.
_LARGE_SIZES = (7, 8, 9, 15, 16, 17, 31, 33, 64, 70)
_MOST_ELEMENTS = 4000
_WORDS = (
    b"",
    b"a",
    b"b",
    b"ab",
    b"Hello",
    b"two words",
    b" 12 ",
    b"\xc3\xa9t\xc3\xa9",
    b"\0",
    b"x\xff",
    b"long" * 9,
)
_SPECIAL_FLOATS = (
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    1.5,
    2.5,
    6.0,
    1e-4,
    -30.0,
    100.0,
    np.inf,
    -np.inf,
    np.nan,
)


def _get_specials(dtype: str) -> Array:
    if dtype in dtypes.FLOATS:
        return dtypes.convert(_SPECIAL_FLOATS, dtype)
    limits = np.iinfo(dtypes.get_storage(dtype))
    return dtypes.convert(
        [0, 1, limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 1], dtype
    )


class Draws:
    def __init__(self, seed: str, replayed: Sequence[int] | None = None) -> None:
        self.choices: list[int] = []
        self._replayed = replayed
        self._random = random.Random(seed)
        self.rng = np.random.default_rng(self._random.getrandbits(64))
        """For the elements of tensors, which are not shrunk."""

    def _record(self, fresh: int, count: int) -> int:
        if self._replayed is not None:
            position = len(self.choices)
            fresh = min(self._replayed[position], count - 1) if position < len(self._replayed) else 0
        self.choices.append(fresh)
        return fresh

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + self._record(self._random.randint(0, high - low), high - low + 1)

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self._record(int(self._random.random() < probability), 2))

    def invalid(self) -> bool:
        """Says, rarely, to make the graph wrong on purpose."""
        return self.chance(0.05)

    def choice(self, options: Sequence[Item]) -> Item:
        return options[self.integer(0, len(options) - 1)]

    def permutation(self, count: int) -> list[int]:
        rest = list(range(count))
        return [rest.pop(self.integer(0, len(rest) - 1)) for _ in range(count)]

    def axis(self, rank: int) -> int:
        """It may count from the end."""
        return self.integer(0, rank - 1) - rank * self.chance(0.3)

    def size(self, empty: bool = True, large: bool = True) -> int:
        if empty and self.chance(0.04):
            return 0
        return self.choice(_LARGE_SIZES) if large and self.chance(0.15) else self.integer(1, 5)

    def shape(self, low: int = 0, high: int | None = None, empty: bool = True) -> Shape:
        """Its rank is from `low` to `high`: `shape(2)` is a matrix, and `shape()` has any rank up to 4."""
        if high is None:
            high = low or 4
        sizes: list[int] = []
        for _ in range(self.integer(low, high)):
            sizes.append(self.size(empty, large=math.prod(sizes) * max(_LARGE_SIZES) < _MOST_ELEMENTS))
        return tuple(sizes)

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        if self.chance():
            shape = shape[self.integer(0, len(shape)) :]
        return tuple(1 if self.chance(0.25) else size for size in shape)

    def specials(self, dtype: str) -> Array:
        """All the special values of a real type, or when shrunk, one."""
        values = _get_specials(dtype)
        return values if self.chance(0.9) else values[[self.integer(0, len(values) - 1)]]

    def array(
        self, dtype: str, shape: Sequence[int], low: float = -4, high: float = 4, special: bool = False
    ) -> Array:
        """Elements from `low` to `high`. Some `special` ones are infinities, NaNs, ties and types' limits."""
        shape = tuple(shape)
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype == "string":
            return dtypes.convert(self.rng.choice(np.array(_WORDS, object), shape), dtype)
        if dtype in dtypes.COMPLEX:
            part = "float32" if dtype == "complex64" else "float64"
            values = np.empty(shape, dtype)
            values.real, values.imag = (self.array(part, shape, low, high, special) for _ in range(2))
            return values
        if dtype in dtypes.FLOATS:
            values = dtypes.convert(self.rng.uniform(low, high, shape), dtype)
        else:
            limits = np.iinfo(dtypes.get_storage(dtype))
            first, last = max(int(np.ceil(low)), limits.min), min(int(high), limits.max)
            values = np.asarray(self.rng.integers(first, last, shape, limits.dtype, endpoint=True))
        if special:
            chosen = self.rng.choice(_get_specials(dtype), shape)
            values = np.where(self.rng.random(shape) < 0.3, chosen, values)
        return values
