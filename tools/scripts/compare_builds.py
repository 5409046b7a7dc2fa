"""Compiles cases with two builds of Sluice, and lists those whose generated code, weights or messages differ.

A case is a file NAME.args with the arguments of `sluice compile`, without -o. It is compiled in its own
folder. A change that only moves or renames code must leave every case the same.
"""

import argparse
import hashlib
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class Build:
    """Keeps its results, so that a baseline compiles each case once however often it is compared."""

    def __init__(self, sluice: Path, results: Path) -> None:
        self.sluice = sluice.resolve()
        self.results = results.resolve() / digest(self.sluice.read_bytes())
        self.results.mkdir(parents=True, exist_ok=True)

    def compile(self, case: Path, flags: list[str]) -> Path:
        """Returns a file with the exit status, the messages and the LLVM IR, which holds any PTX too."""
        key = digest(repr((case.resolve(), case.read_text(), flags)).encode())
        result = self.results / f"{case.stem}-{key}.ll"
        if not result.exists():
            command = [self.sluice, "compile", f"@{case.name}", *flags, "--emit=llvm", "--dump-weights"]
            done = subprocess.run(list(map(str, command)), cwd=case.parent, capture_output=True, check=False)
            result.write_bytes(f"; status {done.returncode}\n".encode() + done.stderr + done.stdout)
        return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the baseline's sluice")
    parser.add_argument("new", type=Path, help="the sluice to check")
    parser.add_argument("cases", type=Path, help="a folder that is searched for cases")
    parser.add_argument("--flags", type=shlex.split, default=[], help="as in --flags='--target cuda'")
    parser.add_argument("--results", type=Path, default=Path("build/compared"), help="where to keep the code")
    arguments = parser.parse_args()
    cases = sorted(arguments.cases.rglob("*.args"))
    if not cases:
        parser.error(f"{arguments.cases} holds no .args file")
    builds = [Build(sluice, arguments.results) for sluice in (arguments.old, arguments.new)]

    def differs(case: Path) -> bool:
        old, new = (build.compile(case, arguments.flags) for build in builds)
        if old.read_bytes() == new.read_bytes():
            return False
        print(f"{case}: diff {old} {new}", flush=True)
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        changed = sum(pool.map(differs, cases))
    print(f"{changed} of {len(cases)} cases differ")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
