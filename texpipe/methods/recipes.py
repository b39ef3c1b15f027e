"""Features followed by a classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from texpipe.methods.base import Arrays, Classifier, Features


@dataclass(frozen=True)
class Recipe:
    features: Features
    classifier: Classifier

    def identity(self) -> list[Any]:
        return [self.features.identity(), self.classifier.identity()]

    def fit(self, vectors: np.ndarray, labels: np.ndarray) -> dict[str, Arrays]:
        adapted = self.features.adapt(vectors, labels)
        fitted = self.classifier.fit(self.features.transform(adapted, vectors), labels)
        return {"features": adapted, "classifier": fitted}

    def scores(self, learned: dict[str, Arrays], vectors: np.ndarray) -> np.ndarray:
        vectors = self.features.transform(learned["features"], vectors)
        return self.classifier.scores(learned["classifier"], vectors)
