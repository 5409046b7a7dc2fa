"""Models whose time is not in float32 products and convolutions of the usual shapes."""

from typing import Any

import numpy as np
import tensorflow as tf

from bench.building import Tensor, draw, draw_weights, functional, layers, plain


def spectrogram(samples: Tensor) -> Tensor:
    frames = tf.signal.stft(samples, frame_length=512, frame_step=128)
    bank = np.abs(draw_weights(257, 64))
    return tf.math.log(tf.tensordot(tf.abs(frames), bank, 1) + 1e-2)


def kriging(sites: Tensor) -> Tensor:
    """Fits a Gaussian process to the last coordinate of each site."""
    sites = tf.cast(sites, tf.float64)
    places, heights = sites[:, :-1], sites[:, -1:]
    distances = tf.reduce_sum(tf.square(places[:, None] - places[None]), -1)
    covariance = tf.exp(-distances / 4) + np.eye(sites.shape[0]) / 4
    return tf.cast(tf.linalg.cholesky_solve(tf.linalg.cholesky(covariance), heights), tf.float32)


def perceptron_in(dtype: Any, width: int, activation: Any) -> Any:
    def network(x: Tensor) -> Tensor:
        x = tf.cast(x, dtype)
        for layer in range(4):
            x = activation(x @ draw_weights(x.shape[1], width + 16 * layer).astype(dtype))
        return tf.reduce_mean(tf.cast(x, tf.float32), 0)

    return network


def causal_attention(x: Tensor) -> Tensor:
    return x + layers.MultiHeadAttention(4, 64)(x, x, use_causal_mask=True)


def attention_gradient(x: Tensor) -> Tensor:
    """Of two layers of causal attention, with respect to their input."""
    length = x.shape[2]
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        for layer in range(2):
            queries, keys, values = (
                y @ draw_weights(64, 64) * (1 - 0.1 * (part + layer)) for part in range(3)
            )
            scores = tf.matmul(queries, keys, transpose_b=True) / 8
            y += tf.nn.softmax(tf.where(np.tri(length, dtype=bool), scores, -1e9)) @ values
        loss = tf.reduce_sum(y * y)
    return tape.gradient(loss, x)


def whitening(x: Tensor) -> Tensor:
    """Once by eigenvalues, and once by singular values."""
    x = tf.cast(x, tf.float64)
    variances, axes = tf.linalg.eigh(tf.matmul(x, x, transpose_a=True))
    _, left, right = tf.linalg.svd(x)
    by_eigenvalues = x @ tf.matmul(axes * tf.math.rsqrt(variances), axes, transpose_b=True)
    return tf.cast(by_eigenvalues + tf.matmul(left, right, transpose_b=True), tf.float32)


def segmenter(x: Tensor) -> Tensor:
    for channels in (8, 16, 16):
        x = layers.Conv3D(channels, 3, padding="same", activation="relu")(x)
    return layers.Conv3D(3, 3, padding="same")(x)


def search(queries: Tensor) -> Tensor:
    return tf.math.top_k(queries @ draw_weights(96, 60_000), 50).values


def generate(inputs: Tensor) -> Tensor:
    """One step for each row, in which two layers attend to a cache of all earlier ones."""
    heads, size, width = 6, 64, 384

    def step(index: Tensor, _: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        x = tf.gather(inputs, index)[None]
        longer = []
        for layer in range(2):
            fused = tf.reshape(x @ draw_weights(width, 3 * width), [3, heads, 1, size])
            keys, values = (tf.concat([caches[2 * layer + part], fused[part]], 1) for part in range(2))
            attended = tf.nn.softmax(tf.matmul(fused[2], keys, transpose_b=True) / size**0.5) @ values
            x += tf.reshape(attended, [1, width]) @ draw_weights(width, width)
            hidden = 4 * width + 64 * layer
            x += tf.tanh(x @ draw_weights(width, hidden)) @ draw_weights(hidden, width)
            longer += [keys, values]
        return (index + 1, x, *longer)

    first = (0, tf.zeros([1, width]), *[tf.zeros([heads, 1, size])] * 4)
    shapes = (tf.TensorShape([]), tf.TensorShape([1, width]), *[tf.TensorShape([heads, None, size])] * 4)
    return tf.while_loop(lambda index, *_: index < inputs.shape[0], step, first, shapes)[1]


def graph_network(x: Tensor) -> Tensor:
    nodes = x.shape[0]
    senders, receivers = (np.abs(draw(2, 12 * nodes) * 1e6) % nodes).astype(np.int32)
    for _ in range(2):
        messages = tf.gather(x @ draw_weights(96, 96), senders)
        x = tf.tanh(x + tf.math.unsorted_segment_sum(messages, receivers, nodes) / 12)
    return x


OTHER_KINDS = {
    "spectrogram": plain((160_000,), spectrogram, batch=2),
    "kriging": plain((4,), kriging, batch=900),
    "perceptron_float64": plain((64,), perceptron_in(np.float64, 192, tf.tanh), batch=1024),
    "perceptron_float16": plain((1024,), perceptron_in(np.float16, 1024, tf.nn.relu), batch=256),
    "causal_attention": functional((2048, 256), causal_attention),
    "attention_gradient": plain((4, 2048, 64), attention_gradient),
    "whitening": plain((384,), whitening, batch=768),
    "segmenter": functional((32, 32, 32, 1), segmenter),
    "search": plain((96,), search, batch=24),
    "generate": plain((384,), generate, batch=256),
    "graph_network": plain((96,), graph_network, batch=8000),
}
