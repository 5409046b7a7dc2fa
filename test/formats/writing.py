"""Writes a generator's model in each format, and asks Keras or LiteRT for the answers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from formats import functions, layers, operators, preprocessing, web  # noqa: F401 (it registers the generators)
from formats.assembled import ASSEMBLERS, Assembly
from formats.cases import Calls, save_answers
from formats.drawing import GENERATORS, Draw, build_model

FLOAT_TOLERANCE = 2e-5
BATCH = 2
Feeds = list[dict[str, np.ndarray]]


def number(arrays: Any) -> dict[str, np.ndarray]:
    return {str(index): np.asarray(array) for index, array in enumerate(tf.nest.flatten(arrays))}


def write_keras(name: str, d: Draw, path: Path) -> None:
    model = build_model(name, d)
    if path.suffix == ".json":
        web.write(model, path, is_graph=path.stem.endswith("graph"))
    else:
        model.save(str(path))
    batches = [d.make_batch(BATCH) for _ in range(2)]
    # With XLA, TensorFlow has all the layouts on a CPU too.
    needs_xla = '"channels_first"' in model.to_json() and name != "stateful"
    call = tf.function(lambda x: model(x, training=False), jit_compile=needs_xla)
    calls = [(number(batch), number(call(batch if len(batch) > 1 else batch[0]))) for batch in batches]
    if path.name.endswith("graph.json"):
        calls = [
            (inputs, dict(zip(web.list_outputs(path), outputs.values(), strict=True)))
            for inputs, outputs in calls
        ]
    save_answers(path, calls, FLOAT_TOLERANCE)


def run_litert(path: Path, feeds: Feeds, kernels: Any) -> Calls:
    runner = Interpreter(str(path), experimental_op_resolver_type=kernels).get_signature_runner()
    return [(feed, runner(**feed)) for feed in feeds]


def quantize_inputs(path: Path, feeds: Feeds) -> Feeds:
    details = Interpreter(str(path)).get_signature_runner().get_input_details()

    def quantize(name: str, value: np.ndarray) -> np.ndarray:
        scale, zero_point = details[name]["quantization"]
        if not scale:
            return value
        limits = np.iinfo(details[name]["dtype"])
        return np.asarray(np.clip(value / scale + zero_point, limits.min, limits.max), limits.dtype)

    return [{name: quantize(name, value) for name, value in feed.items()} for feed in feeds]


def measure_distance(first: Calls, second: Calls) -> float:
    pairs = [(a[key], b[key]) for (_, a), (_, b) in zip(first, second, strict=True) for key in a]
    return max(float(np.abs(a.astype(float) - b).max(initial=0)) for a, b in pairs)


def configure(converter: Any, kind: str, feeds: Feeds) -> None:
    if kind != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int16":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        ]
    if "int" in kind:
        converter.representative_dataset = lambda: iter(feeds)
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(kind)


def convert(function: Callable[..., Any], owner: Any, feeds: Feeds, kind: str, path: Path) -> None:
    specs = [tf.TensorSpec(value.shape, value.dtype, name) for name, value in feeds[0].items()]
    root = tf.Module()
    root.owner = owner
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], root)
    configure(converter, kind, feeds)
    if function is operators.select_ops:
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    path.write_bytes(converter.convert())


def save_litert_answers(path: Path, feeds: Feeds, kind: str) -> None:
    """A quantised model may be as far from LiteRT's own kernels as its others are, or else one step."""
    feeds = quantize_inputs(path, feeds)
    calls = run_litert(path, feeds, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    tolerance = FLOAT_TOLERANCE
    if "int" in kind:
        others = (OpResolverType.AUTO, OpResolverType.BUILTIN_REF)
        tolerance = max(1, *(measure_distance(calls, run_litert(path, feeds, kernels)) for kernels in others))
    save_answers(path, calls, tolerance)


def write_lite_layers(name: str, d: Draw, kind: str, path: Path) -> None:
    model = build_model(name, d)
    feeds = [{f"in{index}": x for index, x in number(d.make_batch(BATCH)).items()} for _ in range(2)]
    convert(lambda *x: tf.nest.flatten(model(list(x) if len(x) > 1 else x[0])), model, feeds, kind, path)
    save_litert_answers(path, feeds, kind)


def write_lite_function(name: str, d: Draw, kind: str, path: Path) -> None:
    function = operators.FUNCTIONS[name]
    feeds = [
        {key: d.numbers.normal(size=operators.SHAPE).astype(np.float32) for key in "xy"} for _ in range(2)
    ]
    convert(function, getattr(function, "kept", None), feeds, kind, path)
    if function is not operators.select_ops:
        save_litert_answers(path, feeds, kind)
        return
    results = [{f"output_{key}": value for key, value in number(function(**feed)).items()} for feed in feeds]
    save_answers(path, list(zip(feeds, results, strict=True)), FLOAT_TOLERANCE)


def write_assembled(name: str, d: Draw, path: Path) -> None:
    assembly = Assembly(d)
    ASSEMBLERS[name](assembly)
    shapes = assembly.write(path)
    feeds = [
        {key: np.asarray(d.numbers.normal(size=shape), np.float32) for key, shape in shapes.items()}
        for _ in range(2)
    ]
    save_answers(path, run_litert(path, feeds, OpResolverType.AUTO), FLOAT_TOLERANCE)


def write(name: str, form: str, seed: int, path: Path) -> None:
    kind = form.split(".")[0]
    d = Draw(keras if kind == "3" else tf_keras, seed)
    d.keras.backend.clear_session()
    if not form.endswith("tflite"):
        write_keras(name, d, path)
    elif name in ASSEMBLERS:
        write_assembled(name, d, path)
    elif name in GENERATORS:
        write_lite_layers(name, d, kind, path)
    else:
        write_lite_function(name, d, kind, path)
