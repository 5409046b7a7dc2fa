"""Sluice and its peers behind one interface. Each has its own process, with a processor for each thread."""

import os
import re
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

MOST_ERROR = 1e-4
MOST_SECONDS = 120
MPIRUN = Path(__file__).resolve().parents[2] / "tools/mpirun-here"


class EngineError(Exception):
    pass


def pin(threads: int) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads]))]


def execute(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise EngineError(done.stderr.strip()[-300:])
    return done


def measure_error(result: Path, folder: Path) -> float:
    """The largest difference from TensorFlow's result, over its largest element."""
    found, expected = np.load(result), np.load(folder / "y.npy")
    if found.size != expected.size:
        return float("inf")
    return float(np.abs(found.reshape(expected.shape) - expected).max() / np.abs(expected).max())


class Program:
    """A model that Sluice has compiled."""

    def __init__(self, sluice: Path, folder: Path, scratch: Path, *flags: str, fetch: str = "y") -> None:
        self.folder, self.scratch, self.path, self.fetch = folder, scratch, scratch / "model", fetch
        entry = ("--init", "init", "--feed", "x", "--fetch", fetch)
        self.report = execute(
            sluice, "compile", folder / "graph.pb", *entry, *flags, "--report", "-o", self.path
        ).stdout
        self.input = folder / "x.npy"

    def get_launcher(self, threads: int) -> list[str | Path]:
        return [*pin(threads)]

    def get_command(self, threads: int, *flags: str | Path) -> list[str | Path]:
        files = (
            "--input",
            f"x={self.input}",
            "--output",
            f"{self.fetch}={self.scratch / 'y.npy'}",
        )
        return [self.path, "--threads", str(threads), *files, *flags]

    def run(self, threads: int, *flags: str | Path) -> subprocess.CompletedProcess[str]:
        return execute(*self.get_launcher(threads), *self.get_command(threads, *flags))


class Job(Program):
    """A model for two ranks, each of which MPI binds to one processor."""

    def __init__(self, sluice: Path, folder: Path, scratch: Path, *flags: str) -> None:
        super().__init__(sluice, folder, scratch, *flags)
        # The ranks may run as another user.
        scratch.chmod(0o777)
        self.input = Path(shutil.copy(self.input, scratch))

    def get_launcher(self, threads: int) -> list[str | Path]:
        return [MPIRUN, "-n", "2"]


class Sluice:
    def __init__(self, program: Program, threads: int) -> None:
        self.program, self.threads = program, threads
        began = time.perf_counter()
        done = execute(
            *program.get_launcher(threads), "/usr/bin/time", "--format=peak %M", *program.get_command(threads)
        )
        self.start_seconds = time.perf_counter() - began
        self.start_bytes = 1024 * max(map(int, re.findall(r"peak (\d+)", done.stderr)))
        self.error = measure_error(program.scratch / "y.npy", program.folder)
        self.call_seconds = self.start_seconds

    def time_calls(self, seconds: float) -> float:
        calls = max(round(seconds / self.call_seconds), 3)
        printed = self.program.run(self.threads, "--benchmark", "--repeat", str(calls)).stdout
        self.call_seconds = float(re.findall(r"median (\S+) ms", printed)[0]) / 1e3
        return self.call_seconds

    def close(self) -> None:
        pass


class Peer:
    def __init__(self, name: str, folder: Path, scratch: Path, threads: int) -> None:
        self.log = scratch / f"{name}.log"
        command = [*pin(threads), sys.executable, "-m", "bench.peers", name, str(folder), str(threads)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, scratch / "y.npy"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.start_seconds, self.start_bytes = self.read_numbers()
        self.error = measure_error(scratch / "y.npy", folder)
        if not self.error < MOST_ERROR:
            self.close()
            raise EngineError(f"its result is off by {self.error:.1e}")

    def read_numbers(self) -> list[float]:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], MOST_SECONDS)[0]:
            self.process.kill()
            self.close()
            raise EngineError(f"it gives no result in {MOST_SECONDS} seconds")
        line = self.process.stdout.readline()
        if not line:
            self.close()
            raise EngineError(self.log.read_text().strip().rpartition("\n")[2][:200])
        return [float(word) for word in line.split()]

    def time_calls(self, seconds: float) -> float:
        print(seconds, file=self.process.stdin, flush=True)
        return self.read_numbers()[0]

    def close(self) -> None:
        self.process.communicate()
