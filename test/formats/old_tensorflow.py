"""old_tensorflow.py FOLDER writes files as old versions of TensorFlow did, and their answers.

Those are .tflite files with 2.6, and .keras files with 2.12 to 2.15.
The first needs Python 3.8, so this file stands alone.
"""

from __future__ import annotations

import ntpath
import sys
import tempfile
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

RANDOM = np.random.RandomState(0)
layers = tf.keras.layers


def name_file(name: str, suffix: str) -> str:
    return f"{sys.argv[1]}/{name}-{tf.__version__}{suffix}"


def save_answers(path: str, inputs: dict[Any, Any], outputs: dict[Any, Any]) -> None:
    arrays: dict[str, Any] = {f"0/input/{key}": value for key, value in inputs.items()}
    arrays.update({f"0/output/{key}": value for key, value in outputs.items()})
    np.savez(path + ".npz", tolerance=np.array(2e-5), **arrays)


def draw(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype(np.float32)


def write_keras() -> None:
    """On Windows, the names within the file of weights are joined with backslashes."""
    inner = tf.keras.Sequential([layers.Dense(3), layers.BatchNormalization(), layers.Dense(2)])
    x = layers.Input((4, 3))
    y = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    y = layers.MultiHeadAttention(2, 2)(y, layers.TimeDistributed(layers.Dense(4))(y))
    y = layers.RNN([layers.GRUCell(3), layers.SimpleRNNCell(3)])(y)
    model = tf.keras.Model(x, layers.Dense(2)(inner(layers.Dense(3)(y))))
    model.set_weights([RANDOM.uniform(0.1, 0.6, weight.shape) for weight in model.get_weights()])
    batch = draw(2, 4, 3)
    for system, join in [("linux", tf.io.gfile.join), ("windows", ntpath.join)]:
        path = name_file(system, ".keras")
        with mock.patch.object(tf.compat.v2.io.gfile, "join", join_for_weights(join)):
            model.save(path, save_format="keras_v3")
        save_answers(path, {0: batch}, {0: model.predict(batch)})


def join_for_weights(join: Any) -> Any:
    """The paths of real files are absolute, and must stay this system's."""
    own = tf.io.gfile.join
    return lambda first, *rest: (own if first.startswith("/") else join)(first, *rest)


def convert(model: Any, dtype: Any) -> Any:
    """The older quantiser changes the types of the inputs and outputs, and leaves the signature as it was."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.experimental_new_quantizer = False
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([draw(1, 3), draw(1, 3)] for _ in range(20))
        converter.inference_input_type = converter.inference_output_type = dtype
        return converter.convert()


def write_lite(dtype: Any) -> None:
    # Neither are in the order of their names, and the outputs are named for their sizes.
    xs = [layers.Input((3,), batch_size=1, name=name) for name in ("x2", "x1")]
    ys = [layers.Dense(3, name="y3")(xs[0]), layers.Dense(2, name="y2")(xs[1])]
    path = name_file(f"ports-{dtype.name}", ".tflite")
    with open(path, "wb") as file:
        file.write(convert(tf.keras.Model(xs, ys), dtype))

    interpreter = tf.lite.Interpreter(path)
    interpreter.allocate_tensors()
    inputs = {}
    for port in interpreter.get_input_details():
        value = draw(1, 3) if dtype.is_floating else RANDOM.randint(dtype.min, dtype.max, (1, 3))
        name = next(x.name for x in xs if x.name in port["name"])
        inputs[name] = value.astype(port["dtype"])
        interpreter.set_tensor(port["index"], inputs[name])
    interpreter.invoke()
    results = [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
    save_answers(path, inputs, {f"y{result.size}": result for result in results})


def main() -> None:
    if int(tf.__version__.split(".")[1]) >= 12:
        write_keras()
        return
    for dtype in (tf.uint8, tf.int8, tf.float32):
        write_lite(dtype)


if __name__ == "__main__":
    main()
