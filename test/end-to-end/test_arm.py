"""What is particular to programs for aarch64, which run under QEMU. The tests of kernels also have Arm."""

import re

import numpy as np
import pytest

from conftest import ROOT, SYSROOTS
from graphs import Graph
from layers import multiply, normal, weights
from test_contractions import round_to_bfloat16
from test_docs import find_blocks
from test_quantization import make_bytes, make_codes, quantize
from test_state import TRAIN

KERAS = ROOT / "docs/examples/model.keras"
ORDER = ["x86-64", "armv8-a"]


@pytest.mark.parametrize("cpus", [ORDER, ORDER[::-1]], ids=["to arm", "from arm"])
def test_a_checkpoint_resumes_on_the_other_architecture(workspace, cpus):
    for cpu, name in zip(cpus, ["writer", "reader"], strict=True):
        workspace.sluice("compile", *TRAIN, f"--cpu={cpu}", "-o", name)
    workspace.execute("./writer", "--repeat=7", "--save=run/net")
    outputs = ["loss", "global_step"]
    loss, step = workspace.call(["./reader", "--restore=run", "--repeat=3"], {}, outputs)
    unbroken_loss, unbroken_step = workspace.call(["./writer", "--repeat=10"], {}, outputs)
    assert step == unbroken_step == 10
    np.testing.assert_allclose(loss, unbroken_loss, rtol=1e-4)


def test_conversions_nan_and_denormals_mean_the_same(workspace):
    edges = [0, 1e-40, 1e-7, 6e-8, 0.5, 2.5, 127.9, 255.5, 300, 65520, 2**31, 2**32, 2**63, 2**64, 1e38]
    edges = np.array([*edges, np.inf, np.nan])
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    graph = Graph()
    outputs = []
    for source in ["float16", "float32", "float64"]:
        x = graph.input(np.concatenate([edges, -edges]).astype(source))
        for to in ["bool", *integers, "float16", "float32", "float64"]:
            outputs.append(graph.op("Cast", [x], SrcT=x.value.dtype, DstT=np.dtype(to)))
        outputs += [graph.op(op, [x]) for op in ["Relu", "Relu6", "Sqrt", "Rint", "Floor", "Sign", "IsNan"]]
        outputs += [graph.op(op, [x, x]) for op in ["AddV2", "Mul", "RealDiv", "Sub", "Less"]]
        outputs += [graph.op(op, [x, np.array(-1, source)]) for op in ["Maximum", "Minimum"]]
        outputs.append(graph.op("AsString", [x]))
    results = []
    for cpu in ["x86-64-v2", "armv8-a"]:
        workspace.compile(graph, outputs, f"--cpu={cpu}")
        results.append(workspace.run(graph, outputs))
    for output, on_x86, on_arm in zip(outputs, *results, strict=True):
        np.testing.assert_array_equal(on_arm, on_x86, output.name, strict=True)


def test_three_wide_lanes_become_three_bytes(workspace):
    graph = Graph()
    x = graph.input(np.int64([5, -6, 7, 8, -9, 1 << 40 | 10, -11]))
    narrow = graph.op("Cast", [x], x.value.astype(np.int8), SrcT=np.int64, DstT=np.int8)
    workspace.check(graph, [narrow, graph.op("Less", [x, np.int64(0)], x.value < 0)], "--cpu=armv8-a")


def make_product_of_bytes(workspace):
    graph = Graph()
    output = multiply(graph, graph.input(make_bytes(20, 96)), make_codes(96, 40))
    return graph, [output], quantize(workspace, graph)


def test_a_missing_feature_is_named(workspace):
    graph, outputs, flags = make_product_of_bytes(workspace)
    workspace.compile(graph, outputs, *flags, "--cpu=neoverse-n1")
    workspace.emulated = "cortex-a72"
    inputs = workspace.save_inputs({tensor.name: tensor.value for tensor in graph.inputs})
    assert "lacks dotprod" in workspace.execute("./model", *inputs, status=1).stderr


