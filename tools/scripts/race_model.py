"""Times FOLDER/program and TensorFlow in turn, on the first call that export_model.py has recorded."""

import re
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import tensorflow as tf

ROUNDS = 3
CALLS = 3


def time_program(program: Path, inputs: list[Path], calls: int = CALLS) -> float:
    flags = [f"--input={path.stem}={path}" for path in inputs]
    done = subprocess.run(
        [program, *flags, "--repeat", str(calls), "--benchmark"], check=True, capture_output=True, text=True
    )
    [(number, unit)] = re.findall(r"median ([\d.]+) (\w+)", done.stdout + done.stderr)
    return float(number) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit]


def main() -> None:
    folder = Path(sys.argv[1])
    paths = sorted(folder.glob("call_0/inputs/*.npy"))
    model = tf.saved_model.load(str(folder / "saved_model"))
    inputs = {path.stem: tf.constant(np.load(path)) for path in paths}

    def call() -> None:
        model.signatures["serving_default"](**inputs)

    call()
    rounds = [
        (
            statistics.median(timeit.repeat(call, number=1, repeat=CALLS)),
            time_program(folder / "program", paths),
        )
        for _ in range(ROUNDS)
    ]
    theirs, ours = np.min(rounds, axis=0)
    times = f"takes {ours * 1e3:.0f} ms, and TensorFlow with XLA {theirs * 1e3:.0f} ms"
    print(f"{times}: {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
