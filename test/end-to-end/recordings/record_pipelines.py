"""Writes input pipelines, and what TensorFlow reads from them. Run it with a Python that has TensorFlow."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parent
sys.path.append(str(FOLDER.parent))
from records import write_sample_files  # noqa: E402

tf1 = tf.compat.v1
Dataset = tf.data.Dataset


def parse(record):
    fields = tf.io.parse_single_example(record, {"n": tf.io.FixedLenFeature([], tf.int64)})
    return fields["n"]


def make_datasets(limit):
    """`limit` is fed to the initializer."""
    numbers = Dataset.range(10)
    words = Dataset.from_tensor_slices(["a", "bb", "", "dddd", "e"])
    return {
        "ranges": Dataset.range(7, -3, -4)
        .concatenate(Dataset.range(2, 2))
        .concatenate(Dataset.range(1, 8, 3)),
        "slices": Dataset.from_tensor_slices(
            (np.float32([[1, 2], [3, 4], [5, 6]]), ["x", "y", "z"])
        ).prefetch(2),
        "fed_strings": Dataset.from_tensor_slices(tf.strings.as_string(tf.range(limit))).repeat(2).batch(4),
        "map_filter": numbers.map(lambda n: n * limit)
        .filter(lambda n: tf.equal(n % 2, 0))
        .map(lambda n: (n, -n), 2),
        "control_flow": numbers.map(
            lambda n: tf.cond(tf.equal(n % 3, 0), lambda: tf.range(n), lambda: tf.stack([n]))
        ),
        "take_skip": numbers.skip(2).take(limit).repeat(2).skip(1).shard(2, 1),
        "repeat_nothing": numbers.take(0).repeat().concatenate(Dataset.from_tensors(np.int64(5)).repeat(2)),
        "endless": numbers.batch(4).repeat().take(5),
        "whole_batches": numbers.batch(3, drop_remainder=True).batch(2).unbatch(),
        "padded": numbers.take(5)
        .map(lambda n: (tf.fill([n % 3, 2], n), tf.fill([n], "w")))
        .padded_batch(2, ([None, 3], [None]), (np.int64(-1), "?")),
        "zipped": Dataset.zip(numbers.filter(lambda n: n > 3), words, numbers),
        "shuffled": numbers.shuffle(4, seed=7).repeat(3).batch(10),
        "shuffled_once": numbers.shuffle(100, seed=1, reshuffle_each_iteration=False).repeat(2).batch(10),
        "flat_map": numbers.take(4).flat_map(lambda n: Dataset.range(n).map(lambda m: m + n * limit)),
        "lines": tf.data.TextLineDataset(["a.txt", "empty.txt", "b.txt"]).skip(1),
        "lines_gzip": tf.data.TextLineDataset("a.txt.gz", "GZIP"),
        "records": tf.data.TFRecordDataset(["a.tfrecord", "b.tfrecord"]).map(parse).batch(7),
        "records_zlib": tf.data.TFRecordDataset("a.tfrecord.z", "ZLIB").map(parse).batch(50),
        "fixed": tf.data.FixedLengthRecordDataset("fixed.bin", 3, header_bytes=2, footer_bytes=1),
        "draws": numbers.take(3).map(lambda n: tf.random.uniform([2], 0, 100, tf.int32, seed=3)),
        "cached": numbers.shuffle(10, seed=1).take(3).cache().repeat(3).batch(3),
        "cached_draws": words.filter(lambda word: tf.not_equal(word, "e"))
        .map(lambda word: (word, tf.random.uniform([], 0, 100, tf.int32, seed=4)))
        .cache()
        .repeat(2),
        "cache_cut_short": numbers.shuffle(10, seed=2).cache().take(4).repeat(3).batch(4),
        "cache_just_whole": numbers.shuffle(10, seed=3).skip(1).batch(4).cache().take(3).repeat(3),
        "cache_of_each": numbers.take(3).flat_map(lambda n: Dataset.range(n).cache().repeat(2)),
    }


def to_lists(array):
    return (
        np.char.decode(np.asarray(array, "S")).tolist()
        if np.asarray(array).dtype.kind in "OS"
        else array.tolist()
    )


def drain(session, fetches):
    elements = []
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while True:
            elements.append([to_lists(array) for array in session.run(fetches)])
    return elements


def record_datasets():
    limit = tf1.placeholder(tf.int64, [], "limit")
    iterators = {}
    for name, dataset in make_datasets(limit).items():
        with tf1.name_scope(name):
            iterator = tf1.data.make_initializable_iterator(dataset)
            iterators[name] = iterator.initializer, tf.nest.flatten(iterator.get_next("next"))
    once = tf1.data.make_one_shot_iterator(
        tf.data.TFRecordDataset("a.tfrecord").map(parse).shuffle(8).repeat(3).batch(4)
    )
    total = tf1.Variable(0.0, name="total")
    tf.identity(
        total.assign(total * 0.9 + tf.reduce_sum(tf.cast(once.get_next("once"), tf.float32) * [1, 2, 3, 4])),
        "fold",
    )
    shared = tf1.data.Iterator.from_structure(tf.int64, [])
    shared.make_initializer(Dataset.range(3), "start_low")
    shared.make_initializer(Dataset.range(100, 200).map(lambda n: n + 1), "start_high")
    shared.get_next("either")
    (FOLDER / "datasets.pb").write_bytes(tf1.get_default_graph().as_graph_def().SerializeToString())

    results = {}
    with tf1.Session() as session:
        for name, (initializer, fetches) in iterators.items():
            session.run(initializer, {limit: 5})
            results[name] = drain(session, fetches)
    lines = (f"{json.dumps(name)}: {json.dumps(elements)}" for name, elements in results.items())
    (FOLDER / "datasets.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_runners():
    """Three threads read two files for two epochs, and each step adds a shuffled batch to a histogram."""
    names = tf1.train.string_input_producer(["a.tfrecord", "b.tfrecord"], num_epochs=2)
    number = parse(tf1.TFRecordReader().read(names)[1])
    batch = tf1.train.shuffle_batch([number], 7, 12, 4, num_threads=3, allow_smaller_final_batch=True)
    counts = tf1.Variable(tf.zeros([40], tf.int32), name="counts", use_resource=False)
    tf1.scatter_add(counts, batch, tf.ones_like(batch, tf.int32), name="count")
    tf1.train.export_meta_graph(str(FOLDER / "runners.meta"), strip_default_attrs=True)


def record_batches():
    """Histograms of batches of a fixed size: from a reader, from tensors, and from a data set."""
    names = tf1.train.string_input_producer(["a.tfrecord", "b.tfrecord"], num_epochs=1, shuffle=False)
    rows = tf1.train.slice_input_producer([tf.range(40)], num_epochs=1, shuffle=False)
    records = tf.data.TFRecordDataset(["a.tfrecord", "b.tfrecord"]).map(parse).batch(4)
    batches = {
        "read": tf1.train.batch([parse(tf1.TFRecordReader().read(names)[1])], 4),
        "sliced": tf1.train.batch(rows, 4),
        "mapped": tf1.data.make_one_shot_iterator(records).get_next(),
    }
    counts = tf1.Variable(tf.zeros([40]), name="counts", use_resource=False)
    for name, batch in batches.items():
        tf1.assign_add(counts, tf.reduce_sum(tf.one_hot(batch, 40), 0), name=name)
    tf1.train.export_meta_graph(str(FOLDER / "batches.meta"), strip_default_attrs=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_sample_files(Path())
        for record in [record_datasets, record_runners, record_batches]:
            with tf.Graph().as_default():
                record()
