"""Runs a model in another engine: `python -m bench.peers ENGINE FOLDER THREADS RESULT`.

It writes its first result, and prints the seconds and the bytes that it took to get there. Then, for each
line of its input, it makes calls for so many seconds and prints their median time.
"""

import importlib
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[], Any]


def read_graph(tf: Any, folder: Path) -> Any:
    return tf.compat.v1.GraphDef.FromString((folder / "graph.pb").read_bytes())


def start_tensorflow(tf: Any, folder: Path, x: np.ndarray, threads: int) -> Call:
    with tf.Graph().as_default():
        tf.graph_util.import_graph_def(read_graph(tf, folder), name="")
        session = tf.compat.v1.Session(config=tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads))
    session.run("init")
    run = session.make_callable("y:0", ["x:0"])
    return lambda: run(x)


def start_xla(tf: Any, folder: Path, x: np.ndarray, threads: int) -> Call:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    graph = read_graph(tf, folder)
    imported = tf.compat.v1.wrap_function(lambda: tf.graph_util.import_graph_def(graph, name=""), [])
    run = tf.function(imported.prune("x:0", "y:0"), jit_compile=True, autograph=False)
    source = tf.constant(x)
    return lambda: run(source)


def start_tflite(tf: Any, folder: Path, x: np.ndarray, threads: int) -> Call:
    interpreter = tf.lite.Interpreter(str(folder / "model.tflite"), num_threads=threads)
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    interpreter.resize_tensor_input(source, x.shape)
    interpreter.allocate_tensors()

    def call() -> Any:
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return call


def start_onnxruntime(ort: Any, folder: Path, x: np.ndarray, threads: int) -> Call:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(folder / "model.onnx", options)
    feeds = {session.get_inputs()[0].name: x}
    return lambda: session.run(None, feeds)[0]


def start_openvino(ov: Any, folder: Path, x: np.ndarray, threads: int) -> Call:
    # Left alone, it computes in bfloat16 where it can.
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    try:
        model = ov.Core().compile_model(folder / "model.onnx", "CPU", settings)
        result = model.output()
    except Exception:
        model = ov.Core().compile_model(folder / "graph.pb", "CPU", settings)
        result = model.output("y:0")
    request = model.create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[result]


def start_sluice(sluice: Any, folder: Path, x: np.ndarray, threads: int) -> Call:
    model = sluice.compile(folder / "graph.pb", init="init", feed="x", fetch="y", threads=threads)
    return lambda: model.main(x)


PEERS: dict[str, tuple[str, Callable[[Any, Path, np.ndarray, int], Call]]] = {
    "TensorFlow": ("tensorflow", start_tensorflow),
    "XLA": ("tensorflow", start_xla),
    "TFLite": ("tensorflow", start_tflite),
    "ONNX Runtime": ("onnxruntime", start_onnxruntime),
    "OpenVINO": ("openvino", start_openvino),
}
# It runs as they do, to show what a call from Python costs.
FROM_PYTHON = "Sluice from Python"
ENGINES = PEERS | {FROM_PYTHON: ("sluice", start_sluice)}


def read_memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def time_calls(call: Call, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    engine, folder, threads, result = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    package, start = ENGINES[engine]
    # OpenVINO's converter would report its use to its makers when it is imported.
    sys.modules["openvino.tools"] = None  # type: ignore[assignment]
    module = importlib.import_module(package)
    bytes_before, began = read_memory("VmRSS"), time.perf_counter()
    call = start(module, folder, np.load(folder / "x.npy"), threads)
    np.save(result, np.asarray(call()))
    print(time.perf_counter() - began, read_memory("VmHWM") - bytes_before, flush=True)
    for line in sys.stdin:
        print(time_calls(call, float(line)), flush=True)


if __name__ == "__main__":
    main()
