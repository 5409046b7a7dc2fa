"""The models of the benchmark. Each is a function that adds its nodes to a graph, with random weights."""

import keras
import numpy as np
import tensorflow as tf

from bench.building import Model, Network, Tensor, draw, draw_weights, functional, layers, settle
from bench.other_kinds import OTHER_KINDS
from bench.untuned import UNTUNED


def application(name: str, side: int = 224) -> Model:
    def build(shape: tuple[int, ...]) -> Network:
        make = getattr(keras.applications, name)
        return settle(make(weights=None, input_shape=shape, classifier_activation=None), shape)

    return Model((side, side, 3), build)


def encoder(x: Tensor) -> Tensor:
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(768)(layers.Dense(3072, "gelu")(x)))
    return x


def unet(x: Tensor) -> Tensor:
    def convolve_twice(x: Tensor, channels: int) -> Tensor:
        for _ in range(2):
            x = layers.Conv2D(channels, 3, padding="same", activation="relu")(x)
        return x

    skipped = []
    for channels in (32, 64, 128):
        skipped.append(convolve_twice(x, channels))
        x = layers.MaxPool2D()(skipped[-1])
    x = convolve_twice(x, 256)
    for skip in reversed(skipped):
        x = layers.Conv2DTranspose(skip.shape[-1], 3, strides=2, padding="same")(x)
        x = convolve_twice(layers.Concatenate()([x, skip]), skip.shape[-1])
    return layers.Conv2D(2, 1)(x)


def perceptron(x: Tensor) -> Tensor:
    for _ in range(2):
        x = layers.Dense(128, "relu")(x)
    return layers.Dense(10)(x)


def towers(x: Tensor) -> Tensor:
    """Independent layers, each too small to share among threads."""
    return layers.Add()(
        [layers.Dense(64)(layers.Dense(256, "tanh")(layers.Dense(128, "tanh")(x))) for _ in range(8)]
    )


def normalize_rows(x: Tensor) -> Tensor:
    return layers.Softmax()(keras.activations.gelu(layers.LayerNormalization()(x), approximate=True))


def train_classifier(x: Tensor) -> Tensor:
    """Returns the loss before a step of gradient descent."""
    v1 = tf.compat.v1
    for inputs, outputs in ((1, 32), (32, 64)):
        x = tf.nn.conv2d(x, v1.Variable(draw_weights(5, 5, inputs, outputs)), 1, "SAME")
        x = tf.nn.max_pool2d(tf.nn.relu(x + v1.Variable(draw(outputs, scale=0.1))), 2, 2, "VALID")
    hidden = tf.nn.relu(tf.reshape(x, [x.shape[0], -1]) @ v1.Variable(draw_weights(3136, 1024)))
    logits = hidden @ v1.Variable(draw_weights(1024, 10))
    loss = v1.losses.sparse_softmax_cross_entropy(np.arange(x.shape[0]) % 10, logits)
    with tf.control_dependencies([v1.train.GradientDescentOptimizer(1e-3).minimize(loss)]):
        return tf.identity(loss)


MODELS = {
    "resnet50": application("ResNet50"),
    "mobilenet_v2": application("MobileNetV2"),
    "efficientnet_b0": application("EfficientNetB0"),
    "densenet121": application("DenseNet121"),
    "unet": functional((128, 128, 3), unet),
    "encoder": functional((128, 768), encoder),
    "encoder_dynamic": functional((45, 768), encoder, batch=2, dynamic_axes=2),
    "lstm": functional((100, 128), lambda x: layers.LSTM(256, return_sequences=True)(x)),
    "rows": functional((1024,), normalize_rows, batch=1024),
    "train_classifier": Model((28, 28, 1), lambda _: train_classifier, batch=64, trains=True),
    "perceptron": functional((64,), perceptron),
    "towers": functional((128,), towers),
    "inception_v3": application("InceptionV3", 299),
    "xception": application("Xception", 299),
    "nasnet_mobile": application("NASNetMobile"),
    "mobilenet_v3": application("MobileNetV3Large"),
    "efficientnet_v2": application("EfficientNetV2B0"),
    "large_product": Model((2048,), lambda _: lambda x: x @ draw_weights(2048, 2048), batch=2048),
    "deep_product": Model((8192,), lambda _: lambda x: x @ draw_weights(8192, 1024), batch=512),
    "product_of_inputs": Model((1536,), lambda _: lambda x: tf.matmul(x, x, transpose_a=True), batch=1536),
    "large_convolution": Model(
        (112, 112, 128), lambda _: lambda x: tf.nn.conv2d(x, draw_weights(3, 3, 128, 256), 2, "SAME")
    ),
    **OTHER_KINDS,
    **UNTUNED,
}
