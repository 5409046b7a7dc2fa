"""Weights in fewer bits, and products of bytes. Most cases have numbers that rounding leaves as they are."""

import re
from pathlib import Path

import numpy as np
import pytest

import reference
import sluice
from conftest import SLUICE, needs_cuda
from formats.cases import check
from graphs import Graph
from layers import CUDA, bias_relu, concat, gather, multiply, normal, transpose, weights
from recorded_formats import list_compared, unpack

FEATURES = set(Path("/proc/cpuinfo").read_text().split())


def if_it_has(feature, *flags):
    mark = pytest.mark.skipif(feature not in FEATURES, reason=f"the processor lacks {feature}")
    return pytest.param(list(flags), id=flags[-1], marks=mark)


PROCESSORS = [
    if_it_has("sse2", "--cpu", "x86-64"),
    if_it_has("avx2", "--cpu", "x86-64-v3"),
    if_it_has("avx_vnni", "--cpu", "alderlake"),
    if_it_has("avx512bw", "--cpu", "x86-64-v4"),
    if_it_has("avx512_vnni", "--cpu", "cascadelake"),
    if_it_has("sse4_2", "--cpu", "portable"),
    if_it_has("sse4_2", "--cpu", "x86-64-v2", "--tune=x86-64-v4"),
    *(pytest.param(["--cpu", cpu], id=cpu) for cpu in ["armv8-a", "neoverse-n1", "portable-arm"]),
    pytest.param(CUDA, id="cuda", marks=needs_cuda),
]
for_each_processor = pytest.mark.parametrize("flags", PROCESSORS)
for_each_scheme = pytest.mark.parametrize("scheme", ["float16", "weights8", "weights4", "int8"])


def make_codes(*shape, scheme="int8", axis=0):
    """Weights with one scale for each place along the last axis, or with `axis` 1 for each row."""
    numbers = np.random.default_rng(shape)
    least, most = (-8, 7) if scheme == "weights4" else (-127, 127)
    codes = numbers.integers(least, most + 1, (np.prod(shape[:-1]), shape[-1]))
    along = codes if axis == 0 else codes.T
    along[::32] = least
    along *= 2 ** numbers.integers(0, 3, along.shape[1])
    return (codes / 256).astype(np.float32).reshape(shape)


def make_bytes(*shape, zero=100):
    """Each row spans 256 steps, or else the whole tensor does."""
    codes = np.random.default_rng(shape).integers(0, 256, shape)
    ends = codes if shape[-1] > 1 else codes.reshape(-1)
    ends[..., :2] = [0, 255]
    return ((codes - zero) / 16).astype(np.float32)


def quantize(workspace, graph, scheme="int8"):
    if scheme != "int8":
        return [f"--quantize={scheme}"]
    np.savez(workspace.folder / "data.npz", **{tensor.name: tensor.value[None] for tensor in graph.inputs})
    return ["--quantize=int8", "--calibrate=data.npz"]


def count_weight_bytes(workspace, program="model"):
    sections = workspace.execute("readelf", "--sections", "--wide", program).stdout
    return int(re.search(r"\.sluice_weights +\w+ +\w+ +\w+ +(\w+)", sections)[1], 16)


def dump(workspace, graph, outputs, *flags):
    return workspace.sluice(
        "compile", *workspace.describe(graph, outputs), *flags, "--stop-after=optimize"
    ).stdout


@for_each_processor
def test_products_of_bytes_are_exact(workspace, flags):
    graph = Graph()
    outputs = []
    for rows, depth, columns in [
        (1, 64, 130),
        (7, 45, 24),
        (13, 343, 3),
        (5, 1024, 1),
        (50, 30, 100),
        (9, 5000, 17),
    ]:
        for dynamic in [(), (0,)]:
            x = graph.input(make_bytes(rows, depth, zero=rows), dynamic)
            outputs.append(bias_relu(graph, multiply(graph, x, make_codes(depth, columns))))
    # Pairs of these products overflow 16 bits.
    extremes = np.full((4, 64), 255, np.float32)
    outputs.append(multiply(graph, graph.input(extremes), np.tile(np.float32([127, -127]), (64, 16))))
    flags = [*flags, *quantize(workspace, graph)]
    assert len(re.findall(r"prim.matmul .*ui8.*i32", dump(workspace, graph, outputs, *flags))) == len(outputs)
    workspace.check(graph, outputs, *flags, tolerance=1e-5)


