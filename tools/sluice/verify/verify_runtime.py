"""`sluice verify` for the files that Keras or LiteRT runs. It compares the outputs of whole signatures."""

import argparse
import contextlib
import importlib
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from differences import describe_difference, show
from given import read_given

Json = dict[str, Any]
Arrays = dict[str, Any]

# Of an axis whose size is open.
_MADE_UP_SIZE = 32
# By how much a quantised output may always differ, unless --tolerance says otherwise.
_STEPS = 1


def make_up(port: Json, random: np.random.Generator) -> Any:
    """Wide integers are often indices, so they are small."""
    shape = [size if size >= 0 else (_MADE_UP_SIZE if axis else 1) for axis, size in enumerate(port["shape"])]
    dtype = np.dtype(port["dtype"])
    if dtype.kind == "f":
        return random.random(shape).astype(dtype)
    return random.integers(0, 100 if dtype.kind in "iu" and dtype.itemsize <= 2 else 2, shape).astype(dtype)


def run_keras(job: Json, inputs: Arrays) -> list[Any]:
    """Only Keras 2 opens many older files."""
    failures = []
    for package in filter(importlib.util.find_spec, ("keras", "tf_keras")):
        keras = importlib.import_module(package)
        try:
            model = keras.models.load_model(job["file"], compile=False)
        except Exception as error:
            failures.append(f"{package} cannot open the file: {error}")
            continue
        if job["checkpoint"]:
            model.load_weights(job["checkpoint"])
        values = list(inputs.values())
        outputs = model.predict_on_batch(values if len(values) > 1 else values[0])
        if isinstance(outputs, dict):
            return [outputs[key] for key in sorted(outputs)]
        return list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    raise ValueError(
        "; ".join(failures) or f"verify needs Keras, which {sys.executable} lacks; set SLUICE_PYTHON"
    )


def open_litert(path: str) -> list[Any]:
    """LiteRT with its usual kernels, and for a quantised model with its other two sets as well."""
    if importlib.util.find_spec("ai_edge_litert") is None:
        raise ValueError(f"verify needs ai-edge-litert, which {sys.executable} lacks; set SLUICE_PYTHON")
    litert = importlib.import_module("ai_edge_litert.interpreter")
    usual = litert.Interpreter(path)
    # Only TensorFlow's own interpreter has the Select TF ops.
    if any(op["op_name"].startswith("Flex") for op in usual._get_ops_details()):
        if importlib.util.find_spec("tensorflow") is None:
            raise ValueError(
                f"Select TF ops need TensorFlow, which {sys.executable} lacks; set SLUICE_PYTHON"
            )
        return [importlib.import_module("tensorflow").lite.Interpreter(path)]
    if not any(len(tensor["quantization_parameters"]["scales"]) for tensor in usual.get_tensor_details()):
        return [usual]
    others = (litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, litert.OpResolverType.BUILTIN_REF)
    return [usual, *(litert.Interpreter(path, experimental_op_resolver_type=kernels) for kernels in others)]


def find_ends(ends: list[Json], ports: dict[str, Json], names: list[str]) -> list[Json]:
    """Up to TensorFlow 2.6, a signature may name the renamed tensor behind an input or an output."""
    by_index, by_name = ({end[key]: end for end in ends} for key in ("index", "name"))
    return [
        by_index.get(port["index"]) or by_name.get(re.sub("_int(8|16)$", "", port["name"]), port)
        for port in (ports[name] for name in names)
    ]


