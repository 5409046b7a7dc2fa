"""Seeded random graphs that reach the fuser's and the code generator's corners. NumPy gives their values."""

import random

import numpy as np

import reference
from graphs import Graph

# Around the widths of vectors, panels and tiles.
SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32, 33, 48, 70]
MOST_ELEMENTS = 60_000

UNARY = {
    "Relu": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "Softsign": lambda x: x / (1 + np.abs(x)),
}
BINARY = {"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "Maximum": np.maximum}


class RandomGraph(Graph):
    """Each step takes a tensor and returns a new one, or None if it does not apply."""

    def __init__(self, seed):
        super().__init__()
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = np.float64 if self.random.random() < 0.1 else np.float32
        self.dynamism = self.random.choice([0, 0, 0.4, 1])
        self.tensors = []

    def build(self, steps):
        """Returns the tensors to fetch."""
        rank = self.random.choice([1, 2, 2, 3, 3, 4, 4, 4])
        shape = [self.random.choice(SIZES[: 15 if axis >= rank - 2 else 9]) for axis in range(rank)]
        self.tensors.append(self.feed(self.normal(shape)))
        choices = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        choices += [self.step_unary, self.step_binary] * 3 + [self.step_normalize, self.step_matmul]
        while len(self.tensors) <= steps:
            x = self.tensors[-1] if self.random.random() < 0.85 else self.random.choice(self.tensors)
            result = self.random.choice(choices)(x)
            if result and result.value.size <= MOST_ELEMENTS and np.abs(result.value).max(initial=0) < 30:
                self.tensors.append(result)
        return [self.tensors[-1], *self.random.sample(self.tensors[:-1], self.random.choice([0, 0, 2]))]

    def normal(self, shape, scale=1.0):
        return np.asarray(self.numbers.standard_normal(shape) * scale, self.dtype)

    def feed(self, value):
        return self.input(value, [axis for axis in range(value.ndim) if self.random.random() < self.dynamism])

    def operand(self, value):
        return self.constant(value) if self.random.random() < 0.6 else self.feed(value)

    def pick_axis(self, x):
        return self.random.choice([*range(x.rank), x.rank - 1])

    def binary(self, op, a, b):
        return self.op(op, [a, b], BINARY[op](a.value, b.value))

    def reduce(self, op, x, axes, keep):
        function = {"Sum": np.sum, "Mean": np.mean, "Max": np.max, "Min": np.min}[op]
        return self.op(op, [x, axes], function(x.value, tuple(axes), keepdims=keep), keep_dims=keep)

    def step_unary(self, x):
        op = self.random.choice(list(UNARY))
        return self.op(op, [x], UNARY[op](x.value))

    def step_binary(self, x):
        others = [other for other in self.tensors if other.shape == x.shape]
        shape = [
            size if self.random.random() < 0.6 else 1 for size in x.shape[self.random.randint(0, x.rank) :]
        ]
        other = self.random.choice(others) if self.random.random() < 0.4 else self.operand(self.normal(shape))
        return self.binary(self.random.choice(list(BINARY)), *self.random.sample([x, other], 2))

    def step_select(self, x):
        mask = self.operand(np.asarray(self.numbers.random(x.shape[-1:]) < 0.5))
        other = self.operand(self.normal([]))
        return self.op("SelectV2", [mask, x, other], np.where(mask.value, x.value, other.value), T=self.dtype)

    def step_transpose(self, x):
        order = self.random.sample(range(x.rank), x.rank)
        return self.op("Transpose", [x, order], x.value.transpose(order))

    def step_reshape(self, x):
        shape, rest = [], x.value.size
        for _ in range(self.random.randint(0, 3)):
            shape.insert(0, self.random.choice([size for size in SIZES if rest % size == 0]))
            rest //= shape[0]
        return self.op("Reshape", [x, [-1, *shape]], x.value.reshape(-1, *shape))

    def step_slice(self, x):
        parts = []
        for size in x.shape:
            first = self.random.randint(0, size // 2)
            forms = [(0, size, 1), (0, size, 1), (first, size, 1), (first, size, 2), (-1, -size - 1, -1)]
            parts.append(self.random.choice(forms))
        bounds = [[part[index] for part in parts] for index in range(3)]
        value = x.value[tuple(slice(*part) for part in parts)]
        return self.op("StridedSlice", [x, *bounds], value, Index=np.int32)

    def step_pad(self, x):
        margins = np.int32([[self.random.choice([0, 0, 1, 3]) for _ in "ab"] for _ in x.shape])
        return x.rank and self.op("Pad", [x, margins], np.pad(x.value, margins))

    def step_concat(self, x):
        if not x.rank:
            return None
        axis = self.pick_axis(x)
        shape = [
            self.random.choice([0, *SIZES[:9]]) if at == axis else size for at, size in enumerate(x.shape)
        ]
        parts = self.random.sample([x, self.operand(self.normal(shape)), self.step_unary(x)], 3)
        return self.op("ConcatV2", [*parts, axis], np.concatenate([part.value for part in parts], axis), N=3)

    def step_tile(self, x):
        multiples = [self.random.choice([1, 1, 2]) for _ in x.shape]
        return self.op("Tile", [x, multiples], np.tile(x.value, multiples))

    def step_gather(self, x):
        if not x.rank:
            return None
        axis = self.pick_axis(x)
        shape = self.random.choice([[], [5], [2, 9]][: 2 if x.rank > 3 else 3])
        indices = self.operand(np.asarray(self.numbers.integers(0, x.shape[axis], shape)))
        types = {"Tparams": self.dtype, "Tindices": np.int64, "Taxis": np.int32}
        return self.op("GatherV2", [x, indices, axis], np.take(x.value, indices.value, axis), **types)

    def step_segment_sum(self, x):
        if not x.rank:
            return None
        segments = self.operand(self.numbers.integers(-1, 4, x.shape[0]))
        value = np.stack([x.value[segments.value == segment].sum(0) for segment in range(4)])
        return self.op("UnsortedSegmentSum", [x, segments, 4], value, Tindices=np.int64)

    def step_cumsum(self, x):
        axis = x.rank and self.pick_axis(x)
        return x.rank and self.op("Cumsum", [x, axis], np.cumsum(x.value, axis))

    def step_reduce(self, x):
        axes = self.random.sample(range(x.rank), self.random.randint(0, min(x.rank, 2)))
        return self.reduce(
            self.random.choice(["Sum", "Mean", "Max", "Min"]), x, axes, self.random.random() < 0.5
        )

    def step_normalize(self, x):
        if not x.rank:
            return None
        axes = self.random.choice([[x.rank - 1], list(range(self.pick_axis(x), x.rank)), [self.pick_axis(x)]])
        summary = self.reduce(self.random.choice(["Mean", "Max"]), x, axes, True)
        return self.binary("Sub", x, self.step_unary(summary) if self.random.random() < 0.5 else summary)

    def step_softmax(self, x):
        powers = np.exp(x.value)
        return x.rank and self.op("Softmax", [x], powers / powers.sum(-1, keepdims=True))

    def step_matmul(self, x):
        if x.rank < 2:
            return None
        adj_x, adj_y = (self.random.random() < 0.3 for _ in "xy")
        left = x.value.swapaxes(-1, -2) if adj_x else x.value
        batch = self.random.choice([[], [self.random.choice([size, size, 1]) for size in x.shape[:-2]]])
        shape = [*batch, left.shape[-1], self.random.choice(SIZES)]
        if np.prod(shape) > MOST_ELEMENTS:
            return None
        right = self.normal(shape, left.shape[-1] ** -0.5)
        other = self.operand(right.swapaxes(-1, -2) if adj_y else right)
        return self.op("BatchMatMulV2", [x, other], left @ right, adj_x=adj_x, adj_y=adj_y)

    def pick_window(self, x):
        taps = [self.random.choice([1, 2, 3, 3, 5]) for _ in "hw"]
        strides = [self.random.choice([1, 1, 2, 3])] * 2
        dilations = [self.random.choice([1, 1, 2]) if strides[0] == 1 else 1 for _ in "hw"]
        fits = all((taps[axis] - 1) * dilations[axis] < x.shape[axis + 1] for axis in (0, 1))
        return taps, strides, dilations, self.random.choice(["SAME", "VALID"]) if fits else "SAME"

    def step_conv(self, x):
        if x.rank != 4 or x.shape[3] > 70:
            return None
        taps, *settings = self.pick_window(x)
        # The number of groups follows from the channels, so it needs them to be static.
        groups = (
            self.random.choice([n for n in (1, 1, 2, 3) if x.shape[3] % n == 0]) if not self.dynamism else 1
        )
        shape = [*taps, x.shape[3] // groups, groups * self.random.choice(SIZES)]
        kernel = self.normal(shape, np.prod(shape[:3]) ** -0.5)
        return reference.conv(self, x, self.random.choice([self.constant, self.input])(kernel), *settings)

    def step_depthwise(self, x):
        if x.rank != 4:
            return None
        taps, *settings = self.pick_window(x)
        kernel = self.constant(self.normal([*taps, x.shape[3], self.random.choice([1, 1, 2])], 0.4))
        return reference.depthwise(self, x, kernel, *settings)

    def step_pool(self, x):
        if x.rank != 4:
            return None
        taps, strides, _, padding = self.pick_window(x)
        return reference.pool(self, self.random.choice(["MaxPool", "AvgPool"]), x, taps, strides, padding)
