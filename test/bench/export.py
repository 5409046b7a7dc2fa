"""Writes one model in the forms that the engines read, with an input and TensorFlow's result."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench.building import Network, draw
from bench.models import MODELS


def export_frozen(network: Network, source: Any, folder: Path) -> Network:
    """Writes the files of the engines that only infer, and returns the network with constant weights."""
    traced = tf.function(network, autograph=False).get_concrete_function(source)
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    definition = frozen.graph.as_graph_def()
    names = frozen.inputs[0].name, frozen.outputs[0].name
    tf2onnx.convert.from_function(
        tf.function(frozen, autograph=False), [source], opset=17, output_path=str(folder / "model.onnx")
    )
    try:
        (folder / "model.tflite").write_bytes(
            tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert()
        )
    except Exception as failure:
        print(f"TFLite cannot convert it: {str(failure)[:200]}", file=sys.stderr)
    return lambda x: tf.graph_util.import_graph_def(definition, {names[0]: x}, [names[1]], name="model")[0]


def export(name: str, folder: Path) -> None:
    """`name` may end in `@BATCH`. The graph has the input `x`, the output `y` and the initialiser `init`."""
    key, _, batch = name.partition("@")
    if key not in MODELS:
        sys.exit(f"there is no model '{key}'; the models are {', '.join(MODELS)}")
    model = MODELS[key]
    keras.utils.set_random_seed(1)
    example = draw(int(batch or model.batch), *model.shape)
    source = tf.TensorSpec((None,) * model.dynamic_axes + example.shape[model.dynamic_axes :], name="x")
    network = model.build(model.shape)
    folder.mkdir(parents=True, exist_ok=True)
    if not model.trains:
        network = export_frozen(network, source, folder)

    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        result = tf.identity(network(v1.placeholder(tf.float32, source.shape, "x")), "y")
        session.run(v1.variables_initializer(v1.global_variables(), "init"))
        (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        np.save(folder / "x.npy", example)
        np.save(folder / "y.npy", session.run(result, {"x:0": example}))


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
