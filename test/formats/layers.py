"""A generator for each family of Keras's layers."""

from typing import Any

from formats.drawing import Draw, generator

ACTIVATIONS = (
    "elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus softsign swish tanh"
)
MERGES = ["Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"]
NEWER_ACTIVATIONS = (
    "celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 soft_shrink "
    "sparse_plus sparse_sigmoid sparsemax squareplus tanh_shrink"
)


def draw_image(d: Draw, axes: int, channels: int, layout: str = "channels_last") -> Any:
    sizes = d.sizes(axes, 5, 8)
    return d.floats(*sizes, channels) if layout == "channels_last" else d.floats(channels, *sizes)


def draw_layout(d: Draw) -> str:
    return d.choice("channels_last", "channels_first")


def draw_sequence(d: Draw) -> Any:
    return d.layers.Embedding(4, 3, mask_zero=True)(d.tokens(6, 4)) if d.flag() else d.floats(6, 3)


def draw_window(d: Draw, axes: int) -> dict[str, Any]:
    spacing = {"strides": d.size(1, 3)} if d.flag() or axes == 3 else {"dilation_rate": 2}
    return {
        "kernel_size": d.sizes(axes, 1, 3),
        "padding": d.choice("same", "valid"),
        "use_bias": d.flag(),
        **spacing,
    }


@generator
def activations(d: Draw) -> Any:
    x = d.floats(3, 4)
    names = ACTIVATIONS.split() + NEWER_ACTIVATIONS.split() * (d.version == 3)
    return [d.layers.Activation(name)(x) for name in d.random.sample(names, 8)]


@generator
def activation_layers(d: Draw) -> Any:
    x = d.floats(3, 4)
    return [
        d.layers.ReLU(d.choice(None, 6.0, 0.7), d.choice(0.0, 0.1), d.choice(0.0, 0.3))(x),
        d.layers.LeakyReLU(0.15)(x),
        d.layers.ELU(0.6)(x),
        d.layers.PReLU(shared_axes=d.choice(None, [1]))(x),
        d.layers.Softmax(d.choice(-1, 1, [1, 2]))(x),
    ]


@generator
def dense(d: Draw) -> Any:
    x = d.layers.Dense(d.size(), d.choice(None, "relu", "tanh"), d.flag())(d.floats(*d.sizes(d.size(1, 3))))
    return d.layers.Dense(3)(d.layers.Dropout(0.5)(d.layers.Rescaling(0.5, -1.0)(x)))


@generator
def einsum_dense(d: Draw) -> Any:
    return d.layers.EinsumDense("abc,cde->abde", (3, 2, 4), bias_axes=d.choice(None, "d", "de", "e"))(
        d.floats(3, 5)
    )


@generator
def convolution(d: Draw) -> Any:
    axes = d.size(1, 3)
    options = draw_window(d, axes) | ({"padding": "causal"} if axes == 1 and d.flag() else {})
    layer = getattr(d.layers, f"Conv{axes}D")(4, groups=d.choice(1, 2), activation="relu", **options)
    return layer(draw_image(d, axes, 4))


@generator
def channels_first_convolution(d: Draw) -> Any:
    layer = d.layers.Conv2D(3, 3, data_format="channels_first", activation="tanh")
    return layer(draw_image(d, 2, 2, "channels_first"))


@generator
def depthwise(d: Draw) -> Any:
    axes = d.size(1, 2)
    x = draw_image(d, axes, 3)
    options = draw_window(d, axes) | {"depth_multiplier": d.size(1, 2)}
    return [
        getattr(d.layers, f"DepthwiseConv{axes}D")(**options)(x),
        getattr(d.layers, f"SeparableConv{axes}D")(4, **options)(x),
    ]


@generator
def transposed(d: Draw) -> Any:
    axes = d.size(1, 3)
    options = draw_window(d, axes) | {"strides": 2, "dilation_rate": 1}
    return getattr(d.layers, f"Conv{axes}DTranspose")(3, output_padding=d.choice(None, 0, 1), **options)(
        draw_image(d, axes, 2)
    )


