"""A SavedModel's own functions, and the tensors in them. recordings/record_inner_tensors.py made them."""

from pathlib import Path

RECORDINGS = Path(__file__).with_name("recordings")
MODEL = RECORDINGS / "inner_tensors"


def compile_functions(workspace, *names):
    flags = [flag for name in names for flag in (f"--entry={name}", f"--signature={name}")]
    workspace.sluice("compile", MODEL, *flags, "-o", "model")


def printed(workspace, *flags):
    return workspace.execute("./model", *flags).stdout.splitlines()


def test_a_model_without_signatures_offers_each_trace(workspace):
    workspace.sluice("compile", RECORDINGS / "no_signature", "-o", "model")
    calls = ["--call=double", "--input=x=1.5", "--call=double_1", "--input=x=[3,4]"]
    assert printed(workspace, *calls) == ["output_0 float32[] = 3", "output_0 int32[2] = [6, 8]"]


def test_saved_functions_share_variables_and_tables(workspace):
    compile_functions(workspace, "scale", "shift", "look_up")
    calls = ["--call=shift", "--input=by=10", "--call=scale", "--input=x=[1,2]"]
    assert printed(workspace, *calls)[-1] == "output_0 float32[2] = [15, 17]"
    ids = printed(workspace, "--call=look_up", '--input=lines=["b z", "a"]')
    assert ids == ["ids.0 int32[3] = [2, -1, 1]", "ids.1 int64[3] = [0, 2, 3]"]


def test_a_loop_over_a_data_set_writes_a_variable(workspace):
    compile_functions(workspace, "add_batches")
    assert printed(workspace, "--input=x=[1,20,300]") == ["output_0 float32[] = 323"]


def test_a_checkpoint_has_a_variables_present_rank(workspace):
    compile_functions(workspace, "replace")
    assert printed(workspace, "--input=x=[[5,6]]", "--save=run/model") == ["output_0 float32[1] = [1]"]
    assert printed(workspace, "--input=x=[[7]]", "--restore=run") == ["output_0 float32[1,2] =", "[[5, 6]]"]
    assert printed(workspace, "--input=x=[[7]]", f"--restore={MODEL}/variables/variables") == [
        "output_0 float32[1] = [1]"
    ]


def test_the_parts_of_sparse_and_ragged_inputs(workspace):
    workspace.sluice("compile", MODEL, "-o", "model")
    parts = {
        "rows.0": [1, 2, 4],
        "rows.1": [0, 2, 3],
        "extra.indices": [[1]],
        "extra.values": [10],
        "extra.dense_shape": [2],
    }
    assert printed(workspace, *(f"--input={name}={value}" for name, value in parts.items())) == [
        "y float32[2] = [3, 14]"
    ]


def test_feeding_an_inner_tensor_cuts_off_an_op(workspace):
    entry = [MODEL, "--signature=call_python", "-o", "model"]
    assert "--feed saved_call/call_python/sine:0" in workspace.sluice("compile", *entry, status=1).stderr
    workspace.sluice("compile", *entry, "--feed=sine=?")
    assert printed(workspace, "--input=sine=[1,2]") == ["output_0 float32[2] = [-1, -2]"]


def test_fetching_and_binding_inner_tensors(workspace):
    flags = ["--signature=scale", "--fetch=product", "--bind=sum/ReadVariableOp=100"]
    workspace.sluice("compile", MODEL, *flags, "-o", "model")
    assert printed(workspace, "--input=x=[4]") == ["output_0 float32[1] = [108]", "product float32[1] = [8]"]


def test_inspect_lists_inner_tensors(workspace):
    listed = workspace.sluice("inspect", MODEL, "--nodes=SparseToDense").stdout
    [row] = (line.split() for line in listed.splitlines() if line.endswith("SparseToDense"))
    assert row == ["PartitionedCall/PartitionedCall/SparseToDense:0", "float32[?]", "SparseToDense"]
