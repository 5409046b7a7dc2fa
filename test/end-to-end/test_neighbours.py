"""Sluice in one process with frameworks that hold their own LLVM, protobuf and RE2."""

import os
import re
import sys
from pathlib import Path

import pytest

from conftest import SLUICE

HERE = Path(__file__).parent
PACKAGE = SLUICE.parents[1] / "python/sluice"
FOREIGN = re.compile("llvm|mlir|protobuf", re.IGNORECASE)

# As `MODULE=PYTHON`, for Pythons that have the wheel and that framework. `tools/check --full` sets it.
NEIGHBOURS = os.environ.get("SLUICE_NEIGHBOURS", "").split()


def find_foreign_names(workspace, library):
    symbols = workspace.execute("nm", "--dynamic", "--format=just-symbols", library).stdout.split()
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", workspace.execute("readelf", "--dynamic", library).stdout)
    assert symbols and needed
    return list(filter(FOREIGN.search, symbols + needed))


@pytest.mark.parametrize("library", ["lib/libsluice-interpreter.so", "_native.abi3.so"])
def test_the_python_package_shares_no_symbol_with_a_framework(workspace, library):
    assert find_foreign_names(workspace, PACKAGE / library) == []


def test_a_compiled_library_shares_no_symbol_with_a_framework(workspace):
    workspace.sluice("compile", HERE / "models/tf2_saved_model", "-o", "libmodel.so")
    assert find_foreign_names(workspace, "libmodel.so") == []


def test_another_re2_in_the_process_is_not_called(workspace):
    """The stand-in offers all that the interpreter takes from RE2, and ends the process when it is called."""
    imports = workspace.execute(
        "nm", "-Du", "--format=just-symbols", PACKAGE / "lib/libsluice-interpreter.so"
    )
    names = [name for name in imports.stdout.split() if "3re2" in name]
    assert names
    (workspace.folder / "other.c").write_text(
        "".join(f"void {name}(void) {{ __builtin_trap(); }}" for name in names)
    )
    workspace.execute("gcc", "-shared", "other.c", "-o", "libother.so")
    (workspace.folder / "other.py").write_text(
        "import ctypes\nctypes.CDLL('./libother.so', ctypes.RTLD_GLOBAL)"
    )
    workspace.environment["PYTHONPATH"] = f"{PACKAGE.parent}:{workspace.folder}"
    workspace.execute(sys.executable, HERE / "beside.py", "other", "sluice")


@pytest.mark.parametrize("is_first", [False, True], ids=["after", "before"])
@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_the_wheel_works_beside_a_framework(workspace, neighbour, is_first):
    module, python = neighbour.split("=")
    # A framework would take the stand-in for a driver.
    workspace.environment |= {"PYTHONPATH": "", "LD_LIBRARY_PATH": ""}
    workspace.execute(python, HERE / "beside.py", *(["sluice", module] if is_first else [module, "sluice"]))
    for library in Path(python).parents[1].glob("lib/*/site-packages/sluice/**/*.so"):
        assert find_foreign_names(workspace, library) == []
