"""Files of one operator of TensorFlow Lite, for those that the converter does not emit by itself."""

import struct
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from formats.drawing import Draw

ABSENT = -1


class Assembly:
    def __init__(self, d: Draw) -> None:
        self.d = d
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.inputs, self.graph.outputs, self.graph.operators = [], [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []

    def tensor(self, shape: Any, dtype: str = "float32", data: bytes = b"", **fields: Any) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        vars(tensor).update(fields)
        if data:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = list(data)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *shape: int) -> int:
        self.graph.inputs.append(self.tensor(shape))
        return int(self.graph.inputs[-1])

    def constant(self, value: np.ndarray, **fields: Any) -> int:
        return self.tensor(value.shape, value.dtype.name, value.tobytes(), **fields)

    def weights(self, *shape: int) -> int:
        return self.constant(self.d.numbers.normal(0, 0.5, shape).astype(np.float32))

    def add(self, name: str, inputs: list[int], shapes: list[Any], options: Any = None) -> None:
        """`options` is a table, or the bytes for a custom operator."""
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        if isinstance(options, bytes | bytearray):
            name, code.customCode, op.customOptions = "CUSTOM", name, list(options)
        elif options:
            kind = type(options).__name__[:-1]
            field = "builtinOptions" if hasattr(schema.BuiltinOptions, kind) else "builtinOptions2"
            setattr(op, field, options)
            setattr(op, field + "Type", getattr(getattr(schema, "B" + field[1:]), kind))
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        op.opcodeIndex, op.inputs = len(self.model.operatorCodes), inputs
        op.outputs = self.graph.outputs = [self.tensor(shape) for shape in shapes]
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)

    def write(self, path: Path) -> dict[str, list[int]]:
        """Gives the shapes of the inputs."""

        def list_ports(indices: list[int]) -> list[Any]:
            return [table("TensorMap", name=f"t{index}", tensorIndex=index) for index in indices]

        ports = {"inputs": list_ports(self.graph.inputs), "outputs": list_ports(self.graph.outputs)}
        self.model.signatureDefs = [table("SignatureDef", signatureKey="serving_default", **ports)]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return {f"t{index}": self.graph.tensors[index].shape for index in self.graph.inputs}


def table(kind: str, **fields: Any) -> Any:
    made = getattr(schema, kind + "T")()
    vars(made).update(fields)
    return made


def l2_pool(a: Assembly) -> None:
    options = table(
        "Pool2DOptions", padding=a.d.size(0, 1), strideW=2, strideH=1, filterWidth=3, filterHeight=2
    )
    a.add("L2_POOL_2D", [a.input(1, 5, 6, 2)], [[]], options)


def embedding_lookup(a: Assembly) -> None:
    a.add("EMBEDDING_LOOKUP", [a.constant(np.array([2, 0, 2], np.int32)), a.input(3, 4)], [[]])


def update_slice(a: Assembly) -> None:
    a.add(
        "DYNAMIC_UPDATE_SLICE", [a.input(4, 4), a.input(2, 3), a.constant(np.array([1, 2], np.int32))], [[]]
    )


def int4_weights(a: Assembly) -> None:
    steps = table("QuantizationParameters", scale=[0.25], zeroPoint=[0])
    a.add("DEQUANTIZE", [a.tensor([3, 3], "int4", a.d.numbers.bytes(5), quantization=steps)], [[3, 3]])
    a.add("MUL", [a.input(3, 3), *a.graph.outputs], [[]], table("MulOptions"))


def sparse_weights(a: Assembly) -> None:
    """Three of the six blocks of two by two are present."""
    wide = schema.SparseIndexVector.Int32Vector
    columns = table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=wide,
        arraySegments=table("Int32Vector", values=[0, 2, 3]),
        arrayIndicesType=wide,
        arrayIndices=table("Int32Vector", values=[0, 2, 1]),
    )
    two = table("DimensionMetadata", denseSize=2)
    layout = table(
        "SparsityParameters",
        traversalOrder=[0, 1, 2, 3],
        blockMap=[0, 1],
        dimMetadata=[two, columns, two, two],
    )
    a.add(
        "DENSIFY",
        [a.tensor([4, 6], data=np.arange(1, 13, dtype=np.float32).tobytes(), sparsity=layout)],
        [[4, 6]],
    )
    a.add("MUL", [a.input(4, 6), *a.graph.outputs], [[]], table("MulOptions"))


