"""Models whose weights are large enough to be quantised, in each way that Keras and TensorFlow Lite have."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tf_keras
from ai_edge_litert.interpreter import OpResolverType

from formats.cases import save_answers
from formats.writing import FLOAT_TOLERANCE, convert, measure_distance, run_litert

TOKENS = np.array([[3, 127, 0, 64, 3]], np.int32)


def build(library: Any) -> Any:
    layers = [
        library.layers.Embedding(128, 128),
        library.layers.Dense(128, "relu"),
        library.layers.Dense(128),
    ]
    model = library.Sequential([library.Input((5,), dtype="int32"), *layers])
    # Few distinct values keep the archive small.
    numbers = np.random.default_rng(0)
    model.set_weights([numbers.choice([-0.11, 0.02, 0.13], weights.shape) for weights in model.weights])
    return model


def save_all(folder: Path) -> None:
    feeds = [{"in0": TOKENS}]
    for kind in ("float16", "dynamic"):
        model, path = build(tf_keras), folder / f"small-{kind}.tflite"
        convert(model.call, model, feeds, kind, path)
        calls = run_litert(path, feeds, OpResolverType.AUTO)
        others = run_litert(path, feeds, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
        save_answers(path, calls, max(FLOAT_TOLERANCE, measure_distance(calls, others)))
    for mode in ("int8", "int4"):
        model, path = build(keras), folder / f"small-{mode}.keras"
        model.quantize(mode)
        model.save(path)
        save_answers(path, [({"0": TOKENS}, {"0": model(TOKENS).numpy()})], FLOAT_TOLERANCE)
