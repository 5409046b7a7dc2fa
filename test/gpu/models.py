"""The benchmark's models, written once for every engine."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Tensor = Any
Step = Callable[[Tensor, list[Tensor]], list[Tensor]]

PERIOD = 4099
"""Weights repeat after so many values, so a bundle holds only those, and unpacking makes the rest."""
LEARNING_RATE = 1e-3
PRECISIONS = {"float32": 1e-4, "tf32": 1e-2, "bf16": 1e-1}
"""With how far a result may be from Sluice's in float32, as a share of its largest value."""


def draw(seed: int, shape: tuple[int, ...], scale: float = 1) -> np.ndarray:
    values = np.random.default_rng(seed).standard_normal(PERIOD, np.float32) * np.float32(scale)
    return np.resize(values, shape)


class Ops(ABC):
    """An engine's ops. Its tensors also have `shape` and the operators + - * / and @."""

    def __init__(self) -> None:
        self.drawn = 0
        self.is_training = False

    def weights(self, *shape: int, scale: float | None = None) -> Tensor:
        """A filter is [height, width, inputs, outputs]."""
        self.drawn += 1
        scale = scale or (math.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.1)
        return self.keep(self.drawn, lambda: draw(self.drawn, shape, scale))

    def dense(self, x: Tensor, units: int) -> Tensor:
        return self.affine(x, self.weights(x.shape[-1], units), self.weights(units))

    def conv(self, x: Tensor, channels: int, size: int = 1, stride: int = 1, groups: int = 1) -> Tensor:
        """With a bias, as after batch normalisation has been folded."""
        kernel = self.weights(size, size, self.count_channels(x) // groups, channels)
        return self.convolve(x, kernel, self.weights(channels), stride, groups)

    def norm(self, x: Tensor) -> Tensor:
        return self.layer_norm(x, self.weights(x.shape[-1], scale=1), self.weights(x.shape[-1]))

    def to_images(self, x: Tensor) -> Tensor:
        """From [batch, height, width, channels] to the engine's own layout."""
        return x

    def from_images(self, x: Tensor) -> Tensor:
        return x

    def count_channels(self, images: Tensor) -> int:
        return int(images.shape[-1])

    @abstractmethod
    def keep(self, number: int, make: Callable[[], np.ndarray]) -> Tensor: ...
    @abstractmethod
    def affine(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor: ...
    @abstractmethod
    def convolve(self, x: Tensor, kernel: Tensor, bias: Tensor, stride: int, groups: int) -> Tensor: ...
    @abstractmethod
    def max_pool(self, x: Tensor, size: int) -> Tensor:
        """With a stride of 2."""

    @abstractmethod
    def mean(self, x: Tensor, axes: tuple[int, ...]) -> Tensor: ...
    @abstractmethod
    def reshape(self, x: Tensor, *shape: int) -> Tensor: ...
    @abstractmethod
    def transpose(self, x: Tensor, *axes: int) -> Tensor: ...
    @abstractmethod
    def columns(self, x: Tensor, parts: int) -> list[Tensor]: ...
    @abstractmethod
    def apply(self, function: str, x: Tensor) -> Tensor:
        """One of relu, relu6, gelu, sigmoid, tanh and softmax."""

    @abstractmethod
    def layer_norm(self, x: Tensor, gain: Tensor, shift: Tensor) -> Tensor: ...
    @abstractmethod
    def scan(self, step: Step, x: Tensor, state: list[Tensor]) -> Tensor:
        """Runs `step` on each row of `x`, and stacks the first part of each new state."""

    @abstractmethod
    def cross_entropy(self, logits: Tensor) -> Tensor:
        """The mean, where row i has the label i modulo the classes."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return self.apply("softmax", q @ self.transpose(k, 0, 1, 3, 2) * q.shape[-1] ** -0.5) @ v


def resnet(ops: Ops, x: Tensor, stages: tuple[tuple[int, int], ...]) -> Tensor:
    relu = partial(ops.apply, "relu")
    x = ops.max_pool(relu(ops.conv(ops.to_images(x), stages[0][0], 7, 2)), 3)
    for stage, (width, blocks) in enumerate(stages):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            skip = x if block else ops.conv(x, 4 * width, 1, stride)
            x = relu(ops.conv(relu(ops.conv(relu(ops.conv(x, width)), width, 3, stride)), 4 * width) + skip)
    return ops.dense(ops.mean(ops.from_images(x), (1, 2)), 1000)


def mobilenet(ops: Ops, x: Tensor, stages: tuple[tuple[int, int, int, int], ...]) -> Tensor:
    relu6 = partial(ops.apply, "relu6")
    x = relu6(ops.conv(ops.to_images(x), 32, 3, 2))
    for expansion, channels, blocks, stride in stages:
        for block in range(blocks):
            wide = expansion * ops.count_channels(x)
            y = x if expansion == 1 else relu6(ops.conv(x, wide))
            y = ops.conv(relu6(ops.conv(y, wide, 3, 1 if block else stride, groups=wide)), channels)
            x = x + y if block else y
    return ops.dense(ops.mean(ops.from_images(relu6(ops.conv(x, 4 * channels))), (1, 2)), 1000)


def encoder(ops: Ops, x: Tensor, layers: int) -> Tensor:
    batch, length, width = x.shape
    x = ops.reshape(x, -1, width)
    for _ in range(layers):
        heads = [ops.reshape(ops.dense(x, width), batch, length, width // 64, 64) for _ in "qkv"]
        mixed = ops.attend(*(ops.transpose(part, 0, 2, 1, 3) for part in heads))
        x = ops.norm(x + ops.dense(ops.reshape(ops.transpose(mixed, 0, 2, 1, 3), -1, width), width))
        x = ops.norm(x + ops.dense(ops.apply("gelu", ops.dense(x, 4 * width)), width))
    return x


def lstm(ops: Ops, x: Tensor, units: int) -> Tensor:
    from_input, from_state, bias = (
        ops.weights(x.shape[-1], 4 * units),
        ops.weights(units, 4 * units),
        ops.weights(4 * units),
    )
    sigmoid, tanh = partial(ops.apply, "sigmoid"), partial(ops.apply, "tanh")

    def step(row: Tensor, state: list[Tensor]) -> list[Tensor]:
        i, j, f, o = ops.columns(ops.affine(row, from_input, bias) + state[0] @ from_state, 4)
        cell = state[1] * sigmoid(f) + sigmoid(i) * tanh(j)
        return [tanh(cell) * sigmoid(o), cell]

    return ops.scan(step, x, [ops.weights(x.shape[1], units) for _ in "hc"])


def norm_gelu_softmax(ops: Ops, x: Tensor) -> Tensor:
    return ops.apply("softmax", ops.apply("gelu", ops.norm(x)))


def lenet_loss(ops: Ops, x: Tensor, channels: int) -> Tensor:
    x = ops.to_images(x)
    for outputs in (channels, 2 * channels):
        x = ops.max_pool(ops.apply("relu", ops.conv(x, outputs, 5)), 2)
    x = ops.apply("relu", ops.dense(ops.reshape(ops.from_images(x), x.shape[0], -1), 32 * channels))
    return ops.cross_entropy(ops.dense(x, 10))


@dataclass
class Model:
    shape: tuple[int, ...]
    build: Callable[[Ops, Tensor], Tensor]
    trains: bool = False
    """Each call gives the loss, and makes a step of gradient descent."""


def get_models(is_small: bool) -> dict[str, Model]:
    """The small ones are for the stand-ins."""
    if is_small:
        return {
            "resnet": Model((2, 16, 16, 3), partial(resnet, stages=((8, 1), (16, 2)))),
            "mobilenet": Model((1, 16, 16, 3), partial(mobilenet, stages=((1, 16, 1, 1), (2, 24, 2, 2)))),
            "encoder": Model((1, 12, 128), partial(encoder, layers=1)),
            "lstm": Model((5, 1, 8), partial(lstm, units=16)),
            "norm_gelu_softmax": Model((8, 256), norm_gelu_softmax),
            "train_lenet": Model((4, 12, 12, 1), partial(lenet_loss, channels=4), trains=True),
        }
    resnet50 = partial(resnet, stages=((64, 3), (128, 4), (256, 6), (512, 3)))
    stages = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    return {
        "resnet50": Model((1, 224, 224, 3), resnet50),
        "resnet50_batch32": Model((32, 224, 224, 3), resnet50),
        "mobilenet_v2": Model((1, 224, 224, 3), partial(mobilenet, stages=stages)),
        "encoder": Model((1, 128, 768), partial(encoder, layers=6)),
        "encoder_batch16": Model((16, 128, 768), partial(encoder, layers=6)),
        "lstm": Model((100, 1, 128), partial(lstm, units=256)),
        "norm_gelu_softmax": Model((1024, 1024), norm_gelu_softmax),
        "train_lenet": Model((64, 28, 28, 1), partial(lenet_loss, channels=32), trains=True),
    }
