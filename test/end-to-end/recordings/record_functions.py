"""Writes models, and what TensorFlow gives for them. Run it with a Python that has TensorFlow and tf_keras.

`functions` has a signature for each case that depends on how TensorFlow runs it, or on an extreme value.
`custom_gradients` has one for each way in which a gradient's function gets at its tensors.
"""

import itertools
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parent
NAN, INF = np.nan, np.inf
ops = tf.raw_ops

# A function, and its inputs.
Case = tuple[Callable[..., Any], Sequence[Any]]

VECTOR = np.float32([1, 2, 3, 4])
MATRIX = np.float32([[1, 2], [3, 4], [5, 6]])
NUMBERS = itertools.count()
SEED = np.int32([-3, 8])


def xla(function: Callable[..., Any]) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False)


def write_list(index: Any) -> Any:
    items = tf.TensorArray(tf.float32, 4, element_shape=[]).unstack(VECTOR)
    return items.read(index), items.write(index, 9.0).stack()


def check(x: Any) -> Any:
    with tf.control_dependencies([tf.debugging.Assert(x[0] > 5, ["too small"])]):
        return tf.debugging.check_numerics(x, "not finite")


def draw_all(seed: Any) -> Any:
    shapes = [[], [5], [3, 4], [3, 5, 1], [2, 3]]
    return [
        *(tf.random.stateless_uniform([7], seed, dtype=dtype) for dtype in ["float16", "float32", "float64"]),
        tf.cast(tf.random.stateless_uniform([7], seed, dtype="bfloat16"), "float32"),
        *(tf.random.stateless_uniform([7], seed, -5, 90, dtype) for dtype in ["int32", "int64"]),
        *(tf.random.stateless_normal(shape, seed) for shape in shapes),
        tf.random.stateless_normal([5], seed, dtype="float64"),
        tf.random.stateless_truncated_normal([9], seed),
        ops.StatelessRandomNormal(shape=[6], seed=seed),
    ]


