"""Models whose weights are large enough to be quantised, in each way that Keras and TensorFlow Lite have."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tf_keras
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType

from formats.assembled import ABSENT, Assembly, table
from formats.cases import save_answers
from formats.drawing import Draw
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


def save_lite(model: Any, x: Any, kind: str, path: Path) -> None:
    """It may be as far from LiteRT's default kernels as its others are."""
    feeds = [{"in0": x}]
    convert(model.call, model, feeds, kind, path)
    calls = run_litert(path, feeds, OpResolverType.AUTO)
    others = run_litert(path, feeds, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    save_answers(path, calls, max(FLOAT_TOLERANCE, measure_distance(calls, others)))


def save_convolution(path: Path) -> None:
    """The two images have other ranges and zero points, which their padding has too."""
    model = tf_keras.Sequential([tf_keras.layers.Conv2D(24, 3, padding="same", input_shape=(6, 5, 7))])
    noise = np.random.default_rng(0).normal(size=(2, 6, 5, 7))
    save_lite(model, np.array([noise[0], noise[1] * 3 + 4], np.float32), "dynamic", path)


def save_blocks(path: Path) -> None:
    """LiteRT rounds the input, so it only confirms the layout, and NumPy gives the answer."""
    assembly = Assembly(Draw(keras, 0))
    numbers = np.random.default_rng(0)
    codes = numbers.choice([-8, 1, 7], (384, 128))
    scales = numbers.choice([0.01, 0.03], (384, 4)).astype(np.float16)
    x = assembly.input(2, 128)
    blocks = table("BlockwiseQuantization", scales=assembly.constant(scales), zeroPoints=ABSENT, blockSize=32)
    details = {"detailsType": schema.QuantizationDetails.BlockwiseQuantization, "details": blocks}
    packed = (codes[:, ::2] & 15 | codes[:, 1::2] << 4).astype(np.uint8).tobytes()
    weights = assembly.tensor(
        codes.shape, "int4", packed, quantization=table("QuantizationParameters", **details)
    )
    assembly.add("FULLY_CONNECTED", [x, weights, ABSENT], [[2, 384]], table("FullyConnectedOptions"))
    assembly.write(path)
    feed = {f"t{x}": numbers.normal(size=(2, 128)).astype(np.float32)}
    exact = (feed[f"t{x}"] @ (codes * scales.repeat(32, axis=1).astype(float)).T).astype(np.float32)
    [(inputs, outputs)] = run_litert(path, [feed], OpResolverType.AUTO)
    [(name, theirs)] = outputs.items()
    np.testing.assert_allclose(theirs, exact, atol=0.02 * np.abs(exact).max())
    save_answers(path, [(inputs, {name: exact})], FLOAT_TOLERANCE)


def save_all(folder: Path) -> None:
    save_convolution(folder / "convolution-dynamic.tflite")
    save_blocks(folder / "small-blocks.tflite")
    for kind in ("float16", "dynamic"):
        save_lite(build(tf_keras), TOKENS, kind, folder / f"small-{kind}.tflite")
    for mode in ("int8", "int4"):
        model, path = build(keras), folder / f"small-{mode}.keras"
        model.quantize(mode)
        model.save(path)
        save_answers(path, [({"0": TOKENS}, {"0": model(TOKENS).numpy()})], FLOAT_TOLERANCE)
