"""Profiles, the memory report, and portable programs."""

import json
import re

import numpy as np
import pytest

import reference
from graphs import Graph
from layers import bias_relu, multiply, normal, softmax, weights


def make_classifier(dynamic=()):
    graph = Graph()
    x = graph.input(normal(30, 100), dynamic, name="x")
    hidden = bias_relu(graph, multiply(graph, x, weights(100, 200)))
    return graph, x, softmax(graph, multiply(graph, hidden, weights(200, 50)))


def test_a_profile_names_each_kernel_and_writes_a_trace(workspace):
    graph, x, scores = make_classifier(dynamic=(0,))
    best = graph.op("TopKV2", [scores, 1])
    workspace.compile(graph, [best], "--profile")
    printed = workspace.execute(
        "./model", *workspace.save_inputs({"x": x.value}), "--repeat", 7, "--trace", "t.json"
    ).stderr
    assert re.search(r"Measured peak with \d+ threads?: [\d.]+ GFLOP/s", printed)
    rows = re.findall(r"% +7 +(\S+) +(\S+) +\d+% +(\S+) +(\S+) +(.*)", printed)
    assert {row[3].partition(".")[0] for row in rows} >= {"matmul", "rows", "top_k"}
    [(microseconds, gigaflops, gigabytes, _, nodes)] = [row for row in rows if "Relu" in row[4]]
    assert [name.partition("_")[0] for name in nodes.split()] == ["BatchMatMulV2", "BiasAdd", "Relu"]
    # Whatever the time was, the rates multiply back to the work, but for their rounding.
    for rate, work in [(gigaflops, 30 * 200 * (2 * 100 + 2)), (gigabytes, 4 * (3000 + 20800 + 200 + 6000))]:
        assert float(rate) == pytest.approx(work / float(microseconds) / 1e3, rel=0.01, abs=0.06)

    events = json.loads((workspace.folder / "t.json").read_text())["traceEvents"]
    assert len(events) == len(rows) * 7
    assert nodes in [event["args"]["nodes"] for event in events]


def test_a_profile_gives_shapes_and_the_reasons_for_missed_forms(workspace):
    graph = Graph()
    x = graph.input(normal(2, 30, 300), (1,))
    attention = multiply(graph, softmax(graph, multiply(graph, x, x, transpose_b=True)), x)
    image = reference.conv(graph, graph.input(normal(1, 9, 9, 3)), graph.constant(weights(3, 3, 3, 20)))
    outputs = [attention, graph.op("Sinh", [image])]
    workspace.compile(graph, outputs, "--profile")
    inputs = workspace.save_inputs({tensor.name: tensor.value for tensor in graph.inputs})
    profile = workspace.execute("./model", *inputs).stderr
    assert "float32[2,?,300] float32[2,300,?] -> float32[2,?,?]\n" in profile
    assert sorted(re.findall(r"missed: (.*)", profile)) == [
        "not Winograd's convolution, since that needs 16 channels in and out",
        "not one kernel of attention, since a head's size is unknown or over 256",
        "sinh one element at a time, since it has no vector form in float32",
    ]


def test_only_a_profiled_executable_has_a_profile(workspace):
    graph, _, scores = make_classifier()
    assert "executable" in workspace.compile(graph, [scores], "--profile", to="model.so", status=2).stderr
    workspace.compile(graph, [scores])
    assert "--profile" in workspace.execute("./model", "--trace", "t.json", status=2).stderr


def test_the_report_gives_the_plan_and_its_bound(workspace):
    graph, _, scores = make_classifier()
    report = workspace.compile(graph, [scores], "--report").stdout
    assert "arena: 30016 bytes, 0.0% above the largest live set of 30016 bytes" in report
    assert re.search(r"matmul\.0 +\[30,200\] +24000 +arena \+ \d+ +BatchMatMulV2", report)
    assert re.search(r"rows\.2 +\[30,50\] +6000 +output 0 +Softmax", report)


def test_the_report_compares_dynamic_plans_at_a_size_of_one(workspace):
    graph, _, scores = make_classifier(dynamic=(0,))
    report = workspace.compile(graph, [scores], "--report").stdout
    assert "second arena: 1000 bytes, 0.0% above the largest live set of 1000 bytes" in report


def test_tensors_that_grow_with_the_batch_share_memory_as_static_ones_do(workspace):
    graph = Graph()
    x = graph.input(normal(5, 16), (0,))
    # In slots, one of the two middle tensors would take all that the wide one leaves.
    narrow = multiply(graph, multiply(graph, x, weights(16, 256)), weights(256, 16))
    middle = multiply(graph, multiply(graph, narrow, weights(16, 128)), weights(128, 128))
    output = multiply(graph, middle, weights(128, 16))
    assert "second arena: 1088 bytes, 0.0% above" in workspace.compile(graph, [output], "--report").stdout
    workspace.check(graph, [output])


def test_a_portable_program_holds_each_level_and_one_copy_of_the_weights(workspace):
    graph, x, scores = make_classifier()
    workspace.compile(graph, [scores], "--cpu", "portable", to="model.s")
    assembly = (workspace.folder / "model.s").read_text()
    functions = re.findall(r"^\S+\.(v\d):(.*?)cfi_endproc", assembly, re.MULTILINE | re.DOTALL)
    for level, widest in [("v2", "xmm"), ("v3", "ymm"), ("v4", "zmm")]:
        assert (
            max(re.findall(r"[xyz]mm", "".join(code for version, code in functions if version == level)))
            == widest
        )

    workspace.compile(graph, [scores], "--cpu", "x86-64-v2", to="oldest")
    workspace.check(graph, [scores], "--cpu", "portable")
    assert (workspace.folder / "model").read_bytes().count(weights(100, 200)[0, :16].tobytes()) == 1
    workspace.environment["SLUICE_CPU"] = "x86-64-v2"
    results = [
        workspace.call([program], {"x": x.value}, [scores.name])[0] for program in ("./model", "./oldest")
    ]
    np.testing.assert_array_equal(*results)
