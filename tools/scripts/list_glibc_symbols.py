"""Writes runtime/bundle/glibc-NAME.txt, from folders with the libraries of glibc 2.28 and of Debian 12.

The first is in conda-forge's package sysroot_linux-64=2.28 or sysroot_linux-aarch64=2.28, the second in
the build's sysroots.
"""

import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

LIBRARIES = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "ld-linux-*.so.?"]
HEADER = """\
# The symbols of glibc that programs are linked against, from tools/scripts/list_glibc_symbols.py. Each has
# the library and the version that it had in 2.28, unless it came later. After a library, each line has a
# version and either functions, or the bytes and the names of one variable.
"""
SYMBOL = re.compile(r"^ *\d+: (\w+) +(\d+) (FUNC|IFUNC|OBJECT) .* \d+ (\w+)@@(GLIBC_[\d.]+)$", re.MULTILINE)


class Place(NamedTuple):
    library: str
    version: str
    # Both are 0 for a function.
    address: int
    size: int


def read_symbols(folder: Path, known: dict[str, Place]) -> None:
    for pattern in LIBRARIES:
        [path] = folder.glob(pattern)
        listing = subprocess.run(
            ["readelf", "-W", "--dyn-syms", path], capture_output=True, text=True, check=True
        )
        for address, size, kind, name, version in SYMBOL.findall(listing.stdout):
            variable = (int(address, 16), int(size)) if kind == "OBJECT" else (0, 0)
            known.setdefault(name, Place(path.name, version, *variable))


def main(architecture: str, *folders: str) -> None:
    known: dict[str, Place] = {}
    for folder in folders:
        read_symbols(Path(folder), known)
    names = defaultdict(list)
    for name, place in sorted(known.items()):
        names[place].append(name)
    lines = []
    for library in sorted({place.library for place in names}):
        lines.append(library)
        for place in sorted(
            (place for place in names if place.library == library),
            key=lambda place: (place.version, place.size, names[place]),
        ):
            start = f"{place.version} {place.size} " if place.size else f"{place.version} "
            lines += textwrap.wrap(" ".join(names[place]), 120, initial_indent=start, subsequent_indent=start)
    Path(__file__).parents[2].joinpath(f"runtime/bundle/glibc-{architecture}.txt").write_text(
        HEADER + "\n".join(lines) + "\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
