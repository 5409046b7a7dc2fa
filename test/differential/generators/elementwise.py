"""Ops that work on each element alone, and their gradients."""

import numpy as np

from differential import dtypes
from differential.dtypes import Array
from differential.generators import generator
from differential.graph import Fetches, Graph, Tensor
from differential.parts import spoil

EXACT_UNARY = (
    *("Ceil", "Floor", "Invert", "IsFinite", "IsInf", "IsNan", "Neg", "OnesLike", "Rint", "Round"),
    "ZerosLike",
)
UNARY = (
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Elu", "Erf", "Erfc", "Exp"),
    *(
        "Expm1",
        "Inv",
        "Log",
        "Log1p",
        "Reciprocal",
        "Relu",
        "Relu6",
        "Rsqrt",
        "Selu",
        "Sigmoid",
        "Sign",
        "Sin",
    ),
    *("Sinh", "Softplus", "Softsign", "Sqrt", "Square", "Tan", "Tanh"),
)
COMPARISONS = ("Equal", "Greater", "GreaterEqual", "Less", "LessEqual", "NotEqual")
BINARY = (
    *("Add", "AddV2", "Atan2", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "DivNoNan", "LeftShift", "Maximum"),
    *("Minimum", "Mul", "MulNoNan", "RightShift", "SquaredDifference", "Sub", "Xdivy", "Xlog1py", "Xlogy"),
)
DIVISIONS = ("Div", "FloorDiv", "FloorMod", "Mod", "RealDiv", "TruncateDiv", "TruncateMod")
GRADIENTS = (
    *(
        "EluGrad",
        "InvGrad",
        "ReciprocalGrad",
        "Relu6Grad",
        "ReluGrad",
        "RsqrtGrad",
        "SeluGrad",
        "SigmoidGrad",
    ),
    *("SoftplusGrad", "SoftsignGrad", "SqrtGrad", "TanhGrad"),
)


def draw_operand(g: Graph, dtype: str, shape: tuple[int, ...]) -> Tensor:
    """What complex infinities and NaNs give depends on which of its code paths Eigen takes."""
    limit = g.choice([4, 1, 20])
    return g.tensor(dtype, shape, -limit, limit, special=dtype not in dtypes.COMPLEX and g.chance())


def draw_pair_of_shapes(g: Graph) -> list[tuple[int, ...]]:
    shape = g.shape()
    return [g.broadcastable(shape), spoil(g, g.broadcastable(shape))] if g.chance() else [shape, shape]


@generator(*EXACT_UNARY, *UNARY)
def unary(g: Graph, op: str) -> Fetches:
    # TensorFlow's Round turns integers into zeros.
    dtype = g.dtype(op, among=dtypes.FLOATS if op == "Round" else dtypes.ALL)
    subtracts_one = op in ("Elu", "Selu")
    g.tolerate(0 if op in EXACT_UNARY else 1, scale=1 if subtracts_one or dtype in dtypes.COMPLEX else 0.01)
    return g.op(op, draw_operand(g, dtype, g.shape()))


