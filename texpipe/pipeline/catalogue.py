"""The catalogue: data sets by name, each with its source and settings."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from texpipe.errors import TexpipeError, some
from texpipe.images.demo import DEMO_SOURCE
from texpipe.images.manifest import beside
from texpipe.locations import Location, absolute
from texpipe.pipeline.settings import read_mapping


@dataclass(frozen=True)
class Catalogue:
    location: str
    entries: dict[str, Any]

    def arguments(self, name: str) -> dict[str, Any]:
        """What `evaluate` takes for a data set. A faulty entry affects no other."""
        if name not in self.entries:
            raise TexpipeError(
                f"{self.location} has no data set {name}, only {some(self.entries)}."
            )
        entry = self.entries[name]
        if not isinstance(entry, Mapping) or not isinstance(entry.get("source"), str):
            raise TexpipeError(f"The data set {name} in {self.location} has no `source`.")
        settings = {"name": name, **entry}
        source = os.path.expandvars(settings.pop("source"))
        if "${" in source:
            raise TexpipeError(f"The source of {name} uses a variable that is not set: {source}")
        source = source if source == DEMO_SOURCE else beside(self.location)(source)
        return {"source": source, "settings": settings}


def read_catalogue(location: Location) -> Catalogue:
    location = absolute(location)
    return Catalogue(location, {str(name): e for name, e in read_mapping(location).items()})
