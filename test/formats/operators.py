"""Functions of TensorFlow that become those operators of TensorFlow Lite which no layer of Keras does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

SHAPE = (2, 4, 4, 4)
SEGMENTS = [0, 0]


def to_integers(x: Any) -> Any:
    return tf.cast(x * 20, tf.int32)


def arithmetic(x: Any, y: Any) -> list[Any]:
    positive = tf.abs(x) + 0.5
    unary = [
        tf.floor,
        tf.math.ceil,
        tf.round,
        tf.sin,
        tf.cos,
        tf.sign,
        tf.square,
        tf.negative,
        tf.nn.log_softmax,
    ]
    binary = [tf.pow, tf.atan2, tf.math.floordiv, tf.math.floormod, tf.math.squared_difference, tf.divide]
    return [
        *[function(x) for function in unary],
        *[function(positive) for function in (tf.math.log, tf.sqrt, tf.math.rsqrt)],
        *[function(positive, y) for function in binary],
        tf.add_n([x, y, x]),
        tf.clip_by_value(x, -1, 1),
        tf.clip_by_value(y, 0, 1),
        tf.nn.lrn(x, 1, 0.5, 0.7, 0.3),
        tf.math.l2_normalize(x, -1),
        tf.quantization.fake_quant_with_min_max_args(x, -1, 1),
    ]


def logic(x: Any, y: Any) -> list[Any]:
    whole = to_integers(x)
    return [
        (x < y) & (x >= 0) | ~(y <= 0.5),
        tf.reduce_any(x > 1, 1),
        tf.reduce_all(x > -1, [1, 2], keepdims=True),
        tf.where(tf.equal(whole, 3)),
        whole // 3,
        tf.bitwise.bitwise_xor(whole, to_integers(y)),
        tf.bitwise.right_shift(whole, 2),
        tf.bitcast(x, tf.int32),
        tf.one_hot(whole % 3, 3, axis=1),
        tf.raw_ops.Bucketize(input=x, boundaries=[-1.0, 0.5]),
        *tf.unique(tf.reshape(whole, [-1])),
    ]


def reductions(x: Any, y: Any) -> list[Any]:
    segments = [tf.math.unsorted_segment_max, tf.math.unsorted_segment_min, tf.math.unsorted_segment_prod]
    return [
        *[function(x, [1, 3]) for function in (tf.reduce_max, tf.reduce_min, tf.reduce_prod, tf.reduce_sum)],
        tf.argmax(x, 1),
        tf.argmin(y, -1, tf.int32),
        tf.cumsum(x, 2, exclusive=True, reverse=True),
        *tf.math.top_k(x, 2),
        tf.math.segment_sum(x, SEGMENTS),
        *[function(x, SEGMENTS, 1) for function in [*segments, tf.math.unsorted_segment_sum]],
    ]


def moves(x: Any, y: Any) -> list[Any]:
    return [
        tf.nn.space_to_depth(x, 2),
        tf.nn.depth_to_space(y, 2),
        tf.batch_to_space(tf.space_to_batch(x, [2, 2], [[1, 1], [0, 2]]) * 2, [2, 2], [[0, 1], [1, 0]]),
        tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "REFLECT"),
        tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "SYMMETRIC"),
        tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], constant_values=0.5),
        tf.gather(x, [[1, 0], [3, 3]], axis=2, batch_dims=1),
        tf.gather_nd(x, [[1, 2], [0, 3]]),
        tf.scatter_nd([[2], [0]], x, [3, 4, 4, 4]),
        tf.reverse(x, [2]),
        tf.reverse_sequence(x, [3, 2], 2, 0),
        tf.slice(x, [0, 1, 0, 1], [-1, 2, 4, 2]),
        tf.tile(x, [1, 2, 1, 1]),
        *tf.unstack(y, axis=0),
    ]


def spectra(x: Any, y: Any) -> list[Any]:
    spectrum = tf.signal.rfft2d(x + y)
    return [tf.math.real(spectrum), tf.math.imag(spectrum), tf.abs(spectrum)]


def boxes(x: Any, y: Any) -> list[Any]:
    corners = tf.reshape(x, [-1, 4])
    return list(tf.image.non_max_suppression_with_scores(corners, tf.reshape(y, [-1])[:32], 5, 0.3, 0.0, 0.5))


def control_flow(x: Any, y: Any) -> list[Any]:
    grown = tf.while_loop(lambda x: tf.reduce_sum(x) < 1e3, lambda x: [x * 2 + 1], [tf.abs(x)])[0]
    return [grown, tf.cond(tf.reduce_sum(y) > 0, lambda: tf.sin(x), lambda: x * y)]


def make_counter() -> Callable[[Any, Any], list[Any]]:
    total = tf.Variable(np.ones(SHAPE, np.float32))

    def variables(x: Any, y: Any) -> list[Any]:
        before = total * y
        total.assign(total + x)
        return [before, total * 2]

    variables.kept = total  # type: ignore[attr-defined]
    return variables


def make_lookup() -> Callable[[Any, Any], list[Any]]:
    entries = tf.lookup.KeyValueTensorInitializer(tf.constant([1, 2, 5], tf.int64), ["a", "", "ccc"])
    table = tf.lookup.StaticHashTable(entries, "none")

    def tables(x: Any, y: Any) -> list[Any]:
        return [tf.equal(table.lookup(tf.cast(x * 3 + y, tf.int64)), "ccc")]

    tables.kept = table  # type: ignore[attr-defined]
    return tables


def select_ops(x: Any, y: Any) -> list[Any]:
    """LiteRT cannot run these, so TensorFlow gives their values."""
    return [tf.math.erf(x), tf.linalg.det(y), tf.roll(x, 1, 2)]


FUNCTIONS = {
    function.__name__: function
    for function in (
        arithmetic,
        logic,
        reductions,
        moves,
        spectra,
        boxes,
        control_flow,
        make_counter(),
        make_lookup(),
        select_ops,
    )
}
