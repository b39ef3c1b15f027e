"""Descriptors, computed once for each image and shared by every split."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from texpipe.methods.base import Descriptor
from texpipe.pipeline.job import Job
from texpipe.pipeline.splits import Split
from texpipe.pipeline.stages import stage
from texpipe.pipeline.vectors import Vectors
from texpipe.store.imageset import ImageSet
from texpipe.store.records import Record, make_key


def submit_descriptors(
    job: Job, descriptor: Descriptor, splits: list[Split], name: str
) -> Iterator[tuple[Split, Any]]:
    """Yield a future of each split's `Vectors`, and then see the stage through."""
    title = f"{name}: descriptors"
    if splits:
        images = splits[0].images
        blocks = [
            job.cluster.submit(title, describe_block, descriptor, images, block)
            for block in range(len(images.blocks))
        ]
        vectors = job.cluster.submit(title, _assemble, images, blocks, len(splits))
        del blocks
        yield from ((split, vectors) for split in splits)
    stage(title, partial(job.cluster.finish, title))


def describe_block(descriptor: Descriptor, images: ImageSet, block: int) -> Record:
    rows, store = images.blocks[block], images.store
    key = make_key(descriptor.early_identity(), images.bands, images.content_key(rows))
    if store.has("descriptors", key):
        return store.read("descriptors", key)
    began = time.perf_counter()
    arrays = {"vectors": descriptor.describe(images.read(rows), images.bands)}
    seconds = time.perf_counter() - began
    store.write("descriptors", key, arrays, seconds=seconds)
    return Record(arrays, {"seconds": seconds})


def _assemble(images: ImageSet, blocks: list[Record], splits: int) -> Vectors:
    first = blocks[0].arrays["vectors"]
    values = np.empty((len(images), *first.shape[1:]), first.dtype)
    for rows, block in zip(images.blocks, blocks, strict=True):
        values[rows] = block.arrays["vectors"]
    return Vectors(values, {"descriptors": sum(b.facts["seconds"] for b in blocks) / splits})
