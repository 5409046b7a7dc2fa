"""What the benchmark's models are made with. Their weights are random."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

Tensor = Any
Network = Callable[[Tensor], Tensor]
layers = keras.layers


@dataclass
class Model:
    shape: tuple[int, ...]
    """Of the input, without the batch."""
    build: Callable[[tuple[int, ...]], Network]
    batch: int = 1
    trains: bool = False
    dynamic_axes: int = 0
    """So many leading sizes of the input are unknown until run time."""


def draw(*shape: int, scale: float = 1) -> np.ndarray:
    values: np.ndarray = np.random.default_rng(shape).standard_normal(shape, np.float32) * np.float32(scale)
    return values


def draw_weights(*shape: int) -> np.ndarray:
    return draw(*shape, scale=float(np.prod(shape[:-1])) ** -0.5)


def settle(network: Any, shape: tuple[int, ...]) -> Network:
    """Gives the biases values and batch norm real statistics, so that activations neither vanish nor grow."""
    for weight in network.trainable_weights:
        if weight.name in ("bias", "beta"):
            weight.assign(draw(*weight.shape, scale=0.1))
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
            layer.epsilon = 0.1
    network(draw(2, *shape), training=True)
    return lambda x: network(x, training=False)


def functional(shape: tuple[int, ...], connect: Network, batch: int = 1, dynamic_axes: int = 0) -> Model:
    def build(shape: tuple[int, ...]) -> Network:
        unknown = max(dynamic_axes - 1, 0)
        x = keras.Input((None,) * unknown + shape[unknown:])
        return settle(keras.Model(x, connect(x)), shape)

    return Model(shape, build, batch, dynamic_axes=dynamic_axes)


def plain(shape: tuple[int, ...], network: Network, batch: int = 1) -> Model:
    """For a function of TensorFlow's ops, whose weights are constants."""
    return Model(shape, lambda _: network, batch)
