"""VZ-Patch (Varma and Zisserman 2009): the raw pixels around each pixel, in place of filters."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from texpipe.methods.jets import weber
from texpipe.methods.picture import Picture
from texpipe.methods.textons import Dictionary

_PIXELS_AT_ONCE = 1 << 16


class Patch(Dictionary):
    k: int = Field(40, ge=1, le=1000, description="Textons a class")
    radius: int = Field(2, ge=1, le=4, description="Pixels on each side of the centre")

    @property
    def _side(self) -> int:
        return 2 * self.radius + 1

    @property
    def components(self) -> Sequence[str]:
        return [f"y{y} x{x}" for y, x in np.ndindex(self._side, self._side)]

    def basis(self) -> np.ndarray:
        return np.eye(self._side**2).reshape(-1, self._side, self._side)

    def responses(self, picture: Picture) -> Iterator[np.ndarray]:
        for grey, rows, mask in picture.standardised(self.radius):
            padded = np.pad(grey, self.radius, "symmetric")
            shifts = np.lib.stride_tricks.sliding_window_view(padded, grey.shape)[:, :, rows]
            step = _PIXELS_AT_ONCE // grey.shape[1] + 1
            for top in range(0, shifts.shape[2], step):
                found = weber(shifts[:, :, top : top + step].reshape(self._side**2, -1))
                yield found if mask is None else found[:, mask[top : top + step].ravel()]
