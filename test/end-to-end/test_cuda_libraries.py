"""What cuDNN and cuBLASLt get to do: 16-bit floats, epilogues, planes and attention."""

import math
import re
import sys
from collections import Counter

import numpy as np
import pytest

import reference
from conftest import ROOT, needs_stand_ins
from graphs import Graph
from layers import CUDA, bias_relu, concat, multiply, normal, softmax, static_and_dynamic, transpose, weights

pytestmark = needs_stand_ins

HALF_TOLERANCES = {"float16": 5e-3, "bf16": 4e-2}


def check(workspace, graph, outputs, *flags, tolerance=1e-5):
    """Gives the launches and the libraries' calls, without the kernels' numbers."""
    log = workspace.folder / "events"
    log.write_text("")
    workspace.environment["SLUICE_STAND_IN_LOG"] = str(log)
    workspace.check(graph, outputs, *CUDA, *flags, tolerance=tolerance)
    lines = (re.sub(r"_\d.*", "", line) for line in log.read_text().splitlines())
    return Counter(line for line in lines if line.startswith(("launch", "cudnn", "product")))


def combine(graph, op, a, b):
    function = {"AddV2": np.add, "Mul": np.multiply, "Sub": np.subtract, "RealDiv": np.divide}[op]
    dtype = (a if hasattr(a, "value") else b).value.dtype
    a, b = (part if hasattr(part, "value") else graph.constant(np.asarray(part, dtype)) for part in (a, b))
    return graph.op(op, [a, b], function(a.value, b.value))


def relu(graph, x):
    return graph.op("Relu", [x], np.maximum(x.value, 0))


def convolve(graph, x, size, channels, **options):
    kernel = weights(size, size, x.shape[-1], channels).astype(x.value.dtype)
    return reference.conv(graph, x, graph.constant(kernel), **options)


def add_residual_block(graph, x):
    def layer(x, size):
        return combine(graph, "AddV2", convolve(graph, x, size, 16), normal(16, seed=size))

    return relu(graph, combine(graph, "AddV2", layer(relu(graph, layer(x, 1)), 3), layer(x, 5)))


@pytest.mark.parametrize("precision", ["float16", "bf16", "tf32"])
@pytest.mark.parametrize("dynamic", [(), (0,)], ids=["static", "batch"])
def test_a_bias_a_residual_and_a_relu_go_into_the_libraries(workspace, precision, dynamic):
    graph = Graph()
    y = add_residual_block(graph, graph.input(normal(2, 9, 9, 8), dynamic))
    calls = check(
        workspace, graph, [y], "--precision", precision, tolerance=HALF_TOLERANCES.get(precision, 5e-3)
    )
    assert calls.pop("launch loop", 0) == (0 if precision == "tf32" else 2)
    assert calls == {"product add relu": 1, "cudnn convolution add": 1, "cudnn convolution add add relu": 1}


def test_a_graph_that_cudnn_has_no_engine_for_is_done_in_two_steps(workspace):
    graph = Graph()
    y = add_residual_block(graph, graph.input(normal(2, 9, 9, 8)))
    workspace.environment["SLUICE_STAND_IN_FUSES"] = "0"
    calls = check(workspace, graph, [y], "--precision=float16", tolerance=5e-3)
    assert calls["cudnn convolution"] == calls["launch cudnn"] == 2


def test_a_float16_model_stays_in_16_bits_and_its_normalisation_goes_into_the_weights(workspace):
    graph = Graph()
    x = graph.input(normal(2, 8, 8, 16).astype(np.float16))
    y = x
    for size in (3, 1):
        y = combine(graph, "AddV2", convolve(graph, y, size, 16), normal(16))
        gain, shift, mean, variance = (np.abs(normal(16, seed=seed)) + 0.5 for seed in range(4))
        value = ((y.value - mean) / np.sqrt(variance + 1e-3) * gain + shift).astype(np.float16)
        settings = {"U": np.float32, "epsilon": 1e-3, "is_training": False}
        y = graph.op("FusedBatchNormV3", [y, gain, shift, mean, variance], value, **settings)
        y = relu(graph, combine(graph, "AddV2", y, x))
    assert check(workspace, graph, [y], tolerance=5e-3) == {
        "cudnn convolution add add relu": 1,
        "product add relu": 1,
    }


