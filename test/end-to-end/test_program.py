"""The command line of a compiled executable."""

import re
from pathlib import Path

import numpy as np
import pytest

from conftest import SLUICE
from graphs import Graph
from text_graphs import meta_graph, node, placeholder, signature


@pytest.fixture
def model(workspace):
    graph = Graph()
    x = graph.input(np.zeros((1, 2), np.float32), (0,), "x")
    other = graph.input(np.zeros(1, np.float32), (0,), "other")
    index = graph.input(np.int32(0), name="index")
    graph.op("Neg", [x], name="y")
    graph.op("AddV2", [x, other], name="sum")
    graph.op("GatherV2", [x, index, 0], name="row", Tparams=np.float32, Tindices=np.int32, Taxis=np.int32)
    graph.op(
        "Fill",
        [graph.op("Pack", [index, index], N=2, T=np.int32), np.float32(1)],
        name="square",
        T=np.float32,
    )
    entries = (
        "--entry negate --feed x:0 --fetch y:0 --fetch x:0 --entry add --feed x --feed other --fetch sum "
        "--entry pick --feed x --feed index --fetch row --entry fill --feed index --fetch square"
    )
    workspace.sluice(
        "compile", graph.write(workspace.folder / "graph.pbtxt"), *entries.split(), "-o", "model"
    )
    return lambda flags, status=0: workspace.execute("./model", *flags.split(), status=status)


def test_help_lists_entries_names_types_and_shapes(model):
    assert (
        "entry pick\n  input   x  float32[?,2]\n  input   index  int32[]\n  output  row  float32[2]"
        in model("--help").stdout
    )


def test_results_are_printed_without_outputs(model):
    printed = model("--call negate --input x=[[1,0.1],[inf,4]]").stdout
    assert (
        printed
        == "y:0 float32[2,2] =\n[[-1, -0.1],\n [-inf, -4]]\nx:0 float32[2,2] =\n[[1, 0.1],\n [inf, 4]]\n"
    )


def test_a_call_can_read_what_an_earlier_one_wrote(model, workspace):
    first = "--call negate --input x=[[1,2]] --output y=a.npy"
    second = "--call add --input x=a.npy --input other=[10] --output sum:0=a.npy"
    assert not model(f"{first} {second}").stdout
    assert np.load(workspace.folder / "a.npy").tolist() == [[9, 8]]


@pytest.mark.parametrize(
    "stored", [np.asfortranarray, lambda array: array.astype(">f4"), lambda array: array[:0]]
)
def test_any_layout_of_npy_file(model, workspace, stored):
    x = stored(np.float32([[1, 2], [3, 4], [5, 6]]))
    [y] = workspace.call(["./model", "--call", "negate"], {"x": x}, ["y"])
    np.testing.assert_array_equal(y, -x)


def test_benchmark_prints_times(model):
    printed = model("--threads 2 --call negate --input x=[[1,2]] --repeat 25 --benchmark").stdout
    assert re.fullmatch(r"negate: 25 calls; min \S+ ms, median \S+ ms, p99 \S+ ms, max \S+ ms\n", printed)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (
            "--call negate --input x=halves.npy",
            1,
            "INVALID_ARGUMENT: input 'x:0' must be float32, but is float16",
        ),
        ("--call negate --input x=[[1,2,3]]", 1, "input 'x:0' must have the shape [?,2], but has [1,3]"),
        ("--call negate --input x=[1,2]", 1, "input 'x:0' must have the shape [?,2], but has [2]"),
        ("--call negate --input x=missing.npy", 1, "input 'x:0': cannot read missing.npy"),
        ("--call negate --input x=[[1,2]] --output y=missing/y.npy", 1, "cannot write missing/y.npy"),
        (
            "--call add --input x=[[1,2]] --input other=[1,2,3]",
            1,
            "node 'sum' (AddV2): the sizes 2 and 3 do not broadcast",
        ),
        (
            "--call pick --input x=[[1,2]] --input index=-1",
            1,
            "node 'row' (GatherV2): the index -1 is not in [0, 1)",
        ),
        ("--call fill --input index=-3", 1, "node 'square' (Fill): a size must not be negative, but is -3"),
        ("--call fill --input index=2147483647", 1, "RESOURCE_EXHAUSTED"),
        ("--input x=[[1,2]]", 2, "choose an entry with --call: negate, add, pick, fill"),
        ("--call subtract", 2, "there is no entry 'subtract'"),
        ("--call add --input x=[[1,2]]", 2, "needs --input other"),
        ("--call negate --input z=1", 2, "has no input 'z'; it has: x:0"),
        ("--call negate --input x=[[1,2]] --repeat 0", 2, "positive whole number"),
        ("--fast", 2, "unknown flag '--fast'"),
    ],
)
def test_errors(model, workspace, flags, status, message):
    np.save(workspace.folder / "halves.npy", np.zeros((1, 2), np.float16))
    assert message in model(flags, status).stderr


def test_the_default_signature_takes_positions_in_the_order_of_the_file(workspace):
    graph = (
        placeholder("a") + placeholder("b") + node("gap", "Sub", "a", "b") + node("sum", "AddV2", "a", "b")
    )
    inputs = {"minuend": "a:0", "amount": "b:0"}
    signatures = [
        signature(key, inputs, {"z": "gap:0", "y": "sum:0"}) for key in ["other", "serving_default"]
    ]
    (workspace.folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ {meta_graph(graph, *signatures)} }}")
    for how in [[], ["--interpret"]]:
        results = workspace.call(
            [SLUICE, "run", ".", *how, "--"], {"0": np.float32([5]), "1": np.float32([2])}, ["0", "1"]
        )
        assert [result.tolist() for result in results] == [[3], [7]]


def test_a_name_comes_before_a_position(workspace):
    graph = Graph()
    first, second = graph.input(np.float32(5), name="1"), graph.input(np.float32(2), name="0")
    workspace.check(graph, [graph.op("Sub", [first, second], np.float32(3))])


def test_a_shape_whose_product_wraps_is_refused(workspace):
    graph = Graph()
    x, shape = graph.input(np.zeros(4, np.float32), name="x"), graph.input(np.int64([2, 2]), name="shape")
    last = graph.op(
        "GatherV2",
        [graph.op("Reshape", [x, shape], Tshape=np.int64), 1000, 0],
        Tparams=np.float32,
        Tindices=np.int32,
        Taxis=np.int32,
    )
    workspace.compile(graph, [last])
    inputs = ["--input", "x=[1,2,3,4]", "--input", f"shape=[{2**62 + 1},4]"]
    assert "is too large" in workspace.execute("./model", *inputs, status=1).stderr


def test_it_needs_only_glibc(model, workspace):
    dynamic_section = workspace.execute("readelf", "--dynamic", "model").stdout
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic_section))
    assert "libc.so.6" in needed and all(re.match(r"lib(c|m|dl|pthread)\.|ld-linux", name) for name in needed)
    assert (workspace.folder / "model").stat().st_size < 400_000


def test_a_missing_processor_feature_is_named(workspace):
    # No processor has both XOP and AVX-512.
    cpu, feature = (
        ("x86-64-v4", "avx512f") if " xop " in Path("/proc/cpuinfo").read_text() else ("bdver2", "xop")
    )
    graph = Graph()
    workspace.compile(graph, [graph.op("Neg", [graph.input(np.float32(1), name="x")])], "--cpu", cpu)
    assert feature in workspace.execute("./model", "--input", "x=1", status=1).stderr
