"""Writes the example graphs beside this file. It needs TensorFlow; the tests and the manual do not."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

FOLDER = Path(__file__).parent


def aliasing() -> None:
    """An assignment's output is the variable itself."""
    v = tf.Variable(0, name="v")
    first = tf.assign(v, 1, name="first")
    copy = tf.add(first, 0, name="copy")
    with tf.control_dependencies([copy]):
        tf.assign(v, 2, name="second")


def two_writes() -> None:
    """No edge orders two assignments."""
    v = tf.Variable(0, name="v")
    tf.assign(v, 1, name="one")
    tf.assign(v, 2, name="two")


def assign_in_loop() -> None:
    """Two loops count to 5 and assign each number. Only the second waits for its assignment."""
    v = tf.Variable(0, name="v")

    def forget(i: tf.Tensor) -> tf.Tensor:
        tf.assign(v, i + 1)
        return i + 1

    def wait(i: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies([tf.assign(v, i + 1)]):
            return i + 1

    tf.while_loop(lambda i: i < 5, forget, [0], name="forgetful")
    tf.while_loop(lambda i: i < 5, wait, [0], name="careful")


def stuck_rate() -> None:
    """Two ways to train with a decaying rate. Only `train` advances the step."""
    step = tf.Variable(0, trainable=False, name="global_step")
    loss = tf.square(tf.Variable(1.0, name="w"))
    rate = tf.identity(tf.train.exponential_decay(0.1, step, 1, 0.5), "rate")
    optimizer = tf.train.GradientDescentOptimizer(rate)
    gradients = optimizer.compute_gradients(loss)
    optimizer.apply_gradients(gradients, name="train_without_step")
    optimizer.apply_gradients(gradients, step, name="train")


def schedules() -> None:
    """Each of TensorFlow's decay schedules, as a function of `step`."""
    step = tf.placeholder(tf.int32, [], "step")
    rates = {
        "exponential": tf.train.exponential_decay(1.0, step, 2, 0.5),
        "natural_exp": tf.train.natural_exp_decay(1.0, step, 2, 0.5),
        "inverse_time": tf.train.inverse_time_decay(1.0, step, 2, 0.5),
        "polynomial": tf.train.polynomial_decay(1.0, step, 4, 0.1),
        "polynomial_cycle": tf.train.polynomial_decay(1.0, step, 4, 0.1, cycle=True),
        "piecewise": tf.train.piecewise_constant(step, [1, 3], [1.0, 0.5, 0.1]),
        "cosine": tf.train.cosine_decay(1.0, step, 4),
        "cosine_restarts": tf.train.cosine_decay_restarts(1.0, step, 2),
        "linear_cosine": tf.train.linear_cosine_decay(1.0, step, 4),
    }
    for name, rate in rates.items():
        tf.identity(rate, name)


def growing() -> None:
    """A script has built a new op in each step of its loop."""
    x = tf.placeholder(tf.float32, [], "x")
    for step in range(50):
        tf.multiply(x, float(step), f"scaled_{step}")


def conv_net() -> None:
    """A convolution, a pool and a dense layer learn to tell a horizontal bar from a vertical one."""
    bar = np.outer([0, 1, 0, 0], np.ones(4)).astype(np.float32)
    images = tf.placeholder_with_default(np.stack([bar, bar.T])[..., None], [None, 4, 4, 1], "images")
    labels = tf.placeholder_with_default([0, 1], [None], "labels")
    kernel = tf.Variable(tf.random_normal([3, 3, 1, 2], seed=1), name="kernel")
    weights = tf.Variable(tf.random_normal([8, 2], stddev=0.1, seed=2), name="weights")
    features = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME")), 2, 2, "SAME")
    logits = tf.reshape(features, [-1, 8]) @ weights
    loss = tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), name="loss"
    )
    step = tf.Variable(0, trainable=False, name="global_step")
    tf.train.RMSPropOptimizer(0.01).minimize(loss, step, name="train")


def running_sum() -> None:
    """The new total is the old one plus a sample."""
    tf.add(tf.placeholder(tf.float32, [], "total"), tf.placeholder(tf.float32, [], "sample"), "new_total")


def digits() -> None:
    """A frozen classifier of 8x8 images that has not been trained: it has no variables, labels or loss."""
    random = np.random.default_rng(0)

    def layer(name: str, x: tf.Tensor, *shape: int) -> tf.Tensor:
        with tf.name_scope(name):
            weights = random.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape)
            kernel = tf.constant(weights, tf.float32, name="kernel")
            y = tf.nn.conv2d(x, kernel, 1, "SAME") if len(shape) == 4 else x @ kernel
            return tf.nn.bias_add(y, tf.constant(np.zeros(shape[-1]), tf.float32, name="bias"))

    x = tf.placeholder(tf.float32, [None, 8, 8, 1], "images")
    x = tf.nn.max_pool(tf.nn.relu(layer("conv1", x, 3, 3, 1, 16)), 2, 2, "VALID")
    x = tf.nn.max_pool(tf.nn.relu(layer("conv2", x, 3, 3, 16, 32)), 2, 2, "VALID")
    probabilities = tf.nn.softmax(layer("dense", tf.reshape(x, [-1, 128]), 128, 10), name="probabilities")
    tf.argmax(probabilities, 1, name="digit")


def countdown() -> None:
    """Two loops subtract 1 from a vector three times. One adds up the logarithms, and the other the roots."""
    x = tf.placeholder(tf.float32, [None], "x")
    body = lambda i, v, total: (i + 1, v - 1, total + tf.log(v, name="log"))  # noqa: E731
    tf.identity(tf.while_loop(lambda i, *_: i < 3, body, [0, x, x], name="loop")[2], "total")
    body = lambda i, v, total: (i + 1, v - 1, total + tf.sqrt(v, name="root"))  # noqa: E731
    tf.identity(tf.while_loop(lambda i, *_: i < 3, body, [0, x, x], name="root_loop")[2], "roots")


def recurrence() -> None:
    """A loop applies one layer three times, and adds the sum of each result to a variable."""
    x = tf.placeholder(tf.float32, [None, 8], "x")
    w = tf.constant(np.eye(8, k=1) / 2, tf.float32, name="w")
    total = tf.Variable(0.0, name="total")

    def body(i: tf.Tensor, h: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        h = tf.nn.relu(tf.matmul(h, w * 4))
        with tf.control_dependencies([tf.assign_add(total, tf.reduce_sum(h, [0, 1]))]):
            return i + 1, h

    tf.identity(tf.while_loop(lambda i, _: i < 3, body, [0, x], name="loop")[1], "y")


def write(build: Callable[[], None]) -> None:
    with tf.Graph().as_default() as graph:
        build()
        if tf.global_variables():
            tf.global_variables_initializer()
    (FOLDER / f"{build.__name__}.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


if __name__ == "__main__":
    tf.disable_v2_behavior()
    for example in [
        aliasing,
        two_writes,
        assign_in_loop,
        stuck_rate,
        schedules,
        growing,
        conv_net,
        running_sum,
        digits,
        countdown,
        recurrence,
    ]:
        write(example)