def test_a_product_in_float32_of_16_bit_numbers_keeps_its_bits(workspace):
    graph = Graph()
    a, b = (graph.input(normal(32, 32, seed=seed).astype(np.float16)) for seed in (0, 1))
    a, b = (
        graph.op("Cast", [x], x.value.astype(np.float32), SrcT=np.float16, DstT=np.float32) for x in (a, b)
    )
    check(workspace, graph, [multiply(graph, a, b)])


def test_an_addend_that_no_product_rounds_keeps_its_bits(workspace):
    graph = Graph()
    small = multiply(graph, graph.input(normal(8, 32) * np.float32(1e-3)), weights(32, 32))
    check(
        workspace,
        graph,
        [combine(graph, "AddV2", small, graph.input(normal(8, 32, seed=1)))],
        "--precision=bf16",
    )


@pytest.mark.parametrize("activation", ["gelu", "erfc", "sigmoid", "relu6"])
def test_cudnn_compiles_the_activation_of_a_large_product(workspace, activation):
    graph = Graph()
    x = combine(
        graph, "AddV2", multiply(graph, graph.input(normal(512, 512)), weights(512, 512)), normal(512)
    )
    if activation == "gelu":
        inner = combine(graph, "Mul", x, 0.5**0.5)
        erf = graph.op("Erf", [inner], np.vectorize(math.erf, [np.float32])(inner.value))
        y = combine(graph, "Mul", combine(graph, "Sub", 0.5, combine(graph, "Mul", erf, -0.5)), x)
    elif activation == "erfc":
        y = graph.op("Erfc", [x], np.vectorize(math.erfc, [np.float32])(x.value))
    elif activation == "sigmoid":
        y = graph.op("Sigmoid", [x], 1 / (1 + np.exp(-x.value)))
    else:
        y = graph.op("Relu6", [x], np.clip(x.value, 0, 6))
    [call] = check(workspace, graph, [y], "--precision=tf32", tolerance=5e-3)
    assert call.startswith("cudnn product add ")


