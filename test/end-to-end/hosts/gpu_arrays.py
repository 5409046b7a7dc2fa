"""Passes arrays on the GPU from call to call. Both models double `x`."""

import numpy as np
import pytest

import sluice
from sluice.errors import FailedPreconditionError, InvalidArgumentError


class Foreign:
    """As an array of another library."""

    def __init__(self, array):
        self.array = array
        self.shape = array.shape
        self.streams = []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)


class Mislabelled:
    """NumPy describes it, so that it can have any type and strides."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        return self.array.__dlpack__()


x = np.arange(24, dtype=np.float32).reshape(3, 8)
first, second = (sluice.load("libgpu.so", gpu=number) for number in (0, 1))
doubled = Foreign(first.main.on_gpu(x))
assert doubled.shape == (3, 8)
assert doubled.__dlpack_device__() == (2, 0)
np.testing.assert_array_equal(first(doubled), 4 * x)
assert doubled.streams == [1]

target = first.main.on_gpu(0 * x)
first.main.into([target], x=doubled)
np.testing.assert_array_equal(first(target), 8 * x)
with pytest.raises(InvalidArgumentError, match=r"is \[1, 8\], but its array is \[3, 8\]"):
    first.main.into([target], x[:1])
with pytest.raises(InvalidArgumentError, match="not on a GPU"):
    first.main.into([x], x)

other = second.main.on_gpu(x)
assert other.__dlpack_device__() == (2, 1)
np.testing.assert_array_equal(second(other), 4 * x)
with pytest.raises(InvalidArgumentError, match="not in the memory of the instance's GPU"):
    first(other)
with pytest.raises(InvalidArgumentError, match="exactly the model's dtype"):
    first(Mislabelled(x.astype(np.float64)))
with pytest.raises(InvalidArgumentError, match="contiguous"):
    first(Mislabelled(x[::2]))
with pytest.raises(BufferError):
    other.__dlpack__(dl_device=(1, 0))
with pytest.raises(FailedPreconditionError, match="not compiled for a GPU"):
    sluice.load("libcpu.so").main.on_gpu(x)

# A capsule keeps the memory, and that outlasts the model.
capsule = other.__dlpack__()
del other
second.close()
del capsule