@generator
def pooling(d: Draw) -> Any:
    axes, layout = d.size(1, 3), draw_layout(d)
    x = draw_image(d, axes, 3, layout)
    options = {"strides": d.choice(None, 1, 2), "padding": d.choice("same", "valid"), "data_format": layout}
    return [
        getattr(d.layers, f"{kind}Pooling{axes}D")(d.sizes(axes, 2, 3), **options)(x)
        for kind in ("Max", "Average")
    ]


@generator
def global_pooling(d: Draw) -> Any:
    axes, layout = d.size(1, 3), draw_layout(d)
    x = draw_image(d, axes, 3, layout)
    return [
        getattr(d.layers, f"Global{kind}Pooling{axes}D")(data_format=layout, keepdims=d.flag())(x)
        for kind in ("Max", "Average")
    ] + [d.layers.GlobalAveragePooling1D()(draw_sequence(d))]


@generator
def margins(d: Draw) -> Any:
    axes = d.size(1, 3)
    options = {"data_format": draw_layout(d)} if axes > 1 else {}
    x = d.floats(*d.sizes(axes + 1, 5, 6))
    pairs = tuple(d.sizes(2, 0, 2) for _ in range(axes))
    return [
        getattr(d.layers, f"ZeroPadding{axes}D")(pairs if axes > 1 else pairs[0], **options)(x),
        getattr(d.layers, f"Cropping{axes}D")(pairs if axes > 1 else pairs[0], **options)(x),
        getattr(d.layers, f"UpSampling{axes}D")(d.sizes(axes, 1, 3) if axes > 1 else 3, **options)(x),
    ]


@generator
def rearranging(d: Draw) -> Any:
    x = d.floats(2, 3, 4)
    flat = d.layers.Flatten(draw_layout(d))(x)
    return [d.layers.Reshape((-1, 6))(x), d.layers.Permute((3, 1, 2))(x), d.layers.RepeatVector(2)(flat)]


@generator
def normalization(d: Draw) -> Any:
    x, axis = d.floats(4, 6, 4), d.choice(-1, 1, 2, 3)
    options = {"center": d.flag(), "scale": d.flag()}
    adapted = d.layers.Normalization(axis=d.choice(axis, None))
    adapted.adapt(d.make_batch(8)[0])
    return [
        d.layers.BatchNormalization(axis, **options)(x),
        d.layers.LayerNormalization(d.choice(axis, [1, 2], [2, 3]), **options)(x),
        d.layers.GroupNormalization(d.choice(1, 2, -1), axis, **options)(x),
        d.layers.UnitNormalization(axis)(x),
        d.layers.Normalization(mean=[1.0, 2, 3, 4], variance=[4.0, 3, 2, 1], invert=d.flag())(x),
        adapted(x),
    ]


@generator
def newer_normalization(d: Draw) -> Any:
    x = d.floats(3, 4)
    if d.version == 2:
        return d.layers.ThresholdedReLU(0.4)(x)
    return [d.layers.RMSNormalization()(x), d.layers.LayerNormalization(rms_scaling=True)(x)]


@generator
def merging(d: Draw) -> Any:
    x, y = d.floats(3, 3), d.floats(*d.choice((3, 3), (3,), (1, 3)))
    return [getattr(d.layers, kind)()([x, y]) for kind in MERGES]


@generator
def merged_masks(d: Draw) -> Any:
    layer = getattr(d.layers, d.choice(*MERGES, "Concatenate"))()
    merged = layer([draw_sequence(d), draw_sequence(d)])
    return [merged, d.layers.SimpleRNN(2)(merged)]


