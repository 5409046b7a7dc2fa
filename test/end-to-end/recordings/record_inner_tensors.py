"""Saves two models whose functions have no signatures of their own. Run it with TensorFlow 2.19."""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.config import flags

HERE = Path(__file__).parent
VECTOR = tf.TensorSpec([None], tf.float32)


class Parts(tf.Module):
    def __init__(self):
        # Both have the same name.
        self.factor = tf.Variable(2.0)
        self.offset = tf.Variable(3.0)
        self.any_shape = tf.Variable([1.0], shape=tf.TensorShape(None))
        self.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)

    @tf.function(input_signature=[VECTOR])
    def scale(self, x):
        return tf.add(tf.multiply(x, self.factor, "product"), self.offset, "sum")

    @tf.function(input_signature=[tf.TensorSpec([], tf.float32)])
    def shift(self, by):
        self.offset.assign_add(by)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def look_up(self, lines):
        return {"ids": tf.ragged.map_flat_values(self.ids.lookup, tf.strings.split(lines))}

    @tf.function(input_signature=[VECTOR])
    def call_python(self, x):
        return tf.negative(tf.numpy_function(np.sin, [self.scale(x)], tf.float32, name="sine"))

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.float32)])
    def replace(self, x):
        before = self.any_shape.read_value()
        self.any_shape.assign(x)
        return before

    @tf.function(input_signature=[VECTOR])
    def add_batches(self, x):
        for batch in tf.data.Dataset.from_tensor_slices(x).batch(2):
            self.offset.assign_add(tf.reduce_max(batch))
        return self.offset.read_value()


@tf.function(
    input_signature=[tf.RaggedTensorSpec([None, None], tf.float32), tf.SparseTensorSpec([None], tf.float32)]
)
def add_rows(rows, extra):
    return {"y": tf.reduce_sum(rows, 1) + tf.sparse.to_dense(extra)}


if __name__ == "__main__":
    flags.config().saved_model_fingerprinting.reset(False)
    shutil.rmtree(HERE / "inner_tensors", ignore_errors=True)
    tf.saved_model.save(Parts(), str(HERE / "inner_tensors"), {"add_rows": add_rows})
    shutil.rmtree(HERE / "no_signature", ignore_errors=True)
    bare = tf.Module()
    bare.double = tf.function(lambda x: x * 2)
    for example in (1.0, [1, 2]):
        bare.double(tf.constant(example))
    tf.saved_model.save(bare, str(HERE / "no_signature"), {})
