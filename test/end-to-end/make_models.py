"""Writes the small files in models/, which only TensorFlow can write. Run it with TensorFlow 2.18."""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.config import flags

v1 = tf.compat.v1
MODELS = Path(__file__).with_name("models")

# test_formats.py expects these.
WEIGHTS = np.arange(200 * 3, dtype=np.float32).reshape(200, 3) / 100
BIAS = np.float32([1, -2, 3])


def write_tf1_models():
    """A partitioned variable on two devices, in each version of checkpoint and in a SavedModel."""
    with (
        tf.Graph().as_default() as graph,
        v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session,
    ):
        x = v1.placeholder(tf.float32, [None, 200], "x")
        with graph.device(lambda op: "/cpu:1" if op.name.startswith("w/part_1") else "/cpu:0"):
            parts = v1.fixed_size_partitioner(3)
            w = v1.get_variable("w", WEIGHTS.shape, partitioner=parts, use_resource=False)
            b = v1.get_variable("b", initializer=BIAS, use_resource=False)
        y = tf.add(x @ tf.convert_to_tensor(w), b, "y")
        session.run(b.initializer)
        for part, rows in zip(w, np.array_split(WEIGHTS, 3), strict=True):
            part.load(rows, session)

        v1.saved_model.simple_save(session, str(MODELS / "tf1_saved_model"), {"features": x}, {"scores": y})
        for version in (1, 2):
            saver = v1.train.Saver(
                {"w": w, "renamed_bias": b}, sharded=True, write_version=version, save_relative_paths=True
            )
            prefix = MODELS / f"checkpoint_v{version}" / "model.ckpt"
            prefix.parent.mkdir()
            saver.save(session, str(prefix), write_meta_graph=False)
            saver.export_meta_graph(f"{prefix}.meta", clear_devices=True, clear_extraneous_savers=True)
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
        tf.io.write_graph(frozen, str(MODELS), "frozen.pb", as_text=False)


def write_tf2_model():
    module = tf.Module()
    module.w, module.b = tf.Variable(WEIGHTS), tf.Variable(BIAS)
    module.total = tf.Variable([10.0, 20.0])

    @tf.function
    def dense(x):
        return x @ module.w + module.b

    @tf.function(input_signature=[tf.TensorSpec([None, 200], tf.float32, "features")])
    def serve(features):
        return {"scores": dense(features), "best": tf.math.top_k(dense(features)).indices}

    @tf.function(
        input_signature=[tf.TensorSpec([2], tf.float32, "step"), tf.TensorSpec([], tf.int32, "index")]
    )
    def accumulate(step, index):
        before = module.total.read_value()
        module.total.assign_add(step)
        return {"before": before, "chosen": module.total.sparse_read(index)}

    @tf.function(input_signature=[tf.TensorSpec([2], tf.float32, "share")])
    def unsupported(share):
        return {"total": tf.raw_ops.CrossReplicaSum(input=share, group_assignment=[[0]])}

    signatures = {"serving_default": serve, "accumulate": accumulate, "unsupported": unsupported}
    tf.saved_model.save(module, str(MODELS / "tf2_saved_model"), signatures)


def write_table_model():
    """Counts words in one mutable table, and keeps two numbers for each in a dense one."""
    module = tf.Module()
    module.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    module.pairs = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, [0, 0], "", "-", 4)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "words")])
    def count(words):
        counts = module.counts.lookup(words)
        pairs = module.pairs.lookup(words)
        module.counts.insert(words, counts + 1)
        module.pairs.insert(words, pairs + np.int64([1, -1]))
        return {"counts": counts, "pairs": pairs}

    for words in (["old", "older"], ["older"]):
        count(tf.constant(words))
    tf.saved_model.save(module, str(MODELS / "tables"), count)


if __name__ == "__main__":
    flags.config().saved_model_fingerprinting.reset(False)
    shutil.rmtree(MODELS, ignore_errors=True)
    MODELS.mkdir()
    write_tf2_model()
    write_table_model()
    write_tf1_models()
