"""The part of `sluice verify` that needs TensorFlow. The compiler holds it, and gives it a job as JSON."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
try:
    import numpy as np
    import tensorflow.compat.v1 as tf
    from google.protobuf import text_format
    from tensorflow.core.protobuf import saved_model_pb2
    from tensorflow.python.grappler import tf_optimizer
except ImportError as missing:
    sys.exit(
        f"sluice: error: verify needs TensorFlow, but {sys.executable} says: {missing}; set SLUICE_PYTHON"
    )

Json = dict[str, Any]
Arrays = dict[str, Any]


class RunError(Exception):
    pass


def to_tensor(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def to_node(name: str) -> str:
    return name.partition(":")[0]


def read_meta_graph(job: Json) -> Any:
    kinds = {"GraphDef": tf.GraphDef, "MetaGraph": tf.MetaGraphDef, "SavedModel": saved_model_pb2.SavedModel}
    message, content = kinds[job["format"]](), Path(job["file"]).read_bytes()
    if job["is_text"]:
        text_format.Parse(content, message, allow_unknown_field=True)
    else:
        message.ParseFromString(content)
    if job["format"] == "SavedModel":
        return next(meta for meta in message.meta_graphs if ",".join(meta.meta_info_def.tags) == job["tags"])
    return message if job["format"] == "MetaGraph" else tf.MetaGraphDef(graph_def=message)


def inline_calls(meta: Any) -> Any:
    """The nodes of functions get the names that Sluice gives them, and can then be fetched."""
    if not meta.graph_def.library.function:
        return meta.graph_def
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    config.graph_options.rewrite_options.experimental_disable_compressed_tensor_optimization = True
    item = tf.MetaGraphDef(graph_def=meta.graph_def)
    # A call that is to be kept is not inlined, but its name stays.
    functions = {function.signature.name for function in meta.graph_def.library.function}
    kept = [
        node.name
        for node in meta.graph_def.node
        if "PartitionedCall" not in node.op and node.op not in functions
    ]
    item.collection_def["train_op"].node_list.value.extend(kept)
    return tf_optimizer.OptimizeGraph(config, item)


class Reference:
    """The model in TensorFlow, with no optimisation. Each run starts from its first state."""

    def __init__(self, job: Json, inlines: bool) -> None:
        self.job = job
        meta = read_meta_graph(job)
        self.saver = meta.saver_def
        self.signatures = meta.signature_def
        graph_def = inline_calls(meta) if inlines else meta.graph_def
        for node in graph_def.node:
            node.device = ""
        self.graph = tf.Graph()
        with self.graph.as_default():
            tf.import_graph_def(graph_def, name="")

    def restore(self, session: Any) -> None:
        if self.saver.restore_op_name:
            session.run(self.saver.restore_op_name, {self.saver.filename_tensor_name: self.job["checkpoint"]})
            return
        reader = tf.train.load_checkpoint(self.job["checkpoint"])
        for op in self.graph.get_operations():
            if op.type in ("Variable", "VariableV2") and reader.has_tensor(op.name):
                session.run(
                    tf.raw_ops.Assign(
                        ref=op.outputs[0], value=reader.get_tensor(op.name), validate_shape=False
                    )
                )
            elif op.type == "VarHandleOp" and reader.has_tensor(op.name):
                session.run(
                    tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=reader.get_tensor(op.name))
                )

    def get_fixed_feeds(self) -> Arrays:
        folder = Path(self.job["file"]).parent
        feeds: Arrays = {to_tensor(name): str(folder / path) for name, path in self.job["assets"].items()}
        keys = {
            key: port.name for signature in self.signatures.values() for key, port in signature.inputs.items()
        }
        for name, source in self.job["bindings"].items():
            tensor = self.graph.get_tensor_by_name(to_tensor(keys.get(name, name)))
            feeds[tensor.name] = read_input(source, tensor.dtype.name)
        return feeds

    def run(self, request: Json, inputs: Arrays, fetches: list[str]) -> list[Any]:
        config = tf.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        fixed = self.get_fixed_feeds()
        feeds = {
            to_tensor(feed): inputs[name]
            for name, feed in zip(request["inputs"], request["feeds"], strict=True)
            if name in inputs
        }
        try:
            with tf.Session(graph=self.graph, config=config) as session:
                if self.job["checkpoint"]:
                    self.restore(session)
                for initializer in self.job["requests"]:
                    if initializer["is_initializer"]:
                        session.run(list(map(to_node, initializer["targets"])), fixed)
                return list(session.run([fetches, list(map(to_node, request["targets"]))], fixed | feeds)[0])
        except tf.errors.OpError as error:
            raise RunError(f"TensorFlow fails: {error.message.strip().splitlines()[-1]}") from None


def to_dtype(name: str) -> Any:
    return {"string": bytes, "bfloat16": np.float32}.get(name, name)


def read_input(source: str, dtype: str) -> Any:
    if source.startswith("@"):
        return np.array(Path(source[1:]).read_bytes(), object)
    if source.endswith(".npy"):
        return np.load(source)
    try:
        return np.array(json.loads(source), to_dtype(dtype))
    except ValueError:
        if dtype != "string":
            sys.exit(
                f"sluice: error: verify takes a .npy file, @FILE or a literal, and '{source}' is none of them"
            )
        return np.array(source.encode())


def make_up_input(dtype: str, shape: list[int], random: Any) -> Any:
    """Small numbers are the likeliest to be valid as indices, masks and rates."""
    sizes = [size if size >= 0 else 1 for size in shape]
    if "float" in dtype or "complex" in dtype:
        return np.asarray(random.random(sizes), to_dtype(dtype))
    return np.asarray(random.integers(0, 256 if dtype == "uint8" else 2, sizes)).astype(to_dtype(dtype))


def describe_difference(ours: Any, theirs: Any, tolerance: float) -> str | None:
    """Floats may differ by the tolerance times the largest magnitude, or times 1 if that is less."""
    theirs = np.asarray(theirs)
    if ours.shape != theirs.shape:
        return f"its shape is {list(ours.shape)} in Sluice and {list(theirs.shape)} in TensorFlow"
    theirs = theirs.astype(bytes if ours.dtype.kind == "S" else ours.dtype)
    if ours.dtype.kind in "fc":
        scale = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1))
        differs = ~np.isclose(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True)
    else:
        differs = np.asarray(ours != theirs)
    if not differs.any():
        return None
    index = tuple(map(int, np.argwhere(differs)[0]))
    return (
        f"{differs.sum()} of {differs.size} elements differ; the first, at {list(index)}, "
        f"is {ours[index]} in Sluice and {theirs[index]} in TensorFlow"
    )


class Comparison:
    """Of one entry."""

    def __init__(
        self, job: Json, request: Json, given: dict[str, str], tolerance: float, folder: Path
    ) -> None:
        self.job, self.request, self.tolerance, self.folder = job, request, tolerance, folder
        self.inputs: Arrays = {}
        self.flags = [f"--call={request['name']}"]
        random = np.random.default_rng(0)
        for index, (name, (dtype, shape)) in enumerate(job["types"][request["name"]].items()):
            source = given.get(to_tensor(name))
            self.inputs[name] = (
                make_up_input(dtype, shape, random) if source is None else read_input(source, dtype)
            )
            if source is None:
                source = str(folder / f"input{index}.npy")
                np.save(source, self.inputs[name])
            self.flags.append(f"--input={name}={source}")

    def run_sluice(self, compiler_flags: list[str], program_flags: list[str]) -> None:
        command = [*self.job["command"], *compiler_flags, "--", *self.flags, *program_flags]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise RunError(f"Sluice fails: {done.stderr.strip()}")

    def compare_outputs(self) -> list[str]:
        names = self.request["outputs"]
        theirs = Reference(self.job, inlines=False).run(
            self.request, self.inputs, list(map(to_tensor, self.request["fetches"]))
        )
        paths = [self.folder / f"output{index}.npy" for index in range(len(names))]
        self.run_sluice([], [f"--output={name}={path}" for name, path in zip(names, paths, strict=True)])
        differences = (
            describe_difference(np.load(path), value, self.tolerance)
            for path, value in zip(paths, theirs, strict=True)
        )
        return [f"output '{name}': {text}" for name, text in zip(names, differences, strict=True) if text]

    def find_watched(self, tensor: Any) -> Path:
        name = re.sub(r"[^A-Za-z0-9/.:-]|(?<![^/])[.:]", "_", tensor.name.removesuffix(":0"))
        return self.folder / "watch" / f"{name}.call1.npy"

    def find_first_node(self) -> str:
        """A loop counts as one node, and a view of a variable as none, since it may show a later value."""
        self.run_sluice(["--watch=*"], [f"--watch-dir={self.folder / 'watch'}"])
        reference = Reference(self.job, inlines=True)
        tensors = [
            tensor
            for op in reference.graph.get_operations()
            for tensor in op.outputs
            if self.find_watched(tensor).exists()
            and op.type not in ("Identity", "Switch", "Enter")
            and reference.graph.is_fetchable(tensor)
        ]
        # Only a part of the graph can be fetched after a predicate that differs.
        count = len(tensors)
        while True:
            try:
                values = reference.run(self.request, self.inputs, [tensor.name for tensor in tensors[:count]])
                break
            except RunError:
                if count == 0:
                    raise
                count = count * 3 // 4
        for tensor, value in zip(tensors, values, strict=False):
            if text := describe_difference(np.load(self.find_watched(tensor)), value, self.tolerance):
                is_random = "Random" in tensor.op.type or tensor.op.type in ("TruncatedNormal", "Multinomial")
                hint = ". Without a seed, TensorFlow draws other numbers each time" if is_random else ""
                return f"the first node that differs is '{tensor.op.name}' ({tensor.op.type}): {text}{hint}"
        return "no node differs when all results are kept, so suspect a race or a pass; try --disable"

    def report(self) -> bool:
        title = f"entry '{self.request['name']}'"
        try:
            differences = self.compare_outputs()
            for text in differences:
                print(f"{title}: {text}")
            print(f"{title}: {self.find_first_node() if differences else 'agrees with TensorFlow'}")
        except RunError as error:
            print(f"{title}: {error}", file=sys.stderr)
            return False
        return not differences


def main() -> None:
    job = json.loads(sys.argv[1])
    parser = argparse.ArgumentParser("sluice verify MODEL --", allow_abbrev=False)
    parser.add_argument("--call", metavar="ENTRY")
    parser.add_argument("--input", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--tolerance", type=float, default=1e-4)
    arguments = parser.parse_args(sys.argv[2:])
    requests = [
        item
        for item in job["requests"]
        if not item["is_initializer"] and arguments.call in (None, item["name"])
    ]
    if not requests:
        parser.error(f"there is no entry '{arguments.call}'")
    given = {to_tensor(name): source for name, _, source in (text.partition("=") for text in arguments.input)}
    known = {to_tensor(name) for request in requests for name in job["types"][request["name"]]}
    if unknown := given.keys() - known:
        parser.error(f"there is no input '{min(unknown)}'; the inputs are: {', '.join(sorted(known))}")
    tf.disable_eager_execution()
    tf.logging.set_verbosity(tf.logging.ERROR)
    all_agree = True
    for request in requests:
        with tempfile.TemporaryDirectory() as folder:
            try:
                all_agree &= Comparison(job, request, given, arguments.tolerance, Path(folder)).report()
            except (OSError, ValueError, tf.errors.OpError) as error:
                sys.exit(f"sluice: error: {error}")
    sys.exit(0 if all_agree else 1)


if __name__ == "__main__":
    main()
