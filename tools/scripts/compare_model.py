"""Runs FOLDER/program on the calls that export_model.py has recorded, and compares it with TensorFlow."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# Of the largest magnitude in an output.
TOLERANCE = 1e-3


def measure_error(program: Path, call: Path, scratch: Path) -> float:
    expected = sorted(call.glob("outputs/*.npy"))
    inputs = [f"--input={path.stem}={path}" for path in call.glob("inputs/*.npy")]
    outputs = [f"--output={path.stem}={scratch / path.name}" for path in expected]
    subprocess.run([program, "--call", "serving_default", *inputs, *outputs], check=True)
    errors = []
    for path in expected:
        wanted, got = np.load(path), np.load(scratch / path.name)
        if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
            sys.exit(f"{path.stem} is {got.dtype}{got.shape}, but should be {wanted.dtype}{wanted.shape}")
        if wanted.dtype.kind == "i" and not np.array_equal(got, wanted):
            sys.exit(f"{path.stem} is {got.tolist()}, but should be {wanted.tolist()}")
        errors.append(np.abs(got - wanted).max() / np.abs(wanted).max())
    return float(np.max(errors))


def main() -> None:
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        errors = [measure_error(folder / "program", call, Path(scratch)) for call in folder.glob("call_*")]
    report = f"differs from TensorFlow by {np.max(errors):.1e} of the largest value"
    if not np.max(errors) <= TOLERANCE:
        sys.exit(report)
    print(report)


if __name__ == "__main__":
    main()
