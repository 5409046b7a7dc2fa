"""Element types go by TensorFlow's names, since NumPy lacks some of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

HALVES = ("float16", "bfloat16")
FLOATS = ("float32", "float64", *HALVES)
COMPLEX = ("complex64", "complex128")
SIGNED = ("int32", "int64", "int16", "int8")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = (*SIGNED, *UNSIGNED)
INDICES = ("int32", "int64")
REALS = (*FLOATS, *INTEGERS)
NUMBERS = (*REALS, *COMPLEX)
ALL = (*NUMBERS, "bool", "string")
QUANTIZED = ("quint8", "qint8", "quint16", "qint16", "qint32")

_PROTO_NAMES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}


def get_proto_name(dtype: str) -> str:
    return "DT_" + _PROTO_NAMES.get(dtype, dtype.upper())


def get_storage(dtype: str) -> np.dtype[Any]:
    """The type of an array that holds such elements. Strings are `bytes` objects."""
    return np.dtype({"bfloat16": "float32", "string": "object"}.get(dtype, dtype.removeprefix("q")))


def guess_dtype(value: Any) -> str:
    """Python's numbers have 32 bits, as in TensorFlow."""
    dtype = np.asarray(value).dtype
    if dtype.kind in "OSU":
        return "string"
    if isinstance(value, np.ndarray | np.generic):
        return dtype.name
    if np.size(value) == 0:
        return "int32"
    return {"b": "bool", "i": "int32", "f": "float32", "c": "complex64"}[dtype.kind]


def convert(value: Any, dtype: str) -> Array:
    """Makes an array whose elements are exactly those that a tensor of `dtype` would hold."""
    if dtype == "string":
        strings = np.array(value, object)
        items = [item.encode() if isinstance(item, str) else bytes(item) for item in strings.flat]
        return np.array(items, object).reshape(strings.shape)
    with np.errstate(all="ignore"):
        array = np.array(value, get_storage(dtype), order="C")
    return from_bytes(to_bytes(array, dtype), dtype, array.shape) if dtype == "bfloat16" else array


def to_bytes(array: Array, dtype: str) -> bytes:
    if dtype == "bfloat16":
        return (array.reshape(-1).view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return array.tobytes()


def from_bytes(data: bytes, dtype: str, shape: tuple[int, ...]) -> Array:
    if dtype == "bfloat16":
        return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return np.frombuffer(data, get_storage(dtype)).reshape(shape).copy()
