"""Runs a bundle: the conformance cases, the models beside their peers, and kernels that memory limits."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gpu import driver
from gpu.models import draw, get_models
from gpu.timing import BUNDLE, measure, read_settings

OWN_ENGINES = ["sluice", "no-libraries", "unfused"]
PEERS = {"torch": "torch", "torch-graph": "torch", "jax": "jax"}
TOLERANCE = 1e-4


def find_libraries() -> None:
    """A machine may have cuDNN and cuBLAS only as Python packages."""
    package = find_spec("nvidia")
    roots = package.submodule_search_locations or [] if package else []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    folders.append(str(BUNDLE / "lib"))
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders])
    )
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def run_cases() -> bool:
    if not (BUNDLE / "cases").exists():
        print("The bundle has no conformance cases.")
        return True
    jobs = str(min(len(os.sched_getaffinity(0)), 12))
    return (
        subprocess.run(
            [
                sys.executable,
                BUNDLE / "runner.py",
                "--cases",
                BUNDLE / "cases",
                "--sluice",
                BUNDLE / "prebuilt",
                "-j",
                jobs,
            ]
        ).returncode
        == 0
    )


def print_row(cells: list[str]) -> None:
    print(f"{cells[0]:<20}" + "".join(f"{cell:>16}" for cell in cells[1:]))


def compare_model(name: str, engines: list[str], folder: Path) -> bool:
    """Prints its row. A peer that has failed is left out."""
    paths = {engine: folder / f"{name}.{engine}.npz" for engine in engines}
    runs = {engine: np.load(path) for engine, path in paths.items() if path.exists()}
    cells = [f"{1e3 * runs[engine]['seconds']:.3f}" if engine in runs else "failed" for engine in engines]
    if any(engine in OWN_ENGINES and engine not in runs for engine in engines):
        print_row([name, *cells])
        return False
    own = runs["sluice"]
    baselines = [engine for engine in runs if engine in PEERS] or [
        engine for engine in runs if engine == "unfused"
    ]
    best = min((runs[engine]["seconds"] for engine in baselines), default=np.nan)
    error = np.max(
        [np.abs(run["result"] - own["result"]).max() / np.abs(own["result"]).max() for run in runs.values()]
    )
    print_row([name, *cells, f"{best / own['seconds']:.2f}", f"{error:.1e}"])
    return bool(error < TOLERANCE)


def run_models(names: list[str], engines: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        for engine in engines:
            subprocess.run([sys.executable, "-m", "gpu.timing", engine, folder, *names], cwd=BUNDLE)
        print("Milliseconds for a call. The speed-up is over the best peer, or without one over `unfused`.")
        print_row(["model", *engines, "speed-up", "difference"])
        return all([compare_model(name, engines, Path(folder)) for name in names])


def run_streams() -> bool:
    settings = read_settings()
    gpu = driver.get_driver()
    example = draw(0, tuple(settings["stream_shape"]))
    x, other = driver.upload(example), driver.upload(example)
    seconds = 0 if settings["is_small"] else 0.2
    copying = (
        2
        * x.capacity
        / measure(partial(gpu.copy, "cuMemcpyDtoDAsync_v2", other.data, x.data, x.capacity), seconds)
    )
    print(
        f"The memory's clock gives {gpu.get_bandwidth() / 1e9:.0f} GB/s, "
        f"and the driver's copy reaches {copying / 1e9:.0f}."
    )
    print_row(["kernel", "GB/s", "of the clock's", "of the copy's"])
    for name, passes in settings["streams"].items():
        program = driver.Program(BUNDLE / "streams" / f"{name}.so", x)
        speed = passes * x.capacity / measure(program, seconds)
        program.close()
        print_row(
            [name, f"{speed / 1e9:.0f}", f"{speed / gpu.get_bandwidth():.0%}", f"{speed / copying:.0%}"]
        )
    return True


def main() -> int:
    find_libraries()
    gpu_name = driver.get_driver().get_name()
    installed = [engine for engine, package in PEERS.items() if find_spec(package) and gpu_name != "stand-in"]
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--parts", default="cases,models,streams")
    parser.add_argument("--models", default=",".join(get_models(read_settings()["is_small"])))
    parser.add_argument(
        "--engines", default=",".join(OWN_ENGINES[1:] + installed), help="to time beside Sluice"
    )
    options = parser.parse_args()
    engines = ["sluice", *filter(None, options.engines.split(","))]
    parts: dict[str, Callable[[], bool]] = {
        "cases": run_cases,
        "models": partial(run_models, options.models.split(","), engines),
        "streams": run_streams,
    }
    if unknown := set(options.parts.split(",")) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")

    print(f"GPU: {gpu_name}" + (", so the times mean nothing" if gpu_name == "stand-in" else ""))
    start = time.monotonic()
    failed = []
    for part in options.parts.split(","):
        print(f"\n== {part}, from second {time.monotonic() - start:.0f}")
        if not parts[part]():
            failed.append(part)
    print(
        f"\nAfter {time.monotonic() - start:.0f} seconds: "
        + (f"FAILED: {', '.join(failed)}" if failed else "all results are right")
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
