"""Random ops. With seeds they must give TensorFlow's very numbers, also in a second call."""

from typing import Any

import numpy as np

from differential import dtypes
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import index_dtype


def twice(g: Graph, op: str, *inputs: Tensor, **attributes: Any) -> Fetches:
    values = g.op(op, *inputs, seed=g.integer(1, 2**40), seed2=g.integer(0, 2**40), **attributes)
    g.call(values)
    return values


def draw_bounds(g: Graph, dtype: str) -> list[Tensor]:
    low = g.integer(0, 200) - 100
    return [
        g.parameter(low, dtype),
        g.parameter(low if g.invalid() else low + g.choice([7, 1, 2**30]), dtype),
    ]


@generator("RandomStandardNormal", "RandomUniform", "TruncatedNormal", weight=2)
def reals(g: Graph, op: str) -> Fetches:
    return twice(g, op, g.parameter(g.shape(), index_dtype(g)), dtype=g.dtype(op, "dtype"))


@generator("RandomUniformInt")
def integers(g: Graph, op: str) -> Fetches:
    return twice(g, op, g.parameter(g.shape(), index_dtype(g)), *draw_bounds(g, index_dtype(g)))


@generator("RandomShuffle")
def shuffle(g: Graph, op: str) -> Fetches:
    return twice(g, op, g.tensor(g.dtype(op), g.shape()))


@generator("Multinomial")
def multinomial(g: Graph, op: str) -> Fetches:
    logits = g.tensor(g.dtype(op), g.shape(2))
    return twice(g, op, logits, g.parameter(g.size()), output_dtype=index_dtype(g))


@generator(
    *(
        f"Stateless{name}{version}"
        for name in (
            "RandomNormal",
            "RandomUniform",
            "RandomUniformFullInt",
            "RandomUniformInt",
            "TruncatedNormal",
        )
        for version in ("", "V2")
    )
)
def stateless(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op, "dtype", among=dtypes.INDICES if "UniformInt" in op else dtypes.REALS)
    inputs = [g.parameter(g.shape(), "int32")]
    if op.endswith("V2"):
        inputs += [g.tensor("uint64", [count], 0, 2**63, special=True) for count in (1, 2)]
        inputs.append(g.parameter(g.choice([1, 3])))
    else:
        inputs.append(g.tensor(index_dtype(g), [2 + g.invalid()], -1000, 1000, special=True))
    return g.op(op, *inputs, *(draw_bounds(g, dtype) if "UniformInt" in op else []), dtype=dtype)


@generator("RandomGamma", "RandomPoisson", "RandomPoissonV2")
def sampler(g: Graph, op: str) -> Fetches:
    parameters = g.tensor(
        g.choice(["float32", "float64"]), g.shape(0, 2, empty=False), 0.1, g.choice([3, 40])
    )
    return twice(g, op, g.parameter(g.shape(0, 2), index_dtype(g)), parameters)


@generator(
    "StatelessRandomBinomial", "StatelessRandomGammaV2", "StatelessRandomGammaV3", "StatelessRandomPoisson"
)
def stateless_sampler(g: Graph, op: str) -> Fetches:
    dtype, each = g.choice(["float32", "float64"]), g.shape(0, 2, empty=False)
    inputs = [g.parameter((*g.shape(0, 2), *each), "int32")]
    if op.endswith("V3"):
        inputs += [*(g.tensor("uint64", [count], 0, 2**63) for count in (1, 2)), g.parameter(1)]
    else:
        inputs.append(g.tensor(index_dtype(g), [2], -1000, 1000))
    inputs.append(g.tensor(dtype, each, 0.1, g.choice([3, 400])))
    if "Binomial" in op:
        inputs.append(g.tensor(dtype, g.broadcastable(each), -0.1, 1.1))
    return g.op(op, *inputs, dtype=dtype)


