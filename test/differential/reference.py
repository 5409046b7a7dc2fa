"""All that is asked of TensorFlow."""

import contextlib
import functools
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from differential import dtypes
from differential.case import LATEST_VERSION, Call, Case, Node, Outcome, Value, format_graph
from differential.library import get_status_name

_NO_KERNEL = re.compile(
    "No OpKernel was registered|No registered '.*' OpKernel|not in the list of allowed values"
)


class Skip(Exception):
    """There is no answer to compare with."""


@functools.cache
def load() -> Any:
    """Imports TensorFlow, with its plain CPU kernels."""
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="-1")
    import tensorflow
    import tensorflow_text  # noqa: F401 (It registers its ops.)

    return tensorflow


@functools.cache
def get_signature(op: str) -> Any:
    load()
    from tensorflow.python.framework import op_def_registry

    signature = op_def_registry.get(op)
    if signature is None:
        raise ValueError(f"TensorFlow has no op {op}")
    return signature


def get_dtype_name(number: int) -> str:
    return str(load().as_dtype(number).name)


@functools.cache
def get_kernel_dtypes(op: str, attribute: str) -> frozenset[str]:
    """The values of a type attribute that the signature allows and that some CPU kernel takes."""
    [declaration] = (item for item in get_signature(op).attr if item.name == attribute)
    from tensorflow.python.framework import kernels

    allowed = set(map(get_dtype_name, declaration.allowed_values.list.type)) or set(dtypes.ALL)
    taken = set()
    for kernel in kernels.get_registered_kernels_for_op(op).kernel:
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label:
            lists = [item.allowed_values.list.type for item in kernel.constraint if item.name == attribute]
            if lists or kernel.device_type == "CPU":
                taken |= set(map(get_dtype_name, lists[0])) if lists else allowed
    return frozenset(allowed & taken or allowed)


@functools.cache
def _get_configuration() -> Any:
    """Each node runs its own kernel: no optimiser rewrites the graph."""
    configuration = load().compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
    )
    configuration.graph_options.optimizer_options.opt_level = -1
    configuration.graph_options.rewrite_options.disable_meta_optimizer = True
    return configuration


def _describe_error(status: str, message: str) -> Outcome:
    if _NO_KERNEL.search(message):
        raise Skip("TensorFlow has no kernel")
    message = message.rpartition("Node: '")[2].partition("Original stack trace")[0]
    if status == "UNIMPLEMENTED":
        raise Skip("TensorFlow does not implement it")
    return Outcome(status, message=" ".join(message.split())[:300])


def _add_gradients(graph: Any, y: Any, call: Call) -> list[Any]:
    """Takes the feeds that have no gradient out of the call."""
    tf = load()
    with graph.as_default():
        try:
            found = tf.gradients(y, [graph.get_tensor_by_name(f"{name}:0") for name in call.gradients])
        except Exception as error:
            raise Skip("TensorFlow cannot differentiate it") from error
        call.gradients = [name for name, item in zip(call.gradients, found, strict=True) if item is not None]
        if not call.gradients:
            raise Skip("TensorFlow has no gradient")
        return [tf.convert_to_tensor(item) for item in found if item is not None]


def _run_call(session: Any, case: Case, call: Call) -> Outcome:
    tf = load()
    feeds = {f"{name}:0": case.inputs[name].array for name in call.feeds}
    fetches = [session.graph.get_tensor_by_name(name) for name in call.fetches]
    if call.gradients:
        fetches += _add_gradients(session.graph, fetches[-1], call)
    try:
        arrays, _ = session.run([fetches, call.targets], feeds)
    except tf.errors.OpError as error:
        return _describe_error(get_status_name(error.error_code), error.message)
    except UnicodeDecodeError as error:
        raise Skip("TensorFlow's error is not text") from error
    values = []
    for tensor, array in zip(fetches, arrays, strict=True):
        dtype = tensor.dtype.base_dtype.name
        if dtype in dtypes.QUANTIZED:
            array = np.asarray(array).view(dtypes.get_storage(dtype))
        values.append(Value(dtype, dtypes.convert(array, dtype)))
    return Outcome(values=values)


def run(case: Case, nodes: list[Node], calls: list[Call]) -> list[Outcome]:
    """A session of its own is the cheapest, since each new call copies a session's whole graph."""
    tf = load()
    from google.protobuf import text_format

    # TensorFlow still runs an op that it has removed, if the graph is old enough.
    version = min((get_signature(node.op).deprecation.version or LATEST_VERSION + 1) - 1 for node in nodes)
    text = format_graph((node.format() for node in nodes), case.functions, version)
    definition = text_format.Parse(text, tf.compat.v1.GraphDef())
    graph = tf.Graph()
    try:
        with graph.as_default():
            tf.import_graph_def(definition, name="")
    except ValueError as error:
        return [_describe_error("INVALID_ARGUMENT", str(error))]
    outcomes = []
    with contextlib.ExitStack() as stack:
        if case.files:
            stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
            case.write_files(Path())
        session = stack.enter_context(tf.compat.v1.Session(graph=graph, config=_get_configuration()))
        for call in calls:
            outcomes.append(_run_call(session, case, call))
            if outcomes[-1].status != "OK":
                break
    return outcomes
