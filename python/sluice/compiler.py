"""Runs the compiler. It has a process of its own, so its LLVM and its memory stay out of Python's."""

import functools
import json
import os
import re
import subprocess
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from sluice.errors import CompileError, CompileWarning

StrPath: TypeAlias = str | os.PathLike[str]

COMPILER = Path(__file__).parent / "bin/sluice"
INTERPRETER = Path(__file__).parent / "lib/libsluice-interpreter.so"

_WARNING = re.compile(r"warning: (?P<text>.*?)(?: \[(?P<id>[a-z-]+)\])?\s*", re.DOTALL)


def run_compiler(flags: Sequence[str], folder: StrPath | None = None) -> tuple[bytes, list[CompileWarning]]:
    """Returns what `sluice compile` prints, and its warnings."""
    done = subprocess.run([COMPILER, "compile", *flags], cwd=folder, capture_output=True)
    said = done.stderr.decode(errors="backslashreplace").strip()
    if done.returncode != 0:
        raise CompileError(re.sub(r"^sluice: (error: )?", "", said, flags=re.MULTILINE))
    messages = re.split(r"^sluice: ", said, flags=re.MULTILINE)
    found = filter(None, map(_WARNING.fullmatch, messages))
    return done.stdout, [CompileWarning(match["text"], match["id"] or "") for match in found]


@functools.cache
def list_heavy_ops() -> frozenset[str]:
    """The ops whose work may be far more than the size of their tensors."""
    listed = subprocess.run([COMPILER, "ops", "--json"], capture_output=True, check=True).stdout
    return frozenset(op["name"] for op in json.loads(listed) if op["heavy"])


def pass_on(found: Sequence[CompileWarning]) -> None:
    for warning in found:
        warnings.warn(warning, stacklevel=3)


def format_shape(sizes: Sequence[int | None]) -> str:
    return "x".join("?" if size is None or size < 0 else str(size) for size in sizes) or "scalar"
