"""From a listing to an image set, decoding only the files that the store has not seen."""

from collections import UserList, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NoReturn, TypeVar

import numpy as np

from texpipe.errors import TexpipeError, some
from texpipe.images.decode import decode_file, file_key
from texpipe.images.listing import Entry, Listing
from texpipe.images.options import ImageOptions
from texpipe.locations import is_url
from texpipe.methods.picture import Picture
from texpipe.pipeline.duplicates import duplicate_notes
from texpipe.pipeline.job import Job
from texpipe.pipeline.stages import Report
from texpipe.store.cleanup import mark_newest
from texpipe.store.imageset import COLUMNS, ImageSet
from texpipe.store.packs import PICTURE, stored_pictures, write_pack
from texpipe.store.records import Store, make_key

PACK_BYTES = 16 * 2**20
MAX_FILES_A_TASK = 1024
TINY_BYTES = 5000
# Up to this many files, hashing them here is quicker than starting a cluster to do it.
HASHED_BY_DRIVER = 2000

# A file's location, and its mask's or "".
File = tuple[str, str]
T = TypeVar("T")


@dataclass
class Decoded:
    keys: dict[File, str] = field(default_factory=dict)
    failures: dict[File, str] = field(default_factory=dict)
    tables: list[np.ndarray] = field(default_factory=list)


def ingest(
    job: Job, name: str, listing: Listing, options: ImageOptions, report: Report
) -> ImageSet:
    files = list(dict.fromkeys((entry.location, entry.mask) for entry in listing.entries))
    salt = make_key(options.early_identity())
    known = _by_file([stored_pictures(job.store)])
    keys = recognise(job, files, salt, report) if known else {}

    new = [file for file in files if keys.get(file) not in known]
    futures = [
        job.cluster.submit(
            "decode", _decode, job.store, batch, options, salt, interpreted=_tiny(batch)
        )
        for batch in batches(job, new)
    ]
    failures: dict[File, str] = {}
    for decoded in job.cluster.gather("decode", futures, report):
        keys |= decoded.keys
        failures |= decoded.failures
        known |= _by_file(decoded.tables)

    skipped, readable = {}, []
    for entry in listing.entries:
        if (file := (entry.location, entry.mask)) in failures:
            skipped[entry.path] = failures[file]
        else:
            readable.append((entry, known[keys[file]]))
    if skipped and not (options.skip_unreadable and readable):
        refuse_unreadable(name, skipped, "read")

    table, columns = _rows(readable)
    _check_bands(table, columns["path"])
    images = ImageSet.commit(
        job.store,
        table,
        columns,
        source=name,
        notes=listing.notes + duplicate_notes(table["digest"], columns["label"], columns["path"]),
        passed_over=listing.passed_over,
        skipped=skipped,
    )
    mark_newest(images)
    return images


def failure_reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return f"there is no file {error.filename or error}"
    return str(error) or type(error).__name__


def refuse_unreadable(name: str, reasons: dict[str, str], done: str) -> NoReturn:
    lines = "".join(f"\n  {path}: {reason}" for path, reason in reasons.items())
    raise TexpipeError(
        f"{len(reasons)} of the files of {name} cannot be {done}:{lines}\n"
        "Mend or remove them, or set images.skip_unreadable=true."
    )


def batches(job: Job, files: list[T]) -> Iterator[Sequence[T]]:
    if files:
        tasks = max(2 * job.cluster.threads, len(files) // MAX_FILES_A_TASK)
        # A few small files are not worth a pack each, but a few huge ones are worth a thread each.
        size = max(-(-len(files) // tasks), min(32, -(-len(files) // job.cluster.threads)))
        # dask would search a plain list for futures, item by item.
        yield from (UserList(files[start : start + size]) for start in range(0, len(files), size))


def _tiny(files: Sequence[File]) -> bool:
    """Whether Python's work on such files outweighs the decoder's."""
    with suppress(OSError, ValueError):
        return Path(files[0][0]).stat().st_size < TINY_BYTES
    return False


def recognise(job: Job, files: list[File], salt: str, report: Report) -> dict[File, str]:
    if len(files) <= HASHED_BY_DRIVER and not is_url(files[0][0]):
        return _hash(files, salt)
    futures = [
        job.cluster.submit("hash", _hash, batch, salt, interpreted=_tiny(batch))
        for batch in batches(job, files)
    ]
    found = job.cluster.gather("hash", futures, report)
    return {file: key for batch in found for file, key in batch.items()}


def _hash(files: Sequence[File], salt: str) -> dict[File, str]:
    keys = {}
    for file in files:
        # A file that cannot be opened counts as new, and decoding then says what is wrong.
        with suppress(OSError):
            keys[file] = file_key(*file, salt)
    return keys


def _decode(store: Store, files: Sequence[File], options: ImageOptions, salt: str) -> Decoded:
    decoded, held = Decoded(), 0
    pending: dict[str, dict[str, Picture]] = {}
    for file in files:
        try:
            key, pictures = decode_file(*file, options, salt)
        # Decoders raise all manner of errors on a broken file.
        except Exception as error:
            decoded.failures[file] = failure_reason(error)
        else:
            decoded.keys[file], pending[key] = key, pictures
            held += sum(picture.pixels.nbytes for picture in pictures.values())
        if held > PACK_BYTES:
            decoded.tables.append(write_pack(store, pending))
            pending, held = {}, 0
    if pending:
        decoded.tables.append(write_pack(store, pending))
    return decoded


def _by_file(tables: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Each file's rows. They are adjacent, and all in one pack."""
    found = {}
    for table in tables:
        files, packs = table["file"], table["pack"]
        starts = np.flatnonzero((files[1:] != files[:-1]) | (packs[1:] != packs[:-1])) + 1
        for start, stop in pairwise([0, *starts.tolist(), len(table)] if len(table) else []):
            found[files[start].decode()] = table[start:stop]
    return found


def _rows(readable: list[tuple[Entry, np.ndarray]]) -> tuple[np.ndarray, dict[str, list[str]]]:
    columns: dict[str, list[str]] = {name: [] for name in COLUMNS}
    for entry, pictures in readable:
        for part in pictures["part"].tolist():
            # The tiles or pages of a file are no more independent than the file is of itself.
            inherited = entry.path if part else ""
            columns["path"].append(entry.path + part.decode())
            columns["label"].append(entry.label)
            columns["group"].append(entry.group or inherited)
            columns["fold"].append(entry.fold or inherited)
            columns["split"].append(entry.split)
    rows = b"".join(pictures.tobytes() for _, pictures in readable)
    return np.frombuffer(rows, PICTURE), columns


def _check_bands(table: np.ndarray, paths: list[str]) -> None:
    by_count = defaultdict(list)
    for row in np.flatnonzero(table["bands"] > 1):
        by_count[table["bands"][row]].append(paths[row])
    if len(by_count) > 1:
        kinds = "; ".join(f"{count} in {some(names, 2)}" for count, names in by_count.items())
        raise TexpipeError(
            f"The images differ in their number of bands ({kinds}). Choose some with images.bands."
        )