def list_lstm_weights(a: Assembly, normalizes: bool) -> tuple[list[int], list[int], list[int]]:
    """Those before the state, the state, and those after it."""
    has_input_gate, has_peepholes, projects = (a.d.flag() for _ in range(3))
    cells, width = 4, 3 if projects else 4

    def per_gate(count: int, *shape: int, is_given: bool = True) -> list[int]:
        return [
            a.weights(*shape) if is_given and (gate or has_input_gate) else ABSENT for gate in range(count)
        ]

    weights = per_gate(4, cells, 3) + per_gate(4, cells, width) + per_gate(3, cells, is_given=has_peepholes)
    weights += per_gate(4, cells) + (
        [a.weights(width, cells), a.weights(width)] if projects else [ABSENT] * 2
    )
    state = [a.tensor([2, size], isVariable=True) for size in (width, cells)]
    return weights, state, per_gate(4, cells, is_given=normalizes)


def draw_cell_options(a: Assembly, kind: str, **fields: Any) -> Any:
    clips = {"cellClip": a.d.choice(0.0, 0.4), "projClip": a.d.choice(0.0, 0.3)}
    return table(kind, fusedActivationFunction=schema.ActivationFunctionType.TANH, **clips, **fields)


def add_sequence(a: Assembly, options: Any) -> int:
    options.timeMajor = a.d.flag()
    return a.input(5, 2, 3) if options.timeMajor else a.input(2, 5, 3)


def fused_lstm(a: Assembly) -> None:
    options = draw_cell_options(a, "UnidirectionalSequenceLSTMOptions")
    inputs = [add_sequence(a, options), *chain(*list_lstm_weights(a, a.d.flag()))]
    a.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [[]], options)


def lstm_step(a: Assembly) -> None:
    inputs = [a.input(2, 3), *chain(*list_lstm_weights(a, a.d.flag()))]
    a.add("LSTM", inputs, [[]], draw_cell_options(a, "LSTMOptions"))


def two_way_lstm(a: Assembly) -> None:
    options = draw_cell_options(a, "BidirectionalSequenceLSTMOptions", mergeOutputs=a.d.flag())
    # LiteRT wants the same sizes in both directions.
    choices = a.d.random.getstate()
    forward = list_lstm_weights(a, False)
    a.d.random.setstate(choices)
    backward = list_lstm_weights(a, False)
    inputs = [add_sequence(a, options), *forward[0], *backward[0], *forward[1], *backward[1], *[ABSENT] * 9]
    a.add("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [[]] * (2 - options.mergeOutputs), options)


def list_rnn_weights(a: Assembly) -> list[int]:
    return [a.weights(4, 3), a.weights(4, 4), a.weights(4), a.tensor([2, 4], isVariable=True)]


def rnn_step(a: Assembly) -> None:
    a.add("RNN", [a.input(2, 3), *list_rnn_weights(a)], [[]], draw_cell_options(a, "RNNOptions"))


def fused_rnn(a: Assembly) -> None:
    options = draw_cell_options(a, "SequenceRNNOptions")
    a.add("UNIDIRECTIONAL_SEQUENCE_RNN", [add_sequence(a, options), *list_rnn_weights(a)], [[]], options)


def two_way_rnn(a: Assembly) -> None:
    options = draw_cell_options(a, "BidirectionalSequenceRNNOptions", mergeOutputs=a.d.flag())
    inputs = [add_sequence(a, options), *list_rnn_weights(a), *list_rnn_weights(a), *[ABSENT] * 3]
    a.add("BIDIRECTIONAL_SEQUENCE_RNN", inputs, [[]] * (2 - options.mergeOutputs), options)


def svdf(a: Assembly) -> None:
    inputs = [
        a.input(2, 3),
        a.weights(6, 3),
        a.weights(6, 4),
        a.weights(3),
        a.tensor([2, 24], isVariable=True),
    ]
    a.add("SVDF", inputs, [[]], table("SVDFOptions", rank=2, fusedActivationFunction=a.d.size(0, 1)))


def sparse_to_dense(a: Assembly) -> None:
    places, shape = (a.constant(np.array(numbers, np.int32)) for numbers in ([[0, 1], [2, 0]], [3, 2]))
    a.add("SPARSE_TO_DENSE", [places, shape, a.input(2), a.weights()], [[]], table("SparseToDenseOptions"))


def dilate(a: Assembly) -> None:
    a.add("DILATE", [a.input(3, 4), a.constant(np.array([2, 3], np.int32)), a.weights()], [[]])


def reduce_window(a: Assembly) -> None:
    window = [a.constant(np.array(sizes, np.int64)) for sizes in ([2, 3], [2, 1], [1, 2])]
    options = table("ReduceWindowOptions", reduceFunction=a.d.size(1, 4))
    first = a.constant(np.array([0, 0, 1, np.inf, -np.inf][options.reduceFunction], np.float32))
    a.add("REDUCE_WINDOW", [a.input(5, 7), first, *window], [[]], options)


def add_body(a: Assembly, name: str) -> int:
    """A subgraph that combines two numbers."""
    outer, a.graph = a.graph, table("SubGraph", tensors=[], inputs=[], operators=[])
    a.add(name, [a.input(), a.input()], [[]])
    a.model.subgraphs.append(a.graph)
    a.graph = outer
    return len(a.model.subgraphs) - 1


def hlo_windows(a: Assembly) -> None:
    margins = {"edgePaddingLow": [1, -1], "edgePaddingHigh": [0, 2], "interiorPadding": [1, 0]}
    a.add("STABLEHLO_PAD", [a.input(3, 4), a.weights()], [[6, 5]], table("StablehloPadOptions", **margins))
    window = {"windowDimensions": [2, 3], "windowStrides": [2, 1], "padding": [1, 0, 1, 1]}
    inputs = [*a.graph.outputs, a.constant(np.array(0, np.float32))]
    options = table("StablehloReduceWindowOptions", bodySubgraphIndex=add_body(a, "STABLEHLO_ADD"), **window)
    a.add("STABLEHLO_REDUCE_WINDOW", inputs, [[3, 5]], options)


def hlo_indexing(a: Assembly) -> None:
    x, rows = a.input(4, 3), a.constant(np.array([[2], [0]], np.int32))
    axes = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0], "sliceSizes": [1, 3]}
    a.add("STABLEHLO_GATHER", [x, rows], [[2, 3]], table("StablehloGatherOptions", indexVectorDim=1, **axes))
    axes = {"updateWindowDims": [1], "insertedWindowDims": [0], "scatterDimsToOperandDims": [0]}
    inputs = [a.input(4, 3), rows, *a.graph.outputs]
    body = add_body(a, a.d.choice("STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"))
    options = table("StablehloScatterOptions", indexVectorDim=1, updateComputationSubgraphIndex=body, **axes)
    a.add("STABLEHLO_SCATTER", inputs, [[4, 3]], options)


