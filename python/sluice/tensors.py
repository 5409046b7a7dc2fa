"""Arrays on their way to a model and back."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sluice.errors import InvalidArgumentError

_STRING = 7
_BFLOAT16 = 14
# By the numbers in `sluice_dtype`.
_DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", _STRING: "object",
    8: "complex64", 9: "int64", 10: "bool", _BFLOAT16: "float32", 17: "uint16", 18: "complex128",
    19: "float16", 22: "uint32", 23: "uint64",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """An input, an output or a variable. Strings are `bytes` objects, and bfloat16 is float32."""

    name: str
    dtype: np.dtype[Any]
    # None is a size that each call chooses.
    shape: tuple[int | None, ...]
    _code: int = field(repr=False)


def describe(name: str, code: int, sizes: list[int]) -> TensorSpec:
    return TensorSpec(
        name, np.dtype(_DTYPES[code]), tuple(None if size < 0 else size for size in sizes), code
    )


def _to_strings(spec: TensorSpec, value: object) -> tuple[tuple[bytes, ...], tuple[int, ...]]:
    array = np.asarray(value, object)
    if not all(isinstance(item, str | bytes) for item in array.flat):
        raise InvalidArgumentError(f"'{spec.name}' must hold str or bytes")
    return tuple(item.encode() if isinstance(item, str) else item for item in array.flat), array.shape


def _view(spec: TensorSpec, value: Any) -> NDArray[Any]:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        if not hasattr(value, "__array__"):
            raise InvalidArgumentError(f"'{spec.name}' cannot be read from the CPU: {error}") from error
        return np.asarray(value)


def _convert(spec: TensorSpec, array: NDArray[Any], casting: Literal["same_kind", "unsafe"]) -> NDArray[Any]:
    if array.size > 0 and array.dtype.kind in "iu" and spec.dtype.kind in "iu":
        limits = np.iinfo(spec.dtype)
        if int(array.min()) < limits.min or int(array.max()) > limits.max:
            raise InvalidArgumentError(f"'{spec.name}' is {spec.dtype}, which cannot hold the values given")
    elif array.size > 0 and not np.can_cast(array.dtype, spec.dtype, casting):
        raise InvalidArgumentError(f"'{spec.name}' must be {spec.dtype}, but is {array.dtype}")
    return array.astype(spec.dtype, order="C")


def _round_to_bfloat16(array: NDArray[np.float32]) -> NDArray[np.uint16]:
    bits = array.reshape(-1).view(np.uint32)
    rounded = np.where(np.isnan(array).reshape(-1), bits | 0x40_0000, bits + 0x7FFF + (bits >> 16 & 1))
    return (rounded >> 16).astype(np.uint16).reshape(array.shape)


def lend(spec: TensorSpec, value: Any, casting: Literal["same_kind", "unsafe"] = "same_kind") -> object:
    """What the extension takes. A dense array of the right type is not copied."""
    if spec._code == _STRING:
        return _to_strings(spec, value)
    array = value if type(value) is np.ndarray else _view(spec, value)
    if array.dtype != spec.dtype:
        array = _convert(spec, array, casting)
    elif not (array.flags.c_contiguous and array.flags.aligned):
        array = array.copy()
    return _round_to_bfloat16(array) if spec._code == _BFLOAT16 else array


def adopt(spec: TensorSpec, data: Any, shape: list[int]) -> NDArray[Any]:
    """An array over the memory that the model has written."""
    if spec._code == _STRING:
        return np.array(data, object).reshape(shape)
    if spec._code == _BFLOAT16:
        bits = np.ndarray(math.prod(shape), np.uint16, data).astype(np.uint32)
        return (bits << 16).view(np.float32).reshape(shape)
    return np.ndarray(shape, spec.dtype, data)
