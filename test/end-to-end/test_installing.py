"""An installed Sluice, its CMake package, and the C++ wrapper."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT, SLUICE, Workspace, is_for_arm
from graphs import Graph
from layers import normal
from test_authority import READ, make_text
from test_docs import find_blocks
from text_graphs import node, placeholder, variable

SUBTRACT = ["--entry=subtract", "--feed=subtrahend", "--feed=minuend", "--fetch=difference"]
SYSTEM_LIBRARIES = {"libc", "libm", "libgcc_s", "libstdc++"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one folder, and then moved to another."""
    folder = tmp_path_factory.mktemp("installed")
    Workspace(folder).execute("cmake", "--install", SLUICE.parents[1], "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def list_system_libraries(workspace, binary, prefix):
    lines = workspace.execute("ldd", binary).stdout.splitlines()
    return {line.split(".")[0].strip() for line in lines if " => " in line and str(prefix) not in line}


def test_the_compiler_loads_only_the_c_and_cpp_libraries_from_the_system(workspace, prefix):
    assert list_system_libraries(workspace, prefix / "bin/sluice", prefix) == SYSTEM_LIBRARIES


def test_every_symbol_that_the_compilers_libraries_need_is_there(workspace, prefix):
    assert "sluice" in workspace.execute("env", "LD_BIND_NOW=1", prefix / "bin/sluice", "--version").stdout
    assert not [*prefix.rglob("libLLVM*"), *prefix.rglob("libz3*")]


def test_a_program_needs_nothing_of_the_installation(workspace, prefix):
    graph = placeholder("x", 1, dtype="type: DT_STRING") + node(
        "y", "StringLower", "x", T=None, encoding='s: "utf-8"'
    )
    (workspace.folder / "graph.pbtxt").write_text(graph)
    workspace.execute(prefix / "bin/sluice", "compile", "graph.pbtxt", "--feed=x", "--fetch=y", "-o", "model")
    program = (workspace.folder / "model").read_bytes()
    assert not any(bytes(folder) in program for folder in [prefix, workspace.folder, ROOT])
    assert not any("icu" in name for name in list_system_libraries(workspace, "./model", workspace.folder))
    assert "abc" in workspace.execute("./model", '--input=x=["ABC"]').stdout


def test_the_licences_of_what_goes_into_programs_are_there(prefix):
    names = " ".join(path.name for path in (prefix / "share/doc/sluice/licenses/programs").iterdir())
    for library in ["gcc", "gif", "icu", "jpeg", "libc", "png", "re2", "sentencepiece", "zlib", "LGPL"]:
        assert library in names


def test_the_manuals_project_builds_and_follows_its_model(workspace, prefix):
    source = workspace.folder / "my project"
    source.mkdir()
    (source / "CMakeLists.txt").write_text(find_blocks("docs/tasks/cmake.md", "cmake")[0])
    (source / "main.cpp").write_text(find_blocks("docs/tasks/cmake.md", "cpp")[0])
    model = Path(shutil.copy(ROOT / "docs/examples/xor.pbtxt", source))
    workspace.execute("cmake", "-S", source, "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")

    def build():
        return "Compiling the model" in workspace.execute(
            "cmake", "--build", "out"
        ).stdout, workspace.execute("out/main").stdout

    assert build() == (True, "0.99\n")
    assert build() == (False, "0.99\n")
    model.write_text(model.read_text().replace("Sigmoid", "Identity"))
    assert build() == (True, "5.00\n")


def test_cmake_allows_reads_only_when_asked(workspace, prefix):
    (workspace.folder / "source").mkdir()
    (workspace.folder / "source/graph.pbtxt").write_text(make_text("name", workspace.folder / "words") + READ)
    (workspace.folder / "source/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(Reads C)\nfind_package(Sluice REQUIRED)\n"
        "sluice_add_model(refused MODEL graph.pbtxt FLAGS --fetch y)\n"
        "sluice_add_model(allowed MODEL graph.pbtxt ALLOW_FILE_READS FLAGS --fetch y)\n"
    )
    workspace.execute("cmake", "-S", "source", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    workspace.execute("ninja", "-C", "out", "allowed")
    assert "--allow-file-reads" in workspace.execute("ninja", "-C", "out", "refused", status=1).stdout


def test_cmake_quantises(workspace, prefix):
    source = workspace.folder / "source"
    source.mkdir()
    graph = Graph()
    x = graph.input(normal(1, 64), name="x")
    graph.op("MatMul", [graph.op("MatMul", [x, normal(64, 64)], name="first"), normal(64, 32)], name="y")
    graph.write(source / "graph.pbtxt")
    np.savez(source / "data.npz", x=normal(4, 64))
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(Small C)\nfind_package(Sluice REQUIRED)\n"
        "sluice_add_model(small MODEL graph.pbtxt QUANTIZE int8 CALIBRATE data.npz KEEP_FLOAT first\n"
        "  FLAGS --feed x --fetch y)\n"
    )
    workspace.execute("cmake", "-S", "source", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    report = workspace.execute("ninja", "-C", "out").stdout
    assert "errors against float32" in report
    assert "first:" not in report
    assert "data.npz" in (workspace.folder / "out/small.sluice/small.d").read_text()


@pytest.mark.skipif("SLUICE_WHEEL" not in os.environ, reason="it needs a wheel from tools/check --full")
def test_the_wheel_works_alone(workspace):
    wheel = Path(os.environ["SLUICE_WHEEL"]).absolute()
    assert wheel.stat().st_size < 100e6
    workspace.execute("/usr/bin/python3", "-m", "venv", "new")
    workspace.execute("new/bin/pip", "install", wheel)
    for binary in [
        *workspace.folder.glob("new/**/sluice/bin/sluice"),
        *workspace.folder.glob("new/**/sluice/**/*.so"),
    ]:
        # manylinux counts zlib as a part of the system.
        assert list_system_libraries(workspace, binary, workspace.folder) <= {*SYSTEM_LIBRARIES, "libz"}
    (workspace.folder / "docs").symlink_to(ROOT / "docs")
    workspace.environment = {"PATH": str(workspace.folder / "new/bin"), "SLUICE_CACHE_DIR": "cache"}
    workspace.execute("python", "-c", "".join(find_blocks("docs/tasks/python.md", "python")))
    xor = ["docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]
    assert "0.99" in workspace.execute("sluice", "run", *xor, "--", "--input=bits=[[0,1]]").stdout
    assert "manylinux" in wheel.name
    workspace.execute("sluice", "compile", "docs/examples/model.keras", "--cpu=cortex-a76", "-o", "model")
    assert is_for_arm(workspace.folder / "model")
    assert "0.99" in Workspace(workspace.folder).execute("./model", "--input=bits=[[0,1]]").stdout


@pytest.fixture(params=["g++", "clang++-22"])
def host(workspace, request):
    text = placeholder("x", 2) + variable("total", 0.0, 2) + node("sum", "AssignAdd", "total", "x")
    text += placeholder("minuend", 2) + placeholder("subtrahend", 2)
    text += node("difference", "Sub", "minuend", "subtrahend")
    (workspace.folder / "graph.pbtxt").write_text(text + "versions { producer: 1994 }")
    workspace.sluice(
        "compile",
        "graph.pbtxt",
        "--init=total/Assign",
        "--feed=x",
        "--fetch=sum",
        *SUBTRACT,
        "-o",
        "libmodel.a",
    )
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", "-I.", f"-I{ROOT}/runtime/include"]
    workspace.execute(
        request.param, *flags, Path(__file__).parent / "hosts/wrapper.cpp", "libmodel.a", "-o", "host"
    )
    return "./host"


def test_the_wrapper_takes_several_inputs_only_by_name(workspace, host):
    lines = workspace.execute(host, "by name").stdout.splitlines()
    assert lines[:4] == ["9 18", "9 18", "9 18", "10 20"]
    problems = ["several inputs", "several inputs", "'minuend' twice", "no input 'other'", "no output 'sum'"]
    for line, words in zip(lines[4:], problems, strict=True):
        assert line.startswith("3 INVALID_ARGUMENT") and words in line


def test_the_wrapper(workspace, host):
    lines = workspace.execute(host).stdout.splitlines()
    assert lines[:4] + lines[-1:] == ["reused", "4 8", "0 0", "1 2", "4 8"]
    assert lines[4] == "5 NOT_FOUND: there is no entry 'other'; the model has main, subtract"
    for line, words in zip(
        lines[5:-1], ["takes 1 inputs", "does not fit", "'x'", "another type"], strict=True
    ):
        assert line.startswith("3 INVALID_ARGUMENT") and words in line
