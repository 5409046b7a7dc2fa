"""Holds the inner loops for Arm to llvm-mca's model of each processor. Nothing is timed."""

import re

import numpy as np
import pytest

import reference
from graphs import Graph
from layers import bias_relu, multiply, normal, weights

ITERATIONS = 100


def list_inner_loops(assembly):
    """Those of one block, which jumps to its own label."""
    blocks = re.split(r"^(\.LBB\w+):\n", assembly, flags=re.MULTILINE)[1:]
    for label, block in zip(blocks[::2], blocks[1::2], strict=True):
        if end := re.search(rf"^\t(b\.\w+|cbn?z)\t.*{re.escape(label)}\n", block, re.MULTILINE):
            yield f"{label}:\n{block[: end.end()]}"


def count_cycles(workspace, loop, cpu):
    (workspace.folder / "loop.s").write_text(loop)
    model = ["-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "loop.s"]
    summary = workspace.execute("llvm-mca-22", *model).stdout
    return int(re.search(r"Total Cycles: +(\d+)", summary)[1]) / ITERATIONS


def find_peak(workspace, instruction, cpu):
    """How many the model starts in a cycle if none waits for another."""
    operands = {"fmla": "v30.4s, v31.s[0]", "sdot": "v30.16b, v31.4b[0]"}[instruction]
    loop = "".join(f"{instruction} v{register}.4s, {operands}\n" for register in range(24))
    return round(24 / count_cycles(workspace, loop, cpu))


LAYERS = {
    "product": lambda graph: multiply(graph, graph.input(normal(128, 768)), weights(768, 768)),
    "open rows": lambda graph: multiply(graph, graph.input(normal(20, 256), (0,)), weights(256, 512)),
    "convolution": lambda graph: reference.conv(
        graph, graph.input(normal(1, 28, 28, 128)), graph.constant(weights(3, 3, 128, 128))
    ),
}


@pytest.mark.parametrize("cpu", ["cortex-a76", "neoverse-n1"])
@pytest.mark.parametrize(("scheme", "instruction"), [(None, "fmla"), ("int8", "sdot")])
@pytest.mark.parametrize("layer", LAYERS)
def test_tiles_keep_the_pipelines_busy(workspace, cpu, scheme, instruction, layer):
    graph = Graph()
    output = bias_relu(graph, LAYERS[layer](graph))
    np.savez(workspace.folder / "data.npz", **{tensor.name: tensor.value[None] for tensor in graph.inputs})
    flags = [f"--quantize={scheme}", "--calibrate=data.npz"] if scheme else []
    assembly = workspace.compile(graph, [output], f"--cpu={cpu}", *flags, "--emit=asm", to="-").stdout

    # Winograd's transforms also multiply and add, but few of their instructions do.
    loops = [loop for loop in list_inner_loops(assembly) if 2 * loop.count(instruction) > loop.count("\n")]
    assert not [loop for loop in loops if re.search(r"\[sp|\tst", loop)], "a loop spills"
    main = max(loops, key=lambda loop: loop.count(instruction))
    assert re.search(rf"{instruction}\t.*\[\d\]", main), "it does not multiply by lane"
    per_cycle = main.count(instruction) / count_cycles(workspace, main, cpu)
    share = per_cycle / find_peak(workspace, instruction, cpu)
    print(f"{layer}, {instruction}, {cpu}: {share:.1%} of the peak")
    assert share >= 0.9