def test_a_portable_program_runs_on_every_processor(workspace):
    graph, outputs, flags = make_product_of_bytes(workspace)
    flags.append("--cpu=portable-arm")
    assembly = workspace.compile(graph, outputs, *flags, "--emit=asm", to="-").stdout
    assert "\tsdot\t" in assembly and "\tsudot\t" in assembly
    workspace.compile(graph, outputs, *flags)
    for workspace.emulated in ["cortex-a53", "cortex-a76", "max"]:
        np.testing.assert_allclose(workspace.run(graph, outputs)[0], outputs[0].value, rtol=1e-6)


def test_bfloat16_has_its_instruction(workspace):
    graph = Graph()
    x, matrix = normal(50, 70), weights(70, 90)
    output = multiply(graph, graph.input(x), matrix)
    flags = ["--precision=bf16", "--cpu=neoverse-v1"]
    assert "\tbfdot\t" in workspace.compile(graph, [output], *flags, "--emit=asm", to="-").stdout
    workspace.compile(graph, [output], *flags)
    expected = round_to_bfloat16(x) @ round_to_bfloat16(matrix)
    np.testing.assert_allclose(workspace.run(graph, [output])[0], expected, atol=1e-5)


@pytest.mark.parametrize("library", ["libgate.a", "libgate.so"])
def test_a_program_calls_a_library(workspace, library):
    xor = [ROOT / "docs/examples/xor.pbtxt", "--feed=bits", "--fetch=probability"]
    workspace.sluice("compile", *xor, "--cpu=armv8-a", "-o", library)
    host = find_blocks("docs/tasks/cmake.md", "cpp")[0]
    (workspace.folder / "main.cpp").write_text(host)
    for_arm = [
        "--target=aarch64-linux-gnu",
        f"--sysroot={SYSROOTS}/aarch64",
        "-fuse-ld=lld",
        "-static-libgcc",
    ]
    includes = ["-I.", f"-I{ROOT}/runtime/include"]
    linking = [f"./{library}", "-static-libstdc++", "-Wl,-rpath,$ORIGIN"]
    workspace.execute("clang++-22", *for_arm, *includes, "main.cpp", *linking, "-o", "host")
    assert workspace.execute("./host").stdout == "0.99\n"


@pytest.mark.parametrize("flags", [[], ["--static"], ["--emit=shared"]])
def test_segments_suit_pages_of_64_kib(workspace, flags):
    graph = Graph()
    workspace.compile(
        graph, [multiply(graph, graph.input(normal(4, 70)), weights(70, 90))], "--cpu=armv8-a", *flags
    )
    headers = workspace.execute("readelf", "--segments", "--wide", "model").stdout
    last_page = -1
    for line in re.findall(r"LOAD(.*)", headers):
        offset, address, _, _, size = (int(word, 16) for word in line.split()[:5])
        assert (address - offset) % (1 << 16) == 0 and address >> 16 > last_page
        last_page = (address + size - 1) >> 16
    assert last_page > 0


def test_extensions_may_follow_the_name(workspace):
    graph, outputs, flags = make_product_of_bytes(workspace)
    for cpu, has_dots in [
        ("armv8.2-a", False),
        ("armv8.2-a+crc+dotprod", True),
        ("cortex-a76+nodotprod", False),
    ]:
        assembly = workspace.compile(graph, outputs, *flags, f"--cpu={cpu}", "--emit=asm", to="-").stdout
        assert ("\tsdot\t" in assembly) == has_dots
    assert "no processor" in workspace.compile(graph, outputs, "--cpu=armv8-a+avx", status=2).stderr


@pytest.mark.parametrize("command", [["run"], ["compile", "--cache"]])
def test_what_is_to_run_here_cannot_be_for_arm(workspace, command):
    assert "cannot run a program for" in workspace.sluice(*command, KERAS, "--cpu=armv8-a", status=2).stderr
