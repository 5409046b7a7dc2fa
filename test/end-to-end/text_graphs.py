"""Writes model files as text, for tests that need more of the formats than graphs.py gives."""

FLOAT = "type: DT_FLOAT"


def node(name, op, *inputs, **attributes):
    """An attribute is the text of its value. `T` is float32 unless it is given, or None."""
    attributes = {"T": FLOAT, **attributes}
    fields = [f'name: "{name}" op: "{op}"', *(f'input: "{item}"' for item in inputs)]
    fields += [f'attr {{ key: "{key}" value {{ {text} }} }}' for key, text in attributes.items() if text]
    return "node { " + " ".join(fields) + " }\n"


def dims(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def placeholder(name, *sizes, dtype=FLOAT):
    """Without sizes, its rank is unknown."""
    shape = dims(*sizes) or "unknown_rank: true"
    return node(name, "Placeholder", T=None, dtype=dtype, shape=f"shape {{ {shape} }}")


def constant(name, value, *sizes):
    dtype, field = ("DT_FLOAT", "float_val") if isinstance(value, float) else ("DT_INT32", "int_val")
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims(*sizes)} }} {field}: {value} }}"
    return node(name, "Const", T=None, dtype=f"type: {dtype}", value=tensor)


def variable(name, value, *sizes):
    return (
        node(name, "VariableV2", T=None, dtype=FLOAT, shape=f"shape {{ {dims(*sizes)} }}")
        + constant(f"{name}/first", value, *sizes)
        + node(f"{name}/Assign", "Assign", name, f"{name}/first")
        + node(f"{name}/read", "Identity", name)
    )


def loop(name, first, limit, step):
    """Applies `step`, an op and its further inputs, to `first` while that is below `limit`."""
    frame = f's: "{name}"'
    op, *others = step
    entered = [
        node(f"{name}/{item}", "Enter", item, frame_name=frame, is_constant="b: true")
        for item in [limit, *others]
    ]
    return "".join(entered) + (
        node(f"{name}/enter", "Enter", first, frame_name=frame)
        + node(f"{name}/merge", "Merge", f"{name}/enter", f"{name}/next", N="i: 2")
        + node(f"{name}/less", "Less", f"{name}/merge", f"{name}/{limit}")
        + node(f"{name}/cond", "LoopCond", f"{name}/less", T=None)
        + node(f"{name}/switch", "Switch", f"{name}/merge", f"{name}/cond")
        + node(f"{name}/step", op, f"{name}/switch:1", *(f"{name}/{item}" for item in others))
        + node(f"{name}/next", "NextIteration", f"{name}/step")
        + node(name, "Exit", f"{name}/switch")
    )


def signature(key, inputs, outputs):
    ports = [
        f'{side} {{ key: "{name}" value {{ name: "{tensor}" }} }}'
        for side, tensors in [("inputs", inputs), ("outputs", outputs)]
        for name, tensor in tensors.items()
    ]
    return f'signature_def {{ key: "{key}" value {{ {" ".join(ports)} }} }}\n'


def collection(key, *names):
    return f'collection_def {{ key: "{key}" value {{ node_list {{ value: {list(names)} }} }} }}\n'


def meta_graph(graph, *more):
    return f"graph_def {{\n{graph} versions {{ producer: 1994 }} }}\n" + "".join(more)
