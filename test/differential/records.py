"""Keeps cases in `regressions/`: a file for each module of generators, and a line of JSON for each case."""

import dataclasses
import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from differential import dtypes
from differential.case import Call, Case, Node, Outcome, Value

FOLDER = Path(__file__).parent / "regressions"
MOST_BYTES = 4000


def _encode_value(value: Value) -> list[Any]:
    flat = value.array.reshape(-1)
    if value.dtype == "string":
        elements = [item.decode("latin-1") for item in flat]
    elif flat.dtype.kind in "fc":
        # NumPy prints the fewest digits that tell the element from its neighbours.
        elements = [float(str(item)) for item in flat.view(flat.real.dtype)]
    else:
        elements = flat.tolist()
    return [value.dtype, value.array.shape, elements]


def _decode_value(dtype: str, shape: list[int], elements: list[Any]) -> Value:
    if dtype == "string":
        elements = [item.encode("latin-1") for item in elements]
    if dtype in dtypes.COMPLEX:
        return Value(dtype, np.array(elements).view(complex).astype(dtype).reshape(shape))
    return Value(dtype, dtypes.convert(elements, dtype).reshape(shape))


def encode(case: Case) -> str:
    record = {
        "name": case.name,
        "nodes": [dataclasses.astuple(node) for node in case.nodes],
        "functions": case.functions,
        "inputs": {name: _encode_value(value) for name, value in case.inputs.items()},
        "files": {name: content.decode("latin-1") for name, content in case.files.items()},
        "calls": [dataclasses.astuple(call)[: 4 if call.gradients else 3] for call in case.calls],
        "expected": [
            [item.status, [_encode_value(value) for value in item.values]] for item in case.expected
        ],
        "tolerance": [case.tolerance, case.scale],
        "check": case.check and [case.check.__module__, case.check.__name__],
    }
    if not case.functions:
        del record["functions"]
    return json.dumps(record, separators=(",", ":"))


def decode(line: str) -> Case:
    record = json.loads(line)
    check = record["check"]
    return Case(
        name=record["name"],
        nodes=[Node(*fields) for fields in record["nodes"]],
        functions=record.get("functions", []),
        inputs={name: _decode_value(*fields) for name, fields in record["inputs"].items()},
        files={name: content.encode("latin-1") for name, content in record["files"].items()},
        calls=[Call(*fields) for fields in record["calls"]],
        expected=[
            Outcome(status, [_decode_value(*fields) for fields in values])
            for status, values in record["expected"]
        ],
        tolerance=record["tolerance"][0],
        scale=record["tolerance"][1],
        check=check and getattr(importlib.import_module(check[0]), check[1]),
    )


def read(path: Path) -> list[Case]:
    return [decode(line) for line in path.read_text().splitlines()]


def add(case: Case) -> None:
    """It replaces a case of the same name."""
    path = FOLDER / (case.name.partition(".")[0] + ".jsonl")
    cases = {old.name: old for old in (read(path) if path.exists() else [])} | {case.name: case}
    FOLDER.mkdir(exist_ok=True)
    path.write_text("".join(encode(cases[name]) + "\n" for name in sorted(cases)))
