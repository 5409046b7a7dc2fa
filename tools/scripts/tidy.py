"""Runs clang-tidy on each of the project's sources that has been rebuilt since it last passed."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def find_objects(build: Path) -> dict[Path, Path]:
    """Maps each hand-written source to its object file, which the build renews when any header changes."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        words = shlex.split(entry["command"])
        if source.suffix == ".cpp" and not source.is_relative_to(build):
            objects[source] = Path(entry["directory"]) / words[words.index("-o") + 1]
    return objects


def list_files(*arguments: str) -> set[Path] | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return {ROOT / name for name in done.stdout.splitlines()}


def find_affected(tree: str) -> set[Path] | None:
    """The files that differ from a tree of git's, and all that include one. None if any may be affected."""
    changed = list_files("diff", "--name-only", tree, "--")
    added = list_files("ls-files", "--others", "--exclude-standard")
    code = list_files("ls-files", "--cached", "--others", "--exclude-standard", "*.cpp", "*.h")
    if changed is None or added is None or code is None or ROOT / ".clang-tidy" in changed:
        return None
    includers: dict[Path, list[Path]] = {}
    for path in filter(Path.exists, code):
        for name in re.findall(r'#include "(.+)"', path.read_text()):
            for folder in (ROOT, path.parent, ROOT / "runtime/include"):
                includers.setdefault(folder / name, []).append(path)
    affected, pending = set(), list(changed | added)
    while pending:
        path = pending.pop()
        if path not in affected:
            affected.add(path)
            pending += includers.get(path, [])
    return affected


def check(source: Path, built: Path, build: Path) -> bool:
    stamp = built.with_suffix(".tidy")
    newest_input = max(built.stat().st_mtime, (ROOT / ".clang-tidy").stat().st_mtime)
    if stamp.exists() and stamp.stat().st_mtime > newest_input:
        return True
    done = subprocess.run(["clang-tidy-22", "--quiet", "-p", build, source], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that is up to date")
    parser.add_argument("sources", type=Path, nargs="*", help="check only these")
    parser.add_argument("--since", metavar="TREE", help="skip what has not changed since this clean git tree")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    objects = find_objects(build)
    if arguments.sources:
        objects = {source.resolve(): objects[source.resolve()] for source in arguments.sources}
    if arguments.since and (affected := find_affected(arguments.since)) is not None:
        objects = {source: built for source, built in objects.items() if source in affected}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(source, objects[source], build), objects))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
