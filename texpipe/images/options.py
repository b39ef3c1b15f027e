"""The `images` section of the settings, and the limits on input."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, field_validator

from texpipe.methods.base import Options

MAX_PIXELS = 1_000_000_000
MAX_IMAGE_BYTES = 8 * 2**30
MAX_CLASSES = 2000
# An archive may expand to this many times its size, or to the allowance if that is more.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 2**30


def _comma_list(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip("[]() ").replace(",", " ").split()
    return [value] if isinstance(value, int) else value


class ImageOptions(Options):
    pattern: str | None = Field(
        None, description="Regular expression whose groups `label` and `group` read a file's name"
    )
    tile: int | None = Field(None, ge=4, description="Cut each picture into tiles of this side")
    bands: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_comma_list)] | None = Field(
        None, min_length=1, description="The bands to keep, counted from 0"
    )
    white: float | None = Field(
        None, gt=0, description="The value of full intensity, such as 4095 for 12 bits inside 16"
    )
    pages: Literal["bands", "images"] | None = Field(
        None, description="What the pages of a multi-page file are"
    )
    skip_unreadable: bool = Field(False, description="Carry on without files that cannot be read")

    late_settings: ClassVar[frozenset[str]] = frozenset({"pattern", "skip_unreadable"})

    @field_validator("pattern")
    @classmethod
    def _names_a_group(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            try:
                names = set(re.compile(pattern).groupindex)
            except re.error as error:
                raise ValueError(f"not a regular expression: {error}") from error
            if not names or names - {"label", "group"}:
                raise ValueError("it must capture (?P<label>...), (?P<group>...) or both")
        return pattern
