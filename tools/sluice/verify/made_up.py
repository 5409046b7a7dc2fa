"""Inputs for a model whose user has given none."""

import collections
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from graph_edits import EditedGraph, list_data_inputs

# For the axes that nothing fixes. 0 stands for the usual size in a tensor of that rank.
_LIKELY_SIZES = [0, 16, 1, 32, 64, 28, 224, 227, 256, 299, 512]
_MOST_ATTEMPTS = 40
_PICTURE_SIDE = 64
_SAMPLE_RATE = 16000

# The first input of each comes out with the same strings.
_PASSING_OPS = {
    *("Enter", "ExpandDims", "Identity", "PlaceholderWithDefault", "Reshape", "Squeeze", "StridedSlice"),
    *("Switch", "TensorListFromTensor", "TensorListGetItem", "Unpack"),
}


def _to_dtype(name: str) -> Any:
    return {"string": bytes, "bfloat16": np.float32}.get(name, name)


class SizeSearch:
    """Gives a size for the batch and one for the other open axes, again and again."""

    def __init__(self) -> None:
        self._pending = collections.deque((1, size) for size in _LIKELY_SIZES)
        self._pending += [(size, size) for size in (2, 16, _SAMPLE_RATE)]
        self._tried: set[tuple[int, int]] = set()

    def __iter__(self) -> Iterator[tuple[int, int]]:
        while self._pending and len(self._tried) < _MOST_ATTEMPTS:
            if (sizes := self._pending.popleft()) not in self._tried:
                self._tried.add(sizes)
                yield sizes

    def learn(self, complaint: str) -> None:
        """TensorFlow's error tends to name the size that it wants, as in "requires a multiple of 784"."""
        if wanted := re.search(r"(?:a multiple of|requested shape has) (\d{1,7})\b", complaint):
            self._pending.extendleft([(int(wanted[1]), 1), (1, int(wanted[1]))])


def choose_shape(shape: list[int], batch: int, other: int) -> list[int]:
    # A deep network would shrink a small image to nothing.
    other = other or {4: 224, 5: 32}.get(len(shape), 16)
    return [size if size >= 0 else other if axis else batch for axis, size in enumerate(shape)]


class InputMaker:
    def __init__(self, graph: EditedGraph, roots: list[str]) -> None:
        self._graph = graph
        self._random = np.random.default_rng(0)
        self._users = collections.defaultdict(list)
        for node in graph.find_needed(roots):
            for position, tensor in enumerate(list_data_inputs(node)):
                self._users[tensor].append((node, position))

    def make(self, tensor: str, dtype: str, shape: list[int]) -> Any:
        """Small numbers are the likeliest to be valid as indices, masks and rates."""
        if "float" in dtype or "complex" in dtype:
            return np.asarray(self._random.random(shape), _to_dtype(dtype))
        if dtype == "string" and (text := self._make_text(tensor)):
            return np.full(shape, text)
        numbers = self._random.integers(0, 256 if dtype == "uint8" else 2, shape)
        return np.asarray(numbers).astype(_to_dtype(dtype))

    def _find_readers(self, tensor: str) -> Iterator[Any]:
        pending, seen = [tensor], {tensor}
        while pending:
            for node, position in self._users[pending.pop()]:
                if node.op == "IdentityN":
                    passed = {f"{node.name}:{position}"}
                elif node.op in _PASSING_OPS and position == 0:
                    passed = {f"{node.name}:0", f"{node.name}:1"}
                else:
                    passed = set()
                    yield node
                    yield from self._graph.list_inner_nodes(node)
                pending += sorted(passed - seen)
                seen |= passed

    def _make_text(self, tensor: str) -> bytes | None:
        """What the op that parses it can take. None ends with a zero, which a .npy file would lose."""
        for node in self._find_readers(tensor):
            if (
                node.op in ("ParseExample", "ParseExampleV2", "ParseSingleExample")
                and node.name in self._graph.nodes
            ):
                return self._make_example(node)
            if node.op in ("DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeImage"):
                encode = tf.image.encode_png if node.op == "DecodePng" else tf.image.encode_jpeg
                return _evaluate(encode, self._random.integers(0, 256, [_PICTURE_SIDE] * 2 + [3], np.uint8))
            if node.op == "DecodeWav":
                samples = self._random.uniform(0.1, 0.9, [_SAMPLE_RATE, 1]).astype(np.float32)
                return _evaluate(lambda audio: tf.audio.encode_wav(audio, _SAMPLE_RATE), samples)
            if node.op == "DecodeCSV":
                comma = node.attr["field_delim"].s if "field_delim" in node.attr else b","
                return bytes(comma.join([b"1"] * len(node.attr["OUT_TYPE"].list.type)))
        return None

    def _read_keys(self, tensors: list[str]) -> list[bytes]:
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(self._graph.extract(tensors), name="")
            return [key for keys in session.run(tensors) for key in np.ravel(keys)]

    def _make_example(self, node: Any) -> bytes:
        """It has every feature that the node asks for. The keys are in the order sparse, dense, ragged."""
        inputs = list_data_inputs(node)
        sparse, dense = node.attr["sparse_types"].list.type, node.attr["Tdense"].list.type
        ragged = node.attr["ragged_value_types"].list.type if "ragged_value_types" in node.attr else []
        if node.op == "ParseSingleExample":
            keys = [*node.attr["sparse_keys"].list.s, *node.attr["dense_keys"].list.s]
        else:
            keys = self._read_keys(
                inputs[2 : 5 if node.op == "ParseExampleV2" else 2 + len(sparse) + len(dense)]
            )
        sizes = [
            int(np.prod([abs(axis.size) for axis in shape.dim]))
            for shape in node.attr["dense_shapes"].list.shape
        ]
        counts = [1] * len(sparse) + sizes + [1] * len(ragged)
        example = tf.train.Example()
        for index, (key, dtype, count) in enumerate(
            zip(keys, [*sparse, *dense, *ragged], counts, strict=True)
        ):
            feature = example.features.feature[key.decode()]
            if tf.as_dtype(dtype) == tf.float32:
                feature.float_list.value.extend(self._random.uniform(0.1, 1, count))
            elif tf.as_dtype(dtype) == tf.int64:
                feature.int64_list.value.extend([1] * count)
            else:
                # Each sparse feature has three outputs, which come before the dense ones.
                port = len(sparse) + index if index < len(sparse) else 2 * len(sparse) + index
                feature.bytes_list.value.extend([self._make_text(f"{node.name}:{port}") or b"1"] * count)
        return bytes(example.SerializeToString(deterministic=True))


def _evaluate(encode: Any, array: Any) -> bytes:
    with tf.Graph().as_default(), tf.Session() as session:
        return bytes(session.run(encode(array)))
