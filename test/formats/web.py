"""Writes a Keras model by TensorFlow.js's converter, with shards that have the name of the model's file."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import tensorflow as tf

SHARD_BYTES = 500


def convert(model: Any, folder: str, is_graph: bool, **options: Any) -> None:
    # The converter imports these for kinds of model that are not tried here.
    for name in ("tensorflow_decision_forests", "tensorflow_hub", "jax", "jax.experimental"):
        sys.modules.setdefault(name, MagicMock())
    from tensorflowjs import converters

    if not is_graph:
        converters.save_keras_model(model, folder, weight_shard_size_bytes=SHARD_BYTES, **options)
        return

    def serve(*inputs: Any) -> dict[str, Any]:
        outputs = tf.nest.flatten(model(list(inputs) if len(inputs) > 1 else inputs[0]))
        return {f"out{index:02}": output for index, output in enumerate(outputs)}

    specs = [tf.TensorSpec(x.shape, x.dtype, f"in{index}") for index, x in enumerate(model.inputs)]
    tf.saved_model.save(model, f"{folder}/saved", tf.function(serve, input_signature=specs))
    converters.convert_tf_saved_model(f"{folder}/saved", folder, control_flow_v2=True, **options)


def write(model: Any, path: Path, is_graph: bool, **options: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        convert(model, folder, is_graph, **options)
        description = json.loads(Path(folder, "model.json").read_text())
        for group in description["weightsManifest"]:
            for index, shard in enumerate(group["paths"]):
                group["paths"][index] = f"{path.name}.{shard}"
                path.with_name(group["paths"][index]).write_bytes(Path(folder, shard).read_bytes())
        path.write_text(json.dumps(description))


def list_outputs(path: Path) -> list[str]:
    """Of a graph, in the model's order. The converter keeps their names only if there is one."""
    return sorted(json.loads(path.read_text())["signature"]["outputs"], key=lambda name: (len(name), name))
