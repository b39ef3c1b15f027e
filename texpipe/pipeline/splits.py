"""Splits as references into the store, so that no task carries a list of images."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from xxhash import xxh3_128_hexdigest

from texpipe.pipeline.protocols import TEST, TRAIN
from texpipe.store.imageset import ImageSet
from texpipe.store.records import Store, make_key


@dataclass(frozen=True)
class Split:
    images: ImageSet
    plan_key: str
    number: int
    seed: int

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Split, (self.images, self.plan_key, self.number, self.seed)

    @cached_property
    def train(self) -> np.ndarray:
        """Rows, in an order that depends on their content alone."""
        return self.images.by_content(self._rows(TRAIN))

    @cached_property
    def test(self) -> np.ndarray:
        return self._rows(TEST)

    def train_of(self, label: int) -> np.ndarray:
        return self.images.by_content(self._rows(TRAIN, self.images.labels == label))

    def _rows(self, role: int, among: np.ndarray | bool = True) -> np.ndarray:
        roles = _roles(self.images.store, self.plan_key)[self.number]
        return np.flatnonzero((roles == role) & among)

    @cached_property
    def train_key(self) -> str:
        """Identifies all that learning from this split may depend on."""
        images = self.images
        labels = images.labels[self.train].tolist()
        content = images.content_key(self.train)
        return make_key(self.seed, self.number, content, labels, images.classes)

    def seed_for(self, purpose: str) -> int:
        return int(make_key(self.seed, self.number, purpose)[:15], 16)


def commit_splits(images: ImageSet, roles: np.ndarray, seed: int) -> list[Split]:
    key = make_key(roles.shape, xxh3_128_hexdigest(roles.tobytes()))
    images.store.write("splits", key, {"roles": roles})
    return [Split(images, key, number, seed) for number in range(len(roles))]


@lru_cache(maxsize=4)
def _roles(store: Store, key: str) -> np.ndarray:
    return store.read("splits", key).arrays["roles"]
