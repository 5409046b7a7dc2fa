"""Keras's files: their layers, training and export, and what cannot be compiled."""

import json
import random
import subprocess
import zipfile

import numpy as np
import pytest

from conftest import ROOT
from formats.cases import check
from recorded_formats import list_compared, unpack

TRAINING = ["--minimize=y", "--loss=mse", "--learning-rate=0.1"]


def refuse(workspace, *arguments):
    return workspace.sluice("compile", *arguments, "-o", "program", status=1).stderr


def predict(workspace, *arguments):
    workspace.sluice("run", *arguments, "--", "--input=x=step.npz", "--output=y=y.npy")
    return np.load(workspace.folder / "y.npy")


@pytest.fixture
def step(workspace):
    forms = ["keras", "h5", "json", "weights.h5"]
    return np.load(unpack(workspace, "special/step.npz", *(f"special/trainable.{form}" for form in forms)))


@pytest.mark.parametrize("name", list_compared(".h5", ".keras"))
def test_a_model_gives_the_results_of_keras(workspace, name):
    assert check(workspace.compiler, unpack(workspace, name), workspace.folder) == ""


def test_each_way_to_store_a_model(workspace, step):
    with zipfile.ZipFile(workspace.folder / "trainable.keras") as archive:
        archive.extractall(workspace.folder / "folder")
        with zipfile.ZipFile(workspace.folder / "deflated", "w", zipfile.ZIP_DEFLATED) as deflated:
            for name in archive.namelist():
                deflated.writestr(name, archive.read(name))
    with_weights = [["trainable.json", f"--checkpoint=trainable.{form}"] for form in ("weights.h5", "h5")]
    for arguments in [["folder"], ["deflated"], *with_weights]:
        np.testing.assert_allclose(predict(workspace, *arguments), step["before"], atol=1e-6)


@pytest.mark.parametrize("form", ["keras", "h5"])
def test_a_step_of_training_is_that_of_keras_and_can_be_exported(workspace, step, form):
    model = f"trainable.{form}"
    workspace.sluice(
        "run", model, *TRAINING, "--", "--input=x=step.npz", "--input=labels=step.npz", "--save=run/model"
    )
    workspace.sluice("export", model, "--checkpoint=run", "-o", f"trained.{form}")
    for arguments in [[f"trained.{form}"], [model, "--checkpoint=run"]]:
        np.testing.assert_allclose(predict(workspace, *arguments), step["after"], atol=1e-5)
    assert model in workspace.sluice("export", model, "--checkpoint=run", "-o", model, status=1).stderr


@pytest.mark.parametrize(
    "name", ["adamw.keras", "rmsprop.h5", "momentum.keras", "adagrad.keras", "adadelta.h5", "adamax.keras"]
)
def test_training_follows_the_file_with_its_regularisers_and_constraints(workspace, name):
    model = unpack(workspace, f"special/compiled-{name}")
    assert check(workspace.compiler, model, workspace.folder, ["--minimize=y"]) == ""


def test_flags_stand_in_for_what_the_file_asks_for(workspace):
    model = unpack(workspace, "special/compiled-lion.keras")
    assert "the loss 'hinge'" in refuse(workspace, model, "--minimize=y")
    assert "the optimiser 'lion'" in refuse(workspace, model, "--minimize=y", "--loss=mse")
    flags = ["--minimize=y", "--loss=mse", "--optimizer=adamw", "--learning-rate=0.4", "--warmup=4"]
    call = ["--call=main", "--input=x=[[1,2]]", "--input=labels=[[0,0,0]]"]
    calls = [flag for step in range(6) for flag in [*call, f"--output=learning_rate={step}.npy"]]
    workspace.sluice("run", model, *flags, "--", *calls)
    rates = [np.load(workspace.folder / f"{step}.npy") for step in range(6)]
    np.testing.assert_allclose(rates, [0, 0.1, 0.2, 0.3, 0.4, 0.4], rtol=1e-6)


def test_images_are_augmented_in_training(workspace):
    model = unpack(workspace, "special/augmented.keras")
    assert check(workspace.compiler, model, workspace.folder, ["--bind=keras_learning_phase=true"]) == ""
    x = np.tile(np.float32([[1], [2]]), (200, 1, 1, 3))
    np.savez(workspace.folder / "step.npz", x=x)
    flipped = predict(
        workspace, unpack(workspace, "special/flip.keras"), "--bind=keras_learning_phase=true", "--seed=1"
    )
    assert (np.sort(flipped, axis=2) == x).all() and 0.35 < (flipped != x).mean() < 0.65


def test_an_augmentation_that_is_missing_is_not_skipped_unasked(workspace):
    model = unpack(workspace, "special/hue.keras")
    assert "not supported in training: random_hue" in refuse(workspace, model, *TRAINING)
    workspace.sluice("compile", model, *TRAINING, "--layer=RandomHue=x", "--stop-after=lower")