@generator("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def key_and_counter(g: Graph, op: str) -> Fetches:
    seed = g.tensor(index_dtype(g), [2 + g.invalid()], -1000, 1000, special=True)
    return g.op(op, seed), g.op("StatelessRandomGetAlg")


@generator("StatelessMultinomial", "StatelessShuffle")
def stateless_choice(g: Graph, op: str) -> Fetches:
    if op == "StatelessShuffle":
        stream = [g.tensor("uint64", [count], 0, 2**63) for count in (1, 2)]
        return g.op(op, g.tensor(g.dtype(op), g.shape()), *stream, g.parameter(1))
    # With more, TensorFlow's numbers depend on its threads.
    logits = g.tensor(g.dtype(op), (g.integer(1, 4), g.integer(1, 9)))
    return g.op(op, logits, g.parameter(g.integer(0, 5)), g.tensor(index_dtype(g), [2], -1000, 1000))


@generator("ParameterizedTruncatedNormal", "StatelessParameterizedTruncatedNormal", weight=2)
def bounded_normal(g: Graph, op: str) -> Fetches:
    dtype, rows, samples = g.choice(["float32", "float64"]), g.integer(1, 3), g.integer(1, 5)
    each = g.choice([(), (rows,)])
    low = g.array(dtype, each)
    bounds = [g.operand(value, dtype) for value in (low, low + g.choice([0.3, 3, np.inf]))]
    parameters = [g.tensor(dtype, each, -1, 1), g.tensor(dtype, each, 0.5, 2), *bounds]
    if op.startswith("Stateless"):
        return g.op(
            op, g.parameter([samples, rows], "int32"), g.tensor("int64", [2], -1000, 1000), *parameters
        )
    return twice(g, op, g.parameter([rows, samples], "int32"), *parameters)


@generator(
    "RngReadAndSkip",
    "RngSkip",
    "StatefulRandomBinomial",
    "StatefulStandardNormalV2",
    "StatefulTruncatedNormal",
    "StatefulUniform",
    "StatefulUniformFullInt",
    "StatefulUniformInt",
)
def with_generator(g: Graph, op: str) -> Fetches:
    state = g.op("VarHandleOp", dtype="int64", shape=[3], shared_name="state")
    # TensorFlow would update a fed array in place.
    g.call(g.op("AssignVariableOp", state, g.constant(g.array("int64", [3], -999, 999, special=True))))
    shape = g.parameter(g.shape(1, 2), "int64")
    if op.startswith("Rng"):
        drawn = g.op(op, state, 1, g.integer(0, 99))
    elif op == "StatefulRandomBinomial":
        # TensorFlow moves on a copy of the state here, and not the variable.
        return g.op(op, state, 1, [3, 2], g.tensor("float64", [2], 1, 90), g.tensor("float64", [2], 0, 1))
    elif op == "StatefulUniformInt":
        drawn = g.op(op, state, 1, shape, *draw_bounds(g, index_dtype(g)))
    else:
        drawn = g.op(op, state, 1, shape, dtype=g.dtype(op, "dtype", among=dtypes.REALS))
    return drawn, g.op("ReadVariableOp", state, dtype="int64", after=drawn)


@generator("NonDeterministicInts")
def unseeded(g: Graph, op: str) -> Fetches:
    draws = g.op(op, g.parameter([g.size()], "int32"))
    return g.op("Shape", g.op("Unique", draws)[0])


@generator("SobolSample")
def sobol(g: Graph, op: str) -> Fetches:
    sizes = [g.choice([1, 2, 9, 700]), g.size(), g.choice([0, 5, 100_000])]
    return g.op(op, *(g.parameter(size, "int32") for size in sizes), dtype=g.dtype(op, "dtype"))


@generator(
    "AllCandidateSampler",
    "FixedUnigramCandidateSampler",
    "LogUniformCandidateSampler",
    "UniformCandidateSampler",
)
def candidates(g: Graph, op: str) -> Fetches:
    classes, columns = g.integer(8, 40), g.integer(1, 3)
    labels = g.tensor("int64", (g.size(), columns), 0, classes - 1)
    settings: dict[str, Any] = {"num_true": columns, "num_sampled": classes, "unique": g.chance()}
    if op != "AllCandidateSampler":
        settings |= {"range_max": classes, "num_sampled": g.integer(1, 6)}
    if op == "FixedUnigramCandidateSampler":
        reserved = g.integer(0, 2)
        counts = g.array("float32", [classes - reserved], 1, 99).tolist()
        settings |= {"unigrams": counts, "num_reserved_ids": reserved, "distortion": g.choice([1.0, 0.75])}
    return twice(g, op, labels, **settings)


@generator("ComputeAccidentalHits")
def accidental_hits(g: Graph, op: str) -> Fetches:
    labels = g.tensor("int64", g.shape(2, empty=False), 0, 9)
    return g.op(op, labels, g.tensor("int64", g.shape(1), 0, 9), num_true=labels.shape[1])