@static_and_dynamic
def test_a_float32_network_stays_in_planes(workspace, dynamic):
    graph = Graph()
    x = bias_relu(graph, convolve(graph, graph.input(normal(2, 20, 24, 3), dynamic), 3, 16, strides=(2, 2)))
    branches = [bias_relu(graph, convolve(graph, x, 3, 8)), convolve(graph, x, 1, 8)]
    x = add_residual_block(graph, concat(graph, branches, 3))
    pooled = x.value.reshape(2, 5, 2, 6, 2, 16).max((2, 4))
    x = graph.op("MaxPool", [x], pooled, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    outputs = [convolve(graph, x, 3, 4), branches[1]]
    check(workspace, graph, outputs)
    report = workspace.compile(graph, outputs, *CUDA, "--report").stdout
    assert report.count("cuDNN: conv in planes") == report.count("cuDNN: conv") >= 6


def add_attention(graph, queries, keys, depth, width, mask=None, dtype=np.float32, dynamic=()):
    x = graph.input(normal(2, queries, 3, depth).astype(dtype), dynamic)
    memory = graph.input(normal(2, keys, 3, depth + width).astype(dtype), dynamic)
    k, v = (
        graph.op(
            "Slice",
            [memory, [0, 0, 0, start], [-1, -1, -1, size]],
            memory.value[..., start : start + size],
            Index=np.int32,
        )
        for start, size in [(0, depth), (depth, width)]
    )
    q, k, v = (transpose(graph, part, 0, 2, 1, 3) for part in (x, k, v))
    logits = combine(graph, "Mul", multiply(graph, q, k, transpose_b=True), depth**-0.5)
    if mask is not None:
        logits = combine(
            graph, "AddV2", logits, graph.input(mask.astype(dtype), dynamic if mask.ndim == 4 else ())
        )
    with np.errstate(invalid="ignore"):
        return transpose(graph, multiply(graph, softmax(graph, logits), v), 0, 2, 1, 3)


@pytest.mark.parametrize("dynamic", [(), (0, 1)], ids=["static", "dynamic"])
def test_attention_in_float32_is_one_kernel(workspace, dynamic):
    graph = Graph()
    sizes = [(70, 100, 64, 64), (17, 33, 128, 128), (9, 5, 7, 3), (40, 31, 20, 50), (1400, 8, 4, 4)]
    outputs = [add_attention(graph, *size, dynamic=dynamic) for size in sizes]
    assert check(workspace, graph, outputs) == {"launch attention": len(sizes)}


def test_attention_with_hidden_keys(workspace):
    """The first tiles of a row may be hidden, or all of it."""
    graph = Graph()
    mask = np.where(np.arange(80) >= 9 * np.arange(10)[:, None], 0, -np.inf)
    outputs = [add_attention(graph, 10, 80, 16, 16, mask)]
    assert np.isnan(outputs[0].value[:, 9]).all()
    assert check(workspace, graph, outputs) == {"launch attention": 1}


def test_attention_without_keys_gives_zeros(workspace):
    graph = Graph()
    check(workspace, graph, [add_attention(graph, 10, 0, 16, 16, dynamic=(1,))])


@pytest.mark.parametrize(
    "mask", [None, normal(2, 1, 1, 40), normal(3, 24, 40)], ids=["plain", "keys", "heads"]
)
@pytest.mark.parametrize("flags", [[], ["--precision=bf16"]], ids=["float16", "bf16"])
def test_attention_in_16_bits_is_cudnns(workspace, mask, flags):
    graph = Graph()
    outputs = [add_attention(graph, 24, 40, 32, 32, mask, np.float32 if flags else np.float16, (0,))]
    calls = check(workspace, graph, outputs, *flags, tolerance=4e-2 if flags else 5e-3)
    assert [call.split()[:2] for call in calls if call != "launch loop"] == [["cudnn", "product"]]
    workspace.environment["SLUICE_STAND_IN_FUSES"] = "0"
    assert (
        check(workspace, graph, outputs, *flags, tolerance=4e-2 if flags else 5e-3)["launch attention"] == 1
    )


@pytest.mark.parametrize("model", ["resnet50", "encoder"])
def test_the_report_shows_16_bits_from_the_first_layer_to_the_last(workspace, model):
    workspace.environment["PYTHONPATH"] = str(ROOT / "test")
    content = f"graph.write_model(models.get_models(False)['{model}'])"
    code = f"from gpu import graph, models; open('m.pb', 'wb').write({content})"
    workspace.execute(sys.executable, "-c", code)
    flags = ["--feed=x", "--fetch=y", *CUDA, "--precision=float16", "--report", "--stop-after=schedule"]
    report = workspace.sluice("compile", "m.pb", *flags, "-o", "plan.mlir").stdout
    kernels = re.findall(r"^ +\d+ x \S+ +(\w+)\[\S+ +(.*)", report, re.MULTILINE)
    assert {dtype for dtype, _ in kernels[:-1]} == {"float16"}
    for _, work in kernels[1:-1]:
        assert re.match(r"cu\w+: [a-z ]+$|attention|.*\b(pool|reduce)\b", work)
    assert ("attention" in report) == (model == "encoder")


def test_the_real_cudnn_has_plans_for_fused_graphs_and_none_for_nonsense(workspace):
    graph = Graph()
    outputs = [add_residual_block(graph, graph.input(normal(2, 9, 9, 8)))]
    outputs += [
        add_attention(graph, 24, 40, 32, 32, mask) for mask in (normal(2, 1, 1, 40), normal(3, 24, 40))
    ]
    workspace.environment["SLUICE_STAND_IN_PLANS"] = "plans"
    check(workspace, graph, outputs, "--precision=bf16", tolerance=4e-2)
    workspace.environment |= {"PYTHONPATH": str(ROOT / "test"), "LD_LIBRARY_PATH": ""}
    command = [sys.executable, "-m", "gpu.offline", "plans", "--models="]
    assert "4 plans" in workspace.execute(*command).stdout
    # Without tensor cores it has no attention.
    plans = workspace.folder / "plans"
    plans.write_text(plans.read_text().replace("[true,", "[false,"))
    assert "has no plan" in workspace.execute(*command, status=1).stdout