@for_each_processor
def test_convolutions_of_bytes_are_exact(workspace, flags):
    graph = Graph()
    outputs = []
    for shape, kernel, zero, options in [
        ((1, 9, 16, 3), (3, 3, 3, 20), 100, {}),
        ((2, 11, 13, 12), (5, 3, 12, 12), 7, {"strides": (2, 1)}),
        ((1, 6, 7, 32), (3, 3, 32, 70), 0, {}),
        ((1, 8, 9, 33), (3, 2, 33, 5), 255, {"dilations": (2, 2)}),
        ((1, 5, 5, 16), (1, 1, 16, 48), 30, {"strides": (2, 2), "padding": "VALID"}),
        ((1, 6, 6, 16), (3, 3, 8, 32), 30, {}),
        ((1, 6, 6, 6), (3, 3, 3, 8), 30, {}),
        ((1, 7, 12, 1), (3, 3, 1, 4), 128, {}),
    ]:
        for dynamic in [(), (0, 1, 2)]:
            x = graph.input(make_bytes(*shape, zero=zero), dynamic)
            outputs.append(reference.conv(graph, x, graph.constant(make_codes(*kernel)), **options))
    for channels, strides, zero in [(24, (1, 1), 0), (37, (2, 2), 90)]:
        kernel = graph.constant(make_codes(3, 3, channels).reshape(3, 3, channels, 1))
        x = graph.input(make_bytes(1, 9, 14, channels, zero=zero))
        outputs.append(reference.depthwise(graph, x, kernel, strides))
    flags = [*flags, *quantize(workspace, graph)]
    assert len(re.findall(r"prim.conv .*ui8.*i32", dump(workspace, graph, outputs, *flags))) == len(outputs)
    workspace.check(graph, outputs, *flags, tolerance=1e-5)


def build_network(graph):
    x = graph.input(normal(2, 12, 12, 3), (0,), "x")
    first = bias_relu(graph, reference.conv(graph, x, graph.constant(weights(3, 3, 3, 16))))
    inner = reference.depthwise(graph, first, graph.constant(weights(3, 3, 16, 1) * 4))
    second = reference.conv(graph, inner, graph.constant(weights(1, 1, 16, 16)))
    joined = concat(graph, [graph.op("AddV2", [first, second], first.value + second.value), first], 3)
    pooled = reference.pool(graph, "MaxPool", joined, (2, 2), (2, 2), "VALID")
    return reference.conv(graph, pooled, graph.constant(weights(3, 3, 32, 10)))


@for_each_processor
def test_every_processor_rounds_as_the_interpreter_does(workspace, flags):
    graph = Graph()
    y = build_network(graph)
    scheme = quantize(workspace, graph)
    workspace.compile(graph, [y], *flags, *scheme)
    [compiled] = workspace.run(graph, [y])
    interpreter = [SLUICE, "run", *workspace.describe(graph, [y]), *scheme, "--interpret", "--"]
    [interpreted] = workspace.call(interpreter, {"x": graph.inputs[0].value}, [y.name])
    # One other code anywhere would move a result by a thousand times as much.
    np.testing.assert_allclose(compiled, interpreted, atol=2e-6)
    assert 1e-3 < np.linalg.norm(compiled - y.value) / np.linalg.norm(y.value) < 0.04


@pytest.mark.parametrize("flags", [[], *PROCESSORS[:2], PROCESSORS[-1]])
@pytest.mark.parametrize(("scheme", "bits"), [("float16", 16), ("weights8", 8), ("weights4", 4)])
def test_small_weights_with_float_inputs(workspace, flags, scheme, bits):
    graph = Graph()
    matrices = [make_codes(*shape, scheme=scheme) for shape in [(128, 192), (96, 80), (64, 2100)]]
    outputs = [
        multiply(graph, graph.input(normal(rows, matrix.shape[0]), dynamic), matrix)
        for matrix in map(graph.constant, matrices)
        for rows, dynamic in [(1, ()), (2, (0,)), (21, (0,))]
    ]
    table = make_codes(101, 192, scheme=scheme, axis=1)
    outputs.append(
        gather(graph, graph.constant(table), graph.input(np.array([[100, 0], [7, 8]], np.int32), (0,)))
    )
    workspace.check(graph, outputs, f"--quantize={scheme}", *flags, tolerance=1e-5)
    count = table.size + sum(matrix.size for matrix in matrices)
    assert count_weight_bytes(workspace) < count * (bits + 1) / 8


