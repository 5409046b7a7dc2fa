"""The nested fetches and feeds of TensorFlow's sessions. Its own objects are known by their attributes."""

import collections
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from sluice.bridge import get_tensorflow

# Builds the result for a fetch from the values of the tensors.
Builder: TypeAlias = Callable[[Mapping[str, Any]], Any]
# Gives `node:port` for a tensor, and the name alone for a node.
Namer: TypeAlias = Callable[[Any], str]


def _split(fetch: Any) -> tuple[list[Any], Callable[[list[Any]], Any]] | None:
    """The parts of a structure, and how to join their values. None for a tensor or a node."""
    kind = type(fetch)
    if isinstance(fetch, str):
        return None
    if isinstance(fetch, list | tuple):
        return list(fetch), (lambda values: kind(*values)) if hasattr(fetch, "_fields") else kind
    if isinstance(fetch, Mapping):
        keys = list(fetch)
        factory = [fetch.default_factory] if isinstance(fetch, collections.defaultdict) else []
        return list(fetch.values()), lambda values: kind(*factory, zip(keys, values, strict=True))
    if hasattr(fetch, "__attrs_attrs__"):
        return [getattr(fetch, field.name) for field in fetch.__attrs_attrs__], lambda values: kind(*values)
    tf = get_tensorflow()
    if tf and isinstance(fetch, tf.SparseTensor):
        return [fetch.indices, fetch.values, fetch.dense_shape], lambda values: tf.SparseTensorValue(*values)
    if tf and isinstance(fetch, tf.RaggedTensor):
        return [fetch.values, fetch.row_splits], lambda values: tf.ragged.RaggedTensorValue(*values)
    if tf and isinstance(fetch, tf.IndexedSlices):
        from tensorflow.python.framework.indexed_slices import IndexedSlicesValue

        parts = [fetch.values, fetch.indices] + ([] if fetch.dense_shape is None else [fetch.dense_shape])
        return parts, lambda values: IndexedSlicesValue(*[*values, None][:3])
    return None


def flatten_fetches(fetch: Any, name: Namer, found: dict[str, None]) -> Builder:
    """Adds the names to `found`."""
    if structure := _split(fetch):
        parts, join = structure
        builders = [flatten_fetches(part, name, found) for part in parts]
        return lambda values: join([build(values) for build in builders])
    key = name(fetch)
    found[key] = None
    return lambda values: values.get(key)


def flatten_feeds(feed: Any, value: Any, name: Namer) -> Iterator[tuple[str, Any]]:
    if not (structure := _split(feed)):
        yield name(feed), value
        return
    parts = structure[0]
    if hasattr(feed, "row_splits"):
        value = value.values, value.row_splits
    elif hasattr(feed, "dense_shape"):
        value = tuple(value)[: len(parts)]
    if not isinstance(value, list | tuple) or len(value) != len(parts):
        raise ValueError(f"the value for {feed!r} must be a sequence of {len(parts)} parts")
    for part, part_value in zip(parts, value, strict=True):
        yield from flatten_feeds(part, part_value, name)


def to_array(value: Any) -> Any:
    """NumPy's own types of text would lose zeros at the end of a string."""
    if isinstance(value, np.ndarray):
        return value
    if (tf := get_tensorflow()) and tf.is_tensor(value):
        raise TypeError("the value of a feed cannot be a tensor of TensorFlow's")
    array = np.asarray(value)
    return np.asarray(value, object) if array.dtype.kind in "SU" else array
