"""Runs cases in Sluice. Many go into one library, since starting the compiler costs more than a graph."""

import contextlib
import ctypes
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from differential.case import CRASHED, REFUSED, Case, Outcome, format_graph
from differential.isolation import Crash, map_in_child
from differential.library import Instance

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_SLUICE = Path(os.environ.get("SLUICE", ROOT / "build/bin/sluice"))
STAND_INS = ROOT / "build/test/cuda-stand-in"


def get_entry_flags(case: Case, prefix: str = "") -> list[str]:
    flags = []
    for index, call in enumerate(case.calls):
        flags.append(f"--entry={prefix.replace('/', '_')}call{index}")
        flags += [f"--feed={prefix}{name}" for name in call.feeds]
        flags += [f"--fetch={prefix}{name}" for name in call.fetches]
        flags += [f"--run={prefix}{name}" for name in call.targets]
        flags += [f"--grad={prefix}{call.fetches[-1]},{prefix}{name}" for name in call.gradients]
    return flags


def _call_all(library: Path, first_entry: int, case: Case) -> list[Outcome]:
    case.write_files(library.parent)
    outcomes = []
    with contextlib.chdir(library.parent), contextlib.closing(Instance(library)) as instance:
        for entry, call in enumerate(case.calls, first_entry):
            inputs = [case.inputs[name] for name in call.feeds]
            outcomes.append(instance.call(entry, inputs, len(call.outputs)))
            if outcomes[-1].status != "OK":
                break
    return outcomes


def _call_library(library: Path, cases: list[Case], preloads: Sequence[Path]) -> list[list[Outcome]]:
    def call(index: int) -> list[Outcome]:
        for path in preloads:
            ctypes.CDLL(str(path))
        return _call_all(library, sum(len(case.calls) for case in cases[:index]), cases[index])

    return [
        [Outcome(CRASHED, message=f"the program got {result.reason}")]
        if isinstance(result, Crash)
        else result
        for result in map_in_child(call, range(len(cases)))
    ]


@dataclass
class Compiler:
    path: Path = DEFAULT_SLUICE
    flags: Sequence[str] = ()
    # Loaded only where the compiled code runs: TensorFlow hangs if it finds the CUDA stand-ins.
    preloads: Sequence[Path] = ()

    def run(self, cases: list[Case]) -> list[list[Outcome]]:
        """A batch that does not compile loses the graph that the error names, or else is halved."""
        outcomes: dict[int, list[Outcome]] = {}
        # Invalid graphs often do not compile, and the others should not be lowered again for each of them.
        valid = {index: case for index, case in enumerate(cases) if case.expected[-1].status == "OK"}
        batches = [valid, {index: case for index, case in enumerate(cases) if index not in valid}]
        while batches:
            if not (batch := batches.pop()):
                continue
            with tempfile.TemporaryDirectory() as folder:
                library = Path(folder, "graphs.so")
                error = self._compile(batch, library)
                if error is None:
                    results = _call_library(library, list(batch.values()), self.preloads)
                    outcomes.update(zip(batch, results, strict=True))
                    continue
            named = re.search(r"error: .*?'g(\d+)/", error.message)
            if named or len(batch) == 1:
                culprit = int(named[1]) if named else next(iter(batch))
                outcomes[culprit] = [error]
                del batch[culprit]
                batches.append(batch)
            else:
                items = list(batch.items())
                batches += [dict(items[::2]), dict(items[1::2])]
        return [outcomes[index] for index in range(len(cases))]

    def _compile(self, batch: dict[int, Case], library: Path) -> Outcome | None:
        nodes = (node.format(f"g{index}/") for index, case in batch.items() for node in case.nodes)
        functions = (function for case in batch.values() for function in case.functions)
        library.with_suffix(".pbtxt").write_text(format_graph(nodes, functions))
        command = [
            str(self.path.absolute()),
            "compile",
            "graphs.pbtxt",
            "--races=ignore",
            "--allow-file-writes",
            *self.flags,
        ]
        for index, case in batch.items():
            command += get_entry_flags(case, f"g{index}/")
        try:
            done = subprocess.run(
                [*command, "-o", library.name], cwd=library.parent, capture_output=True, timeout=300
            )
        except subprocess.TimeoutExpired:
            return Outcome(CRASHED, message="the compiler does not end")
        if done.returncode == 0:
            return None
        message = done.stderr.decode(errors="replace").strip()[:1500]
        # An error from a verifier quotes the name of an op in a dialect.
        is_fault = done.returncode != 1 or re.search(r"'\w+\.\w+' op ", message)
        return Outcome(CRASHED if is_fault else REFUSED, message=message or f"status {done.returncode}")
