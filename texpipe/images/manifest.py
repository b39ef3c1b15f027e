"""Manifests, as people type them and spreadsheets save them."""

import csv
import io
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from texpipe.errors import TexpipeError, some
from texpipe.images.listing import SPLIT_NAMES, Entry, Listing
from texpipe.locations import absolute, is_url, read_bytes

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
COLUMNS = ("path", "label", "group", "split", "mask")
_DELIMITERS = ",;\t|"
_DRIVE = re.compile(r"[A-Za-z]:/")

Row = tuple[int, list[str]]


def read_text(location: str, name: str) -> str:
    try:
        return read_bytes(location).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TexpipeError(
            f"{name} is not UTF-8 text (byte {error.start}). Save it as UTF-8; "
            'spreadsheets call that "CSV UTF-8".'
        ) from error


def beside(manifest: str) -> Callable[[str], str]:
    """Finds a manifest's paths: absolute ones as they are, others from the manifest's folder."""
    folder = posixpath.dirname(manifest.replace("\\", "/"))

    def locate(path: str) -> str:
        if is_url(path) or path.startswith(("/", "~/")) or _DRIVE.match(path):
            return absolute(path)
        scheme, mark, rest = f"{folder}/{path}".rpartition("://")
        return scheme + mark + posixpath.normpath(rest)

    return locate


def has_header(text: str) -> bool:
    return _find_header(text, ("path", "label")) is not None


def list_manifest(
    text: str, name: str, locate: Callable[[str], str], required: tuple[str, ...]
) -> Listing:
    found = _find_header(text, required)
    if found is None:
        raise TexpipeError(f"{name} has no header row with the columns {' and '.join(required)}.")
    header, rows = found
    if repeated := [column for column in COLUMNS if header.count(column) > 1]:
        raise TexpipeError(f"{name} has more than one column called {some(repeated)}.")
    # Ignoring a column called `groups` or `splits` would let images leak into the test set.
    if plural := [column for column in COLUMNS if column not in header and f"{column}s" in header]:
        raise TexpipeError(f"{name}: rename the column {plural[0]}s to {plural[0]}.")

    entries, faults = [], []
    for line, cells in rows:
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        row = dict.fromkeys(COLUMNS, "") | dict(zip(header, cells, strict=False))
        if any(cells[len(header) :]):
            faults.append(f"line {line} has more cells than the header")
        elif empty := [column for column in required if not row[column]]:
            faults.append(f"line {line} has no {empty[0]}")
        else:
            entries.append(_entry(row, locate))
    if any(entry.split for entry in entries):
        faults += [
            f"{entry.path} has the split '{entry.split}', not train, validation or test"
            for entry in entries
            if entry.split not in SPLIT_NAMES
        ]
    for column in ("label", "group"):
        faults += _spelling_clashes(column, (getattr(entry, column) for entry in entries))
    if faults or not entries:
        raise TexpipeError(f"{name}: {some(faults) or 'it lists no images'}.")

    listing = Listing(entries)
    if unused := [column for column in header if column and column not in COLUMNS]:
        listing.notes.append(f"These columns of the manifest were not used: {some(unused)}.")
    listing.settle_split()
    return listing


def _find_header(text: str, required: tuple[str, ...]) -> tuple[list[str], list[Row]] | None:
    """The first row that names the required columns, under any separator, and the rows below."""
    lines = io.StringIO(text, newline="").readlines()
    for number, line in enumerate(lines):
        if required[0] not in line.lower():
            continue
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            if set(required) <= set(header):
                reader = csv.reader(lines[number + 1 :], delimiter=delimiter, skipinitialspace=True)
                return header, [
                    (number + 1 + reader.line_num, [cell.strip() for cell in row]) for row in reader
                ]
    return None


def _entry(row: dict[str, str], locate: Callable[[str], str]) -> Entry:
    path, mask = (row[column].replace("\\", "/") for column in ("path", "mask"))
    label, group = (unicodedata.normalize("NFC", row[column]) for column in ("label", "group"))
    split = row["split"].lower()
    return Entry(path, locate(path), label, group, group, split, mask and locate(mask))


def _spelling_clashes(column: str, values: Iterable[str]) -> list[str]:
    spellings = defaultdict(set)
    for value in set(values):
        visible = "".join(c for c in value if c.isprintable() or c.isspace())
        spellings[" ".join(visible.casefold().split())].add(value)
    return [
        f"the {column}s {' and '.join(map(repr, sorted(forms)))} differ only in case or spacing "
        "(spell them alike, or clearly apart)"
        for forms in spellings.values()
        if len(forms) > 1
    ]
