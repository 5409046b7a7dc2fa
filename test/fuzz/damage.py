"""Compiles models with one file cut short or a few of its bytes changed. Each must end with status 0, or with
status 1 and a message."""

import argparse
import collections
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CAPS = ["prlimit", "--cpu=120", f"--data={8 << 30}"]


def damage(content: bytes, draw: random.Random) -> bytes:
    if draw.random() < 0.2:
        return content[: draw.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(draw.choice([1, 1, 1, 2, 8])):
        position = draw.randrange(len(content))
        changed[position] = draw.choice([draw.randrange(256), changed[position] ^ 1 << draw.randrange(8)])
    return bytes(changed)


def try_once(sluice: Path, model: list[str], seed: int) -> str:
    """`model` is a folder, and perhaps the compiler's arguments for use within it."""
    draw = random.Random(seed)
    folder = Path(tempfile.mkdtemp(prefix="sluice-damaged-"))
    for source in Path(model[0]).rglob("*"):
        if source.is_file():
            target = folder / source.relative_to(model[0])
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size > 0)
    files = [path for path in files if path.suffix not in (".json", ".npz", ".md")]
    if not files:
        shutil.rmtree(folder)
        return "left out as empty"
    [victim] = draw.choices(files, [5 if path.suffix in (".pb", ".pbtxt", ".meta") else 1 for path in files])
    victim.write_bytes(damage(victim.read_bytes(), draw))
    command = [*CAPS, str(sluice), "compile", *(model[1:] or ["."]), "-o", "compiled"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode != 0 and (done.returncode != 1 or b"sluice: error: " not in done.stderr):
        print(f"status {done.returncode} in {folder}: {shlex.join(command)}", file=sys.stderr)
        return "failed"
    shutil.rmtree(folder)
    return "refused" if done.returncode else "compiled"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=shlex.split, metavar="'FOLDER [ARGUMENT]...'")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sluice", type=Path, default=ROOT / "build/bin/sluice")
    options = parser.parse_args()

    def run(seed: int) -> str:
        return try_once(options.sluice.resolve(), options.models[seed % len(options.models)], seed)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = collections.Counter(pool.map(run, range(options.seed, options.seed + options.count)))
    print(
        f"{options.count} damaged models:", ", ".join(f"{count} {name}" for name, count in outcomes.items())
    )
    sys.exit(1 if outcomes["failed"] else 0)


if __name__ == "__main__":
    main()
