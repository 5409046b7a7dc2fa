"""The flags, messages and dumps of `sluice compile` and `sluice run`."""

import re

import numpy as np
import pytest

from conftest import SLUICE
from graphs import Graph

PHASES = [
    "import",
    "prune",
    "order",
    "structure",
    "lower",
    "differentiate",
    "optimize",
    "partition",
    "specialize",
    "fuse",
    "schedule",
    "codegen",
]


@pytest.fixture
def dense():
    graph = Graph()
    x = graph.input(np.float32([[1, -2, 3, 4, 5]]), (0,), "x")
    weights = np.arange(5 * 9, dtype=np.float32).reshape(5, 9)
    return graph, [graph.op("MatMul", [x, weights], x.value @ weights, "layer/product")]


def test_all_unsupported_ops_are_listed_at_once(workspace):
    graph = Graph()
    x = graph.input(np.float32([1]))
    graph.op("Unneeded", [x])
    first = graph.op("Mystery", [graph.op("Mystery", [x], name="custom")])
    said = workspace.compile(graph, [graph.op("Enigma", [first], name="factor")], status=1).stderr
    assert "graph.pbtxt" in said
    assert "Mystery, in node 'custom' and 1 more" in said and "Enigma, in node 'factor'" in said
    assert "Unneeded" not in said
    assert not (workspace.folder / "model").exists()


def test_a_shape_error_names_the_file_node_and_op(workspace):
    graph = Graph()
    x = graph.input(np.zeros((2, 3), np.float32))
    said = workspace.compile(graph, [graph.op("MatMul", [x, x], name="square")], status=1).stderr
    assert (
        "graph.pbtxt: node 'square' (MatMul): the inner sizes of the matrices must be equal, but are 3 and 2"
        in said
    )


def test_without_an_entry_the_error_shows_flags_that_work(workspace, dense):
    model = workspace.describe(*dense)[0]
    suggestion = workspace.sluice("compile", model, "-o", "model", status=1).stderr.splitlines()[-1]
    assert suggestion.split() == ["--feed", "x:0", "--fetch", "layer/product:0"]
    workspace.sluice("compile", model, *suggestion.split(), "-o", "model")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--feed x --fetch layer/prodct", 1, "did you mean 'layer/product'"),
        ("--feed x --fetch layer/product:1", 1, "has no output 1"),
        ("--fetch layer/product", 1, "add --feed x:0"),
        ("--feed x=2x6 --fetch layer/product", 1, "its shape is [?,5]"),
        ("--feed x --feed x:0 --fetch x", 1, "twice"),
        ("--signature serve", 1, "there is no signature 'serve'"),
        ("--feed x --fetch x -o missing/model", 1, "cannot write missing/model"),
        ("--feed x=2,6", 2, "is not a shape"),
        ("--fech x", 2, "did you mean --fetch"),
        ("--entry a --entry a", 2, "two entries"),
        ("--cpu z80", 2, "no processor 'z80'"),
        ("--disable everything", 2, "prim-fuse"),
        ("--stop-after lunch", 2, "the phases are"),
        ("--name class", 2, "C identifier"),
        ("--target cpu --emit ptx", 2, "PTX needs --target cuda"),
        ("--gpu sm_90", 2, "--gpu needs --target cuda"),
        ("--precision tf32", 2, "tf32 needs --target cuda"),
        ("--target cuda --precision bf16 --cuda-libraries=off", 2, "bf16 needs the CUDA libraries"),
        ("--target cuda --gpu sm_35", 2, "there is no GPU 'sm_35'"),
        ("--target cuda --cuda-libraries=no", 2, "takes on or off"),
        ("--interpret", 2, "does not take"),
        ("--fetch", 2, "needs a value"),
    ],
)
def test_wrong_requests(workspace, dense, flags, status, message):
    model = workspace.describe(*dense)[0]
    assert message in workspace.sluice("compile", "-o", "model", model, *flags.split(), status=status).stderr
    assert [path.name for path in workspace.folder.iterdir()] == [model]


@pytest.mark.parametrize(
    ("file", "emit", "mark"),
    [("m.ll", "llvm", "define "), ("m.s", "asm", ".globl\tm_main"), ("m.mlir", "mlir", "llvm.func")],
)
def test_text_outputs_by_extension_and_by_flag(workspace, dense, file, emit, mark):
    workspace.compile(*dense, to=file)
    workspace.compile(*dense, "--emit", emit, "--name", "m", to="other")
    text = (workspace.folder / file).read_text()
    assert mark in text
    assert (workspace.folder / "other").read_text() == text


