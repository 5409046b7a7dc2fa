"""Random ops. With seeds they must give TensorFlow's very numbers, also in a second call."""

from typing import Any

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
