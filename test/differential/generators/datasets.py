"""Data sets of integers, and their iterators."""

from collections.abc import Callable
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


# The inputs of each after the data set, and the attributes that it needs.
STAGES: dict[str, Callable[[Graph], tuple[list[Any], dict[str, Any]]]] = {
    "CacheDataset": lambda g: ([b""], {}),
    "CacheDatasetV2": lambda g: ([b"", g.op("DummyMemoryCache")], {}),
    "ConcatenateDataset": lambda g: ([draw_source(g)], {}),
    "FilterDataset": lambda g: ([[]], {"predicate": keep_small(g)}),
    "FinalizeDataset": lambda g: ([], {}),
    "MapDataset": lambda g: ([[]], {"f": negate(g)}),
    "MaxIntraOpParallelismDataset": lambda g: ([1], {}),
    "ModelDataset": lambda g: ([], {}),
    "OptimizeDataset": lambda g: ([[b"noop_elimination"]], {}),
    "OptimizeDatasetV2": lambda g: ([[b"noop_elimination"]] * 3, {}),
    "OptionsDataset": lambda g: ([], {"serialized_options": ""}),
    "ParallelMapDataset": lambda g: ([[], 2], {"f": negate(g)}),
    "ParallelMapDatasetV2": lambda g: ([[], 2], {"f": negate(g)}),
    "PrefetchDataset": lambda g: ([2], {}),
    "PrivateThreadPoolDataset": lambda g: ([1], {}),
    "RepeatDataset": lambda g: ([count(g, 0, 2)], {}),
    "RewriteDataset": lambda g: ([b"replicate_on_split"], {}),
    "ShardDataset": lambda g: ([count(g, 2, 3), count(g, 0, 1)], {}),
    "ShuffleDataset": lambda g: ([count(g, 1, 9), count(g, 1, 99), 0], {}),
    "ShuffleDatasetV3": lambda g: ([count(g, 1, 9), count(g, 1, 99), 0, g.op("DummySeedGenerator")], {}),
}


def negate(g: Graph) -> str:
    return g.function(["int64"], lambda x: [g.op("Neg", x)])


def read_all(
    g: Graph, dataset: Tensor, iterator: Tensor | None = None, op: str = "IteratorGetNext"
) -> Fetches:
    """As one batch, which an empty data set does not have."""
    iterator = iterator or g.op("IteratorV2", shared_name="iterator", container="", **VECTORS)
    started = g.op("MakeIterator", g.op("BatchDatasetV2", dataset, 99, False, **VECTORS), iterator)
    return g.op(op, iterator, after=started, **VECTORS)


@generator(*STAGES)
def stage(g: Graph, op: str) -> Fetches:
    inputs, attributes = STAGES[op](g)
    return read_all(g, g.op(op, draw_source(g), *inputs, **attributes, **SCALARS))


@generator("BatchDatasetV2", "PaddedBatchDataset", "PaddedBatchDatasetV2", "ParallelBatchDataset")
def batches(g: Graph, op: str) -> Fetches:
    inputs, types = [draw_source(g), count(g, 1, 4)], VECTORS
    if op.startswith("Padded"):
        inputs += [[g.constant([], "int64")], [g.constant(0, "int64")]]
        types = {"output_shapes": [[None]]}
    inputs += [2] * op.startswith("Parallel") + [g.chance()] * (op != "PaddedBatchDataset")
    add = g.function(["int64"], lambda x: [g.op("Sum", x, 0)])
    sums = g.op("MapDataset", g.op(op, *inputs, **types), [], f=add, **SCALARS)
    return g.op("DatasetToSingleElement", g.op("BatchDataset", sums, 99, **VECTORS), **VECTORS)


@generator("TensorDataset", "ZipDataset")
def zipped(g: Graph, op: str) -> Fetches:
    first = g.op(op, [g.tensor("int64", [])], output_shapes=[[]]) if op == "TensorDataset" else draw_source(g)
    pairs = g.op("ZipDataset", [first, draw_source(g)], output_types=["int64"] * 2, output_shapes=[[], []])
    subtract = g.function(["int64"] * 2, lambda a, b: [g.op("Sub", a, b)])
    return read_all(g, g.op("MapDataset", pairs, [], f=subtract, **SCALARS))


@generator(
    "AnonymousIterator",
    "AnonymousIteratorV2",
    "AnonymousIteratorV3",
    "Iterator",
    "IteratorGetNextSync",
    "OneShotIterator",
)
def iterators(g: Graph, op: str) -> Fetches:
    if op == "OneShotIterator":
        factory = g.function([], lambda: [g.op("RangeDataset", count(g, 0, 3), 9, 2, **SCALARS)])
        element = g.op("IteratorGetNext", g.op(op, dataset_factory=factory, **SCALARS), **SCALARS)
        g.call(element)
        return element
    if op == "IteratorGetNextSync":
        return read_all(g, draw_source(g), op=op)
    made = g.op(op, **({"shared_name": "", "container": ""} if op == "Iterator" else {}), **VECTORS)
    if op != "AnonymousIteratorV2":
        return read_all(g, draw_source(g), made)
    batch = read_all(g, draw_source(g), made[0])
    return batch, g.op("DeleteIterator", *made, after=batch)
