"""The answers of a model's own framework, and the check of Sluice against them. It needs only NumPy."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("recorded.tar.xz")

# The inputs and the outputs of each call. They go by name if they have names, and else by position.
Calls = Sequence[tuple[dict[str, np.ndarray], dict[str, np.ndarray]]]


def save_answers(model: Path, calls: Calls, tolerance: float) -> None:
    """`tolerance` is absolute. For a quantised output it counts steps."""
    arrays = {"tolerance": np.array(tolerance)}
    for number, (inputs, outputs) in enumerate(calls):
        arrays |= {f"{number}/input/{name}": value for name, value in inputs.items()}
        arrays |= {f"{number}/output/{name}": value for name, value in outputs.items()}
    np.savez(get_answers(model), **arrays)  # type: ignore[arg-type]


def get_answers(model: Path) -> Path:
    return model.with_name(model.name + ".npz")


def check(compiler: Path, model: Path, scratch: Path, flags: Sequence[str] = ()) -> str:
    """What is wrong, or nothing."""
    answers = dict(np.load(get_answers(model)))
    tolerance = float(answers.pop("tolerance"))
    entry = "serving_default" if model.name.endswith((".tflite", "graph.json")) else "main"
    command = [str(compiler), "run", str(model), *flags, "--"]
    expected, last_call = {}, None
    for index, (key, value) in enumerate(answers.items()):
        call, role, name = key.split("/", 2)
        path = scratch / f"{index}.npy"
        command += ["--call", entry] * (call != last_call) + [f"--{role}", f"{name}={path}"]
        last_call = call
        if role == "input":
            np.save(path, value)
        else:
            expected[key] = (path, value)
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    if run.returncode != 0:
        return f"status {run.returncode}: {run.stderr}"
    for key, (path, want) in expected.items():
        got = np.load(path)
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{key} is {got.dtype}{got.shape} instead of {want.dtype}{want.shape}"
        if not np.allclose(got.astype(float), want.astype(float), 1e-4, tolerance, equal_nan=True):
            return f"{key} is off by {np.abs(got.astype(float) - want).max():g}, with {tolerance:g} allowed"
    return ""
