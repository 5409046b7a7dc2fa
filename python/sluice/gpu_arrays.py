"""Arrays in a GPU's memory, which come and go by DLPack."""

from typing import Any

from sluice.errors import InvalidArgumentError
from sluice.tensors import TensorSpec, lend

# DLPack's numbers for CUDA's memory, and for its legacy default stream.
_CUDA = 2
_DEFAULT_STREAM = 1


class GpuArray:
    """A result on the GPU. `torch.from_dlpack`, and its like in JAX and CuPy, take it without a copy."""

    def __init__(self, buffer: Any, shape: list[int]) -> None:
        self._buffer = buffer
        self.shape = tuple(shape)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, number = self._buffer.device()
        return kind, number

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The call that made it has finished, so any stream may read it at once."""
        if stream == 0:
            raise ValueError("stream 0 is ambiguous for CUDA; give 1, 2 or a stream's handle")
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a GpuArray can only be shared where it is; copy the array that shares it")
        return self._buffer.capsule()

    def __repr__(self) -> str:
        return f"<sluice.GpuArray {list(self.shape)} on GPU {self.__dlpack_device__()[1]}>"


def is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == _CUDA


def borrow(spec: TensorSpec, value: Any) -> object:
    """A call starts after the default stream's work, and the array's library makes that wait for its own."""
    if not is_on_gpu(value):
        raise InvalidArgumentError(f"the array for '{spec.name}' is not on a GPU")
    return value.__dlpack__(stream=_DEFAULT_STREAM)


def lend_anywhere(spec: TensorSpec, value: Any) -> object:
    return borrow(spec, value) if is_on_gpu(value) else lend(spec, value)
