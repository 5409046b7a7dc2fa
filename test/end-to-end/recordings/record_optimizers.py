"""Writes a small model, and its weights after TensorFlow has trained it. It needs TensorFlow."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

tf1 = tf.compat.v1
train = tf1.train
FOLDER = Path(__file__).parent
STEPS = 100

OPTIMIZERS = {
    "sgd": train.GradientDescentOptimizer,
    "momentum": lambda rate: train.MomentumOptimizer(rate, 0.9),
    "momentum(0.5, use_nesterov=true)": lambda rate: train.MomentumOptimizer(rate, 0.5, use_nesterov=True),
    "rmsprop": train.RMSPropOptimizer,
    "rmsprop:decay=0.8,momentum=0.3,epsilon=1e-3,centered=true": lambda rate: train.RMSPropOptimizer(
        rate, 0.8, 0.3, 1e-3, centered=True
    ),
    "adagrad": train.AdagradOptimizer,
    "adam": train.AdamOptimizer,
    "adam(0.8, epsilon=1e-3)": lambda rate: train.AdamOptimizer(rate, 0.8, epsilon=1e-3),
}
SCHEDULES = {
    "exponential_decay(0.05, 20, 0.7)": lambda step: train.exponential_decay(0.05, step, 20, 0.7),
    "exponential_decay(0.05, 20, 0.7, staircase=true)": lambda step: train.exponential_decay(
        0.05, step, 20, 0.7, True
    ),
    "polynomial_decay(0.05, 60)": lambda step: train.polynomial_decay(0.05, step, 60),
    "polynomial_decay(0.05, 30, 0.01, 2, cycle=true)": lambda step: train.polynomial_decay(
        0.05, step, 30, 0.01, 2, True
    ),
    "cosine_decay(0.05, 70, alpha=0.1)": lambda step: train.cosine_decay(0.05, step, 70, 0.1),
    "cosine_decay_restarts(0.05, 10)": lambda step: train.cosine_decay_restarts(0.05, step, 10),
    "cosine_decay_restarts(0.05, 25, 1, 0.5, 0.2)": lambda step: train.cosine_decay_restarts(
        0.05, step, 25, 1.0, 0.5, 0.2
    ),
    "piecewise_constant([10, 50], [0.05, 0.02, 0.001])": lambda step: train.piecewise_constant(
        step, [10, 50], [0.05, 0.02, 0.001]
    ),
}


def build():
    """Each step looks up other rows of the embedding, some of them twice."""
    random = np.random.default_rng(1)
    values = lambda *shape: random.normal(size=shape).astype(np.float32)  # noqa: E731
    index = tf1.placeholder(tf.int32, [], "index")
    embedding = tf1.Variable(values(7, 3), name="embedding", use_resource=False)
    kernel = tf1.Variable(values(3, 2), name="kernel", use_resource=True)
    rows = tf.gather(embedding, [index % 7, index * 3 % 5, 1]) + tf.gather(embedding, index % 2)
    loss = tf.reduce_mean(tf.square(tf.tanh(rows @ kernel) - values(3, 2)), name="loss")
    tf.group(embedding.initializer, kernel.initializer, name="init")
    return index, [embedding, kernel], loss


def record(optimizer, rate, clip=None):
    flags = [
        f"--optimizer={optimizer}",
        f"--learning-rate={rate}",
        *([f"--clip-norm={clip}"] if clip else []),
    ]
    # The graph optimiser divides by multiplying, which moves the end of a cycle by a step.
    configuration = tf1.ConfigProto()
    configuration.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf1.Session(config=configuration) as session:
        index, weights, loss = build()
        step = train.get_or_create_global_step()
        used_rate = tf.convert_to_tensor(SCHEDULES[rate](step) if rate in SCHEDULES else rate)
        gradients = tf.gradients(loss, weights)
        if clip:
            gradients = tf.clip_by_global_norm(gradients, clip)[0]
        update = OPTIMIZERS[optimizer](used_rate).apply_gradients(zip(gradients, weights, strict=True), step)
        session.run(tf1.global_variables_initializer())
        rates = []
        for number in range(STEPS):
            rates.append(float(str(session.run(used_rate))))
            session.run(update, {index: number})
        final = [[float(str(item)) for item in array.flat] for array in session.run(weights)]
    return {"flags": flags, "weights": final, "rates": rates if rate in SCHEDULES else None}


def main():
    with tf.Graph().as_default() as graph:
        build()
        (FOLDER / "optimizers.pb").write_bytes(graph.as_graph_def().SerializeToString())
    runs = [record(optimizer, 0.02) for optimizer in OPTIMIZERS]
    runs += [record("sgd", schedule) for schedule in SCHEDULES]
    runs.append(record("momentum", 0.02, clip=0.3))
    (FOLDER / "optimizers.json").write_text("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n")


if __name__ == "__main__":
    main()
