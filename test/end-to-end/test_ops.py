"""Each family of ops against NumPy, with inputs of static and of unknown sizes."""

import math

import numpy as np
import pytest

import reference
from graphs import Graph

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3, 4, 6), np.float32)
Y = RANDOM.standard_normal((4, 1), np.float32)
UNIT = np.tanh(X)
POSITIVE = np.exp(X)
INTEGERS = RANDOM.integers(-50, 50, (4, 9), np.int32)
IMAGE = RANDOM.standard_normal((2, 4, 6, 4), np.float32)


class Checker(Graph):
    def __init__(self, dynamic):
        super().__init__()
        self.dynamic = dynamic
        self.outputs = []

    def expect(self, op, inputs, value, port=0, **attributes):
        """Arrays among the inputs are fed, and the rest are constants."""
        fed = [self.feed(item) if isinstance(item, np.ndarray) else item for item in inputs]
        output = self.op(op, fed, value, **attributes)
        output.name += f":{port}"
        self.outputs.append(output)

    def feed(self, value):
        return self.input(value, range(value.ndim) if self.dynamic else ())


@pytest.fixture(params=[False, True], ids=["static", "dynamic"])
def ops(request):
    return Checker(request.param)


def test_unary(workspace, ops):
    for name in [
        "Sin",
        "Cos",
        "Tan",
        "Sinh",
        "Cosh",
        "Expm1",
        "Log1p",
        "Ceil",
        "Floor",
        "Rint",
        "Sign",
        "Square",
    ]:
        ops.expect(name, [UNIT], getattr(np, name.lower())(UNIT))
    for name in ["Asin", "Acos", "Atan", "Asinh", "Atanh"]:
        ops.expect(name, [UNIT], getattr(np, "arc" + name[1:])(UNIT))
    ops.expect("Acosh", [POSITIVE + 1], np.arccosh(POSITIVE + 1))
    ops.expect("Rsqrt", [POSITIVE], POSITIVE**-0.5)
    ops.expect("Log", [POSITIVE], X)
    ops.expect("Erfc", [X], np.vectorize(math.erfc, [np.float32])(X))
    ops.expect("Elu", [X], np.where(X < 0, np.expm1(X), X))
    ops.expect("Softplus", [X * 60], np.logaddexp(X * 60, 0))
    ops.expect("LeakyRelu", [X], np.where(X < 0, X / 4, X), alpha=0.25)
    ops.expect("Round", [np.float32([0.5, 1.5, -2.5])], np.float32([0, 2, -2]))
    ops.expect("IsFinite", [np.float32([1, np.inf, np.nan])], [True, False, False])
    ops.expect("Invert", [INTEGERS], ~INTEGERS)
    ops.expect(
        "Sigmoid",
        [X.astype(np.float16)],
        (1 / (1 + np.exp(-X.astype(np.float16).astype(float)))).astype(np.float16),
    )
    workspace.check(ops, ops.outputs)


def test_binary(workspace, ops):
    ops.expect("Pow", [POSITIVE, Y], POSITIVE**Y)
    ops.expect("Pow", [INTEGERS, INTEGERS % 5], INTEGERS ** (INTEGERS % 5))
    ops.expect("Atan2", [X, Y], np.arctan2(X, Y))
    ops.expect("FloorMod", [X, Y], X % Y)
    ops.expect("SquaredDifference", [Y, X], (Y - X) ** 2)
    ops.expect("DivNoNan", [X, Y * 0], X * 0)
    ops.expect("GreaterEqual", [INTEGERS.astype(np.uint32), np.uint32(7)], (INTEGERS >= 7) | (INTEGERS < 0))
    ops.expect("RightShift", [INTEGERS, 40], INTEGERS >> 31)
    ops.expect("BiasAdd", [X, Y[:, 0]], X + Y, data_format="NCHW")
    ops.expect("Select", [X[:, 0, 0] > 0, X, UNIT], np.where(X[:, :1, :1] > 0, X, UNIT), T=np.float32)
    ops.expect("Bitcast", [INTEGERS], INTEGERS[..., None].view(np.uint8), type=np.uint8)
    ops.expect(
        "Bitcast", [INTEGERS[:, :2].copy()], INTEGERS[:, :2].copy().view(np.int64)[:, 0], type=np.int64
    )
    workspace.check(ops, ops.outputs)


