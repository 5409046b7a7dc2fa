"""Generators for the functions that appear as layers."""

from typing import Any

import numpy as np
import tensorflow as tf

from formats.drawing import Draw, generator


@generator
def node_layers(d: Draw) -> Any:
    """Keras 2.3 and older made such layers by themselves."""
    x = d.floats(3, 4)
    if d.version == 3:
        return x * 2
    holder = d.keras.src.engine.base_layer.TensorFlowOpLayer
    floats = {"T": {"type": "DT_FLOAT"}}
    scaling = {"name": "mul", "op": "Mul", "input": ["a", "b"], "attr": floats}
    attributes = floats | {"Tidx": {"type": "DT_INT32"}, "keep_dims": {"b": d.flag()}}
    mean = {"name": "mean", "op": "Mean", "input": ["a", "b"], "attr": attributes}
    scaled = holder(scaling, "mul", constants={0: np.float32(0.5)})([x])
    return holder(mean, "mean", constants={1: np.array([1], np.int32)})([scaled])


@generator
def operations(d: Draw) -> Any:
    x, y = d.floats(3, 4), d.floats(3, 4)
    common = [x * 2 + y, 1 - x / 3, x[:, 1], x[:, :2, ::-1], x[:, None], -x, abs(x) ** 1.5]
    if d.version == 2:
        return [
            *common,
            *tf.split(x, [1, 3], axis=2),
            tf.reduce_mean(x, axis=1, keepdims=d.flag()),
            tf.concat([x, y], 1),
            tf.stack([x, y], axis=-1),
            tf.reshape(x, [tf.shape(x)[0], 12]),
            tf.matmul(x, y, transpose_b=True),
            tf.transpose(x, [0, 2, 1]),
            tf.where(x > 0, x, y),
            tf.clip_by_value(tf.nn.silu(x), -0.1, 0.5),
            tf.cast(tf.expand_dims(x * 9, 1), "int32"),
        ]
    ops = d.keras.ops
    return [
        *common,
        *ops.split(x, [1], axis=2),
        ops.mean(x, axis=1, keepdims=d.flag()),
        ops.concatenate([x, y], 1),
        ops.stack([x, y], axis=-1),
        ops.reshape(x, (-1, 12)),
        ops.matmul(x, ops.transpose(y, (0, 2, 1))),
        ops.where(x > 0, x, y),
        ops.clip(ops.silu(x), -0.1, 0.5),
        ops.gelu(x),
        ops.cast(ops.expand_dims(x * 9, 1), "int32"),
    ]


def list_tensorflow_functions(x: Any, y: Any, places: Any) -> list[Any]:
    return [
        x[:, : tf.shape(y)[1] - 1, tf.shape(y)[1]],
        tf.argmax(x, 1),
        tf.cumsum(x, 2, exclusive=True),
        tf.gather(x, places, axis=2, batch_dims=1),
        tf.image.resize(x[:, :, :, None], (5, 5)),
        tf.math.l2_normalize(x, 1),
        tf.math.reduce_std(x, 1),
        tf.nn.depth_to_space(x[:, None], 2),
        tf.nn.softmax(x, 1),
        tf.one_hot(places, 4),
        tf.pad(x, [[0, 0], [1, 2], [2, 0]], "REFLECT"),
        tf.reduce_logsumexp(x, 2),
        tf.reverse(x, [1]),
        tf.roll(x, 1, 2),
        tf.tile(x, [1, 2, 1]),
    ]


@generator
def more_operations(d: Draw) -> Any:
    x, y, places = d.floats(3, 4), d.floats(3, 4), d.tokens(2, 4)
    if d.version == 2:
        return list_tensorflow_functions(x, y, places)
    ops = d.keras.ops
    return [
        ops.arctan2(x, y) + ops.sinh(x) + ops.log2(y * y),
        ops.argmin(x, d.choice(1, -1), keepdims=d.flag()),
        ops.cumsum(x, d.choice(None, 2)),
        ops.einsum("abc,adc->abd", x, y),
        ops.flip(x, d.choice(None, 1)),
        ops.image.resize(x[..., None], (5, 5)),
        ops.log_softmax(x, 1),
        ops.logsumexp(x, 2, d.flag()),
        ops.normalize(x),
        ops.one_hot(places, 4),
        ops.pad(x, [[0, 0], [1, 2], [2, 0]], d.choice("constant", "reflect")),
        ops.repeat(x, 2, d.choice(1, 2)),
        ops.roll(x, 1, d.choice(None, 2)),
        ops.round(x, 1),
        ops.std(x, 1),
        ops.swapaxes(x, 1, -1),
        ops.take(x, places - 1, 2),
        ops.tile(x, [2, 1]),
    ]


@generator
def mixed_precision(d: Draw) -> Any:
    """The weights and the input are whole numbers, so that nothing is rounded."""
    layer = d.layers.Dense(3, dtype="mixed_float16")
    x = layer(d.layers.CategoryEncoding(4, "count")(d.tokens(5, 4)))
    d.finish = lambda: layer.set_weights([np.round(4 * weight) for weight in layer.get_weights()])
    return [x, d.layers.Activation("linear", dtype="float32")(x)]
