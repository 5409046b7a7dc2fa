import os
import subprocess

import numpy as np
import pytest

from conftest import SLUICE, needs_cuda, needs_mpi
from dataflow import DeadFetch, Session
from random_dataflow import RandomDataflow

CALLS = 4
VARIANTS = [
    [],
    [],
    ["--disable", "forward-variables", "--disable", "hoist-invariants"],
    ["--disable", "fuse", "--disable", "order-kernels"],
    ["--interpret"],
]


def get_name(tensor):
    return f"{tensor[0].name}:{tensor[1]}"


def run(workspace, command, status=0):
    """`sluice run` starts no ranks, so a program for several is compiled and then launched."""
    if workspace.program == ["./model"]:
        return workspace.execute(*command, status=status)
    end = command.index("--")
    compiled = subprocess.run(
        [SLUICE, "compile", *command[2:end], "-o", "model"],
        cwd=workspace.folder,
        env=workspace.environment,
        capture_output=True,
        text=True,
    )
    assert compiled.returncode in (0, status), compiled.stderr
    return (
        compiled
        if compiled.returncode
        else workspace.execute(*workspace.program, *command[end + 1 :], status=status)
    )


def check_graph(workspace, seed, flags):
    graph = RandomDataflow(seed)
    graph.write(workspace.folder / "graph.pbtxt")
    command = [SLUICE, "run", "graph.pbtxt", "--races=ignore", *flags]
    command += [f"--init={graph.initializer.name}", "--entry=step"]
    command += [f"--feed={node.name}" for node in graph.feeds]
    command += [f"--fetch={get_name(tensor)}" for tensor in graph.fetches]
    command += [f"--run={node.name}" for node in graph.targets]
    command += ["--entry=state", *(f"--fetch={get_name(tensor)}" for tensor in graph.state), "--"]

    session = Session(graph.nodes)
    session.call([], [graph.initializer], {})
    expected = []

    def expect(fetches, targets, feeds):
        for tensor, value in zip(fetches, session.call(fetches, targets, feeds), strict=True):
            command.append(f"--output={get_name(tensor)}={len(expected)}.npy")
            expected.append(value)

    try:
        for _ in range(CALLS):
            feeds = graph.make_feeds()
            command += ["--call=step", *(f"--input={n}={str(v.tolist()).lower()}" for n, v in feeds.items())]
            expect(graph.fetches, graph.targets, feeds)
            command.append("--call=state")
            expect(graph.state, [], {})
        run(workspace, command)
    except DeadFetch:
        said = run(workspace, command, status=1).stderr
        assert "dead" in said
        if "sluice: error" in said:  # The compiler has seen that it is dead in every call.
            return
        assert "INVALID_ARGUMENT" in said
    for index, value in enumerate(expected):
        np.testing.assert_array_equal(np.load(workspace.folder / f"{index}.npy"), value, f"output {index}")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "150"))))
def test_random_graph_matches_the_semantics(workspace, seed):
    check_graph(workspace, seed, VARIANTS[seed % len(VARIANTS)])


@needs_cuda
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "60"))))
def test_random_graph_matches_the_semantics_on_a_gpu(gpu_workspace, seed):
    check_graph(gpu_workspace, seed, ["--target=cuda", *VARIANTS[seed % (len(VARIANTS) - 1)]])


@needs_mpi
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "30"))))
def test_random_graph_matches_the_semantics_on_several_ranks(job_workspace, seed):
    count = 2 + seed % 2
    job_workspace.use_ranks(count)
    check_graph(job_workspace, seed, [f"--ranks={count}", f"--random-placement={seed}"])


@needs_mpi
@needs_cuda
@pytest.mark.parametrize("seed", range(int(os.environ.get("SLUICE_RANDOM_GRAPHS", "9"))))
def test_random_graph_matches_the_semantics_on_mixed_devices(job_workspace, seed):
    devices, count = [("cpu:0,gpu:0", 1), ("cpu:0,gpu:1", 2), ("gpu:0,cpu:1,gpu:1", 2)][seed % 3]
    job_workspace.use_ranks(count)
    check_graph(job_workspace, seed, [f"--devices={devices}", f"--random-placement={seed}"])