@pytest.mark.parametrize("scheme", ["weights8", "weights4", "int8"])
def test_a_tied_table_with_a_huge_feature(workspace, scheme):
    """As in GPT-2, the feature's weights are almost equal, and what tells them apart decides the scores."""
    graph = Graph()
    table, x = normal(1024, 128), normal(3, 128)
    table[:, 5] = 2 + table[:, 5] / 200
    x[:, 5] = 200
    stored = graph.constant(table)
    rows = gather(graph, stored, graph.input(np.array([3, 1023], np.int32)))
    scores = multiply(graph, graph.input(x), transpose(graph, stored, 1, 0))
    workspace.compile(graph, [rows, scores], *quantize(workspace, graph, scheme))
    share = 0.12 if scheme == "weights4" else 0.015
    for found, exact in zip(workspace.run(graph, [rows, scores]), [rows.value, scores.value], strict=True):
        assert (found - exact).std() < share * exact.std()
    assert count_weight_bytes(workspace) < table.size * (0.7 if scheme == "weights4" else 1.2)


@for_each_scheme
def test_weights_that_do_not_fit_stay_as_they_are(workspace, scheme):
    graph = Graph()
    matrix = weights(64, 32)
    matrix[3, 4] = np.inf
    y = multiply(graph, graph.input(np.abs(normal(2, 64))), matrix)
    workspace.check(graph, [y], *quantize(workspace, graph, scheme), tolerance=1e-5)


def test_the_report_names_the_layer_that_keep_float_then_spares(workspace):
    graph = Graph()
    x = graph.input(make_bytes(8, 64), (0,), "x")
    coarse = normal(64, 64)
    coarse[0] = 300
    x.value[:, 0] = 0
    hidden = graph.op("MatMul", [x, coarse], x.value @ coarse, "first/MatMul")
    y = graph.op("MatMul", [hidden, make_codes(64, 32)], hidden.value @ make_codes(64, 32), "second/MatMul")
    np.savez(workspace.folder / "data.npz", x=np.float64(np.tile(x.value, (3, 1))))
    flags = ["--quantize=weights4", "--calibrate=data.npz"]
    report = workspace.compile(graph, [y], *flags).stderr
    [found] = workspace.run(graph, [y])
    measured = 100 * np.linalg.norm(found - y.value) / np.linalg.norm(y.value)
    [(_, reported), *layers] = re.findall(r"^  (\S+): ([\d.]+)%", report, re.MULTILINE)
    assert float(reported) == pytest.approx(measured, abs=0.01)
    assert sorted(name for name, _ in layers) == ["first/MatMul", "second/MatMul"]
    assert float(layers[0][1]) >= float(layers[1][1])
    workspace.check(graph, [y], *flags, "--keep-float=first", "--keep-float=sec*", tolerance=1e-5)
    assert "matches no layer" in workspace.compile(graph, [y], *flags, "--keep-float=third", status=1).stderr


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": normal(4, 12, 12, 3)}, "no array 'x"),
        (
            {"x": normal(4, 12, 11, 3)},
            "is float32[?,12,12,3], but its array in data.npz is float32[4,12,11,3]",
        ),
        ({"x": normal(12, 12, 3)}, "along a first axis"),
        ({"x": np.zeros((4, 12, 12, 3), np.uint8)}, "is uint8[4,12,12,3]"),
        ({"x": normal(0, 12, 12, 3)}, "is empty"),
        ({"x": np.full((1, 12, 12, 3), np.nan)}, "a NaN or an infinity reaches 'Conv2D"),
    ],
)
def test_data_that_does_not_suit(workspace, arrays, message):
    graph = Graph()
    np.savez(workspace.folder / "data.npz", **arrays)
    done = workspace.compile(
        graph, [build_network(graph)], "--quantize=int8", "--calibrate=data.npz", status=1
    )
    assert message in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--quantize=int8"], "needs --calibrate"),
        (["--quantize=int3"], "takes weights8"),
        (["--calibrate=data.npz"], "needs --quantize"),
        (["--keep-float=x"], "needs --quantize"),
        (["--quantize=weights8", "--minimize=x"], "cannot be trained"),
    ],
)
def test_flags_that_do_not_agree(workspace, flags, message):
    graph = Graph()
    assert message in workspace.compile(graph, [build_network(graph)], *flags, status=2).stderr


@pytest.mark.parametrize(("key", "source"), [("0", "data.npz"), ("images", "data.npz:images")])
def test_the_only_input_needs_no_name(workspace, key, source):
    graph = Graph()
    y = build_network(graph)
    np.savez(workspace.folder / "data.npz", **{key: graph.inputs[0].value})
    flags = ["--quantize=int8", f"--calibrate={source}", "--depfile=rule"]
    assert "errors against float32" in workspace.compile(graph, [y], *flags).stderr
    assert re.search(r"data\.npz\s", (workspace.folder / "rule").read_text())


