"""What a library promises to a host that runs for months."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from conftest import Workspace
from graphs import Graph
from text_graphs import FLOAT, constant, loop, node, variable

HOSTS = Path(__file__).with_name("hosts")
ENTRIES = """
--entry scale --feed x --fetch scaled      --entry lookup --feed index --fetch found
--entry add --feed number --fetch sum      --entry spell --feed text --fetch spelled
--entry double_up --feed number --fetch up --entry pass --feed number --fetch passed
--init total/Assign
"""


def write_model(path):
    graph = Graph()
    twice = 2 * np.eye(64, dtype=np.float32)
    x = graph.input(np.zeros((1, 64), np.float32), (0,), "x")
    graph.op("MatMul", [graph.op("Relu", [graph.op("MatMul", [x, twice])]), twice], name="scaled")
    index = graph.input(np.int32(0), name="index")
    graph.op("Gather", [np.float32([10, 20, 30]), index], name="found", Tparams=np.float32, Tindices=np.int32)
    graph.input(np.float32(0), name="number")
    floats = f"list {{ {FLOAT} }}"
    graph.nodes += [
        variable("total", 0.0) + node("sum", "AssignAdd", "total", "number"),
        node("text", "Placeholder", T=None, dtype="type: DT_STRING", shape="shape {}"),
        node("parsed", "StringToNumber", "text", T=None, out_type="type: DT_INT32"),
        node("spelled", "AsString", "parsed", T="type: DT_INT32"),
        constant("limit", 100.0) + constant("two", 2.0) + loop("up", "number", "limit", ["Mul", "two"]),
        node("queue", "FIFOQueueV2", T=None, component_types=floats, shapes="list { shape {} }"),
        node("put", "QueueEnqueueV2", "queue", "number", T=None, Tcomponents=floats),
        node("passed", "QueueDequeueV2", "queue", "^put", T=None, component_types=floats),
    ]
    graph.write(path)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("server"))
    write_model(workspace.folder / "graph.pbtxt")
    workspace.sluice("compile", "graph.pbtxt", *ENTRIES.split(), "-o", "libserver.so")
    workspace.execute("gcc", "-Wall", "-Werror", "-I.", HOSTS / "server.c", "-o", "host")
    return workspace


@pytest.mark.parametrize("trial", ["arguments", "allocations", "loops", "forks", "reloads", "settings"])
def test_a_library_survives(server, trial):
    done = server.execute("./host", trial)
    assert done.stdout + done.stderr == ""


def test_a_million_mixed_calls_hold_flat_memory(server):
    server.execute("gcc", "-O1", "-I.", HOSTS / "soak.c", "libserver.so", "-Wl,-rpath,.", "-o", "soak")
    rows = np.array([line.split() for line in server.execute("./soak", 1_000_000).stdout.splitlines()], int)
    held, resident = rows.T * [[1], [4096]]
    # Each of the four threads may still meet its largest call late, which takes 300 KB.
    assert len(rows) == 10 and held[-1] - held[1] < 1 << 20 and resident[-1] - resident[1] < 2 << 20


@pytest.mark.skipif("SLUICE_SANITIZED" not in os.environ, reason="it needs a runtime from tools/check --full")
def test_mixed_calls_under_a_sanitizer(server):
    folder = Path(os.environ["SLUICE_SANITIZED"]).absolute()
    settings = dict(re.findall(r"^(\w+):\w+=(.*)", (folder / "CMakeCache.txt").read_text(), re.MULTILINE))
    server.sluice("compile", "graph.pbtxt", *ENTRIES.split(), "--dump-weights", "-o", "server.ll")
    code = server.folder / "server.ll"
    code.write_text(
        re.sub(r"^(attributes #\d+ = \{)", r"\1 sanitize_thread", code.read_text(), flags=re.MULTILINE)
    )
    compiler = [settings["CMAKE_C_COMPILER"], "-O1", *settings["CMAKE_CXX_FLAGS"].split(), "-I."]
    runtime = [
        folder / "runtime/libSluiceRuntimeArchive.a",
        "-lstdc++",
        "-lm",
        "-fuse-ld=lld",
        "-Wl,--gc-sections",
    ]
    server.execute(*compiler, HOSTS / "soak.c", code, *runtime, "-o", "sanitized")
    assert server.execute("./sanitized", 100_000).stderr == ""


def test_no_symbol_is_newer_than_glibc_2_28(server):
    server.sluice("compile", "graph.pbtxt", *ENTRIES.split(), "--profile", "-o", "program")
    for file in ["program", "libserver.so"]:
        symbols = server.execute("nm", "--dynamic", "--undefined-only", file).stdout
        versions = re.findall(r" U \w+(?:@GLIBC_2\.(\d+))?", symbols)
        assert versions and all(versions) and max(map(int, versions)) <= 28