def invoke(interpreter: Any, signature: Json, inputs: Arrays) -> list[Any]:
    sources, results = interpreter.get_input_details(), interpreter.get_output_details()
    if len(interpreter.get_signature_list()) > 1:
        named = interpreter.get_signature_runner(signature["name"])(**inputs)
        return [named[name] for name in signature["outputs"]]
    if interpreter.get_signature_list():
        runner = interpreter.get_signature_runner()
        sources = find_ends(sources, runner.get_input_details(), signature["inputs"])
        results = find_ends(results, runner.get_output_details(), signature["outputs"])
        # The interpreter refuses to run while a runner refers to it.
        del runner
    for source, value in zip(sources, inputs.values(), strict=True):
        interpreter.resize_tensor_input(source["index"], value.shape)
    interpreter.allocate_tensors()
    for source, value in zip(sources, inputs.values(), strict=True):
        interpreter.set_tensor(source["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(result["index"]) for result in results]


def run_litert(job: Json, signature: Json, inputs: Arrays) -> list[list[Any]]:
    """The outputs of each set of kernels. The unusual ones lack some operators."""
    usual, *others = open_litert(job["file"])
    runs = [invoke(usual, signature, inputs)]
    for other in others:
        with contextlib.suppress(RuntimeError):
            runs.append(invoke(other, signature, inputs))
    return runs


def run_sluice(job: Json, signature: Json, inputs: Arrays, folder: Path) -> list[Any]:
    command = [*job["command"], "--", f"--call={signature['name']}"]
    for index, (name, value) in enumerate(inputs.items()):
        np.save(folder / f"input{index}.npy", value)
        command.append(f"--input={name}={folder}/input{index}.npy")
    paths = [folder / f"output{index}.npy" for index in range(len(signature["outputs"]))]
    command += [f"--output={name}={path}" for name, path in zip(signature["outputs"], paths, strict=True)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise ValueError(f"Sluice fails: {' '.join(done.stderr.splitlines())}")
    return [np.load(path) for path in paths]


def forgive_rounding(ours: Any, theirs: list[Any], steps: float, allows_spread: bool) -> Any:
    """Gives the first of `theirs` wherever `ours` is within `steps`, or their spread, of one of them."""
    if ours.dtype.kind not in "iuf" or any(other.shape != ours.shape for other in theirs):
        return ours
    results = np.array(theirs, np.float64)
    spread = np.nan_to_num(np.ptp(results, axis=0), posinf=0).max(initial=0) if allows_spread else 0
    return np.where(np.abs(results - ours).min(axis=0) <= max(steps, spread), theirs[0], ours)


def compare(job: Json, signature: Json, given: dict[str, str], tolerance: float | None) -> bool:
    random, inputs = np.random.default_rng(0), {}
    for name in signature["inputs"]:
        port = job["ports"][signature["name"]][name]
        if name in given:
            inputs[name] = read_given(job["command"][0], name, [given[name]], port["dtype"], port["declared"])
        else:
            inputs[name] = make_up(port, random)
    peer = "Keras" if job["format"] == "Keras" else "LiteRT"
    runs = [run_keras(job, inputs)] if peer == "Keras" else run_litert(job, signature, inputs)
    theirs = runs[0]
    with tempfile.TemporaryDirectory() as folder:
        ours = run_sluice(job, signature, inputs, Path(folder))
    for index, name in enumerate(signature["outputs"]):
        is_quantized = name in signature["quantized"]
        if is_quantized or len(runs) > 1:
            steps = (_STEPS if tolerance is None else tolerance) if is_quantized else 0
            ours[index] = forgive_rounding(
                ours[index], [run[index] for run in runs], steps, tolerance is None
            )
    problems = [
        f"output '{name}': {text}"
        for name, own, other in zip(signature["outputs"], ours, theirs, strict=True)
        if (text := describe_difference(own, other, tolerance, peer))
    ]
    for line in problems or [f"agrees with {peer}"]:
        show(f"entry '{signature['name']}': {line}")
    return not problems


def main() -> None:
    job = json.loads(sys.argv[1])
    parser = argparse.ArgumentParser("sluice verify MODEL --", allow_abbrev=False)
    parser.add_argument("--call", choices=[signature["name"] for signature in job["signatures"]])
    parser.add_argument("--input", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--tolerance", type=float)
    arguments = parser.parse_args(sys.argv[2:])
    signatures = [item for item in job["signatures"] if arguments.call in (None, item["name"])]
    given = {name: source for name, _, source in (text.partition("=") for text in arguments.input)}
    if unknown := given.keys() - {name for signature in signatures for name in signature["inputs"]}:
        parser.error(f"there is no input {min(unknown)!r}")
    try:
        outcomes = [compare(job, signature, given, arguments.tolerance) for signature in signatures]
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        show(f"sluice: error: {error}", sys.stderr)
        sys.exit(1)
    sys.exit(0 if all(outcomes) else 1)
