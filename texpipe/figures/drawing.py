"""What all figures share. They never pass through pyplot unless the user's axes do."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from texpipe.store.datasets import SIGNATURE

_LONGEST_NAME = 32


def literal(name: Any) -> str:
    """A user's name as text that matplotlib takes literally, and short enough for a figure."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    half = _LONGEST_NAME // 2
    text = text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def colours(count: int) -> np.ndarray:
    """Distinct colours, as rows of red, green and blue."""
    if count <= 20:
        table = np.array(mpl.colormaps["tab20"](range(20)))[:, :3]
        return np.vstack([table[::2], table[1::2]])[:count]
    number = np.arange(count)
    hues = number * 0.618034 % 1, 0.95 - 0.25 * (number % 3), 1 - 0.3 * (number % 2)
    return mpl.colors.hsv_to_rgb(np.column_stack(hues))


@contextmanager
def _any_script() -> Iterator[None]:
    """Names may be in a script that the bundled font lacks; in SVG the browser supplies it."""
    with warnings.catch_warnings(), mpl.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield


def to_png(figure: Figure, dpi: int = 100) -> bytes:
    with _any_script():
        figure.savefig(
            buffer := io.BytesIO(),
            format="png",
            dpi=dpi,
            bbox_inches="tight",
            metadata={"Software": SIGNATURE},
        )
    return buffer.getvalue()


def to_svg(figure: Figure) -> bytes:
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with _any_script():
        figure.savefig(buffer := io.BytesIO(), format="svg", bbox_inches="tight", metadata=blank)
    return buffer.getvalue()
