"""The one set of settings behind arguments, `--set`, `--config`, flows and provenance."""

import difflib
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, ValidationError, create_model, field_validator

from texpipe.errors import TexpipeError, some
from texpipe.images.manifest import read_text
from texpipe.images.options import ImageOptions
from texpipe.locations import Location, absolute
from texpipe.methods.base import Learner, Options
from texpipe.methods.recipes import Member, Recipe
from texpipe.methods.table import CLASSIFIERS, DEFAULT_CLASSIFIER, DEFAULT_METHODS, METHODS

Protocol = Literal["holdout", "kfold", "leave-one-group-out"]


def _field(name: str) -> str:
    """Settings are the same in any letter case, with hyphens or underscores."""
    return name.strip().lower().replace("-", "_")


def _method_name(name: str) -> str:
    return "".join(_field(name).replace("_", "-").split())


class Settings(Options):
    """The job's own settings. `_Sections` adds one section for each method and classifier."""

    method: tuple[str, ...] = Field(DEFAULT_METHODS, min_length=1, description="What to evaluate")
    protocol: Protocol = Field("holdout", description="How the images are split")
    splits: int | None = Field(None, ge=1, le=10_000, description="Repeats, or the folds of kfold")
    train_per_class: int | None = Field(None, ge=1, description="Training images a class")
    seed: int = Field(0, ge=0, description="Seed of the splits and of all learning")
    name: str | None = Field(None, description="Names the data set in the history of runs")
    images: ImageOptions = ImageOptions()

    @field_validator("method", mode="before")
    @classmethod
    def _distinct_names(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return value
        return tuple(dict.fromkeys(_method_name(str(name)) for name in names))

    def section(self, name: str) -> Any:
        return getattr(self, _field(name))

    def build(self, method: str) -> Recipe | Learner:
        """A method's name, such as `jet-covariance,dinov2+svm`, as the object that does the work."""
        joined, plus, classifier = method.partition("+")
        names = list(dict.fromkeys(joined.split(",")))
        if unknown := [name for name in names if name not in METHODS]:
            raise TexpipeError(f"Unknown method '{unknown[0]}'. Choose from {', '.join(METHODS)}.")
        if learners := [name for name in names if isinstance(self.section(name), Learner)]:
            if plus or len(names) > 1:
                raise TexpipeError(
                    f"{learners[0]} is its own classifier, so it takes no + and joins nothing. To "
                    "compare methods, give --method once for each."
                )
            return self.section(joined)
        if plus and classifier not in CLASSIFIERS:
            raise TexpipeError(
                f"Unknown classifier '{classifier}'. Choose from {', '.join(CLASSIFIERS)}."
            )
        chosen = self.section(classifier or DEFAULT_CLASSIFIER)
        return Recipe(tuple(Member.of(self.section(name), chosen) for name in names))

    def provenance(self) -> dict[str, Any]:
        """The settings as JSON that `--config` reads back."""
        return self.model_dump(mode="json", by_alias=True)


_section_fields: dict[str, Any] = {
    _field(name): (section, Field(section(), serialization_alias=name))
    for name, section in {**METHODS, **CLASSIFIERS}.items()
}
_Sections = create_model("_Sections", __base__=Settings, __module__=__name__, **_section_fields)


def setting_names() -> list[str]:
    return [key for key, _ in _flatten(_Sections().model_dump())]


def load_settings(
    config: Location | None = None, overrides: Mapping[str, Any] | None = None, **arguments: Any
) -> Settings:
    """Merge the layers; later ones win. Keys are nested, or dotted as in `jet-texton.sigma`."""
    given = {name: value for name, value in arguments.items() if value is not None}
    from_file = _read_config(config) if config else {}
    explicit = dict(_flatten(overrides or {})) | given

    def origin(key: str) -> str:
        return f" in {config}" if key in from_file and key not in explicit else ""

    known, nested = setting_names(), dict[str, Any]()
    for key, value in (from_file | explicit).items():
        section, _, name = key.rpartition(".")
        if key in known:
            (nested.setdefault(section, {}) if section else nested)[name] = value
        elif value is not None or not any(other.startswith(f"{key}.") for other in known):
            close = [other for other in known if other.endswith(f".{name}")]
            close = close or difflib.get_close_matches(key, known, n=1)
            hint = f" Did you mean {' or '.join(repr(_shown(c)) for c in close)}?" if close else ""
            raise TexpipeError(f"Unknown setting '{_shown(key)}'{origin(key)}.{hint}")
    try:
        settings = _Sections(**nested)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][:2]))
        key = key if key in known else str(first["loc"][0])
        reasons = (e["msg"] for e in error.errors() if e["loc"][:2] == first["loc"][:2])
        raise TexpipeError(
            f"The setting {_shown(key)}{origin(key)} cannot be {first['input']!r}. {some(reasons)}."
        ) from error
    for method in settings.method:
        settings.build(method)
    return settings


def _shown(key: str) -> str:
    section, dot, name = key.rpartition(".")
    return section.replace("_", "-") + dot + name


def _flatten(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + _field(str(key))
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def read_mapping(location: str) -> Mapping[Any, Any]:
    """A YAML or TOML file. JSON is YAML too."""
    from ruamel.yaml import YAML, YAMLError

    try:
        parse = tomllib.loads if location.lower().endswith(".toml") else YAML(typ="safe").load
        values = parse(read_text(location, location)) or {}
    except (OSError, YAMLError, tomllib.TOMLDecodeError) as error:
        raise TexpipeError(f"Cannot read {location}: {error}") from error
    if not isinstance(values, Mapping):
        raise TexpipeError(f"{location} must map names to values, as in `splits: 10`.")
    return values


def _read_config(config: Location) -> dict[str, Any]:
    pairs = list(_flatten(read_mapping(absolute(config))))
    if twice := [_shown(key) for key, count in Counter(k for k, _ in pairs).items() if count > 1]:
        raise TexpipeError(f"{config} sets {some(twice)} more than once.")
    return dict(pairs)
