"""Ops that read and write variables, and the updates of optimisers."""

from typing import Any

from differential import dtypes, reference
from differential.generators import generator
from differential.generators.indexing import draw_coordinates
from differential.graph import Fetches, Graph
from differential.parts import Variable, draw_indices, draw_slice, index_dtype, spoil

SCATTERS = [f"Scatter{name}" for name in ("Add", "Div", "Max", "Min", "Mul", "Sub", "Update")]
ND_SCATTERS = [f"ScatterNd{name}" for name in ("Add", "Max", "Min", "Sub", "Update")]
SPARSE_OPTIMIZERS = (
    *("Adadelta", "Adagrad", "AdagradDA", "AdagradV2", "CenteredRMSProp", "Ftrl", "FtrlV2", "Momentum"),
    *("ProximalAdagrad", "ProximalGradientDescent", "RMSProp"),
)
OPTIMIZERS = (*SPARSE_OPTIMIZERS, "Adam", "AdaMax", "AddSign", "GradientDescent", "PowerSign")


def with_resource_forms(*ops: str) -> list[str]:
    return [prefix + op for op in ops for prefix in ("", "Resource")]


def draw_variable(g: Graph, op: str, shape: tuple[int, ...], among: Any = dtypes.ALL) -> Variable:
    """Of the kind and of a type that the op takes."""
    signature = reference.get_signature(op)
    attribute = "T" if any(item.name == "T" for item in signature.attr) else "dtype"
    dtype = g.dtype(op, attribute, among)
    return Variable(g, not signature.input_arg[0].is_ref, dtype, g.array(dtype, shape))


@generator(
    "Assign", "AssignAdd", "AssignSub", "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"
)
def assign(g: Graph, op: str) -> Fetches:
    shape = g.shape()
    variable = draw_variable(g, op, shape)
    value = g.tensor(variable.dtype, shape if op == "AssignVariableOp" else spoil(g, shape))
    write = g.op(op, variable.handle, value)
    g.call(write)
    return variable.read(after=write)


@generator("IsVariableInitialized", "VarIsInitializedOp", "ReadVariableOp", "RefIdentity", "VariableShape")
def query(g: Graph, op: str) -> Fetches:
    dtype = g.dtype("Identity")
    is_resource = op not in ("IsVariableInitialized", "RefIdentity")
    variable = Variable(
        g, is_resource, dtype, g.array(dtype, g.shape(empty=False)), assigns=not g.chance(0.3)
    )
    if op == "ReadVariableOp":
        return variable.read()
    return g.op(op, variable.handle, **({"out_type": index_dtype(g)} if op == "VariableShape" else {}))


@generator("DisableCopyOnRead")
def disable_copy_on_read(g: Graph, op: str) -> Fetches:
    variable = Variable(g, True, "float32", g.array("float32", g.shape()))
    return variable.read(after=g.op(op, variable.handle))


@generator("CountUpTo", "ResourceCountUpTo")
def count_up(g: Graph, op: str) -> Fetches:
    variable = draw_variable(g, op, ())
    count = g.op(op, variable.handle, limit=g.integer(2, 8), T=variable.dtype)
    g.call(count)
    return count, variable.read(after=count)


@generator("ResourceGather", "ResourceGatherNd", weight=2)
def gather(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 4, empty=False)
    variable = draw_variable(g, op, shape)
    if op == "ResourceGatherNd":
        return g.op(
            op,
            variable.handle,
            draw_coordinates(g, shape, index_dtype(g), gathers=True)[0],
            dtype=variable.dtype,
        )
    batch = g.integer(0, len(shape) - 1)
    # With batches, TensorFlow checks an index only against the whole variable.
    indices = draw_indices(g, shape[:batch] + g.shape(0, 2), shape[batch], spoils=batch == 0)
    return g.op(
        op, variable.handle, g.operand(indices, index_dtype(g)), dtype=variable.dtype, batch_dims=batch
    )


@generator(*with_resource_forms(*SCATTERS))
def scatter(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3, empty=False)
    variable = draw_variable(g, op, shape)
    indices = draw_indices(g, [g.size(large=False) for _ in range(g.integer(0, 2))], shape[0])
    rows = () if g.chance(0.2) else indices.shape + shape[1:]
    updates = g.tensor(variable.dtype, rows, *((1, 1.5) if op.endswith(("Div", "Mul")) else (-4, 4)))
    return variable.read(after=g.op(op, variable.handle, g.operand(indices, index_dtype(g)), updates))


@generator(*with_resource_forms(*ND_SCATTERS))
def scatter_nd(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3, empty=False)
    variable = draw_variable(g, op, shape)
    indices, rows = draw_coordinates(g, shape, index_dtype(g))
    updates = g.tensor(variable.dtype, spoil(g, rows))
    policy = g.choice(["", "ERROR", "IGNORE"])
    return variable.read(after=g.op(op, variable.handle, indices, updates, bad_indices_policy=policy))


@generator(*with_resource_forms("StridedSliceAssign"))
def assign_to_slice(g: Graph, op: str) -> Fetches:
    shape = g.shape(1, 3)
    variable = draw_variable(g, op, shape)
    bounds, masks, result = draw_slice(g, shape)
    value = g.tensor(variable.dtype, g.broadcastable(result) if g.chance() else result)
    return variable.read(after=g.op(op, variable.handle, *bounds, value, **masks))


def draw_hyperparameter(g: Graph, name: str, dtype: str) -> Any:
    if name == "global_step":
        return g.parameter(g.integer(1, 5), "int64")
    if name == "lr_power":
        return g.parameter(g.choice([-0.5, -0.75, 0]), dtype)
    return g.parameter(
        g.choice([0.25, 0.125, 0] if name in ("l1", "l2", "momentum") else [0.5, 0.875]), dtype
    )


@generator(
    *with_resource_forms(*(f"Apply{name}" for name in OPTIMIZERS)),
    *with_resource_forms(*(f"SparseApply{name}" for name in SPARSE_OPTIMIZERS)),
    *("ResourceApplyAdamWithAmsgrad", "ResourceApplyKerasMomentum", "ResourceSparseApplyKerasMomentum"),
)
def optimizer(g: Graph, op: str) -> Fetches:
    """The signature tells which inputs are slots, and which are scalars."""
    dtype, signature = g.dtype(op), reference.get_signature(op)
    shape = g.shape(1, 3, empty=False) if "Sparse" in op else g.shape(0, 3)
    indices = draw_indices(g, [g.size(large=False)], shape[0]) if "Sparse" in op else None
    variables, inputs = [], []
    for port in signature.input_arg:
        if port.is_ref or (port.type and reference.get_dtype_name(port.type) == "resource"):
            # The mean of the centred RMSProp must be small beside the mean of the squares.
            ends = {"var": (-2, 2), "m": (-2, 2), "linear": (-2, 2), "mg": (-0.3, 0.3)}.get(port.name, (1, 3))
            variables.append(Variable(g, not port.is_ref, dtype, g.array(dtype, shape, *ends)))
            inputs.append(variables[-1].handle)
        elif port.name in ("grad", "delta"):
            inputs.append(
                g.tensor(dtype, spoil(g, shape if indices is None else indices.shape + shape[1:]), -1, 1)
            )
        elif port.name == "indices":
            inputs.append(g.operand(indices, index_dtype(g)))
        else:
            inputs.append(draw_hyperparameter(g, port.name, dtype))
    flags = {item.name: g.chance() for item in signature.attr if item.type == "bool"}
    update = g.op(op, *inputs, **flags)
    g.widen_reference()
    g.tolerate(2)
    return [variable.read(after=update) for variable in variables]
