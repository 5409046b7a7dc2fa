"""Passes checkpoints between Sluice and TensorFlow. Run it with a Python that has TensorFlow."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

SLUICE = Path(os.environ.get("SLUICE", Path(__file__).resolve().parents[2] / "build/bin/sluice")).resolve()
tf1 = tf.compat.v1


def run(*arguments):
    return subprocess.run([SLUICE, "run", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def check_saver():
    """Partitioned, string and unused variables; Sluice's own save, and the graph's."""
    with tf1.Graph().as_default(), tf1.Session() as session:
        parts = tf1.get_variable("w", [6, 2], partitioner=tf1.fixed_size_partitioner(3), use_resource=False)
        words = tf1.Variable(["a", ""], name="words", use_resource=False)
        unused = tf1.Variable([1.5, 2.5], name="unused")
        step = tf1.train.get_or_create_global_step()
        train = tf1.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(tf.square(parts)), step)
        train = tf.group(train, tf1.assign(words, tf.strings.join([words, "x"])), name="train")
        saver = tf1.train.Saver(sharded=True)
        session.run(tf1.global_variables_initializer())
        saver.save(session, "first/model")
        state = [tf.convert_to_tensor(parts), words, unused, step]
        for _ in range(3):
            session.run(train)
        expected = session.run(state)

        def compare(checkpoint):
            session.run(tf1.global_variables_initializer())
            saver.restore(session, checkpoint)
            for got, wanted in zip(session.run(state), expected, strict=True):
                if got.dtype.kind == "f":
                    np.testing.assert_allclose(got, wanted, 1e-5)
                else:
                    np.testing.assert_array_equal(got, wanted)

        # Three saves under one prefix use both layouts of shards.
        model = ["first/model.meta", "--entry=train", "--run=train"]
        for count in [2, 1]:
            run(*model, "--", "--repeat=3", f"--save-every={count}", "--save=second/model")
            compare(tf.train.latest_checkpoint("second"))
        own = saver.saver_def
        model += ["--entry=save", f"--feed={own.filename_tensor_name}", f"--fetch={own.save_tensor_name}"]
        path = f"--input={own.filename_tensor_name}=third/model"
        run(*model, "--", "--call=train", "--repeat=3", "--call=save", path)
        compare("third/model")
        subprocess.run(
            [SLUICE, "export", "first/model.meta", "--checkpoint=second", "-o", "exported/model"], check=True
        )
        compare("exported/model")

        count = step.read_value()
        saver.save(session, "fourth/model")
        assert run("fourth/model.meta", f"--fetch={count.name}", "--checkpoint=fourth").endswith("= 3\n")
        run("first/model.meta", "--run=train", "--", "--restore=fourth", "--save=fifth/model")
        assert tf.train.load_variable("fifth", "global_step") == 4


class Counter(tf.Module):
    def __init__(self):
        self.total = tf.Variable([0.0, 10.0])
        self.scale = tf.Variable(2.0)
        self.unused = tf.Variable(7)

    @tf.function(input_signature=[tf.TensorSpec([], tf.float32)])
    def add(self, x):
        return self.total.assign_add(x * self.scale * tf.ones(2))


def check_objects():
    counter = Counter()
    tf.saved_model.save(counter, "saved", counter.add)
    shutil.copytree("saved", "trained")
    run("saved", "--", "--input=x=1", "--repeat=2", "--save=trained/variables/variables")
    loaded = tf.saved_model.load("trained")
    assert loaded.total.numpy().tolist() == [4, 14] and loaded.unused == 7 and loaded.scale == 2
    tf.train.Checkpoint(counter).read("trained/variables/variables").assert_existing_objects_matched()
    assert counter.total.numpy().tolist() == [4, 14]

    counter.add(10.0)
    path = tf.train.Checkpoint(counter).save("objects/counter")
    assert run("saved", "--", "--restore=objects", "--input=x=1", f"--save={path}").endswith("[26, 36]\n")
    fresh = Counter()
    tf.train.Checkpoint(fresh).restore(tf.train.latest_checkpoint("objects")).assert_consumed()
    assert fresh.total.numpy().tolist() == [26, 36]


def check_exports():
    """A Keras model with batch normalisation, and its frozen graph in both encodings."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    layers = tf.keras.layers
    stack = [
        layers.Dense(4),
        layers.BatchNormalization(),
        layers.LSTM(5),
        layers.Dense(3, "softmax"),
    ]
    model = tf.keras.Sequential([tf.keras.Input([None, 2], name="x"), *stack])
    model.export("keras", verbose=False)
    random = np.random.default_rng(0)
    x, labels = random.normal(size=[8, 6, 2]).astype(np.float32), np.arange(8) % 3
    np.save("x.npy", x)
    np.save("labels.npy", labels)
    data = ["--", "--input=x=x.npy", "--input=labels=labels.npy", "--repeat=5", "--save=step/model"]
    step = ["--loss=cross-entropy", "--learning-rate=0.5"]
    run("keras", "--minimize=output_0", *step, *data)
    subprocess.run([SLUICE, "export", "keras", "--checkpoint=step", "-o", "keras_trained"], check=True)

    frozen = convert_variables_to_constants_v2(
        tf.function(model).get_concrete_function(tf.TensorSpec([None, 6, 2], name="x"))
    )
    for _ in range(5):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.keras.losses.sparse_categorical_crossentropy(labels, model(x)))
        for variable, slope in zip(
            model.trainable_variables, tape.gradient(loss, model.trainable_variables), strict=True
        ):
            variable.assign_sub(0.5 * slope)
    loaded = tf.saved_model.load("keras_trained")
    np.testing.assert_allclose(loaded.serve(x), model(x), 1e-4, 1e-6)

    for name, is_text in [("frozen.pb", False), ("frozen.pbtxt", True)]:
        tf.io.write_graph(frozen.graph.as_graph_def(), ".", name, is_text)
        run(name, "--feed=x", "--minimize=Identity", "--train=*dense*", *step, *data)
        subprocess.run([SLUICE, "export", name, "--checkpoint=step", "-o", f"trained_{name}"], check=True)
        run(
            f"trained_{name}",
            "--feed=x",
            "--fetch=Identity",
            "--",
            "--input=x=x.npy",
            "--output=Identity=y.npy",
        )
        content = Path(f"trained_{name}").read_bytes()
        definition = (
            text_format.Parse(content, tf1.GraphDef()) if is_text else tf1.GraphDef.FromString(content)
        )
        with tf.Graph().as_default(), tf1.Session() as session:
            tf.import_graph_def(definition, name="")
            trained = session.run("Identity:0", {"x:0": x})
        np.testing.assert_allclose(trained, np.load("y.npy"), 1e-4, 1e-6)
        assert not np.allclose(trained, frozen(tf.constant(x))[0], 1e-2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in ["first", "fourth"]:
            os.mkdir(name)
        os.environ["SLUICE_CACHE_DIR"] = folder
        check_saver()
        check_objects()
        check_exports()
    print("TensorFlow and Sluice read each other's checkpoints, and TensorFlow loads what Sluice exports.")