def make_xla_cases(module: Any) -> dict[str, Case]:
    module.table = tf.Variable(VECTOR)
    inner = tf.function(lambda i: tf.gather(VECTOR, i), autograph=False)

    def scatter(indices: Any) -> Any:
        module.table.assign(VECTOR)
        module.table.scatter_add(tf.IndexedSlices([10.0, 20, 30], indices))
        return tf.gather(module.table, [*range(-1, 6)])

    cases: dict[str, Case] = {
        "gather": (
            lambda i: [inner(i), tf.gather(MATRIX, i[:3, None], batch_dims=1)],
            [np.int32([-1, 9, 1, 4])],
        ),
        "gather_nd": (lambda i: tf.gather_nd(MATRIX, i), [np.int32([[-1, 1], [1, 5], [7, 0]])]),
        "scatter": (scatter, [np.int32([-1, 9, 1])]),
        "scatter_nd": (lambda i: tf.scatter_nd(i, VECTOR[:3], [3, 2]), [np.int32([[-1, 0], [0, 2], [1, 1]])]),
        "segments": (lambda i: tf.math.unsorted_segment_sum(VECTOR, i, 2), [np.int32([-1, 0, 5, 1])]),
        "bins": (lambda i: ops.DenseBincount(input=i, size=3, weights=VECTOR[:0]), [np.int32([1, -1, 7])]),
        "list": (write_list, [np.int32(7)]),
        "checks": (check, [np.float32([1, NAN])]),
        "divide": (
            lambda a, b: [a // b, a % b, tf.truncatediv(a, b), tf.truncatemod(a, b)],
            [np.int32([7, -7, 0, -7]), np.int32([0, 0, 0, 2])],
        ),
        "power": (tf.pow, [np.int32([2, 1, 0, 3]), np.int32([-1, -1, -1, 2])]),
        "shift": (
            lambda a, b: [tf.bitwise.left_shift(a, b), tf.bitwise.right_shift(a, b)],
            [np.int32([5, -5, 5, -5]), np.int32([40, 40, -1, 1])],
        ),
        "cast": (
            lambda x: [tf.cast(x, dtype) for dtype in ["int8", "uint8", "int32", "int64"]],
            [np.float32([NAN, 3e10, -3e10, 300, -3.5, INF, 7.9])],
        ),
        "labels": (
            lambda labels: list(ops.SparseSoftmaxCrossEntropyWithLogits(features=MATRIX, labels=labels)),
            [np.int32([0, 5, -1])],
        ),
        "pool": (lambda x: tf.nn.max_pool2d(x, [1, 2], 1, "VALID"), [make_windows(np.float32)]),
        "random": (draw_all, [SEED]),
        "random_long_seed": (
            lambda seed: tf.random.stateless_uniform([3], seed),
            [np.int64([2**35 + 1, -7])],
        ),
        "open_normal": (lambda x, seed: tf.random.stateless_normal(tf.shape(x), seed), [MATRIX, SEED]),
        "open_odd_normal": (
            lambda x, seed: tf.random.stateless_normal(tf.shape(x), seed),
            [np.ones((3, 5)), SEED],
        ),
        "implementations": (choose_by_device, [VECTOR]),
    }
    return {f"xla_{name}": (xla(function), inputs) for name, (function, inputs) in cases.items()}


def choose_by_device(x: Any) -> Any:
    """As TensorFlow Probability does: it calls the general function, and only registers the one for a CPU."""
    interface = {"api_implements": f"job_{next(NUMBERS)}"}
    general = tf.function(lambda x: x + 100, experimental_attributes=interface)
    special = tf.function(
        lambda x: x + 200, experimental_attributes={**interface, "api_preferred_device": "CPU"}
    )
    result = general(x)
    special.get_concrete_function(x).add_to_graph()
    return result


def make_windows(dtype: Any) -> Any:
    pairs = np.array([[NAN, 1], [1, NAN], [NAN, NAN], [-INF, -INF], [-INF, NAN], [INF, NAN]], dtype)
    return np.repeat(pairs.reshape(6, 1, 2, 1), 9, 3)


def pool(x: Any, window: Any) -> Any:
    sizes = {"ksize": [1, 1, 2, 1], "strides": [1, 1, 2, 1], "padding": "SAME"}
    y = ops.MaxPool(input=x, **sizes)
    return [
        y,
        ops.MaxPoolV2(input=x, ksize=window, strides=window, padding="VALID"),
        ops.MaxPoolGrad(orig_input=x, orig_output=y, grad=tf.ones_like(y), **sizes),
        *ops.MaxPoolWithArgmax(input=x, **sizes),
        tf.nn.dilation2d(x, tf.zeros([1, 2, 9], x.dtype), [1] * 4, "VALID", "NHWC", [1] * 4),
    ]


def resize(image: Any) -> Any:
    methods = ["area", "bilinear", "bicubic", "lanczos3", "gaussian"]
    return [tf.image.resize(image, size, method) for method in methods for size in [(9, 9), (9, 4), (3, 14)]]


def use_anonymous(x: Any) -> Any:
    """Each call of the function, also in a loop, has a variable of its own."""

    @tf.function(autograph=False)
    def accumulate(value: Any) -> Any:
        handle = ops.VarHandleOp(
            dtype=tf.float32, shape=[], shared_name="cd2c89b7-88b7-44c8-ad83-06c2a9158347"
        )
        was_filled = ops.VarIsInitializedOp(resource=handle)
        ops.AssignVariableOp(resource=handle, value=value)
        ops.AssignAddVariableOp(resource=handle, value=tf.where(was_filled, 100.0, 1.0))
        return ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    return accumulate(x) * accumulate(x + 1), tf.while_loop(lambda y: y < 6, lambda y: [accumulate(y)], [x])[
        0
    ]


def update_in_place(rows: Any) -> Any:
    x = rows * 2
    flat = tf.reshape(x, [-1])
    before = x + 1
    with tf.control_dependencies([before, flat]):
        y = ops.InplaceAdd(x=x, i=[0], v=[[10.0, 20]])
    with tf.control_dependencies([y]):
        z = ops.InplaceSub(x=x, i=[2], v=[[1.0, 1]])
    with tf.control_dependencies([z]):
        return before, x + 1, flat + 1, y + 1


def overflow(x: Any) -> Any:
    n = tf.shape(x)[0]
    hashed = n * 1103515245
    return [
        hashed % 1000,
        hashed // 7,
        tf.maximum(hashed, 0),
        tf.minimum(n + 2147483647, 5),
        tf.cast(hashed, tf.int64),
        tf.reduce_max(tf.stack([hashed, n])),
        n * 2**30 // 2**30,
        tf.maximum(tf.cast(n, tf.int64) * 2**62, 0),
        tf.range(hashed * hashed * hashed % 5 + 1),
        tf.roll(tf.range(7), hashed, 0),
    ]


def sample(seed: Any, alphas: Any, rates: Any) -> Any:
    chances = np.float32([0, 0.01, 0.3, 0.5, 0.8, 0.999, 1])[:, None]
    return [
        tf.random.stateless_gamma([20, 4], seed, alphas),
        ops.StatelessRandomGammaV2(shape=[3, 4], seed=seed, alpha=tf.cast(alphas, tf.float64)),
        tf.random.stateless_poisson([20, 4], seed, rates),
        tf.random.stateless_binomial([9, 7, 4], seed, rates, chances),
        ops.RandomGamma(shape=[3], alpha=alphas, seed=1, seed2=2),
        ops.RandomPoissonV2(shape=[3], rate=rates, seed=1, seed2=2),
    ]


def factorize(a: Any) -> Any:
    return tf.linalg.svd(a, compute_uv=False), tf.linalg.eigvalsh(a)


def make_cut_jpeg() -> Any:
    pixels = np.random.default_rng(0).integers(256, size=(48, 16, 3), dtype=np.uint8)
    file = tf.io.encode_jpeg(pixels).numpy()
    return np.frombuffer(file[: len(file) - 250], np.uint8)


def decode_cut_jpeg(codes: Any) -> Any:
    letters = [bytes([code]) for code in range(256)]
    file = tf.strings.reduce_join(tf.gather(letters, tf.cast(codes, tf.int32)))
    return tf.io.decode_jpeg(file, 3, try_recover_truncated=True)


def make_plain_cases() -> dict[str, Case]:
    image = np.arange(81, dtype=np.float32).reshape(1, 9, 9, 1)
    image[0, 2, 3], image[0, 8, 8] = INF, NAN
    window = np.int32([1, 1, 2, 1])
    scales = np.float64([1e200, 1, 1e-200])[:, None, None]
    symmetric = np.float64([[1, 2, 0], [2, 5, 1], [0, 1, -3]])
    return {
        "implementations": (choose_by_device, [VECTOR]),
        "device_index": (lambda x: ops.DeviceIndex(device_names=["GPU", "CPU"]) + x, [np.int32(0)]),
        "samplers": (sample, [SEED, np.float32([0.2, 1, 2.5, 70]), np.float32([0, 3, 25, 4000])]),
        "anonymous": (use_anonymous, [np.float32(2)]),
        "in_place": (update_in_place, [MATRIX]),
        "open_overflow": (overflow, [VECTOR[:3]]),
        "pool": (pool, [make_windows(np.float32), window]),
        "pool_float64": (pool, [make_windows(np.float64), window]),
        "pool_float16": (lambda x: tf.nn.max_pool2d(x, [1, 2], 1, "VALID"), [make_windows(np.float16)]),
        "resize": (resize, [image]),
        "open_resize": (lambda x: tf.image.resize(x, [9, 9]), [image]),
        "sigmoid": (tf.sigmoid, [np.complex64([-100 + 1j, -50 - 2j, -1 + 2j, 3 - 1j, 100 + 1j, -INF])]),
        "zeta": (
            tf.math.zeta,
            [
                np.float64([[2], [3], [2.5], [7], [40]]),
                np.float64([-0.3, -9.3, -25.3, -1000.25, -3, 0.5, 1e5, INF]),
            ],
        ),
        "zeta_of_large": (
            tf.math.zeta,
            [np.float64([INF, INF, INF, 300, 1e30]), np.float64([0.5, 1, 2, 2, 1])],
        ),
        "polygamma": (tf.math.polygamma, [np.float64([[0], [1], [2], [5]]), np.float64([-25.3, -100.2, 4])]),
        "factorize": (factorize, [scales * symmetric]),
        "factorize_complex": (lambda a: tf.linalg.svd(a, compute_uv=False), [scales * symmetric * (1 + 2j)]),
        "graded": (lambda a: tf.linalg.svd(a, compute_uv=False), [np.diag([1e-190, 1e-170, 1e-180])]),
        "cut_jpeg": (decode_cut_jpeg, [make_cut_jpeg()]),
    }


def make_gradient_cases(module: Any) -> dict[str, Case]:
    module.weights = tf.Variable([1.0, 2, -1, 0.5], name="weights")
    module.strength = tf.Variable(3.0, name="strength")
    module.limits = tf.constant([0.5, 1, 2, 30])

    @tf.custom_gradient
    def clip_gradient(x: Any) -> Any:
        return x * 1, lambda dy: tf.clip_by_norm(dy, 2.0)

    @tf.custom_gradient
    def reverse(x: Any) -> Any:
        return tf.minimum(x, module.limits), lambda dy: -module.strength * tf.minimum(dy, module.limits)

    @tf.custom_gradient
    def split(x: Any, count: Any) -> Any:
        y = tf.exp(x) * module.weights

        def pull_back(first: Any, second: Any, variables: Any) -> Any:
            return (first * y + second * tf.cast(count, tf.float32) + 1, None), [first * x]

        return (y, tf.floor(x)), pull_back

    def capture_outer(x: Any) -> Any:
        outer = x * 5

        @tf.custom_gradient
        def scale(a: Any) -> Any:
            return a * outer, lambda dy: dy * outer * outer

        return tf.function(scale, autograph=False)(tf.sin(x))

    @tf.custom_gradient
    def branch_backwards(x: Any) -> Any:
        return x * x, lambda dy: tf.cond(tf.reduce_sum(x) > 3, lambda: dy * x, lambda: dy + 7)

    def repeat(x: Any) -> Any:
        def step(count: Any, y: Any) -> Any:
            return count + 1, tf.sqrt(clip_gradient(branch_backwards(y)) * 4 + 1) * 0.2

        return tf.while_loop(lambda count, _: count < 3, step, [0, x])[1]

    def override(x: Any) -> Any:
        with tf.compat.v1.get_default_graph().gradient_override_map(
            {"Round": "Identity", "Sign": "Identity"}
        ):
            return tf.round(x * 1.3) * tf.sign(x - 2)

    functions: dict[str, Callable[..., Any]] = {
        "straight_through": lambda x: tf.square(tf.grad_pass_through(tf.round)(x * 1.3)),
        "open_clipped": lambda x: clip_gradient(clip_gradient(x * x) * x) * 10,
        "reversed": lambda x: tf.square(reverse(x)),
        "first_of_two": lambda x: tf.square(split(x, tf.size(x))[0]),
        "both_of_two": lambda x: tf.multiply(*split(x, tf.size(x))),
        "outer": capture_outer,
        "open_loop": repeat,
        "branch": lambda x: tf.cond(x[0] > 0, lambda: tf.nn.silu(clip_gradient(x) * 4), lambda: x),
        "overridden": override,
    }
    return {name: (function, [VECTOR]) for name, function in functions.items()}


def trace(name: str, function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """The sizes of the first input are left open if the name says so."""
    specs = [tf.TensorSpec(np.shape(value), value.dtype, f"x{index}") for index, value in enumerate(inputs)]
    if "open_" in name:
        specs[0] = tf.TensorSpec([None] * inputs[0].ndim, inputs[0].dtype, "x0")

    def call(*tensors: Any) -> Any:
        return {f"y{index}": y for index, y in enumerate(tf.nest.flatten(function(*tensors)))}

    return tf.function(call, autograph=False).get_concrete_function(*specs)


def record(model: str, module: Any, cases: dict[str, Case], differentiates: bool = False) -> None:
    signatures = {name: trace(name, *case) for name, case in cases.items()}
    arrays = {}
    for name, (_, inputs) in cases.items():
        tensors = [tf.constant(value) for value in inputs]
        with tf.GradientTape() as tape:
            tape.watch(tensors if differentiates else [])
            results = signatures[name](*tensors)
        if differentiates:
            dx, dweights = tape.gradient(results["y0"], [tensors[0], module.weights])
            results |= {"grad/x0": dx} if dweights is None else {"grad/x0": dx, "grad/weights": dweights}
        named = {f"x{index}": value for index, value in enumerate(inputs)} | results
        arrays |= {f"{name} {key}": np.asarray(value) for key, value in named.items()}
    shutil.rmtree(FOLDER / model, ignore_errors=True)
    tf.saved_model.save(module, FOLDER / model, signatures)
    (FOLDER / model / "fingerprint.pb").unlink()
    np.savez_compressed(FOLDER / f"{model}.npz", **arrays)


def record_batch_norms(model: str) -> None:
    """A fused and a plain layer, whose mode is an input. A GraphDef does not list their updates."""
    tf1 = tf.compat.v1
    images = np.linspace(-1, 3, 24, dtype=np.float32).reshape(3, 2, 2, 2) ** 2
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        x = tf1.placeholder(tf.float32, images.shape, "x")
        training = tf1.placeholder(tf.bool, [], "training")
        hidden = tf1.layers.batch_normalization(x, training=training, name="fused")
        hidden = tf1.layers.batch_normalization(
            tf.reshape(hidden + x, [3, 8]), training=training, name="plain"
        )
        tf.reduce_sum(hidden**3, name="loss")
        session.run(tf1.global_variables_initializer())
        session.run(tf1.get_collection("update_ops"), {x: images, training: True})
        statistics = {
            item.op.name: session.run(item) for item in tf1.global_variables() if not item.trainable
        }
    (FOLDER / f"{model}.pb").write_bytes(graph.as_graph_def().SerializeToString())
    np.savez_compressed(FOLDER / f"{model}.npz", x=images, **statistics)


if __name__ == "__main__":
    record_batch_norms("batch_norms_in_functions")
    tf.compat.v1.disable_control_flow_v2()
    record_batch_norms("batch_norms_in_branches")
    tf.compat.v1.enable_control_flow_v2()
    root = tf.Module()
    record("functions", root, make_plain_cases() | make_xla_cases(root))
    root = tf.Module()
    record("custom_gradients", root, make_gradient_cases(root), differentiates=True)
