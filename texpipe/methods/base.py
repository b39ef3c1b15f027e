"""What the pipeline knows about a method. Each class holds its own settings as fields."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from texpipe.methods.picture import Picture

Arrays = dict[str, np.ndarray]


class Options(BaseModel):
    """A section of the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Raised whenever the same settings give another output, so that caches are not reused.
    version: ClassVar[int] = 1
    # Settings that are read only after the costly, cached step: changing them reuses it.
    late_settings: ClassVar[frozenset[str]] = frozenset()

    @field_validator("*", mode="before")
    @classmethod
    def _choices_in_any_case(cls, value: Any, about: ValidationInfo) -> Any:
        is_choice = "Literal" in str(cls.model_fields[str(about.field_name)].annotation)
        return value.strip().lower() if is_choice and isinstance(value, str) else value

    def identity(self) -> list[Any]:
        """Everything that determines the output, as JSON."""
        return [type(self).__name__, self.version, self.model_dump(mode="json")]

    def early_identity(self) -> list[Any]:
        """Everything that determines the cached step."""
        settings = self.model_dump(mode="json", exclude=set(self.late_settings))
        return [type(self).__name__, self.version, settings]


class Features(Options):
    """A vector for each image, for a classifier to follow."""

    def adapt(self, vectors: np.ndarray, labels: np.ndarray) -> Arrays:
        """Learn from the training vectors whatever `transform` needs."""
        return {}

    def transform(self, learned: Arrays, vectors: np.ndarray) -> np.ndarray:
        """The vectors as the classifier sees them."""
        return vectors


class Descriptor(Features):
    """Features of one image alone, which are computed once and serve every split."""

    @abstractmethod
    def describe(self, pictures: Sequence[Picture], bands: int) -> np.ndarray:
        """Vectors shaped (pictures, features). `bands` is the most that any image has."""


class Classifier(Options):
    @abstractmethod
    def fit(self, vectors: np.ndarray, labels: np.ndarray) -> Arrays:
        """Learn from vectors whose labels are 0 to classes - 1, all present."""

    @abstractmethod
    def scores(self, learned: Arrays, vectors: np.ndarray) -> np.ndarray:
        """Shaped (vectors, classes); the highest wins."""


@dataclass(frozen=True)
class Training:
    """A learner's view of its training images, which may not fit in memory."""

    labels: np.ndarray
    sizes: np.ndarray  # (images, 2): heights and widths
    bands: int
    seed: int
    read: Callable[[np.ndarray], list[Picture]]
    checkpoint: Arrays | None
    save: Callable[[Arrays], None]
    progress: Callable[[float], None]


class Learner(Options):
    """A method that goes from pixels to classes by itself."""

    @abstractmethod
    def fit(self, training: Training) -> Arrays: ...

    @abstractmethod
    def probabilities(self, learned: Arrays, pictures: Sequence[Picture]) -> Iterator[np.ndarray]:
        """For each picture, class probabilities shaped (patches, classes)."""