def test_a_custom_activation_takes_a_formula(workspace, step):
    model = json.loads((workspace.folder / "trainable.json").read_text())
    model["config"]["layers"][-1]["config"]["activation"] = "double"
    (workspace.folder / "custom.json").write_text(json.dumps(model))
    arguments = ["custom.json", "--checkpoint=trainable.weights.h5"]
    assert "--layer 'double=" in refuse(workspace, *arguments)
    np.testing.assert_allclose(
        predict(workspace, *arguments, "--layer=double=2*x"), 2 * step["before"], atol=1e-6
    )


def test_dropout_acts_only_in_training(workspace):
    model = unpack(workspace, "special/dropout.keras")
    np.savez(
        workspace.folder / "step.npz", x=np.ones((4, 1000), np.float32), labels=np.ones((4, 1000), np.float32)
    )
    assert (predict(workspace, model) == 1).all()
    workspace.sluice(
        "run",
        model,
        *TRAINING,
        "--",
        "--input=x=step.npz",
        "--input=labels=step.npz",
        "--output=y=y.npy",
        "--seed=1",
    )
    dropped = np.load(workspace.folder / "y.npy")
    np.testing.assert_allclose(np.unique(dropped), [0, 4 / 3], rtol=1e-6)
    assert 0.2 < (dropped == 0).mean() < 0.3


def test_a_lambda_is_refused_with_ways_forward_that_work(workspace):
    model = unpack(workspace, "special/lambda.h5")
    said = refuse(workspace, model)
    assert "--layer 'scale=" in said and "--feed scale/KerasLambda:0" in said
    for formula in ["scale=x / 127.5 - 1", "Lambda=-(1 - x[0] * 2 ** -1 / sqrt(63.75**2))"]:
        assert check(workspace.compiler, model, workspace.folder, ["--layer", formula]) == ""
    workspace.sluice("compile", model, "--feed=scale=?x2", "--fetch=y", "-o", "program")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("scale=x +", "needs a number, x or a function at its end"),
        ("scale=(x", "needs ')'"),
        ("scale=x x", "needs an operator at 'x'"),
        ("scale=open(x)", "unknown function 'open'"),
        ("scale=x[1]", "too few inputs"),
        ("scale=" + "(" * 10000, "less nesting"),
        ("other=x", "no layer has that name"),
    ],
    ids=range(7),
)
def test_a_wrong_formula(workspace, formula, message):
    assert message in refuse(workspace, unpack(workspace, "special/lambda.h5"), "--layer", formula)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trainable.weights.h5", "holds weights, but not the layers"),
        ("trainable.json", "but not their weights"),
        ("subclassed.keras", "of the class 'Subclassed'"),
        ("link.h5", "a link to another file"),
        ("storage.h5", "stored in another file"),
    ],
)
def test_what_is_missing_is_named(workspace, step, name, message):
    assert message in refuse(workspace, unpack(workspace, f"special/{name}"))


def test_a_custom_class_is_not_taken_for_the_built_in_one_of_its_name(workspace, step):
    model = json.loads((workspace.folder / "trainable.json").read_text())
    model["config"]["layers"][-1]["module"] = "my_layers"
    (workspace.folder / "custom.json").write_text(json.dumps(model))
    assert "the layer 'y' is unknown" in refuse(workspace, "custom.json", "--checkpoint=trainable.weights.h5")


@pytest.mark.parametrize("form", ["keras", "h5"])
def test_a_file_that_is_cut_short(workspace, step, form):
    content = (workspace.folder / f"trainable.{form}").read_bytes()
    (workspace.folder / "short").write_bytes(content[: len(content) * 2 // 3])
    assert "cut short" in refuse(workspace, "short")


def test_a_file_on_which_the_library_of_hdf5_crashes_or_hangs(workspace):
    for path in (ROOT / "test/fuzz/cases/keras").glob("damaged-*"):
        assert "its HDF5 data is damaged" in refuse(workspace, path)
    assert path


@pytest.mark.parametrize("seed", range(4))
def test_damage_ends_in_success_or_a_message(workspace, step, seed):
    draw, original = random.Random(seed), (workspace.folder / "trainable.h5").read_bytes()
    for _ in range(10):
        content = bytearray(original)
        for place in draw.sample([place for place, byte in enumerate(original) if byte], 3):
            content[place] = draw.randrange(256)
        (workspace.folder / "damaged").write_bytes(content)
        command = [workspace.compiler, "compile", "damaged", "--stop-after=lower"]
        done = subprocess.run(command, cwd=workspace.folder, capture_output=True, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and b"sluice: error:" in done.stderr)
