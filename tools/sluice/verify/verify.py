"""The part of `sluice verify` that needs TensorFlow. The compiler holds it, and gives it a job as JSON."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from differences import describe_difference, show
from first_node import Search
from given import read_given
from graph_edits import to_tensor
from made_up import InputMaker, SizeSearch, choose_shape
from tf_model import Arrays, Json, Reference, RunError

_MOST_ELEMENTS = 1 << 28


class Comparison:
    """Of one entry."""

    def __init__(
        self, job: Json, request: Json, given: dict[str, list[str]], tolerance: float | None, folder: Path
    ) -> None:
        self.job, self.request, self.tolerance, self.folder = job, request, tolerance, folder
        self.ports: dict[str, Json] = job["ports"][request["name"]]
        self.reference = Reference(job, request)
        self.sources: dict[str, list[str]] = {}
        self.inputs: Arrays = {}
        for name, port in self.ports.items():
            # A setting, such as a rate of dropout, has the value that inference wants.
            if sources := given.get(to_tensor(name), [port["value"]] if port["value"] else []):
                self.sources[name] = sources
                self.inputs[name] = read_given(
                    job["command"][0], name, sources, port["dtype"], port["declared"]
                )

    def run_tensorflow(self) -> list[Any]:
        """Makes up the other inputs, in the first sizes that TensorFlow takes."""
        loaded = self.reference.load()
        missing = {name: port for name, port in self.ports.items() if name not in self.sources}
        inlined = Reference(self.job, self.request)
        inlined.graph.inline_calls(inlined.list_roots())
        maker, search = InputMaker(inlined.graph, inlined.list_roots()), SizeSearch()
        failures: dict[str, RunError] = {}
        for sizes in search:
            shapes = {name: choose_shape(port["shape"], *sizes) for name, port in missing.items()}
            described = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            if described in failures or any(
                np.prod(shape, dtype=float) > _MOST_ELEMENTS for shape in shapes.values()
            ):
                continue
            for name, shape in shapes.items():
                self.inputs[name] = maker.make(inlined.feeds[name], missing[name]["dtype"], shape)
            try:
                return self.reference.run(loaded, self.inputs, self.reference.fetches)
            except RunError as error:
                failures[described] = error
                search.learn(str(error))
        if not failures:
            raise RunError("its inputs are too large to make up; give them with `-- --input NAME=VALUE`")
        described, first = next(iter(failures.items()))
        advice = f". These inputs were made up: {described}; give real ones with `-- --input NAME=VALUE`"
        raise RunError(f"{first}{advice if missing else ''}")

    def run_sluice(self, compiler_flags: list[str], program_flags: list[str]) -> None:
        command = [*self.job["command"], *compiler_flags, "--", f"--call={self.request['name']}"]
        for index, name in enumerate(self.ports):
            path = self.folder / f"input{index}.npy"
            if name not in self.sources:
                np.save(path, self.inputs[name])
            command += [f"--input={name}={source}" for source in self.sources.get(name, [str(path)])]
        done = subprocess.run([*command, *program_flags], capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise RunError(f"Sluice fails: {' '.join(done.stderr.splitlines())}")

    def report(self, title: str) -> bool:
        names, theirs = self.request["outputs"], self.run_tensorflow()
        paths = [self.folder / f"output{index}.npy" for index in range(len(names))]
        self.run_sluice([], [f"--output={name}={path}" for name, path in zip(names, paths, strict=True)])
        differing = []
        for name, tensor, path, value in zip(names, self.reference.fetches, paths, theirs, strict=True):
            if text := describe_difference(np.load(path), value, self.tolerance):
                show(f"{title}: output '{name}': {text}")
                differing.append(tensor)
        if not differing:
            show(f"{title}: agrees with TensorFlow")
            return True
        self.run_sluice(["--watch=*"], [f"--watch-dir={self.folder / 'watch'}"])
        search = Search(self.reference, self.inputs, self.folder / "watch", self.tolerance)
        show(f"{title}: {search.describe_first_node(differing)}")
        return False


def main() -> None:
    job = json.loads(sys.argv[1])
    parser = argparse.ArgumentParser("sluice verify MODEL --", allow_abbrev=False)
    parser.add_argument("--call", metavar="ENTRY")
    parser.add_argument("--input", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--tolerance", type=float)
    arguments = parser.parse_args(sys.argv[2:])
    requests = [
        item
        for item in job["requests"]
        if not item["is_initializer"] and arguments.call in (None, item["name"])
    ]
    if not requests:
        parser.error(f"there is no entry '{arguments.call}'")
    given: dict[str, list[str]] = {}
    for name, _, source in (text.partition("=") for text in arguments.input):
        given.setdefault(to_tensor(name), []).append(source)
    known = {to_tensor(name) for request in requests for name in job["ports"][request["name"]]}
    if unknown := given.keys() - known:
        parser.error(
            f"there is no input {min(unknown)!r}; the inputs are: {', '.join(map(repr, sorted(known)))}"
        )
    tf.disable_eager_execution()
    tf.logging.set_verbosity(tf.logging.ERROR)
    all_agree = True
    for request in requests:
        title = f"entry '{request['name']}'"
        with tempfile.TemporaryDirectory() as folder:
            try:
                all_agree &= Comparison(job, request, given, arguments.tolerance, Path(folder)).report(title)
            except RunError as error:
                show(f"{title}: {error}", sys.stderr)
                all_agree = False
            except (OSError, ValueError) as error:
                show(f"sluice: error: {error}", sys.stderr)
                sys.exit(1)
    sys.exit(0 if all_agree else 1)
