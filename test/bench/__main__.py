"""Measures Sluice beside other engines, and prints a table."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.engines import MOST_ERROR, EngineError, Job, Peer, Program, Sluice
from bench.peers import FROM_PYTHON, PEERS

ROOT = Path(__file__).resolve().parents[2]
Rows = Iterator[list[str]]


def find_model(name: str, options: argparse.Namespace) -> Path:
    folder: Path = options.folder / name
    if not (folder / "y.npy").exists():
        print(f"Exporting {name}", file=sys.stderr)
        done = subprocess.run(
            [sys.executable, "-m", "bench.export", name, folder], capture_output=True, text=True
        )
        if done.returncode:
            raise EngineError(done.stderr.strip()[-1000:])
    return folder


def start_peers(program: Program, threads: int, options: argparse.Namespace) -> dict[str, Peer]:
    peers = {}
    for name in options.peers:
        try:
            peers[name] = Peer(name, program.folder, program.scratch, threads)
        except EngineError as failure:
            print(f"{program.folder.name}: {name} is left out: {failure}", file=sys.stderr)
    return peers


def start_sluice(program: Program, threads: int, options: argparse.Namespace) -> Sluice:
    sluice = Sluice(program, threads)
    if not sluice.error < options.most_error:
        raise EngineError(f"Sluice's result is off by {sluice.error:.1e}")
    return sluice


def race(engines: dict[str, Peer | Sluice], options: argparse.Namespace) -> dict[str, float]:
    """The engines take turns. Returns each one's seconds for a call in its best round."""
    times: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(options.rounds):
        for name, engine in engines.items():
            times[name].append(engine.time_calls(options.seconds))
    for engine in engines.values():
        engine.close()
    return {name: min(rounds) for name, rounds in times.items()}


