import os

import pytest

from conftest import needs_cuda, needs_mpi
from layers import spread
from random_graphs import RandomGraph

# Any x86-64 processor can run these, or emulate them: `--tune` changes vectors and tiles, not instructions.
VARIANTS = [
    [],
    ["--tune", "x86-64-v4"],
    ["--tune", "x86-64-v3"],
    ["--cpu", "x86-64"],
    ["--cpu", "neoverse-n1"],
    ["--disable", "fuse"],
    ["--disable", "pack-operands", "--disable", "order-kernels"],
    ["--disable", "cse", "--disable", "simplify", "--disable", "fold-into-weights"],
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "140"))))
def test_random_graph_matches_numpy(workspace, seed):
    graph = RandomGraph(seed)
    workspace.check(graph, graph.build(steps=10), *VARIANTS[seed % len(VARIANTS)])


@needs_cuda
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "60"))))
def test_random_graph_matches_numpy_on_a_gpu(gpu_workspace, seed):
    graph = RandomGraph(seed)
    variants = [[], ["--cuda-libraries=off"], ["--disable", "fuse"], ["--disable", "order-kernels"]]
    gpu_workspace.check(graph, graph.build(steps=10), "--target=cuda", *variants[seed % len(variants)])


@needs_mpi
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "30"))))
def test_random_graph_matches_numpy_on_several_ranks(job_workspace, seed):
    graph = RandomGraph(seed)
    outputs = graph.build(steps=10)
    # A batch that is split cannot be broadcast from 1, so such graphs are only placed.
    may_broadcast = any(tensor.shape[:1] == (1,) for tensor in graph.inputs)
    job_workspace.check(graph, outputs, *spread(job_workspace, 5 * seed if may_broadcast else seed))
