"""Compares Sluice with TensorFlow on random graphs."""

import argparse
import functools
import gc
import itertools
import multiprocessing
import random
import re
import shlex
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from differential import records, reference
from differential.compiled import DEFAULT_SLUICE, ROOT, STAND_INS, Compiler
from differential.generators import find_generators
from differential.gradients import GRADIENT_MARK
from differential.report import Tally, print_difference
from differential.trials import Trial, run_trials, shrink

_BATCH = 100


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/differential", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="run these graphs, named as in a report, and no others")
    add("--modules", nargs="+", default=[], metavar="M", help="use only these modules of generators")
    add("--ops", nargs="+", default=[], metavar="OP", help="use only the generators of these ops")
    add("--graphs", type=int, default=1000, metavar="N", help="how many graphs (default: 1000)")
    add("--seed", type=int, default=random.randrange(10**6), help="default: a fresh one")
    add(
        "--sluice", type=Path, default=DEFAULT_SLUICE, metavar="PATH", help="default: $SLUICE, or the build's"
    )
    add("--gradients", action="store_true", help="compare --grad with tf.gradients, by the graphs' inputs")
    add("--flags", default="", help="for the compiler, as in --flags='--cpu x86-64'")
    add("--stand-ins", action="store_true", help="compile for CUDA, and run on the stand-ins")
    add("--jobs", "-j", type=int, default=1, metavar="N", help="how many processes (default: 1)")
    add("--shrink", type=int, default=5, metavar="N", help="shrink at most N differences (default: 5)")
    add("--ignore", metavar="REGEX", help="skip the graphs whose difference is a known one")
    add("--coverage", action="store_true", help="list the supported ops that were not compared")
    add("--record", action="store_true", help="keep each generator's smallest good graph, or each named one")
    add("--failures", type=Path, default=ROOT / "build/differences", metavar="FOLDER", help="for their files")
    return parser.parse_args()


def _name_graphs(arguments: argparse.Namespace) -> list[str]:
    """The generators take turns."""
    turns = [
        name
        for name, generator in find_generators(arguments.modules).items()
        if not arguments.ops or generator.op in arguments.ops
        for _ in range(generator.weight)
    ]
    if not turns:
        sys.exit("error: no generator is for these ops")
    print(f"Seed {arguments.seed}, {len(set(turns))} generators", flush=True)
    random.Random(arguments.seed).shuffle(turns)
    names = itertools.islice(itertools.cycle(turns), arguments.graphs)
    mark = GRADIENT_MARK if arguments.gradients else ""
    return [f"{name}:{mark}{arguments.seed}-{index}" for index, name in enumerate(names)]


def _run(compiler: Compiler, names: list[str], jobs: int) -> Iterator[Trial]:
    batches = [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        for trials in pool.map(functools.partial(run_trials, compiler), batches):
            yield from trials


def _record(trials: list[Trial], are_named: bool) -> None:
    """A graph that was not asked for by name must give several values, or it would test little."""
    smallest = {}
    cases = [(trial, trial.case) for trial in trials if trial.case and not trial.difference]
    for trial, case in sorted(cases, key=lambda pair: -len(records.encode(pair[1]))):
        counts = [value.array.size for value in [*case.expected[-1].values, *case.inputs.values()]]
        if are_named or (case.expected[-1].status == "OK" and min(counts, default=0) > 0 and max(counts) > 3):
            smallest[trial.name if are_named else trial.generator] = case
    for case in smallest.values():
        if len(records.encode(case)) > records.MOST_BYTES:
            print(f"{case.name} is too large to record")
        else:
            records.add(case)
            print(f"Recorded {case.name}")


def main() -> int:
    arguments = _parse_arguments()
    compiler = Compiler(arguments.sluice, shlex.split(arguments.flags))
    if arguments.stand_ins:
        compiler.flags = [*compiler.flags, "--target=cuda"]
        compiler.preloads = sorted(STAND_INS.glob("lib*.so.*"))
        if not compiler.preloads:
            sys.exit("error: there are no stand-ins, since Sluice was built without the CUDA toolkit")
    # The children that run TensorFlow are forked, so it is imported once.
    reference.load()
    names = arguments.names or _name_graphs(arguments)
    gc.freeze()

    tally = Tally()
    kept = []
    for trial in _run(compiler, names, arguments.jobs):
        if arguments.ignore and trial.difference and re.search(arguments.ignore, trial.difference.details):
            trial = Trial(trial.name, skipped="the difference is ignored")
        tally.add(trial)
        if arguments.record:
            kept.append(trial)
    for index, (key, trial) in enumerate(tally.differences.items()):
        if index < arguments.shrink and trial.case and not arguments.names:
            trial = shrink(compiler, trial)
        print_difference(trial, tally.difference_counts[key], arguments.failures)
    _record(kept, are_named=bool(arguments.names))
    tally.print(expects_values=not arguments.gradients)
    if arguments.coverage:
        tally.print_coverage(compiler)
    return 1 if tally.differences else 0


if __name__ == "__main__":
    sys.exit(main())
