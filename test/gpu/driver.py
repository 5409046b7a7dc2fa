"""Memory on the GPU, and compiled models, through ctypes."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

CUDA_DEVICE = 2
FLOAT32 = 1


class Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)

    def call(self, function: str, *arguments: Any) -> None:
        if result := getattr(self.library, function)(*arguments):
            raise RuntimeError(f"{function} has failed with CUDA's error {result}")

    def get_name(self) -> str:
        name = ctypes.create_string_buffer(128)
        self.call("cuDeviceGetName", name, len(name), 0)
        return name.value.decode()

    def get_bandwidth(self) -> float:
        """In bytes a second, by the memory's clock and the width of its bus."""
        kilohertz, bits = ctypes.c_int(), ctypes.c_int()
        self.call("cuDeviceGetAttribute", ctypes.byref(kilohertz), 36, 0)
        self.call("cuDeviceGetAttribute", ctypes.byref(bits), 37, 0)
        return 2e3 * kilohertz.value * bits.value / 8

    def copy(self, function: str, target: int, source: int, size: int) -> None:
        self.call(function, ctypes.c_void_p(target), ctypes.c_void_p(source), ctypes.c_size_t(size), None)
        self.call("cuStreamSynchronize", None)


@cache
def get_driver() -> Driver:
    return Driver()


class Tensor(ctypes.Structure):
    """A sluice_tensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("capacity", ctypes.c_size_t),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 16),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("owner", ctypes.c_void_p),
    )

    def download(self) -> np.ndarray:
        array = np.empty(self.shape[: self.rank], np.float32)
        get_driver().copy("cuMemcpyDtoHAsync_v2", array.ctypes.data, self.data, array.nbytes)
        return array


def upload(array: np.ndarray) -> Tensor:
    """The memory lasts as long as the process."""
    address = ctypes.c_uint64()
    get_driver().call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(array.nbytes))
    get_driver().copy("cuMemcpyHtoDAsync_v2", address.value, array.ctypes.data, array.nbytes)
    return Tensor(address.value, array.nbytes, FLOAT32, array.ndim, array.shape, CUDA_DEVICE)


class Options(ctypes.Structure):
    """A sluice_options."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("threads", ctypes.c_int32),
        ("allocator", ctypes.c_void_p * 3),
        ("gpu", ctypes.c_int32),
        ("container", ctypes.c_void_p),
        ("timeout_ms", ctypes.c_int64),
        ("shares_all", ctypes.c_int64),
        ("seed", ctypes.c_int64),
        ("allows_capture", ctypes.c_int64),
    )


class Program:
    """A library that is named `model` and whose entry is `main`. Its input and output stay on the GPU."""

    def __init__(self, path: Path, x: Tensor) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.model_error.restype = ctypes.c_char_p
        self.instance = ctypes.c_void_p()
        # The peers capture their streams too.
        options = Options(ctypes.sizeof(Options), allows_capture=1)
        self.check(self.library.model_create(ctypes.byref(options), ctypes.byref(self.instance)))
        self.y = Tensor(device_type=CUDA_DEVICE)
        self.arguments = self.instance, ctypes.byref(x), ctypes.byref(self.y)

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.model_error().decode())

    def __call__(self) -> Tensor:
        self.check(self.library.model_main(*self.arguments))
        return self.y

    def close(self) -> None:
        self.library.model_release(ctypes.byref(self.y))
        self.library.model_destroy(self.instance)
