"""Generated image sets of many shapes, to which nothing was tuned."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage


@dataclass(frozen=True)
class Shape:
    """The smaller of its two sizes. The larger has ten times the images."""

    images: int
    height: int
    width: int
    classes: int = 5
    colour: bool = False
    deep: bool = False
    masked: bool = False
    more_classes: bool = False


SHAPES = {
    "30 images": Shape(30, 128, 128, 3),
    "32x32": Shape(5000, 32, 32, 10),
    "4000x3000 colour": Shape(2, 3000, 4000, 2, colour=True),
    "20 classes": Shape(200, 64, 64, 20, more_classes=True),
    "two classes": Shape(2000, 32, 32, 2),
    "16 bits": Shape(100, 128, 128, deep=True),
    "masks": Shape(100, 128, 128, masked=True),
}


def write_set(name, times, folder):
    """A manifest, written once. Images are overlapping crops of one field for each class."""
    shape, folder = SHAPES[name], folder / f"{name}-{times}"
    if folder.exists():
        return folder / "set.csv"
    folder.mkdir()
    classes = shape.classes * (times if shape.more_classes else 1)
    rng, rows = np.random.default_rng(0), ["path,label,mask"]
    y, x = np.ogrid[: shape.height, : shape.width]
    Image.fromarray(np.hypot(y / shape.height - 0.5, x / shape.width - 0.5) < 0.45).save(
        folder / "mask.png"
    )
    for label in range(classes):
        count = shape.images * times // classes
        slack = int(np.sqrt(count) * min(shape.width, 64) / 2)
        size = shape.height + slack, shape.width + slack, 3 if shape.colour else 1
        field = ndimage.gaussian_filter(
            rng.standard_normal(size, "f4"), (*rng.uniform(0.5, 2, 2), 0)
        )
        field = (0.5 + 0.12 * field / field.std()).clip(0, 1).squeeze()
        field = (field * 65535).astype("u2") if shape.deep else (field * 255).astype("u1")
        for i, place in enumerate(rng.choice(slack**2, count, replace=False)):
            top, left = divmod(place, slack)
            file = f"{label}-{i}.{'jpg' if shape.colour else 'png'}"
            crop = field[top : top + shape.height, left : left + shape.width]
            Image.fromarray(crop).save(folder / file, compress_level=1)
            rows.append(f"{file},{label},{'mask.png' * shape.masked}")
    (folder / "set.csv").write_text("\n".join(rows))
    return folder / "set.csv"
