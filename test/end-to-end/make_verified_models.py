"""Writes the models of test_verify.py into the working folder. It needs TensorFlow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def graph(build: Callable[[], Any]) -> None:
    """Writes NAME/graph.pbtxt, and a checkpoint beside it if there are variables."""
    with tf.Graph().as_default() as built:
        build()
        if v1.global_variables():
            with v1.Session() as session:
                session.run(v1.global_variables_initializer())
                v1.train.Saver().save(session, f"{build.__name__}/model")
        tf.io.write_graph(built, build.__name__, "graph.pbtxt")


def saved_model(function: Callable[..., Any]) -> None:
    module = tf.Module()
    module.scale = tf.Variable([2.0, 3.0])
    inner = tf.function(lambda x: function(x * module.scale))
    module.serve = tf.function(lambda x: {"y": tf.tanh(inner(x))}, [tf.TensorSpec([None, 2])])
    tf.saved_model.save(module, function.__name__, module.serve)


def draw(x: Any) -> Any:
    return tf.raw_ops.RandomUniform(shape=tf.shape(x), dtype=tf.float32, name="noise")


@graph
def partitioned() -> None:
    weights = v1.get_variable("w", [5, 2], partitioner=v1.fixed_size_partitioner(2))
    tf.matmul(v1.placeholder(tf.float32, [None, 5], "x"), weights, name="y")


@graph
def dropout() -> None:
    hidden = v1.placeholder(tf.float32, [None, 2], "x") @ tf.ones([2, 64])
    hidden = tf.nn.dropout(hidden, 1 - v1.placeholder(tf.float32, [], "keep"))
    rate = tf.where(v1.placeholder_with_default(True, [], "is_training"), 0.5, 0.0)
    tf.identity(tf.nn.dropout(hidden, rate), "y")


@graph
def open_sizes() -> None:
    """Only the reshape tells the input's width, and the convolution takes no tiny image."""
    images = tf.reshape(v1.placeholder(tf.float32, [None, None], "x"), [-1, 10, 10, 3])
    tf.nn.conv2d(images, tf.ones([5, 5, 3, 1]), 1, "VALID", name="y")


@graph
def pipeline() -> None:
    images = tf.data.Dataset.from_tensors(np.zeros([1, 20, 21, 3], np.float32))
    tf.nn.conv2d(v1.data.make_one_shot_iterator(images).get_next(), tf.ones([20, 21, 3, 1]), 1, "VALID")


@graph
def examples() -> None:
    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "pair": tf.io.FixedLenFeature([2], tf.float32),
        "words": tf.io.VarLenFeature(tf.int64),
    }
    parsed = tf.io.parse_example(v1.placeholder(tf.string, [None], "records"), features)
    pixels = tf.cast(tf.io.decode_jpeg(parsed["image"][0]), tf.float32)
    tf.add(tf.reduce_max(pixels) * tf.cast(parsed["words"].values, tf.float32), parsed["pair"], "y")


@graph
def scratch() -> None:
    """The last outputs of batch normalisation hold nothing in inference."""
    half = tf.fill([64], 0.5)
    x = v1.placeholder(tf.float32, [1, 2, 2, 64], "x")
    normal = v1.nn.fused_batch_norm(x, half, half, half, half, is_training=False)[0]
    tf.add(normal, draw(normal), "y")


@graph
def tiny() -> None:
    tf.multiply(draw(v1.placeholder(tf.float32, [8], "x")), 1e-9, "y")


@saved_model
def in_function(x: Any) -> Any:
    return tf.exp(x) + draw(x)


@saved_model
def in_branch(x: Any) -> Any:
    return tf.cond(tf.reduce_sum(x) >= 0, lambda: x + draw(x), lambda: x)


@saved_model
def in_loop(x: Any) -> Any:
    return tf.while_loop(lambda count, _: count < 2, lambda count, y: (count + 1, y * draw(y)), (0, x))[1]
