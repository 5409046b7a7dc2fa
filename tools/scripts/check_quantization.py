"""Measures what --quantize does to two published models: their sizes, speeds and errors.

It needs the packages of check_models.py, and onnxruntime. `taskset` chooses the number of threads.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from race_model import time_program

Arrays = dict[str, Any]

HERE = Path(__file__).resolve().parent
COMPILER = HERE.parents[1] / "build/bin/sluice"
SCHEMES = ["float32", "float16", "weights8", "weights4", "int8"]
# Debian has this text, and neither model was chosen for it.
TEXT = " ".join(Path("/usr/share/common-licenses/GPL-3").read_text().split())
ROUNDS = 5


def export(name: str, folder: Path) -> Path:
    if not (folder / name).exists():
        subprocess.run([sys.executable, HERE / "export_model.py", name, folder / name], check=True)
    return folder / name


def save(arrays: Arrays, folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [folder / f"{name}.npy" for name in arrays]


def compile_all(model: Path, calibration: Arrays) -> dict[str, Path]:
    np.savez(model / "calibration.npz", **calibration)
    for scheme in SCHEMES:
        flags = [] if scheme == "float32" else [f"--quantize={scheme}"]
        if scheme == "int8":
            flags.append(f"--calibrate={model / 'calibration.npz'}")
        command = [str(COMPILER), "compile", str(model / "saved_model"), *flags, f"-o={model / scheme}"]
        subprocess.run(command, check=True, capture_output=True)
    return {scheme: model / scheme for scheme in SCHEMES}


def run(program: Path, arrays: Arrays, output: str) -> NDArray[np.float32]:
    flags = [f"--input={path.stem}={path}" for path in save(arrays, program.with_name("inputs"))]
    result = program.with_name("result.npy")
    subprocess.run([program, *flags, f"--output={output}={result}"], check=True, capture_output=True)
    return np.asarray(np.load(result))


def embed(states: NDArray[np.float32], mask: NDArray[np.int32]) -> NDArray[np.float64]:
    sums = (states * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def describe_size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.1f} MB"


def check_embeddings(folder: Path) -> None:
    model = export("minilm", folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    sentences = re.split(r"(?<=[a-z]\.) ", TEXT)

    def tokenize(texts: list[str], length: int) -> Arrays:
        tokens = tokenizer(texts, padding="max_length", truncation=True, max_length=length)
        return {name: np.array(value, np.int32) for name, value in tokens.items()}

    programs = compile_all(model, tokenize(sentences[:16], 64))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    peer = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    session = onnxruntime.InferenceSession(peer, options)

    def run_peer(arrays: Arrays) -> NDArray[np.float32]:
        return np.asarray(session.run(None, {name: np.int64(value) for name, value in arrays.items()})[0])

    def time_engine(engine: str, arrays: Arrays) -> float:
        if engine in programs:
            return time_program(programs[engine], save(arrays, model / "inputs"), calls=20)
        return statistics.median(timeit.repeat(lambda: run_peer(arrays), number=1, repeat=20))

    tested = tokenize(sentences[16:], 128)
    states = {scheme: run(program, tested, "last_hidden_state") for scheme, program in programs.items()}
    states["ONNX Runtime int8"] = run_peer(tested)
    exact = embed(states["float32"], tested["attention_mask"])
    batches = [tokenize([TEXT[:2000]] * count, length) for count, length in [(1, 16), (1, 128), (16, 64)]]
    rounds = [[[time_engine(engine, batch) for batch in batches] for engine in states] for _ in range(ROUNDS)]
    print(
        f"all-MiniLM-L6-v2: size, least cosine of {len(exact)} sentences, ms for 1x16, 1x128 and 16x64 tokens"
    )
    for (engine, found), times in zip(states.items(), np.min(rounds, axis=0), strict=True):
        cosine = (embed(found, tested["attention_mask"]) * exact).sum(axis=1).min()
        speeds = " ".join(f"{seconds * 1e3:.2f}" for seconds in times)
        print(f"  {engine}: {describe_size(programs.get(engine, peer))}, {cosine:.4f}, {speeds}", flush=True)


def measure_perplexity(program: Path, windows: NDArray[np.int32]) -> float:
    losses = []
    for window in windows:
        arrays = {"input_ids": window[None], "attention_mask": np.ones_like(window[None])}
        logits = run(program, arrays, "logits")[0, :-1]
        shifted = logits - logits.max(axis=1, keepdims=True)
        losses.append(np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(shifted)), window[1:]])
    return float(np.exp(np.mean(losses)))


def check_decoder(folder: Path) -> None:
    tokens = np.array(
        transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")(TEXT).input_ids, np.int32
    )
    windows = tokens[: len(tokens) // 256 * 256].reshape(-1, 256)
    sample = windows[:1, :16]
    calibration = {"input_ids": sample, "attention_mask": np.ones_like(sample)}
    scorers = compile_all(export("distilgpt2", folder), calibration)
    generator = export("distilgpt2-generate", folder)
    generators = compile_all(generator, calibration)
    prompt = sorted(generator.glob("call_0/inputs/*.npy"))
    rounds = [[time_program(generators[scheme], prompt) for scheme in SCHEMES] for _ in range(ROUNDS)]
    print(f"distilgpt2: size, perplexity of {windows.size} tokens, ms to generate 32")
    for scheme, seconds in zip(SCHEMES, np.min(rounds, axis=0), strict=True):
        perplexity = measure_perplexity(scorers[scheme], windows)
        print(
            f"  {scheme}: {describe_size(generators[scheme])}, {perplexity:.2f}, {seconds * 1e3:.0f}",
            flush=True,
        )


def main() -> None:
    checks = {"minilm": check_embeddings, "distilgpt2": check_decoder}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the exports")
    parser.add_argument("--only", choices=checks)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else checks:
        checks[name](arguments.folder)


if __name__ == "__main__":
    main()