@generator(*BINARY, *COMPARISONS)
def binary(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    g.tolerate(1, scale=1)
    return g.op(op, *(draw_operand(g, dtype, shape) for shape in draw_pair_of_shapes(g)))


@generator(*BINARY, *COMPARISONS, *DIVISIONS, *GRADIENTS, "Pow")
def corners(g: Graph, op: str) -> Fetches:
    """Every pair of some special values."""
    dtype = g.dtype(op, among=dtypes.REALS)
    x, y = (array.ravel() for array in np.meshgrid(*(g.specials(dtype) for _ in range(2))))
    if dtype in dtypes.INTEGERS and op in (*DIVISIONS, "Pow"):
        x, y = x[y > 0], y[y > 0]
    if op in GRADIENTS:
        g.widen_reference()
    g.tolerate(2, scale=0.01)
    return g.op(op, g.operand(x, dtype), g.operand(y, dtype))


@generator("Equal", "NotEqual")
def lenient_equality(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    shapes = draw_pair_of_shapes(g) if g.chance() else [(2, 3), (g.integer(2, 4),)]
    # The rank of the result depends on the sizes, so they must be static.
    x, y = (g.input(g.array(dtype, shape, 0, 1), dtype, static=True) for shape in shapes)
    return g.op(op, x, y, incompatible_shape_error=False)


@generator(*DIVISIONS, weight=2)
def division(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    special = dtype not in dtypes.COMPLEX and g.chance()
    x, y = (g.array(dtype, shape, -20, 20, special) for shape in draw_pair_of_shapes(g))
    # TensorFlow's TruncateDiv reports a division by zero as a fault of its own.
    if dtype in dtypes.INTEGERS and (op == "TruncateDiv" or not g.invalid()):
        y[y == 0] = 3
    g.tolerate(1, scale=0.01)
    return g.op(op, g.operand(x, dtype), g.operand(y, dtype))


@generator("FloorDiv", "TruncateDiv")
def division_near_whole_numbers(g: Graph, op: str) -> Fetches:
    dtype = g.choice(["bfloat16", "float16"])
    g.tolerate(0)
    return g.op(op, g.tensor(dtype, (60,), -500, 500), g.tensor(dtype, (60,), 2, 5))


@generator("Pow", weight=2)
def power(g: Graph, op: str) -> Fetches:
    dtype = g.dtype(op)
    first, second = draw_pair_of_shapes(g)
    if dtype in dtypes.INTEGERS:
        return g.op(op, g.tensor(dtype, first), g.tensor(dtype, second, -g.invalid(), 7))
    special = dtype in dtypes.FLOATS and g.chance()
    x = g.tensor(dtype, first, special=special)
    g.tolerate(2, scale=0.01)
    if g.chance():
        return g.op(op, x, g.choice([2, 3, 0.5, -0.5, -1, 1, 0, 4]))
    return g.op(op, x, g.tensor(dtype, second, special=special))


@generator("LogicalAnd", "LogicalNot", "LogicalOr")
def logical(g: Graph, op: str) -> Fetches:
    shapes = [g.shape()] if op == "LogicalNot" else draw_pair_of_shapes(g)
    return g.op(op, *(g.tensor("bool", shape) for shape in shapes))


@generator(*GRADIENTS)
def gradient(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    g.widen_reference()
    g.tolerate(1, scale=1)
    return g.op(op, draw_operand(g, dtype, shape), draw_operand(g, dtype, shape))


@generator("LeakyRelu", "LeakyReluGrad")
def leaky_relu(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    inputs = [draw_operand(g, dtype, shape) for _ in range(1 if op == "LeakyRelu" else 2)]
    g.tolerate(1, scale=0)
    return g.op(op, *inputs, alpha=g.choice([0.2, 0.0, 1.5, -0.5]))


@generator("AddN")
def add_n(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    g.widen_reference()
    return g.op(op, [g.tensor(dtype, spoil(g, shape)) for _ in range(g.choice([2, 1, 3, 10]))])


def can_truncate(source: str, target: str) -> bool:
    """For this one pair TensorFlow clears the whole fraction and a bit of the exponent: -4.3 becomes -2."""
    return (source, target) != ("float64", "complex64")


@generator("Cast", weight=8)
def cast(g: Graph, op: str) -> Fetches:
    source, target = (g.choice([*dtypes.NUMBERS, "bool"]) for _ in range(2))
    # C++ leaves it undefined what a float becomes that the integer type cannot hold.
    may_not_fit = target in dtypes.INTEGERS and source not in dtypes.INTEGERS
    low = 0 if may_not_fit and target in dtypes.UNSIGNED else -100
    x = g.tensor(source, g.shape(), low, 100, special=not may_not_fit and g.chance())
    g.tolerate(0)
    return g.op(op, x, DstT=target, Truncate=g.chance(0.2) and can_truncate(source, target))


@generator("Cast", weight=2)
def truncating_cast(g: Graph, op: str) -> Fetches:
    source, target = (g.choice([*dtypes.FLOATS, *dtypes.COMPLEX]) for _ in range(2))
    g.tolerate(0)
    return g.op(
        op, g.tensor(source, (20,), special=g.chance()), DstT=target, Truncate=can_truncate(source, target)
    )


@generator("Bitcast", weight=2)
def bitcast(g: Graph, op: str) -> Fetches:
    def get_width(dtype: str) -> int:
        return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize

    source, target = g.dtype(op), g.dtype(op, "type")
    ratio = get_width(target) // get_width(source)
    g.tolerate(0)
    return g.op(
        op, g.tensor(source, g.shape(0, 3) + ((ratio + g.invalid(),) if ratio > 1 else ())), type=target
    )


@generator("Select", "SelectV2", weight=2)
def select(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    if op == "Select":
        shapes = [g.choice([shape, (), shape[:1]]), shape, spoil(g, shape)]
    else:
        shapes = [g.broadcastable(shape) for _ in range(3)]
    g.tolerate(0)
    return g.op(op, g.tensor("bool", shapes[0]), *(draw_operand(g, dtype, item) for item in shapes[1:]))


@generator("ClipByValue")
def clip(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape()
    low, high = (g.tensor(dtype, g.choice([(), shape]), *ends) for ends in [(-3, 1), (1, 3)])
    return g.op(op, draw_operand(g, dtype, shape), low, high)


@generator("BiasAdd", "BiasAddV1", "BiasAddGrad")
def bias(g: Graph, op: str) -> Fetches:
    dtype, shape = g.dtype(op), g.shape(2, 5)
    attributes = {"data_format": "NCHW"} if op != "BiasAddV1" and len(shape) > 2 and g.chance() else {}
    inputs = [g.tensor(dtype, shape)]
    if op != "BiasAddGrad":
        inputs.append(g.tensor(dtype, [shape[1 if attributes else -1] + g.invalid()]))
    return g.op(op, *inputs, **attributes)


@generator("CheckNumerics")
def check_numerics(g: Graph, op: str) -> Fetches:
    return g.op(op, g.tensor(g.dtype(op), g.shape(), special=g.chance(0.3)), message="here")


@generator("Assert")
def assertion(g: Graph, op: str) -> Fetches:
    x = g.tensor(g.choice(["float32", "int64", "string"]), g.shape())
    check = g.op(op, g.operand(not g.chance(0.3)), [g.constant("it is wrong"), x])
    return g.op("Identity", x, after=check)


@generator("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantization(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4)
    attributes = {"num_bits": g.choice([8, 2, 4, 16]), "narrow_range": g.chance()}
    ranges = shape[-1:] if op.endswith("PerChannel") else ()
    low = g.array("float32", ranges, -3, 1)
    high = low + g.array("float32", ranges, 0.5, 5)

    def quantize(x: Array) -> Fetches:
        if op.endswith("Args"):
            return g.op(op, g.operand(x), min=float(low), max=float(high), **attributes)
        return g.op(op, g.operand(x), g.operand(low), g.operand(high), **attributes)

    # Midway between two levels, a fused multiply-add may choose the other one.
    x = g.array("float32", shape)
    [nearest] = g.evaluate(quantize(x))
    return quantize(nearest + (x - nearest) * np.float32(0.9))