@generator
def mask_flow(d: Draw) -> Any:
    """Each layer either hands the mask on, or ends it."""
    x, layers = d.layers.Embedding(4, 4, mask_zero=True)(d.tokens(6, 4)), d.layers
    steps = [
        layers.Dense(3),
        layers.EinsumDense("abc,cd->abd", (6, 3)),
        layers.Conv1D(3, 1),
        layers.MaxPooling1D(1),
        layers.Activation("tanh"),
        layers.PReLU(),
        layers.LeakyReLU(),
        layers.BatchNormalization(),
        layers.LayerNormalization(),
        layers.UnitNormalization(),
        layers.Normalization(mean=1.0, variance=2.0),
        layers.Rescaling(2.0),
        layers.Reshape((6, 4)),
        layers.Identity(),
        layers.SpatialDropout1D(0.5),
        layers.TimeDistributed(layers.Dense(2)),
        lambda x: x + 1,
        lambda x: x[:, :, :2],
    ]
    return [layers.SimpleRNN(2)(step(x)) for step in steps]


@generator
def dot(d: Draw) -> Any:
    x, y, z = d.floats(3, 3), d.floats(3, 3), d.floats(3)
    return [
        d.layers.Dot(d.choice(1, -1, (1, 2), (2, 1)), d.flag())([x, y]),
        d.layers.Dot(1)([z, d.choice(x, z)]),
        d.layers.Concatenate(d.choice(1, -1))([x, y]),
    ]


def draw_recurrent(d: Draw) -> Any:
    kind = d.choice("LSTM", "GRU", "SimpleRNN")
    options: dict[str, Any] = {
        key: d.flag() for key in ("use_bias", "return_sequences", "return_state", "go_backwards")
    }
    if kind == "GRU":
        options["reset_after"] = d.flag()
    if kind != "SimpleRNN":
        options["recurrent_activation"] = d.choice("sigmoid", "hard_sigmoid")
    return getattr(d.layers, kind)(4, dropout=d.choice(0.0, 0.2), **options)


@generator
def recurrent(d: Draw) -> Any:
    layer, x = draw_recurrent(d), draw_sequence(d)
    states = 2 if isinstance(layer, d.layers.LSTM) else 1
    return layer(x, initial_state=[d.floats(4) for _ in range(states)]) if d.flag() else layer(x)


@generator
def bidirectional(d: Draw) -> Any:
    return d.layers.Bidirectional(draw_recurrent(d), d.choice("concat", "sum", "ave", "mul", None))(
        draw_sequence(d)
    )


@generator
def cells(d: Draw) -> Any:
    chosen = [
        d.choice(d.layers.LSTMCell, d.layers.GRUCell, d.layers.SimpleRNNCell)(d.size()) for _ in range(2)
    ]
    return d.layers.RNN(chosen if d.flag() else chosen[0], return_sequences=d.flag())(draw_sequence(d))


@generator
def stateful(d: Draw) -> Any:
    d.floats(3, 2)
    layer = d.choice(d.layers.LSTM, d.layers.GRU)(3, stateful=True)
    return d.keras.Sequential([d.keras.Input((3, 2), batch_size=2), layer])


@generator
def time_distributed(d: Draw) -> Any:
    inner = d.keras.Sequential([d.layers.Conv1D(2, 2), d.layers.BatchNormalization(), d.layers.Flatten()])
    return d.layers.TimeDistributed(d.layers.Dense(2))(d.layers.TimeDistributed(inner)(d.floats(3, 4, 2)))


@generator
def heads(d: Draw) -> Any:
    layer = d.layers.MultiHeadAttention(
        2, 3, d.choice(None, 4), use_bias=d.flag(), output_shape=d.choice(None, (5,))
    )
    if d.choice(True, False, False):
        return layer(d.floats(2, 3, 4), d.floats(3, 3, 4))
    if d.version == 3 and d.flag():
        layer = d.layers.GroupQueryAttention(3, 4, 2)
    return layer(
        draw_sequence(d), draw_sequence(d), use_causal_mask=d.flag(), return_attention_scores=d.flag()
    )


