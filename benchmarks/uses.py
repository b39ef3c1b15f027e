"""How well a model knows its own mind, and how well it maps."""

from functools import partial

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

import texpipe
from benchmarks.measure import data_folder, note

REPEATS = 5


def read(name):
    """Arrays, labels, and whether each is on the training side of a fixed split."""
    source = data_folder(name)
    if source.is_dir():
        files = sorted(source.glob("*/*.png"))
        table = pd.DataFrame({"path": files, "label": [f.parent.name for f in files], "split": ""})
    else:
        table = pd.read_csv(source)
    arrays = pd.Series([np.asarray(Image.open(source.parent / path)) for path in table["path"]])
    return arrays, table["label"].to_numpy(), (table["split"] == "train").to_numpy()


def predictions(arrays, labels, train, test):
    model = texpipe.train(texpipe.Images(list(arrays[train]), labels[train]))
    return texpipe.predict(model, list(arrays[test]))


def calibration_error(confidence, right, bins=15):
    which = np.minimum(confidence * bins, bins - 1).astype(int)
    return np.abs(np.bincount(which, confidence - right)).sum() / len(right)


def calibration(name):
    arrays, labels, fixed = read(name)
    shuffles = (pd.Series(labels).sample(frac=1, random_state=seed) for seed in range(REPEATS))
    ten_a_class = (np.isin(arrays.index, order.groupby(order).head(10).index) for order in shuffles)
    errors = []
    for train in [fixed] if fixed.any() else ten_a_class:
        found = predictions(arrays, labels, train, ~train)
        errors.append(
            calibration_error(found["confidence"].values, found["label"].values == labels[~train])
        )
    note(
        f"calibration error, {name}",
        f"{np.mean(errors):.3f}, worst {max(errors):.3f} (target 0.05)",
    )
    return max(errors) < 0.05


def novelty(name):
    arrays, labels, train = read(name)
    classes, scores = np.unique(labels), []
    for seed in range(REPEATS):
        unknown = np.isin(
            labels, np.random.default_rng(seed).permutation(classes)[: len(classes) // 4]
        )
        found, truth = predictions(arrays, labels, train & ~unknown, ~train), unknown[~train]
        flags = found["is_novel"].values
        scores.append(
            [roc_auc_score(truth, found["novelty"]), flags[truth].mean(), flags[~truth].mean()]
        )
    area, caught, false = np.mean(scores, axis=0)
    worst = min(score[0] for score in scores)
    note(
        f"novelty AUROC, {name}",
        f"{area:.3f}, worst {worst:.3f} (target 0.95); "
        f"flags {caught:.0%} of unknown, {false:.1%} of known",
    )
    return area >= 0.95


def brodatz():
    """The plates, and a model of 64-pixel tiles from their left halves."""
    plates = [
        np.asarray(Image.open(f).convert("L"))
        for f in sorted(data_folder("brodatz32").glob("*.gif"))
    ]
    tiles = [
        p[y : y + 64, x : x + 64]
        for p in plates
        for y in range(0, 640, 64)
        for x in range(0, 320, 64)
    ]
    return plates, texpipe.train(
        texpipe.Images(tiles, [f"{i // 50:02}" for i in range(len(tiles))])
    )


def mosaic(plates, rows, columns, seed):
    """Regions of 300 pixels from the right halves, and their classes. Plates are used in turn."""
    rng = np.random.default_rng(seed)
    order = np.resize(rng.permutation(len(plates)), (rows, columns))
    regions = [
        [plates[i][(top := rng.integers(340)) : top + 300, 330:630] for i in row] for row in order
    ]
    return np.block(regions), order


def mapping():
    (plates, model), shares = brodatz(), []
    for seed in range(3):
        image, order = mosaic(plates, 4, 8, seed)
        found = texpipe.map(model, image)
        cell = np.ones((found.attrs["cell"],) * 2, int)
        shares.append(np.mean(np.kron(found["label"], cell) == np.kron(order, np.ones((300, 300)))))
    note(
        "mosaics of all 32 Brodatz plates",
        f"{np.mean(shares):.2%} of pixels, worst {min(shares):.2%} (target 95%)",
    )
    return min(shares) >= 0.95


CHECKS = {
    **{
        f"calibration {name}": partial(calibration, name)
        for name in ("kth-tips-grey", "outex13.csv")
    },
    **{f"novelty {name}": partial(novelty, name) for name in ("outex13.csv", "vistex54.csv")},
    "map brodatz32": mapping,
}
