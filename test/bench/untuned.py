"""Models that check whether the tuning carries over to other kinds."""

import keras
import numpy as np
import tensorflow as tf

from bench.building import Tensor, draw, draw_weights, functional, layers, plain


def mixer(x: Tensor) -> Tensor:
    """MLP-Mixer, which mixes the patches and their channels in turn."""

    def mix(x: Tensor, hidden: int) -> Tensor:
        return layers.Dense(x.shape[-1])(layers.Dense(hidden, "gelu")(x))

    x = layers.Reshape((196, 256))(layers.Conv2D(256, 16, strides=16)(x))
    for _ in range(4):
        x = x + layers.Permute((2, 1))(mix(layers.Permute((2, 1))(layers.LayerNormalization()(x)), 128))
        x = x + mix(layers.LayerNormalization()(x), 1024)
    return layers.GlobalAveragePooling1D()(x)


def conformer(x: Tensor) -> Tensor:
    """Blocks of a speech recogniser, with a long depthwise filter over time."""
    width = x.shape[-1]

    def feed_forward(x: Tensor) -> Tensor:
        return x + 0.5 * layers.Dense(width)(layers.Dense(4 * width, "silu")(layers.LayerNormalization()(x)))

    for _ in range(3):
        x = feed_forward(x)
        normalized = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, width // 4)(normalized, normalized)
        signal, gate = keras.ops.split(layers.Dense(2 * width)(layers.LayerNormalization()(x)), 2, -1)
        filtered = layers.DepthwiseConv1D(31, padding="same")(signal * keras.ops.sigmoid(gate))
        x = x + layers.Dense(width)(keras.ops.silu(layers.BatchNormalization()(filtered)))
        x = layers.LayerNormalization()(feed_forward(x))
    return x


def detector(x: Tensor) -> Tensor:
    """The backbone and neck of a small one-stage detector, which split and join their channels."""

    def convolve(x: Tensor, channels: int, taps: int = 1, stride: int = 1) -> Tensor:
        x = layers.Conv2D(channels, taps, stride, "same", use_bias=False)(x)
        return keras.ops.silu(layers.BatchNormalization()(x))

    def cross_stage(x: Tensor, channels: int) -> Tensor:
        kept, worked = keras.ops.split(convolve(x, channels), 2, -1)
        deeper = worked + convolve(convolve(worked, channels // 2, 3), channels // 2, 3)
        return convolve(layers.Concatenate()([kept, worked, deeper]), channels)

    x = convolve(x, 16, 3, 2)
    levels = []
    for channels in (32, 64, 128, 256):
        x = cross_stage(convolve(x, channels, 3, 2), channels)
        levels.append(x)
    pooled = [convolve(x, 128)]
    for _ in range(3):
        pooled.append(layers.MaxPool2D(5, 1, "same")(pooled[-1]))
    x = convolve(layers.Concatenate()(pooled), 256)
    for level in (levels[2], levels[1]):
        x = cross_stage(layers.Concatenate()([layers.UpSampling2D()(x), level]), level.shape[-1])
    return layers.Conv2D(84, 1)(x)


def denoiser(x: Tensor) -> Tensor:
    """The middle of a diffusion model: residual blocks with group normalisation, around attention."""

    def residual(x: Tensor) -> Tensor:
        y = x
        for _ in range(2):
            y = layers.Conv2D(128, 3, padding="same")(keras.ops.silu(layers.GroupNormalization(32)(y)))
        return x + y

    x = residual(layers.Conv2D(128, 3, padding="same")(x))
    pixels = layers.Reshape((-1, 128))(layers.GroupNormalization(32)(x))
    x = residual(x + layers.Reshape(x.shape[1:])(layers.MultiHeadAttention(2, 64)(pixels, pixels)))
    return layers.Conv2D(4, 3, padding="same")(x)


def radiance(rays: Tensor) -> Tensor:
    """A neural radiance field: sines of points along each ray, a perceptron, and compositing."""
    points = rays[:, None, :3] + rays[:, None, 3:] * np.linspace(0, 1, 64, dtype=np.float32)[:, None]
    angles = tf.reshape(points[..., None] * 2 ** np.arange(8, dtype=np.float32), [-1, 24])
    x = tf.concat([tf.sin(angles), tf.cos(angles)], 1)
    for _ in range(3):
        x = tf.nn.relu(x @ draw_weights(x.shape[1], 64))
    samples = tf.reshape(x @ draw_weights(64, 4), [-1, 64, 4])
    opacity = 1 - tf.exp(-tf.nn.softplus(samples[..., 3]) / 16)
    shares = opacity * tf.math.cumprod(1 - opacity, 1, exclusive=True)
    return tf.reduce_sum(shares[..., None] * tf.sigmoid(samples[..., :3]), 1)


def point_cloud(points: Tensor) -> Tensor:
    """Edge convolutions over each point's nearest neighbours."""
    distances = tf.reduce_sum(tf.square(points[:, None] - points[None]), -1)
    neighbours = tf.math.top_k(-distances, 20).indices
    x = points
    for channels in (64, 64, 128):
        around = tf.gather(x, neighbours)
        centres = tf.broadcast_to(x[:, None], around.shape)
        edges = tf.concat([centres, around - centres], -1)
        x = tf.reduce_max(
            tf.nn.leaky_relu(tf.tensordot(edges, draw_weights(edges.shape[-1], channels), 1)), 1
        )
    return tf.reduce_max(x, 0)


def state_space(x: Tensor) -> Tensor:
    """A selective scan, as in Mamba, with 16 states for each channel."""
    decay = -np.abs(draw(256, 16))
    signal = tf.nn.silu(x @ draw_weights(128, 256))
    steps = tf.nn.softplus(signal @ draw_weights(256, 256))[..., None]
    writes, reads = tf.split((signal @ draw_weights(256, 32))[:, None], 2, -1)
    terms = (tf.exp(steps * decay), steps * writes * signal[..., None])
    states = tf.scan(lambda state, term: state * term[0] + term[1], terms, tf.zeros([256, 16]))
    return tf.reduce_sum(states * reads, -1) @ draw_weights(256, 128)


UNTUNED = {
    "mixer": functional((224, 224, 3), mixer),
    "conformer": functional((250, 144), conformer),
    "detector": functional((320, 320, 3), detector),
    "denoiser": functional((32, 32, 4), denoiser),
    "radiance": plain((6,), radiance, batch=512),
    "point_cloud": plain((3,), point_cloud, batch=1024),
    "state_space": plain((128,), state_space, batch=512),
}