def composite(a: Assembly) -> None:
    body = add_body(a, "SQUARED_DIFFERENCE")
    options = table(
        "StableHLOCompositeOptions", name="distance", compositeAttributes=[0], decompositionSubgraphIndex=body
    )
    a.add("STABLEHLO_COMPOSITE", [a.input(), a.input()], [[]], options)


def detections(a: Assembly) -> None:
    is_regular = a.d.flag()
    options = {
        "max_detections": 4,
        "max_classes_per_detection": 1 if is_regular else a.d.size(1, 2),
        "detections_per_class": 3,
        "use_regular_nms": is_regular,
        "nms_score_threshold": 0.1,
        "nms_iou_threshold": 0.4,
        "num_classes": 3,
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    anchors = a.constant(a.d.numbers.uniform(0.2, 0.8, (30, 4)).astype(np.float32))
    inputs = [a.input(1, 30, 4), a.input(1, 30, a.d.size(3, 4)), anchors]
    a.add("TFLite_Detection_PostProcess", inputs, [[]] * 4, flexbuffers.Dumps(options))


def transposed_with_bias(a: Assembly) -> None:
    is_same = a.d.flag()
    inputs = [a.input(1, 3, 4, 2), a.weights(3, 4, 4, 2), a.weights(3)]
    shape = [1, 6, 8, 3] if is_same else [1, 8, 10, 3]
    a.add("Convolution2DTransposeBias", inputs, [shape], struct.pack("3i", 1 if is_same else 2, 2, 2))


ASSEMBLERS: dict[str, Callable[[Assembly], None]] = {
    function.__name__: function
    for function in (
        l2_pool,
        embedding_lookup,
        update_slice,
        int4_weights,
        sparse_weights,
        fused_lstm,
        lstm_step,
        two_way_lstm,
        rnn_step,
        fused_rnn,
        two_way_rnn,
        svdf,
        sparse_to_dense,
        dilate,
        reduce_window,
        hlo_windows,
        hlo_indexing,
        composite,
        detections,
        transposed_with_bias,
    )
}
