"""python -m formats [--forms ...] [--names ...] [--seeds N] [--keep FOLDER]"""

import argparse
import multiprocessing
import sys
import tempfile
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

from formats import operators, writing
from formats.assembled import ASSEMBLERS
from formats.cases import check, get_answers
from formats.drawing import GENERATORS

COMPILER = Path(__file__).resolve().parents[2] / "build/bin/sluice"
KERAS_FORMS = ["2.h5", "2.keras", "3.h5", "3.keras"]
WEB_FORMS = ["layers.json", "graph.json"]
LITE_FORMS = [f"{kind}.tflite" for kind in ("float", "float16", "int8", "uint8", "int16")]
NAMES = [*GENERATORS, *operators.FUNCTIONS, *ASSEMBLERS]
# The converter crashes on these when it calibrates.
LOOPING = {"merged_masks", "mask_flow", "recurrent", "bidirectional", "cells", "stateful", "sequential"}

ONLY_KERAS = {
    "augmentation",
    "convolutional_lstm",
    "hashing",
    "mixed_precision",
    "more_operations",
    "quantized",
    "spectrograms",
    "wrappers",
}


def is_tried(name: str, form: str) -> bool:
    if name in ONLY_KERAS:
        return not form.endswith(("tflite", "json"))
    if name in ("lookup", "text_vectorization"):
        return form.endswith("keras")
    if form.endswith("json"):
        return name in GENERATORS and name not in ("stateful", "categories")
    if "int" in form:
        return name in GENERATORS and name not in LOOPING
    return name in GENERATORS or form == "float.tflite"


class Writer:
    """The converter and LiteRT crash on some models, so they run in a process that can be replaced."""

    def __init__(self) -> None:
        self.pool: ProcessPoolExecutor | None = None

    def write(self, name: str, form: str, seed: int, path: Path) -> None:
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            self.pool.submit(writing.write, name, form, seed, path).result()
        except BrokenProcessPool:
            self.pool = None
            raise


def try_model(writer: Writer, name: str, form: str, seed: int, folder: Path) -> str:
    path = folder / f"{name}-{seed}-{form}"
    try:
        writer.write(name, form, seed, path)
    except Exception as error:
        print(f"{path.name}: skipped, since the framework says: {str(error).strip()[:100]!r}", flush=True)
        path.unlink(missing_ok=True)
        get_answers(path).unlink(missing_ok=True)
        return "skipped"
    with tempfile.TemporaryDirectory() as scratch:
        problem = check(COMPILER, path, Path(scratch))
    if problem:
        print(f"{path.name}: DIFFERS: {problem.strip()}", flush=True)
    return "differ" if problem else "agree"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--forms",
        nargs="+",
        choices=KERAS_FORMS + WEB_FORMS + LITE_FORMS,
        default=KERAS_FORMS + WEB_FORMS + LITE_FORMS,
    )
    parser.add_argument("--names", nargs="+", default=NAMES)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1, help="how many models of each generator and form")
    parser.add_argument("--keep", type=Path, help="a folder for the models and their answers")
    options = parser.parse_args()
    writer = Writer()
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for place, form in enumerate(options.forms):
            first = options.first_seed + place * options.seeds
            for name in options.names:
                if is_tried(name, form):
                    outcomes.update(
                        try_model(writer, name, form, seed, folder)
                        for seed in range(first, first + options.seeds)
                    )
    print(dict(outcomes))
    return int(outcomes["differ"] > 0 or outcomes["agree"] == 0)


if __name__ == "__main__":
    sys.exit(main())