def test_python_quantises_again_when_the_data_changes(workspace, monkeypatch):
    monkeypatch.setenv("SLUICE_CACHE_DIR", str(workspace.folder / "cache"))
    graph = Graph()
    y = build_network(graph)
    path, data, x = (
        graph.write(workspace.folder / "graph.pbtxt"),
        workspace.folder / "data.npz",
        graph.inputs[0].value,
    )
    errors = []
    for scale in (1, 0.1):
        np.savez(data, x=x * scale)
        model = sluice.compile(path, feed="x", fetch=y.name, quantize="int8", calibrate=data)
        errors.append(np.abs(model(x) - y.value).mean())
    assert errors[0] * 10 < errors[1]
    spared = sluice.compile(path, feed="x", fetch=y.name, quantize="int8", calibrate=data, keep_float="*")
    np.testing.assert_allclose(spared(x), y.value, atol=1e-4)


@pytest.mark.parametrize("flags", [[], PROCESSORS[-1]])
@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("float16.tflite", 16),
        ("dynamic.tflite", 8),
        ("int8.keras", 8),
        ("int4.keras", 4),
        ("blocks.tflite", 4),
    ],
)
def test_a_file_stays_as_small_as_it_is(workspace, monkeypatch, flags, name, bits):
    model = unpack(workspace, f"special/small-{name}")
    workspace.sluice("compile", model, *flags, "-o", "model")
    assert count_weight_bytes(workspace) < 3 * 128 * 128 * (bits + 1.5) / 8
    for key, value in workspace.environment.items():
        monkeypatch.setenv(key, value)
    assert check(workspace.compiler, model, workspace.folder, flags) == ""


@pytest.mark.parametrize("flags", PROCESSORS[:3])
@pytest.mark.parametrize("name", list_compared("int8.tflite"))
def test_tflite_on_other_processors(workspace, flags, name):
    assert check(workspace.compiler, unpack(workspace, name), workspace.folder, flags) == ""


def test_a_file_of_float16_can_be_made_smaller_still(workspace):
    workspace.sluice(
        "compile", unpack(workspace, "special/small-float16.tflite"), "--quantize=weights8", "-o", "model"
    )
    assert count_weight_bytes(workspace) < 3 * 128 * 128 * 1.2


def test_each_image_is_rounded_by_its_own_range(workspace):
    model = unpack(workspace, "special/convolution-dynamic.tflite")
    assert re.search(r"prim.conv .*ui8", workspace.sluice("compile", model, "--stop-after=optimize").stdout)
    assert check(workspace.compiler, model, workspace.folder) == ""


def test_weights_that_were_trained_with_fake_quantisation_stay_small(workspace):
    graph = Graph()
    exact = weights(128, 128)
    rounded = np.float32(np.floor(np.clip(exact, -128 / 512, 127 / 512) * 512 + 0.5) / 512)
    stored = graph.op("FakeQuantWithMinMaxArgs", [exact], rounded, min=-128 / 512, max=127 / 512)
    graph.nodes[-1] = re.sub(r'attr \{ key: "T" value \{ [^}]*\} \}', "", graph.nodes[-1])
    workspace.check(graph, [multiply(graph, graph.input(normal(5, 128)), stored)], tolerance=1e-5)
    assert count_weight_bytes(workspace) < 1.1 * exact.size


@pytest.mark.parametrize("op", ["Dequantize", "UniformDequantize"])
def test_weights_that_a_graph_dequantises_stay_small(workspace, op):
    graph = Graph()
    codes = np.random.default_rng(0).integers(-128, 128, (128, 128), np.int8)
    reals = (codes - np.float32(3)) / 16
    if op == "Dequantize":
        stored = graph.op(op, [codes, np.float32(-131 / 16), np.float32(124 / 16)], reals)
    else:
        attributes = {"Tout": np.float32, "quantization_min_val": -128, "quantization_max_val": 127}
        stored = graph.op(op, [codes, np.float32(1 / 16), 3], reals, **attributes)
        graph.nodes[-1] = graph.nodes[-1].replace('key: "T"', 'key: "Tin"')
    graph.nodes = [node.replace("DT_INT8", "DT_QINT8") for node in graph.nodes]
    workspace.check(graph, [multiply(graph, graph.input(normal(5, 128)), stored)], tolerance=1e-5)
    assert count_weight_bytes(workspace) < 1.1 * codes.size


def test_a_quantised_weight_cannot_be_trained(workspace):
    model = unpack(workspace, "special/small-int8.keras")
    output = re.search(r"out +(\S+)", workspace.sluice("inspect", model).stdout)[1]
    flags = ["compile", model, f"--minimize={output}", "--loss=mse", "-o", "model"]
    for patterns in [[], ["--train=*kernel"]]:
        assert (
            "is quantised, and so cannot be trained" in workspace.sluice(*flags, *patterns, status=1).stderr
        )
    workspace.sluice(*flags, "--train=*bias")
