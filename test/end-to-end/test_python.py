"""The Python package. None of this needs TensorFlow."""

import gc
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import sluice
from conftest import ROOT
from text_graphs import constant, loop, meta_graph, node, placeholder, signature, variable

EXAMPLES = ROOT / "docs/examples"
MODELS = Path(__file__).with_name("models")
COUNTER = (
    placeholder("in/x", -1)
    + placeholder("y", -1)
    + node("sum", "Add", "in/x", "y")
    + node("difference", "Sub", "in/x", "y")
    + variable("total", 1.0, 2)
    + node("grow", "AssignAdd", "total", "y")
    + placeholder("first")
    + constant("limit", 100.0)
    + constant("two", 2.0)
    + loop("up", "first", "limit", ["Mul", "two"])
    + node("text", "Placeholder", T=None, dtype="type: DT_STRING", shape="shape { dim { size: -1 } }")
    + node("upper", "StringUpper", "text", T=None)
    + "versions { producer: 1994 }"
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SLUICE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    (folder / "graph.pbtxt").write_text(COUNTER)
    entries = {
        "both": sluice.Entry(feed=["in/x", "y"], fetch=["sum", "difference"]),
        "grow": sluice.Entry(feed="y", fetch="grow"),
        "double up": sluice.Entry(feed={"first": ()}, fetch="up"),
        "upper": sluice.Entry(feed="text", fetch="upper"),
    }
    sluice.compile(
        folder / "graph.pbtxt", entries=entries, init="total/Assign", output=folder / "libcounter.so"
    )
    return folder / "libcounter.so"


def test_a_model_is_compiled_once_into_the_cache(cache):
    for _ in range(2):
        model = sluice.compile(EXAMPLES / "xor.pbtxt", feed="bits", fetch="probability")
        np.testing.assert_allclose(model([[0, 1], [1, 1]]), [[0.9933072], [0.0066929]], atol=1e-6)
    assert len(list(cache.rglob("llvmcache-*"))) == 1
    assert model.main.inputs[0].shape == (None, 2) and model.main.inputs[0].dtype == np.float32


def test_a_saved_model_needs_no_arguments():
    with pytest.warns(sluice.CompileWarning, match="is skipped"):
        model = sluice.compile(MODELS / "tf2_saved_model")
    [spec] = model.serving_default.inputs
    results = model(np.zeros([size or 5 for size in spec.shape]))
    assert (5, 3) in [value.shape for value in results.values()]


def test_inputs_come_by_place_by_name_or_as_a_dict(library):
    both = sluice.load(library).both
    for results in [both([3], [1]), both(y=[1], in_x=[3]), both({"in/x:0": [3], "y": [1]})]:
        assert {name.removesuffix(":0"): list(value) for name, value in results.items()} == {
            "sum": [4],
            "difference": [2],
        }
    with pytest.raises(TypeError, match="needs 'y"):
        both([3])
    with pytest.raises(TypeError, match="did you mean 'in/x"):
        both({"in/z": [3], "y": [1]})


def test_any_layout_and_dlpack(library):
    class Lender:
        def __dlpack__(self, **options):
            return numbers.__dlpack__(**options)

        def __dlpack_device__(self):
            return numbers.__dlpack_device__()

    numbers = np.arange(6, dtype=np.float32)
    total, _ = sluice.load(library).both(Lender(), numbers[::-1]).values()
    assert list(np.from_dlpack(total)) == [5] * 6 and not total.flags.owndata
    spec = sluice.load(library).grow.inputs[0]
    assert np.shares_memory(sluice.tensors.lend(spec, Lender()), numbers)


def test_strings(library):
    assert list(sluice.load(library).upper(["a\0", b"\xffb", ""])) == [b"A\0", b"\xffB", b""]


def test_variables_are_read_set_saved_and_restored(library, tmp_path):
    model = sluice.load(library)
    assert list(model.variables) == ["total"] and list(model.grow([1, 2])) == [2, 3]
    model.save(tmp_path / "saved")
    model.set("total", [7, 8])
    assert list(model.get("total")) == [7, 8] and list(sluice.load(library).get("total")) == [1, 1]
    model.restore(tmp_path)
    assert list(model.get("total:0")) == [2, 3]
    model.reset()
    assert list(model.get("total")) == [1, 1]


def test_statuses_are_exceptions(library, tmp_path):
    model = sluice.load(library, timeout=0.02)
    for kind, words, fail in [
        (sluice.errors.InvalidArgumentError, "'sum'|'difference'", lambda: model.both([1, 2], [1, 2, 3])),
        (sluice.errors.InvalidArgumentError, "must be float32", lambda: model.grow([1j, 2j])),
        (sluice.errors.NotFoundError, "nothing", lambda: model.get("nothing")),
        (sluice.errors.NotFoundError, "absent", lambda: model.restore(tmp_path / "absent")),
        (sluice.errors.DeadlineExceededError, "DEADLINE", lambda: model.double_up(0)),
        (AttributeError, "did you mean 'grow'", lambda: model.grew),
        (OSError, "cannot load", lambda: sluice.load(__file__)),
        (
            sluice.CompileError,
            "probability",
            lambda: sluice.compile(EXAMPLES / "xor.pbtxt", fetch="probabilty"),
        ),
    ]:
        with pytest.raises(kind, match=words):
            fail()
    assert model.double_up(1) == 128


def test_a_call_lets_go_of_the_interpreter_and_can_be_cancelled(library):
    def loop_for_ever():
        with pytest.raises(sluice.errors.CancelledError):
            model.double_up(0)
        ended.append(True)

    model, ended = sluice.load(library), []
    thread = threading.Thread(target=loop_for_ever)
    thread.start()
    while thread.is_alive():
        time.sleep(0.01)
        model.cancel()
    assert ended


def test_a_result_outlives_its_model(library):
    with sluice.load(library) as model:
        result = model.grow([1, 2])
    with pytest.raises(sluice.errors.FailedPreconditionError, match="closed"):
        model.grow([1, 2])
    del model
    gc.collect()
    assert list(result) == [2, 3]


def test_a_library_that_is_replaced_is_loaded_anew(tmp_path):
    def build(fetch):
        return sluice.compile(
            tmp_path / "graph.pbtxt", feed=["in/x", "y"], fetch=fetch, output=tmp_path / "m.so"
        )

    (tmp_path / "graph.pbtxt").write_text(COUNTER)
    first, second = build("sum"), build("difference")
    assert (first([3], [1]), second([3], [1])) == (4, 2)


def test_a_session_keeps_its_variables_between_interpreted_and_compiled_runs(cache):
    with sluice.Session(graph=EXAMPLES / "stuck_rate.pb") as session:
        with pytest.raises(sluice.errors.FailedPreconditionError, match="global_step"):
            session.run("global_step:0")
        assert session.run("init") is None and not list(cache.rglob("llvmcache-*"))
        for _ in range(4):
            session.run("train")
        assert len(list(cache.rglob("llvmcache-*"))) == 1
        state = session.run({"step": "global_step:0", "more": [("w:0",), "rate:0"]})
    assert state == {"step": 4, "more": [(pytest.approx(0.8 * 0.9 * 0.95 * 0.975),), pytest.approx(0.1 / 16)]}
    with pytest.raises(RuntimeError, match="closed"):
        session.run("w:0")


def test_a_session_takes_any_rank_and_feeds_inner_tensors():
    session = sluice.Session(graph=(EXAMPLES / "running_sum.pb").read_bytes())
    assert session.run("new_total:0", {"total:0": 1, "sample:0": 2.5}) == 3.5
    assert session.run("new_total:0", {"new_total:0": 7}) == 7
    with pytest.raises(sluice.errors.InvalidArgumentError, match="sample"):
        session.run("new_total:0", {"total:0": 1})
    with pytest.raises(ValueError, match="no node 'absent'"):
        session.run("absent:0")


def make_square(name, source):
    field = sluice.wire.write_field
    is_float = field(5, field(1, b"T") + field(2, b"\x30\x01"))
    return field(1, field(1, name.encode()) + field(2, b"Square") + field(3, source.encode()) + is_float)


def test_a_session_is_extended_and_warns_when_that_goes_on():
    session = sluice.Session(graph=EXAMPLES / "stuck_rate.pb")
    session.run("init")
    session.run("train")
    with pytest.warns(sluice.GrowingGraphWarning, match=r"'square4' \(Square\)"):
        for index in range(5):
            session.extend(make_square(f"square{index}", "w"))
            assert session.run(f"square{index}:0") == pytest.approx(0.64)
    with pytest.raises(ValueError, match="already has another node 'square0'"):
        session.extend(make_square("square0", "rate"))


def test_a_restore_warns_of_state_that_the_checkpoint_lacks(tmp_path):
    graph = ROOT / "docs/examples/running_sum.pb"
    sluice.compile(graph, feed=["sample", "total"], fetch="new_total").save(tmp_path / "model")
    stream = sluice.compile(graph, feed="sample", fetch="new_total", flags=["--state=total=new_total"])
    with pytest.warns(UserWarning, match="starts afresh.*total"):
        stream.restore(tmp_path)


def test_a_signatures_inputs_cannot_be_swapped_by_mistake(tmp_path):
    graph = placeholder("ids", 2) + placeholder("mask", 2) + node("y", "Sub", "ids", "mask")
    inputs = {"input_ids": "ids:0", "attention_mask": "mask:0"}
    signatures = [signature(key, inputs, {"y": "y:0"}) for key in ["serving_default", "other"]]
    (tmp_path / "saved_model.pbtxt").write_text(f"meta_graphs {{ {meta_graph(graph, *signatures)} }}")
    model = sluice.compile(tmp_path, output=tmp_path / "libmodel.so")
    for function in [model, model.other, sluice.load(tmp_path / "libmodel.so")]:
        assert function(input_ids=[5, 6], attention_mask=[1, 1]).tolist() == [4, 5]
        with pytest.raises(TypeError, match="easy to swap"):
            function([5, 6], [1, 1])
