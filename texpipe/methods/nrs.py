"""The nearest regularised subspace classifier (Roy et al. 2019, equations 7 to 10)."""

import numpy as np
from pydantic import Field

from texpipe.methods.base import Arrays, Classifier

# Bounds the working arrays, in float64 elements.
WORK_ELEMENTS = 1 << 22


class NRS(Classifier):
    tau: float = Field(0.05, gt=0, description="Regularisation; equation 10 uses its square")
    neighbours: int = Field(
        128, ge=1, le=2000, description="The most training images of a class that one query uses"
    )

    def fit(self, vectors: np.ndarray, labels: np.ndarray) -> Arrays:
        order = np.argsort(labels, kind="stable")
        return {"vectors": vectors[order].astype(np.float64), "class_sizes": np.bincount(labels)}

    def scores(self, learned: Arrays, vectors: np.ndarray) -> np.ndarray:
        return -self.residuals(learned, vectors)

    def residuals(self, learned: Arrays, vectors: np.ndarray) -> np.ndarray:
        """The distance from each query to its approximation by each class."""
        queries = np.asarray(vectors, np.float64)
        norms = np.einsum("ij,ij->i", queries, queries)
        classes = np.split(learned["vectors"], np.cumsum(learned["class_sizes"])[:-1])
        squared = [self._squared_residuals(members, queries, norms) for members in classes]
        return np.sqrt(np.stack(squared, axis=1))

    def _squared_residuals(
        self, members: np.ndarray, queries: np.ndarray, norms: np.ndarray
    ) -> np.ndarray:
        from texpipe.kernels.nrs import squared_residuals

        multiplier = self.tau**2
        if len(members) <= self.neighbours:
            gram = (members @ members.T)[None]
            return squared_residuals(gram, queries @ members.T, norms, multiplier)

        # The penalty grows with distance, so far members get little weight: leave them out.
        half_norms = np.einsum("ij,ij->i", members, members) / 2
        width = max(len(members), self.neighbours * max(self.neighbours, members.shape[1]))
        step = max(WORK_ELEMENTS // width, 16)
        parts = []
        for start in range(0, len(queries), step):
            products = queries[start : start + step] @ members.T
            order = np.argpartition(half_norms - products, self.neighbours - 1, axis=1)
            near = order[:, : self.neighbours]
            chosen = members[near]
            gram = chosen @ chosen.transpose(0, 2, 1)
            products = np.take_along_axis(products, near, axis=1)
            parts.append(squared_residuals(gram, products, norms[start : start + step], multiplier))
        return np.concatenate(parts)