def measure_speed(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """Milliseconds for a call."""
    yield [*options.peers, "Sluice", "Speed-up", "Error"]
    engines: dict[str, Peer | Sluice] = {"Sluice": start_sluice(program, threads, options)}
    best = race(engines | start_peers(program, threads, options), options)
    cells = [f"{best[name] * 1e3:.4g}" if name in best else "" for name in [*options.peers, "Sluice"]]
    own = best.pop("Sluice")
    yield [*cells, f"{min(best.values()) / own:.2f}" if best else "", f"{engines['Sluice'].error:.0e}"]


def measure_python(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """Microseconds for a call from Python."""
    yield [*options.peers, FROM_PYTHON]
    engines: dict[str, Peer | Sluice] = {
        FROM_PYTHON: Peer(FROM_PYTHON, program.folder, program.scratch, threads)
    }
    best = race(engines | start_peers(program, threads, options), options)
    yield [f"{best[name] * 1e6:.1f}" if name in best else "" for name in [*options.peers, FROM_PYTHON]]


def measure_step(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """Milliseconds for a step with the graph's own gradients, and for one derived from its loss."""
    yield ["Imported", "`--minimize`", "Speed-up"]
    scratch = program.scratch / "derived"
    scratch.mkdir(exist_ok=True)
    flags = [*options.flags, "--minimize", options.loss, "--learning-rate", "1e-3"]
    derived = Program(options.sluice, program.folder, scratch, *flags, fetch=options.loss)
    engines: dict[str, Peer | Sluice] = {
        "imported": start_sluice(program, threads, options),
        "derived": start_sluice(derived, threads, options),
    }
    best = race(engines, options)
    yield [
        *(f"{seconds * 1e3:.4g}" for seconds in best.values()),
        f"{best['imported'] / best['derived']:.2f}",
    ]


def measure_ranks(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """Milliseconds for a call and peak megabytes: of one process, and of two ranks with `--spread`."""
    yield ["Flags", "One rank, ms", "Two, ms", "Speed-up", "One rank, MB", "The larger of two, MB", "Share"]
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(options.sluice, program.folder, Path(scratch), *options.flags, *options.spread)
        one, two = (start_sluice(own, threads, options) for own in (program, job))
        best = race({"one": one, "two": two}, options)
    times = [*(f"{seconds * 1e3:.4g}" for seconds in best.values()), f"{best['one'] / best['two']:.2f}"]
    sizes = [
        *(f"{engine.start_bytes / 1e6:.0f}" for engine in (one, two)),
        f"{two.start_bytes / one.start_bytes:.1%}",
    ]
    yield [f"`{shlex.join(options.spread)}`", *times, *sizes]


def measure_start(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """The time to the first result, and the peak memory."""
    yield ["Engine", "First result, ms", "Peak memory, MB"]
    starts: dict[str, list[Peer | Sluice]] = {}
    for _ in range(options.rounds):
        for name, peer in start_peers(program, threads, options).items():
            peer.close()
            starts.setdefault(name, []).append(peer)
        starts.setdefault("Sluice", []).append(start_sluice(program, threads, options))
    for name, engines in starts.items():
        seconds = min(engine.start_seconds for engine in engines)
        yield [name, f"{seconds * 1e3:.1f}", f"{min(engine.start_bytes for engine in engines) / 1e6:.1f}"]


def measure_peak(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """The kernel that takes longest, beside the best peak of all rounds."""
    yield ["Peak, GFLOP/s", "Mean run", "Fastest run"]
    peaks, means, fastest = [], [], []
    trace = program.scratch / "trace.json"
    for _ in range(options.rounds):
        profile = program.run(threads, "--benchmark", "--trace", trace).stderr
        peaks.append(float(re.findall(r"(\S+) GFLOP/s, and", profile)[0]))
        microseconds, speed, kernel = re.findall(r"(\S+) +(\S+) +\d+% +\S+ +(\S+)", profile)[0]
        times = [
            event["dur"] for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == kernel
        ]
        means.append(float(speed))
        fastest.append(float(speed) * float(microseconds) / min(times))
    yield [f"{max(peaks):.1f}", *(f"{max(speeds) / max(peaks):.0%}" for speeds in (means, fastest))]


def measure_arena(program: Program, threads: int, options: argparse.Namespace) -> Rows:
    """The memory plan beside its lower bound."""
    yield ["Arena, bytes", "Largest live set", "Excess"]
    plans = re.findall(r"arena: (\d+) bytes, (\S+) above the largest live set of (\d+)", program.report)
    size, excess, live = max(plans, key=lambda plan: int(plan[0]), default=("0", "", "0"))
    yield [size, live, excess]


MEASURES = {
    "speed": measure_speed,
    "python": measure_python,
    "step": measure_step,
    "ranks": measure_ranks,
    "start": measure_start,
    "peak": measure_peak,
    "arena": measure_arena,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("models", nargs="+", help="names from test/bench/models.py; NAME@8 has a batch of 8")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each engine in each round")
    parser.add_argument("--loss", default="sparse_softmax_cross_entropy_loss/value", help="for `step`")
    parser.add_argument("--spread", type=shlex.split, default="--replicas 2", help="flags for `ranks`")
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    parser.add_argument(
        "--flags", type=shlex.split, default=[], help="for the compiler: --flags='--cpu portable'"
    )
    parser.add_argument(
        "--most-error", type=float, default=MOST_ERROR, help="for Sluice, with --precision bf16"
    )
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build/models", help="keeps the exported models"
    )
    return parser.parse_args()


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    options = parse_options()
    flags = [*options.flags, *(["--profile"] if options.measure == "peak" else [])]
    has_header = False
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            program = Program(options.sluice, find_model(name, options), Path(scratch), *flags)
            for threads in options.threads:
                header, *rows = MEASURES[options.measure](program, threads, options)
                if not has_header:
                    print_row(["Model", "Threads", *header])
                    print_row(["---"] * (len(header) + 2))
                    has_header = True
                for row in rows:
                    print_row([f"`{name}`", str(threads), *row])


if __name__ == "__main__":
    try:
        main()
    except EngineError as failure:
        sys.exit(f"error: {failure}")
