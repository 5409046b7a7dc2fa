"""Compares the values and times of `keras.applications` from .h5, .keras and a SavedModel."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from race_model import time_program

COMPILER = Path(__file__).resolve().parents[2] / "build/bin/sluice"
ROUNDS = 3
TOLERANCE = 1e-3


def make_model(name: str) -> tuple[Any, np.ndarray]:
    """The weights are random. The statistics of some images keep the values in range."""
    keras.utils.set_random_seed(1)
    model = getattr(keras.applications, name)(
        weights=None, include_top=False, pooling="avg", input_shape=(224, 224, 3)
    )
    images = np.random.default_rng(1).uniform(0, 255, (2, 224, 224, 3)).astype(np.float32)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(images, training=True)
    return model, images[:1]


def check(name: str, folder: Path) -> bool:
    model, image = make_model(name)
    expected = np.asarray(model(image))
    np.save(folder / "0.npy", image)
    model.save(folder / "model.h5")
    model.save(folder / "model.keras")
    model.export(str(folder / "model.saved"), verbose=False)
    errors, inputs = [], [folder / "0.npy"]
    for form in ("h5", "keras", "saved"):
        entry = "serving_default" if form == "saved" else "main"
        subprocess.run(
            [COMPILER, "compile", folder / f"model.{form}", "--signature", entry, "-o", folder / form],
            check=True,
        )
        subprocess.run(
            [folder / form, f"--input=0={inputs[0]}", f"--output=0={folder}/result.npy"], check=True
        )
        errors.append(np.abs(np.load(folder / "result.npy") - expected).max() / np.abs(expected).max())
    times = [[time_program(folder / form, inputs, 10) for form in ("keras", "saved")] for _ in range(ROUNDS)]
    ours, saved = np.min(times, axis=0)
    shown = " ".join(f"{error:.1e}" for error in errors)
    print(f"{name}: errors {shown}; {ours / saved:.2f} of the SavedModel's time", flush=True)
    return bool(max(errors[:2]) < TOLERANCE)


def main() -> int:
    every = [name for name in dir(keras.applications) if name[0].isupper()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=every)
    failures = 0
    for name in parser.parse_args().names:
        keras.backend.clear_session()
        with tempfile.TemporaryDirectory() as folder:
            failures += not check(name, Path(folder))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
