"""The values of `--input` and `--bind`, as a compiled program reads them."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

_TYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}


def _describe_placeholder(name: str, dtype: str) -> str:
    escaped = "".join(f"\\{byte:03o}" for byte in name.encode())
    attribute = f'key: "dtype" value {{ type: DT_{_TYPE_NAMES.get(dtype, dtype).upper()} }}'
    return f'node {{ name: "{escaped}" op: "Placeholder" attr {{ {attribute} }} }}'


def read_given(compiler: str, name: str, sources: list[str], dtype: str, shape: list[int] | None) -> Any:
    """A graph that only hands its input on turns a literal, an archive or an image into a .npy file."""
    # That file would lose the zeros at the end of a string.
    if all(source.startswith("@") for source in sources) and dtype == "string":
        contents = np.array([Path(source[1:]).read_bytes() for source in sources], object)
        return contents.reshape([-1, *[1] * (len(shape) - 1)] if shape else [])
    # An array in an archive is found by the input's name.
    tensor = name.partition(":")[0]
    sizes = "x".join(str(size) if size >= 0 else "?" for size in shape or []) or "scalar"
    feed = f"--feed={tensor}" if shape is None else f"--feed={tensor}={sizes}"
    with tempfile.TemporaryDirectory() as folder:
        model, value = Path(folder, "graph.pbtxt"), Path(folder, "value.npy")
        model.write_text(_describe_placeholder(tensor, dtype))
        command: list[str | Path] = [compiler, "run", model, feed, f"--fetch={tensor}", "--interpret", "--"]
        command += [*(f"--input={tensor}={source}" for source in sources), f"--output={tensor}={value}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise ValueError(done.stderr.strip().removeprefix("error: "))
        return np.load(value)
