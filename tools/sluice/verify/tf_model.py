"""The model in TensorFlow, with no optimisation."""

import json
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from given import read_given
from google.protobuf import text_format
from graph_edits import EditedGraph, to_node, to_tensor
from tensorflow.core.protobuf import saved_model_pb2

Json = dict[str, Any]
Arrays = dict[str, Any]

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")


class RunError(Exception):
    pass


def _read_meta_graph(job: Json) -> Any:
    kinds = {"GraphDef": tf.GraphDef, "MetaGraph": tf.MetaGraphDef, "SavedModel": saved_model_pb2.SavedModel}
    message, content = kinds[job["format"]](), Path(job["file"]).read_bytes()
    if job["is_text"]:
        text_format.Parse(content.decode(json.detect_encoding(content)), message, allow_unknown_field=True)
    else:
        message.ParseFromString(content)
    if job["format"] == "SavedModel":
        return next(meta for meta in message.meta_graphs if ",".join(meta.meta_info_def.tags) == job["tags"])
    return message if job["format"] == "MetaGraph" else tf.MetaGraphDef(graph_def=message)


def _explain(error: Exception) -> RunError:
    """TensorFlow's reason is somewhere between a trace of Python's stack and a list of nodes."""
    lines = str(getattr(error, "message", error)).partition("Original stack trace")[0].splitlines()
    kept = [line.strip() for line in lines if not line.lstrip().startswith("File ")]
    noise = ("Graph execution error:", "Detected at node", "Node: ")
    return RunError(
        "TensorFlow fails: " + " ".join(line for line in kept if line and not line.startswith(noise))
    )


class Reference:
    """One entry. Each run starts from the model's first state."""

    def __init__(self, job: Json, request: Json) -> None:
        self.job, self.request = job, request
        meta = _read_meta_graph(job)
        self.graph = EditedGraph(meta.graph_def)
        self.saver = meta.saver_def if job["checkpoint"] and meta.saver_def.restore_op_name else None
        self.initializers = [
            list(map(to_node, item["targets"])) for item in job["requests"] if item["is_initializer"]
        ]
        self.targets = list(map(to_node, request["targets"]))

        folder = Path(job["file"]).parent
        self.fixed: Arrays = {to_tensor(name): str(folder / path) for name, path in job["assets"].items()}
        for name, (dtype, shape, source) in job["bindings"].items():
            self.graph.cut(to_tensor(name), tf.as_dtype(dtype))
            self.fixed[self.graph.redirect(name)] = read_given(
                job["command"][0], name, [source], dtype, shape
            )
        self.feeds: dict[str, str] = {}
        for name, tensor in zip(request["inputs"], request["feeds"], strict=True):
            if port := job["ports"][request["name"]].get(name):
                self.graph.cut(to_tensor(tensor), tf.as_dtype(port["dtype"]))
                self.feeds[name] = self.graph.redirect(tensor)
        self.fetches = list(map(self.graph.redirect, request["fetches"]))

    def list_roots(self) -> list[str]:
        return [*(name for targets in self.initializers for name in targets), *self.fetches, *self.targets]

    def _restore(self, session: Any) -> None:
        if self.saver:
            session.run(self.saver.restore_op_name, {self.saver.filename_tensor_name: self.job["checkpoint"]})
            return
        reader = tf.train.load_checkpoint(self.job["checkpoint"])
        assignments, values = [], {}
        for op in session.graph.get_operations():
            key, starts = self.job["keys"].get(op.name, (op.name, []))
            if op.type not in VARIABLE_OPS or not reader.has_tensor(key):
                continue
            source = tf.placeholder(op.get_attr("dtype"))
            values[source] = reader.get_tensor(key)
            if starts:
                sizes = (axis.size for axis in op.get_attr("shape").dim)
                part = (slice(start, start + size) for start, size in zip(starts, sizes, strict=True))
                values[source] = values[source][tuple(part)]
            if op.type == "VarHandleOp":
                assignments.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=source))
            else:
                assignments.append(
                    tf.raw_ops.Assign(ref=op.outputs[0], value=source, validate_shape=False).op
                )
        session.run(assignments, values)

    def load(self) -> Any:
        """A `tf.Graph` of the nodes as they are at present."""
        roots = self.list_roots()
        if self.saver:
            roots += [self.saver.restore_op_name, self.saver.filename_tensor_name]
        with tf.Graph().as_default() as graph:
            try:
                tf.import_graph_def(self.graph.extract(roots), name="")
            except (ValueError, tf.errors.OpError) as error:
                raise _explain(error) from None
        return graph

    def run(self, graph: Any, inputs: Arrays, fetches: list[str], stage: int | None = None) -> list[Any]:
        """The fetches are from the entry, or else from the initializer with the number `stage`."""
        config = tf.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        present = {op.name for op in graph.get_operations()}
        fixed = {name: value for name, value in self.fixed.items() if to_node(name) in present}
        feeds = {tensor: inputs[name] for name, tensor in self.feeds.items() if to_node(tensor) in present}
        try:
            with tf.Session(graph=graph, config=config) as session:
                if self.job["checkpoint"]:
                    self._restore(session)
                for targets in self.initializers[:stage]:
                    session.run(targets, fixed)
                if stage is not None:
                    return list(session.run([fetches, self.initializers[stage]], fixed)[0])
                return list(session.run([fetches, self.targets], fixed | feeds)[0])
        except (ValueError, tf.errors.OpError) as error:
            raise _explain(error) from None
