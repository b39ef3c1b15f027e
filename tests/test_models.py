import csv
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import zarr

import texpipe
from tests.helpers import EASY, LIGHT_METHODS, QUICK, QUICK_LSTM, run_cli, save, texture, write_set
from tests.servers import local_cluster
from texpipe import TexpipeError
from texpipe.methods.table import CLASSIFIERS
from texpipe.pipeline import prediction
from texpipe.pipeline.model import Model
from texpipe.store.predictions import as_text

SMALL = QUICK | QUICK_LSTM | {f"{name}.sample": 1000 for name in ("mr8", "patch")}
IN_A_NEW_PROCESS = """
import json, sys, texpipe
print(json.dumps([texpipe.predict(m, sys.argv[1]).label.values.tolist() for m in sys.argv[2:]]))
"""


def colour(seed, grain=1):
    return np.dstack([texture([seed, band], grain, (40, 40)) for band in range(3)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    grains = {"coarse": 2, "fine": 0.5, "streaked": (0.6, 3)}
    return texpipe.train(write_set(folder / "set", grains, 12, (40, 40)), store=folder / "store")


def rows_of(file):
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def check_models_repeat_the_evaluation(source, methods, settings, folder):
    import subprocess
    import sys

    results = texpipe.evaluate(source, methods, splits=2, seed=3, settings=settings).isel(split=1)
    table = pd.DataFrame({"path": results["path"].values, "label": results["label"].values})
    table[results["is_train"].values].to_csv(source / "train.csv", index=False)
    table[results["is_test"].values].to_csv(source / "test.csv", index=False)
    models = [folder / f"{number}.zarr" for number in range(len(methods))]
    for method, location in zip(methods, models, strict=True):
        # In another store, so that nothing is simply taken from the evaluation's cache.
        texpipe.train(
            source / "train.csv",
            method,
            model=location,
            seed=3,
            settings=settings,
            store=folder / "other",
        )
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, source / "test.csv", *models]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    expected = results["predicted_label"].values[
        results["predicted"].values[:, results["is_test"].values]
    ]
    assert dict(zip(methods, found, strict=True)) == dict(
        zip(methods, expected.tolist(), strict=True)
    )
    return results


def test_a_saved_model_predicts_what_evaluate_did(source, tmp_path):
    methods = [
        *LIGHT_METHODS,
        *(f"jet-texton+{c}" for c in CLASSIFIERS),
        "jet-covariance,jet-texton",
    ]
    results = check_models_repeat_the_evaluation(source, methods, SMALL, tmp_path)
    assert (results["accuracy"] < 1).sum() > len(methods) / 2


def test_every_kind_of_source_gives_the_same_answers(model, tmp_path):
    arrays = [texture(100 + i, grain, (40, 44)) for i, grain in enumerate([2, 0.5, (3, 0.6), 2])]
    files = [save(tmp_path / "new" / "deep" / f"{i}.PNG", array) for i, array in enumerate(arrays)]
    (tmp_path / "new" / "notes.txt").write_text("not an image")
    (tmp_path / "list.csv").write_text("New batch\n\nPath\n" + "\n".join(map(str, files)))
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("weights.csv", "poids;é\n".encode("latin-1"))
        for file in files:
            archive.write(file, file.name)
    expected = [model.predict(array) for array in arrays]
    assert [one.label for one in expected] == ["coarse", "fine", "streaked", "coarse"]
    for source in tmp_path / "new", tmp_path / "list.csv", tmp_path / "new.zip", arrays:
        found = texpipe.predict(model, source)
        np.testing.assert_allclose(found["probability"], [one.probabilities for one in expected])
        np.testing.assert_allclose(found["novelty"], [one.novelty for one in expected])
        assert found["runner_up"].values.tolist() == [one.runner_up for one in expected]
    for one in files[1], arrays[1], np.dstack([arrays[1]] * 3):
        assert texpipe.predict(model, one)["label"].item() == "fine"


@pytest.mark.slow
def test_prediction_and_maps_on_worker_processes(model, source):
    image = texture(0, 2, (150, 170))
    with local_cluster(2) as client:
        labels = texpipe.predict(model, source, scheduler=client)
        cells = texpipe.map(model, image, block=64, scheduler=client)
    assert labels.equals(texpipe.predict(model, source))
    assert cells.equals(texpipe.map(model, image))


@pytest.mark.parametrize("method", ["jet-covariance", "jet-texton", "lstm2d"])
def test_an_unknown_texture_is_flagged_and_known_ones_are_not(tmp_path, method):
    grains = {"coarse": 2, "fine": 0.5}
    trained = texpipe.train(
        write_set(tmp_path / "set", grains, 20, (40, 40)), method, settings=SMALL
    )
    known = [texture(i, grain, (40, 40)) for i in range(10) for grain in grains.values()]
    stripes = np.uint8(np.arange(40) % 8 < 4)[None].repeat(40, axis=0) * 200
    flags = texpipe.predict(trained, [stripes, stripes * 0, *known])["is_novel"].values
    assert flags[:2].all()
    assert flags[2:].mean() <= 0.2


def test_calibration_respects_groups():
    """The labels mean nothing beyond each specimen, which only held-out specimens show."""
    arrays = [
        texture(i % 16, 1, (40, 40)) // 2 + texture(100 + i, 1, (40, 40)) // 16 for i in range(96)
    ]
    held_out = [
        texpipe.train(texpipe.Images(arrays, np.arange(96) % 2, groups)).about["held_out_accuracy"]
        for groups in (np.arange(96) % 16, None)
    ]
    assert held_out[0] < 0.7 and held_out[1] == 1


def test_one_image_a_class_trains_and_says_what_is_missing():
    trained = texpipe.train(
        texpipe.Images([texture(0, 0.5, (64, 64)), texture(1, 3, (64, 64))], "ab")
    )
    assert "Nothing could be held out" in trained.about["notes"][0]
    assert trained.predict(texture(5, 3, (64, 64)))[0::4] == ("b", False)


def test_images_that_cannot_fit_are_named(model, tmp_path):
    grey = texture(1, 0.5, (40, 40))
    assert model.predict(np.dstack([grey, grey, grey // 2])).label == "fine"
    with pytest.raises(TexpipeError, match="has 5 bands, and the model needs 1 or 3"):
        model.predict(np.dstack([grey] * 5))
    with pytest.raises(TexpipeError, match="where white is 1"):
        model.predict(grey.astype(float))
    assert model.predict(grey / 255).label == "fine"

    coloured = texpipe.train(texpipe.Images([colour(i, 1 + i % 2) for i in range(6)], "ab" * 3))
    save(tmp_path / "new" / "grey.png", grey)
    save(tmp_path / "new" / "colourless.png", np.dstack([grey] * 3))
    with pytest.raises(TexpipeError, match=r"1 of the files .*\n  grey\.png: it has 1 band, and"):
        texpipe.predict(coloured, tmp_path / "new", out=tmp_path / "p.csv")
    assert not (tmp_path / "p.csv").exists()
    found = texpipe.predict(coloured, tmp_path / "new", settings={"images.skip_unreadable": True})
    assert (found["path"].item(), list(found.attrs["skipped"])) == ("colourless.png", ["grey.png"])


def test_a_model_reads_files_as_its_training_did():
    arrays = [
        np.dstack([colour(i), texture(i, 0.5 + 2 * (i % 2), (40, 40))]).astype("u2") * 16
        for i in range(10)
    ]
    settings = {"images.bands": "3", "images.white": 4095}
    trained = texpipe.train(texpipe.Images(arrays[:8], "ab" * 4), settings=settings)
    found = texpipe.predict(trained, arrays[8:])
    assert found["label"].values.tolist() == ["a", "b"]
    assert found["novelty"].max() < 2


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t-2+3", "'\t'-2+3"),
        ("a;+cmd|x", "a;'+cmd|x"),
        ("'=x", "''=x"),
        ("-20", "-20"),
        ("semi-gloss", "semi-gloss"),
    ],
)
def test_names_stay_text_in_a_spreadsheet(name, written):
    assert as_text(name) == written


def test_the_commands(tmp_path):
    source = write_set(tmp_path / "set", {"=coarse": 2, "fine": 0.5}, shape=(40, 40))
    model, out = tmp_path / "m.zarr", tmp_path / "p.csv"
    assert (
        "Trained jet-covariance on 16 images" in run_cli("train", source, "--model", model).stdout
    )
    assert "Labelled 16 images" in run_cli("predict", model, source, "--out", out).stdout
    rows = rows_of(out)
    assert list(rows[0])[:3] == ["path", "label", "confidence"]
    assert (rows[0]["path"], rows[0]["label"], rows[0]["runner_up"]) == (
        "'=coarse/0.png",
        "'=coarse",
        "fine",
    )
    printed = run_cli("predict", model, source / "fine" / "1.png").stdout
    assert printed.splitlines()[1].startswith("1.png,fine,")


def test_nothing_of_the_users_is_replaced(model, source, tmp_path):
    (manifest := tmp_path / "list.csv").write_text("path,label\nimages/a/0.png,a\n")
    for out in manifest, source:
        with pytest.raises(TexpipeError, match="not replaced"):
            texpipe.predict(model, manifest, out=out)
        with pytest.raises(TexpipeError, match="not replaced"):
            texpipe.train(source, model=out)
    assert manifest.read_text().endswith("0.png,a\n")


def test_a_failed_save_keeps_the_earlier_model(model, tmp_path, monkeypatch):
    from texpipe.store import datasets

    model.save(tmp_path / "m.zarr")

    def half(files, folder, contents, names):
        files.pipe_file(f"{folder}/{names[0]}", b"")
        raise OSError("the disk is full")

    monkeypatch.setattr(datasets, "_write_files", half)
    with pytest.raises(OSError, match="full"):
        Model(model.about | {"method": "other"}, model.arrays).save(tmp_path / "m.zarr")
    assert texpipe.load_model(tmp_path / "m.zarr").digest == model.digest
    assert [path.name for path in tmp_path.iterdir()] == ["m.zarr"]


def test_a_model_is_numbers_and_json_and_damage_shows(model, tmp_path):
    model.save(location := tmp_path / "m.zarr")
    group = zarr.open_group(location, mode="r")
    assert {array.dtype.kind for _, array in group.arrays()} <= set("if")
    assert group.attrs["model"]["classes"] == ["coarse", "fine", "streaked"]
    shutil.rmtree(location / "recipe.0.classifier0.vectors" / "c")
    with pytest.raises(TexpipeError, match="does not match its checksum"):
        texpipe.load_model(location)
    with pytest.raises(TexpipeError, match="is not a texpipe model"):
        texpipe.load_model(tmp_path)


@pytest.mark.parametrize("name", ["classifier0.bounds", "classifier0.norms", "features0.matrix"])
def test_arrays_that_do_not_fit_together_never_reach_a_kernel(model, tmp_path, name):
    array = model.arrays[f"recipe.0.{name}"]
    wrong = array * 1000 if name.endswith("bounds") else array[..., :-16]
    Model(model.about, model.arrays | {f"recipe.0.{name}": wrong}).save(tmp_path / "m.zarr")
    with pytest.raises(TexpipeError, match="is damaged"):
        texpipe.load_model(tmp_path / "m.zarr")


def test_only_new_files_are_labelled_and_a_crash_loses_and_repeats_none(
    model, tmp_path, monkeypatch
):
    folder, out = tmp_path / "in", tmp_path / "p.csv"
    folder.mkdir()

    def run():
        lenient = {"images.skip_unreadable": True}
        return texpipe.predict(model, folder, out=out, only_new=True, settings=lenient)[
            "path"
        ].values.tolist()

    assert run() == []
    names = [f"={i}.png" for i in range(7)]
    for i, name in enumerate(names):
        save(folder / name, texture(i))
    monkeypatch.setattr(prediction, "FILES_A_COMMIT", 3)
    with monkeypatch.context() as patch:
        writes = iter([prediction.write_csv])
        patch.setattr(prediction, "write_csv", lambda *arguments: next(writes)(*arguments))
        with pytest.raises(StopIteration):
            run()
    assert len(rows_of(out)) == 3

    whole = (folder / names[6]).read_bytes()
    (folder / names[6]).write_bytes(whole[:200])
    assert run() == names[3:6]
    (folder / names[6]).write_bytes(whole)
    assert run() == names[6:]
    assert run() == []
    assert [row["path"] for row in rows_of(out)] == [f"'{name}" for name in names]
    save(folder / names[0], texture(99))
    assert run() == names[:1]


def test_train_takes_one_method(tmp_path):
    with pytest.raises(TexpipeError, match="A model has one method"):
        texpipe.train(
            write_set(tmp_path / "set", EASY), settings={"method": ["jet-texton", "lstm2d"]}
        )
