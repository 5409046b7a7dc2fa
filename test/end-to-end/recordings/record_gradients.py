"""Writes graphs with control flow, and what `tf.gradients` gives for them. It needs TensorFlow."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

tf1 = tf.compat.v1
FOLDER = Path(__file__).parent
X = np.float64([[0.3, -0.7, 0.2], [0.9, 0.4, -0.5], [-0.1, 0.6, 0.8], [0.5, -0.2, -0.9]])
W = np.float64([[0.5, -0.3, 0.8], [0.1, 0.7, -0.6], [-0.4, 0.2, 0.9]])
COUNTS = [0, 3]


def loop(n, body, *initial, shapes=None):
    shapes = shapes and [tf.TensorShape([]), *shapes]
    return tf1.while_loop(
        lambda i, *_: i < n, lambda i, *rest: [i + 1, *body(i, *rest)], [0, *initial], shapes
    )[1:]


def branch(x, w, n):
    inner = lambda: tf.cond(x[0, 0] > 0, lambda: tf.sin(x @ w), lambda: x * x)  # noqa: E731
    return tf.cond(n > 1, inner, lambda: tf.exp(x)) * x


def repeated_layer(x, w, n):
    return loop(n, lambda i, h: [tf.tanh(h @ w + x)], x)[0]


def nested_loops(x, w, n):
    def inner(i, h, total):
        return [*loop(i, lambda j, g: [tf.sigmoid(g @ w) * h], h), total + tf.reduce_sum(h * h)]

    h, total = loop(n, inner, x, tf.constant(0, tf.float64))
    return h * total + x


def branch_in_loop(x, w, n):
    return loop(
        n, lambda i, h: [tf.cond(tf.equal(i % 2, 0), lambda: tf.nn.softmax(h @ w), lambda: h * x)], x
    )[0]


def swapped_variables(x, w, n):
    a, b, _ = loop(
        n, lambda i, a, b, unused: [b * tf.stop_gradient(a), tf.cos(a @ w), unused * a], x, x + 1, x
    )
    return a + 2 * b


def growing(x, w, n):
    return (
        loop(n, lambda i, h: [tf.concat([h, tf.tanh(h[-2:] @ w)], 0)], x, shapes=[tf.TensorShape([None, 3])])[
            0
        ]
        ** 2
    )


def scanned(x, w, n):
    return tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(w, h) + row), x, tf.zeros(3, tf.float64)) * x


def mapped_twice(x, w, n):
    return tf.map_fn(lambda row: tf.map_fn(lambda item: tf.sin(item * w[0, 0]), row) * row, x)


def rows_in_loop(x, w, n):
    return loop(n, lambda i, h: [h * x[i] + tf.reduce_sum(tf.gather(w, [i, 0, i]) ** 2, 0)], x[3])[0]


def arrays(x, w, n):
    rows = tf.TensorArray(tf.float64, 2, infer_shape=False, clear_after_read=False).split(x, [1, 3])
    grown = tf.TensorArray(tf.float64, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 3])
    grown = (
        grown.write(0, rows.read(1) @ w).write(1, rows.read(0) * rows.read(0)).write(2, tf.sin(rows.read(1)))
    )
    placed = tf.TensorArray(tf.float64, 3).scatter([2, 0, 1], w * w)
    return grown.concat() ** 2 * tf.reduce_sum(placed.gather([1, 2]), 0)


def called(x, w, n):
    layer = tf.function(lambda h, weights: tf.nn.elu(h @ weights))
    return layer(layer(x, w) * x, w)


CASES = [
    branch,
    repeated_layer,
    nested_loops,
    branch_in_loop,
    swapped_variables,
    growing,
    scanned,
    mapped_twice,
    rows_in_loop,
    arrays,
    called,
]


def build(is_functional):
    """The variable is a ref in the graph of Switch and Merge nodes, and a resource in the other."""
    (tf1.enable_control_flow_v2 if is_functional else tf1.disable_control_flow_v2)()
    x = tf1.placeholder(tf.float64, [None, 3], "x")
    n = tf1.placeholder(tf.int32, [], "n")
    w = tf1.Variable(W, name="w", use_resource=is_functional)
    ys = {}
    for case in CASES:
        with tf1.name_scope(case.__name__):
            ys[case.__name__] = tf.identity(case(x, w, n), "y")
    path = FOLDER / ("gradients_functional.pb" if is_functional else "gradients_frames.pb")
    path.write_bytes(tf1.get_default_graph().as_graph_def().SerializeToString())
    return x, w, n, ys


def main():
    with tf.Graph().as_default():
        build(is_functional=False)
    with tf.Graph().as_default():
        x, w, n, ys = build(is_functional=True)
        fetches = {name: [y, *map(tf.convert_to_tensor, tf.gradients(y, [x, w]))] for name, y in ys.items()}
        with tf1.Session() as session:
            session.run(w.initializer)
            runs = [session.run(fetches, {x: X, n: count}) for count in COUNTS]
    results = {name: [[array.tolist() for array in run[name]] for run in runs] for name in ys}
    (FOLDER / "gradients.json").write_text(
        json.dumps({"x": X.tolist(), "counts": COUNTS, "results": results}) + "\n"
    )


if __name__ == "__main__":
    main()