@pytest.mark.parametrize(
    ("cpu", "used", "unused"),
    [("x86-64-v4", "%zmm", None), ("x86-64-v3", "%ymm", "%zmm"), ("x86-64", "%xmm", "%ymm")],
)
def test_the_processor_decides_the_registers(workspace, dense, cpu, used, unused):
    code = workspace.compile(*dense, "--cpu", cpu, "--emit", "asm", to="-").stdout
    assert re.search(rf"(fmadd\d+|mul)ps.*{used}", code)
    assert not unused or unused not in code


def test_the_same_inputs_give_the_same_bytes(workspace, dense):
    workspace.compile(*dense, to="first")
    workspace.compile(*dense, to="second")
    assert (workspace.folder / "first").read_bytes() == (workspace.folder / "second").read_bytes()


def test_dumps_name_the_nodes_and_round_trip(workspace, dense):
    workspace.compile(*dense, "--dump-ir", "dumps")
    dumps = sorted((workspace.folder / "dumps").iterdir())
    assert [dump.name for dump in dumps] == [
        f"{number:02}-{phase}.mlir" for number, phase in enumerate(PHASES, 1)
    ]
    for dump, phase in zip(dumps, PHASES, strict=True):
        assert 'loc("layer/product")' in dump.read_text()
        assert (
            workspace.sluice("compile", *workspace.describe(*dense), "--stop-after", phase).stdout
            == dump.read_text()
        )
        workspace.execute(SLUICE.with_name("sluice-opt"), dump)
    assert "--dump-weights" in workspace.sluice("compile", dumps[4], "-o", "again", status=1).stderr


@pytest.mark.parametrize("phase", PHASES)
def test_a_dump_with_weights_compiles(workspace, dense, phase):
    graph, [y] = dense
    workspace.compile(graph, [y], "--stop-after", phase, "--dump-weights", to="dump.mlir")
    workspace.sluice("compile", "dump.mlir", "-o", "model")
    commands = [["./model"]]
    if PHASES.index(phase) <= PHASES.index("fuse"):
        commands.append([SLUICE, "run", "dump.mlir", "--interpret", "--"])
    for command in commands:
        [result] = workspace.call(command, {"x": graph.inputs[0].value}, [y.name])
        np.testing.assert_array_equal(result, y.value)


def test_run_compiles_once_for_each_model_and_rank(workspace):
    def run(op, literal):
        graph = Graph()
        graph.op(op, [graph.op("Placeholder", [], name="x", dtype=np.float32)], name="y")
        model = graph.write(workspace.folder / "graph.pbtxt")
        printed = workspace.sluice(
            "run", model, "--feed", "x", "--fetch", "y", "--", "--input", f"x={literal}"
        )
        programs = (workspace.folder / "cache").glob("llvmcache-*")
        return printed.stdout.split("=")[1].strip(), {program.stat().st_ino for program in programs}

    result, first = run("Neg", "[1,2]")
    assert (result, len(first)) == ("[-1, -2]", 1)
    assert run("Neg", "[3]") == ("[-3]", first)
    assert run("Neg", "4")[0] == "-4"
    result, last = run("Square", "[3]")
    assert (result, len(last)) == ("[9]", 3)


def test_run_keeps_the_rank_that_the_file_declares(workspace):
    graph = Graph()
    x = graph.input(np.array([b""], object), (0,), "x")
    entry = workspace.describe(graph, [graph.op("StringLength", [x], name="y")])
    (workspace.folder / "text").write_text("four")
    assert workspace.sluice("run", *entry, "--", "--input=x=@text").stdout.endswith("[4]\n")


@pytest.mark.parametrize("op", ["Erf", "Softsign", "Rint"])
def test_an_element_wise_op_passes_a_rank_on_to_its_input(workspace, op):
    graph = Graph()
    x = graph.op("Placeholder", [], name="x", dtype=np.float32)
    y = graph.op("MatMul", [graph.op(op, [x]), np.ones((3, 2), np.float32)])
    workspace.compile(graph, [y], "--feed=x")
    [result] = workspace.call(["./model"], {"x": np.zeros((4, 3), np.float32)}, [y.name])
    np.testing.assert_array_equal(result, np.zeros((4, 2)))


def test_a_native_program_asks_only_for_features_that_kernels_use(workspace):
    graph = Graph()
    output = graph.op("Neg", [graph.input(np.zeros(3, np.float32))])
    workspace.compile(graph, [output], to="model.ll")
    [features] = re.findall(r'c"([\w.,]*,sse2,[\w.,]*)', (workspace.folder / "model.ll").read_text())
    assert not {"sse4a", "pclmul", "gfni", "avx512vnni", "avx512bf16"} & set(features.split(","))
