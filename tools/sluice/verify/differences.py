"""When two results count as the same."""

import sys
from typing import Any, TextIO

import numpy as np

# Types that are coarser than float32 may differ by about two of their roundings.
_TOLERANCES = {"float16": 2e-3, "bfloat16": 1.6e-2}
_USUAL_TOLERANCE = 1e-4


def describe_difference(
    ours: Any, theirs: Any, tolerance: float | None, peer: str = "TensorFlow"
) -> str | None:
    """Floats may differ by the tolerance times the largest magnitude in the peer's result."""
    theirs = np.asarray(theirs)
    if ours.shape != theirs.shape:
        return f"its shape is {list(ours.shape)} in Sluice and {list(theirs.shape)} in {peer}"
    if tolerance is None:
        tolerance = _TOLERANCES.get(theirs.dtype.name, _USUAL_TOLERANCE)
    theirs = theirs.astype(bytes if ours.dtype.kind == "S" else ours.dtype)
    if ours.dtype.kind in "fc":
        largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
        # Denormals count as zeros, but those of float16 are ordinary numbers to float32.
        limits = np.finfo(ours.dtype)
        least = float(limits.smallest_subnormal if ours.dtype == np.float16 else limits.tiny)
        wide = np.result_type(ours, np.float64)
        allowed = tolerance * largest + least
        differs = ~np.isclose(ours.astype(wide), theirs.astype(wide), rtol=0, atol=allowed, equal_nan=True)
    else:
        differs = np.asarray(ours != theirs)
    if not differs.any():
        return None
    index = tuple(map(int, np.argwhere(differs)[0]))
    return (
        f"{differs.sum()} of {differs.size} elements differ; the first, at {list(index)}, "
        f"is {ours[index]!s} in Sluice and {theirs[index]!s} in {peer}"
    )


def show(text: str, stream: TextIO = sys.stdout) -> None:
    """A name in a model may hold characters that command a terminal."""
    letters = (item if item.isprintable() else ascii(item)[1:-1] for item in text)
    print("".join(letters), file=stream, flush=True)
