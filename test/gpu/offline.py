"""Checks the benchmark's models with those of NVIDIA's tools that need no GPU: cuDNN's heuristics must have a
plan for each of their graphs, and ptxas must keep each kernel in registers."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from gpu.bundle import ROOT, SLUICE, STAND_INS, VARIANTS
from gpu.graph import write_model
from gpu.models import get_models
from gpu.plans import Cudnn, RefusalError


def read_build_setting(name: str) -> Path:
    [value] = re.findall(rf"^{name}:PATH=(.*)", (ROOT / "build/CMakeCache.txt").read_text(), re.MULTILINE)
    return Path(value)


def find_spills(program: Path) -> list[str]:
    [ptx] = re.findall(rb"\.version \d[^\0]*", program.read_bytes())
    command: list[str | Path] = [
        read_build_setting("SLUICE_CUDA_ROOT") / "bin/ptxas",
        "-v",
        "-arch=sm_90",
        "-o",
        f"{program}.cubin",
        "-",
    ]
    said = subprocess.run(command, input=ptx, capture_output=True, check=True).stderr.decode()
    kernels = re.findall(r"properties for (\w+)\n.* (\d+) bytes spill stores", said)
    if len(kernels) != ptx.count(b".entry "):
        return ["ptxas has not told of every kernel"]
    return [f"{kernel} spills {spilled} bytes" for kernel, spilled in kernels if spilled != "0"]


def check_model(plans: Path, name: str) -> list[str]:
    """It runs on stand-ins that compute nothing, and only note the graphs."""
    model = get_models(is_small=False)[name]
    settings = {
        "LD_LIBRARY_PATH": str(STAND_INS),
        "SLUICE_STAND_IN_IDLE": "1",
        "SLUICE_STAND_IN_PLANS": str(plans),
    }
    problems = []
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True)
        Path(folder, "model.pb").write_bytes(write_model(model))
        np.save(Path(folder, "x.npy"), np.zeros(model.shape, np.float32))
        entry = ["--init=init", "--feed=x", "--fetch=y", "--races=ignore"]
        for variant, flags in (VARIANTS | {"sluice.float16": ["--precision=float16"]}).items():
            run(
                [SLUICE, "compile", "model.pb", *entry, "--target=cuda", "--gpu=sm_90", *flags, "-o", "model"]
            )
            run(["./model", "--input=x=x.npy", "--output=y=y.npy"], env=os.environ | settings)
            problems += [f"{name}, {variant}: {spill}" for spill in find_spills(Path(folder, "model"))]
    return problems


def check_plans(plans: Path) -> list[str]:
    cudnn = Cudnn(
        read_build_setting("SLUICE_CUDA_ROOT"), read_build_setting("SLUICE_CUDNN_INCLUDE") / "cudnn_graph.h"
    )
    lines = sorted(set(plans.read_text().splitlines()))
    print(f"Asking cuDNN for {len(lines)} plans")
    problems = [] if lines else ["no program has used cuDNN"]
    for allows_tensor_cores, graph in map(json.loads, lines):
        try:
            if not cudnn.has_plan(graph, allows_tensor_cores):
                problems.append(f"cuDNN has no plan for a graph of {cudnn.list_sizes(graph)}")
        except RefusalError as error:
            problems.append(f"cuDNN refuses a graph of {cudnn.list_sizes(graph)}: {error}")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpu.offline", description=__doc__)
    parser.add_argument(
        "plans", type=Path, help="a file for SLUICE_STAND_IN_PLANS, which may hold other programs' graphs"
    )
    parser.add_argument("--models", default=",".join(get_models(is_small=False)))
    options = parser.parse_args()
    plans = options.plans.resolve()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = pool.map(partial(check_model, plans), filter(None, options.models.split(",")))
        problems = [problem for some in found for problem in some]
    problems += check_plans(plans)
    print("\n".join(problems) or "cuDNN has a plan for each, and no kernel spills")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
