"""Runs a bundle: the conformance cases, the models beside their peers, and kernels that memory limits."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from gpu import driver
from gpu.models import draw, get_models
from gpu.race import PEERS, print_row, run_models
from gpu.timing import BUNDLE, measure, read_settings

SECONDS_FOR_ALL = 540
"""No peer starts to be timed later, so that the whole run ends within ten minutes."""


def find_libraries() -> None:
    """A machine may have cuDNN and cuBLAS only as Python packages."""
    package = find_spec("nvidia")
    roots = package.submodule_search_locations or [] if package else []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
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
    start = time.monotonic()
    find_libraries()
    gpu_name = driver.get_driver().get_name()
    installed = [engine for engine, package in PEERS.items() if find_spec(package) and gpu_name != "stand-in"]
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--parts", default="cases,streams,models")
    parser.add_argument("--models", default=",".join(get_models(read_settings()["is_small"])))
    parser.add_argument(
        "--engines", default=",".join(["no-libraries", *installed]), help="to time beside Sluice"
    )
    options = parser.parse_args()
    engines = ["sluice", *filter(None, options.engines.split(","))]
    parts: dict[str, Callable[[], bool]] = {
        "cases": run_cases,
        "models": partial(run_models, options.models.split(","), engines, start + SECONDS_FOR_ALL),
        "streams": run_streams,
    }
    if unknown := set(options.parts.split(",")) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")

    print(f"GPU: {gpu_name}" + (", so the times mean nothing" if gpu_name == "stand-in" else ""))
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
