"""Times .tflite files in Sluice and in LiteRT with XNNPACK. Without files, it converts some of its own."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter

from race_model import time_program

COMPILER = Path(__file__).resolve().parents[2] / "build/bin/sluice"
ROUNDS = 5
CALLS = 200
MODELS = {
    "MobileNet": ["float"],
    "MobileNetV2": ["float", "int8", "dynamic"],
    "ResNet50": ["int8", "dynamic"],
}


def convert(name: str, kind: str, folder: Path) -> Path:
    model = getattr(tf_keras.applications, name)(weights=None)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if kind != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "int8":
        images = np.random.default_rng(0).random((1, *model.input_shape[1:]), np.float32)
        converter.representative_dataset = lambda: iter([[images]])
    path = folder / f"{name}-{kind}.tflite"
    path.write_bytes(converter.convert())
    return path


def time_litert(interpreter: Interpreter) -> float:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(model: Path, threads: int, folder: Path) -> None:
    interpreter = Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    inputs = []
    for index, details in enumerate(interpreter.get_input_details()):
        value = np.random.default_rng(0).random(details["shape"]).astype(details["dtype"])
        interpreter.set_tensor(details["index"], value)
        inputs.append(folder / f"{index}.npy")
        np.save(inputs[-1], value)
    subprocess.run([COMPILER, "compile", model, "-o", folder / "model"], check=True)
    rounds = [
        (time_program(folder / "model", inputs, CALLS), time_litert(interpreter)) for _ in range(ROUNDS)
    ]
    ours, theirs = np.median(rounds, axis=0) * 1e6
    print(
        f"{model.name}: Sluice {ours:.1f} us, LiteRT {theirs:.1f} us, {theirs / ours:.2f} times", flush=True
    )


def main() -> None:
    """Both engines use all the processors that the process may, so `taskset` chooses their number."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        converted = (convert(name, kind, Path(folder)) for name, kinds in MODELS.items() for kind in kinds)
        for model in parser.parse_args().files or converted:
            race(model, len(os.sched_getaffinity(0)), Path(folder))


if __name__ == "__main__":
    main()
