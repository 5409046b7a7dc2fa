"""Data sets of integers that are made and used up within one call."""

from typing import Any

from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor

SCALARS: dict[str, Any] = {"output_types": ["int64"], "output_shapes": [[]]}
VECTORS: dict[str, Any] = {"output_types": ["int64"], "output_shapes": [[None]]}


def count(g: Graph, low: int, high: int) -> Tensor:
    return g.constant(g.integer(low, high), "int64")


def draw_source(g: Graph) -> Any:
    return g.op("TensorSliceDataset", [g.tensor("int64", [g.integer(0, 9)], 0, 4)], output_shapes=[[]])


def digest(g: Graph, dataset: Tensor) -> Fetches:
    """A number that depends on all elements and their order."""
    step = g.function(
        ["int64"] * 2, lambda total, x: [g.op("AddV2", g.op("Mul", total, 7), g.op("AddV2", x, 1))]
    )
    return g.op("ReduceDataset", dataset, [g.constant(0, "int64")], [], f=step, **SCALARS)


def keep_small(g: Graph) -> str:
    return g.function(["int64"], lambda x: [g.op("Less", x, 3)])


@generator(
    "InterleaveDataset",
    "ParallelInterleaveDatasetV2",
    "ParallelInterleaveDatasetV3",
    "ParallelInterleaveDatasetV4",
)
def interleave(g: Graph, op: str) -> Fetches:
    inner = g.function(["int64"], lambda x: [g.op("RangeDataset", x, g.op("Mul", x, 2), 1, **SCALARS)])
    tuning = {"InterleaveDataset": 0, "ParallelInterleaveDatasetV4": 3}.get(op, 1)
    return digest(
        g, g.op(op, draw_source(g), [], count(g, 1, 4), count(g, 1, 3), *[1] * tuning, f=inner, **SCALARS)
    )


@generator("SlidingWindowDataset", "WindowDataset")
def window(g: Graph, op: str) -> Fetches:
    inputs = [draw_source(g), count(g, 1, 4), count(g, 1, 5), count(g, 1, 2)]
    if op == "SlidingWindowDataset":
        return digest(
            g, g.op("UnbatchDataset", g.op(op, *inputs, drop_remainder=g.chance(), **VECTORS), **SCALARS)
        )
    windows = g.op(op, *inputs, g.chance(), output_types=["variant"], output_shapes=[[]])
    takes_all = g.chance()
    inner = g.function(
        ["variant"], lambda x: [g.op("Identity", x) if takes_all else g.op("SkipDataset", x, 1, **SCALARS)]
    )
    flat = g.op("FlatMapDataset", windows, [], f=inner, **SCALARS)
    return digest(g, flat), g.op("DatasetCardinality", windows)


@generator("ParallelFilterDataset", "TakeWhileDataset")
def tested(g: Graph, op: str) -> Fetches:
    source, test = draw_source(g), keep_small(g)
    if op == "TakeWhileDataset":
        return digest(g, g.op(op, source, [], predicate=test, **SCALARS))
    # TensorFlow cannot reduce this one, so the reference is the plain filter.
    g.expect(g.evaluate(digest(g, g.op("FilterDataset", source, [], predicate=test, **SCALARS))))
    return digest(g, g.op(op, source, [], 1, predicate=test, **SCALARS))


@generator("ReduceDataset", "ScanDataset")
def scan(g: Graph, op: str) -> Fetches:
    step = g.function(
        ["int64"] * 3, lambda total, x, factor: [g.op("AddV2", total, x), g.op("Mul", total, factor)]
    )
    first, factor = (g.tensor("int64", []) for _ in range(2))
    return digest(g, g.op("ScanDataset", draw_source(g), [first], [factor], f=step, **SCALARS))


@generator("AssertCardinalityDataset", "DatasetCardinality")
def cardinality(g: Graph, op: str) -> Fetches:
    if op == "DatasetCardinality":
        return g.op(op, g.op("TakeDataset", draw_source(g), count(g, -1, 5), **SCALARS))
    return digest(
        g,
        g.op(
            op,
            g.op("RangeDataset", 0, 3, 1, **SCALARS),
            g.constant(g.choice([3, 3, 3, 2, 4]), "int64"),
            **SCALARS,
        ),
    )


@generator("DatasetToSingleElement")
def single_element(g: Graph, op: str) -> Fetches:
    return g.op(op, g.op("BatchDataset", draw_source(g), count(g, 4, 12), **VECTORS), **VECTORS)


@generator("IteratorGetNextAsOptional")
def optional(g: Graph, op: str) -> Fetches:
    iterator = g.op("IteratorV2", shared_name="iterator", container="", **SCALARS)
    g.call(g.op("MakeIterator", g.op("TakeDataset", draw_source(g), count(g, 1, 6), **SCALARS), iterator))
    item = g.op(op, iterator, **SCALARS)
    g.call(g.op("OptionalHasValue", item))
    return g.op("OptionalGetValue", item, **SCALARS)
