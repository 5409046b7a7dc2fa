"""The folders include each other only as the architecture allows."""

import re

from conftest import ROOT

# Each may include those before it.
ORDER = [
    "runtime",
    *(f"dialects/{name}" for name in ["common", "graph", "prim", "exec"]),
    *(
        f"compiler/{name}"
        for name in ["import", "graph", "order", "interpret", "emit", "lower", "autodiff", "optimize"]
    ),
    *(
        f"compiler/{name}"
        for name in [
            "distribute",
            "partition",
            "fuse",
            "schedule",
            "codegen",
            "cpu",
            "cuda",
            "link",
            "driver",
        ]
    ),
]


def find_place(path):
    [place] = [place for place, folder in enumerate(ORDER) if path.startswith(folder + "/")]
    return place


def test_no_folder_includes_a_later_one():
    paths = [path for top in ["compiler", "dialects", "runtime"] for path in (ROOT / top).rglob("*")]
    for path in (path for path in paths if path.suffix in (".cpp", ".h", ".cu")):
        place = find_place(str(path.relative_to(ROOT)))
        for included in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE):
            top = included.partition("/")[0]
            assert place > 0 or top not in ("llvm", "mlir", "google"), (path, included)
            if top in ("compiler", "dialects", "runtime", "test", "tools"):
                assert find_place(included) <= place, (path, included)
