"""Single kernels that only memory limits, as GraphDefs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpu.graph import Graph, Node


@dataclass
class Stream:
    build: Callable[[Graph, Node], tuple[Node, list[Node]]]
    """Gives the output, and the effects."""
    passes: int
    """How often the input's bytes are read or written."""


def descend(graph: Graph, x: Node) -> tuple[Node, list[Node]]:
    variable = graph.variable(graph.add("Fill", [x.shape, 1.0], x.shape))
    return graph.constant(0.0), [graph.add("ApplyGradientDescent", [variable, 1e-3, x])]


def gather(graph: Graph, x: Node) -> Node:
    return graph.gather(x, graph.constant(np.random.default_rng(0).permutation(x.shape[0])))


def function(build: Callable[[Graph, Node], Node], passes: int = 2) -> Stream:
    return Stream(lambda graph, x: (build(graph, x), []), passes)


STREAMS = {
    "bias_gelu": function(lambda graph, x: graph.apply("gelu", x + graph.weights(x.shape[1]))),
    "softmax": function(lambda graph, x: graph.apply("softmax", x)),
    "layer_norm": function(Graph.norm),
    "row_means": function(lambda graph, x: graph.mean(x, (1,)), passes=1),
    "column_means": function(lambda graph, x: graph.mean(x, (0,)), passes=1),
    "mean_of_all": function(lambda graph, x: graph.mean(x, (0, 1)), passes=1),
    "transpose": function(lambda graph, x: graph.transpose(x, 1, 0)),
    "gather": function(gather),
    "descent": Stream(descend, passes=3),
}


def write_stream(stream: Stream, shape: tuple[int, ...]) -> bytes:
    graph = Graph()
    return graph.finish(*stream.build(graph, graph.placeholder(shape)))
