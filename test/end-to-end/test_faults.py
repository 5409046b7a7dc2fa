"""A fault leaves no partial output and harms no earlier file."""

import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT, SLUICE
from text_graphs import constant, node, placeholder

XOR = [ROOT / "docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]
MODELS = Path(__file__).with_name("models")


def read_all(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["model", "libmodel.so", "libmodel.a", "model.o", "model.s", "model.mlir"])
@pytest.mark.parametrize("room", [500, 100_000])
def test_the_compiler_runs_out_of_room(workspace, output, room):
    workspace.sluice("compile", *XOR, "--entry=other", "--fetch=bits", "--feed=bits", "-o", output)
    before = read_all(workspace.folder)
    room = min(room, len(before[workspace.folder / output]) // 4)
    said = workspace.execute(
        "prlimit", f"--fsize={room}", SLUICE, "compile", *XOR, "-o", output, status=1
    ).stderr
    assert "too large" in said and read_all(workspace.folder) == before


@pytest.mark.parametrize("flag", ["--output=probability=y.npy", "--log=log.csv", "--save=saved"])
def test_a_program_runs_out_of_room(workspace, flag):
    workspace.sluice("compile", *XOR, "-o", "model")
    workspace.execute("./model", "--input=bits=[[0,1]]", flag)
    before = read_all(workspace.folder)
    workspace.execute("prlimit", "--fsize=3", "./model", "--input=bits=[[1,1]]", flag, status=1)
    assert read_all(workspace.folder) == before


def test_a_folder_that_cannot_be_written(workspace):
    (workspace.folder / "file").touch()
    for folder in ["absent", "file"]:
        assert folder in workspace.sluice("compile", *XOR, "-o", f"{folder}/model", status=1).stderr
        flags = ["--input=bits=[[0,1]]", f"--output=probability={folder}/y.npy"]
        assert folder in workspace.sluice("run", *XOR, "--", *flags, status=1).stderr
    workspace.environment["SLUICE_CACHE_DIR"] = "file/cache"
    assert "SLUICE_CACHE_DIR" in workspace.sluice("run", *XOR, status=1).stderr


def test_a_closed_pipe_or_a_full_device(workspace):
    workspace.sluice("compile", *XOR, "-o", "model")
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, os.fdopen(writer, "w") as pipe:
        for stream in [full, pipe]:
            for command in [
                [SLUICE, "ops"],
                [SLUICE, "compile", *XOR, "--emit=asm"],
                ["./model", "--input=bits=[[0,1]]"],
            ]:
                done = subprocess.run(command, cwd=workspace.folder, stdout=stream, stderr=subprocess.PIPE)
                assert done.returncode == 1 and b"cannot write" in done.stderr, command


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_compiler_leaves_a_whole_program(workspace, sent):
    command = [SLUICE, "compile", *XOR, "-o", "model"]
    workspace.execute(*command)
    whole = (workspace.folder / "model").read_bytes()
    for _ in range(5):
        others = set(workspace.folder.iterdir())
        process = subprocess.Popen(command, cwd=workspace.folder, env=workspace.environment | {"TMPDIR": "."})
        while process.poll() is None and not set(workspace.folder.glob("model?*")) - others:
            time.sleep(0.0001)
        process.send_signal(sent)
        process.wait()
        assert (workspace.folder / "model").read_bytes() == whole


def test_an_output_may_not_be_an_input(workspace):
    workspace.sluice("compile", *XOR, "-o", "model")
    np.save(workspace.folder / "x.npy", np.float32([[0, 1]]))
    (workspace.folder / "link.npy").symlink_to("x.npy")
    before = read_all(workspace.folder)
    for flag in ["--output=probability=x.npy", "--output=probability=./link.npy", "--log=x.npy"]:
        assert "input" in workspace.execute("./model", "--input=bits=x.npy", flag, status=1).stderr
    assert read_all(workspace.folder) == before


def test_compiles_share_a_cache(workspace):
    command = [SLUICE, "run", *XOR, "--", "--input=bits=[[0,1]]"]
    processes = [
        subprocess.Popen(command, env=workspace.environment, stdout=subprocess.PIPE) for _ in range(6)
    ]
    assert all(b"0.993" in process.communicate()[0] for process in processes)
    assert len(list(workspace.folder.glob("cache/llvmcache-*"))) == 1


def test_guarded_buffers_give_the_same_results(workspace):
    flags = ["--init=init", "--run=train", "--fetch=loss", "--", "--repeat=5"]
    net = ROOT / "docs/examples/conv_net.pb"
    assert (
        workspace.sluice("run", net, "--sanitize=address", *flags).stdout
        == workspace.sluice("run", net, *flags).stdout
    )


def test_sizes_that_overflow_at_run_time(workspace):
    graph = placeholder("x", 1, 1, 1) + placeholder("shape", 3, dtype="type: DT_INT64")
    graph += node("y", "BroadcastTo", "x", "shape", Tidx="type: DT_INT64")
    (workspace.folder / "graph.pbtxt").write_text(graph)
    workspace.sluice("compile", "graph.pbtxt", "--feed=x", "--feed=shape", "--fetch=y", "-o", "model")
    for shape in [[1 << 32, 1 << 32, 1], [1 << 62, 1, 1], [1 << 22] * 3, [(1 << 63) - 1] * 3, [-1, -1, 1]]:
        said = workspace.execute("./model", "--input=x=[[[1]]]", f"--input=shape={shape}", status=1).stderr
        assert "RESOURCE_EXHAUSTED" in said or "INVALID_ARGUMENT" in said


ON_EMPTY_TENSORS = {
    "rows": node("y", "Softmax", "wide"),
    "scan": constant("axis", 2) + node("y", "Cumsum", "wide", "axis"),
    "all": node("y", "L2Loss", "wide"),
    "around": node("axes", "Range", "zero", "three", "two", T=None) + node("y", "Sum", "wide", "axes"),
    "matrices": node("y", "Qr", "wide"),
}


@pytest.mark.parametrize("kind", ON_EMPTY_TENSORS)
def test_an_empty_tensor_with_a_huge_axis_takes_no_time(workspace, kind):
    graph = placeholder("wide", -1, -1, -1) + constant("zero", 0) + constant("two", 2) + constant("three", 3)
    (workspace.folder / "graph.pbtxt").write_text(graph + ON_EMPTY_TENSORS[kind])
    workspace.sluice("compile", "graph.pbtxt", "--feed=wide", "--fetch=y", "-o", "model")
    np.save(workspace.folder / "wide.npy", np.empty((1 << 40, 3, 0), np.float32))
    assert "float32" in workspace.execute("prlimit", "--cpu=10", "./model", "--input=wide=wide.npy").stdout


@pytest.mark.parametrize("model", ["tf1_saved_model", "tf2_saved_model", "tables"])
def test_damaged_models_end_in_success_or_a_diagnostic(workspace, model):
    done = workspace.execute(
        "python3",
        ROOT / "test/fuzz/damage.py",
        "--count=25",
        "--sluice",
        SLUICE,
        shlex.quote(str(MODELS / model)),
    )
    assert done.stdout.startswith("25 damaged models")


@pytest.mark.parametrize("dtype", ["FLOAT", "BOOL", "STRING", "COMPLEX64"])
def test_an_axis_must_be_an_integer(workspace, dtype):
    kind = f"type: DT_{dtype}"
    graph = (
        placeholder("x", 2, 2)
        + placeholder("axis", 1, dtype=kind)
        + node("y", "Cumsum", "x", "axis", Tidx=kind)
    )
    (workspace.folder / "graph.pbtxt").write_text(graph)
    said = workspace.sluice("run", "graph.pbtxt", "--feed=x", "--feed=axis", "--fetch=y", status=1).stderr
    assert "node 'y'" in said


FUZZED_GRAPHS = {
    "countdown.pb": "--feed=x --fetch=roots",
    "gradient-of-a-rule.pb": "--feed=Placeholder_0 --feed=Placeholder_1 --fetch=SymbolicGradient_3",
}


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "test/fuzz/cases/graph").iterdir()))
def test_the_graphs_of_the_fuzzer(workspace, name):
    workspace.sluice(
        "compile", ROOT / "test/fuzz/cases/graph" / name, *FUZZED_GRAPHS[name].split(), "-o", "model"
    )
