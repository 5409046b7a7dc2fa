"""Builds a bundle of compiled programs that checks and times Sluice on a machine with a GPU, and runs it here
if there is one. That machine needs NVIDIA's driver, cuDNN, cuBLAS and Python with NumPy, but no network."""

import argparse
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu.graph import write_model
from gpu.models import PRECISIONS, get_models
from gpu.streams import STREAMS, write_stream

ROOT = Path(__file__).resolve().parents[2]
SLUICE = ROOT / "build/bin/sluice"
STAND_INS = ROOT / "build/test/cuda-stand-in"
MOST_BYTES = 60_000_000
VARIANTS = {f"sluice.{precision}": ["--precision", precision] for precision in PRECISIONS} | {
    "no-libraries.float32": ["--cuda-libraries=off"]
}

RUN = """#!/bin/sh
cd "$(dirname "$0")" && PYTHONUNBUFFERED=1 exec "${PYTHON:-python3}" -m gpu.check "$@"
"""
# The conformance runner takes it for the compiler. It starts in a case's folder, and names the output last.
PREBUILT = """#!/bin/sh
for output; do :; done
exec cp program "$output"
"""
# The same while the bundle is built: it compiles, and keeps the program.
RECORDER = """#!/bin/sh
for output; do :; done
"{sluice}" "$@" && cp "$output" program
"""


def write_script(path: Path, text: str) -> Path:
    path.write_text(text)
    path.chmod(0o755)
    return path


def compile_graph(graph: bytes, outputs: dict[Path, list[str]]) -> None:
    with tempfile.NamedTemporaryFile(suffix=".pb") as file:
        file.write(graph)
        file.flush()
        entry = ["--init", "init", "--feed", "x", "--fetch", "y", "--name", "model", "--races", "ignore"]
        for path, flags in outputs.items():
            path.parent.mkdir(exist_ok=True)
            subprocess.run(
                [SLUICE, "compile", file.name, *entry, "--target", "cuda", *flags, "-o", path], check=True
            )


def add_benchmarks(bundle: Path, is_small: bool) -> None:
    shape = (64, 256) if is_small else (1 << 17, 2048)

    def add_model(name: str) -> None:
        outputs = {bundle / "models" / f"{name}.{variant}.so": flags for variant, flags in VARIANTS.items()}
        compile_graph(write_model(get_models(is_small)[name]), outputs)

    def add_stream(name: str) -> None:
        compile_graph(write_stream(STREAMS[name], shape), {bundle / "streams" / f"{name}.so": []})

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(add_model, get_models(is_small)))
        list(pool.map(add_stream, STREAMS))
    passes = {name: stream.passes for name, stream in STREAMS.items()}
    (bundle / "settings.json").write_text(
        json.dumps({"is_small": is_small, "stream_shape": shape, "streams": passes})
    )


def add_cases(bundle: Path, conformance: Path, patterns: list[str]) -> None:
    """Each case keeps its program in place of its model. What the compiler says has been checked here."""
    cases = bundle / "cases"
    shutil.copytree(conformance / "cases", cases)
    runner = shutil.copy(conformance / "run.py", bundle / "runner.py")
    recorder = write_script(bundle / "prebuilt", RECORDER.format(sluice=SLUICE))
    subprocess.run(
        [
            sys.executable,
            runner,
            "--cases",
            cases,
            "--sluice",
            recorder,
            "--flags=--target cuda",
            *patterns,
        ],
        env=os.environ | {"LD_LIBRARY_PATH": str(STAND_INS)},
        check=True,
    )
    write_script(recorder, PREBUILT)
    for description in cases.glob("*/*/case.json"):
        folder = description.parent
        if not (folder / "program").exists():
            description.unlink()
        else:
            case = json.loads(description.read_text())
            description.write_text(json.dumps(case | {"says": [], "never_says": []}))
    for pattern in ("*.pb", "*.pbtxt", "*.meta"):
        for model in cases.rglob(pattern):
            model.unlink()


def has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/gpu-check", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help="groups or globs of conformance cases (default: those that CI runs)"
    )
    parser.add_argument(
        "--conformance", type=Path, default=ROOT.parent / "shared/conformance", help="the cases' folder"
    )
    parser.add_argument(
        "--stand-ins", action="store_true", help="make the models small, and run on the stand-ins"
    )
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build/gpu-check.tar.xz")
    options = parser.parse_args()
    listed = [
        line for line in (ROOT / ".ci/conformance-cases.txt").read_text().splitlines() if line[:1] != "#"
    ]

    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "gpu-check"
        shutil.copytree(Path(__file__).parent, bundle / "gpu", ignore=shutil.ignore_patterns("__pycache__"))
        run = write_script(bundle / "run", RUN)
        if (options.conformance / "run.py").exists():
            print("Compiling the conformance cases, and running them on the stand-ins", flush=True)
            add_cases(bundle, options.conformance, options.cases or listed)
        print("Compiling the models", flush=True)
        add_benchmarks(bundle, options.stand_ins)
        subprocess.run(
            [
                "tar",
                "-I",
                "xz -T0 --lzma2=preset=2,dict=64MiB",
                "-cf",
                options.output.resolve(),
                "-C",
                scratch,
                "--sort=name",
                bundle.name,
            ],
            check=True,
        )
        size = options.output.stat().st_size
        print(
            f"Built {options.output} ({size / 1e6:.1f} MB). On the machine with the GPU:\n"
            f"  tar xf {options.output.name} && gpu-check/run",
            flush=True,
        )
        if size > MOST_BYTES:
            sys.exit(f"The bundle is over its limit of {MOST_BYTES / 1e6:.0f} MB.")
        if not options.stand_ins and not has_gpu():
            return 0
        stand_ins = {"LD_LIBRARY_PATH": str(STAND_INS)} if options.stand_ins else {}
        return subprocess.run([run], env=os.environ | {"PYTHON": sys.executable} | stand_ins).returncode


if __name__ == "__main__":
    sys.exit(main())
