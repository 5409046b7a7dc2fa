"""Calls a compiled shared library through the table in sluice.h."""

import ctypes
import math
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from differential import dtypes
from differential.case import Outcome, Value

_STATUSES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE"),
    *("UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
)
_DTYPES = {
    **{1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "string"},
    **{8: "complex64", 9: "int64", 10: "bool", 14: "bfloat16", 17: "uint16", 18: "complex128"},
    **{19: "float16", 22: "uint32", 23: "uint64"},
}
_DTYPE_NUMBERS = {name: number for number, name in _DTYPES.items()}


def get_status_name(code: int) -> str:
    return _STATUSES[code]


class _String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("capacity", c_size_t),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * 16),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("owner", c_void_p),
    )


class _Options(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("threads", c_int32), ("allocator", c_void_p * 3))


class _Api(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        ("entry", c_void_p),
        ("create", CFUNCTYPE(c_int32, POINTER(_Options), POINTER(c_void_p))),
        ("destroy", CFUNCTYPE(None, c_void_p)),
        ("call", CFUNCTYPE(c_int32, c_void_p, c_int32, c_void_p, c_void_p)),
        ("release", CFUNCTYPE(None, POINTER(_Tensor))),
        ("error", CFUNCTYPE(c_char_p)),
    )


def _make_tensor(value: Value, buffers: list[Any]) -> _Tensor:
    """The tensor's memory is added to `buffers`, which must outlive it."""

    def hold(data: bytes) -> int:
        buffers.append(ctypes.create_string_buffer(data, len(data) + 16))
        return ctypes.addressof(buffers[-1])

    if value.dtype == "string":
        data = b"".join(bytes(_String(hold(item), len(item))) for item in value.array.flat)
    else:
        data = dtypes.to_bytes(value.array, value.dtype)
    dtype = _DTYPE_NUMBERS[value.dtype.removeprefix("q")]
    return _Tensor(data=hold(data), dtype=dtype, rank=value.array.ndim, shape=value.array.shape)


def _read_tensor(tensor: _Tensor) -> Value:
    dtype = _DTYPES[tensor.dtype]
    shape = tuple(tensor.shape[: tensor.rank])
    count = math.prod(shape)
    if dtype == "string":
        items = ctypes.cast(tensor.data, POINTER(_String))[:count]
        strings = [ctypes.string_at(item.data or 0, item.length) for item in items]
        return Value(dtype, np.array(strings, object).reshape(shape))
    width = 2 if dtype == "bfloat16" else dtypes.get_storage(dtype).itemsize
    return Value(dtype, dtypes.from_bytes(ctypes.string_at(tensor.data or 0, count * width), dtype, shape))


def _point_to(tensors: list[_Tensor]) -> Any:
    return (c_void_p * len(tensors))(*map(ctypes.addressof, tensors))


class Instance:
    def __init__(self, library: Path) -> None:
        get_api = ctypes.CDLL(str(library)).sluice_model_api
        get_api.restype = POINTER(_Api)
        self._api = get_api(1).contents
        self._handle = c_void_p()
        if self._api.create(_Options(ctypes.sizeof(_Options), threads=2), self._handle) != 0:
            raise RuntimeError(self._api.error())

    def close(self) -> None:
        self._api.destroy(self._handle)

    def call(self, entry: int, values: list[Value], output_count: int) -> Outcome:
        buffers: list[Any] = []
        inputs = [_make_tensor(value, buffers) for value in values]
        outputs = [_Tensor() for _ in range(output_count)]
        status = self._api.call(self._handle, entry, _point_to(inputs), _point_to(outputs))
        if status != 0:
            return Outcome(get_status_name(status), message=self._api.error().decode(errors="replace"))
        outcome = Outcome(values=[_read_tensor(tensor) for tensor in outputs])
        for tensor in outputs:
            self._api.release(tensor)
        return outcome