def test_reductions(workspace, ops):
    ops.expect("Prod", [X, [0, -1]], X.prod((0, 2)))
    ops.expect("Mean", [INTEGERS, 1], np.trunc(INTEGERS.mean(1)).astype(np.int32))
    ops.expect("Any", [X > 1.5, 1], (X > 1.5).any(1, keepdims=True), keep_dims=True)
    ops.expect("Max", [X[:, :0], 1], np.full((3, 6), -np.inf, np.float32))
    ops.expect("ArgMax", [INTEGERS // 30, 1], (INTEGERS // 30).argmax(1))
    ops.expect("ArgMin", [X, 0], X.argmin(0))
    ops.expect("Cumsum", [X, 1], X.sum(1, keepdims=True) - X.cumsum(1), exclusive=True, reverse=True)
    ops.expect("LogSoftmax", [X + 500], X - np.log(POSITIVE.sum(-1, keepdims=True)))
    ops.expect(
        "TopKV2", [INTEGERS // 30, 5], np.argsort(-(INTEGERS // 30), kind="stable")[:, :5].astype(np.int32), 1
    )
    workspace.check(ops, ops.outputs)


def test_shapes(workspace, ops):
    ops.expect("Shape", [X], np.int32(X.shape))
    ops.expect("Reshape", [X[:0], ops.input(np.int32([0, -1]))], np.zeros((0, 24), np.float32))
    ops.expect("Squeeze", [Y], Y[:, 0], squeeze_dims=[-1])
    ops.expect("BroadcastTo", [Y, [2, 4, 3]], np.broadcast_to(Y, (2, 4, 3)))
    ops.expect("Range", [np.array(9, np.int32), 0, -4], np.int32([9, 5, 1]))
    ops.expect(
        "LinSpace",
        [np.float32(1), np.float32(2), np.array(5, np.int32)],
        np.linspace(1, 2, 5, dtype=np.float32),
    )
    ops.expect("OneHot", [np.int64([2, -1]), 3, 7, 0], np.int32([[0, 0], [0, 0], [7, 0]]), T=np.int32, axis=0)
    workspace.check(ops, ops.outputs)


def test_movement(workspace, ops):
    masks = {"ellipsis_mask": 2, "new_axis_mask": 4, "shrink_axis_mask": 1, "end_mask": 8, "Index": np.int32}
    ops.expect(
        "StridedSlice", [X, np.int32([-1, 0, 0, 9]), [0] * 4, [1, 1, 1, -2]], X[-1, ..., None, 9::-2], **masks
    )
    ops.expect("Slice", [X, np.int32([1, 0, 2]), [-1, 2, 3]], X[1:, :2, 2:5], Index=np.int32)
    ops.expect("SplitV", [X, [1, -1, 2], 2], X[..., 1:4], 1, num_split=3, Tlen=np.int32)
    ops.expect("Unpack", [X], X[:, 3], 3, num=4, axis=1)
    ops.expect("Pack", [Y, -Y], np.stack([Y, -Y], -1), N=2, axis=-1)
    ops.expect(
        "MirrorPad",
        [INTEGERS, [[3, 0], [1, 2]]],
        np.pad(INTEGERS, [[3, 0], [1, 2]], "reflect"),
        mode="REFLECT",
    )
    ops.expect("ReverseV2", [X, [0, -1]], X[::-1, :, ::-1])
    ops.expect("MatrixBandPart", [X, 1, -1], np.triu(X, -1), Tindex=np.int32)
    blocks = IMAGE.reshape(2, 2, 2, 3, 2, 4)
    deep = blocks.transpose(0, 1, 3, 2, 4, 5).reshape(2, 2, 3, 16)
    batched = blocks.transpose(2, 4, 0, 1, 3, 5).reshape(8, 2, 3, 4)
    ops.expect("SpaceToDepth", [IMAGE], deep, block_size=2)
    ops.expect("DepthToSpace", [deep], IMAGE, block_size=2)
    ops.expect("SpaceToBatchND", [IMAGE, [2, 2], [[0, 0], [0, 0]]], batched)
    ops.expect("BatchToSpaceND", [batched, [2, 2], [[1, 0], [0, 2]]], IMAGE[:, 1:, :4])
    workspace.check(ops, ops.outputs)


def test_indexing(workspace, ops):
    types = {"Tparams": np.float32, "Tindices": np.int64}
    indices = RANDOM.integers(0, 6, (3, 2))
    expected = np.take_along_axis(X, indices[:, None], 2)
    ops.expect("GatherV2", [X, indices, 2], expected, batch_dims=1, Taxis=np.int32, **types)
    places = ops.input(np.int64([[2, 1], [0, 3], [2, 1]]))
    ops.expect("GatherNd", [X, places], X[[2, 0, 2], [1, 3, 1]], **types)
    summed = X.copy()
    np.add.at(summed, ([2, 0, 2], [1, 3, 1]), UNIT[0, :3])
    ops.expect("TensorScatterAdd", [X, places, UNIT[0, :3]], summed, **types)
    lowest = np.finfo(np.float32).min
    maxima = np.float32([lowest, Y[:2].max(), Y[3, 0]])
    ops.expect("UnsortedSegmentMax", [Y[:, 0], np.int64([1, 1, -1, 2]), 3], maxima, **types)
    workspace.check(ops, ops.outputs)


@pytest.mark.parametrize(
    ("equation", "operands"),
    [
        ("abc,dbc->ad", [X, UNIT]),
        ("...bc,...dc->...db", [X, UNIT[:1]]),
        ("abc,bd->ca", [X, Y]),
        ("abb->ba", [X[..., :4]]),
    ],
)
def test_einsum(workspace, ops, equation, operands):
    ops.expect("Einsum", operands, np.einsum(equation, *operands), equation=equation, N=len(operands))
    workspace.check(ops, ops.outputs)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_transposed_convolution_is_the_adjoint(workspace, ops, padding):
    shape = (1, 6, 5, 2)
    scratch = Graph()
    kernel = RANDOM.standard_normal((3, 2, 2, 3), np.float32)
    basis = scratch.constant(np.eye(60, dtype=np.float32).reshape(60, *shape[1:]))
    responses = reference.conv(scratch, basis, scratch.constant(kernel), (2, 2), padding=padding).value
    x = RANDOM.standard_normal((1, *responses.shape[1:]), np.float32)
    expected = (responses * x).sum((1, 2, 3)).reshape(shape)
    inputs = [shape, ops.constant(kernel), x]
    ops.expect("Conv2DBackpropInput", inputs, expected, T=np.float32, strides=[1, 2, 2, 1], padding=padding)
    workspace.check(ops, ops.outputs)


def test_batch_normalization(workspace, ops):
    scale, offset, mean, variance = POSITIVE[0, :, :4]
    parameters = [scale, offset, mean, variance]
    settings = {"U": np.float32, "epsilon": 0.5}
    inferred = (IMAGE - mean) / np.sqrt(variance + 0.5) * scale + offset
    trained = (IMAGE - IMAGE.mean((0, 1, 2))) / np.sqrt(IMAGE.var((0, 1, 2)) + 0.5) * scale + offset
    ops.expect("FusedBatchNormV3", [IMAGE, *parameters], inferred, is_training=False, **settings)
    channels_first = [IMAGE.transpose(0, 3, 1, 2), *parameters]
    ops.expect(
        "FusedBatchNormV3", channels_first, trained.transpose(0, 3, 1, 2), data_format="NCHW", **settings
    )
    ops.expect("FusedBatchNormV3", [IMAGE, *parameters], IMAGE.var((0, 1, 2), ddof=1), 2, **settings)
    workspace.check(ops, ops.outputs)


def test_images(workspace, ops):
    def row(*values):
        return np.float32(values).reshape(1, 1, -1, 1)

    ops.expect("ResizeBilinear", [row(0, 4), [1, 4]], row(0, 2, 4, 4))
    ops.expect("ResizeBilinear", [row(0, 4), np.int32([1, 4])], row(0, 1, 3, 4), half_pixel_centers=True)
    ops.expect("ResizeBilinear", [row(0, 6), [1, 4]], row(0, 2, 4, 6), align_corners=True)
    ops.expect("ResizeNearestNeighbor", [row(1, 2, 3, 4), [1, 2]], row(2, 4), half_pixel_centers=True)
    boxes = np.float32([[0, 0, 1, 1], [0, 1.1, 1, 0.1], [0, 5, 1, 6], [0, 9, 1, 10]])
    inputs = [boxes, np.float32([0.6, 0.9, 0.7, 0.1]), 9, np.float32(0.5), np.float32(0.2)]
    ops.expect("NonMaxSuppressionV3", inputs, np.int32([1, 2]))
    workspace.check(ops, ops.outputs)
