"""Turns any generator's graph into a test of gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from differential.case import Case
from differential.graph import Fetches, Graph, Tensor, flatten
from differential.reference import Skip

# The seed in the name of such a graph starts with it.
GRADIENT_MARK = "g"

# TensorFlow rounds each step of a gradient of 16-bit floats, so those would agree only roughly.
PARTS = {"float32": "float32", "float64": "float64", "complex64": "float32", "complex128": "float64"}

# Where TensorFlow's gradient is not the derivative of what the op computes, Sluice gives the derivative.
_INEXACT_IN_TENSORFLOW = {
    "DynamicStitch": "it gives a gradient to rows that are overwritten",
    "ParallelDynamicStitch": "it gives a gradient to rows that are overwritten",
    "TensorListGather": "it keeps only one gradient of a repeated index",
    "ImageProjectiveTransformV2": "it applies the inverse transform",
    "ImageProjectiveTransformV3": "it applies the inverse transform",
    "SparseSoftmax": "it takes the indices to be sorted",
    "MaxPool3DGrad": "it does not undo the sharing of ties",
    "BlockLSTMV2": "it takes the gates to be in the order of BlockLSTM",
    "While": "it takes the first variable to count the trips",
    "TensorListScatterIntoExistingList": "it does not shorten a list that has grown",
    "MatrixDiagV2": "it aligns the diagonals as V3 does",
    "MatrixDiagPartV2": "it aligns the diagonals as V3 does",
    "MatrixSetDiagV2": "it aligns the diagonals as V3 does",
}
_INEXACT_IF_COMPLEX = (
    "Cumprod",
    "EuclideanNorm",
    "LogMatrixDeterminant",
    "MatrixDeterminant",
    "MulNoNan",
    "Sign",
    "SquaredDifference",
    "Xdivy",
    "Xlogy",
    "Xlog1py",
    "SegmentProd",
    "UnsortedSegmentProd",
)

# The manual lists these as having no gradient.
_WITHOUT_GRADIENT = (
    "Qr",
    "Svd",
    "SelfAdjointEigV2",
    "MatrixSolveLs",
    "Eig",
    "MatrixSquareRoot",
    "TridiagonalSolve",
    "BandedTriangularSolve",
    "IsotonicRegression",
    "RaggedTensorFromVariant",
    "RaggedTensorToVariant",
    "StatelessParameterizedTruncatedNormal",
)

# Gradients are sums of products, in another order than TensorFlow's.
_TOLERANCE = 20


def _weigh(graph: Graph, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Random weights keep the elements apart: the plain sum of a softmax has no gradient."""
    weights = graph.constant(graph.array(tensor.dtype, shape, -2, 2), tensor.dtype)
    terms = graph.op("Mul", tensor, weights)
    if tensor.dtype.startswith("complex"):
        terms = graph.op("Real", terms, Tout=PARTS[tensor.dtype])
    total = graph.op("Sum", terms, np.arange(len(shape), dtype=np.int32))
    return Tensor(graph.op("Cast", total, DstT="float64").name, "float64")


def _find_fault(op: str, case: Case, results: Sequence[NDArray[Any]]) -> str | None:
    """Why TensorFlow's gradient of the op cannot be trusted in this case."""
    inputs = [value.array for value in case.inputs.values()]
    arrays = [*inputs, *results]
    if op in _INEXACT_IF_COMPLEX and any(np.iscomplexobj(array) for array in arrays):
        return "it is not the derivative for complex numbers"
    if op.startswith(("Sparse", "Depthwise")) and not all(array.size for array in arrays):
        return "it is undefined for an empty tensor"
    if "Resize" in op and any(array.dtype == np.float64 for array in inputs):
        return "it has only the precision of float32"
    if op == "MaxPool3D" and any(len(np.unique(array)) < array.size for array in inputs):
        return "each of equal elements gets all of it"
    if op.startswith("MaxPoolGrad") and len({array.shape for array in arrays if array.ndim > 1}) == 1:
        return "it overwrites its operand if the pool keeps the shape"
    return _INEXACT_IN_TENSORFLOW.get(op)


def differentiate(graph: Graph, fetches: Fetches) -> Case:
    tensors = {
        item.name: item for item in flatten(fetches) if isinstance(item, Tensor) and item.dtype in PARTS
    }
    if not tensors:
        raise Skip("there is nothing to differentiate")
    values = graph.evaluate(list(tensors.values()))
    terms = [
        _weigh(graph, tensor, value.shape) for tensor, value in zip(tensors.values(), values, strict=True)
    ]
    narrowest = min(PARTS[tensor.dtype] for tensor in tensors.values())
    case = graph.finish(graph.op("Cast", graph.op("AddN", terms), DstT=narrowest), by=list(PARTS))
    for op in {node.op for node in case.nodes}:
        if fault := _find_fault(op, case, values):
            raise Skip(f"TensorFlow's gradient of {op} is inexact: {fault}")
        if op in _WITHOUT_GRADIENT:
            raise Skip(f"Sluice has no gradient of {op}")
    if case.expected[-1].status != "OK":
        raise Skip("TensorFlow's gradient fails")
    numbers = [*case.expected[-1].values, *(value for value in case.inputs.values() if value.dtype in PARTS)]
    if not all(np.isfinite(value.array).all() for value in numbers):
        raise Skip("a number is not finite")
    case.tolerance = _TOLERANCE * max(case.tolerance, 1)
    case.scale = None
    return case
