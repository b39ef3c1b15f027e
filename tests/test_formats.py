"""What releases stored must keep opening. Never regenerate a fixture; add one for a new format.

`0.1.0.zip` holds a store with an image set and a run of `IMAGES`. `0.2.0.zip` holds a model of
each method and classifier trained on them, what each predicted for `NEW`, and a sweep's results.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import texpipe
from tests.helpers import texture
from texpipe.store.imageset import ImageSet
from texpipe.store.records import Store

IMAGES = [np.dstack([texture([i, band], 1 + i % 2) for band in range(3)]) for i in range(8)]
LABELS = ["fine", "coarse"] * 4
NEW = [np.dstack([texture([i, band], 0.8 + i / 3) for band in range(3)]) for i in range(4)]


def unpacked(release, folder):
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / f"{release}.zip", folder / release)
    return folder / release


def test_a_store_of_0_1_opens_whole_and_goes_on_working(tmp_path):
    store = unpacked("0.1.0", tmp_path)
    [source] = store.glob("sources/*")
    images = ImageSet(Store.open(store), source.read_text())
    np.testing.assert_array_equal([p.pixels for p in images.read(np.arange(8))], IMAGES)
    assert images.column("label").tolist() == LABELS

    [run] = texpipe.runs(store=store).to_dict("records")
    assert texpipe.histograms(store / f"runs/{run['run']}.zarr", store=store).shape == (8, 4)
    texpipe.report("fixture", tmp_path / "r.html", store=store)
    assert f"jet-texton reaches {run['accuracy']:.2%}" in (tmp_path / "r.html").read_text()

    packs = list(store.glob("pixels/*"))
    texpipe.evaluate(texpipe.Images(IMAGES, LABELS, name="fixture"), "lbp", splits=2, store=store)
    assert list(store.glob("pixels/*")) == packs
    assert texpipe.history("fixture", store=store).sizes["run"] == 2


def test_the_models_and_results_of_0_2_open_and_say_the_same(tmp_path):
    folder = unpacked("0.2.0", tmp_path)
    said = json.loads((folder / "predictions.json").read_text())
    assert len(said) == 6
    for name, expected in said.items():
        found = texpipe.predict(folder / name, NEW)
        np.testing.assert_allclose(found["probability"], expected["probability"], atol=0.02)
        np.testing.assert_allclose(found["novelty"], expected["novelty"], rtol=0.02)
    texpipe.report(folder / "results.zarr", tmp_path / "r.html")
    assert "Sweeps" in (tmp_path / "r.html").read_text()
