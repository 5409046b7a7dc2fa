"""Times each model in each precision, beside the peers in the same precision."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpu.models import PRECISIONS
from gpu.timing import BUNDLE

PEERS = {"torch-graph": "torch", "jax": "jax", "torch-compile": "torch"}
"""With the package that each needs, from the quickest to start to the slowest."""
MOST_AT_ONCE = 12


class Run(NamedTuple):
    engine: str
    precision: str
    model: str

    def get_path(self, folder: Path) -> Path:
        return folder / f"{'.'.join(self)}.npz"


def print_row(cells: list[str]) -> None:
    print(f"{cells[0]:<28}" + "".join(f"{cell:>15}" for cell in cells[1:]))


def time_together(runs: list[Run], folder: Path, deadline: float) -> set[Run]:
    """They compile side by side, and are timed one by one. Gives those that were not ready in time."""
    command = [sys.executable, "-m", "gpu.timing"]
    processes = {
        run: subprocess.Popen([*command, *run, run.get_path(folder)], cwd=BUNDLE, stdin=subprocess.PIPE)
        for run in runs
    }

    def is_busy(run: Run) -> bool:
        return processes[run].poll() is None and not run.get_path(folder).with_suffix(".ready").exists()

    while any(map(is_busy, runs)) and time.monotonic() < deadline:
        time.sleep(0.05)
    late = set(filter(is_busy, runs))
    for run in late:
        processes[run].kill()
    for process in processes.values():
        process.communicate(b"\n" if process.poll() is None else None)
    return late


def time_all(runs: list[Run], folder: Path, deadline: float) -> set[Run]:
    late: set[Run] = set()
    width = min(len(os.sched_getaffinity(0)), MOST_AT_ONCE)
    for first in range(0, len(runs), width):
        group = runs[first : first + width]
        now = time.monotonic()
        # One slow compiler must leave time for the groups after it.
        share = deadline if first + width >= len(runs) else (now + deadline) / 2
        late |= time_together(group, folder, share) if now < deadline else set(group)
    return late


def compare(runs: list[Run], folder: Path, late: set[Run]) -> bool:
    """Prints the row of one model in one precision. The first run is Sluice's."""
    done = {run: np.load(run.get_path(folder)) for run in runs if run.get_path(folder).exists()}
    own = runs[0]
    exact = own._replace(precision="float32").get_path(folder)

    def show(run: Run) -> str:
        if run in done:
            return f"{1e3 * done[run]['seconds']:.3f}"
        if not is_raced(run):
            return ""
        return "out of time" if run in late else "failed"

    cells = [f"{own.model} {own.precision}", *map(show, runs)]
    if not exact.exists() or any(
        is_raced(run) and run.engine not in PEERS and run not in done for run in runs
    ):
        print_row(cells)
        return False
    expected = np.load(exact)["result"]
    error = np.max([np.abs(run["result"] - expected).max() for run in done.values()]) / np.abs(expected).max()
    peers = [done[run]["seconds"] for run in done if run.engine in PEERS]
    print_row([*cells, f"{min(peers) / done[own]['seconds']:.2f}" if peers else "", f"{error:.1e}"])
    return bool(error < PRECISIONS[own.precision])


def is_raced(run: Run) -> bool:
    return run.engine != "no-libraries" or run.precision == "float32"


def run_models(models: list[str], engines: list[str], deadline: float) -> bool:
    rows = [(precision, model) for model in models for precision in PRECISIONS]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        late = time_all(
            [*filter(is_raced, (Run(engine, *row) for engine in engines for row in rows))], folder, deadline
        )
        print("Milliseconds for a call, the speed-up over the best peer, and the difference from float32.")
        print_row(["model", *engines, "speed-up", "difference"])
        return all([compare([Run(engine, *row) for engine in engines], folder, late) for row in rows])
