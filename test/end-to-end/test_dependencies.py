"""The tokens of `exec` hold every dependency, so launches may run in any order that they allow."""

import re

import numpy as np
import pytest

from conftest import SLUICE
from graphs import Graph
from random_dataflow import RandomDataflow
from random_graphs import RandomGraph


def schedule(workspace, *entry):
    workspace.sluice("compile", *entry, "--stop-after=schedule", "--dump-weights", "-o", "plan.mlir")
    return workspace.folder / "plan.mlir"


def compile_delayed(workspace, plan):
    optimizer = SLUICE.with_name("sluice-opt")
    workspace.execute(optimizer, "--exec-delay-launches", plan, "--mlir-print-debuginfo", "-o", "late.mlir")
    workspace.sluice("compile", "late.mlir", "-o", "late")


def run_both(workspace, graph, outputs, plan):
    workspace.sluice("compile", plan, "-o", "model")
    compile_delayed(workspace, plan)
    inputs = {tensor.name: tensor.value for tensor in graph.inputs}
    names = [tensor.name for tensor in outputs]
    return [workspace.call([program], inputs, names) for program in ["./model", "./late"]]


@pytest.mark.parametrize("seed", range(20))
def test_arithmetic_in_another_order(workspace, seed):
    graph = RandomGraph(seed)
    outputs = graph.build(steps=14)
    plan = schedule(workspace, *workspace.describe(graph, outputs), *["--disable=fuse"][: seed % 2])
    for early, late in zip(*run_both(workspace, graph, outputs, plan), strict=True):
        np.testing.assert_array_equal(late, early)


@pytest.mark.parametrize("seed", range(20))
def test_variables_branches_and_loops_in_another_order(workspace, seed):
    graph = RandomDataflow(seed)
    graph.write(workspace.folder / "graph.pbtxt")
    entries = [f"--init={graph.initializer.name}", "--races=ignore", "--entry=step"]
    entries += [f"--feed={node.name}" for node in graph.feeds]
    entries += [f"--run={node.name}" for node in [*graph.targets, *(node for node, _ in graph.fetches)]]
    entries += ["--entry=state", *(f"--fetch={node.name}:{port}" for node, port in graph.state)]
    plan = schedule(workspace, "graph.pbtxt", *entries, "--disable=fuse")
    workspace.sluice("compile", plan, "-o", "model")
    compile_delayed(workspace, plan)
    calls = []
    for _ in range(3):
        feeds = [
            f"--input={name}={str(value.tolist()).lower()}" for name, value in graph.make_feeds().items()
        ]
        calls += ["--call=step", *feeds, "--call=state"]
    assert workspace.execute("./late", *calls).stdout == workspace.execute("./model", *calls).stdout


def test_a_missing_token_changes_the_result(workspace):
    graph = Graph()
    x = graph.input(np.float32([1, 2, 3]), name="x")
    outputs = [graph.op("Square", [graph.op("Neg", [x])], x.value**2)]
    plan = schedule(workspace, *workspace.describe(graph, outputs), "--disable=fuse")
    text, count = re.subn(r" after\(%\w+\)", "", plan.read_text())
    assert count == 1
    plan.write_text(text)
    [early], [late] = run_both(workspace, graph, outputs, plan)
    np.testing.assert_array_equal(early, outputs[0].value)
    assert not np.array_equal(late, early)
