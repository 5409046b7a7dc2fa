"""Tells what a run found."""

import json
import re
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np

from differential.case import Case, format_graph
from differential.compiled import Compiler, get_entry_flags
from differential.trials import Trial


def _save(case: Case, folder: Path) -> None:
    """Writes what is needed to trace a difference by hand."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "graph.pbtxt").write_text(format_graph((node.format() for node in case.nodes), case.functions))
    case.write_files(folder)
    for name, value in case.inputs.items():
        np.save(folder / name, value.array.astype("S") if value.dtype == "string" else value.array)
    arguments = ["graph.pbtxt", *get_entry_flags(case), "--"]
    for index, call in enumerate(case.calls):
        arguments += [f"--call=call{index}", *(f"--input={name}={name}.npy" for name in call.feeds)]
    (folder / "run.sh").write_text(f'"${{SLUICE:-sluice}}" run "$@" {shlex.join(arguments)}\n')


def _describe_graph(case: Case) -> list[str]:
    lines = []
    for node in case.nodes:
        attributes = " ".join(f"{key}={text.partition(' ')[2]}" for key, text in node.attributes.items())
        if value := case.inputs.get(node.name):
            sizes = node.attributes["shape"].replace("dim { size: ", "").replace(" }", "").partition("{")[2]
            attributes = (
                f"{value.dtype}[{sizes.strip()}] {value.array.shape} {value.array.ravel()[:8].tolist()}"
            )
        elif value := case.constants.get(node.name):
            attributes = f"{value.dtype} {value.array.shape} {value.array.ravel()[:8].tolist()}"
        lines.append(f"{node.name}({', '.join(node.inputs)}) {attributes}"[:200])
    return lines


def print_difference(trial: Trial, count: int, folder: Path) -> None:
    assert trial.difference is not None
    print(f"\n{trial.name}\n  {trial.difference.kind}, in {count} of this generator's graphs")
    lines = trial.difference.details.splitlines()
    if trial.case:
        folder /= trial.name.partition(":")[0]
        _save(trial.case, folder)
        lines += [f"| {line}" for line in _describe_graph(trial.case)]
    print("\n".join(f"  {line}" for line in lines), flush=True)


class Tally:
    """Counts trials, and keeps only the first of each generator's differences of one kind."""

    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        self.difference_counts: Counter[tuple[str, str]] = Counter()
        self.differences: dict[tuple[str, str], Trial] = {}
        self.compared_ops: set[str] = set()
        self._tried: Counter[str] = Counter()
        self._with_values: Counter[str] = Counter()

    def add(self, trial: Trial) -> None:
        self._tried[trial.generator] += 1
        if trial.difference:
            self.verdicts["differ"] += 1
            key = (trial.generator, trial.difference.kind)
            self.difference_counts[key] += 1
            self.differences.setdefault(key, trial)
        elif not trial.case:
            self.verdicts[f"are skipped: {trial.skipped}"] += 1
        elif trial.case.expected[-1].status != "OK":
            self.verdicts["fail in both"] += 1
        else:
            self.verdicts["give the same values"] += 1
            self._with_values[trial.generator] += 1
            self.compared_ops.update(node.op for node in trial.case.nodes)
            self.compared_ops.update(re.findall(r' op: "(\w+)"', " ".join(trial.case.functions)))

    def print(self, expects_values: bool) -> None:
        print(f"\nOf {self.verdicts.total()} graphs:")
        for verdict, count in ({"differ": 0} | dict(self.verdicts.most_common())).items():
            print(f"{count:7} {verdict}")
        for name, tried in self._tried.items():
            if expects_values and tried >= 5 and self._with_values[name] < tried / 3:
                print(f"warning: only {self._with_values[name]} of {tried} from {name} give the same values")

    def print_coverage(self, compiler: Compiler) -> None:
        listing = subprocess.run([compiler.path, "ops", "--json"], capture_output=True, check=True).stdout
        supported = {row["name"] for row in json.loads(listing)}
        missing = sorted(supported - self.compared_ops)
        print(
            f"\n{len(supported) - len(missing)} of {len(supported)} ops were in a graph with the same values."
        )
        if missing:
            print("These were not:", ", ".join(missing))