@generator
def attention(d: Draw) -> Any:
    scored = d.layers.Attention(d.flag(), score_mode=d.choice("dot", "concat"))
    layer = d.choice(scored, d.layers.AdditiveAttention(d.flag()))
    return layer([draw_sequence(d), draw_sequence(d)], use_causal_mask=d.flag())


@generator
def nested(d: Draw) -> Any:
    x, y = d.floats(4), d.floats(4)
    inner_input = d.keras.Input((4,))
    stack = [layer for _ in range(2) for layer in (d.layers.Dense(4), d.layers.BatchNormalization())]
    stack[0].trainable = d.flag()
    first = [d.keras.Input((4,))] * d.flag()
    inner = d.keras.Model(inner_input, d.keras.Sequential(first + stack)(d.layers.Dense(4)(inner_input)))
    if d.flag():
        inner.trainable = False
    shared = d.layers.Dense(4, "tanh")
    return [inner(shared(inner(shared(x)))), inner(y)]


@generator
def sequential(d: Draw) -> Any:
    d.floats(5, 3)
    stack = [d.layers.Masking(), d.layers.GRU(3), d.layers.GaussianNoise(1.0), d.layers.Dense(2, "softmax")]
    return d.keras.Sequential([d.keras.Input((5, 3)), *stack])


@generator
def convolutional_lstm(d: Draw) -> Any:
    axes, layout = d.size(1, 2), draw_layout(d)
    options = {key: d.flag() for key in ("return_sequences", "return_state", "go_backwards", "use_bias")}
    layer = getattr(d.layers, f"ConvLSTM{axes}D")(
        2, 2, d.size(1, 2), d.choice("same", "valid"), layout, **options
    )
    return layer(d.floats(3, *d.sizes(axes + 1, 3, 4)))


@generator
def locally_connected(d: Draw) -> Any:
    axes, layout = d.size(1, 2), draw_layout(d)
    x = draw_image(d, axes, 2, layout if d.version == 2 else "channels_last")
    if d.version == 2:
        return getattr(d.layers, f"LocallyConnected{axes}D")(3, 2, d.size(1, 2), data_format=layout)(x)
    return [
        getattr(d.layers, f"Adaptive{kind}Pooling{axes}D")(d.sizes(axes, 2, 4))(x)
        for kind in ("Max", "Average")
    ]


@generator
def newer_heads(d: Draw) -> Any:
    x = d.floats(3, 4, 2)
    partial = d.layers.MultiHeadAttention(2, 3, attention_axes=d.choice((1,), (2,)))(x, x)
    if d.version == 2:
        return partial
    options = {"use_gate": d.flag(), "sliding_window": d.choice(None, 2)}
    layer = d.choice(
        d.layers.MultiHeadAttention(2, 3, **options), d.layers.GroupQueryAttention(3, 4, 2, **options)
    )
    return [partial, layer(d.floats(5, 3), d.floats(5, 3))]


@generator
def wrappers(d: Draw) -> Any:
    if d.version == 2:
        return d.floats(3) * 2
    x = d.layers.SpectralNormalization(d.layers.Dense(4))(d.floats(3))
    table = d.layers.ReversibleEmbedding(5, 4, tie_weights=d.flag(), logit_soft_cap=d.choice(None, 2.0))
    steps = d.layers.Pipeline([d.layers.Rescaling(2.0), d.layers.TernaryDense(3)])
    return [steps(x), table(table(d.tokens(3, 5)), reverse=True)]


@generator
def quantized(d: Draw) -> Any:
    x = d.layers.Embedding(9, 7)(d.tokens(3, 9))
    x = d.layers.EinsumDense("abc,cde->abde", (3, 2, 5), bias_axes="e")(
        d.layers.Dense(9, "tanh", d.flag())(x)
    )
    model = d.keras.Model(d.inputs, x)
    if d.version == 3:
        grouped = d.keras.quantizers.Int4QuantizationConfig(block_size=d.choice(4, -1))
        d.finish = lambda: model.quantize(**d.choice({"mode": "int8"}, {"mode": "int4"}, {"config": grouped}))
    return model
